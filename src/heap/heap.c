/* A heap's life: creation, reset and destruction. */
#include "common/bounds.h"
#include "common/capture.h"
#include "common/context.h"
#include "common/error.h"
#include "common/memory.h"
#include "common/sized.h"
#include "create.h"
#include "dependents.h"
#include "grow.h"

#include <stdlib.h>

_Static_assert(sizeof(wm_heap_ref) > 16 && sizeof(wm_heap_ref) <= WM_HEAP_REF_BYTES,
               "other languages take it as a struct of that size, which is returned in memory");

static const size_t smallest_heap = (size_t)1 << 20, largest_heap = (size_t)1 << 40;

static wm_status write_class_tables(wmi_heap_call call) {
    wmi_u32 tables[WMI_REPLICAS][WMI_CLASS_TABLE_WORDS];
    wmi_fill_class_tables(&call.heap->ref, call.heap->first_pages, tables);
    return wmi_heap_write(call, call.heap->ref.class_tables, tables, sizeof tables);
}

static wm_status allocate(const char *call, wm_heap *heap, size_t bytes) {
    const cudaError_t error = cudaMalloc(&heap->allocation, bytes);
    if (error == cudaSuccess)
        return WM_OK;
    heap->allocation = NULL;
    size_t available, total;
    const wm_status status = wmi_cuda(call, "allocating the heap", error);
    if (status != WM_ERROR_NO_MEMORY || cudaMemGetInfo(&available, &total) != cudaSuccess)
        return status;
    return wmi_fail(status, "%s: cannot allocate %s: the card has %s free of %s", call,
                    wmi_bytes(bytes).text, wmi_bytes(available).text, wmi_bytes(total).text);
}

static wm_status lay_out_growable(const char *call, wm_heap *heap, size_t bytes, size_t max_bytes) {
    wm_heap_ref *ref = &heap->ref;
    ref->growable = 1;
    wmi_set_geometry(ref, wmi_pages_to_map(heap, max_bytes));
    heap->first_pages = wmi_pages_to_map(heap, bytes);
    heap->steps = calloc(wmi_heap_max_bytes(heap) / WMI_GROWTH_UNIT, sizeof *heap->steps);
    if (!heap->steps)
        return wmi_host_is_full(call);
    WMI_TRY(allocate(call, heap, wmi_place_metadata(ref, 0).end));
    heap->metadata = wmi_place_metadata(ref, (uintptr_t)heap->allocation);

    /* The last unit is never mapped, so an overrun cannot reach what is reserved next. */
    const wm_status status = wmi_mapping_reserve(call, &heap->pages, heap->context.device,
                                                 wmi_heap_max_bytes(heap) + WMI_GROWTH_UNIT);
    if (status == WM_ERROR_UNSUPPORTED)
        return wmi_fail(
            status,
            "%s: device %d cannot map memory behind reserved addresses, which growth "
            "needs: call wm_heap_create with the full size, and leave options.max_bytes at 0",
            call, heap->context.device);
    WMI_TRY(status);
    WMI_TRY(wmi_mapping_reserve(call, &heap->slot_bits, heap->context.device,
                                wmi_slot_bits_bytes(ref, ref->max_pages)));
    if (ref->automatic) {
        WMI_TRY(wmi_mapping_reserve(call, &heap->leaves, heap->context.device,
                                    wmi_leaves_bytes(ref, ref->max_pages)));
        ref->leaves = (wmi_u32 *)heap->leaves.base;
    }
    ref->base = heap->pages.base;
    ref->slot_bits = (wmi_u32 *)heap->slot_bits.base;
    return WM_OK;
}

static wm_status lay_out(const char *call, wm_heap *heap, size_t bytes,
                         const wm_heap_options *options) {
    size_t max_bytes = options->max_bytes, initial;
    if (heap->ref.automatic) {
        WMI_TRY(wmi_growth_limit(call, max_bytes, &max_bytes));
        WMI_TRY(wmi_initial_size(call, max_bytes, &initial));
        bytes = wmi_most(bytes, initial);
    }
    heap->ref.page_shift = wmi_page_shift_for(max_bytes ? max_bytes : bytes);
    if (max_bytes)
        return lay_out_growable(call, heap, bytes, max_bytes);
    WMI_TRY(options->memory
                ? wmi_check_callers_memory(call, options->memory, bytes, 1, WMI_DEVICE_MEMORY)
                : allocate(call, heap, bytes));
    heap->metadata =
        wmi_lay_out_fixed(&heap->ref, options->memory ? options->memory : heap->allocation, bytes);
    heap->first_pages = heap->ref.max_pages;
    return WM_OK;
}

