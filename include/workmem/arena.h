/* The arena: dense memory for output that only grows. This is the host side.
 *
 * Kernels append with wm_arena_alloc and never free. Requests past the end fail but are still
 * counted, so a launch on an arena of 0 bytes tells exactly how many it needs. */
#ifndef WORKMEM_ARENA_H
#define WORKMEM_ARENA_H

#include "detail/arena/layout.h"
#include "status.h"

typedef struct wm_arena_ref {
    char *wmi_base;
    wmi_arena_counters *wmi_counters;
    wmi_u64 wmi_capacity;
    wmi_u64 wmi_alignment;
} wm_arena_ref;

/* No release's wm_arena_ref is larger. Other languages may treat it as a struct of this size. */
#define WM_ARENA_REF_BYTES 256

#ifndef __CUDACC_RTC__

typedef struct wm_arena wm_arena;

typedef struct wm_arena_options {
    size_t struct_size;
    /* The caller's device memory of `bytes`, all for output. It must outlive the arena. */
    void *memory;
    /* Each request is rounded up to this: a power of two up to 256. The default is 16. */
    size_t alignment;
} wm_arena_options;

#define WM_ARENA_OPTIONS_INIT                                                                      \
    { sizeof(wm_arena_options), NULL, 0 }

typedef struct wm_arena_stats {
    size_t struct_size;
    void *base; /* in device memory; offsets count from here */
    size_t capacity_bytes;
    size_t used_bytes;   /* the requests that succeeded fill this much from `base`, with no gap */
    size_t needed_bytes; /* the capacity that would hold every request since the last reset */
} wm_arena_stats;

#define WM_ARENA_STATS_INIT                                                                        \
    { sizeof(wm_arena_stats), NULL, 0, 0, 0 }

/* `bytes` is from 0 to 1 TiB. */
WMI_API wm_status wm_arena_create(wm_arena **arena, size_t bytes, const wm_arena_options *options);

/* No kernel that uses the arena may be running or run later. */
WMI_API wm_status wm_arena_destroy(wm_arena *arena);

/* The handle for kernels. For NULL it is one whose every request fails. */
WMI_API wm_arena_ref wm_arena_get_ref(const wm_arena *arena);

/* Empties the arena, in stream order. It does not wait, and can be captured. */
WMI_API wm_status wm_arena_reset(wm_arena *arena, cudaStream_t stream);

/* Waits for `stream`. WM_ERROR_NO_MEMORY if a request has failed since the last reset. */
WMI_API wm_status wm_arena_check(wm_arena *arena, cudaStream_t stream);

/* Waits for `stream`. Overflow is no error here, unless no arena could hold the requests. */
WMI_API wm_status wm_arena_get_stats(wm_arena *arena, wm_arena_stats *stats, cudaStream_t stream);

#endif
#endif
