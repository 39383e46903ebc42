/* Each block reverses a row in place, through a temporary array. A short row's is in shared memory
 * and a long row's in global scratch. The kernel is the same. */
#include <stdio.h>
#include <stdlib.h>
#include <workmem/workmem.cuh>

static void check(wm_status status) {
    if (status != WM_OK) {
        fprintf(stderr, "%s\n", wm_last_error());
        exit(1);
    }
}

template <class Space>
__global__ void reverse(Space space, int *rows, int width) {
    WM_ENTER(space);
    int *copy = wm_block_array<int>(space, 0); /* array 0 of the plan's list */
    int *row = rows + blockIdx.x * width;
    for (int i = threadIdx.x; i < width; i += blockDim.x)
        copy[i] = row[i];
    __syncthreads();
    for (int i = threadIdx.x; i < width; i += blockDim.x)
        row[i] = copy[width - 1 - i];
}

int main() {
    int wrong = 0;
    for (int width = 1000; width <= 100000; width *= 100) {
        const wm_array arrays[] = {WM_PER_BLOCK(int, width)};
        wm_plan *plan;
        check(wm_plan_create(&plan, WM_KERNEL(reverse), /* block */ 256, arrays, 1, NULL));
        check(wm_plan_print(plan, /* grid */ 8, stdout));

        int *rows;
        cudaMallocManaged(&rows, 8 * width * sizeof *rows);
        for (int i = 0; i < 8 * width; i++)
            rows[i] = i % width;
        check(wm_launch(plan, WM_KERNEL(reverse), /* grid */ 8, /* stream */ 0, rows, width));
        check(wm_plan_check(plan, 0)); /* waits, and reports any misuse in the kernel */
        for (int i = 0; i < 8 * width; i++)
            wrong += rows[i] != width - 1 - i % width;
        cudaFree(rows);
        check(wm_plan_destroy(plan));
    }
    printf("%d elements are wrong\n", wrong);
    return wrong ? 1 : 0;
}
