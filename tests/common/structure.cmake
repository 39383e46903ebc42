find_package(Python3 3.11 QUIET)
if(flavour STREQUAL sim AND Python3_FOUND) # .ci/run has it, for the linters
    add_test(NAME lint/structure COMMAND Python3::Interpreter ${root}/tests/common/structure_test.py)
endif()
