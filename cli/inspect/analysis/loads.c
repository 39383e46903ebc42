#include "loads.h"

#include "../code/demangle.h"
#include "../code/source.h"

#include <stdlib.h>
#include <string.h>

enum { WARP = 32 };

/* Neither the symbol nor the DWARF records __restrict__, so only the source can say. */
static answer is_restricted(const kernel_report *kernel, unsigned index) {
    if (!kernel->at.file)
        return ANSWER_UNKNOWN;
    const char *name = without_template_arguments(short_name(kernel->symbol));
    const char *scope = g_strrstr(name, "::");
    g_autoptr(GPtrArray) parameters =
        source_parameters(kernel->at.file, kernel->at.line, scope ? scope + strlen("::") : name);
    if (parameters->len != kernel->arguments->len)
        return ANSWER_UNKNOWN;
    const char *declared = parameters->pdata[index];
    if (g_regex_match_simple("restrict", declared, G_REGEX_CASELESS | G_REGEX_RAW, 0))
        return ANSWER_YES;
    /* A typedef or a macro may hide it. */
    return g_regex_match_simple("\\*\\s*(const\\s+)?\\w*\\s*$", declared, G_REGEX_RAW, 0)
               ? ANSWER_NO
               : ANSWER_UNKNOWN;
}

/* The read-only path is outside the memory model, so it is never advised to a kernel that may be
 * handed memory by other threads as it runs. */
void advise_read_only_path(const kernel_context *kernel, uint64_t pointers) {
    const pointer_use *use = kernel->code->pointers;
    if (use->may_communicate || kernel->known->module->debug)
        return;
    pointers &= use->reads_after_store & ~(use->written | use->escaped | use->read_only_path);
    g_autoptr(GPtrArray) list = g_ptr_array_new();
    finding found = {.kind = FINDING_PLAIN_LOADS};
    const site *first = NULL;
    for (unsigned i = 0; i < TRACKED_ARGUMENTS; i++) {
        const answer restricted = pointers >> i & 1 ? is_restricted(kernel->out, i) : ANSWER_YES;
        if (restricted == ANSWER_YES)
            continue;
        if (restricted == ANSWER_UNKNOWN)
            found.advice = "if nothing writes that memory during the kernel, make sure that it is "
                           "const __restrict__, or load it with __ldg";
        if (list->len == 0) {
            first = use->read_after_store[i];
            found.sass = use->read_sass[i];
        }
        g_ptr_array_add(list, (char *)argument_name(kernel->out, i));
    }
    found.variable = joined(list, ", ");
    if (list->len > 0)
        add_finding(kernel, NULL, first, found);
}

/* Whether the threads of some warp differ in an index that `varies` so. */
static bool differs_within_warp(unsigned varies, const unsigned shape[3]) {
    return (varies & VARIES_WITH_LANE && shape[0] * shape[1] * shape[2] > 1) ||
           (varies & VARIES_WITH_Y && shape[1] > 1 && shape[0] % WARP != 0) ||
           (varies & VARIES_WITH_Z && shape[2] > 1 && shape[0] * shape[1] % WARP != 0);
}

static void name_constant(const kernel_context *kernel, const divergent_read *read,
                          finding *found) {
    const GArray *constants = kernel->known->module->constants;
    if (read->symbol) {
        found->variable = variable_name(read->symbol);
    } else if (read->bank == 0) {
        const int index = argument_at(kernel->described, read->offset);
        found->variable = index < 0 ? NULL : argument_name(kernel->out, index);
    } else {
        for (unsigned i = 0; i < constants->len; i++) {
            const extent *constant = &g_array_index(constants, extent, i);
            if (read->offset - constant->offset < constant->bytes)
                found->variable = variable_name(constant->name);
        }
        found->guessed_variable = found->variable && constants->len > 1;
    }
}

void report_divergent_reads(const kernel_context *kernel, const reached *within,
                            const unsigned shape[3]) {
    const GArray *reads = within->code->divergent_reads;
    for (unsigned i = 0; i < reads->len; i++) {
        const divergent_read *read = &g_array_index(reads, divergent_read, i);
        finding found = {.kind = FINDING_DIVERGENT_CONSTANT, .sass = read->sass};
        if (shape[0] && !differs_within_warp(read->varies, shape))
            continue;
        if (!shape[0] && !(read->varies & VARIES_WITH_LANE)) {
            found.conditional = true;
            found.detail = read->varies & VARIES_WITH_Y
                               ? " only if blockDim.x is not a multiple of 32"
                               : " only if blockDim.x * blockDim.y is not a multiple of 32";
            found.advice = "give the block's shape to settle it, as in --block 128x3";
        }
        name_constant(kernel, read, &found);
        add_finding(kernel, within, read->site, found);
    }
}

/* Of the variables on the chain's line, the nearest to it in size; or NULL. */
static const declaration *indexed_by(const kernel_context *kernel, const select_chain *chain,
                                     uint32_t most_bytes) {
    g_autoptr(GPtrArray) mentioned = g_ptr_array_new();
    names_mentioned(kernel->known->source, chain->site, most_bytes, mentioned);
    const declaration *nearest = NULL;
    for (unsigned i = 0; i < mentioned->len; i++) {
        const declaration *local = mentioned->pdata[i];
        if (!nearest || llabs((int64_t)local->bytes - chain->bytes) <
                            llabs((int64_t)nearest->bytes - chain->bytes))
            nearest = local;
    }
    return nearest;
}

void report_select_chains(const kernel_context *kernel, const reached *within) {
    const routine *code = within->code;
    const ptx_entry *ptx = ptx_function(kernel->known->ptx, code->symbol);
    /* ptxas moves all of a function's variables to registers, or none. */
    bool in_memory = false;
    for (unsigned i = 0; i < code->accesses->len; i++)
        in_memory |= g_array_index(code->accesses, frame_access, i).kind != ACCESS_SPILL;
    if ((ptx && ptx->bytes == 0) || (in_memory && code == code->head))
        return;
    for (unsigned i = 0; i < code->select_chains->len; i++) {
        const select_chain *chain = &g_array_index(code->select_chains, select_chain, i);
        const declaration *local = indexed_by(kernel, chain, ptx ? ptx->bytes : UINT32_MAX);
        const bool is_exact = ptx && ptx->slots->len == 1;
        const uint32_t bytes = local ? local->bytes : is_exact ? ptx->bytes : chain->bytes;
        add_finding(
            kernel, within, chain->site,
            (finding){.kind = FINDING_SELECT_CHAIN,
                      .variable = local ? local->name : NULL,
                      .guessed_variable = local != NULL,
                      .guessed_kind = !ptx,
                      .sass = chain->sass,
                      .detail = text(", with %s%u B kept in registers as a chain of %u "
                                     "compares and moves",
                                     local || is_exact ? "" : "about ", bytes, chain->compares)});
    }
}
