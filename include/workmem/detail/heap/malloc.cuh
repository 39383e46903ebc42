/* Allocation, a warp at a time. The lanes that want one class of one heap form a group, if that is
 * worth while; otherwise each is a group of one. A group's last lane, the leader, reserves slots
 * for all. The first lanes are served first, so the leader stays the same. Then each lane claims a
 * bit.
 *
 * Taking from a cache, the usual refill, a short wait for someone else's refill and the usual claim
 * have no retry loop (see retry.cuh). Every vote uses the mask of the lanes that entered together.
 * A lock is held across a vote only from the add that takes it to the refill, with no wait between.
 */
#ifndef WORKMEM_DETAIL_HEAP_MALLOC_CUH
#define WORKMEM_DETAIL_HEAP_MALLOC_CUH

#include "claim.cuh"
#include "refill.cuh"

/* The class of a request whose last byte is number `last`, if there is one that large. */
WMI_DEVICE wmi_u32 wmi_small_class_of(wmi_u32 last) {
    const wmi_u32 granule = last / 16, doublings = wmi_highest_bit(granule | 8) - 3;
    return doublings * 8 + (granule >> doublings);
}

WMI_DEVICE wmi_u32 wmi_class_of(const wm_heap_ref &heap, size_t bytes) {
    const size_t last = bytes ? bytes - 1 : 0;
    return last < heap.page_bytes * WMI_LARGEST_CLASS_PAGES ? wmi_small_class_of((wmi_u32)last)
                                                            : heap.classes;
}

WMI_DEVICE wmi_u32 wmi_last_window(wmi_u32 entry) {
    return (wmi_entry_slots(entry) - 1) / WMI_WINDOW_SLOTS;
}

WMI_DEVICE char *wmi_slot_address(const wm_heap_ref &heap, wmi_u32 page, wmi_u32 size_class,
                                  wmi_u32 slot) {
    WMI_ASSERT(wmi_state_tag(heap.states[page]) == WMI_RUN_TAG
                   ? slot == 0
                   : wmi_state_tag(heap.states[page]) == size_class + 1 &&
                         slot < wmi_slab_slots(heap.states[page]));
    return heap.base + (size_t)page * heap.page_bytes + (size_t)slot * wmi_class_bytes(size_class);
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
        wmi_add_to_cache(heap, request, wmi_bit_count(request.group),
                         wmi_own_shard(wmi_bit_count(request.group)));
    return wmi_hand_out(warp, request);
}

/* The slow path: serves the lanes that their caches could not. A leader that is queued tries one
 * other cache before it waits. */
WMI_DEVICE void wmi_serve_rest(const wm_heap_ref &heap, wmi_u32 warp, wmi_request &request,
                               size_t bytes, wmi_u32 alignment) {
    wmi_split_served(warp, request);
    const bool moves = wmi_leads_unserved(request) && wmi_is_queued(request);
    if (__any_sync(warp, moves)) {
        if (moves)
            wmi_add_to_cache(heap, request, wmi_bit_count(request.group), wmi_random());
        if (!wmi_hand_out(warp, request))
            return;
    }
    const bool failed = wmi_leads_unserved(request) && !wmi_refill_quickly(heap, request);
    if (!wmi_hand_out(warp, request) ||
        (!__any_sync(warp, failed) && !wmi_take_again<true>(heap, warp, request)))
        return;
    const wmi_u32 pages = wmi_pages_for(heap, bytes);
    /* Each turn serves a lane, takes a step, or sees a rival's refill end. */
    do {
        if (wmi_leads_unserved(request))
            wmi_refill(heap, request, pages, alignment);
    } while (wmi_hand_out(warp, request) && wmi_take_again<false>(heap, warp, request));
}

/* Turns a lane's grant into the word of a cache, and its class into that of the slab. Returns the
 * kind of grant that it was. */
WMI_DEVICE wmi_u32 wmi_unpack_grant(const wm_heap_ref &heap, wmi_request &request) {
    const wmi_u32 kind = wmi_grant_kind(request.word), page = wmi_cache_page(request.word);
    if (!wmi_cache_is_open(request.word))
        request.word = (wmi_u32)request.word;
    if (kind == WMI_BORROWED) {
        request.size_class = wmi_state_tag(wmi_load(heap.states + page)) - 1;
        request.entry = wmi_class_entry(heap, request.size_class);
    }
    return kind;
}

/* A leader's claim of slots for `lanes` lanes, as a row from `slot` on. It tries only what is
 * likely to work at once. Returns a bit for each rank that is still without a slot. */
