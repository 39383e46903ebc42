/* Counting the items, and the export to CSR: its arguments, and the order of its kernels. */
#include "lists.h"

#include "common/bounds.h"
#include "common/capture.h"
#include "common/error.h"
#include "common/sized.h"

/* Two scans that shared their scratch could hang, so each waits for the one before. */
static wm_status scan(const char *call, wm_lists *lists, wmi_csr *csr, bool captured,
                      cudaStream_t stream) {
    if (!captured)
        WMI_TRY(wmi_cuda(call, "waiting for an earlier export",
                         cudaStreamWaitEvent(stream, lists->scanned, 0)));
    WMI_TRY(wmi_cuda(call, "summing the sizes", lists->kernels->scan(&lists->ref, csr, stream)));
    return captured ? WM_OK
                    : wmi_cuda(call, "recording an event", cudaEventRecord(lists->scanned, stream));
}

static wm_status count_items(const char *call, wm_lists *lists, wmi_u64 *items,
                             cudaStream_t stream) {
    wmi_csr csr = lists->scratch;
    WMI_TRY(wmi_refuse_capture(call, stream));
    WMI_TRY(scan(call, lists, &csr, false, stream));
    return wmi_lists_read(call, items, csr.total, sizeof *items, stream);
}

wm_status wm_lists_get_stats(wm_lists *lists, wm_lists_stats *stats, cudaStream_t stream) {
    wmi_u64 items = 0;
    wmi_context_scope scope;
    WMI_TRY(wmi_lists_enter(__func__, lists, &scope));
    pthread_mutex_lock(&lists->mutex);
    const wm_status status = count_items(__func__, lists, &items, stream);
    pthread_mutex_unlock(&lists->mutex);
    wmi_context_leave(&scope);
    WMI_TRY(status);
    const wm_lists_stats ours = {.list_count = lists->ref.wmi_count,
                                 .item_bytes = wmi_lists_item_bytes(lists),
                                 .items = items};
    return wmi_write_results(__func__, stats, &ours, sizeof ours);
}

static wm_status check_output(const char *call, const char *name, const char *memory, size_t count,
                              size_t each) {
    if (count == 0)
        return WM_OK;
    if (!memory)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: %s is NULL", call, name);
    if (count > (UINTPTR_MAX - (uintptr_t)memory) / each)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: the size of %s overflows: %s times %zu B", call,
                        name, wmi_count(count).text, each);
    const char *const ends[] = {memory, memory + count * each - 1};
    for (size_t i = 0; i < 2; i++) {
        struct cudaPointerAttributes found;
        WMI_TRY(wmi_cuda(call, "looking up the output", cudaPointerGetAttributes(&found, ends[i])));
        if (found.type == cudaMemoryTypeUnregistered || found.devicePointer != ends[i])
            return wmi_fail(WM_ERROR_ARGUMENT,
                            "%s: the %s byte of %s (%s times %zu B at %p) is not memory that the "
                            "device can reach: take it from cudaMalloc",
                            call, i ? "last" : "first", name, wmi_count(count).text, each,
                            (const void *)memory);
    }
    return WM_OK;
}

static wm_status check_csr(const char *call, const wm_lists *lists, const wmi_csr *csr) {
    if (csr->offset_bytes != 4 && csr->offset_bytes != 8)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: offset_bytes is %zu, and must be 4 or 8", call,
                        csr->offset_bytes);
    if ((uintptr_t)csr->offsets % csr->offset_bytes)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: offsets, at %p, must be aligned to %zu bytes", call,
                        csr->offsets, csr->offset_bytes);
    WMI_TRY(check_output(call, "offsets", csr->offsets, lists->ref.wmi_count + (size_t)1,
                         csr->offset_bytes));
    return check_output(call, "values", csr->values, csr->capacity, wmi_lists_item_bytes(lists));
}

/* Fills in the default key. */
static wm_status check_sort(const char *call, wm_csr_options *options, size_t item_bytes) {
    if ((unsigned)options->sort > WM_SORT_FLOAT)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: options.sort is %d, which is no wm_sort", call,
                        (int)options->sort);
    if (options->sort == WM_SORT_NONE)
        return WM_OK;
    const size_t key = options->key_bytes ? options->key_bytes : item_bytes;
    if (key > wmi_least(item_bytes, 8) || (key & (key - 1)))
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "%s: the key is %zu B of an item's %zu: set options.key_bytes to the size "
                        "of the item's first member, which must be 1, 2, 4 or 8",
                        call, key, item_bytes);
    options->key_bytes = key;
    return WM_OK;
}

static wm_status check_sortable(const char *call, wmi_u64 items) {
    if (items <= INT32_MAX)
        return WM_OK;
    return wmi_fail(WM_ERROR_UNSUPPORTED, "%s: cannot sort %s items: the limit is %s", call,
                    wmi_count(items).text, wmi_count(INT32_MAX).text);
}

static wm_status export(const char *call, wm_lists *lists, wmi_csr *csr,
                        const wm_csr_options *options, cudaStream_t stream) {
    enum cudaStreamCaptureStatus capture;
    WMI_TRY(wmi_cuda(call, "querying the stream", cudaStreamIsCapturing(stream, &capture)));
    const bool captured = capture != cudaStreamCaptureStatusNone;
    const bool sorts = options->sort != WM_SORT_NONE;
    wmi_u64 most = csr->offset_bytes == 4 ? wmi_least(csr->capacity, INT32_MAX) : csr->capacity;
    if (sorts && captured)
        WMI_TRY(check_sortable(call, most));

    const wm_lists_ref ref = wm_lists_get_ref(lists);
    WMI_TRY(scan(call, lists, csr, captured, stream));
    WMI_TRY(wmi_cuda(call, "copying the items",
                     lists->kernels->gather(&ref, csr, lists->sm_count, stream)));
    if (sorts && !captured) {
        wmi_u64 items;
        WMI_TRY(wmi_lists_read(call, &items, csr->total, sizeof items, stream));
        most = wmi_least(most, items);
        WMI_TRY(check_sortable(call, most));
    }
    if (!sorts || most == 0)
        return WM_OK;
    const wm_status status =
        wmi_cuda(call, "sorting", lists->kernels->sort(&ref, csr, (wmi_u32)most, options, stream));
    return status == WM_OK
               ? WM_OK
               : wmi_fail(status, "%s (%s items)", wm_last_error(), wmi_count(most).text);
}

wm_status wm_lists_to_csr(wm_lists *lists, void *offsets, size_t offset_bytes, void *values,
                          size_t capacity, const wm_csr_options *options, cudaStream_t stream) {
    wm_csr_options chosen;
    WMI_TRY(wmi_read_options(__func__, &chosen, sizeof chosen, options));
    wmi_context_scope scope;
    WMI_TRY(wmi_lists_enter(__func__, lists, &scope));
    wmi_csr csr = lists->scratch;
    csr.offsets = offsets;
    csr.offset_bytes = offset_bytes;
    csr.values = values;
    csr.capacity = capacity;
    wm_status status = check_sort(__func__, &chosen, wmi_lists_item_bytes(lists));
    if (status == WM_OK)
        status = check_csr(__func__, lists, &csr);
    if (status == WM_OK) {
        pthread_mutex_lock(&lists->mutex);
        status = export(__func__, lists, &csr, &chosen, stream);
        pthread_mutex_unlock(&lists->mutex);
    }
    wmi_context_leave(&scope);
    return status;
}
