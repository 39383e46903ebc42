# A project written against workmem 0.1.0. Give it an install in CMAKE_PREFIX_PATH, and the source
# of that install in WORKMEM_SOURCE; then build it and run ctest.
cmake_minimum_required(VERSION 3.25)
project(written_against_0_1_0 LANGUAGES C CUDA)
enable_testing()

find_package(workmem 0.1.0 REQUIRED)
find_package(CUDAToolkit REQUIRED)
get_target_property(include_folders workmem::workmem INTERFACE_INCLUDE_DIRECTORIES)
list(GET include_folders 0 include_folder)
get_target_property(shared_library workmem::shared LOCATION)
get_filename_component(library_folder ${shared_library} DIRECTORY)
get_filename_component(prefix ${include_folder} DIRECTORY)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON) # so that a warning in workmem's headers is an error
include_directories(SYSTEM ${CUDAToolkit_INCLUDE_DIRS})
add_compile_options(
    "$<$<COMPILE_LANGUAGE:C>:-Wall;-Wextra;-Wpedantic;-Werror>"
    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra,-Werror;-Werror=all-warnings>")

# program(NAME SOURCE LIBRARY [ARGUMENT...])
function(program name source library)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ${library})
    add_test(NAME ${name} COMMAND ${name} ${ARGN})
    set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

program(pins pins.c workmem::workmem)
program(pins_shared pins.c workmem::shared)
program(old_structs old_structs.c workmem::shared)
program(environment environment.c workmem::workmem)
program(heap heap.cu workmem::workmem)
program(heap_checked heap.cu workmem::shared)
program(arena_and_args arena_and_args.cu workmem::workmem)
program(workspace workspace.cu workmem::shared)
program(workspace_checked workspace.cu workmem::workmem)
program(reduce reduce.cu workmem::workmem)
program(dropin dropin.cu workmem::workmem)
program(nvrtc nvrtc.c "workmem::workmem;CUDA::nvrtc" ${include_folder})
target_compile_definitions(heap_checked PRIVATE WM_CHECKED)
target_compile_definitions(workspace_checked PRIVATE WM_CHECKED)
target_compile_options(dropin PRIVATE "SHELL:-include workmem/dropin.cuh")

set(here ${PROJECT_SOURCE_DIR})
add_test(NAME command COMMAND sh ${here}/command.sh ${prefix}/bin/workmem ${CMAKE_CUDA_COMPILER})
add_test(NAME linking COMMAND sh ${here}/linking.sh ${library_folder})
add_test(NAME options COMMAND sh ${here}/options.sh ${WORKMEM_SOURCE})
