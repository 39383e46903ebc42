/* Many plans, streams, host threads and graphs on one pool. */
#include "../support/space.h"

#include <atomic>
#include <pthread.h>
#include <thread>
#include <unistd.h>

struct worker {
    wm_pool *pool;
    size_t sizes[2];
    unsigned flags, launches, blocks, threads;
    counters *seen = nullptr;
    unsigned number = 0;
    bool failed = false;
};

/* A new plan for every launch, destroyed while its kernel is still to run. */
static void *launch_alternately(void *argument) {
    worker &self = *(worker *)argument;
    const wm_plan_options options = in_pool(self.pool);
    cudaStream_t stream;
    self.failed = cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) != cudaSuccess;
    for (unsigned i = 0; i < self.launches && !self.failed; i++) {
        const size_t bytes = self.sizes[(i + self.number) % 2];
        const wm_array array = with(WM_PER_BLOCK(unsigned, bytes / 4), self.flags);
        wm_plan *plan;
        self.failed =
            wm_plan_create(&plan, WM_KERNEL(stamp), self.threads, &array, 1, &options) ||
            wm_launch(plan, WM_KERNEL(stamp), self.blocks, stream, self.number, self.seen);
        self.failed |= wm_plan_destroy(plan) != WM_OK;
    }
    if (self.failed)
        print_error("%s\n", wm_last_error());
    self.failed |= cudaStreamSynchronize(stream) || cudaStreamDestroy(stream);
    return nullptr;
}

static counters run_workers(worker *workers, unsigned count) {
    pthread_t threads[4];
    counters *seen = DEVICE_ARRAY(counters, 1);
    for (unsigned i = 0; i < count; i++) {
        workers[i].number = i;
        workers[i].seen = seen;
        assert_int_equal(pthread_create(&threads[i], nullptr, launch_alternately, &workers[i]), 0);
    }
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], nullptr);
    for (unsigned i = 0; i < count; i++)
        assert_false(workers[i].failed);
    return assert_stamped(seen, count * workers->launches * workers->blocks);
}

static void host_threads_share_a_growing_pool(void) {
    for (const size_t budget : {(size_t)0, 5 * MiB / 2}) {
        wm_pool *pool;
        assert_ok(wm_pool_create(&pool, budget, nullptr));
        const worker each = {pool,          {64 * KiB, MiB}, WM_GLOBAL,
                             SIZED(200, 3), SIZED(64, 3),    SIZED(128, 8)};
        worker workers[] = {each, each, each, each};
        run_workers(workers, 4);
        assert_ok(wm_pool_destroy(pool));
    }
}

static void host_threads_do_not_race_on_the_shared_limit(void) {
    wm_pool *pool;
    assert_ok(wm_pool_create(&pool, 0, nullptr));
    const size_t limit = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
    const size_t large = limit < 128 * KiB ? limit : 128 * KiB;
    worker workers[] = {{pool, {4 * KiB, 4 * KiB}, WM_SHARED, SIZED(10000, 20), 1, SIZED(256, 8)},
                        {pool, {large, large}, WM_SHARED, SIZED(10000, 20), 1, SIZED(256, 8)}};
    run_workers(workers, 2);
    assert_ok(wm_pool_destroy(pool));
}

/* A thread that has made no CUDA call has no context yet. */
static void a_new_host_thread_can_launch_at_once(void) {
    static wm_plan *plan;
    plan = plan_for(WM_KERNEL(stamp), 32, {scratch_of(KiB)});
    counters *seen = DEVICE_ARRAY(counters, 1);
    const auto launch = [](void *counts) -> void * {
        return wm_launch(plan, WM_KERNEL(stamp), 1, 0, 0, (counters *)counts) == WM_OK ? counts
                                                                                       : nullptr;
    };
    for (int i = 0; i < 2; i++) {
        pthread_t thread;
        void *result;
        assert_int_equal(pthread_create(&thread, nullptr, launch, seen), 0);
        pthread_join(thread, &result);
        assert_non_null(result);
    }
    assert_stamped(seen, 2);
    finish(plan);
}

