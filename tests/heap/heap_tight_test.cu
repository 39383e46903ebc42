/* A heap with little room: no NULL up to 80% full, and each of the means to that end. */
#include "heap_support.cuh"

#include <initializer_list>
#include <math.h>

/* One size if low == high. Else both are powers of two, and each doubling is equally likely. */
struct size_mix {
    unsigned low, high;

    __host__ __device__ size_t of(unsigned random) const {
        unsigned doublings = 0;
        while (low << doublings < high)
            doublings++;
        const unsigned base = doublings ? low << mix(random) % doublings : 0;
        return doublings ? base + mix(~random) % base : low;
    }
};

/* Both have 4,096 pages, and the largest size is 1/1,024 of them. */
static const size_t HEAP_BYTES = SIZED(64, 4) * MiB;
static const size_mix mixes[] = {{16, SIZED(65536, 4096)},
                                 {SIZED(16, 64), SIZED(4096, 1024)},
                                 {256, 2048},
                                 {SIZED(8192, 512), SIZED(65536, 4096)},
                                 {SIZED(64, 512), SIZED(64, 512)},
                                 {3000, 3000}};

static size_t rounded(const wm_heap_stats &stats, size_t bytes) {
    for (size_t i = 0; i < stats.class_count; i++)
        if (stats.classes[i].slot_bytes >= bytes)
            return stats.classes[i].slot_bytes;
    return (bytes + stats.page_bytes - 1) / stats.page_bytes * stats.page_bytes;
}

/* How many allocations fill 80% of the heap once rounded, less two standard deviations. */
static unsigned count_at_80_percent(wm_heap *heap, size_t heap_bytes, size_mix sizes) {
    enum { SAMPLES = 1 << 16 };
    const wm_heap_stats stats = stats_of(heap);
    double mean = 0, square = 0;
    for (unsigned i = 0; i < SAMPLES; i++) {
        const double bytes = (double)rounded(stats, sizes.of(i));
        mean += bytes / SAMPLES;
        square += bytes * bytes / SAMPLES;
    }
    const double count = 0.8 * (double)heap_bytes / mean;
    return (unsigned)(count - 2 * sqrt(count * fabs(square - mean * mean)) / mean);
}

/* At each turn, a thread replaces its allocation with a chance of one in `odds`. A damaged one is
 * not freed, and so shows as a leak. */
static __global__ void replace(wm_heap_ref heap, held *allocations, unsigned count, size_mix sizes,
                               unsigned seed, unsigned turns, unsigned odds) {
    const unsigned i = thread_id();
    for (unsigned turn = 0; i < count && turn < turns; turn++) {
        const unsigned random = mix(i + mix(seed * turns + turn));
        if (allocations[i].bytes > 0 && random % odds > 0)
            continue;
        if (is_intact(allocations[i], i))
            wm_free(heap, allocations[i].memory);
        allocations[i] = stamp(wm_malloc(heap, sizes.of(random)), sizes.of(random), i);
    }
}

struct workload {
    unsigned launches, turns, odds;
    bool frees_between;
};

static void assert_no_null_at_80_percent(workload work, size_t heap_bytes, size_mix sizes) {
    wm_heap *heap = new_heap(heap_bytes);
    const unsigned count = count_at_80_percent(heap, heap_bytes, sizes);
    held *allocations = DEVICE_ARRAY(held, count);
    for (unsigned launch = 0; launch < work.launches; launch++) {
        if (work.frees_between)
            give_all(heap, allocations, count);
        LAUNCH(replace, count / 128 + 1, 128, wm_heap_get_ref(heap), allocations, count, sizes,
               test_seed() * work.launches + launch, work.turns, work.odds);
    }
    if (wm_heap_check(heap, 0) != WM_OK)
        fail_msg("%u to %u B: %s", sizes.low, sizes.high, wm_last_error());
    assert_int_equal(count_disjoint(heap, allocations, count), count);
    assert_true(stats_of(heap).in_use_bytes > heap_bytes / 100 * 70);
    give_all(heap, allocations, count);
    destroy_empty(heap);
}

static void assert_no_null_at_80_percent(workload work) {
    for (size_t i = 0; i < sizeof mixes / sizeof *mixes; i += STRIDE)
        assert_no_null_at_80_percent(work, HEAP_BYTES, mixes[i]);
}

static void bursts_get_no_null_at_80_percent(void) {
    assert_no_null_at_80_percent({SIZED(5, 2), 1, 1, true});
}

static void churn_gets_no_null_at_80_percent(void) {
    assert_no_null_at_80_percent({SIZED(3, 1), SIZED(16, 4), 1, false});
}

