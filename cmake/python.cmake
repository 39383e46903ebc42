# The Python package's one library: the host library, the lists' kernels and python/native.

file(GLOB python_sources CONFIGURE_DEPENDS python/native/*.c)
add_library(workmem_python MODULE ${python_sources}
            $<TARGET_OBJECTS:workmem> $<TARGET_OBJECTS:workmem_lists>)
set_target_properties(workmem_python PROPERTIES OUTPUT_NAME workmem C_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY python LINKER_LANGUAGE C)
target_include_directories(workmem_python PRIVATE include src)
# CUB's host code needs the C++ runtime. Linked statically, it asks for no recent one of the system.
target_link_libraries(workmem_python PRIVATE CUDA::cudart_static pthread -l:libstdc++.a)
target_link_options(workmem_python PRIVATE -static-libgcc LINKER:--no-undefined
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/python/native/exports.map)

install(TARGETS workmem_python DESTINATION workmem)
install(DIRECTORY include DESTINATION workmem)
