/* `workmem inspect` in a build: flags, bad input, odd names and terminals. */
#include "../inspect/input/flags.h"
#include "support.h"

#include <glib/gstdio.h>
#include <unistd.h>

static void no_flag_writes_outside(void) {
    assert_int_equal(g_mkdir("tree", 0700), 0);
    write_text("tree/table.o", "the user's");
    write_text("more.rsp", "-DFLOATS=10\r\n--keep --keep-dir \"tree\"\r\n");
    const outcome done =
        RUN(0, "env", "NVCC_APPEND_FLAGS=-DNAME=table -time tree/env.csv",
            "DEPENDENCIES_OUTPUT=tree/env.d", workmem_path(), "inspect", DATA("frame.cu"),
            "--explain=none", "--", "nvcc", "-c", DATA("frame.cu"), "-o", "tree/table.o",
            "--output-file=tree/table.o", "-odir", "tree", "-MD", "-MT", "table.o", "-MF",
            "tree/table.d", "-optf", "more.rsp", "--fdevice-time-trace=tree/trace", "-Xcompiler",
            "-MD,-MF,tree/host.d", "-Xcompiler=-Wall >tree/shell", "-Wp,-MD,tree/cpp.d", "-Xptxas",
            "-o,tree/ptxas", "-Xcicc=--gen_c_file_name=tree/cicc", "--from-the-future");
    assert_contains(done.out, "local memory: 40 B");
    assert_contains(done.out,
                    "not given to nvcc: -Xcicc=--gen_c_file_name=tree/cicc, --from-the-future.");
    static const char *const commands[] = {"-DA=$(touch tree/a)", "-I`touch tree/b`", "-e=k>tree/c",
                                           "-Xcompiler=-iquote.;>tree/d", "-DA=\\\\\" >tree/e \""};
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        assert_contains(WORKMEM(2, "inspect", DATA("frame.cu"), "--", commands[i]).err,
                        "to a shell");
    assert_string_equal(read_file("tree/table.o", NULL), "the user's");
    assert_int_equal(g_remove("tree/table.o"), 0);
    assert_int_equal(g_rmdir("tree"), 0);
}

static void flags_that_shape_the_code_are_kept(void) {
    g_autoptr(nvcc_flags) flags = flags_new();
    assert_true(flags_add_line(flags,
                               "-forward-unknown-to-host-compiler -DA=\\\"b\\\" -D C -I/x '-I/a b' "
                               "-isystem=/y -isystem /z -O3 -std=c++17 "
                               "--generate-code=arch=compute_80,code=[sm_80,lto_80] "
                               "-Xcompiler=-Wall,-fopenmp,-DE -fPIC -Wextra "
                               "-Werror all-warnings -Xptxas -v,-O1 -Xptxas --maxrregcount -Xptxas "
                               "40 -maxrregcount 64 -m64 -march=native "
                               "--use_fast_math -dc -x cu -c a.cu -o a.o -lm",
                               NULL, NULL));
    assert_string_equal(joined(flags->common, " "),
                        "-D=A=\"b\" -D=C -I=/x -I=/a b -isystem=/y -isystem=/z -O=3 -std=c++17 "
                        "-maxrregcount=64 -m=64 "
                        "--use_fast_math -rdc=true -Xcompiler=-fopenmp -D=E -Xcompiler=-fPIC "
                        "-Xcompiler=-march=native");
    assert_string_equal(joined(flags->optimising, " "), "-Xptxas=-O1 -Xptxas=--maxrregcount=40");
    assert_string_equal(joined(flags->architectures, " "),
                        "--generate-code=arch=compute_80,code=[sm_80,sm_80]");
    assert_int_equal(flags->unknown->len, 0);
}

