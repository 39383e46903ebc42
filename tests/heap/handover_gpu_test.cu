/* The fences at work: memory that one SM gives up and another reuses at once, through plain loads
 * and stores. Only a GPU can fail these, as the simulator's memory is never stale.
 *
 * Each holder finds the last one's words, all equal, and leaves its own without waiting for them to
 * land. Without the release, some land after the next holder's. Without the acquire, an SM reads
 * what it cached when it last had that memory. */
#include "heap_support.cuh"

#include <stdio.h>
#include <workmem/space.cuh>

struct handovers {
    unsigned long long all, across_sms, torn;
};

enum { WORDS = 4, APART = 8 }; /* so that each word is in a sector of its own */

/* `exact` counts the visits by atomics, which are never stale. */
static __device__ void visit(unsigned *words, unsigned *exact, handovers &seen) {
    const unsigned visits = atomicAdd(exact, 1) & 0xffffff, sm = wmi_sm_hint();
    bool torn = false;
    for (unsigned i = 0; i < WORDS; i++)
        torn |= words[i * APART] >> 8 != visits;
    seen.all++;
    seen.across_sms += (words[0] & 0xff) != (sm & 0xff);
    seen.torn += torn;
    for (unsigned i = 0; i < WORDS; i++)
        words[i * APART] = (visits + 1) << 8 | (sm & 0xff);
}

static __device__ void add_up(handovers *total, handovers seen) {
    atomicAdd(&total->all, seen.all);
    atomicAdd(&total->across_sms, seen.across_sms);
    atomicAdd(&total->torn, seen.torn);
}

static void assert_none_torn(const handovers *on_device) {
    const handovers total = *HOST_COPY(handovers, on_device, 1);
    printf("%llu hand-overs, %llu of them between SMs, %llu torn\n", total.all, total.across_sms,
           total.torn);
    assert_int_equal(total.torn, 0);
    assert_true(total.across_sms > total.all / 10);
}

static __global__ void reuse_heap(wm_heap_ref heap, const char *base, size_t bytes, unsigned *exact,
                                  unsigned turns, handovers *total) {
    handovers seen = {};
    for (unsigned turn = 0; turn < turns; turn++) {
        char *memory = (char *)wm_malloc(heap, bytes);
        if (memory)
            visit((unsigned *)memory, exact + (memory - base) / bytes, seen);
        wm_free(heap, memory);
    }
    add_up(total, seen);
}

static void hand_over(size_t heap_bytes, size_t bytes, unsigned threads, unsigned turns) {
    wm_heap *heap = new_heap(heap_bytes);
    const wm_heap_stats stats = stats_of(heap);
    assert_cuda(cudaMemset(stats.base, 0, stats.capacity_bytes));
    handovers *total = DEVICE_ARRAY(handovers, 1);
    LAUNCH(reuse_heap, SIZED(1024, 8), threads, wm_heap_get_ref(heap), (const char *)stats.base,
           bytes, DEVICE_ARRAY(unsigned, heap_bytes / bytes), turns, total);
    assert_none_torn(total);
    destroy_empty(heap);
}

static void slots_change_hands(void) {
    hand_over(64 * MiB, 128, 128, SIZED(24000, 20));
}

static void pages_change_hands(void) {
    hand_over(32 * MiB, 8 * KiB, 1, SIZED(20000, 20));
}

static __global__ void reuse_scratch(wm_space space, unsigned *words, unsigned *exact,
                                     unsigned turns, handovers *total) {
    handovers seen = {};
    for (unsigned turn = 0; turn < turns; turn++) {
        WM_ENTER(space);
        const unsigned place = wm_slot(space) * blockDim.x + threadIdx.x;
        visit(words + place * WORDS * APART, exact + place, seen);
    }
    add_up(total, seen);
}

static void leases_change_hands(void) {
    enum { THREADS = 256, SLOTS = 256 };
    wm_array slot = WM_PER_BLOCK(char, 4096);
    slot.flags = WM_GLOBAL;
    wm_plan_options options = WM_PLAN_OPTIONS_INIT;
    options.budget = SLOTS * 4096;
    wm_plan *plan;
    assert_ok(wm_plan_create(&plan, reuse_scratch, THREADS, &slot, 1, &options));
    handovers *total = DEVICE_ARRAY(handovers, 1);
    assert_ok(wm_launch(plan, reuse_scratch, SIZED(1 << 20, 1024), 0,
                        DEVICE_ARRAY(unsigned, SLOTS *THREADS *WORDS *APART),
                        DEVICE_ARRAY(unsigned, SLOTS *THREADS), SIZED(8, 2), total));
    assert_ok(wm_plan_check(plan, 0));
    assert_none_torn(total);
    assert_ok(wm_plan_destroy(plan));
}

TEST_MAIN(TEST(slots_change_hands), TEST(pages_change_hands), TEST(leases_change_hands))
