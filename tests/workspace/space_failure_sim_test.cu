/* Each CUDA call of the workspace's host code fails in turn: the error is clear, nothing leaks, and
 * the same call then succeeds on the same objects. */
#include "../support/space.h"

/* Tries `call` again if it was the one made to fail. */
#define PERSIST(call)                                                                              \
    do {                                                                                           \
        const bool failed_before = sim_failed_call();                                              \
        if ((call) != WM_OK) {                                                                     \
            assert_true(!failed_before && sim_failed_call());                                      \
            assert_int_equal(strncmp(wm_last_error(), #call, strcspn(#call, "(")), 0);             \
            assert_int_equal(cudaPeekAtLastError(), cudaSuccess);                                  \
            reported++;                                                                            \
            assert_ok(call);                                                                       \
        }                                                                                          \
    } while (0)

static unsigned reported;

struct fixture {
    cudaStream_t streams[2];
    char *memory;
    counters *seen;
};

enum { BLOCKS = 2, LAUNCHES = 5 };

static void use_a_pool(const fixture &given, const wm_pool_options *pool_options) {
    wm_pool *pool;
    wm_plan *small, *large, *cooperative;
    PERSIST(wm_pool_create(&pool, 16 * MiB, pool_options));
    wm_plan_options options = in_pool(pool);
    const wm_array arrays[] = {scratch_of(KiB), scratch_of(3 * MiB)};
    PERSIST(wm_plan_create(&large, WM_KERNEL(stamp), 1, &arrays[1], 1, &options));
    options.blocks_per_sm = 2;
    PERSIST(wm_plan_create(&small, WM_KERNEL(stamp), 1, &arrays[0], 1, &options));
    options = in_pool(pool);
    options.cooperative = 1;
    PERSIST(wm_plan_create(&cooperative, WM_KERNEL(stamp), 1, &arrays[0], 1, &options));

    PERSIST(wm_launch(small, WM_KERNEL(stamp), BLOCKS, given.streams[0], 1, given.seen));
    PERSIST(wm_launch(large, WM_KERNEL(stamp), BLOCKS, given.streams[1], 2, given.seen));
    PERSIST(wm_launch(cooperative, WM_KERNEL(stamp), BLOCKS, given.streams[0], 3, given.seen));
    PERSIST(wm_launch(cooperative, WM_KERNEL(stamp), BLOCKS, given.streams[1], 4, given.seen));
    PERSIST(wm_launch(cooperative, WM_KERNEL(stamp), BLOCKS, given.streams[0], 5, given.seen));
    wm_space space;
    size_t shared_bytes;
    PERSIST(wm_plan_get_space(cooperative, BLOCKS, given.streams[0], &space, &shared_bytes));
    PERSIST(wm_plan_check(small, given.streams[0]));
    for (wm_plan *plan : {small, large, cooperative})
        assert_ok(wm_plan_destroy(plan));
    if (wm_pool_destroy(pool) != WM_OK) { /* It is gone all the same, as the census will show. */
        assert_non_null(sim_failed_call());
        assert_contains(wm_last_error(), "wm_pool_destroy: ");
    }
}

/* Runs `work` with its first call failing, then its second, until it has no more. */
template <class Work>
static void fail_each_call(unsigned least_reported, Work work) {
    const fixture given = {
        {new_stream(), new_stream()}, DEVICE_ARRAY(char, 16 * MiB), DEVICE_ARRAY(counters, 1)};
    const sim_census before = sim_take_census();
    reported = 0;
    for (unsigned nth = 1, more = 1; more; nth++) {
        assert_cuda(cudaMemset(given.seen, 0, sizeof(counters)));
        assert_cuda(cudaDeviceSynchronize());
        sim_fail_call(nth);
        const unsigned blocks = work(given);
        more = sim_failed_call() != nullptr;
        sim_fail_call(0);
        assert_cuda(cudaGetLastError());
        assert_stamped(given.seen, blocks);
        const sim_census after = sim_take_census();
        assert_memory_equal(&before, &after, sizeof before);
    }
    assert_in_range(reported, least_reported, 1000);
    for (cudaStream_t stream : given.streams)
        assert_cuda(cudaStreamDestroy(stream));
}

static void in_a_pool_that_grows(void) {
    fail_each_call(90, [](const fixture &given) {
        use_a_pool(given, nullptr);
        return LAUNCHES * BLOCKS;
    });
}

static void in_the_callers_memory(void) {
    fail_each_call(70, [](const fixture &given) {
        wm_pool_options options = WM_POOL_OPTIONS_INIT;
        options.memory = given.memory;
        use_a_pool(given, &options);
        return LAUNCHES * BLOCKS;
    });
}

/* The test's own calls are repeated if they are the one to fail. */
#define INSIST(call) assert_cuda((call) == cudaSuccess ? cudaSuccess : (cudaGetLastError(), call))

static void under_capture(void) {
    fail_each_call(20, [](const fixture &given) {
        wm_plan *plan;
        wm_plan_options options = WM_PLAN_OPTIONS_INIT;
        options.cooperative = 1;
        const wm_array array = scratch_of(KiB);
        cudaGraph_t graph;
        cudaGraphExec_t executable;
        INSIST(cudaStreamBeginCapture(given.streams[0], cudaStreamCaptureModeGlobal));
        PERSIST(wm_plan_create(&plan, WM_KERNEL(stamp), 1, &array, 1, &options));
        PERSIST(wm_launch(plan, WM_KERNEL(stamp), BLOCKS, given.streams[0], 1, given.seen));
        INSIST(cudaStreamEndCapture(given.streams[0], &graph));
        INSIST(cudaGraphInstantiate(&executable, graph, 0));
        INSIST(cudaGraphLaunch(executable, given.streams[1]));
        wm_plan_destroy(plan); /* Its call may be the one to fail; the census shows a leak. */
        INSIST(cudaGraphExecDestroy(executable));
        INSIST(cudaGraphDestroy(graph));
        return BLOCKS;
    });
}

static void a_full_device_is_explained_and_survived(void) {
    sim_device_shape()->memory_bytes = 64 * MiB;
    void *hog;
    assert_cuda(cudaMalloc(&hog, 60 * MiB));
    counters *seen = DEVICE_ARRAY(counters, 1);
    wm_plan *plan = plan_for(WM_KERNEL(stamp), 1, {scratch_of(MiB)});
    assert_fails(wm_launch(plan, WM_KERNEL(stamp), 8, 0, 0, seen), WM_ERROR_NO_MEMORY,
                 "8 slots of 1.0 MiB need 8.0 MiB, and a lower budget");
    assert_cuda(cudaFree(hog));
    assert_ok(wm_launch(plan, WM_KERNEL(stamp), 8, 0, 0, seen));
    assert_stamped(seen, 8);
    finish(plan);
}

static void a_device_that_cannot_map_is_told_the_way_out(void) {
    sim_device_shape()->virtual_memory = false;
    wm_plan *plan = plan_for(WM_KERNEL(stamp), 1, {scratch_of(KiB)});
    assert_fails(wm_launch(plan, WM_KERNEL(stamp), 1, 0, 0, nullptr), WM_ERROR_UNSUPPORTED,
                 "supply memory of your own");
    finish(plan);
}

static void a_plan_keeps_to_its_own_device(void) {
    assert_cuda(cudaSetDevice(1));
    counters *seen = DEVICE_ARRAY(counters, 1);
    wm_plan *plan = plan_for(WM_KERNEL(stamp), 8, {WM_PER_BLOCK(unsigned, 20000)});
    assert_cuda(cudaSetDevice(0));
    assert_ok(wm_launch(plan, WM_KERNEL(stamp), 2, 0, 0, seen));
    finish(plan);
    int current;
    assert_cuda(cudaGetDevice(&current));
    assert_int_equal(current, 0);
    assert_stamped(seen, 2);
}

TEST_MAIN(TEST_ONCE(in_a_pool_that_grows), TEST_ONCE(in_the_callers_memory),
          TEST_ONCE(under_capture), TEST_ONCE(a_full_device_is_explained_and_survived),
          TEST_ONCE(a_device_that_cannot_map_is_told_the_way_out),
          TEST_ONCE(a_plan_keeps_to_its_own_device))
