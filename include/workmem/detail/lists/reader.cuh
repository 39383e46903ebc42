/* Reading a list by index. */
#ifndef WORKMEM_DETAIL_LISTS_READER_CUH
#define WORKMEM_DETAIL_LISTS_READER_CUH

#include "segment.cuh"

/* A list as it stood when this was made. It remembers the segment of the latest access, so a pass
 * over the list follows links only where it changes segment. */
template <class T>
struct wmi_list_items {
    static constexpr wmi_u32 item_bytes = wmi_item<T>::bytes;

    char *heap_base, *inline_items;
    wmi_u64 link;
    wmi_u32 size;
    mutable wmi_segment recent;
    wmi_lists_fault *faults; /* these three are for checked mode */
    const char *file;
    wmi_u32 line;

    __device__ __forceinline__ T &operator[](size_t index) const {
        if (WMI_LISTS_CHECKED && index >= size) {
            wmi_record_lists_fault(faults, WMI_LISTS_NO_SUCH_ITEM, 1, index, size,
                                   wmi_site(file, line));
            wmi_exit_thread();
        }
        const wmi_u32 i = (wmi_u32)index;
        if (i - recent.first >= recent.end - recent.first)
            recent = wmi_segment_of(wmi_link_holding(heap_base, link, i, item_bytes), heap_base,
                                    inline_items, item_bytes);
        return *wmi_item_in<T>(recent, i);
    }

    __device__ __forceinline__ wmi_list_items<const T> as_const() const {
        return {heap_base, inline_items, link, size, recent, faults, file, line};
    }
};

template <class T>
WMI_DEVICE wmi_list_items<T> wmi_read_list(const wm_lists_ref &lists, size_t list, wmi_site at) {
    constexpr wmi_u32 item_bytes = wmi_item<T>::bytes;
    wmi_list_items<T> items = {lists.wmi_heap.base, nullptr, 0,      0, {},
                               lists.wmi_faults,    at.file, at.line};
    if (wmi_list_is_usable(lists, list, item_bytes, at)) {
        items.inline_items = wmi_inline_items_of(lists, (wmi_u32)list, item_bytes);
        items.link = lists.wmi_links[list];
        items.size = lists.wmi_sizes[list];
    }
    return items;
}

#endif
