/* `workmem inspect` on more than one file: databases, headers, PTX, and many kernels. */
#include "../text.h"
#include "support.h"

#include <glib/gstdio.h>

#define FIGURES(...) INSPECT("--explain=none", __VA_ARGS__)

/* Sources in project/src and project/tools, and a database as CMake, Bear and Meson write them. */
static void make_project(bool with_failures) {
    for (const char *const *it = (const char *[]){"build", "src", "tools", "my include", NULL}; *it;
         it++)
        assert_int_equal(g_mkdir_with_parents(text("project/%s", *it), 0700), 0);
    write_text("project/my include/frame.cuh", read_file(DATA("frame.cu"), NULL));
    write_text("project/src/one.cu", "#include <frame.cuh>\n");
    write_text("project/src/kernels.cuh", "#pragma once\n#include <frame.cuh>\n");
    write_text("project/src/broken.cu", "__global__ void kernel() { undeclared(); }\n");
    write_text("project/tools/two.cpp", "#include <frame.cuh>\n");
    write_text("project/build/includes.rsp", "-I\"../my include\"\n");
    const char *failures = ",{\"directory\": \".\", \"file\": \"../src/broken.cu\", \"command\": "
                           "\"nvcc -c ../src/broken.cu\"},"
                           "{\"directory\": \".\", \"file\": \"../src/one.cu\", \"command\": "
                           "\"clang++ -x cuda -c ../src/one.cu\"}";
    write_text(
        "project/build/compile_commands.json",
        text(
            "[{\"directory\": \"%s/project/build\", \"file\": \"../src/one.cu\", \"command\": "
            "\"/absent/nvcc "
            "-forward-unknown-to-host-compiler -DNAME=one -DFLOATS=100 --options-file includes.rsp "
            "--generate-code=arch=compute_80,code=[sm_80] "
            "--generate-code=arch=compute_90,code=[sm_90] "
            "-MD -MT one.o -MF one.d -x cu -c ../src/one.cu -o one.o\"},"
            "{\"directory\": \".\", \"file\": \"../tools/two.cpp\", \"arguments\": [\"ccache\", "
            "\"nvcc\", \"-x\", \"cu\", "
            "\"-I../my include\", \"-DNAME=two\", \"-DFLOATS=200\", \"-c\", \"../tools/two.cpp\"]},"
            "{\"directory\": \".\", \"file\": \"../src/host.c\", \"command\": \"cc -c "
            "../src/host.c\"}%s]",
            text_take(g_get_current_dir()), with_failures ? failures : ""));
}

static void a_database_gives_each_file_its_flags(void) {
    make_project(false);
    const outcome run = WORKMEM(0, "inspect", "project/build");
    assert_contains(run.out, "project/build, 2 files, sm_90: 2 kernels");
    assert_contains(run.out, "also has code for sm_80");
    assert_true(g_regex_match_simple(
        "two  project/my include/frame.cuh:3.* 800 B  table.*one .* 400 B  table", run.out,
        G_REGEX_DOTALL, 0));
    assert_string_equal(RUN(0, "ls", "project/build").out, "compile_commands.json\nincludes.rsp\n");
}

static void files_and_folders_narrow_a_database(void) {
    make_project(true);
    const json_t *report =
        FIGURES("project/build/compile_commands.json", "project/tools", "--arch=sm_100f");
    assert_int_equal(json_array_size(member(report, "kernels")), 1);
    assert_string_equal(string_at(report, "modules.0.name"), "project/tools/two.cpp");
    assert_string_equal(string_at(report, "modules.0.arch"), "sm_100f");

    /* A header has no command, and takes that of its nearest neighbour. */
    report = FIGURES("project/build", "project/src/kernels.cuh", "--arch=sm_120");
    assert_int_equal(number_at(kernel_named(report, "one"), "local.bytes"), 400);
}

static void one_bad_file_hides_no_other(void) {
    make_project(true);
    const outcome run =
        WORKMEM(2, "inspect", "project/build", "project/src", "--explain=none", "--json");
    const json_t *report = parse_json(run.out);
    assert_string_equal(string_at(report, "kernels.0.name"), "one");
    assert_contains(run.err, "skipped project/src/broken.cu: nvcc failed");
    assert_contains(string_at(report, "skipped.1.reason"), "clang compiles it");
}

