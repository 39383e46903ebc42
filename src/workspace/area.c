#include "area.h"

#include "common/bounds.h"
#include "common/capture.h"
#include "common/error.h"
#include "common/graph_watch.h"
#include "common/memory.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Memory that only overlapping launches need takes at most these parts of the budget's room, so a
 * tight budget goes as far as it would without them. */
enum { SPARE_SHARE = 32, SEPARATE_AREA_SHARE = 4 };

/* cudaFree waits for the device, so outgrown areas are kept until there are this many bytes. */
enum { KEPT_BYTES = 16 << 20 };

struct wmi_area {
    wmi_area *next;
    unsigned number;
    wmi_area_size size;
    wmi_area_owner owner;
    uint64_t layout;
    atomic_bool dirty; /* its zeroed part may not be */
    bool busy;         /* one thread has the members below to itself, without the mutex */

    char *memory;     /* NULL until it is allocated, */
    cudaEvent_t done; /* as is this */
    bool new_owner;   /* who has yet to be ordered after `done` */
    bool unrecorded;  /* `done` does not cover its last launch */
    wmi_graph_watch *graph;
    cudaGraphNode_t node; /* of the last launch in that graph, or if the caller made that launch, */
    bool before_launch;   /* the node before it */
};

static size_t bytes_of(wmi_area_size size) {
    return size.zeroed + size.raw;
}

static bool holds(const wmi_area *area, wmi_area_size size) {
    return area->size.zeroed >= size.zeroed && area->size.raw >= size.raw;
}

static bool same_owner(wmi_area_owner a, wmi_area_owner b) {
    return a.kind == b.kind && a.id == b.id && a.branch == b.branch;
}

/* ---- With the mutex held ---- */

/* Whether waiting for `done` is enough to take the area from its owner. */
static bool can_change_owner(const wmi_area *area) {
    if (area->busy)
        return false;
    if (area->owner.kind == WMI_ONE_GRAPH)
        return !area->graph || wmi_graph_is_gone(area->graph);
    return area->owner.kind == WMI_LAST_LAUNCH && !area->unrecorded;
}

static bool is_idle(const wmi_area *area) {
    return can_change_owner(area) && (!area->done || wmi_succeeds(cudaEventQuery(area->done)));
}

static void end_busy(wmi_pool_memory *pool, wmi_area *area) {
    area->busy = false;
    pthread_cond_broadcast(&pool->area_released);
}

static void unlink_area(wmi_pool_memory *pool, const wmi_area *area) {
    wmi_area **link = &pool->areas;
    while (*link != area)
        link = &(*link)->next;
    *link = area->next;
    pool->area_bytes -= bytes_of(area->size);
}

static void free_area(const wmi_pool_memory *pool, wmi_area *area, bool context_exists) {
    if (context_exists && area->memory && !pool->callers_memory)
        wmi_succeeds(cudaFree(area->memory));
    if (context_exists && area->done)
        wmi_succeeds(cudaEventDestroy(area->done));
    wmi_graph_watch_end(area->graph);
    free(area);
}

bool wmi_area_evict_newest(wmi_pool_memory *pool) {
    wmi_area *area = pool->areas;
    if (area && area->busy) {
        pthread_cond_wait(&pool->area_released, &pool->mutex);
        return true;
    }
    if (!area || !can_change_owner(area))
        return false;
    area->busy = true;
    pthread_mutex_unlock(&pool->mutex);
    const bool idle = !area->done || wmi_succeeds(cudaEventSynchronize(area->done));
    pthread_mutex_lock(&pool->mutex);
    end_busy(pool, area);
    if (idle && area == pool->areas) {
        unlink_area(pool, area);
        pthread_mutex_unlock(&pool->mutex);
        free_area(pool, area, true);
        pthread_mutex_lock(&pool->mutex);
    }
    return idle;
}

