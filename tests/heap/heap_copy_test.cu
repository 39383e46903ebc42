/* What realloc copies and calloc clears, byte for byte, and the realloc of a whole block. Checked
 * mode makes the lengths exact, and its guards show a byte too many. */
#include "heap_support.cuh"

#include <initializer_list>
#include <vector>

static __device__ unsigned char byte_at(size_t at, unsigned key) {
    return (unsigned char)(mix((unsigned)at + mix(key)) | 1);
}

/* Lanes take the sizes in turn. The first allocation leaves its slot dirty for calloc. */
static __global__ void copy_and_clear(wm_heap_ref heap, const size_t *sizes, unsigned count,
                                      unsigned *wrong) {
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x) {
        auto *old = (unsigned char *)wm_malloc(heap, sizes[i]);
        const size_t usable = wm_usable_size(heap, old);
        for (size_t at = 0; at < usable; at++)
            old[at] = byte_at(at, i);
        __syncwarp(wmi_low_bits(min(blockDim.x, count - (i - threadIdx.x))));
        auto *moved = (unsigned char *)wm_realloc(heap, old, usable + 1);
        auto *zeroed = (unsigned char *)wm_calloc(heap, sizes[i], 1);
        bool right = moved != old || usable >> heap.page_shift > 0; /* a run may extend instead */
        for (size_t at = 0; at < usable; at++)
            right &= moved[at] == byte_at(at, i) && (at >= sizes[i] || zeroed[at] == 0);
        if (!right)
            atomicMax(wrong, (unsigned)sizes[i]);
        wm_free(heap, moved);
        wm_free(heap, zeroed);
    }
}

/* Around a batch for each number of lanes, a piece, a piece for each lane, and the prefetch. */
static void copies_are_exact_around_each_threshold(void) {
    const size_t batch = WMI_COPY_BATCH * 16, piece = WMI_COPY_PIECE * 16,
                 ahead = WMI_COPY_AHEAD * 16;
    wm_heap *heap = new_heap(16 * MiB);
#ifndef WM_CHECKED
    const wm_heap_stats empty = stats_of(heap);
    assert_cuda(cudaMemset(empty.base, 0xa5, empty.capacity_bytes));
#endif
    for (const size_t lanes : {1, 3, 7, 8, 32}) {
        std::vector<size_t> sizes;
        for (const size_t edge :
             {(size_t)18, batch, piece, piece + batch * lanes - 16 * lanes, piece + batch * lanes,
              2 * piece, lanes * piece, ahead, ahead + piece, 2 * ahead + 3 * piece})
            for (size_t bytes = edge - 17; bytes <= edge + 17; bytes += STRIDE)
                sizes.push_back(bytes);
        unsigned *wrong = DEVICE_ARRAY(unsigned, 1);
        LAUNCH(copy_and_clear, 1, (unsigned)lanes, wm_heap_get_ref(heap),
               on_device(sizes.data(), sizes.size()), (unsigned)sizes.size(), wrong);
        assert_int_equal(*HOST_COPY(unsigned, wrong, 1), 0);
    }
    destroy_empty(heap);
}

struct resizing {
    held allocation;
    unsigned char *result;
    unsigned wrong;
};

/* Each thread writes its share just before the call, and reads another's just after it. */
static __global__ void resize_together(wm_heap_ref heap, resizing *all, size_t bytes) {
    resizing &state = all[blockIdx.x];
    const held old = state.allocation;
    const unsigned me = wmi_thread_in_block(), threads = wmi_threads_in_block();
    for (size_t at = me; at < old.bytes; at += threads)
        old.memory[at] = byte_at(at, (unsigned)bytes);
    auto *result = (unsigned char *)wm_block_realloc(heap, old.memory, bytes);
    const held kept = result ? held{result, old.bytes < bytes ? old.bytes : bytes} : old;
    bool right = true;
    for (size_t at = threads - 1 - me; at < kept.bytes; at += threads)
        right &= kept.memory[at] == byte_at(at, (unsigned)bytes);
    if (me == 0)
        state = {result ? held{result, bytes} : old, result, state.wrong};
    __syncthreads();
    if (!right || result != state.result)
        atomicAdd(&state.wrong, 1u);
}

static unsigned char *resized(wm_heap *heap, resizing *state, size_t bytes) {
    LAUNCH(resize_together, 1, dim3(7, 5, 3), wm_heap_get_ref(heap), state, bytes);
    const resizing *after = HOST_COPY(resizing, state, 1);
    assert_int_equal(after->wrong, 0);
    return after->result;
}

