/* The arena: dense memory for output that only grows. This is the host side.
 *
 * Kernels append with wm_arena_alloc and never free. Requests past the end fail but are still
 * counted, so a launch on an arena of 0 bytes tells exactly how many it needs. */
#ifndef WORKMEM_ARENA_H
#define WORKMEM_ARENA_H

#include "detail/arena/layout.h"
#include "status.h"

/* The handle that kernels take by value. */
typedef struct wm_arena_ref {
    char *wmi_base;
    wmi_arena_counters *wmi_counters;
    wmi_u64 wmi_capacity;
    wmi_u32 wmi_alignment;
    wmi_u32 wmi_grows; /* up to the capacity */
} wm_arena_ref;

/* No release's wm_arena_ref is larger. Other languages may treat it as a struct of this size. */
#define WM_ARENA_REF_BYTES 256

#ifndef __CUDACC_RTC__
#include "detail/common/host_stream.h"

/* Device memory to which kernels append. */
typedef struct wm_arena wm_arena;

/* The options of wm_arena_create_auto and wm_arena_create. */
typedef struct wm_arena_options {
    size_t struct_size;
    /* The caller's device memory of `bytes`, all for output. It must outlive the arena. */
    void *memory;
    /* Each request is rounded up to this: a power of two up to 256. The default is 16. */
    size_t alignment;
    union {
        uintptr_t wmi_no_stream;
        /* If set, even to 0, creation first waits for this stream. Give the one on which `memory`
         * was allocated, as memory from a stream-ordered pool can have work pending. */
        cudaStream_t stream;
    };
    uintptr_t wmi_stream_0;
    /* The most that wm_arena_create_auto may grow to. The default is the device's memory. */
    size_t max_bytes;
} wm_arena_options;
#define WM_ARENA_OPTIONS_INIT                                                                      \
    { sizeof(wm_arena_options), NULL, 0, WMI_STREAM_INIT, 0 }

/* The use of an arena. */
typedef struct wm_arena_stats {
    size_t struct_size;
    void *base; /* in device memory; offsets count from here */
    size_t capacity_bytes;
    size_t used_bytes;   /* the requests that succeeded fill this much from `base`, with no gap */
    size_t needed_bytes; /* the capacity that would hold every request since the last reset */
} wm_arena_stats;
#define WM_ARENA_STATS_INIT                                                                        \
    { sizeof(wm_arena_stats), NULL, 0, 0, 0 }

/* Makes an empty arena with no size, ready for any stream. It starts at 4 MiB and grows in place
 * while kernels run, up to `options.max_bytes` or the device's memory. A host thread maps that.
 *
 * Waits:   for `options.stream` if that is set, and for its own set-up on a stream of its own.
 * Capture: yes; it acts at once, and is not recorded. Refused if `options.stream` is captured.
 * Threads: any.
 * Errors:  WM_ERROR_UNSUPPORTED if the device has no virtual memory management. */
WMI_API wm_status wm_arena_create_auto(wm_arena **arena, const wm_arena_options *options);

/* Makes an empty arena of `bytes`, from 0 to 1 TiB, ready for any stream.
 *
 * Waits:   for `options.stream` if that is set, and for its own set-up on a stream of its own.
 * Capture: yes; it acts at once, and is not recorded. Refused if `options.stream` is captured.
 * Threads: any.
 * Errors:  WM_ERROR_NO_MEMORY if the device is out of memory. */
WMI_API wm_status wm_arena_create(wm_arena **arena, size_t bytes, const wm_arena_options *options);

/* Releases the arena. No kernel that uses it may be running or run later.
 *
 * Waits:   as cudaFree does; for the device, if the arena has no size.
 * Capture: yes; it acts at once, and is not recorded.
 * Threads: no other call on the arena may be running, or follow.
 * Errors:  the usual ones. */
WMI_API wm_status wm_arena_destroy(wm_arena *arena);

/* Gives the handle for kernels; for NULL, one whose every request fails.
 *
 * Waits:   no.
 * Capture: yes; it acts at once, and is not recorded.
 * Threads: any.
 * Errors:  none. */
WMI_API wm_arena_ref wm_arena_get_ref(const wm_arena *arena);

/* Empties the arena, in stream order.
 *
 * Waits:   no.
 * Capture: recorded.
 * Threads: any, but no kernel on another stream may be using the arena when it runs.
 * Errors:  the usual ones. */
WMI_API wm_status wm_arena_reset(wm_arena *arena, cudaStream_t stream);

/* Tests that every request since the last reset has succeeded.
 *
 * Waits:   for `stream`.
 * Capture: refused.
 * Threads: any.
 * Errors:  WM_ERROR_NO_MEMORY if one has failed, naming the size that is needed. */
WMI_API wm_status wm_arena_check(wm_arena *arena, cudaStream_t stream);

/* Gives the statistics. An overflow is no error here.
 *
 * Waits:   for `stream`.
 * Capture: refused.
 * Threads: any.
 * Errors:  WM_ERROR_NO_MEMORY if a request was above 1 TiB, or their sum is too large to count. */
WMI_API wm_status wm_arena_get_stats(wm_arena *arena, wm_arena_stats *stats, cudaStream_t stream);

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
WMI_PER_THREAD(wm_arena_reset, (wm_arena * arena, cudaStream_t stream), (arena, stream))
WMI_PER_THREAD(wm_arena_check, (wm_arena * arena, cudaStream_t stream), (arena, stream))
WMI_PER_THREAD(wm_arena_get_stats, (wm_arena * arena, wm_arena_stats *stats, cudaStream_t stream),
               (arena, stats, stream))
#define wm_arena_reset wmi_per_thread_wm_arena_reset
#define wm_arena_check wmi_per_thread_wm_arena_check
#define wm_arena_get_stats wmi_per_thread_wm_arena_get_stats
#endif

#endif
#endif
