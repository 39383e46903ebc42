/* The default trade of shared memory for occupancy, in a plan that needs a slot anyway. */
#ifndef WORKMEM_SRC_WORKSPACE_RESIDENCY_H
#define WORKMEM_SRC_WORKSPACE_RESIDENCY_H

#include "kernel.h"
#include "layout.h"

/* What limits the blocks that run at once, apart from the arrays. */
typedef struct wmi_residency_limits {
    const wmi_instance *kernel; /* opted in to the layout's shared memory */
    size_t sms, budget;
    const void *callers_memory; /* of the pool, or NULL */
} wmi_residency_limits;

/* Moves arrays that fit on chip to the slot, where the blocks that this makes resident should be
 * worth more. `most_blocks` gets the blocks an SM if all that may move did; 0 if none may. */
wm_status wmi_spill_for_residency(const char *call, wmi_layout *layout, wmi_residency_limits limits,
                                  unsigned *most_blocks);

#endif
