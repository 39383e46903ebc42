/* What `workmem inspect` says of kernels whose answers are known. */
#include "../inspect/occupancy.h"
#include "support.h"

static const char *const architectures[] = {"sm_75", "sm_90", "sm_120"};

/* known.cu for all three architectures, with what ptxas said of it. */
static const char *ptxas_log(void) {
    static const char *log;
    if (!log)
        log = NVCC("-fatbin", "-lineinfo", "-Xptxas=-v", "-gencode=arch=compute_75,code=sm_75",
                   "-gencode=arch=compute_90,code=sm_90", "-gencode=arch=compute_120,code=sm_120",
                   "-o", "known.fatbin", DATA("known.cu"))
                  .err;
    return log;
}

static const json_t *from_binary(size_t arch) {
    static const json_t *reports[G_N_ELEMENTS(architectures)];
    ptxas_log();
    if (!reports[arch])
        reports[arch] = INSPECT("known.fatbin", "--arch", architectures[arch]);
    return reports[arch];
}

static const json_t *from_source(const char *kernel) {
    static const json_t *report;
    if (!report)
        report = INSPECT(DATA("known.cu"));
    return kernel_named(report, kernel);
}

/* With neither line information nor PTX, as libraries are shipped. */
static const json_t *from_bare_cubin(void) {
    static const json_t *report;
    if (!report) {
        NVCC("-cubin", "-arch=sm_90", "-o", "bare.cubin", DATA("known.cu"));
        report = INSPECT("bare.cubin");
    }
    return report;
}

/* The number before `words` in `log`, or 0. */
static long long figure(const char *log, const char *words) {
    const char *end = strstr(log, words);
    while (end && g_ascii_isdigit(end[-1]))
        end--;
    return end ? strtoll(end, NULL, 10) : 0;
}

static void figures_match_ptxas(void) {
    for (size_t arch = 0; arch < G_N_ELEMENTS(architectures); arch++) {
        const json_t *kernels = member(from_binary(arch), "kernels");
        assert_int_equal(json_array_size(kernels), 20);
        for (size_t i = 0; i < json_array_size(kernels); i++) {
            const json_t *kernel = json_array_get(kernels, i);
            const char *start =
                strstr(ptxas_log(),
                       text("'%s' for '%s'", string_at(kernel, "symbol"), architectures[arch]));
            assert_non_null(start);
            const char *log =
                text_take(g_strndup(start, strchr(strstr(start, "Used"), '\n') - start));
            assert_int_equal(number_at(kernel, "registers"), figure(log, " registers"));
            assert_int_equal(number_at(kernel, "shared.static_bytes"), figure(log, " bytes smem"));
            assert_int_equal(number_at(kernel, "local.spill_store_bytes"),
                             figure(log, " bytes spill stores"));
            assert_int_equal(number_at(kernel, "local.spill_load_bytes"),
                             figure(log, " bytes spill loads"));
            if (kernel != kernel_named(from_binary(arch), "allocates_on_stack"))
                assert_int_equal(number_at(kernel, "local.bytes"),
                                 figure(log, " bytes stack frame"));
        }
    }
}

static void every_build_gives_the_same_causes(void) {
    static const char *const causes[][2] = {{"spills", "spill"},
                                            {"sine", "maths_slow_path"},
                                            {"sine_and_table", "indexed maths_slow_path"},
                                            {"escapes", "escapes"},
                                            {"by_value", "argument_copied"},
                                            {"large_argument", "divergent_constant"},
                                            {"prints", "printf"},
                                            {"divergent_constant", "divergent_constant"},
                                            {"allocates_on_stack", "alloca"},
                                            {"strided", "plain_loads"},
                                            {"many_arguments", ""},
                                            {"c_linkage", ""},
                                            {"grid_constant", ""},
                                            {"uniform_constant", ""},
                                            {"only_frees", ""},
                                            {"tiles::transpose", ""},
                                            {"recycles", ""}};
    const json_t *reports[] = {from_binary(0), from_binary(1), from_binary(2), from_bare_cubin()};
    for (size_t i = 0; i < G_N_ELEMENTS(reports); i++) {
        for (size_t k = 0; k < G_N_ELEMENTS(causes); k++)
            assert_string_equal(kinds_of(kernel_named(reports[i], causes[k][0])), causes[k][1]);
        assert_contains(kinds_of(kernel_named(reports[i], "indexed")), "indexed");
        assert_true(json_is_true(member(kernel_named(reports[i], "allocates"), "calls_malloc")));
        assert_true(
            json_is_null(member(kernel_named(reports[i], "allocates_on_stack"), "local.bytes")));
    }
}

