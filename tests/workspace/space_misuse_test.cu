/* Launches by other means, and every way to get a workspace wrong. Each gets a clear error, and
 * leaves the context and the pool usable. */
#include "../support/space.h"

#include <type_traits>

/* What must not compile. */
template <class Argument, class = wm_status>
constexpr bool launches_with = false;
template <class Argument>
constexpr bool
    launches_with<Argument, decltype(wm_launch(nullptr, WM_KERNEL(stamp), 1, 0, 0, Argument()))> =
        true;
static_assert(launches_with<counters *> && !launches_with<float *> &&
              !launches_with<const counters *>);
static_assert(std::is_convertible_v<wm_span<float>, const float *>);
static_assert(!std::is_convertible_v<wm_strided<float>, float *>);

static void assert_refused(wm_array array, const char *cause) {
    wm_plan *plan;
    assert_fails(wm_plan_create(&plan, WM_KERNEL(stamp), 64, &array, 1, nullptr), WM_ERROR_ARGUMENT,
                 cause);
    assert_null(plan);
}

static void bad_arrays_are_refused(void) {
    const int negative = -1;
    assert_refused(WM_PER_BLOCK(float, negative), "array 0 (float[negative])");
    assert_refused(WM_PER_BLOCK(char, 1ull << 32), "overflow");
    assert_refused(WM_PER_THREAD(double, 1u << 31, 1u << 31, 1u << 31), "overflow");
    assert_refused(WM_PER_WARP(double, 1 << 20, 1 << 20), "at most 4.0 TiB");
    assert_refused(with(WM_PER_BLOCK(int, 1), WM_SHARED | WM_ON_DEMAND), "contradicts");
    assert_refused(with(WM_PER_BLOCK(int, 1), WM_CONTIGUOUS), "for per-thread arrays");
    assert_refused(with(WM_PER_BLOCK(int, 1), 1 << 20), "a flag");
    assert_refused(wm_array{}, "struct_size is 0");
    wm_array array = WM_PER_BLOCK(int, 1);
    for (const size_t alignment : {24, 8192}) {
        array.alignment = alignment;
        assert_refused(array, "power of two up to 4,096");
    }
}

static __global__ void takes_no_space(int) {}

template <class Space>
__global__ void like_stamp(Space, unsigned, counters *) {}

static void bad_calls_are_refused(void) {
    wm_plan *plan;
    wm_pool *pool;
    const wm_array array = WM_PER_BLOCK(unsigned, 1), huge = WM_PER_THREAD(int, 1 << 30, 1 << 9);
    const wm_kernel kernel = WM_KERNEL(stamp);
    const wm_status bad = WM_ERROR_ARGUMENT;
    assert_fails(wm_plan_create(nullptr, kernel, 1, &array, 1, nullptr), bad, "is NULL");
    assert_fails(wm_plan_create(&plan, wm_kernel{}, 1, &array, 1, nullptr), bad, "kernel is NULL");
    assert_fails(wm_plan_create(&plan, kernel, 1, nullptr, 1, nullptr), bad, "arrays is NULL");
    assert_fails(wm_plan_create(&plan, kernel, 1, &array, 17, nullptr), bad, "holds 16");
    assert_fails(wm_plan_create(&plan, kernel, 0, &array, 1, nullptr), bad, "0 x 1 x 1");
    assert_fails(wm_plan_create(&plan, kernel, dim3(64, 17), &array, 1, nullptr), bad, "64 x 17");
    assert_fails(wm_plan_create(&plan, kernel, 1024, &huge, 1, nullptr), WM_ERROR_NO_MEMORY,
                 "needs 2.0 PiB");
    LAUNCH(takes_no_space, 1, 1, 0);
    assert_fails(wm_plan_create(&plan, wm_kernel_of((const void *)takes_no_space, nullptr), 1,
                                &array, 1, nullptr),
                 bad, "has 4 bytes, but must be a wm_space");
    wm_kernel of_another_release = kernel;
    of_another_release.wmi_layout++;
    assert_fails(wm_plan_create(&plan, of_another_release, 1, &array, 1, nullptr), WM_ERROR_VERSION,
                 "layout");
    assert_ok(wm_pool_create(&pool, 0, nullptr));
    const wm_plan_options both = in_pool(pool, MiB);
    assert_fails(wm_plan_create(&plan, kernel, 1, &array, 1, &both), bad, "a pool and a budget");
    assert_ok(wm_pool_destroy(pool));

    plan = plan_for(kernel, 1, {array});
    wm_placement placement = WM_PLACEMENT_INIT;
    assert_fails(wm_launch(plan, WM_KERNEL(like_stamp), 1, 0, 0, nullptr), bad, "another kernel");
    assert_fails(wm_launch(plan, WM_KERNEL(stamp), dim3(0, 65536), 0, 0, nullptr), bad, "65536");
    assert_fails(wm_launch(plan, WM_KERNEL(stamp), dim3(1, 65536), 0, 0, nullptr), bad, "65536");
    assert_fails(wm_launch(nullptr, WM_KERNEL(stamp), 1, 0, 0, nullptr), bad, "plan is NULL");
    assert_fails(wm_plan_launch(plan, 1, 0, nullptr, 2), bad, "arguments[0] is missing");
    assert_fails(wm_plan_get_placement(plan, 1, &placement), bad, "no array 1");
    assert_fails(wm_plan_get_space(plan, 1, 0, nullptr, nullptr), bad, "is NULL");
    finish(plan);
    assert_ok(wm_plan_destroy(nullptr));
    assert_ok(wm_pool_destroy(nullptr));
}

