/* What the Python package calls beside the public API; its _native.py repeats this. A call that
 * takes a context works in it, and none invalidates a graph capture. */
#ifndef WORKMEM_PYTHON_PACKAGE_H
#define WORKMEM_PYTHON_PACKAGE_H

#include "common/context.h"
#include "common/graph_watch.h"

#include <workmem/space.h>

enum { MOST_PARAMETERS = 255, CAPTURED = -1 };

typedef struct wmi_py_function {
    wmi_context context;
    CUfunction function;
    size_t count;
    size_t sizes[MOST_PARAMETERS];
} wmi_py_function;

/* The values of the kernel's arguments follow it, with no padding. A plan adds the first itself. */
typedef struct wmi_py_launch_header {
    const wmi_py_function *function;
    wm_plan *plan; /* if set, it decides the block, the shared memory and `cooperative` */
    cudaStream_t stream;
    dim3 grid, block;
    unsigned shared_bytes, cooperative;
} wmi_py_launch_header;

WMI_API wm_status wmi_py_get_context(wmi_context *context);
WMI_API wm_status wmi_py_allocate(const wmi_context *context, void **memory, size_t bytes);
WMI_API wm_status wmi_py_free(const wmi_context *context, void *memory);
WMI_API wm_status wmi_py_write(const wmi_context *context, void *to, const void *from,
                               size_t bytes);
WMI_API wm_status wmi_py_wait_for_stream(const wmi_context *context, cudaStream_t stream);
WMI_API wm_status wmi_py_wait_for_device(const wmi_context *context);
WMI_API wm_status wmi_py_read(const wmi_context *context, void *to, const void *from, size_t bytes,
                              cudaStream_t stream);

/* Makes `second` wait for what is now on `first`. */
WMI_API wm_status wmi_py_order(const wmi_context *context, cudaStream_t first, cudaStream_t second);

/* Gives the device that holds `memory`: the context's own if it is managed or mapped host memory,
 * and -1 if no kernel can reach it. */
WMI_API wm_status wmi_py_locate(const wmi_context *context, const void *memory, int *device);

WMI_API wm_status wmi_py_capture_status(const wmi_context *context, cudaStream_t stream,
                                        enum cudaStreamCaptureStatus *capture);
WMI_API wm_status wmi_py_watch_graph(const wmi_context *context, cudaStream_t stream,
                                     wmi_graph_watch **watch);

/* Ends the watch if its graph is gone, and says whether it was. */
WMI_API int wmi_py_graph_ended(wmi_graph_watch *watch);

/* Finds the sizes of the parameters of `handle`, a kernel in the current context. */
WMI_API wm_status wmi_py_examine(wmi_py_function *found, void *handle, int is_function);

/* Returns a wm_status, or CAPTURED for a success that went into a graph. */
WMI_API int wmi_py_launch(char *packet);

#endif
