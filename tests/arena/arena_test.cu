/* The arena packs without gap or overlap, and counts exactly what it cannot hold. */
#include "../support/test.h"

#include <workmem/workmem.cuh>

static __global__ void spell(wm_arena_ref arena, size_t *offsets) {
    const unsigned length = threadIdx.x;
    char *word = (char *)wm_arena_alloc(arena, length + 1);
    if (!word)
        return;
    memset(word, 'a' + length, length);
    word[length] = '\0';
    offsets[length] = wm_arena_offset(arena, word);
}

static void the_manuals_example_works(void) {
    size_t *offsets = DEVICE_ARRAY(size_t, 26);
    wm_arena *arena;
    wm_arena_stats stats = WM_ARENA_STATS_INIT;
    wm_arena_options options = WM_ARENA_OPTIONS_INIT;
    options.alignment = 1;
    assert_ok(wm_arena_create(&arena, 0, &options));
    LAUNCH(spell, 1, 26, wm_arena_get_ref(arena), offsets);
    assert_ok(wm_arena_get_stats(arena, &stats, 0));
    assert_ok(wm_arena_destroy(arena));

    assert_ok(wm_arena_create(&arena, stats.needed_bytes, &options));
    LAUNCH(spell, 1, 26, wm_arena_get_ref(arena), offsets);
    assert_ok(wm_arena_get_stats(arena, &stats, 0));
    char *words = (char *)malloc(stats.used_bytes);
    assert_cuda(cudaMemcpy(words, stats.base, stats.used_bytes, cudaMemcpyDeviceToHost));
    assert_int_equal(stats.used_bytes, 26 * 27 / 2);
    assert_string_equal(words + HOST_COPY(size_t, offsets, 26)[3], "ddd");
    free(words);
    assert_ok(wm_arena_destroy(arena));
}

enum { BLOCKS = SIZED(2048, 3), BLOCK = 100, THREADS = BLOCKS * BLOCK, TURNS = 4 };
enum { REQUESTS = THREADS * TURNS };

static const size_t REFUSED = ~(size_t)0;

/* A third are 0: those threads skip the call, or make it with nothing. */
static __host__ __device__ unsigned size_of(unsigned seed, unsigned request) {
    const unsigned mixed = (request + seed * 0x9E3779B9u) * 0x85EBCA6Bu;
    const unsigned random = (mixed ^ mixed >> 15) * 0xC2B2AE35u >> 8;
    return random % 3 ? 1 + random / 3 % 200 : 0;
}

static __device__ void append(wm_arena_ref arena, unsigned seed, unsigned request,
                              size_t *offsets) {
    const unsigned bytes = size_of(seed, request);
    offsets[request] = REFUSED;
    if (bytes == 0 && request % 2)
        return;
    unsigned char *record = (unsigned char *)wm_arena_alloc(arena, bytes);
    if (!record)
        return;
    offsets[request] = wm_arena_offset(arena, record);
    for (unsigned i = 0; i < bytes; i++)
        record[i] = (unsigned char)(request + i);
}

static __global__ void append_records(wm_arena_ref arena, unsigned seed, size_t *offsets) {
    const unsigned thread = blockIdx.x * BLOCK + threadIdx.y * blockDim.x + threadIdx.x;
    for (unsigned turn = 0; turn < TURNS; turn++)
        append(arena, seed, thread * TURNS + turn, offsets);
}

/* It clears the arena, as initcheck would object to a copy of the records' padding. */
static void launch_appends(wm_arena *arena, cudaStream_t stream, size_t *offsets) {
    const wm_arena_ref ref = wm_arena_get_ref(arena);
    if (ref.wmi_capacity > 0)
        assert_cuda(cudaMemsetAsync(ref.wmi_base, 0, ref.wmi_capacity, stream));
    LAUNCH_ON(append_records, BLOCKS, dim3(20, 5), 0, stream, ref, test_seed(), offsets);
}

static wm_arena_stats stats_of(wm_arena *arena) {
    wm_arena_stats stats = WM_ARENA_STATS_INIT;
    assert_ok(wm_arena_get_stats(arena, &stats, 0));
    return stats;
}

static size_t rounded(size_t bytes, size_t alignment) {
    return (bytes + alignment - 1) / alignment * alignment;
}

static size_t exact_bytes(size_t alignment) {
    size_t total = 0;
    for (unsigned request = 0; request < REQUESTS; request++)
        total += rounded(size_of(test_seed(), request), alignment);
    return total;
}

