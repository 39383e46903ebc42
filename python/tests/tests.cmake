# The package's tests. They need a toolkit, for the wheel and for NVRTC. Read from sim/.

# The package's library on the simulator, with the tests' kernels inside.
file(GLOB native_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/native/*.c)
set(kernels ${CMAKE_CURRENT_LIST_DIR}/kernels.cu)
set_source_files_properties(${kernels} PROPERTIES LANGUAGE CXX)
set_target_properties(simulator sim_workmem sim_workmem_lists PROPERTIES POSITION_INDEPENDENT_CODE ON)
add_library(sim_workmem_python MODULE ${native_sources} ${kernels}
            $<TARGET_OBJECTS:sim_workmem> $<TARGET_OBJECTS:sim_workmem_lists>)
target_include_directories(sim_workmem_python PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(sim_workmem_python PRIVATE sim_workmem)
target_link_options(sim_workmem_python PRIVATE LINKER:-Bsymbolic)

add_test(NAME toolkit/python COMMAND ${CMAKE_CURRENT_LIST_DIR}/run.sh ${PROJECT_BINARY_DIR})
set_tests_properties(toolkit/python PROPERTIES
    LABELS toolkit SKIP_RETURN_CODE ${skipped} TIMEOUT 1200 RESOURCE_LOCK gpu)
