/* The heap, on the host. Kernels allocate from it with the calls in heap.cuh. */
#ifndef WORKMEM_HEAP_H
#define WORKMEM_HEAP_H

#include "detail/heap/metadata.h"
#include "status.h"

/* No release's wm_heap_ref is larger. Other languages may treat it as a struct of this size. */
#define WM_HEAP_REF_BYTES 256

#ifndef __CUDACC_RTC__

typedef struct wm_heap wm_heap;

typedef struct wm_heap_options {
    size_t struct_size;
    void *memory;     /* `bytes` of the caller's device memory to live in, with no work pending */
    size_t max_bytes; /* lets wm_heap_grow extend the heap to this size; not with `memory` */
} wm_heap_options;
#define WM_HEAP_OPTIONS_INIT                                                                       \
    { sizeof(wm_heap_options), NULL, 0 }

/* Makes an empty heap of `bytes`, from 1 MiB to 1 TiB, ready for any stream. Its metadata take a
 * share of that (docs/heap.md); those of a heap that can grow come on top. */
WMI_API wm_status wm_heap_create(wm_heap **heap, size_t bytes, const wm_heap_options *options);

/* Waits for the device, then releases the heap and every allocation in it. */
WMI_API wm_status wm_heap_destroy(wm_heap *heap);

/* The handle that kernels take by value. It is valid until the heap is destroyed, but one taken
 * after growth makes better use of the room, and so is faster. */
WMI_API wm_heap_ref wm_heap_get_ref(const wm_heap *heap);

/* Frees every allocation, in stream order, without waiting. It can be captured in a graph. */
WMI_API wm_status wm_heap_reset(wm_heap *heap, cudaStream_t stream);

/* Waits for `stream`, and reports what went wrong in kernels since the last check:
 * WM_ERROR_MISUSE for a bad free or a damaged block, else WM_ERROR_NO_MEMORY for a NULL.
 * In checked mode it waits for the device, and no other host thread may launch work on the heap. */
WMI_API wm_status wm_heap_check(wm_heap *heap, cudaStream_t stream);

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

/* The numbers behind the latest wm_heap_check. */
WMI_API wm_status wm_heap_get_failures(wm_heap *heap, wm_heap_failures *failures);

/* The calls below wait for `stream`, and no kernel on another may be using the heap. */

/* Extends a heap made with max_bytes to at least `bytes`. Pointers, contents, handles and graphs
 * stay valid. A failure leaves the heap unharmed. */
WMI_API wm_status wm_heap_grow(wm_heap *heap, size_t bytes, cudaStream_t stream);

/* Gives unused memory at the end of a heap made with max_bytes back, down to its first size. */
WMI_API wm_status wm_heap_trim(wm_heap *heap, cudaStream_t stream);

typedef struct wm_heap_class_stats {
    size_t slot_bytes;
    size_t slots_in_use;
    size_t slot_count; /* in the pages that this class holds */
} wm_heap_class_stats;

/* Bytes in use count each allocation at its rounded size. */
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
} wm_heap_stats;
#define WM_HEAP_STATS_INIT                                                                         \
    {                                                                                              \
        sizeof(wm_heap_stats), NULL, 0, 0, 0, 0, 0, 0, 0, 0, {                                     \
            { 0, 0, 0 }                                                                            \
        }                                                                                          \
    }

WMI_API wm_status wm_heap_get_stats(wm_heap *heap, wm_heap_stats *stats, cudaStream_t stream);

/* Tests every invariant of the metadata: WM_ERROR_CORRUPT names the first that is broken. */
WMI_API wm_status wm_heap_validate(wm_heap *heap, cudaStream_t stream);

/* WM_ERROR_MISUSE if anything is still allocated. In checked mode, it is listed by source line. */
WMI_API wm_status wm_heap_check_leaks(wm_heap *heap, cudaStream_t stream);

/* Writes the state of every page to the file `path`, as JSON for `workmem map`. */
WMI_API wm_status wm_heap_dump(wm_heap *heap, const char *path, cudaStream_t stream);

/* Code compiled with -DWM_CHECKED makes checked heaps, and only such code can use them. */
WMI_API wm_status wmi_heap_create_checked(wm_heap **heap, size_t bytes,
                                          const wm_heap_options *options);
#ifdef WM_CHECKED
#define wm_heap_create wmi_heap_create_checked
#endif

#endif
#endif
