/* Every form of reduction against the CPU, on random data. */
#include "../support/reduce.h"

/* ---- Warps and blocks ---- */

static __host__ __device__ bool stays(unsigned thread, unsigned leavers) {
    return leavers == 0 || (thread / 32 != 1 && thread > 0 && scramble(thread, leavers) % 3 != 0);
}

/* Each call's result is read straight after it, and overwritten by the next. */
template <class T, class Op>
__global__ void __launch_bounds__(1024)
    reduce_without_a_plan(table<T> values, unsigned leavers, T *scratch, T *of_warps, T *of_block) {
    const unsigned thread = wmi_thread_in_block(), warp = thread / 32, length = values.columns;
    if (!stays(thread, leavers))
        return;
    const T *mine = values.device + thread * length;
    wm_warp_reduce(Op(), values.device, length, of_warps + warp * length);
    wm_warp_reduce(Op(), mine, length, of_warps + warp * length);
    wm_block_reduce(Op(), values.device, length, scratch);
    wm_block_reduce(Op(), mine, length, scratch);
    for (unsigned i = 0; i < length; i++)
        of_block[thread * length + i] = scratch[i];
    wm_block_reduce(Op(), values.device, length, scratch);
}

template <class T, class Op>
static void check_without_a_plan(dim3 block, unsigned length, unsigned leavers) {
    const unsigned threads = block.x * block.y * block.z, warps = (threads + 31) / 32;
    const table<T> values = random_table<T>(threads, length);
    T *of_warps = garbage<T>(warps * length), *of_block = garbage<T>(threads * length);
    LAUNCH((reduce_without_a_plan<T, Op>), 1, block, values, leavers, garbage<T>(length), of_warps,
           of_block);
    const auto times = [&](unsigned row, unsigned) { return (unsigned)stays(row, leavers); };
    unsigned checked_warp = ~0u;
    for (unsigned thread = 0; thread < threads; thread++) {
        if (!stays(thread, leavers) || thread / 32 == checked_warp)
            continue;
        checked_warp = thread / 32;
        check_columns<Op>(of_warps + checked_warp * length, values, checked_warp * 32,
                          checked_warp * 32 + 32, times);
        check_columns<Op>(of_block + thread * length, values, 0, threads, times);
    }
}

static void warps_and_blocks_of_any_shape(void) {
    const dim3 blocks[] = {1, 31, 32, {11, 3}, {5, 7, 3}, SIZED(dim3(32, 32), dim3(8, 8))};
    for (dim3 block : blocks)
        for (unsigned length : {0, 1, 9, SIZED(1000, 16)})
            check_without_a_plan<double, wm_sum>(block, length, 0);
    check_without_a_plan<triple, wm_sum>({10, 7}, 5, 0);
    check_without_a_plan<range, widen>({10, 7}, 11, 0);
}

static void threads_that_returned_are_left_out(void) {
    for (unsigned threads : {7, 100, SIZED(1024, 128)})
        check_without_a_plan<double, wm_sum>(threads, 11, test_seed());
    check_without_a_plan<range, widen>({10, 10}, 3, test_seed());
}

__global__ void reduce_registers(table<float> values, float *least, float *in_place, float *sums) {
    const unsigned thread = threadIdx.x;
    float local[17];
    for (unsigned i = 0; i < 17; i++)
        local[i] = values.device[thread * 17 + i];
    wm_block_reduce(wm_min(), local, 17, least);
    float copy[17];
    memcpy(copy, local, sizeof copy);
    wm_warp_reduce(wm_max(), copy, 17, copy);
    wm_block_reduce(wm_sum(), local, 17, local);
    memcpy(in_place + thread * 34, copy, sizeof copy);
    memcpy(in_place + thread * 34 + 17, local, sizeof local);
    sums[thread] = wm_block_reduce(wm_sum(), (float)thread);
    sums[thread] += wm_block_reduce([](float a, float b) { return a < b ? b : a; }, thread * 1e4F);
    sums[thread] += wm_warp_reduce(wm_min(), thread * 0.5F);
}

