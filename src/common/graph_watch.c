#include "graph_watch.h"

#include "capture.h"
#include "error.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Owned by the watcher and by the graph; whichever lets go last frees it. */
struct wmi_graph_watch {
    atomic_int owners;
};

static void let_go(void *owned) {
    wmi_graph_watch *watch = owned;
    if (atomic_fetch_sub(&watch->owners, 1) == 1)
        free(watch);
}

wm_status wmi_graph_watch_begin(const char *call, cudaStream_t stream, wmi_graph_watch **watch) {
    *watch = NULL;
    enum cudaStreamCaptureStatus capture;
    cudaGraph_t graph;
    WMI_TRY(
        wmi_cuda(call, "querying the stream", wmi_capture_info(stream, &capture, NULL, &graph)));
    if (capture == cudaStreamCaptureStatusNone)
        return WM_OK;
    if (capture != cudaStreamCaptureStatusActive)
        return wmi_fail(WM_ERROR_CUDA, "%s: an earlier error has spoiled the stream's capture",
                        call);

    wmi_graph_watch *made = malloc(sizeof *made);
    if (!made)
        return wmi_host_is_full(call);
    atomic_init(&made->owners, 2);
    cudaUserObject_t object;
    wm_status status =
        wmi_cuda(call, "creating a user object",
                 cudaUserObjectCreate(&object, made, let_go, 1, cudaUserObjectNoDestructorSync));
    if (status != WM_OK) {
        free(made);
        return status;
    }
    status = wmi_cuda(call, "giving a user object to the graph",
                      cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove));
    if (status != WM_OK) {
        cudaUserObjectRelease(object, 1);
        let_go(made);
        return status;
    }
    *watch = made;
    return WM_OK;
}

bool wmi_graph_is_gone(const wmi_graph_watch *watch) {
    return atomic_load(&watch->owners) == 1;
}

void wmi_graph_watch_end(wmi_graph_watch *watch) {
    if (watch)
        let_go(watch);
}