static void findings_name_the_variable_the_line_and_the_cure(void) {
    static const struct {
        const char *kernel;
        int index, bytes;
        const char *mark, *message, *advice;
    } expected[] = {
        {"indexed", 0, 336, "table", "table (a guess): indexed at run time",
         "compile-time constant"},
        {"indexed", 1, 42, "marks", "marks (a guess): indexed at run time", "workspace array"},
        {"escapes", 0, 64, "buffer", "buffer (a guess): address escapes to a call of total",
         "inline"},
        {"by_value", 0, 80, NULL, "taps: by-value argument copied", "__grid_constant__"},
        {"sine", 0, 40, "sine", "maths slow path", "sinpi"},
        {"sine_and_table", 0, 400, NULL, "table (a guess)", "workspace array"},
        {"sine_and_table", 1, 28, NULL, "maths slow path", "sinpi"},
        {"prints", 0, 16, "printf", "printf", "printf"},
        {"large_argument", 0, 0, "map", "map: constant memory", "shared memory"},
        {"divergent_constant", 0, 0, "biases", "biases (a guess): constant memory",
         "shared memory"},
        {"allocates", 0, 0, "malloc", "built-in malloc", "workmem/dropin.cuh"},
        {"allocates", 1, 0, "new", "built-in malloc", "workmem/dropin.cuh"},
        {"strided", 0, 0, "in", "in: only read", "const __restrict__"}};
    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        const json_t *found =
            member(from_source(expected[i].kernel), text("findings.%d", expected[i].index));
        assert_contains(string_at(found, "message"), expected[i].message);
        assert_contains(string_at(found, "advice"), expected[i].advice);
        assert_int_equal(json_integer_value(member(found, "local_bytes")), expected[i].bytes);
        assert_string_equal(string_at(found, "source.file"), DATA("known.cu"));
        if (expected[i].mark)
            assert_int_equal(number_at(found, "source.line"),
                             marked_line(DATA("known.cu"), expected[i].mark));
    }
    assert_int_equal(number_at(from_source("indexed"), "findings.0.inlined_at.line"),
                     marked_line(DATA("known.cu"), "pick"));
    assert_string_equal(string_at(from_source("indexed"), "findings.0.guessed.0"), "variable");
    assert_string_equal(
        string_at(kernel_named(from_bare_cubin(), "sine_and_table"), "findings.0.guessed.0"),
        "local_bytes");
}

static void twenty_nine_arguments_are_in_the_constant_bank(void) {
    static const int bases[] = {0x160, 0x210, 0x380};
    for (size_t arch = 0; arch < G_N_ELEMENTS(architectures); arch++) {
        const json_t *kernel = kernel_named(from_binary(arch), "many_arguments");
        assert_int_equal(json_array_size(member(kernel, "arguments")), 29);
        assert_int_equal(number_at(kernel, "argument_bytes"), 200);
        assert_int_equal(number_at(kernel, "arguments.0.offset"), bases[arch]);
        assert_int_equal(number_at(kernel, "arguments.13.offset"), bases[arch] + 88);
        assert_int_equal(number_at(kernel, "arguments.14.offset"), bases[arch] + 96);
        assert_string_equal(string_at(kernel, "arguments.1.type"), "float const*");
        assert_string_equal(string_at(kernel, "arguments.28.type"), "double");
        assert_int_equal(
            number_at(kernel_named(from_binary(arch), "large_argument"), "arguments.1.bytes"),
            8000);
    }
    assert_string_equal(string_at(from_source("many_arguments"), "arguments.28.name"), "e4");

    const char *brief = WORKMEM(0, "inspect", "known.fatbin").out;
    assert_contains(brief, "\n  29 arguments (200 B) in the constant bank, variables in registers: "
                           "nothing needs moving\n");
    const char *full = WORKMEM(0, "inspect", "known.fatbin", "--kernel", "many_*").out;
    assert_contains(full, "200 B of the 32764 B allowed");
    assert_contains(full, "c[0x0][0x2d0]      8 B  double #29\n");
    assert_lacks(full, "advice");
}

static void arguments_say_how_they_are_used(void) {
    const json_t *arguments = member(from_source("c_linkage"), "arguments");
    assert_string_equal(string_at(arguments, "1.type"), "size_t");
    assert_string_equal(string_at(arguments, "2.type"), "const float *");
    assert_string_equal(string_at(arguments, "2.name"), "in");
    assert_string_equal(string_at(arguments, "2.place"), "c[0x0][0x220]");
    for (int i = 0; i < 4; i++) {
        assert_int_equal(json_is_true(member(arguments, text("%d.read_only_path", i))), i == 2);
        assert_int_equal(json_is_true(member(arguments, text("%d.written", i))), i == 3);
    }
    assert_true(json_is_true(member(from_source("strided"), "arguments.0.plain_loads")));
    assert_true(json_is_false(member(from_source("strided"), "arguments.0.read_only_path")));
    assert_true(json_is_true(member(from_source("by_value"), "arguments.1.copied_to_local")));
    assert_true(json_is_false(member(from_source("grid_constant"), "arguments.1.copied_to_local")));
}

