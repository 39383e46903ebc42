/* Seeded random calls from many threads, against a model: a list of the live allocations. */
#include "heap_support.cuh"

enum { KEPT = 4 };

struct outcome {
    unsigned long long nulls, wrong;
};

static __device__ size_t random_size(unsigned random, unsigned doublings) {
    return mix(random) % (4u << random % doublings);
}

/* Each thread works on the allocations that another thread had in the launch before. */
static __global__ void play(wm_heap_ref heap, held *allocations, unsigned seed, unsigned doublings,
                            outcome *seen) {
    const unsigned threads = gridDim.x * blockDim.x, mine = (thread_id() + seed) % threads * KEPT;
    for (unsigned turn = 0; turn < 3 + thread_id() % 4; turn++) {
        const unsigned random = mix(mix(thread_id() * 8 + turn) + seed), key = mine + random % KEPT;
        const held old = allocations[key];
        const size_t bytes = random_size(random >> 8, doublings), alignment = 16 << random / 32 % 9;
        const unsigned call = random / KEPT % 8;
        bool right = is_intact(old, key) && wm_usable_size(heap, old.memory) >= old.bytes;
        void *memory = nullptr;
        if (call < 2) {
            memory = wm_realloc(heap, old.memory, bytes);
            right &= !memory || is_intact({(unsigned char *)memory, old.bytes}, key, bytes);
        } else {
            wm_free(heap, old.memory);
            if (call == 2)
                memory = wm_aligned_alloc(heap, alignment, bytes);
            else if (call < 7)
                memory = wm_malloc(heap, bytes);
            right &= call != 2 || (size_t)memory % alignment == 0;
        }
        if (memory || call >= 2)
            allocations[key] = stamp(memory, bytes, key);
        if (!memory && call < 7)
            atomicAdd(&seen->nulls, 1ull);
        if (!right)
            atomicAdd(&seen->wrong, 1ull);
    }
}

/* Two streams play side by side. Returns how many requests were refused. */
static uint64_t play_rounds(wm_heap *heap, unsigned grid, unsigned doublings) {
    const unsigned block = 33 + test_seed() * 37 % 64, each = grid * block * KEPT;
    held *allocations = DEVICE_ARRAY(held, 2 * each);
    outcome *seen = DEVICE_ARRAY(outcome, 1);
    write_unused(heap);
    cudaStream_t streams[2];
    for (cudaStream_t &stream : streams)
        assert_cuda(cudaStreamCreate(&stream));
    uint64_t refused = 0;
    for (unsigned round = 0; round < (STRIDE > 1 ? 2 : 4); round++) {
        for (unsigned i = 0; i < 2; i++)
            LAUNCH_ON(play, grid, block, 0, streams[i], wm_heap_get_ref(heap),
                      allocations + i * each, mix(test_seed() * 16 + round * 2 + i) / 2, doublings,
                      seen);
        assert_cuda(cudaDeviceSynchronize());
        assert_int_equal(count_disjoint(heap, allocations, 2 * (size_t)each),
                         stats_of(heap).allocations);
        assert_int_not_equal(wm_heap_check(heap, 0), WM_ERROR_MISUSE);
        refused += failures_of(heap).requests;
        assert_int_equal(HOST_COPY(outcome, seen, 1)->nulls, refused);
        assert_int_equal(HOST_COPY(outcome, seen, 1)->wrong, 0);
    }
    for (unsigned i = 0; i < 2; i++) {
        assert_cuda(cudaStreamDestroy(streams[i]));
        give_all(heap, allocations + i * each, each);
    }
    destroy_empty(heap);
    return refused;
}

static void in_a_roomy_heap(void) {
    assert_int_equal(play_rounds(new_heap(SIZED(8192, 64) * MiB), SIZED(500, 3), 16), 0);
}

static void in_a_heap_that_runs_out(void) {
    assert_true(play_rounds(new_heap(SIZED(64, 1) * MiB), SIZED(500, 3), 14) > 0);
}

static void with_small_sizes(void) {
    assert_int_equal(play_rounds(new_heap(SIZED(256, 2) * MiB), SIZED(1000, 4), 6), 0);
}

static void in_a_heap_that_can_grow(void) {
    wm_heap *heap = new_heap(2 * MiB, 8192 * MiB);
    assert_ok(wm_heap_grow(heap, SIZED(1024, 128) * MiB, 0));
    assert_int_equal(play_rounds(heap, SIZED(200, 3), 12), 0);
}

static void in_a_heap_with_no_size(void) {
    wm_heap *heap;
    assert_ok(wm_heap_create_auto(&heap, nullptr));
    assert_int_equal(play_rounds(heap, SIZED(500, 3), SIZED(16, 19)), 0);
}

TEST_MAIN(TEST_SEEDS(in_a_heap_with_no_size, 5), TEST_SEEDS(in_a_roomy_heap, 5),
          TEST_SEEDS(in_a_heap_that_runs_out, 8), TEST_SEEDS(with_small_sizes, 5),
          TEST(in_a_heap_that_can_grow))
