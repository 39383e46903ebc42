# build/workmem. The libraries here are the command's own: libworkmem needs none of them.

find_package(PkgConfig REQUIRED)
pkg_check_modules(command REQUIRED IMPORTED_TARGET glib-2.0>=2.70 jansson libelf libdw)
find_library(IBERTY iberty REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS command.c text.c inspect/*.c inspect/*/*.c map/*.c)
add_library(command_parts STATIC ${sources})
target_compile_definitions(command_parts PUBLIC
    $<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE> WM_HAS_TOOLKIT=$<BOOL:${CUDAToolkit_FOUND}>)
target_compile_definitions(command_parts PRIVATE WM_COMMAND_VERSION="${PROJECT_VERSION}")
target_link_libraries(command_parts PUBLIC PkgConfig::command ${IBERTY} m)
target_compile_options(command_parts PRIVATE $<$<CONFIG:Release>:-O1>) # The time is nvdisasm's.
if(CUDAToolkit_FOUND) # for cuda_occupancy.h
    target_include_directories(command_parts SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
endif()

add_executable(command main.c)
target_link_libraries(command PRIVATE command_parts)
set_target_properties(command PROPERTIES
    OUTPUT_NAME workmem RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS command)

if(WORKMEM_DEVELOP)
    add_subdirectory(tests)
endif()
