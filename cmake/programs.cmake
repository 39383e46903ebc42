# The tests and examples, read once for each `flavour`: gpu and sim. Files are found by name:
#
#   tests/PART/NAME_test.cu or .c
#                              target NAME_test and sim_NAME_test, in build/tests and build/sim/tests
#   *_gpu_test.*, *_sim_test.* that flavour only
#   *_toolkit_test.*           the gpu flavour only, but needs no GPU: ctest lists it under toolkit/
#   *checked*                  compiled with -DWM_CHECKED
#   examples/NAME.cu           target NAME and sim_NAME, in build/examples and build/sim/examples
#   tests/PART/*.cmake, examples/*.cmake
#                              read last, for a program that needs more; see ${flavour} and ${prefix}

set(root ${PROJECT_SOURCE_DIR})
set(skipped 77)
set(expect_output ${root}/tests/support/expect_output.sh)
if(flavour STREQUAL sim)
    set(prefix sim_)
    set(other_flavour "(gpu|toolkit)")
else()
    set(prefix "")
    set(other_flavour sim)
endif()

# workmem_link_lists(TARGET SOURCE) links the lists' kernels if the source uses lists.
function(workmem_link_lists target source)
    file(STRINGS ${source} uses_lists REGEX "wm_lists|wm::lists" LIMIT_COUNT 1)
    if(uses_lists)
        target_link_libraries(${target} PRIVATE ${prefix}workmem_lists)
    endif()
endfunction()

# workmem_program(NAME FOLDER SOURCES...) makes the target ${prefix}NAME, and a test that runs it.
function(workmem_program name folder)
    set(target ${prefix}${name})
    add_executable(${target} ${ARGN})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${folder})
    target_link_libraries(${target} PRIVATE ${prefix}${folder}_support)
    workmem_link_lists(${target} ${ARGV2})
    if(WORKMEM_CHECKED OR name MATCHES checked)
        target_compile_definitions(${target} PRIVATE WM_CHECKED)
    endif()
    if(flavour STREQUAL sim)
        list(FILTER ARGN INCLUDE REGEX "\\.cu$")
        set_source_files_properties(${ARGN} PROPERTIES LANGUAGE CXX)
    endif()
    set(group ${flavour})
    if(name MATCHES _toolkit_test$)
        set(group toolkit)
    endif()
    add_test(NAME ${group}/${name} COMMAND_EXPAND_LISTS
             COMMAND "$<TARGET_PROPERTY:${target},RUN_BY>;$<TARGET_FILE:${target}>")
    set_tests_properties(${group}/${name} PROPERTIES
        LABELS ${group} SKIP_RETURN_CODE ${skipped} TIMEOUT 300 ENVIRONMENT WM_NO_FALLBACK=1)
    if(group STREQUAL gpu)
        set_tests_properties(gpu/${name} PROPERTIES RESOURCE_LOCK gpu)
    endif()
endfunction()

# workmem_expect_output(NAME REGEX) makes that program's test fail unless its output matches, too.
function(workmem_expect_output name pattern)
    set_property(TARGET ${prefix}${name} PROPERTY RUN_BY ${expect_output} 0 "${pattern}")
endfunction()

foreach(folder tests examples)
    file(GLOB sources CONFIGURE_DEPENDS ${root}/${folder}/support/*.c)
    add_library(${prefix}${folder}_support STATIC ${sources})
    target_compile_definitions(${prefix}${folder}_support PUBLIC $<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)
    target_link_libraries(${prefix}${folder}_support PUBLIC ${prefix}workmem m)
endforeach()
target_link_libraries(${prefix}tests_support PUBLIC PkgConfig::cmocka ${prefix}examples_support)
target_compile_definitions(${prefix}tests_support PUBLIC WM_SOURCE_DIR="${root}")
if(flavour STREQUAL gpu AND WORKMEM_QUICK AND CUDAToolkit_VERSION VERSION_GREATER_EQUAL 12.9)
    set(may_be_quick "$<NOT:$<BOOL:$<TARGET_PROPERTY:NEEDS_OPTIMISER>>>")
    target_compile_options(tests_support INTERFACE
        "$<$<AND:$<COMPILE_LANGUAGE:CUDA>,${may_be_quick}>:--Ofast-compile=max;-Xcompiler=-O0>")
endif()

file(GLOB sources CONFIGURE_DEPENDS ${root}/tests/*/*_test.cu ${root}/tests/*/*_test.c)
list(FILTER sources EXCLUDE REGEX "_${other_flavour}_test\\.cu?$")
foreach(source ${sources})
    cmake_path(GET source STEM name)
    workmem_program(${name} tests ${source})
endforeach()

file(GLOB sources CONFIGURE_DEPENDS ${root}/examples/*.cu)
foreach(source ${sources})
    cmake_path(GET source STEM name)
    workmem_program(${name} examples ${source})
    if(flavour STREQUAL gpu)
        add_dependencies(demo_programs ${name} command)
        if(no_gpu)
            add_dependencies(${name} sim_${name}) # which it runs when it finds no GPU
        endif()
    elseif(NOT CUDAToolkit_FOUND)
        add_dependencies(demo_programs sim_${name})
        set_target_properties(sim_${name} PROPERTIES
            RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
    endif()
endforeach()

file(GLOB extras CONFIGURE_DEPENDS ${root}/tests/*/*.cmake ${root}/examples/*.cmake)
foreach(extra ${extras})
    include(${extra})
endforeach()
