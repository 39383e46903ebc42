#include <workmem/arena.h>

#include "common/capture.h"
#include "common/context.h"
#include "common/error.h"
#include "common/memory.h"
#include "common/sized.h"

#include <stdlib.h>

_Static_assert(sizeof(wm_arena_ref) > 16 && sizeof(wm_arena_ref) <= WM_ARENA_REF_BYTES,
               "other languages take it as a struct of that size, which is returned in memory");

enum { DEFAULT_ALIGNMENT = 16, LARGEST_ALIGNMENT = 256 /* what cudaMalloc promises */ };

struct wm_arena {
    wmi_context context;
    bool owns_memory;
    wm_arena_ref ref;
};

static wm_status check_options(const char *call, size_t bytes, const wm_arena_options *options) {
    const size_t alignment = options->alignment;
    if (bytes > WMI_ARENA_LARGEST)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: bytes is %s, and the limit is %s", call,
                        wmi_count(bytes).text, wmi_bytes(WMI_ARENA_LARGEST).text);
    if (alignment > LARGEST_ALIGNMENT || (alignment & (alignment - 1)))
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "%s: alignment is %zu, and must be a power of two up to %d", call,
                        alignment, LARGEST_ALIGNMENT);
    return WM_OK;
}

static wm_status allocate(const char *call, wm_arena *arena, const wm_arena_options *options) {
    wm_arena_ref *ref = &arena->ref;
    WMI_TRY(wmi_wait_for_callers_stream(call, options->stream, options->wmi_stream_0));
    if (options->memory)
        WMI_TRY(wmi_check_callers_memory(call, options->memory, ref->wmi_capacity,
                                         options->alignment, WMI_ADDRESSABLE_MEMORY));
    if (arena->owns_memory && ref->wmi_capacity > 0) {
        const wm_status status = wmi_cuda(call, "allocating device memory",
                                          cudaMalloc((void **)&ref->wmi_base, ref->wmi_capacity));
        if (status != WM_OK)
            return wmi_fail(status, "%s (%s)", wm_last_error(), wmi_bytes(ref->wmi_capacity).text);
    }
    WMI_TRY(wmi_cuda(call, "allocating the counters",
                     cudaMalloc((void **)&ref->wmi_counters, sizeof *ref->wmi_counters)));
    return wmi_clear_now(call, ref->wmi_counters, sizeof *ref->wmi_counters);
}

static cudaError_t free_arena(wm_arena *arena) {
    const cudaError_t counters = cudaFree(arena->ref.wmi_counters);
    const cudaError_t memory = arena->owns_memory ? cudaFree(arena->ref.wmi_base) : cudaSuccess;
    free(arena);
    return counters != cudaSuccess ? counters : memory;
}

wm_status wm_arena_create(wm_arena **arena, size_t bytes, const wm_arena_options *options) {
    if (!arena)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: the place for the result is NULL", __func__);
    *arena = NULL;
    wm_arena_options chosen;
    WMI_TRY(wmi_read_options(__func__, &chosen, sizeof chosen, options));
    if (chosen.alignment == 0)
        chosen.alignment = DEFAULT_ALIGNMENT;
    WMI_TRY(check_options(__func__, bytes, &chosen));

    wmi_context context;
    wmi_context_scope scope;
    WMI_TRY(wmi_context_enter_current(__func__, &context, &scope));
    wm_arena *made = malloc(sizeof *made);
    wm_status status;
    if (made) {
        *made = (wm_arena){context, !chosen.memory, {chosen.memory, NULL, bytes, chosen.alignment}};
        status = allocate(__func__, made, &chosen);
        if (status == WM_OK)
            *arena = made;
        else
            free_arena(made);
    } else {
        status = wmi_host_is_full(__func__);
    }
    wmi_context_leave(&scope);
    return status;
}

wm_status wm_arena_destroy(wm_arena *arena) {
    if (!arena)
        return WM_OK;
    wmi_context_scope scope;
    const wm_status entered = wmi_context_push(__func__, &arena->context, &scope);
    if (entered != WM_OK) {
        free(arena);
        return entered;
    }
    const cudaError_t error = free_arena(arena);
    wmi_context_leave(&scope);
    return wmi_cuda(__func__, "freeing the arena", error);
}

wm_arena_ref wm_arena_get_ref(const wm_arena *arena) {
    return arena ? arena->ref : (wm_arena_ref){0};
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
        cudaMemsetAsync(arena->ref.wmi_counters, 0, sizeof(wmi_arena_counters), stream);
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
                            wm_arena_stats *stats) {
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
    const size_t capacity = arena->ref.wmi_capacity;
    *stats = (wm_arena_stats){.base = arena->ref.wmi_base,
                              .capacity_bytes = capacity,
                              .used_bytes = counters.requested <= capacity ? counters.requested
                                                                           : counters.first_failure,
                              .needed_bytes = counters.requested};
    return WM_OK;
}

wm_status wm_arena_check(wm_arena *arena, cudaStream_t stream) {
    wm_arena_stats stats = {0};
    WMI_TRY(read_stats(__func__, arena, stream, &stats));
    if (stats.needed_bytes <= stats.capacity_bytes)
        return WM_OK;
    return wmi_fail(
        WM_ERROR_NO_MEMORY, "%s: the arena of %s overflowed: create one of %s B, and launch again",
        __func__, wmi_bytes(stats.capacity_bytes).text, wmi_count(stats.needed_bytes).text);
}

wm_status wm_arena_get_stats(wm_arena *arena, wm_arena_stats *stats, cudaStream_t stream) {
    wm_arena_stats ours = {0};
    WMI_TRY(read_stats(__func__, arena, stream, &ours));
    return wmi_write_results(__func__, stats, &ours, sizeof ours);
}
