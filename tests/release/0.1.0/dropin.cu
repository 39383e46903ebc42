/* The drop-in. It is built with -include workmem/dropin.cuh, by nvcc alone. */
#include "expect.cuh"

enum { THREADS = 64 };

static __global__ void allocate(int **kept) {
    kept[threadIdx.x] = threadIdx.x % 2 ? new int[100] : (int *)malloc(MiB);
    REQUIRE(kept[threadIdx.x]);
}

static __global__ void release(int **kept) {
    if (threadIdx.x % 2)
        delete[] kept[threadIdx.x];
    else
        free(kept[threadIdx.x]);
}

int main() {
    skip_without_gpu();
    size_t limit;
    CUDA(cudaDeviceSetLimit(cudaLimitMallocHeapSize, 96 * MiB));
    CUDA(cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize));
    EXPECT(limit >= 96 * MiB);

    int **kept = (int **)managed_zeros(THREADS * sizeof *kept);
    allocate<<<1, THREADS>>>(kept);
    finish_kernels();
    wm_heap *heap;
    wm_heap_stats stats = WM_HEAP_STATS_INIT;
    OK(wm_dropin_get_heap(&heap));
    OK(wm_heap_get_stats(heap, &stats, 0));
    EXPECT(stats.allocations == THREADS);
    release<<<1, THREADS>>>(kept);
    OK(wm_heap_check(heap, 0));
    OK(wm_heap_check_leaks(heap, 0));
    CUDA(cudaDeviceReset());
}
