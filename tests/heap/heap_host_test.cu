/* The heap's host calls: arguments, streams and graphs, reports, growth and the validator. */
#include "heap_support.cuh"

#include <initializer_list>
#include <stdio.h>
#include <unistd.h>

static void assert_not_created(size_t bytes, wm_heap_options options, wm_status status,
                               const char *text) {
    wm_heap *heap = (wm_heap *)&heap;
    assert_fails(wm_heap_create(&heap, bytes, &options), status, text);
    assert_null(heap);
    assert_cuda(cudaGetLastError());
}

static void bad_arguments_name_their_cause(void) {
    const wm_heap_options plain = WM_HEAP_OPTIONS_INIT;
    const size_t TiB = MiB * MiB;
    static char on_host[1 << 20];
    char *on_card = DEVICE_ARRAY(char, MiB);
    assert_fails(wm_heap_create(NULL, MiB, NULL), WM_ERROR_ARGUMENT, "the heap is NULL");
    assert_not_created(0, plain, WM_ERROR_ARGUMENT, "bytes is 0, and a heap takes from 1 MiB");
    assert_not_created(MiB - 1, plain, WM_ERROR_ARGUMENT, "bytes is 1,048,575");
    assert_not_created(SIZE_MAX, plain, WM_ERROR_ARGUMENT, "to 1 TiB");
    assert_not_created(TiB, plain, WM_ERROR_NO_MEMORY, "cannot allocate 1.0 TiB: the card has");
    assert_not_created(MiB, {}, WM_ERROR_ARGUMENT, "struct_size is 0");
    assert_not_created(2 * MiB, heap_options(NULL, MiB), WM_ERROR_ARGUMENT,
                       "max_bytes is 1,048,576");
    assert_not_created(MiB, heap_options(NULL, TiB + 1), WM_ERROR_ARGUMENT, "max_bytes");
    assert_not_created(MiB, heap_options(on_card, 2 * MiB), WM_ERROR_ARGUMENT, "not both");
    assert_not_created(MiB, heap_options(on_host, 0), WM_ERROR_ARGUMENT,
                       "first byte of options.memory");
    assert_not_created(TiB, heap_options(on_card, 0), WM_ERROR_ARGUMENT,
                       "last byte of options.memory");

    wm_heap *heap = new_heap(MiB);
    wm_heap_stats stats = {};
    assert_fails(wm_heap_get_stats(heap, NULL, 0), WM_ERROR_ARGUMENT, "results is NULL");
    assert_fails(wm_heap_get_stats(heap, &stats, 0), WM_ERROR_ARGUMENT, "its _INIT macro");
    assert_fails(wm_heap_get_failures(heap, NULL), WM_ERROR_ARGUMENT, "results is NULL");
    assert_fails(wm_heap_dump(heap, NULL, 0), WM_ERROR_ARGUMENT, "path is NULL");
    assert_fails(wm_heap_grow(heap, 2 * MiB, 0), WM_ERROR_UNSUPPORTED, "with options.max_bytes");
    assert_fails(wm_heap_trim(heap, 0), WM_ERROR_UNSUPPORTED, "with options.max_bytes");
    destroy_empty(heap);
}

/* The call fails under its own name. */
#define assert_refuses(status, text, call, ...) assert_fails(call(__VA_ARGS__), status, #call text)
/* So does each call that waits for a stream. */
#define assert_all_refuse(status, text, heap, stream)                                              \
    do {                                                                                           \
        wm_heap_stats stats = WM_HEAP_STATS_INIT;                                                  \
        assert_refuses(status, text, wm_heap_check, heap, stream);                                 \
        assert_refuses(status, text, wm_heap_check_leaks, heap, stream);                           \
        assert_refuses(status, text, wm_heap_validate, heap, stream);                              \
        assert_refuses(status, text, wm_heap_get_stats, heap, &stats, stream);                     \
        assert_refuses(status, text, wm_heap_dump, heap, "unwritten.json", stream);                \
        assert_refuses(status, text, wm_heap_grow, heap, 4 * MiB, stream);                         \
        assert_refuses(status, text, wm_heap_trim, heap, stream);                                  \
    } while (0)