static void shared_and_constant_data_are_listed(void) {
    const json_t *shared = member(from_source("tiles::transpose"), "shared");
    assert_true(
        json_equal(member(shared, "arrays"), parse_json("[{\"name\":\"tile\",\"bytes\":40000},"
                                                        "{\"name\":\"flags\",\"bytes\":12}]")));
    assert_true(json_is_true(member(shared, "dynamic")));
    assert_true(json_is_false(member(from_source("sine"), "shared.dynamic")));
    assert_true(json_is_null(
        member(kernel_named(from_bare_cubin(), "tiles::transpose"), "shared.dynamic")));
    assert_true(json_equal(member(from_bare_cubin(), "modules.0.constants"),
                           parse_json("[{\"name\":\"gains\",\"bytes\":256,\"offset\":0},"
                                      "{\"name\":\"biases\",\"bytes\":128,\"offset\":256}]")));
}

static void occupancy_names_its_limit(void) {
    static const int blocks_of_40_kb[] = {1, 5, 2};
    for (size_t arch = 0; arch < G_N_ELEMENTS(architectures); arch++) {
        const json_t *tiled = kernel_named(from_binary(arch), "tiles::transpose");
        assert_int_equal(number_at(tiled, "occupancy.blocks_per_sm"), blocks_of_40_kb[arch]);
        assert_string_equal(string_at(tiled, "occupancy.limited_by.0"), "shared memory");
    }
    assert_int_equal(number_at(from_source("bounded"), "occupancy.block"), 128);

    /* A sixth block leaves each 38 KiB, less the driver's 1 KiB, of the 40,012 B that it has. */
    const json_t *step = member(from_source("tiles::transpose"), "occupancy.next_step");
    assert_int_equal(number_at(step, "blocks_per_sm"), 6);
    assert_int_equal(number_at(step, "fewer_shared_bytes"),
                     number_at(from_source("tiles::transpose"), "shared.static_bytes") -
                         37 * 1024LL);
    assert_true(json_is_null(member(from_source("strided"), "occupancy.next_step")));

    /* Two blocks of this size would fill an SM, but for the 1 KB that the driver adds to each. */
    const json_t *report = INSPECT("known.fatbin", "--block=512", "--dynamic-shared=116736");
    assert_int_equal(number_at(kernel_named(report, "strided"), "occupancy.blocks_per_sm"), 1);
    assert_string_equal(kinds_of(kernel_named(report, "bounded")), "cannot_launch");
}

