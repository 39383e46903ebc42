/* Lists that grow in kernels, and their export to CSR. This is the host side.
 *
 * A wm_lists is a fixed number of lists of one item type, which take their memory from a heap and
 * need no capacity. They take at most twice their items' bytes, plus 64 bytes a list. A program
 * that creates them links workmem::lists (-lworkmem_lists -lworkmem), which holds their kernels.
 *
 * wm_heap_reset empties all lists on its heap, and is the fastest way to. A graph that holds that
 * call empties only the lists that existed at its capture: capture it again after creating more. */
#ifndef WORKMEM_LISTS_H
#define WORKMEM_LISTS_H

#include "detail/lists/layout.h"
#include "heap.h"

/* The handle that kernels take by value. */
typedef struct wm_lists_ref {
    wmi_lists_fault *wmi_faults; /* these two stay first in every release, to report a mismatch */
    wmi_u32 wmi_format;

    wmi_u32 wmi_count;
    wmi_u32 *wmi_sizes;
    wmi_u64 *wmi_links;
    char *wmi_inline;
    wmi_u32 *wmi_usual_size; /* a guess at the median of what threads' writers leave */
    wm_heap_ref wmi_heap;
} wm_lists_ref;

/* No release's wm_lists_ref is larger. Other languages may treat it as a struct of this size. */
#define WM_LISTS_REF_BYTES 512

#ifndef __CUDACC_RTC__
#include "detail/common/host_stream.h"

/* Lists to which kernels append. */
typedef struct wm_lists wm_lists;

/* The options of wm_lists_create. There are none in this release. */
typedef struct wm_lists_options {
    size_t struct_size;
} wm_lists_options;
#define WM_LISTS_OPTIONS_INIT                                                                      \
    { sizeof(wm_lists_options) }

/* What the lists hold. */
typedef struct wm_lists_stats {
    size_t struct_size;
    size_t list_count;
    size_t item_bytes;
    size_t items; /* in all lists: the capacity that wm_lists_to_csr needs */
} wm_lists_stats;
#define WM_LISTS_STATS_INIT                                                                        \
    { sizeof(wm_lists_stats), 0, 0, 0 }

/* How to compare the keys that items begin with. */
typedef enum wm_sort {
    WM_SORT_NONE = 0,     /* items stay in the order of their list */
    WM_SORT_UNSIGNED = 1, /* as unsigned integers */
    WM_SORT_SIGNED = 2,   /* as signed integers */
    WM_SORT_FLOAT = 3     /* in IEEE 754's total order: -NaN, negatives, -0, 0, positives, NaN */
} wm_sort;

/* The options of wm_lists_to_csr. */
typedef struct wm_csr_options {
    size_t struct_size;
    /* Sorts each list of the output by rising key. Ties go by the item's other bytes, as unsigned
     * 32-bit words, so the output is deterministic if items have no padding. */
    wm_sort sort;
    /* The key's size: 1, 2, 4 or 8. The default is the whole item. */
    size_t key_bytes;
} wm_csr_options;
#define WM_CSR_OPTIONS_INIT                                                                        \
    { sizeof(wm_csr_options), WM_SORT_NONE, 0 }

/* Makes `list_count` empty lists, up to 2^31 - 2, for items of `item_bytes`, from 1 to 65,536. They
 * belong to the heap's device, and are ready for any stream. Up to 60 bytes a list come from
 * cudaMalloc at once, and hold each list's first 48 bytes of items; the rest come from `heap`.
 *
 * Waits:   only for its own set-up, on a stream of its own.
 * Capture: yes; it acts at once, and is not recorded.
 * Threads: any.
 * Errors:  WM_ERROR_NO_MEMORY if the device is out of memory. */
WMI_API wm_status wm_lists_create(wm_lists **lists, wm_heap *heap, size_t list_count,
                                  size_t item_bytes, const wm_lists_options *options);

/* Gives the lists' memory back to the heap, and releases them. It may come after wm_heap_destroy,
 * when every other call on them fails.
 *
 * Waits:   for the device.
 * Capture: yes; it acts at once, and is not recorded.
 * Threads: no other call on the lists may be running, or follow.
 * Errors:  the usual ones. */