static void a_null_heap_is_harmless(void) {
    assert_all_refuse(WM_ERROR_ARGUMENT, ": heap is NULL", NULL, 0);
    assert_refuses(WM_ERROR_ARGUMENT, ": heap is NULL", wm_heap_reset, NULL, 0);
    assert_refuses(WM_ERROR_ARGUMENT, ": heap is NULL", wm_heap_get_failures, NULL, NULL);
    assert_null(HOST_COPY(held, take_each(NULL, 1, 16), 1)->memory);
    assert_ok(wm_heap_destroy(NULL));
}

static void other_headers_and_modes_are_refused(void) {
    wm_heap *heap;
    assert_ok(wmi_heap_create_checked(&heap, MiB, NULL));
    assert_int_equal(count_disjoint(heap, take_each(heap, 40, 16), 40), 0);
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_VERSION,
                 "compiled without -DWM_CHECKED, and the call of wm_heap_create with it");
    assert_ok(wm_heap_check(heap, 0));

    const wmi_u32 later = WMI_HEAP_LAYOUT + 1; /* as a kernel of a later release would leave it */
    assert_cuda(
        cudaMemcpy(wm_heap_get_ref(heap).record, &later, sizeof later, cudaMemcpyHostToDevice));
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_VERSION, "build both from one release");
    assert_ok(wm_heap_destroy(heap));
}

static void writes_just_outside_the_pages_miss_the_books(void) {
    enum { NEAR = 256 };
    char *memory = DEVICE_ARRAY(char, MiB + NEAR);
    const wm_heap_options options = heap_options(memory, 0);
    wm_heap *heap;
    assert_ok(wm_heap_create(&heap, MiB, &options));
    const wm_heap_stats stats = stats_of(heap);
    const unsigned count = (unsigned)(stats.capacity_bytes / 16);
    held *allocations = take_each(heap, count, 16);
    wm_heap_check(heap, 0); /* The last few may have lost a race. */
    assert_cuda(cudaMemset((char *)stats.base - NEAR, 0x55, NEAR));
    assert_cuda(cudaMemset((char *)stats.base + stats.capacity_bytes, 0x55, NEAR));
    give_all(heap, allocations, count);
    destroy_empty(heap);
}

static void a_heap_stays_inside_the_callers_memory(void) {
    const size_t bytes = MiB + 12345;
    for (const size_t before : {0, 1, 1000}) {
        unsigned char *memory = DEVICE_ARRAY(unsigned char, before + bytes + 1);
        assert_cuda(cudaMemset(memory, 0xff, before + bytes + 1));
        assert_cuda(cudaDeviceSynchronize());
        wm_heap *heap;
        const wm_heap_options options = heap_options(memory + before, 0);
        assert_ok(wm_heap_create(&heap, bytes, &options));
        const wm_heap_stats stats = stats_of(heap);
        assert_true(stats.base >= options.memory && stats.capacity_bytes > bytes / 10 * 8);
        held *allocations = take_each(heap, 1100, 1000);
        assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, "failed");
        assert_true(count_disjoint(heap, allocations, 1100) > 800);
        assert_ok(wm_heap_reset(heap, 0));
        destroy_empty(heap);

        const unsigned char *after = HOST_COPY(unsigned char, memory, before + bytes + 1);
        assert_true(after[before + bytes] == 0xff && (before == 0 || after[before - 1] == 0xff));
    }
}

