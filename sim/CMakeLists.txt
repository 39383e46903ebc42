# The simulator's flavour of everything: sim_workmem is the library on the simulated runtime, and
# .cu files go through the C++ compiler with sim/include in the toolkit's place.

file(GLOB sources CONFIGURE_DEPENDS src/*.c)
add_library(simulator STATIC ${sources})
target_include_directories(simulator PUBLIC include)
target_compile_definitions(simulator PUBLIC WM_SIMULATOR PRIVATE _GNU_SOURCE)
target_link_libraries(simulator PUBLIC Threads::Threads m)
# Like nvcc, include the runtime unasked and let kernels view shared bytes as any type.
target_compile_options(simulator INTERFACE
    "$<$<COMPILE_LANGUAGE:CXX>:SHELL:-include cuda_runtime.h>"
    "$<$<COMPILE_LANGUAGE:CXX>:-fno-strict-aliasing;-Wno-unknown-pragmas;-fno-exceptions>"
    "$<$<CONFIG:Release>:-O1;-g1>")

add_library(sim_workmem STATIC ${library_sources})
target_include_directories(sim_workmem
    PUBLIC ${PROJECT_SOURCE_DIR}/include PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(sim_workmem PRIVATE _POSIX_C_SOURCE=200809L)
target_link_libraries(sim_workmem PUBLIC simulator)

add_library(sim_workmem_lists STATIC ${lists_sources})
set_source_files_properties(${lists_sources} PROPERTIES LANGUAGE CXX)
target_link_libraries(sim_workmem_lists PUBLIC sim_workmem)

set(flavour sim)
include(${PROJECT_SOURCE_DIR}/cmake/programs.cmake)
if(NOT WORKMEM_SANITIZE)
    include(${PROJECT_SOURCE_DIR}/cmake/tsan.cmake)
endif()
if(CUDAToolkit_FOUND)
    include(${PROJECT_SOURCE_DIR}/python/tests/tests.cmake)
endif()
