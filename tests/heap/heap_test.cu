/* The heap's device calls, one promise at a time. */
#include "heap_support.cuh"

/* Every class, with each page size that changes the shapes, fills more than one slab and drains. */
static void every_class_fills_and_drains(void) {
    const size_t heap_sizes[] = {2 * MiB, 32 * MiB, 256 * MiB};
    for (const size_t heap_bytes : heap_sizes) {
        wm_heap *heap = new_heap(heap_bytes);
        const wm_heap_stats empty = stats_of(heap);
        for (size_t i = 0; i < empty.class_count; i += STRIDE * STRIDE) {
            const size_t bytes = empty.classes[i].slot_bytes;
            const wmi_u32 *entry = HOST_COPY(wmi_u32, wm_heap_get_ref(heap).class_tables + i, 1);
            const unsigned count = wmi_entry_slots(*entry) + 3;
            held *allocations = take_each(heap, count, bytes - (i % 2) * 15);
            assert_int_equal(count_disjoint(heap, allocations, count), count);
            assert_int_equal(stats_of(heap).in_use_bytes, count * bytes);
            give_all(heap, allocations, count);
        }
        destroy_empty(heap);
    }
}

/* One free slot in a full slab must be found from any start, in every class that has
 * several words. */
static void a_lone_free_slot_is_found(void) {
    const size_t sizes[] = {240, 16, 48, 80, 112, 1152};
    for (size_t next = 0; next < sizeof sizes / sizeof *sizes; next += STRIDE) {
        const size_t bytes = sizes[next];
        wm_heap *heap = new_heap(256 * MiB);
        const wm_heap_stats empty = stats_of(heap);
        const unsigned slots = (unsigned)(empty.page_bytes / bytes);
        held *rest = take_each(heap, 1, empty.capacity_bytes - empty.page_bytes);
        held *allocations = take_alone(heap, slots, bytes);
        assert_int_equal(count_disjoint(heap, allocations, slots), slots);
        const held *before = HOST_COPY(held, allocations, slots);
        unsigned last = 0;
        for (unsigned i = 0; i < slots; i++)
            last = before[i].memory > before[last].memory ? i : last;
        give_all(heap, allocations, slots, last, slots);
        held *again = take_each(heap, 1, bytes);
        assert_ptr_equal(HOST_COPY(held, again, 1)->memory, before[last].memory);
        give_all(heap, again, 1);
        give_all(heap, allocations, slots);
        give_all(heap, rest, 1);
        destroy_empty(heap);
    }
}

static __global__ void take_dirty_then_zeroed(wm_heap_ref heap, unsigned *nonzero) {
    const size_t count = mix(thread_id()) % 700;
    unsigned char *dirty = (unsigned char *)wm_malloc(heap, count * 3);
    for (size_t i = 0; i < count * 3; i++)
        dirty[i] = 0xff;
    wm_free(heap, dirty);
    unsigned char *zeroed = (unsigned char *)wm_calloc(heap, count, 3);
    for (size_t i = 0; i < count * 3; i++)
        if (zeroed[i])
            atomicAdd(nonzero, 1u);
    wm_free(heap, zeroed);
}

static void calloc_zeroes_reused_memory(void) {
    wm_heap *heap = new_heap(SIZED(512, 8) * MiB);
    unsigned *nonzero = DEVICE_ARRAY(unsigned, 1);
    LAUNCH(take_dirty_then_zeroed, SIZED(1000, 6), 70, wm_heap_get_ref(heap), nonzero);
    assert_int_equal(*HOST_COPY(unsigned, nonzero, 1), 0);
    destroy_empty(heap);
}

static __global__ void resize(wm_heap_ref heap, held *allocation, size_t bytes, held *result) {
    void *memory = wm_realloc(heap, allocation->memory, bytes);
    const bool kept =
        is_intact(memory ? held{(unsigned char *)memory, allocation->bytes} : *allocation, 0,
                  memory ? bytes : allocation->bytes);
    *result = {(unsigned char *)memory, kept ? wm_usable_size(heap, memory) : 1};
    if (memory)
        *allocation = stamp(memory, bytes, 0);
}

