/* The allocators that the heap cases race. Each is a handle that kernels take by value. */
#ifndef WORKMEM_BENCH_HEAP_RIVALS_CUH
#define WORKMEM_BENCH_HEAP_RIVALS_CUH

#include "bench.h"

#include <workmem/heap.cuh>

struct plain_allocator {
    static constexpr bool keeps_contents = true; /* and so is checked */
    static constexpr bool can_fill = true;       /* it refuses when full, in good time */
    static constexpr bool is_slow = false;       /* seconds a run, so each case runs once */
    void close() const {}
};

struct workmem_allocator : plain_allocator {
    static constexpr const char *name = "workmem";
    wm_heap_ref ref;
    wm_heap *heap;

    void open(size_t bytes) {
        BENCH_OK(wm_heap_create(&heap, bytes, NULL));
        ref = wm_heap_get_ref(heap);
    }
    void close() const {
        BENCH_OK(wm_heap_validate(heap, 0));
        bench_require(wm_heap_check(heap, 0) != WM_ERROR_MISUSE, "%s", wm_last_error());
        BENCH_OK(wm_heap_destroy(heap));
    }
    __device__ void *take(size_t bytes) const {
        return wm_malloc(ref, bytes);
    }
    __device__ void give(void *memory) const {
        wm_free(ref, memory);
    }
};

struct builtin_allocator : plain_allocator {
    static constexpr const char *name = "built-in";
    static constexpr bool can_fill = false, is_slow = true;

    static void open(size_t) {
        bench_reserve_builtin_heap();
    }
    __device__ static void *take(size_t bytes) {
        return malloc(bytes);
    }
    __device__ static void give(void *memory) {
        free(memory);
    }
};

/* The limit: one add for a warp's call, on a counter of its SM, and no metadata. Its addresses wrap
 * round within 64 MiB an SM, so only its times mean anything. */
struct floor_allocator : plain_allocator {
    static constexpr const char *name = "floor";
    static constexpr bool keeps_contents = false, can_fill = false;
    static constexpr size_t shares = 256, share_bytes = 64 << 20;
    char *base;
    wmi_line *counters;

    void open(size_t) {
        BENCH_CUDA(cudaMalloc(&base, (shares + 1) * share_bytes));
        BENCH_CUDA(cudaMalloc(&counters, shares * sizeof *counters));
        BENCH_CUDA(cudaMemset(counters, 0, shares * sizeof *counters));
    }
    void close() const {
        BENCH_CUDA(cudaFree(base));
        BENCH_CUDA(cudaFree(counters));
    }
    __device__ void *take(size_t bytes) const {
        const unsigned lanes = wmi_active_lanes(), sm = wmi_sm_hint() % shares;
#if __CUDA_ARCH__ >= 800
        const unsigned each = (__reduce_max_sync(lanes, (unsigned)bytes) + 15) & ~15u;
#else
        const unsigned each = (wmi_or_across(lanes, (unsigned)bytes) + 15) & ~15u;
#endif
        unsigned at = 0;
        if (wmi_rank_in(lanes) == 0)
            at = atomicAdd(&counters[sm].word, each * wmi_bit_count(lanes));
        at = __shfl_sync(lanes, at, (int)wmi_lowest_bit(lanes)) + each * wmi_rank_in(lanes);
        return base + sm * share_bytes + at % share_bytes;
    }
    __device__ void give(void *) const {
        if (wmi_rank_in(wmi_active_lanes()) == 0)
            atomicAdd(counters[wmi_sm_hint() % shares].padding, 1u);
    }
};

/* Any other allocator, through a header of the user's: docs/benchmarks.md. */
#ifdef WM_BENCH_PEER
#include WM_BENCH_PEER

struct peer_allocator : plain_allocator {
    static constexpr const char *name = HEAP_NAME;

    static void open(size_t bytes) {
        heap_init(bytes);
        BENCH_CUDA(cudaDeviceSynchronize());
    }
    static void close() {
        heap_destroy();
    }
    __device__ static void *take(size_t bytes) {
        return heap_malloc(bytes);
    }
    __device__ static void give(void *memory) {
        heap_free(memory);
    }
};
#endif

#endif
