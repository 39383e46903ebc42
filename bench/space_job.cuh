/* What the cases about workspaces share. */
#ifndef WORKMEM_BENCH_SPACE_JOB_CUH
#define WORKMEM_BENCH_SPACE_JOB_CUH

#include "bench.h"

#include <workmem/workmem.cuh>

#include <vector>

/* One case's result buffer and its right contents. */
template <class T>
struct job {
    const char *name;
    std::vector<T> expected;
    T *out;

    job(const char *case_name, size_t count) : name(case_name), expected(count), out() {
        BENCH_CUDA(cudaMalloc(&out, count * sizeof(T)));
    }
    ~job() {
        cudaFree(out);
    }

    template <class Work>
    void time(const char *variant, size_t scratch_bytes, Work work) const {
        if (!bench_variant_wanted(variant))
            return;
        std::vector<T> found(expected.size());
        BENCH_CUDA(cudaMemset(out, 0, found.size() * sizeof(T)));
        bench_row(name, variant, bench_median_us(15, work) / 1000, "ms");
        bench_row(name, variant, (double)scratch_bytes / 1e6, "MB");
        BENCH_CUDA(cudaMemcpy(found.data(), out, found.size() * sizeof(T), cudaMemcpyDeviceToHost));
        bench_require(found == expected, "%s: %s gave a wrong result", name, variant);
    }

    /* `work` gets `bytes` of device memory. */
    template <class Work>
    void time_with_buffer(const char *variant, size_t bytes, Work work) const {
        T *buffer;
        if (!bench_variant_wanted(variant))
            return;
        if (cudaMalloc(&buffer, bytes) != cudaSuccess) {
            fprintf(stderr, "%s: %s left out: %s\n", name, variant,
                    cudaGetErrorString(cudaGetLastError()));
            return;
        }
        time(variant, bytes, [&] { work(buffer); });
        BENCH_CUDA(cudaFree(buffer));
    }

    /* CUDA lets its heap be sized only until the first kernel that uses it. */
    template <class Work>
    void time_with_builtin_heap(Work work) const {
        size_t bytes = 16ull << 30, limit;
        if (!bench_variant_wanted("built-in"))
            return;
        BENCH_CUDA(cudaDeviceGetLimit(&limit, cudaLimitMallocHeapSize));
        if (limit >= bytes || cudaDeviceSetLimit(cudaLimitMallocHeapSize, bytes) == cudaSuccess)
            time("built-in", limit > bytes ? limit : bytes, work);
        else
            fprintf(stderr, "%s: built-in left out: %s\n", name,
                    cudaGetErrorString(cudaGetLastError()));
    }

    template <class Kernel, class... Arguments>
    void time_workspace(Kernel kernel, dim3 grid, dim3 block, wm_array array, size_t budget,
                        Arguments... arguments) const {
        wm_plan_options options = WM_PLAN_OPTIONS_INIT;
        options.budget = budget;
        wm_plan *plan;
        wm_plan_info info = WM_PLAN_INFO_INIT;
        BENCH_OK(wm_plan_create(&plan, kernel, block, &array, 1, &options));
        BENCH_OK(wm_plan_get_info(plan, grid, &info));
        time("workmem", info.scratch_bytes,
             [&] { BENCH_OK(wm_launch(plan, kernel, grid, 0, arguments..., out)); });
        BENCH_OK(wm_plan_check(plan, 0));
        BENCH_OK(wm_plan_destroy(plan));
    }
};

/* As many blocks of `kernel` as the device runs at once. */
template <class Kernel>
static unsigned resident_blocks(Kernel kernel, int threads) {
    int per_sm, sms;
    BENCH_CUDA(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, kernel, threads, 0));
    BENCH_CUDA(cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, 0));
    return (unsigned)(per_sm * sms);
}

#endif
