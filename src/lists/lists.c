/* The lists' life: creation, reset and destruction. */
#include "lists.h"

#include "common/bounds.h"
#include "common/capture.h"
#include "common/error.h"
#include "common/memory.h"
#include "common/sized.h"
#include "heap/object.h"

#include <stdlib.h>

_Static_assert(sizeof(wm_lists_ref) <= WM_LISTS_REF_BYTES,
               "other languages take it as a struct of that size");

enum { MOST_LISTS = INT32_MAX - 1 /* so that an int counts the offsets */, ALIGNMENT = 256 };

static wm_status check_arguments(const char *call, int version, const wm_heap *heap,
                                 size_t list_count, size_t item_bytes) {
    if (version != WM_VERSION)
        return wmi_fail(WM_ERROR_VERSION,
                        "%s: libworkmem_lists is of version %d, and libworkmem of %d: link the two "
                        "from one install",
                        call, version, WM_VERSION);
    if (!heap)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: heap is NULL", call);
    if (list_count > MOST_LISTS)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: list_count is %s, and the limit is %s", call,
                        wmi_count(list_count).text, wmi_count(MOST_LISTS).text);
    if (item_bytes == 0 || item_bytes > WMI_LARGEST_ITEM_BYTES)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: item_bytes is %s, and must be from 1 to %s", call,
                        wmi_count(item_bytes).text, wmi_count(WMI_LARGEST_ITEM_BYTES).text);
    return WM_OK;
}

static wm_status allocate(const char *call, const wm_lists *lists, void **memory, size_t bytes) {
    const wm_status status = wmi_cuda(call, "allocating device memory", cudaMalloc(memory, bytes));
    if (status == WM_OK)
        return WM_OK;
    *memory = NULL;
    return wmi_fail(status, "%s (%s, for %s lists)", wm_last_error(), wmi_bytes(bytes).text,
                    wmi_count(lists->ref.wmi_count).text);
}

static wm_status allocate_heads(const char *call, wm_lists *lists, wm_heap *heap) {
    wm_lists_ref *ref = &lists->ref;
    /* One more size, always zero, gives the scan its last offset. */
    const size_t bytes = ref->wmi_count * (sizeof(wmi_u64) + sizeof(wmi_u32)) + sizeof(wmi_u32);
    void *memory;
    WMI_TRY(allocate(call, lists, &memory, bytes));
    lists->heads = wmi_dependent_begin(heap, memory, bytes);
    if (!lists->heads) {
        cudaFree(memory);
        return wmi_host_is_full(call);
    }
    ref->wmi_links = memory;
    ref->wmi_sizes = (wmi_u32 *)(ref->wmi_links + ref->wmi_count);
    return wmi_clear_now(call, memory, bytes);
}

static wm_status set_up(const char *call, wm_lists *lists, wm_heap *heap) {
    wm_lists_ref *ref = &lists->ref;
    wmi_csr *scratch = &lists->scratch;
    WMI_TRY(wmi_cuda(call, "counting the SMs",
                     cudaDeviceGetAttribute(&lists->sm_count, cudaDevAttrMultiProcessorCount,
                                            lists->context.device)));
    WMI_TRY(wmi_cuda(call, "loading the lists' kernels", lists->kernels->scan(ref, scratch, NULL)));
    WMI_TRY(wmi_cuda(call, "creating an event",
                     cudaEventCreateWithFlags(&lists->scanned, cudaEventDisableTiming)));

    const size_t usual_at = WMI_LISTS_FAULT_KINDS * sizeof(wmi_lists_fault);
    const size_t total_at = usual_at + sizeof(wmi_u64);
    const size_t scan_at = wmi_align(total_at + sizeof *scratch->total, ALIGNMENT);
    const size_t inline_at = wmi_align(scan_at + scratch->scan_bytes, ALIGNMENT);
    const size_t stride = wmi_inline_stride((wmi_u32)wmi_lists_item_bytes(lists));
    WMI_TRY(allocate(call, lists, &lists->allocation, inline_at + ref->wmi_count * stride));
    char *const memory = lists->allocation;
    ref->wmi_faults = lists->allocation;
    ref->wmi_usual_size = (wmi_u32 *)(memory + usual_at);
    scratch->total = (wmi_u64 *)(memory + total_at);
    scratch->scan_scratch = memory + scan_at;
    ref->wmi_inline = memory + inline_at;
    WMI_TRY(wmi_clear_now(call, memory, total_at));
    return allocate_heads(call, lists, heap);
}

/* Without their context, the lists' device memory is gone already. */
static cudaError_t tear_down(wm_lists *lists, bool context_exists) {
    const cudaError_t errors[] = {
        lists->heads ? wmi_dependent_end(lists->heads, context_exists) : cudaSuccess,
        context_exists ? cudaFree(lists->allocation) : cudaSuccess,
        context_exists && lists->scanned ? cudaEventDestroy(lists->scanned) : cudaSuccess};
    pthread_mutex_destroy(&lists->mutex);
    free(lists);
    return errors[0] != cudaSuccess ? errors[0] : errors[1] != cudaSuccess ? errors[1] : errors[2];
}

