/* What the lists/ cases share. Each is timed from the producer to CSR in device memory. Every
 * variant has its output and its scratch already, and each result is compared with the first
 * rival's.
 *
 *     workmem              wm_heap_reset, the producer and the export, on a warm heap with no size
 *     workmem-lists-reset  the same with wm_lists_reset, which frees each segment
 *     workmem-sorted       the same as workmem, and each list is sorted
 *     workmem-no-export    the reset and the producer alone */
#ifndef WORKMEM_BENCH_LISTS_RACE_CUH
#define WORKMEM_BENCH_LISTS_RACE_CUH

#include "bench.h"
#include "lists_cub.h"

#include <workmem/lists.cuh>

#include <functional>
#include <vector>

namespace {

enum { BLOCK = 256, RUNS = 7 };

__device__ unsigned thread_number() {
    return blockIdx.x * BLOCK + threadIdx.x;
}

inline unsigned blocks_for(size_t threads) {
    return (unsigned)((threads + BLOCK - 1) / BLOCK);
}

__device__ unsigned scramble(unsigned x) {
    x = (x ^ x >> 16) * 0x7feb352du;
    x = (x ^ x >> 15) * 0x846ca68bu;
    return x ^ x >> 16;
}

__global__ void search_offsets(const unsigned *sorted_keys, unsigned count, unsigned lists,
                               unsigned *offsets) {
    unsigned low = 0, high = count;
    while (low < high) {
        const unsigned middle = (low + high) / 2;
        if (sorted_keys[middle] < thread_number())
            low = middle + 1;
        else
            high = middle;
    }
    if (thread_number() <= lists)
        offsets[thread_number()] = low;
}

/* A warp for each list. An item's place counts only if `ordered`. */
__global__ void hash_csr(const unsigned *offsets, const unsigned *values, bool ordered,
                         unsigned long long *hash) {
    const unsigned list = thread_number() / 32;
    unsigned long long sum = 0;
    for (unsigned k = offsets[list] + threadIdx.x % 32; k < offsets[list + 1]; k += 32)
        sum += scramble(values[k] ^ scramble(ordered ? k : 0) ^ scramble(~list));
    if (sum)
        atomicAdd(hash + blockIdx.x % BLOCK, sum);
}

typedef std::function<void(const wm_lists_ref &)> producer;

/* One case: its memory, and the timing and checking of its variants. */
struct race {
    const char *name;
    unsigned lists;
    size_t capacity;
    bool ordered;
    std::vector<void *> owned = {};
    unsigned *counts = array<unsigned>(lists + 1), *offsets = array<unsigned>(lists + 1);
    unsigned *values = array<unsigned>(capacity);
    unsigned long long *hashes = array<unsigned long long>(BLOCK), expected = 0;

    ~race() {
        for (void *memory : owned)
            BENCH_CUDA(cudaFree(memory));
        release_cub_scratch();
    }

    template <class T>
    T *array(size_t count) {
        owned.push_back(bench_zeroed<T>(count));
        return (T *)owned.back();
    }

    pairs pair_arrays(size_t count) {
        return {array<unsigned>(count), array<unsigned>(count)};
    }

    /* The first result is the one that the others must equal. It then wipes the output. */
    void check(const char *variant) {
        unsigned long long parts[BLOCK], hash = 0;
        BENCH_CUDA(cudaMemset(hashes, 0, sizeof parts));
        hash_csr<<<lists / (BLOCK / 32), BLOCK>>>(offsets, values, ordered, hashes);
        BENCH_CUDA(cudaMemcpy(parts, hashes, sizeof parts, cudaMemcpyDeviceToHost));
        for (unsigned long long part : parts)
            hash += part;
        expected = expected ? expected : hash;
        bench_require(hash != 0 && hash == expected, "%s, %s: wrong result", name, variant);
        BENCH_CUDA(cudaMemset(offsets, 0, (lists + 1) * sizeof *offsets));
        BENCH_CUDA(cudaMemset(values, 0, capacity * sizeof *values));
    }

    /* A variant that is not wanted still runs once, to be compared. */
    template <class Work>
    void time(const char *variant, Work work) {
        if (bench_variant_wanted(variant))
            bench_row(name, variant, bench_median_us(RUNS, work), "us");
        else
            work();
    }

    template <class Work>
    void rival(const char *variant, Work work) {
        time(variant, work);
        check(variant);
    }

    /* `other`, if given, is a second producer of the same lists. */
    void workmem(bool with_export, const producer &produce, const char *other_name = nullptr,
                 const producer &other = {}) {
        wm_heap *heap;
        wm_lists *made;
        BENCH_OK(wm_heap_create_auto(&heap, nullptr));
        BENCH_OK(wm_lists_create(&made, heap, lists, sizeof(unsigned), nullptr));
        const wm_lists_ref ref = wm_lists_get_ref(made);
        const auto to_csr = [&](wm_sort sort) {
            wm_csr_options options = WM_CSR_OPTIONS_INIT;
            options.sort = sort;
            BENCH_OK(
                wm_lists_to_csr(made, offsets, sizeof *offsets, values, capacity, &options, 0));
        };
        const auto variant = [&](const char *called, const producer &fill, bool by_heap,
                                 bool exports, wm_sort sort) {
            time(called, [&] {
                BENCH_OK(by_heap ? wm_heap_reset(heap, 0) : wm_lists_reset(made, 0));
                fill(ref);
                if (exports)
                    to_csr(sort);
            });
            if (!exports)
                to_csr(sort);
            BENCH_OK(wm_lists_check(made, 0));
            check(called);
        };
        if (other)
            variant(other_name, other, true, true, WM_SORT_NONE);
        variant("workmem", produce, true, with_export, WM_SORT_NONE);
        variant("workmem-lists-reset", produce, false, with_export, WM_SORT_NONE);
        if (with_export) {
            variant("workmem-sorted", produce, true, true, WM_SORT_UNSIGNED);
            variant("workmem-no-export", produce, true, false, WM_SORT_NONE);
        }

        wm_lists_stats held = WM_LISTS_STATS_INIT;
        wm_heap_stats taken = WM_HEAP_STATS_INIT;
        BENCH_OK(wm_lists_get_stats(made, &held, 0));
        BENCH_OK(wm_heap_get_stats(heap, &taken, 0));
        const size_t item_bytes = held.items * sizeof(unsigned);
        bench_row(name, "items", (double)item_bytes / (1 << 20), "MiB");
        bench_row(name, "workmem-heap-in-use", (double)taken.in_use_bytes / (1 << 20), "MiB");
        BENCH_OK(wm_lists_destroy(made));
        BENCH_OK(wm_heap_destroy(heap));
    }
};

} // namespace

#endif