static size_t room_for_areas(const wmi_pool_memory *pool, size_t slot_bytes) {
    const size_t budget = pool->budget / WMI_AREA_UNIT * WMI_AREA_UNIT;
    return budget - wmi_least(budget, pool->area_bytes + wmi_most(pool->slot_span, slot_bytes));
}

/* The library orders its own launches on a stream, so those never overlap. */
static wmi_area_size wanted_size(const wmi_area_claim *claim, size_t room) {
    wmi_area_size size = claim->need.least;
    if (claim->owner.kind == WMI_LAST_LAUNCH)
        return size;
    const size_t left = room - wmi_least(room, bytes_of(size));
    const size_t spare = left / SPARE_SHARE / WMI_AREA_UNIT * WMI_AREA_UNIT;
    const size_t zeroed = wmi_least(claim->need.spare.zeroed, spare);
    size.zeroed += zeroed;
    size.raw += wmi_least(claim->need.spare.raw, spare - zeroed);
    return size;
}

/* Whether the launch being captured can share the area with the graph's earlier launches. It should
 * follow them, and divide the area as they do: two executables may be at different launches. */
static bool suits_graph(const wmi_area *area, const wmi_area_claim *claim) {
    if (area->layout != claim->need.layout)
        return false;
    if (area->before_launch && area->node == wmi_capture_last_node(claim->stream))
        return false;
    return !area->node || wmi_capture_may_follow(claim->stream, area->node);
}

/* The owner's own area, which may be busy. With `strictly`, a graph's must suit the launch. */
static wmi_area *find_own(const wmi_pool_memory *pool, const wmi_area_claim *claim, bool strictly) {
    for (wmi_area *area = pool->areas; area; area = area->next)
        if (same_owner(area->owner, claim->owner) && holds(area, claim->need.least) &&
            (!strictly || area->busy || area->owner.kind != WMI_ONE_GRAPH ||
             suits_graph(area, claim)))
            return area;
    return NULL;
}

static wmi_area *find(const wmi_pool_memory *pool, wmi_area_size size,
                      bool (*is_available)(const wmi_area *)) {
    for (wmi_area *area = pool->areas; area; area = area->next)
        if (holds(area, size) && is_available(area))
            return area;
    return NULL;
}

/* In order: the owner's own, an idle one, and if there is no room for a new one, one in use. */
static wmi_area *find_existing(const wmi_pool_memory *pool, const wmi_area_claim *claim,
                               size_t room) {
    const size_t least = bytes_of(claim->need.least);
    wmi_area *area = find_own(pool, claim, true);
    if (!area && least > room / SEPARATE_AREA_SHARE)
        area = find_own(pool, claim, false);
    if (!area)
        area = find(pool, wanted_size(claim, room), is_idle);
    if (!area && least > room / SEPARATE_AREA_SHARE)
        area = find(pool, claim->need.least, is_idle);
    if (!area && least > room)
        area = find(pool, claim->need.least, can_change_owner);
    return area;
}

/* In the caller's memory, areas stack downwards from the end. */
static wmi_area *add_area(wmi_pool_memory *pool, wmi_area_size size) {
    wmi_area *area = calloc(1, sizeof *area);
    if (!area)
        return NULL;
    *area =
        (wmi_area){.next = pool->areas, .number = pool->areas_made++, .size = size, .dirty = true};
    pool->areas = area;
    pool->area_bytes += bytes_of(size);
    WMI_ASSERT(pool->slot_span + pool->area_bytes <= pool->budget);
    if (pool->callers_memory)
        area->memory =
            pool->callers_memory + pool->budget / WMI_AREA_UNIT * WMI_AREA_UNIT - pool->area_bytes;
    return area;
}

static void take(wmi_area *area, wmi_area_claim *claim) {
    if (!same_owner(area->owner, claim->owner)) {
        /* Kinds of owner lay out the zeroed part differently, so what a faulty kernel left there
         * must not pass between them. */
        if (area->owner.kind != WMI_LAST_LAUNCH || claim->owner.kind != WMI_LAST_LAUNCH)
            area->dirty = true;
        area->owner = claim->owner;
        area->layout = claim->need.layout;
        area->new_owner = true;
        area->node = NULL;
        area->before_launch = false;
    }
    area->busy = true;
    claim->area = area;
}

