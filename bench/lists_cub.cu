#include "bench.h"
#include "lists_cub.h"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#if __has_include(<cub/device/device_merge.cuh>)
#include <cub/device/device_merge.cuh>
#define HAS_MERGE
#endif

static void *scratch;

template <class Call>
static void with_scratch(Call call) {
    size_t bytes = 1 << 30;
    if (!scratch)
        BENCH_CUDA(cudaMalloc(&scratch, bytes));
    BENCH_CUDA(call(bytes));
}

void release_cub_scratch() {
    BENCH_CUDA(cudaFree(scratch));
    scratch = nullptr;
}

void exclusive_sum(const unsigned *counts, unsigned *offsets, int count) {
    with_scratch([=](size_t &bytes) {
        return cub::DeviceScan::ExclusiveSum(scratch, bytes, counts, offsets, count);
    });
}

void sort_pairs(pairs from, pairs to, int count, int key_bits) {
    with_scratch([=](size_t &bytes) {
        return cub::DeviceRadixSort::SortPairs(scratch, bytes, from.keys, to.keys, from.values,
                                               to.values, count, 0, key_bits);
    });
}

#ifdef HAS_MERGE
bool merge_pairs(pairs a, int a_count, pairs b, int b_count, pairs to) {
    with_scratch([=](size_t &bytes) {
        return cub::DeviceMerge::MergePairs(scratch, bytes, a.keys, a.values, a_count, b.keys,
                                            b.values, b_count, to.keys, to.values);
    });
    return true;
}
#else
bool merge_pairs(pairs, int, pairs, int, pairs) {
    return false;
}
#endif
