/* One of each of the library's objects, for tests of what they have in common. */
#ifndef WORKMEM_SUPPORT_OBJECTS_H
#define WORKMEM_SUPPORT_OBJECTS_H

#include "space.h"

#include <pthread.h>

struct objects {
    wm_heap *heap; /* can grow, so it has memory that only unmapping releases */
    wm_arena *arena;
    wm_staging *staging;
    wm_plan *plan; /* of `stamp` */
};

/* Release with destroy(). */
static inline objects create_objects(void) {
    objects made;
    wm_heap_options options = WM_HEAP_OPTIONS_INIT;
    options.max_bytes = 8 * MiB;
    assert_ok(wm_heap_create(&made.heap, 2 * MiB, &options));
    assert_ok(wm_arena_create(&made.arena, KiB, nullptr));
    assert_ok(wm_staging_create(&made.staging, 64 * KiB));
    made.plan = plan_for(WM_KERNEL(stamp), 32, {scratch_of(KiB)});
    return made;
}

static inline void destroy(const objects &all, wm_status expected = WM_OK, const char *text = "") {
    assert_fails(wm_heap_destroy(all.heap), expected, text);
    assert_fails(wm_arena_destroy(all.arena), expected, text);
    assert_fails(wm_staging_destroy(all.staging), expected, text);
    assert_fails(wm_plan_destroy(all.plan), expected, text);
}

/* A call of each on stream 0. If they succeed, one block of `stamp` runs. */
static inline void use(const objects &all, counters *seen, wm_status expected = WM_OK,
                       const char *text = "") {
    static const char too_large_to_inline[8 * KiB] = {};
    wm_args<char> args;
    assert_fails(wm_heap_grow(all.heap, 4 * MiB, 0), expected, text);
    assert_fails(wm_heap_reset(all.heap, 0), expected, text);
    assert_fails(wm_heap_check(all.heap, 0), expected, text);
    assert_fails(wm_arena_reset(all.arena, 0), expected, text);
    assert_fails(wm_arena_check(all.arena, 0), expected, text);
    assert_fails(wm_args_pack(&args, all.staging, 0, {too_large_to_inline, 8 * KiB}), expected,
                 text);
    assert_ok(wm_args_release(&args, all.staging));
    assert_fails(wm_launch(all.plan, WM_KERNEL(stamp), 1, 0, 0, seen), expected, text);
    assert_fails(wm_plan_check(all.plan, 0), expected, text);
}

/* Keeps writing to an allocation for some 20 ms, and then counts itself. */
template <class Count>
__global__ void keep_writing(wm_heap_ref heap, Count *finished) {
    volatile unsigned *word = (unsigned *)wm_malloc(heap, sizeof *word);
    for (unsigned turn = 0; turn < SIZED(2000, 20); turn++) {
        *word = turn;
        __nanosleep(10000);
    }
    atomicAdd(finished, 1);
}

/* Runs `work` in a thread that has made no CUDA call, and waits for it. */
template <class Work>
static void in_new_thread(Work work) {
    pthread_t thread;
    const auto run = [](void *callable) -> void * { return (*(Work *)callable)(), nullptr; };
    assert_int_equal(pthread_create(&thread, nullptr, run, &work), 0);
    pthread_join(thread, nullptr);
}

#endif