/* Holds its slot until a block of each other launch holds one too, or it times out. */
template <class Space>
__global__ void await_company(Space space, unsigned launches, unsigned *present, unsigned *met) {
    WM_ENTER(space);
    atomicAdd(present, 1);
    for (int polls = SIZED(5000000, 200000); polls > 0; polls--) {
        if (atomicAdd(present, 0) == launches) {
            atomicAdd(met, 1);
            return;
        }
        dawdle(1);
    }
}

static void kernels_of_different_streams_overlap(void) {
    wm_pool *pool;
    assert_ok(wm_pool_create(&pool, 0, nullptr));
    unsigned *counts = DEVICE_ARRAY(unsigned, 2);
    wm_plan *plans[] = {
        plan_for(WM_KERNEL(await_company), 1, {scratch_of(64 * KiB)}, in_pool(pool)),
        plan_for(WM_KERNEL(await_company), 1, {scratch_of(MiB)}, in_pool(pool))};
    assert_ok(wm_pool_destroy(pool)); /* its plans keep it */
    cudaStream_t streams[] = {new_stream(), new_stream()};
    wm_space spaces[2];
    size_t shared_bytes;
    for (int i = 0; i < 2; i++)
        assert_ok(wm_plan_get_space(plans[i], 1, streams[i], &spaces[i], &shared_bytes));
    for (int i = 0; i < 2; i++)
        LAUNCH_ON(await_company<wm_space>, 1, 1, shared_bytes, streams[i], spaces[i], 2u, counts,
                  counts + 1);
    assert_int_equal(HOST_COPY(unsigned, counts, 2)[1], 2);
    for (int i = 0; i < 2; i++) {
        assert_cuda(cudaStreamDestroy(streams[i]));
        finish(plans[i]);
    }
}

/* Slots of four sizes, and two plans of one size, all over the same few range locks at once. */
static void slots_of_different_sizes_never_overlap(void) {
    const size_t sizes[] = {96 * KiB, 96 * KiB, 200 * KiB + 256, 530 * KiB, 7 * KiB};
    const unsigned blocks = SIZED(500, 5), rounds = SIZED(10, 1), count = 5;
    wm_pool *pool;
    assert_ok(wm_pool_create(&pool, SIZED(24 * MiB, (2 + test_seed() % 3) * 300 * KiB), nullptr));
    counters *seen = DEVICE_ARRAY(counters, 1);
    wm_plan *plans[count];
    cudaStream_t streams[count];
    for (unsigned i = 0; i < count; i++) {
        plans[i] = plan_for(WM_KERNEL(stamp), SIZED(64, 2), {scratch_of(sizes[i])}, in_pool(pool));
        streams[i] = new_stream();
    }
    for (unsigned i = 0; i < rounds * count; i++)
        assert_ok(
            wm_launch(plans[i % count], WM_KERNEL(stamp), blocks, streams[i % count], i, seen));
    assert_stamped(seen, rounds * count * blocks);
    for (unsigned i = 0; i < count; i++) {
        assert_cuda(cudaStreamDestroy(streams[i]));
        finish(plans[i]);
    }
    assert_ok(wm_pool_destroy(pool));
}

