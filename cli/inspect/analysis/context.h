/* What the passes of the analysis share while they work on one kernel. */
#ifndef WORKMEM_CLI_CONTEXT_H
#define WORKMEM_CLI_CONTEXT_H

#include "../code/names.h"
#include "../code/ptx.h"
#include "../report.h"
#include "routine.h"

typedef struct {
    const cubin *module;
    GHashTable *routines, *ptx;
    const names *source;
} module_context;

typedef struct {
    const routine *code;
    const site *called_at; /* NULL for the kernel itself */
    int caller;            /* the index of the first routine seen to call it, or -1 */
    bool recursive;
} reached;

typedef struct {
    const module_context *known;
    const function *described;
    const routine *code;
    GArray *reached; /* the kernel first, then all that it can call */
    kernel_report *out;
} kernel_context;

/* Adds `found`, blaming `at`, or failing that the call that leads to `within`. */
void add_finding(const kernel_context *kernel, const reached *within, const site *at,
                 finding found);

/* "big", or failing a name "argument 2" */
const char *argument_name(const kernel_report *kernel, unsigned index);

#endif
