/* Checked mode: each bug is reported once, with its size, its owner and its line. */
#include "heap_support.cuh"

#include <initializer_list>
#include <stdio.h>

/* Only this thread acts, so that every coordinate in a report is put to the test. */
static const dim3 GRID(2, 3, 4), BLOCK(5, 6, 2);
static const char CULPRIT[] = "by block (1,2,3) thread (4,5,1)";

static __device__ bool is_culprit() {
    return thread_id() + 1 == wmi_blocks_in_grid() * wmi_threads_in_block();
}

enum { TAKING_LINE = __LINE__ + 4 };
static __global__ void take_one(wm_heap_ref heap, size_t alignment, size_t bytes,
                                char **allocation) {
    if (is_culprit())
        *allocation = (char *)wm_aligned_alloc(heap, alignment, bytes);
}

enum { FREEING_LINE = __LINE__ + 3 };
static __global__ void free_one(wm_heap_ref heap, char *allocation) {
    if (is_culprit())
        wm_free(heap, allocation);
}

static char *taken(wm_heap *heap, size_t bytes, size_t alignment = 16) {
    char **allocation = DEVICE_ARRAY(char *, 1);
    LAUNCH(take_one, GRID, BLOCK, wm_heap_get_ref(heap), alignment, bytes, allocation);
    return *HOST_COPY(char *, allocation, 1);
}

static void release(wm_heap *heap, char *allocation) {
    LAUNCH(free_one, GRID, BLOCK, wm_heap_get_ref(heap), allocation);
}

static void scribble(char *at, size_t bytes = 1) {
    assert_cuda(cudaMemset(at, 7, bytes));
}

/* The last error holds `words`, and then this file, `line` and the culprit. */
static void assert_names(const char *words, int line) {
    char place[128];
    snprintf(place, sizeof place, "heap_checked_test.cu:%d %s", line, CULPRIT);
    assert_contains(wm_last_error(), words);
    assert_contains(strstr(wm_last_error(), words), place);
}

/* The check reports `what` and nothing else, for a byte of an allocation that `taken` made. */
static void assert_reported(wm_heap *heap, const char *what, long byte, const char *size) {
    char words[128];
    snprintf(words, sizeof words, "byte %ld of %s allocated at", byte, size);
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_MISUSE, what);
    assert_ptr_equal(strchr(wm_last_error(), '\n'), strrchr(wm_last_error(), '\n'));
    assert_names(words, TAKING_LINE);
    assert_ok(wm_heap_check(heap, 0));
}

/* A slot, a slab of several pages and a run, and alignments up to beyond a page. */
static const struct allocation_shape {
    long bytes;
    size_t alignment;
    const char *text;
} shapes[] = {{100, 16, "100 B"},     {1, 16, "1 B"},          {64, 32, "64 B"},
              {3000, 256, "3,000 B"}, {40000, 16, "40,000 B"}, {5, 4096, "5 B"}};
enum { SHAPES = sizeof shapes / sizeof *shapes };

static void writes_just_outside_an_allocation(void) {
    wm_heap *heap = new_heap(MiB);
    for (unsigned i = 0; i < SHAPES; i += STRIDE) {
        const allocation_shape shape = shapes[i];
        for (const long byte : {shape.bytes, shape.bytes + 15, -1L, -16L}) {
            const char *what = byte < 0 ? " 1 underrun;" : " 1 overrun;";
            char *allocation = taken(heap, (size_t)shape.bytes, shape.alignment);
            scribble(allocation, (size_t)shape.bytes);
            assert_ok(wm_heap_check(heap, 0));
            scribble(allocation + byte);
            assert_reported(heap, what, byte, shape.text);

            scribble(allocation + byte);
            release(heap, allocation);
            assert_reported(heap, what, byte, shape.text);
            assert_names("found at", FREEING_LINE);
        }
    }
    destroy_empty(heap);
}

