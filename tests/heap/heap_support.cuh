/* What the heap's tests share: allocations that prove their contents, and an audit from
 * the host. */
#ifndef WORKMEM_TESTS_HEAP_SUPPORT_CUH
#define WORKMEM_TESTS_HEAP_SUPPORT_CUH

#include "../support/streams.h"

#include <workmem/heap.cuh>

static const size_t KiB = 1 << 10, MiB = 1 << 20;

/* Under compute-sanitizer, a loop over many cases takes only every STRIDE'th. */
#ifdef SMALL_SIZES
enum { STRIDE = 5 };
#else
enum { STRIDE = 1 };
#endif

struct held {
    unsigned char *memory;
    size_t bytes;
};

static inline __host__ __device__ unsigned mix(unsigned x) {
    x = (x ^ x >> 16) * 0x7feb352du;
    x = (x ^ x >> 15) * 0x846ca68bu;
    return x ^ x >> 16;
}

static inline __device__ unsigned thread_id() {
    return (unsigned)wmi_block_in_grid() * wmi_threads_in_block() + wmi_thread_in_block();
}

/* Marks the first 32 bytes, the last, and a few dozen between. */
static inline __device__ size_t next_mark(size_t at, size_t bytes) {
    const size_t next = at < 32 ? at + 1 : at + bytes / 32 + 1;
    return next < bytes || at == bytes - 1 ? next : bytes - 1;
}

static inline __device__ held stamp(void *memory, size_t bytes, unsigned key) {
    const held allocation = {(unsigned char *)memory, memory ? bytes : 0};
    for (size_t at = 0; at < allocation.bytes; at = next_mark(at, bytes))
        allocation.memory[at] = (unsigned char)mix(key + (unsigned)at * 977);
    return allocation;
}

/* Whether the first `bytes` of an allocation are as stamp left them. */
static inline __device__ bool is_intact(held allocation, unsigned key, size_t bytes = ~(size_t)0) {
    for (size_t at = 0; at < allocation.bytes && at < bytes; at = next_mark(at, allocation.bytes))
        if (allocation.memory[at] != (unsigned char)mix(key + (unsigned)at * 977))
            return false;
    return true;
}

/* Thread i gets sizes[i % size_count] bytes. */
static __global__ void take(wm_heap_ref heap, held *allocations, unsigned count,
                            const size_t *sizes, unsigned size_count) {
    const unsigned i = thread_id();
    if (i < count)
        allocations[i] = stamp(wm_malloc(heap, sizes[i % size_count]), sizes[i % size_count], i);
}

/* Frees every `step`th allocation from `first`, last allocation first. A damaged one is left, and
 * so shows. */
static __global__ void give(wm_heap_ref heap, held *allocations, unsigned count, unsigned first,
                            unsigned step) {
    const unsigned i = count - 1 - thread_id();
    if (i < count && i >= first && (i - first) % step == 0 && is_intact(allocations[i], i)) {
        wm_free(heap, allocations[i].memory);
        allocations[i] = {nullptr, 0};
    }
}

static __global__ void free_at(wm_heap_ref heap, unsigned char *memory) {
    wm_free(heap, memory);
}

template <typename T>
static inline T *on_device(const T *values, size_t count) {
    T *copy = DEVICE_ARRAY(T, count);
    assert_cuda(cudaMemcpy(copy, values, count * sizeof(T), cudaMemcpyHostToDevice));
    return copy;
}

static inline wm_heap_options heap_options(void *memory, size_t max_bytes) {
    wm_heap_options options = WM_HEAP_OPTIONS_INIT;
    options.memory = memory;
    options.max_bytes = max_bytes;
    return options;
}

static inline wm_heap *new_heap(size_t bytes, size_t max_bytes = 0) {
    wm_heap *heap;
    const wm_heap_options options = heap_options(nullptr, max_bytes);
    assert_ok(wm_heap_create(&heap, bytes, &options));
    return heap;
}

/* The statistics of a heap whose metadata is sound. */
static inline wm_heap_stats stats_of(wm_heap *heap) {
    wm_heap_stats stats = WM_HEAP_STATS_INIT;
    assert_ok(wm_heap_validate(heap, 0));
    assert_ok(wm_heap_get_stats(heap, &stats, 0));
    return stats;
}

/* For initcheck, which objects when wm_realloc or the host copies bytes that were never written. */
static inline void write_unused([[maybe_unused]] wm_heap *heap, [[maybe_unused]] size_t from = 0) {
#if defined(SMALL_SIZES) && !defined(WM_CHECKED)
    const wm_heap_stats stats = stats_of(heap);
    assert_cuda(cudaMemset((char *)stats.base + from, 0xa5, stats.capacity_bytes - from));
#endif
}

static inline wm_heap_failures failures_of(wm_heap *heap) {
    wm_heap_failures failures = WM_HEAP_FAILURES_INIT;
    assert_ok(wm_heap_get_failures(heap, &failures));
    return failures;
}

static inline held *take_each(wm_heap *heap, unsigned count, size_t bytes) {
    held *allocations = DEVICE_ARRAY(held, count);
    const unsigned block = count < 128 ? count : 128;
    LAUNCH(take, (count + block - 1) / block, block, wm_heap_get_ref(heap), allocations, count,
           on_device(&bytes, 1), 1u);
    return allocations;
}

