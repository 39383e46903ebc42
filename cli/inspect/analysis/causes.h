/* Says why one piece of a stack frame is in memory. */
#ifndef WORKMEM_CLI_CAUSES_H
#define WORKMEM_CLI_CAUSES_H

#include "context.h"

typedef struct {
    const kernel_context *kernel;
    const reached *within;
    const frame_access *first, *end; /* sorted by offset, then kind */
    uint32_t start, bytes;
    bool declared; /* PTX has it, so its size is exact and it is no spill */
    int slot;      /* its index among the function's slots in the PTX, or -1 */
} frame_piece;

enum { ANGLE_REDUCTION_BYTES = 28 }; /* the array of the slow path of sinf */

/* Adds a finding for each variable in `piece`. `named` holds the declarations used so far. */
void explain_piece(const frame_piece *piece, GHashTable *named);

void explain_spills(const frame_piece *spills);

#endif