static void bad_input_names_its_cause(void) {
    const char *cubin = cubin_with(0);
    write_text("broken.cu", "__global__ void kernel() { undeclared(); }\n");
    write_text("template.cu", "template <int N> __global__ void kernel() {}\n");
    write_text("empty.o", "");
    RUN(0, "ar", "rcT", "thin.a", cubin);
    write_text("notes.txt", "no code\n");
    write_text("broken.ptx", ".version 8.0\n.target sm_90\nnonsense\n");
    const char *const cases[][3] = {
        {"absent.cu", NULL, "absent.cu: No such file"},
        {".", NULL, "not a regular file"},
        {"thin.a", NULL, "a thin archive"},
        {"empty.o", NULL, "the file is empty"},
        {"notes.txt", NULL, "not a .cu file, cubin"},
        {DATA("baseline-1.json"), NULL, "give a report with --baseline"},
        {workmem_path(), NULL, "has no device code"},
        {"broken.ptx", NULL, "only PTX (for sm_90), and ptxas failed"},
        {"broken.cu", NULL, "broken.cu(1): error: identifier \"undeclared\" is undefined"},
        {"template.cu", NULL, "only once it is instantiated"},
        {cubin, "--arch=sm_80", "no device code for sm_80, only for sm_90"},
        {cubin, "--arch=hopper", "such as sm_90, not `hopper`"},
        {cubin, "--block=1025", "from 1 to 1024"},
        {cubin, "--max-local=-1", "--max-local takes a whole number"},
        {cubin, "--kernel=absent", "matches none of its 1 kernel"},
        {cubin, "--colour", "Unknown option --colour"},
        {cubin, "--block=64x32", "from 1 to 1024"},
        {cubin, "--block=8x", "a shape such as 128x3"},
        {cubin, "--explain=some", "all, worst or none"},
        {cubin, "absent.o", "absent.o: No such file"},
        {"--json", NULL, "name a file"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const outcome refusal = WORKMEM(2, "inspect", cases[i][0], cases[i][1]);
        assert_contains(refusal.err, cases[i][2]);
        assert_string_equal(refusal.out, "");
    }
    assert_contains(WORKMEM(2, "inspect", cubin, "--", "-O3").err, "only a .cu file is compiled");
    assert_contains(
        RUN(2, "env", "PATH=/absent", "CUDA_HOME=/absent", workmem_path(), "inspect", cubin).err,
        "cannot find nvdisasm");
}

static void a_truncated_file_is_called_so(void) {
    NVCC("-c", "-arch=sm_90", "-DNAME=table", "-o", "whole.o", DATA("frame.cu"));
    RUN(0, "ar", "rc", "whole.a", "whole.o");
    RUN(0, "objcopy", "-Obinary", "-j.nv_fatbin", "whole.o", "whole.fatbin");
    const char *const files[] = {cubin_with(0), "whole.o", "whole.a", "whole.fatbin"};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        size_t size;
        const char *bytes = read_file(files[i], &size);
        const size_t cuts[] = {10, 70, size / 2, size - 9};
        for (size_t k = 0; k < G_N_ELEMENTS(cuts); k++) {
            write_file("cut", bytes, cuts[k]);
            assert_contains(WORKMEM(2, "inspect", "cut").err, "truncated");
        }
    }
}

static void any_file_name_is_safe(void) {
    const char *folder = "`touch ran` \"a\"", *name = "-$(touch ran);\033[31m\xff.cu";
    assert_int_equal(g_mkdir(folder, 0700), 0);
    write_text(text("%s/size.h", folder), "enum { SIZE = 100 };\n");
    write_text("above.h", "#define KERNEL __global__ void\n");
    write_text(text("%s/%s", folder, name),
               "#include \"../above.h\"\n"
               "#include \"size.h\"\n"
               "KERNEL kernel(int *data) { int table[SIZE];\n"
               "    for (int i = 0; i < data[0]; i++) table[i] = data[i];\n"
               "    data[0] = table[data[1]]; }\n");
    const char *shown = WORKMEM(0, "inspect", text("%s/%s", folder, name)).out;
    assert_int_not_equal(access("ran", F_OK), 0);
    assert_contains(shown, " `touch ran` \"a\"/-$(touch ran);\\x1b[31m\\xff.cu:5  400 B  table ");
    assert_lacks(shown, "\033");
}

