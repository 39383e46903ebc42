/* What a plan puts where, and that kernels find it there. */
#include "../support/space_layouts.h"

#include <string>

/* The simulator cannot see a kernel's __shared__ variables, so it is told. */
template <class Instances>
static Instances with_static_shared(Instances kernel, [[maybe_unused]] size_t bytes) {
#ifdef WM_SIMULATOR
    sim_set_static_shared((const void *)kernel.general, bytes);
    sim_set_static_shared((const void *)kernel.on_chip, bytes);
#endif
    return kernel;
}

static size_t device_limit(void) {
    return device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
}

template <class Space, class T>
__global__ void three_patterns(Space space, unsigned *wrong) {
    __shared__ int fixed[16];
    WM_ENTER(space);
    int *first = wm_block_array<int>(space, 0);
    auto second = wm_block_array<T>(space, 1);
    const int n = (int)second.size();
    for (int i = (int)threadIdx.x; i < n; i += 16) {
        first[i] = i;
        second[i] = (T)-i - (T)0.5;
    }
    fixed[threadIdx.x] = 7777;
    __syncthreads();
    for (int i = 0; i < n; i++)
        if (first[i] != i || second[i] != (T)-i - (T)0.5 || fixed[i % 16] != 7777)
            atomicAdd(wrong, 1);
}

static void typed_arrays_are_disjoint(void) {
    unsigned *wrong = DEVICE_ARRAY(unsigned, 1);
    for (const int n : {1, 33, 1000}) {
        wm_plan *floats = plan_for(WM_KERNEL(three_patterns, float), 16,
                                   {WM_PER_BLOCK(int, n), WM_PER_BLOCK(float, n)});
        wm_plan *doubles = plan_for(WM_KERNEL(three_patterns, double), 16,
                                    {WM_PER_BLOCK(int, n), WM_PER_BLOCK(double, n)});
        assert_ok(wm_launch(floats, WM_KERNEL(three_patterns, float), 2, 0, wrong));
        assert_ok(wm_launch(doubles, WM_KERNEL(three_patterns, double), 2, 0, wrong));
        assert_int_equal(placement_of(doubles, 1).offset % sizeof(double), 0);
        finish(floats);
        finish(doubles);
    }
    assert_int_equal(*HOST_COPY(unsigned, wrong, 1), 0);
}

template <class Space, int StaticBytes>
__global__ void stamp_beside_static(Space space, counters *seen) {
    WM_ENTER(space);
    if constexpr (StaticBytes > 0) {
        __shared__ volatile char fixed[StaticBytes];
        if (threadIdx.x == 0)
            fixed[StaticBytes - 1] = 1;
        stamp_array(space, 0, seen);
        atomicAdd(&seen->wrong, fixed[StaticBytes - 1] != 1);
    } else {
        stamp_array(space, 0, seen);
    }
}

template <int StaticBytes>
static void assert_runs(wm_array array, bool shared) {
    const auto kernel =
        with_static_shared(WM_KERNEL(stamp_beside_static, StaticBytes), StaticBytes);
    wm_plan *plan = plan_for(kernel, 128, {array});
    assert_int_equal(placement_of(plan, 0).shared, shared);
    counters *seen = DEVICE_ARRAY(counters, 1);
    assert_ok(wm_launch(plan, kernel, 2, 0, seen));
    assert_stamped(seen, 2);
    finish(plan);
}

static void only_totals_beyond_the_device_limit_spill(void) {
    for (const size_t bytes : {49148ul, 49152ul, 49156ul, 98304ul, device_limit()}) {
        const wm_array array = WM_PER_BLOCK(unsigned, bytes / 4);
        assert_runs<0>(array, bytes <= device_limit());
        assert_runs<4>(array, bytes + 4 <= device_limit());
        assert_runs<1024>(array, bytes + 1024 <= device_limit());
    }
}

static std::string grouped(size_t number) {
    std::string digits = std::to_string(number);
    return digits.insert(digits.size() - 3, ",");
}

static void a_refusal_gives_a_limit_that_works(void) {
    const auto kernel = with_static_shared(WM_KERNEL(stamp_beside_static, 1024), 1024);
    const wm_array large = with(WM_PER_BLOCK(unsigned, (device_limit() - 256) / 4), WM_SHARED);
    wm_plan *plan;
    assert_fails(wm_plan_create(&plan, kernel, 128, &large, 1, nullptr), WM_ERROR_NO_MEMORY,
                 "1,024 static");
    for (const size_t figure : {device_limit() - 256, device_limit() - 1024, device_limit()})
        assert_contains(wm_last_error(), grouped(figure).c_str());
    plan = plan_for(kernel, 128, {});
    const size_t limit = info_of(plan).shared_limit;
    finish(plan);
    assert_int_equal(limit, device_limit() - 1024);
    assert_runs<1024>(with(WM_PER_BLOCK(unsigned, limit / 4), WM_SHARED), true);
}

