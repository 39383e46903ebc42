/* Finding a list's items, and adding and freeing its segments. */
#ifndef WORKMEM_DETAIL_LISTS_SEGMENT_CUH
#define WORKMEM_DETAIL_LISTS_SEGMENT_CUH

#include "../../heap.cuh"
#include "faults.cuh"

/* Room for the items [first, end) of a list. */
struct wmi_segment {
    char *items;
    wmi_u32 first, end;
};

WMI_DEVICE char *wmi_inline_items_of(const wm_lists_ref &lists, wmi_u32 list, wmi_u32 item_bytes) {
    return lists.wmi_inline + (size_t)list * wmi_inline_stride(item_bytes);
}

/* How many items a list has room for, given its link. */
WMI_DEVICE wmi_u32 wmi_list_capacity(wmi_u64 link, wmi_u32 item_bytes) {
    return max(wmi_link_end(link), wmi_inline_items(item_bytes));
}

/* The segment that `link` names, or else the inline items. */
WMI_DEVICE wmi_segment wmi_segment_of(wmi_u64 link, char *heap_base, char *inline_items,
                                      wmi_u32 item_bytes) {
    return {wmi_link_end(link) ? heap_base + wmi_link_offset(link) : inline_items,
            wmi_link_first(link), wmi_list_capacity(link, item_bytes)};
}

WMI_DEVICE wmi_segment wmi_segment_of(const wm_lists_ref &lists, wmi_u32 list, wmi_u64 link,
                                      wmi_u32 item_bytes) {
    return wmi_segment_of(link, lists.wmi_heap.base, wmi_inline_items_of(lists, list, item_bytes),
                          item_bytes);
}

WMI_DEVICE wmi_u64 *wmi_segment_header(char *heap_base, wmi_u64 link) {
    return (wmi_u64 *)(heap_base + wmi_link_offset(link) - WMI_SEGMENT_HEADER_BYTES);
}

/* From `link` back to the one whose segment holds `index`. As segments grow geometrically, that is
 * under two steps for the average item, and none for an inline one. */
WMI_DEVICE wmi_u64 wmi_link_holding(char *heap_base, wmi_u64 link, wmi_u32 index,
                                    wmi_u32 item_bytes) {
    if (index < wmi_inline_items(item_bytes))
        return 0;
    while (index < wmi_link_first(link))
        link = *wmi_segment_header(heap_base, link);
    return link;
}

template <class T>
WMI_DEVICE T *wmi_item_in(wmi_segment segment, wmi_u32 index) {
    return (T *)segment.items + (index - segment.first);
}

/* The items in one 16-byte store, if it holds a whole number of them; else 1. */
WMI_BOTH constexpr wmi_u32 wmi_items_per_store(wmi_u32 item_bytes) {
    return 16 % item_bytes ? 1 : 16 / item_bytes;
}

WMI_DEVICE wmi_u32 wmi_bound_exponent(wmi_u32 bound) {
    return wmi_highest_bit(bound | 128) - 7;
}

WMI_DEVICE wmi_u32 wmi_encode_bound(wmi_u32 bound) {
    const wmi_u32 exponent = wmi_bound_exponent(bound);
    WMI_ASSERT(bound >> exponent << exponent == bound);
    return exponent << 8 | bound >> exponent;
}

/* The capacity after `capacity`, for a list that needs room for `needed` items, which is more. It
 * fits a link, and is a whole number of stores. Growth by 3/4 and 48 bytes is the most that leaves
 * room, within twice the items' bytes, for headers and the heap's rounding by an eighth. */
WMI_DEVICE wmi_u32 wmi_next_capacity(wmi_u32 capacity, wmi_u32 needed, wmi_u32 item_bytes) {
    const wmi_u32 grown = capacity + capacity / 2 + capacity / 4 + wmi_inline_items(item_bytes);
    const wmi_u32 most = max(min(grown, WMI_LONGEST_LIST), needed);
    const wmi_u32 unit = max(1u << wmi_bound_exponent(most), wmi_items_per_store(item_bytes));
    const wmi_u32 rounded_down = most & (0 - unit);
    return rounded_down < needed ? rounded_down + unit : rounded_down;
}

/* Memory for the segment after `link`, so that the list has room for `needed` items; or NULL. A
 * failure is not recorded in the heap if it is `Optional`. */
template <bool Optional = false>
WMI_DEVICE char *wmi_allocate_segment(const wm_lists_ref &lists, wmi_u64 link, wmi_u32 needed,
                                      wmi_u32 item_bytes, wmi_site at) {
    const wm_heap_ref &heap = lists.wmi_heap;
    const wmi_u32 first = wmi_list_capacity(link, item_bytes);
    WMI_ASSERT(needed > first);
    if (needed > WMI_LONGEST_LIST || (Optional && !wmi_layout_matches(heap)))
        return nullptr;
    const wmi_u32 items = wmi_next_capacity(first, needed, item_bytes) - first;
    const size_t bytes = WMI_SEGMENT_HEADER_BYTES + ((size_t)items * item_bytes + 15) / 16 * 16;
    return (char *)(Optional ? wmi_new_allocation(heap, bytes, 16, at)
                             : wm_malloc(heap, bytes, at));
}

/* Makes that memory the segment after `link`. Returns its link, for the caller to store. */
WMI_DEVICE wmi_u64 wmi_link_segment(const wm_lists_ref &lists, char *header, wmi_u64 link,
                                    wmi_u32 needed, wmi_u32 item_bytes) {
    const wmi_u32 first = wmi_list_capacity(link, item_bytes);
    const wmi_u32 end = wmi_next_capacity(first, needed, item_bytes);
    /* With the padding: a sector that is only partly written costs a read of DRAM. */
    *(uint4 *)header = make_uint4((wmi_u32)link, (wmi_u32)(link >> 32), 0, 0);
    const wmi_u64 offset = (wmi_u64)(header + WMI_SEGMENT_HEADER_BYTES - lists.wmi_heap.base);
    return (WMI_LISTS_CHECKED ? link & WMI_LINK_OWNED : 0) | offset << (WMI_LINK_OFFSET_SHIFT - 4) |
           wmi_encode_bound(first) << WMI_LINK_FIRST_SHIFT | wmi_encode_bound(end);
}

/* Both of those. Returns the new link, or 0. */
template <bool Optional = false>
WMI_DEVICE wmi_u64 wmi_add_segment(const wm_lists_ref &lists, wmi_u64 link, wmi_u32 needed,
                                   wmi_u32 item_bytes, wmi_site at) {
    char *header = wmi_allocate_segment<Optional>(lists, link, needed, item_bytes, at);
    return header ? wmi_link_segment(lists, header, link, needed, item_bytes) : 0;
}

WMI_DEVICE void wmi_clear_list(const wm_lists_ref &lists, wmi_u32 list, wmi_site at) {
    wmi_u64 link = lists.wmi_links[list];
    lists.wmi_sizes[list] = 0;
    lists.wmi_links[list] = 0;
    while (wmi_link_end(link)) {
        wmi_u64 *header = wmi_segment_header(lists.wmi_heap.base, link);
        link = *header;
        wm_free(lists.wmi_heap, header, at);
    }
}

#endif
