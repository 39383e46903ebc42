/* The heap. It is built twice: as it is, and with -DWM_CHECKED. */
#include <workmem/heap.cuh>

#include "expect.cuh"

enum { BLOCKS = 3, THREADS = 64, COUNT = BLOCKS * THREADS };

static __global__ void use_every_call(wm_heap_ref heap, unsigned **kept) {
    const unsigned thread = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned *words = (unsigned *)wm_calloc(heap, 1 + thread, sizeof *words);
    REQUIRE(words && (size_t)words % 16 == 0 && words[thread] == 0);
    REQUIRE(wm_usable_size(heap, words) >= (1 + thread) * sizeof *words);
    words[0] = thread;
    kept[thread] = (unsigned *)wm_realloc(heap, words, 2000);

    void *aligned = wm_aligned_alloc(heap, 256, 10), *empty = wm_malloc(heap, 0);
    REQUIRE(aligned && (size_t)aligned % 256 == 0 && empty);
    wm_free(heap, aligned);
    wm_free(heap, empty);
    wm_free(heap, nullptr);

    unsigned *common = (unsigned *)wm_block_malloc(heap, THREADS * sizeof *common);
    common[threadIdx.x] = threadIdx.x;
    __syncthreads();
    REQUIRE(common[threadIdx.x ^ 33] == (threadIdx.x ^ 33));
    wm_block_free(heap, common);
}

static __global__ void free_anothers(wm_heap_ref heap, unsigned **kept) {
    const unsigned owner = COUNT - 1 - (blockIdx.x * blockDim.x + threadIdx.x);
    REQUIRE(kept[owner] && kept[owner][0] == owner);
    wm_free(heap, kept[owner]);
}

static __global__ void allocate(wm_heap_ref heap, size_t bytes, unsigned **kept) {
    *kept = (unsigned *)wm_malloc(heap, bytes);
}

static __global__ void release(wm_heap_ref heap, void *memory) {
    wm_free(heap, memory);
}

static wm_heap_stats stats_of(wm_heap *heap, cudaStream_t stream) {
    wm_heap_stats stats = WM_HEAP_STATS_INIT;
    OK(wm_heap_get_stats(heap, &stats, stream));
    return stats;
}

static void allocations_are_counted(wm_heap *heap, unsigned **kept, cudaStream_t stream) {
    launch(use_every_call, BLOCKS, THREADS, 0, stream, wm_heap_get_ref(heap), kept);
    OK(wm_heap_check(heap, stream));
    OK(wm_heap_validate(heap, stream));
    const wm_heap_stats stats = stats_of(heap, stream);
    EXPECT(stats.allocations == COUNT && stats.in_use_bytes >= COUNT * 2000);
    EXPECT((size_t)((char *)kept[0] - (char *)stats.base) < stats.capacity_bytes);
    EXPECT(stats.page_bytes > 0 && stats.in_runs_bytes % stats.page_bytes == 0);
    EXPECT(stats.largest_free_bytes > 0 && stats.largest_free_bytes <= stats.free_page_bytes);
    size_t in_classes = 0;
    for (size_t i = 0; i < stats.class_count; i++) {
        const wm_heap_class_stats one = stats.classes[i];
        EXPECT(one.slots_in_use <= one.slot_count);
        in_classes += one.slots_in_use * one.slot_bytes;
    }
    EXPECT(in_classes + stats.in_runs_bytes == stats.in_use_bytes);
    EXPECT(wm_heap_check_leaks(heap, stream) == WM_ERROR_MISUSE);
    OK(wm_heap_dump(heap, "/dev/null", stream));

    launch(free_anothers, BLOCKS, THREADS, 0, stream, wm_heap_get_ref(heap), kept);
    OK(wm_heap_check(heap, stream));
    OK(wm_heap_check_leaks(heap, stream));
}

