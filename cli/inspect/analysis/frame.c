/* A stack frame is laid out like this:
 *
 *     0        the kernel's variables | its spills | those of one private callee        frame
 *                                                  | those of another, overlaid
 *
 * PTX gives the exact cuts. Without it, a cut goes wherever the kind of use changes. */
#include "frame.h"

#include "causes.h"
#include "ownership.h"

static int by_offset(const void *left, const void *right) {
    const frame_access *a = left, *b = right;
    return a->offset != b->offset ? (a->offset < b->offset ? -1 : 1) : (int)a->kind - (int)b->kind;
}

static int ascending(const void *left, const void *right) {
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

static uint32_t argument_bytes(const frame_piece *piece, int index) {
    return g_array_index(piece->kernel->out->arguments, argument, index).bytes;
}

static void guess_cuts(const frame_piece *variables, GArray *cuts) {
    uint32_t known_end = 0; /* of the last variable whose size is certain */
    unsigned current = ACCESS_INDEXED;
    /* Optimised code keeps nothing but spills in memory without a cause, so fixed accesses below
     * the first cause belong to its variable, as in f(&whole.part). */
    const cubin *module = variables->kernel->known->module;
    bool has_cause = module->debug || !module->marks_spills;
    for (const frame_access *use = variables->first; use < variables->end; use++) {
        const bool copies_struct = use->argument >= 0 && use->argument_offset <= use->offset &&
                                   argument_bytes(variables, use->argument) > sizeof(void *);
        const bool continues = use->kind == ACCESS_FIXED || use->kind == ACCESS_BY_CALLEE ||
                               (use->kind == ACCESS_INDEXED && current != ACCESS_FIXED);
        const bool is_first_escape =
            !has_cause && use->kind == ACCESS_PASSED && g_strcmp0(use->callee, "vprintf") != 0;
        has_cause |= use->kind != ACCESS_FIXED;
        if (use->offset < known_end || ((continues || is_first_escape) && !copies_struct))
            continue;
        const uint32_t start = use->offset - (copies_struct ? use->argument_offset : 0);
        g_array_append_val(cuts, start);
        /* Only variables are indexed, so an index ends printf's buffer but not an array. */
        current = g_strcmp0(use->callee, "vprintf") == 0 ? ACCESS_FIXED : use->kind;
        if (copies_struct || use->kind == ACCESS_MATHS) {
            known_end = start + (copies_struct ? argument_bytes(variables, use->argument)
                                               : ANGLE_REDUCTION_BYTES);
            g_array_append_val(cuts, known_end);
            current = ACCESS_FIXED;
        }
    }
}

/* Where the variables of the routine at `index`, which begin at `start`, must end: before those of
 * any other that shares the frame. */
static uint32_t variables_limit(const kernel_context *kernel, const GPtrArray *lists,
                                unsigned index, uint32_t start, uint32_t end) {
    const routine *code = g_array_index(kernel->reached, reached, index).code;
    for (unsigned i = 0; i < lists->len; i++) {
        const routine *other = g_array_index(kernel->reached, reached, i).code;
        const GArray *accesses = lists->pdata[i];
        if (i == index || other->head != code->head || other == other->head || other->frame ||
            accesses->len == 0)
            continue;
        const uint32_t lowest = g_array_index(accesses, frame_access, 0).offset;
        if (lowest > start)
            end = MIN(end, lowest);
    }
    return end;
}

static int slot_at(const ptx_entry *ptx, uint32_t offset) {
    for (unsigned i = 0; i < ptx->slots->len; i++)
        if (g_array_index(ptx->slots, ptx_slot, i).offset == offset)
            return (int)i;
    return -1;
}

static void explain_variables(const frame_piece *variables, GHashTable *named) {
    const ptx_entry *ptx =
        ptx_function(variables->kernel->known->ptx, variables->within->code->symbol);
    g_autoptr(GArray) cuts = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    const uint32_t base = variables->start, end = base + variables->bytes;
    const uint32_t declared_end = base + (ptx ? ptx->bytes : 0);
    const bool exact = ptx && ptx->slots->len > 0 && declared_end <= end;
    for (unsigned i = 0; exact && i < ptx->slots->len; i++) {
        const uint32_t cut = base + g_array_index(ptx->slots, ptx_slot, i).offset;
        g_array_append_val(cuts, cut);
    }
    if (exact)
        g_array_append_val(cuts, declared_end);
    else if (!is_maths_helper(variables->within->code->symbol))
        guess_cuts(variables, cuts);
    g_array_append_val(cuts, end);
    g_array_sort(cuts, ascending);

    frame_piece piece = *variables;
    piece.end = piece.first;
    for (unsigned i = 0; i < cuts->len; i++) {
        const uint32_t cut = g_array_index(cuts, uint32_t, i);
        if (cut <= piece.start || cut > end)
            continue;
        while (piece.end < variables->end && piece.end->offset < cut)
            piece.end++;
        piece.bytes = cut - piece.start;
        piece.declared = exact && cut <= declared_end;
        piece.slot = piece.declared ? slot_at(ptx, piece.start - base) : -1;
        explain_piece(&piece, named);
        piece.first = piece.end;
        piece.start = cut;
    }
}

static frame_piece piece_of(const kernel_context *kernel, const reached *within,
                            const GArray *accesses) {
    const frame_access *first = (const frame_access *)accesses->data;
    return (frame_piece){kernel, within, first, first + accesses->len, .slot = -1};
}

static void explain_frame(const kernel_context *kernel, const GPtrArray *lists, unsigned index,
                          GHashTable *named) {
    const reached *within = &g_array_index(kernel->reached, reached, index);
    const routine *code = within->code;
    const GArray *accesses = lists->pdata[index];
    const uint32_t frame = code->frame ? code->frame : code->head->frame;
    g_autoptr(GArray) spilled = g_array_new(FALSE, FALSE, sizeof(frame_access));
    g_autoptr(GArray) used = g_array_new(FALSE, FALSE, sizeof(frame_access));
    for (unsigned i = 0; i < accesses->len; i++) {
        const frame_access *use = &g_array_index(accesses, frame_access, i);
        if (use->kind == ACCESS_SPILL || use->offset < frame) /* The rest are the caller's. */
            g_array_append_vals(use->kind == ACCESS_SPILL ? spilled : used, use, 1);
    }
    const frame_access *spills = (const frame_access *)spilled->data;
    if (used->len > 0 && !within->recursive) { /* The report on the cycle covers that frame. */
        frame_piece variables = piece_of(kernel, within, used);
        const bool spills_above = spilled->len > 0 && spills->offset > variables.first->offset;
        variables.start =
            code->frame && (spills_above || !spilled->len) ? 0 : variables.first->offset;
        variables.bytes = variables_limit(kernel, lists, index, variables.start,
                                          spills_above ? spills->offset : frame) -
                          variables.start;
        explain_variables(&variables, named);
    }
    if (spilled->len > 0) {
        const frame_piece piece = piece_of(kernel, within, spilled);
        explain_spills(&piece);
    }
}

void explain_frames(const kernel_context *kernel) {
    g_autoptr(GPtrArray) lists = assign_accesses(kernel);
    g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < lists->len; i++)
        g_array_sort(lists->pdata[i], by_offset);
    for (unsigned i = 0; i < lists->len; i++)
        explain_frame(kernel, lists, i, named);
}
