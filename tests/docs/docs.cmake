# Each of examples/quickstart/NAME.cu is the target ${prefix}quickstart_NAME, and a test.
# They are users' programs, so they get none of the tests' support and cannot skip themselves.
file(GLOB sources CONFIGURE_DEPENDS ${root}/examples/quickstart/*.cu)
foreach(source ${sources})
    cmake_path(GET source STEM part)
    set(name quickstart_${part})
    if(flavour STREQUAL gpu)
        add_executable(${name} ${source})
        add_test(NAME gpu/${name} COMMAND sh -c [[nvidia-smi -L || exit $0; exec "$1"]]
                 ${skipped} $<TARGET_FILE:${name}>)
        set_tests_properties(gpu/${name} PROPERTIES RESOURCE_LOCK gpu SKIP_RETURN_CODE ${skipped})
    elseif(part STREQUAL dropin) # it needs nvcc
        continue()
    else()
        set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
        file(READ ${source} text)
        string(REGEX REPLACE "([a-z_0-9]+)<<<([^;]*)>>>" "chevrons(\\1, \\2)" text "${text}")
        file(CONFIGURE OUTPUT ${name}.cpp @ONLY
             CONTENT "#include \"${root}/tests/docs/chevrons.h\"\n#line 1 \"${part}.cu\"\n@text@")
        add_executable(sim_${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
        add_test(NAME sim/${name} COMMAND sim_${name})
    endif()
    set(target ${prefix}${name})
    set_tests_properties(${flavour}/${name} PROPERTIES LABELS ${flavour} TIMEOUT 300)
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY examples)
    target_link_libraries(${target} PRIVATE ${prefix}workmem)
    if(WORKMEM_CHECKED OR part STREQUAL checked)
        target_compile_definitions(${target} PRIVATE WM_CHECKED)
    endif()
    if(part STREQUAL dropin)
        target_compile_options(${target} PRIVATE "SHELL:-include workmem/dropin.cuh")
    endif()
endforeach()

find_package(Python3 3.11 QUIET)
if(flavour STREQUAL sim AND Python3_FOUND) # .ci/run has it, for the linters
    add_test(NAME docs/manual COMMAND Python3::Interpreter -B ${root}/tests/docs/manual_test.py)
    set_tests_properties(docs/manual PROPERTIES ENVIRONMENT PYTHONPATH=${root}/scripts)
endif()
