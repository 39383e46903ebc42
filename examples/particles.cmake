# particles has `workmem map` draw its heap.
target_compile_definitions(${prefix}particles PRIVATE WORKMEM_COMMAND="$<TARGET_FILE:command>")
add_dependencies(${prefix}particles command)
if(flavour STREQUAL sim)
    workmem_expect_output(particles "All 49152 particles.*picture is")
endif()