static wm_status refuse(const char *call, const wmi_pool_memory *pool, size_t bytes,
                        size_t slot_bytes) {
    return wmi_fail(WM_ERROR_NO_MEMORY,
                    "%s: the launch needs %s bytes to itself, and of the budget's %s, slots take "
                    "%s and graphs and handles keep %s: launch it before the plans that fill the "
                    "pool with slots, or give it another pool",
                    call, wmi_count(bytes).text, wmi_count(pool->budget).text,
                    wmi_count(wmi_most(pool->slot_span, slot_bytes)).text,
                    wmi_count(pool->area_bytes).text);
}

wm_status wmi_area_choose(const char *call, wmi_pool_memory *pool, size_t slot_bytes,
                          wmi_area_claim *claim) {
    const size_t least = bytes_of(claim->need.least);
    /* Whatever unlocks the mutex starts it again. Ends: each turn drops an area, or sees another
     * thread finish with one. */
    for (bool can_evict = true;;) {
        const size_t room = room_for_areas(pool, slot_bytes);
        const bool crowds_slot = pool->area_bytes + slot_bytes > pool->budget;
        wmi_area *area = crowds_slot && can_evict ? NULL : find_existing(pool, claim, room);
        if (area && area->busy) {
            pthread_cond_wait(&pool->area_released, &pool->mutex);
        } else if (area) {
            take(area, claim);
            return WM_OK;
        } else if (can_evict &&
                   (least > room || (pool->area_bytes > KEPT_BYTES && is_idle(pool->areas)))) {
            can_evict = wmi_area_evict_newest(pool);
        } else if (least > room) {
            return refuse(call, pool, least, slot_bytes);
        } else {
            area = add_area(pool, wanted_size(claim, room));
            if (!area)
                return wmi_host_is_full(call);
            take(area, claim);
            return WM_OK;
        }
    }
}

/* ---- Without the mutex ---- */

wm_status wmi_area_identify(const char *call, wmi_area_claim *claim) {
    enum cudaStreamCaptureStatus capture;
    wmi_area_owner *owner = &claim->owner;
    *owner = (wmi_area_owner){WMI_ONE_GRAPH, 0, claim->stream};
    WMI_TRY(wmi_cuda(call, "querying the stream",
                     wmi_capture_info(claim->stream, &capture, &owner->id, NULL)));
    if (capture != cudaStreamCaptureStatusNone)
        return WM_OK;
    *owner = (wmi_area_owner){claim->caller_launches ? WMI_ONE_STREAM : WMI_LAST_LAUNCH, 0, NULL};
    return wmi_cuda(call, "identifying the stream", cudaStreamGetId(claim->stream, &owner->id));
}

/* If the device has no room for the spare part, the area does without. */
static wm_status allocate(const char *call, wmi_pool_memory *pool, wmi_area *area,
                          wmi_area_size least) {
    void *memory;
    const bool has_spare = bytes_of(area->size) > bytes_of(least);
    if (!has_spare || !wmi_succeeds(cudaMalloc(&memory, bytes_of(area->size)))) {
        pthread_mutex_lock(&pool->mutex);
        pool->area_bytes -= bytes_of(area->size) - bytes_of(least);
        area->size = least;
        pthread_mutex_unlock(&pool->mutex);
        WMI_TRY(wmi_cuda(call, "allocating the launch's own memory",
                         cudaMalloc(&memory, bytes_of(least))));
    }
    area->memory = memory;
    return WM_OK;
}

