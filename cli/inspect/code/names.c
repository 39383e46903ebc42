#include "names.h"

#include "demangle.h"
#include "source.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <inttypes.h>
#include <string.h>

enum { ADDRESS_CLASS_LOCAL = 6, DEEPEST_NESTING = 64, WIDEST_PADDING = 15 };

typedef struct {
    GArray *parameters, *locals; /* declaration */
} scope;

struct names {
    GHashTable *functions; /* full_name -> scope */
    GHashTable *locals;    /* name -> GPtrArray of every declaration with that name */
};

static bool type_of(Dwarf_Die *entry, Dwarf_Die *type) {
    Dwarf_Attribute attribute;
    return dwarf_formref_die(dwarf_attr_integrate(entry, DW_AT_type, &attribute), type) != NULL;
}

static const char *type_name(Dwarf_Die *entry, unsigned depth) {
    Dwarf_Die type;
    if (!type_of(entry, &type) || depth > DEEPEST_NESTING)
        return "void";
    if (dwarf_diename(&type))
        return intern(dwarf_diename(&type));
    const char *inner = type_name(&type, depth + 1);
    const bool points = g_str_has_suffix(inner, "*");
    switch (dwarf_tag(&type)) {
    case DW_TAG_pointer_type:
        return text(points ? "%s*" : "%s *", inner);
    case DW_TAG_const_type:
        return text(points ? "%sconst" : "const %s", inner);
    case DW_TAG_volatile_type:
        return text(points ? "%svolatile" : "volatile %s", inner);
    case DW_TAG_restrict_type:
        return text("%s__restrict__", inner);
    case DW_TAG_reference_type: /* how a __grid_constant__ parameter appears */
        return inner;
    case DW_TAG_array_type:
        return text("%s[]", inner);
    case DW_TAG_subroutine_type:
        return text("%s(...)", inner);
    default:
        return "(unnamed type)";
    }
}

static declaration describe(Dwarf_Die *entry, const char *path) {
    int line = 0;
    dwarf_decl_line(entry, &line);
    declaration described = {.name = intern(dwarf_diename(entry)),
                             .type = type_name(entry, 0),
                             .file = recorded_path(dwarf_decl_file(entry)),
                             .scope = path,
                             .is_parameter = dwarf_tag(entry) == DW_TAG_formal_parameter,
                             .line = line};
    Dwarf_Die type;
    Dwarf_Word bytes;
    if (type_of(entry, &type) && dwarf_peel_type(&type, &type) == 0) {
        described.is_pointer = dwarf_tag(&type) == DW_TAG_pointer_type;
        if (dwarf_aggregate_size(&type, &bytes) == 0)
            described.bytes = bytes;
    }
    return described;
}

static bool is_in_local_memory(Dwarf_Die *entry) {
    Dwarf_Attribute attribute;
    Dwarf_Word address_class;
    return dwarf_formudata(dwarf_attr(entry, DW_AT_address_class, &attribute), &address_class) ==
               0 &&
           address_class == ADDRESS_CLASS_LOCAL;
}

static void scope_free(void *data) {
    scope *old = data;
    g_array_unref(old->parameters);
    g_array_unref(old->locals);
    g_free(old);
}

/* NULL for a mere declaration, and for a function that another unit has defined already. */
static scope *open_scope(names *source, Dwarf_Die *entry) {
    Dwarf_Attribute attribute;
    const char *symbol =
        dwarf_formstring(dwarf_attr_integrate(entry, DW_AT_MIPS_linkage_name, &attribute));
    if (!symbol || dwarf_hasattr(entry, DW_AT_declaration) ||
        g_hash_table_contains(source->functions, full_name(symbol)))
        return NULL;
    scope *opened = g_new(scope, 1);
    opened->parameters = g_array_new(FALSE, FALSE, sizeof(declaration));
    opened->locals = g_array_new(FALSE, FALSE, sizeof(declaration));
    g_hash_table_insert(source->functions, (char *)full_name(symbol), opened);
    return opened;
}

static void read_children(names *source, Dwarf_Die *parent, scope *within, const char *path,
                          unsigned depth) {
    Dwarf_Die entry;
    if (depth > DEEPEST_NESTING || dwarf_child(parent, &entry) != 0)
        return;
    do {
        const int tag = dwarf_tag(&entry);
        if (!within || (tag != DW_TAG_variable && tag != DW_TAG_formal_parameter)) {
            read_children(source, &entry,
                          tag == DW_TAG_subprogram ? open_scope(source, &entry) : within,
                          text("%s%" PRIu64 "/", path, dwarf_dieoffset(&entry)), depth + 1);
            continue;
        }
        const declaration described = describe(&entry, path);
        if (tag == DW_TAG_formal_parameter && dwarf_tag(parent) == DW_TAG_subprogram)
            g_array_append_val(within->parameters, described);
        if (described.name && is_in_local_memory(&entry))
            g_array_append_val(within->locals, described);
    } while (dwarf_siblingof(&entry, &entry) == 0);
}

static void index_locals(void *name, void *data, void *index) {
    (void)name;
    const scope *within = data;
    for (unsigned i = 0; i < within->locals->len; i++) {
        declaration *local = &g_array_index(within->locals, declaration, i);
        if (!g_hash_table_contains(index, local->name))
            g_hash_table_insert(index, (char *)local->name, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(index, local->name), local);
    }
}

