/* The export to CSR, and the lists' other host calls. */
#include "lists_support.cuh"

#include <math.h>

/* Long lists and long runs of empty ones, each of which spans several warps' shares. */
static size_t uneven(unsigned list) {
    if (list % SIZED(50000, 500) == 77)
        return SIZED(100000, 3000);
    return list / SIZED(30000, 300) % 2 ? 0 : mix(list) % 40;
}

static void any_mix_of_lengths_exports_with_either_width(void) {
    const fixture made(SIZED(200001, 1001), sizeof(unsigned));
    const rows<unsigned> expected = random_rows<unsigned>(made.count, uneven);
    append(made, expected);
    assert_same_rows(exported<unsigned, int>(made), expected);
    assert_same_rows(exported<unsigned, long long>(made), expected);
    made.finish();
}

static void nothing_exports_as_zeros(void) {
    for (const size_t count : {0, 5}) {
        const fixture made(count, sizeof(int));
        assert_ok(wm_lists_reset(made.lists, 0));
        assert_same_rows(exported<int>(made, WM_SORT_SIGNED), rows<int>(count));
        made.finish();
    }
}

template <class T, class Less = std::less<T>>
static void sorts(rows<T> items, wm_sort sort, size_t key_bytes = 0, Less less = {}) {
    const fixture made(items.size(), sizeof(T));
    append(made, items);
    for (std::vector<T> &row : items)
        std::sort(row.begin(), row.end(), less);
    assert_same_rows(exported<T>(made, sort, key_bytes), items);
    made.finish();
}

template <class T>
static rows<T> some_rows() {
    return random_rows<T>(SIZED(3000, 8), [](unsigned i) { return mix(i) % 90; });
}

template <class T>
static void sorts_floats() {
    rows<T> items = some_rows<T>();
    for (std::vector<T> &row : items)
        std::replace_if(
            row.begin(), row.end(), [](T x) { return isnan(x); }, (T)1);
    items[0] = {1, (T)INFINITY, -(T)0, -2, 0, -(T)INFINITY, -1};
    sorts(items, WM_SORT_FLOAT, 0,
          [](T a, T b) { return a < b || (a == b && signbit(a) && !signbit(b)); });
}

static void each_list_sorts_by_any_key(void) {
    sorts(some_rows<int>(), WM_SORT_SIGNED);
    sorts(some_rows<short>(), WM_SORT_SIGNED);
    sorts(some_rows<unsigned char>(), WM_SORT_UNSIGNED);
    sorts(some_rows<long long>(), WM_SORT_SIGNED);
    sorts_floats<float>();
    sorts_floats<double>();

    rows<int3> ties = some_rows<int3>();
    for (std::vector<int3> &row : ties)
        for (int3 &item : row)
            item = {item.x % 3, item.y & 3, item.z & INT32_MAX};
    sorts(ties, WM_SORT_SIGNED, sizeof(int), [](int3 a, int3 b) {
        return a.x != b.x ? a.x < b.x : a.y != b.y ? a.y < b.y : a.z < b.z;
    });
}

static void a_short_output_is_a_valid_prefix_and_is_reported(void) {
    const fixture made(4, sizeof(int));
    append(made, rows<int>{{3, 1}, std::vector<int>(100, 5), {}, {9}});
    int *offsets = DEVICE_ARRAY(int, 5), *values = DEVICE_ARRAY(int, 51);
    assert_ok(wm_lists_to_csr(made.lists, offsets, sizeof *offsets, values, 50, NULL, 0));
    assert_fails(wm_lists_check(made.lists, 0), WM_ERROR_NO_MEMORY,
                 "its capacity of 50 items is too small: it needs 103");
    assert_same_rows(rows_of(4, offsets, values), {{3, 1}, std::vector<int>(48, 5), {}, {}});
    assert_int_equal(*HOST_COPY(int, values + 50, 1), 0);
    assert_int_equal(made.items(), 103);
    made.finish();
}

/* The sizes are planted, and no item is read, as the output has no room. */
static void offsets_that_overflow_are_reported(void) {
    const fixture made(3, 1);
    const wmi_u32 sizes[] = {2000000000, 2000000000, 294967297};
    assert_cuda(cudaMemcpy(made.ref.wmi_sizes, sizes, sizeof sizes, cudaMemcpyHostToDevice));
    assert_int_equal(made.items(), (1ULL << 32) + 1);
    long long *offsets = DEVICE_ARRAY(long long, 4);
    assert_ok(wm_lists_to_csr(made.lists, offsets, 4, NULL, 0, NULL, 0));
    assert_fails(wm_lists_check(made.lists, 0), WM_ERROR_ARGUMENT,
                 "4,294,967,297 items overflow 4-byte offsets");
    assert_ok(wm_lists_to_csr(made.lists, offsets, 8, NULL, 0, NULL, 0));
    assert_fails(wm_lists_check(made.lists, 0), WM_ERROR_NO_MEMORY, "it needs 4,294,967,297");
    made.finish();
}

static __global__ void push_countdown(const __grid_constant__ wm_lists_ref lists,
                                      const long long *count) {
    if (thread_number() < *count)
        wm_lists_push(lists, thread_number() % 3, *count - thread_number());
}

