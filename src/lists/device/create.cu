/* The one entry point of libworkmem_lists. */
#undef WM_CHECKED /* which a parent project may define for all of its files */
#include "clear.cuh"

static cudaError_t clear_lists(const wm_lists_ref *lists, cudaStream_t stream) {
    return wmi_launch(wmi_clear_each_list, lists->wmi_count, stream, *lists);
}

wm_status wm_lists_create(wm_lists **lists, wm_heap *heap, size_t list_count, size_t item_bytes,
                          const wm_lists_options *options) {
    static const wmi_lists_kernels kernels = {clear_lists, wmi_clear_checked_lists, wmi_scan_sizes,
                                              wmi_gather_items, wmi_sort_lists};
    return wmi_lists_create(WM_VERSION, &kernels, lists, heap, list_count, item_bytes, options);
}
