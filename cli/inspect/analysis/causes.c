#include "causes.h"

#include "../code/demangle.h"
#include "ownership.h"
#include "slots.h"

#include <string.h>

enum { SHOWN_INSTRUCTIONS = 8, WIDEST_PADDING = 15 };

/* The site, among the accesses of one kind, of the line that has most of them; loads if any. */
static const site *busiest_site(const frame_piece *piece, unsigned kind) {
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

static const frame_access *first_of(const frame_piece *piece, unsigned kind) {
    for (const frame_access *use = piece->first; use < piece->end; use++)
        if (use->kind == kind)
            return use;
    return NULL;
}

/* An instruction's text begins with its address in hexadecimal. */
static int by_address(const void *left, const void *right) {
    const uint64_t a = g_ascii_strtoull(*(char *const *)left, NULL, 16);
    const uint64_t b = g_ascii_strtoull(*(char *const *)right, NULL, 16);
    return (a > b) - (a < b);
}

/* The text of the accesses of one kind, those on the line of `at` first; NULL if it was
 * not kept. */
static const char *instructions_of(const frame_piece *piece, unsigned kind, const site *at) {
    g_autoptr(GPtrArray) lines = g_ptr_array_new(), others = g_ptr_array_new();
    for (const frame_access *use = piece->first; use < piece->end; use++) {
        const bool is_blamed = at && use->site && use->site->line == at->line;
        if (use->kind == kind && use->sass)
            g_ptr_array_add(is_blamed ? lines : others, (char *)use->sass);
    }
    g_ptr_array_extend(lines, others, NULL, NULL);
    const unsigned count = lines->len;
    g_ptr_array_set_size(lines, (int)MIN(count, SHOWN_INSTRUCTIONS));
    g_ptr_array_sort(lines, by_address);
    if (count > lines->len)
        g_ptr_array_add(lines, (char *)text("... and %u more", count - lines->len));
    return count ? joined(lines, "\n") : NULL;
}

void explain_spills(const frame_piece *spills) {
    uint32_t stored = 0, loaded = 0, end = 0;
    for (const frame_access *use = spills->first; use < spills->end; use++) {
        *(use->is_store ? &stored : &loaded) += use->bytes;
        end = MAX(end, use->offset + use->bytes);
    }
    spills->kernel->out->spill_store_bytes += stored;
    spills->kernel->out->spill_load_bytes += loaded;
    if (spills->within->recursive)
        return;
    const site *blame = busiest_site(spills, ACCESS_SPILL);
    add_finding(spills->kernel, spills->within, blame,
                (finding){.kind = FINDING_SPILL,
                          .bytes = end - spills->first->offset,
                          .sass = instructions_of(spills, ACCESS_SPILL, blame),
                          .detail = text(" (%u B of stores and %u B of loads in the code)", stored,
                                         loaded)});
}

/* The machine code's call that is the PTX's call at `index`, or NULL if ptxas inlined it. Calls of
 * one callee mostly keep their order. */
static const call_site *compiled_call(const routine *code, const ptx_entry *ptx, unsigned index) {
    const char *callee = g_array_index(ptx->calls, ptx_call, index).callee;
    unsigned earlier = 0;
    for (unsigned i = 0; i < index; i++)
        earlier += g_array_index(ptx->calls, ptx_call, i).callee == callee;
    const call_site *found = NULL;
    for (unsigned i = 0; i < code->calls->len; i++) {
        const call_site *call = &g_array_index(code->calls, call_site, i);
        if ((call->callee ? symbol_of(call->callee) : NULL) != callee)
            continue;
        found = call;
        if (earlier-- == 0)
            break;
    }
    return found;
}

/* The accesses of `piece`, with PTX's word on which calls get its address. Machine code leaves
 * that open: a register may still hold an address at a call that does not use it, and ptxas may
 * pass an address as a bare number. Release the result with g_array_unref. */
static GArray *confirmed_accesses(const frame_piece *piece) {
    const routine *code = piece->within->code;
    const ptx_entry *ptx = ptx_function(piece->kernel->known->ptx, code->symbol);
    const bool is_traced = piece->slot >= 0 && piece->slot < TRACKED_SLOTS;
    GArray *accesses = g_array_new(FALSE, FALSE, sizeof(frame_access));
    for (unsigned i = 0; is_traced && i < ptx->calls->len; i++) {
        const ptx_call *passing = &g_array_index(ptx->calls, ptx_call, i);
        const call_site *call =
            passing->slots >> piece->slot & 1 ? compiled_call(code, ptx, i) : NULL;
        if (call)
            g_array_append_vals(accesses,
                                &(frame_access){.kind = ACCESS_PASSED,
                                                .offset = piece->start,
                                                .argument = -1,
                                                .callee = passing->callee,
                                                .site = call->site,
                                                .sass = call->sass,
                                                .block = call->block},
                                1);
    }
    const bool is_stored = is_traced && g_array_index(ptx->slots, ptx_slot, piece->slot).stored;
    for (const frame_access *use = piece->first; use < piece->end; use++) {
        const bool is_call = use->kind == ACCESS_PASSED || use->kind == ACCESS_BY_CALLEE;
        if (!is_call || !is_traced || is_stored)
            g_array_append_vals(accesses, use, 1);
    }
    return accesses;
}

static finding escape_through(const frame_access *call) {
    if (g_strcmp0(call->callee, "vprintf") == 0)
        return (finding){.kind = FINDING_PRINTF};
    if (call->callee && is_maths_helper(call->callee))
        return (finding){.kind = FINDING_MATHS};
    return (finding){.kind = FINDING_ESCAPES,
                     .detail = call->callee ? text(" to a call of %s", short_name(call->callee))
                                            : " to an indirect call"};
}

/* Why a piece is in memory. Sets `evidence` to an access of the kind that shows it, or NULL. */
static finding find_cause(const frame_piece *piece, const frame_access **evidence) {
    const cubin *module = piece->kernel->known->module;
    if ((*evidence = first_of(piece, ACCESS_MATHS)) &&
        !is_maths_helper(piece->within->code->symbol))
        return (finding){.kind = FINDING_MATHS, .bytes = ANGLE_REDUCTION_BYTES};
    if (is_maths_helper(piece->within->code->symbol))
        return (finding){.kind = FINDING_MATHS};
    if ((*evidence = first_of(piece, ACCESS_PASSED)) ||
        (*evidence = first_of(piece, ACCESS_BY_CALLEE)))
        return escape_through(*evidence);
    if ((*evidence = first_of(piece, ACCESS_INDEXED)))
        return (finding){.kind = FINDING_INDEXED};
    if ((*evidence = first_of(piece, ACCESS_STORED)))
        return (finding){.kind = FINDING_ESCAPES, .detail = " into memory"};
    *evidence = first_of(piece, ACCESS_FIXED);
    if (module->debug)
        return (finding){.kind = FINDING_OTHER_LOCAL, .detail = " by the debug build"};
    if (!piece->declared && !module->marks_spills)
        return (finding){.kind = FINDING_SPILL, .guessed_kind = true};
    return (finding){.kind = FINDING_OTHER_LOCAL};
}

/* The argument that most of `piece` is a copy of, or -1. `a[0] = n` is no copy of n. */
static int copied_argument(const frame_piece *piece) {
    int index = -1;
    uint32_t copied = 0;
    for (const frame_access *use = piece->first; use < piece->end; use++) {
        if (use->argument < 0 || use->offset - use->argument_offset != piece->start)
            continue;
        const uint32_t bytes =
            g_array_index(piece->kernel->out->arguments, argument, use->argument).bytes;
        const uint32_t slack = piece->declared ? MIN(WIDEST_PADDING, bytes - 1) : bytes - 1;
        if (bytes > piece->bytes || piece->bytes - bytes > slack)
            continue;
        copied = (use->argument == index ? copied : 0) + use->bytes;
        index = use->argument;
        if (copied > bytes / 2)
            return index;
    }
    return -1;
}

/* `int x = n; f(&x)` and `f(&n)` compile alike, so an argument is blamed only if the source names
 * it. Without the source, a struct is taken for the argument and a scalar is not. */
static void blame_argument(const frame_piece *piece, const declaration *local, finding *found) {
    const int index = copied_argument(piece);
    if (index < 0)
        return;
    kernel_report *out = piece->kernel->out;
    argument *given = &g_array_index(out->arguments, argument, index);
    if (local && local->name != given->name)
        return;
    if (!local && given->bytes <= sizeof(void *)) {
        found->detail = text("%s (it starts as a copy of %s)", found->detail ? found->detail : "",
                             argument_name(out, index));
        return;
    }
    given->copied_to_local = true;
    found->detail = found->kind == FINDING_INDEXED ? ", as it is indexed at run time"
                    : found->kind == FINDING_ESCAPES
                        ? text(", as its address escapes%s", found->detail)
                        : found->detail;
    found->kind = FINDING_ARGUMENT_COPIED;
    found->variable = argument_name(out, index);
    found->bytes = given->bytes;
    found->guessed_variable = found->guessed_bytes = false;
}

static bool is_variable(const finding *found) {
    return found->kind == FINDING_INDEXED || found->kind == FINDING_ESCAPES ||
           found->kind == FINDING_OTHER_LOCAL;
}

typedef struct {
    finding found;
    const site *blame;
} verdict;

static verdict explain_user(frame_piece piece, const slot_user *user, bool is_alone) {
    piece.first = (const frame_access *)user->accesses->data;
    piece.end = piece.first + user->accesses->len;
    const frame_access *evidence;
    finding found = find_cause(&piece, &evidence);
    const site *blame = NULL;
    if (evidence && !is_maths_helper(piece.within->code->symbol))
        blame =
            evidence->kind < ACCESS_INDEXED ? evidence->site : busiest_site(&piece, evidence->kind);
    found.sass = instructions_of(&piece, evidence ? evidence->kind : ACCESS_INDEXED, blame);
    found.guessed_bytes =
        is_alone ? !piece.declared && piece.bytes != piece.kernel->out->local_bytes : !found.bytes;
    found.bytes = found.bytes ? MIN(found.bytes, piece.bytes) : piece.bytes;
    if (is_variable(&found) && user->local) {
        found.variable = user->local->name;
        found.guessed_variable = true;
        found.bytes = user->local->bytes; /* without the padding */
        found.guessed_bytes &= is_alone;
    }
    if (is_variable(&found))
        blame_argument(&piece, user->local, &found);
    return (verdict){found, blame};
}

/* Whether `next` would say nothing new: it may be an earlier variable, used in another branch. */
static bool repeats(const GArray *verdicts, const verdict *next) {
    for (unsigned i = 0; !next->found.variable && i < verdicts->len; i++) {
        const verdict *earlier = &g_array_index(verdicts, verdict, i);
        const bool same_line =
            (earlier->blame ? earlier->blame->line : 0) == (next->blame ? next->blame->line : 0);
        if (earlier->found.kind == next->found.kind && (earlier->found.variable || same_line))
            return true;
    }
    return false;
}

static const char *other_users(const GArray *verdicts, unsigned index) {
    g_autoptr(GPtrArray) others = g_ptr_array_new();
    for (unsigned i = 0; i < verdicts->len; i++) {
        const finding *other = &g_array_index(verdicts, verdict, i).found;
        const char *name = intern(other->variable                 ? other->variable
                                  : other->kind == FINDING_PRINTF ? "printf's arguments"
                                  : other->kind == FINDING_MATHS  ? "a maths slow path"
                                                                  : "a use in another branch");
        if (i != index && !g_ptr_array_find(others, name, NULL))
            g_ptr_array_add(others, (char *)name);
    }
    return others->len > 0 ? joined(others, " and ") : NULL;
}

static const declaration *likeliest_variable(const frame_piece *piece, const GArray *accesses,
                                             GHashTable *named) {
    g_autoptr(GPtrArray) sites = g_ptr_array_new();
    for (unsigned i = 0; i < accesses->len; i++)
        g_ptr_array_add(sites, (void *)g_array_index(accesses, frame_access, i).site);
    return names_guess(piece->kernel->known->source, piece->within->code->symbol, piece->bytes,
                       sites, named);
}

void explain_piece(const frame_piece *piece, GHashTable *named) {
    g_autoptr(GArray) accesses = confirmed_accesses(piece);
    if (accesses->len == 0)
        return;
    const declaration *likeliest = likeliest_variable(piece, accesses, named);
    g_autoptr(GArray) users =
        split_slot(piece->kernel, piece->within->code, accesses, piece->bytes, likeliest);
    g_autoptr(GArray) verdicts = g_array_new(FALSE, FALSE, sizeof(verdict));
    for (unsigned i = 0; i < users->len; i++) {
        const slot_user *user = &g_array_index(users, slot_user, i);
        const verdict next = explain_user(*piece, user, users->len == 1);
        /* Without PTX the piece may hold several variables side by side, and share nothing. */
        const bool overlaps =
            piece->declared ||
            g_array_index(user->accesses, frame_access, 0).offset == piece->first->offset;
        if (i == 0 || (overlaps && !repeats(verdicts, &next)))
            g_array_append_val(verdicts, next);
    }
    if (verdicts->len == 1 && users->len > 1)
        g_array_index(verdicts, verdict, 0) =
            explain_user(*piece, &(slot_user){accesses, likeliest}, true);
    for (unsigned i = 0; i < verdicts->len; i++) {
        verdict *each = &g_array_index(verdicts, verdict, i);
        each->found.shares_with = other_users(verdicts, i);
        if (likeliest && each->found.variable == likeliest->name)
            g_hash_table_add(named, (void *)likeliest);
        add_finding(piece->kernel, piece->within, each->blame, each->found);
    }
}
