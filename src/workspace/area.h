/* Areas: a pool's memory that one launch in flight has to itself. They serve what a lease cannot:
 * state that all of a grid's blocks share, and the slots of blocks that wait for each other.
 * Every call needs the pool's mutex held and its device current. */
#ifndef WORKMEM_SRC_WORKSPACE_AREA_H
#define WORKMEM_SRC_WORKSPACE_AREA_H

#include <workmem/status.h>

typedef struct wmi_area wmi_area;

/* How a pool's budget is spent: slot_span + area_bytes <= budget. The first two never change. */
typedef struct wmi_pool_memory {
    size_t budget;
    char *callers_memory; /* or NULL, and then the pool allocates */
    size_t slot_span;
    wmi_area *areas; /* the newest first */
    size_t area_bytes;
} wmi_pool_memory;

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
 * `slot_bytes`. With `caller_launches` the caller launches unseen, so the stream keeps the area for
 * good; otherwise wmi_area_launched must follow the launch before the mutex is released. */
wm_status wmi_area_take(const char *call, wmi_pool_memory *pool, wmi_area_size size,
                        size_t slot_bytes, cudaStream_t stream, bool caller_launches,
                        wmi_area_grant *grant);
void wmi_area_launched(wmi_area *area, cudaStream_t stream);

/* After a kernel broke a rule, and so may not have cleaned up: areas are cleared before reuse. */
void wmi_area_mark_all_dirty(wmi_pool_memory *pool);

/* Waits for the newest area's last launch, and drops it. False if its owner may yet use it. */
bool wmi_area_evict_newest(wmi_pool_memory *pool);

/* The zeroed part of the next area after `*area` (NULL at first) that launches on the stream with
 * this id use outside graphs, or NULL. */
const char *wmi_area_next_of_stream(const wmi_pool_memory *pool, unsigned long long stream_id,
                                    const wmi_area **area);

/* No kernel may still be using them. */
void wmi_area_drop_all(wmi_pool_memory *pool, bool context_exists);

#endif
