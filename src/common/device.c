#include "device.h"

#include "error.h"

wm_status wmi_device_enter(const char *call, int device, wmi_device_scope *scope) {
    scope->device = device;
    scope->capture_mode = cudaStreamCaptureModeRelaxed;
    WMI_TRY(wmi_cuda(call, "finding the current device", cudaGetDevice(&scope->previous)));
    WMI_TRY(wmi_cuda(call, "relaxing the capture mode",
                     cudaThreadExchangeStreamCaptureMode(&scope->capture_mode)));
    if (scope->previous == device)
        return WM_OK;
    const wm_status status = wmi_cuda(call, "switching to the device", cudaSetDevice(device));
    if (status != WM_OK)
        cudaThreadExchangeStreamCaptureMode(&scope->capture_mode);
    return status;
}

void wmi_device_leave(const wmi_device_scope *scope) {
    enum cudaStreamCaptureMode mode = scope->capture_mode;
    cudaThreadExchangeStreamCaptureMode(&mode);
    if (scope->previous != scope->device)
        cudaSetDevice(scope->previous);
}

cudaError_t wmi_capture_info(cudaStream_t stream, enum cudaStreamCaptureStatus *capture,
                             unsigned long long *id, cudaGraph_t *graph) {
#if CUDART_VERSION >= 13000
    return cudaStreamGetCaptureInfo(stream, capture, id, graph, NULL, NULL, NULL);
#else
    return cudaStreamGetCaptureInfo(stream, capture, id, graph, NULL, NULL);
#endif
}

wm_status wmi_refuse_capture(const char *call, cudaStream_t stream) {
    enum cudaStreamCaptureStatus capture;
    WMI_TRY(wmi_cuda(call, "querying the stream", cudaStreamIsCapturing(stream, &capture)));
    if (capture != cudaStreamCaptureStatusNone)
        return wmi_fail(WM_ERROR_UNSUPPORTED,
                        "%s: the stream is being captured, and this call has to wait for it: "
                        "call it after the graph has been launched",
                        call);
    return WM_OK;
}