/* Walks one host copy: the records must be intact, and tile it. Gives how many were refused. */
static unsigned walk(wm_arena *arena, const size_t *device_offsets, size_t alignment) {
    const wm_arena_stats stats = stats_of(arena);
    const size_t *offsets = HOST_COPY(size_t, device_offsets, REQUESTS);
    const unsigned char *copy = HOST_COPY(unsigned char, stats.base, stats.used_bytes);
    bool *covered = (bool *)calloc(stats.used_bytes / alignment + 1, sizeof(bool));
    size_t total = 0;
    unsigned refused = 0, wrong = 0;
    for (unsigned request = 0; request < REQUESTS; request++) {
        const size_t bytes = size_of(test_seed(), request), at = offsets[request];
        if (at == REFUSED) {
            refused += bytes > 0;
            continue;
        }
        assert_true(at % alignment == 0 && at + bytes <= stats.used_bytes);
        for (size_t i = 0; i < bytes; i++)
            wrong += copy[at + i] != (unsigned char)(request + i);
        for (size_t i = 0; i < bytes; i += alignment, total += alignment) {
            wrong += covered[(at + i) / alignment];
            covered[(at + i) / alignment] = true;
        }
    }
    free(covered);
    assert_int_equal(wrong, 0);
    assert_int_equal(total, stats.used_bytes);
    return refused;
}

static wm_arena *new_arena(size_t bytes, size_t alignment = 0, void *memory = NULL) {
    wm_arena_options options = WM_ARENA_OPTIONS_INIT;
    options.alignment = alignment;
    options.memory = memory;
    wm_arena *arena;
    assert_ok(wm_arena_create(&arena, bytes, &options));
    return arena;
}

static void a_sizing_pass_tells_the_exact_bytes(void) {
    static const size_t alignments[] = {1, 4, 16, 256};
    size_t *offsets = DEVICE_ARRAY(size_t, REQUESTS);
    for (const size_t alignment : alignments) {
        wm_arena *arena = new_arena(0, alignment);
        launch_appends(arena, 0, offsets);
        const wm_arena_stats sized = stats_of(arena);
        assert_int_equal(sized.used_bytes, 0);
        assert_int_equal(sized.needed_bytes, exact_bytes(alignment));
        assert_ok(wm_arena_destroy(arena));

        arena = new_arena(sized.needed_bytes, alignment);
        launch_appends(arena, 0, offsets);
        assert_ok(wm_arena_check(arena, 0));
        assert_int_equal(walk(arena, offsets, alignment), 0);
        assert_int_equal(stats_of(arena).used_bytes, sized.needed_bytes);
        assert_ok(wm_arena_destroy(arena));
    }
}

static void overflow_keeps_a_whole_prefix_in_the_callers_memory(void) {
    const size_t needed = exact_bytes(16), capacities[] = {needed - 1, needed / 3};
    size_t *offsets = DEVICE_ARRAY(size_t, REQUESTS);
    for (const size_t capacity : capacities) {
        char *memory = DEVICE_ARRAY(char, needed);
        wm_arena *arena = new_arena(capacity, 0, memory);
        launch_appends(arena, 0, offsets);
        assert_fails(wm_arena_check(arena, 0), WM_ERROR_NO_MEMORY, "overflowed: create one of");
        assert_true(walk(arena, offsets, 16) > 0);
        const wm_arena_stats stats = stats_of(arena);
        assert_ptr_equal(stats.base, memory);
        assert_int_equal(stats.capacity_bytes, capacity);
        assert_int_equal(stats.needed_bytes, needed);
        assert_in_range(stats.used_bytes, capacity - 208, capacity);
        assert_ok(wm_arena_reset(arena, 0));
        assert_ok(wm_arena_check(arena, 0));
        assert_ok(wm_arena_destroy(arena));

        const char *after = HOST_COPY(char, memory, needed);
        size_t touched = 0;
        for (size_t i = stats.used_bytes; i < needed; i++)
            touched += after[i] != 0;
        assert_int_equal(touched, 0);
    }
}

static void a_graph_resets_and_refills(void) {
    size_t *offsets = DEVICE_ARRAY(size_t, REQUESTS);
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    assert_cuda(cudaStreamCreate(&stream));
    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    wm_arena *arena = new_arena(exact_bytes(16));
    assert_ok(wm_arena_reset(arena, stream));
    launch_appends(arena, stream, offsets);
    assert_fails(wm_arena_check(arena, stream), WM_ERROR_UNSUPPORTED, "captured");
    assert_cuda(cudaStreamEndCapture(stream, &graph));
    assert_cuda(cudaGraphInstantiate(&runnable, graph, 0));
    for (int replay = 0; replay < 3; replay++)
        assert_cuda(cudaGraphLaunch(runnable, stream));
    assert_ok(wm_arena_check(arena, stream));
    assert_int_equal(walk(arena, offsets, 16), 0);
    assert_cuda(cudaGraphExecDestroy(runnable));
    assert_cuda(cudaGraphDestroy(graph));
    assert_cuda(cudaStreamDestroy(stream));
    assert_ok(wm_arena_destroy(arena));
}

static __global__ void ask(wm_arena_ref even, wm_arena_ref odd, size_t bytes, unsigned *granted) {
    if (wm_arena_alloc(threadIdx.x % 2 ? odd : even, bytes))
        atomicAdd(granted, 1);
}

