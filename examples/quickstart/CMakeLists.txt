cmake_minimum_required(VERSION 3.25)
set(CMAKE_CUDA_ARCHITECTURES 75 90 CACHE STRING "")
project(quickstart LANGUAGES CXX CUDA)

find_package(workmem REQUIRED)
add_executable(heap heap.cu)
target_link_libraries(heap PRIVATE workmem::workmem)