static __global__ void stamp_untemplated(wm_space space, counters *seen) {
    WM_ENTER(space);
    stamp_array(space, 0, seen);
}

static void every_form_of_launch_gives_the_same(void) {
    for (const unsigned flags : {0, (int)WM_GLOBAL}) {
        const wm_array array = with(WM_PER_BLOCK(unsigned, 15000), flags); /* above 48 KiB */
        counters *seen = DEVICE_ARRAY(counters, 1);
        wm_plan *plan = plan_for(stamp_untemplated, 32, {array});
        assert_ok(wm_launch(plan, stamp_untemplated, 3, 0, seen));
        finish(plan);

        plan = plan_for(WM_KERNEL(stamp), 32, {array});
        unsigned launch = 0;
        void *arguments[] = {&launch, &seen};
        assert_ok(wm_plan_launch(plan, 3, 0, arguments, 2));
        wm_space space;
        size_t shared_bytes;
        assert_ok(wm_plan_get_space(plan, 1, 0, &space, &shared_bytes));
        LAUNCH_ON(stamp<wm_space>, 3, 32, shared_bytes, 0, space, launch, seen);
        if (info_of(plan).on_chip)
            LAUNCH_ON(stamp<wm_shared_space>, 3, 32, shared_bytes, 0, wm_shared_space{space},
                      launch, seen);
        assert_stamped(seen, flags ? 9 : 12);
        finish(plan);
    }
}

static void an_empty_grid_does_nothing(void) {
    counters *seen = DEVICE_ARRAY(counters, 1);
    wm_plan_options cooperative = WM_PLAN_OPTIONS_INIT;
    cooperative.cooperative = 1;
    for (wm_plan *plan : {plan_for(WM_KERNEL(stamp), 32, {WM_PER_BLOCK(unsigned, 64)}),
                          plan_for(WM_KERNEL(stamp), 32, {scratch_of(KiB)}),
                          plan_for(WM_KERNEL(stamp), 32, {scratch_of(KiB)}, cooperative)}) {
        for (const dim3 grid : {dim3(0), dim3(5, 0), dim3(5, 5, 0)}) {
            assert_ok(wm_launch(plan, WM_KERNEL(stamp), grid, 0, 0, seen));
            assert_int_equal(info_of(plan, grid).slot_count, 0);
            assert_int_equal(info_of(plan, grid).pool_bytes, 0);
        }
        wm_space space;
        size_t shared_bytes;
        assert_ok(wm_plan_get_space(plan, 0, 0, &space, &shared_bytes));
        finish(plan);
    }
    assert_stamped(seen, 0);

    wm_plan *plan = plan_for(WM_KERNEL(stamp), 32, {scratch_of(KiB), WM_REDUCTION(int, WM_SUM, 4)});
    assert_fails(wm_launch(plan, WM_KERNEL(stamp), 0, 0, 0, seen), WM_ERROR_ARGUMENT,
                 "launch one block");
    assert_contains(wm_last_error(), "array 1 (int[4]) is a reduction");
    finish(plan);
}

