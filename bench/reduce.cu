/* The reduce/ cases. */
#include "bench.h"

#include <workmem/workmem.cuh>

#include <cub/block/block_reduce.cuh>
#include <cublas_v2.h>

#include <math.h>
#include <stdlib.h>
#include <vector>

namespace {

const unsigned bins = 1440, length = bins * 3;

/* Times `launch`, and checks what it leaves in `result`. */
template <class Launch>
void measure(const char *name, const char *variant, const std::vector<long double> &expected,
             double tolerance, double *result, Launch launch) {
    if (!bench_variant_wanted(variant))
        return;
    BENCH_CUDA(cudaMemset(result, 0xff, length * sizeof *result));
    bench_row(name, variant, bench_median_us(11, launch) / 1000, "ms");
    std::vector<double> found(length);
    BENCH_CUDA(cudaMemcpy(found.data(), result, length * sizeof *result, cudaMemcpyDeviceToHost));
    unsigned wrong = 0;
    for (unsigned i = 0; i < length; i++)
        wrong += !(fabsl(found[i] - expected[i]) <= tolerance * expected[i]);
    bench_require(wrong == 0, "%s, %s: %u sums are wrong", name, variant, wrong);
}

/* ---- The spectrum: 1,024 x 1,024 threads, 1,440 x 3 doubles each ---- */

const unsigned blocks = 1024, threads = 1024;
enum { TOTAL, MINE };

/* `step` is an argument of the kernel, so every value has to be worked out. */
__device__ double intensity(unsigned i, double step) {
    return i * step + (blockIdx.x * blockDim.x + threadIdx.x);
}

template <class Space>
__global__ void __launch_bounds__(threads, 1) stored(Space space, double step, double *result) {
    WM_ENTER(space);
    auto total = wm_reduction<double>(space, TOTAL, wm_sum(), result);
    auto mine = wm_thread_array<double>(space, MINE);
    for (unsigned i = 0; i < total.size(); i++)
        mine[i] = intensity(i, step);
    wm_reduce_array(total, mine);
    wm_reduce_finish(total);
}

template <class Space>
__global__ void __launch_bounds__(threads, 1) streamed(Space space, double step, double *result) {
    WM_ENTER(space);
    auto total = wm_reduction<double>(space, TOTAL, wm_sum(), result);
    for (unsigned i = 0; i < total.size(); i++)
        wm_reduce_stream(total, i, intensity(i, step));
    wm_reduce_finish(total);
}

template <class Space>
__global__ void __launch_bounds__(threads, 1) nested(Space space, double step, double *result) {
    WM_ENTER(space);
    auto total = wm_reduction<double>(space, TOTAL, wm_sum(), result);
    for (unsigned bin = 0; bin < total.extent(0); bin++)
        for (unsigned part = 0; part < 3; part++)
            wm_reduce_stream(total, bin * 3 + part, intensity(bin * 3 + part, step));
    wm_reduce_finish(total);
}

/* The usual way by hand: shuffle each value across the warp, and add it in shared memory. */
__global__ void __launch_bounds__(threads) shuffled(double step, double *result) {
    __shared__ double sums[length];
    for (unsigned i = threadIdx.x; i < length; i += threads)
        sums[i] = 0;
    __syncthreads();
    for (unsigned i = 0; i < length; i++) {
        double value = intensity(i, step);
        for (int span = 16; span > 0; span /= 2)
            value += __shfl_down_sync(~0u, value, span);
        if (threadIdx.x % 32 == 0)
            atomicAdd(&sums[i], value);
    }
    __syncthreads();
    for (unsigned i = threadIdx.x; i < length; i += threads)
        atomicAdd(&result[i], sums[i]);
}

/* The fastest of 17 ways with CUB: each of its block algorithms, on 1 to 6 elements at a time, in
 * blocks of 128 to 1,024. Three doubles are read from shared memory with no bank conflict. */
const unsigned cub_threads = 256;

struct add_three {
    __device__ double3 operator()(double3 a, double3 b) const {
        return {a.x + b.x, a.y + b.y, a.z + b.z};
    }
};

__global__ void __launch_bounds__(cub_threads) with_cub(double step, double *result) {
    typedef cub::BlockReduce<double3, cub_threads, cub::BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY>
        reducer;
    __shared__ reducer::TempStorage storage[2]; /* used in turns, which saves a barrier */
    for (unsigned i = 0; i < length; i += 3) {
        const double3 mine = {intensity(i, step), intensity(i + 1, step), intensity(i + 2, step)};
        const double3 sums = reducer(storage[i % 2]).Reduce(mine, add_three());
        if (threadIdx.x == 0) {
            atomicAdd(&result[i], sums.x);
            atomicAdd(&result[i + 1], sums.y);
            atomicAdd(&result[i + 2], sums.z);
        }
    }
}

void spectrum() {
    const char *const stored_case = "reduce/spectrum-stored";
    const char *const streamed_case = "reduce/spectrum-streamed";
    if (!bench_wanted(stored_case) && !bench_wanted(streamed_case))
        return;
    const double step = 0.5, sources = blocks * threads; /* which makes every sum exact */
    std::vector<long double> expected(length);
    for (unsigned i = 0; i < length; i++)
        expected[i] = sources * (i * step + (sources - 1) / 2);
    double *result;
    BENCH_CUDA(cudaMalloc(&result, length * sizeof *result));

    /* Gives the megabytes of scratch that it took. */
    const auto run = [&](const char *name, const char *variant, auto kernel,
                         std::vector<wm_array> arrays) {
        wm_plan *plan;
        BENCH_OK(wm_plan_create(&plan, kernel, threads, arrays.data(), arrays.size(), NULL));
        measure(name, variant, expected, 0, result,
                [&] { BENCH_OK(wm_launch(plan, kernel, blocks, 0, step, result)); });
        BENCH_OK(wm_plan_check(plan, 0));
        wm_plan_info info = WM_PLAN_INFO_INIT;
        BENCH_OK(wm_plan_get_info(plan, blocks, &info));
        BENCH_OK(wm_plan_destroy(plan));
        return (double)info.pool_bytes / 1e6;
    };
    if (bench_wanted(stored_case)) {
        const double megabytes =
            run(stored_case, "workmem", WM_KERNEL(stored),
                {WM_REDUCTION(double, WM_SUM, bins, 3), WM_PER_THREAD(double, bins, 3)});
        bench_row(stored_case, "workmem-scratch", megabytes, "MB");
    }
    if (bench_wanted(streamed_case)) {
        const wm_array total = WM_REDUCTION(double, WM_SUM | WM_STREAMED, bins, 3);
        const double megabytes = run(streamed_case, "workmem", WM_KERNEL(streamed), {total});
        bench_row(streamed_case, "workmem-scratch", megabytes, "MB");
        run(streamed_case, "workmem-nested-loops", WM_KERNEL(nested), {total});
        measure(streamed_case, "cub", expected, 0, result, [&] {
            BENCH_CUDA(cudaMemsetAsync(result, 0, length * sizeof *result));
            with_cub<<<blocks * threads / cub_threads, cub_threads>>>(step, result);
        });
        measure(streamed_case, "shuffles", expected, 0, result, [&] {
            BENCH_CUDA(cudaMemsetAsync(result, 0, length * sizeof *result));
            shuffled<<<blocks, threads>>>(step, result);
        });
    }
    BENCH_CUDA(cudaFree(result));
}

/* ---- Column sums of 20,000 x 4,320 doubles, stored row by row ---- */

const unsigned rows = 20000;

template <class Space>
__global__ void column_sums(Space space, const double *__restrict__ matrix, unsigned height,
                            double *result) {
    WM_ENTER(space);
    auto sums = wm_reduction<double>(space, 0, wm_sum(), result);
    const unsigned column = blockIdx.x * blockDim.x + threadIdx.x;
    if (column >= sums.size())
        return;
    const unsigned band = (height + gridDim.y - 1) / gridDim.y, first = blockIdx.y * band;
    double sum = 0;
#pragma unroll 8
    for (unsigned row = first; row < min(first + band, height); row++)
        sum += matrix[(size_t)row * sums.size() + column];
    wm_reduce_scatter(sums, column, sum);
    wm_reduce_finish(sums);
}

/* The grid is as many blocks as run at once. */
void time_column_sums(const char *variant, unsigned options, const double *matrix,
                      const std::vector<long double> &expected, double *result) {
    const unsigned block = 256, across = (length + block - 1) / block;
    wm_array sums = WM_REDUCTION(double, WM_SUM | options, length);
    sums.flags = WM_GLOBAL; /* a block adds to each element once at most */
    wm_plan *plan;
    wm_plan_info info = WM_PLAN_INFO_INIT;
    BENCH_OK(wm_plan_create(&plan, WM_KERNEL(column_sums), block, &sums, 1, NULL));
    BENCH_OK(wm_plan_get_info(plan, 1, &info));
    const dim3 grid(across, max((unsigned)info.resident_blocks / across, 1u));
    measure("reduce/columns", variant, expected, 1e-13, result, [&] {
        BENCH_OK(wm_launch(plan, WM_KERNEL(column_sums), grid, 0, matrix, rows, result));
    });
    BENCH_OK(wm_plan_check(plan, 0));
    BENCH_OK(wm_plan_destroy(plan));
}

void columns() {
    if (!bench_wanted("reduce/columns"))
        return;
    std::vector<double> host((size_t)rows * length), ones(rows, 1);
    std::vector<long double> expected(length);
    unsigned short seed[3] = {1, 2, 3};
    for (size_t i = 0; i < host.size(); i++)
        expected[i % length] += host[i] = erand48(seed);
    double *matrix, *weights, *result;
    BENCH_CUDA(cudaMalloc(&matrix, host.size() * sizeof *matrix));
    BENCH_CUDA(cudaMalloc(&weights, rows * sizeof *weights));
    BENCH_CUDA(cudaMalloc(&result, length * sizeof *result));
    BENCH_CUDA(cudaMemcpy(matrix, host.data(), host.size() * sizeof *matrix, cudaMemcpyDefault));
    BENCH_CUDA(cudaMemcpy(weights, ones.data(), rows * sizeof *weights, cudaMemcpyDefault));

    time_column_sums("workmem", 0, matrix, expected, result);
    time_column_sums("workmem-repeatable", WM_REPEATABLE, matrix, expected, result);
    cublasHandle_t cublas = NULL;
    bench_require(cublasCreate(&cublas) == CUBLAS_STATUS_SUCCESS, "cublasCreate failed");
    measure("reduce/columns", "cublas", expected, 1e-13, result, [&] {
        const double one = 1, zero = 0;
        const cublasStatus_t status = cublasDgemv(cublas, CUBLAS_OP_N, length, rows, &one, matrix,
                                                  length, weights, 1, &zero, result, 1);
        bench_require(status == CUBLAS_STATUS_SUCCESS, "cublasDgemv failed");
    });
    cublasDestroy(cublas);
    BENCH_CUDA(cudaFree(matrix));
    BENCH_CUDA(cudaFree(weights));
    BENCH_CUDA(cudaFree(result));
}

} // namespace

BENCH_GROUP(spectrum)
BENCH_GROUP(columns)
