/* Appending to a list that one thread or warp owns, which needs no atomic and no fence. */
#ifndef WORKMEM_DETAIL_LISTS_OWNER_CUH
#define WORKMEM_DETAIL_LISTS_OWNER_CUH

#include "presize.cuh"

/* The list of a writer that could not have its own, and refuses every item. */
#define WMI_NO_LIST 0xffffffffu

/* Returns `list`, or WMI_NO_LIST. wmi_disown_list undoes it. */
WMI_DEVICE wmi_u32 wmi_own_list(const wm_lists_ref &lists, size_t list, wmi_u32 item_bytes,
                                wmi_site at) {
    if (!wmi_list_is_usable(lists, list, item_bytes, at))
        return WMI_NO_LIST;
    if (WMI_LISTS_CHECKED) {
        if (atomicOr(lists.wmi_links + list, WMI_LINK_OWNED) & WMI_LINK_OWNED) {
            wmi_record_lists_fault(lists.wmi_faults, WMI_LISTS_HAS_WRITER, 1, list, 0, at);
            return WMI_NO_LIST;
        }
        wmi_acquire(); /* released in wmi_disown_list */
    }
    return (wmi_u32)list;
}

WMI_DEVICE void wmi_disown_list(const wm_lists_ref &lists, wmi_u32 list) {
    if (WMI_LISTS_CHECKED && list != WMI_NO_LIST) {
        wmi_release(); /* acquired in wmi_own_list */
        atomicAnd(lists.wmi_links + list, ~WMI_LINK_OWNED);
    }
}

/* Makes room for `needed` items in a list that has less, if the heap allows. Returns its link.
 *
 * It runs inside the user's loop, where every value that outlives the malloc adds to the kernel's
 * registers. So it reads the link again, and its callers rebuild their state from the result. */
WMI_DEVICE wmi_u64 wmi_grow_owned(const wm_lists_ref &lists, wmi_u32 list, wmi_u64 link,
                                  wmi_u32 needed, wmi_u32 item_bytes, wmi_site at) {
    char *header = wmi_allocate_segment(lists, link, needed, item_bytes, at);
    list = wmi_opaque(list);
    link = lists.wmi_links[list];
    if (header)
        return lists.wmi_links[list] = wmi_link_segment(lists, header, link, needed, item_bytes);
    const wmi_u32 capacity = wmi_list_capacity(link, item_bytes);
    wmi_record_refusal(lists, list, capacity, needed - capacity, at);
    return link;
}

/* A thread's place in its list. Items of 1, 2, 4 or 8 bytes are gathered in registers and stored 16
 * bytes at a time: the lanes of a warp write to 32 lists, so that no store coalesces. */
template <class T>
struct wmi_thread_cursor {
    static constexpr wmi_u32 item_bytes = wmi_item<T>::bytes;
    static constexpr wmi_u32 per_store = wmi_items_per_store(item_bytes);

    wmi_u32 list, size = 0, capacity = 0;
    wmi_u64 link = 0; /* may name a segment from wmi_presize that has no item yet */
    bool was_empty = false;
    T *next = nullptr; /* where the next store goes */
    uint4 held = {};   /* ends with the size % per_store items that are not stored yet */

    __device__ __forceinline__ wmi_thread_cursor(const wm_lists_ref &lists, size_t number,
                                                 wmi_site at)
        : list(wmi_own_list(lists, number, item_bytes, at)) {
        if (list == WMI_NO_LIST)
            return;
        const wmi_u32 usual = wmi_load(lists.wmi_usual_size);
        size = lists.wmi_sizes[list];
        const wmi_u64 stored = lists.wmi_links[list];
        was_empty = size == 0;
        link = was_empty ? wmi_presize(lists, stored, usual, item_bytes, at) : stored;
        seek(lists, was_empty ? 0 : link);
        WMI_NO_UNROLL
        for (wmi_u32 i = 0; i < size % per_store; i++)
            hold(next + i);
    }

    __device__ __forceinline__ void seek(const wm_lists_ref &lists, wmi_u64 to) {
        const wmi_segment segment = wmi_segment_of(lists, wmi_opaque(list), to, item_bytes);
        next = wmi_item_in<T>(segment, size - size % per_store);
        capacity = segment.end;
    }

    __device__ __forceinline__ static uint4 shifted(uint4 words, wmi_u64 bits) {
        if constexpr (item_bytes == 8)
            return make_uint4(words.z, words.w, (wmi_u32)bits, (wmi_u32)(bits >> 32));
        if constexpr (item_bytes == 4)
            return make_uint4(words.y, words.z, words.w, (wmi_u32)bits);
        return make_uint4(__funnelshift_r(words.x, words.y, 8 * item_bytes),
                          __funnelshift_r(words.y, words.z, 8 * item_bytes),
                          __funnelshift_r(words.z, words.w, 8 * item_bytes),
                          __funnelshift_r(words.w, (wmi_u32)bits, 8 * item_bytes));
    }

    __device__ __forceinline__ void hold([[maybe_unused]] const T *item) {
        if constexpr (per_store > 1) {
            wmi_u64 bits = 0;
            memcpy(&bits, item, item_bytes);
            held = shifted(held, bits);
        }
    }

    __device__ __forceinline__ bool push(const wm_lists_ref &lists, const T &item, wmi_site at) {
        if (__builtin_expect(size == capacity, false)) {
            if (wmi_opaque(list) == WMI_NO_LIST)
                return false;
            if (wmi_link_end(link) > size)
                lists.wmi_links[list] = link;
            else
                link = wmi_grow_owned(lists, list, link, size + 1, item_bytes, at);
            held = {}; /* it holds no item now, and so need not outlive the malloc */
            seek(lists, link);
            if (size == capacity)
                return false;
        }
        size++;
        if constexpr (per_store == 1) {
            *next++ = item;
        } else {
            hold(&item);
            if (size % per_store == 0) {
                *(uint4 *)next = held;
                next += per_store;
            }
        }
        return true;
    }

