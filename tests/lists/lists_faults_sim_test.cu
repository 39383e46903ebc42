/* Each CUDA call that the lists make fails in turn: the error names the call, and nothing leaks. */
#include "../support/each_fault.h"
#include "lists_support.cuh"

static __global__ void push_pairs(wm_lists_ref lists) {
    wm_lists_push(lists, threadIdx.x % 2, make_int2(1, (int)threadIdx.x));
}

static void a_life(void) {
    wm_heap *heap;
    wm_lists *lists;
    int2 *values;
    int *offsets;
    wm_lists_stats stats = WM_LISTS_STATS_INIT;
    wm_csr_options options = WM_CSR_OPTIONS_INIT;
    options.sort = WM_SORT_SIGNED;
    options.key_bytes = sizeof(int);
    assert_ok(wm_heap_create(&heap, 1 << 20, NULL));
    assert_cuda(cudaMalloc(&offsets, 3 * sizeof *offsets));
    assert_cuda(cudaMalloc(&values, 16 * sizeof *values));

    assert_survives(wm_lists_create(&lists, heap, 2, sizeof(int2), NULL), "wm_lists_create");
    LAUNCH(push_pairs, 1, 16, wm_lists_get_ref(lists));
    assert_survives(wm_lists_get_stats(lists, &stats, 0), "wm_lists_get_stats");
    assert_int_equal(stats.items, 16);
    assert_survives(wm_lists_to_csr(lists, offsets, 4, values, 16, &options, 0), "wm_lists_to_csr");
    assert_survives(wm_lists_check(lists, 0), "wm_lists_check");
    assert_int_equal(HOST_COPY(int2, values, 16)[9].y, 3);
    assert_survives(wm_lists_reset(lists, 0), "wm_lists_reset");
    assert_survives(wm_heap_reset(heap, 0), "wm_heap_reset");
    assert_ends(wm_lists_destroy(lists), "wm_lists_destroy");

    assert_ok(wm_heap_destroy(heap));
    assert_cuda(cudaFree(offsets));
    assert_cuda(cudaFree(values));
}

static void every_failure_is_named_and_leaks_nothing(void) {
    assert_true(with_each_fault(a_life) > 40);
}

TEST_MAIN(TEST_ONCE(every_failure_is_named_and_leaks_nothing))