/* The pool's very first use is inside the capture. */
static void a_graph_stays_right_while_the_pool_grows(void) {
    const unsigned blocks = SIZED(256, 4), threads = SIZED(128, 8), replays = SIZED(1000, 4);
    wm_pool *pool;
    assert_ok(wm_pool_create(&pool, 0, nullptr));
    counters *seen = DEVICE_ARRAY(counters, 1);
    cudaStream_t stream = new_stream(), other = new_stream();
    cudaGraphExec_t graph = captured(stream, [&] {
        wm_plan *plan = plan_for(WM_KERNEL(stamp), threads, {scratch_of(8 * KiB)}, in_pool(pool));
        assert_ok(wm_launch(plan, WM_KERNEL(stamp), blocks, stream, 1, seen));
        assert_fails(wm_plan_check(plan, stream), WM_ERROR_UNSUPPORTED, "being captured");
        assert_ok(wm_plan_destroy(plan));
    });
    for (const size_t bytes : {16 * KiB, MiB}) {
        wm_plan *plan = plan_for(WM_KERNEL(stamp), threads, {scratch_of(bytes)}, in_pool(pool));
        for (unsigned i = 0; i < replays / 2; i++) {
            assert_cuda(cudaGraphLaunch(graph, other));
            assert_ok(wm_launch(plan, WM_KERNEL(stamp), blocks, stream, 2, seen));
        }
        finish(plan);
    }
    assert_stamped(seen, 2 * replays * blocks);
    assert_cuda(cudaGraphExecDestroy(graph));
    assert_cuda(cudaStreamDestroy(stream));
    assert_cuda(cudaStreamDestroy(other));
    assert_ok(wm_pool_destroy(pool));
}

static void destroying_a_plan_waits_for_its_kernels(void) {
    const unsigned blocks = SIZED(20000, 6);
    counters *seen = DEVICE_ARRAY(counters, 1);
    cudaStream_t stream = new_stream();
    wm_plan *plan = plan_for(WM_KERNEL(stamp), 32, {scratch_of(4 * KiB)}, with_budget(64 * KiB));
    assert_ok(wm_launch(plan, WM_KERNEL(stamp), blocks, stream, 0, seen));
    assert_ok(wm_plan_destroy(plan));
    assert_stamped(seen, blocks);
    assert_cuda(cudaStreamDestroy(stream));
}

static void a_pool_can_come_and_go_during_another_capture(void) {
    counters *seen = DEVICE_ARRAY(counters, 1);
    cudaStream_t capturing = new_stream(), other = new_stream();
    wm_plan *kept = plan_for(WM_KERNEL(stamp), 32, {scratch_of(KiB)});
    cudaGraphExec_t graph = captured(capturing, [&] {
        wm_plan *brief = plan_for(WM_KERNEL(stamp), 32, {scratch_of(KiB)});
        assert_ok(wm_launch(brief, WM_KERNEL(stamp), 2, other, 1, seen));
        assert_ok(wm_plan_check(brief, other));
        assert_ok(wm_plan_destroy(brief));
        assert_ok(wm_launch(kept, WM_KERNEL(stamp), 3, capturing, 2, seen));
    });
    assert_cuda(cudaGraphLaunch(graph, capturing));
    assert_stamped(seen, 5);
    assert_cuda(cudaGraphExecDestroy(graph));
    assert_cuda(cudaStreamDestroy(capturing));
    assert_cuda(cudaStreamDestroy(other));
    finish(kept);
}

static wm_pool *pool_in(void *memory, size_t bytes) {
    wm_pool_options options = WM_POOL_OPTIONS_INIT;
    options.memory = memory;
    wm_pool *pool;
    assert_ok(wm_pool_create(&pool, bytes, &options));
    return pool;
}

static void scratch_can_be_the_callers_memory(void) {
    const size_t words = 3 * KiB / 4, margin = 64;
    unsigned *memory = DEVICE_ARRAY(unsigned, margin + words + margin);
    wm_pool *pool = pool_in(memory + margin, words * 4 + 100);
    wm_plan *plan = plan_for(WM_KERNEL(stamp), 32, {scratch_of(KiB)}, in_pool(pool));
    assert_int_equal(info_of(plan, 20).slot_count, 3);
    counters *seen = DEVICE_ARRAY(counters, 1);
    assert_ok(wm_launch(plan, WM_KERNEL(stamp), 3, 0, 1, seen));
    assert_stamped(seen, 3);
    finish(plan);
    assert_ok(wm_pool_destroy(pool));
    const unsigned *after = HOST_COPY(unsigned, memory, margin + words + margin);
    for (size_t i = 0; i < margin + words + margin; i++)
        assert_int_equal(after[i] >> 20, i >= margin && i < margin + words);

    wm_pool_options options = WM_POOL_OPTIONS_INIT;
    options.memory = memory + 1;
    assert_fails(wm_pool_create(&pool, KiB, &options), WM_ERROR_ARGUMENT, "aligned to 256");
    options.memory = memory;
    assert_fails(wm_pool_create(&pool, 0, &options), WM_ERROR_ARGUMENT, "size of the memory");
    alignas(256) static char on_the_host[KiB];
    options.memory = on_the_host;
    assert_fails(wm_pool_create(&pool, KiB, &options), WM_ERROR_ARGUMENT,
                 "not memory of the current device");
}

