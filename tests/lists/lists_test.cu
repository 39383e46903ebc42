/* The lists' device calls. It is also built in checked mode. */
#include "lists_support.cuh"

/* Half of all items go to list 0, a quarter to a few lists, and the rest thinly to the
 * first half. */
static __host__ __device__ unsigned skewed(unsigned item, unsigned list_count) {
    const unsigned bits = mix(item);
    return bits & 1 ? 0 : (bits >> 2) % (bits & 2 ? 7 : list_count / 2);
}

static __global__ void push_skewed(const __grid_constant__ wm_lists_ref lists, unsigned list_count,
                                   unsigned first, bool *accepted) {
    for (unsigned turn = 0; turn < mix(thread_number()) % 5; turn++) {
        const unsigned item = first + thread_number() * 4 + turn;
        if (wm_lists_push(lists, skewed(item, list_count), item))
            accepted[item - first] = true;
    }
}

/* Adds what was accepted to `expected`, and gives the number of refusals. */
static size_t push_a_batch(const fixture &made, unsigned blocks, unsigned first,
                           rows<unsigned> &expected) {
    const unsigned threads = blocks * 100;
    bool *accepted = DEVICE_ARRAY(bool, 4 * threads);
    LAUNCH(push_skewed, blocks, 100, made.ref, (unsigned)made.count, first, accepted);
    accepted = HOST_COPY(bool, accepted, 4 * threads);
    size_t refused = 0;
    for (unsigned k = 0; k < 4 * threads; k++) {
        if (accepted[k])
            expected[skewed(first + k, (unsigned)made.count)].push_back(first + k);
        else
            refused += k % 4 < mix(k / 4) % 5;
    }
    return refused;
}

static void any_thread_pushes_to_any_list(void) {
    const fixture made(SIZED(100000, 60), sizeof(unsigned));
    rows<unsigned> expected(made.count);
    for (unsigned batch = 0; batch < 2; batch++)
        assert_int_equal(push_a_batch(made, SIZED(6000, 4), batch << 24, expected), 0);
    assert_true(expected[0].size() > SIZED(1000000, 500));
    assert_same_rows(exported<unsigned>(made, WM_SORT_UNSIGNED), expected);
    made.finish();
}

static __global__ void push_to_either(const __grid_constant__ wm_lists_ref a,
                                      const __grid_constant__ wm_lists_ref b) {
    wm_lists_push(mix(thread_number()) % 2 ? a : b, 0, thread_number());
    if (thread_number() < BLOCK) {
        wm_lists_writer<unsigned> mine(mix(threadIdx.x) % 2 ? a : b, 1 + threadIdx.x);
        for (unsigned k = 0; k < 40; k++)
            mine.push(k);
    }
}

static void each_lane_may_have_its_own_lists(void) {
    const fixture a(1 + BLOCK, sizeof(unsigned)), b(1 + BLOCK, sizeof(unsigned));
    const unsigned blocks = SIZED(1000, 3);
    LAUNCH(push_to_either, blocks, BLOCK, a.ref, b.ref);
    rows<unsigned> expected[2] = {rows<unsigned>(a.count), rows<unsigned>(a.count)};
    for (unsigned i = 0; i < blocks * BLOCK; i++)
        expected[mix(i) % 2][0].push_back(i);
    for (unsigned k = 0; k < 40 * BLOCK; k++)
        expected[mix(k / 40) % 2][1 + k / 40].push_back(k % 40);
    assert_same_rows(exported<unsigned>(a, WM_SORT_UNSIGNED), expected[1]);
    assert_same_rows(exported<unsigned>(b, WM_SORT_UNSIGNED), expected[0]);
    a.finish();
    b.finish();
}

template <class T>
static __global__ void push_one_each(const __grid_constant__ wm_lists_ref lists, const T *items) {
    wm_lists_push(lists, thread_number(), items[thread_number()]);
}

template <class T>
static __global__ void write_by_warps(const __grid_constant__ wm_lists_ref lists, unsigned length,
                                      const T *items) {
    __shared__ T staging[BLOCK / 32][70];
    const unsigned list = thread_number() / 32;
    wm_lists_warp_writer<T> ours(lists, list, staging[threadIdx.x / 32]);
    for (unsigned k = threadIdx.x % 32; k < length; k += 32)
        ours.push_if(mix(k + list) % 64 < list, items[k]);
}