static void local_arrays_and_single_values(void) {
    const unsigned threads = 70;
    const table<float> values = random_table<float>(threads, 17);
    float *least = garbage<float>(17), *sums = garbage<float>(threads);
    float *in_place = garbage<float>(threads * 34);
    LAUNCH(reduce_registers, 1, threads, values, least, in_place, sums);
    for (unsigned thread : {0, 31, 40, 69}) {
        const unsigned first = thread / 32 * 32;
        check_columns<wm_max>(in_place + thread * 34, values, first, first + 32, once);
        check_columns<wm_sum>(in_place + thread * 34 + 17, values, 0, threads, once);
    }
    check_columns<wm_min>(least, values, 0, threads, once);
    const float *found = HOST_COPY(float, sums, threads);
    for (unsigned thread = 0; thread < threads; thread++)
        assert_int_equal(found[thread], 69 * 70 / 2 + 690000 + thread / 32 * 16);
}

/* ---- The grid ---- */

template <class T, class Op>
static wm_array listed(unsigned options, unsigned flags, unsigned length) {
    return with(WM_REDUCTION(T, (wmi_code<Op> | options), length), flags);
}

/* Twice, as the second launch must start afresh. */
template <class T, class Op>
static void check_grid(const job<T> &work, unsigned options, unsigned flags, dim3 grid, dim3 block,
                       const T *initial = nullptr) {
    const auto kernel = reduce_columns<wm_space, T, Op>;
    wm_plan *plan = plan_for(kernel, block, {listed<T, Op>(options, flags, work.values.columns)});
    for (int launch = 0; launch < SIZED(2, 1); launch++)
        assert_ok(wm_launch(plan, kernel, grid, 0, work));
    finish(plan);
    check_job<Op>(work, initial);
}

/* The seed chooses the rest: the bins' location, the block's shape, the ending and
 * initial values. */
template <class T, class Op>
static void check_every_form(unsigned options = 0) {
#ifdef WM_SIMULATOR
    sim_device_shape()->whole_warps = test_seed() % 2; /* as the fast paths need */
#endif
    static const dim3 blocks[] = {32, {9, 5}, 64, 3, SIZED(dim3(16, 16, 4), dim3(4, 3, 6))};
    for (unsigned turn = 0; turn < SIZED(40, 4); turn++) {
        const auto choice = scramble(test_seed() * 100 + turn, sizeof(T) + wmi_code<Op>);
        const table<T> values =
            random_table<T>(SIZED(3001, 101), 1 + choice % SIZED(200, 70), turn);
        const table<T> start = random_table<T>(1, values.columns, 99);
        const bool starts = choice >> 8 & 1,
                   windows = turn % 4 == BY_STREAM || turn % 4 == BY_RAGGED_STREAM;
        const job<T> work = {form(turn % 4),
                             (choice >> 12 & 1) != 0,
                             values,
                             garbage<T>(values.columns),
                             starts ? start.device : nullptr,
                             nullptr};
        check_grid<T, Op>(work, options | (windows ? WM_STREAMED : 0),
                          choice >> 13 & 1 ? WM_GLOBAL : 0, SIZED(dim3(5, 3, 2), dim3(1, 3)),
                          blocks[(choice >> 16) % 5], starts ? start.host : nullptr);
    }
}

static void sums_in_every_form(void) {
    check_every_form<double, wm_sum>();
    check_every_form<float, wm_sum>();
    check_every_form<int, wm_sum>();
    check_every_form<float, wm_sum>(WM_REPEATABLE);
}

static void extremes_in_every_form(void) {
    check_every_form<double, wm_min>();
    check_every_form<double, wm_max>();
    check_every_form<unsigned, wm_min>();
    check_every_form<long, wm_max>();
}

static void structs_in_every_form(void) {
    check_every_form<triple, wm_sum>();
    check_every_form<range, widen>();
}

