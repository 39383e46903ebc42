/* A pool's memory, and each launch's share of it.
 *
 * Slots lie in one range of addresses that only ever grows in place, and blocks settle on the
 * device who has which (detail/workspace/lease.cuh). So the host never needs to know what is still
 * running, and a handle stays right for the pool's life. Beside that range are the areas of area.h.
 */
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

    pthread_mutex_t mutex;       /* guards the rest */
    wmi_pool_metadata *metadata; /* NULL until the first launch */
    wmi_mapping mapping;         /* the slots, unless they are in the caller's memory */
    wmi_pool_memory memory;
    wmi_stream_share streams[WMI_POOL_STREAMS];
    unsigned streams_seen;
    uint32_t handles_made;
};

/* What one launch asks of a pool. */
typedef struct wmi_need {
    size_t slot_bytes;
    size_t slots;           /* the most that it can use; 0 if it leases none */
    size_t resident_blocks; /* the most that any grid of its kernel could */
    bool numbered;          /* a slot's number must mean the same on every stream */
    wmi_area_size area;
} wmi_need;

/* wm_pool_create for `call`. wmi_pool_release undoes it, and each wmi_pool_retain. */
wm_status wmi_pool_create(const char *call, wm_pool **pool, size_t budget,
                          const wm_pool_options *given);
void wmi_pool_retain(wm_pool *pool);
wm_status wmi_pool_release(const char *call, wm_pool *pool);

/* The rest need the pool's mutex held, and all but the first its device current. */

/* How many slots the launch would get: 0 if not one fits. It can only fall as areas are made. */
size_t wmi_pool_count_slots(const wm_pool *pool, const wmi_need *need);

wm_status wmi_pool_allocate_metadata(const char *call, wm_pool *pool);

/* Finds memory for the launch's slots, and says where they and their locks are. */
wm_status wmi_pool_grant_slots(const char *call, wm_pool *pool, const wmi_need *need,
                               cudaStream_t stream, wmi_scratch *scratch);

#endif