static wm_status initialise(wmi_heap_call call, wmi_heap_kind kind) {
    wm_heap *heap = call.heap;
    WMI_TRY(wmi_heap_memset(call, heap->ref.record, 0, heap->metadata.end));
    WMI_TRY(write_class_tables(call));
    WMI_TRY(wmi_heap_extend(call, heap->first_pages));
    if (kind.automatic || kind.tells_of_crash) {
        WMI_TRY(wmi_host_page_open(call.name, &heap->failure_counts));
        WMI_TRY(wmi_heap_write(call, &heap->ref.record->on_host, &heap->failure_counts.on_device,
                               sizeof heap->ref.record->on_host));
    }
    return kind.automatic ? wmi_heap_start_growing(call) : WM_OK;
}

static wm_status set_up(wmi_heap_call call, size_t bytes, const wm_heap_options *options,
                        wmi_heap_kind kind) {
    WMI_TRY(wmi_wait_for_callers_stream(call.name, options->stream, options->wmi_stream_0));
    WMI_TRY(lay_out(call.name, call.heap, bytes, options));
    /* A stream of its own, which neither waits for the caller's nor spoils a capture on them. */
    WMI_TRY(wmi_cuda(call.name, "making a stream",
                     cudaStreamCreateWithFlags(&call.stream, cudaStreamNonBlocking)));
    const wm_status status = initialise(call, kind);
    const cudaError_t error = cudaStreamDestroy(call.stream);
    return status != WM_OK ? status : wmi_cuda(call.name, "destroying a stream", error);
}

/* Releases all but `allocation`. No kernel may still be using the heap. */
static void tear_down(wm_heap *heap) {
    wmi_grower_destroy(heap->grower);
    wmi_host_page_close(&heap->failure_counts, &heap->context);
    wmi_mapping_release(&heap->leaves);
    wmi_mapping_release(&heap->pages);
    wmi_mapping_release(&heap->slot_bits);
    pthread_mutex_destroy(&heap->mutex);
    free(heap->steps);
    free(heap);
}

static wm_status check_sizes(size_t bytes, const wm_heap_options *options) {
    if (bytes < smallest_heap || bytes > largest_heap)
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "wm_heap_create: bytes is %s, and a heap takes from 1 MiB to 1 TiB",
                        wmi_count(bytes).text);
    if (options->max_bytes && (options->max_bytes < bytes || options->max_bytes > largest_heap))
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "wm_heap_create: options.max_bytes is %s, and must lie between bytes (%s) "
                        "and 1 TiB",
                        wmi_count(options->max_bytes).text, wmi_count(bytes).text);
    if (options->max_bytes && options->memory)
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "wm_heap_create: a heap in the caller's memory cannot "
                        "grow: set options.memory or options.max_bytes, not both");
    return WM_OK;
}

static wm_status check_cap(const wm_heap_options *options) {
    if (options->max_bytes && options->max_bytes < smallest_heap)
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "wm_heap_create_auto: options.max_bytes is %s, and a heap takes at least "
                        "1 MiB",
                        wmi_count(options->max_bytes).text);
    if (options->memory)
        return wmi_fail(WM_ERROR_ARGUMENT, "wm_heap_create_auto: a heap in options.memory cannot "
                                           "grow: call wm_heap_create");
    return WM_OK;
}

wm_status wmi_heap_create(wm_heap **result, size_t bytes, const wm_heap_options *given,
                          wmi_heap_kind kind) {
    const char *call = kind.automatic ? "wm_heap_create_auto" : "wm_heap_create";
    if (!result)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: the place for the heap is NULL", call);
    *result = NULL;
    wm_heap_options options;
    WMI_TRY(wmi_read_options(call, &options, sizeof options, given));
    WMI_TRY(kind.automatic ? check_cap(&options) : check_sizes(bytes, &options));
    wmi_context context;
    wmi_context_scope scope;
    WMI_TRY(wmi_context_enter_current(call, &context, &scope));

    wm_status status;
    wm_heap *heap = calloc(1, sizeof *heap);
    if (heap) {
        heap->context = context;
        heap->ref.layout = WMI_HEAP_LAYOUT + (kind.checked ? WMI_HEAP_CHECKED : 0);
        heap->ref.automatic = kind.automatic;
        pthread_mutex_init(&heap->mutex, NULL);
        status = set_up((wmi_heap_call){call, heap, NULL}, bytes, &options, kind);
        if (status == WM_OK) {
            *result = heap;
        } else {
            wmi_succeeds(cudaFree(heap->allocation));
            tear_down(heap);
        }
    } else {
        status = wmi_host_is_full(call);
    }
    wmi_context_leave(&scope);
    return status;
}

