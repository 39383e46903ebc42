/* A stack frame is laid out like this:
 *
 *     0        the kernel's variables | its spills | those of one private callee        frame
 *                                                  | those of another, overlaid
 *
 * PTX gives the exact cuts. Without it, a cut goes wherever the kind of use changes. */
#include "frame.h"

#include "demangle.h"

#include <string.h>

enum { ANGLE_REDUCTION_BYTES = 28 };

typedef struct {
    const kernel_context *kernel;
    const reached *within;
    const frame_access *first, *end; /* sorted by offset, then kind */
} region;

static bool is_maths_helper(const char *symbol) {
    return g_str_has_prefix(symbol, "__internal_");
}

static int by_offset(const void *left, const void *right) {
    const frame_access *a = left, *b = right;
    return a->offset != b->offset ? (a->offset < b->offset ? -1 : 1) : (int)a->kind - (int)b->kind;
}

static int ascending(const void *left, const void *right) {
    const uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

/* The site, among the accesses of one kind, of the line that has most of them; loads if any. */
static const site *busiest_site(const region *piece, unsigned kind) {
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    const site *busiest = NULL;
    uint64_t most = 0;
    for (const frame_access *use = piece->first; use < piece->end; use++) {
        if (use->kind != kind || !use->site)
            continue;
        const char *line = text("%s:%u", use->site->file, use->site->line);
        uint64_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, line));
        count += use->is_store || kind == ACCESS_SPILL ? 1 : 1 << 16;
        g_hash_table_insert(counts, (char *)line, GSIZE_TO_POINTER(count));
        if (count > most) {
            most = count;
            busiest = use->site;
        }
    }
    return busiest;
}

static const frame_access *first_of(const region *piece, unsigned kind) {
    for (const frame_access *use = piece->first; use < piece->end; use++)
        if (use->kind == kind)
            return use;
    return NULL;
}

static void explain_spills(const region *spills) {
    uint32_t stored = 0, loaded = 0, end = 0;
    for (const frame_access *use = spills->first; use < spills->end; use++) {
        *(use->is_store ? &stored : &loaded) += use->bytes;
        end = MAX(end, use->offset + use->bytes);
    }
    spills->kernel->out->spill_store_bytes += stored;
    spills->kernel->out->spill_load_bytes += loaded;
    if (spills->within->recursive)
        return;
    add_finding(spills->kernel, spills->within, busiest_site(spills, ACCESS_SPILL),
                (finding){.kind = FINDING_SPILL,
                          .bytes = end - spills->first->offset,
                          .detail = text(" (%u B of stores and %u B of loads in the code)", stored,
                                         loaded)});
}

static uint32_t argument_bytes(const region *piece, int index) {
    return g_array_index(piece->kernel->out->arguments, argument, index).bytes;
}

/* The argument of which `bytes` at `start` are a copy, or -1. `a[0] = n` is no copy of n. */
static int copied_argument(const region *piece, uint32_t start, uint32_t bytes) {
    for (const frame_access *use = piece->first; use < piece->end; use++)
        if (use->argument >= 0 && use->offset - use->argument_offset == start &&
            argument_bytes(piece, use->argument) <= bytes &&
            argument_bytes(piece, use->argument) > bytes / 2)
            return use->argument;
    return -1;
}

/* Why a piece is in memory, and the site to blame. `declared`: PTX has it, so it is no spill. */
static finding find_cause(const region *piece, bool declared, const site **blame) {
    const frame_access *use;
    *blame = NULL;
    if (is_maths_helper(piece->within->code->symbol))
        return (finding){.kind = FINDING_MATHS};
    if ((use = first_of(piece, ACCESS_MATHS))) {
        *blame = use->site;
        return (finding){.kind = FINDING_MATHS, .bytes = ANGLE_REDUCTION_BYTES};
    }
    if ((use = first_of(piece, ACCESS_PASSED))) {
        *blame = use->site;
        if (g_strcmp0(use->callee, "vprintf") == 0)
            return (finding){.kind = FINDING_PRINTF};
        if (use->callee && is_maths_helper(use->callee))
            return (finding){.kind = FINDING_MATHS};
        return (finding){.kind = FINDING_ESCAPES,
                         .detail = use->callee ? text(" to a call of %s", short_name(use->callee))
                                               : " to an indirect call"};
    }
    if (first_of(piece, ACCESS_INDEXED)) {
        *blame = busiest_site(piece, ACCESS_INDEXED);
        return (finding){.kind = FINDING_INDEXED};
    }
    if ((use = first_of(piece, ACCESS_STORED))) {
        *blame = use->site;
        return (finding){.kind = FINDING_ESCAPES, .detail = " into memory"};
    }
    *blame = busiest_site(piece, ACCESS_FIXED);
    if (piece->kernel->known->module->debug)
        return (finding){.kind = FINDING_OTHER_LOCAL, .detail = " by the debug build"};
    if (!declared && !piece->kernel->known->module->marks_spills)
        return (finding){.kind = FINDING_SPILL, .guessed_kind = true};
    return (finding){.kind = FINDING_OTHER_LOCAL};
}

static void name_variable(const region *piece, finding *found, GHashTable *named) {
    g_autoptr(GPtrArray) sites = g_ptr_array_new();
    for (const frame_access *use = piece->first; use < piece->end; use++)
        g_ptr_array_add(sites, (void *)use->site);
    const declaration *likely = names_guess(
        piece->kernel->known->source, piece->within->code->symbol, found->bytes, sites, named);
    if (!likely)
        return;
    g_hash_table_add(named, (void *)likely);
    found->variable = likely->name;
    found->guessed_variable = true;
    found->bytes = likely->bytes; /* without the padding */
}

