/* The version, the statuses' names and the constants that other languages copy. */
#include "../support/test.h"

#include <workmem/workmem.h>

#include <stdio.h>

static void the_version_is_the_packages(void) {
    const int version = wm_version();
    char text[40];
    snprintf(text, sizeof text, "%d.%d.%d", version / 10000, version / 100 % 100, version % 100);
    assert_string_equal(text, PACKAGE_VERSION);
    assert_int_equal(version, WM_VERSION);
}

static void every_status_has_its_name(void) {
    const char *const names[] = {"WM_OK",
                                 "WM_ERROR_ARGUMENT",
                                 "WM_ERROR_NO_MEMORY",
                                 "WM_ERROR_MISUSE",
                                 "WM_ERROR_CORRUPT",
                                 "WM_ERROR_UNSUPPORTED",
                                 "WM_ERROR_VERSION",
                                 "WM_ERROR_CUDA",
                                 "unknown status"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        assert_string_equal(wm_status_name((wm_status)i), names[i]);
    assert_string_equal(wm_status_name((wm_status)-1), "unknown status");
}

static void the_handles_sizes_are_the_documented_ones(void) {
    assert_int_equal(WM_HEAP_REF_BYTES, 256);
    assert_int_equal(WM_ARENA_REF_BYTES, 256);
    assert_int_equal(WM_SPACE_BYTES, 640);
}

static void deterministic_is_repeatable(void) {
    const wm_array sums = WM_REDUCTION(float, WM_SUM | WM_DETERMINISTIC, 8);
    assert_int_equal(sums.reduction, WM_SUM | WM_REPEATABLE);
}

HOST_TEST_MAIN(TEST_ONCE(the_version_is_the_packages), TEST_ONCE(every_status_has_its_name),
               TEST_ONCE(the_handles_sizes_are_the_documented_ones),
               TEST_ONCE(deterministic_is_repeatable))
