/* Lanes of one warp in a cache's queue, with another block in the part of all their rivals. */
#include "heap_support.cuh"

enum { LANES = 2 };
static const wmi_u64 ONE_TAKEN = 1ull << WMI_TAKEN_SHIFT;

/* The rivals unlock the cache with no slots. When one lane has locked it again they queue behind
 * that, so that to a lane that has not looked meanwhile it seems never to have been unlocked. */
static __global__ void queue_twice(wm_heap_ref heap, held *allocations) {
    if (blockIdx.x == 0) {
        allocations[threadIdx.x] = stamp(wm_malloc(heap, 16), 16, threadIdx.x);
    } else if (threadIdx.x == 0) {
        for (int polls = 0; polls < 100; polls++)
            __nanosleep(100);
        atomicExch(heap.caches, 0ull);
        for (int polls = 0; polls < 100; polls++)
            atomicCAS(heap.caches, ONE_TAKEN, 100 * ONE_TAKEN);
    }
}

static void no_lane_locks_a_cache_that_its_warp_still_waits_for(void) {
    wm_heap *heap = new_heap(MiB);
    const wm_heap_ref ref = wm_heap_get_ref(heap);
    for (wmi_u32 replica = 0; replica < WMI_REPLICAS; replica++) {
        wmi_u32 &entry = ref.class_tables[(size_t)replica * WMI_CLASS_TABLE_WORDS];
        entry = wmi_entry_with_shard_bits(entry, 0);
    }
    *ref.caches = ONE_TAKEN;
    held *allocations = DEVICE_ARRAY(held, LANES);
    LAUNCH(queue_twice, 2, LANES, ref, allocations);
    assert_int_equal(count_disjoint(heap, allocations, LANES), LANES);
    give_all(heap, allocations, LANES);
    destroy_empty(heap);
}

TEST_MAIN(TEST_SEEDS(no_lane_locks_a_cache_that_its_warp_still_waits_for, 200))
