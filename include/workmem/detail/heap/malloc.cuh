/* Allocation, a warp at a time. The lanes that want one class of one heap form a group, if that is
 * worth while; otherwise each is a group of one. A group's last lane, the leader, reserves slots
 * for all. The first lanes are served first, so the leader stays the same. Then each lane claims a
 * bit.
 *
 * Taking from a cache, the usual refill, a short wait for someone else's refill and the usual claim
 * have no loop (see retry.cuh). Every vote uses the mask of the lanes that entered together. A lock
 * is held across a vote only from the add that takes it to the refill, with no wait between. */
#ifndef WORKMEM_DETAIL_HEAP_MALLOC_CUH
#define WORKMEM_DETAIL_HEAP_MALLOC_CUH

#include "claim.cuh"
#include "refill.cuh"

WMI_DEVICE wmi_u32 wmi_class_of(const wm_heap_ref &heap, size_t bytes) {
    const size_t last = bytes ? bytes - 1 : 0;
    const wmi_u32 granule = (wmi_u32)last / 16, doublings = wmi_highest_bit(granule | 8) - 3;
    return last >> heap.page_shift < WMI_LARGEST_CLASS_PAGES
               ? doublings * 8 + (granule >> doublings)
               : heap.classes;
}

WMI_DEVICE wmi_u32 wmi_last_window(wmi_u32 entry) {
    return (wmi_entry_slots(entry) - 1) / WMI_WINDOW_SLOTS;
}

WMI_DEVICE char *wmi_slot_address(const wm_heap_ref &heap, wmi_u32 page, wmi_u32 size_class,
                                  wmi_u32 slot) {
    WMI_ASSERT(slot == 0 || (wmi_state_tag(heap.states[page]) == size_class + 1 &&
                             slot < wmi_slab_slots(heap.states[page])));
    return heap.base + ((size_t)page << heap.page_shift) + slot * wmi_class_bytes(size_class);
}

/* Splits off the lanes that their group's word serves, as a group of their own. Returns whether any
 * lane of `warp` is left. */
WMI_DEVICE bool wmi_split_served(wmi_u32 warp, wmi_request &request) {
    const wmi_u32 taken = wmi_cache_taken(request.word);
    const wmi_u32 reserved = wmi_cache_reserved(request.word);
    request.unserved = taken + wmi_rank_in(request.group) >= reserved;
    const wmi_u32 unserved = __ballot_sync(warp, request.unserved);
    request.group &= request.unserved ? unserved : ~unserved;
    if (request.unserved && taken < reserved)
        request.word += (wmi_u64)(reserved - taken) << WMI_TAKEN_SHIFT;
    return unserved != 0;
}

/* The same, for the word that each leader has now. */
WMI_DEVICE bool wmi_hand_out(wmi_u32 warp, wmi_request &request) {
    request.word = __shfl_sync(warp, request.word, (int)wmi_highest_bit(request.group));
    return wmi_split_served(warp, request);
}

WMI_DEVICE bool wmi_leads_unserved(const wmi_request &request) {
    return request.unserved && request.group >> wmi_lane() == 1;
}

/* The unserved groups go back to their caches. No lane of `warp` holds a lock. */
template <bool quick>
WMI_DEVICE bool wmi_take_again(const wm_heap_ref &heap, wmi_u32 warp, wmi_request &request) {
    const bool leads = wmi_leads_unserved(request);
    WMI_ASSERT(!leads || !wmi_holds_lock(request));
    if (leads && wmi_is_queued(request))
        wmi_wait_for_refill<quick>(heap, request);
    __syncwarp(warp); /* or one lane could take a lock, and then wait for another lane's wait */
    if (leads && !wmi_is_queued(request) && !wmi_borrows(heap, request))
        wmi_add_to_cache(heap, request, wmi_bit_count(request.group));
    return wmi_hand_out(warp, request);
}

/* Serves the lanes that their caches could not. */
WMI_DEVICE void wmi_serve_rest(const wm_heap_ref &heap, wmi_u32 warp, wmi_request &request,
                               size_t bytes, wmi_u32 alignment) {
    const bool failed = wmi_leads_unserved(request) && !wmi_refill_quickly(heap, request);
    if (!wmi_hand_out(warp, request) ||
        (!__any_sync(warp, failed) && !wmi_take_again<true>(heap, warp, request)))
        return;
    /* Each turn serves a lane, takes a step, or sees a rival's refill end. */
    do {
        if (wmi_leads_unserved(request))
            wmi_refill(heap, request, bytes, alignment);
    } while (wmi_hand_out(warp, request) && wmi_take_again<false>(heap, warp, request));
}

/* The slow path. Every lane has its group's word, and those that are `claimed` own the slot
 * that it names. */