static void a_graph_resets(wm_heap *heap, unsigned **kept, cudaStream_t stream) {
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(wm_heap_reset(heap, stream));
    launch(allocate, 1, 1, 0, stream, wm_heap_get_ref(heap), (size_t)100, kept);
    CUDA(cudaStreamEndCapture(stream, &graph));
    CUDA(cudaGraphInstantiate(&executable, graph, 0));
    CUDA(cudaGraphLaunch(executable, stream));
    CUDA(cudaGraphLaunch(executable, stream));
    EXPECT(stats_of(heap, stream).allocations == 1);
    CUDA(cudaGraphExecDestroy(executable));
    CUDA(cudaGraphDestroy(graph));
}

static void a_bad_free_is_reported(wm_heap *heap, unsigned **kept, cudaStream_t stream) {
    launch(release, 1, 1, 0, stream, wm_heap_get_ref(heap), (void *)kept);
    EXPECT(wm_heap_check(heap, stream) == WM_ERROR_MISUSE);
    wm_heap_failures failures = WM_HEAP_FAILURES_INIT;
    OK(wm_heap_get_failures(heap, &failures));
    EXPECT(failures.bad_frees == 1 && failures.requests == 0);
    OK(wm_heap_check(heap, stream));
}

static void a_full_heap_grows_and_is_trimmed(unsigned **kept, cudaStream_t stream) {
    wm_heap_options options = WM_HEAP_OPTIONS_INIT;
    options.max_bytes = 256 * MiB;
    wm_heap *heap;
    OK(wm_heap_create(&heap, 4 * MiB, &options));
    const wm_heap_ref early = wm_heap_get_ref(heap);
    launch(allocate, 1, 1, 0, stream, early, 6 * MiB, kept);
    EXPECT(wm_heap_check(heap, stream) == WM_ERROR_NO_MEMORY && !*kept);
    wm_heap_failures failures = WM_HEAP_FAILURES_INIT;
    OK(wm_heap_get_failures(heap, &failures));
    EXPECT(failures.requests == 1 && failures.bytes == 6 * MiB && failures.largest_bytes == 6 * MiB);

    OK(wm_heap_grow(heap, failures.suggested_bytes, stream));
    launch(allocate, 1, 1, 0, stream, early, 6 * MiB, kept);
    OK(wm_heap_check(heap, stream));
    const size_t grown = stats_of(heap, stream).capacity_bytes;
    launch(release, 1, 1, 0, stream, early, (void *)*kept);
    OK(wm_heap_trim(heap, stream));
    EXPECT(stats_of(heap, stream).capacity_bytes < grown);
    OK(wm_heap_destroy(heap));
}

#ifdef WM_CHECKED
static __global__ void overrun(wm_heap_ref heap) {
    char *text = (char *)wm_malloc(heap, 10);
    text[10] = 1;
    wm_free(heap, text);
}
#endif

int main() {
    skip_without_gpu();
    cudaStream_t stream;
    CUDA(cudaStreamCreate(&stream));
    unsigned **kept = (unsigned **)managed_zeros(COUNT * sizeof *kept);

    wm_heap_options options = WM_HEAP_OPTIONS_INIT;
    CUDA(cudaMalloc(&options.memory, 32 * MiB));
    wm_heap *heap;
    OK(wm_heap_create(&heap, 32 * MiB, &options));
    allocations_are_counted(heap, kept, stream);
    a_graph_resets(heap, kept, stream);
    a_bad_free_is_reported(heap, kept, stream);
#ifdef WM_CHECKED
    launch(overrun, 1, 1, 0, stream, wm_heap_get_ref(heap));
    EXPECT(wm_heap_check(heap, stream) == WM_ERROR_MISUSE);
#endif
    OK(wm_heap_destroy(heap));
    CUDA(cudaFree(options.memory));

    a_full_heap_grows_and_is_trimmed(kept, stream);
    finish_kernels();
    CUDA(cudaFree(kept));
    CUDA(cudaStreamDestroy(stream));
}
