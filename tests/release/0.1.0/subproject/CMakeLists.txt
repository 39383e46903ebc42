# A project that builds workmem from its source, as FetchContent does.
cmake_minimum_required(VERSION 3.25)
project(subproject LANGUAGES C)

add_subdirectory(${WORKMEM_SOURCE} workmem)
foreach(library workmem shared)
    add_executable(with_${library} ../pins.c)
    target_link_libraries(with_${library} PRIVATE workmem::${library})
endforeach()
