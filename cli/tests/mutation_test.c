/* Damages what NVIDIA's tools hand to the parsers, and runs the whole analysis on it. Under the
 * sanitizers this finds stray reads. WM_SEEDS=N runs it for longer. */
#include "../inspect/analysis/analysis.h"
#include "../inspect/arch.h"
#include "../inspect/output/print.h"
#include "../inspect/output/print_json.h"
#include "support.h"

#include <fcntl.h>
#include <unistd.h>

enum { ROUNDS = 20 };
typedef enum { CUBIN, LISTING, PTX, DEBUG_CUBIN, INPUTS } input;

static GString *originals[INPUTS];

static void prepare(void) {
    if (originals[CUBIN])
        return;
    write_text("all.cu",
               text("#include \"%s\"\n#include \"%s\"\n", DATA("known.cu"), DATA("unbounded.cu")));
    NVCC("-ptx", "-arch=sm_90", "-lineinfo", "-o", "all.ptx", "all.cu");
    NVCC("-cubin", "-arch=sm_90", "-lineinfo", "-o", "all.cubin", "all.ptx");
    NVCC("-cubin", "-arch=sm_90", "-G", "-o", "debug.cubin", "all.cu");
    write_text("all.sass", RUN(0, "nvdisasm", "-c", "-gi", "all.cubin").out);
    static const char *const files[INPUTS] = {"all.cubin", "all.sass", "all.ptx", "debug.cubin"};
    for (input i = 0; i < INPUTS; i++) {
        size_t size;
        const char *bytes = read_file(files[i], &size);
        originals[i] = g_string_new_len(bytes, (gssize)size);
    }
    elf_version(EV_CURRENT);
}

static size_t below(GRand *random, size_t limit) {
    return g_rand_int_range(random, 0, (gint32)MAX(limit, 1));
}

/* Text may also lose and gain bytes. ELF would then be refused before its parts were read. */
static void mutate(GString *bytes, bool is_text, GRand *random) {
    static const char *const words[] = {"\n",    ":\n", ", ",   "[",          "(",  "R255", "UR95",
                                        "@!P0 ", "-",   ".256", "0xffffffff", "R1", "$",    "\""};
    for (size_t edits = 1 + below(random, is_text ? 400 : 150); edits > 0; edits--) {
        const size_t at = below(random, bytes->len),
                     span = below(random, MIN(200, bytes->len - at));
        const size_t kind = below(random, is_text ? 5 : 2);
        if (kind == 0)
            bytes->str[at] = (char)(is_text ? 1 + below(random, 255) : below(random, 256));
        else if (kind == 1)
            bytes->str[at] = is_text ? (char)('0' + below(random, 10)) : (char)0xff;
        else if (kind == 2)
            g_string_insert(bytes, (gssize)at, words[below(random, G_N_ELEMENTS(words))]);
        else if (kind == 3)
            g_string_erase(bytes, (gssize)at, (gssize)span);
        else
            g_string_insert_len(bytes, (gssize)below(random, bytes->len), bytes->str + at,
                                (gssize)span);
    }
    if (below(random, 10) == 0)
        g_string_truncate(bytes, below(random, bytes->len));
}

static void print_to_file(const report *all) {
    fflush(stdout);
    const int terminal = dup(STDOUT_FILENO), file = creat("shown", 0600);
    dup2(file, STDOUT_FILENO);
    report_print(all, &(print_options){.everything = true, .as_table = true, .top = 100});
    report_print_json(all);
    fflush(stdout);
    dup2(terminal, STDOUT_FILENO);
    close(terminal);
    close(file);
}

/* Says whether there was a report. */
static bool analyse(GString **inputs) {
    g_autoptr(GError) error = NULL;
    g_autoptr(Elf) elf = elf_memory(inputs[CUBIN]->str, inputs[CUBIN]->len);
    g_autoptr(cubin) module = cubin_read(elf, &error);
    if (!module) {
        assert_non_null(error);
        return false;
    }
    g_autoptr(Elf) debug = elf_memory(inputs[DEBUG_CUBIN]->str, inputs[DEBUG_CUBIN]->len);
    g_autoptr(names) source = names_read(debug);
    g_autoptr(GPtrArray) sites = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) routines = routines_read(inputs[LISTING]->str, module, sites, true);
    g_autoptr(GHashTable) ptx = ptx_read(inputs[PTX]->str);
    g_autoptr(report) all = report_new();
    g_ptr_array_add(all->files, "all.cubin");
    arch_list_add(all->architectures, all->arch = intern("sm_90"));
    all->device = gpu_model_of(90, 0);
    const analysis_options asked = {0};
    summarise_module(module, &all->device, &asked, all)->target = all->arch;
    const module_context known = {module, routines, ptx, source};
    for (unsigned i = 0; i < all->kernels->len; i++)
        if (!explain_kernel(&known, &asked, all->kernels->pdata[i], &error)) {
            assert_non_null(error);
            return false;
        }
    report_sort(all);
    print_to_file(all);
    g_autofree char *shown = NULL;
    assert_true(g_file_get_contents("shown", &shown, NULL, NULL));
    assert_true(g_utf8_validate(shown, -1, NULL));
    assert_lacks(shown, "\033");
    assert_contains(shown, "\"format\": \"workmem-inspect\"");
    return true;
}

static void damaged_tool_output_is_survived(void) {
    prepare();
    g_autoptr(GRand) random = g_rand_new_with_seed(test_seed());
    for (input damaged = 0; damaged < INPUTS; damaged++) {
        unsigned reports = 0;
        for (unsigned round = 0; round < ROUNDS; round++) {
            GString *inputs[INPUTS];
            for (input i = 0; i < INPUTS; i++)
                inputs[i] = g_string_new_len(originals[i]->str, (gssize)originals[i]->len);
            mutate(inputs[damaged], damaged == LISTING || damaged == PTX, random);
            reports += analyse(inputs);
            for (input i = 0; i < INPUTS; i++)
                g_string_free(inputs[i], TRUE);
        }
        assert_true(reports > 0); /* or the damage never got past the first check */
    }
}

int main(int argc, char **argv) {
    static const test_case cases[] = {TEST_ONCE(damaged_tool_output_is_survived)};
    if (!has_cuda_tools())
        return EXIT_SKIPPED;
    enter_scratch_folder();
    return test_main(argc, argv, cases, G_N_ELEMENTS(cases), false);
}
