#include <workmem/arena.h>

#include "common/bounds.h"
#include "common/capture.h"
#include "common/context.h"
#include "common/error.h"
#include "common/grower.h"
#include "common/mapping.h"
#include "common/memory.h"
#include "common/sized.h"

#include <stdlib.h>

_Static_assert(sizeof(wm_arena_ref) > 16 && sizeof(wm_arena_ref) <= WM_ARENA_REF_BYTES,
               "other languages take it as a struct of that size, which is returned in memory");

enum { DEFAULT_ALIGNMENT = 16, LARGEST_ALIGNMENT = 256 /* what cudaMalloc promises */ };

struct wm_arena {
    wmi_context context;
    wm_arena_ref ref;
    void *allocation;    /* from cudaMalloc, if that is where the output goes */
    wmi_mapping mapping; /* this and the next are for an arena with no size */
    wmi_grower *grower;
};

static wm_status check_options(const char *call, size_t bytes, bool grows,
                               const wm_arena_options *options) {
    const size_t alignment = options->alignment;
    if (bytes > WMI_ARENA_LARGEST)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: bytes is %s, and the limit is %s", call,
                        wmi_count(bytes).text, wmi_bytes(WMI_ARENA_LARGEST).text);
    if (alignment > LARGEST_ALIGNMENT || (alignment & (alignment - 1)))
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "%s: alignment is %zu, and must be a power of two up to %d", call,
                        alignment, LARGEST_ALIGNMENT);
    if (grows && options->memory)
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "%s: an arena in options.memory cannot grow: call wm_arena_create", call);
    if (!grows && options->max_bytes)
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "%s: options.max_bytes is for an arena that grows: call "
                        "wm_arena_create_auto",
                        call);
    return WM_OK;
}

static wm_status allocate_fixed(const char *call, wm_arena *arena, void *callers) {
    wm_arena_ref *ref = &arena->ref;
    if (callers) {
        WMI_TRY(wmi_check_callers_memory(call, callers, ref->wmi_capacity, ref->wmi_alignment,
                                         WMI_ADDRESSABLE_MEMORY));
    } else if (ref->wmi_capacity > 0) {
        const wm_status status = wmi_cuda(call, "allocating device memory",
                                          cudaMalloc(&arena->allocation, ref->wmi_capacity));
        if (status != WM_OK)
            return wmi_fail(status, "%s (%s)", wm_last_error(), wmi_bytes(ref->wmi_capacity).text);
    }
    ref->wmi_base = callers ? callers : arena->allocation;
    return WM_OK;
}

static wm_status map(const char *call, void *arena, wmi_u32 units) {
    return wmi_mapping_grow(call, &((wm_arena *)arena)->mapping, wmi_bytes_in(units));
}

static wm_status allocate_growing(const char *call, wm_arena *arena, size_t max_bytes,
                                  wmi_growth *growth) {
    size_t limit, initial;
    WMI_TRY(wmi_growth_limit(call, max_bytes, &limit));
    WMI_TRY(wmi_initial_size(call, limit, &initial));
    const wmi_u32 units = wmi_units_for(initial), max_units = wmi_units_for(limit);
    const wm_status status =
        wmi_mapping_reserve(call, &arena->mapping, arena->context.device, limit);
    if (status == WM_ERROR_UNSUPPORTED)
        return wmi_fail(status,
                        "%s: device %d cannot map memory behind reserved addresses, which growth "
                        "needs: call wm_arena_create with a size",
                        call, arena->context.device);
    WMI_TRY(status);
    WMI_TRY(map(call, arena, units));
    WMI_TRY(wmi_grower_create(call, &arena->grower, &arena->context, map, arena, units, max_units));
    arena->ref.wmi_base = arena->mapping.base;
    arena->ref.wmi_capacity = limit;
    *growth = wmi_grower_state(arena->grower, units);
    return WM_OK;
}

