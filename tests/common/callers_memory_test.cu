/* `options.memory` and `options.stream`, for the heap, the pool and the arena. */
#include "../support/driver.h"
#include "../support/space.h"

/* Creates and destroys each in `memory`. `set` may change their options. */
template <class Set>
static void create_each(void *memory, size_t bytes, wm_status expected, const char *text, Set set) {
    wm_heap_options for_heap = WM_HEAP_OPTIONS_INIT;
    wm_pool_options for_pool = WM_POOL_OPTIONS_INIT;
    wm_arena_options for_arena = WM_ARENA_OPTIONS_INIT;
    for_heap.memory = for_pool.memory = for_arena.memory = memory;
    wm_heap *heap;
    wm_pool *pool;
    wm_arena *arena;
    set(&for_heap.stream);
    assert_fails(wm_heap_create(&heap, bytes, &for_heap), expected, text);
    set(&for_pool.stream);
    assert_fails(wm_pool_create(&pool, bytes, &for_pool), expected, text);
    set(&for_arena.stream);
    assert_fails(wm_arena_create(&arena, bytes, &for_arena), expected, text);
    assert_ok(wm_heap_destroy(heap));
    assert_ok(wm_pool_destroy(pool));
    assert_ok(wm_arena_destroy(arena));
}

static void create_each(void *memory, size_t bytes, wm_status expected, const char *text = "") {
    create_each(memory, bytes, expected, text, [](cudaStream_t *) {});
}

static void memory_that_ends_in_another_allocation_is_refused(void) {
    char *first = DEVICE_ARRAY(char, 4 * MiB), *second = DEVICE_ARRAY(char, 4 * MiB);
    char *lower = first < second ? first : second, *upper = first < second ? second : first;
    create_each(lower, upper - lower + MiB, WM_ERROR_ARGUMENT, "ends after 4,194,304 bytes");
    create_each(lower + MiB, 3 * MiB + 1, WM_ERROR_ARGUMENT, "ends after 3,145,728 bytes");
    create_each(lower + MiB, 3 * MiB, WM_OK);
}

static void managed_and_stream_ordered_memory_is_measured_too(void) {
#ifdef WM_SIMULATOR
    test_skip("the simulator has one kind of allocation");
#else
    void *managed, *ordered;
    assert_cuda(cudaMallocManaged(&managed, 2 * MiB));
    assert_cuda(cudaMallocAsync(&ordered, 2 * MiB, 0));
    assert_cuda(cudaStreamSynchronize(0));
    for (void *memory : {managed, ordered}) {
        create_each(memory, 2 * MiB, WM_OK);
        create_each(memory, 3 * MiB, WM_ERROR_ARGUMENT, "outside its allocation");
    }
    assert_cuda(cudaFree(managed));
    assert_cuda(cudaFreeAsync(ordered, 0));
#endif
}

static void neighbouring_mappings_are_one_range_up_to_a_hole(void) {
    const size_t piece = 2 * MiB;
    CUmemAllocationProp kind = {};
    kind.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    kind.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    const CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUdeviceptr base;
    DRIVER(MemAddressReserve, 10020, &base, 4 * piece, 0, 0, 0);
    for (size_t i : {0, 1, 3}) {
        CUmemGenericAllocationHandle handle;
        DRIVER(MemCreate, 10020, &handle, piece, &kind, 0);
        DRIVER(MemMap, 10020, base + i * piece, piece, 0, handle, 0);
        DRIVER(MemRelease, 10020, handle);
        DRIVER(MemSetAccess, 10020, base + i * piece, piece, &access, 1);
    }
    create_each((void *)base, 2 * piece, WM_OK);
    create_each((void *)base, 4 * piece, WM_ERROR_ARGUMENT, "ends after 4,194,304 bytes");
    for (size_t i : {0, 1, 3})
        DRIVER(MemUnmap, 10020, base + i * piece, piece);
    DRIVER(MemAddressFree, 10020, base, 4 * piece);
}

/* The memory's last user, which is slow to finish. */
static __global__ void scribble(unsigned *memory, size_t words) {
    dawdle(SIZED(20000, 5));
    for (size_t i = threadIdx.x; i < words; i += blockDim.x)
        memory[i] = ~0u;
}

static void creation_waits_for_work_on_the_given_stream(void) {
    unsigned *memory = DEVICE_ARRAY(unsigned, MiB / 4);
    cudaStream_t own = new_stream();
    for (cudaStream_t stream : {own, (cudaStream_t)0}) {
        wm_heap_options options = WM_HEAP_OPTIONS_INIT;
        options.memory = memory;
        options.stream = stream;
        wm_heap *heap;
        LAUNCH_ON(scribble, 1, 32, 0, stream, memory, MiB / 4);
        assert_ok(wm_heap_create(&heap, MiB, &options));
        assert_ok(wm_heap_validate(heap, stream));
        assert_ok(wm_heap_destroy(heap));
    }
    assert_cuda(cudaGraphExecDestroy(captured(own, [&] {
        assert_cuda(cudaMemsetAsync(memory, 0, 1, own));
        create_each(memory, MiB, WM_ERROR_UNSUPPORTED, "being captured",
                    [&](cudaStream_t *stream) { *stream = own; });
    })));
    assert_cuda(cudaStreamDestroy(own));
}

/* A wait for the legacy stream would invalidate this capture. */
static void with_no_stream_given_none_is_waited_for(void) {
    char *memory = DEVICE_ARRAY(char, MiB);
    cudaStream_t blocking;
    assert_cuda(cudaStreamCreate(&blocking));
    assert_cuda(cudaGraphExecDestroy(captured(blocking, [&] {
        assert_cuda(cudaMemsetAsync(memory, 0, 1, blocking));
        create_each(memory, MiB, WM_OK);
    })));
    assert_cuda(cudaStreamDestroy(blocking));
}

TEST_MAIN(TEST_ONCE(memory_that_ends_in_another_allocation_is_refused),
          TEST_ONCE(managed_and_stream_ordered_memory_is_measured_too),
          TEST_ONCE(neighbouring_mappings_are_one_range_up_to_a_hole),
          TEST_SEEDS(creation_waits_for_work_on_the_given_stream, 8),
          TEST_ONCE(with_no_stream_given_none_is_waited_for))
