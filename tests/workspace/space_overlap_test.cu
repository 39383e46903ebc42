/* Launches that share an area and run at the same time: executables of one graph, branches that
 * were captured from one stream, and programmatic dependent launches. */
#include "../support/driver.h"
#include "../support/reduce.h"

enum { THREADS = 8, MOST_GRIDS = 64 };

/* Executables have equal parameters, so their kernels tell themselves apart by the grid's id. */
struct meeting {
    unsigned ids[MOST_GRIDS];
    unsigned present;
    unsigned met; /* grids that saw all the others present */
};

static __device__ unsigned seat_at(meeting *all) {
    for (unsigned seat = 0;; seat++) {
        const unsigned before = atomicCAS(&all->ids[seat], 0, wmi_grid_id());
        if (before == 0 || before == wmi_grid_id())
            return seat;
    }
}

/* The grid's first thread stays until `grids` are present, or its patience runs out. */
static __device__ void meet(meeting *all, unsigned grids) {
    if (threadIdx.x != 0 || blockIdx.x != 0)
        return;
    atomicAdd(&all->present, 1);
    for (int patience = SIZED(1000000, 200000); patience > 0; patience--) {
        if (atomicAdd(&all->present, 0) >= grids) {
            atomicAdd(&all->met, 1);
            return;
        }
        dawdle(1);
    }
}

static __host__ __device__ float &first_of(float &value) {
    return value;
}

static __host__ __device__ double &first_of(triple &value) {
    return value.x;
}

/* Each grid counts its threads in both ends of a result, `apart` from the next grid's. */
template <class T>
__global__ void count(wm_space space, meeting *all, unsigned grids, T *results, unsigned apart) {
    WM_ENTER(space);
    auto total = wm_reduction<T>(space, 0, wm_sum(), results + seat_at(all) * apart);
    meet(all, grids);
    T one = {};
    first_of(one) = 1;
    wm_reduce_scatter(total, 0, one);
    wm_reduce_scatter(total, total.size() - 1, one);
}

template <class T>
static void assert_counted(const T *results, unsigned grids, unsigned length, unsigned blocks) {
    T *found = HOST_COPY(T, results, grids * length);
    for (size_t grid = 0; grid < grids; grid++) {
        assert_int_equal(first_of(found[grid * length]), blocks * THREADS);
        assert_int_equal(first_of(found[grid * length + length - 1]), blocks * THREADS);
    }
}

static unsigned met(const meeting *all) {
    return HOST_COPY(meeting, all, 1)->met;
}

/* Executables of one capture, each with a stream. */
struct executables {
    unsigned count;
    cudaGraphExec_t graphs[8];
    cudaStream_t streams[8];

