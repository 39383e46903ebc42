/* args/BYTES: the time of a launch that is handed that many new bytes and reads them all, with
 * launches issued back to back. All ways read from ordinary host memory that may change
 * at once. */
#include "bench.h"

#include <workmem/workmem.cuh>

#include <algorithm>
#include <functional>
#include <numeric>
#include <stdio.h>
#include <string.h>

enum { LAUNCHES = 2000, RUNS = 48, BLOCK = 256, MOST_WORDS = 20000, STAGING_BYTES = 4 << 20 };

/* Launch i is given the words from i on. */
static unsigned words[MOST_WORDS + LAUNCHES];

template <class Words>
static __device__ void add_up(Words values, unsigned count, unsigned *total) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned sum = i < count ? values[i] : 0;
    for (int distance = 16; distance > 0; distance /= 2)
        sum += __shfl_down_sync(~0u, sum, distance);
    if (threadIdx.x % 32 == 0)
        atomicAdd(total, sum);
}

static __global__ void add_copied(const unsigned *values, unsigned count, unsigned *total) {
    add_up(values, count, total);
}

template <class Args>
static __global__ void add_args(const __grid_constant__ Args args, unsigned *total) {
    const wm_arg_view<unsigned> values = wm_args_array<0>(args);
    add_up(values, values.size(), total);
}

struct job {
    char name[16];
    unsigned count, blocks;
    unsigned *total;
};

/* What an author writes by hand when the size has a bound. */
template <size_t Capacity>
struct by_value {
    unsigned count, values[Capacity / 4];
};

template <size_t Capacity>
static __global__ void add_by_value(const __grid_constant__ by_value<Capacity> given,
                                    unsigned *total) {
    add_up<const unsigned(&)[Capacity / 4]>(given.values, given.count, total);
}

struct variant {
    const char *name;
    std::function<void(const unsigned *values)> launch;
};

/* The variants take turns, in every order, as the host's speed drifts. */
static void race(const job &work, const std::vector<variant> &variants) {
    unsigned expected = 0;
    for (unsigned i = 0; i < LAUNCHES; i++)
        for (unsigned k = 0; k < work.count; k++)
            expected += words[i + k];
    std::vector<std::vector<double>> times(variants.size());
    std::vector<size_t> order(variants.size());
    std::iota(order.begin(), order.end(), 0);
    for (int run = 0; run < RUNS; run++) {
        std::next_permutation(order.begin(), order.end());
        for (const size_t v : order) {
            if (!bench_variant_wanted(variants[v].name))
                continue;
            BENCH_CUDA(cudaMemset(work.total, 0, sizeof *work.total));
            times[v].push_back(bench_time_us([&] {
                for (unsigned i = 0; i < LAUNCHES; i++)
                    variants[v].launch(words + i);
            }));
            bench_require(bench_download(work.total, 1)[0] == expected, "%s, %s: wrong sum",
                          work.name, variants[v].name);
        }
    }
    for (size_t v = 0; v < variants.size(); v++)
        if (!times[v].empty())
            bench_row(work.name, variants[v].name, bench_median(times[v].data(), RUNS) / LAUNCHES,
                      "us");
}

template <class Args>
static variant with_args(const job &work, const char *name, wm_staging *staging) {
    return {name, [=](const unsigned *values) {
                Args args;
                BENCH_OK(wm_args_pack(&args, staging, 0, {values, work.count}));
                add_args<<<work.blocks, BLOCK>>>(args, work.total);
                BENCH_OK(wm_args_release(&args, staging));
            }};
}

/* `Capacity` is what an author who expects `bytes` would declare. */
template <size_t Capacity>
static void args_case(unsigned bytes) {
    job work = {"", bytes / 4, (bytes / 4 + BLOCK - 1) / BLOCK, nullptr};
    snprintf(work.name, sizeof work.name, "args/%u", bytes);
    if (!bench_wanted(work.name))
        return;
    for (unsigned i = 0; i < MOST_WORDS + LAUNCHES; i++)
        words[i] = i * i * 0x9E3779B9u;
    work.total = bench_zeroed<unsigned>(1);
    unsigned *copy = bench_zeroed<unsigned>(work.count);
    wm_staging *staging;
    BENCH_OK(wm_staging_create(&staging, STAGING_BYTES));

    std::vector<variant> variants = {
        with_args<wm_sized_args<Capacity, unsigned>>(work, "workmem", staging)};
    if (Capacity != WM_ARGS_CAPACITY)
        variants.push_back(with_args<wm_args<unsigned>>(work, "default-capacity", staging));
    const auto pass_by_value = [&](const unsigned *values) {
        by_value<Capacity> given;
        given.count = work.count;
        memcpy(given.values, values, bytes);
        add_by_value<<<work.blocks, BLOCK>>>(given, work.total);
    };
    if (bytes <= Capacity)
        variants.push_back({"by-value", pass_by_value});
    const auto copy_first = [&](const unsigned *values) {
        BENCH_CUDA(cudaMemcpyAsync(copy, values, bytes, cudaMemcpyHostToDevice));
        add_copied<<<work.blocks, BLOCK>>>(copy, work.count, work.total);
    };
    variants.push_back({"memcpy", copy_first});
    race(work, variants);

    BENCH_OK(wm_staging_destroy(staging));
    BENCH_CUDA(cudaFree(copy));
    BENCH_CUDA(cudaFree(work.total));
}

static void args(void) {
    args_case<64>(64);
    args_case<1024>(1024);
    args_case<4000>(4000);
    args_case<64>(80000);
}
BENCH_GROUP(args)
