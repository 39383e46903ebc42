#include "analysis.h"

#include "../code/demangle.h"
#include "calls.h"
#include "frame.h"
#include "loads.h"

#include <string.h>

enum { DEFAULT_BLOCK = 256 };

bool kernel_is_wanted(const analysis_options *asked, const char *symbol) {
    for (char **pattern = asked->patterns; pattern && *pattern; pattern++) {
        g_autoptr(GString) glob = g_string_new(*pattern);
        g_string_replace(glob, "...", "*", 0); /* as a table shortens names */
        if (strstr(full_name(symbol), *pattern) || strcmp(symbol, *pattern) == 0 ||
            g_pattern_match_simple(glob->str, short_name(symbol)))
            return true;
    }
    return !asked->patterns;
}

static void list_arguments(const function *described, kernel_report *out) {
    g_autoptr(GPtrArray) types = parameter_types(described->symbol);
    const unsigned count = described->parameters->len;
    g_array_set_size(out->arguments, 0);
    for (unsigned i = 0; i < count; i++) {
        const extent *parameter = &g_array_index(described->parameters, extent, i);
        const argument listed = {.offset = described->parameter_base + parameter->offset,
                                 .bytes = parameter->bytes,
                                 .type = types->len == count ? types->pdata[i] : NULL};
        g_array_append_val(out->arguments, listed);
    }
}

/* Adds names and uses. Returns the arguments that are known to be pointers, as bits. */
static uint64_t describe_arguments(const kernel_context *kernel) {
    const GArray *arguments = kernel->out->arguments;
    const GArray *declared = names_parameters(kernel->known->source, kernel->described->symbol);
    const pointer_use *use = kernel->code->pointers;
    uint64_t pointers = 0;
    for (unsigned i = 0; i < arguments->len; i++) {
        argument *out = &g_array_index(arguments, argument, i);
        const char *mangled_type = out->type;
        bool is_pointer = out->type && g_str_has_suffix(out->type, "*");
        if (declared && declared->len == arguments->len) {
            const declaration *source = &g_array_index(declared, declaration, i);
            out->name = source->name;
            out->type = source->type;
            is_pointer = source->is_pointer;
        }
        /* A 64-bit count that is added to a pointer looks just like one to the tracing. */
        const bool is_count = !is_pointer && out->type && out->bytes == sizeof(void *) &&
                              (!mangled_type || strstr(mangled_type, "long"));
        const uint64_t bit = i < TRACKED_ARGUMENTS && !is_count ? 1ULL << i : 0;
        out->read_only_path = use->read_only_path & bit;
        out->read_plainly = use->read_plainly & bit;
        out->written = use->written & bit;
        pointers |= is_pointer ? bit : 0;
    }
    return pointers;
}

