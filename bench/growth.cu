/* growth/: a heap with no size (the variant workmem) beside a fixed heap of 16 GiB, and one of 2
 * GiB where that is at most half full.
 *
 *     first              the first launch of a burst on a new heap: the median of 5 heaps
 *     burst, age, churn  later launches, as in the cases of those names; then the memory that the
 *                        heap took, metadata included, and the most bytes that were live
 *     graph              a burst of 4 GiB, from a graph captured at 16 MiB and from a new one
 *     refuse             a million requests that fail, at max_bytes and on a full card
 *     idle               the process's CPU time over 3 s with a new heap, less that with none */
#include "bench.h"
#include "heap_kernels.cuh"

#include <workmem/heap.cuh>

#include <math.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

namespace {

enum { THREADS = 1 << 20, BLOCK = 256, BLOCKS = THREADS / BLOCK, RUNS = 11 };
const size_t MiB = 1 << 20, ROOM = 16384 * MiB;

/* Fewer for the sizes that are runs of pages, of which a million would not fit. */
uint32_t threads_for(sizes size) {
    return size.high > 65536 ? THREADS / 128 : THREADS;
}

uint32_t blocks_for(sizes size) {
    return threads_for(size) / BLOCK;
}

struct any_heap {
    wm_heap_ref ref;
    wm_heap *heap;
    size_t free_before;

