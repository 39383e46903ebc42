/* Each thread allocates a list of its own length. A later kernel sums the lists and frees them. */
#include <stdio.h>
#include <workmem/workmem.cuh>

__global__ void make_lists(wm_heap_ref heap, int **lists) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, length = i % 100 + 1;
    lists[i] = (int *)wm_malloc(heap, length * sizeof(int)); /* NULL if out of memory */
    for (int k = 0; lists[i] && k < length; k++)
        lists[i][k] = k + 1;
}

__global__ void sum_and_free(wm_heap_ref heap, int **lists, int *total) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x, length = i % 100 + 1;
    int sum = 0;
    for (int k = 0; lists[i] && k < length; k++)
        sum += lists[i][k];
    atomicAdd(total, sum);
    wm_free(heap, lists[i]);
}

int main() {
    wm_heap *heap;
    if (wm_heap_create_auto(&heap, NULL) != WM_OK) { /* no size: it grows while kernels run */
        puts(wm_last_error());
        return 1;
    }
    int **lists, *total;
    cudaMalloc(&lists, 40 * 250 * sizeof *lists);
    cudaMallocManaged(&total, sizeof *total);
    *total = 0;

    make_lists<<<40, 250>>>(wm_heap_get_ref(heap), lists);
    sum_and_free<<<40, 250>>>(wm_heap_get_ref(heap), lists, total);
    if (wm_heap_check(heap, 0) != WM_OK) { /* waits, and says what failed and why */
        puts(wm_last_error());
        return 1;
    }

    printf("10,000 lists sum to %d\n", *total);
    wm_heap_destroy(heap);
    return *total == 17170000 ? 0 : 1;
}
