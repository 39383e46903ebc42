/* Dynamic time warping of 8,192 pairs of series, one pair a block. The smallest pair needs 4 KiB of
 * scratch and the largest 4 MiB, so a slot for the worst case would waste most of its memory. Here
 * each block takes just what it needs, and waits while the heap is full. The heap's size is then a
 * budget: a smaller one runs fewer blocks at once, and gives the same answer. */
#include "support/dtw.cuh"
#include "support/example.h"

#include <workmem/workmem.cuh>

/* With 40 registers, six blocks fit an SM, as their shared memory allows. That spills a few words
 * in the allocation, and makes the kernel 5% faster than with 48. */
static __global__ void __maxnreg__(40)
    align_pairs(const __grid_constant__ wm_heap_ref heap, const dtw_pair *pairs,
                const short *samples, dtw_result *results) {
    const dtw_pair pair = pairs[blockIdx.x];
    auto *steps = (dtw_step *)wm_block_malloc_wait(heap, pair.cells());
    if (!steps)
        return; /* wm_heap_check says why */
    dtw_align(pair, samples, steps, results + blockIdx.x);
    wm_block_free(heap, steps);
}

#ifndef DTW_WITHOUT_MAIN /* The benchmark times the kernel above. */

template <class T>
static T *on_device(const std::vector<T> &values) {
    T *copy;
    CHECK_CUDA(cudaMalloc(&copy, values.size() * sizeof(T)));
    CHECK_CUDA(cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    return copy;
}

int main(int, char **argv) {
    example_start(argv);
    const dtw_batch batch;
    size_t all = 0;
    for (const dtw_pair &pair : batch.pairs)
        all += pair.cells();
    printf("%d pairs, whose matrices take %zu to %zu bytes, and %.1f MiB in all\n", DTW_PAIRS,
           batch.pairs.back().cells(), batch.pairs.front().cells(), (double)all / (1 << 20));
    dtw_pair *pairs = on_device(batch.pairs);
    short *samples = on_device(batch.samples);

    cudaFuncAttributes unused; /* Loads the kernel, which would otherwise be timed. */
    CHECK_CUDA(cudaFuncGetAttributes(&unused, align_pairs));
    std::vector<dtw_result> first;
    for (const size_t mib : {SIZED(1200, 4), SIZED(700, 2), SIZED(100, 1)}) {
        std::vector<dtw_result> found(DTW_PAIRS);
        dtw_result *results = on_device(found);
        wm_heap *heap;
        CHECK_WM(wm_heap_create(&heap, mib << 20, NULL));
        const example_timer timer = timer_start();
        LAUNCH(align_pairs, DTW_PAIRS, DTW_THREADS, wm_heap_get_ref(heap), pairs, samples, results);
        [[maybe_unused]] const float milliseconds = timer_stop(timer);
        CHECK_WM(wm_heap_check(heap, 0));
        CHECK_WM(wm_heap_check_leaks(heap, 0));
        CHECK_WM(wm_heap_destroy(heap));
        CHECK_CUDA(
            cudaMemcpy(found.data(), results, DTW_PAIRS * sizeof *results, cudaMemcpyDeviceToHost));
        CHECK_CUDA(cudaFree(results));
        CHECK(first.empty() ? batch.agrees_with(found) : found == first);
        first = found;
        printf("in a heap of %4zu MiB: the right answer", mib);
        if (ON_GPU)
            printf(", in %.1f ms", milliseconds);
        printf("\n");
    }
    CHECK_CUDA(cudaFree(pairs));
    CHECK_CUDA(cudaFree(samples));
    return 0;
}

#endif
