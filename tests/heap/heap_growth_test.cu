/* A heap with no size: growth racing with allocation, and every way in which growth can fail. */
#include "../support/growth.h"
#include "heap_support.cuh"
#ifdef WM_SIMULATOR
#include "../support/each_fault.h"
#endif

#include <initializer_list>

/* A launch asks for some 100 MiB on the simulator, and 700 MiB on a GPU. */
enum { THREADS = SIZED(1 << 17, 256), SIZE_COUNT = 64 };

#ifdef WM_CHECKED
enum { RACE_SEEDS = 2 }; /* Poisoning every new page is slow. */
#else
enum { RACE_SEEDS = 20 };
#endif

static wm_heap *new_auto_heap(size_t max_bytes = 0) {
    wm_heap *heap;
    const wm_heap_options options = heap_options(nullptr, max_bytes);
    assert_ok(wm_heap_create_auto(&heap, &options));
    return heap;
}

/* Slabs of one page and of several, and runs. */
struct job {
    wm_heap *heap;
    held *allocations = DEVICE_ARRAY(held, THREADS);
    const size_t *sizes;
    size_t bytes = 0;

    explicit job(wm_heap *heap) : heap(heap) {
        size_t chosen[SIZE_COUNT];
        for (unsigned i = 0; i < SIZE_COUNT; i++) {
            chosen[i] = (size_t)(16 + mix(i + test_seed()) % 16) << i % SIZED(12, 18);
            bytes += chosen[i] * (THREADS / SIZE_COUNT);
        }
        sizes = on_device(chosen, SIZE_COUNT);
        cudaFuncAttributes loaded;
        assert_cuda(cudaFuncGetAttributes(&loaded, take));
    }

    void launch(cudaStream_t stream = 0) const {
        LAUNCH_ON(take, THREADS / 64, 64, 0, stream, wm_heap_get_ref(heap), allocations, THREADS,
                  sizes, SIZE_COUNT);
    }

    size_t granted() const {
        assert_cuda(cudaDeviceSynchronize());
        return count_disjoint(heap, allocations, THREADS);
    }

    void succeeds() const {
        launch();
        assert_ok(wm_heap_check(heap, 0));
        assert_int_equal(granted(), THREADS);
    }

    void release() const {
        give_all(heap, allocations, THREADS);
    }
};

static void one_launch_grows_it_from_a_few_mib(void) {
    const job one(new_auto_heap());
    assert_int_equal(stats_of(one.heap).capacity_bytes, 4 * MiB);
    one.succeeds();
    const wm_heap_stats stats = stats_of(one.heap);
    assert_in_range(stats.capacity_bytes, one.bytes, one.bytes * 3 / 2 + 100 * MiB);
    assert_in_range(stats.peak_bytes, one.bytes, stats.capacity_bytes);
    one.release();
    destroy_empty(one.heap);
}

static void two_heaps_grow_under_two_streams(void) {
    wm_heap *const heaps[] = {new_auto_heap(), new_auto_heap()};
    const job jobs[] = {job(heaps[0]), job(heaps[0]), job(heaps[1]), job(heaps[1])};
    const cudaStream_t streams[] = {new_stream(), new_stream()};
    for (int i = 0; i < 4; i++)
        jobs[i].launch(streams[i % 2]);
    for (const job &each : jobs)
        assert_int_equal(each.granted(), THREADS);
    for (const job &each : jobs)
        each.release();
    for (int i = 0; i < 2; i++) {
        destroy_empty(heaps[i]);
        assert_cuda(cudaStreamDestroy(streams[i]));
    }
}

static void a_graph_with_a_reset_works_at_any_size(void) {
    const job one(new_auto_heap());
    capture graphs[2];
    for (capture &graph : graphs) { /* one from before the heap has grown, and one from after */
        graph = begin_capture();
        assert_ok(wm_heap_reset(one.heap, graph.stream));
        one.launch(graph.stream);
        end_capture(graph);
        replay(graph);
    }
    for (int turn = 0; turn < 4; turn++) {
        replay(graphs[turn % 2]);
        assert_int_equal(one.granted(), THREADS);
        assert_int_equal(stats_of(one.heap).allocations, THREADS);
        one.release();
        if (turn > 0)
            assert_ok(wm_heap_trim(one.heap, 0));
    }
    for (const capture graph : graphs)
        destroy_capture(graph);
    destroy_empty(one.heap);
}

