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

/* A node that the next work captured on `stream` will depend on, or NULL. */
cudaGraphNode_t wmi_capture_last_node(cudaStream_t stream);

/* Whether that work will come after `node`, of the same graph. True too where it cannot tell: over
 * 1,024 nodes later, or beyond a programmatic edge. */
bool wmi_capture_may_follow(cudaStream_t stream, cudaGraphNode_t node);

/* Waits for all work in the context. Use it in place of cudaDeviceSynchronize, which invalidates
 * every capture under way, in any thread and any capture mode. */
wm_status wmi_wait_for_device(const char *call);

/* That, and then cudaFree even if the wait failed. `memory` may be NULL. */
wm_status wmi_wait_and_free(const char *call, void *memory);

#endif
