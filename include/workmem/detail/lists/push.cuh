/* Appending to a list that other threads append to.
 *
 * A push adds one to the list's size, which gives it a rank: its item's index. If the rank is below
 * the capacity, it stores the item. The one push whose rank equals the capacity adds a segment, and
 * those with higher ranks wait for the link.
 *
 * If the heap has no room, that push sets WMI_LIST_REFUSING in the size. Every push whose rank is
 * past the capacity, or came with the flag, then subtracts its one again, and the last clears the
 * flag. The flag cannot be missed, as it stays while any of them holds a rank, and the list does
 * not grow meanwhile. So accepted items have no gaps, the size is exact once all calls have
 * returned, and a later push tries the heap afresh. */
#ifndef WORKMEM_DETAIL_LISTS_PUSH_CUH
#define WORKMEM_DETAIL_LISTS_PUSH_CUH

#include "../common/back_off.cuh"
#include "segment.cuh"

struct wmi_push {
    wmi_u32 list;
    wmi_u32 rank; /* with WMI_LIST_REFUSING once the push is refused */
    wmi_u64 link; /* the newest that it has seen */
};

WMI_DEVICE bool wmi_is_refused(wmi_push push) {
    return (push.rank & WMI_LIST_REFUSING) != 0;
}

WMI_DEVICE bool wmi_lacks_room(wmi_push push, wmi_u32 item_bytes) {
    return !wmi_is_refused(push) && push.rank >= wmi_list_capacity(push.link, item_bytes);
}

/* Adds a segment if it falls to this push. Its link is then the newest, however long ago it was
 * read, since no other push can add the next. */
WMI_DEVICE void wmi_grow_if_first(const wm_lists_ref &lists, wmi_push &push, wmi_u32 needed,
                                  wmi_u32 item_bytes, wmi_site at) {
    if (push.rank != wmi_list_capacity(push.link, item_bytes))
        return;
    const wmi_u64 link = wmi_add_segment(lists, push.link, needed, item_bytes, at);
    wmi_release(); /* acquired by each wmi_load_acquire of the link or the size in this file */
    if (link) {
        wmi_store(lists.wmi_links + push.list, link);
        push.link = link;
    } else {
        wmi_red_or(lists.wmi_sizes + push.list, WMI_LIST_REFUSING);
        push.rank |= WMI_LIST_REFUSING;
    }
}

/* All of `warp` call it. It ends, since the lowest rank without room belongs to a push that has
 * begun, and which adds a segment or sets the flag at its next turn, waiting for no other push. */
WMI_DEVICE void wmi_wait_for_room(const wm_lists_ref &lists, wmi_push &push, wmi_u32 warp,
                                  wmi_u32 item_bytes, wmi_site at) {
    wmi_u32 sleep = 512;
    do {
        wmi_back_off(sleep);
        if (wmi_lacks_room(push, item_bytes)) {
            /* In this order, as the flag may concern a segment after the one that we await. Both
             * were released in wmi_grow_if_first. */
            const wmi_u32 size = wmi_load_acquire(lists.wmi_sizes + push.list);
            push.link = wmi_load_acquire(lists.wmi_links + push.list);
            if (wmi_lacks_room(push, item_bytes))
                push.rank |= size & WMI_LIST_REFUSING;
            /* Room for all who wait, so that a burst takes few segments. */
            wmi_grow_if_first(lists, push, max(min(size, WMI_LONGEST_LIST), push.rank + 1),
                              item_bytes, at);
        }
    } while (__any_sync(warp, wmi_lacks_room(push, item_bytes)));
}

WMI_DEVICE void wmi_give_rank_back(const wm_lists_ref &lists, wmi_u32 list, wmi_u32 item_bytes,
                                   wmi_site at) {
    wmi_u32 *size = lists.wmi_sizes + list;
    wmi_acquire(); /* of the link, released with the flag in wmi_grow_if_first */
    const wmi_u32 capacity = wmi_list_capacity(wmi_load(lists.wmi_links + list), item_bytes);
    const wmi_u32 lanes = wmi_lanes_here_with((wmi_u64)size), count = wmi_bit_count(lanes);
    const wmi_u32 drained = capacity | WMI_LIST_REFUSING;
    if (wmi_rank_in(lanes) == 0 && atomicSub(size, count) - count == drained)
        atomicCAS(size, drained, capacity); /* fails if another push came, which then does this */
    wmi_record_refusal(lists, list, capacity, 1, at);
}

/* The place for a new item, or NULL. Lanes that push to one list take their ranks with one add. A
 * push passes through no loop with an atomic in it unless it has to wait for another warp. */
template <class T>
WMI_DEVICE T *wmi_take_place(const wm_lists_ref &lists, wmi_u32 list, wmi_site at) {
    constexpr wmi_u32 item_bytes = sizeof(T);
    wmi_u32 *size = lists.wmi_sizes + list;
    const wmi_u32 warp = wmi_active_lanes();
    const wmi_u32 group = __match_any_sync(warp, (wmi_u64)size);
    wmi_u32 first = 0;
    if (wmi_rank_in(group) == 0)
        first = atomicAdd(size, wmi_bit_count(group));
    /* Read while the add is in flight. Released in wmi_grow_if_first. */
    const wmi_u64 link = wmi_load_acquire(lists.wmi_links + list);
    first = __shfl_sync(warp, first, (int)wmi_lowest_bit(group));
    wmi_push push = {list, first + wmi_rank_in(group), link};

    if (__any_sync(warp, wmi_lacks_room(push, item_bytes))) {
        const wmi_u32 needed = min(first + wmi_bit_count(group), WMI_LONGEST_LIST);
        wmi_grow_if_first(lists, push, max(needed, push.rank + 1), item_bytes, at);
        __syncwarp(warp);
        if (wmi_lacks_room(push, item_bytes))
            push.link = wmi_load_acquire(lists.wmi_links + list); /* as above */
        if (__any_sync(warp, wmi_lacks_room(push, item_bytes)))
            wmi_wait_for_room(lists, push, warp, item_bytes, at);
    }
    if (wmi_is_refused(push)) {
        wmi_give_rank_back(lists, list, item_bytes, at);
        return nullptr;
    }
    const wmi_u64 holder = wmi_link_holding(lists.wmi_heap.base, push.link, push.rank, item_bytes);
    return wmi_item_in<T>(wmi_segment_of(lists, list, holder, item_bytes), push.rank);
}

#endif