static inline void give_all(wm_heap *heap, held *allocations, unsigned count, unsigned first = 0,
                            unsigned step = 1) {
    LAUNCH(give, count / 128 + 1, 128, wm_heap_get_ref(heap), allocations, count, first, step);
}

static inline int by_address(const void *a, const void *b) {
    const uintptr_t left = (uintptr_t)((const held *)a)->memory;
    const uintptr_t right = (uintptr_t)((const held *)b)->memory;
    return (left > right) - (left < right);
}

/* Asserts that the allocations are aligned, disjoint and inside the heap, and returns how many
 * there are. */
static inline size_t count_disjoint(wm_heap *heap, const held *on_card, size_t count) {
    const wm_heap_stats stats = stats_of(heap);
    held *allocations = HOST_COPY(held, on_card, count);
    qsort(allocations, count, sizeof *allocations, by_address);
    size_t live = 0;
    uintptr_t end = (uintptr_t)stats.base;
    for (size_t i = 0; i < count; i++) {
        if (!allocations[i].memory)
            continue;
        assert_int_equal((uintptr_t)allocations[i].memory % 16, 0);
        assert_true((uintptr_t)allocations[i].memory >= end);
        end = (uintptr_t)allocations[i].memory + (allocations[i].bytes ? allocations[i].bytes : 1);
        live++;
    }
    assert_true(end <= (uintptr_t)stats.base + stats.capacity_bytes);
    return live;
}

static __global__ void take_in_turn(wm_heap_ref heap, held *allocations, unsigned count,
                                    size_t bytes) {
    for (unsigned i = 0; i < count; i++)
        allocations[i] = stamp(wm_malloc(heap, bytes), bytes, i);
}

/* As take_each, but by one thread, so that no race decides where they lie. */
static inline held *take_alone(wm_heap *heap, unsigned count, size_t bytes) {
    held *allocations = DEVICE_ARRAY(held, count);
    LAUNCH(take_in_turn, 1, 1, wm_heap_get_ref(heap), allocations, count, bytes);
    return allocations;
}

/* One thread alone takes allocations until it is refused. */
static __global__ void take_until_null(wm_heap_ref heap, size_t bytes, held *allocations,
                                       unsigned room, unsigned *count) {
    for (*count = 0; *count < room; ++*count)
        if (!(allocations[*count] = stamp(wm_malloc(heap, bytes), bytes, *count)).memory)
            break;
}

struct filling {
    held *allocations;
    unsigned count;
};

/* Fills the heap, and asserts what NULL promises when no other call is in flight. */
static inline filling fill_alone(wm_heap *heap, size_t bytes) {
    const unsigned room = (unsigned)(stats_of(heap).capacity_bytes / bytes + 1);
    held *allocations = DEVICE_ARRAY(held, room);
    unsigned *count = DEVICE_ARRAY(unsigned, 1);
    LAUNCH(take_until_null, 1, 1, wm_heap_get_ref(heap), bytes, allocations, room, count);
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, "failed");
    const wm_heap_stats stats = stats_of(heap);
    assert_true(stats.largest_free_bytes < bytes);
    for (size_t i = 0; i < stats.class_count; i++)
        if (stats.classes[i].slot_bytes >= bytes)
            assert_int_equal(stats.classes[i].slots_in_use, stats.classes[i].slot_count);
    return {allocations, *HOST_COPY(unsigned, count, 1) + 1};
}

static inline void free_in_each_thread(wm_heap *heap, unsigned grid, unsigned block, void *memory) {
    LAUNCH(free_at, grid, block, wm_heap_get_ref(heap), (unsigned char *)memory);
}

/* A graph, from its capture on a stream of its own to destroy_capture. */
struct capture {
    cudaStream_t stream;
    cudaGraphExec_t runnable;
};

static inline capture begin_capture() {
    capture graph = {};
    assert_cuda(cudaStreamCreate(&graph.stream));
    assert_cuda(cudaStreamBeginCapture(graph.stream, cudaStreamCaptureModeGlobal));
    return graph;
}

static inline void end_capture(capture &graph) {
    graph.runnable = end_capture(graph.stream);
}

static inline void replay(capture graph) {
    assert_cuda(cudaGraphLaunch(graph.runnable, graph.stream));
    assert_cuda(cudaStreamSynchronize(graph.stream));
}

static inline void destroy_capture(capture graph) {
    assert_cuda(cudaGraphExecDestroy(graph.runnable));
    assert_cuda(cudaStreamDestroy(graph.stream));
}

/* Ends a test: nothing went wrong, and the whole heap is free in one piece. */
static inline void destroy_empty(wm_heap *heap) {
    assert_ok(wm_heap_check(heap, 0));
    assert_ok(wm_heap_check_leaks(heap, 0));
    const wm_heap_stats stats = stats_of(heap);
    assert_int_equal(stats.in_use_bytes, 0);
    assert_int_equal(stats.largest_free_bytes, stats.capacity_bytes);
#ifndef WM_CHECKED
    assert_int_equal(count_disjoint(heap, take_each(heap, 1, stats.capacity_bytes), 1), 1);
#endif
    assert_ok(wm_heap_destroy(heap));
}

#endif
