/* Questions about stream capture, and waiting without invalidating one. Every call needs a context
 * entered. */
#ifndef WORKMEM_SRC_COMMON_CAPTURE_H
#define WORKMEM_SRC_COMMON_CAPTURE_H

#include <workmem/status.h>

/* cudaStreamGetCaptureInfo, whose parameters differ between toolkits. The last two may be NULL. */
cudaError_t wmi_capture_info(cudaStream_t stream, enum cudaStreamCaptureStatus *capture,
                             unsigned long long *id, cudaGraph_t *graph);

/* Refuses a stream that is being captured, which cannot be waited for. */
wm_status wmi_refuse_capture(const char *call, cudaStream_t stream);

/* Waits for all work in the context. Use it in place of cudaDeviceSynchronize, which invalidates
 * every capture under way, in any thread and any capture mode. */
wm_status wmi_wait_for_device(const char *call);

/* That, and then cudaFree even if the wait failed. `memory` may be NULL. */
wm_status wmi_wait_and_free(const char *call, void *memory);

#endif
