/* `workmem inspect` in CI: limits and baselines, and that neither passes code that it did
 * not read. */
#include "../inspect/tools.h"
#include "support.h"

/* A gate needs no causes, and each run of nvdisasm would cost half a second. */
#define GATE(status, ...) WORKMEM(status, "inspect", "--explain=none", __VA_ARGS__)

static void limits_fail_only_when_passed(void) {
    const char *cubin = cubin_with(84);
    const long long registers = number_at(INSPECT(cubin), "kernels.0.registers");
    GATE(0, cubin, "--max-local=336", text("--max-registers=%lld", registers));
    GATE(0, cubin_with(0), "--max-local=0");
    assert_contains(WORKMEM(1, "inspect", cubin, "--max-local=335").err,
                    "frame.cu:3: table: local memory is 336 B, and --max-local is 335");
    const outcome over = GATE(1, cubin, "--json", text("--max-registers=%lld", registers - 1));
    assert_contains(string_at(parse_json(over.out), "regressions.0"),
                    text("table: %lld registers", registers));
}

static void a_baseline_catches_growth(void) {
    const char *saved = GATE(0, cubin_with(84), "--json").out;
    write_text("old.json", saved);
    GATE(0, cubin_with(84), "--baseline=old.json");
    GATE(0, cubin_with(0), "--baseline=old.json");
    assert_contains(GATE(1, cubin_with(100), "--baseline=old.json").err,
                    "table: local memory rose from 336 B to 400 B");

    g_autoptr(GString) edited = g_string_new(text("\xef\xbb\xbf%s", saved));
    g_string_replace(edited, "\n", "\r\n", 0);
    g_string_replace(edited, "\"table\"", "\"renamed\"", 0);
    write_text("windows.json", edited->str);
    assert_contains(GATE(1, cubin_with(84), "--baseline=windows.json").err,
                    "table: is not in the baseline, and its local memory is 336 B");
}

/* Never regenerate this file: it stands for the baselines that users have committed. */
static void a_version_1_baseline_always_opens(void) {
    write_text("later.cu", "extern \"C\" __global__ void table(float **data) {\n"
                           "    __shared__ float tile[8];\n"
                           "    tile[threadIdx.x] = *data[0];\n"
                           "    __syncthreads();\n"
                           "    data[1] = new float(tile[3]);\n"
                           "}\n");
    const char *said = WORKMEM(1, "inspect", "later.cu", "--baseline", DATA("baseline-1.json")).err;
    assert_contains(said, "later.cu:1: table: registers rose from 8 to ");
    assert_contains(said, "table: static shared memory rose from 0 B to 32 B");
    assert_contains(said, "table: now calls the built-in malloc");
    assert_lacks(said, "local memory");
}