/* The new pointer, and its usable size. */
static held resized(wm_heap *heap, held *allocation, size_t bytes) {
    held *result = DEVICE_ARRAY(held, 1);
    LAUNCH(resize, 1, 1, wm_heap_get_ref(heap), allocation, bytes, result);
    return *HOST_COPY(held, result, 1);
}

static void realloc_stays_in_place_where_it_can(void) {
    wm_heap *heap = new_heap(4 * MiB);
    write_unused(heap);
    held *allocation = DEVICE_ARRAY(held, 1);
    const held slot = resized(heap, allocation, 100);
    assert_int_equal(slot.bytes, 112);
    assert_ptr_equal(resized(heap, allocation, 112).memory, slot.memory);
    assert_ptr_equal(resized(heap, allocation, 90).memory, slot.memory);

    const held run = resized(heap, allocation, 100 * KiB);
    assert_int_equal(run.bytes, 100 * KiB);
    const held longer = resized(heap, allocation, 300 * KiB),
               shorter = resized(heap, allocation, 200 * KiB);
    assert_true(longer.memory == run.memory && longer.bytes == 300 * KiB);
    assert_true(shorter.memory == run.memory && shorter.bytes == 200 * KiB);
    assert_int_equal(stats_of(heap).in_use_bytes, 200 * KiB);

    held *neighbour = take_each(heap, 1, 200 * KiB);
    assert_ptr_equal(HOST_COPY(held, neighbour, 1)->memory, run.memory + 200 * KiB);
    const held moved = resized(heap, allocation, 201 * KiB);
    assert_true(moved.memory != run.memory && moved.bytes == 201 * KiB);

    const held refused = resized(heap, allocation, 4 * MiB);
    assert_true(refused.memory == NULL && refused.bytes == 0);
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, "1 request failed");
    give_all(heap, allocation, 1);
    give_all(heap, neighbour, 1);
    destroy_empty(heap);
}

static __global__ void take_aligned(wm_heap_ref heap, held *allocations) {
    const unsigned i = thread_id();
    const size_t bytes = mix(i) % (4u << i % 13);
    allocations[i] = stamp(wm_aligned_alloc(heap, (size_t)1 << i % 21, bytes), bytes, i);
}

static void any_power_of_two_aligns(void) {
    const size_t heap_sizes[] = {64 * MiB, 512 * MiB};
    for (const size_t heap_bytes : heap_sizes) {
        wm_heap *heap = new_heap(heap_bytes);
        held *allocations = DEVICE_ARRAY(held, 210);
        LAUNCH(take_aligned, 3, 70, wm_heap_get_ref(heap), allocations);
        assert_int_equal(count_disjoint(heap, allocations, 210), 210);
        const held *found = HOST_COPY(held, allocations, 210);
        for (unsigned i = 0; i < 210; i++)
            assert_int_equal((uintptr_t)found[i].memory % ((size_t)1 << i % 21), 0);
        assert_true(stats_of(heap).in_use_bytes < 210 * (16 * KiB + stats_of(heap).page_bytes));
        give_all(heap, allocations, 210);
        destroy_empty(heap);
    }
}

static __global__ void share_twice(wm_heap_ref heap, unsigned *wrong) {
    const unsigned me = wmi_thread_in_block(), threads = wmi_threads_in_block();
    unsigned *first = (unsigned *)wm_block_malloc(heap, threads * sizeof *first);
    unsigned *second = (unsigned *)wm_block_malloc(heap, 100000);
    first[me] = thread_id();
    second[me] = ~thread_id();
    __syncthreads();
    const unsigned other = (me + 1) % threads, theirs = thread_id() - me + other;
    if (first[other] != theirs || second[other] != ~theirs)
        atomicAdd(wrong, 1u);
    wm_block_free(heap, first);
    wm_block_free(heap, second);
}

static void a_block_shares_one_allocation(void) {
    wm_heap *heap = new_heap(SIZED(2048, 64) * MiB);
    unsigned *wrong = DEVICE_ARRAY(unsigned, 1);
    LAUNCH(share_twice, dim3(SIZED(500, 3), 3, 2), dim3(7, 5, 3), wm_heap_get_ref(heap), wrong);
    assert_int_equal(*HOST_COPY(unsigned, wrong, 1), 0);
    destroy_empty(heap);
}