static void long_runs_get_no_null_at_80_percent(void) {
    assert_no_null_at_80_percent({SIZED(200, 12), 1, 4, false});
}

/* Slabs and runs of 1 to 16 pages, where the short ones could use up every long gap. */
static void a_wide_mix_gets_no_null_at_80_percent(void) {
    assert_no_null_at_80_percent({SIZED(400, 150), 1, 4, false}, 2560 * MiB, {16, 1 << 20});
}

static __global__ void free_but_each_fourth_page(wm_heap_ref heap, held *allocations,
                                                 unsigned count) {
    const unsigned i = thread_id();
    if (i < count && allocations[i].memory &&
        (size_t)allocations[i].memory / KiB % 4 != (size_t)heap.base / KiB % 4) {
        wm_free(heap, allocations[i].memory);
        allocations[i] = {nullptr, 0};
    }
}

/* Leaves a heap of 1 KiB pages with gaps of three. */
static filling cut_into_gaps(wm_heap *heap) {
    const filling pages = fill_alone(heap, KiB);
    LAUNCH(free_but_each_fourth_page, pages.count / 128 + 1, 128, wm_heap_get_ref(heap),
           pages.allocations, pages.count);
    assert_int_equal(stats_of(heap).largest_free_bytes, 3 * KiB);
    return pages;
}

/* These classes' usual slabs are 8, 5, 5, 7 and 11 pages. */
static void short_gaps_get_shorter_slabs(void) {
    wm_heap *heap = new_heap(MiB);
    const filling pages = cut_into_gaps(heap);
    const size_t gaps = stats_of(heap).free_page_bytes / (3 * KiB);
    for (const size_t bytes : {1152, 1280, 320, 1792, 2816}) {
        const filling slots = fill_alone(heap, bytes);
        assert_int_equal(slots.count - 1, gaps * (3 * KiB / bytes));
        assert_int_equal(count_disjoint(heap, slots.allocations, slots.count), slots.count - 1);
        give_all(heap, slots.allocations, slots.count);
    }
    held *together = take_each(heap, 200, 320);
    assert_int_equal(count_disjoint(heap, together, 200), 200);
    give_all(heap, together, 200);
    give_all(heap, pages.allocations, pages.count);
    destroy_empty(heap);
}

/* The bit of the slot that would start there is set, as padding. */
static void the_unused_tail_of_a_slab_cannot_be_freed(void) {
    wm_heap *heap = new_heap(MiB);
    const filling pages = cut_into_gaps(heap);
    for (const size_t bytes : {48, 1152}) {
        held *first = take_alone(heap, 1, bytes);
        const size_t slab_bytes = bytes < KiB ? KiB : 3 * KiB;
        unsigned char *tail = HOST_COPY(held, first, 1)->memory + slab_bytes / bytes * bytes;
        for (const unsigned lanes : {1, 32}) {
            free_in_each_thread(heap, 1, lanes, tail);
            assert_fails(wm_heap_check(heap, 0), WM_ERROR_MISUSE, "where no allocation starts");
            assert_int_equal(failures_of(heap).bad_frees, lanes);
            assert_ok(wm_heap_validate(heap, 0));
        }
        give_all(heap, first, 1);
    }
    give_all(heap, pages.allocations, pages.count);
    destroy_empty(heap);
}

static __global__ void take_aligned(wm_heap_ref heap, size_t alignment, held *allocations) {
    allocations[thread_id()] = stamp(wm_aligned_alloc(heap, alignment, 16), 16, thread_id());
}

/* The only free slots are every second of 96 B, all at odd multiples of 32. */
static void a_borrowed_slot_has_the_alignment(void) {
    wm_heap *heap = new_heap(MiB);
    held *slots = take_alone(heap, 32, 96);
    const filling rest = fill_alone(heap, KiB);
    give_all(heap, slots, 32, 1, 2);
    held *borrowed = DEVICE_ARRAY(held, 16);
    LAUNCH(take_aligned, 1, 16, wm_heap_get_ref(heap), (size_t)64, borrowed);
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, "16 requests failed");
    LAUNCH(take_aligned, 1, 16, wm_heap_get_ref(heap), (size_t)32, borrowed);
    assert_int_equal(count_disjoint(heap, borrowed, 16), 16);
    give_all(heap, borrowed, 16);
    give_all(heap, slots, 32);
    give_all(heap, rest.allocations, rest.count);
    destroy_empty(heap);
}