static void a_reset_keeps_the_memory_and_a_trim_gives_it_back(void) {
    const job one(new_auto_heap());
    const size_t available = free_on_the_card();
    for (int turn = 0; turn < 2; turn++) {
        one.launch();
        assert_ok(wm_heap_reset(one.heap, 0)); /* queued before the heap has grown */
        const wm_heap_stats stats = stats_of(one.heap);
        assert_true(stats.capacity_bytes >= one.bytes);
        assert_int_equal(stats.largest_free_bytes, stats.capacity_bytes);
        assert_ok(wm_heap_trim(one.heap, 0));
        assert_int_equal(stats_of(one.heap).capacity_bytes, 4 * MiB);
        assert_true(free_on_the_card() + SIZED(16, 0) * MiB >= available);
    }
    destroy_empty(one.heap);
}

static void free_pages_at_the_end_count_towards_a_run(void) {
    wm_heap *heap = new_auto_heap(128 * MiB);
    for (const size_t bytes : {90 * MiB, 127 * MiB}) {
        held *one = take_each(heap, 1, bytes);
        assert_ok(wm_heap_check(heap, 0));
        give_all(heap, one, 1);
    }
    destroy_empty(heap);
}

static void null_comes_at_max_bytes(void) {
    const job one(new_auto_heap(24 * MiB));
    take_each(one.heap, 1, 25 * MiB);
    assert_fails(wm_heap_check(one.heap, 0), WM_ERROR_NO_MEMORY, "cannot grow past 24.0 MiB");
    assert_int_equal(stats_of(one.heap).capacity_bytes, 4 * MiB);
    one.launch();
    assert_fails(wm_heap_check(one.heap, 0), WM_ERROR_NO_MEMORY, "cannot grow past 24.0 MiB");
    assert_int_equal(one.granted() + failures_of(one.heap).requests, THREADS);
    assert_int_equal(stats_of(one.heap).capacity_bytes, 24 * MiB);
    one.release();
    destroy_empty(one.heap);
}

static void the_card_runs_out_in_mid_kernel(void) {
    const job one(new_auto_heap());
    void *ballast = fill_the_card_but(40 * MiB);
    one.launch();
    assert_fails(wm_heap_check(one.heap, 0), WM_ERROR_NO_MEMORY, "the device is out of memory");
    assert_int_equal(one.granted() + failures_of(one.heap).requests, THREADS);
    assert_true(free_on_the_card() < SIZED(6, 8) * MiB);
    one.release();
    assert_cuda(cudaFree(ballast));
    one.succeeds();
    one.release();
    destroy_empty(one.heap);
}

static void a_request_too_large_for_the_card_fails_no_other(void) {
    wm_heap *heap = new_auto_heap();
    const size_t sizes[] = {512 * KiB, 1024 * MiB};
    held *allocations = DEVICE_ARRAY(held, 128);
    const size_t *on_card = on_device(sizes, 2);
    void *ballast = fill_the_card_but(512 * MiB);
    LAUNCH(take, 2, 64, wm_heap_get_ref(heap), allocations, 128u, on_card, 2u);
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, "64 requests failed");
    assert_true(stats_of(heap).capacity_bytes < 128 * MiB);
    assert_cuda(cudaFree(ballast));
    give_all(heap, allocations, 128);
    destroy_empty(heap);
}

static __global__ void take_both(wm_heap_ref heap, size_t first, size_t second, held *allocations) {
    allocations[0] = stamp(wm_malloc(heap, first), first, 0);
    allocations[1] = stamp(wm_malloc(heap, second), second, 1);
}

static void a_smaller_request_asks_again_after_a_refusal(void) {
    wm_heap *heap = new_auto_heap();
    held *allocations = DEVICE_ARRAY(held, 2);
    cudaFuncAttributes loaded;
    assert_cuda(cudaFuncGetAttributes(&loaded, take_both));
    void *ballast = fill_the_card_but(512 * MiB);
    LAUNCH(take_both, 1, 1, wm_heap_get_ref(heap), 1024 * MiB, 32 * MiB, allocations);
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, "1 request failed");
    assert_non_null(HOST_COPY(held, allocations, 2)[1].memory);
    assert_cuda(cudaFree(ballast));
    give_all(heap, allocations, 2);
    destroy_empty(heap);
}

