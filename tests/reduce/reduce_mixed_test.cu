/* Lanes of one warp that choose between two reductions. */
#include "../support/reduce.h"

enum call { STREAM, SCATTER, ARRAY, FINISH, OPEN };
enum { SHORT = 5, LONG = 20, BLOCKS = 3, THREADS = 96 };

/* Every third thread adds i + 1 to element i of the short reduction, and the rest to the long. */
__global__ void choose(wm_space space, call how, float *of_short, float *of_long) {
    WM_ENTER(space);
    const bool picks_short = threadIdx.x % 3 == 0;
    auto a = wm_reduction<float>(space, how == OPEN && !picks_short, wm_sum(), of_short);
    auto b = wm_reduction<float>(space, 1, wm_sum(), of_long);
    auto &mine = picks_short ? a : b;
    float values[LONG];
    for (unsigned i = 0; i < LONG; i++)
        values[i] = (float)i + 1;
    for (unsigned i = 0; i < mine.size() && how != ARRAY; i++) {
        if (how == STREAM)
            wm_reduce_stream(mine, i, values[i]);
        else
            wm_reduce_scatter(mine, i, values[i]);
    }
    if (how == ARRAY)
        wm_reduce_array(mine, values);
    if (how == FINISH)
        wm_reduce_finish(mine);
}

static wm_plan *plan_with(unsigned options, unsigned flags = 0) {
    return plan_for(choose, THREADS,
                    {with(WM_REDUCTION(float, WM_SUM | WM_STREAMED | options, SHORT), flags),
                     WM_REDUCTION(float, WM_SUM | WM_STREAMED | options, LONG)});
}

static void each_value_reaches_its_own_reduction(void) {
    for (wm_plan *plan : {plan_with(0), plan_with(0, WM_GLOBAL), plan_with(WM_REPEATABLE)}) {
        for (call how : {STREAM, SCATTER, ARRAY}) {
            float *results = DEVICE_ARRAY(float, SHORT + LONG);
            assert_ok(wm_launch(plan, choose, BLOCKS, 0, how, results, results + SHORT));
            const float *found = HOST_COPY(float, results, SHORT + LONG);
            for (unsigned i = 0; i < SHORT; i++)
                assert_int_equal(found[i], (i + 1) * BLOCKS * THREADS / 3);
            for (unsigned i = 0; i < LONG; i++)
                assert_int_equal(found[SHORT + i], (i + 1) * BLOCKS * THREADS / 3 * 2);
        }
        finish(plan);
    }
}

static void calls_that_need_the_whole_block_report_it(void) {
    wm_plan *plan = plan_with(0);
    float *results = DEVICE_ARRAY(float, 2 * LONG);
    for (call how : {OPEN, FINISH}) {
        assert_ok(wm_launch(plan, choose, BLOCKS, 0, how, results, results + LONG));
        assert_fails(wm_plan_check(plan, 0), WM_ERROR_MISUSE, "make that call for each in turn");
    }
    finish(plan);
}

TEST_MAIN(TEST_SEEDS(each_value_reaches_its_own_reduction, 10),
          TEST(calls_that_need_the_whole_block_report_it))