static void a_bad_baseline_is_an_error(void) {
    static const char *const cases[][2] = {
        {"{\"format\": \"workmem-inspect\", ", "bad.json:1:30: damaged JSON"},
        {"[]", "expected \"format\": \"workmem-inspect\""},
        {"{\"format\": \"workmem-inspect\", \"version\": 2}", "the file is version 2"},
        {"{\"format\": \"workmem-inspect\", \"version\": 1}", "needs \"arch\" and \"kernels\""},
        {"{\"format\": \"workmem-inspect\", \"version\": 1, \"arch\": \"sm_90\", \"kernels\": "
         "[{}]}",
         "kernel 1: Object item not found: name"},
        {"{\"format\": \"workmem-inspect\", \"version\": 1, \"arch\": \"sm_80\", \"kernels\": []}",
         "a baseline for sm_80, and this code is for sm_90"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        write_text("bad.json", cases[i][0]);
        assert_contains(GATE(2, cubin_with(0), "--baseline=bad.json").err, cases[i][1]);
    }
}

static const char *replaced(const char *in, const char *old, const char *with) {
    GString *edited = g_string_new(in);
    assert_true(g_string_replace(edited, old, with, 0) > 0);
    return text_take(g_string_free(edited, FALSE));
}

static void a_baseline_survives_other_tools(void) {
    const char *saved = GATE(0, cubin_with(100), "--json").out;
    write_text("reals.json", replaced(replaced(saved, ": 400,", ": 400.0,"), "\"version\": 1",
                                      "\"version\": 1.0"));
    GATE(0, cubin_with(100), "--baseline=reals.json");

    gsize size;
    g_autofree char *wide = g_convert(saved, -1, "UTF-16", "UTF-8", NULL, &size, NULL);
    write_file("powershell.json", wide, size);
    GATE(0, cubin_with(100), "--baseline=powershell.json");

    static const char *const wrong[] = {": 400.5,", ": \"400\",", ": -400,", ": null,"};
    for (size_t i = 0; i < G_N_ELEMENTS(wrong); i++) {
        write_text("wrong.json", replaced(saved, ": 400,", wrong[i]));
        assert_contains(GATE(2, cubin_with(100), "--baseline=wrong.json").err,
                        "kernel 1: \"at_least_bytes\" must be a whole number");
    }
}

static void a_changed_signature_keeps_its_baseline(void) {
    NVCC("-cubin", "-arch=sm_90", "-o", "before.cubin", DATA("versions.cu"));
    NVCC("-cubin", "-arch=sm_90", "-DAFTER", "-o", "after.cubin", DATA("versions.cu"));
    write_text("before.json", GATE(0, "before.cubin", "--json").out);
    const outcome run = GATE(1, "after.cubin", "--baseline=before.json");
    assert_contains(run.err, "work(float*, long): static shared memory rose from 0 B to 32000 B "
                             "(it was work(float*, int))");
    assert_contains(run.err, "work(float*, long): now calls the built-in malloc");
    assert_contains(run.err, "tiled<64>(float*): static shared memory rose from 128 B to 256 B");
    assert_contains(
        run.err,
        "overloaded(short*): static shared memory rose from 0 B to 64 B, against the worst");
    assert_contains(run.out,
                    "4 of 7 kernels matched, 2 by name alone; 2 worse, 1 better, 3 new, 3 gone");
    assert_true(
        g_regex_match_simple("better +improves\\(float\\*\\) .*shared 64 B -> 0 B", run.out, 0, 0));

    const json_t *report =
        parse_json(GATE(1, "after.cubin", "--baseline=before.json", "--json").out);
    assert_int_equal(number_at(report, "baseline.matched_by_name"), 2);
    assert_string_equal(string_at(report, "baseline.better.0.name"), "improves(float*)");
    assert_contains(GATE(0, "after.cubin", "--baseline=before.json", "--kernel=stays").out,
                    "1 of 1 kernel matched; 0 worse, 0 better, 0 new, 0 gone");
}

static void every_member_of_an_archive_is_checked(void) {
    static const char *const members[][3] = {
        {"-c", "-arch=compute_80", "Compiled from PTX by ptxas"},
        {"-dc", "-gencode=arch=compute_90,code=lto_90", "Linked from LTO code by nvlink"},
        {"-c", "-gencode=arch=compute_80,code=sm_80",
         "for want of code for sm_90: mixed.a(table.o) (sm_80)"}};
    NVCC("-c", "-arch=sm_90", "-DNAME=clean", "-o", "clean.o", DATA("frame.cu"));
    for (size_t i = 0; i < G_N_ELEMENTS(members); i++) {
        NVCC(members[i][0], members[i][1], "-DNAME=table", "-DFLOATS=100", "-o", "table.o",
             DATA("frame.cu"));
        RUN(0, "ar", "rc", "mixed.a", "clean.o", "table.o");
        const outcome run = GATE(1, "mixed.a", "--max-local=0");
        assert_contains(run.out, members[i][2]);
        assert_contains(run.err, "local memory is 400 B");
        GATE(1, "mixed.a", "--max-local=0", "--arch=sm_90");
        GATE(0, "mixed.a", "--max-local=400");
    }
    assert_contains(GATE(0, "mixed.a", "--arch=sm_90").out,
                    "Skipped mixed.a(table.o): it has no code for sm_90");

    write_text("future.ptx", ".version 99.0\n.target sm_90\n");
    RUN(0, "ar", "rc", "future.a", "clean.o", "future.ptx");
    assert_contains(GATE(2, "future.a", "--max-local=0").err,
                    "skipped future.a(future.ptx): it has only PTX");
    assert_string_equal(string_at(parse_json(GATE(0, "future.a", "--json").out), "skipped.0.name"),
                        "future.a(future.ptx)");
}

static void lto_code_is_linked_through_wrapper_scripts(void) {
    NVCC("-dc", "-gencode=arch=compute_90,code=lto_90", "-DNAME=table", "-DFLOATS=100", "-o",
         "lto.o", DATA("frame.cu"));
    RUN(0, "mkdir", "wrappers");
    write_text("wrappers/nvcc", text("#!/bin/sh\nexec '%s' \"$@\"\n", tools_find("nvcc")));
    write_text("wrappers/nvlink", text("#!/bin/sh\nexec '%s' \"$@\"\n", tools_find("nvlink")));
    RUN(0, "chmod", "+x", "wrappers/nvcc", "wrappers/nvlink");
    assert_contains(RUN(1, "sh", "-c", "PATH=$PWD/wrappers:$PATH exec \"$@\"", "sh", workmem_path(),
                        "inspect", "lto.o", "--max-local=0")
                        .err,
                    "local memory is 400 B");
}

static void one_run_gates_every_architecture(void) {
    NVCC("-fatbin", "-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90a,code=sm_90a",
         "-DNAME=table", "-DFLOATS=(__CUDA_ARCH__ == 800 ? 100 : 0)", "-o", "both.fatbin",
         DATA("frame.cu"));
    assert_contains(GATE(0, "both.fatbin", "--max-local=0").out, "also has code for sm_80");
    assert_contains(GATE(1, "both.fatbin", "--max-local=0", "--arch=all").err,
                    "table for sm_80: local memory is 400 B");
    GATE(1, "both.fatbin", "--max-local=0", "--arch=sm_86,sm_90"); /* which runs sm_80's code */

    const char *saved = GATE(0, "both.fatbin", "--json", "--arch=all").out;
    assert_string_equal(string_at(parse_json(saved), "arch"), "sm_90");
    assert_string_equal(string_at(parse_json(saved), "modules.1.arch"), "sm_90a");
    write_text("both.json", saved);
    assert_contains(GATE(0, "both.fatbin", "--baseline=both.json").out, "2 of 2 kernels matched");
    /* sm_80's 400 B are no allowance for sm_90. */
    assert_contains(GATE(1, cubin_with(84), "--baseline=both.json").err, "rose from 0 B to 336 B");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {TEST_ONCE(limits_fail_only_when_passed),
                                      TEST_ONCE(a_baseline_catches_growth),
                                      TEST_ONCE(a_version_1_baseline_always_opens),
                                      TEST_ONCE(a_bad_baseline_is_an_error),
                                      TEST_ONCE(a_baseline_survives_other_tools),
                                      TEST_ONCE(a_changed_signature_keeps_its_baseline),
                                      TEST_ONCE(every_member_of_an_archive_is_checked),
                                      TEST_ONCE(lto_code_is_linked_through_wrapper_scripts),
                                      TEST_ONCE(one_run_gates_every_architecture)};
    return run_with_toolkit(argc, argv, cases, G_N_ELEMENTS(cases));
}
