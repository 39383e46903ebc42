# Compilers and flags for work on workmem itself. A project that only uses it sees none of this.

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CUDA_STANDARD 17)
enable_language(CXX)
enable_testing()
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

if(CUDAToolkit_FOUND)
    execute_process(COMMAND nvidia-smi -L RESULT_VARIABLE no_gpu OUTPUT_QUIET ERROR_QUIET)
    if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
        if(no_gpu)
            set(CMAKE_CUDA_ARCHITECTURES 90 CACHE STRING "")
        else()
            set(CMAKE_CUDA_ARCHITECTURES native CACHE STRING "")
        endif()
    endif()
    set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE} CACHE FILEPATH "")
    enable_language(CUDA)
    message(STATUS "workmem: building for the GPU (${CMAKE_CUDA_ARCHITECTURES}) and the simulator")
else()
    message(STATUS "workmem: no CUDA toolkit (12.4 or later) in use: building for the simulator alone")
endif()

add_custom_target(demo_programs) # what `make demo` runs

find_program(CCACHE ccache)
if(CCACHE)
    foreach(language C CXX CUDA)
        set(CMAKE_${language}_COMPILER_LAUNCHER ${CCACHE})
    endforeach()
endif()

add_compile_options(
    "$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wpedantic;-Werror>"
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Werror>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra;-Werror=all-warnings;-lineinfo>")

if(WORKMEM_SMALL)
    add_compile_definitions(SMALL_SIZES)
endif()

if(WORKMEM_SANITIZE)
    if(CUDAToolkit_FOUND)
        message(FATAL_ERROR "WORKMEM_SANITIZE is for the simulator: add -DWORKMEM_USE_TOOLKIT=OFF")
    endif()
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                        -fno-omit-frame-pointer -g1)
    add_link_options(-fsanitize=address,undefined)
endif()