static void accents_in_paths_stay(void) {
    assert_int_equal(g_mkdir("été", 0700), 0);
    write_text("été/carré.cuh", read_file(DATA("frame.cu"), NULL));
    write_text("été/main.cu", "#include \"carré.cuh\"\n__global__ void other() {}\n");
    const json_t *report = INSPECT("été/main.cu", "--", "-DNAME=table", "-DFLOATS=100");
    assert_string_equal(string_at(report, "kernels.0.findings.0.source.file"), "été/carré.cuh");
    assert_string_equal(string_at(report, "kernels.0.findings.0.variable"), "table");
    assert_string_equal(string_at(report, "kernels.1.source.file"), "été/main.cu");
}

static void control_characters_in_symbols_stay_text(void) {
    size_t size;
    char *bytes = (char *)read_file(cubin_with(84), &size);
    for (char *at = bytes; (at = memmem(at, size - (at - bytes), "table", 5));)
        at[1] = '\033';
    write_file("odd.cubin", bytes, size);
    const char *shown = WORKMEM(0, "inspect", "odd.cubin").out;
    assert_contains(shown, "t\\x1bble");
    assert_lacks(shown, "\033");
    assert_string_equal(string_at(INSPECT("odd.cubin"), "kernels.0.name"), "t\033ble");
}

static void a_very_long_name_is_demangled(void) {
    const char *type = text_take(g_strnfill(1500, 'T'));
    write_text("long.cu", text("struct %s;\n__global__ void kernel(%s *) {}\n", type, type));
    assert_string_equal(string_at(INSPECT("long.cu"), "kernels.0.name"), text("kernel(%s*)", type));
}

static void colour_is_for_terminals(void) {
    const char *command =
        text("%s inspect %s", text_take(g_shell_quote(workmem_path())), cubin_with(84));
    assert_contains(
        RUN(0, "env", "TERM=xterm", "NO_COLOR=", "script", "-qec", command, "/dev/null").out,
        "\033[1mtable\033[0m");
    assert_lacks(
        RUN(0, "env", "TERM=xterm", "NO_COLOR=1", "script", "-qec", command, "/dev/null").out,
        "\033");
}

static void nothing_is_left_behind(void) {
    assert_int_equal(g_mkdir("temporary", 0700), 0);
    RUN(0, "env", "TMPDIR=temporary", workmem_path(), "inspect", cubin_with(0));

    /* A stand-in for nvdisasm, which interrupts the command at work. */
    assert_int_equal(g_mkdir("tools", 0700), 0);
    write_text("tools/nvdisasm", "#!/bin/sh\nkill -TERM $PPID\n");
    assert_int_equal(g_chmod("tools/nvdisasm", 0700), 0);
    RUN(-1, "env", "TMPDIR=temporary", text("PATH=tools:%s", g_getenv("PATH")), workmem_path(),
        "inspect", cubin_with(0));
    assert_int_equal(g_rmdir("temporary"), 0);
}

static void help_and_version_answer(void) {
    const char *version =
        text("workmem %d.%d.%d\n", WM_VERSION_MAJOR, WM_VERSION_MINOR, WM_VERSION_PATCH);
    assert_string_equal(WORKMEM(0, "--version").out, version);
    assert_string_equal(WORKMEM(0, "inspect", "--version").out, version);
    assert_contains(WORKMEM(0, "--help").out, "inspect FILE");
    assert_contains(WORKMEM(0, "inspect", "--help").out, "--max-local=BYTES");
    assert_contains(WORKMEM(2, "expect").err, "no command `expect`");
}

int main(int argc, char **argv) {
    static const test_case cases[] = {TEST_ONCE(no_flag_writes_outside),
                                      TEST_ONCE(flags_that_shape_the_code_are_kept),
                                      TEST_ONCE(bad_input_names_its_cause),
                                      TEST_ONCE(a_truncated_file_is_called_so),
                                      TEST_ONCE(any_file_name_is_safe),
                                      TEST_ONCE(accents_in_paths_stay),
                                      TEST_ONCE(control_characters_in_symbols_stay_text),
                                      TEST_ONCE(a_very_long_name_is_demangled),
                                      TEST_ONCE(colour_is_for_terminals),
                                      TEST_ONCE(nothing_is_left_behind),
                                      TEST_ONCE(help_and_version_answer)};
    return run_with_toolkit(argc, argv, cases, G_N_ELEMENTS(cases));
}