static void a_graph_empties_fills_and_exports(void) {
    const fixture made(3, sizeof(long long));
    long long *count = DEVICE_ARRAY(long long, 1), *values = DEVICE_ARRAY(long long, 256);
    int *offsets = DEVICE_ARRAY(int, 4);
    wm_csr_options options = WM_CSR_OPTIONS_INIT;
    options.sort = WM_SORT_SIGNED;
    cudaStream_t stream = new_stream();
    for (const bool by_heap : {false, true}) {
        wm_lists_stats stats = WM_LISTS_STATS_INIT;
        assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        assert_ok(by_heap ? wm_heap_reset(made.heap, stream) : wm_lists_reset(made.lists, stream));
        LAUNCH_ON(push_countdown, 4, BLOCK, 0, stream, made.ref, count);
        assert_fails(wm_lists_check(made.lists, stream), WM_ERROR_UNSUPPORTED, "captured");
        assert_fails(wm_lists_get_stats(made.lists, &stats, stream), WM_ERROR_UNSUPPORTED,
                     "captured");
        assert_ok(wm_lists_to_csr(made.lists, offsets, 4, values, 256, &options, stream));
        cudaGraphExec_t graph = end_capture(stream);
        for (const long long items : {256, 100, 0}) {
            assert_cuda(cudaMemcpyAsync(count, &items, sizeof items, cudaMemcpyDefault, stream));
            assert_cuda(cudaGraphLaunch(graph, stream));
            rows<long long> expected(3);
            for (long long item = 1; item <= items; item++)
                expected[(items - item) % 3].push_back(item);
            assert_same_rows(rows_of(3, offsets, values), expected);
        }
        assert_cuda(cudaGraphExecDestroy(graph));
    }
    assert_cuda(cudaStreamDestroy(stream));
    made.finish();
}

static void lists_and_their_heap_end_in_either_order(void) {
    const fixture made(3, sizeof(int));
    wm_lists *brief;
    assert_ok(wm_lists_create(&brief, made.heap, 1000, sizeof(int), NULL));
    cudaStream_t stream = new_stream();
    assert_cuda(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    assert_ok(wm_heap_reset(made.heap, stream));
    cudaGraphExec_t graph = end_capture(stream);
    assert_ok(wm_lists_destroy(brief));
    const std::vector<int> ones(3001, 1);
    const int *bystander = on_device(ones);
    assert_cuda(cudaGraphLaunch(graph, stream));
    assert_memory_equal(HOST_COPY(int, bystander, 3001), ones.data(), 3001 * sizeof(int));
    assert_cuda(cudaGraphExecDestroy(graph));
    assert_cuda(cudaStreamDestroy(stream));

    append(made, rows<int>{ones});
    assert_ok(wm_heap_destroy(made.heap));
    assert_fails(wm_lists_reset(made.lists, 0), WM_ERROR_ARGUMENT, "heap has been destroyed");
    assert_ok(wm_lists_destroy(made.lists));
}

static void bad_arguments_are_refused_by_name(void) {
    const fixture made(3, 12);
    const wm_status bad = WM_ERROR_ARGUMENT;
    wm_lists *lists = made.lists;
    assert_fails(wm_lists_create(NULL, made.heap, 1, 4, NULL), bad, "is NULL");
    assert_fails(wm_lists_create(&lists, NULL, 1, 4, NULL), bad, "heap is NULL");
    assert_null(lists);
    assert_fails(wm_lists_create(&lists, made.heap, SIZE_MAX, 4, NULL), bad, "list_count");
    assert_fails(wm_lists_create(&lists, made.heap, 1, 0, NULL), bad, "item_bytes is 0");
    assert_fails(wm_lists_create(&lists, made.heap, 1, 65537, NULL), bad, "item_bytes is 65,537");
    assert_fails(wm_lists_check(NULL, 0), bad, "lists is NULL");
    assert_ok(wm_lists_destroy(NULL));

    lists = made.lists;
    char *memory = DEVICE_ARRAY(char, 64), on_host[64];
    assert_fails(wm_lists_to_csr(lists, memory, 2, memory, 1, NULL, 0), bad, "offset_bytes is 2");
    assert_fails(wm_lists_to_csr(lists, NULL, 4, memory, 1, NULL, 0), bad, "offsets is NULL");
    assert_fails(wm_lists_to_csr(lists, memory + 4, 8, memory, 1, NULL, 0), bad, "aligned");
    assert_fails(wm_lists_to_csr(lists, memory, 4, NULL, 1, NULL, 0), bad, "values is NULL");
    assert_fails(wm_lists_to_csr(lists, memory, 4, on_host, 1, NULL, 0), bad, "byte of values");
    assert_fails(wm_lists_to_csr(lists, memory, 4, memory, SIZE_MAX, NULL, 0), bad, "overflows");
    wm_csr_options options = WM_CSR_OPTIONS_INIT;
    options.sort = WM_SORT_FLOAT;
    assert_fails(wm_lists_to_csr(lists, memory, 4, memory, 1, &options, 0), bad, "key_bytes");
    made.finish();
}

TEST_MAIN(TEST(any_mix_of_lengths_exports_with_either_width), TEST_ONCE(nothing_exports_as_zeros),
          TEST_ONCE(each_list_sorts_by_any_key),
          TEST_ONCE(a_short_output_is_a_valid_prefix_and_is_reported),
          TEST_ONCE(offsets_that_overflow_are_reported), TEST(a_graph_empties_fills_and_exports),
          TEST_ONCE(lists_and_their_heap_end_in_either_order),
          TEST_ONCE(bad_arguments_are_refused_by_name))
