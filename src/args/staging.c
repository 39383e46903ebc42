/* Staging memory is allocated in segments: a range of a pinned buffer, and the same range of a
 * device buffer. A segment is in use while any of three things holds it:
 *
 *     the caller    from pack to release
 *     its stream    from release until an event recorded then has passed
 *     a graph       from capture until the graph is gone
 *
 * Segments are freed in any order, so a slow stream or a long-lived graph blocks no other. */
#include "staging.h"

#include "common/bounds.h"
#include "common/context.h"
#include "common/error.h"
#include "common/graph_watch.h"

#include <pthread.h>
#include <stdlib.h>
#include <threads.h>
#include <time.h>

#define LARGEST_STAGING ((size_t)2 << 30) /* so that offsets and lengths fit 32 bits */

enum {
    FEWEST_TO_SWEEP = 8,
    POLL_NS = 1000 * 1000,
    TIMEOUT_NS = 1000 * 1000 * 1000,
};

typedef struct segment {
    struct segment *next;
    size_t offset;
    size_t bytes;
    wmi_u64 id;
    cudaStream_t stream;
    cudaEvent_t launches_done;
    bool held_by_caller;
    bool held_by_stream;
    wmi_graph_watch *packed_in, *released_in; /* the graph being captured then, or NULL */
} segment;

struct wm_staging {
    wmi_context context;
    size_t bytes;
    char *pinned;
    char *on_device;
    cudaStream_t copier; /* for packs under capture, which are copied once, not at each replay */

    pthread_mutex_t turn; /* held while allocating, so small packs cannot starve a large one */
    pthread_mutex_t lock; /* guards the rest */
    segment *in_use;      /* by rising offset, none overlapping */
    segment *spare;       /* kept for their events */
    size_t in_use_count;
    size_t sweep_at; /* in_use_count for the next sweep; doubling amortises its cost */
    wmi_u64 last_id;
};

/* The bytes that the last sweep could not take back. */
typedef struct held_bytes {
    size_t callers;
    size_t streams;
    size_t graphs;
} held_bytes;

static bool is_held_by_a_graph(const segment *p) {
    return (p->packed_in && !wmi_graph_is_gone(p->packed_in)) ||
           (p->released_in && !wmi_graph_is_gone(p->released_in));
}

static void forget_graphs(segment *p) {
    wmi_graph_watch_end(p->packed_in);
    wmi_graph_watch_end(p->released_in);
    p->packed_in = p->released_in = NULL;
}

/* ---- With the lock held ---- */

static wm_status sweep(const char *call, wm_staging *staging, held_bytes *held) {
    *held = (held_bytes){0};
    for (segment **link = &staging->in_use; *link;) {
        segment *p = *link;
        if (p->held_by_stream) {
            const cudaError_t progress = cudaEventQuery(p->launches_done);
            if (progress != cudaErrorNotReady)
                WMI_TRY(wmi_cuda(call, "asking whether an earlier launch has ended", progress));
            p->held_by_stream = progress == cudaErrorNotReady;
        }
        size_t *holder = p->held_by_caller       ? &held->callers
                         : is_held_by_a_graph(p) ? &held->graphs
                         : p->held_by_stream     ? &held->streams
                                                 : NULL;
        if (holder) {
            *holder += p->bytes;
            link = &p->next;
            continue;
        }
        forget_graphs(p);
        *link = p->next;
        p->next = staging->spare;
        staging->spare = p;
        WMI_ASSERT(staging->in_use_count > 0);
        staging->in_use_count--;
    }
    staging->sweep_at = 2 * staging->in_use_count + FEWEST_TO_SWEEP;
    return WM_OK;
}

static wm_status keep_a_spare(const char *call, wm_staging *staging) {
    if (staging->spare)
        return WM_OK;
    segment *p = calloc(1, sizeof *p);
    if (!p)
        return wmi_host_is_full(call);
    const wm_status status =
        wmi_cuda(call, "creating an event",
                 cudaEventCreateWithFlags(&p->launches_done, cudaEventDisableTiming));
    if (status == WM_OK)
        staging->spare = p;
    else
        free(p);
    return status;
}

/* Places the spare segment in the lowest gap that fits; NULL if none does. */
static segment *allocate_first_fit(wm_staging *staging, size_t bytes, size_t alignment) {
    size_t offset = 0;
    segment **link = &staging->in_use;
    for (; *link && offset + bytes > (*link)->offset; link = &(*link)->next)
        offset = wmi_align((*link)->offset + (*link)->bytes, alignment);
    if (offset + bytes > staging->bytes)
        return NULL;
    WMI_ASSERT(staging->spare && offset % alignment == 0);
    segment *p = staging->spare;
    staging->spare = p->next;
    *p = (segment){.next = *link,
                   .offset = offset,
                   .bytes = bytes,
                   .id = ++staging->last_id,
                   .launches_done = p->launches_done,
                   .held_by_caller = true};
    *link = p;
    staging->in_use_count++;
    return p;
}

