/* How a test steers the simulator. docs/internals/simulator.md says what it cannot show. */
#ifndef WORKMEM_SIM_H
#define WORKMEM_SIM_H

#include "cuda_runtime_api.h"

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Finishes all work, restores the default shape and the kernels' attributes, makes device 0 current
 * and starts the schedule that `seed` names. A program starts from $WM_SEED, or else 1. */
void sim_reset(unsigned seed);

/* Both devices have this shape. The default is an H100 with 4 SMs and 8 GiB. */
typedef struct sim_shape {
    int compute_capability; /* 90 for sm_90; only reported */
    int sm_count;           /* at most 256 */
    int threads_per_sm, blocks_per_sm;
    int shared_per_sm, shared_per_block_optin, shared_reserved_per_block;
    int resident_blocks; /* if not 0, this many blocks run at once, whatever the occupancy */
    size_t memory_bytes;
    int driver_version;     /* 12020 for CUDA 12.2: asking it for a newer call fails */
    bool free_waits;        /* whether cudaFree waits for the device, which CUDA does not promise */
    bool virtual_memory;    /* whether the cuMem calls are supported */
    size_t map_granularity; /* of those calls; a multiple of the host's page */
    bool whole_warps;       /* never split a converged warp, nor stall one of its threads */
    unsigned long long spin_limit; /* steps with no thread finishing that count as a hang */
} sim_shape;

/* Change it in place, while no kernel is queued: `sim_device_shape()->sm_count = 1`. */
sim_shape *sim_device_shape(void);

/* Makes the `nth` CUDA call from now fail, once; 0 cancels. Calls that only release something, or
 * that cannot fail on a GPU, are not counted. sim_failed_call names the call that was made to fail,
 * and is NULL until then. */
void sim_fail_call(unsigned nth);
const char *sim_failed_call(void);

/* While stalled, cuMemCreate does not return, and kernels run on without the host's answers, as
 * under compute-sanitizer. */
void sim_stall_driver(bool stalled);

/* What has been acquired and not yet released. Compare two censuses with memcmp. */
typedef struct sim_census {
    size_t device_bytes; /* allocations and physical handles, on both devices */
    size_t allocations;  /* device, managed and pinned */
    size_t reservations, handles, mappings;
    size_t streams, events, graphs;
} sim_census;

sim_census sim_take_census(void);

/* Tells the simulator what nvcc would know: a kernel's bytes of static shared memory. */
void sim_set_static_shared(const void *kernel, size_t bytes);

#ifdef __cplusplus
}
#endif

#endif