enum { TEMPORARIES = 14 };

/* Each temporary is the sum of the two before it. */
template <class Space>
__global__ void chain(Space space, unsigned *wrong) {
    WM_ENTER(space);
    for (unsigned t = 0; t < TEMPORARIES; t++) {
        auto next = wm_block_array<double>(space, t);
        for (size_t i = threadIdx.x; i < next.size(); i += blockDim.x)
            next[i] = t < 2 ? (double)i
                            : wm_block_array<double>(space, t - 1)[i] +
                                  wm_block_array<double>(space, t - 2)[i];
        __syncthreads();
    }
    atomicAdd(wrong,
              wm_block_array<double>(space, TEMPORARIES - 1)(63, 1) != 377.0 * (63 * 64 + 1));
}

static void arrays_never_alive_together_share_bytes(void) {
    wm_array arrays[TEMPORARIES];
    for (unsigned t = 0; t < TEMPORARIES; t++) {
        arrays[t] = WM_PER_BLOCK(double, 64, 64);
        arrays[t].phases = 7u << t;
    }
    wm_plan *plan;
    assert_ok(wm_plan_create(&plan, WM_KERNEL(chain), 256, arrays, TEMPORARIES, nullptr));
    if (device_limit() >= 96 * KiB) {
        assert_true(info_of(plan).on_chip);
        assert_int_equal(info_of(plan).shared_bytes, 96 * KiB);
    }
    unsigned *wrong = DEVICE_ARRAY(unsigned, 1);
    assert_ok(wm_launch(plan, WM_KERNEL(chain), SIZED(512, 1), 0, wrong));
    assert_int_equal(*HOST_COPY(unsigned, wrong, 1), 0);
    finish(plan);
}

enum { HOT, BINS, HOT_BINS = 8 };

static __host__ __device__ unsigned key_of(unsigned i, unsigned bins) {
    return i * 2654435761u % bins;
}

template <class Space>
__global__ void count_keys(Space space, unsigned keys, unsigned *counts, unsigned *hot_is_shared) {
    WM_ENTER(space);
    auto hot = wm_block_array<unsigned>(space, HOT);
    auto bins = wm_block_array<unsigned>(space, BINS);
    const auto size = (unsigned)bins.size();
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < keys;
         i += gridDim.x * blockDim.x) {
        const unsigned key = key_of(i, size);
        atomicAdd(key < HOT_BINS ? &hot[key] : &bins[key], 1);
    }
    __syncthreads();
    for (unsigned bin = threadIdx.x; bin < size; bin += blockDim.x)
        if (const unsigned count = bin < HOT_BINS ? hot[bin] : bins[bin])
            atomicAdd(&counts[bin], count);
    atomicOr(hot_is_shared, __isShared(hot.data()));
}

static void one_kernel_counts_any_number_of_bins(void) {
    const unsigned keys = SIZED(10000000, 5000), most = (unsigned)device_limit() / 4;
    for (const unsigned bins : {256u, 20001u, most - HOT_BINS, most, most + 1, 1000000u}) {
        wm_plan *plan = plan_for(WM_KERNEL(count_keys), 128,
                                 {with(WM_PER_BLOCK(unsigned, HOT_BINS), WM_ZEROED),
                                  with(WM_PER_BLOCK(unsigned, bins), WM_ZEROED)});
        const bool fits = bins + HOT_BINS <= most;
        assert_true(placement_of(plan, HOT).shared);
        assert_int_equal(placement_of(plan, BINS).shared, fits);
        assert_int_equal(placement_of(plan, BINS).reason,
                         fits ? WM_REASON_FITS : WM_REASON_TOO_LARGE);
        unsigned *counts = DEVICE_ARRAY(unsigned, bins + 1);
        assert_ok(
            wm_launch(plan, WM_KERNEL(count_keys), SIZED(300, 2), 0, keys, counts, counts + bins));
        unsigned *left = HOST_COPY(unsigned, counts, bins + 1), miscounted = 0;
        for (unsigned i = 0; i < keys; i++)
            left[key_of(i, bins)]--;
        for (unsigned bin = 0; bin < bins; bin++)
            miscounted += left[bin] != 0;
        assert_int_equal(miscounted, 0);
        assert_int_equal(left[bins], 1);
        finish(plan);
    }
}

