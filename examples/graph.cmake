# graph on a file.
if(flavour STREQUAL sim)
    add_test(NAME sim/graph/file
             COMMAND ${expect_output} 0 "6 edges, 12 walks of two steps.*4 vertices"
                     $<TARGET_FILE:sim_graph> ${root}/tests/data/skew.mtx)
endif()