    __device__ __forceinline__ void flush(const wm_lists_ref &lists) const {
        if (list == WMI_NO_LIST)
            return;
        if (size % per_store) {
            uint4 words = held;
            WMI_NO_UNROLL
            for (wmi_u32 i = size; i % per_store; i++)
                words = shifted(words, 0);
            *(uint4 *)next = words;
        }
        lists.wmi_sizes[list] = size;
    }

    __device__ __forceinline__ void finish(const wm_lists_ref &lists, wmi_site at) const {
        flush(lists);
        if (was_empty) {
            wmi_learn_size(lists, list, size, item_bytes);
            wmi_trim_presized(lists, list, link, size, item_bytes, at);
        }
        wmi_disown_list(lists, list);
    }
};

/* The lanes of the warp that exist and have not exited, all of which call it. */
WMI_DEVICE wmi_u32 wmi_writer_lanes(void) {
    return __ballot_sync(~0u, true);
}

/* wmi_own_list for a warp, whose lanes must name one list. wmi_disown_list by one lane
 * undoes it. */
WMI_DEVICE wmi_u32 wmi_own_list_as_warp(const wm_lists_ref &lists, size_t list, wmi_u32 item_bytes,
                                        wmi_site at) {
    const wmi_u32 lanes = wmi_writer_lanes();
    const wmi_u64 named = (wmi_u64)lists.wmi_sizes + list * sizeof(wmi_u32);
    if (__builtin_expect(__match_any_sync(lanes, named) != lanes, false)) {
        if (wmi_rank_in(lanes) == 0)
            wmi_record_lists_fault(lists.wmi_faults, WMI_LISTS_LANES_DISAGREE, 1, list, 0, at);
        return WMI_NO_LIST;
    }
    if (!WMI_LISTS_CHECKED)
        return wmi_own_list(lists, list, item_bytes, at);
    const wmi_u32 owned = wmi_rank_in(lanes) == 0 ? wmi_own_list(lists, list, item_bytes, at) : 0;
    __syncwarp(); /* extends that lane's acquire */
    return __shfl_sync(~0u, owned, (int)wmi_lowest_bit(lanes));
}

/* A warp's place in its list, the same in every lane. Items wait in the caller's staging array, so
 * that a list which fits there costs one allocation, of its own size. */
template <class T>
struct wmi_warp_cursor {
    static constexpr wmi_u32 item_bytes = wmi_item<T>::bytes;

    T *staging, *next; /* staging + staged, which ptxas would recompute at every push */
    wmi_u32 room, staged = 0;
    wmi_u32 list, size = 0;
    wmi_u64 link = 0;
    bool complete = true; /* no item has been refused */

    __device__ __forceinline__ wmi_warp_cursor(const wm_lists_ref &lists, size_t number, T *array,
                                               wmi_u32 length, wmi_site at)
        : staging(array), next(array), room(length),
          list(wmi_own_list_as_warp(lists, number, item_bytes, at)) {
        if (list != WMI_NO_LIST) {
            size = lists.wmi_sizes[list];
            link = lists.wmi_links[list];
        }
    }

    __device__ __forceinline__ static bool leads() {
        return wmi_rank_in(wmi_writer_lanes()) == 0;
    }

    __device__ __forceinline__ void push_if(const wm_lists_ref &lists, bool wanted, const T &item,
                                            wmi_site at) {
        const wmi_u32 pushing = __ballot_sync(~0u, wanted);
        if (wanted)
            next[wmi_rank_in(pushing)] = item;
        next += wmi_bit_count(pushing);
        staged += wmi_bit_count(pushing);
        if (__builtin_expect(staged > room - 32, false))
            flush(lists, at);
    }

    /* Moves the staged items to the list: all, or as many as it already has room for. */
    __device__ __forceinline__ void flush(const wm_lists_ref &lists, wmi_site at) {
        const wmi_u32 needed = size + staged, start = size;
        staged = 0;
        next = staging;
        if (wmi_opaque(list) == WMI_NO_LIST) {
            complete = false;
            return;
        }
        __syncwarp(); /* the staged items; and every lane has read the size and the link */
        const wmi_segment last = wmi_segment_of(lists, list, link, item_bytes);
        size = min(needed, last.end);
        copy(wmi_item_in<T>(last, start), staging, size - start);
        if (size < needed) {
            const wmi_u64 mine =
                leads() ? wmi_grow_owned(lists, list, link, needed, item_bytes, at) : 0;
            __syncwarp(); /* extends the leader's acquire in wm_malloc */
            link = __shfl_sync(~0u, mine, (int)wmi_lowest_bit(wmi_writer_lanes()));
            complete &= wmi_link_end(link) >= needed;
            if (wmi_link_end(link) >= needed) {
                copy((T *)(lists.wmi_heap.base + wmi_link_offset(link)), staging + (size - start),
                     needed - size);
                size = needed;
            }
        }
        if (leads())
            lists.wmi_sizes[list] = size;
        __syncwarp(); /* before the staging array is reused, or the list is read */
    }

    __device__ __forceinline__ static void copy(T *to, const T *from, wmi_u32 count) {
        const wmi_u32 lanes = wmi_writer_lanes();
        WMI_NO_UNROLL
        for (wmi_u32 i = wmi_rank_in(lanes); i < count; i += wmi_bit_count(lanes))
            to[i] = from[i];
    }
};

#endif