/* Counts the arrays for which wm_in_shared gives the same shared memory as the plain call. */
template <class Space>
__global__ void take_in_shared(Space space, unsigned *agreed) {
    WM_ENTER(space);
    const auto count = [&](const int &in_shared, const int &plain) {
        atomicAdd(agreed, &in_shared == &plain && __isShared(&plain));
    };
    count(wm_block_array<int>(wm_in_shared(space), 0)[2], wm_block_array<int>(space, 0)[2]);
    count(wm_warp_array<int>(wm_in_shared(space), 1)[2], wm_warp_array<int>(space, 1)[2]);
    count(wm_thread_array<int>(wm_in_shared(space), 2)[2], wm_thread_array<int>(space, 2)[2]);
    count(wm_contiguous_array<int>(wm_in_shared(space), 3)[2],
          wm_contiguous_array<int>(space, 3)[2]);
}

/* With a spilled array there is one slot, so a refusal that leaked it would hang the next block. */
static void wm_in_shared_takes_only_arrays_that_cannot_spill(void) {
    for (const unsigned other : {0, (int)WM_GLOBAL}) {
        for (const unsigned last : {0, (int)WM_SHARED}) {
            wm_plan *plan = plan_for(WM_KERNEL(take_in_shared), 40,
                                     {with(WM_PER_BLOCK(int, 3), WM_SHARED),
                                      with(WM_PER_WARP(int, 3), WM_SHARED),
                                      with(WM_PER_THREAD(int, 3), WM_SHARED),
                                      with(WM_PER_THREAD(int, 3), WM_CONTIGUOUS | last),
                                      with(WM_PER_BLOCK(int, 3), other)},
                                     with_budget(256));
            unsigned *agreed = DEVICE_ARRAY(unsigned, 1);
            assert_ok(wm_launch(plan, WM_KERNEL(take_in_shared), 2, 0, agreed));
            if (!last)
                assert_fails(wm_plan_check(plan, 0), WM_ERROR_MISUSE,
                             "array 3 was taken through wm_in_shared");
            finish(plan);
            assert_int_equal(*HOST_COPY(unsigned, agreed, 1), 2 * 40 * (last ? 4 : 3));
        }
    }
}

static void a_launch_unlike_the_plan_runs_nothing(void) {
    counters *seen = DEVICE_ARRAY(counters, 1);
    for (const unsigned flags : {0, (int)WM_GLOBAL}) {
        wm_plan *plan = plan_for(WM_KERNEL(stamp), 32, {with(WM_PER_BLOCK(unsigned, 64), flags)});
        wm_space space;
        size_t bytes;
        assert_ok(wm_plan_get_space(plan, 2, 0, &space, &bytes));
        const wm_shared_space on_chip = {space};
        LAUNCH_ON(stamp<wm_space>, 2, dim3(16, 2), bytes, 0, space, 0u, seen);
        assert_fails(wm_plan_check(plan, 0), WM_ERROR_MISUSE,
                     "blocks of 16 x 2 x 1, but planned for 32 x 1 x 1");
        LAUNCH_ON(stamp<wm_shared_space>, 2, 64, bytes, 0, on_chip, 0u, seen);
        assert_fails(wm_plan_check(plan, 0), WM_ERROR_MISUSE,
                     flags ? "launch the wm_space instance" : "blocks of 64 x 1 x 1");
        LAUNCH_ON(stamp<wm_space>, 2, 32, 0, 0, space, 0u, seen);
        assert_fails(wm_plan_check(plan, 0), WM_ERROR_MISUSE, "with 0 bytes of dynamic shared");
        space.wmi.signature += WMI_SIGNATURE_LAYOUT;
        LAUNCH_ON(stamp<wm_space>, 2, 32, bytes, 0, space, 0u, seen);
        assert_fails(wm_plan_check(plan, 0), WM_ERROR_VERSION, "differ in workspace layout");
        finish(plan);
    }
    wm_kernel otherwise_checked = WM_KERNEL(stamp);
    otherwise_checked.checked ^= 1;
    wm_plan *plan = plan_for(otherwise_checked, 32, {WM_PER_BLOCK(unsigned, 64)});
    assert_ok(wm_launch(plan, WM_KERNEL(stamp), 2, 0, 0, seen));
    assert_fails(wm_plan_check(plan, 0), WM_ERROR_VERSION, "-DWM_CHECKED, but its plan");
    finish(plan);
    assert_stamped(seen, 0);
}