static void the_next_step_is_the_least_that_helps(void) {
    const gpu_model h100 = gpu_model_of(90, 0);
    static const struct {
        launch_needs needs;
        const char *step;
    } cases[] = {{{.block = 256, .registers = 52}, "4 registers fewer gives 5 blocks an SM (62%)"},
                 {{.block = 256, .registers = 33}, "1 register fewer gives 8 blocks an SM (100%)"},
                 {{.block = 256, .registers = 64, .static_shared = 1000, .dynamic_shared = 49000},
                  "16 registers fewer with 4432 B less shared memory gives 5 blocks an SM (62%)"},
                 {{.block = 1024, .registers = 70}, "6 registers fewer gives 1 block an SM (50%)"},
                 {{.block = 32, .registers = 16, .largest_block = 1024},
                  "a block of 64 threads gives 32 blocks an SM (100%)"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const occupancy now = occupancy_of(&h100, &cases[i].needs);
        assert_string_equal(next_step_text(&now), cases[i].step);
    }
    const gpu_model thor = gpu_model_of(101, 0);
    assert_int_equal(
        occupancy_of(&thor, &(launch_needs){.block = 256, .registers = 16}).blocks_per_sm, 6);
}

/* What a gate sees of a large library, for which it disassembles only where it must. */
static void metadata_gives_the_figures_that_the_code_does(void) {
    static const char *const figures[] = {"registers", "local.bytes", "shared.static_bytes",
                                          "calls_malloc", "occupancy"};
    for (size_t arch = 0; arch < G_N_ELEMENTS(architectures); arch++) {
        const json_t *full = member(from_binary(arch), "kernels");
        const json_t *quick =
            INSPECT("known.fatbin", "--explain=none", "--arch", architectures[arch]);
        for (size_t i = 0; i < json_array_size(full); i++) {
            const char *name = string_at(json_array_get(full, i), "name");
            const json_t *kernel = kernel_named(quick, name);
            for (size_t k = 0; k < G_N_ELEMENTS(figures); k++)
                assert_true(json_equal(member(kernel, figures[k]),
                                       member(json_array_get(full, i), figures[k])));
            assert_int_equal(json_is_true(member(kernel, "explained")),
                             g_str_has_prefix(name, "allocates_on_stack"));
        }
    }
}

static void a_library_without_source_is_ranked(void) {
    static const char *const frames[][2] = {{"none", "0"}, {"largest", "292"}, {"middle", "200"}};
    for (size_t i = 0; i < G_N_ELEMENTS(frames); i++)
        NVCC("-c", "-lineinfo", "-Xcompiler=-fPIC", "-arch=sm_90", text("-DNAME=%s", frames[i][0]),
             text("-DFLOATS=%s", frames[i][1]), "-o", text("%s.o", frames[i][0]), DATA("frame.cu"));
    RUN(0, "c++", "-shared", "-s", "-o", "libframes.so", "none.o", "largest.o", "middle.o");
    RUN(0, "ar", "rc", "libframes.a", "none.o", "largest.o", "middle.o");

    /* All three come from a file of one name, and none may hide another. */
    for (const char *const *library = (const char *[]){"libframes.so", "libframes.a", NULL};
         *library; library++)
        assert_true(
            g_regex_match_simple("largest.*1168 B.* 301\\.1 MiB.*middle.*800 B.* 206\\.2 MiB"
                                 ".*none.*nothing needs moving",
                                 WORKMEM(0, "inspect", *library).out, G_REGEX_DOTALL, 0));
    assert_int_equal(number_at(INSPECT("middle.o", "--sms=114"), "kernels.0.local.reserved_bytes"),
                     800 * 2048 * 114);
}

static void an_unbounded_stack_is_never_zero(void) {
    const char *source = DATA("unbounded.cu");
    NVCC("-cubin", "-arch=sm_90", "-o", "whole.cubin", source);
    NVCC("-cubin", "-arch=sm_90", "-rdc=true", "-o", "unlinked.cubin", source);
    NVCC("-cubin", "-arch=sm_90", "-dlink", "-o", "linked.cubin", "unlinked.cubin");
    NVCC("-cubin", "-arch=sm_90", "-rdc=true", "-G", "-o", "debug.cubin", source);
    static const char *const builds[] = {"whole.cubin", "unlinked.cubin", "linked.cubin",
                                         "debug.cubin"};
    for (size_t i = 0; i < G_N_ELEMENTS(builds); i++) {
        const json_t *report = INSPECT(builds[i]);
        const json_t *recursive = kernel_named(report, "recursive");
        assert_true(json_is_null(member(recursive, "local.bytes")));
        assert_in_range(number_at(recursive, "local.at_least_bytes"), 512, 640);
        assert_contains(string_at(recursive, "findings.0.message"), "descend -> climb -> descend");
        assert_string_equal(kinds_of(kernel_named(report, "indirect")), "indirect_call");

        const outcome shown =
            WORKMEM(1, "inspect", builds[i], "--max-local=100000", "--explain=none");
        assert_contains(shown.out, "local memory: unknown (at least ");
        assert_contains(shown.out, "local memory: unknown\n");
        assert_lacks(shown.out, " 0 B");
        assert_int_equal(strstr(shown.out, "debug build") != NULL, i == 3);
        assert_contains(shown.err, "2 regressions");
    }
    NVCC("-fatbin", "-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_120,code=sm_120",
         "-o", "others.fatbin", source);
    assert_contains(
        WORKMEM(1, "inspect", "others.fatbin", "--arch=all", "--explain=none", "--max-local=100000")
            .err,
        "4 regressions");

    const json_t *report = INSPECT(source, "--", "-dc", "-DCALL_OUT");
    assert_contains(string_at(kernel_named(report, "calls_out"), "findings.0.message"),
                    "defined elsewhere: elsewhere");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {TEST_ONCE(figures_match_ptxas),
                                      TEST_ONCE(every_build_gives_the_same_causes),
                                      TEST_ONCE(findings_name_the_variable_the_line_and_the_cure),
                                      TEST_ONCE(twenty_nine_arguments_are_in_the_constant_bank),
                                      TEST_ONCE(arguments_say_how_they_are_used),
                                      TEST_ONCE(shared_and_constant_data_are_listed),
                                      TEST_ONCE(occupancy_names_its_limit),
                                      TEST_ONCE(the_next_step_is_the_least_that_helps),
                                      TEST_ONCE(metadata_gives_the_figures_that_the_code_does),
                                      TEST_ONCE(a_library_without_source_is_ranked),
                                      TEST_ONCE(an_unbounded_stack_is_never_zero)};
    return run_with_toolkit(argc, argv, cases, G_N_ELEMENTS(cases));
}
