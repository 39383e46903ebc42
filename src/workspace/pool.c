#include "pool.h"

#include "common/bounds.h"
#include "common/capture.h"
#include "common/context.h"
#include "common/error.h"
#include "common/memory.h"
#include "common/sized.h"

#include <stdlib.h>

/* Slots leave room for this many areas, so that a launch can also be captured or overlap itself. */
enum { AREAS_ALLOWED_FOR = 4 };

/* A pool for many plans keeps this part of its budget for areas, up to a limit. */
enum { AREA_FLOOR_SHARE = 256, MOST_AREA_FLOOR = 1 << 20 };

/* Checks the caller's memory, or else fits the budget to the device. */
static wm_status settle_budget(const char *call, const wm_pool_options *options, size_t *budget) {
    WMI_TRY(wmi_wait_for_callers_stream(call, options->stream, options->wmi_stream_0));
    if (!options->memory) {
        size_t unused, total;
        WMI_TRY(wmi_cuda(call, "sizing the device", cudaMemGetInfo(&unused, &total)));
        *budget = wmi_least(*budget ? wmi_least(*budget, total) : total / 2, WMI_LARGEST_POOL);
        return WM_OK;
    }
    if (*budget == 0 || *budget > WMI_LARGEST_POOL)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: the budget, %s, must be the size of the memory",
                        call, wmi_bytes(*budget).text);
    return wmi_check_callers_memory(call, options->memory, *budget, WMI_SLOT_UNIT,
                                    WMI_DEVICE_MEMORY);
}

wm_status wmi_pool_create(const char *call, wm_pool **pool, size_t budget,
                          const wm_pool_options *given) {
    wm_pool_options options;
    wmi_context context;
    wmi_context_scope scope;
    int sms;
    WMI_TRY(wmi_read_options(call, &options, sizeof options, given));
    WMI_TRY(wmi_context_enter_current(call, &context, &scope));
    const wm_status status = settle_budget(call, &options, &budget);
    wmi_context_leave(&scope);
    WMI_TRY(status);
    WMI_TRY(wmi_cuda(call, "counting the SMs",
                     cudaDeviceGetAttribute(&sms, cudaDevAttrMultiProcessorCount, context.device)));
    wm_pool *made = calloc(1, sizeof *made);
    if (!made)
        return wmi_host_is_full(call);
    atomic_init(&made->owners, 1);
    made->context = context;
    made->sms = sms;
    made->memory.budget = budget;
    made->memory.callers_memory = options.memory;
    pthread_mutex_init(&made->checking, NULL);
    pthread_mutex_init(&made->growing, NULL);
    pthread_mutex_init(&made->memory.mutex, NULL);
    pthread_cond_init(&made->memory.area_released, NULL);
    *pool = made;
    return WM_OK;
}

wm_status wm_pool_create(wm_pool **pool, size_t budget, const wm_pool_options *options) {
    if (!pool)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: the place for the pool is NULL", __func__);
    *pool = NULL;
    const wm_status status = wmi_pool_create(__func__, pool, budget, options);
    if (*pool)
        (*pool)->area_floor = wmi_least((*pool)->memory.budget / AREA_FLOOR_SHARE, MOST_AREA_FLOOR);
    return status;
}

void wmi_pool_retain(wm_pool *pool) {
    atomic_fetch_add(&pool->owners, 1);
}

/* Frees all that it can, even after a failure. */
static wm_status free_device_memory(const char *call, wm_pool *pool) {
    wmi_context_scope scope;
    const wm_status entered = wmi_context_push(call, &pool->context, &scope);
    const wm_status status = entered == WM_OK ? wmi_wait_and_free(call, pool->metadata) : entered;
    wmi_area_drop_all(&pool->memory, entered == WM_OK);
    wmi_mapping_release(&pool->mapping);
    if (entered == WM_OK)
        wmi_context_leave(&scope);
    return status;
}