template <class T, class Op>
static void check_block_results(unsigned options) {
    const unsigned blocks = SIZED(300, 3), threads = 40, columns = SIZED(70, 9);
    const table<T> values = random_table<T>(blocks * threads - 7, columns);
    for (unsigned turn = 0; turn < 4; turn++) {
        const bool for_grid = turn % 2;
        const job<T> work = {
            form((turn + test_seed()) % 4),           true,    values,
            for_grid ? garbage<T>(columns) : nullptr, nullptr, garbage<T>(blocks * columns)};
        const auto kernel = reduce_columns<wm_space, T, Op>;
        const wm_array array =
            listed<T, Op>(options | WM_BLOCK_TOTALS, turn / 2 ? WM_GLOBAL : 0, columns);
        wm_plan *plan = plan_for(kernel, threads, {array});
        assert_int_equal(info_of(plan, blocks).slot_count > 0, turn / 2);
        assert_ok(wm_launch(plan, kernel, blocks, 0, work));
        finish(plan);
        if (for_grid)
            check_job<Op>(work);
        for (unsigned block = 0; block < blocks; block++)
            check_columns<Op>(work.block_results + block * columns, values, block * threads,
                              (block + 1) * threads, work.how == BY_RAGGED_STREAM ? ragged : once);
    }
}

static void each_block_can_have_its_own_result(void) {
    check_block_results<double, wm_sum>(WM_STREAMED);
    check_block_results<double, wm_sum>(WM_STREAMED | WM_REPEATABLE);
    check_block_results<range, widen>(WM_STREAMED);
}

/* One block-wide reduction after another in the same bins, with no barrier between. */
template <class Space>
__global__ void sum_each_group(Space space, table<int> values, int *sums) {
    WM_ENTER(space);
    for (unsigned first = 0; first < values.rows; first += blockDim.x) {
        auto group = wm_reduction<int>(space, 0, wm_sum(), nullptr);
        for (unsigned c = values.columns; c-- > 0;)
            wm_reduce_stream(group, c, values.device[(first + threadIdx.x) * values.columns + c]);
        wm_reduce_finish(group, sums + first / blockDim.x * values.columns);
    }
}

static void a_block_can_reduce_again_and_again(void) {
    const unsigned threads = 50, groups = SIZED(100, 3), columns = 20;
    const table<int> values = random_table<int>(threads * groups, columns);
    int *sums = garbage<int>(groups * columns);
    wm_plan *plan = plan_for(WM_KERNEL(sum_each_group), threads,
                             {WM_REDUCTION(int, WM_SUM | WM_STREAMED | WM_BLOCK_TOTALS, columns)});
    assert_ok(wm_launch(plan, WM_KERNEL(sum_each_group), 1, 0, values, sums));
    finish(plan);
    for (unsigned group = 0; group < groups; group++)
        check_columns<wm_sum>(sums + group * columns, values, group * threads,
                              (group + 1) * threads, once);
}

template <class Space>
__global__ void reduce_stored(Space space, table<double> values, double *sums, double *least) {
    WM_ENTER(space);
    auto mine = wm_thread_array<double>(space, 0);
    auto sum = wm_reduction<double>(space, 1, wm_sum(), sums);
    auto minimum = wm_reduction<double>(space, 2, wm_min(), least);
    const unsigned row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= values.rows)
        return;
    for (unsigned c = 0; c < values.columns; c++)
        mine[c] = values.device[row * values.columns + c];
    wm_reduce_array(sum, mine);
    wm_reduce_array(minimum, mine);
}

/* With one slot, and with cooperative blocks whose slots lie behind the partial results. */
static void per_thread_arrays_anywhere(void) {
    const unsigned threads = 48, blocks = SIZED(100, 4), columns = 19;
    const table<double> values = random_table<double>(threads * blocks - 30, columns);
    wm_plan_options one_slot = with_budget(24 * KiB), cooperative = WM_PLAN_OPTIONS_INIT;
    cooperative.cooperative = 1;
    for (unsigned turn = 0; turn < 3; turn++) {
        wm_plan *plan = plan_for(WM_KERNEL(reduce_stored), threads,
                                 {with(WM_PER_THREAD(double, columns), turn ? WM_GLOBAL : 0),
                                  WM_REDUCTION(double, WM_SUM | WM_REPEATABLE, columns),
                                  WM_REDUCTION(double, WM_MIN, columns)},
                                 turn == 2 ? cooperative : one_slot);
        assert_int_equal(info_of(plan, blocks).slot_count, turn == 2 ? blocks : turn);
        double *sums = garbage<double>(columns), *least = garbage<double>(columns);
        assert_ok(wm_launch(plan, WM_KERNEL(reduce_stored), blocks, 0, values, sums, least));
        finish(plan);
        check_columns<wm_sum>(sums, values, 0, values.rows, once);
        check_columns<wm_min>(least, values, 0, values.rows, once);
    }
}

