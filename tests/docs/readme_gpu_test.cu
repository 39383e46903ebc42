/* The README's lines, compiled and run. */
#include "../support/test.h"

#include <stdio.h>

#include <workmem/workmem.cuh>

__global__ void make_lists(wm_heap_ref heap, const int *lengths, float **lists) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    lists[i] = (float *)wm_malloc(heap, lengths[i] * sizeof(float)); /* any later kernel may free */
}

static void every_thread_gets_a_list(void) {
    enum { LISTS = 64 * 256 };
    int *lengths = DEVICE_ARRAY(int, LISTS);
    float **lists = DEVICE_ARRAY(float *, LISTS);

    wm_heap *heap;
    wm_heap_create(&heap, 1 << 30, NULL);
    make_lists<<<64, 256>>>(wm_heap_get_ref(heap), lengths, lists);
    if (wm_heap_check(heap, 0) != WM_OK)
        puts(wm_last_error()); /* how many requests failed, for how much, and what size to try */

    wm_heap_stats stats = WM_HEAP_STATS_INIT;
    assert_ok(wm_heap_get_stats(heap, &stats, 0));
    assert_int_equal(stats.allocations, LISTS);
    assert_ok(wm_heap_validate(heap, 0));
    assert_ok(wm_heap_destroy(heap));
}

TEST_MAIN(TEST(every_thread_gets_a_list))
