/* Threads of one block that share a job. */
#ifndef WORKMEM_DETAIL_REDUCE_GROUP_CUH
#define WORKMEM_DETAIL_REDUCE_GROUP_CUH

#include "../common/back_off.cuh"
#include "../common/block.cuh"
#include "../workspace/reduction_layout.h"

/* All of the block's live threads; or `lanes` of one warp; or, with `arrivals`, several such parts.
 * Those cannot use the hardware's barrier, which would pair with the user's own. */
struct wmi_group : wmi_live_threads {
    wmi_u32 lanes;
    wmi_u32 *arrivals =
        nullptr; /* in shared memory: `size` for each barrier that has been passed */

    /* The barrier for several parts. Gives the number of threads that arrived before this part. */
    __device__ __forceinline__ wmi_u32 meet() const {
        wmi_u32 before = 0;
        __syncwarp(lanes);
        if (wmi_rank_in(lanes) == 0) {
            wmi_block_fence(); /* a release, for the other parts' acquire below */
            before = atomicAdd(arrivals, wmi_bit_count(lanes));
            const wmi_u32 all = (before / size + 1) * size;
            /* Ends: every part is running, and comes here. */
            for (wmi_u32 sleep = 32; atomicOr(arrivals, 0) < all;)
                wmi_back_off(sleep);
            wmi_block_fence();
        }
        __syncwarp(lanes);
        return __shfl_sync(lanes, before, (int)wmi_lowest_bit(lanes));
    }

    __device__ __forceinline__ void sync() const {
        if (!lanes)
            __syncthreads();
        else if (arrivals)
            meet();
        else
            __syncwarp(lanes);
    }

    /* Runs `job` in one thread, once all have arrived, and gives its answer to all. */
    template <class Job>
    __device__ __forceinline__ wmi_u32 run_in_leader(wmi_block_record *block_record,
                                                     Job job) const {
        sync();
        if (rank == 0)
            block_record->broadcast = job();
        sync();
        return block_record->broadcast;
    }
};

#endif