/* Gives a segment, or NULL and the bytes that each kind of holder has. */
static wm_status try_to_allocate(const char *call, wm_staging *staging, size_t bytes,
                                 size_t alignment, segment **placed, held_bytes *held) {
    *placed = NULL;
    WMI_TRY(keep_a_spare(call, staging));
    if (staging->in_use_count < staging->sweep_at &&
        (*placed = allocate_first_fit(staging, bytes, alignment)))
        return WM_OK;
    WMI_TRY(sweep(call, staging, held));
    *placed = allocate_first_fit(staging, bytes, alignment);
    return WM_OK;
}

/* A capture may have begun or ended since the pack, so the stream is queried again. An invalidated
 * capture gives no graph, so nothing can read a pack that was made during it. */
static wm_status hand_to_launches(const char *call, segment *p) {
    enum cudaStreamCaptureStatus capture;
    WMI_TRY(wmi_cuda(call, "querying the stream", cudaStreamIsCapturing(p->stream, &capture)));
    if (capture == cudaStreamCaptureStatusInvalidated && p->packed_in)
        return WM_OK;
    if (capture != cudaStreamCaptureStatusNone)
        return wmi_graph_watch_begin(call, p->stream, &p->released_in);
    WMI_TRY(wmi_cuda(call, "recording an event", cudaEventRecord(p->launches_done, p->stream)));
    p->held_by_stream = true;
    return WM_OK;
}

static wm_status release(const char *call, wm_staging *staging, const wmi_args_head *head) {
    segment *p = staging->in_use;
    while (p && (p->id != head->id || staging->on_device + p->offset != head->staged))
        p = p->next;
    if (!p || !p->held_by_caller)
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "%s: these args were released before, or packed with another staging",
                        call);
    WMI_TRY(hand_to_launches(call, p));
    p->held_by_caller = false;
    return WM_OK;
}

/* ---- Without the lock ---- */

/* The wait ends: no other thread allocates meanwhile, and streams hold segments only for work that
 * has been issued. Another thread's release, or the destruction of a graph, may never come, so
 * waiting for those times out. */
static wm_status allocate(const char *call, wm_staging *staging, size_t bytes, size_t alignment,
                          segment **placed) {
    held_bytes held = {0};
    for (long waited_ns = 0; waited_ns < TIMEOUT_NS;) {
        pthread_mutex_lock(&staging->lock);
        const wm_status status = try_to_allocate(call, staging, bytes, alignment, placed, &held);
        pthread_mutex_unlock(&staging->lock);
        if (status != WM_OK || *placed)
            return status;
        if (held.streams > 0) {
            thrd_yield();
        } else {
            thrd_sleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
            waited_ns += POLL_NS;
        }
    }
    return wmi_fail(WM_ERROR_NO_MEMORY,
                    "%s: the staging of %s has no gap of %s: packs that were never released hold "
                    "%s, and graphs %s: call wm_args_release after each launch, destroy graphs, or "
                    "create a larger staging",
                    call, wmi_bytes(staging->bytes).text, wmi_bytes(bytes).text,
                    wmi_bytes(held.callers).text, wmi_bytes(held.graphs).text);
}

/* Needs no lock: of a segment that the caller holds, other threads read only the flags. */
static wm_status copy_to_device(const char *call, const wm_staging *staging, segment *p) {
    WMI_TRY(wmi_graph_watch_begin(call, p->stream, &p->packed_in));
    WMI_TRY(wmi_cuda(call, "copying the arrays",
                     cudaMemcpyAsync(staging->on_device + p->offset, staging->pinned + p->offset,
                                     p->bytes, cudaMemcpyHostToDevice,
                                     p->packed_in ? staging->copier : p->stream)));
    if (!p->packed_in)
        return WM_OK;
    return wmi_cuda(call, "waiting for the copy", cudaStreamSynchronize(staging->copier));
}

