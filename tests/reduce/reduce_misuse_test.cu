/* Reductions that are refused before the launch, and rules that a kernel breaks. */
#include "../support/reduce.h"

#ifdef WM_SIMULATOR
#include "../support/each_fault.h"
#endif

enum mistake {
    NONE,
    OTHER_OPERATION,
    SKIPPING_NANS,
    OTHER_TYPE,
    AS_AN_ARRAY,
    NULL_RESULT,
    UNLISTED_BLOCK_RESULT,
    STREAM_PAST_THE_END,
    SCATTER_PAST_THE_END,
    SHORT_ARRAY,
    AFTER_FINISH,
    OPEN_TWICE,
    RESULT_PER_BLOCK,
    BLOCK_STAYS_AWAY
};

enum { LENGTH = 5, BLOCKS = 3, THREADS = 40 };

/* Without a mistake, every thread adds 1 to every element. */
__global__ void count_threads(wm_space space, mistake what, float *result) {
    if (what == BLOCK_STAYS_AWAY && blockIdx.x == 1)
        return;
    WM_ENTER(space);
    if (what == OTHER_OPERATION)
        wm_reduction<float>(space, 0, wm_max(), result);
    if (what == SKIPPING_NANS)
        wm_reduction<float>(space, 0, wm_nanmin(), result);
    if (what == OTHER_TYPE)
        wm_reduction<int>(space, 0, wm_sum(), (int *)result);
    if (what == AS_AN_ARRAY)
        wm_block_array<float>(space, 0)[0] = 1;
    for (int turn = what == OPEN_TWICE ? 0 : 1; turn < 2; turn++) {
        float *mine = result + (what == RESULT_PER_BLOCK ? blockIdx.x * LENGTH : 0);
        auto count = wm_reduction<float>(space, 0, wm_sum(), what == NULL_RESULT ? nullptr : mine);
        for (unsigned i = 0; i < count.size() + (what == STREAM_PAST_THE_END); i++)
            wm_reduce_stream(count, i, 1);
        if (what == SCATTER_PAST_THE_END)
            wm_reduce_scatter(count, 1000, 1);
        const float too_few[LENGTH - 1] = {1, 1, 1, 1};
        if (what == SHORT_ARRAY)
            wm_reduce_array(count, too_few);
        if (what == AFTER_FINISH)
            wm_reduce_stream(count, 0, 0);
        wm_reduce_finish(count, what == UNLISTED_BLOCK_RESULT ? result + LENGTH : nullptr);
        if (what == AFTER_FINISH)
            wm_reduce_stream(count, 1, 1);
    }
}

static void assert_counted(const float *result) {
    const float *found = HOST_COPY(float, result, LENGTH + 1);
    for (unsigned i = 0; i < LENGTH; i++)
        assert_int_equal(found[i], BLOCKS * THREADS);
    assert_int_equal(found[LENGTH], 0);
}

