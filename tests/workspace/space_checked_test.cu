/* Checked mode finds overruns of workspace arrays, on chip and in a slot, and cries no wolf. */
#include "../support/space_layouts.h"

enum { LENGTH = 25, CULPRIT = 37 };
enum way {
    BY_VIEW,
    BY_EXTENTS,
    BY_THREAD_VIEW,
    BY_POINTER,
    BY_WARP_POINTER,
    BY_THREAD_POINTER,
    NOT_AT_ALL
};
static const int kernels_line = __LINE__;

template <class Space>
__global__ void write_at(Space space, way chosen, int index) {
    WM_ENTER(space);
    if (blockIdx.x != 2 || threadIdx.x != CULPRIT)
        chosen = NOT_AT_ALL;
    auto row = wm_block_array<float>(space, 0);
    if (chosen == BY_VIEW)
        row[index] = 1;
    if (chosen == BY_EXTENTS)
        wm_warp_array<double>(space, 1)(0, index) = 1;
    if (chosen == BY_THREAD_VIEW)
        wm_thread_array<int>(space, 2)[index] = 1;
    dawdle(1);
    if (chosen == BY_POINTER)
        row.data()[index] = 1;
    if (chosen == BY_WARP_POINTER)
        wm_warp_array<double>(space, 1).data()[LENGTH + index] = 1;
    if (chosen == BY_THREAD_POINTER)
        wm_contiguous_array<char>(space, 3).data()[index] = 1;
    __syncthreads(); /* or the write would race with the others' look at the guards */
}

static wm_plan *plan_of_four(unsigned flags) {
    return plan_for(WM_KERNEL(write_at), 64,
                    {with(WM_PER_BLOCK(float, LENGTH), flags),
                     with(WM_PER_WARP(double, 2, LENGTH), flags | WM_ZEROED),
                     with(WM_PER_THREAD(int, LENGTH), flags),
                     with(WM_PER_THREAD(char, LENGTH), flags | WM_CONTIGUOUS)},
                    with_budget(16 * KiB));
}

static void one_element_too_far_is_reported(void) {
    const struct {
        way taken;
        int line;
        const char *cause;
    } cases[] = {
        {BY_VIEW, 9, "(37, 0, 0): overrun of array 0: index 25 is not below 25 (elements of 4 B)"},
        {BY_EXTENTS, 11, "(37, 0, 0): overrun of array 1: index 25 is not below 25"},
        {BY_THREAD_VIEW, 13, "(37, 0, 0): overrun of array 2: index 25 is not below 25"},
        {BY_POINTER, 4, "overrun of array 0: byte 100 of its 100 B"},
        {BY_WARP_POINTER, 4, "overrun of array 1: byte 400 of its 400 B"},
        {BY_THREAD_POINTER, 4, "(37, 0, 0): overrun of array 3: byte 25 of its 25 B"}};
    for (const unsigned flags : {0, (int)WM_GLOBAL}) {
        wm_plan *plan = plan_of_four(flags);
        for (const auto &each : cases) {
            assert_ok(wm_launch(plan, WM_KERNEL(write_at), 4, 0, each.taken, LENGTH));
            assert_fails(wm_plan_check(plan, 0), WM_ERROR_MISUSE, each.cause);
            char place[64];
            snprintf(place, sizeof place, "space_checked_test.cu:%d, block (2, 0, 0), thread",
                     kernels_line + each.line);
            assert_contains(wm_last_error(), place);
            assert_ok(wm_launch(plan, WM_KERNEL(write_at), 4, 0, each.taken, LENGTH - 1));
            assert_ok(wm_plan_check(plan, 0));
        }
        assert_ok(wm_launch(plan, WM_KERNEL(write_at), 4, 0, BY_VIEW, -1));
        assert_fails(wm_plan_check(plan, 0), WM_ERROR_MISUSE, "index -1 is not");
        finish(plan);
    }
}

template <class Space>
__global__ void write_past_the_end(Space space) {
    WM_ENTER(space);
    auto words = wm_block_array<unsigned>(space, 0);
    words.data()[words.size()] = 0;
}

/* Without its guard this array would fill the slot exactly, and the write would hit the next. */
static void a_write_past_the_slot_is_reported(void) {
    wm_plan *plan = plan_for(WM_KERNEL(write_past_the_end), 1, {scratch_of(4 * KiB)});
    assert_ok(wm_launch(plan, WM_KERNEL(write_past_the_end), 3, 0));
    assert_fails(wm_plan_check(plan, 0), WM_ERROR_MISUSE, "byte 4,096 of its 4,096 B");
    finish(plan);
}

template <class Space>
__global__ void read_before_writing(Space space, unsigned *found) {
    WM_ENTER(space);
    auto words = wm_block_array<unsigned>(space, 0);
    found[blockIdx.x] = words[words.size() - 1];
    words[words.size() - 1] = 1;
}

static void fresh_arrays_are_poisoned(void) {
    for (const unsigned flags : {0, (int)WM_GLOBAL}) {
        wm_plan *plan = plan_for(WM_KERNEL(read_before_writing), 1,
                                 {with(WM_PER_BLOCK(unsigned, LENGTH), flags)}, with_budget(256));
        unsigned *found = DEVICE_ARRAY(unsigned, 3);
        assert_ok(wm_launch(plan, WM_KERNEL(read_before_writing), 3, 0, found));
        for (int block = 0; block < 3; block++)
            assert_int_equal(HOST_COPY(unsigned, found, 3)[block], 0xfbfbfbfb);
        finish(plan);
    }
}

TEST_MAIN(TEST(one_element_too_far_is_reported), TEST(a_write_past_the_slot_is_reported),
          TEST(fresh_arrays_are_poisoned), TEST_SEEDS(random_layouts_are_aligned_and_disjoint, 30))
