/* What PTX records and machine code does not: where one local variable ends and the next
 * begins, which calls get its address, and the names of shared arrays. PTX is not final, so no
 * total is taken from it. */
#ifndef WORKMEM_CLI_PTX_H
#define WORKMEM_CLI_PTX_H

#include "../../text.h"

/* The stack slot of one local variable, or of several that are never live together. */
typedef struct {
    uint32_t offset;
    bool stored; /* Its address is written to memory. */
} ptx_slot;

enum { TRACKED_SLOTS = 64 };

typedef struct {
    const char *callee; /* interned, without a clone's "$1"; NULL through a pointer */
    uint64_t slots;     /* bit i: the call is given an address in slot i */
} ptx_call;

/* A function or a shared variable. */
typedef struct {
    const char *symbol; /* interned */
    enum { PTX_FUNCTION, PTX_SHARED, PTX_DYNAMIC_SHARED } kind;
    bool defined;    /* a function whose body was seen */
    uint32_t bytes;  /* of the variable, or of all the function's local variables */
    GArray *slots;   /* ptx_slot, each offset once */
    GArray *calls;   /* ptx_call, in the order of the text */
    GPtrArray *uses; /* the ptx_entry that its body mentions */
} ptx_entry;

/* Symbol -> ptx_entry. Cuts `source` up. Release the result with g_hash_table_unref. */
GHashTable *ptx_read(char *source);

/* The function `symbol`, or NULL if its body is not here. */
const ptx_entry *ptx_function(GHashTable *ptx, const char *symbol);

/* The shared variables that `start` or its callees use. Release with g_ptr_array_unref. */
GPtrArray *ptx_shared_variables(const ptx_entry *start);

#endif
