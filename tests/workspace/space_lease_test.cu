/* One plan's leases: what they cost, who waits, and that each ends however its threads leave. */
#include "../support/space.h"

static void scratch_follows_the_grid_up_to_residency(void) {
    const size_t slot = 255 * KiB;
    wm_plan *plan = plan_for(WM_KERNEL(stamp), 32, {WM_PER_BLOCK(unsigned, slot / 4)});
    const size_t resident = info_of(plan).resident_blocks;
    assert_int_equal(info_of(plan, 1000000).pool_bytes, 0);
    const unsigned grids[] = {1, SIZED(1000, 10), SIZED(1000000, 140)};
    for (const unsigned grid : grids) {
        const size_t promised = info_of(plan, grid).scratch_bytes;
        assert_int_equal(promised, (grid < resident ? grid : resident) * slot);
        counters *seen = DEVICE_ARRAY(counters, 1);
        assert_ok(wm_launch(plan, WM_KERNEL(stamp), grid, 0, 0, seen));
        assert_stamped(seen, grid);
        assert_int_equal(info_of(plan).pool_bytes, promised);
    }
    assert_int_equal(info_of(plan, 1000000).scratch_bytes, resident * slot);
    finish(plan);
}

/* Each thread fills an array and adds it up backwards. */
template <class Space>
__global__ void __launch_bounds__(1024) sum_own_array(Space space, unsigned long long *total) {
    WM_ENTER(space);
    auto own = wm_thread_array<int>(space, 0);
    for (unsigned i = 0; i < own.size(); i++)
        own[i] = (int)(i + threadIdx.x + blockIdx.x);
    dawdle(1);
    unsigned long long sum = 0;
    for (size_t i = own.size(); i-- > 0;)
        sum += own[i];
    atomicAdd(total, sum);
}

static void assert_sums(wm_plan *plan, size_t blocks, size_t threads, size_t n) {
    auto *total = DEVICE_ARRAY(unsigned long long, 1);
    assert_ok(wm_launch(plan, WM_KERNEL(sum_own_array), (unsigned)blocks, 0, total));
    assert_int_equal(*HOST_COPY(unsigned long long, total, 1),
                     blocks * threads * n * (n - 1 + threads - 1 + blocks - 1) / 2);
}

static void a_budget_changes_the_slots_and_not_the_answer(void) {
    const unsigned blocks = SIZED(1024, 12), threads = SIZED(1024, 64), n = SIZED(8640, 1024);
    const size_t slot = (size_t)threads * n * sizeof(int);
    const wm_array array = WM_PER_THREAD(int, n);
    for (const size_t budget : {(size_t)0, SIZED(2 * GiB, 900 * KiB), slot}) {
        wm_plan *plan = plan_for(WM_KERNEL(sum_own_array), threads, {array}, with_budget(budget));
        const wm_plan_info info = info_of(plan, blocks);
        assert_int_equal(info.slot_bytes, slot);
        assert_in_range(info.slot_count, 1, info.resident_blocks);
        if (budget)
            assert_int_equal(info.slot_count, budget / slot);
        assert_sums(plan, budget == slot ? 3 : blocks, threads, n);
        assert_true(info_of(plan).pool_bytes <= info.budget);
        finish(plan);
    }
    wm_plan *plan;
    for (const size_t budget : {SIZED(16 * MiB, KiB), slot - 1}) {
        const wm_plan_options options = with_budget(budget);
        assert_fails(wm_plan_create(&plan, WM_KERNEL(sum_own_array), threads, &array, 1, &options),
                     WM_ERROR_NO_MEMORY,
                     SIZED("at least 35,389,440 bytes", "at least 262,144 bytes"));
        assert_null(plan);
    }
}

