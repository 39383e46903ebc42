/* The heap, on the host. Kernels allocate from it with the calls in heap.cuh. */
#ifndef WORKMEM_HEAP_H
#define WORKMEM_HEAP_H

#include "detail/heap/metadata.h"
#include "status.h"

/* The handle that kernels take by value. */
typedef struct wm_heap_ref wm_heap_ref;

/* No release's wm_heap_ref is larger. Other languages may treat it as a struct of this size. */
#define WM_HEAP_REF_BYTES 256

#ifndef __CUDACC_RTC__
#include "detail/common/host_stream.h"

/* Device memory from which kernels allocate and free. */
typedef struct wm_heap wm_heap;

/* The options of wm_heap_create_auto and wm_heap_create. */
typedef struct wm_heap_options {
    size_t struct_size;
    void *memory;     /* `bytes` of the caller's device memory to live in */
    size_t max_bytes; /* the most that the heap may grow to; not with `memory` */
    union {
        uintptr_t wmi_no_stream;
        /* If set, even to 0, creation first waits for this stream. Give the one on which `memory`
         * was allocated, as memory from a stream-ordered pool can have work pending. */
        cudaStream_t stream;
    };
    uintptr_t wmi_stream_0;
} wm_heap_options;
#define WM_HEAP_OPTIONS_INIT                                                                       \
    { sizeof(wm_heap_options), NULL, 0, WMI_STREAM_INIT }

/* Makes an empty heap with no size, ready for any stream. It starts at 4 MiB and grows while
 * kernels run, up to `options.max_bytes` or the device's memory. A host thread maps that.
 *
 * Waits:   for `options.stream` if that is set, and for its own set-up on a stream of its own.
 * Capture: yes; it acts at once, and is not recorded. Refused if `options.stream` is captured.
 * Threads: any.
 * Errors:  WM_ERROR_NO_MEMORY if the device is out of memory. WM_ERROR_UNSUPPORTED on a device
 *          without virtual memory management. */
WMI_API wm_status wm_heap_create_auto(wm_heap **heap, const wm_heap_options *options);

/* Makes an empty heap of `bytes`, from 1 MiB to 1 TiB, ready for any stream. The metadata, about 1%
 * of a large heap, comes out of `bytes`; with `max_bytes` it is extra, and wm_heap_grow can
 * extend the heap.
 *
 * Waits:   for `options.stream` if that is set, and for its own set-up on a stream of its own.
 * Capture: yes; it acts at once, and is not recorded. Refused if `options.stream` is captured.
 * Threads: any.
 * Errors:  WM_ERROR_NO_MEMORY if the device is out of memory. WM_ERROR_UNSUPPORTED for
 *          `max_bytes` on a device without virtual memory management. */
WMI_API wm_status wm_heap_create(wm_heap **heap, size_t bytes, const wm_heap_options *options);

/* Releases the heap and every allocation in it.
 *
 * Waits:   for the device.
 * Capture: yes; it acts at once, and is not recorded.
 * Threads: no other call on the heap may be running, or follow.
 * Errors:  the usual ones. */
WMI_API wm_status wm_heap_destroy(wm_heap *heap);

/* Gives the handle for kernels; for NULL, one whose every request fails. It never changes, and is
 * valid until the heap is destroyed.
 *
 * Waits:   no.
 * Capture: yes; it acts at once, and is not recorded.
 * Threads: any.
 * Errors:  none. */
WMI_API wm_heap_ref wm_heap_get_ref(const wm_heap *heap);

/* Frees every allocation, in stream order, and empties the heap's lists (see lists.h).
 *
 * Waits:   no.
 * Capture: recorded; but refused for a checked heap from wm_heap_create with `max_bytes`.
 * Threads: any, but no kernel on another stream may be using the heap when it runs, and not
 *          during wm_heap_grow or wm_heap_trim.
 * Errors:  the usual ones. */
WMI_API wm_status wm_heap_reset(wm_heap *heap, cudaStream_t stream);

/* Reports what went wrong in kernels since the last check.
 *
 * Waits:   for `stream`; in checked mode, for the device.
 * Capture: refused.
 * Threads: any. In checked mode no other thread may launch work on the heap meanwhile.
 * Errors:  the first that applies: WM_ERROR_VERSION if a kernel and the heap differ in release
 *          or in checked mode; WM_ERROR_MISUSE for a bad free, a bad alignment or a damaged
 *          allocation; WM_ERROR_NO_MEMORY if a request got NULL. */
WMI_API wm_status wm_heap_check(wm_heap *heap, cudaStream_t stream);

/* What failed between two checks. */
typedef struct wm_heap_failures {
    size_t struct_size;
    uint64_t requests;      /* that got NULL */
    uint64_t bytes;         /* their sum, or UINT64_MAX if that could overflow */
    uint64_t largest_bytes; /* UINT64_MAX if a wm_calloc overflowed */
    uint64_t bad_frees;     /* double, foreign and interior */
    size_t suggested_bytes; /* a size for wm_heap_grow or for a new heap; 0 if none failed */
} wm_heap_failures;
#define WM_HEAP_FAILURES_INIT                                                                      \
    { sizeof(wm_heap_failures), 0, 0, 0, 0, 0 }

/* Gives the numbers behind the latest wm_heap_check.
 *
 * Waits:   no.
 * Capture: yes; it acts at once, and is not recorded.
 * Threads: any.
 * Errors:  the usual ones. */
WMI_API wm_status wm_heap_get_failures(wm_heap *heap, wm_heap_failures *failures);