enum mistake { NONE, KIND, SIZE, SCOPE, UNLISTED, FAR_OFF, UNDEMANDED, UNENTERED, NESTED };
static const int mistakes_line = __LINE__;

/* One thread of each block makes the mistake, and the rest carry on. */
template <class Space>
__global__ void make(Space space, mistake chosen, counters *seen) {
    const mistake mine = threadIdx.x == 5 ? chosen : NONE;
    if (mine == UNENTERED)
        wm_block_array<unsigned>(space, 0)[0] = 1;
    WM_ENTER(space);
    if (mine == KIND)
        wm_block_array<float>(space, 0)[0] = 1;
    if (mine == SIZE)
        wm_block_array<unsigned long long>(space, 0)[0] = 1;
    if (mine == SCOPE)
        wm_thread_array<unsigned>(space, 0)[0] = 1;
    if (mine == UNLISTED || mine == FAR_OFF)
        wm_block_array<unsigned>(space, mine == UNLISTED ? 2 : 4000)[0] = 1;
    if (mine == UNDEMANDED)
        wm_block_array<int>(space, 1)[0] = 1;
    if (mine == NESTED) {
        WM_ENTER(space);
    }
    __syncthreads();
    atomicAdd(&seen->blocks, 1);
}

/* There is one slot, so a mistake that leaked it would hang the next block. */
static void a_thread_that_breaks_a_rule_ends_alone(void) {
    const struct {
        mistake made;
        int line;
        const char *cause;
    } cases[] = {{UNENTERED, 7, "array 0 was taken outside WM_ENTER's scope"},
                 {KIND, 10,
                  "a wm_block_array of 4-byte floats, but the plan lists a wm_block_array of "
                  "4-byte unsigned"},
                 {SIZE, 12, "of 8-byte unsigned integers, but"},
                 {SCOPE, 14, "taken as a wm_thread_array"},
                 {UNLISTED, 16, "the plan lists no such array"},
                 {FAR_OFF, 16, "array 4000"},
                 {UNDEMANDED, 18, "before its wm_demand"},
                 {NESTED, 20, "inside the scope of another"}};
    wm_plan *plan =
        plan_for(WM_KERNEL(make), 40, {scratch_of(64), with(WM_PER_BLOCK(int, 1), WM_ON_DEMAND)},
                 with_budget(256));
    for (const auto &each : cases) {
        counters *seen = DEVICE_ARRAY(counters, 1);
        assert_ok(wm_launch(plan, WM_KERNEL(make), 3, 0, each.made, seen));
        assert_fails(wm_plan_check(plan, 0), WM_ERROR_MISUSE, each.cause);
        char place[32];
        snprintf(place, sizeof place, "%d, block (", mistakes_line + each.line);
        assert_contains(wm_last_error(), place);
        assert_contains(wm_last_error(), "thread (5, 0, 0)");
        assert_stamped(seen, 3 * 39);
    }
    finish(plan);
}

template <class Space>
__global__ void ask_for_slot(Space space, unsigned *slot) {
    WM_ENTER(space);
    *slot = wm_slot(space) + 1;
}

static void a_slot_number_needs_a_slot(void) {
    wm_plan *plan = plan_for(WM_KERNEL(ask_for_slot), 1, {WM_PER_BLOCK(int, 1)});
    unsigned *slot = DEVICE_ARRAY(unsigned, 1);
    assert_ok(wm_launch(plan, WM_KERNEL(ask_for_slot), 1, 0, slot));
    assert_fails(wm_plan_check(plan, 0), WM_ERROR_MISUSE, "set `slot_numbers`");
    assert_int_equal(*HOST_COPY(unsigned, slot, 1), 0);
    finish(plan);
}

TEST_MAIN(TEST_ONCE(bad_arrays_are_refused), TEST_ONCE(bad_calls_are_refused),
          TEST(every_form_of_launch_gives_the_same), TEST(a_launch_unlike_the_plan_runs_nothing),
          TEST_SEEDS(a_thread_that_breaks_a_rule_ends_alone, 5),
          TEST_ONCE(a_slot_number_needs_a_slot), TEST_ONCE(an_empty_grid_does_nothing),
          TEST(wm_in_shared_takes_only_arrays_that_cannot_spill))
