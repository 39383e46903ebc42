#include "access.h"

#include "common/capture.h"
#include "common/context.h"
#include "common/error.h"

static wm_status finish(wmi_heap_call call, const char *doing, cudaError_t queued) {
    WMI_TRY(wmi_cuda(call.name, doing, queued));
    return wmi_cuda(call.name, doing, cudaStreamSynchronize(call.stream));
}

wm_status wmi_heap_read(wmi_heap_call call, void *host, const void *device, size_t bytes) {
    return finish(call, "reading the heap",
                  cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, call.stream));
}

wm_status wmi_heap_write(wmi_heap_call call, void *device, const void *host, size_t bytes) {
    return finish(call, "writing to the heap",
                  cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, call.stream));
}

wm_status wmi_heap_memset(wmi_heap_call call, void *device, int byte, size_t bytes) {
    return finish(call, "clearing the heap", cudaMemsetAsync(device, byte, bytes, call.stream));
}

wm_status wmi_heap_run(wmi_heap_call call, wm_status (*work)(wmi_heap_call, void *),
                       void *argument) {
    if (!call.heap)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: heap is NULL", call.name);
    wmi_context_scope scope;
    WMI_TRY(wmi_context_enter(call.name, &call.heap->context, &scope));
    wm_status status = wmi_refuse_capture(call.name, call.stream);
    if (status == WM_OK)
        status = finish(call, "waiting for the stream", cudaSuccess);
    if (status == WM_OK) {
        pthread_mutex_lock(&call.heap->mutex);
        status = work(call, argument);
        pthread_mutex_unlock(&call.heap->mutex);
    }
    wmi_context_leave(&scope);
    return status;
}
