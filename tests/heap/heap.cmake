# These count exact sizes or active lanes, which checked mode's guards would change.
foreach(name heap_test heap_full_test heap_tight_test heap_host_test heap_peak_test
             heap_failure_sim_test heap_model_sim_test whole_warp_gpu_test)
    if(TARGET ${prefix}${name})
        target_compile_options(${prefix}${name} PRIVATE -UWM_CHECKED)
    endif()
endforeach()

if(flavour STREQUAL gpu)
    set_target_properties(whole_warp_gpu_test PROPERTIES NEEDS_OPTIMISER ON)
endif()

foreach(name two_heaps heap_copy)
    workmem_program(${name}_checked_test tests ${root}/tests/heap/${name}_test.cu)
endforeach()

# Checked mode must find nothing in sound code, whatever the calls and their order.
if(flavour STREQUAL sim)
    workmem_program(heap_random_checked_test tests ${root}/tests/heap/heap_random_test.cu)
    workmem_program(heap_growth_checked_test tests ${root}/tests/heap/heap_growth_test.cu)
endif()