/* Plants what earlier writers would have taught. */
static void expect_size(const fixture &made, wmi_u32 usual) {
    assert_cuda(cudaMemcpy(made.ref.wmi_usual_size, &usual, sizeof usual, cudaMemcpyHostToDevice));
}

/* Each way of appending goes on from wherever the others left each list. */
template <class T>
static void keeps_the_order_of() {
    const fixture made(BLOCK, sizeof(T));
    rows<T> expected(made.count);
    expect_size(made, 70);
    for (unsigned round = 0; round < 2; round++) {
        const rows<T> more = random_rows<T>(made.count, [](unsigned i) { return i * 2 - i % 2; });
        const std::vector<T> items = random_rows<T>(1, [](unsigned) { return 160; })[0];
        append(made, more);
        LAUNCH(push_one_each<T>, 1, BLOCK, made.ref, on_device(items));
        LAUNCH(write_by_warps<T>, 32, BLOCK, made.ref, 160, on_device(items));
        for (unsigned i = 0; i < made.count; i++) {
            expected[i].insert(expected[i].end(), more[i].begin(), more[i].end());
            expected[i].push_back(items[i]);
            for (unsigned k = 0; k < 160; k++)
                if (mix(k + i) % 64 < i)
                    expected[i].push_back(items[k]);
        }
    }
    assert_same_rows(exported<T>(made), expected);
    made.finish();
}

static void owners_keep_their_order_for_items_of_any_size(void) {
    keeps_the_order_of<unsigned char>();
    keeps_the_order_of<unsigned short>();
    keeps_the_order_of<unsigned>();
    keeps_the_order_of<unsigned long long>();
    keeps_the_order_of<blob<7>>();
    keeps_the_order_of<blob<100>>();
}

static void writers_learn_the_usual_size_and_then_allocate_once(void) {
    const fixture made(SIZED(1 << 20, 4), sizeof(unsigned));
    const rows<unsigned> lists(made.count, std::vector<unsigned>(40));
    for (int round = 0; round < SIZED(10, 40); round++) {
        assert_ok(wm_heap_reset(made.heap, 0));
        append(made, lists);
    }
    wm_heap_stats stats = WM_HEAP_STATS_INIT;
    assert_ok(wm_heap_get_stats(made.heap, &stats, 0));
    assert_int_equal(stats.allocations, made.count);
    made.finish();
}

static __global__ void write_by_a_short_warp(const __grid_constant__ wm_lists_ref lists,
                                             bool *right) {
    __shared__ unsigned staging[32];
    wm_lists_warp_writer<unsigned> ours(lists, 0, staging);
    for (unsigned k = threadIdx.x; k < 100; k += 20)
        ours.push_if(true, k);
    right[threadIdx.x] = ours.size() == 100 && ours.flush() && wm_lists_size(lists, 0) == 100 &&
                         wm_lists_view<unsigned>(lists, 0)[99 - threadIdx.x] == 99 - threadIdx.x;
}

static void a_warp_may_be_short_and_read_what_it_flushed(void) {
    const fixture made(1, sizeof(unsigned));
    bool *right = DEVICE_ARRAY(bool, 20);
    LAUNCH(write_by_a_short_warp, 1, 20, made.ref, right);
    right = HOST_COPY(bool, right, 20);
    assert_int_equal(std::count(right, right + 20, true), 20);
    made.finish();
}

static __global__ void hash_and_reverse(const __grid_constant__ wm_lists_ref lists, uint2 *hashes) {
    const wm_lists_view<unsigned> items(lists, thread_number());
    const wm_lists_view<const unsigned> constant = items;
    uint2 &hash = hashes[thread_number()];
    for (unsigned item : constant)
        hash.x = mix(hash.x + item);
    for (size_t k = 0; k < wm_lists_size(lists, thread_number()); k++)
        hash.y = mix(hash.y + items[k]);
    for (auto low = items.begin(), high = items.end(); high - low > 1; ++low) {
        const unsigned kept = *low;
        *low = *--high;
        *high = kept;
    }
}

