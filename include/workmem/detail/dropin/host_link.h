/* What the code that dropin.cuh puts into a program calls in the library. */
#ifndef WORKMEM_DETAIL_DROPIN_HOST_LINK_H
#define WORKMEM_DETAIL_DROPIN_HOST_LINK_H

#include "../../dropin.h"

#define WMI_DROPIN_CONTEXTS 64

/* One .cu file. Each has its own copy of the heap's handle, which only the CUDA runtime that the
 * file was linked with can reach: so the file brings the function that sets it. */
typedef struct wmi_dropin_file {
    wm_status (*create)(wm_heap **, size_t, const wm_heap_options *); /* checked or not, as it is */
    cudaError_t (*bind)(wm_heap *heap, cudaStream_t stream);
    struct wmi_dropin_file *next;
    bool bound[WMI_DROPIN_CONTEXTS];
} wmi_dropin_file;

/* These two call nothing of CUDA, as they run among the constructors and destructors. */
WMI_API void wmi_dropin_add_file(wmi_dropin_file *file);
WMI_API void wmi_dropin_remove_file(wmi_dropin_file *file);

/* Each is about the current context. The first makes its heap if need be, and binds every file. */
WMI_API wm_status wmi_dropin_ready(void);
WMI_API wm_status wmi_dropin_set_limit(size_t bytes);
WMI_API wm_status wmi_dropin_get_limit(size_t *bytes);
WMI_API wm_status wmi_dropin_before_reset(void);

#endif
