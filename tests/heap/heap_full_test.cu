/* A heap that is full, or nearly: when NULL may come, and that every freed byte comes back. */
#include "heap_support.cuh"

static void null_means_that_nothing_fits(void) {
    enum { COUNT = 1200, SIZES = 97 };
    size_t sizes[SIZES];
    for (unsigned i = 0; i < SIZES; i++)
        sizes[i] = 1 + mix(i + SIZES * test_seed()) % (16u << i % 11);
    wm_heap *heap = new_heap(MiB);
    held *mixed = DEVICE_ARRAY(held, COUNT);
    LAUNCH(take, COUNT / 100, 100, wm_heap_get_ref(heap), mixed, (unsigned)COUNT,
           on_device(sizes, SIZES), (unsigned)SIZES);
    give_all(heap, mixed, COUNT, 0, 2);

    const size_t falling[] = {40000, 9000, 4096, 3000, 1024, 700, 200, 64, 16};
    filling fills[sizeof falling / sizeof *falling];
    for (size_t i = 0; i < sizeof falling / sizeof *falling; i++)
        fills[i] = fill_alone(heap, falling[i]);
    for (const filling fill : fills)
        give_all(heap, fill.allocations, fill.count);
    give_all(heap, mixed, COUNT);
    destroy_empty(heap);
}

/* One thread refills the allocations that are NULL. */
static __global__ void take_missing(wm_heap_ref heap, size_t bytes, held *allocations,
                                    unsigned count) {
    for (unsigned i = 0; i < count; i++)
        if (!allocations[i].memory)
            allocations[i] = stamp(wm_malloc(heap, bytes), bytes, i);
}

static void a_long_slab_is_refilled_before_another_is_opened(void) {
    enum { BYTES = 5120, SLOTS = 64 };
    wm_heap *heap = new_heap(2 * MiB, 1024 * MiB);
    held *allocations = DEVICE_ARRAY(held, SLOTS);
    LAUNCH(take_missing, 1, 1, wm_heap_get_ref(heap), (size_t)BYTES, allocations, (unsigned)SLOTS);
    give_all(heap, allocations, SLOTS, 0, 3);
    const size_t free_page_bytes = stats_of(heap).free_page_bytes;
    LAUNCH(take_missing, 1, 1, wm_heap_get_ref(heap), (size_t)BYTES, allocations, (unsigned)SLOTS);
    assert_int_equal(stats_of(heap).free_page_bytes, free_page_bytes);
    give_all(heap, allocations, SLOTS);
    destroy_empty(heap);
}

/* Swaps runs of 4 to 511 pages in and out of random cells. Each doubling holds as many pages. */
static __global__ void swap_runs(wm_heap_ref heap, unsigned long long *cells, unsigned cell_count,
                                 unsigned seed, size_t page_bytes) {
    for (unsigned turn = 0; turn < 8; turn++) {
        const unsigned random = mix(mix(seed) + thread_id() * 8 + turn);
        const unsigned least = 4u << min(__clz((int)mix(random + 1)), 6);
        void *mine = wm_malloc(heap, (least + mix(random + 2) % least) * page_bytes);
        __threadfence();
        const auto theirs = atomicExch(&cells[mix(random + 3) % cell_count], (uintptr_t)mine);
        __threadfence();
        wm_free(heap,
                (void *)theirs); /* NOLINT(performance-no-int-to-ptr): atomics take integers */
    }
}

static void racing_runs_leave_the_middle_free(void) {
    enum { CELLS = 1000 };
    wm_heap *heap = new_heap(7168 * MiB);
    unsigned long long *cells = DEVICE_ARRAY(unsigned long long, CELLS);
    const size_t page_bytes = stats_of(heap).page_bytes;
    for (unsigned seed = 0; seed < SIZED(100, 4); seed++)
        LAUNCH(swap_runs, 64, 8, wm_heap_get_ref(heap), cells, (unsigned)CELLS, seed, page_bytes);
    const wm_heap_stats stats = stats_of(heap);
    assert_true(stats.in_use_bytes > stats.capacity_bytes / 8);
    assert_true(stats.largest_free_bytes > stats.capacity_bytes * 2 / 5);
    assert_ok(wm_heap_check(heap, 0));
    assert_ok(wm_heap_destroy(heap));
}

