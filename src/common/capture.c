#include "capture.h"

#include "driver.h"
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

static bool find_last_nodes(cudaStream_t stream, const CUgraphNode **nodes, size_t *count) {
    CUstreamCaptureStatus status;
    *count = 0;
    return wmi_cu.StreamGetCaptureInfo(stream, &status, NULL, NULL, nodes, count) == CUDA_SUCCESS;
}

cudaGraphNode_t wmi_capture_last_node(cudaStream_t stream) {
    const CUgraphNode *nodes;
    size_t count;
    return find_last_nodes(stream, &nodes, &count) && count > 0 ? nodes[0] : NULL;
}

static bool contains(const CUgraphNode *nodes, size_t count, CUgraphNode node) {
    for (size_t i = 0; i < count; i++)
        if (nodes[i] == node)
            return true;
    return false;
}

/* A breadth-first search forwards, which meets only nodes that were captured after `node`. */
bool wmi_capture_may_follow(cudaStream_t stream, cudaGraphNode_t node) {
    enum { MOST_NODES = 1024 };
    const CUgraphNode *last;
    CUgraphNode reached[MOST_NODES] = {node};
    size_t last_count, count = 1;
    if (!find_last_nodes(stream, &last, &last_count))
        return true;
    for (size_t i = 0; i < count; i++) {
        CUgraphNode *next = reached + count;
        size_t found = MOST_NODES - count;
        if (contains(last, last_count, reached[i]) || found == 0 ||
            wmi_cu.GraphNodeGetDependentNodes(reached[i], next, &found) != CUDA_SUCCESS ||
            count + found >= MOST_NODES)
            return true;
        for (size_t k = 0; k < found; k++)
            if (!contains(reached, count, next[k]))
                reached[count++] = next[k];
    }
    return false;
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
