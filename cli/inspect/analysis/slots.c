#include "slots.h"

#include <string.h>

enum { MOST_BLOCKS = 128 }; /* A slot that more blocks use is taken as one region. */

/* Each access gets a label, and those with equal labels are one user's. A label is the address of
 * a declaration or of one of the next two, or else the number of a region of the code. */
static const char printf_label, maths_label;

static const frame_access *access_at(const GArray *accesses, unsigned index) {
    return &g_array_index(accesses, frame_access, index);
}

/* The blocks that can run after `start`, and itself. Release with g_hash_table_unref. */
static GHashTable *reachable_from(const GArray *edges, unsigned start) {
    GHashTable *seen = g_hash_table_new(NULL, NULL);
    g_hash_table_add(seen, GUINT_TO_POINTER(start));
    for (bool grew = true; grew;) { /* Ends because the set only grows. */
        grew = false;
        for (unsigned i = 0; i < edges->len; i++) {
            const flow_edge *edge = &g_array_index(edges, flow_edge, i);
            if (g_hash_table_contains(seen, GUINT_TO_POINTER(edge->from)))
                grew |= g_hash_table_add(seen, GUINT_TO_POINTER(edge->to));
        }
    }
    return seen;
}

/* Numbers the regions from 1, for each access; 0 for one that a callee makes. Two accesses are in
 * one region if one can run after the other. Release the result with g_free. */
static unsigned *find_regions(const routine *code, const GArray *accesses) {
    g_autoptr(GPtrArray) blocks = g_ptr_array_new();
    unsigned *regions = g_new0(unsigned, accesses->len);
    for (unsigned i = 0, index; i < accesses->len; i++) {
        void *block = GUINT_TO_POINTER(access_at(accesses, i)->block);
        if (access_at(accesses, i)->block == NO_BLOCK)
            continue;
        if (!g_ptr_array_find(blocks, block, &index)) {
            index = blocks->len;
            g_ptr_array_add(blocks, block);
        }
        regions[i] = index + 1;
    }
    unsigned region_of[MOST_BLOCKS];
    const unsigned count = blocks->len <= MOST_BLOCKS ? blocks->len : 0;
    for (unsigned i = 0; i < count; i++)
        region_of[i] = i + 1;
    for (unsigned i = 0; count > 1 && i < count; i++) {
        g_autoptr(GHashTable) later =
            reachable_from(code->head->edges, GPOINTER_TO_UINT(blocks->pdata[i]));
        for (unsigned k = 0; k < count; k++) {
            const unsigned old = g_hash_table_contains(later, blocks->pdata[k]) ? region_of[k] : 0;
            for (unsigned m = 0; old && m < count; m++)
                region_of[m] = region_of[m] == old ? region_of[i] : region_of[m];
        }
    }
    for (unsigned i = 0; i < accesses->len; i++)
        if (regions[i])
            regions[i] = count ? region_of[regions[i] - 1] : 1;
    return regions;
}

/* Adds to `variables`, which holds the likeliest variable, those that can share a slot with it.
 * `mentions` has the variables that the lines of each access mention. */
static void add_sharers(const GPtrArray *mentions, GPtrArray *variables) {
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < mentions->len; i++) {
        const GPtrArray *here = mentions->pdata[i];
        for (unsigned k = 0; k < here->len; k++) {
            const declaration *local = here->pdata[k];
            bool is_apart = !local->is_parameter && g_hash_table_add(tried, (void *)local);
            for (unsigned t = 0; is_apart && t < variables->len; t++) {
                is_apart = !scopes_nest(local, variables->pdata[t]);
                for (unsigned m = 0; is_apart && m < mentions->len; m++)
                    is_apart = !g_ptr_array_find(mentions->pdata[m], local, NULL) ||
                               !g_ptr_array_find(mentions->pdata[m], variables->pdata[t], NULL);
            }
            if (is_apart)
                g_ptr_array_add(variables, (void *)local);
        }
    }
}

static void label_by_name(const kernel_context *kernel, const GArray *accesses, uint32_t bytes,
                          GPtrArray *variables, const void **labels) {
    g_autoptr(GPtrArray) mentions =
        g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (unsigned i = 0; i < accesses->len; i++) {
        g_ptr_array_add(mentions, g_ptr_array_new());
        names_mentioned(kernel->known->source, access_at(accesses, i)->site, bytes,
                        mentions->pdata[i]);
    }
    add_sharers(mentions, variables);
    for (unsigned i = 0; i < accesses->len; i++)
        for (unsigned t = 0; t < variables->len; t++)
            if (g_ptr_array_find(mentions->pdata[i], variables->pdata[t], NULL))
                labels[i] = variables->pdata[t];
}