static void a_long_private_array_costs_only_what_runs(void) {
    const size_t n = SIZED(65536, 4096), budget = SIZED(GiB, 2 * MiB);
    const unsigned blocks = SIZED(4096, 6), threads = SIZED(128, 32);
    wm_plan *lone = plan_for(WM_KERNEL(sum_own_array), 1, {with(WM_PER_THREAD(int, n), WM_GLOBAL)});
    assert_sums(lone, 1, 1, n);
    assert_int_equal(info_of(lone).pool_bytes, n * sizeof(int));
    finish(lone);
    wm_plan *many =
        plan_for(WM_KERNEL(sum_own_array), threads, {WM_PER_THREAD(int, n)}, with_budget(budget));
    assert_sums(many, blocks, threads, n);
    assert_int_equal(info_of(many).pool_bytes, budget);
    finish(many);
}

/* Block 0 keeps the only slot until all that do not ask have finished. That could never end if they
 * took one too. The grid is small enough to be resident at once. */
template <class Space>
__global__ void outwait_the_others(Space space, unsigned *finished) {
    WM_ENTER(space);
    if (blockIdx.x == 0)
        wm_demand(space);
    if (threadIdx.x != 0)
        return;
    atomicAdd(finished, 1);
    while (blockIdx.x == 0 && atomicAdd(finished, 0) < gridDim.x)
        dawdle(1);
}

static __device__ void demand_through_a_copy(wm_space space) {
    wm_demand(space);
}

template <class Space>
__global__ void rarely_large(Space space, unsigned one_in, counters *seen) {
    WM_ENTER(space);
    wm_block_array<char>(space, 1)[threadIdx.x] = 1;
    if (blockIdx.x % one_in != 0)
        return;
    if (blockIdx.x / one_in % 2)
        demand_through_a_copy(space);
    wm_demand(space);
    wm_demand(space);
    stamp_array(space, 0, seen);
}

static void only_blocks_that_ask_take_a_slot(void) {
    const size_t slot = SIZED(32 * MiB, 4 * KiB), slots = SIZED(16, 2);
    const unsigned blocks = SIZED(10000, 40), one_in = SIZED(100, 4);
    const wm_array large = with(WM_PER_BLOCK(unsigned, slot / 4), WM_ON_DEMAND);
    for (const unsigned small_flags : {0, (int)WM_GLOBAL}) {
        wm_plan *plan = plan_for(WM_KERNEL(rarely_large), SIZED(128, 40),
                                 {large, with(WM_PER_BLOCK(char, KiB), small_flags)},
                                 with_budget(slots * slot));
        counters *seen = DEVICE_ARRAY(counters, 1);
        assert_ok(wm_launch(plan, WM_KERNEL(rarely_large), blocks, 0, one_in, seen));
        assert_in_range(assert_stamped(seen, blocks / one_in).most_running, 1, slots);
        assert_true(info_of(plan).pool_bytes <= slots * slot);
        finish(plan);
    }
    wm_plan *plan = plan_for(WM_KERNEL(outwait_the_others), 32, {large}, with_budget(slot));
    unsigned *finished = DEVICE_ARRAY(unsigned, 1);
    assert_ok(wm_launch(plan, WM_KERNEL(outwait_the_others), 8, 0, finished));
    assert_int_equal(*HOST_COPY(unsigned, finished, 1), 8);
    finish(plan);
}

/* The last thread counts, without atomics, long after half of its block has returned. */
template <class Space>
__global__ void count_by_slot(Space space, unsigned *counters) {
    WM_ENTER(space);
    if (threadIdx.x % 2 == 0)
        return;
    __syncthreads();
    if (threadIdx.x == blockDim.x - 1) {
        const unsigned before = counters[wm_slot(space)];
        dawdle(SIZED(1, 30));
        counters[wm_slot(space)] = before + 1;
    }
}

static void assert_counts_by_slot(wm_plan *plan, unsigned blocks, size_t slots, int streams) {
    assert_int_equal(info_of(plan, blocks).slot_count, slots);
    unsigned *counters = DEVICE_ARRAY(unsigned, slots + 1), sum = 0;
    for (int i = 0; i < streams; i++) {
        cudaStream_t stream = new_stream();
        assert_ok(wm_launch(plan, WM_KERNEL(count_by_slot), blocks, stream, counters));
        assert_cuda(cudaStreamDestroy(stream));
    }
    const unsigned *counts = HOST_COPY(unsigned, counters, slots + 1);
    for (size_t slot = 0; slot < slots; slot++)
        sum += counts[slot];
    assert_int_equal(sum, blocks * streams);
    assert_int_equal(counts[slots], 0);
    finish(plan);
}

