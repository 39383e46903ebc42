/* One histogram kernel for any number of bins. Each block counts into bins of its own, which are in
 * shared memory while they fit and in leased global memory after that. */
#include "support/example.h"

#include <workmem/workmem.hpp>

#include <vector>

enum { KEYS = SIZED(1 << 24, 1 << 14), THREADS = SIZED(1024, 64) };
enum { BINS }; /* the workspace's arrays */

/* The way that needs no workspace: every key is an atomic on the one result. */
static __global__ void count_directly(const unsigned *keys, unsigned *counts) {
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < KEYS; i += gridDim.x * blockDim.x)
        atomicAdd(&counts[keys[i]], 1);
}

template <class Space>
__global__ void histogram(Space space, const unsigned *keys, unsigned *counts) {
    WM_ENTER(space);
    auto bins = wm_block_array<unsigned>(space, BINS);
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < KEYS; i += gridDim.x * blockDim.x)
        atomicAdd(&bins[keys[i]], 1);
    __syncthreads();
    for (unsigned bin = threadIdx.x; bin < bins.size(); bin += blockDim.x)
        if (bins[bin])
            atomicAdd(&counts[bin], bins[bin]);
}

/* Real keys are uneven: here half of them crowd towards the low bins. */
static unsigned key_at(unsigned i, unsigned bin_count) {
    unsigned long long bits = i * 0x9e3779b97f4a7c15ull;
    bits = (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9ull >> 32;
    return (unsigned)((i % 2 ? bits : bits >> i / 2 % 24) * bin_count >> 32);
}

/* Runs `count` to warm up and again to be timed, checks its answer, and gives its milliseconds. */
template <class Count>
static float checked_time(const std::vector<unsigned> &expected, unsigned *counts, Count count) {
    std::vector<unsigned> found(expected.size());
    const size_t bytes = found.size() * sizeof found[0];
    float milliseconds = 0;
    for (int run = 0; run < 2; run++) {
        CHECK_CUDA(cudaMemset(counts, 0, bytes));
        const example_timer timer = timer_start();
        count();
        milliseconds = timer_stop(timer);
    }
    CHECK_CUDA(cudaMemcpy(found.data(), counts, bytes, cudaMemcpyDeviceToHost));
    CHECK(found == expected);
    return milliseconds;
}

static void compare(unsigned bin_count, wm_pool *pool, unsigned blocks, unsigned *keys) {
    std::vector<unsigned> made(KEYS), expected(bin_count);
    for (unsigned i = 0; i < KEYS; i++)
        expected[made[i] = key_at(i, bin_count)]++;
    CHECK_CUDA(cudaMemcpy(keys, made.data(), KEYS * sizeof *keys, cudaMemcpyHostToDevice));
    unsigned *counts;
    CHECK_CUDA(cudaMalloc(&counts, bin_count * sizeof *counts));

    wm_array bins = WM_PER_BLOCK(unsigned, bin_count);
    bins.flags = WM_ZEROED;
    wm_plan_options options = WM_PLAN_OPTIONS_INIT;
    options.pool = pool;
    const wm::plan plan(WM_KERNEL(histogram), THREADS, {bins}, options);

    [[maybe_unused]] const float ours = checked_time(
        expected, counts, [&] { plan.launch(WM_KERNEL(histogram), blocks, 0, keys, counts); });
    plan.check();
    [[maybe_unused]] const float direct = checked_time(
        expected, counts, [&] { LAUNCH(count_directly, blocks, THREADS, keys, counts); });

    const wm_plan_info info = plan.info(blocks);
    printf("%9u  %-6s  %7.1f MB  exact", bin_count, info.on_chip ? "shared" : "global",
           (double)info.scratch_bytes / 1e6);
    if (ON_GPU)
        printf("  %7.3f ms, against %.3f ms by global atomics", ours, direct);
    puts("");
    CHECK_CUDA(cudaFree(counts));
}

int main(int, char **argv) {
    example_start(argv);
    int sms;
    unsigned *keys;
    CHECK_CUDA(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
    CHECK_CUDA(cudaMalloc(&keys, KEYS * sizeof *keys));
    const wm::pool pool(1 << 30); /* for all of the plans below */

    printf("%d keys.\n%9s  %-6s  %10s\n", KEYS, "bins", "are in", "scratch");
    for (const unsigned bin_count : {256, 20001, 58112, 58113, 1000000})
        compare(bin_count, pool, SIZED(sms, 4), keys);

    CHECK_CUDA(cudaFree(keys));
    return 0;
}