static unsigned open_caches(wm_heap *heap) {
    return *HOST_COPY(wmi_u32, &wm_heap_get_ref(heap).counters->open_caches.word, 1);
}

static unsigned shard_bits(wm_heap *heap, size_t bytes) {
    wmi_u32 size_class = 0;
    while (wmi_class_bytes(size_class) < bytes)
        size_class++;
    return wmi_entry_shard_bits(
        *HOST_COPY(wmi_u32, wm_heap_get_ref(heap).class_tables + size_class, 1));
}

static void caches_spread_with_demand_and_a_flush_takes_them_back(void) {
    enum { BYTES = 256, COUNT = SIZED(200000, 8000) };
    wm_heap *heap = new_heap(256 * MiB);
    const unsigned at_first = shard_bits(heap, BYTES);
    give_all(heap, take_alone(heap, 1000, BYTES), 1000);
    assert_int_equal(shard_bits(heap, BYTES), at_first);

    give_all(heap, take_each(heap, COUNT, BYTES), COUNT);
    assert_true(shard_bits(heap, BYTES) > WMI_KEPT_SHARD_BITS);
    assert_true(open_caches(heap) > 1u << WMI_KEPT_SHARD_BITS);
    assert_int_equal(shard_bits(heap, 2 * BYTES), at_first);

    give_all(heap, take_each(heap, 1, stats_of(heap).capacity_bytes), 1);
    assert_int_equal(open_caches(heap), 0);
    assert_int_equal(shard_bits(heap, BYTES), WMI_KEPT_SHARD_BITS);
    destroy_empty(heap);
}

/* Whether a slab of 64 slots with `freed` of them free is used before a new page, when a little
 * under one page in `one_in` is free. */
static bool is_reused(unsigned freed, size_t one_in) {
    wm_heap *heap = new_heap(MiB);
    const size_t pages = stats_of(heap).capacity_bytes / KiB;
    take_each(heap, 1, (pages - pages / one_in + 1) * KiB);
    give_all(heap, take_alone(heap, 64, 16), 64, 64 - freed);
    const size_t before = stats_of(heap).free_page_bytes;
    take_alone(heap, 1, 16);
    const bool reused = stats_of(heap).free_page_bytes == before;
    assert_ok(wm_heap_check(heap, 0));
    assert_ok(wm_heap_destroy(heap));
    return reused;
}

static void fuller_slabs_are_reused_as_pages_run_out(void) {
    const struct {
        unsigned one_in, least_freed;
    } levels[] = {{2, 32}, {3, 16}, {4, 8}, {8, 4}, {16, 1}};
    for (const auto level : levels) {
        assert_true(is_reused(level.least_freed, level.one_in));
        assert_false(is_reused(level.least_freed - 1, level.one_in));
    }
}

static void a_run_goes_where_one_of_its_length_was_freed(void) {
    enum { RUNS = 300 };
    wm_heap *heap = new_heap(4 * MiB);
    held *runs = take_alone(heap, RUNS, 10 * KiB);
    const size_t middle = stats_of(heap).largest_free_bytes;
    give_all(heap, runs, RUNS, 7, 60);
    for (int turn = 0; turn < 20; turn += STRIDE) {
        held *again = take_alone(heap, 1, 10 * KiB);
        assert_int_equal(stats_of(heap).largest_free_bytes, middle);
        give_all(heap, again, 1);
    }
    give_all(heap, runs, RUNS);
    destroy_empty(heap);
}

/* Among runs of 10 pages that fill the heap, frees leave gaps of one, two and three runs. */
static void a_crowded_heap_takes_the_shortest_gap_that_fits(void) {
    wm_heap *heap = new_heap(4 * MiB);
    const filling runs = fill_alone(heap, 10 * KiB);
    const held *places = HOST_COPY(held, runs.allocations, runs.count);
    const auto take_pages = [&](size_t pages) {
        return HOST_COPY(held, take_alone(heap, 1, pages * KiB), 1)->memory;
    };
    for (const unsigned run : {20, 22, 21, 100, 201, 200})
        give_all(heap, runs.allocations, runs.count, run, runs.count);
    assert_ptr_equal(take_pages(10), places[100].memory);
    assert_ptr_equal(take_pages(11), places[200].memory);
    assert_ptr_equal(take_pages(9), places[200].memory + 11 * KiB);
    assert_ptr_equal(take_pages(30), places[20].memory);
    assert_ok(wm_heap_validate(heap, 0));
    assert_ok(wm_heap_destroy(heap));
}