wm_status wmi_staging_send(const char *call, wm_staging *staging, cudaStream_t stream, size_t bytes,
                           size_t alignment, wmi_staging_filler *fill, const void *context,
                           wmi_args_head *head) {
    wmi_context_scope scope;
    WMI_TRY(wmi_context_enter(call, &staging->context, &scope));
    segment *p = NULL;
    pthread_mutex_lock(&staging->turn);
    wm_status status = allocate(call, staging, bytes, alignment, &p);
    pthread_mutex_unlock(&staging->turn);
    if (p) {
        p->stream = stream;
        fill(staging->pinned + p->offset, context);
        *head = (wmi_args_head){staging->on_device + p->offset, p->id};
        status = copy_to_device(call, staging, p);
        if (status != WM_OK) {
            forget_graphs(p);
            pthread_mutex_lock(&staging->lock);
            p->held_by_caller = false;
            pthread_mutex_unlock(&staging->lock);
        }
    }
    wmi_context_leave(&scope);
    return status;
}

wm_status wmi_staging_release(const char *call, wm_staging *staging, const wmi_args_head *head) {
    wmi_context_scope scope;
    WMI_TRY(wmi_context_enter(call, &staging->context, &scope));
    pthread_mutex_lock(&staging->lock);
    const wm_status status = release(call, staging, head);
    pthread_mutex_unlock(&staging->lock);
    wmi_context_leave(&scope);
    return status;
}

size_t wmi_staging_bytes(const wm_staging *staging) {
    return staging->bytes;
}

static void keep_first(cudaError_t *first, cudaError_t error) {
    if (*first == cudaSuccess)
        *first = error;
}

static void release_events(const segment *p, cudaError_t *error) {
    for (; p; p = p->next) {
        if (p->held_by_stream)
            keep_first(error, cudaEventSynchronize(p->launches_done));
        keep_first(error, cudaEventDestroy(p->launches_done));
    }
}

/* Releases all that a whole or half-made staging has of CUDA's, whatever fails on the way. */
static cudaError_t release_resources(const wm_staging *staging) {
    cudaError_t error = cudaSuccess;
    release_events(staging->in_use, &error);
    release_events(staging->spare, &error);
    if (staging->copier)
        keep_first(&error, cudaStreamDestroy(staging->copier));
    keep_first(&error, cudaFree(staging->on_device));
    keep_first(&error, cudaFreeHost(staging->pinned));
    return error;
}

static void free_segments(segment *p) {
    while (p) {
        segment *next = p->next;
        forget_graphs(p);
        free(p);
        p = next;
    }
}

static void free_staging(wm_staging *staging) {
    free_segments(staging->in_use);
    free_segments(staging->spare);
    pthread_mutex_destroy(&staging->turn);
    pthread_mutex_destroy(&staging->lock);
    free(staging);
}

static wm_status allocate_buffers(const char *call, wm_staging *staging) {
    WMI_TRY(wmi_cuda(call, "allocating device memory",
                     cudaMalloc((void **)&staging->on_device, staging->bytes)));
    WMI_TRY(wmi_cuda(call, "allocating pinned memory",
                     cudaMallocHost((void **)&staging->pinned, staging->bytes)));
    return wmi_cuda(call, "creating a stream",
                    cudaStreamCreateWithFlags(&staging->copier, cudaStreamNonBlocking));
}

wm_status wm_staging_create(wm_staging **staging, size_t bytes) {
    if (!staging)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: the place for the result is NULL", __func__);
    *staging = NULL;
    if (bytes == 0 || bytes > LARGEST_STAGING)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: bytes is %s, and must be from 1 to %s", __func__,
                        wmi_count(bytes).text, wmi_count(LARGEST_STAGING).text);
    wmi_context context;
    wmi_context_scope scope;
    WMI_TRY(wmi_context_enter_current(__func__, &context, &scope));
    wm_staging *made = malloc(sizeof *made);
    wm_status status;
    if (made) {
        *made = (wm_staging){.context = context,
                             .bytes = bytes,
                             .turn = PTHREAD_MUTEX_INITIALIZER,
                             .lock = PTHREAD_MUTEX_INITIALIZER};
        status = allocate_buffers(__func__, made);
        if (status == WM_OK) {
            *staging = made;
        } else {
            release_resources(made);
            free_staging(made);
        }
    } else {
        status = wmi_host_is_full(__func__);
    }
    wmi_context_leave(&scope);
    return status;
}

wm_status wm_staging_destroy(wm_staging *staging) {
    if (!staging)
        return WM_OK;
    wmi_context_scope scope;
    const wm_status entered = wmi_context_push(__func__, &staging->context, &scope);
    const cudaError_t error = entered == WM_OK ? release_resources(staging) : cudaSuccess;
    free_staging(staging);
    WMI_TRY(entered);
    wmi_context_leave(&scope);
    return wmi_cuda(__func__, "freeing the staging", error);
}
