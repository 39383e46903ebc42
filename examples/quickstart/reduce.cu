/* Every thread computes an array of run-time length, and only the element-wise sum is wanted.
 * No thread stores its array, and one launch gives the grid's result. */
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
__global__ void sum_multiples(Space space, double *sums) {
    WM_ENTER(space);
    auto total = wm_reduction<double>(space, 0, wm_sum(), sums); /* array 0 of the plan's list */
    const double thread = blockIdx.x * blockDim.x + threadIdx.x;
    for (unsigned i = 0; i < total.size(); i++)
        wm_reduce_stream(total, i, thread * i);
    wm_reduce_finish(total);
}

int main() {
    const int length = 300, blocks = 8, threads = 128, n = blocks * threads;
    const wm_array arrays[] = {WM_REDUCTION(double, WM_SUM | WM_STREAMED, length)};
    wm_plan *plan;
    check(wm_plan_create(&plan, WM_KERNEL(sum_multiples), threads, arrays, 1, NULL));

    double *sums; /* needs no clearing */
    cudaMallocManaged(&sums, length * sizeof *sums);
    check(wm_launch(plan, WM_KERNEL(sum_multiples), blocks, /* stream */ 0, sums));
    check(wm_plan_check(plan, 0));
    check(wm_plan_destroy(plan));

    int wrong = 0;
    for (int i = 0; i < length; i++)
        wrong += sums[i] != 0.5 * n * (n - 1) * i;
    printf("%d of %d sums are wrong\n", wrong, length);
    return wrong ? 1 : 0;
}
