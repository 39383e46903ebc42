# spgemm on files. The simulator's build and the GPU's read them alike.
if(flavour STREQUAL sim)
    add_test(NAME sim/spgemm/file
             COMMAND ${expect_output} 0 "9 entries, Frobenius norm 1\\.979898987e\\+01"
                     $<TARGET_FILE:sim_spgemm> ${root}/tests/data/skew.mtx)
    add_test(NAME sim/spgemm/not_square
             COMMAND ${expect_output} 1 "2 x 3, which is not square"
                     $<TARGET_FILE:sim_spgemm> ${root}/tests/data/oblong.mtx)
endif()