static wm_status allocate(const char *call, wm_arena *arena, const wm_arena_options *options) {
    wm_arena_ref *ref = &arena->ref;
    wmi_arena_counters counters = {0};
    WMI_TRY(wmi_wait_for_callers_stream(call, options->stream, options->wmi_stream_0));
    WMI_TRY(ref->wmi_grows ? allocate_growing(call, arena, options->max_bytes, &counters.growth)
                           : allocate_fixed(call, arena, options->memory));
    WMI_TRY(wmi_cuda(call, "allocating the counters",
                     cudaMalloc((void **)&ref->wmi_counters, sizeof counters)));
    return wmi_write_now(call, ref->wmi_counters, &counters, sizeof counters);
}

/* Releases what would outlive its context. No kernel may still be using the arena. */
static void tear_down(wm_arena *arena) {
    wmi_grower_destroy(arena->grower);
    wmi_mapping_release(&arena->mapping);
    free(arena);
}

static wm_status create(const char *call, wm_arena **arena, size_t bytes, bool grows,
                        const wm_arena_options *given) {
    if (!arena)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: the place for the result is NULL", call);
    *arena = NULL;
    wm_arena_options options;
    WMI_TRY(wmi_read_options(call, &options, sizeof options, given));
    if (options.alignment == 0)
        options.alignment = DEFAULT_ALIGNMENT;
    WMI_TRY(check_options(call, bytes, grows, &options));

    wmi_context context;
    wmi_context_scope scope;
    WMI_TRY(wmi_context_enter_current(call, &context, &scope));
    wm_arena *made = malloc(sizeof *made);
    wm_status status;
    if (made) {
        *made = (wm_arena){.context = context,
                           .ref = {NULL, NULL, bytes, (wmi_u32)options.alignment, grows}};
        status = allocate(call, made, &options);
        if (status == WM_OK) {
            *arena = made;
        } else {
            wmi_succeeds(cudaFree(made->ref.wmi_counters));
            wmi_succeeds(cudaFree(made->allocation));
            tear_down(made);
        }
    } else {
        status = wmi_host_is_full(call);
    }
    wmi_context_leave(&scope);
    return status;
}

wm_status wm_arena_create(wm_arena **arena, size_t bytes, const wm_arena_options *options) {
    return create(__func__, arena, bytes, false, options);
}

wm_status wm_arena_create_auto(wm_arena **arena, const wm_arena_options *options) {
    return create(__func__, arena, 0, true, options);
}

/* Unmapping does not wait for kernels as cudaFree may, so an arena that grows waits itself. */
static wm_status free_memory(const char *call, const wm_arena *arena) {
    if (arena->grower)
        return wmi_wait_and_free(call, arena->ref.wmi_counters);
    const cudaError_t counters = cudaFree(arena->ref.wmi_counters);
    const cudaError_t memory = cudaFree(arena->allocation);
    return wmi_cuda(call, "freeing the arena", counters != cudaSuccess ? counters : memory);
}

wm_status wm_arena_destroy(wm_arena *arena) {
    if (!arena)
        return WM_OK;
    wmi_context_scope scope;
    const wm_status entered = wmi_context_push(__func__, &arena->context, &scope);
    const wm_status status = entered == WM_OK ? free_memory(__func__, arena) : entered;
    tear_down(arena);
    if (entered == WM_OK)
        wmi_context_leave(&scope);
    return status;
}

wm_arena_ref wm_arena_get_ref(const wm_arena *arena) {
    if (!arena)
        return (wm_arena_ref){0};
    wmi_grower_expect(arena->grower);
    return arena->ref;
}

static wm_status enter(const char *call, const wm_arena *arena, wmi_context_scope *scope) {
    if (!arena)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: arena is NULL", call);
    return wmi_context_enter(call, &arena->context, scope);
}

wm_status wm_arena_reset(wm_arena *arena, cudaStream_t stream) {
    wmi_context_scope scope;
    WMI_TRY(enter(__func__, arena, &scope));
    const cudaError_t error =
        cudaMemsetAsync(arena->ref.wmi_counters, 0, offsetof(wmi_arena_counters, growth), stream);
    wmi_context_leave(&scope);
    return wmi_cuda(__func__, "clearing the counters", error);
}