/* Each round needs most of the heap, so it succeeds only after the reset before it. */
static void reset_keeps_stream_order_also_in_a_graph(void) {
    wm_heap *heap = new_heap(MiB);
    held *allocations = DEVICE_ARRAY(held, 192);
    const size_t size = 3000, *sizes = on_device(&size, 1);
    const auto three_rounds = [&](cudaStream_t stream) {
        for (int round = 0; round < 3; round++) {
            assert_ok(wm_heap_reset(heap, stream));
            LAUNCH_ON(take, 3, 64, 0, stream, wm_heap_get_ref(heap), allocations, 192u, sizes, 1u);
        }
    };
    capture graph = begin_capture();
    three_rounds(graph.stream);
    assert_all_refuse(WM_ERROR_UNSUPPORTED, ": the stream is being captured", heap, graph.stream);
    wm_heap *made_meanwhile = new_heap(MiB);
    end_capture(graph);
    assert_int_equal(stats_of(heap).allocations, 0);

    for (int turn = 0; turn < 3; turn++) {
        if (turn == 1)
            three_rounds(graph.stream);
        else
            replay(graph);
        assert_ok(wm_heap_check(heap, graph.stream));
        assert_int_equal(count_disjoint(heap, allocations, 192), 192);
        assert_int_equal(stats_of(heap).allocations, 192);
    }
    destroy_capture(graph);

    take_each(heap, 1, MiB);
    assert_ok(wm_heap_reset(heap, 0));
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, "1 request failed");
    destroy_empty(heap);
    destroy_empty(made_meanwhile);
}

static void statistics_add_up(void) {
    wm_heap *heap = new_heap(4 * MiB);
    held *first = take_each(heap, 1, 100 * KiB);
    take_each(heap, 1, 50 * KiB - 1);
    take_each(heap, 1000, 100);
    take_each(heap, 3, 16);
    give_all(heap, first, 1);

    const wm_heap_stats stats = stats_of(heap);
    assert_int_equal(stats.allocations, 1004);
    assert_int_equal(stats.in_runs_bytes, 50 * KiB);
    assert_int_equal(stats.in_use_bytes, 50 * KiB + 112000 + 48);
    size_t in_slabs = 0;
    for (size_t i = 0; i < stats.class_count; i++) {
        const wm_heap_class_stats size = stats.classes[i];
        assert_int_equal(size.slots_in_use, size.slot_bytes == 112 ? 1000 : i == 0 ? 3 : 0);
        assert_true(size.slot_count >= size.slots_in_use);
        in_slabs += size.slot_count * size.slot_bytes;
    }
    const size_t slab_page_bytes = stats.capacity_bytes - stats.free_page_bytes - 50 * KiB;
    assert_in_range(in_slabs, slab_page_bytes - slab_page_bytes / 24, slab_page_bytes);
    assert_in_range(stats.largest_free_bytes, 3 * MiB, stats.free_page_bytes - 100 * KiB);
    assert_int_equal(count_disjoint(heap, take_each(heap, 1, stats.largest_free_bytes + 1), 1), 0);
    assert_int_equal(count_disjoint(heap, take_each(heap, 1, stats.largest_free_bytes), 1), 1);
    assert_fails(wm_heap_check_leaks(heap, 0), WM_ERROR_MISUSE, "1,005 allocations not freed");
    assert_ok(wm_heap_destroy(heap));
}

static void the_dump_lists_slabs_and_runs(void) {
    wm_heap *heap = new_heap(2 * MiB, 4 * MiB);
    take_each(heap, 1, 100 * KiB);
    const unsigned char *slot = HOST_COPY(held, take_each(heap, 3, 64), 1)->memory;
    char path[] = "/tmp/workmem-dump-XXXXXX", text[512] = "", expected[256];
    const int file = mkstemp(path);
    assert_ok(wm_heap_dump(heap, path, 0));
    assert_true(read(file, text, sizeof text - 1) > 0 && close(file) == 0 && unlink(path) == 0);
    snprintf(expected, sizeof expected, "[%zu, 1, 64, 16, ",
             (size_t)(slot - (unsigned char *)stats_of(heap).base) / KiB);
    assert_contains(text, expected);
    assert_contains(text, "{\"format\": \"workmem-heap\", \"version\": 1,");
    assert_contains(text, "\"page_bytes\": 1024, \"pages\": 2048, \"max_pages\": 4096,");
    assert_contains(text, "\"runs\": [\n  [0, 100]]}\n");
    assert_fails(wm_heap_dump(heap, "/tmp", 0), WM_ERROR_ARGUMENT, "cannot write /tmp: Is a dir");
    assert_fails(wm_heap_dump(heap, "/dev/full", 0), WM_ERROR_ARGUMENT, "No space left");
    assert_ok(wm_heap_destroy(heap));
}