static void reused_slots_lose_no_count(void) {
    const size_t slots = SIZED(64, 1 + test_seed() % 7);
    wm_plan *plan =
        plan_for(WM_KERNEL(count_by_slot), 64, {scratch_of(256)}, with_budget(slots * 256));
    assert_counts_by_slot(plan, SIZED(1000000, 24), slots, 1);
}

static void slot_numbers_need_no_scratch_and_hold_across_streams(void) {
    wm_plan_options options = WM_PLAN_OPTIONS_INIT;
    options.slot_numbers = 1;
    wm_plan *plan = plan_for(WM_KERNEL(count_by_slot), 64, {WM_PER_BLOCK(int, 12000)}, options);
    assert_int_equal(info_of(plan, 1000).scratch_bytes, 0);
    const size_t resident = info_of(plan).resident_blocks;
    assert_counts_by_slot(plan, SIZED(200000, (unsigned)resident + 14), resident, 2);
    plan = plan_for(WM_KERNEL(count_by_slot), 64, {scratch_of(KiB)}, options);
    assert_counts_by_slot(plan, 5, 5, 3);
}

static __host__ __device__ bool leaves(unsigned pattern, unsigned thread, unsigned block) {
    switch (pattern) {
    case 0:
        return false;
    case 1:
        return thread < 33; /* thread 0, and a whole warp */
    case 2:
        return thread != 70;
    case 3:
        return true;
    default:
        return (thread * 2654435761u + block * 40503u) >> 16 & 1;
    }
}

/* Some threads return above the entry and some below, by patterns that differ from block to block.
 * Those that stay find zeros, dirty them, and meet at the user's own barriers, twice over. */
template <class Space>
__global__ void leave_anywhere(Space space, counters *seen) {
    const unsigned thread = threadIdx.x + blockDim.x * threadIdx.y;
    if (leaves(blockIdx.x % 5, thread, blockIdx.x))
        return;
    for (unsigned round = 0; round < 2; round++) {
        WM_ENTER(space);
        auto words = wm_block_array<unsigned>(space, 0);
        if (round == 1 && leaves(blockIdx.x / 5 % 5, thread, ~blockIdx.x))
            return;
        unsigned wrong = 0;
        for (unsigned i = 0; i < words.size(); i++)
            wrong += words[i] != 0;
        __syncthreads();
        for (unsigned i = thread % 8; i < words.size(); i += 8)
            atomicExch(&words[i], blockIdx.x + 1);
        dawdle(thread % 4);
        __syncthreads();
        wrong += words[thread % 8] != blockIdx.x + 1;
        atomicAdd(&seen->wrong, wrong);
    }
    atomicAdd(&seen->blocks, 1);
}

static void threads_may_return_above_and_below_the_entry(void) {
    const dim3 block(25, 3);
    const unsigned blocks = SIZED(20000, 25);
    unsigned stayers = 0;
    for (unsigned b = 0; b < blocks; b++)
        for (unsigned t = 0; t < block.x * block.y; t++)
            stayers += !leaves(b % 5, t, b) && !leaves(b / 5 % 5, t, ~b);
    for (const unsigned flags : {0, (int)WM_GLOBAL}) {
        const wm_array words = with(WM_PER_BLOCK(unsigned, SIZED(333, 21)), WM_ZEROED | flags);
        wm_plan *plan =
            plan_for(WM_KERNEL(leave_anywhere), block, {words}, with_budget(SIZED(100 * KiB, 512)));
        counters *seen = DEVICE_ARRAY(counters, 1);
        assert_ok(wm_launch(plan, WM_KERNEL(leave_anywhere), blocks, 0, seen));
        assert_stamped(seen, stayers);
        finish(plan);
    }
}