static void each_mistake_is_named_and_spoils_no_later_launch(void) {
    static const struct {
        mistake what;
        bool keeps_the_rest;
        const char *text;
    } cases[] = {
        {OTHER_OPERATION, false, "reduction 0 was opened for WM_MAX, but the plan lists WM_SUM"},
        {SKIPPING_NANS, false, "opened for WM_NANMIN"},
        {OTHER_TYPE, false, "signed integers, but the plan lists a wm_reduction of 4-byte floats"},
        {AS_AN_ARRAY, false, "taken as a wm_block_array"},
        {NULL_RESULT, false, "needs WM_BLOCK_TOTALS"},
        {UNLISTED_BLOCK_RESULT, true, "needs WM_BLOCK_TOTALS"},
        {STREAM_PAST_THE_END, true, "index 5 is not below 5"},
        {SCATTER_PAST_THE_END, true, "index 1,000 is not below 5"},
        {SHORT_ARRAY, true, "has 5 elements, but was given an array of 4"},
        {AFTER_FINISH, true, "used after its wm_reduce_finish"},
        {OPEN_TWICE, true, "opened twice"},
        {RESULT_PER_BLOCK, false, "different results"},
        {BLOCK_STAYS_AWAY, false, "every block must open it"}};
    for (unsigned options : {+WM_STREAMED, WM_STREAMED | WM_REPEATABLE}) {
        wm_plan *plan =
            plan_for(count_threads, THREADS, {WM_REDUCTION(float, WM_SUM | options, LENGTH)});
        for (const auto &wrong : cases) {
            float *spoilt = DEVICE_ARRAY(float, BLOCKS *LENGTH);
            float *later = DEVICE_ARRAY(float, LENGTH + 1);
            assert_ok(wm_launch(plan, count_threads, BLOCKS, 0, wrong.what, spoilt));
            assert_fails(wm_plan_check(plan, 0), WM_ERROR_MISUSE, wrong.text);
            if (wrong.keeps_the_rest)
                assert_counted(spoilt);

            assert_ok(wm_launch(plan, count_threads, BLOCKS, 0, wrong.what, spoilt));
            assert_ok(wm_launch(plan, count_threads, BLOCKS, 0, NONE, later));
            assert_counted(later);
            assert_fails(wm_plan_check(plan, 0), WM_ERROR_MISUSE, wrong.text);
        }
        finish(plan);
    }
}

static void streaming_needs_its_option(void) {
    wm_plan *plan = plan_for(count_threads, THREADS, {WM_REDUCTION(float, WM_SUM, LENGTH)});
    assert_ok(wm_launch(plan, count_threads, BLOCKS, 0, NONE, DEVICE_ARRAY(float, LENGTH)));
    assert_fails(wm_plan_check(plan, 0), WM_ERROR_MISUSE, "needs WM_STREAMED");
    finish(plan);
}

static void assert_refused(wm_array array, wm_status status, const char *text) {
    wm_plan *plan;
    assert_fails(wm_plan_create(&plan, count_threads, THREADS, &array, 1, nullptr), status, text);
}

static void bad_declarations_are_refused(void) {
    struct large {
        double members[9];
    };
    const wm_status bad = WM_ERROR_ARGUMENT;
    assert_refused(WM_REDUCTION(float, WM_STREAMED, 4), bad, "needs one of WM_SUM");
    assert_refused(WM_REDUCTION(float, WM_SUM | WM_MIN, 4), bad, "needs one of WM_SUM");
    assert_refused(WM_REDUCTION(float, WM_SUM | (unsigned)WM_GLOBAL, 4), bad, "go in its flags");
    assert_refused(with(WM_REDUCTION(float, WM_SUM, 4), WM_REPEATABLE), bad, "flag");
    assert_refused(with(WM_REDUCTION(float, WM_SUM, 4), WM_ZEROED), bad, "not for reductions");
    assert_refused(WM_REDUCTION(large, WM_CUSTOM, 4), bad, "64 bytes at most");
    assert_refused(WM_REDUCTION(triple, WM_MAX, 4), bad, "use WM_CUSTOM");
    assert_refused(WM_REDUCTION(float2, WM_NANMIN, 4), bad, "takes single numbers");
    assert_refused(WM_REDUCTION(double, WM_ARGMAX, 4), bad, "are wm_indexed<T>");
    assert_refused(WM_REDUCTION(wm_indexed<float>, WM_ARGMAX | WM_NANMAX, 4), bad, "needs one of");
    wm_array by_hand = WM_REDUCTION(triple, WM_SUM, 4);
    by_hand.kind = 's';
    assert_refused(by_hand, bad, "one to four of the numbers");
    by_hand.kind = 'x';
    assert_refused(by_hand, bad, "its kind is none");
    assert_refused(WM_REDUCTION(triple, WM_SUM | WM_STREAMED | WM_REPEATABLE, 4), bad,
                   "use the array form");
    assert_refused(WM_REDUCTION(float, WM_SUM, 65536, 65536), bad, "fewer than 2^32");
    assert_refused(WM_REDUCTION(float, WM_SUM, -1), bad, "negative");
    assert_refused(with(WM_REDUCTION(float, WM_SUM, MiB), WM_SHARED), WM_ERROR_NO_MEMORY,
                   "drop WM_SHARED");
    assert_refused(WM_REDUCTION(double, WM_SUM | WM_REPEATABLE, 1u << 31), WM_ERROR_NO_MEMORY,
                   "drop WM_REPEATABLE");
}

