# The drop-in's programs, which need nvcc: each is built with `-include workmem/dropin.cuh`.
if(flavour STREQUAL sim)
    return()
endif()

set(here ${root}/tests/dropin)

function(dropin_program name)
    list(TRANSFORM ARGN PREPEND ${here}/)
    workmem_program(${name} tests ${ARGN})
    target_compile_options(${name} PRIVATE "SHELL:-include workmem/dropin.cuh")
endfunction()

dropin_program(dropin_test program.cu allocate.cu free.cu set_limit.c)

# The other choice of everything: -rdc, the shared library, and a default stream for each thread.
dropin_program(dropin_rdc_test program.cu allocate.cu free.cu set_limit.c)
set_target_properties(dropin_rdc_test PROPERTIES
    CUDA_SEPARABLE_COMPILATION ON LINK_LIBRARIES "workmem_shared;tests_support")
target_compile_options(dropin_rdc_test PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:--default-stream=per-thread>)

dropin_program(dropin_unchanged unchanged.cu)
set_tests_properties(gpu/dropin_unchanged PROPERTIES
    ENVIRONMENT "WORKMEM_STATS=1;WORKMEM_HEAP_SIZE=64M")
workmem_expect_output(dropin_unchanged
    "heap of 64.0 MiB, 64,192 B in use by 1,003 allocations.*1 request")

dropin_program(dropin_grows past_the_heap.cu)
workmem_expect_output(dropin_grows "cudaSuccess")
if(NOT WORKMEM_SMALL) # A sanitizer would report the crash.
    dropin_program(dropin_crashes past_the_heap.cu)
    set_tests_properties(gpu/dropin_crashes PROPERTIES
        ENVIRONMENT "WORKMEM_STATS=1;WORKMEM_HEAP_SIZE=1G")
    workmem_expect_output(dropin_crashes "heap of 1.0 GiB had run out of memory: at least")
endif()

dropin_program(dropin_hooks_toolkit_test hooks.cu)
add_test(NAME toolkit/dropin_no_built_in COMMAND ${here}/no_built_in.sh ${CMAKE_CUDA_COMPILER})
