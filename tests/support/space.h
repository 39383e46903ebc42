/* What the workspace tests share. */
#ifndef WORKMEM_SUPPORT_SPACE_H
#define WORKMEM_SUPPORT_SPACE_H

#include "streams.h"

#include <workmem/workmem.cuh>

#include <initializer_list>

static const size_t KiB = 1 << 10, MiB = 1 << 20, GiB = 1 << 30;

static inline wm_array with(wm_array array, unsigned flags) {
    array.flags |= flags;
    return array;
}

static inline wm_plan_options in_pool(wm_pool *pool, size_t budget = 0) {
    wm_plan_options options = WM_PLAN_OPTIONS_INIT;
    options.pool = pool;
    options.budget = budget;
    return options;
}

static inline wm_plan_options with_budget(size_t budget) {
    return in_pool(nullptr, budget);
}

/* Release with finish(). */
template <class Kernel>
static wm_plan *plan_for(Kernel kernel, dim3 block, std::initializer_list<wm_array> arrays,
                         const wm_plan_options &options = WM_PLAN_OPTIONS_INIT) {
    wm_plan *plan;
    assert_ok(wm_plan_create(&plan, kernel, block, arrays.begin(), arrays.size(), &options));
    return plan;
}

/* Asserts that none of the plan's kernels broke a rule, and destroys it. */
static inline void finish(wm_plan *plan) {
    assert_cuda(cudaDeviceSynchronize());
    assert_ok(wm_plan_check(plan, 0));
    assert_ok(wm_plan_destroy(plan));
}

static inline wm_plan_info info_of(const wm_plan *plan, dim3 grid = 1) {
    wm_plan_info info = WM_PLAN_INFO_INIT;
    assert_ok(wm_plan_get_info(plan, grid, &info));
    return info;
}

static inline wm_placement placement_of(const wm_plan *plan, size_t array) {
    wm_placement placement = WM_PLACEMENT_INIT;
    assert_ok(wm_plan_get_placement(plan, array, &placement));
    return placement;
}

static inline size_t device_attribute(cudaDeviceAttr attribute) {
    int value;
    assert_cuda(cudaDeviceGetAttribute(&value, attribute, 0));
    return (size_t)value;
}

/* The graph of what `work` puts on `stream`. Release with cudaGraphExecDestroy. */
template <class Work>
static cudaGraphExec_t captured(cudaStream_t stream, Work work) {
    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    work();
    return end_capture(stream);
}

/* Lets other threads run, as plain loads and stores would not on the simulator. */
static __device__ inline void dawdle(unsigned turns) {
    for (unsigned turn = 0; turn < turns; turn++)
        __nanosleep(200);
}

struct counters {
    unsigned blocks;  /* that ran to their end */
    unsigned wrong;   /* values that were not as written */
    unsigned running; /* blocks now between their first and last access */
    unsigned most_running;
};

/* Each block marks array 0, of unsigned, with a number of its own; waits; and looks again. A large
 * array is sampled, at both ends and at places that other slot sizes sample too. */
template <class Space>
static __device__ void stamp_array(const Space &space, unsigned launch, counters *seen) {
    auto words = wm_block_array<unsigned>(space, 0);
    const unsigned mark = launch << 20 | blockIdx.x;
    const size_t step = words.size() > SIZED(1 << 16, 256) ? 64 : 1, last = words.size() - 1;
    if (threadIdx.x == 0)
        atomicMax(&seen->most_running, atomicAdd(&seen->running, 1) + 1);
    for (size_t i = threadIdx.x * step; i < last + step; i += blockDim.x * step)
        words[i < last ? i : last] = mark;
    dawdle(threadIdx.x < 2 ? 20 : 0);
    __syncthreads();
    unsigned wrong = 0;
    for (size_t i = (blockDim.x - 1 - threadIdx.x) * step; i < last + step; i += blockDim.x * step)
        wrong += words[i < last ? i : last] != mark;
    if (wrong)
        atomicAdd(&seen->wrong, wrong);
    if (threadIdx.x == 0) {
        atomicSub(&seen->running, 1);
        atomicAdd(&seen->blocks, 1);
    }
}

template <class Space>
__global__ void stamp(Space space, unsigned launch, counters *seen) {
    WM_ENTER(space);
    stamp_array(space, launch, seen);
}

static inline wm_array scratch_of(size_t bytes) {
    return with(WM_PER_BLOCK(unsigned, bytes / sizeof(unsigned)), WM_GLOBAL);
}

static inline counters assert_stamped(const counters *seen, size_t blocks) {
    const counters result = *HOST_COPY(counters, seen, 1);
    assert_int_equal(result.wrong, 0);
    assert_int_equal(result.blocks, blocks);
    return result;
}

#endif
