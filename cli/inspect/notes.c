#include "notes.h"

#include "input/selection.h"

enum { MOST_NAMED = 3 };

static void add_once(GPtrArray *names, const char *name) {
    if (!g_ptr_array_find(names, name, NULL))
        g_ptr_array_add(names, (char *)name);
}

/* "LEAD: a, b, c and 4 more.", unless there are no `names`. */
static void note_about(report *all, const char *lead, GPtrArray *names) {
    const unsigned count = names->len;
    g_ptr_array_set_size(names, (int)MIN(count, MOST_NAMED));
    if (count > 0)
        report_add_note(all,
                        text("%s: %s%s.", lead, joined(names, ", "),
                             count > names->len ? text(" and %u more", count - names->len) : ""));
}

static void note_kernels(report *all) {
    unsigned explained = 0;
    for (unsigned i = 0; i < all->kernels->len; i++) {
        const kernel_report *kernel = all->kernels->pdata[i];
        explained += kernel->explained;
        if (kernel->module->debug)
            report_add_note(
                all, "This is a debug build (-G), which keeps far more in local memory than an "
                     "optimised one. Inspect a build made with -lineinfo instead.");
        if (kernel->module->relocatable)
            report_add_note(all,
                            "This code is not linked yet (-rdc), so its figures may still rise.");
        if (!kernel->module->has_lines && kernel->findings->len > 0)
            report_add_note(
                all,
                "For source lines, build with -lineinfo; for names too, inspect the .cu file.");
        if (!kernel->residency.known)
            report_add_note(
                all,
                "Occupancy is unknown: it takes a workmem built with a CUDA toolkit that knows "
                "this architecture.");
    }
    if (explained < all->kernels->len)
        report_add_note(all, text("Causes were sought in %u of %u kernels: for others, use "
                                  "--kernel or --explain all.",
                                  explained, all->kernels->len));
}

static void note_units(report *all, const GPtrArray *units) {
    g_autoptr(GPtrArray) from_ptx = g_ptr_array_new(), from_lto = g_ptr_array_new();
    g_autoptr(GPtrArray) strays = g_ptr_array_new();
    for (unsigned i = 0; i < units->len; i++) {
        const unit *code = units->pdata[i];
        if (code->summary && code->built)
            add_once(code->built_ptx ? from_ptx : from_lto, code->name);
        if (code->summary && code->is_stray)
            add_once(strays, text("%s (%s)", code->name, code->target));
    }
    note_about(all, "Compiled from PTX by ptxas, whose figures may differ from the driver's",
               from_ptx);
    note_about(all, "Linked from LTO code by nvlink, whose figures may differ in a whole program",
               from_lto);
    note_about(all,
               text("Inspected for another GPU, for want of code for %s",
                    arch_list_text(all->architectures)),
               strays);
}

static void note_inputs(report *all, const GPtrArray *inputs, const arch_choice *wanted) {
    g_autoptr(GPtrArray) unknown = g_ptr_array_new(), empty = g_ptr_array_new();
    g_autoptr(GPtrArray) compiled = g_ptr_array_new(), portable = g_ptr_array_new();
    for (unsigned i = 0; i < inputs->len; i++) {
        const opened_input *input = inputs->pdata[i];
        if (input->build) {
            compilation_architectures(input->build, compiled);
            for (unsigned k = 0; k < input->file->flags->unknown->len; k++)
                add_once(unknown, input->file->flags->unknown->pdata[k]);
        }
        if (input->code)
            list_architectures(input->code, compiled, portable);
        if (input->code && input->code->fatbins->len == 0)
            add_once(empty, input->file->path);
    }
    note_about(all, "Flags that workmem does not know were not given to nvcc", unknown);
    note_about(all, "No device code", empty);

    g_autoptr(GPtrArray) others = g_ptr_array_new();
    for (unsigned i = 0; i < compiled->len; i++)
        if (!arch_list_has(all->architectures, compiled->pdata[i]))
            g_ptr_array_add(others, compiled->pdata[i]);
    if (others->len > 0 && wanted->how != ARCH_NAMED)
        report_add_note(
            all,
            text("The input also has code for %s: choose with --arch, or take all with --arch all.",
                 arch_list_text(others)));
}

void add_notes(report *all, const GPtrArray *inputs, const GPtrArray *units,
               const arch_choice *wanted) {
    note_kernels(all);
    note_units(all, units);
    note_inputs(all, inputs, wanted);
}
