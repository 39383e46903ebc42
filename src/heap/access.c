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

wm_status wmi_heap_read_size(wmi_heap_call call) {
    wm_heap *heap = call.heap;
    wmi_u32 pages = 0;
    if (!heap->grower)
        return WM_OK;
    WMI_TRY(wmi_heap_read(call, &pages, &heap->ref.status[WMI_REPLICAS].pages, sizeof pages));
    if (pages < heap->first_pages || pages % 32 ||
        (size_t)pages << heap->ref.page_shift > wmi_heap_mapped_bytes(heap))
        return wmi_fail(WM_ERROR_CORRUPT, "%s: kernels see %u pages, but %s are mapped", call.name,
                        pages, wmi_bytes(wmi_heap_mapped_bytes(heap)).text);
    heap->mapped_pages = pages;
    return WM_OK;
}

wm_status wmi_heap_explain_crash(wm_heap *heap, wm_status status) {
    if (status != WM_ERROR_CUDA || !heap->failure_counts.words)
        return status;
    const wmi_u64 requests = heap->failure_counts.words[0], bytes = heap->failure_counts.words[1];
    pthread_mutex_lock(&heap->mutex);
    const wmi_heap_record told = heap->reported;
    pthread_mutex_unlock(&heap->mutex);
    if (requests <= told.failed_requests || bytes < told.failed_bytes)
        return status;
    return wmi_fail(
        status,
        "%s\n  before that, the heap of %s had run out of memory: at least %s request%s "
        "failed (%s), and a kernel may have used the NULL",
        wm_last_error(), wmi_bytes(wmi_heap_mapped_bytes(heap)).text,
        wmi_count(requests - told.failed_requests).text,
        requests - told.failed_requests == 1 ? "" : "s", wmi_bytes(bytes - told.failed_bytes).text);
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
    return wmi_heap_explain_crash(call.heap, status);
}