static bool on_one_line(const site *one, const site *other) {
    return one && other && one->file == other->file && one->line == other->line;
}

/* printf's buffer and the array of sinf have no declaration, but are used on one line. */
static void label_built_ins(const GArray *accesses, const void **labels) {
    for (unsigned i = 0; i < accesses->len; i++) {
        const frame_access *use = access_at(accesses, i);
        const void *label = use->kind == ACCESS_MATHS                ? &maths_label
                            : g_strcmp0(use->callee, "vprintf") == 0 ? &printf_label
                                                                     : NULL;
        for (unsigned k = 0; label && labels[i] != label && k < accesses->len; k++)
            if (k != i && on_one_line(use->site, access_at(accesses, k)->site))
                labels[k] = label;
        if (label && use->site)
            labels[i] = label;
    }
}

/* An access without a label goes with a named one of its region, or else stands for the region. */
static void label_by_region(const routine *code, const GArray *accesses, const GPtrArray *variables,
                            const void **labels) {
    unsigned *regions = find_regions(code, accesses);
    g_autoptr(GHashTable) names_of = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < accesses->len; i++)
        if (regions[i] && g_ptr_array_find((GPtrArray *)variables, labels[i], NULL))
            g_hash_table_insert(names_of, GUINT_TO_POINTER(regions[i]), (void *)labels[i]);
    for (unsigned i = 0; i < accesses->len; i++) {
        const void *region = GUINT_TO_POINTER(regions[i]);
        if (!labels[i] && !(labels[i] = g_hash_table_lookup(names_of, region)))
            labels[i] = region;
    }
    g_free(regions);
}

/* Whether the accesses with `label` can be all that happens to a variable: it escapes, or is both
 * stored and loaded. A stray line number does not pass for a variable that way. */
static bool is_complete(const GArray *accesses, const void **labels, const void *label) {
    bool stores = false, loads = false;
    for (unsigned i = 0; label && i < accesses->len; i++) {
        const frame_access *use = access_at(accesses, i);
        if (labels[i] == label && use->kind < ACCESS_INDEXED)
            return true;
        if (labels[i] == label)
            *(use->is_store ? &stores : &loads) = true;
    }
    return stores && loads;
}

static void user_clear(void *data) {
    g_array_unref(((slot_user *)data)->accesses);
}

GArray *split_slot(const kernel_context *kernel, const routine *code, const GArray *accesses,
                   uint32_t bytes, const declaration *likeliest) {
    const void **labels = g_new0(const void *, accesses->len);
    g_autoptr(GPtrArray) variables = g_ptr_array_new();
    if (likeliest) {
        g_ptr_array_add(variables, (void *)likeliest);
        label_by_name(kernel, accesses, bytes, variables, labels);
    }
    label_built_ins(accesses, labels);
    label_by_region(code, accesses, variables, labels);

    g_autoptr(GPtrArray) kept = g_ptr_array_new(); /* the labels of the users */
    g_autoptr(GHashTable) tried = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < accesses->len; i++)
        if (g_hash_table_add(tried, (void *)labels[i]) && is_complete(accesses, labels, labels[i]))
            g_ptr_array_insert(kept, labels[i] == likeliest ? 0 : -1, (void *)labels[i]);

    GArray *users = g_array_new(FALSE, FALSE, sizeof(slot_user));
    g_array_set_clear_func(users, user_clear);
    for (unsigned i = 0; i < MAX(kept->len, 1); i++) {
        const bool is_named = kept->len > 1 && g_ptr_array_find(variables, kept->pdata[i], NULL);
        const slot_user user = {g_array_new(FALSE, FALSE, sizeof(frame_access)),
                                is_named         ? kept->pdata[i]
                                : kept->len <= 1 ? likeliest
                                                 : NULL};
        g_array_append_val(users, user);
    }
    for (unsigned i = 0; i < accesses->len; i++) {
        unsigned index = 0;
        if (kept->len <= 1 || g_ptr_array_find(kept, labels[i], &index))
            g_array_append_vals(g_array_index(users, slot_user, index).accesses,
                                access_at(accesses, i), 1);
    }
    g_free(labels);
    return users;
}