static size_t scratch_for(wm_array array, unsigned blocks) {
    wm_plan *plan = plan_for(count_threads, THREADS, {array});
    const size_t bytes = info_of(plan, blocks).scratch_bytes;
    assert_ok(wm_plan_destroy(plan));
    return bytes;
}

static void partial_results_stop_growing_with_the_grid(void) {
    for (wm_array array : {WM_REDUCTION(double, WM_SUM, 1000), WM_REDUCTION(triple, WM_SUM, 1000),
                           WM_REDUCTION(double, WM_SUM | WM_REPEATABLE, 1000)}) {
        assert_in_range(scratch_for(array, 1000), 1, MiB);
        assert_int_equal(scratch_for(array, 2000000000), scratch_for(array, 1000));
    }
}

static void what_cannot_fit_is_refused_with_the_minimum(void) {
    const auto kernel = reduce_columns<wm_space, triple, wm_sum>;
    const wm_array ordered = WM_REDUCTION(triple, WM_SUM | WM_REPEATABLE, 8);
    const job<triple> work = {BY_ARRAY,           true,    random_table<triple>(20, 8),
                              garbage<triple>(8), nullptr, nullptr};
    wm_plan *plan = plan_for(kernel, 2, {ordered}, with_budget(3071));
    assert_fails(
        wm_launch(plan, kernel, 10, 0, work), WM_ERROR_NO_MEMORY,
        "partial results take 2,560 B for 10 block(s): raise the budget to at least 3,072");
    assert_fails(wm_launch(plan, kernel, WM_MAX_ORDERED_BLOCKS + 1, 0, work), WM_ERROR_ARGUMENT,
                 "may have 65,536 blocks, not 65,537");
    finish(plan);

    plan = plan_for(kernel, 2, {ordered}, with_budget(3072));
    assert_ok(wm_launch(plan, kernel, 10, 0, work));
    check_job<wm_sum>(work);
    wm_space space;
    size_t shared;
    assert_ok(wm_plan_get_space(plan, 10, 0, &space, &shared));
    LAUNCH_ON(kernel, 11, 2, shared, 0, space, work);
    assert_fails(wm_plan_check(plan, 0), WM_ERROR_MISUSE, "the handle was made for 10");
    finish(plan);
}

#ifdef WM_SIMULATOR
static void plan_launch_and_check(void) {
    const wm_array array = WM_REDUCTION(float, WM_SUM | WM_STREAMED | WM_REPEATABLE, LENGTH);
    float *result;
    wm_plan *plan;
    assert_cuda(cudaMallocManaged(&result, LENGTH * sizeof *result));
    assert_survives(wm_plan_create(&plan, count_threads, 2, &array, 1, nullptr), "wm_plan_create");
    assert_ok(wm_launch(plan, count_threads, BLOCKS, 0, NONE, result));
    assert_survives(wm_plan_check(plan, 0), "wm_plan_check");
    assert_int_equal(result[LENGTH - 1], BLOCKS * 2);
    assert_ok(wm_plan_destroy(plan));
    assert_cuda(cudaFree(result));
}
#endif

static void each_cuda_call_of_the_check_may_fail(void) {
#ifdef WM_SIMULATOR
    assert_in_range(with_each_fault(plan_launch_and_check), 10, 100);
#else
    test_skip("only the simulator can make a call fail");
#endif
}

TEST_MAIN(TEST_SEEDS(each_mistake_is_named_and_spoils_no_later_launch, 10),
          TEST_ONCE(streaming_needs_its_option), TEST_ONCE(bad_declarations_are_refused),
          TEST_ONCE(partial_results_stop_growing_with_the_grid),
          TEST(what_cannot_fit_is_refused_with_the_minimum),
          TEST_ONCE(each_cuda_call_of_the_check_may_fail))