static void free_slots_serve_their_size_and_pages_any_size(void) {
    wm_heap *heap = new_heap(MiB);
    const size_t capacity = stats_of(heap).capacity_bytes;
    const unsigned count = (unsigned)(capacity / 256);
    held *allocations = take_each(heap, count, 256);
    wm_heap_check(heap, 0); /* The last few may have lost a race. */
    const filling rest = fill_alone(heap, 256);
    assert_int_equal(stats_of(heap).in_use_bytes, capacity);

    give_all(heap, allocations, count, 0, 7);
    const size_t freed = count - stats_of(heap).allocations;
    const filling again = fill_alone(heap, 256);
    assert_int_equal(again.count - 1, freed);
    give_all(heap, again.allocations, again.count);
    give_all(heap, rest.allocations, rest.count);
    give_all(heap, allocations, count);

    const filling pages = fill_alone(heap, 4096);
    assert_int_equal(pages.count - 1, capacity / 4096);
    give_all(heap, pages.allocations, pages.count);
    destroy_empty(heap);
}

/* Rivals that race for runs of one size must leave no gaps between them. */
static void racing_runs_pack_tightly(void) {
    const size_t sizes[] = {9 * KiB, 13 * KiB, 33 * KiB, 200 * KiB};
    for (const size_t bytes : sizes) {
        wm_heap *heap = new_heap(4 * MiB);
        const size_t fit = stats_of(heap).capacity_bytes / bytes;
        held *allocations = take_each(heap, 640, bytes);
        assert_in_range(count_disjoint(heap, allocations, 640), fit - fit / 50, fit);
        assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, "failed");
        give_all(heap, allocations, 640);
        destroy_empty(heap);
    }
}

static __global__ void churn(wm_heap_ref heap, unsigned seed, size_t largest, size_t too_large) {
    for (unsigned turn = 0; turn < 6; turn++) {
        const unsigned key = mix(thread_id() * 8 + turn + seed * 0x10000);
        const size_t bytes = thread_id() % 97 == 0 && too_large ? too_large : 1 + key % largest;
        const held allocation = stamp(wm_malloc(heap, bytes), bytes, key);
        if (is_intact(allocation, key))
            wm_free(heap, allocation.memory);
    }
}

/* Under half is ever live, while the requests that cannot fit keep flushing the caches. */
static void no_null_while_far_from_full(void) {
    wm_heap *heap = new_heap(SIZED(64, 1) * MiB);
    const size_t capacity = stats_of(heap).capacity_bytes;
    const unsigned threads = SIZED(64, 1) * 640;
    held *kept = take_each(heap, 1, capacity / 8);
    LAUNCH(churn, threads / 64, 64, wm_heap_get_ref(heap), test_seed(), (size_t)512, (size_t)0);
    assert_ok(wm_heap_check(heap, 0));
    LAUNCH(churn, threads / 64, 64, wm_heap_get_ref(heap), test_seed(), (size_t)512, capacity - 64);
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, "failed");
    assert_int_equal(failures_of(heap).requests, (threads + 96) / 97 * 6);
    give_all(heap, kept, 1);
    destroy_empty(heap);
}

static void churn_beyond_the_heap_leaves_it_whole(void) {
    wm_heap *heap = new_heap(MiB);
    held *kept = take_each(heap, 1, stats_of(heap).capacity_bytes - 64 * KiB);
    LAUNCH(churn, SIZED(1000, 6), 64, wm_heap_get_ref(heap), test_seed(), 6 * KiB, (size_t)0);
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, "failed");
    give_all(heap, kept, 1);
    destroy_empty(heap);
}

static void a_leak_shows_long_before_it_fails(void) {
    const size_t bytes = SIZED(8, 1) * MiB;
    wm_heap *heap = new_heap(bytes);
    held *allocations = DEVICE_ARRAY(held, 1024);
    const size_t size = 16, *sizes = on_device(&size, 1), capacity = stats_of(heap).capacity_bytes;
    size_t refused = 0;
    for (size_t launch = 1; launch <= SIZED(1000, 65); launch++) {
        LAUNCH(take, 16, 64, wm_heap_get_ref(heap), allocations, 1024u, sizes, 1u);
        if (launch % STRIDE > 0)
            continue;
        const wm_status status = wm_heap_check(heap, 0);
        refused += failures_of(heap).requests;
        assert_int_equal(stats_of(heap).in_use_bytes, launch * 16 * KiB - refused * 16);
        if (launch * 16 * KiB < capacity - capacity / 16)
            assert_ok(status);
        if (launch * 16 * KiB > capacity)
            assert_fails(status, WM_ERROR_NO_MEMORY, "the largest 16 B");
    }
    assert_true(capacity < bytes && refused > 0);
    assert_fails(wm_heap_check_leaks(heap, 0), WM_ERROR_MISUSE, "compile with -DWM_CHECKED");
    assert_ok(wm_heap_reset(heap, 0));
    destroy_empty(heap);
}

