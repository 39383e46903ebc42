# The host library for the GPU: libworkmem.a and libworkmem.so, each on the static CUDA runtime.

add_library(workmem STATIC ${library_sources})
add_library(workmem_shared SHARED $<TARGET_OBJECTS:workmem>)
add_library(workmem::workmem ALIAS workmem)
add_library(workmem::shared ALIAS workmem_shared)

foreach(library workmem workmem_shared)
    target_include_directories(${library} PUBLIC
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
    # Public, because the headers' inline code calls the runtime.
    target_link_libraries(${library} PUBLIC CUDA::cudart_static pthread)
    target_compile_features(${library} INTERFACE cuda_std_17)
endforeach()

set_target_properties(workmem PROPERTIES C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
target_compile_definitions(workmem PRIVATE _POSIX_C_SOURCE=200809L)
# A parent project's choice of default stream must not change what 0 means in the library.
target_compile_options(workmem PRIVATE -UCUDA_API_PER_THREAD_DEFAULT_STREAM)
target_include_directories(workmem PRIVATE ${PROJECT_SOURCE_DIR}/src)
set_target_properties(workmem_shared PROPERTIES OUTPUT_NAME workmem
    EXPORT_NAME shared VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
target_link_options(workmem_shared PRIVATE LINKER:--exclude-libs,ALL LINKER:--no-undefined)