WMI_DEVICE char *wmi_allocate_slowly(const wm_heap_ref &heap, wmi_u32 warp, wmi_request request,
                                     size_t bytes, wmi_u32 alignment) {
    if (wmi_split_served(warp, request))
        wmi_serve_rest(heap, warp, request, bytes, alignment);
    wmi_acquire(); /* released in wmi_fill_cache */
    __syncwarp(warp);

    const wmi_u32 page = wmi_cache_page(request.word), kind = wmi_grant_kind(request.word);
    const wmi_u32 taken = wmi_cache_is_open(request.word) ? wmi_cache_taken(request.word) : 0;
    wmi_u32 size_class = request.size_class, last_window = wmi_last_window(request.entry);
    if (kind == WMI_BORROWED) {
        const wmi_u64 state = wmi_load(heap.states + page);
        size_class = wmi_state_tag(state) - 1;
        last_window = (wmi_slab_slots(state) - 1) / WMI_WINDOW_SLOTS;
    }
    const bool dense = wmi_cache_is_dense(request.word);
    const wmi_u32 guess = dense ? taken : wmi_scattered_guess(taken, last_window);
    const wmi_u32 slot =
        wmi_claim_slot(heap, warp, request.group, kind <= WMI_BORROWED && !request.claimed, page,
                       guess + wmi_rank_in(request.group), dense, last_window);
    return kind == WMI_NO_GRANT ? nullptr : wmi_slot_address(heap, page, size_class, slot);
}

/* A leader's fast path: takes a slot for each of `lanes` lanes, and claims them as a row from
 * `slot` on. Returns a bit for each rank that is still without a slot. */
WMI_DEVICE wmi_u32 wmi_take_and_claim(const wm_heap_ref &heap, wmi_request &request, wmi_u32 lanes,
                                      wmi_u32 &slot) {
    wmi_add_to_cache(heap, request, lanes);
    const wmi_u32 page = wmi_cache_page(request.word);
    const bool dense = wmi_cache_is_dense(request.word);
    slot = wmi_cache_taken(request.word);
    if (slot + lanes > wmi_cache_reserved(request.word) || (!dense && lanes > 1))
        return ~0u;
    wmi_acquire(); /* released in wmi_fill_cache */
    if (!dense) {
        const wmi_u32 last_window = wmi_last_window(request.entry);
        slot =
            wmi_choose_slot(heap, page, wmi_scattered_guess(slot, last_window), last_window, true);
        if (slot == WMI_NO_SLOT_BIT)
            return ~0u;
    }
    const wmi_u32 missed = wmi_claim_row(heap, page, slot, lanes);
    wmi_acquire(); /* the slots' last contents; released in wmi_release_memory */
    request.word &= ~(1ull << WMI_DENSE_SHIFT); /* a lane that missed looks before it tries again */
    return missed;
}

/* The lanes of `warp` that want the same of the same heap. A group that needs several slabs splits,
 * so that they are opened side by side. */
WMI_DEVICE wmi_u32 wmi_group_for(const wm_heap_ref &heap, wmi_u32 warp, const wmi_request &request,
                                 wmi_u32 alignment) {
    /* The address of the class's entry tells heaps apart, and has its top byte to spare. */
    wmi_u32 group = __match_any_sync(warp, (wmi_u64)(heap.class_tables + request.size_class) |
                                               (wmi_u64)wmi_highest_bit(alignment) << 56);
    const wmi_u32 slot_count = wmi_entry_slots(request.entry);
    if (__any_sync(warp, wmi_bit_count(group) > slot_count))
        group &= __match_any_sync(warp, wmi_quotient(wmi_rank_in(group), slot_count));
    return group;
}

/* `bytes` is a multiple of `alignment` if that is above 16. Slots are then aligned too, up to a
 * page. Failure is the caller's to record. */
WMI_DEVICE char *wmi_allocate(const wm_heap_ref &heap, size_t bytes, wmi_u32 alignment) {
    const wmi_u32 warp = wmi_active_lanes();
    wmi_request request = {};
    request.size_class = wmi_class_of(heap, bytes);
    request.entry = wmi_class_entry(heap, request.size_class);
    wmi_u32 slot = 0, missed = 0;
    if (wmi_worth_grouping(warp, request.size_class, 33)) {
        request.group = wmi_group_for(heap, warp, request, alignment);
        const wmi_u32 leader = wmi_highest_bit(request.group), rank = wmi_rank_in(request.group);
        if (wmi_lane() == leader)
            missed = wmi_take_and_claim(heap, request, rank + 1, slot);
        __syncwarp(warp); /* extends the leader's acquire to its group */
        request.word = __shfl_sync(warp, request.word, (int)leader);
        missed = __shfl_sync(warp, missed, (int)leader) >> rank;
        slot = __shfl_sync(warp, slot, (int)leader) + rank;
    } else {
        request.group = 1u << wmi_lane();
        missed = wmi_take_and_claim(heap, request, 1, slot);
    }
    const wmi_u32 page = wmi_cache_page(request.word), slow = __ballot_sync(warp, missed & 1);
    if (slow == 0)
        return wmi_slot_address(heap, page, request.size_class, slot);

    request.claimed = !(missed & 1);
    request.group = request.claimed ? 1u << wmi_lane() : request.group & slow;
    if (request.claimed)
        request.word = wmi_cache_word(page, true, slot + 1, slot);
    return wmi_allocate_slowly(heap, warp, request, bytes, alignment);
}

#endif
