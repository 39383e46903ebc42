/* Causes that are easily mistaken, on three architectures, with the source and without. */
#include "../text.h"
#include "support.h"

#include <unistd.h>

static const char *const architectures[] = {"sm_80", "sm_90", "sm_120"};

/* The report on the source, for all three, cut down to one. */
static const json_t *from_source(size_t arch, const char *name) {
    static const json_t *report;
    if (!report)
        report = INSPECT(DATA("causes.cu"), "--arch=sm_80,sm_90,sm_120", "--sass");
    const json_t *kernels = member(report, "kernels");
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const json_t *kernel = json_array_get(kernels, i);
        if (strcmp(string_at(kernel, "arch"), architectures[arch]) == 0 &&
            g_str_has_prefix(string_at(kernel, "name"), text("%s(", name)))
            return kernel;
    }
    fail_msg("no kernel %s", name);
    return NULL;
}

/* With neither line information nor PTX, as libraries are shipped. */
static const char *bare_cubin(size_t arch) {
    const char *path = text("%s.cubin", architectures[arch]);
    if (access(path, R_OK) != 0)
        NVCC("-cubin", "-arch", architectures[arch], "-o", path, DATA("causes.cu"));
    return path;
}

static const char *const kinds[][2] = {{"escapes_once", "escapes"},
                                       {"escapes_twice", "escapes escapes"},
                                       {"escapes_from_argument", "escapes"},
                                       {"escapes_beside_array", "indexed escapes"},
                                       {"escapes_in_part", "escapes"},
                                       {"escapes_untouched", "escapes"},
                                       {"escapes_in_callee", "escapes"},
                                       {"chain_of_reads", "select_chain"},
                                       {"chain_of_writes", "select_chain"},
                                       {"chain_of_two", ""},
                                       {"plain_switch", ""},
                                       {"two_branches", "indexed escapes"},
                                       {"one_array_two_branches", "indexed"},
                                       {"streams", ""},
                                       {"by_warp", ""},
                                       {"by_half_warp", "divergent_constant"}};

static void the_kinds_are_right_with_and_without_the_source(void) {
    for (size_t arch = 0; arch < G_N_ELEMENTS(architectures); arch++) {
        const json_t *bare = INSPECT(bare_cubin(arch));
        for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
            assert_string_equal(kinds_of(from_source(arch, kinds[i][0])), kinds[i][1]);
            assert_string_equal(kinds_of(kernel_named(bare, kinds[i][0])), kinds[i][1]);
        }
        assert_string_equal(kinds_of(from_source(arch, "restricted_already")), "");
        assert_contains(string_at(kernel_named(bare, "restricted_already"), "findings.0.advice"),
                        "make sure that it is");
        assert_string_equal(string_at(kernel_named(bare, "chain_of_reads"), "findings.0.guessed.0"),
                            "kind");
        assert_string_equal(string_at(kernel_named(bare, "two_branches"), "findings.1.guessed.0"),
                            "local_bytes");
        assert_true(json_is_false(
            member(from_source(arch, "escapes_from_argument"), "arguments.1.copied_to_local")));
    }
}