static void a_workspace_costs_no_stack_frame_and_no_occupancy(void) {
    if (SIZED(false, true))
        test_skip("it needs the machine code");
    cudaFuncAttributes instances[2];
    assert_cuda(cudaFuncGetAttributes(&instances[0], count_keys<wm_shared_space>));
    assert_cuda(cudaFuncGetAttributes(&instances[1], count_keys<wm_space>));
    for (const cudaFuncAttributes &instance : instances)
        assert_int_equal(instance.localSizeBytes + instance.sharedSizeBytes, 0);
    assert_in_range(instances[0].numRegs, 1, 32);
}

static wm_plan_options all_that_fits(void) {
    wm_plan_options options = WM_PLAN_OPTIONS_INIT;
    options.blocks_per_sm = 1;
    return options;
}

/* A bit for each array that is on chip. The printed plan has `advice`, or with NULL has none. */
static unsigned on_chip_in(std::initializer_list<wm_array> arrays, const char *advice,
                           const wm_plan_options &options = WM_PLAN_OPTIONS_INIT) {
    wm_plan *plan = plan_for(WM_KERNEL(stamp), 128, arrays, options);
    unsigned shared = 0;
    for (size_t i = 0; i < arrays.size(); i++)
        shared |= placement_of(plan, i).shared << i;
    char table[4096] = "";
    FILE *file = fmemopen(table, sizeof table - 1, "w");
    assert_ok(wm_plan_print(plan, 1, file));
    fclose(file);
    if (advice)
        assert_contains(table, advice);
    else
        assert_null(strstr(table, "try:"));
    counters *seen = DEVICE_ARRAY(counters, 1);
    assert_ok(wm_launch(plan, WM_KERNEL(stamp), 2, 0, 0, seen));
    assert_stamped(seen, 2);
    finish(plan);
    return shared;
}

static void a_plan_that_needs_a_slot_anyway_trades_the_chip_for_occupancy(void) {
    const size_t most = device_limit() * 2 / 3 / 4;
    const wm_array hog = WM_PER_BLOCK(unsigned, most), large = WM_PER_BLOCK(unsigned, 7 * most);
    const wm_array small = WM_PER_BLOCK(unsigned, 64);
    assert_int_equal(on_chip_in({hog, small, large}, "WM_SHARED on array 0"), 2);
    assert_int_equal(on_chip_in({small, hog, large}, "WM_SHARED on array 1"), 1);
    assert_int_equal(on_chip_in({small, large}, nullptr), 1);
    assert_int_equal(on_chip_in({WM_PER_BLOCK(unsigned, most / 8), with(small, WM_GLOBAL)},
                                "WM_GLOBAL on array 0"),
                     1);
    assert_int_equal(on_chip_in({hog, large}, "WM_GLOBAL on array 0", with_budget(30 * most)), 1);
    wm_plan *plan = plan_for(WM_KERNEL(stamp), 128, {WM_REDUCTION(unsigned, WM_SUM, most), large});
    assert_true(placement_of(plan, 0).shared);
    finish(plan);

    wm_plan_options numbered = WM_PLAN_OPTIONS_INIT, cooperative = WM_PLAN_OPTIONS_INIT;
    numbered.slot_numbers = cooperative.cooperative = 1;
    assert_int_equal(on_chip_in({hog, small}, nullptr), 3);
    assert_int_equal(on_chip_in({hog, small}, nullptr, numbered), 3);
    assert_int_equal(on_chip_in({hog, with(large, WM_ON_DEMAND)}, nullptr), 1);
    assert_int_equal(on_chip_in({with(hog, WM_SHARED), large}, nullptr), 1);
    assert_int_equal(on_chip_in({hog, large}, nullptr, all_that_fits()), 1);
    assert_int_equal(on_chip_in({hog, large}, nullptr, cooperative), 1);
}

static void earlier_arrays_come_first_and_must_be_shared_before_all(void) {
    const size_t most = device_limit() * 2 / 3;
    const wm_array large = WM_PER_BLOCK(char, most), small = WM_PER_BLOCK(char, 100);
    wm_plan *plan = plan_for(WM_KERNEL(stamp), 32, {large, large, small}, all_that_fits());
    assert_true(placement_of(plan, 0).shared);
    assert_false(placement_of(plan, 1).shared);
    assert_true(placement_of(plan, 2).shared);
    finish(plan);
    plan = plan_for(WM_KERNEL(stamp), 32, {large, with(large, WM_SHARED)});
    assert_false(placement_of(plan, 0).shared);
    assert_true(placement_of(plan, 1).shared);
    finish(plan);
}

