/* Follows every path through a section, to learn what the registers hold at each instruction. */
#ifndef WORKMEM_CLI_FLOW_H
#define WORKMEM_CLI_FLOW_H

#include "machine.h"

/* A set of registers, by the numbering of sass.h. */
typedef struct {
    bool has[REGISTER_LIMIT];
} register_set;

typedef struct {
    const machine *cpu; /* just before `step` */
    const instruction *step;
    unsigned block; /* the index of the first instruction of its basic block */
    bool is_call;
    const char *callee;         /* NULL for a call through a pointer */
    const register_set *passed; /* what a callee in this section reads; NULL for any other */
} program_point;

/* Control can pass from one basic block to the other, within a routine. */
typedef struct {
    unsigned from, to;
} flow_edge;

/* Calls `visit` once for each instruction that can be reached, in the order of their addresses,
 * and appends the control flow graph to `edges`. */
void flow_follow(const section *code, const cubin *module, const function *owner, GArray *edges,
                 void (*visit)(const program_point *, void *), void *data);

/* The registers in which the calling convention passes arguments. */
enum { FIRST_ARGUMENT_REGISTER = FIRST_GENERAL + 4, ARGUMENT_REGISTERS = 12 };

#endif
