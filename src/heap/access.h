/* How a host call gets at a heap's memory. */
#ifndef WORKMEM_SRC_HEAP_ACCESS_H
#define WORKMEM_SRC_HEAP_ACCESS_H

#include "object.h"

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

/* Updates `mapped_pages`, which the kernels of a heap with no size change. */
wm_status wmi_heap_read_size(wmi_heap_call call);

/* After a failure of CUDA's, adds to wm_last_error() any failed requests that no check has
 * reported, if the heap keeps their counts on the host. Returns `status`. */
wm_status wmi_heap_explain_crash(wm_heap *heap, wm_status status);

#endif