/* Odd lists start afresh. One that is damaged is dropped, and so shows as a leak. */
static __global__ void resize_lists(wm_heap_ref heap, held *lists, unsigned step) {
    const unsigned i = thread_id();
    const size_t bytes = sizeof(unsigned) * (1 + mix(i + mix(step)) % 512);
    void *list = is_intact(lists[i], i) ? lists[i].memory : nullptr;
    if (i % 2)
        wm_free(heap, list);
    lists[i] = stamp(wm_realloc(heap, i % 2 ? nullptr : list, bytes), bytes, i);
}

/* The benchmark's `age` cases show that the steps do not slow down. */
static void long_runs_do_not_fragment(void) {
    const unsigned count = SIZED(65536, 512);
    wm_heap *heap = new_heap(count * 4 * KiB);
    write_unused(heap);
    held *lists = DEVICE_ARRAY(held, count);
    for (unsigned step = 0; step < SIZED(1000, 30); step += STRIDE)
        LAUNCH(resize_lists, count / 128, 128, wm_heap_get_ref(heap), lists, step + test_seed());
    assert_ok(wm_heap_check(heap, 0));
    assert_int_equal(count_disjoint(heap, lists, count), count);
    give_all(heap, lists, count);
    held *large = take_each(heap, 1, count * 3 * KiB);
    assert_int_equal(count_disjoint(heap, large, 1), 1);
    give_all(heap, large, 1);
    destroy_empty(heap);
}

static void a_mostly_empty_heap_refuses_only_the_impossible(void) {
    const size_t sizes[] = {64 * KiB,  64 * KiB, 64 * KiB, 128 * KiB, 32 * KiB, 256 * KiB,
                            256 * KiB, 9480,     1,        0,         SIZE_MAX};
    wm_heap *heap = new_heap(4 * MiB);
    held *allocations[11];
    for (size_t i = 0; i < 11; i++) {
        allocations[i] = take_each(heap, 1, sizes[i]);
        assert_int_equal(count_disjoint(heap, allocations[i], 1), sizes[i] != SIZE_MAX);
    }
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, "1 request failed");
    for (held *allocation : allocations)
        give_all(heap, allocation, 1); /* The last frees NULL. */
    destroy_empty(heap);
}

static void every_refusal_is_counted(void) {
    const unsigned count = SIZED(4096, 80) * 256;
    wm_heap *heap = new_heap(MiB);
    held *allocations = DEVICE_ARRAY(held, count);
    const size_t size = 64;
    LAUNCH(take, count / 256, 256, wm_heap_get_ref(heap), allocations, count, on_device(&size, 1),
           1u);
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, ": try a heap of");
    const wm_heap_failures failed = failures_of(heap);
    const size_t served = count_disjoint(heap, allocations, count);
    assert_in_range(served, stats_of(heap).capacity_bytes / 64 * 9 / 10, 16384);
    assert_int_equal(served + failed.requests, count);
    assert_int_equal(failed.bytes, failed.requests * 64);
    assert_int_equal(failed.largest_bytes, 64);
    give_all(heap, allocations, count);
    destroy_empty(heap);

    heap = new_heap(failed.suggested_bytes);
    give_all(heap, take_each(heap, count, 64), count);
    destroy_empty(heap);
}

TEST_MAIN(TEST_SEEDS(null_means_that_nothing_fits, 3),
          TEST(free_slots_serve_their_size_and_pages_any_size), TEST(racing_runs_pack_tightly),
          TEST(racing_runs_leave_the_middle_free),
          TEST(a_long_slab_is_refilled_before_another_is_opened),
          TEST_SEEDS(no_null_while_far_from_full, 6),
          TEST_SEEDS(churn_beyond_the_heap_leaves_it_whole, 6),
          TEST_ONCE(a_leak_shows_long_before_it_fails), TEST_ONCE(long_runs_do_not_fragment),
          TEST(a_mostly_empty_heap_refuses_only_the_impossible),
          TEST_ONCE(every_refusal_is_counted))