wm_status wmi_lists_create(int version, const wmi_lists_kernels *kernels, wm_lists **lists,
                           wm_heap *heap, size_t list_count, size_t item_bytes,
                           const wm_lists_options *options) {
    const char *call = "wm_lists_create";
    if (!lists)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: the place for the result is NULL", call);
    *lists = NULL;
    wm_lists_options chosen;
    WMI_TRY(wmi_read_options(call, &chosen, sizeof chosen, options));
    WMI_TRY(check_arguments(call, version, heap, list_count, item_bytes));

    wmi_context_scope scope;
    WMI_TRY(wmi_context_enter(call, &heap->context, &scope));
    wm_status status;
    wm_lists *made = calloc(1, sizeof *made);
    if (made) {
        made->context = heap->context;
        made->kernels = kernels;
        made->ref.wmi_count = (wmi_u32)list_count;
        made->ref.wmi_format = wmi_lists_format(wmi_heap_is_checked(heap), (wmi_u32)item_bytes);
        pthread_mutex_init(&made->mutex, NULL);
        status = set_up(call, made, heap);
        if (status == WM_OK)
            *lists = made;
        else
            wmi_succeeds(tear_down(made, true));
    } else {
        status = wmi_host_is_full(call);
    }
    wmi_context_leave(&scope);
    return status;
}

wm_lists_ref wm_lists_get_ref(const wm_lists *lists) {
    const wm_heap *heap = lists ? wmi_dependent_heap(lists->heads) : NULL;
    if (!heap)
        return (wm_lists_ref){0};
    wm_lists_ref ref = lists->ref;
    ref.wmi_heap = wm_heap_get_ref(heap);
    return ref;
}

static cudaError_t clear(const wm_lists *lists, cudaStream_t stream) {
    const wm_lists_ref ref = wm_lists_get_ref(lists);
    if (ref.wmi_count == 0)
        return cudaSuccess;
    return ref.wmi_format & WMI_FORMAT_CHECKED ? lists->kernels->clear_checked(&ref, stream)
                                               : lists->kernels->clear(&ref, stream);
}

/* On a stream of its own, as the legacy stream would invalidate the caller's captures. */
static wm_status clear_when_idle(const char *call, const wm_lists *lists) {
    WMI_TRY(wmi_wait_for_device(call));
    cudaStream_t stream;
    WMI_TRY(wmi_cuda(call, "creating a stream",
                     cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)));
    cudaError_t error = clear(lists, stream);
    if (error == cudaSuccess)
        error = cudaStreamSynchronize(stream);
    const cudaError_t destroyed = cudaStreamDestroy(stream);
    return wmi_cuda(call, "freeing the lists' items", error != cudaSuccess ? error : destroyed);
}

wm_status wm_lists_destroy(wm_lists *lists) {
    if (!lists)
        return WM_OK;
    wmi_context_scope scope;
    const wm_status entered = wmi_context_push(__func__, &lists->context, &scope);
    if (entered != WM_OK) {
        tear_down(lists, false);
        return entered;
    }
    const wm_status cleared = clear_when_idle(__func__, lists);
    const wm_status freed = wmi_cuda(__func__, "freeing the lists", tear_down(lists, true));
    wmi_context_leave(&scope);
    return freed != WM_OK ? freed : cleared;
}

wm_status wmi_lists_enter(const char *call, const wm_lists *lists, wmi_context_scope *scope) {
    if (!lists)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: lists is NULL", call);
    if (!wmi_dependent_heap(lists->heads))
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "%s: the lists' heap has been destroyed, and their items with it", call);
    return wmi_context_enter(call, &lists->context, scope);
}

wm_status wmi_lists_read(const char *call, void *host, const void *device, size_t bytes,
                         cudaStream_t stream) {
    WMI_TRY(wmi_refuse_capture(call, stream));
    /* First, so that a failed wait leaves no copy under way into `host`. */
    WMI_TRY(wmi_cuda(call, "waiting for the stream", cudaStreamSynchronize(stream)));
    WMI_TRY(wmi_cuda(call, "copying from the device",
                     cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, stream)));
    return wmi_cuda(call, "waiting for the copy", cudaStreamSynchronize(stream));
}

wm_status wm_lists_reset(wm_lists *lists, cudaStream_t stream) {
    wmi_context_scope scope;
    WMI_TRY(wmi_lists_enter(__func__, lists, &scope));
    const wm_status status = wmi_cuda(__func__, "emptying the lists", clear(lists, stream));
    wmi_context_leave(&scope);
    return status;
}
