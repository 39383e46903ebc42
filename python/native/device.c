/* Memory, streams and graphs, so that the package depends on no framework for them. */
#include "package.h"

#include "common/capture.h"
#include "common/error.h"
#include "common/memory.h"

#include <workmem/arena.h>
#include <workmem/lists.h>

static const char call[] = "workmem";

/* The body of a function that evaluates `work`, a wm_status, inside `context`. */
#define RETURN_IN_CONTEXT(work)                                                                    \
    wmi_context_scope scope;                                                                       \
    WMI_TRY(wmi_context_enter(call, context, &scope));                                             \
    const wm_status status = (work);                                                               \
    wmi_context_leave(&scope);                                                                     \
    return status

WMI_API const size_t wmi_py_heap_ref_bytes = sizeof(wm_heap_ref);
WMI_API const size_t wmi_py_lists_ref_bytes = sizeof(wm_lists_ref);
WMI_API const size_t wmi_py_arena_ref_bytes = sizeof(wm_arena_ref);

wm_status wmi_py_get_context(wmi_context *context) {
    return wmi_context_current(call, context);
}

wm_status wmi_py_allocate(const wmi_context *context, void **memory, size_t bytes) {
    RETURN_IN_CONTEXT(wmi_cuda(call, "allocating device memory", cudaMalloc(memory, bytes)));
}

wm_status wmi_py_free(const wmi_context *context, void *memory) {
    wmi_context_scope scope;
    WMI_TRY(wmi_context_push(call, context, &scope));
    const wm_status status = wmi_wait_and_free(call, memory);
    wmi_context_leave(&scope);
    return status;
}

wm_status wmi_py_write(const wmi_context *context, void *to, const void *from, size_t bytes) {
    RETURN_IN_CONTEXT(wmi_write_now(call, to, from, bytes));
}

static wm_status wait_for(cudaStream_t stream) {
    WMI_TRY(wmi_refuse_capture(call, stream));
    return wmi_cuda(call, "waiting for the stream", cudaStreamSynchronize(stream));
}

wm_status wmi_py_wait_for_stream(const wmi_context *context, cudaStream_t stream) {
    RETURN_IN_CONTEXT(wait_for(stream));
}

wm_status wmi_py_wait_for_device(const wmi_context *context) {
    RETURN_IN_CONTEXT(wmi_wait_for_device(call));
}

static wm_status read_now(void *to, const void *from, size_t bytes, cudaStream_t stream) {
    WMI_TRY(wmi_refuse_capture(call, stream));
    WMI_TRY(wmi_cuda(call, "copying to the host",
                     cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToHost, stream)));
    return wait_for(stream);
}

wm_status wmi_py_read(const wmi_context *context, void *to, const void *from, size_t bytes,
                      cudaStream_t stream) {
    RETURN_IN_CONTEXT(read_now(to, from, bytes, stream));
}

static wm_status order(cudaStream_t first, cudaStream_t second) {
    cudaEvent_t event;
    WMI_TRY(wmi_cuda(call, "creating an event",
                     cudaEventCreateWithFlags(&event, cudaEventDisableTiming)));
    cudaError_t error = cudaEventRecord(event, first);
    if (error == cudaSuccess)
        error = cudaStreamWaitEvent(second, event, 0);
    wmi_succeeds(cudaEventDestroy(event));
    return wmi_cuda(call, "waiting for an array's stream", error);
}

wm_status wmi_py_order(const wmi_context *context, cudaStream_t first, cudaStream_t second) {
    RETURN_IN_CONTEXT(order(first, second));
}

wm_status wmi_py_locate(const wmi_context *context, const void *memory, int *device) {
    struct cudaPointerAttributes found;
    WMI_TRY(wmi_cuda(call, "looking up an array", cudaPointerGetAttributes(&found, memory)));
    const bool reachable =
        found.type != cudaMemoryTypeUnregistered && found.devicePointer == memory;
    *device = found.type == cudaMemoryTypeDevice ? found.device : reachable ? context->device : -1;
    return WM_OK;
}

wm_status wmi_py_capture_status(const wmi_context *context, cudaStream_t stream,
                                enum cudaStreamCaptureStatus *capture) {
    RETURN_IN_CONTEXT(
        wmi_cuda(call, "querying the stream", cudaStreamIsCapturing(stream, capture)));
}

wm_status wmi_py_watch_graph(const wmi_context *context, cudaStream_t stream,
                             wmi_graph_watch **watch) {
    RETURN_IN_CONTEXT(wmi_graph_watch_begin(call, stream, watch));
}

int wmi_py_graph_ended(wmi_graph_watch *watch) {
    if (!wmi_graph_is_gone(watch))
        return 0;
    wmi_graph_watch_end(watch);
    return 1;
}