/* They all fail at 4 MiB, and the next size has room for all. */
static void requests_that_fail_together_grow_it_once(void) {
    enum { COUNT = 4 };
    wm_heap *heap = new_auto_heap();
    held *first = take_alone(heap, 1, 5 * MiB / 2);
    held *allocations = take_each(heap, COUNT, 7 * MiB / 4);
    assert_int_equal(count_disjoint(heap, allocations, COUNT), COUNT);
    assert_int_equal(stats_of(heap).capacity_bytes, 16 * MiB);
    give_all(heap, allocations, COUNT);
    give_all(heap, first, 1);
    destroy_empty(heap);
}

/* A reset that was captured at 4 MiB leaves the rest mapped, so threads race to publish it with no
 * wait for the host to keep them apart. A piece that was prepared twice would stay in the count. */
static void pages_are_published_once_after_each_reset(void) {
    enum { COUNT = 64 };
    wm_heap *heap = new_auto_heap();
    const wmi_u32 *prepared = &wm_heap_get_ref(heap).counters->pages_prepared;
    capture reset = begin_capture();
    assert_ok(wm_heap_reset(heap, reset.stream));
    end_capture(reset);
    for (int turn = 0; turn < 20; turn++) {
        assert_int_equal(count_disjoint(heap, take_each(heap, COUNT, MiB), COUNT), COUNT);
        assert_ok(wm_heap_validate(heap, 0));
        assert_int_equal(*HOST_COPY(wmi_u32, prepared, 1), 0);
        replay(reset);
    }
    destroy_capture(reset);
    destroy_empty(heap);
}

static void a_silent_host_ends_in_null(void) {
    if (!in_own_process(__func__))
        return;
    const job one(new_auto_heap()), two(one.heap);
    while_the_host_is_silent([&] {
        one.launch();
        two.launch(); /* It has no time to wait as well. */
    });
    assert_fails(wm_heap_check(one.heap, 0), WM_ERROR_NO_MEMORY, "the host did not answer");
    one.release();
    two.release();
    one.succeeds();
    one.release();
    destroy_empty(one.heap);
}

static void the_host_can_grow_it_beforehand(void) {
    const job one(new_auto_heap());
    assert_ok(wm_heap_grow(one.heap, 20 * MiB, 0));
    assert_int_equal(stats_of(one.heap).capacity_bytes, 20 * MiB);
    one.succeeds();
    const size_t grown = stats_of(one.heap).capacity_bytes;
    assert_ok(wm_heap_grow(one.heap, grown + 2 * MiB, 0));
    assert_true(stats_of(one.heap).capacity_bytes >= grown + 2 * MiB);
    assert_int_equal(one.granted(), THREADS);
    one.release();
    destroy_empty(one.heap);
}

static void destroy_waits_for_a_kernel_that_is_growing_it(void) {
    const job one(new_auto_heap());
    one.launch();
    assert_ok(wm_heap_destroy(one.heap));
    const held *allocations = HOST_COPY(held, one.allocations, THREADS);
    for (unsigned i = 0; i < THREADS; i++)
        assert_non_null(allocations[i].memory);
}

static void bad_options_are_named(void) {
    wm_heap *heap;
    wm_heap_options options = heap_options(nullptr, KiB);
    assert_fails(wm_heap_create_auto(nullptr, nullptr), WM_ERROR_ARGUMENT, "wm_heap_create_auto");
    assert_fails(wm_heap_create_auto(&heap, &options), WM_ERROR_ARGUMENT, "options.max_bytes");
    options = heap_options(DEVICE_ARRAY(char, MiB), 0);
    assert_fails(wm_heap_create_auto(&heap, &options), WM_ERROR_ARGUMENT, "cannot grow");
    assert_null(heap);
    destroy_empty(new_auto_heap(MiB));
    destroy_empty(new_auto_heap(SIZE_MAX));
}