static void bad_frees_are_reported_and_harmless(void) {
    const size_t sizes[] = {48, 5000, MiB};
    for (const size_t bytes : sizes) {
        wm_heap *heap = new_heap(256 * MiB);
        held *allocations = take_each(heap, 3, bytes);
        unsigned char *memory = HOST_COPY(held, allocations, 3)[1].memory;

        free_in_each_thread(heap, 1, 1, allocations);
        assert_fails(wm_heap_check(heap, 0), WM_ERROR_MISUSE, "1 free of a pointer from outside");
        free_in_each_thread(heap, 1, 2, memory + 16);
        assert_fails(wm_heap_check(heap, 0), WM_ERROR_MISUSE,
                     "2 frees of a pointer into the middle");
        free_in_each_thread(heap, 1, 1, memory + bytes - 1);
        assert_fails(wm_heap_check(heap, 0), WM_ERROR_MISUSE, "thread (0,0,0)");
        assert_int_equal(count_disjoint(heap, allocations, 3), stats_of(heap).allocations);

        /* Lanes of one warp, and other warps, all free it at once: exactly one may. */
        free_in_each_thread(heap, 2, 40, memory);
        assert_fails(wm_heap_check(heap, 0), WM_ERROR_MISUSE, "a double free");
        assert_int_equal(failures_of(heap).bad_frees, 79);
        assert_int_equal(stats_of(heap).allocations, 2);

        held *dead = on_device(HOST_COPY(held, allocations, 3) + 1, 1);
        assert_null(resized(heap, dead, 10).memory);
        assert_fails(wm_heap_check(heap, 0), WM_ERROR_MISUSE, "a double free");
        give_all(heap, allocations, 3, 0, 2);
        destroy_empty(heap);
    }
}

static __global__ void free_in_a_row(wm_heap_ref heap, unsigned char *first, size_t step) {
    wm_free(heap, first + thread_id() * step);
}

/* Lanes that free neighbouring slots share one atomic, and only some of their slots are live. */
static void double_frees_hide_nothing_beside_them(void) {
    wm_heap *heap = new_heap(MiB);
    const size_t capacity = stats_of(heap).capacity_bytes;
    held *rest = take_each(heap, 1, capacity - KiB);
    take_alone(heap, 32, 32);
    unsigned char *page = (unsigned char *)stats_of(heap).base + capacity - KiB;
    LAUNCH(free_in_a_row, 1, 8, wm_heap_get_ref(heap), page, (size_t)64);
    LAUNCH(free_in_a_row, 1, 24, wm_heap_get_ref(heap), page, (size_t)32);
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_MISUSE, "8 frees where no allocation starts");
    assert_int_equal(stats_of(heap).allocations, 1 + 8);
    LAUNCH(free_in_a_row, 1, 8, wm_heap_get_ref(heap), page + 24 * 32, (size_t)32);
    give_all(heap, rest, 1);
    destroy_empty(heap);
}

static __global__ void ask_absurdly(wm_heap_ref heap, bool overflow, void **result) {
    *result = overflow ? wm_calloc(heap, ((size_t)1 << 63) + 1, 2) : wm_aligned_alloc(heap, 48, 96);
}

static void absurd_requests_name_their_cause(void) {
    wm_heap *heap = new_heap(MiB);
    void **result = DEVICE_ARRAY(void *, 1);
    LAUNCH(ask_absurdly, 1, 2, wm_heap_get_ref(heap), true, result);
    assert_null(*HOST_COPY(void *, result, 1));
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, "a size has overflowed");
    assert_int_equal(failures_of(heap).bytes, UINT64_MAX);

    LAUNCH(ask_absurdly, 1, 1, wm_heap_get_ref(heap), false, result);
    assert_null(*HOST_COPY(void *, result, 1));
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_MISUSE, "not a power of two; the first: 48");

    assert_int_equal(count_disjoint(heap, take_each(heap, 1, 4096 * MiB + 16), 1), 0);
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_NO_MEMORY, "the largest 4.0 GiB");
    destroy_empty(heap);
}

static void sizes_are_64_bit(void) {
    const size_t bytes = 4100 * MiB;
    wm_heap *heap = new_heap(bytes + 200 * MiB);
    held *allocation = DEVICE_ARRAY(held, 1);
    assert_int_equal(resized(heap, allocation, bytes).bytes, bytes);
    held *beyond = take_each(heap, 100, 5000);
    assert_int_equal(count_disjoint(heap, beyond, 100), 100);
    assert_int_equal(stats_of(heap).in_runs_bytes, bytes);
    give_all(heap, beyond, 100);
    give_all(heap, allocation, 1);
    destroy_empty(heap);
}

