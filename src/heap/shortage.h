/* What a check says of requests that failed: why, and what size would do. */
#ifndef WORKMEM_SRC_HEAP_SHORTAGE_H
#define WORKMEM_SRC_HEAP_SHORTAGE_H

#include "access.h"

typedef struct wmi_shortage {
    wm_heap_stats stats;
    wmi_failure_details details;
    bool impossible_alignment; /* larger than the device's memory */
} wmi_shortage;

/* Fills in `shortage` and `failures->suggested_bytes`. At least one request has failed. */
wm_status wmi_measure_shortage(wmi_heap_call call, const wmi_failure_details *details,
                               wm_heap_failures *failures, wmi_shortage *shortage);

/* Adds a line about `heap->failures` to wm_last_error(). */
void wmi_say_shortage(const wm_heap *heap, const wmi_shortage *shortage);

#endif
