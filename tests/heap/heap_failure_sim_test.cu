/* What only the simulator can arrange for the heap's host code: each CUDA call failing in turn, a
 * device without virtual memory, and a second device. */
#include "../support/each_fault.h"
#include "heap_support.cuh"

#include <initializer_list>

static wm_status (*create)(wm_heap **, size_t, const wm_heap_options *);

/* The status of a call that is meant to find something, as WM_OK once it has. */
static wm_status finding(wm_status status, wm_status expected) {
    assert_int_not_equal(status, WM_OK);
    return status == expected ? WM_OK : status;
}

static void use_fixed_heap(void) {
    wm_heap *heap;
    wm_heap_stats stats = WM_HEAP_STATS_INIT;
    assert_survives(wm_heap_create(&heap, MiB, NULL), "wm_heap_create");
    static held allocations[2];
    static const size_t sizes[] = {100, 2 * MiB};
    LAUNCH(take, 1, 2, wm_heap_get_ref(heap), &allocations[0], 2u, sizes, 2u);

    assert_cuda(cudaSetDevice(1));
    assert_survives(finding(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY), "wm_heap_check");
    assert_int_equal(failures_of(heap).requests, 1);
    assert_int_equal(failures_of(heap).largest_bytes, 2 * MiB);
    assert_cuda(cudaSetDevice(0));
    assert_survives(finding(wm_heap_check_leaks(heap, 0), WM_ERROR_MISUSE), "wm_heap_check_leaks");
    assert_survives(wm_heap_get_stats(heap, &stats, 0), "wm_heap_get_stats");
    assert_int_equal(stats.in_use_bytes, 112);
    assert_survives(wm_heap_dump(heap, "/dev/null", 0), "wm_heap_dump");
    assert_survives(wm_heap_validate(heap, 0), "wm_heap_validate");
    assert_survives(wm_heap_reset(heap, 0), "wm_heap_reset");
    assert_int_equal(stats_of(heap).allocations, 0);
    assert_ends(wm_heap_destroy(heap), "wm_heap_destroy");
}

static void use_callers_memory(void) {
    wm_heap *heap;
    wm_heap_options options = WM_HEAP_OPTIONS_INIT;
    assert_cuda(cudaMalloc(&options.memory, MiB));
    assert_survives(create(&heap, MiB, &options), "wm_heap_create");
    assert_survives(wm_heap_reset(heap, 0), "wm_heap_reset");
    assert_survives(wm_heap_check(heap, 0), "wm_heap_check");
    assert_ends(wm_heap_destroy(heap), "wm_heap_destroy");
    assert_cuda(cudaFree(options.memory));
}

/* A failed growth or trim is not made again, so that what follows meets whatever it left. */
static void grow_and_trim(void) {
    wm_heap *heap;
    const wm_heap_options options = heap_options(NULL, 8 * MiB);
    assert_survives(create(&heap, 2 * MiB, &options), "wm_heap_create");
    const size_t at_first = sim_take_census().device_bytes;
    assert_ends(wm_heap_grow(heap, 6 * MiB, 0), "wm_heap_grow");
    assert_int_equal(sim_take_census().device_bytes - at_first,
                     stats_of(heap).capacity_bytes - 2 * MiB);
    assert_ends(wm_heap_trim(heap, 0), "wm_heap_trim");
    assert_ok(wm_heap_validate(heap, 0));
    assert_ok(wm_heap_grow(heap, 4 * MiB, 0));
    assert_ok(wm_heap_check(heap, 0));
    assert_ok(wm_heap_trim(heap, 0));
    assert_int_equal(sim_take_census().device_bytes, at_first);
    assert_ends(wm_heap_destroy(heap), "wm_heap_destroy");
}

/* After a failed trim the heap can end inside one of the pieces that it was mapped in. */
static void regrow_into_a_mapped_piece(void) {
    wm_heap *heap = new_heap(32 * MiB, 64 * MiB);
    static held allocation;
    static const size_t size = 34 * MiB;
    assert_ok(wm_heap_grow(heap, 38 * MiB, 0));
    assert_ends(wm_heap_trim(heap, 0), "wm_heap_trim");
    assert_ok(wm_heap_grow(heap, size, 0));
    LAUNCH(take, 1, 1, wm_heap_get_ref(heap), &allocation, 1u, &size, 1u);
    assert_ok(wm_heap_trim(heap, 0));
    assert_ok(wm_heap_grow(heap, 40 * MiB, 0));
    assert_int_equal(stats_of(heap).in_use_bytes, size);
    assert_ok(wm_heap_destroy(heap));
}

static void a_heap_survives_each_failure(void) {
    assert_true(with_each_fault(use_fixed_heap) >= 35);
    assert_true(with_each_fault(regrow_into_a_mapped_piece) >= 10);
    for (const auto either : {wm_heap_create, wmi_heap_create_checked}) {
        create = either;
        assert_true(with_each_fault(use_callers_memory) >= 10);
        assert_true(with_each_fault(grow_and_trim) >= 35);
    }
}

static void growth_needs_virtual_memory(void) {
    sim_device_shape()->virtual_memory = false;
    const sim_census before = sim_take_census();
    wm_heap *heap;
    const wm_heap_options options = heap_options(NULL, 8 * MiB);
    assert_fails(wm_heap_create(&heap, 2 * MiB, &options), WM_ERROR_UNSUPPORTED,
                 "leave options.max_bytes at 0");
    const sim_census after = sim_take_census();
    assert_memory_equal(&after, &before, sizeof after);
    destroy_empty(new_heap(8 * MiB));
}

static void memory_of_another_device_is_refused(void) {
    wm_heap *heap;
    const wm_heap_options options = heap_options(DEVICE_ARRAY(char, MiB), 0);
    assert_cuda(cudaSetDevice(1));
    assert_fails(wm_heap_create(&heap, MiB, &options), WM_ERROR_ARGUMENT, "current device, 1");
}

TEST_MAIN(TEST_ONCE(a_heap_survives_each_failure), TEST_ONCE(growth_needs_virtual_memory),
          TEST_ONCE(memory_of_another_device_is_refused))