/* A queue that is refused stays as it was, and the next launch takes it up again. */
static __global__ void double_queues(wm_heap_ref heap, held *queues, size_t full_bytes) {
    const unsigned i = thread_id();
    for (held &queue = queues[i]; queue.bytes < full_bytes;) {
        const size_t bytes = queue.bytes ? 2 * queue.bytes : sizeof(int);
        unsigned char *memory = (unsigned char *)wm_realloc(heap, queue.memory, bytes);
        if (!memory || !is_intact({memory, queue.bytes}, i))
            return;
        queue = stamp(memory, bytes, i);
    }
}

static void growth_keeps_pointers_handles_and_graphs(void) {
    const unsigned count = SIZED(1024, 64);
    const size_t each = SIZED(256, 64) * KiB, all = count * each;
    wm_heap *heap = new_heap(all / 2, 8 * all);
    write_unused(heap);
    held *queues = DEVICE_ARRAY(held, count);
    capture graph = begin_capture();
    LAUNCH_ON(double_queues, count / 32, 32, 0, graph.stream, wm_heap_get_ref(heap), queues, each);
    end_capture(graph);

    replay(graph);
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, ": try wm_heap_grow to");
    assert_in_range(failures_of(heap).suggested_bytes, all, 2 * all);
    const wm_heap_stats before = stats_of(heap);
    assert_ok(wm_heap_grow(heap, 4 * all, 0));
    assert_ok(wm_heap_grow(heap, all, 0));
    write_unused(heap, before.capacity_bytes);
    const wm_heap_stats after = stats_of(heap);
    assert_true(after.base == before.base && after.in_use_bytes == before.in_use_bytes);
    assert_int_equal(after.capacity_bytes, 4 * all);

    replay(graph);
    assert_ok(wm_heap_check(heap, 0));
    assert_int_equal(failures_of(heap).suggested_bytes, 0);
    assert_int_equal(count_disjoint(heap, queues, count), count);
    assert_int_equal(stats_of(heap).in_use_bytes, all);
    give_all(heap, queues, count);
    destroy_capture(graph);
    destroy_empty(heap);
}

static void the_loop_of_check_and_grow_ends_at_the_maximum(void) {
    wm_heap *heap = new_heap(MiB, 21 * MiB);
    assert_int_equal(stats_of(heap).capacity_bytes, 2 * MiB);
    unsigned rounds = 0;
    do {
        assert_in_range(++rounds, 1, 4);
        take_each(heap, 5, 5 * MiB);
        assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, "the largest 5.0 MiB");
    } while (wm_heap_grow(heap, failures_of(heap).suggested_bytes, 0) == WM_OK);
    assert_contains(wm_last_error(), "is more than this heap's max_bytes, 22.0 MiB");
    assert_int_equal(stats_of(heap).capacity_bytes, 22 * MiB);
    take_each(heap, 1, 5 * MiB);
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, "max_bytes, 22.0 MiB, is too small");
    assert_ok(wm_heap_destroy(heap));
}

