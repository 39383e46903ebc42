/* Device memory outside a heap that points into it, as its lists' links do. A reset of the heap
 * zeroes that memory too, so that nothing is left pointing at freed allocations. */
#ifndef WORKMEM_SRC_HEAP_DEPENDENTS_H
#define WORKMEM_SRC_HEAP_DEPENDENTS_H

#include <workmem/heap.h>

typedef struct wmi_dependent wmi_dependent;

/* Takes over `bytes` of `memory` from cudaMalloc, until wmi_dependent_end. NULL if the host is out
 * of memory, and then the memory stays the caller's. */
wmi_dependent *wmi_dependent_begin(wm_heap *heap, void *memory, size_t bytes);

/* Frees the memory, which no kernel may be using. If a graph has recorded a reset that zeroes it,
 * that is put off until the heap is destroyed. */
cudaError_t wmi_dependent_end(wmi_dependent *dependent, bool context_exists);

/* NULL once the heap has been destroyed. */
wm_heap *wmi_dependent_heap(const wmi_dependent *dependent);

/* For wm_heap_reset and wm_heap_destroy. The second comes after the wait for the device. */
wm_status wmi_reset_dependents(const char *call, const wm_heap *heap, cudaStream_t stream);
void wmi_detach_dependents(const wm_heap *heap, bool context_exists);

#endif