static wm_status prepare_for_stream(const char *call, wmi_area *area, cudaStream_t stream) {
    if (area->new_owner) {
        WMI_TRY(wmi_cuda(call, "ordering launches", cudaStreamWaitEvent(stream, area->done, 0)));
        wmi_graph_watch_end(area->graph);
        area->graph = NULL;
    }
    if (area->dirty && area->size.zeroed)
        WMI_TRY(wmi_cuda(call, "clearing the launch's own memory",
                         cudaMemsetAsync(area->memory, 0, area->size.zeroed, stream)));
    area->dirty = false;
    area->unrecorded = true;
    return WM_OK;
}

/* A graph can be launched on any stream at any time, so for one the host does the waiting. */
static wm_status prepare_for_graph(const char *call, wmi_area *area, cudaStream_t stream) {
    if (!area->new_owner)
        return WM_OK;
    WMI_TRY(wmi_cuda(call, "waiting for a launch", cudaEventSynchronize(area->done)));
    if (area->size.zeroed)
        WMI_TRY(wmi_clear_now(call, area->memory, area->size.zeroed));
    wmi_graph_watch_end(area->graph);
    return wmi_graph_watch_begin(call, stream, &area->graph);
}

wm_status wmi_area_prepare(const char *call, wmi_pool_memory *pool, wmi_area_claim *claim) {
    wmi_area *area = claim->area;
    if (!area->memory)
        WMI_TRY(allocate(call, pool, area, claim->need.least));
    if (!area->done)
        WMI_TRY(wmi_cuda(call, "creating an event",
                         cudaEventCreateWithFlags(&area->done, cudaEventDisableTiming)));
    WMI_TRY(claim->owner.kind == WMI_ONE_GRAPH ? prepare_for_graph(call, area, claim->stream)
                                               : prepare_for_stream(call, area, claim->stream));
    area->new_owner = false;
    claim->number = area->number;
    claim->size = area->size;
    claim->zeroed = area->memory;
    claim->raw = area->memory + area->size.zeroed;
    return WM_OK;
}

void wmi_area_release(wmi_pool_memory *pool, const wmi_area_claim *claim, bool launched) {
    wmi_area *area = claim->area;
    /* A failure here only keeps the area with its stream. */
    if (claim->owner.kind == WMI_LAST_LAUNCH && area->unrecorded && !area->new_owner)
        area->unrecorded = !wmi_succeeds(cudaEventRecord(area->done, claim->stream));
    if (claim->owner.kind == WMI_ONE_GRAPH && launched) {
        area->node = wmi_capture_last_node(claim->stream);
        area->before_launch = claim->caller_launches;
    }
    const bool allocated = area->memory;
    pthread_mutex_lock(&pool->mutex);
    end_busy(pool, area);
    if (!allocated)
        unlink_area(pool, area);
    pthread_mutex_unlock(&pool->mutex);
    if (!allocated)
        free_area(pool, area, true);
}

void wmi_area_mark_all_dirty(wmi_pool_memory *pool) {
    pthread_mutex_lock(&pool->mutex);
    for (wmi_area *area = pool->areas; area; area = area->next)
        area->dirty = true;
    pthread_mutex_unlock(&pool->mutex);
}

wm_status wmi_area_visit_stream(wmi_pool_memory *pool, unsigned long long stream_id,
                                wmi_area_visitor *visit, void *argument) {
    wm_status status = WM_OK;
    pthread_mutex_lock(&pool->mutex);
    for (wmi_area *area = pool->areas; area && status == WM_OK; area = area->next) {
        if (area->busy || area->new_owner || area->dirty || !area->size.zeroed ||
            area->owner.kind == WMI_ONE_GRAPH || area->owner.id != stream_id)
            continue;
        area->busy = true;
        pthread_mutex_unlock(&pool->mutex);
        status = visit(area->memory, area->size.zeroed, argument);
        pthread_mutex_lock(&pool->mutex);
        end_busy(pool, area);
    }
    pthread_mutex_unlock(&pool->mutex);
    return status;
}

void wmi_area_drop_all(wmi_pool_memory *pool, bool context_exists) {
    while (pool->areas) {
        wmi_area *area = pool->areas;
        unlink_area(pool, area);
        free_area(pool, area, context_exists);
    }
}