/* Rows: a NaN of either sign; zeros of both; infinities of both. Then no rows at all. */
template <class Op>
static void check_specials(double of_zeros, double of_infinities, double of_nothing) {
    const unsigned rows = 70, columns = 4;
    table<double> values = random_table<double>(rows, columns);
    for (unsigned row = 0; row < rows; row++)
        values.host[row * columns + 2] = row == 41 ? -0.0 : 0.0;
    values.host[5 * columns] = NAN, values.host[66 * columns + 1] = -NAN;
    values.host[9 * columns + 3] = INFINITY, values.host[50 * columns + 3] = -INFINITY;
    values.device = on_device(values.host, rows * columns);
    const auto kernel = reduce_columns<wm_space, double, Op>;
    for (unsigned options : {0u, (unsigned)WM_REPEATABLE}) {
        wm_plan *plan =
            plan_for(kernel, 32, {listed<double, Op>(options | WM_STREAMED, 0, columns)});
        job<double> work = {BY_ARRAY, true, values, garbage<double>(columns), nullptr, nullptr};
        for (form how : {BY_ARRAY, BY_STREAM, BY_SCATTER}) {
            work.how = how;
            assert_ok(wm_launch(plan, kernel, 2, 0, work));
            const double *found = HOST_COPY(double, work.result, columns);
            assert_true(isnan(found[0]) && isnan(found[1]));
            assert_memory_equal(&found[2], &of_zeros, sizeof of_zeros);
            assert_true(isnan(of_infinities) ? isnan(found[3]) : found[3] == of_infinities);
        }
        work.values.rows = 0;
        assert_ok(wm_launch(plan, kernel, 2, 0, work));
        assert_true(*HOST_COPY(double, work.result, 1) == of_nothing);
        finish(plan);
    }
}

static void nan_zero_infinity_and_nothing(void) {
    check_specials<wm_sum>(0.0, NAN, 0);
    check_specials<wm_min>(-0.0, -INFINITY, INFINITY);
    check_specials<wm_max>(0.0, INFINITY, -INFINITY);
}

template <class T, class Op>
static void check_replays(unsigned options) {
    const unsigned blocks = SIZED(2000, 5), threads = SIZED(64, 4), columns = 3;
    const table<T> values = random_table<T>(blocks * threads, columns);
    const job<T> work = {BY_ARRAY, test_seed() % 2 == 1, values, garbage<T>(columns), nullptr,
                         nullptr};
    const auto kernel = reduce_columns<wm_space, T, Op>;
    wm_plan *plan = plan_for(kernel, threads, {listed<T, Op>(options, 0, columns)});
    cudaStream_t stream = new_stream();
    cudaGraphExec_t graph =
        captured(stream, [&] { assert_ok(wm_launch(plan, kernel, blocks, stream, work)); });
    wm_space space;
    size_t shared;
    assert_ok(wm_plan_get_space(plan, blocks, stream, &space, &shared));
    for (unsigned turn = 0; turn < SIZED(40, 4); turn++) {
        assert_cuda(cudaMemsetAsync(work.result, 0x6b, columns * sizeof(T), stream));
        if (turn % 2)
            assert_cuda(cudaGraphLaunch(graph, stream));
        else
            LAUNCH_ON(kernel, blocks, threads, shared, stream, space, work);
        check_job<Op>(work);
    }
    assert_ok(wm_plan_check(plan, stream));
    assert_cuda(cudaGraphExecDestroy(graph));
    assert_cuda(cudaStreamDestroy(stream));
    finish(plan);
}