#ifdef WM_SIMULATOR
static void driver_faults_are_named_and_leak_nothing(void) {
    sim_device_shape()->memory_bytes = 64 * MiB;
    const unsigned faults = with_each_fault([] {
        wm_heap *heap;
        assert_survives(wm_heap_create_auto(&heap, nullptr), "wm_heap_create_auto");
        assert_survives(wm_heap_grow(heap, 8 * MiB, 0), "wm_heap_grow");
        assert_survives(wm_heap_reset(heap, 0), "wm_heap_reset");
        assert_survives(wm_heap_trim(heap, 0), "wm_heap_trim");
        assert_int_equal(stats_of(heap).capacity_bytes, 4 * MiB);
        assert_ends(wm_heap_destroy(heap), "wm_heap_destroy");
    });
    assert_true(faults >= 30);
}
#else
static void driver_faults_are_named_and_leak_nothing(void) {
    test_skip("only the simulator's driver can be made to fail");
}
#endif

static void its_slabs_are_short_and_waste_an_eighth_at_most(void) {
    wm_heap *heap = new_auto_heap(2048 * MiB);
    const wm_heap_ref ref = wm_heap_get_ref(heap);
    const wmi_u32 *entries = HOST_COPY(wmi_u32, ref.class_tables, ref.classes);
    for (wmi_u32 i = 0; i < ref.classes; i++) {
        const size_t slab_bytes = (size_t)wmi_entry_pages(entries[i]) * ref.page_bytes;
        const size_t used = (size_t)wmi_entry_slots(entries[i]) * wmi_class_bytes(i);
        assert_in_range(used, slab_bytes / 8 * 7, slab_bytes);
        if (wmi_class_bytes(i) <= ref.page_bytes / 4)
            assert_in_range(wmi_entry_pages(entries[i]), 1, 2);
    }
    assert_ok(wm_heap_destroy(heap));
}

static __global__ void use_untested(wm_heap_ref heap, size_t bytes, bool crash) {
    volatile char *memory = (char *)wm_malloc(heap, bytes);
    if (crash)
        *memory = 1;
}

static void a_shortage_is_told_after_a_crash(void) {
    if (!in_own_process(__func__))
        return;
    wm_heap *heap = new_auto_heap(8 * MiB);
    LAUNCH(use_untested, 1, 1, wm_heap_get_ref(heap), 20 * MiB, false);
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, "1 request failed");
#ifdef WM_SIMULATOR
    LAUNCH(use_untested, 1, 1, wm_heap_get_ref(heap), 9 * MiB, false);
    assert_cuda(cudaDeviceSynchronize());
    sim_fail_call(1);
#else
    LAUNCH(use_untested, 1, 1, wm_heap_get_ref(heap), 9 * MiB, true);
#endif
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_CUDA,
                 "had run out of memory: at least 1 request failed (9.0 MiB)");
    wm_heap_destroy(heap);
}

TEST_MAIN(TEST_SEEDS(one_launch_grows_it_from_a_few_mib, 10),
          TEST(two_heaps_grow_under_two_streams), TEST_ONCE(a_graph_with_a_reset_works_at_any_size),
          TEST_ONCE(a_reset_keeps_the_memory_and_a_trim_gives_it_back),
          TEST_ONCE(free_pages_at_the_end_count_towards_a_run), TEST(null_comes_at_max_bytes),
          TEST(the_card_runs_out_in_mid_kernel),
          TEST(a_request_too_large_for_the_card_fails_no_other),
          TEST(a_smaller_request_asks_again_after_a_refusal),
          TEST_SEEDS(requests_that_fail_together_grow_it_once, 10),
          TEST_SEEDS(pages_are_published_once_after_each_reset, RACE_SEEDS),
          TEST(a_silent_host_ends_in_null), TEST_ONCE(the_host_can_grow_it_beforehand),
          TEST_ONCE(destroy_waits_for_a_kernel_that_is_growing_it),
          TEST_ONCE(bad_options_are_named), TEST_ONCE(driver_faults_are_named_and_leak_nothing),
          TEST_ONCE(its_slabs_are_short_and_waste_an_eighth_at_most),
          TEST_ONCE(a_shortage_is_told_after_a_crash))
