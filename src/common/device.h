/* An object belongs to one device, whichever is current in the thread that calls it. */
#ifndef WORKMEM_SRC_COMMON_DEVICE_H
#define WORKMEM_SRC_COMMON_DEVICE_H

#include <workmem/status.h>

/* What wmi_device_enter changed in the calling thread. */
typedef struct wmi_device_scope {
    int previous;
    int device;
    enum cudaStreamCaptureMode capture_mode;
} wmi_device_scope;

/* Makes `device` current, and lets this thread allocate and wait without spoiling a graph capture
 * that is under way on some other stream. On success, wmi_device_leave undoes both. */
wm_status wmi_device_enter(const char *call, int device, wmi_device_scope *scope);
void wmi_device_leave(const wmi_device_scope *scope);

/* cudaStreamGetCaptureInfo, whose parameters differ between toolkits. The last two may be NULL. */
cudaError_t wmi_capture_info(cudaStream_t stream, enum cudaStreamCaptureStatus *capture,
                             unsigned long long *id, cudaGraph_t *graph);

/* Refuses a stream that is being captured, which cannot be waited for. */
wm_status wmi_refuse_capture(const char *call, cudaStream_t stream);

#endif