wm_status wm_heap_create(wm_heap **heap, size_t bytes, const wm_heap_options *options) {
    return wmi_heap_create(heap, bytes, options, (wmi_heap_kind){0});
}

wm_status wmi_heap_create_checked(wm_heap **heap, size_t bytes, const wm_heap_options *options) {
    return wmi_heap_create(heap, bytes, options, (wmi_heap_kind){.checked = true});
}

wm_status wm_heap_create_auto(wm_heap **heap, const wm_heap_options *options) {
    return wmi_heap_create(heap, 0, options, (wmi_heap_kind){.automatic = true});
}

wm_status wmi_heap_create_auto_checked(wm_heap **heap, const wm_heap_options *options) {
    return wmi_heap_create(heap, 0, options, (wmi_heap_kind){.checked = true, .automatic = true});
}

wm_status wm_heap_destroy(wm_heap *heap) {
    const char *call = "wm_heap_destroy";
    if (!heap)
        return WM_OK;
    wmi_context_scope scope;
    const wm_status entered = wmi_context_push(call, &heap->context, &scope);
    const wm_status status = entered == WM_OK ? wmi_wait_and_free(call, heap->allocation) : entered;
    wmi_detach_dependents(heap, entered == WM_OK);
    tear_down(heap);
    if (entered == WM_OK)
        wmi_context_leave(&scope);
    return status;
}

wm_heap_ref wm_heap_get_ref(const wm_heap *heap) {
    if (!heap)
        return (wm_heap_ref){0};
    wmi_grower_expect(heap->grower);
    return heap->ref;
}

/* The pages that a reset leaves ready. A heap with no size may be larger by the time that the reset
 * runs, and its kernels then publish the rest. Under a graph it may also be smaller. */
static wm_status pages_to_clear(const char *call, const wm_heap *heap, cudaStream_t stream,
                                wmi_u32 *pages) {
    *pages = (wmi_u32)(wmi_heap_mapped_bytes(heap) >> heap->ref.page_shift);
    if (!heap->grower && !(heap->ref.growable && wmi_heap_is_checked(heap)))
        return WM_OK;
    enum cudaStreamCaptureStatus capture;
    WMI_TRY(wmi_cuda(call, "querying the stream", cudaStreamIsCapturing(stream, &capture)));
    if (capture == cudaStreamCaptureStatusNone)
        return WM_OK;
    *pages = heap->first_pages;
    return heap->grower
               ? WM_OK
               : wmi_fail(
                     WM_ERROR_UNSUPPORTED,
                     "%s: a graph cannot hold the reset of a checked heap that can grow, as it "
                     "poisons the heap at its present size: reset outside the graph, or use "
                     "wm_heap_create_auto",
                     call);
}

static wm_status clear(const char *call, const wm_heap *heap, cudaStream_t stream) {
    const wm_heap_ref *ref = &heap->ref;
    wmi_u32 pages;
    WMI_TRY(pages_to_clear(call, heap, stream, &pages));
    if (wmi_heap_is_checked(heap))
        WMI_TRY(wmi_cuda(
            call, "poisoning the heap",
            cudaMemsetAsync(ref->base, WMI_POISON_BYTE, (size_t)pages << ref->page_shift, stream)));
    if (ref->automatic) {
        WMI_TRY(wmi_cuda(call, "clearing the metadata",
                         cudaMemsetAsync(ref->leaves, 0, wmi_leaves_bytes(ref, pages), stream)));
        WMI_TRY(
            wmi_driver(call, "writing the heap's size",
                       wmi_cu.MemsetD2D32Async((uintptr_t)&ref->status->pages, sizeof *ref->status,
                                               pages, 1, WMI_REPLICAS + 1, stream)));
    }
    WMI_TRY(wmi_reset_dependents(call, heap, stream));
    return wmi_cuda(call, "clearing the metadata",
                    cudaMemsetAsync((char *)heap->ref.record + heap->metadata.cleared, 0,
                                    heap->metadata.end - heap->metadata.cleared, stream));
}

wm_status wm_heap_reset(wm_heap *heap, cudaStream_t stream) {
    const char *call = "wm_heap_reset";
    if (!heap)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: heap is NULL", call);
    wmi_context_scope scope;
    WMI_TRY(wmi_context_enter(call, &heap->context, &scope));
    const wm_status status = clear(call, heap, stream);
    wmi_context_leave(&scope);
    return status;
}