    template <class Work>
    executables(unsigned wanted, Work work) : count(wanted) {
        cudaGraph_t graph;
        for (unsigned i = 0; i < count; i++)
            streams[i] = new_stream();
        assert_cuda(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
        work(streams[0]);
        assert_cuda(cudaStreamEndCapture(streams[0], &graph));
        for (unsigned i = 0; i < count; i++)
            assert_cuda(cudaGraphInstantiate(&graphs[i], graph, 0));
        assert_cuda(cudaGraphDestroy(graph));
    }

    void launch(unsigned first = 0) const {
        for (unsigned i = first; i < count; i++)
            assert_cuda(cudaGraphLaunch(graphs[i], streams[i]));
    }

    ~executables() {
        for (unsigned i = 0; i < count; i++) {
            cudaGraphExecDestroy(graphs[i]);
            cudaStreamDestroy(streams[i]);
        }
    }
};

template <class T>
static void run_at_once(wm_array array, unsigned grids, size_t budget = 0) {
    const unsigned length = (unsigned)array.extents[0], blocks = 3;
    wm_plan *plan = plan_for(count<T>, THREADS, {array}, with_budget(budget));
    meeting *all = DEVICE_ARRAY(meeting, 1);
    T *results = DEVICE_ARRAY(T, grids * length);
    const executables copies(grids, [&](cudaStream_t stream) {
        assert_ok(wm_launch(plan, count<T>, blocks, stream, all, grids, results, length));
    });
    copies.launch();
    assert_counted(results, grids, length, blocks);
    assert_int_equal(met(all), grids);
    finish(plan);
}

static void executables_of_one_graph_can_run_at_once(void) {
    run_at_once<float>(WM_REDUCTION(float, WM_SUM, 2), 6, 512); /* in the least budget */
    run_at_once<float>(WM_REDUCTION(float, WM_SUM | WM_REPEATABLE, 2), 6);
    run_at_once<float>(WM_REDUCTION(float, WM_SUM | WM_REPEATABLE, 3000), 4);
    run_at_once<triple>(WM_REDUCTION(triple, WM_SUM, 2), 6);
}

/* With more blocks than fit, a grid that waited for another's end would hang. */
static void executables_may_be_at_different_launches_and_crowd_each_other(void) {
#ifdef WM_SIMULATOR
    sim_device_shape()->resident_blocks = 2 + (int)test_seed() % 5;
#endif
    const unsigned grids = 3, blocks = SIZED(6000, 5), length = 4;
    wm_pool *pool;
    assert_ok(wm_pool_create(&pool, 0, nullptr));
    wm_plan *exact = plan_for(count<float>, THREADS,
                              {WM_REDUCTION(float, WM_SUM | WM_REPEATABLE, length)}, in_pool(pool));
    wm_plan *locked =
        plan_for(count<triple>, THREADS, {WM_REDUCTION(triple, WM_SUM, length)}, in_pool(pool));
    meeting *all = DEVICE_ARRAY(meeting, 2);
    float *sums = DEVICE_ARRAY(float, 2 * grids * length);
    triple *triples = DEVICE_ARRAY(triple, grids * length);
    const executables copies(grids, [&](cudaStream_t stream) {
        assert_ok(wm_launch(exact, count<float>, blocks, stream, all, 0, sums, length));
        assert_ok(wm_launch(locked, count<triple>, blocks, stream, all + 1, 0, triples, length));
        assert_ok(wm_launch(exact, count<float>, blocks, stream, all, 0, sums, length));
    });
    for (int round = 0; round < SIZED(20, 2); round++) {
        for (int replay = 0; replay < 3; replay++)
            copies.launch();
        assert_counted(sums, 2 * grids, length, blocks);
        assert_counted(triples, grids, length, blocks);
    }
    finish(exact);
    finish(locked);
    assert_ok(wm_pool_destroy(pool));
}

static void too_many_at_once_is_reported_and_spoils_no_later_launch(void) {
    wm_plan *plan = plan_for(count<float>, THREADS,
                             {WM_REDUCTION(float, WM_SUM | WM_REPEATABLE, 2)}, with_budget(KiB));
    meeting *all = DEVICE_ARRAY(meeting, 1);
    float *results = DEVICE_ARRAY(float, 4);
    const executables copies(2, [&](cudaStream_t stream) {
        assert_ok(wm_launch(plan, count<float>, 3, stream, all, 2, results, 2));
    });
    copies.launch();
    assert_int_equal(met(all), 2);
    assert_fails(wm_plan_check(plan, 0), WM_ERROR_MISUSE,
                 "more than 1 launch(es) of reduction 0 ran at once");
    for (const cudaGraphExec_t graph : {copies.graphs[0], copies.graphs[1]})
        assert_cuda(cudaGraphLaunch(graph, copies.streams[0]));
    assert_counted(results, 2, 2, 3);
    finish(plan);
}

static void one_result_for_two_at_once_is_reported(void) {
    wm_plan *plan = plan_for(count<float>, THREADS, {WM_REDUCTION(float, WM_SUM, 2)});
    meeting *all = DEVICE_ARRAY(meeting, 1);
    float *result = DEVICE_ARRAY(float, 2);
    const executables copies(2, [&](cudaStream_t stream) {
        assert_ok(wm_launch(plan, count<float>, 3, stream, all, 2, result, 0));
    });
    copies.launch();
    assert_int_equal(met(all), 2);
    assert_fails(wm_plan_check(plan, 0), WM_ERROR_MISUSE, "at once with the same result");
    copies.launch(1);
    assert_counted(result, 1, 2, 3);
    finish(plan);
}

template <class Space>
__global__ void stamp_by_grid(Space space, meeting *all, counters *seen) {
    WM_ENTER(space);
    stamp_array(space, seat_at(all), seen);
}

static void executables_take_turns_with_a_cooperative_launchs_slots(void) {
#ifdef WM_SIMULATOR
    sim_device_shape()->sm_count = 12;
#endif
    const unsigned grids = 3, blocks = 4, replays = SIZED(200, 2);
    for (const int variant : {0, 1, 2}) {
        const bool clusters = variant == 1, fills_shared_memory = variant == 2;
        if (clusters && device_attribute(cudaDevAttrComputeCapabilityMajor) < 9)
            continue;
        wm_plan_options options = WM_PLAN_OPTIONS_INIT;
        options.cooperative = !clusters;
        options.cluster[0] = clusters ? 2 : 0;
        wm_plan *plan = plan_for(WM_KERNEL(stamp_by_grid), 40, {scratch_of(512)}, options);
        if (fills_shared_memory) { /* which leaves no room for a lease */
            const size_t limit = info_of(plan).shared_limit;
            assert_ok(wm_plan_destroy(plan));
            plan = plan_for(WM_KERNEL(stamp_by_grid), 40,
                            {scratch_of(512), with(WM_PER_BLOCK(char, limit), WM_SHARED)}, options);
        }
        meeting *all = DEVICE_ARRAY(meeting, 1);
        counters *seen = DEVICE_ARRAY(counters, 1);
        const executables copies(grids, [&](cudaStream_t stream) {
            assert_ok(wm_launch(plan, WM_KERNEL(stamp_by_grid), blocks, stream, all, seen));
        });
        for (unsigned i = 0; i < replays; i++)
            copies.launch();
        assert_in_range(assert_stamped(seen, grids * blocks * replays).most_running, 1, blocks);
        finish(plan);
    }
}

/* What is captured next depends on these nodes alone. */
static void depend_on(cudaStream_t stream, cudaGraphNode_t *nodes, size_t count) {
    const unsigned how = cudaStreamSetCaptureDependencies;
#if CUDART_VERSION >= 13000
    assert_cuda(cudaStreamUpdateCaptureDependencies(stream, nodes, nullptr, count, how));
#else
    assert_cuda(cudaStreamUpdateCaptureDependencies(stream, nodes, count, how));
#endif
}

static cudaGraphNode_t last_node(cudaStream_t stream) {
    CUstreamCaptureStatus status;
    const CUgraphNode *nodes;
    size_t count;
    DRIVER(StreamGetCaptureInfo, 11030, stream, &status, nullptr, nullptr, &nodes, &count);
    return nodes[0];
}

template <class... Parameters, class... Arguments>
static void launch_by_hand(wm_plan *plan, void (*kernel)(wm_space, Parameters...), unsigned blocks,
                           cudaStream_t stream, bool programmatic, Arguments... arguments) {
    cudaLaunchAttribute early = {};
    early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    early.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {blocks, THREADS, 0, stream, &early, programmatic};
    wm_space space;
    assert_ok(wm_plan_get_space(plan, blocks, stream, &space, &config.dynamicSmemBytes));
    assert_cuda(cudaLaunchKernelEx(&config, kernel, space, arguments...));
}

/* There are more branches than an area has copies of rows this large. */
static void branches_captured_from_one_stream_have_their_own_memory(void) {
    const unsigned branches = 6, length = 3000;
    for (const bool by_hand : {false, true}) {
        wm_plan *plan =
            plan_for(count<float>, THREADS, {WM_REDUCTION(float, WM_SUM | WM_REPEATABLE, length)});
        meeting *all = DEVICE_ARRAY(meeting, 1);
        float *results = DEVICE_ARRAY(float, branches *length);
        const executables one(1, [&](cudaStream_t stream) {
            cudaGraphNode_t ends[branches];
            for (cudaGraphNode_t &end : ends) {
                depend_on(stream, nullptr, 0);
                if (by_hand)
                    launch_by_hand(plan, count<float>, 2, stream, false, all, +branches, results,
                                   +length);
                else
                    assert_ok(
                        wm_launch(plan, count<float>, 2, stream, all, +branches, results, +length));
                end = last_node(stream);
            }
            depend_on(stream, ends, branches);
        });
        one.launch();
        assert_counted(results, branches, length, 2);
        assert_in_range(met(all), 2, branches);
        finish(plan);
    }
}

static void a_chain_of_captured_launches_shares_its_memory(void) {
    wm_plan *plan =
        plan_for(count<float>, THREADS, {WM_REDUCTION(float, WM_SUM | WM_REPEATABLE, 2)});
    meeting *all = DEVICE_ARRAY(meeting, 1);
    float *results = DEVICE_ARRAY(float, 2 * 8);
    const executables one(1, [&](cudaStream_t stream) {
        size_t bytes = 0;
        for (int i = 0; i < 4; i++) {
            assert_ok(wm_launch(plan, count<float>, 2, stream, all, 0, results, 2));
            bytes = i == 0 ? info_of(plan).pool_bytes : bytes;
            assert_cuda(cudaMemsetAsync(&all->met, 0, 1, stream));
            launch_by_hand(plan, count<float>, 2, stream, false, all, 0u, results, 2u);
        }
        assert_int_equal(info_of(plan).pool_bytes, bytes);
    });
    one.launch();
    assert_counted(results, 8, 2, 2);
    finish(plan);
}

static __device__ void let_the_next_grid_start(void) {
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
#endif
    dawdle(blockIdx.x % 4 * SIZED(100, 5));
}

static __device__ void wait_for_the_last_grid(void) {
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
    cudaGridDependencySynchronize();
#endif
}

/* It opens before it waits, and starts from the last launch's result. */
__global__ void accumulate(wm_space space, float *result) {
    let_the_next_grid_start();
    WM_ENTER(space);
    auto total = wm_reduction<float>(space, 0, wm_sum(), result, result);
    wait_for_the_last_grid();
    dawdle(SIZED(100, 5));
    wm_reduce_scatter(total, 0, 1);
}

/* It holds its slot while it waits. */
__global__ void stamp_and_wait(wm_space space, unsigned launch, counters *seen) {
    let_the_next_grid_start();
    WM_ENTER(space);
    stamp_array(space, launch, seen);
    wait_for_the_last_grid();
}

static void programmatic_dependent_launches_are_right(void) {
    if (device_attribute(cudaDevAttrComputeCapabilityMajor) < 9)
        test_skip("programmatic dependent launch needs sm_90");
    const unsigned launches = SIZED(20, 4), blocks = SIZED(64, 4);
    cudaStream_t stream = new_stream();
    for (const int options : {0, +WM_REPEATABLE}) {
        wm_plan *plan = plan_for(accumulate, THREADS, {WM_REDUCTION(float, WM_SUM | options, 1)});
        float *result = DEVICE_ARRAY(float, 1);
        const auto chain = [&](cudaStream_t on) {
            for (unsigned i = 0; i < launches; i++)
                launch_by_hand(plan, accumulate, blocks, on, true, result);
        };
        chain(stream);
        assert_ok(wm_plan_check(plan, stream));
        const executables one(1, chain);
        one.launch();
        assert_int_equal(*HOST_COPY(float, result, 1), 2 * launches * blocks * THREADS);
        finish(plan);
    }
    wm_plan *one_slot = plan_for(stamp_and_wait, THREADS, {scratch_of(KiB)}, with_budget(KiB));
    counters *seen = DEVICE_ARRAY(counters, 1);
    for (unsigned i = 0; i < launches; i++)
        launch_by_hand(one_slot, stamp_and_wait, blocks, stream, true, i, seen);
    assert_stamped(seen, launches * blocks);
    finish(one_slot);
    assert_cuda(cudaStreamDestroy(stream));
}

/* A faulty kernel's record looks like that of a launch which is still running. */
__global__ void count_unless(wm_space space, unsigned absent_block, float *result) {
    if (blockIdx.x == absent_block)
        return;
    WM_ENTER(space);
    auto total = wm_reduction<float>(space, 0, wm_sum(), result);
    wm_reduce_scatter(total, 0, 1);
}

static void an_unfinished_reduction_is_not_taken_for_an_overlap(void) {
    for (const size_t budget : {KiB, (size_t)0}) {
        wm_plan *plan =
            plan_for(count_unless, THREADS, {WM_REDUCTION(float, WM_SUM, 1)}, with_budget(budget));
        float *result = DEVICE_ARRAY(float, 1);
        for (int i = 0; i < 20; i++) /* more than the small budget has records */
            launch_by_hand(plan, count_unless, 3, 0, false, 1u, result);
        launch_by_hand(plan, count_unless, 3, 0, false, 3u, result);
        assert_counted(result, 1, 1, 3);
        assert_fails(wm_plan_check(plan, 0), WM_ERROR_MISUSE, "every block must open it");
        launch_by_hand(plan, count_unless, 3, 0, false, 3u, result);
        finish(plan);
    }
}

TEST_MAIN(TEST_SEEDS(executables_of_one_graph_can_run_at_once, 20),
          TEST_SEEDS(executables_may_be_at_different_launches_and_crowd_each_other, 60),
          TEST_SEEDS(too_many_at_once_is_reported_and_spoils_no_later_launch, 20),
          TEST_SEEDS(one_result_for_two_at_once_is_reported, 20),
          TEST_SEEDS(executables_take_turns_with_a_cooperative_launchs_slots, 20),
          TEST(branches_captured_from_one_stream_have_their_own_memory),
          TEST(a_chain_of_captured_launches_shares_its_memory),
          TEST_SEEDS(programmatic_dependent_launches_are_right, 40),
          TEST(an_unfinished_reduction_is_not_taken_for_an_overlap))
