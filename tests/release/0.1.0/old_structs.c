/* The library takes structs of the sizes that they had in 0.1.0, as a program that was not compiled
 * again passes them, and neither reads nor writes past their ends. */
#include <workmem/workmem.h>

#include "expect.h"

enum { ROOM = 8192, BEYOND = 0xee };

/* A zeroed struct of `bytes`, followed by bytes that are no valid option. */
static void *old_struct(size_t bytes) {
    static size_t words[ROOM / sizeof(size_t)];
    memset(words, BEYOND, ROOM);
    memset(words, 0, bytes);
    words[0] = bytes;
    return words;
}

static int untouched_from(const void *memory, size_t offset) {
    for (; offset < ROOM; offset++)
        if (((const unsigned char *)memory)[offset] != BEYOND)
            return 0;
    return 1;
}

int main(void) {
    skip_without_gpu();
    wm_heap *heap;
    OK(wm_heap_create(&heap, 8 * MiB, old_struct(16))); /* leading members alone */
    OK(wm_heap_destroy(heap));
    OK(wm_heap_create(&heap, 8 * MiB, old_struct(24)));
    wm_heap_stats *stats = old_struct(3152);
    OK(wm_heap_get_stats(heap, stats, 0));
    EXPECT(stats->capacity_bytes > 0 && untouched_from(stats, 3152));
    wm_heap_failures *failures = old_struct(48);
    OK(wm_heap_check(heap, 0));
    OK(wm_heap_get_failures(heap, failures));
    EXPECT(failures->requests == 0 && untouched_from(failures, 48));
    OK(wm_heap_destroy(heap));

    wm_arena *arena;
    OK(wm_arena_create(&arena, MiB, old_struct(24)));
    wm_arena_stats *usage = old_struct(40);
    OK(wm_arena_get_stats(arena, usage, 0));
    EXPECT(usage->capacity_bytes == MiB && untouched_from(usage, 40));
    OK(wm_arena_destroy(arena));

    wm_pool *pool;
    OK(wm_pool_create(&pool, 8 * MiB, old_struct(16)));
    OK(wm_pool_destroy(pool));
    return 0;
}
