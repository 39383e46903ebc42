/* After a few lanes have called malloc or free, the caller's loop goes on with its whole warp. That
 * is up to ptxas (detail/common/retry.cuh), so it shows only on a GPU, in optimised code. */
#include "heap_support.cuh"

#include <initializer_list>
#include <stdio.h>

enum { STEPS = 256, GRID = SIZED(1024, 16), BLOCK = 256 };

static __device__ wm_heap_ref shared_heap;

struct inlined {
    wm_heap_ref heap;

    __device__ void *take(size_t bytes) const {
        return wm_malloc(heap, bytes);
    }
    __device__ void give(void *memory) const {
        wm_free(heap, memory);
    }
};

/* As in the drop-in. */
struct not_inlined {
    static __device__ __noinline__ void *take(size_t bytes) {
        return wm_malloc(shared_heap, bytes);
    }
    static __device__ __noinline__ void give(void *memory) {
        wm_free(shared_heap, memory);
    }
};

/* At one step in 64 a lane adds to its chain, and at one in 256 it frees the chain's head. */
template <typename Calls>
static __global__ void count_active_lanes(Calls calls, size_t bytes, unsigned long long *total) {
    unsigned active = 0, random = thread_id();
    void **head = nullptr;
#pragma unroll 1
    for (unsigned step = 0; step < STEPS; step++) {
        active += __popc(__activemask());
        random = mix(random + step);
        if (random % 64 == 0) {
            void **added = (void **)calls.take(bytes);
            *added = head;
            head = added;
        } else if (random % 256 == 1 && head) {
            void **next = (void **)*head;
            calls.give(head);
            head = next;
        }
    }
    atomicAdd(total, (unsigned long long)active);
}

/* The rare call that waits long, or searches, may still split its warp. */
template <typename Calls>
static void assert_mostly_whole(wm_heap *heap, Calls calls) {
    for (const size_t bytes : {16, 128}) {
        unsigned long long *totals = DEVICE_ARRAY(unsigned long long, 2);
        for (int run = 0; run < 2; run++) /* in the first, the caches spread */
            LAUNCH(count_active_lanes<Calls>, GRID, BLOCK, calls, bytes, totals + run);
        const double mean =
            (double)HOST_COPY(unsigned long long, totals, 2)[1] / STEPS / GRID / BLOCK;
        printf("%.1f lanes are active beside requests of %zu B\n", mean, bytes);
        assert_true(mean >= 24);
    }
    assert_ok(wm_heap_check(heap, 0));
    assert_ok(wm_heap_destroy(heap));
}

static void an_inlined_call_leaves_the_warp_whole(void) {
    wm_heap *heap = new_heap(4096 * MiB);
    assert_mostly_whole(heap, inlined{wm_heap_get_ref(heap)});
}

static void a_real_call_leaves_the_warp_whole(void) {
    wm_heap *heap = new_heap(4096 * MiB);
    const wm_heap_ref ref = wm_heap_get_ref(heap);
    assert_cuda(cudaMemcpyToSymbol(shared_heap, &ref, sizeof ref));
    assert_mostly_whole(heap, not_inlined{});
}

TEST_MAIN(TEST(an_inlined_call_leaves_the_warp_whole), TEST(a_real_call_leaves_the_warp_whole))
