/* Areas: a pool's memory that one launch in flight has to itself. They serve what a lease cannot:
 * state that all of a grid's blocks share, and the slots of blocks that wait for each other.
 * Every call needs the pool's mutex held and its device current. */
#ifndef WORKMEM_SRC_WORKSPACE_AREA_H
#define WORKMEM_SRC_WORKSPACE_AREA_H

#include <workmem/space.h>

typedef struct wmi_area wmi_area;

typedef struct wmi_area_size {
    size_t zeroed; /* bytes that are zero before a launch, and that it leaves zero */
    size_t raw;    /* bytes that hold anything */
} wmi_area_size;

/* Each part starts at a multiple of this, if the pool's memory does and its size is one. */
enum { WMI_AREA_UNIT = 256 };

typedef struct wmi_area_grant {
    wmi_area *area;
    char *zeroed, *raw;
} wmi_area_grant;

/* Finds an area for the next launch on `stream`, and leaves room in the budget for one slot of
 * `slot_bytes`. With `by_hand` the caller launches unseen, so the stream keeps the area for good;
 * otherwise wmi_area_launched must follow the launch before the mutex is released. */
wm_status wmi_area_take(const char *call, wm_pool *pool, wmi_area_size size, size_t slot_bytes,
                        cudaStream_t stream, bool by_hand, wmi_area_grant *grant);
void wmi_area_launched(wmi_area *area, cudaStream_t stream);

/* After a kernel broke a rule, and so may not have cleaned up: areas are cleared before reuse. */
void wmi_area_distrust_all(wm_pool *pool);

/* Waits for the newest area's last launch, and drops it. False if its tenant may yet use it. */
bool wmi_area_evict_newest(wm_pool *pool);

/* The zeroed part of the next area after `*area` (NULL at first) that launches on the stream with
 * this id use outside graphs, or NULL. */
const char *wmi_area_next_of_stream(const wm_pool *pool, unsigned long long stream_id,
                                    const wmi_area **area);

/* No kernel may still be using it. */
void wmi_area_drop_newest(wm_pool *pool);

#endif