static wm_status copy_counters(const char *call, const wm_arena *arena, cudaStream_t stream,
                               wmi_arena_counters *counters) {
    WMI_TRY(wmi_refuse_capture(call, stream));
    /* First, so that a failed wait leaves no copy under way into `counters`. */
    WMI_TRY(wmi_cuda(call, "waiting for the stream", cudaStreamSynchronize(stream)));
    WMI_TRY(wmi_cuda(call, "copying the counters",
                     cudaMemcpyAsync(counters, arena->ref.wmi_counters, sizeof *counters,
                                     cudaMemcpyDeviceToHost, stream)));
    return wmi_cuda(call, "waiting for the counters", cudaStreamSynchronize(stream));
}

static wm_status read_stats(const char *call, const wm_arena *arena, cudaStream_t stream,
                            wm_arena_stats *stats, wmi_growth_outcome *outcome) {
    wmi_context_scope scope;
    wmi_arena_counters counters = {0};
    WMI_TRY(enter(call, arena, &scope));
    const wm_status status = copy_counters(call, arena, stream, &counters);
    wmi_context_leave(&scope);
    WMI_TRY(status);
    if (counters.oversized)
        return wmi_fail(WM_ERROR_NO_MEMORY,
                        "%s: a kernel asked for %s B, and no arena holds more than %s: is a size "
                        "negative or uninitialised?",
                        call, wmi_count(counters.oversized).text,
                        wmi_bytes(WMI_ARENA_LARGEST).text);
    if (counters.requested >= WMI_ARENA_CEILING)
        return wmi_fail(WM_ERROR_NO_MEMORY,
                        "%s: kernels asked for %s or more, which is too much to count", call,
                        wmi_bytes(WMI_ARENA_CEILING).text);
    size_t capacity = arena->ref.wmi_capacity;
    *outcome = counters.requested <= capacity ? WMI_GROWN : WMI_AT_MAXIMUM;
    if (arena->grower) {
        capacity = wmi_least(capacity, wmi_bytes_in(wmi_grower_units(arena->grower)));
        *outcome = (wmi_growth_outcome)(counters.limit & 3);
    }
    *stats = (wm_arena_stats){.base = arena->ref.wmi_base,
                              .capacity_bytes = capacity,
                              .used_bytes = *outcome == WMI_GROWN ? counters.requested
                                                                  : counters.first_failure,
                              .needed_bytes = counters.requested};
    return WM_OK;
}

wm_status wm_arena_check(wm_arena *arena, cudaStream_t stream) {
    wm_arena_stats stats = {0};
    wmi_growth_outcome outcome = WMI_GROWN;
    WMI_TRY(read_stats(__func__, arena, stream, &stats, &outcome));
    if (outcome == WMI_GROWN)
        return WM_OK;
    if (!arena->grower)
        return wmi_fail(WM_ERROR_NO_MEMORY,
                        "%s: the arena of %s overflowed: create one of %s B, and launch again",
                        __func__, wmi_bytes(stats.capacity_bytes).text,
                        wmi_count(stats.needed_bytes).text);
    wmi_fail(WM_ERROR_NO_MEMORY, "%s: the arena overflowed at %s, and %s B are needed: ", __func__,
             wmi_bytes(stats.used_bytes).text, wmi_count(stats.needed_bytes).text);
    wmi_grower_explain(arena->grower, outcome, arena->ref.wmi_capacity);
    return WM_ERROR_NO_MEMORY;
}

wm_status wm_arena_get_stats(wm_arena *arena, wm_arena_stats *stats, cudaStream_t stream) {
    wm_arena_stats ours = {0};
    wmi_growth_outcome outcome;
    WMI_TRY(read_stats(__func__, arena, stream, &ours, &outcome));
    return wmi_write_results(__func__, stats, &ours, sizeof ours);
}
