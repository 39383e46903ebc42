/* The owners of workmem.hpp, and what C++ expects of views, array numbers and macros. */
#include "../support/test.h"

#include <workmem/workmem.hpp>

#include <algorithm>
#include <utility>

template <class... Owners>
constexpr bool are_move_only = ((!std::is_copy_constructible_v<Owners> &&
                                 !std::is_copy_assignable_v<Owners> &&
                                 std::is_nothrow_move_constructible_v<Owners> &&
                                 std::is_nothrow_move_assignable_v<Owners>)&&...);
static_assert(are_move_only<wm::heap, wm::lists<int>, wm::arena, wm::pool, wm::plan, wm::staging>);
static_assert(!std::is_convertible_v<wm::heap, wm_heap *>, "a temporary gives no pointer");
static_assert(!std::is_convertible_v<wm_strided<const int>, wm_strided<int>>);
static_assert(!std::is_convertible_v<wm_lists_view<const int>, wm_lists_view<int>>);

template <class Call>
static void assert_throws(wm_status status, const char *text, Call call) {
    wm::error caught(WM_OK, "");
    try {
        call();
    } catch (const wm::error &error) {
        caught = error;
    }
    assert_int_equal(caught.status(), status);
    assert_contains(caught.what(), text);
}

static __global__ void push_and_append(wm_lists_ref lists, wm_arena_ref arena) {
    wm_lists_push(lists, threadIdx.x % 3, -(float)threadIdx.x);
    wm_arena_alloc(arena, 16);
}

static void owners_throw_our_messages_and_release_everything(void) {
#ifdef WM_SIMULATOR
    const sim_census before = sim_take_census();
#endif
    int *offsets;
    float *values;
    assert_cuda(cudaMallocManaged(&offsets, 3 * sizeof *offsets));
    assert_cuda(cudaMallocManaged(&values, 40 * sizeof *values));
    {
        assert_throws(WM_ERROR_ARGUMENT, "wm_heap_create: bytes is 1", [] { wm::heap(1).ref(); });
        assert_throws(WM_ERROR_ARGUMENT, "wm_staging_create", [] { wm::staging(0).get(); });
        wm::heap first, heap(1 << 20);
        heap = std::move(first);
        const wm::lists<float> lists(heap, 2);
        const wm::arena small(100), grown;
        LAUNCH(push_and_append, 1, 60, lists.ref(), small.ref());
        assert_throws(WM_ERROR_MISUSE, "out of range", [&] { lists.check(); });
        assert_throws(WM_ERROR_NO_MEMORY, "960 B", [&] { small.check(); });
        assert_int_equal(small.stats().needed_bytes, 960);
        assert_int_equal(grown.stats().used_bytes, 0);
        lists.to_sorted_csr(offsets, values, lists.stats().items);
        lists.check();
        assert_true(offsets[1] == 20 && values[0] == -57 && values[39] == -1);
        assert_int_equal(heap.stats().allocations, 2);
        lists.reset();
        assert_ok(wm_heap_check_leaks(heap, 0));
        assert_ok(wm_staging_destroy(wm::staging(4096).release()));
    }
    assert_cuda(cudaFree(offsets));
    assert_cuda(cudaFree(values));
#ifdef WM_SIMULATOR
    const sim_census after = sim_take_census();
    assert_memory_equal(&after, &before, sizeof after);
#endif
}

template <class A, class B>
struct both {
    A a;
    B b;
};

enum class array { pairs, mine, total };
enum class arg { unused, weights };
enum { UNUSED };

static __device__ int sum_of(wm_strided<const int> values) {
    int sum = 0;
    for (int value : values)
        sum += value;
    return sum;
}

static __device__ int last_of(wm_span<const both<int, char>> pairs) {
    return pairs.end()[-1].a;
}

template <class Space, class Pair>
static __global__ void use_views(Space space, const __grid_constant__ wm_args<char, int> args,
                                 int *total) {
    WM_ENTER(space);
    if (threadIdx.x == 0)
        for (Pair &pair : wm_block_array<Pair>(space, array::pairs))
            pair.a = 1000 + (int)wm_args_array<UNUSED>(args).size();
    __syncthreads();
    const wm_strided<int> mine = wm_thread_array<int>(space, array::mine);
    auto next = mine.begin();
    for (int weight : wm_args_array<arg::weights>(args))
        *next++ = weight * (int)threadIdx.x;
    auto sum = wm_reduction<int>(space, array::total, wm_sum(), total);
    wm_reduce_scatter(sum, 0, sum_of(mine) + (int)(next - mine.end()));
    wm_reduce_scatter(sum, 1, last_of(wm_block_array<Pair>(space, array::pairs)));
    wm_reduce_finish(sum);
}

static void views_iterate_and_convert_and_enum_classes_number_arrays(void) {
    const auto kernel = WM_KERNEL(use_views, both<int, char>);
    const wm::pool pool;
    wm_plan_options options = WM_PLAN_OPTIONS_INIT;
    options.pool = pool;
    const wm::plan plan(kernel, 32,
                        {WM_PER_BLOCK((both<int, char>), 2, 5), WM_PER_THREAD(int, 3),
                         WM_REDUCTION((std::common_type_t<int, short>), WM_SUM, 2)},
                        options);
    assert_in_range(plan.placement(array::pairs).bytes, 80, 80);
    const int weights[] = {1, 10, 100};
    wm_args<char, int> args;
    assert_ok(wm_args_pack(&args, NULL, 0, {"ab", 2}, {weights, 3}));
    int *total = DEVICE_ARRAY(int, 2);
    plan.launch(kernel, 1, 0, args, total);
    plan.check();
    total = HOST_COPY(int, total, 2);
    assert_int_equal(total[0], 111 * 496);
    assert_int_equal(total[1], 1002 * 32);
    assert_throws(WM_ERROR_ARGUMENT, "wm_plan_get_placement", [&] { plan.placement(3); });
}

TEST_MAIN(TEST_ONCE(owners_throw_our_messages_and_release_everything),
          TEST(views_iterate_and_convert_and_enum_classes_number_arrays))