/* Only part of each block ever comes into the scope; the rest go round it, and do other work. */
template <class Space>
__global__ void enter_in_a_branch(Space space, unsigned inside, unsigned *out) {
    unsigned value = 1;
    if (threadIdx.x >= blockDim.x - inside) {
        WM_ENTER(space);
        auto own = wm_thread_array<unsigned>(space, 0);
        own[0] = blockIdx.x;
        dawdle(2);
        value += own[0] == blockIdx.x;
    }
    atomicAdd(out, value);
}

static void threads_may_go_round_the_scope(void) {
    const unsigned blocks = SIZED(5000, 8), threads = 64, inside = 45;
    wm_plan *plan = plan_for(WM_KERNEL(enter_in_a_branch), threads,
                             {with(WM_PER_THREAD(unsigned, 1), WM_GLOBAL)}, with_budget(768));
    unsigned *out = DEVICE_ARRAY(unsigned, 1);
    assert_ok(wm_launch(plan, WM_KERNEL(enter_in_a_branch), blocks, 0, inside, out));
    assert_int_equal(*HOST_COPY(unsigned, out, 1), blocks * (threads + inside));
    finish(plan);
}

/* Every block holds its slot until all have arrived, as in a grid-wide barrier. */
template <class Space>
__global__ void meet_while_holding(Space space, unsigned launch, unsigned *arrived,
                                   counters *seen) {
    WM_ENTER(space);
    if (threadIdx.x == 0) {
        atomicAdd(arrived, 1);
        while (atomicAdd(arrived, 0) < gridDim.x) /* Ends: the launch is cooperative. */
            dawdle(1);
    }
    __syncthreads();
    stamp_array(space, launch, seen);
}

static void blocks_that_wait_for_each_other_never_wait_for_slots(void) {
    const unsigned blocks = SIZED(200, 5);
    wm_plan_options options = with_budget(blocks * KiB);
    options.cooperative = 1;
    wm_plan *plan = plan_for(WM_KERNEL(meet_while_holding), 32, {scratch_of(KiB)}, options);
    unsigned *arrived = DEVICE_ARRAY(unsigned, 2);
    counters *seen = DEVICE_ARRAY(counters, 1);
    cudaStream_t streams[] = {new_stream(), new_stream()};
    for (unsigned i = 0; i < 2; i++)
        assert_ok(wm_launch(plan, WM_KERNEL(meet_while_holding), blocks, streams[i], i, arrived + i,
                            seen));
    assert_stamped(seen, 2 * blocks);
    assert_fails(wm_launch(plan, WM_KERNEL(meet_while_holding), blocks + 1, 0, 0, arrived, seen),
                 WM_ERROR_NO_MEMORY, "could deadlock");
    assert_fails(wm_launch(plan, WM_KERNEL(meet_while_holding), 100000, 0, 0, arrived, seen),
                 WM_ERROR_ARGUMENT, "needs all 100,000 blocks resident");
    for (cudaStream_t stream : streams)
        assert_cuda(cudaStreamDestroy(stream));
    finish(plan);

    /* The same kernel, launched cooperatively behind its plan's back. */
    plan = plan_for(WM_KERNEL(meet_while_holding), 32, {scratch_of(KiB)}, with_budget(KiB));
    wm_space space;
    size_t shared_bytes;
    unsigned launch = 0;
    assert_ok(wm_plan_get_space(plan, blocks, 0, &space, &shared_bytes));
    void *arguments[] = {&space, &launch, &arrived, &seen};
    assert_cuda(cudaLaunchCooperativeKernel((const void *)meet_while_holding<wm_space>, blocks, 32,
                                            arguments, shared_bytes, 0));
    assert_fails(wm_plan_check(plan, 0), WM_ERROR_MISUSE, "set `cooperative`");
    finish(plan);
}

