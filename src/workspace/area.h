/* Areas: a pool's memory that one stream's or one graph's launches have to themselves. They serve
 * what a lease cannot: state that all of a grid's blocks share, and the slots of blocks that wait
 * for each other. Every call needs the pool's context entered. */
#ifndef WORKMEM_SRC_WORKSPACE_AREA_H
#define WORKMEM_SRC_WORKSPACE_AREA_H

#include <workmem/status.h>

#include <pthread.h>

typedef struct wmi_area wmi_area;

/* How a pool's budget is spent: slot_span + area_bytes <= budget. */
typedef struct wmi_pool_memory {
    size_t budget;
    char *callers_memory; /* or NULL, and then the pool allocates */

    /* Guards the rest. It is never held across a CUDA call that can block, since the kernel that
     * such a call waits for may itself be waiting for another thread's launch. */
    pthread_mutex_t mutex;
    pthread_cond_t area_released;
    size_t slot_span;
    wmi_area *areas; /* the newest first */
    size_t area_bytes;
    unsigned areas_made;
} wmi_pool_memory;

/* Each part starts at a multiple of WMI_AREA_UNIT, if the pool's memory does. */
typedef struct wmi_area_size {
    size_t zeroed; /* bytes that are zero before a launch, and that it leaves zero */
    size_t raw;    /* bytes that hold anything */
} wmi_area_size;

enum { WMI_AREA_UNIT = 256 };

/* What a launch asks of an area. */
typedef struct wmi_area_need {
    wmi_area_size least;
    wmi_area_size spare; /* more, for launches that overlap it; given if the budget is ample */
    uint64_t layout;     /* equal for launches that divide an area alike */
} wmi_area_need;

typedef enum wmi_owner_kind {
    WMI_LAST_LAUNCH, /* the library's launch on a stream: until that has ended */
    WMI_ONE_STREAM,  /* the caller's launches, which the library does not see: for good */
    WMI_ONE_GRAPH    /* until the graph is gone */
} wmi_owner_kind;

typedef struct wmi_area_owner {
    wmi_owner_kind kind;
    unsigned long long id; /* of the stream, or of the capture */
    cudaStream_t branch;   /* of the capture */
} wmi_area_owner;

/* One launch's use of an area. The caller sets the first three members. */
typedef struct wmi_area_claim {
    cudaStream_t stream;
    bool caller_launches;
    wmi_area_need need;

    wmi_area_owner owner;
    wmi_area *area;     /* NULL until it is claimed */
    unsigned number;    /* differs between areas */
    wmi_area_size size; /* at least need.least */
    char *zeroed, *raw;
} wmi_area_claim;

/* A launch makes these four calls in order. Once `claim->area` is set, the last must follow. */

wm_status wmi_area_identify(const char *call, wmi_area_claim *claim);

/* Keeps other threads off an area, and leaves room in the budget for one slot of `slot_bytes`. It
 * needs the mutex, and may unlock it meanwhile. */
wm_status wmi_area_choose(const char *call, wmi_pool_memory *pool, size_t slot_bytes,
                          wmi_area_claim *claim);

/* Allocates the area if it is new, orders the launch after the last owner's, and clears it. */
wm_status wmi_area_prepare(const char *call, wmi_pool_memory *pool, wmi_area_claim *claim);

void wmi_area_release(wmi_pool_memory *pool, const wmi_area_claim *claim, bool launched);

/* Waits until the newest area is idle and drops it, or until another thread has released it. False
 * if its owner may yet use it. It needs the mutex, and unlocks it meanwhile. */
bool wmi_area_evict_newest(wmi_pool_memory *pool);

/* After a kernel broke a rule, and so may not have cleaned up: areas are cleared before reuse. */
void wmi_area_mark_all_dirty(wmi_pool_memory *pool);

/* Calls `visit` with the zeroed part of each area that launches on the stream with this id use
 * outside graphs, until one fails. */
typedef wm_status wmi_area_visitor(const char *zeroed, size_t bytes, void *argument);
wm_status wmi_area_visit_stream(wmi_pool_memory *pool, unsigned long long stream_id,
                                wmi_area_visitor *visit, void *argument);

/* No kernel or other thread may still be using them. */
void wmi_area_drop_all(wmi_pool_memory *pool, bool context_exists);

#endif
