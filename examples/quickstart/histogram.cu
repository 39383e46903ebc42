/* Two reductions in one kernel: a histogram, and each bin's range by an operation of our own. */
#include <stdio.h>
#include <stdlib.h>
#include <workmem/workmem.cuh>

static void check(wm_status status) {
    if (status != WM_OK) {
        fprintf(stderr, "%s\n", wm_last_error());
        exit(1);
    }
}

struct range {
    int least, greatest;
};

struct widen {
    __device__ range operator()(range a, range b) const {
        return {min(a.least, b.least), max(a.greatest, b.greatest)};
    }
    __device__ range identity() const {
        return {1 << 30, -(1 << 30)};
    }
};

template <class Space>
__global__ void survey(Space space, int n, int *counts, range *ranges) {
    WM_ENTER(space);
    auto count = wm_reduction<int>(space, 0, wm_sum(), counts); /* open above any return */
    auto spread = wm_reduction<range>(space, 1, widen(), ranges);
    const int value = blockIdx.x * blockDim.x + threadIdx.x;
    if (value >= n)
        return;
    wm_reduce_scatter(count, value % 10, 1);
    wm_reduce_scatter(spread, value % 10, range{value, value});
} /* each reduction ends with its scope */

int main() {
    const wm_array arrays[] = {WM_REDUCTION(int, WM_SUM, 10), WM_REDUCTION(range, WM_CUSTOM, 10)};
    wm_plan *plan;
    check(wm_plan_create(&plan, WM_KERNEL(survey), 256, arrays, 2, NULL));
    int *counts;
    range *ranges;
    cudaMallocManaged(&counts, 10 * sizeof *counts);
    cudaMallocManaged(&ranges, 10 * sizeof *ranges);
    check(wm_launch(plan, WM_KERNEL(survey), 4, 0, 1000, counts, ranges));
    check(wm_plan_check(plan, 0));
    check(wm_plan_destroy(plan));

    printf("bin 7 has %d values, from %d to %d\n", counts[7], ranges[7].least, ranges[7].greatest);
    return counts[7] == 100 && ranges[7].least == 7 && ranges[7].greatest == 997 ? 0 : 1;
}
