/* Allocating a thread's first segment before it is needed.
 *
 * The lanes of a warp fill their lists at different turns of the caller's loop, and the warp waits
 * for each lane's malloc in turn. But they begin and end their writers together. So a writer of an
 * empty list begins with a segment for the usual size, which earlier writers have learnt, and ends
 * by giving back what its list did not need. A wrong guess costs only time. */
#ifndef WORKMEM_DETAIL_LISTS_PRESIZE_CUH
#define WORKMEM_DETAIL_LISTS_PRESIZE_CUH

#include "segment.cuh"

/* Beyond this a guess would hold much memory, to save few allocations for each item. */
enum { WMI_LARGEST_USUAL_BYTES = 2048 };

/* A segment to follow the inline items of an empty list, whose link is `link`; or that link. */
WMI_DEVICE wmi_u64 wmi_presize(const wm_lists_ref &lists, wmi_u64 link, wmi_u32 usual,
                               wmi_u32 item_bytes, wmi_site at) {
    if (usual <= wmi_inline_items(item_bytes)) /* most would be freed unused, which costs more */
        return link;
    const wmi_u32 expected = usual + usual / 4 + min(usual / 2, 4u);
    const wmi_u64 segment = wmi_add_segment<true>(lists, link, expected, item_bytes, at);
    return segment ? segment : link;
}

/* One list in 512 moves the guess a step towards its size, so that it settles at the median. No
 * more, as every warp reads that word. Any value is correct, so updates may be lost. */
WMI_DEVICE void wmi_learn_size(const wm_lists_ref &lists, wmi_u32 list, wmi_u32 size,
                               wmi_u32 item_bytes) {
    if ((list ^ list / 512) % 512 != 0)
        return;
    const wmi_u32 usual = wmi_load(lists.wmi_usual_size), step = usual / 32 + 1;
    if (size != usual)
        wmi_store(lists.wmi_usual_size,
                  size < usual ? usual - step
                               : min(usual + step, WMI_LARGEST_USUAL_BYTES / item_bytes));
}

/* Whether a list whose only segment ends at `end` would take more than twice its items' bytes and
 * 64, were the heap to round by an eighth, and the segment that it would grow by is smaller. */
WMI_DEVICE bool wmi_is_oversized(wmi_u32 size, wmi_u32 end, wmi_u32 item_bytes) {
    const wmi_u32 inline_items = wmi_inline_items(item_bytes);
    const wmi_u64 bytes = WMI_SEGMENT_HEADER_BYTES + (wmi_u64)(end - inline_items) * item_bytes;
    return bytes + bytes / 8 + 15 > 2ull * size * item_bytes &&
           wmi_next_capacity(inline_items, size, item_bytes) < end;
}

/* Ends what wmi_presize began, for a list that has `size` items, all stored. `link` is the
 * writer's, and the list's own only if items have gone into it. */
WMI_DEVICE void wmi_trim_presized(const wm_lists_ref &lists, wmi_u32 list, wmi_u64 link,
                                  wmi_u32 size, wmi_u32 item_bytes, wmi_site at) {
    const wmi_u32 inline_items = wmi_inline_items(item_bytes);
    if (!wmi_link_end(link) || wmi_link_first(link) != inline_items)
        return;
    char *const base = lists.wmi_heap.base;
    bool unused = size <= inline_items;
    if (!unused && wmi_is_oversized(size, wmi_link_end(link), item_bytes)) {
        const wmi_u64 fitted =
            wmi_add_segment<true>(lists, link & WMI_LINK_OWNED, size, item_bytes, at);
        if (fitted) {
            /* Both allocations are a whole number of 16 bytes. */
            const uint4 *from = (const uint4 *)(base + wmi_link_offset(link));
            uint4 *to = (uint4 *)(base + wmi_link_offset(fitted));
            for (wmi_u32 i = 0; 16 * i < (size - inline_items) * item_bytes; i++)
                to[i] = from[i];
            lists.wmi_links[list] = fitted;
            unused = true;
        }
    }
    if (unused)
        wm_free(lists.wmi_heap, wmi_segment_header(base, link), at);
}

#endif