static __global__ void make_lists(wm_heap_ref heap, held *lists) {
    const unsigned i = thread_id(), length = mix(i) % 65;
    unsigned *list = (unsigned *)wm_malloc(heap, length * sizeof *list);
    for (unsigned at = 0; at < length; at++)
        list[at] = i + at;
    lists[i] = {(unsigned char *)list, length * sizeof *list};
}

static __global__ void free_lists(wm_heap_ref heap, const held *lists) {
    wm_free(heap, lists[(thread_id() + blockDim.x) % (gridDim.x * blockDim.x)].memory);
}

static void assert_list(const unsigned *list, unsigned i) {
    unsigned at = 0;
    while (at < mix(i) % 65 && list[at] == i + at)
        at++;
    assert_int_equal(at, mix(i) % 65);
}

static void the_host_copies_lists_singly_and_in_bulk(void) {
    const unsigned grid = SIZED(1024, 3), count = grid * 1024;
    wm_heap *heap = new_heap(SIZED(512, 2) * MiB);
    write_unused(heap);
    held *on_card = DEVICE_ARRAY(held, count);
    LAUNCH(make_lists, grid, 1024, wm_heap_get_ref(heap), on_card);
    assert_ok(wm_heap_check(heap, 0));
    const held *lists = HOST_COPY(held, on_card, count);
    for (unsigned i = 0; i < 100 * (count / 100); i += count / 100 * STRIDE)
        assert_list(HOST_COPY(unsigned, lists[i].memory, lists[i].bytes / 4), i);

    const wm_heap_stats stats = stats_of(heap);
    const char *whole = HOST_COPY(char, stats.base, stats.capacity_bytes);
    for (unsigned i = 0; i < count; i++)
        assert_list((const unsigned *)(whole + (lists[i].memory - (unsigned char *)stats.base)), i);
    LAUNCH(free_lists, grid, 1024, wm_heap_get_ref(heap), on_card);
    destroy_empty(heap);
}

enum { MOST_TURNS = 8 };

static __global__ void take_divergently(wm_heap_ref heap, held *allocations, unsigned seed) {
    const unsigned random = mix(thread_id() + mix(seed));
    for (unsigned turn = 0; random % 3 == 0 && turn <= random / 3 % MOST_TURNS; turn++) {
        const unsigned i = thread_id() * MOST_TURNS + turn;
        const size_t bytes = 8 + mix(random + turn) % 4089;
        allocations[i] = stamp(wm_malloc(heap, bytes), bytes, i);
    }
}

static void any_lanes_allocate_in_divergent_loops(void) {
    const unsigned grid = SIZED(2048, 6), count = grid * 100 * MOST_TURNS;
    wm_heap *heap = new_heap(SIZED(1024, 4) * MiB);
    held *allocations = DEVICE_ARRAY(held, count);
    LAUNCH(take_divergently, grid, 100, wm_heap_get_ref(heap), allocations, test_seed());
    assert_ok(wm_heap_check(heap, 0));
    const size_t live = count_disjoint(heap, allocations, count);
    assert_int_equal(live, stats_of(heap).allocations);
    assert_in_range(live, count / 8, count / 4);
    give_all(heap, allocations, count);
    destroy_empty(heap);
}

TEST_MAIN(TEST_ONCE(every_class_fills_and_drains), TEST_ONCE(a_lone_free_slot_is_found),
          TEST(calloc_zeroes_reused_memory), TEST(realloc_stays_in_place_where_it_can),
          TEST(any_power_of_two_aligns), TEST(a_block_shares_one_allocation),
          TEST_SEEDS(bad_frees_are_reported_and_harmless, 4),
          TEST(double_frees_hide_nothing_beside_them), TEST(absurd_requests_name_their_cause),
          TEST_ONCE(sizes_are_64_bit), TEST_ONCE(the_host_copies_lists_singly_and_in_bulk),
          TEST_SEEDS(any_lanes_allocate_in_divergent_loops, 4))
