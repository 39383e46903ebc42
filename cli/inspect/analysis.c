#include "analysis.h"

#include "calls.h"
#include "demangle.h"
#include "frame.h"

#include <string.h>

enum { DEFAULT_BLOCK = 256 };

bool kernel_is_wanted(const analysis_options *asked, const char *symbol) {
    for (char **pattern = asked->patterns; pattern && *pattern; pattern++)
        if (strstr(full_name(symbol), *pattern) || strcmp(symbol, *pattern) == 0 ||
            g_pattern_match_simple(*pattern, short_name(symbol)))
            return true;
    return !asked->patterns;
}

/* Returns the arguments that are known to be pointers, as bits. */
static uint64_t describe_arguments(const kernel_context *kernel) {
    const function *described = kernel->described;
    const unsigned count = described->parameters->len;
    const GArray *declared = names_parameters(kernel->known->source, described->symbol);
    g_autoptr(GPtrArray) types = parameter_types(described->symbol);
    const pointer_use *use = kernel->code->pointers;
    uint64_t pointers = 0;
    for (unsigned i = 0; i < count; i++) {
        const extent *parameter = &g_array_index(described->parameters, extent, i);
        argument out = {.offset = described->parameter_base + parameter->offset,
                        .bytes = parameter->bytes,
                        .type = types->len == count ? types->pdata[i] : NULL};
        bool is_pointer = out.type && g_str_has_suffix(out.type, "*");
        if (declared && declared->len == count) {
            const declaration *source = &g_array_index(declared, declaration, i);
            out.name = source->name;
            out.type = source->type;
            is_pointer = source->is_pointer;
        }
        /* A 64-bit count that is added to a pointer looks just like one to the tracing. */
        const bool is_count = !is_pointer && out.type && out.bytes == sizeof(void *) &&
                              (types->len != count || strstr(types->pdata[i], "long"));
        const uint64_t bit = i < TRACKED_ARGUMENTS && !is_count ? 1ULL << i : 0;
        out.read_only_path = use->read_only_path & bit;
        out.read_plainly = use->read_plainly & bit;
        out.written = use->written & bit;
        pointers |= is_pointer ? bit : 0;
        g_array_append_val(kernel->out->arguments, out);
    }
    return pointers;
}

/* The read-only path is outside the memory model, so it is never advised to a kernel that may be
 * handed memory by other threads as it runs. */
static void advise_read_only_path(const kernel_context *kernel, uint64_t pointers) {
    const pointer_use *use = kernel->code->pointers;
    if (use->may_communicate || kernel->known->module->debug)
        return;
    pointers &= use->reads_after_store & ~(use->written | use->escaped | use->read_only_path);
    g_autoptr(GString) list = g_string_new(NULL);
    const site *first = NULL;
    for (unsigned i = 0; i < TRACKED_ARGUMENTS; i++) {
        if (!(pointers >> i & 1))
            continue;
        first = first ? first : use->read_after_store[i];
        g_string_append_printf(list, "%s%s", list->len ? ", " : "", argument_name(kernel->out, i));
    }
    if (pointers)
        add_finding(kernel, NULL, first,
                    (finding){.kind = FINDING_PLAIN_LOADS, .variable = intern(list->str)});
}

static void report_divergent_read(const kernel_context *kernel, const reached *within,
                                  const divergent_read *read) {
    finding found = {.kind = FINDING_DIVERGENT_CONSTANT};
    const GArray *constants = kernel->known->module->constants;
    if (read->symbol) {
        found.variable = variable_name(read->symbol);
    } else if (read->bank == 0) {
        const int index = argument_at(kernel->described, read->offset);
        found.variable = index < 0 ? NULL : argument_name(kernel->out, index);
    } else {
        for (unsigned i = 0; i < constants->len; i++) {
            const extent *constant = &g_array_index(constants, extent, i);
            if (read->offset - constant->offset < constant->bytes)
                found.variable = variable_name(constant->name);
        }
        found.guessed_variable = found.variable && constants->len > 1;
    }
    add_finding(kernel, within, read->site, found);
}

static void describe_shared(const kernel_context *kernel, bool uses_shared, bool uses_generic) {
    kernel_report *out = kernel->out;
    out->shared_bytes = kernel->described->shared;
    const ptx_entry *ptx = ptx_function(kernel->known->ptx, kernel->described->symbol);
    if (!ptx) {
        if (uses_shared && !out->shared_bytes && !kernel->known->module->relocatable)
            out->dynamic_shared = ANSWER_YES;
        else if (!uses_shared && !uses_generic)
            out->dynamic_shared = ANSWER_NO;
        return;
    }
    out->dynamic_shared = ANSWER_NO;
    out->shared_arrays = g_array_new(FALSE, FALSE, sizeof(extent));
    g_autoptr(GPtrArray) variables = ptx_shared_variables(ptx);
    uint32_t total = 0;
    for (unsigned i = 0; i < variables->len; i++) {
        const ptx_entry *variable = variables->pdata[i];
        const extent array = {.name = variable_name(variable->symbol), .bytes = variable->bytes};
        if (variable->kind == PTX_DYNAMIC_SHARED)
            out->dynamic_shared = ANSWER_YES;
        else
            g_array_append_val(out->shared_arrays, array);
        total += array.bytes;
    }
    if (kernel->known->module->relocatable) /* The linker has yet to lay them out. */
        out->shared_bytes = MAX(out->shared_bytes, total);
}

