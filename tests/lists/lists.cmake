workmem_program(lists_checked_test tests ${root}/tests/lists/lists_test.cu)