/* Adds the number of blocks to `count`, by way of memory of the launch's own. */
template <class Space>
__global__ void count_blocks(Space space, float *count) {
    WM_ENTER(space);
    auto blocks = wm_reduction<float>(space, 0, wm_sum(), count, count);
    dawdle(5);
    wm_reduce_scatter(blocks, 0, 1);
}

/* A reduction whose grid records and partial results take `bytes`. */
static wm_array per_launch(size_t bytes) {
    const size_t records = sizeof(wmi_grid_record) * WM_MAX_ARRAYS;
    return WM_REDUCTION(float, WM_SUM | WM_REPEATABLE, (bytes - records) / WMI_EXACT_CELL_BYTES(4));
}

static void a_launchs_own_memory_is_private_and_zero(void) {
    const unsigned blocks = SIZED(3000, 6), rounds = SIZED(100, 3);
    char *memory = DEVICE_ARRAY(char, 2 * KiB);
    assert_cuda(cudaMemset(memory, 0x77, 2 * KiB));
    assert_cuda(cudaDeviceSynchronize());
    wm_pool *pools[] = {pool_in(memory, 2 * KiB), nullptr, nullptr};
    assert_ok(wm_pool_create(&pools[1], 2 * KiB, nullptr)); /* so that two streams take turns */
    assert_ok(wm_pool_create(&pools[2], 0, nullptr));
    cudaStream_t streams[] = {new_stream(), new_stream(), new_stream()};
    for (wm_pool *pool : pools) {
        wm_plan *plan = plan_for(WM_KERNEL(count_blocks), 1, {per_launch(KiB)}, in_pool(pool));
        float *counts[] = {DEVICE_ARRAY(float, 8), DEVICE_ARRAY(float, 8), DEVICE_ARRAY(float, 8)};
        const auto launch = [&](cudaStream_t stream, float *count) {
            assert_ok(wm_launch(plan, WM_KERNEL(count_blocks), blocks, stream, count));
        };
        launch(streams[0], counts[0]);
        cudaGraphExec_t graph = captured(
            streams[0], [&] { launch(streams[0], counts[2]), launch(streams[0], counts[2]); });
        for (unsigned round = 0; round < rounds; round++) {
            assert_cuda(cudaGraphLaunch(graph, streams[2]));
            launch(streams[0], counts[0]);
            launch(streams[1], counts[1]);
        }
        assert_int_equal(*HOST_COPY(float, counts[0], 1), (1 + rounds) * blocks);
        assert_int_equal(*HOST_COPY(float, counts[1], 1), rounds * blocks);
        assert_int_equal(*HOST_COPY(float, counts[2], 1), 2 * rounds * blocks);
        assert_in_range(info_of(plan).pool_bytes, 2 * KiB, pool == pools[2] ? 256 * KiB : 2 * KiB);
        assert_cuda(cudaGraphExecDestroy(graph));
        finish(plan);
        assert_ok(wm_pool_destroy(pool));
    }
    for (cudaStream_t stream : streams)
        assert_cuda(cudaStreamDestroy(stream));
}