static GHashTable *table_of(GDestroyNotify free_value) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_value);
}

names *names_read(Elf *elf) {
    names *source = g_new(names, 1);
    *source = (names){table_of(scope_free), table_of((GDestroyNotify)g_ptr_array_unref)};
    Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    Dwarf_Die root;
    for (Dwarf_CU *unit = NULL;
         dwarf && dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL) == 0;)
        read_children(source, &root, NULL, "/", 0);
    dwarf_end(dwarf);
    g_hash_table_foreach(source->functions, index_locals, source->locals);
    return source;
}

void names_free(names *source) {
    g_hash_table_unref(source->functions);
    g_hash_table_unref(source->locals);
    g_free(source);
}

const GArray *names_parameters(const names *source, const char *symbol) {
    const scope *within = g_hash_table_lookup(source->functions, full_name(symbol));
    return within ? within->parameters : NULL;
}

bool scopes_nest(const declaration *one, const declaration *other) {
    return g_str_has_prefix(one->scope, other->scope) || g_str_has_prefix(other->scope, one->scope);
}

static bool fits(const declaration *local, uint32_t bytes) {
    return local->bytes && local->bytes <= bytes && bytes - local->bytes <= WIDEST_PADDING;
}

/* What `word` means at `at`: its nearest declaration above, if that has at most `bytes`. */
static const declaration *resolve(const names *source, const char *word, const site *at,
                                  uint32_t bytes) {
    const GPtrArray *all = g_hash_table_lookup(source->locals, word);
    const declaration *nearest = NULL;
    unsigned nearest_line = 0;
    for (unsigned i = 0; all && i < all->len; i++) {
        const declaration *local = all->pdata[i];
        if (local->line > at->line || local->line < nearest_line ||
            g_strcmp0(local->file, at->file) != 0)
            continue;
        if (local->line > nearest_line)
            nearest = NULL; /* Templates declare many sizes on one line; others are hidden. */
        nearest_line = local->line;
        if (local->bytes && local->bytes <= bytes && (!nearest || local->bytes > nearest->bytes))
            nearest = local;
    }
    return nearest;
}

static void add_mentioned(const names *source, const site *at, uint32_t bytes, GPtrArray *found) {
    g_autofree char *letters = g_strdup(source_line(at->file, at->line));
    char *comment = strstr(letters, "//"), *position = NULL;
    if (comment)
        *comment = '\0';
    g_strcanon(letters, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_", ' ');
    for (char *word = strtok_r(letters, " ", &position); word;
         word = strtok_r(NULL, " ", &position)) {
        const declaration *local = resolve(source, word, at, bytes);
        if (local && !g_ptr_array_find(found, local, NULL))
            g_ptr_array_add(found, (void *)local);
    }
}

void names_mentioned(const names *source, const site *at, uint32_t bytes, GPtrArray *found) {
    for (; at && g_hash_table_size(source->locals) > 0; at = at->inlined_at)
        add_mentioned(source, at, bytes, found);
}

typedef struct {
    GHashTable *points, *taken;
    uint32_t bytes;
    const declaration *best;
    unsigned most;
} scores;

/* A tie goes to the closer size, then to the first declared, since frames mostly keep
 * that order. */
static void add_score(scores *ranking, const declaration *local, unsigned weight) {
    if (!fits(local, ranking->bytes) || g_hash_table_contains(ranking->taken, local))
        return;
    const unsigned points = GPOINTER_TO_UINT(g_hash_table_lookup(ranking->points, local)) + weight;
    g_hash_table_insert(ranking->points, (void *)local, GUINT_TO_POINTER(points));
    const declaration *best = ranking->best;
    if (!best || points > ranking->most ||
        (points == ranking->most &&
         (local->bytes != best->bytes ? local->bytes > best->bytes : local->line < best->line))) {
        ranking->best = local;
        ranking->most = points;
    }
}

const declaration *names_guess(const names *source, const char *symbol, uint32_t bytes,
                               const GPtrArray *sites, GHashTable *taken) {
    if (g_hash_table_size(source->locals) == 0)
        return NULL;
    g_autoptr(GHashTable) points = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) read = g_hash_table_new(NULL, NULL);
    scores ranking = {.points = points, .taken = taken, .bytes = bytes};
    /* A variable used only through a pointer is on none of the lines, so its own function's
     * variables start with one point, and each line that mentions one gives it two. */
    const scope *within = g_hash_table_lookup(source->functions, full_name(symbol));
    for (unsigned i = 0; within && i < within->locals->len; i++)
        add_score(&ranking, &g_array_index(within->locals, declaration, i), 1);
    for (unsigned i = 0; i < sites->len; i++)
        for (const site *at = sites->pdata[i]; at; at = at->inlined_at) {
            if (!g_hash_table_add(read, (char *)text("%s:%u", at->file, at->line)))
                continue;
            g_autoptr(GPtrArray) mentioned = g_ptr_array_new();
            add_mentioned(source, at, bytes, mentioned);
            for (unsigned k = 0; k < mentioned->len; k++)
                add_score(&ranking, mentioned->pdata[k], 2);
        }
    return ranking.best;
}
