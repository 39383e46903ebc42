/* What PTX records and machine code does not: where one local variable ends and the next
 * begins, and the names of shared arrays. PTX is not final, so no total is taken from it. */
#ifndef WORKMEM_CLI_PTX_H
#define WORKMEM_CLI_PTX_H

#include "../text.h"

/* A function or a shared variable. */
typedef struct {
    const char *symbol; /* interned */
    enum { PTX_FUNCTION, PTX_SHARED, PTX_DYNAMIC_SHARED } kind;
    bool defined;    /* a function whose body was seen */
    uint32_t bytes;  /* of the variable, or of all the function's local variables */
    GArray *slots;   /* uint32_t: the offset of each local variable */
    GPtrArray *uses; /* the ptx_entry that its body mentions */
} ptx_entry;

/* Symbol -> ptx_entry. Cuts `source` up. Release the result with g_hash_table_unref. */
GHashTable *ptx_read(char *source);

/* The function `symbol`, or NULL if its body is not here. */
const ptx_entry *ptx_function(GHashTable *ptx, const char *symbol);

/* The shared variables that `start` or its callees use. Release with g_ptr_array_unref. */
GPtrArray *ptx_shared_variables(const ptx_entry *start);

#endif
