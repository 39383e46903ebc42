target_compile_definitions(${prefix}per_thread_test PRIVATE CUDA_API_PER_THREAD_DEFAULT_STREAM=1)
if(flavour STREQUAL sim)
    add_test(NAME sim/per_thread_wrappers
        COMMAND ${root}/tests/common/per_thread_wrappers.sh ${root}/include/workmem)
    set_tests_properties(sim/per_thread_wrappers PROPERTIES LABELS sim)
endif()
