/* The heap's host object. */
#ifndef WORKMEM_SRC_HEAP_OBJECT_H
#define WORKMEM_SRC_HEAP_OBJECT_H

#include "common/context.h"
#include "common/grower.h"
#include "common/host_page.h"
#include "common/mapping.h"
#include "layout.h"

#include <workmem/detail/heap/guards.h>
#include <workmem/heap.h>

#include <pthread.h>

struct wm_heap {
    wmi_context context;
    wm_heap_ref ref;
    wmi_metadata_layout metadata;
    void *allocation;             /* from cudaMalloc, or NULL in the caller's memory */
    wmi_mapping pages, slot_bits; /* of a heap that can grow */
    wmi_mapping leaves;           /* this and the next two are for a heap with no size */
    wmi_grower *grower;
    bool stopped; /* by wmi_heap_stop_growing */
    wmi_u32 first_pages;
    wmi_u32 *steps, step_count;   /* the rising sizes, in pages, that it was mapped to */
    wmi_host_page failure_counts; /* see wmi_heap_record.on_host */

    pthread_mutex_t mutex;        /* held through every call that waits for a stream */
    _Atomic wmi_u32 mapped_pages; /* that kernels may use; with no size, as of the last snapshot */
    wmi_heap_record reported;     /* as it stood at the last check */
    wm_heap_failures failures;
};

static inline bool wmi_heap_is_checked(const wm_heap *heap) {
    return (heap->ref.layout & WMI_HEAP_CHECKED) != 0;
}

static inline size_t wmi_heap_capacity(const wm_heap *heap) {
    return (size_t)heap->mapped_pages << heap->ref.page_shift;
}

/* That, and what a heap with no size has mapped but its kernels have yet to publish. */
static inline size_t wmi_heap_mapped_bytes(const wm_heap *heap) {
    return heap->grower ? wmi_bytes_in(wmi_grower_units(heap->grower)) : wmi_heap_capacity(heap);
}

static inline size_t wmi_heap_max_bytes(const wm_heap *heap) {
    return (size_t)heap->ref.max_pages << heap->ref.page_shift;
}

/* A heap that can grow is a whole number of these: a word of the page bitmap, with the largest
 * pages. */
enum { WMI_GROWTH_UNIT = 1 << WMI_UNIT_SHIFT };

static inline wmi_u32 wmi_pages_to_map(const wm_heap *heap, size_t bytes) {
    const size_t units = (bytes + WMI_GROWTH_UNIT - 1) / WMI_GROWTH_UNIT;
    return (wmi_u32)(units * WMI_GROWTH_UNIT >> heap->ref.page_shift);
}

#endif