static void later_kernels_read_and_change_items(void) {
    const fixture made(BLOCK, sizeof(unsigned));
    rows<unsigned> expected = random_rows<unsigned>(BLOCK, [](unsigned i) { return i * i / 3; });
    append(made, expected);
    uint2 *hashes = DEVICE_ARRAY(uint2, BLOCK);
    LAUNCH(hash_and_reverse, 1, BLOCK, made.ref, hashes);
    hashes = HOST_COPY(uint2, hashes, BLOCK);
    for (unsigned i = 0; i < BLOCK; i++) {
        unsigned hash = 0;
        for (unsigned item : expected[i])
            hash = mix(hash + item);
        assert_int_equal(hashes[i].x, hash);
        assert_int_equal(hashes[i].y, hash);
        std::reverse(expected[i].begin(), expected[i].end());
    }
    assert_same_rows(exported<unsigned>(made), expected);
    made.finish();
}

static __global__ void clear_odd_lists(const __grid_constant__ wm_lists_ref lists) {
    if (thread_number() % 2)
        wm_lists_clear(lists, thread_number());
}

static void emptying_gives_the_memory_back(void) {
    const fixture made(BLOCK, sizeof(unsigned));
    const rows<unsigned> full = random_rows<unsigned>(BLOCK, [](unsigned) { return 200; });
    rows<unsigned> half = full;
    for (unsigned i = 1; i < BLOCK; i += 2)
        half[i].clear();
    append(made, full);
    const size_t bytes = made.heap_bytes_in_use();
    LAUNCH(clear_odd_lists, 1, BLOCK, made.ref);
    assert_int_equal(made.heap_bytes_in_use(), bytes / 2);
    assert_same_rows(exported<unsigned>(made), half);

    for (const bool by_heap : {false, true}) {
        assert_ok(by_heap ? wm_heap_reset(made.heap, 0) : wm_lists_reset(made.lists, 0));
        assert_int_equal(made.items(), 0);
        assert_int_equal(made.heap_bytes_in_use(), 0);
        append(made, full);
        assert_same_rows(exported<unsigned>(made), full);
    }
    made.finish();
}

/* Takes all of the heap but about 4 KiB, as a chain from `*chain`. */
static __global__ void hoard(const __grid_constant__ wm_heap_ref heap, void **chain) {
    void *spared = wm_malloc(heap, 4096);
    for (size_t bytes = 1 << 18; bytes >= 16; bytes /= 4)
        while (void **taken = (void **)wm_malloc(heap, bytes)) {
            *taken = *chain;
            *chain = taken;
        }
    wm_free(heap, spared);
}

static __global__ void release_hoard(const __grid_constant__ wm_heap_ref heap, void **chain) {
    while (void **taken = (void **)*chain) {
        *chain = *taken;
        wm_free(heap, taken);
    }
}

static void assert_refused(const fixture &made, size_t items) {
    assert_true(items > 0);
    assert_fails(wm_lists_check(made.lists, 0), WM_ERROR_NO_MEMORY, "out of memory for ");
    size_t reported = 0;
    for (const char *c = strstr(wm_last_error(), "for ") + 4; *c != ' '; c++)
        reported = *c == ',' ? reported : reported * 10 + (*c - '0');
    assert_int_equal(reported, items);
    assert_fails(wm_heap_check(made.heap, 0), WM_ERROR_NO_MEMORY, "");
}

static void running_out_loses_no_push_and_does_not_last(void) {
    const fixture made(SIZED(2000, 20), sizeof(unsigned), 4 << 20);
    void **chain = DEVICE_ARRAY(void *, 1);
    rows<unsigned> expected(made.count);
    LAUNCH(hoard, 1, 1, wm_heap_get_ref(made.heap), chain);
    for (unsigned batch = 0; batch < 2; batch++)
        assert_refused(made, push_a_batch(made, SIZED(5000, 8), batch << 24, expected));
    assert_same_rows(exported<unsigned>(made, WM_SORT_UNSIGNED), expected);

    LAUNCH(release_hoard, 1, 1, wm_heap_get_ref(made.heap), chain);
    assert_int_equal(push_a_batch(made, SIZED(200, 3), 2 << 24, expected), 0);
    assert_same_rows(exported<unsigned>(made, WM_SORT_UNSIGNED), expected);
    made.finish();
}