static void trimming_keeps_what_is_in_use(void) {
    wm_heap *heap = new_heap(4 * MiB, 256 * MiB);
    for (int round = 0; round < 2; round += STRIDE) {
        assert_ok(wm_heap_grow(heap, 200 * MiB, 0));
        held *low = take_each(heap, 1, 50 * MiB), *kept = take_each(heap, 300, 500);
        held *high = take_each(heap, 1, 100 * MiB), *dropped = take_each(heap, 70, 48);
        give_all(heap, high, 1);
        give_all(heap, dropped, 70); /* Caches still hold their slabs. */
        assert_ok(wm_heap_trim(heap, 0));
        assert_in_range(stats_of(heap).capacity_bytes, 50 * MiB, 60 * MiB);
        assert_int_equal(count_disjoint(heap, kept, 300), 300);

        held *again = take_each(heap, 70, 48);
        assert_int_equal(count_disjoint(heap, again, 70), 70);
        assert_int_equal(count_disjoint(heap, take_each(heap, 1, 20 * MiB), 1), 0);
        assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, "1 request failed");
        give_all(heap, again, 70);
        give_all(heap, low, 1);
        give_all(heap, kept, 300);
        assert_ok(wm_heap_trim(heap, 0));
        assert_int_equal(stats_of(heap).capacity_bytes, 4 * MiB);
    }
    destroy_empty(heap);
}

static void a_full_card_refuses_growth_and_takes_back_what_it_lent(void) {
#ifdef SMALL_SIZES
    test_skip("sanitizers run side by side, and this takes all of the card's memory");
#endif
    size_t available, card;
    assert_cuda(cudaMemGetInfo(&available, &card));
    wm_heap *heap = new_heap(8 * MiB, card + 64 * MiB);
    held *allocations = take_each(heap, 100, 5000);
    assert_fails(wm_heap_grow(heap, card + 64 * MiB, 0), WM_ERROR_NO_MEMORY, "still works");
    assert_int_equal(stats_of(heap).capacity_bytes, 8 * MiB);
    assert_ok(wm_heap_grow(heap, 32 * MiB, 0));
    assert_true(cudaMemGetInfo(&available, &card) == cudaSuccess && available > card / 4);
    give_all(heap, allocations, 100);
    destroy_empty(heap);
}

template <typename Word>
static void assert_noticed(wm_heap *heap, Word *word, wmi_exactly<Word> flipped, const char *text) {
    const Word sound = *HOST_COPY(Word, word, 1), damaged = sound ^ flipped;
    assert_cuda(cudaMemcpy(word, &damaged, sizeof damaged, cudaMemcpyHostToDevice));
    assert_fails(wm_heap_validate(heap, 0), WM_ERROR_CORRUPT, text);
    wm_heap_stats stats = WM_HEAP_STATS_INIT;
    assert_ok(wm_heap_get_stats(heap, &stats, 0));
    assert_cuda(cudaMemcpy(word, &sound, sizeof sound, cudaMemcpyHostToDevice));
    assert_ok(wm_heap_validate(heap, 0));
}