wm_status wmi_pool_release(const char *call, wm_pool *pool) {
    if (!pool || atomic_fetch_sub(&pool->owners, 1) > 1)
        return WM_OK;
    const wm_status status = pool->metadata ? free_device_memory(call, pool) : WM_OK;
    pthread_mutex_destroy(&pool->checking);
    pthread_mutex_destroy(&pool->growing);
    pthread_mutex_destroy(&pool->memory.mutex);
    pthread_cond_destroy(&pool->memory.area_released);
    free(pool);
    return status;
}

wm_status wm_pool_destroy(wm_pool *pool) {
    return wmi_pool_release(__func__, pool);
}

static wm_status allocate_metadata(const char *call, wm_pool *pool) {
    if (pool->metadata)
        return WM_OK;
    const size_t bytes = sizeof(wmi_pool_metadata) + sizeof(wmi_u32) * WMI_LOCK_BANKS * pool->sms;
    void *metadata;
    WMI_TRY(wmi_cuda(call, "allocating the pool's metadata", cudaMalloc(&metadata, bytes)));
    const wm_status status = wmi_clear_now(call, metadata, bytes);
    if (status == WM_OK)
        pool->metadata = metadata;
    else
        cudaFree(metadata);
    return status;
}

/* The part of the budget that slots may cover. */
static size_t slot_room(const wm_pool *pool, const wmi_need *need) {
    const size_t area = need->area.least.zeroed + need->area.least.raw;
    const size_t spare = pool->memory.budget - wmi_least(need->slot_bytes, pool->memory.budget);
    const size_t wanted = wmi_most(area * AREAS_ALLOWED_FOR, pool->area_floor);
    const size_t allowance = wmi_most(area, wmi_least(wanted, spare));
    const size_t kept =
        wmi_least(wmi_most(allowance, pool->memory.area_bytes), pool->memory.budget);
    return wmi_most(pool->memory.budget - kept, pool->memory.slot_span);
}

size_t wmi_pool_count_slots(const wm_pool *pool, const wmi_need *need) {
    if (need->slot_bytes == 0)
        return need->slots;
    return wmi_least(need->slots, slot_room(pool, need) / need->slot_bytes);
}

static size_t next_range_start(size_t offset) {
    size_t range_bytes = WMI_SMALLEST_RANGE;
    while (offset >= range_bytes * 2 * WMI_RANGES_PER_DOUBLING)
        range_bytes *= 2;
    return wmi_align(offset, range_bytes);
}

/* Where a stream's slots would best start: after those of the streams seen before it, so that
 * their kernels can overlap. Any answer is safe. */
static size_t stream_start(wm_pool *pool, cudaStream_t stream, size_t bytes) {
    const size_t known = wmi_least(pool->streams_seen, WMI_POOL_STREAMS);
    size_t mine = 0, start = 0;
    while (mine < known && pool->streams[mine].stream != stream)
        mine++;
    if (mine == known) {
        mine = pool->streams_seen++ % WMI_POOL_STREAMS;
        pool->streams[mine] = (wmi_stream_share){stream, 0};
    }
    pool->streams[mine].bytes = wmi_most(pool->streams[mine].bytes, bytes);
    for (size_t i = 0; i < mine; i++)
        start = next_range_start(start + pool->streams[i].bytes);
    return start;
}

static wm_status map_slots(const char *call, wm_pool *pool, size_t span) {
    if (!pool->mapping.base)
        WMI_TRY(
            wmi_mapping_reserve(call, &pool->mapping, pool->context.device, pool->memory.budget));
    return wmi_mapping_grow(call, &pool->mapping, span);
}

/* It unlocks the mutex while it maps, so it first takes the span out of the budget. */
static wm_status extend_slots(const char *call, wm_pool *pool, size_t span) {
    wmi_pool_memory *memory = &pool->memory;
    if (span <= pool->mapped_span)
        return WM_OK;
    WMI_ASSERT(span + memory->area_bytes <= memory->budget);
    memory->slot_span = wmi_most(memory->slot_span, span);
    if (memory->callers_memory) {
        pool->mapped_span = span;
        return WM_OK;
    }
    pool->mappers++;
    pthread_mutex_unlock(&memory->mutex);
    pthread_mutex_lock(&pool->growing);
    const wm_status status = map_slots(call, pool, span);
    pthread_mutex_unlock(&pool->growing);
    pthread_mutex_lock(&memory->mutex);
    if (status == WM_OK)
        pool->mapped_span = wmi_most(pool->mapped_span, span);
    if (--pool->mappers == 0)
        memory->slot_span = pool->mapped_span;
    return status;
}