static void writes_after_free(void) {
    wm_heap *heap = new_heap(MiB);
    for (unsigned i = 0; i < SHAPES; i += STRIDE) {
        const allocation_shape shape = shapes[i];
        char *allocation = taken(heap, (size_t)shape.bytes, shape.alignment);
        release(heap, allocation);
        scribble(allocation + shape.bytes / 2, (size_t)(shape.bytes + 1) / 2);
        assert_reported(heap, " 1 write after free;", shape.bytes / 2, shape.text);
    }
    /* Reuse must not hide it. An empty heap puts each run at its start. */
    assert_ok(wm_heap_reset(heap, 0));
    char *allocation = taken(heap, 9000);
    release(heap, allocation);
    scribble(allocation + 77);
    assert_ptr_equal(taken(heap, 9001), allocation);
    assert_reported(heap, " 1 write after free;", 77, "9,000 B");
    assert_names("found at", TAKING_LINE);
    release(heap, allocation);
    destroy_empty(heap);
}

static void bad_frees_name_the_owner(void) {
    wm_heap *heap = new_heap(MiB);
    char *allocation = taken(heap, 100);
    release(heap, allocation + 16);
    assert_reported(heap, "1 free of a pointer into the middle", 16, "100 B");
    release(heap, allocation);
    release(heap, allocation);
    assert_reported(heap, "a double free", 0, "100 B");
    assert_names("passed at", FREEING_LINE);

    for (char *foreign : {DEVICE_ARRAY(char, 1), (char *)8}) {
        release(heap, foreign);
        assert_fails(wm_heap_check(heap, 0), WM_ERROR_MISUSE, "1 free of a pointer from outside");
        assert_names("passed at", FREEING_LINE);
    }
    destroy_empty(heap);
}

/* Damage to the marks themselves must cost neither the allocation's contents nor its memory. */
static void writes_into_the_seals(void) {
    wm_heap *heap = new_heap(MiB);
    const char *const reports[] = {"by a thread whose record was overwritten",
                                   "destroyed the record of its block"};
    for (const int header : {0, 1})
        for (const bool checked_while_live : {false, true}) {
            char *allocation = taken(heap, 100);
            scribble(allocation, 100);
            scribble(allocation - 20 - 16 * header, 4);
            if (checked_while_live) {
                assert_fails(wm_heap_check(heap, 0), WM_ERROR_MISUSE, reports[header]);
                assert_int_equal(HOST_COPY(char, allocation, 100)[50], 7);
            }
            release(heap, allocation);
            if (header == 1 || !checked_while_live)
                assert_fails(wm_heap_check(heap, 0), WM_ERROR_MISUSE, reports[header]);
            assert_contains(wm_last_error(), " 1 underrun;");
            assert_ok(wm_heap_check(heap, 0));
            assert_ok(wm_heap_check_leaks(heap, 0));
        }
    destroy_empty(heap);
}

static void fresh_and_freed_memory_is_poison(void) {
    wm_heap *heap = new_heap(MiB);
    char *allocation = taken(heap, 100);
    const unsigned char *fresh = HOST_COPY(unsigned char, allocation, 100);
    release(heap, allocation);
    const unsigned char *freed = HOST_COPY(unsigned char, allocation, 100);
    for (int i = 0; i < 100; i++)
        assert_true(fresh[i] == 0xcd && freed[i] == 0xdd);
    destroy_empty(heap);
}

enum { LEAKING_LINE = __LINE__ + 2 };
static __global__ void leak(wm_heap_ref heap) {
    wm_calloc(heap, 3, 8);
}

static void leaks_are_listed_by_line(void) {
    wm_heap *heap = new_heap(MiB);
    LAUNCH(leak, 2, 50, wm_heap_get_ref(heap));
    release(heap, taken(heap, 9000));
    taken(heap, 5000, 512);
    assert_fails(wm_heap_check_leaks(heap, 0), WM_ERROR_MISUSE, "101 allocations not freed");
    char lines[2][96];
    snprintf(lines[0], sizeof lines[0], ":%d; the first: 5,000 B %s\n  2,400 B in 100 allocations",
             TAKING_LINE, CULPRIT);
    snprintf(lines[1], sizeof lines[1], "heap_checked_test.cu:%d; the first: 24 B by block",
             LEAKING_LINE);
    assert_contains(wm_last_error(), lines[0]);
    assert_contains(wm_last_error(), lines[1]);
    assert_ok(wm_heap_reset(heap, 0));
    destroy_empty(heap);
}