static void a_bad_database_names_its_cause(void) {
    static const char *const cases[][2] = {
        {"[", "damaged JSON"},
        {"[]", "no command in it compiles CUDA"},
        {"[{\"file\": \"a.cu\", \"command\": \"nvcc\"}]", "entry 1 needs \"directory\""},
        {"[{\"directory\": \".\", \"file\": \"a.cu\", \"command\": \"nvcc 'a\"}]",
         "matching quotes"},
        {"[{\"directory\": \".\", \"file\": \"a.cu\", \"command\": \"nvcc\"}]",
         "in a.cu: No such file"},
        {"[{\"directory\": \"gone\", \"file\": \"a.cu\", \"command\": \"nvcc\"}]",
         "gone is missing"},
        {"[{\"directory\": \".\", \"file\": \"a.cu\", \"command\": \"nvcc -optf a.rsp\"}]",
         "a.rsp: No such file"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        write_text("bad.json", cases[i][0]);
        assert_contains(WORKMEM(2, "inspect", "bad.json").err, cases[i][1]);
    }
}

static void ptx_and_binaries_mix(void) {
    NVCC("-ptx", "-arch=compute_80", "-lineinfo", "-DNAME=portable", "-DFLOATS=100", "-o",
         "plain.ptx", DATA("frame.cu"));
    g_autoptr(GString) saved = g_string_new(text("\xef\xbb\xbf%s", read_file("plain.ptx", NULL)));
    g_string_replace(saved, "\n", "\r\n", 0);
    write_file("saved.ptx", saved->str, saved->len + 1); /* with its NUL, as NVRTC returns it */
    const json_t *report = INSPECT("saved.ptx", cubin_with(0), workmem_path(), "./saved.ptx");
    assert_int_equal(json_array_size(member(report, "kernels")), 2);
    assert_string_equal(string_at(report, "arch"), "sm_90");
    assert_string_equal(string_at(report, "modules.0.built_from"), "ptx");
    assert_int_equal(number_at(report, "kernels.0.findings.0.local_bytes"), 400);
    assert_int_equal(number_at(report, "kernels.0.findings.0.source.line"), 8);
}

/* PTX, since it compiles far sooner than C++. Two of its kernels have a frame. */
static const char *many_kernels(void) {
    g_autoptr(GString) ptx = g_string_new(".version 8.0\n.target sm_90\n.address_size 64\n");
    for (int i = 0; i < 50; i++)
        g_string_append_printf(ptx, ".entry k%s_%02d(.param .u64 p) {\n%s}\n",
                               text_take(g_strnfill(300, 'k')), i,
                               i % 25 != 7 ? ""
                                           : text(".local .b8 a[%d];\n.reg .u64 r;\nld.param.u64 "
                                                  "r, [p];\n{\n.reg .u64 s;\nmov.u64 s, a;\n"
                                                  "add.u64 s, s, r;\nst.local.u8 [s], "
                                                  "1;\nld.local.u8 s, [a];\nst.u8 [r], s;\n}\n",
                                                  100 * i));
    write_text("many.ptx", ptx->str);
    NVCC("-cubin", "-arch=sm_90", "-o", "many.cubin", "many.ptx");
    return "many.cubin";
}

static void many_kernels_make_a_table_that_fits(void) {
    const char *shown = RUN(0, "env", "COLUMNS=72", workmem_path(), "inspect", many_kernels()).out;
    assert_true(g_regex_match_simple(
        "\nkernel +local +regs.*\nk+\\.\\.\\.k+_32 +3200 .*\nk+\\.\\.\\.k+_07 +704 ", shown, 0, 0));
    assert_contains(shown, "... and 20 more, 0 with findings");
    g_auto(GStrv) lines = g_strsplit(shown, "\n", -1);
    unsigned details = 0;
    for (char **line = lines; *line; line++) {
        assert_in_range(strlen(*line), 0, 72);
        details += g_str_has_prefix(*line, "  local memory:");
    }
    assert_int_equal(details, 2);
    assert_int_equal(json_array_size(member(FIGURES("many.cubin"), "kernels")), 50);
    assert_int_equal(
        json_array_size(member(FIGURES("many.cubin", "--kernel=kk...k_32"), "kernels")), 1);
}

/* Sixty modules are past what is explained whole, so only the worst kernel's is disassembled. */
static void a_large_library_is_ranked_from_its_metadata(void) {
    g_autoptr(GPtrArray) command = g_ptr_array_new();
    for (const char *const *word = (const char *[]){"ar", "qcS", "large.a", cubin_with(84), NULL};
         *word; word++)
        g_ptr_array_add(command, (char *)*word);
    for (int i = 0; i < 59; i++)
        g_ptr_array_add(command, (char *)cubin_with(0));
    g_ptr_array_add(command, NULL);
    run_expecting(0, (const char **)command->pdata);
    const outcome run = WORKMEM(1, "inspect", "large.a", "--max-local=0");
    assert_contains(run.out, "Causes were sought in 1 of 60 kernels");
    assert_true(g_regex_match_simple("\ntable +336 .* indexed .*\ntable +59 +0 .*\\(not read\\)",
                                     run.out, 0, 0));
    assert_contains(run.err, "workmem: 1 regression\n");
}

static void long_work_shows_progress_on_a_terminal(void) {
    assert_int_equal(g_mkdir("slow", 0700), 0);
    write_text("slow/nvdisasm", "#!/bin/sh\nsleep 1\n");
    assert_int_equal(g_chmod("slow/nvdisasm", 0700), 0);
    const char *path = text("PATH=slow:%s", g_getenv("PATH"));
    const char *command =
        text("%s inspect %s", text_take(g_shell_quote(workmem_path())), cubin_with(0));
    assert_contains(RUN(2, "env", path, "TERM=xterm", "script", "-qec", command, "/dev/null").out,
                    "\rDisassembling: 0 of 1");
    assert_lacks(RUN(2, "env", path, "sh", "-c", command).err, "Disassembling");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {TEST_ONCE(a_database_gives_each_file_its_flags),
                                      TEST_ONCE(files_and_folders_narrow_a_database),
                                      TEST_ONCE(one_bad_file_hides_no_other),
                                      TEST_ONCE(a_bad_database_names_its_cause),
                                      TEST_ONCE(ptx_and_binaries_mix),
                                      TEST_ONCE(many_kernels_make_a_table_that_fits),
                                      TEST_ONCE(a_large_library_is_ranked_from_its_metadata),
                                      TEST_ONCE(long_work_shows_progress_on_a_terminal)};
    return run_with_toolkit(argc, argv, cases, G_N_ELEMENTS(cases));
}