/* Backs `count` slots with memory, and gives the first one's position in the pool. */
static wm_status place_slots(const char *call, wm_pool *pool, const wmi_need *need, size_t count,
                             cudaStream_t stream, size_t *first) {
    const size_t size = need->slot_bytes;
    /* Streams share one device, so together they get no more than one kernel could use. */
    const size_t useful = wmi_most(need->resident_blocks, pool->memory.slot_span / size);
    const size_t last_start = wmi_least(useful, slot_room(pool, need) / size) - count;
    const size_t start = wmi_align(stream_start(pool, stream, count * size), size) / size;
    *first = need->numbered ? 0 : wmi_least(start, last_start);
    wm_status status = extend_slots(call, pool, (*first + count) * size);
    if (status == WM_ERROR_NO_MEMORY && *first > 0) { /* Do without the overlap. */
        *first = 0;
        status = extend_slots(call, pool, count * size);
    }
    if (status == WM_ERROR_NO_MEMORY)
        return wmi_fail(status,
                        "%s; %s slots of %s need %s, and a lower budget would make do with fewer",
                        wm_last_error(), wmi_count(count).text, wmi_bytes(size).text,
                        wmi_bytes(count * size).text);
    return status;
}

static wm_status grant_slots(const char *call, wm_pool *pool, const wmi_need *need,
                             const wmi_area_claim *claim, wmi_scratch *scratch) {
    /* Choosing the launch's own area, if it has one, has already evicted all that it could. Ends:
     * each turn drops an area, or sees another thread finish with one. */
    while (wmi_pool_count_slots(pool, need) == 0)
        if (claim->area || !wmi_area_evict_newest(&pool->memory))
            return wmi_fail(
                WM_ERROR_NO_MEMORY,
                "%s: one slot needs %s bytes, and graphs and handles keep %s of the budget's "
                "%s to themselves: raise the budget, or use another pool",
                call, wmi_count(need->slot_bytes).text, wmi_count(pool->memory.area_bytes).text,
                wmi_count(pool->memory.budget).text);
    const size_t count = wmi_pool_count_slots(pool, need);
    size_t first = 0;
    if (need->slot_bytes)
        WMI_TRY(place_slots(call, pool, need, count, claim->stream, &first));
    const uint64_t hash = need->slot_bytes * 0x9e3779b97f4a7c15ull;
    scratch->start = first * need->slot_bytes;
    if (need->slot_bytes)
        scratch->memory =
            (pool->memory.callers_memory ? pool->memory.callers_memory : pool->mapping.base) +
            scratch->start;
    scratch->count = (wmi_u32)count;
    scratch->shards = (wmi_u32)pool->sms;
    scratch->bank = (unsigned short)((hash >> 48) % WMI_LOCK_BANKS);
    scratch->first_lock = (wmi_u32)(((hash >> 24) + first) % (32ull * scratch->shards));
    return WM_OK;
}

wm_status wmi_pool_grant(const char *call, wm_pool *pool, const wmi_need *need,
                         wmi_area_claim *claim, wmi_scratch *scratch) {
    wm_status status = WM_OK;
    if (!pool->metadata) {
        pthread_mutex_lock(&pool->growing);
        status = allocate_metadata(call, pool);
        pthread_mutex_unlock(&pool->growing);
        WMI_TRY(status);
    }
    const bool needs_area = need->area.least.zeroed || need->area.least.raw;
    if (needs_area)
        WMI_TRY(wmi_area_identify(call, claim));
    pthread_mutex_lock(&pool->memory.mutex);
    if (needs_area)
        status = wmi_area_choose(call, &pool->memory, need->slot_bytes, claim);
    if (status == WM_OK && need->slots > 0)
        status = grant_slots(call, pool, need, claim, scratch);
    pthread_mutex_unlock(&pool->memory.mutex);
    WMI_TRY(status);
    return needs_area ? wmi_area_prepare(call, &pool->memory, claim) : WM_OK;
}