/* Lists 0 to 31 belong to the first warp's threads, and list 32 to the second warp. */
static __global__ void write_until_refused(const __grid_constant__ wm_lists_ref lists,
                                           unsigned *sizes, unsigned *warp_tried) {
    __shared__ unsigned staging[64];
    if (threadIdx.x < 32) {
        wm_lists_writer<unsigned> mine(lists, threadIdx.x);
        while (mine.push((unsigned)mine.size()))
            sizes[threadIdx.x]++;
    } else {
        wm_lists_warp_writer<unsigned> ours(lists, 32, staging);
        unsigned next = threadIdx.x % 32;
        do {
            ours.push_if(true, next);
            next += 32;
        } while (ours.flush());
        sizes[32] = (unsigned)ours.size();
        *warp_tried = next / 32 * 32;
    }
}

static void running_out_loses_nothing_that_a_writer_accepted(void) {
    const fixture made(33, sizeof(unsigned), 1 << 20);
    unsigned *sizes = DEVICE_ARRAY(unsigned, 34);
    LAUNCH(write_until_refused, 1, 64, made.ref, sizes, sizes + 33);
    sizes = HOST_COPY(unsigned, sizes, 34);
    assert_refused(made, 32 + sizes[33] - sizes[32]);
    rows<unsigned> expected(33);
    for (unsigned i = 0; i < 33; i++)
        for (unsigned k = 0; k < sizes[i]; k++)
            expected[i].push_back(k);
    assert_true(made.items() > 50000);
    assert_same_rows(exported<unsigned>(made), expected);
    made.finish();
}

template <class T>
static __global__ void use_every_call(const __grid_constant__ wm_lists_ref lists, long long list,
                                      bool *refused) {
    __shared__ T staging[32];
    wm_lists_writer<T> mine(lists, list);
    wm_lists_warp_writer<T> ours(lists, list, staging);
    ours.push_if(true, T());
    *refused = !wm_lists_push(lists, list, T()) && !mine.push(T()) && !ours.flush() &&
               wm_lists_size(lists, list) == 0 && wm_lists_view<T>(lists, list).size() == 0;
    wm_lists_clear(lists, list);
}

static __global__ void name_a_list_each(const __grid_constant__ wm_lists_ref lists) {
    __shared__ int staging[32];
    wm_lists_warp_writer<int>(lists, threadIdx.x / 16, staging).push_if(true, 1);
}

static void misuse_changes_nothing_and_is_reported(void) {
    const fixture made(3, sizeof(int));
    const auto refuses = [](auto kernel, wm_lists_ref lists, long long list) {
        bool *refused = DEVICE_ARRAY(bool, 1);
        LAUNCH(kernel, 1, 1, lists, list, refused);
        assert_true(*HOST_COPY(bool, refused, 1));
    };
    refuses(use_every_call<int>, made.ref, 3);
    assert_fails(wm_lists_check(made.lists, 0), WM_ERROR_MISUSE,
                 "6 calls had a list number out of range: the first was 3, and there are 3 lists");
    refuses(use_every_call<int>, made.ref, -1);
    refuses(use_every_call<int>, made.ref, 1LL << 32);
    refuses(use_every_call<double>, made.ref, 0);
    assert_fails(wm_lists_check(made.lists, 0), WM_ERROR_MISUSE,
                 "items of 8 B, and the lists were created for items of 4 B");
    assert_contains(wm_last_error(),
                    "Also, 12 calls had a list number out of range: the first was -1");
    refuses(use_every_call<int>, wm_lists_get_ref(NULL), 0);
    LAUNCH(name_a_list_each, 1, 32, made.ref);
    assert_fails(wm_lists_check(made.lists, 0), WM_ERROR_MISUSE, "named different lists");
    assert_int_equal(made.items(), 0);
    made.finish();
}

