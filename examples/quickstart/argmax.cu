/* Finds the greatest value of an array, and the first place where it stands. */
#include <math.h>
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
__global__ void find_peak(Space space, const float *values, unsigned n, wm_indexed<float> *peak) {
    WM_ENTER(space);
    const wm_argmax better;
    auto greatest = wm_reduction<wm_indexed<float>>(space, 0, better, peak);
    wm_indexed<float> mine = {-INFINITY, ~0u};
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        mine = better(mine, {values[i], i}); /* in registers first, then one contribution */
    wm_reduce_scatter(greatest, 0, mine);
}

int main() {
    const unsigned n = 5000;
    float *values;
    wm_indexed<float> *peak;
    cudaMallocManaged(&values, n * sizeof *values);
    cudaMallocManaged(&peak, sizeof *peak);
    for (unsigned i = 0; i < n; i++)
        values[i] = (float)(i % 700);

    const wm_array arrays[] = {WM_REDUCTION(wm_indexed<float>, WM_ARGMAX, 1)};
    wm_plan *plan;
    check(wm_plan_create(&plan, WM_KERNEL(find_peak), 256, arrays, 1, NULL));
    check(wm_launch(plan, WM_KERNEL(find_peak), 4, 0, values, n, peak));
    check(wm_plan_check(plan, 0));
    check(wm_plan_destroy(plan));
    printf("the peak, %g, is first at %u\n", peak->value, peak->index);
    return peak->value == 699 && peak->index == 699 ? 0 : 1;
}