/* On the simulator, also with one block running at a time: none may wait for the next to start. */
static void graphs_and_handles_need_no_reset(void) {
#ifdef WM_SIMULATOR
    sim_device_shape()->resident_blocks = (int)test_seed() % 3;
#endif
    check_replays<double, wm_sum>(0);
    check_replays<double, wm_sum>(WM_REPEATABLE);
    check_replays<range, widen>(0);
}

/* Lanes at one call, with one index, but for different reductions. */
__global__ void pick_a_reduction(wm_space space, int *odd_sums, int *even_sums) {
    WM_ENTER(space);
    auto odd = wm_reduction<int>(space, 0, wm_sum(), odd_sums);
    auto even = wm_reduction<int>(space, 1, wm_sum(), even_sums);
    auto &mine = threadIdx.x % 2 ? odd : even;
    for (unsigned i = 0; i < mine.size(); i++) {
        wm_reduce_stream(mine, i, (int)threadIdx.x);
        wm_reduce_scatter(mine, i, (int)(i * threadIdx.x));
    }
}

static void lanes_may_choose_their_reduction(void) {
    const wm_array sums = WM_REDUCTION(int, WM_SUM | WM_STREAMED, 50);
    wm_plan *plan = plan_for(pick_a_reduction, 32, {sums, sums});
    int *both = garbage<int>(100);
    assert_ok(wm_launch(plan, pick_a_reduction, 1, 0, both, both + 50));
    finish(plan);
    const int *found = HOST_COPY(int, both, 100);
    for (int i = 0; i < 50; i++) {
        assert_int_equal(found[i], (1 + i) * 256);
        assert_int_equal(found[50 + i], (1 + i) * 240);
    }
}

/* ---- Long arrays ---- */

template <class Op>
static void check_long_columns(const table<double> &values, form how) {
    const job<double> work = {how, true, values, garbage<double>(values.columns), nullptr, nullptr};
    check_grid<double, Op>(work, how == BY_STREAM ? WM_STREAMED : 0, 0, SIZED(79, 2),
                           SIZED(256, 2));
}

static void no_length_is_too_long_for_shared_memory(void) {
    for (unsigned columns : {0, 1, 180, 181, 2374, 4320, 40000}) {
        const unsigned rows = columns > 4320 ? SIZED(300, 1) : SIZED(20000, 5);
        const table<double> values = random_table<double>(rows, columns);
        check_long_columns<wm_sum>(values, BY_STREAM);
        check_long_columns<wm_min>(values, BY_ARRAY);
        check_long_columns<wm_max>(values, columns % 2 ? BY_ARRAY : BY_STREAM);
    }
}

static void zones_by_groups_in_one_launch(void) {
    const unsigned zones = SIZED(10000, 70), groups = SIZED(1000, 100), threads = SIZED(256, 64);
    const job<double> work = {
        BY_STREAM, true,   random_table<double>(zones, groups), garbage<double>(groups),
        nullptr,   nullptr};
    const auto kernel = WM_KERNEL(reduce_columns, double, wm_sum);
    wm_plan *plan = plan_for(kernel, threads, {WM_REDUCTION(double, WM_SUM | WM_STREAMED, groups)});
    const unsigned blocks = (zones + threads - 1) / threads;
    assert_true(placement_of(plan, 0).shared);
    assert_in_range(info_of(plan, blocks).scratch_bytes, 0, KiB);
    assert_ok(wm_launch(plan, kernel, blocks, 0, work));
    finish(plan);
    check_job<wm_sum>(work);
}

static __host__ __device__ unsigned bin_of(unsigned i, unsigned bins) {
    return (unsigned)((scramble(i) >> 32) * bins >> 32);
}

template <class Space>
__global__ void scatter_weights(Space space, unsigned count, double *bins) {
    WM_ENTER(space);
    auto histogram = wm_reduction<double>(space, 0, wm_sum(), bins);
    for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        wm_reduce_scatter(histogram, bin_of(i, histogram.size()), i % 100);
}

