#include "area.h"

#include "common/bounds.h"
#include "common/capture.h"
#include "common/error.h"
#include "common/graph_watch.h"
#include "common/memory.h"

#include <stdlib.h>

typedef enum owner_kind {
    LAST_LAUNCH, /* until `done` */
    ONE_STREAM,  /* for good */
    ONE_GRAPH    /* until the graph is gone */
} owner_kind;

/* Launches with equal owners run one after another, so they can share an area. */
typedef struct owner {
    owner_kind kind;
    unsigned long long id; /* of the stream, or of the capture */
    cudaStream_t branch;   /* of the capture */
} owner;

struct wmi_area {
    wmi_area *next;
    char *memory;
    wmi_area_size size;
    owner owner;
    cudaEvent_t done;
    wmi_graph_watch *graph;
    bool dirty;      /* its zeroed part may not be */
    bool unrecorded; /* `done` does not cover its last launch */
};

static wm_status identify(const char *call, cudaStream_t stream, bool caller_launches, owner *who) {
    enum cudaStreamCaptureStatus capture;
    *who = (owner){ONE_GRAPH, 0, stream};
    WMI_TRY(
        wmi_cuda(call, "querying the stream", wmi_capture_info(stream, &capture, &who->id, NULL)));
    if (capture != cudaStreamCaptureStatusNone)
        return WM_OK;
    *who = (owner){caller_launches ? ONE_STREAM : LAST_LAUNCH, 0, NULL};
    return wmi_cuda(call, "identifying the stream", cudaStreamGetId(stream, &who->id));
}

static bool same_owner(owner a, owner b) {
    return a.kind == b.kind && a.id == b.id && a.branch == b.branch;
}

/* Whether waiting for `done` is enough to take the area from its owner. */
static bool can_change_owner(const wmi_area *area) {
    if (area->owner.kind == ONE_GRAPH)
        return wmi_graph_is_gone(area->graph);
    return area->owner.kind == LAST_LAUNCH && !area->unrecorded;
}

static bool is_idle(const wmi_area *area) {
    return can_change_owner(area) && wmi_succeeds(cudaEventQuery(area->done));
}

static wmi_area *find(const wmi_pool_memory *pool, wmi_area_size size, const owner *who,
                      bool (*suits)(const wmi_area *)) {
    for (wmi_area *area = pool->areas; area; area = area->next)
        if (area->size.zeroed >= size.zeroed && area->size.raw >= size.raw &&
            (who ? same_owner(area->owner, *who) : suits(area)))
            return area;
    return NULL;
}

static void drop_newest(wmi_pool_memory *pool) {
    wmi_area *area = pool->areas;
    pool->areas = area->next;
    pool->area_bytes -= area->size.zeroed + area->size.raw;
    if (area->memory && !pool->callers_memory)
        cudaFree(area->memory);
    if (area->done)
        cudaEventDestroy(area->done);
    wmi_graph_watch_end(area->graph);
    free(area);
}

void wmi_area_drop_all(wmi_pool_memory *pool, bool context_exists) {
    while (pool->areas) {
        if (!context_exists) {
            pool->areas->memory = NULL;
            pool->areas->done = NULL;
        }
        drop_newest(pool);
    }
}

bool wmi_area_evict_newest(wmi_pool_memory *pool) {
    if (!pool->areas || !can_change_owner(pool->areas) ||
        !wmi_succeeds(cudaEventSynchronize(pool->areas->done)))
        return false;
    drop_newest(pool);
    return true;
}

static size_t room_for_areas(const wmi_pool_memory *pool, size_t slot_bytes) {
    const size_t budget = pool->budget / WMI_AREA_UNIT * WMI_AREA_UNIT;
    return budget - wmi_least(budget, pool->area_bytes + wmi_most(pool->slot_span, slot_bytes));
}

/* In the caller's memory, areas stack downwards from the end. */
static wm_status add_area(const char *call, wmi_pool_memory *pool, wmi_area_size size) {
    wmi_area *area = calloc(1, sizeof *area);
    if (!area)
        return wmi_host_is_full(call);
    *area = (wmi_area){.next = pool->areas, .size = size, .dirty = true};
    pool->areas = area;
    pool->area_bytes += size.zeroed + size.raw;
    WMI_ASSERT(pool->slot_span + pool->area_bytes <= pool->budget);
    cudaError_t error = cudaEventCreateWithFlags(&area->done, cudaEventDisableTiming);
    if (pool->callers_memory)
        area->memory =
            pool->callers_memory + pool->budget / WMI_AREA_UNIT * WMI_AREA_UNIT - pool->area_bytes;
    else if (error == cudaSuccess)
        error = cudaMalloc((void **)&area->memory, size.zeroed + size.raw);
    if (error != cudaSuccess)
        drop_newest(pool);
    return wmi_cuda(call, "allocating the launch's own memory", error);
}