    /* `bytes` is 0 for no size. Release with close. */
    explicit any_heap(size_t bytes, size_t max_bytes = 0) : free_before(bench_free_bytes()) {
        wm_heap_options options = WM_HEAP_OPTIONS_INIT;
        options.max_bytes = max_bytes;
        BENCH_OK(bytes ? wm_heap_create(&heap, bytes, NULL) : wm_heap_create_auto(&heap, &options));
        ref = wm_heap_get_ref(heap);
    }
    void close(wm_status expected = WM_OK) const {
        bench_require(wm_heap_check(heap, 0) == expected, "growth: %s", wm_last_error());
        BENCH_OK(wm_heap_validate(heap, 0));
        BENCH_OK(wm_heap_destroy(heap));
    }
    __device__ void *take(size_t bytes) const {
        return wm_malloc(ref, bytes);
    }
    __device__ void give(void *memory) const {
        wm_free(ref, memory);
    }
};

/* The live bytes, once the blocks are seen not to overlap. */
size_t audit(void **blocks, sizes size) {
    totals found = {};
    BENCH_CUDA(cudaMemcpyToSymbol(counts, &found, sizeof found));
    visit<<<blocks_for(size), BLOCK>>>(blocks, 0, THREADS, size, true);
    visit<<<blocks_for(size), BLOCK>>>(blocks, 0, THREADS, size, false);
    BENCH_CUDA(cudaMemcpyFromSymbol(&found, counts, sizeof found));
    bench_require(!found.nulls && !found.damaged, "growth: a NULL or an overlap");
    return found.bytes;
}

double time_burst(const any_heap &heap, void **blocks, sizes size) {
    return bench_time_us(
        [&] { allocate<<<blocks_for(size), BLOCK>>>(heap, blocks, 0, THREADS, size); });
}

/* Each of these gives the median time of later launches. */

double bursts(const any_heap &heap, void **blocks, sizes size) {
    double times[RUNS];
    for (double &time : times) {
        time = time_burst(heap, blocks, size);
        audit(blocks, size);
        release<<<blocks_for(size), BLOCK>>>(heap, blocks, THREADS, 1);
    }
    return bench_median(times + 1, RUNS - 1);
}

double ages(const any_heap &heap, void **blocks, sizes size) {
    double times[200];
    BENCH_CUDA(cudaMemset(blocks, 0, THREADS * sizeof *blocks));
    for (uint32_t step = 0; step < 200; step++)
        times[step] =
            bench_time_us([&] { age<<<blocks_for(size), BLOCK>>>(heap, blocks, step, size); });
    return bench_median(times + 100, 100);
}

double churns(const any_heap &heap, void **, sizes size) {
    return bench_median_us(RUNS, [&] { churn<<<blocks_for(size), BLOCK>>>(heap, size); });
}

/* In a churn, each thread that the card can hold has two blocks. */
double most_live_blocks(bool churning, sizes size) {
    int sms, per_sm;
    BENCH_CUDA(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
    BENCH_CUDA(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, churn<any_heap>, BLOCK, 0));
    return churning ? 2.0 * fmin(sms * per_sm * BLOCK, threads_for(size)) : threads_for(size);
}

void race(const char *kind, double (*run)(const any_heap &, void **, sizes), sizes size) {
    char name[64], memory_name[80];
    snprintf(name, sizeof name, "growth/%s/%u-%u", kind, size.low, size.high);
    snprintf(memory_name, sizeof memory_name, "%s/memory", name);
    if (!bench_wanted(name))
        return;
    void **blocks = bench_zeroed<void *>(THREADS);
    const double live = most_live_blocks(run == churns, size) * size.mean();
    const any_heap fixed(ROOM);
    bench_row(name, "fixed", run(fixed, blocks, size), "us");
    fixed.close();
    if (live < 1024.0 * MiB) {
        const any_heap smaller(2048 * MiB);
        bench_row(name, "fixed-2GiB", run(smaller, blocks, size), "us");
        smaller.close();
    }
    const any_heap growing(0);
    bench_row(name, "workmem", run(growing, blocks, size), "us");
    bench_row(memory_name, "workmem", (double)(growing.free_before - bench_free_bytes()) / MiB,
              "MiB");
    bench_row(memory_name, "live", live / MiB, "MiB");
    growing.close();
    totals found;
    BENCH_CUDA(cudaMemcpyFromSymbol(&found, counts, sizeof found));
    bench_require(!found.damaged, "%s: an overlap", name);
    BENCH_CUDA(cudaFree(blocks));
}

void first_launch(const char *name, sizes size) {
    if (!bench_wanted(name))
        return;
    void **blocks = bench_zeroed<void *>(THREADS);
    double times[1 + 5]; /* The first also loads the kernel. */
    for (double &time : times) {
        const any_heap heap(0);
        time = time_burst(heap, blocks, size);
        audit(blocks, size);
        heap.close();
    }
    bench_row(name, "workmem", bench_median(times + 1, 5), "us");
    BENCH_CUDA(cudaFree(blocks));
}

/* Release with cudaGraphExecDestroy. */
cudaGraphExec_t capture_burst(const any_heap &heap, void **blocks, sizes size) {
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
    any_heap now = heap;
    now.ref = wm_heap_get_ref(heap.heap);
    BENCH_CUDA(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
    BENCH_OK(wm_heap_reset(heap.heap, cudaStreamPerThread));
    allocate<<<BLOCKS, BLOCK, 0, cudaStreamPerThread>>>(now, blocks, 0, THREADS, size);
    BENCH_CUDA(cudaStreamEndCapture(cudaStreamPerThread, &graph));
    BENCH_CUDA(cudaGraphInstantiate(&runnable, graph, 0));
    BENCH_CUDA(cudaGraphDestroy(graph));
    return runnable;
}

void old_graph() {
    static const char name[] = "growth/graph";
    if (!bench_wanted(name))
        return;
    const sizes size = {4096, 4096};
    void **blocks = bench_zeroed<void *>(THREADS);
    const auto replay = [&](const char *variant, cudaGraphExec_t graph) {
        bench_row(name, variant,
                  bench_median_us(RUNS, [&] { BENCH_CUDA(cudaGraphLaunch(graph, 0)); }), "us");
        audit(blocks, size);
        BENCH_CUDA(cudaGraphExecDestroy(graph));
    };
    const any_heap heap(0), fixed(ROOM);
    BENCH_OK(wm_heap_grow(heap.heap, 16 * MiB, 0));
    replay("workmem", capture_burst(heap, blocks, size));
    replay("new-capture", capture_burst(heap, blocks, size));
    replay("fixed", capture_burst(fixed, blocks, size));
    heap.close();
    fixed.close();
    BENCH_CUDA(cudaFree(blocks));
}

void refuse(const char *name, bool full_card) {
    if (!bench_wanted(name))
        return;
    void **blocks = bench_zeroed<void *>(THREADS), *ballast = NULL;
    const any_heap heap(0, full_card ? 0 : 256 * MiB);
    const auto burst = [&] {
        allocate<<<BLOCKS, BLOCK>>>(heap, blocks, 0, THREADS, sizes{1024, 1024});
    };
    allocate<<<1, 1>>>(heap, blocks, 0, 0, sizes{}); /* while there is room to load it */
    if (full_card)
        BENCH_CUDA(cudaMalloc(&ballast, bench_free_bytes() - 256 * MiB));
    bench_row(name, "workmem", bench_median_us(RUNS, burst), "us");
    BENCH_CUDA(cudaFree(ballast));
    heap.close(WM_ERROR_NO_MEMORY);
    BENCH_CUDA(cudaFree(blocks));
}

double percent_of_a_core(unsigned seconds) {
    const clock_t start = clock();
    sleep(seconds);
    return 100.0 * (double)(clock() - start) / CLOCKS_PER_SEC / seconds;
}

void idle() {
    if (!bench_wanted("growth/idle"))
        return;
    bench_free_bytes(); /* starts CUDA's own threads */
    const double without = percent_of_a_core(1);
    const any_heap heap(0);
    bench_row("growth/idle", "workmem", percent_of_a_core(3) - without, "%");
    heap.close();
}

void growth() {
    first_launch("growth/first/16-4096", {16, 4096});
    first_launch("growth/first/64-64", {64, 64});
    first_launch("growth/first/1024-16384", {1024, 16384});
    for (const sizes size :
         {sizes{16, 4096}, {64, 64}, {256, 2048}, {1024, 16384}, {65536, 1048576}}) {
        race("burst", bursts, size);
        race("age", ages, size);
        race("churn", churns, size);
    }
    old_graph();
    refuse("growth/refuse/max-bytes", false);
    refuse("growth/refuse/full-card", true);
    idle();
}

} // namespace
BENCH_GROUP(growth)
