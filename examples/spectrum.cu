/* A million threads each work out a spectrum of 1,440 x 3 doubles, and only the sum is wanted.
 *
 * Giving every thread an array takes 36 GB. Leasing arrays to the blocks that are running takes a
 * fraction of that, and adding each value in as it is made takes none, and a tenth of the time. */
#include "support/example.h"

#include <workmem/workmem.hpp>

static const unsigned blocks = SIZED(1024, 6), threads = SIZED(1024, 64);
static const unsigned bins = SIZED(1440, 20), length = bins * 3;
static const double step = 0.5;

/* Stands in for the physics. */
static __host__ __device__ double intensity(unsigned source, unsigned i, double step) {
    return i * step + source;
}

enum { TOTAL, MINE };

/* A thread's part of a buffer for the whole grid, interleaved so that accesses coalesce. */
struct column {
    double *first;

    __device__ double &operator[](size_t i) const {
        return first[i * blockDim.x];
    }
};

template <class Space>
__global__ void __launch_bounds__(1024, 1)
    whole_grid(Space space, double step, double *result, double *buffer) {
    WM_ENTER(space);
    auto total = wm_reduction<double>(space, TOTAL, wm_sum(), result);
    const column mine = {buffer + (size_t)blockIdx.x * blockDim.x * total.size() + threadIdx.x};
    for (unsigned i = 0; i < total.size(); i++)
        mine[i] = intensity(blockIdx.x * blockDim.x + threadIdx.x, i, step);
    wm_reduce_array(total, mine);
    wm_reduce_finish(total);
}

template <class Space>
__global__ void __launch_bounds__(1024, 1) leased(Space space, double step, double *result) {
    WM_ENTER(space);
    auto total = wm_reduction<double>(space, TOTAL, wm_sum(), result);
    auto mine = wm_thread_array<double>(space, MINE);
    for (unsigned i = 0; i < total.size(); i++)
        mine[i] = intensity(blockIdx.x * blockDim.x + threadIdx.x, i, step);
    wm_reduce_array(total, mine);
    wm_reduce_finish(total);
}

template <class Space>
__global__ void __launch_bounds__(1024, 1) streamed(Space space, double step, double *result) {
    WM_ENTER(space);
    auto total = wm_reduction<double>(space, TOTAL, wm_sum(), result);
    for (unsigned i = 0; i < total.size(); i++)
        wm_reduce_stream(total, i, intensity(blockIdx.x * blockDim.x + threadIdx.x, i, step));
    wm_reduce_finish(total);
}

/* Every value is a multiple of a half and the sums stay below 2^52, so they are exact. */
static void check(const double *result) {
    static double found[length];
    CHECK_CUDA(cudaMemcpy(found, result, sizeof found, cudaMemcpyDeviceToHost));
    const unsigned sources = blocks * threads;
    for (unsigned i = 0; i < length; i++)
        CHECK(found[i] == sources * (intensity(0, i, step) + intensity(sources - 1, i, step)) / 2);
}

/* Runs one way twice, as the first launch of a plan also takes its memory. */
template <class Kernel, class... Extra>
static void run(const char *way, Kernel kernel, const std::vector<wm_array> &arrays,
                size_t own_bytes, Extra... extra) {
    const wm::plan plan(kernel, threads, arrays);
    double *result;
    CHECK_CUDA(cudaMalloc(&result, length * sizeof *result));
    plan.launch(kernel, blocks, 0, step, result, extra...);
    const example_timer timer = timer_start();
    plan.launch(kernel, blocks, 0, step, result, extra...);
    const float milliseconds = timer_stop(timer);
    plan.check();
    check(result);

    printf("%-10s  %12.4f MB", way, (double)(own_bytes + plan.info(blocks).pool_bytes) / 1e6);
    if (ON_GPU)
        printf("  %6.2f ms", milliseconds);
    printf("  right\n");
    CHECK_CUDA(cudaFree(result));
}

int main(int, char **argv) {
    example_start(argv);
    printf("Summing %u x 3 doubles from each of %u x %u threads:\n", bins, blocks, threads);

    const wm_array total = WM_REDUCTION(double, WM_SUM, bins, 3);
    wm_array mine = WM_PER_THREAD(double, bins, 3);
    mine.flags = SIZED(0, WM_GLOBAL); /* the small arrays would fit on chip */
    const size_t bytes = sizeof(double) * length * threads * blocks;
    double *buffer;
    if (cudaMalloc(&buffer, bytes) == cudaSuccess) {
        run("whole grid", WM_KERNEL(whole_grid), {total}, bytes, buffer);
        CHECK_CUDA(cudaFree(buffer));
    } else {
        printf("whole grid  %12.4f MB  %s\n", (double)bytes / 1e6,
               cudaGetErrorString(cudaGetLastError()));
    }
    run("leased", WM_KERNEL(leased), {total, mine}, 0);

    run("streamed", WM_KERNEL(streamed), {WM_REDUCTION(double, WM_SUM | WM_STREAMED, bins, 3)}, 0);
    return 0;
}