static void bins_too_many_for_the_chip_are_not_copied(void) {
    const unsigned length = SIZED(28854312, 40001), count = SIZED(20000000, 2000);
    const unsigned blocks = SIZED(2000, 8);
    wm_plan *plan = plan_for(WM_KERNEL(scatter_weights), SIZED(256, 8),
                             {WM_REDUCTION(double, WM_SUM, length)}, with_budget(GiB));
    assert_false(placement_of(plan, 0).shared);
    double *bins = garbage<double>(length);
    assert_ok(wm_launch(plan, WM_KERNEL(scatter_weights), blocks, 0, count, bins));
    assert_in_range(info_of(plan, blocks).pool_bytes, 0, KiB);
    finish(plan);
    double *left = HOST_COPY(double, bins, length);
    for (unsigned i = 0; i < count; i++)
        left[bin_of(i, length)] -= i % 100;
    size_t wrong = 0;
    for (unsigned bin = 0; bin < length; bin++)
        wrong += left[bin] != 0;
    assert_int_equal(wrong, 0);
}

/* The shared memory that an earlier array leaves decides the window, and then the
 * bins' location. */
static void windows_narrow_to_fit(void) {
    const unsigned threads = 64, columns = 37;
    const auto kernel = reduce_columns<wm_space, double, wm_sum>;
    const size_t limit = device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
    for (size_t left : {10000, 5000, 2600, 2300}) {
        const wm_array sum = WM_REDUCTION(double, WM_SUM | WM_STREAMED, columns);
        wm_plan *alone = plan_for(kernel, threads, {sum});
        const size_t taken = limit - info_of(alone).static_shared_bytes - left;
        assert_ok(wm_plan_destroy(alone));
        wm_plan *plan =
            plan_for(kernel, threads, {sum, with(WM_PER_BLOCK(char, taken), WM_SHARED)});
        assert_in_range(info_of(plan).shared_bytes - taken, left / 2, left);
        assert_int_equal(placement_of(plan, 0).shared, left > 2300);
        const job<double> work = {left % 1000 ? BY_STREAM : BY_RAGGED_STREAM,
                                  true,
                                  random_table<double>(SIZED(5000, 100), columns),
                                  garbage<double>(columns),
                                  nullptr,
                                  nullptr};
        assert_ok(wm_launch(plan, kernel, 2, 0, work));
        finish(plan);
        check_job<wm_sum>(work);
    }
}

/* ---- Repeatable ---- */

template <class T>
static T sum_exactly(std::initializer_list<T> terms) {
    const table<T> values = {(unsigned)terms.size(), 1, nullptr,
                             on_device(terms.begin(), terms.size())};
    const job<T> work = {BY_SCATTER, false, values, garbage<T>(1), nullptr, nullptr};
    const auto kernel = reduce_columns<wm_space, T, wm_sum>;
    wm_plan *plan = plan_for(kernel, 2, {WM_REDUCTION(T, WM_SUM | WM_REPEATABLE, 1)});
    assert_ok(wm_launch(plan, kernel, 2, 0, work));
    finish(plan);
    return *HOST_COPY(T, work.result, 1);
}

template <class T>
static void check_rounding(T epsilon, T largest, T least) {
    assert_true(sum_exactly<T>({largest, least, -largest}) == least);
    assert_true(sum_exactly<T>({largest, largest, -largest}) == largest);
    assert_true(sum_exactly<T>({-largest, -largest}) == -INFINITY);
    assert_true(sum_exactly<T>({-least, -least, -least}) == -3 * least);
    assert_true(sum_exactly<T>({1, epsilon / 2}) == 1);
    assert_true(sum_exactly<T>({1, epsilon / 2, least}) == 1 + epsilon);
    assert_true(sum_exactly<T>({-1 - epsilon, -epsilon / 2}) == -1 - 2 * epsilon);
    assert_true(sum_exactly<T>({-1 - epsilon, -epsilon / 2, least}) == -1 - epsilon);
    for (int power = 0; power < 27; power++) { /* at each place within a limb */
        const T one = T(1 << power);
        assert_true(sum_exactly<T>({one, one * epsilon / 2, one * epsilon * epsilon}) ==
                    one + one * epsilon);
    }
}

