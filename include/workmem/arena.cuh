/* The arena, for kernels.
 *
 * Waits:   only while an arena with no size grows.
 * Threads: any, under any divergence. */
#ifndef WORKMEM_ARENA_CUH
#define WORKMEM_ARENA_CUH

#include "arena.h"
#include "detail/arena/append.cuh"

/* Appends `bytes`, not cleared. A request for 0 takes no room, and gets the place where the next
 * would start.
 *
 * Errors:  NULL if they do not fit. The request is still counted. */
WMI_DEVICE void *wm_arena_alloc(wm_arena_ref arena, size_t bytes) {
    return wmi_arena_append(arena, bytes);
}

/* Gives the distance of `pointer`, which is inside the arena, from the arena's base.
 *
 * Errors:  none. */
WMI_DEVICE size_t wm_arena_offset(wm_arena_ref arena, const void *pointer) {
    return (size_t)((const char *)pointer - arena.wmi_base);
}

#endif
