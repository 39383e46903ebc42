# `make tsan`: each of the simulator's tests that starts a thread, linked again with a copy of the
# host library that ThreadSanitizer instruments. sim/src/tsan.h says why nothing else is.

add_custom_target(tsan_programs)
add_library(tsan_workmem OBJECT EXCLUDE_FROM_ALL ${library_sources})
foreach(property INCLUDE_DIRECTORIES COMPILE_DEFINITIONS)
    set_property(TARGET tsan_workmem PROPERTY ${property} $<TARGET_PROPERTY:sim_workmem,${property}>)
endforeach()
target_compile_options(tsan_workmem PUBLIC -fsanitize=thread -O1 -g)
target_link_options(tsan_workmem PUBLIC -fsanitize=thread)

# tsan_program(NAME SOURCES...)
function(tsan_program name)
    add_executable(tsan_${name} EXCLUDE_FROM_ALL ${ARGN})
    set_target_properties(tsan_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY tsan)
    target_link_libraries(tsan_${name} PRIVATE tsan_workmem sim_tests_support)
    add_dependencies(tsan_programs tsan_${name})
endfunction()

file(GLOB sources ${root}/tests/*/*_test.cu ${root}/tests/*/*_test.c)
list(FILTER sources EXCLUDE REGEX "/tests/sim/[^/]*$") # those test the simulator, not the library
foreach(source ${sources})
    cmake_path(GET source STEM name)
    file(STRINGS ${source} starts_threads REGEX "pthread_create|std::thread")
    if(starts_threads AND TARGET sim_${name})
        tsan_program(${name} $<TARGET_OBJECTS:sim_${name}>)
        set_target_properties(tsan_${name} PROPERTIES LINKER_LANGUAGE CXX ENABLE_EXPORTS ON)
        add_dependencies(tsan_${name} sim_${name}) # and so on any library that it loads
        add_test(NAME tsan/${name} CONFIGURATIONS tsan COMMAND tsan_${name})
        set_tests_properties(tsan/${name} PROPERTIES LABELS tsan TIMEOUT 300)
    endif()
endforeach()

tsan_program(race ${root}/tests/sim/race.c)
add_test(NAME tsan/race CONFIGURATIONS tsan
         COMMAND ${expect_output} 66 "data race.*unlocked" $<TARGET_FILE:tsan_race>)
set_tests_properties(tsan/race PROPERTIES LABELS tsan TIMEOUT 300)
