/* Lanes of one warp that each use their own heap. Few lanes act alone, and many form groups. */
#include "heap_support.cuh"

#include <initializer_list>

/* The lanes in `second_lanes` use the second heap. */
struct two_heaps {
    wm_heap_ref first, second;
    unsigned second_lanes;

    __host__ __device__ bool uses_second(unsigned thread) const {
        return second_lanes >> thread % 32 & 1;
    }
    __device__ wm_heap_ref mine() const {
        return uses_second(thread_id()) ? second : first;
    }
};

enum call { MALLOC, CALLOC, ALIGNED_ALLOC, REALLOC };
enum { ALIGNMENT = 256 };

/* Memory that is not as its call promises is dropped. */
static __global__ void take_from_own(two_heaps heaps, call how, size_t bytes, held *allocations) {
    const unsigned i = thread_id();
    const wm_heap_ref heap = heaps.mine();
    const held old = allocations[i];
    void *memory = how == MALLOC          ? wm_malloc(heap, bytes)
                   : how == CALLOC        ? wm_calloc(heap, bytes, 1)
                   : how == ALIGNED_ALLOC ? wm_aligned_alloc(heap, ALIGNMENT, bytes)
                                          : wm_realloc(heap, old.memory, bytes);
    bool right = memory && wm_usable_size(heap, memory) >= bytes &&
                 is_intact({(unsigned char *)memory, old.bytes}, i) &&
                 (how != ALIGNED_ALLOC || (size_t)memory % ALIGNMENT == 0);
    for (size_t at = 0; right && how == CALLOC && at < bytes; at++)
        right = ((char *)memory)[at] == 0;
    allocations[i] = stamp(right ? memory : nullptr, bytes, i);
}

static __global__ void free_to_own(two_heaps heaps, const held *allocations, size_t offset) {
    const held mine = allocations[thread_id()];
    if (is_intact(mine, thread_id()))
        wm_free(heaps.mine(), mine.memory + offset);
}

/* Two heaps of one size, so that their pages and slots have the same numbers. */
struct fixture {
    wm_heap *heaps[2];
    two_heaps refs;
    unsigned threads, users[2];
};

template <typename Test>
static void with_each_division(Test test) {
    fixture both = {{new_heap(8 * MiB), new_heap(8 * MiB)}, {}, 0, {}};
    for (wm_heap *heap : both.heaps)
        write_unused(heap);
    for (const unsigned threads : {2, 7, 32, 64})
        for (const unsigned second_lanes : {0xaaaaaaaau, 0xffff0002u, 1u}) {
            both.refs = {wm_heap_get_ref(both.heaps[0]), wm_heap_get_ref(both.heaps[1]),
                         second_lanes};
            both.threads = threads;
            both.users[0] = both.users[1] = 0;
            for (unsigned i = 0; i < threads; i++)
                both.users[both.refs.uses_second(i)]++;
            test(both);
        }
    for (wm_heap *heap : both.heaps)
        destroy_empty(heap);
}

static void assert_each_is_in_its_own(const fixture &both, const held *allocations) {
    const held *found = HOST_COPY(held, allocations, both.threads);
    for (const bool second : {false, true}) {
        const wm_heap_stats stats = stats_of(both.heaps[second]);
        assert_int_equal(stats.allocations, both.users[second]);
        for (unsigned i = 0; i < both.threads; i++)
            assert_int_equal((uintptr_t)found[i].memory - (uintptr_t)stats.base <
                                 stats.capacity_bytes,
                             both.refs.uses_second(i) == second);
    }
}

static void free_all(const fixture &both, const held *allocations) {
    LAUNCH(free_to_own, 1, both.threads, both.refs, allocations, (size_t)0);
    for (wm_heap *heap : both.heaps)
        assert_int_equal(stats_of(heap).allocations, 0);
}

/* A slot of a one-page slab, one of a longer slab, and a run. */
static void each_lane_is_served_by_its_own_heap(void) {
    with_each_division([](const fixture &both) {
        const struct {
            call how;
            size_t bytes;
        } requests[] = {{MALLOC, 64}, {MALLOC, 20000}, {CALLOC, 1100}, {ALIGNED_ALLOC, 100}};
        for (const auto request : requests) {
            held *allocations = DEVICE_ARRAY(held, both.threads);
            LAUNCH(take_from_own, 1, both.threads, both.refs, request.how, request.bytes,
                   allocations);
            assert_each_is_in_its_own(both, allocations);
            LAUNCH(take_from_own, 1, both.threads, both.refs, REALLOC, request.bytes * 3,
                   allocations);
            assert_each_is_in_its_own(both, allocations);
            free_all(both, allocations);
        }
    });
}

static void each_heap_counts_its_own_failures(void) {
    with_each_division([](const fixture &both) {
        held *allocations = DEVICE_ARRAY(held, both.threads);
        LAUNCH(take_from_own, 1, both.threads, both.refs, MALLOC, 9 * MiB, allocations);
        for (const bool second : {false, true}) {
            assert_fails(wm_heap_check(both.heaps[second], 0), WM_ERROR_NO_MEMORY, "failed");
            const wm_heap_failures failures = failures_of(both.heaps[second]);
            assert_int_equal(failures.requests, both.users[second]);
            assert_int_equal(failures.bytes, failures.requests * 9 * MiB);
        }
    });
}

static void each_heap_counts_its_own_bad_frees(void) {
    with_each_division([](const fixture &both) {
        held *allocations = DEVICE_ARRAY(held, both.threads);
        LAUNCH(take_from_own, 1, both.threads, both.refs, MALLOC, (size_t)64, allocations);
        LAUNCH(free_to_own, 1, both.threads, both.refs, allocations, (size_t)16);
        for (const bool second : {false, true}) {
            assert_fails(wm_heap_check(both.heaps[second], 0), WM_ERROR_MISUSE, "into the middle");
            assert_int_equal(failures_of(both.heaps[second]).bad_frees, both.users[second]);
        }
        free_all(both, allocations);
    });
}

TEST_MAIN(TEST(each_lane_is_served_by_its_own_heap), TEST(each_heap_counts_its_own_failures),
          TEST(each_heap_counts_its_own_bad_frees))
