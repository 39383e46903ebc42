/* Launches of different sizes share one pool of scratch. Each thread marks the squares modulo n in
 * a zeroed array of its own, and counts them. */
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
__global__ void count_squares(Space space, int *counts) {
    WM_ENTER(space);
    auto seen = wm_thread_array<int>(space, 0);
    int count = 0;
    for (size_t k = 0; k < seen.size(); k++)
        count += seen[k * k % seen.size()]++ == 0;
    counts[blockIdx.x * blockDim.x + threadIdx.x] = count;
}

int main() {
    wm_plan_options options = WM_PLAN_OPTIONS_INIT;
    check(wm_pool_create(&options.pool, /* budget */ 4 << 20, NULL));
    int *counts, wrong = 0;
    cudaMallocManaged(&counts, 8 * 64 * sizeof *counts);

    const int primes[] = {101, 1009, 4001};
    for (const int n : primes) {
        wm_array seen = WM_PER_THREAD(int, n);
        seen.flags = WM_ZEROED;
        wm_plan *plan;
        check(wm_plan_create(&plan, WM_KERNEL(count_squares), 64, &seen, 1, &options));
        check(wm_launch(plan, WM_KERNEL(count_squares), 8, 0, counts));
        check(wm_plan_check(plan, 0));
        check(wm_plan_destroy(plan)); /* cheap: the scratch stays in the pool */
        for (int i = 0; i < 8 * 64; i++)
            wrong += counts[i] != (n + 1) / 2;
    }
    check(wm_pool_destroy(options.pool));
    printf("%d counts are wrong\n", wrong);
    return wrong ? 1 : 0;
}