static void describe_occupancy(const kernel_context *kernel, const analysis_options *asked) {
    kernel_report *out = kernel->out;
    const unsigned bound = kernel->described->max_threads;
    const unsigned usual = bound ? MIN(bound, DEFAULT_BLOCK) : DEFAULT_BLOCK;
    const launch_needs needs = {.block = asked->block ? asked->block : usual,
                                .registers = out->registers,
                                .static_shared = out->shared_bytes,
                                .dynamic_shared = asked->dynamic_shared,
                                .barriers = kernel->described->barriers,
                                .max_block = bound};
    out->residency = occupancy_of(&asked->device, &needs);
    if (out->residency.known && out->residency.blocks_per_sm == 0)
        add_finding(kernel, NULL, kernel->code->entry,
                    (finding){.kind = FINDING_CANNOT_LAUNCH,
                              .detail = text(" a block of %u threads, because of its %s",
                                             needs.block, limiters_text(&out->residency))});
}

static int by_importance(const void *left, const void *right) {
    const finding *a = left, *b = right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return (int)a->kind - (int)b->kind;
}

static void analyse_kernel(const kernel_context *kernel, const analysis_options *asked) {
    kernel_report *out = kernel->out;
    out->symbol = kernel->described->symbol;
    out->name = full_name(out->symbol);
    for (const site *at = kernel->code->entry; at; at = at->inlined_at)
        out->at = (place){at->file, at->line};
    out->argument_bytes = kernel->described->parameter_bytes;
    out->registers = kernel->described->registers;
    advise_read_only_path(kernel, describe_arguments(kernel));
    follow_calls(kernel);

    bool uses_shared = false, uses_generic = false;
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < kernel->reached->len; i++) {
        const reached *within = &g_array_index(kernel->reached, reached, i);
        const routine *code = within->code;
        explain_frame(kernel, within, named);
        for (unsigned k = 0; k < code->divergent_reads->len; k++)
            report_divergent_read(kernel, within,
                                  &g_array_index(code->divergent_reads, divergent_read, k));
        uses_shared |= code->uses_shared;
        uses_generic |= code->uses_generic;
        const function *callee = g_hash_table_lookup(kernel->known->module->functions, code->label);
        if (callee && kernel->known->module->relocatable) /* as the linker will */
            out->registers = MAX(out->registers, callee->registers);
    }
    describe_shared(kernel, uses_shared, uses_generic);
    describe_occupancy(kernel, asked);

    bool explained = out->local_bytes == 0;
    for (finding_kind kind = 0; kind <= FINDING_RECURSION; kind++)
        explained |= count_findings(out, kind) > 0;
    if (!explained)
        add_finding(kernel, NULL, kernel->code->entry,
                    (finding){.kind = FINDING_OTHER_LOCAL, .bytes = out->local_bytes});
    g_array_sort(out->findings, by_importance);
}

module_report *analyse_module(const module_context *known, const analysis_options *asked,
                              report *all, GError **error) {
    const cubin *module = known->module;
    module_report *summary = report_add_module(all);
    summary->debug = module->debug;
    summary->relocatable = module->relocatable;
    for (unsigned i = 0; i < module->constants->len; i++) {
        extent constant = g_array_index(module->constants, extent, i);
        constant.name = short_name(constant.name);
        g_array_append_val(summary->constants, constant);
    }
    for (unsigned i = 0; i < module->kernels->len; i++) {
        const function *described = module->kernels->pdata[i];
        if (!kernel_is_wanted(asked, described->symbol))
            continue;
        const routine *code = g_hash_table_lookup(known->routines, described->symbol);
        if (!code || !code->pointers) {
            refuse(error, "nvdisasm lists no code for %s", printable(full_name(described->symbol)));
            return NULL;
        }
        g_autoptr(GArray) callees = g_array_new(FALSE, FALSE, sizeof(reached));
        const kernel_context kernel = {known, described, code, callees, report_add_kernel(all)};
        kernel.out->module = summary;
        analyse_kernel(&kernel, asked);
        summary->has_lines |= code->entry != NULL;
    }
    return summary;
}
