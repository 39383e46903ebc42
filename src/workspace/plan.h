/* A plan, as plan.c makes it and plan_launch.c and plan_report.c read it. */
#ifndef WORKMEM_SRC_WORKSPACE_PLAN_H
#define WORKMEM_SRC_WORKSPACE_PLAN_H

#include "layout.h"
#include "pool.h"

struct wm_plan {
    wm_pool *pool;
    const void *symbol;    /* the general instance's, if it was given by one */
    wmi_instance instance; /* the one to launch */
    dim3 block;
    wm_plan_options options;
    bool blocks_cooperate; /* its blocks may wait for each other: a cooperative or cluster launch */

    wmi_layout layout;
    size_t shared_limit;
    unsigned blocks_per_sm;
    unsigned
        most_blocks_per_sm; /* with more arrays in the slot; 0 if the plan had no such choice */
    wm_space space;         /* all of the handle that is the same at every launch */
};

static inline size_t wmi_blocks_of(dim3 grid) {
    return (size_t)grid.x * grid.y * grid.z;
}

/* Checks the grid, and says what a launch of it asks of the pool. Refuses what no pool with this
 * budget could give. */
wm_status wmi_plan_need(const char *call, const wm_plan *plan, dim3 grid, wmi_need *need);

#endif