static void explain_piece(const region *piece, uint32_t start, uint32_t bytes, bool declared,
                          GHashTable *named) {
    const site *blame;
    finding found = find_cause(piece, declared, &blame);
    found.bytes = found.bytes ? MIN(found.bytes, bytes) : bytes;
    found.guessed_bytes = !declared && bytes != piece->kernel->out->local_bytes;
    const bool is_variable = found.kind == FINDING_INDEXED || found.kind == FINDING_ESCAPES ||
                             found.kind == FINDING_OTHER_LOCAL;
    const int copied = is_variable ? copied_argument(piece, start, found.bytes) : -1;
    if (copied >= 0) {
        kernel_report *out = piece->kernel->out;
        g_array_index(out->arguments, argument, copied).copied_to_local = true;
        found.detail = found.kind == FINDING_INDEXED ? ", as it is indexed at run time"
                       : found.kind == FINDING_ESCAPES
                           ? text(", as its address escapes%s", found.detail)
                           : found.detail;
        found.kind = FINDING_ARGUMENT_COPIED;
        found.variable = argument_name(out, copied);
        found.bytes = argument_bytes(piece, copied);
        found.guessed_bytes = false;
    } else if (is_variable) {
        name_variable(piece, &found, named);
    }
    add_finding(piece->kernel, piece->within, blame, found);
}

static void guess_cuts(const region *variables, GArray *cuts) {
    uint32_t known_end = 0; /* of the last variable whose size is certain */
    unsigned current = ACCESS_INDEXED;
    for (const frame_access *use = variables->first; use < variables->end; use++) {
        const bool copies_struct = use->argument >= 0 && use->argument_offset <= use->offset &&
                                   argument_bytes(variables, use->argument) > sizeof(void *);
        const bool continues =
            use->kind == ACCESS_FIXED || (use->kind == ACCESS_INDEXED && current != ACCESS_FIXED);
        if (use->offset < known_end || (continues && !copies_struct))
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

static uint32_t lowest_access(const routine *code) {
    uint32_t lowest = UINT32_MAX;
    for (unsigned i = 0; i < code->accesses->len; i++)
        lowest = MIN(lowest, g_array_index(code->accesses, frame_access, i).offset);
    return lowest;
}

/* Where the variables that begin at `start` must end. */
static uint32_t region_end(const routine *code, uint32_t start, uint32_t end) {
    for (unsigned i = 0; i < code->head->subroutines->len; i++) {
        const routine *other = code->head->subroutines->pdata[i];
        const uint32_t lowest = other != code && !other->frame ? lowest_access(other) : 0;
        if (lowest > start)
            end = MIN(end, lowest);
    }
    return end;
}

static void explain_variables(const region *variables, uint32_t start, uint32_t end,
                              GHashTable *named) {
    const ptx_entry *ptx =
        ptx_function(variables->kernel->known->ptx, variables->within->code->symbol);
    g_autoptr(GArray) cuts = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    const uint32_t declared_end = start + (ptx ? ptx->bytes : 0);
    for (unsigned i = 0; ptx && i < ptx->slots->len; i++) {
        const uint32_t cut = start + g_array_index(ptx->slots, uint32_t, i);
        g_array_append_val(cuts, cut);
    }
    const bool exact = cuts->len > 0 && declared_end <= end;
    if (exact) {
        g_array_append_val(cuts, declared_end);
    } else {
        g_array_set_size(cuts, 0);
        if (!is_maths_helper(variables->within->code->symbol))
            guess_cuts(variables, cuts);
    }
    g_array_append_val(cuts, end);
    g_array_sort(cuts, ascending);

    region piece = *variables;
    piece.end = piece.first;
    for (unsigned i = 0; i < cuts->len; i++) {
        const uint32_t cut = g_array_index(cuts, uint32_t, i);
        if (cut <= start || cut > end)
            continue;
        while (piece.end < variables->end && piece.end->offset < cut)
            piece.end++;
        if (piece.end > piece.first)
            explain_piece(&piece, start, cut - start, exact && cut <= declared_end, named);
        piece.first = piece.end;
        start = cut;
    }
}

void explain_frame(const kernel_context *kernel, const reached *within, GHashTable *named) {
    const routine *code = within->code;
    const uint32_t frame = code->frame ? code->frame : code->head->frame;
    g_autoptr(GArray) spilled = g_array_new(FALSE, FALSE, sizeof(frame_access));
    g_autoptr(GArray) used = g_array_new(FALSE, FALSE, sizeof(frame_access));
    for (unsigned i = 0; i < code->accesses->len; i++) {
        const frame_access *use = &g_array_index(code->accesses, frame_access, i);
        if (use->kind == ACCESS_SPILL || use->offset < frame) /* The rest are the caller's. */
            g_array_append_vals(use->kind == ACCESS_SPILL ? spilled : used, use, 1);
    }
    g_array_sort(spilled, by_offset);
    g_array_sort(used, by_offset);

    const frame_access *spills = (frame_access *)spilled->data, *uses = (frame_access *)used->data;
    if (used->len > 0 && !within->recursive) { /* The report on the cycle covers that frame. */
        const bool spills_above = spilled->len > 0 && spills->offset > uses->offset;
        const uint32_t start = code->frame && (spills_above || !spilled->len) ? 0 : uses->offset;
        const uint32_t end = region_end(code, start, spills_above ? spills->offset : frame);
        explain_variables(&(region){kernel, within, uses, uses + used->len}, start, end, named);
    }
    if (spilled->len > 0)
        explain_spills(&(region){kernel, within, spills, spills + spilled->len});
}
