/* What each function of a module does with memory, gathered from its machine code. */
#ifndef WORKMEM_CLI_ROUTINE_H
#define WORKMEM_CLI_ROUTINE_H

#include "flow.h"
#include "selects.h"

#define NO_BLOCK UINT_MAX

/* One use of a stack frame. At one offset, the kind listed first is reported as the cause. */
typedef struct {
    enum {
        ACCESS_MATHS,     /* a store by the inlined slow path of sinf, cosf or tanf */
        ACCESS_PASSED,    /* the address goes to `callee`, or through a pointer if that is NULL */
        ACCESS_BY_CALLEE, /* `callee` loads or stores here, so it must know the address */
        ACCESS_STORED,    /* the address is written to memory */
        ACCESS_INDEXED,   /* a load or store at this offset plus a run-time amount */
        ACCESS_FIXED,
        ACCESS_SPILL
    } kind;
    uint32_t offset, bytes;
    bool is_store;
    int argument;             /* the kernel's argument that a store copies from, or -1 */
    uint32_t argument_offset; /* and where in it */
    const char *callee;
    const site *site;
    const char *sass; /* as instruction.text, here and below */
    unsigned block;   /* NO_BLOCK if a callee makes the access */
} frame_access;

typedef struct {
    const char *callee; /* NULL through a pointer */
    const site *site;
    const char *sass;
    unsigned block;
} call_site;

/* A read of constant memory at an address that differs between the threads of a warp. */
typedef struct {
    uint32_t bank, offset;
    const char *symbol; /* if the code still names it */
    unsigned varies;    /* as in a value */
    const site *site;
    const char *sass;
} divergent_read;

/* How a kernel uses the memory that its arguments point to: bit i is for argument i. */
typedef struct {
    uint64_t read_only_path, read_plainly, written;
    uint64_t escaped;                                /* to code or memory that was not followed */
    const site *read_after_store[TRACKED_ARGUMENTS]; /* the first such plain load */
    const char *read_sass[TRACKED_ARGUMENTS];
    uint64_t reads_after_store;
    bool may_communicate; /* it synchronises with other threads, or writes where we cannot tell */
} pointer_use;

typedef struct routine {
    const char *label;      /* "$KERNEL$SYMBOL" for a kernel's private copy; interned */
    const char *symbol;     /* as the source would have it mangled; interned */
    struct routine *head;   /* the first of its section, which may be itself */
    GPtrArray *subroutines; /* a head's: the other routines of its section */
    pointer_use *pointers;  /* a kernel's */
    const site *entry;
    uint32_t frame; /* what it takes from the stack; a private copy with none uses its head's */
    bool allocates_on_stack, uses_shared;
    bool uses_generic; /* pointers, which may reach shared memory as well */
    const site *stack_allocation;
    const char *stack_allocation_sass;
    GArray *accesses; /* of its own variables, also by its callees */
    GArray *calls, *divergent_reads, *select_chains;
    GArray *edges; /* a head's: flow_edge, for its whole section */
} routine;

/* Label -> routine, from nvdisasm's `listing` of `module`, which is cut up. Adds the sites to
 * `sites` (see sass_read). Release the result with g_hash_table_unref. */
GHashTable *routines_read(char *listing, const cubin *module, GPtrArray *sites, bool keep_sass);

/* The function that a routine's label stands for; interned. */
const char *symbol_of(const char *label);

#endif
