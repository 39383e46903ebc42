/* Reductions across a warp, a block and the grid. */
#include <workmem/reduce.cuh>
#include <workmem/workmem.cuh>

#include "expect.cuh"

enum { BLOCKS = 3, THREADS = 64, LENGTH = 6 };

struct either {
    __device__ unsigned operator()(unsigned a, unsigned b) const {
        return a | b;
    }
    __device__ unsigned identity() const {
        return 0;
    }
};

static __global__ void with_no_workspace() {
    const int t = (int)threadIdx.x, first = t / 32 * 32;
    REQUIRE(wm_warp_reduce(wm_min(), t) == first);
    REQUIRE(wm_block_reduce(wm_max(), (float)t) == THREADS - 1);
    const int values[2] = {1, t};
    int result[2];
    wm_warp_reduce(wm_max(), values, 2, result);
    REQUIRE(result[0] == 1 && result[1] == first + 31);
    wm_block_reduce(wm_sum(), values, 2, result);
    REQUIRE(result[0] == THREADS && result[1] == THREADS * (THREADS - 1) / 2);
}

struct results {
    double sums[LENGTH], initial[LENGTH];
    int least[LENGTH], greatest[BLOCKS][LENGTH];
    unsigned bits[LENGTH];
};

enum { SUMS, LEAST, GREATEST, BITS, ARRAYS };

static __global__ void across_the_grid(wm_space space, results *out) {
    WM_ENTER(space);
    const int t = (int)(blockIdx.x * THREADS + threadIdx.x);
    {
        wm_reducer<double, wm_sum> sums =
            wm_reduction<double>(space, SUMS, wm_sum(), out->sums, out->initial);
        REQUIRE(sums.size() == LENGTH && sums.extent(1) == 3);
        for (unsigned i = 0; i < sums.size(); i++)
            wm_reduce_stream(sums, i, i * 0.25);
        wm_reduce_finish(sums);
    }
    {
        auto least = wm_reduction<int>(space, LEAST, wm_min(), out->least);
        const int values[LENGTH] = {t, t + 1, t + 2, t + 3, t + 4, t + 5};
        wm_reduce_array(least, values);
    }
    {
        auto greatest = wm_reduction<int>(space, GREATEST, wm_max(), nullptr);
        wm_reduce_scatter(greatest, threadIdx.x % LENGTH, (int)blockIdx.x + 1);
        wm_reduce_finish(greatest, out->greatest[blockIdx.x]);
    }
    auto bits = wm_reduction<unsigned>(space, BITS, either(), out->bits);
    wm_reduce_scatter(bits, threadIdx.x % LENGTH, 1u << blockIdx.x);
}

int main() {
    skip_without_gpu();
    launch(with_no_workspace, BLOCKS, THREADS, 0, 0);

    results *out = (results *)managed_zeros(sizeof *out);
    for (double &value : out->initial)
        value = 1000;
    wm_array arrays[] = {WM_REDUCTION(double, WM_SUM | WM_STREAMED | WM_REPEATABLE, 2, 3),
                         WM_REDUCTION(int, WM_MIN, LENGTH),
                         WM_REDUCTION(int, WM_MAX | WM_BLOCK_TOTALS, LENGTH),
                         WM_REDUCTION(unsigned, WM_CUSTOM, LENGTH)};
    arrays[LEAST].flags = WM_GLOBAL;
    arrays[BITS].flags = WM_SHARED;
    wm_plan *plan;
    OK(wm_plan_create(&plan, across_the_grid, THREADS, arrays, ARRAYS, NULL));
    OK(wm_launch(plan, across_the_grid, BLOCKS, 0, out));
    OK(wm_plan_check(plan, 0));
    finish_kernels();
    for (int i = 0; i < LENGTH; i++) {
        EXPECT(out->sums[i] == 1000 + i * 0.25 * BLOCKS * THREADS);
        EXPECT(out->least[i] == i && out->bits[i] == (1u << BLOCKS) - 1);
        for (int block = 0; block < BLOCKS; block++)
            EXPECT(out->greatest[block][i] == block + 1);
    }
    OK(wm_plan_destroy(plan));
    CUDA(cudaFree(out));
}
