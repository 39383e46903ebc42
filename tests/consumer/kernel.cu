/* A kernel that uses the heap and a workspace, on a stream of the caller's own CUDA runtime. */
#include <workmem/workmem.cuh>

#include <stdio.h>
#include <stdlib.h>

template <class Space>
__global__ void pass_along(Space space, wm_heap_ref heap, unsigned *sum) {
    WM_ENTER(space);
    unsigned **boxes = wm_block_array<unsigned *>(space, 0);
    unsigned *own = boxes[threadIdx.x] = (unsigned *)wm_malloc(heap, sizeof *own);
    if (own)
        *own = threadIdx.x;
    __syncthreads();
    unsigned *other = boxes[threadIdx.x ^ 32];
    if (other)
        atomicAdd(sum, *other);
    wm_free(heap, other);
}

static void check(wm_status status) {
    if (status != WM_OK) {
        puts(wm_last_error());
        exit(1);
    }
}

/* `pointers` for each block: few stay on chip, and many go to scratch. */
static void run(wm_heap *heap, size_t pointers, cudaStream_t stream, unsigned *sum) {
    wm_plan *plan;
    const wm_array boxes = WM_PER_BLOCK(unsigned *, pointers);
    check(wm_plan_create(&plan, WM_KERNEL(pass_along), 64, &boxes, 1, NULL));
    check(wm_launch(plan, WM_KERNEL(pass_along), 100, stream, wm_heap_get_ref(heap), sum));
    check(wm_plan_check(plan, stream));
    check(wm_heap_check(heap, stream));
    check(wm_plan_destroy(plan));
}

int main(void) {
    cudaStream_t stream;
    unsigned *sum;
    if (cudaStreamCreate(&stream) != cudaSuccess ||
        cudaMallocManaged(&sum, sizeof *sum) != cudaSuccess) {
        puts("skipped: no GPU");
        return 77;
    }
    *sum = 0;
    wm_heap *heap;
    check(wm_heap_create(&heap, 64 << 20, NULL));
    run(heap, 64, stream, sum);
    run(heap, 10000, stream, sum);
    run(heap, 100000, stream, sum);
    check(wm_heap_check_leaks(heap, stream));
    check(wm_heap_destroy(heap));
    const bool right = *sum == 3 * 100 * (63 * 64 / 2);
    printf("sum %u: %s\n", *sum, right ? "right" : "wrong");
    cudaFree(sum);
    cudaStreamDestroy(stream);
    return !right;
}
