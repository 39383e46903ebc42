/* The reduce/ cases that scatter: histograms, complex sums and argmax, beside CUB and atomics. */
#include "mix.cuh"
#include "space_job.cuh"

#include <cub/device/device_histogram.cuh>
#include <cub/device/device_reduce.cuh>
#include <cuda/std/complex>
#include <cuda_fp16.h>

#include <algorithm>

namespace {

enum : unsigned { KEYS = 1 << 26, THREADS = 512, RUNS = 15 };

struct reduction_plan {
    wm_plan *plan;
    unsigned resident_blocks;

    reduction_plan(wm_kernel kernel, unsigned threads, wm_array listed) {
        wm_plan_info info = WM_PLAN_INFO_INIT;
        BENCH_OK(wm_plan_create(&plan, kernel, threads, &listed, 1, nullptr));
        BENCH_OK(wm_plan_get_info(plan, 1, &info));
        resident_blocks = (unsigned)info.resident_blocks;
    }
    ~reduction_plan() {
        BENCH_OK(wm_plan_check(plan, 0));
        BENCH_OK(wm_plan_destroy(plan));
    }
};

/* ---- Histograms of 2^26 keys of 32 bits ---- */

__global__ void draw_keys(unsigned bins, unsigned *keys) {
    keys[thread_id()] = mix(thread_id()) % bins;
}

/* Calls visit(key) for the thread's share of the keys, which it loads four at a time. */
template <class Visit>
__device__ void for_each_key(const unsigned *__restrict__ keys, Visit visit) {
    for (unsigned i = thread_id(); i < KEYS / 4; i += gridDim.x * blockDim.x) {
        const uint4 four = ((const uint4 *)keys)[i];
        visit(four.x), visit(four.y), visit(four.z), visit(four.w);
    }
}

template <class Space>
__global__ void count_keys(Space space, const unsigned *keys, unsigned *counts) {
    WM_ENTER(space);
    auto histogram = wm_reduction<unsigned>(space, 0, wm_sum(), counts);
    for_each_key(keys, [&](unsigned key) { wm_reduce_scatter(histogram, key, 1); });
}

__global__ void count_with_atomics(const unsigned *keys, unsigned *counts) {
    for_each_key(keys, [&](unsigned key) { atomicAdd(&counts[key], 1); });
}

void histogram_case(const char *name, unsigned bins) {
    if (!bench_wanted(name))
        return;
    unsigned *keys = bench_zeroed<unsigned>(KEYS), *counts = bench_zeroed<unsigned>(bins);
    draw_keys<<<KEYS / THREADS, THREADS>>>(bins, keys);
    std::vector<unsigned> expected(bins);
    for (const unsigned key : bench_download(keys, KEYS))
        expected[key]++;
    const auto time = [&](const char *variant, auto launch) {
        BENCH_CUDA(cudaMemset(counts, 0xff, bins * sizeof *counts));
        const double us = bench_median_us(RUNS, launch);
        bench_require(bench_download(counts, bins) == expected, "%s, %s: wrong counts", name,
                      variant);
        if (bench_variant_wanted(variant))
            bench_row(name, variant, us, "us");
        return us;
    };

    const reduction_plan plan(WM_KERNEL(count_keys), THREADS, WM_REDUCTION(unsigned, WM_SUM, bins));
    time("workmem", [&] {
        BENCH_OK(
            wm_launch(plan.plan, WM_KERNEL(count_keys), plan.resident_blocks, 0, keys, counts));
    });

    if (bench_variant_wanted("cub")) {
        size_t bytes = 0;
        const auto with_cub = [&](void *storage) {
            BENCH_CUDA(cub::DeviceHistogram::HistogramEven(storage, bytes, keys, counts,
                                                           (int)bins + 1, 0u, bins, (int)KEYS));
        };
        with_cub(nullptr);
        char *storage = bench_zeroed<char>(bytes);
        const unsigned grid = resident_blocks(count_with_atomics, THREADS);
        const double library = time("device-histogram", [&] { with_cub(storage); });
        const double atomics = time("atomics", [&] {
            BENCH_CUDA(cudaMemsetAsync(counts, 0, bins * sizeof *counts));
            count_with_atomics<<<grid, THREADS>>>(keys, counts);
        });
        bench_row(name, "cub", std::min(library, atomics), "us");
        BENCH_CUDA(cudaFree(storage));
    }
    BENCH_CUDA(cudaFree(keys));
    BENCH_CUDA(cudaFree(counts));
}

/* ---- Argmax of 2^26 floats, many of them equal ---- */

__global__ void draw_floats(float *values) {
    values[thread_id()] = (float)(mix(thread_id()) >> 10);
}

template <class Space>
__global__ void find_greatest(Space space, const float4 *__restrict__ values,
                              wm_indexed<float> *result) {
    WM_ENTER(space);
    auto greatest = wm_reduction<wm_indexed<float>>(space, 0, wm_argmax(), result);
    wm_indexed<float> best = {-INFINITY, ~0u};
    const auto consider = [&](float value, unsigned index) {
        if (value > best.value)
            best = {value, index};
    };
    for (unsigned i = thread_id(); i < KEYS / 4; i += gridDim.x * blockDim.x) {
        const float4 four = values[i];
        consider(four.x, 4 * i), consider(four.y, 4 * i + 1);
        consider(four.z, 4 * i + 2), consider(four.w, 4 * i + 3);
    }
    wm_reduce_scatter(greatest, 0, best);
}

void argmax_case(const char *name) {
    if (!bench_wanted(name))
        return;
    float *values = bench_zeroed<float>(KEYS);
    draw_floats<<<KEYS / THREADS, THREADS>>>(values);
    const std::vector<float> host = bench_download(values, KEYS);
    const size_t expected = std::max_element(host.begin(), host.end()) - host.begin();
    auto *result = bench_zeroed<wm_indexed<float>>(1);
    const auto time = [&](const char *variant, auto launch) {
        if (!bench_variant_wanted(variant))
            return;
        BENCH_CUDA(cudaMemset(result, 0, sizeof *result));
        bench_row(name, variant, bench_median_us(RUNS, launch), "us");
        const wm_indexed<float> found = bench_download(result, 1)[0];
        bench_require(found.index == expected && found.value == host[expected],
                      "%s, %s: wrong result", name, variant);
    };

    const reduction_plan plan(WM_KERNEL(find_greatest), THREADS,
                              WM_REDUCTION(wm_indexed<float>, WM_ARGMAX, 1));
    time("workmem", [&] {
        BENCH_OK(wm_launch(plan.plan, WM_KERNEL(find_greatest), plan.resident_blocks, 0,
                           (const float4 *)values, result));
    });

#if CUB_VERSION >= 200800 /* Older ones write a pair of their own. */
    size_t bytes = 0;
    const auto with_cub = [&](void *storage) {
        BENCH_CUDA(cub::DeviceReduce::ArgMax(storage, bytes, values, &result->value, &result->index,
                                             KEYS));
    };
    with_cub(nullptr);
    char *storage = bench_zeroed<char>(bytes);
    time("cub", [&] { with_cub(storage); });
    BENCH_CUDA(cudaFree(storage));
#endif
    BENCH_CUDA(cudaFree(result));
    BENCH_CUDA(cudaFree(values));
}

/* ---- 2^22 values into bins of other types, with and without wm_reduce_finish ---- */

enum : unsigned { VALUES = 1 << 22, SMALL_THREADS = 256, SMALL_BLOCKS = 1056 };

typedef cuda::std::complex<double> complex;

struct custom_sum {
    __device__ complex operator()(complex a, complex b) const {
        return a + b;
    }
    __device__ complex identity() const {
        return 0;
    }
};

template <class Space, class T, class Op>
__global__ void scatter_ones(Space space, unsigned bins, bool finish, T one, T *result) {
    WM_ENTER(space);
    auto sums = wm_reduction<T>(space, 0, Op(), result);
    for (unsigned i = thread_id(); i < VALUES; i += gridDim.x * blockDim.x)
        wm_reduce_scatter(sums, mix(i) % bins, one);
    if (finish)
        wm_reduce_finish(sums);
}

__global__ void scatter_with_atomics(unsigned bins, complex one, double2 *result) {
    for (unsigned i = thread_id(); i < VALUES; i += gridDim.x * blockDim.x) {
        atomicAdd(&result[mix(i) % bins].x, one.real());
        atomicAdd(&result[mix(i) % bins].y, one.imag());
    }
}

/* `times(n)` is the sum of n values. */
template <class T, class Op, class Times>
void scatter_case(const char *type, unsigned operation, unsigned bins, Times times) {
    char name[64];
    snprintf(name, sizeof name, "reduce/%s-%u", type, bins);
    if (!bench_wanted(name))
        return;
    std::vector<unsigned> counts(bins);
    for (unsigned i = 0; i < VALUES; i++)
        counts[mix(i) % bins]++;
    std::vector<T> expected(bins);
    std::transform(counts.begin(), counts.end(), expected.begin(), times);
    T *result = bench_zeroed<T>(bins);
    const auto time = [&](const char *variant, auto launch) {
        if (!bench_variant_wanted(variant))
            return;
        BENCH_CUDA(cudaMemset(result, 0xff, bins * sizeof(T)));
        bench_row(name, variant, bench_median_us(RUNS, launch), "us");
        bench_require(bench_download(result, bins) == expected, "%s, %s: wrong sums", name,
                      variant);
    };
    const auto kernel = WM_KERNEL(scatter_ones, T, Op);
    const reduction_plan plan(kernel, SMALL_THREADS, WM_REDUCTION(T, operation, bins));
    for (const bool finish : {true, false})
        time(finish ? "workmem" : "workmem-unfinished", [&] {
            BENCH_OK(wm_launch(plan.plan, kernel, SMALL_BLOCKS, 0, bins, finish, times(1), result));
        });
    if constexpr (std::is_same_v<T, complex> && std::is_same_v<Op, wm_sum>)
        time("atomics", [&] {
            BENCH_CUDA(cudaMemsetAsync(result, 0, bins * sizeof(T)));
            scatter_with_atomics<<<SMALL_BLOCKS, SMALL_THREADS>>>(bins, times(1),
                                                                  (double2 *)result);
        });
    BENCH_CUDA(cudaFree(result));
}

void scatter() {
    argmax_case("reduce/argmax");
    const auto complex_times = [](unsigned n) { return complex(n, -1.0 * n); };
    for (const unsigned bins : {1000, 7000, 14000, 100000, 1000000})
        scatter_case<complex, wm_sum>("complex", WM_SUM, bins, complex_times);
    for (const unsigned bins : {1000, 50000, 1000000}) {
        scatter_case<complex, custom_sum>("custom", WM_CUSTOM, bins, complex_times);
        scatter_case<__half, wm_sum>("half", WM_SUM, bins,
                                     [](unsigned n) { return __half((float)n); });
        scatter_case<int, wm_sum>("int", WM_SUM, bins, [](unsigned n) { return (int)n; });
    }
    histogram_case("reduce/histogram-256", 256);
    histogram_case("reduce/histogram-1M", 1 << 20);
}

} // namespace

BENCH_GROUP(scatter)
