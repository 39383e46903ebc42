/* Statistics, computed from a snapshot so that kernels keep no counters for them. */
#ifndef WORKMEM_SRC_HEAP_STATS_H
#define WORKMEM_SRC_HEAP_STATS_H

#include "access.h"

/* Fills in a wm_heap_stats of this release's size. */
wm_status wmi_heap_measure(wmi_heap_call call, wm_heap_stats *stats);

#endif