/* It drops the hint that each free leaves, so that every turn has to guess. */
static __global__ void place_repeatedly(wm_heap_ref heap, unsigned pages, unsigned *highest) {
    for (int turn = 0; turn < 200; turn++) {
        char *run = (char *)wm_malloc(heap, (size_t)pages * heap.page_bytes);
        const wmi_u32 first = (wmi_u32)((run - heap.base) / heap.page_bytes);
        *highest = max(*highest, first);
        wm_free(heap, run);
        wmi_drop_hint(heap, wmi_gaps(heap, pages, heap.max_pages), first);
    }
}

/* Every second run of 20 pages is freed, and gaps of 60 pages lie 800 apart: within the 960 places
 * that a guess may read for 30 pages. */
static void a_run_finds_a_rare_gap_before_it_cuts_the_middle(void) {
    enum { RUNS = 1641 }; /* so many that the first guess falls between two gaps */
    wm_heap *heap = new_heap(7168 * MiB);
    held *runs = take_alone(heap, RUNS, 20 * stats_of(heap).page_bytes);
    give_all(heap, runs, RUNS, 1, 2);
    give_all(heap, runs, RUNS, 2, 40);
    unsigned *highest = DEVICE_ARRAY(unsigned, 1);
    LAUNCH(place_repeatedly, 1, 1, wm_heap_get_ref(heap), 30u, highest);
    assert_in_range(*HOST_COPY(unsigned, highest, 1), 1, RUNS * 20);
    give_all(heap, runs, RUNS);
    destroy_empty(heap);
}

static __global__ void search_and_give_back(wm_heap_ref heap, unsigned pages, char **found) {
    const wmi_u32 first = wmi_search_pages(heap, pages);
    *found = first == WMI_NONE ? nullptr : heap.base + (size_t)first * heap.page_bytes;
    if (*found)
        wmi_give_pages(heap, first, pages);
}

static void a_search_goes_on_from_the_last_and_then_wraps(void) {
    wm_heap *heap = new_heap(4 * MiB);
    const filling runs = fill_alone(heap, 16 * KiB);
    const held *places = HOST_COPY(held, runs.allocations, runs.count);
    char **found = DEVICE_ARRAY(char *, 1);
    const auto search = [&](unsigned pages) {
        LAUNCH(search_and_give_back, 1, 1, wm_heap_get_ref(heap), pages, found);
        return *HOST_COPY(char *, found, 1);
    };
    give_all(heap, runs.allocations, runs.count, 100, runs.count);
    assert_ptr_equal(search(16), places[100].memory);
    give_all(heap, runs.allocations, runs.count, 20, runs.count);
    give_all(heap, runs.allocations, runs.count, 21, runs.count);
    assert_ptr_equal(search(16), places[100].memory);
    assert_ptr_equal(search(17), places[20].memory);
    assert_null(search(33));
    assert_ok(wm_heap_validate(heap, 0));
    assert_ok(wm_heap_destroy(heap));
}

static void no_cache_opens_until_pages_are_freed(void) {
    wm_heap *heap = new_heap(MiB);
    held *page = take_alone(heap, 1, KiB);
    const filling full = fill_alone(heap, 128);
    give_all(heap, full.allocations, full.count, 0, 2);
    held *during = take_each(heap, 300, 128);
    assert_int_equal(count_disjoint(heap, during, 300), 300);
    assert_int_equal(open_caches(heap), 0);

    give_all(heap, page, 1);
    held *after = take_alone(heap, 1, 128);
    assert_int_equal(open_caches(heap), 1);
    give_all(heap, after, 1);
    give_all(heap, during, 300);
    give_all(heap, full.allocations, full.count);
    destroy_empty(heap);
}

TEST_MAIN(TEST_ONCE(bursts_get_no_null_at_80_percent), TEST(churn_gets_no_null_at_80_percent),
          TEST_ONCE(long_runs_get_no_null_at_80_percent),
          TEST_ONCE(a_wide_mix_gets_no_null_at_80_percent), TEST_ONCE(short_gaps_get_shorter_slabs),
          TEST(the_unused_tail_of_a_slab_cannot_be_freed),
          TEST(caches_spread_with_demand_and_a_flush_takes_them_back),
          TEST_ONCE(fuller_slabs_are_reused_as_pages_run_out),
          TEST(a_run_goes_where_one_of_its_length_was_freed),
          TEST(a_crowded_heap_takes_the_shortest_gap_that_fits),
          TEST(a_run_finds_a_rare_gap_before_it_cuts_the_middle),
          TEST(a_search_goes_on_from_the_last_and_then_wraps),
          TEST(a_borrowed_slot_has_the_alignment), TEST(no_cache_opens_until_pages_are_freed))