WMI_DEVICE wmi_u32 wmi_claim_at_once(const wm_heap_ref &heap, const wmi_request &request,
                                     wmi_u32 lanes, wmi_u32 &slot) {
    const wmi_u32 page = wmi_cache_page(request.word);
    wmi_acquire(); /* released in wmi_fill_cache */
    if (!wmi_cache_is_dense(request.word)) {
        if (lanes > 1)
            return ~0u;
        const wmi_u32 last_window = wmi_last_window(request.entry);
        slot =
            wmi_choose_slot(heap, page, wmi_scattered_guess(slot, last_window), last_window, true);
        if (slot == WMI_NO_SLOT_BIT)
            return ~0u;
    }
    const wmi_u32 missed = wmi_claim_row(heap, page, slot, lanes);
    wmi_acquire(); /* the slots' last contents; released in wmi_release_memory */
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

/* The general path. If the lanes are not to be `grouped`, some may have `added` to their caches. */
WMI_DEVICE char *wmi_allocate_together(const wm_heap_ref &heap, wmi_u32 warp, bool grouped,
                                       bool added, wmi_request request, size_t bytes,
                                       wmi_u32 alignment) {
    /* Reserve. */
    wmi_u32 slot;
    if (grouped) {
        request.group = wmi_group_for(heap, warp, request, alignment);
        const wmi_u32 rank = wmi_rank_in(request.group);
        if (request.group >> wmi_lane() == 1)
            wmi_add_to_cache(heap, request, rank + 1, wmi_own_shard(rank + 1));
        request.word = __shfl_sync(warp, request.word, (int)wmi_highest_bit(request.group));
        slot = wmi_cache_taken(request.word) + rank;
    } else {
        request.group = 1u << wmi_lane();
        if (!added)
            wmi_add_to_cache(heap, request, 1, wmi_own_shard(1));
        slot = wmi_cache_taken(request.word);
    }
    wmi_u32 kind = WMI_OWN_SLOTS;
    if (__any_sync(warp, slot >= wmi_cache_reserved(request.word))) {
        wmi_serve_rest(heap, warp, request, bytes, alignment);
        wmi_acquire(); /* released in wmi_fill_cache, for groups that have lost their leader */
        __syncwarp(warp);
        kind = wmi_unpack_grant(heap, request);
        slot = wmi_cache_taken(request.word) + wmi_rank_in(request.group);
    }

    /* Claim. */
    const wmi_u32 page = wmi_cache_page(request.word), taken = wmi_cache_taken(request.word);
    const bool has_bit = kind <= WMI_BORROWED;
    wmi_u32 missed = 0;
    if (grouped) {
        const wmi_u32 leader = wmi_highest_bit(request.group), rank = slot - taken;
        slot = taken;
        if (has_bit && wmi_lane() == leader)
            missed = wmi_claim_at_once(heap, request, rank + 1, slot);
        __syncwarp(warp); /* extends the leader's acquires to its group */
        missed = __shfl_sync(warp, missed, (int)leader) >> rank;
        slot += rank; /* only a leader that is alone has changed it */
    } else if (has_bit) {
        missed = wmi_claim_at_once(heap, request, 1, slot);
    }
    if (__any_sync(warp, missed & 1)) {
        const wmi_u32 last_window = wmi_last_window(request.entry);
        const wmi_u32 guess = wmi_scattered_guess(taken, last_window) + wmi_rank_in(request.group);
        slot = wmi_claim_slot(heap, warp, request.group, missed & 1, page,
                              missed & 1 ? guess : slot, last_window);
    }

    if (kind == WMI_NO_GRANT)
        return nullptr;
    return wmi_slot_address(heap, page, request.size_class, slot);
}

/* A lane's claim on its own, of the slot that the cache's `word` names or else of one that it sees
 * vacant. WMI_NO_SLOT_BIT if rivals have both. */
WMI_DEVICE wmi_u32 wmi_claim_alone(const wm_heap_ref &heap, wmi_u32 entry, wmi_u64 word) {
    const wmi_u32 page = wmi_cache_page(word);
    wmi_u32 slot = wmi_cache_taken(word);
    wmi_acquire(); /* released in wmi_fill_cache */
    if (!wmi_cache_is_dense(word) || wmi_claim_row(heap, page, slot, 1)) {
        slot = wmi_any_vacant_slot(heap, page, slot, wmi_last_window(entry));
        if (slot == WMI_NO_SLOT_BIT || wmi_claim_row(heap, page, slot, 1))
            return WMI_NO_SLOT_BIT;
    }
    wmi_acquire(); /* the slot's last contents; released in wmi_release_memory */
    return slot;
}

/* `bytes` is a multiple of `alignment` if that is above 16. Slots are then aligned too, up to a
 * page. Failure is the caller's to record.
 *
 * A divergent loop calls for a lane or two at a time, and is bound by the count of instructions. So
 * when lanes are few and sizes small, each first tries on its own, with no vote. */
WMI_DEVICE char *wmi_allocate(const wm_heap_ref &heap, size_t bytes, wmi_u32 alignment) {
    wmi_request request = {};
    const bool adds = wmi_few_lanes_are_here() && bytes - 1 < heap.page_bytes / 16;
    if (adds) {
        const wmi_u32 size_class = wmi_small_class_of((wmi_u32)bytes - 1);
        const wmi_u32 entry = wmi_class_entry(heap, size_class);
        const wmi_u32 cache = wmi_choose_cache(heap, size_class, entry, wmi_own_shard(1));
        wmi_u64 word = atomicAdd(heap.caches + cache, 1ull << WMI_TAKEN_SHIFT);
        if (wmi_cache_taken(word) < wmi_cache_reserved(word)) {
            const wmi_u32 slot = wmi_claim_alone(heap, entry, word);
            if (slot != WMI_NO_SLOT_BIT) {
                char *memory = wmi_slot_address(heap, wmi_cache_page(word), size_class, slot);
                __builtin_assume(memory != nullptr);
                return memory;
            }
            word &= ~(1ull << WMI_DENSE_SHIFT);
        }
        request.size_class = size_class, request.entry = entry, request.cache = cache;
        request.word = word;
    } else {
        request.size_class = wmi_class_of(heap, bytes);
        request.entry = wmi_class_entry(heap, request.size_class);
    }
    const wmi_u32 warp = wmi_active_lanes();
    const bool grouped = wmi_worth_grouping(warp, request.size_class) && !__any_sync(warp, adds);
    return wmi_allocate_together(heap, warp, grouped, adds, request, bytes, alignment);
}

#endif
