#include "report.h"

#include <string.h>

static void module_free(void *data) {
    module_report *module = data;
    g_array_unref(module->constants);
    g_free(module);
}

static void kernel_free(void *data) {
    kernel_report *kernel = data;
    g_array_unref(kernel->arguments);
    g_array_unref(kernel->findings);
    if (kernel->shared_arrays)
        g_array_unref(kernel->shared_arrays);
    g_free(kernel);
}

report *report_new(void) {
    report *all = g_new(report, 1);
    *all = (report){.files = g_ptr_array_new(),
                    .architectures = g_ptr_array_new(),
                    .modules = g_ptr_array_new_with_free_func(module_free),
                    .kernels = g_ptr_array_new_with_free_func(kernel_free),
                    .notes = g_ptr_array_new(),
                    .skipped = g_array_new(FALSE, FALSE, sizeof(skipped_code)),
                    .regressions = g_ptr_array_new()};
    for (change_kind kind = 0; kind < CHANGE_KINDS; kind++)
        all->compared.changes[kind] = g_array_new(FALSE, FALSE, sizeof(change));
    return all;
}

void report_free(report *all) {
    g_ptr_array_unref(all->files);
    g_ptr_array_unref(all->architectures);
    g_ptr_array_unref(all->modules);
    g_ptr_array_unref(all->kernels);
    g_ptr_array_unref(all->notes);
    g_array_unref(all->skipped);
    g_ptr_array_unref(all->regressions);
    for (change_kind kind = 0; kind < CHANGE_KINDS; kind++)
        g_array_unref(all->compared.changes[kind]);
    g_free(all);
}

void report_add_note(report *all, const char *note) {
    if (!g_ptr_array_find(all->notes, intern(note), NULL))
        g_ptr_array_add(all->notes, (char *)intern(note));
}

void report_skip(report *all, const char *name, const char *reason, bool is_error) {
    const skipped_code added = {intern(name), intern(reason), is_error};
    for (unsigned i = 0; i < all->skipped->len; i++) {
        const skipped_code *earlier = &g_array_index(all->skipped, skipped_code, i);
        if (earlier->name == added.name && earlier->reason == added.reason)
            return;
    }
    g_array_append_val(all->skipped, added);
}

bool report_has_several_targets(const report *all) {
    for (unsigned i = 0; i < all->kernels->len; i++)
        if (((const kernel_report *)all->kernels->pdata[i])->module->target != all->arch)
            return true;
    return false;
}

module_report *report_add_module(report *all) {
    module_report *module = g_new0(module_report, 1);
    module->constants = g_array_new(FALSE, FALSE, sizeof(extent));
    g_ptr_array_add(all->modules, module);
    return module;
}

kernel_report *report_add_kernel(report *all) {
    kernel_report *kernel = g_new0(kernel_report, 1);
    kernel->arguments = g_array_new(FALSE, FALSE, sizeof(argument));
    kernel->findings = g_array_new(FALSE, FALSE, sizeof(finding));
    g_ptr_array_add(all->kernels, kernel);
    return kernel;
}

void report_absorb(report *all, report *part) {
    g_ptr_array_extend_and_steal(all->modules, g_ptr_array_ref(part->modules));
    g_ptr_array_extend_and_steal(all->kernels, g_ptr_array_ref(part->kernels));
    report_free(part);
}

unsigned count_findings(const kernel_report *kernel, finding_kind kind) {
    unsigned count = 0;
    for (unsigned i = 0; i < kernel->findings->len; i++)
        count += g_array_index(kernel->findings, finding, i).kind == kind;
    return count;
}

const char *kernel_identity(const kernel_report *kernel) {
    return text("%s %s %u %u %u %" G_GUINT64_FORMAT, kernel->name, kernel->module->target,
                kernel->registers, kernel->local_bytes, kernel->shared_bytes, kernel->code_bytes);
}

bool has_findings(const kernel_report *kernel) {
    return kernel->findings->len > 0 || kernel->local_bytes > 0 || kernel->unbounded;
}

/* An unbounded stack, then the most local memory, then the most serious other finding,
 * then registers. */
static uint64_t severity(const kernel_report *kernel) {
    uint64_t others = 0;
    for (finding_kind kind = FINDING_CANNOT_LAUNCH; kind < FINDING_KINDS; kind++)
        others = others << 1 | (count_findings(kernel, kind) > 0);
    return (uint64_t)kernel->unbounded << 56 | (uint64_t)kernel->local_bytes << 24 | others << 16 |
           MIN(kernel->registers, 0xffff);
}

static int worst_first(const void *left, const void *right) {
    const kernel_report *a = *(kernel_report *const *)left, *b = *(kernel_report *const *)right;
    const uint64_t of_a = severity(a), of_b = severity(b);
    return of_a != of_b ? (of_a > of_b ? -1 : 1) : strcmp(a->name, b->name);
}

void report_sort(report *all) {
    g_ptr_array_sort(all->kernels, worst_first);
}

const char *local_text(bool unbounded, uint64_t bytes) {
    if (!unbounded)
        return text("%" G_GUINT64_FORMAT " B", bytes);
    return bytes ? text("unknown (at least %" G_GUINT64_FORMAT " B)", bytes) : "unknown";
}