static void the_validator_notices_each_kind_of_damage(void) {
    enum { SIZE_CLASS = 2, SLOTS = 21, RUN = 20, FREE = 1000 }; /* 48 B in pages of 1 KiB */
    wm_heap *heap = new_heap(2 * MiB, 4 * MiB);
    const wm_heap_ref ref = wm_heap_get_ref(heap);
    take_each(heap, 1, RUN * KiB);
    held *allocation = take_each(heap, 1, 48);
    const wmi_u32 slab =
        (wmi_u32)(((char *)HOST_COPY(held, allocation, 1)->memory - ref.base) / KiB);
    const wmi_u64 *caches = HOST_COPY(wmi_u64, ref.caches, ref.classes << ref.max_shard_bits);
    wmi_u32 cache = 0;
    while (!caches[cache])
        cache++;
    wmi_u32 *bits = ref.slot_bits + slab * ref.page_words;
    const auto bitmap = [&](size_t page) { return ref.bitmap + page / 32 * WMI_SECTOR_WORDS; };

    assert_noticed(heap, &ref.status[5].pages, 32, "kernels see 2080 pages");
    assert_noticed(heap, ref.class_tables + WMI_CLASS_TABLE_WORDS, 1, "class 0 has the impossible");
    assert_noticed(heap, ref.class_tables + 3, 1u << 28, "class 3 has the impossible");
    assert_noticed(heap, bitmap(FREE), 1u << FREE % 32, "page 1000 is taken, but in no slab");
    assert_noticed(heap, bitmap(5), 1u << 5, "page 5 is in use, but free in the bitmap");
    assert_noticed(heap, bitmap(3000), 1u << 3000 % 32, "page 3000 is in use, but not mapped");
    assert_noticed(heap, ref.states, 1ull << 62, "page 0 has the state");
    assert_noticed(heap, ref.states, 4ull << 32, "page 16 is taken");
    assert_noticed(heap, ref.states + 5, 1, "page 5 has the state 0x1,");
    assert_noticed(heap, ref.states + slab, 1ull << 32, "has the state");
    assert_noticed(heap, ref.states + slab, 1, "1 bits set, 1 free and 20 reserved");
    assert_noticed(heap, bits, 2, "2 bits set, 0 free and 20 reserved");
    assert_noticed(heap, bits, 1u << SLOTS, "a bit clear past its 21 slots");
    assert_noticed(heap, bits + 3, 1u << 31, "a bit clear past its 21 slots");
    assert_noticed(heap, ref.caches + cache + 1, 1ull << 63, "was left locked");
    assert_noticed(heap, ref.caches + cache + 1, 1ull << WMI_RESERVED_SHIFT | FREE,
                   "no slab starts");
    assert_noticed(heap, ref.caches + cache + 1, 1ull << WMI_RESERVED_SHIFT | 3000, "is not open");
    assert_noticed(heap, ref.caches + cache, 1ull << WMI_OPEN_SHIFT, "open caches disagree");
    assert_noticed(heap, &ref.counters->open_caches.word, 2, "1 caches are open, but 3 are");
    assert_noticed(heap, &ref.counters->usage.in_runs, 2, "1 single, but 22 and 1 are counted");
    assert_noticed(heap, &ref.counters->usage.single, 2, "1 single, but 20 and 3 are counted");
    assert_noticed(heap, &ref.counters->search_lock.word, 1, "the search was left locked");
    assert_noticed(heap, &ref.counters->shortage, 7, "7 pages would be refused");

    take_each(heap, 1, 2 * MiB); /* It fails, and so flushes the cache. */
    const char *const lost = "20 free slots that no search would find";
    assert_noticed(heap, ref.leaves + slab / 32 * ref.row_leaves + SIZE_CLASS, 1u << slab % 32,
                   lost);
    for (wmi_u32 shift = 5; shift < ref.page_bits; shift += 5)
        assert_noticed(heap,
                       ref.slab_trees + wmi_tree_node(ref.page_bits, shift, slab) * ref.classes +
                           SIZE_CLASS,
                       1u << (slab >> shift) % 32, lost);
    const wmi_u32 none_in_use = ~0u << SLOTS;
    const wmi_u64 all_free = wmi_slab_state(SIZE_CLASS, 1, SLOTS) | SLOTS;
    assert_cuda(cudaMemcpy(bits, &none_in_use, sizeof none_in_use, cudaMemcpyHostToDevice));
    assert_cuda(cudaMemcpy(ref.states + slab, &all_free, sizeof all_free, cudaMemcpyHostToDevice));
    assert_fails(wm_heap_validate(heap, 0), WM_ERROR_CORRUPT, "is all free, and was not closed");
    assert_ok(wm_heap_destroy(heap));
}

TEST_MAIN(TEST_ONCE(bad_arguments_name_their_cause), TEST_ONCE(a_null_heap_is_harmless),
          TEST_ONCE(other_headers_and_modes_are_refused),
          TEST_ONCE(a_heap_stays_inside_the_callers_memory),
          TEST_ONCE(writes_just_outside_the_pages_miss_the_books),
          TEST(reset_keeps_stream_order_also_in_a_graph), TEST(statistics_add_up),
          TEST_ONCE(the_dump_lists_slabs_and_runs), TEST(growth_keeps_pointers_handles_and_graphs),
          TEST_ONCE(the_loop_of_check_and_grow_ends_at_the_maximum),
          TEST(trimming_keeps_what_is_in_use),
          TEST_ONCE(a_full_card_refuses_growth_and_takes_back_what_it_lent),
          TEST_ONCE(the_validator_notices_each_kind_of_damage))
