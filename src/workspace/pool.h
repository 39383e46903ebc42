/* A pool's memory, and each launch's share of it.
 *
 * Slots lie in one range of addresses that only ever grows in place, and blocks settle on the
 * device who has which (detail/workspace/lease.cuh). So the host never needs to know what is still
 * running, and a handle stays right for the pool's life. Beside that range are the areas
 * of area.h. */
#ifndef WORKMEM_SRC_WORKSPACE_POOL_H
#define WORKMEM_SRC_WORKSPACE_POOL_H

#include "area.h"
#include "common/context.h"
#include "common/mapping.h"
#include "kernel.h"

#include <workmem/space.h>

#include <pthread.h>
#include <stdatomic.h>

enum { WMI_POOL_STREAMS = 8, WMI_SLOT_UNIT = 256 };

/* The bytes of slots that a stream's launches have asked for. */
typedef struct wmi_stream_share {
    cudaStream_t stream;
    size_t bytes;
} wmi_stream_share;

struct wm_pool {
    atomic_size_t owners; /* its creator, and each plan */
    wmi_context context;
    int sms;
    size_t area_floor; /* of the budget, left by slots for the areas of plans yet to come */

    pthread_mutex_t checking; /* held through wm_plan_check, so that one fault is reported once */

    pthread_mutex_t growing; /* held to change these two, which can block; never with the next */
    _Atomic(wmi_pool_metadata *) metadata; /* NULL until the first launch */
    wmi_mapping mapping;                   /* the slots, unless they are in the caller's memory */

    wmi_pool_memory memory; /* Its mutex guards the rest too. */
    size_t mapped_span;     /* less than memory.slot_span only while `mappers` is not 0 */
    unsigned mappers;       /* threads that are mapping slots */
    wmi_stream_share streams[WMI_POOL_STREAMS];
    unsigned streams_seen;
};

/* What one launch asks of a pool. */
typedef struct wmi_need {
    size_t slot_bytes;
    size_t slots;           /* the most that it can use; 0 if it leases none */
    size_t resident_blocks; /* the most that any grid of its kernel could */
    bool numbered;          /* a slot's number must mean the same on every stream */
    wmi_area_need area;
    size_t row_bytes; /* the part of area.least.raw that is reductions' rows */
} wmi_need;

/* wm_pool_create for `call`. wmi_pool_release undoes it, and each wmi_pool_retain. */
wm_status wmi_pool_create(const char *call, wm_pool **pool, size_t budget,
                          const wm_pool_options *given);
void wmi_pool_retain(wm_pool *pool);
wm_status wmi_pool_release(const char *call, wm_pool *pool);

/* How many slots the launch would get: 0 if not one fits. It can only fall as areas are made. It
 * needs the mutex. */
size_t wmi_pool_count_slots(const wm_pool *pool, const wmi_need *need);

/* Finds memory for a launch on `claim->stream`: the pool's metadata, an area if it needs one, and
 * its slots, saying where those and their locks are. It needs the context entered. If it sets
 * `claim->area`, then even after a failure wmi_area_release must follow. */
wm_status wmi_pool_grant(const char *call, wm_pool *pool, const wmi_need *need,
                         wmi_area_claim *claim, wmi_scratch *scratch);

#endif