static void each_variable_has_its_size_its_line_and_its_code(void) {
    static const struct {
        const char *kernel, *variable;
        int bytes;
        const char *message, *sass;
    } expected[] = {
        {"escapes_once", "mover", 32, "escapes to a call of advance", "CALL"},
        {"escapes_twice", "left", 16, "escapes to a call of swap_ends", "CALL"},
        {"escapes_twice", "right", 16, "escapes to a call of swap_ends", "CALL"},
        {"escapes_from_argument", "counter", 4, "escapes to a call of bump", "CALL"},
        {"escapes_beside_array", "pair", 8, "escapes to a call of halve", "CALL"},
        {"escapes_beside_array", "history", 400, "indexed at run time", "LDL"},
        {"escapes_untouched", "relay", 16, "escapes to a call of produce", "CALL"},
        {"escapes_in_callee", "inner", 8, "a call of negate, in through", "CALL"},
        {"chain_of_reads", "table", 0, "360 B kept in registers as a chain of 90 ", "ISETP"},
        {"chain_of_writes", "bins", 0, "48 B kept in registers as a chain of 12 ", "ISETP"},
        {"two_branches", "wide", 800, "run time; it shares its stack slot with narrow", "LDL"},
        {"two_branches", "narrow", 480, "ends_of; it shares its stack slot with wide", "CALL"},
        {"two_equals", "sums", 512, "shares its stack slot with ranks", "LDL"},
        {"two_equals", "ranks", 512, "shares its stack slot with sums", "LDL"}};
    for (size_t arch = 0; arch < G_N_ELEMENTS(architectures); arch++)
        for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
            const json_t *kernel = from_source(arch, expected[i].kernel);
            const bool is_first =
                strcmp(string_at(kernel, "findings.0.variable"), expected[i].variable) == 0;
            const json_t *found = member(kernel, is_first ? "findings.0" : "findings.1");
            assert_string_equal(string_at(found, "variable"), expected[i].variable);
            assert_int_equal(json_integer_value(member(found, "local_bytes")), expected[i].bytes);
            assert_int_equal(number_at(found, "source.line"),
                             marked_line(DATA("causes.cu"), expected[i].variable));
            assert_contains(string_at(found, "message"), expected[i].message);
            assert_contains(text_take(json_dumps(member(found, "sass"), 0)), expected[i].sass);
        }
}

static void the_shape_of_the_block_settles_constant_reads(void) {
    for (size_t arch = 0; arch < G_N_ELEMENTS(architectures); arch++) {
        const json_t *unsettled = member(from_source(arch, "by_row"), "findings.0");
        assert_contains(string_at(unsettled, "message"),
                        "only if blockDim.x is not a multiple of 32");
        assert_string_equal(string_at(unsettled, "guessed.0"), "kind");
    }
    static const char *const shapes[][3] = {{"128x3", "", ""},
                                            {"16x2x4", "divergent_constant", ""},
                                            {"8x1x8", "", "divergent_constant"}};
    for (size_t i = 0; i < G_N_ELEMENTS(shapes); i++) {
        const json_t *report = INSPECT(bare_cubin(1), "--kernel=by_", "--block", shapes[i][0]);
        assert_string_equal(kinds_of(kernel_named(report, "by_row")), shapes[i][1]);
        assert_string_equal(kinds_of(kernel_named(report, "by_plane")), shapes[i][2]);
    }
}

static void a_required_block_size_is_the_only_one(void) {
    if (!strstr(RUN(0, "cuobjdump", "-symbols", bare_cubin(1)).out, "exact_block"))
        test_skip("this nvcc has no __block_size__");
    const json_t *kernel = from_source(1, "exact_block");
    assert_int_equal(number_at(kernel, "occupancy.block"), 512);
    assert_int_equal(number_at(kernel, "occupancy.blocks_per_sm"), 4);
    assert_string_equal(kinds_of(kernel), ""); /* Its shape also settles its read of a row. */
    static const char *const blocks[][2] = {
        {"512", ""}, {"256x2", ""}, {"256", "cannot_launch"}, {"128x4", "cannot_launch"}};
    for (size_t i = 0; i < G_N_ELEMENTS(blocks); i++)
        assert_string_equal(
            kinds_of(kernel_named(INSPECT(bare_cubin(1), "--explain=none", "--block", blocks[i][0]),
                                  "exact_block")),
            blocks[i][1]);
}

int main(int argc, char **argv) {
    static const test_case cases[] = {TEST_ONCE(the_kinds_are_right_with_and_without_the_source),
                                      TEST_ONCE(each_variable_has_its_size_its_line_and_its_code),
                                      TEST_ONCE(the_shape_of_the_block_settles_constant_reads),
                                      TEST_ONCE(a_required_block_size_is_the_only_one)};
    return run_with_toolkit(argc, argv, cases, G_N_ELEMENTS(cases));
}