static void a_launchs_own_memory_counts_against_the_budget(void) {
    wm_pool *pool;
    assert_ok(wm_pool_create(&pool, 8 * KiB, nullptr));
    float *count = DEVICE_ARRAY(float, 100);
    for (size_t bytes = KiB; bytes <= 8 * KiB; bytes += KiB) {
        wm_plan *plan = plan_for(WM_KERNEL(count_blocks), 1, {per_launch(bytes)}, in_pool(pool));
        assert_ok(wm_launch(plan, WM_KERNEL(count_blocks), 4, 0, count));
        assert_in_range(info_of(plan).pool_bytes, bytes, 8 * KiB);
        assert_ok(wm_plan_destroy(plan));
    }
    assert_int_equal(*HOST_COPY(float, count, 1), 8 * 4);

    /* Slots can have the room back, and then keep it. */
    wm_plan *leasing = plan_for(WM_KERNEL(stamp), 32, {scratch_of(8 * KiB)}, in_pool(pool));
    counters *seen = DEVICE_ARRAY(counters, 1);
    assert_ok(wm_launch(leasing, WM_KERNEL(stamp), 2, 0, 0, seen));
    assert_stamped(seen, 2);
    finish(leasing);
    wm_plan *plan = plan_for(WM_KERNEL(count_blocks), 1, {per_launch(KiB)}, in_pool(pool));
    assert_fails(wm_launch(plan, WM_KERNEL(count_blocks), 4, 0, count), WM_ERROR_NO_MEMORY,
                 "needs 1,024 bytes to itself");
    finish(plan);
    assert_ok(wm_pool_destroy(pool));
}

/* Launches count_blocks with `own` bytes to itself and slots of `slot`, and checks the count. */
static void count_in(wm_pool *pool, size_t own, size_t slot, unsigned blocks) {
    wm_plan *plan =
        plan_for(WM_KERNEL(count_blocks), 1, {per_launch(own), scratch_of(slot)}, in_pool(pool));
    float *count = DEVICE_ARRAY(float, own / WMI_EXACT_CELL_BYTES(4));
    assert_ok(wm_launch(plan, WM_KERNEL(count_blocks), blocks, 0, count));
    assert_int_equal(*HOST_COPY(float, count, 1), blocks);
    assert_in_range(info_of(plan).pool_bytes, own, info_of(plan).budget);
    finish(plan);
}

static void an_earlier_launchs_own_memory_gives_way_to_a_slot(void) {
    wm_pool *pool;
    assert_ok(wm_pool_create(&pool, 32 * KiB, nullptr));
    count_in(pool, 24 * KiB, 0, 2);
    count_in(pool, KiB, 16 * KiB, 2);
    assert_ok(wm_pool_destroy(pool));
}

static void slots_leave_room_for_a_small_reduction(void) {
    wm_pool *pool;
    assert_ok(wm_pool_create(&pool, MiB, nullptr));
    wm_plan *leasing = plan_for(WM_KERNEL(stamp), 1, {scratch_of(256 * KiB)}, in_pool(pool));
    counters *seen = DEVICE_ARRAY(counters, 1);
    assert_ok(wm_launch(leasing, WM_KERNEL(stamp), 8, 0, 0, seen));
    assert_stamped(seen, 8);
    finish(leasing);
    count_in(pool, 2 * KiB, 0, 2);
    assert_ok(wm_pool_destroy(pool));
}

/* Keeps its stream, and so the launch's own memory, busy until it is told to go. */
static void CUDART_CB hold_stream(void *go) {
    for (int patience = 5000; patience > 0 && *(std::atomic<int> *)go == 0; patience--)
        usleep(1000);
    *(std::atomic<int> *)go += 1;
}

