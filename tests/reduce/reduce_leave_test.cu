/* Long reductions that end with their scope, where threads wait briefly to share the merge. */
#include "../support/reduce.h"

enum { LENGTH = 2500, THREADS = 100, BLOCKS = SIZED(500, 2) };

enum ending { TOGETHER, STRAGGLERS, BARRIER_AFTER_RETURNS, FINISH_AFTER_RETURNS, ENDINGS };

/* Each block adds i to element i of both reductions. Every third thread then returns. */
__global__ void leave(wm_space space, ending how, double *atomic, double *exact, unsigned *passed) {
    WM_ENTER(space);
    auto first = wm_reduction<double>(space, 0, wm_sum(), atomic);
    auto second = wm_reduction<double>(space, 1, wm_sum(), exact);
    if (how == STRAGGLERS && scramble(threadIdx.x, blockIdx.x) % 16 == 0)
        dawdle(scramble(threadIdx.x) % 100);
    for (unsigned i = threadIdx.x; i < LENGTH; i += THREADS) {
        wm_reduce_scatter(first, i, i);
        if (i < second.size())
            wm_reduce_scatter(second, i, i);
    }
    if (threadIdx.x % 3 == 0)
        return;
    if (how == BARRIER_AFTER_RETURNS)
        atomicAdd(passed, __syncthreads_count(true) == THREADS * 2 / 3);
    if (how == FINISH_AFTER_RETURNS)
        wm_reduce_finish(first);
}

static void every_ending_merges_once(void) {
    const unsigned short_length = 40;
    wm_plan *plan = plan_for(leave, THREADS,
                             {WM_REDUCTION(double, WM_SUM, LENGTH),
                              WM_REDUCTION(double, WM_SUM | WM_REPEATABLE, short_length)});
    for (int how = 0; how < ENDINGS; how++) {
        double *sums = garbage<double>(LENGTH + short_length);
        unsigned *passed = DEVICE_ARRAY(unsigned, 1);
        assert_ok(wm_launch(plan, leave, BLOCKS, 0, ending(how), sums, sums + LENGTH, passed));
        const double *found = HOST_COPY(double, sums, LENGTH + short_length);
        for (unsigned i = 0; i < LENGTH + short_length; i++)
            assert_int_equal(found[i], i % LENGTH * BLOCKS);
        assert_int_equal(*HOST_COPY(unsigned, passed, 1),
                         how == BARRIER_AFTER_RETURNS ? BLOCKS * (THREADS * 2 / 3) : 0);
    }
    finish(plan);
}

struct marking_sum {
    unsigned *callers;

    __device__ int operator()(int a, int b) const {
        callers[threadIdx.x] = 1;
        return a + b;
    }
    __device__ int identity() const {
        return 0;
    }
};

/* With no contributions, only the merge calls the operation. */
__global__ void only_leave(wm_space space, unsigned *callers, int *result) {
    WM_ENTER(space);
    wm_reduction<int>(space, 0, marking_sum{callers}, result);
}

static void all_threads_share_a_long_merge(void) {
    wm_plan *plan = plan_for(only_leave, THREADS, {WM_REDUCTION(int, WM_CUSTOM, LENGTH)});
    unsigned *callers = DEVICE_ARRAY(unsigned, THREADS);
    assert_ok(wm_launch(plan, only_leave, 1, 0, callers, garbage<int>(LENGTH)));
    finish(plan);
    const unsigned *found = HOST_COPY(unsigned, callers, THREADS);
    for (unsigned thread = 0; thread < THREADS; thread++)
        assert_int_equal(found[thread], 1);
}

TEST_MAIN(TEST_SEEDS(every_ending_merges_once, 20), TEST(all_threads_share_a_long_merge))