static unsigned granted_to(unsigned threads, wm_arena *even, wm_arena *odd, size_t bytes) {
    unsigned *granted = DEVICE_ARRAY(unsigned, 1);
    LAUNCH(ask, 1, threads, wm_arena_get_ref(even), wm_arena_get_ref(odd), bytes, granted);
    return *HOST_COPY(unsigned, granted, 1);
}

static void lanes_of_one_call_may_use_different_arenas(void) {
    wm_arena *even = new_arena(4096), *odd = new_arena(4096);
    assert_int_equal(granted_to(45, even, odd, 16), 45);
    assert_int_equal(stats_of(even).used_bytes, 23 * 16);
    assert_int_equal(stats_of(odd).used_bytes, 22 * 16);
    assert_int_equal(granted_to(45, even, NULL, 16), 23);
    assert_int_equal(granted_to(45, even, odd, 0), 45);
    assert_ok(wm_arena_destroy(even));
    assert_ok(wm_arena_destroy(odd));
}

static void huge_requests_never_wrap_the_count(void) {
    wm_arena *arena = new_arena(4096);
    assert_int_equal(granted_to(1, arena, arena, SIZE_MAX), 0);
    assert_fails(wm_arena_check(arena, 0), WM_ERROR_NO_MEMORY, "18,446,744,073,709,551,615 B");
    assert_int_equal(granted_to(2, arena, arena, 16), 2);

    assert_ok(wm_arena_reset(arena, 0));
    assert_int_equal(granted_to(64, arena, arena, WMI_ARENA_LARGEST), 0);
    assert_int_equal(stats_of(arena).needed_bytes, 64 * WMI_ARENA_LARGEST);

    wmi_arena_counters *counters = wm_arena_get_ref(arena).wmi_counters;
    const wmi_u64 nearly = WMI_ARENA_CEILING - 16; /* as if after millions of those */
    assert_cuda(cudaMemcpy(&counters->requested, &nearly, sizeof nearly, cudaMemcpyHostToDevice));
    assert_int_equal(granted_to(256, arena, arena, WMI_ARENA_LARGEST), 0);
    assert_int_equal(HOST_COPY(wmi_arena_counters, counters, 1)->requested, WMI_ARENA_CEILING);
    assert_fails(wm_arena_check(arena, 0), WM_ERROR_NO_MEMORY, "too much to count");
    assert_ok(wm_arena_destroy(arena));
}

static void bad_arguments_are_named(void) {
    wm_arena *arena;
    wm_arena_options options = WM_ARENA_OPTIONS_INIT;
    assert_fails(wm_arena_create(NULL, 1, NULL), WM_ERROR_ARGUMENT, "NULL");
    assert_fails(wm_arena_create(&arena, SIZE_MAX, NULL), WM_ERROR_ARGUMENT, "limit is 1.0 TiB");
    assert_fails(wm_arena_create(&arena, WMI_ARENA_LARGEST, NULL), WM_ERROR_NO_MEMORY, "1.0 TiB");
    options.alignment = 24;
    assert_fails(wm_arena_create(&arena, 1, &options), WM_ERROR_ARGUMENT, "alignment is 24");
    options.alignment = 512;
    assert_fails(wm_arena_create(&arena, 1, &options), WM_ERROR_ARGUMENT, "alignment is 512");
    options.alignment = 0;
    options.memory = DEVICE_ARRAY(char, 64) + 8;
    assert_fails(wm_arena_create(&arena, 1, &options), WM_ERROR_ARGUMENT, "aligned to 16");
    alignas(16) char on_the_host[16];
    options.memory = on_the_host;
    assert_fails(wm_arena_create(&arena, 1, &options), WM_ERROR_ARGUMENT, "cudaMalloc");
    assert_null(arena);
    assert_fails(wm_arena_reset(NULL, 0), WM_ERROR_ARGUMENT, "arena is NULL");
    assert_fails(wm_arena_check(NULL, 0), WM_ERROR_ARGUMENT, "arena is NULL");
    assert_ok(wm_arena_destroy(NULL));
    arena = new_arena(16);
    assert_fails(wm_arena_get_stats(arena, NULL, 0), WM_ERROR_ARGUMENT, "NULL");
    assert_ok(wm_arena_destroy(arena));
}

TEST_MAIN(TEST(the_manuals_example_works), TEST_SEEDS(a_sizing_pass_tells_the_exact_bytes, 5),
          TEST_SEEDS(overflow_keeps_a_whole_prefix_in_the_callers_memory, 10),
          TEST(a_graph_resets_and_refills),
          TEST_SEEDS(lanes_of_one_call_may_use_different_arenas, 5),
          TEST(huge_requests_never_wrap_the_count), TEST_ONCE(bad_arguments_are_named))
