#include "dependents.h"

#include "common/error.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/queue.h>

struct wmi_dependent {
    LIST_ENTRY(wmi_dependent) entry; /* while it has a heap */
    wm_heap *_Atomic heap;
    void *memory;
    size_t bytes;
    bool captured, ended;
};

/* Those of all heaps. The mutex outlives them, so a heap and its dependents may end in
 * any order. */
static LIST_HEAD(, wmi_dependent) dependents;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

wmi_dependent *wmi_dependent_begin(wm_heap *heap, void *memory, size_t bytes) {
    wmi_dependent *made = malloc(sizeof *made);
    if (!made)
        return NULL;
    *made = (wmi_dependent){.heap = heap, .memory = memory, .bytes = bytes};
    pthread_mutex_lock(&mutex);
    LIST_INSERT_HEAD(&dependents, made, entry);
    pthread_mutex_unlock(&mutex);
    return made;
}

static cudaError_t release(wmi_dependent *dependent, bool context_exists) {
    const cudaError_t error = context_exists ? cudaFree(dependent->memory) : cudaSuccess;
    free(dependent);
    return error;
}

cudaError_t wmi_dependent_end(wmi_dependent *dependent, bool context_exists) {
    pthread_mutex_lock(&mutex);
    const bool kept = dependent->heap && dependent->captured;
    dependent->ended = true;
    if (dependent->heap && !kept)
        LIST_REMOVE(dependent, entry);
    pthread_mutex_unlock(&mutex);
    return kept ? cudaSuccess : release(dependent, context_exists);
}

wm_heap *wmi_dependent_heap(const wmi_dependent *dependent) {
    return dependent->heap;
}

static cudaError_t zero(wmi_dependent *dependent, cudaStream_t stream) {
    enum cudaStreamCaptureStatus capture;
    const cudaError_t error = cudaStreamIsCapturing(stream, &capture);
    if (error != cudaSuccess)
        return error;
    dependent->captured |= capture != cudaStreamCaptureStatusNone;
    return cudaMemsetAsync(dependent->memory, 0, dependent->bytes, stream);
}

wm_status wmi_reset_dependents(const char *call, const wm_heap *heap, cudaStream_t stream) {
    cudaError_t error = cudaSuccess;
    wmi_dependent *each;
    pthread_mutex_lock(&mutex);
    LIST_FOREACH (each, &dependents, entry) {
        if (each->heap == heap && !each->ended && error == cudaSuccess)
            error = zero(each, stream);
    }
    pthread_mutex_unlock(&mutex);
    return wmi_cuda(call, "emptying the heap's lists", error);
}

void wmi_detach_dependents(const wm_heap *heap, bool context_exists) {
    LIST_HEAD(, wmi_dependent) ended = LIST_HEAD_INITIALIZER(ended);
    wmi_dependent *next;
    pthread_mutex_lock(&mutex);
    for (wmi_dependent *each = LIST_FIRST(&dependents); each; each = next) {
        next = LIST_NEXT(each, entry);
        if (each->heap != heap)
            continue;
        each->heap = NULL;
        LIST_REMOVE(each, entry);
        if (each->ended)
            LIST_INSERT_HEAD(&ended, each, entry);
    }
    pthread_mutex_unlock(&mutex);
    /* Outside the lock, as cudaFree can wait. */
    for (wmi_dependent *each = LIST_FIRST(&ended); each; each = next) {
        next = LIST_NEXT(each, entry);
        wmi_succeeds(release(each, context_exists));
    }
}