static void a_plan_can_keep_blocks_resident(void) {
    wm_plan_options options = WM_PLAN_OPTIONS_INIT;
    options.blocks_per_sm = 4;
    wm_plan *plan = plan_for(WM_KERNEL(stamp), 128, {}, options);
    const size_t limit = info_of(plan).shared_limit;
    finish(plan);
    assert_int_equal(limit, device_attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor) / 4 -
                                device_attribute(cudaDevAttrReservedSharedMemoryPerBlock));
    plan = plan_for(WM_KERNEL(stamp), 128, {WM_PER_BLOCK(char, limit)}, options);
    assert_true(info_of(plan).on_chip);
    assert_int_equal(info_of(plan).blocks_per_sm, 4);
    finish(plan);
    plan = plan_for(WM_KERNEL(stamp), 128, {WM_PER_BLOCK(char, limit + 1)}, options);
    assert_int_equal(placement_of(plan, 0).reason, WM_REASON_RESIDENCY);
    finish(plan);
    options.blocks_per_sm = 17;
    assert_fails(wm_plan_create(&plan, WM_KERNEL(stamp), 128, nullptr, 0, &options),
                 WM_ERROR_ARGUMENT, "blocks_per_sm is 17");
}

template <class Space>
__global__ void measure_interleaving(Space space, size_t *offsets) {
    WM_ENTER(space);
    auto own = wm_thread_array<float>(space, 0);
    offsets[threadIdx.x] = &own[threadIdx.x % 3] - &own.of(0)[0];
}

static void lanes_never_share_a_bank(void) {
    for (const unsigned threads : {5u, 32u, 45u}) {
        wm_plan *plan =
            plan_for(WM_KERNEL(measure_interleaving), threads, {WM_PER_THREAD(float, 3)});
        size_t *offsets = DEVICE_ARRAY(size_t, threads);
        assert_ok(wm_launch(plan, WM_KERNEL(measure_interleaving), 1, 0, offsets));
        const size_t *found = HOST_COPY(size_t, offsets, threads), banks = threads < 32 ? 8 : 32;
        for (unsigned t = 0; t < threads; t++)
            assert_int_equal(found[t] % banks, t % banks);
        finish(plan);
    }
}

static void the_table_says_what_went_where(void) {
    wm_array arrays[] = {WM_PER_WARP(float, 4, 5), WM_PER_THREAD(double, 4096),
                         with(WM_PER_BLOCK(int, 64), WM_GLOBAL)};
    arrays[2].name = "two\nlines %s";
    wm_plan *plan;
    const wm_plan_options options = with_budget(7 * MiB);
    assert_ok(wm_plan_create(&plan, WM_KERNEL(stamp), dim3(16, 4), arrays, 3, &options));
    char table[2000] = "";
    FILE *file = fmemopen(table, sizeof table, "w");
    assert_ok(wm_plan_print(plan, dim3(100, 20), file));
    fclose(file);
    assert_contains(table, "Plan for 2,000 blocks of 16 x 4 x 1 threads");
    assert_contains(table, "0 float[4, 5]   warp          80 B       160 B  shared  it fits");
    assert_contains(table, "1 double[4096]  thread    32,768 B     2.0 MiB  global  too large");
    assert_contains(table, "2 two?lines %s  block        256 B       256 B  global  as asked");
    assert_contains(table, "6.0 MiB, with 3 slots of 2.0 MiB: all that the budget holds");
    assert_int_equal(info_of(plan).pool_bytes, 0);
    finish(plan);
}

TEST_MAIN(TEST_ONCE(a_plan_that_needs_a_slot_anyway_trades_the_chip_for_occupancy),
          TEST_SEEDS(random_layouts_are_aligned_and_disjoint, 60), TEST(typed_arrays_are_disjoint),
          TEST_ONCE(only_totals_beyond_the_device_limit_spill),
          TEST_ONCE(a_refusal_gives_a_limit_that_works),
          TEST_ONCE(arrays_never_alive_together_share_bytes),
          TEST_ONCE(one_kernel_counts_any_number_of_bins),
          TEST_ONCE(a_workspace_costs_no_stack_frame_and_no_occupancy),
          TEST_ONCE(earlier_arrays_come_first_and_must_be_shared_before_all),
          TEST_ONCE(a_plan_can_keep_blocks_resident), TEST_ONCE(lanes_never_share_a_bank),
          TEST_ONCE(the_table_says_what_went_where))
