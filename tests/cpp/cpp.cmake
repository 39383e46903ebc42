workmem_program(vector_checked_test tests ${root}/tests/cpp/vector_test.cu)

if(flavour STREQUAL sim)
    set_property(SOURCE ${root}/tests/cpp/owners_test.cu APPEND PROPERTY COMPILE_OPTIONS -fexceptions)
else()
    add_test(NAME toolkit/mistakes
             COMMAND ${root}/tests/cpp/mistakes.sh ${CUDAToolkit_NVCC_EXECUTABLE} ${root})
    set_tests_properties(toolkit/mistakes PROPERTIES LABELS toolkit)
endif()