#ifdef WM_CHECKED
static __global__ void break_the_rules(const __grid_constant__ wm_lists_ref lists, int *out) {
    {
        wm_lists_writer<int> first(lists, 1), second(lists, 1);
        *out = first.push(7) && !second.push(8) && !wm_lists_push(lists, 1, 9);
        wm_lists_clear(lists, 1);
    }
    *out += wm_lists_push(lists, 1, 10);
    *out = wm_lists_view<int>(lists, 1)[2];
}

static void checked_mode_reports_overlaps_and_bad_indices(void) {
    const fixture made(2, sizeof(int));
    int *out = DEVICE_ARRAY(int, 1);
    LAUNCH(break_the_rules, 1, 1, made.ref, out);
    assert_fails(wm_lists_check(made.lists, 0), WM_ERROR_MISUSE, "the first was 2, in a list of 2");
    assert_contains(wm_last_error(), "3 calls used a list that had a writer, first list 1");
    assert_contains(wm_last_error(), "lists_test.cu:");
    assert_int_equal(*HOST_COPY(int, out, 1), 2);
    assert_same_rows(exported<int>(made), {{}, {7, 10}});
    made.finish();
}
#define TEST_OF_THIS_MODE TEST_ONCE(checked_mode_reports_overlaps_and_bad_indices)
#else
/* Lists are at their emptiest one item after they grow, so it measures at every length. */
template <class T>
static void stays_within_budget() {
    const fixture made(1, sizeof(T), 64 << 20);
    const size_t head = sizeof(wmi_u32) + sizeof(wmi_u64) + wmi_inline_stride(sizeof(T));
    for (size_t items = 0, more = 0; items * sizeof(T) < 100000;) {
        append(made, rows<T>{std::vector<T>(more)});
        items += more;
        assert_in_range(head + made.heap_bytes_in_use(), 0, 2 * items * sizeof(T) + 64);
        const size_t capacity = wmi_link_end(*HOST_COPY(wmi_u64, made.ref.wmi_links, 1));
        more = std::max(capacity, (size_t)wmi_inline_items(sizeof(T))) + 1 - items;
    }
    made.finish();
}

/* Writers that expect 100 items leave lists of every smaller size. */
template <class T>
static void gives_back_a_wrong_guess() {
    const fixture made(1, sizeof(T));
    const size_t head = sizeof(wmi_u32) + sizeof(wmi_u64) + wmi_inline_stride(sizeof(T));
    for (size_t items = 0; items < 140; items += 1 + items / 16) {
        const rows<T> one = random_rows<T>(1, [=](unsigned) { return items; });
        expect_size(made, 100);
        assert_ok(wm_lists_reset(made.lists, 0));
        append(made, one);
        assert_in_range(head + made.heap_bytes_in_use(), 0, 2 * items * sizeof(T) + 64);
        assert_same_rows(exported<T>(made), one);
    }
    made.finish();
}

static void lists_take_at_most_twice_their_items_and_64_bytes(void) {
    stays_within_budget<unsigned char>();
    stays_within_budget<unsigned>();
    stays_within_budget<unsigned long long>();
    stays_within_budget<blob<7>>();
    stays_within_budget<blob<100>>();
    gives_back_a_wrong_guess<unsigned char>();
    gives_back_a_wrong_guess<unsigned>();
    gives_back_a_wrong_guess<blob<7>>();
    gives_back_a_wrong_guess<blob<100>>();
}
#define TEST_OF_THIS_MODE TEST_ONCE(lists_take_at_most_twice_their_items_and_64_bytes)
#endif

TEST_MAIN(TEST_SEEDS(any_thread_pushes_to_any_list, 10), TEST(each_lane_may_have_its_own_lists),
          TEST_ONCE(owners_keep_their_order_for_items_of_any_size),
          TEST_ONCE(writers_learn_the_usual_size_and_then_allocate_once),
          TEST(a_warp_may_be_short_and_read_what_it_flushed),
          TEST_ONCE(later_kernels_read_and_change_items), TEST_ONCE(emptying_gives_the_memory_back),
          TEST_SEEDS(running_out_loses_no_push_and_does_not_last, 5),
          TEST_ONCE(running_out_loses_nothing_that_a_writer_accepted),
          TEST_ONCE(misuse_changes_nothing_and_is_reported), TEST_OF_THIS_MODE)
