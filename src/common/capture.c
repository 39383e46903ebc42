#include "capture.h"

#include "error.h"

#include <stdatomic.h>
#include <threads.h>
#include <time.h>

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

/* Every call that CUDA documents as waiting for a whole context invalidates captures. cudaFree does
 * not, but it only "may" wait. So it is trusted only once it has been seen to. */
static atomic_bool free_waits;

static void CUDART_CB sleep_and_set(void *flag) {
    thrd_sleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    *(atomic_bool *)flag = true;
}

/* Frees `memory` beside 2 ms of unrelated work on a non-blocking stream. True if that waited. */
static bool free_is_seen_to_wait(void *memory) {
    static _Thread_local atomic_bool woke; /* outlives the call, in case the last wait fails */
    cudaStream_t stream;
    woke = false;
    const bool created = wmi_succeeds(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    const bool queued = created && wmi_succeeds(cudaLaunchHostFunc(stream, sleep_and_set, &woke));
    const bool waited = wmi_succeeds(cudaFree(memory)) && woke;
    if (queued && !waited)
        wmi_succeeds(cudaStreamSynchronize(stream));
    if (created)
        wmi_succeeds(cudaStreamDestroy(stream));
    if (waited)
        free_waits = true;
    return waited;
}

wm_status wmi_wait_for_device(const char *call) {
    void *byte;
    if (wmi_succeeds(cudaMalloc(&byte, 1)) &&
        (free_waits ? wmi_succeeds(cudaFree(byte)) : free_is_seen_to_wait(byte)))
        return WM_OK;
    return wmi_cuda(call, "waiting for the device", cudaDeviceSynchronize());
}

wm_status wmi_wait_and_free(const char *call, void *memory) {
    const wm_status waited = memory && free_waits ? WM_OK : wmi_wait_for_device(call);
    const wm_status freed = wmi_cuda(call, "freeing device memory", cudaFree(memory));
    return freed != WM_OK ? freed : waited;
}
