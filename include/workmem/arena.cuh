/* The arena, for kernels. */
#ifndef WORKMEM_ARENA_CUH
#define WORKMEM_ARENA_CUH

#include "arena.h"
#include "detail/arena/append.cuh"

/* Appends `bytes`, from any thread under any divergence. NULL if they do not fit. A request for 0
 * takes no room, and gets the place where the next would start. */
WMI_DEVICE void *wm_arena_alloc(wm_arena_ref arena, size_t bytes) {
    return wmi_arena_append(arena, bytes);
}

/* Where `pointer`, which is inside the arena, is found in a copy of it. */
WMI_DEVICE size_t wm_arena_offset(wm_arena_ref arena, const void *pointer) {
    return (size_t)((const char *)pointer - arena.wmi_base);
}

#endif