/* Memory passes between sizes and threads many times over, and each thread overruns `by` bytes. */
static __global__ void regrow(wm_heap_ref heap, held *allocations, unsigned round, size_t by) {
    const unsigned i = (thread_id() + round) % (gridDim.x * blockDim.x),
                   random = mix(i + mix(round));
    const size_t bytes = 1 + random % (8u << i % 12);
    const held old = allocations[i];
    unsigned char *memory = (unsigned char *)wm_realloc(heap, old.memory, bytes);
    if (memory && memory != old.memory && wm_usable_size(heap, memory) == bytes &&
        is_intact({memory, old.bytes}, i, bytes))
        allocations[i] = {stamp(memory, bytes, i).memory, bytes};
    for (size_t at = 0; at < by; at++)
        allocations[i].memory[bytes + at] = 0;
}

static void sound_code_passes_and_overruns_are_counted(void) {
    const unsigned grid = SIZED(100, 3), count = grid * 100;
    wm_heap *heap = new_heap(2 * MiB, SIZED(256, 16) * MiB);
    assert_ok(wm_heap_grow(heap, SIZED(256, 8) * MiB, 0));
    held *allocations = DEVICE_ARRAY(held, count);
    for (unsigned round = 0; round < 4; round += STRIDE) {
        LAUNCH(regrow, grid, 100, wm_heap_get_ref(heap), allocations, test_seed() * 8 + round,
               (size_t)0);
        assert_ok(wm_heap_check(heap, 0));
        assert_int_equal(count_disjoint(heap, allocations, count), count);
    }
    LAUNCH(regrow, grid, 100, wm_heap_get_ref(heap), allocations, 0u, (size_t)3);
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_MISUSE,
                 count == 300 ? " 300 overruns;" : " 10,000 overruns;");
    give_all(heap, allocations, count);
    assert_ok(wm_heap_trim(heap, 0));
    assert_int_equal(stats_of(heap).capacity_bytes, 2 * MiB);
    assert_ok(wm_heap_grow(heap, 4 * MiB, 0));
    destroy_empty(heap);
}

static void a_graph_resets_only_a_fixed_heap(void) {
    wm_heap *fixed = new_heap(MiB), *growing = new_heap(2 * MiB, 4 * MiB);
    capture graph = begin_capture();
    assert_fails(wm_heap_reset(growing, graph.stream), WM_ERROR_UNSUPPORTED, "outside the graph");
    assert_ok(wm_heap_reset(fixed, graph.stream));
    end_capture(graph);
    scribble(taken(fixed, 100), 101);
    replay(graph);
    destroy_capture(graph);
    destroy_empty(fixed);
    destroy_empty(growing);
}

#undef wm_heap_create /* as in a file that was compiled without -DWM_CHECKED */

static void an_unchecked_heap_is_refused(void) {
    wm_heap *heap;
    assert_ok(wm_heap_create(&heap, MiB, NULL));
    assert_null(taken(heap, 100));
    assert_fails(wm_heap_check(heap, 0), WM_ERROR_VERSION,
                 "compiled with -DWM_CHECKED, and the call of wm_heap_create without it");
    destroy_empty(heap);
}

TEST_MAIN(TEST_ONCE(writes_just_outside_an_allocation), TEST_ONCE(writes_after_free),
          TEST_ONCE(bad_frees_name_the_owner), TEST_ONCE(writes_into_the_seals),
          TEST_ONCE(fresh_and_freed_memory_is_poison), TEST(leaks_are_listed_by_line),
          TEST(sound_code_passes_and_overruns_are_counted),
          TEST_ONCE(a_graph_resets_only_a_fixed_heap), TEST_ONCE(an_unchecked_heap_is_refused))