WMI_API wm_status wm_lists_destroy(wm_lists *lists);

/* Gives the handle for kernels; for NULL, one that has no lists.
 *
 * Waits:   no.
 * Capture: yes; it acts at once, and is not recorded.
 * Threads: any.
 * Errors:  none. */
WMI_API wm_lists_ref wm_lists_get_ref(const wm_lists *lists);

/* Empties every list in stream order, and frees their memory. The heap's other allocations stay.
 *
 * Waits:   no.
 * Capture: yes; it is recorded.
 * Threads: any. No kernel on another stream may be using the lists.
 * Errors:  the usual ones. */
WMI_API wm_status wm_lists_reset(wm_lists *lists, cudaStream_t stream);

/* Reports what went wrong in kernels and exports since the last check. The message names every kind
 * of fault, and the status is that of the first below.
 *
 * Waits:   for `stream`.
 * Capture: refused.
 * Threads: any.
 * Errors:  WM_ERROR_MISUSE for a list number out of range, an item of the wrong size or another
 *          broken rule; WM_ERROR_NO_MEMORY for items that were refused; WM_ERROR_ARGUMENT for an
 *          export whose offsets overflowed; WM_ERROR_NO_MEMORY for one that had too little room. */
WMI_API wm_status wm_lists_check(wm_lists *lists, cudaStream_t stream);

/* Counts the items.
 *
 * Waits:   for `stream`.
 * Capture: refused.
 * Threads: any. No kernel on another stream may be changing the lists.
 * Errors:  the usual ones. */
WMI_API wm_status wm_lists_get_stats(wm_lists *lists, wm_lists_stats *stats, cudaStream_t stream);

/* Copies the lists to device memory in stream order, as compressed sparse rows: list i becomes
 * values[offsets[i]] to values[offsets[i + 1] - 1]. The lists are unchanged. `offsets` has room for
 * list_count + 1 integers of `offset_bytes`, 4 or 8, and `values` for `capacity` items.
 *
 * If there are more items than `capacity`, or than 2^31 - 1 with 4-byte offsets, the output is a
 * valid CSR of those that fit, and wm_lists_check says how many there are.
 *
 * A sort takes up to 2^31 - 1 items. It borrows 16 bytes for each from cudaMallocAsync, and the
 * item's size on top unless the item is only a key of up to 4 bytes. Under capture its time and
 * memory go by `capacity`.
 *
 * Waits:   only to sort outside a capture, for `stream`.
 * Capture: yes; it is recorded. Such a graph must not overlap another export or
 *          wm_lists_get_stats of the same lists.
 * Threads: any. No kernel on another stream may be changing the lists.
 * Errors:  WM_ERROR_NO_MEMORY if the device has no room for the sort. */
WMI_API wm_status wm_lists_to_csr(wm_lists *lists, void *offsets, size_t offset_bytes, void *values,
                                  size_t capacity, const wm_csr_options *options,
                                  cudaStream_t stream);

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
WMI_PER_THREAD(wm_lists_reset, (wm_lists * lists, cudaStream_t stream), (lists, stream))
WMI_PER_THREAD(wm_lists_check, (wm_lists * lists, cudaStream_t stream), (lists, stream))
WMI_PER_THREAD(wm_lists_get_stats, (wm_lists * lists, wm_lists_stats *stats, cudaStream_t stream),
               (lists, stats, stream))
WMI_PER_THREAD(wm_lists_to_csr,
               (wm_lists * lists, void *offsets, size_t offset_bytes, void *values, size_t capacity,
                const wm_csr_options *options, cudaStream_t stream),
               (lists, offsets, offset_bytes, values, capacity, options, stream))
#define wm_lists_reset wmi_per_thread_wm_lists_reset
#define wm_lists_check wmi_per_thread_wm_lists_check
#define wm_lists_get_stats wmi_per_thread_wm_lists_get_stats
#define wm_lists_to_csr wmi_per_thread_wm_lists_to_csr
#endif

#endif
#endif