/* The budget holds one area, so the second thread's launch has to wait until it can evict that. */
static void a_launch_that_waits_holds_up_no_other_thread(void) {
    wm_pool *pool;
    assert_ok(wm_pool_create(&pool, 4 * KiB, nullptr));
    wm_plan *leasing = plan_for(WM_KERNEL(stamp), 1, {scratch_of(256)}, in_pool(pool));
    wm_plan *small = plan_for(WM_KERNEL(count_blocks), 1, {per_launch(2 * KiB)}, in_pool(pool));
    wm_plan *large = plan_for(WM_KERNEL(count_blocks), 1, {per_launch(3 * KiB)}, in_pool(pool));
    float *count = DEVICE_ARRAY(float, 100);
    counters *seen = DEVICE_ARRAY(counters, 1);
    cudaStream_t held = new_stream(), other = new_stream();
    assert_ok(wm_launch(leasing, WM_KERNEL(stamp), 1, other, 0, seen));
    assert_ok(wm_launch(small, WM_KERNEL(count_blocks), 1, held, count));

    std::atomic<int> go(0);
    assert_cuda(cudaLaunchHostFunc(held, hold_stream, &go));
    assert_ok(wm_launch(small, WM_KERNEL(count_blocks), 1, held, count));
    wm_status status;
    std::thread waiting(
        [&] { status = wm_launch(large, WM_KERNEL(count_blocks), 1, held, count); });
    usleep(50000);
    assert_ok(wm_launch(leasing, WM_KERNEL(stamp), 1, other, 0, seen));
    const int gave_up = go++;
    waiting.join();
    assert_int_equal(gave_up, 0);
    assert_ok(status);
    assert_int_equal(*HOST_COPY(float, count, 1), 3);
    for (wm_plan *plan : {leasing, small, large})
        finish(plan);
    assert_ok(wm_pool_destroy(pool));
    assert_cuda(cudaStreamDestroy(held));
    assert_cuda(cudaStreamDestroy(other));
}

/* Each launch has to evict another thread's area, or wait for it. */
static void host_threads_share_a_budget_that_holds_one_area(void) {
    const unsigned launches = SIZED(200, 6);
    wm_pool *pool;
    assert_ok(wm_pool_create(&pool, 4 * KiB, nullptr));
    float *counts = DEVICE_ARRAY(float, 300);
    std::thread threads[3];
    std::atomic<int> failures(0);
    for (size_t i = 0; i < 3; i++) {
        wm_plan *plan = plan_for(WM_KERNEL(count_blocks), 1,
                                 {per_launch(2 * KiB + 512 * i), scratch_of(256)}, in_pool(pool));
        threads[i] = std::thread([=, &failures, stream = new_stream()] {
            for (unsigned k = 0; k < launches; k++)
                failures += wm_launch(plan, WM_KERNEL(count_blocks), 2, stream, counts + 100 * i);
            failures += wm_plan_check(plan, stream) + wm_plan_destroy(plan);
            failures += cudaStreamDestroy(stream);
        });
    }
    for (std::thread &thread : threads)
        thread.join();
    assert_int_equal(failures, 0);
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(*HOST_COPY(float, counts + 100 * i, 1), 2 * launches);
    assert_ok(wm_pool_destroy(pool));
}

TEST_MAIN(TEST_ONCE(a_launch_that_waits_holds_up_no_other_thread),
          TEST_SEEDS(host_threads_share_a_budget_that_holds_one_area, 20),
          TEST(host_threads_share_a_growing_pool),
          TEST_ONCE(host_threads_do_not_race_on_the_shared_limit),
          TEST_ONCE(a_new_host_thread_can_launch_at_once),
          TEST(kernels_of_different_streams_overlap),
          TEST_SEEDS(slots_of_different_sizes_never_overlap, 150),
          TEST(a_graph_stays_right_while_the_pool_grows),
          TEST(a_pool_can_come_and_go_during_another_capture),
          TEST(destroying_a_plan_waits_for_its_kernels), TEST(scratch_can_be_the_callers_memory),
          TEST_SEEDS(a_launchs_own_memory_is_private_and_zero, 10),
          TEST(a_launchs_own_memory_counts_against_the_budget),
          TEST_ONCE(an_earlier_launchs_own_memory_gives_way_to_a_slot),
          TEST_ONCE(slots_leave_room_for_a_small_reduction))
