/* wm_block_malloc_wait: the heap's size as a budget. */
#include "heap_support.cuh"

static const size_t HEAP = SIZED(64, 1) * MiB;
enum { SHORT_TIMEOUT_MS = SIZED(50, 2) };

struct outcome {
    unsigned started, served, damaged;
    unsigned large_served_as; /* its place in the order of those served */
};

/* The block that starts as number `large` asks for `large_bytes`, and the others for half to all of
 * `bytes`. */
static __global__ void hold_and_free(wm_heap_ref heap, size_t bytes, unsigned large,
                                     size_t large_bytes, unsigned timeout_ms, outcome *seen) {
    __shared__ bool is_large;
    if (threadIdx.x == 0)
        is_large = atomicAdd(&seen->started, 1) == large;
    __syncthreads();
    bytes = is_large ? large_bytes : bytes - mix(blockIdx.x) % (bytes / 2);
    void *memory = wm_block_malloc_wait(heap, bytes, timeout_ms);
    if (!memory)
        return;
    if (threadIdx.x == blockDim.x - 1) {
        const unsigned place = atomicAdd(&seen->served, 1);
        if (is_large)
            seen->large_served_as = place;
        const held mine = stamp(memory, bytes, blockIdx.x);
        for (unsigned turn = 0; turn < 200 + mix(blockIdx.x) % 200; turn++)
            __nanosleep(200);
        atomicAdd(&seen->damaged, !is_intact(mine, blockIdx.x));
    }
    wm_block_free(heap, memory);
}

static outcome run(wm_heap *heap, unsigned blocks, size_t bytes, unsigned large, size_t large_bytes,
                   unsigned timeout_ms = 2000) {
    outcome *seen = DEVICE_ARRAY(outcome, 1);
    LAUNCH(hold_and_free, blocks, SIZED(128, 2), wm_heap_get_ref(heap), bytes, large, large_bytes,
           timeout_ms, seen);
    const outcome result = *HOST_COPY(outcome, seen, 1);
    assert_int_equal(result.damaged, 0);
    return result;
}

static wm_heap *small_heap(void) {
    wm_heap *heap;
    assert_ok(wm_heap_create(&heap, HEAP, nullptr));
    return heap;
}

static void end_with_no_failure(wm_heap *heap) {
    assert_ok(wm_heap_check(heap, 0));
    assert_ok(wm_heap_validate(heap, 0));
    assert_ok(wm_heap_check_leaks(heap, 0));
    assert_ok(wm_heap_destroy(heap));
}

static void every_block_is_served_in_a_heap_that_holds_few(void) {
    wm_heap *heap = small_heap();
    const unsigned blocks = SIZED(3000, 20);
    assert_int_equal(run(heap, blocks, HEAP / SIZED(16, 2), 0, 0).served, blocks);
    end_with_no_failure(heap);
}

/* Small requests keep the heap full for as long as the grid lasts. */
static void a_large_request_does_not_starve(void) {
#ifdef WM_SIMULATOR
    sim_device_shape()->resident_blocks = 10;
#endif
    wm_heap *heap = small_heap();
    const unsigned blocks = SIZED(40000, 450);
    for (const unsigned large : {blocks / 10, blocks / 40, blocks / 5}) {
        const outcome seen = run(heap, blocks, HEAP / SIZED(1024, 6), large, HEAP / 10 * 8);
        assert_int_equal(seen.served, blocks);
        assert_in_range(seen.large_served_as, 0, large + blocks / 3);
    }
    end_with_no_failure(heap);
}

/* The timeout is 49 days. */
static void a_request_that_can_never_fit_fails_at_once(void) {
    for (const size_t max_bytes : {(size_t)0, 64 * HEAP}) {
        wm_heap_options options = WM_HEAP_OPTIONS_INIT;
        options.max_bytes = max_bytes;
        wm_heap *heap;
        assert_ok(wm_heap_create(&heap, HEAP, &options));
        for (const size_t bytes : {8 * HEAP, ~(size_t)0}) {
            assert_int_equal(run(heap, 4, KiB, 2, bytes, ~0u).served, 3);
            assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, "1 request");
            assert_null(strstr(wm_last_error(), "timed out"));
        }
        end_with_no_failure(heap);
    }
}

static void a_heap_with_no_size_grows_first_and_then_waits(void) {
    wm_heap_options options = WM_HEAP_OPTIONS_INIT;
    options.max_bytes = SIZED(256, 16) * MiB;
    wm_heap *heap;
    assert_ok(wm_heap_create_auto(&heap, &options));
    const unsigned blocks = SIZED(200, 12);
    assert_int_equal(run(heap, blocks, options.max_bytes / 4, 0, options.max_bytes / 2).served,
                     blocks);
    end_with_no_failure(heap);
}

static __global__ void keep(wm_heap_ref heap, void **memory) {
    *memory = wm_malloc(heap, HEAP / 2);
}

static __global__ void let_go(wm_heap_ref heap, void **memory) {
    wm_free(heap, *memory);
}

static void a_wait_that_cannot_end_is_reported(void) {
    wm_heap *heap = small_heap();
    void **kept = DEVICE_ARRAY(void *, 1);
    for (const bool resets : {false, true}) {
        LAUNCH(keep, 1, 1, wm_heap_get_ref(heap), kept);
        assert_int_equal(run(heap, 6, KiB, 0, HEAP / 4 * 3, SHORT_TIMEOUT_MS).served, 5);
        assert_int_equal(run(heap, 6, KiB, 0, HEAP / 4 * 3, ~0u).served, 5); /* waits no more */
        if (resets) {
            assert_ok(wm_heap_reset(heap, 0));
        } else {
            assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY,
                         "timed out, as nothing was freed");
            LAUNCH(let_go, 1, 1, wm_heap_get_ref(heap), kept);
        }
        assert_int_equal(run(heap, 12, HEAP / 2, 0, 0).served, 12); /* and now it does again */
    }
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, "2 requests");
    end_with_no_failure(heap);
}

TEST_MAIN(TEST_SEEDS(every_block_is_served_in_a_heap_that_holds_few, 10),
          TEST_SEEDS(a_large_request_does_not_starve, 4),
          TEST_ONCE(a_request_that_can_never_fit_fails_at_once),
          TEST(a_heap_with_no_size_grows_first_and_then_waits),
          TEST(a_wait_that_cannot_end_is_reported))
