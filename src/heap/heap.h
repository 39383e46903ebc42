/* The heap's host object, and what its files share. */
#ifndef WORKMEM_SRC_HEAP_HEAP_H
#define WORKMEM_SRC_HEAP_HEAP_H

#include "common/context.h"
#include "common/mapping.h"

#include <workmem/detail/heap/guards.h>
#include <workmem/heap.h>

#include <pthread.h>

/* Byte offsets into the metadata, which are one piece: the record, then what reset clears.
 * Statistics need only what lies before `hints`. */
typedef struct wmi_metadata_layout {
    size_t cleared, hints, end;
} wmi_metadata_layout;

struct wm_heap {
    wmi_context context;
    wm_heap_ref ref;
    wmi_metadata_layout metadata;
    void *allocation;             /* from cudaMalloc, or NULL in the caller's memory */
    wmi_mapping pages, slot_bits; /* of a heap that can grow */
    wmi_u32 first_pages;
    wmi_u32 *steps, step_count; /* the rising sizes, in pages, that those two were mapped to */

    pthread_mutex_t mutex; /* held through every call that waits for a stream */
    _Atomic wmi_u32 mapped_pages;
    wmi_heap_record reported; /* as it stood at the last check */
    wm_heap_failures failures;
};

static inline bool wmi_heap_is_checked(const wm_heap *heap) {
    return (heap->ref.layout & WMI_HEAP_CHECKED) != 0;
}

static inline size_t wmi_heap_capacity(const wm_heap *heap) {
    return (size_t)heap->mapped_pages << heap->ref.page_shift;
}

static inline size_t wmi_heap_max_bytes(const wm_heap *heap) {
    return (size_t)heap->ref.max_pages << heap->ref.page_shift;
}

/* A heap that can grow is a whole number of these: a word of the pool, with the largest pages. */
enum { WMI_GROWTH_UNIT = 2 << 20 };

static inline wmi_u32 wmi_pages_to_map(const wm_heap *heap, size_t bytes) {
    const size_t units = (bytes + WMI_GROWTH_UNIT - 1) / WMI_GROWTH_UNIT;
    return (wmi_u32)(units * WMI_GROWTH_UNIT >> heap->ref.page_shift);
}

static inline size_t wmi_slot_bits_bytes(const wm_heap_ref *ref, size_t pages) {
    return sizeof(wmi_u32) * pages << wmi_slot_words_shift(ref->page_shift);
}

/* Points the metadata of `ref`, whose geometry is set, into memory that starts at `start`. */
wmi_metadata_layout wmi_place_metadata(wm_heap_ref *ref, uintptr_t start);

/* One public call at work on a heap. */
typedef struct wmi_heap_call {
    const char *name;
    wm_heap *heap;
    cudaStream_t stream;
} wmi_heap_call;

/* Runs `work` with the heap's device current, its mutex held, and the stream's work finished. */
wm_status wmi_heap_run(wmi_heap_call call, wm_status (*work)(wmi_heap_call, void *),
                       void *argument);

/* These three wait for their own completion. */
wm_status wmi_heap_read(wmi_heap_call call, void *host, const void *device, size_t bytes);
wm_status wmi_heap_write(wmi_heap_call call, void *device, const void *host, size_t bytes);
wm_status wmi_heap_memset(wmi_heap_call call, void *device, int byte, size_t bytes);

/* Maps memory for `pages` pages, no fewer than there are, and tells the kernels. */
wm_status wmi_heap_extend(wmi_heap_call call, wmi_u32 pages);

#endif
