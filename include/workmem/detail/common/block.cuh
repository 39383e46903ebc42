/* The live threads of a block: those that have not exited.
 *
 * Their barrier is __syncthreads(), which neither waits for nor counts exited threads, and which
 * reconverges each warp. PTX's unaligned barrier.sync leaves a warp diverged after a wait loop:
 * accesses no longer coalesce, and on sm_90 with CUDA 13.0 a lane was seen to miss barriers. */
#ifndef WORKMEM_DETAIL_COMMON_BLOCK_CUH
#define WORKMEM_DETAIL_COMMON_BLOCK_CUH

#include "lanes.cuh"

WMI_DEVICE wmi_u32 wmi_thread_in_block(void) {
    return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
}

WMI_DEVICE wmi_u32 wmi_threads_in_block(void) {
    return blockDim.x * blockDim.y * blockDim.z;
}

WMI_DEVICE wmi_u64 wmi_block_in_grid(void) {
    return blockIdx.x + (wmi_u64)gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
}

WMI_DEVICE wmi_u64 wmi_blocks_in_grid(void) {
    return (wmi_u64)gridDim.x * gridDim.y * gridDim.z;
}

/* Ranks are 0 to size - 1, with no gaps. */
struct wmi_live_threads {
    wmi_u32 rank, size;
};

/* A barrier that also numbers its threads. Any thread may have returned, thread 0 included. It uses
 * no shared memory, which starts uninitialised and would need an elected thread to clear it. */
WMI_DEVICE wmi_live_threads wmi_count_live_threads(void) {
    /* Recomputed behind optimisation barriers. Otherwise the thread number would stay in a register
     * from the first call in a kernel to the last. */
    const wmi_u32 row = wmi_opaque(threadIdx.y) + blockDim.y * wmi_opaque(threadIdx.z);
    const wmi_u32 thread = wmi_opaque(threadIdx.x) + blockDim.x * row;
    const wmi_u32 threads = wmi_threads_in_block();
    wmi_live_threads live = {thread, (wmi_u32)__syncthreads_count(true)};
    if (live.size == threads)
        return live;
    live.rank = wmi_rank_in(__ballot_sync(~0u, true));
    for (wmi_u32 first = 32; first < threads; first += 32) {
        const wmi_u32 before = __syncthreads_count(thread < first);
        if (thread / 32 == first / 32)
            live.rank += before;
    }
    return live;
}

/* Sets bytes [from, to) of `memory` to `byte`. The address and both bounds are multiples of 16. */
template <class Size>
WMI_DEVICE void wmi_block_fill(wmi_live_threads live, char *memory, Size from, Size to,
                               unsigned char byte) {
    const wmi_u32 word = byte * 0x01010101u;
    WMI_ASSERT(((size_t)memory | from | to) % 16 == 0);
    WMI_NO_UNROLL
    for (Size at = from + live.rank * 16; at < to; at += live.size * 16)
        *(uint4 *)(memory + at) = uint4{word, word, word, word};
}

#endif
