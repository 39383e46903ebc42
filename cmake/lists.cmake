# The lists' kernels: libworkmem_lists.a and libworkmem_lists.so, which nvcc builds.

if(NOT CMAKE_CUDA_COMPILER_LOADED)
    set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE} CACHE FILEPATH "")
    if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
        # The driver compiles the PTX of sm_75 or sm_90 for any GPU that is not named here.
        set(CMAKE_CUDA_ARCHITECTURES 75 80-real 90 CACHE STRING "")
    endif()
    enable_language(CUDA)
endif()

add_library(workmem_lists STATIC ${lists_sources})
add_library(workmem_lists_shared SHARED $<TARGET_OBJECTS:workmem_lists>)
add_library(workmem::lists ALIAS workmem_lists)
add_library(workmem::lists_shared ALIAS workmem_lists_shared)

# CUB's host code needs the C++ runtime, which a C program does not link by itself.
target_link_libraries(workmem_lists PUBLIC workmem stdc++)
target_link_libraries(workmem_lists_shared PUBLIC workmem_shared PRIVATE stdc++)

set_target_properties(workmem_lists PROPERTIES EXPORT_NAME lists CUDA_VISIBILITY_PRESET hidden
    POSITION_INDEPENDENT_CODE ON CUDA_SEPARABLE_COMPILATION OFF)
set_target_properties(workmem_lists_shared PROPERTIES OUTPUT_NAME workmem_lists
    EXPORT_NAME lists_shared VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
    LINKER_LANGUAGE C INSTALL_RPATH $ORIGIN)
target_link_options(workmem_lists_shared PRIVATE LINKER:--no-undefined
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/lists/device/exports.map)

# A parent project may name GPUs that are too old. A build with no GPU may be installed for any.
set(architectures ${CMAKE_CUDA_ARCHITECTURES})
list(FILTER architectures EXCLUDE REGEX "^([1-6][0-9]|7[0-2])(-|$)")
if("${architectures}" STREQUAL "" OR (no_gpu AND NOT WORKMEM_QUICK AND architectures STREQUAL 90))
    list(APPEND architectures 75-virtual)
endif()
set_target_properties(workmem_lists PROPERTIES CUDA_ARCHITECTURES "${architectures}")

if(NOT WORKMEM_INSTALL)
    set_target_properties(workmem_lists workmem_lists_shared PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
