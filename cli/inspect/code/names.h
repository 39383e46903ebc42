/* The source's own names, from the DWARF of a debug build. That build lays its frames out
 * differently, so it can only suggest which variable a piece of an optimised frame is. */
#ifndef WORKMEM_CLI_NAMES_H
#define WORKMEM_CLI_NAMES_H

#include "cubin.h"
#include "sass.h"

/* A parameter, or a variable that the debug build keeps in memory. Strings are interned. */
typedef struct {
    const char *name, *type, *file;
    const char *scope; /* "/12/40/": the offsets in the DWARF of its function and blocks */
    unsigned line;
    uint64_t bytes;
    bool is_pointer, is_parameter;
} declaration;

typedef struct names names;

/* Empty if `elf` is NULL or has no DWARF. Release the result with names_free. */
names *names_read(Elf *elf);
void names_free(names *source);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(names, names_free)

/* The declarations of the parameters of the function `symbol`, or NULL. */
const GArray *names_parameters(const names *source, const char *symbol);

/* The likeliest variable to fill `bytes` of the frame of `symbol`, given the `sites` that access
 * them, or NULL. Passes over the declarations in `taken`. */
const declaration *names_guess(const names *source, const char *symbol, uint32_t bytes,
                               const GPtrArray *sites, GHashTable *taken);

/* Appends to `found`, once each, the variables of at most `bytes` that are mentioned on the line
 * of `at` or on the lines that inlined it, innermost first. */
void names_mentioned(const names *source, const site *at, uint32_t bytes, GPtrArray *found);

/* Whether one is declared within the scope of the other, so that both can be live at once. */
bool scopes_nest(const declaration *one, const declaration *other);

#endif
