# expect_output.sh fails on a wrong status as well as on wrong output, and passes a skip on.
if(flavour STREQUAL sim)
    function(expect_output_ends name status script)
        add_test(NAME sim/expect_output/${name} COMMAND sh -c [["$@"; test $? -eq $0]] ${status}
                 ${expect_output} 0 "one.*two" sh -c "${script}")
    endfunction()
    expect_output_ends(right 0 "echo one && echo two >&2")
    expect_output_ends(wrong_status 1 "echo one two && exit 3")
    expect_output_ends(wrong_output 1 "echo one")
    expect_output_ends(skipped 77 "exit 77")
endif()