static __global__ void free_together(wm_heap_ref heap, resizing *all) {
    wm_block_free(heap, all[blockIdx.x].allocation.memory);
    all[blockIdx.x].allocation.bytes = 0;
}

static void blocks_resize_side_by_side(void) {
    const unsigned grid = SIZED(500, 3);
    wm_heap *heap = new_heap(SIZED(256, 2) * MiB);
    write_unused(heap);
    resizing *all = DEVICE_ARRAY(resizing, grid);
    for (const unsigned threads : {1, 33, 256})
        for (const size_t bytes : {1, 17, 1001, 16 * 4 * 256 + 15, 70001, 300, 0}) {
            LAUNCH(resize_together, grid, threads, wm_heap_get_ref(heap), all, bytes);
            assert_int_equal(stats_of(heap).allocations, grid);
        }
    const resizing *after = HOST_COPY(resizing, all, grid);
    for (unsigned i = 0; i < grid; i++)
        assert_int_equal(after[i].wrong, 0);
    LAUNCH(free_together, grid, 64, wm_heap_get_ref(heap), all);
    destroy_empty(heap);
}

static void a_block_that_is_refused_keeps_its_allocation(void) {
    wm_heap *heap = new_heap(MiB);
    resizing *state = DEVICE_ARRAY(resizing, 1);
    assert_null(resized(heap, state, MiB));
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, "1 request failed");
    assert_non_null(resized(heap, state, 5000));
    assert_null(resized(heap, state, MiB));
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, "1 request failed");
    assert_int_equal(stats_of(heap).allocations, 1);
    LAUNCH(free_together, 1, 64, wm_heap_get_ref(heap), state);
    destroy_empty(heap);
}

static void a_block_cannot_resize_a_dead_pointer(void) {
    wm_heap *heap = new_heap(MiB);
    for (const size_t bytes : {100, 40000}) {
        resizing *state = DEVICE_ARRAY(resizing, 1);
        assert_non_null(resized(heap, state, bytes));
        LAUNCH(free_together, 1, 64, wm_heap_get_ref(heap), state);
        assert_null(resized(heap, state, 2 * bytes));
        assert_fails(wm_heap_check(heap, 0), WM_ERROR_MISUSE, "a double free");
        assert_int_equal(failures_of(heap).bad_frees, 1);
    }
    destroy_empty(heap);
}

#ifdef WM_CHECKED

/* Always, so that a stale pointer shows. */
static void when_a_block_moves_its_allocation(void) {
    wm_heap *heap = new_heap(MiB);
    resizing *state = DEVICE_ARRAY(resizing, 1);
    const unsigned char *first = resized(heap, state, 100);
    assert_ptr_not_equal(resized(heap, state, 99), first);
    LAUNCH(free_together, 1, 64, wm_heap_get_ref(heap), state);
    destroy_empty(heap);
}

#else

/* Only when it must, and never to shrink, even in a full heap. */
static void when_a_block_moves_its_allocation(void) {
    wm_heap *heap = new_heap(MiB);
    write_unused(heap);
    resizing *state = DEVICE_ARRAY(resizing, 1);
    const unsigned char *slot = resized(heap, state, 100);
    assert_ptr_equal(resized(heap, state, 112), slot);
    assert_ptr_equal(resized(heap, state, 1), slot);
    const unsigned char *run = resized(heap, state, 50 * KiB);
    assert_ptr_equal(resized(heap, state, 100 * KiB), run);
    held *neighbour = take_each(heap, 1, 100 * KiB);
    const unsigned char *moved = resized(heap, state, 101 * KiB);
    assert_true(moved && moved != run);
    assert_int_equal(stats_of(heap).in_use_bytes, 201 * KiB);

    const filling rest = fill_alone(heap, KiB);
    for (const size_t bytes : {101 * KiB, 30 * KiB, (size_t)16, (size_t)0})
        assert_ptr_equal(resized(heap, state, bytes), moved);
    assert_int_equal(stats_of(heap).free_page_bytes, 100 * KiB);
    LAUNCH(free_together, 1, 64, wm_heap_get_ref(heap), state);
    give_all(heap, rest.allocations, rest.count);
    give_all(heap, neighbour, 1);
    destroy_empty(heap);
}

#endif

TEST_MAIN(TEST(copies_are_exact_around_each_threshold), TEST(blocks_resize_side_by_side),
          TEST(a_block_that_is_refused_keeps_its_allocation),
          TEST(a_block_cannot_resize_a_dead_pointer), TEST(when_a_block_moves_its_allocation))
