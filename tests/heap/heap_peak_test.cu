/* A heap's peak use, and the size that a check suggests. */
#include "heap_support.cuh"

#include <initializer_list>

static void the_peak_outlasts_frees_and_resets(void) {
    const size_t all = SIZED(1024, 48) * MiB;
    for (const size_t each : {8 * KiB, 3 * MiB}) {
        wm_heap *heap = new_heap(4 * all);
        assert_int_equal(stats_of(heap).peak_bytes, 0);
        give_all(heap, take_each(heap, all / each, each), all / each);
        const size_t peak = stats_of(heap).peak_bytes;
        assert_in_range(peak, all * 9 / 10, all * 5 / 4);
        assert_ok(wm_heap_reset(heap, 0));
        give_all(heap, take_each(heap, 1, each), 1);
        assert_int_equal(stats_of(heap).peak_bytes, peak);
        destroy_empty(heap);
    }
}

/* The threads hold an allocation each at once, `turns` times over. */
static __global__ void hold_and_free(wm_heap_ref heap, size_t bytes, unsigned turns) {
    for (unsigned turn = 0; turn < turns; turn++) {
        void *memory = wm_malloc(heap, bytes);
        __syncthreads();
        wm_free(heap, memory);
        __syncthreads();
    }
}

static void requests_that_come_and_go_are_not_summed(void) {
    size_t bytes = 64 * MiB;
    for (const wm_status expected : {WM_ERROR_NO_MEMORY, WM_OK}) {
        wm_heap *heap = new_heap(bytes);
        LAUNCH(hold_and_free, 1, 90, wm_heap_get_ref(heap), MiB, 40u);
        assert_fails(wm_heap_check(heap, 0), expected, expected ? "0 B in use, a peak of 6" : "");
        if (expected != WM_OK) {
            assert_true(failures_of(heap).bytes > 1000 * MiB);
            bytes = failures_of(heap).suggested_bytes;
            assert_in_range(bytes, 90 * MiB, 128 * MiB);
        }
        destroy_empty(heap);
    }
}

static __global__ void take_aligned(wm_heap_ref heap, size_t alignment) {
    wm_free(heap, wm_aligned_alloc(heap, alignment, 16));
}

static void a_larger_heap_is_suggested_only_for_an_alignment_that_it_could_give(void) {
    wm_heap *heap = new_heap(4 * MiB);
    for (const size_t alignment : {(size_t)1 << 40, (size_t)1 << 63}) {
        LAUNCH(take_aligned, 1, 1, wm_heap_get_ref(heap), alignment);
        assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, "can give an alignment of");
        assert_null(strstr(wm_last_error(), "try"));
        assert_int_equal(failures_of(heap).suggested_bytes, 0);
    }
    LAUNCH(take_aligned, 1, 1, wm_heap_get_ref(heap), 32 * MiB);
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, "try a heap of");
    wm_heap *larger = new_heap(failures_of(heap).suggested_bytes);
    LAUNCH(take_aligned, 1, 1, wm_heap_get_ref(larger), 32 * MiB);
    destroy_empty(larger);
    destroy_empty(heap);
}

TEST_MAIN(TEST(the_peak_outlasts_frees_and_resets), TEST(requests_that_come_and_go_are_not_summed),
          TEST_ONCE(a_larger_heap_is_suggested_only_for_an_alignment_that_it_could_give))
