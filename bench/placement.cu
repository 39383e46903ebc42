/* space-sweep/placement: plans with a large array in scratch, and a small one that could go either
 * way. Each point times the default placement beside both forced ones. */
#include "bench.h"

#include <workmem/workmem.cuh>

#include <algorithm>

namespace {

enum { SMALL, LARGE, ALL_THREADS = 1 << 19 };

/* How a thread reads the small array. */
enum pattern {
    PLAIN,    /* its own, in order, in loops up to size(), which are not unrolled */
    UNROLLED, /* the same in 32-bit loops, which keep several loads in flight */
    CHASED,   /* its own, at indices that depend on the last value */
    GATHERED  /* the whole block's, at random */
};

/* Each thread fills both arrays, reads the small one `reuse` times, and the large one once. */
template <pattern Pattern>
__global__ void work(wm_space space, unsigned reuse, unsigned *out) {
    WM_ENTER(space);
    const auto small = wm_thread_array<unsigned>(space, SMALL),
               large = wm_thread_array<unsigned>(space, LARGE);
    typedef std::conditional_t<Pattern == PLAIN, size_t, unsigned> length;
    const auto n = (length)small.size(), m = (length)large.size();
    /* NOLINTBEGIN(bugprone-too-small-loop-variable): the usual way to write it */
    for (unsigned i = 0; i < n; i++)
        small[i] = i + threadIdx.x;
    for (unsigned i = 0; i < m; i++)
        large[i] = i ^ threadIdx.x;
    if (Pattern == GATHERED)
        __syncthreads();
    unsigned sum = 0;
    for (unsigned pass = 0; pass < reuse; pass++) {
        for (unsigned i = 0; i < n; i++) {
            const unsigned random =
                (unsigned)(i + pass * n + threadIdx.x * 977) * 0x9e3779b1u >> 10;
            if (Pattern == GATHERED)
                sum += small.of(random >> 10 & (blockDim.x - 1))[random & (n - 1)];
            else if (Pattern == CHASED)
                sum += small[(i + __shfl_sync(~0u, sum, 0)) & (n - 1)];
            else
                sum += small[i] ^ pass;
        }
    }
    for (unsigned i = 0; i < m; i++)
        sum += large[i];
    /* NOLINTEND(bugprone-too-small-loop-variable) */
    out[blockIdx.x * blockDim.x + threadIdx.x] = sum;
}

struct point {
    decltype(work<PLAIN>) *kernel;
    unsigned threads, small_bytes, large_bytes, reuse; /* the bytes are for each thread */
};

struct run {
    double us;
    std::vector<unsigned> first_block;
};

/* With `flags` on the small array. */
run time_placement(point at, unsigned flags, wm_pool *pool, unsigned *out) {
    wm_array arrays[] = {WM_PER_THREAD(unsigned, at.small_bytes / 4),
                         WM_PER_THREAD(unsigned, at.large_bytes / 4)};
    arrays[SMALL].flags = flags;
    arrays[LARGE].flags = WM_GLOBAL;
    wm_plan_options options = WM_PLAN_OPTIONS_INIT;
    options.pool = pool;
    wm_plan *plan;
    BENCH_OK(wm_plan_create(&plan, at.kernel, at.threads, arrays, 2, &options));
    const double us = bench_median_us(1, [&] {
        BENCH_OK(wm_launch(plan, at.kernel, ALL_THREADS / at.threads, 0, at.reuse, out));
    });
    BENCH_OK(wm_plan_check(plan, 0));
    BENCH_OK(wm_plan_destroy(plan));
    return {us, bench_download(out, at.threads)};
}

std::vector<point> points_of(decltype(work<PLAIN>) *kernel, unsigned reuse) {
    int room;
    BENCH_CUDA(cudaDeviceGetAttribute(&room, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0));
    std::vector<point> points;
    for (const unsigned threads : {32, 128, 512})
        for (const unsigned small_bytes : {64, 128, 256, 512, 1024})
            for (const unsigned large_bytes : {256, 2048, 7168})
                if (threads * small_bytes < (unsigned)room)
                    points.push_back({kernel, threads, small_bytes, large_bytes, reuse});
    return points;
}

/* Each placement's time over the better forced one's, at every point. */
void report(const char *name, const char *variant, const std::vector<double> &ratios) {
    const auto near =
        std::count_if(ratios.begin(), ratios.end(), [](double ratio) { return ratio <= 1.25; });
    bench_row(name, variant, 100.0 * (double)near / (double)ratios.size(), "% within 1.25x");
    bench_row(name, variant, *std::max_element(ratios.begin(), ratios.end()), "x at worst");
}

void sweep(const char *pattern_name, decltype(work<PLAIN>) *kernel, unsigned reuse) {
    char name[64];
    snprintf(name, sizeof name, "space-sweep/placement-%s-x%u", pattern_name, reuse);
    if (!bench_wanted(name))
        return;
    unsigned *out = bench_zeroed<unsigned>(ALL_THREADS);
    wm_pool *pool;
    BENCH_OK(wm_pool_create(&pool, 0, nullptr));
    std::vector<double> by_default, on_chip;
    for (const point &at : points_of(kernel, reuse)) {
        const run chosen = time_placement(at, 0, pool, out),
                  shared = time_placement(at, WM_SHARED, pool, out),
                  global = time_placement(at, WM_GLOBAL, pool, out);
        bench_require(chosen.first_block == shared.first_block &&
                          global.first_block == shared.first_block,
                      "%s: the placements give different results", name);
        by_default.push_back(chosen.us / std::min(shared.us, global.us));
        on_chip.push_back(shared.us / std::min(shared.us, global.us));
    }
    report(name, "workmem", by_default);
    report(name, "always-shared", on_chip);
    BENCH_OK(wm_pool_destroy(pool));
    BENCH_CUDA(cudaFree(out));
}

void placement() {
    for (const unsigned reuse : {1, 4, 16}) {
        sweep("plain", work<PLAIN>, reuse);
        sweep("unrolled", work<UNROLLED>, reuse);
        sweep("chased", work<CHASED>, reuse);
        sweep("gathered", work<GATHERED>, reuse);
    }
}

} // namespace

BENCH_GROUP(placement)