static void a_repeatable_sum_is_rounded_once(void) {
    check_rounding<float>(FLT_EPSILON, FLT_MAX, 0x1p-149F);
    check_rounding<double>(DBL_EPSILON, DBL_MAX, 0x1p-1074);
}

static void spread(float *value, unsigned long long bits) {
    *value = (float)((bits & 1 ? -1 : 1) * pow(10, (double)(bits >> 11) * 0x1p-53 * 16 - 8));
}

static void spread(triple *value, unsigned long long bits) {
    float part;
    spread(&part, bits);
    *value = {part / 3.0, part / 7.0, 1.0 / part};
}

/* With and without a rival kernel, and with blocks free to run or queueing for a few slots. */
template <class T>
static void check_repeatable(form how) {
    const unsigned rows = SIZED(32768, 96), columns = SIZED(64, 4), threads = SIZED(128, 8);
    table<T> values = random_table<T>(rows, columns);
    for (unsigned i = 0; i < rows * columns; i++)
        spread(&values.host[i], scramble(i, test_seed()));
    values.device = on_device(values.host, rows * columns);
    const job<T> work = {how, false, values, garbage<T>(columns), nullptr, nullptr};
    job<T> rival = work;
    rival.result = garbage<T>(columns);

    const auto kernel = reduce_columns<wm_space, T, wm_sum>;
    const unsigned options = WM_REPEATABLE | (how == BY_RAGGED_STREAM ? WM_STREAMED : 0);
    const auto arrays = {WM_REDUCTION(T, WM_SUM | options, columns), WM_PER_BLOCK(char, MiB)};
    wm_plan *plans[] = {plan_for(kernel, threads, arrays),
                        plan_for(kernel, threads, arrays, with_budget(SIZED(8, 3) * MiB))};
    cudaStream_t streams[] = {new_stream(), new_stream()};
    const T *first = nullptr;
    for (unsigned run = 0; run < SIZED(100, 4); run++) {
        if (run / 2 % 2)
            assert_ok(wm_launch(plans[0], kernel, rows / threads / 3, streams[1], rival));
        assert_ok(wm_launch(plans[run % 2], kernel, rows / threads, streams[0], work));
        const T *found = HOST_COPY(T, work.result, columns);
        first = first ? first : found;
        assert_memory_equal(found, first, columns * sizeof(T));
    }
    check_job<wm_sum>(work);
    for (int i = 0; i < 2; i++) {
        finish(plans[i]);
        assert_cuda(cudaStreamDestroy(streams[i]));
    }
}

static void the_same_bits_on_every_run(void) {
    for (form how : {BY_ARRAY, BY_RAGGED_STREAM, BY_SCATTER})
        check_repeatable<float>(how);
    check_repeatable<triple>(BY_ARRAY);
}

TEST_MAIN(TEST_ONCE(warps_and_blocks_of_any_shape),
          TEST_SEEDS(threads_that_returned_are_left_out, 8), TEST(local_arrays_and_single_values),
          TEST_SEEDS(sums_in_every_form, 40), TEST_SEEDS(extremes_in_every_form, 10),
          TEST_SEEDS(structs_in_every_form, 20), TEST_SEEDS(each_block_can_have_its_own_result, 8),
          TEST(a_block_can_reduce_again_and_again),
          TEST_SEEDS(lanes_may_choose_their_reduction, 10), TEST(per_thread_arrays_anywhere),
          TEST_ONCE(nan_zero_infinity_and_nothing),
          TEST_SEEDS(graphs_and_handles_need_no_reset, 60),
          TEST_ONCE(no_length_is_too_long_for_shared_memory),
          TEST_ONCE(zones_by_groups_in_one_launch), TEST(bins_too_many_for_the_chip_are_not_copied),
          TEST(windows_narrow_to_fit), TEST_ONCE(a_repeatable_sum_is_rounded_once),
          TEST_SEEDS(the_same_bits_on_every_run, 8))
