/* The least use of the heap: each thread makes a list of its own length, and the host reads one. */
#include "support/example.h"

#include <workmem/workmem.cuh>

__global__ void make_lists(wm_heap_ref heap, unsigned **lists) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x, length = i % 100 + 1;
    lists[i] = (unsigned *)wm_malloc(heap, length * sizeof(unsigned));
    for (unsigned k = 0; lists[i] && k < length; k++)
        lists[i][k] = i + k;
}

__global__ void free_lists(wm_heap_ref heap, unsigned **lists) {
    wm_free(heap, lists[blockIdx.x * blockDim.x + threadIdx.x]);
}

int main(int, char **argv) {
    example_start(argv);
    const unsigned blocks = SIZED(4096, 4);
    unsigned **lists, *list, last;
    CHECK_CUDA(cudaMalloc(&lists, sizeof *lists * blocks * 256));

    wm_heap *heap;
    CHECK_WM(wm_heap_create_auto(&heap, NULL));
    LAUNCH(make_lists, blocks, 256, wm_heap_get_ref(heap), lists);
    CHECK_WM(wm_heap_check(heap, 0)); /* says how many requests failed, and why */

    CHECK_CUDA(cudaMemcpy(&list, lists + 199, sizeof list, cudaMemcpyDeviceToHost));
    CHECK_CUDA(cudaMemcpy(&last, list + 99, sizeof last, cudaMemcpyDeviceToHost));
    CHECK(last == 199 + 99);
    wm_heap_stats stats = WM_HEAP_STATS_INIT;
    CHECK_WM(wm_heap_get_stats(heap, &stats, 0));
    printf("%zu lists take %zu bytes.\n", stats.allocations, stats.in_use_bytes);

    LAUNCH(free_lists, blocks, 256, wm_heap_get_ref(heap), lists);
    CHECK_WM(wm_heap_check_leaks(heap, 0));
    CHECK_WM(wm_heap_destroy(heap));
    CHECK_CUDA(cudaFree(lists));
    return 0;
}