/* In order: the owner's own, an idle one, a new one, a busy one, and a new one in place of some
 * that are too small. */
static wm_status choose(const char *call, wmi_pool_memory *pool, wmi_area_size size,
                        size_t slot_bytes, owner who, wmi_area **area) {
    const size_t bytes = size.zeroed + size.raw;
    /* An area cannot be dropped once the launch has it, so first make room for a slot. These loops
     * end, as each turn drops an area. */
    while (pool->area_bytes + slot_bytes > pool->budget)
        if (!wmi_area_evict_newest(pool))
            break;
    *area = find(pool, size, &who, NULL);
    if (!*area)
        *area = find(pool, size, NULL, is_idle);
    if (!*area && bytes > room_for_areas(pool, slot_bytes))
        *area = find(pool, size, NULL, can_change_owner);
    if (*area)
        return WM_OK;
    while (pool->areas && is_idle(pool->areas))
        drop_newest(pool);
    while (bytes > room_for_areas(pool, slot_bytes))
        if (!wmi_area_evict_newest(pool))
            return wmi_fail(
                WM_ERROR_NO_MEMORY,
                "%s: the launch needs %s bytes to itself, and of the budget's %s, slots "
                "take %s and graphs and handles keep %s: launch it before the plans that fill "
                "the pool with slots, or give it another pool",
                call, wmi_count(bytes).text, wmi_count(pool->budget).text,
                wmi_count(wmi_most(pool->slot_span, slot_bytes)).text,
                wmi_count(pool->area_bytes).text);
    WMI_TRY(add_area(call, pool, size));
    *area = pool->areas;
    return WM_OK;
}

/* Orders the new owner after the old, and clears what must be zero. A graph can be launched on any
 * stream at any time, so for one the host does the waiting. */
static wm_status change_owner(const char *call, wmi_area *area, owner who, cudaStream_t stream) {
    const bool changes = !same_owner(area->owner, who), clears = area->dirty && area->size.zeroed;
    if (who.kind != ONE_GRAPH) {
        if (changes)
            WMI_TRY(
                wmi_cuda(call, "ordering launches", cudaStreamWaitEvent(stream, area->done, 0)));
        if (clears)
            WMI_TRY(wmi_cuda(call, "clearing the launch's own memory",
                             cudaMemsetAsync(area->memory, 0, area->size.zeroed, stream)));
    } else if (changes) {
        WMI_TRY(wmi_cuda(call, "waiting for a launch", cudaEventSynchronize(area->done)));
        if (clears)
            WMI_TRY(wmi_clear_now(call, area->memory, area->size.zeroed));
    }
    if (changes) {
        wmi_graph_watch *graph = NULL;
        if (who.kind == ONE_GRAPH)
            WMI_TRY(wmi_graph_watch_begin(call, stream, &graph));
        wmi_graph_watch_end(area->graph);
        area->graph = graph;
    }
    area->owner = who;
    area->dirty = area->dirty && who.kind == ONE_GRAPH && !changes;
    area->unrecorded = true;
    return WM_OK;
}

wm_status wmi_area_take(const char *call, wmi_pool_memory *pool, wmi_area_size size,
                        size_t slot_bytes, cudaStream_t stream, bool caller_launches,
                        wmi_area_grant *grant) {
    owner who;
    wmi_area *area;
    WMI_TRY(identify(call, stream, caller_launches, &who));
    WMI_TRY(choose(call, pool, size, slot_bytes, who, &area));
    WMI_TRY(change_owner(call, area, who, stream));
    *grant = (wmi_area_grant){area, area->memory, area->memory + area->size.zeroed};
    return WM_OK;
}

/* The kernel is on its way, so a failure here only keeps the area with its stream. */
void wmi_area_launched(wmi_area *area, cudaStream_t stream) {
    area->unrecorded =
        area->owner.kind == LAST_LAUNCH && !wmi_succeeds(cudaEventRecord(area->done, stream));
}

void wmi_area_mark_all_dirty(wmi_pool_memory *pool) {
    for (wmi_area *area = pool->areas; area; area = area->next)
        area->dirty = true;
}

const char *wmi_area_next_of_stream(const wmi_pool_memory *pool, unsigned long long stream_id,
                                    const wmi_area **area) {
    for (const wmi_area *next = *area ? (*area)->next : pool->areas; next; next = next->next) {
        if (next->owner.kind != ONE_GRAPH && next->owner.id == stream_id && next->size.zeroed &&
            !next->dirty) {
            *area = next;
            return next->memory;
        }
    }
    return NULL;
}