/* ---- Resizing and inspecting an idle heap ----
 *
 * Waits:   for `stream`.
 * Capture: refused.
 * Threads: any, but no kernel on another stream may be using the heap. */

/* Extends a heap with no size, or with `max_bytes`, to at least `bytes`. Pointers, contents,
 * handles and graphs stay valid. A failure leaves the heap as it was.
 *
 * Errors:  WM_ERROR_NO_MEMORY above `max_bytes`, or if the device is out of memory.
 *          WM_ERROR_UNSUPPORTED for a heap of fixed size. */
WMI_API wm_status wm_heap_grow(wm_heap *heap, size_t bytes, cudaStream_t stream);

/* Returns the unused memory at the end of a heap that can grow, down to its first size.
 *
 * Errors:  WM_ERROR_UNSUPPORTED for a heap of fixed size. */
WMI_API wm_status wm_heap_trim(wm_heap *heap, cudaStream_t stream);

/* The use of one size class. */
typedef struct wm_heap_class_stats {
    size_t slot_bytes;
    size_t slots_in_use;
    size_t slot_count; /* in the pages that this class holds */
} wm_heap_class_stats;

/* The use of a heap. Bytes in use count each allocation at its rounded size. */
typedef struct wm_heap_stats {
    size_t struct_size;
    void *base; /* every allocation lies in [base, base + capacity_bytes) */
    size_t capacity_bytes;
    size_t page_bytes;
    size_t allocations;
    size_t in_use_bytes;
    size_t in_runs_bytes; /* the part of it that is runs of whole pages, in no class */
    size_t free_page_bytes;
    size_t largest_free_bytes; /* the longest run of free pages */
    size_t class_count;
    wm_heap_class_stats classes[128]; /* by rising size */
    /* The most that has been in use since the heap was made, in whole pages. Pages are sampled,
     * so it can be out by a few MiB, and a run counts from when it is asked for. */
    size_t peak_bytes;
} wm_heap_stats;
#define WM_HEAP_STATS_INIT                                                                         \
    { sizeof(wm_heap_stats), NULL, 0, 0, 0, 0, 0, 0, 0, 0, {{0, 0, 0}}, 0 }

/* Computes the statistics from a copy of the metadata.
 *
 * Errors:  the usual ones. */
WMI_API wm_status wm_heap_get_stats(wm_heap *heap, wm_heap_stats *stats, cudaStream_t stream);

/* Tests every invariant of the metadata.
 *
 * Errors:  WM_ERROR_CORRUPT, naming the first that is broken. */
WMI_API wm_status wm_heap_validate(wm_heap *heap, cudaStream_t stream);

/* Tests that nothing is allocated. In checked mode it lists leaks by source line.
 *
 * Waits:   for `stream`; in checked mode, for the device if there is a leak.
 * Errors:  WM_ERROR_MISUSE if anything is allocated. */
WMI_API wm_status wm_heap_check_leaks(wm_heap *heap, cudaStream_t stream);

/* Writes the state of every page to the file `path`, as JSON for `workmem map`.
 *
 * Errors:  WM_ERROR_ARGUMENT if the file cannot be written. */
WMI_API wm_status wm_heap_dump(wm_heap *heap, const char *path, cudaStream_t stream);

/* Code compiled with -DWM_CHECKED makes checked heaps, and only such code can use them. */
WMI_API wm_status wmi_heap_create_checked(wm_heap **heap, size_t bytes,
                                          const wm_heap_options *options);
WMI_API wm_status wmi_heap_create_auto_checked(wm_heap **heap, const wm_heap_options *options);
#ifdef WM_CHECKED
#define wm_heap_create_auto wmi_heap_create_auto_checked
#define wm_heap_create wmi_heap_create_checked
#endif

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
WMI_PER_THREAD(wm_heap_reset, (wm_heap * heap, cudaStream_t stream), (heap, stream))
WMI_PER_THREAD(wm_heap_check, (wm_heap * heap, cudaStream_t stream), (heap, stream))
WMI_PER_THREAD(wm_heap_grow, (wm_heap * heap, size_t bytes, cudaStream_t stream),
               (heap, bytes, stream))
WMI_PER_THREAD(wm_heap_trim, (wm_heap * heap, cudaStream_t stream), (heap, stream))
WMI_PER_THREAD(wm_heap_get_stats, (wm_heap * heap, wm_heap_stats *stats, cudaStream_t stream),
               (heap, stats, stream))
WMI_PER_THREAD(wm_heap_validate, (wm_heap * heap, cudaStream_t stream), (heap, stream))
WMI_PER_THREAD(wm_heap_check_leaks, (wm_heap * heap, cudaStream_t stream), (heap, stream))
WMI_PER_THREAD(wm_heap_dump, (wm_heap * heap, const char *path, cudaStream_t stream),
               (heap, path, stream))
#define wm_heap_reset wmi_per_thread_wm_heap_reset
#define wm_heap_check wmi_per_thread_wm_heap_check
#define wm_heap_grow wmi_per_thread_wm_heap_grow
#define wm_heap_trim wmi_per_thread_wm_heap_trim
#define wm_heap_get_stats wmi_per_thread_wm_heap_get_stats
#define wm_heap_validate wmi_per_thread_wm_heap_validate
#define wm_heap_check_leaks wmi_per_thread_wm_heap_check_leaks
#define wm_heap_dump wmi_per_thread_wm_heap_dump
#endif

#endif
#endif