static void describe_shared(const kernel_context *kernel, bool uses_shared, bool uses_generic) {
    kernel_report *out = kernel->out;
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

/* Fills in the occupancy, and returns a finding that has a `detail` if the kernel cannot launch. */
static finding describe_occupancy(const function *described, const analysis_options *asked,
                                  kernel_report *out) {
    const unsigned bound = described->max_threads, *exact = described->required_block;
    const unsigned usual = exact[0] ? bound : bound ? MIN(bound, DEFAULT_BLOCK) : DEFAULT_BLOCK;
    const unsigned block = asked->block ? asked->block : usual;
    const bool is_inexact =
        exact[0] && (block != bound ||
                     (asked->shape[0] && memcmp(asked->shape, exact, sizeof asked->shape) != 0));
    const launch_needs needs = {.block = block,
                                .registers = out->registers,
                                .static_shared = out->shared_bytes,
                                .dynamic_shared = asked->dynamic_shared,
                                .barriers = described->barriers,
                                .breaks_bounds = is_inexact || (bound && block > bound),
                                .largest_block = exact[0] ? 0
                                                 : bound  ? bound
                                                          : UINT_MAX};
    out->residency = occupancy_of(&out->module->device, &needs);
    finding refusal = {.kind = FINDING_CANNOT_LAUNCH};
    if (is_inexact) {
        refusal.detail = text(" this block of %u threads, because it requires one of %ux%ux%u",
                              block, exact[0], exact[1], exact[2]);
        refusal.advice = "launch it with that block, or change its __block_size__";
    } else if (out->residency.known && out->residency.blocks_per_sm == 0) {
        refusal.detail = text(" a block of %u threads, because of its %s", block,
                              limiters_text(&out->residency));
    }
    return refusal;
}

/* Starts `out` afresh, with the figures of the metadata and no findings. */
static void read_figures(const function *described, kernel_report *out) {
    out->registers = described->registers;
    out->shared_bytes = described->shared;
    out->unbounded = described->stack == UNBOUNDED_STACK;
    out->local_bytes = out->unbounded ? 0 : described->stack;
    out->spill_store_bytes = out->spill_load_bytes = 0;
    list_arguments(described, out);
    g_array_set_size(out->findings, 0);
    g_clear_pointer(&out->shared_arrays, g_array_unref);
}

static void summarise_kernel(const function *described, const analysis_options *asked,
                             kernel_report *out) {
    out->symbol = described->symbol;
    out->name = full_name(out->symbol);
    out->argument_bytes = described->parameter_bytes;
    out->code_bytes = described->code_bytes;
    out->needs_code = !described->stack_is_final;
    read_figures(described, out);
    const finding refusal = describe_occupancy(described, asked, out);
    if (refusal.detail)
        g_array_append_val(out->findings, refusal);
    if (described->calls_malloc)
        g_array_append_vals(out->findings, &(finding){.kind = FINDING_MALLOC}, 1);
}

module_report *summarise_module(const cubin *module, const gpu_model *device,
                                const analysis_options *asked, report *all) {
    module_report *summary = report_add_module(all);
    summary->device = *device;
    summary->debug = module->debug;
    summary->relocatable = module->relocatable;
    summary->has_lines = module->has_lines;
    for (unsigned i = 0; i < module->constants->len; i++) {
        extent constant = g_array_index(module->constants, extent, i);
        constant.name = short_name(constant.name);
        g_array_append_val(summary->constants, constant);
    }
    for (unsigned i = 0; i < module->kernels->len; i++) {
        const function *described = module->kernels->pdata[i];
        if (!kernel_is_wanted(asked, described->symbol))
            continue;
        kernel_report *kernel = report_add_kernel(all);
        kernel->module = summary;
        summarise_kernel(described, asked, kernel);
    }
    return summary;
}

static int by_importance(const void *left, const void *right) {
    const finding *a = left, *b = right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return (int)a->kind - (int)b->kind;
}

static void analyse_code(const kernel_context *kernel, const analysis_options *asked) {
    kernel_report *out = kernel->out;
    read_figures(kernel->described, out);
    for (const site *at = kernel->code->entry; at; at = at->inlined_at)
        out->at = (place){at->file, at->line};
    advise_read_only_path(kernel, describe_arguments(kernel));
    follow_calls(kernel);
    explain_frames(kernel);

    bool uses_shared = false, uses_generic = false;
    const unsigned *shape = asked->shape[0] ? asked->shape : kernel->described->required_block;
    for (unsigned i = 0; i < kernel->reached->len; i++) {
        const reached *within = &g_array_index(kernel->reached, reached, i);
        const routine *code = within->code;
        report_divergent_reads(kernel, within, shape);
        report_select_chains(kernel, within);
        uses_shared |= code->uses_shared;
        uses_generic |= code->uses_generic;
        const function *callee = g_hash_table_lookup(kernel->known->module->functions, code->label);
        if (callee && kernel->known->module->relocatable) /* as the linker will */
            out->registers = MAX(out->registers, callee->registers);
    }
    describe_shared(kernel, uses_shared, uses_generic);
    const finding refusal = describe_occupancy(kernel->described, asked, out);
    if (refusal.detail)
        add_finding(kernel, NULL, kernel->code->entry, refusal);

    bool has_cause = out->local_bytes == 0;
    for (finding_kind kind = 0; kind <= FINDING_RECURSION; kind++)
        has_cause |= count_findings(out, kind) > 0;
    if (!has_cause)
        add_finding(kernel, NULL, kernel->code->entry,
                    (finding){.kind = FINDING_OTHER_LOCAL, .bytes = out->local_bytes});
    g_array_sort(out->findings, by_importance);
    out->explained = true;
}

bool explain_kernel(const module_context *known, const analysis_options *asked, kernel_report *out,
                    GError **error) {
    const function *described = g_hash_table_lookup(known->module->functions, out->symbol);
    const routine *code = g_hash_table_lookup(known->routines, out->symbol);
    if (!described || !code || !code->pointers)
        return refuse(error, "nvdisasm lists no code for %s", printable(out->name));
    g_autoptr(GArray) callees = g_array_new(FALSE, FALSE, sizeof(reached));
    analyse_code(&(kernel_context){known, described, code, callees, out}, asked);
    return true;
}