/* CUDA's sign of a cooperative launch stays set on its stream. */
static void a_cooperative_launch_spoils_no_later_lease(void) {
    const unsigned blocks = 4, more_than_are_resident = SIZED(20000, 300);
    wm_plan_options options = WM_PLAN_OPTIONS_INIT;
    options.cooperative = 1;
    wm_plan *cooperative = plan_for(WM_KERNEL(stamp), 32, {scratch_of(KiB)}, options);
    wm_plan *ample = plan_for(WM_KERNEL(stamp), 32, {scratch_of(KiB)});
    wm_plan *one_slot = plan_for(WM_KERNEL(stamp), 32, {scratch_of(KiB)}, with_budget(KiB));
    counters *seen = DEVICE_ARRAY(counters, 1);
    for (wm_plan *plan : {cooperative, ample, one_slot})
        assert_ok(wm_launch(plan, WM_KERNEL(stamp), blocks, 0, 0, seen));
    for (const unsigned grid : {blocks, more_than_are_resident}) {
        wm_space space;
        size_t shared_bytes;
        assert_ok(wm_plan_get_space(ample, grid, 0, &space, &shared_bytes));
        LAUNCH_ON(stamp<wm_space>, grid, 32, shared_bytes, 0, space, 0u, seen);
    }
    for (wm_plan *plan : {cooperative, ample, one_slot})
        finish(plan);
    assert_stamped(seen, 4 * blocks + more_than_are_resident);
}

static void clusters_get_a_slot_for_every_block(void) {
    if (device_attribute(cudaDevAttrComputeCapabilityMajor) < 9)
        test_skip("the device has no clusters");
    const unsigned blocks = SIZED(10000, 6);
    wm_plan_options options = with_budget(blocks * KiB);
    options.cluster[0] = 2;
    wm_plan *plan = plan_for(WM_KERNEL(stamp), 32, {scratch_of(KiB)}, options);
    counters *seen = DEVICE_ARRAY(counters, 1);
    assert_ok(wm_launch(plan, WM_KERNEL(stamp), blocks, 0, 0, seen));
    assert_stamped(seen, blocks);
    assert_fails(wm_launch(plan, WM_KERNEL(stamp), blocks + 2, 0, 0, seen), WM_ERROR_NO_MEMORY,
                 "could deadlock");
    wm_space space;
    size_t shared_bytes;
    assert_ok(wm_plan_get_space(plan, 2, 0, &space, &shared_bytes));
    LAUNCH_ON(stamp<wm_space>, 4, 32, shared_bytes, 0, space, 0u, seen);
    assert_fails(wm_plan_check(plan, 0), WM_ERROR_MISUSE,
                 "4 blocks, but the handle was made for 2");
    finish(plan);

    plan = plan_for(WM_KERNEL(stamp), 32, {scratch_of(KiB)});
    assert_ok(wm_plan_get_space(plan, 2, 0, &space, &shared_bytes));
    cudaLaunchAttribute pairs = {};
    pairs.id = cudaLaunchAttributeClusterDimension;
    pairs.val.clusterDim = {2, 1, 1};
    const cudaLaunchConfig_t unannounced = {2, 32, shared_bytes, 0, &pairs, 1};
    assert_cuda(cudaLaunchKernelEx(&unannounced, stamp<wm_space>, space, 0u, seen));
    assert_fails(wm_plan_check(plan, 0), WM_ERROR_MISUSE, "or in clusters");
    finish(plan);
}

TEST_MAIN(TEST_ONCE(a_cooperative_launch_spoils_no_later_lease),
          TEST_ONCE(scratch_follows_the_grid_up_to_residency),
          TEST_ONCE(a_budget_changes_the_slots_and_not_the_answer),
          TEST_ONCE(a_long_private_array_costs_only_what_runs),
          TEST_SEEDS(only_blocks_that_ask_take_a_slot, 5),
          TEST_SEEDS(reused_slots_lose_no_count, 28),
          TEST_SEEDS(slot_numbers_need_no_scratch_and_hold_across_streams, 5),
          TEST_SEEDS(threads_may_return_above_and_below_the_entry, 10),
          TEST_SEEDS(threads_may_go_round_the_scope, 5),
          TEST_SEEDS(blocks_that_wait_for_each_other_never_wait_for_slots, 5),
          TEST(clusters_get_a_slot_for_every_block))
