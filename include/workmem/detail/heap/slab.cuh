/* A slab's life: opened with every slot reserved, given free slots by free, reserved from again,
 * and closed by whoever swaps its state from "all slots are free" to zero.
 *
 * A page number from a hint may be stale. Reserving is one atomic on the whole state, which shows
 * whether it was a live slab of the right class. */
#ifndef WORKMEM_DETAIL_HEAP_SLAB_CUH
#define WORKMEM_DETAIL_HEAP_SLAB_CUH

#include "page_bitmap.cuh"
#include "tree.cuh"

enum { WMI_TREE_LOOKS = 6 };

/* `count` slots reserved in the slab that starts at `page`. */
struct wmi_reservation {
    wmi_u32 page;
    wmi_u32 count;
};

WMI_DEVICE wmi_u32 *wmi_slot_word(const wm_heap_ref &heap, wmi_u32 page, wmi_u32 slot) {
    return heap.slot_bits + (page * heap.page_words + slot / 32);
}

/* The slabs of a class that have a free slot. */
WMI_DEVICE wmi_tree wmi_slab_tree(const wm_heap_ref &heap, wmi_u32 size_class) {
    return {heap.slab_trees + size_class, heap.leaves + size_class, heap.classes, heap.row_leaves,
            wmi_opaque(heap.page_bits)};
}

/* Whether a slab has just become partial, and so worth a refill. With room, waiting until half of
 * it is free makes refills rare. A quarter keeps the slabs of a crowded heap 80 to 88% full. */
WMI_DEVICE bool wmi_became_partial(const wm_heap_ref &heap, wmi_u32 slot_count, wmi_u32 before,
                                   wmi_u32 now) {
    const wmi_u32 half = (slot_count + 1) / 2, quarter = (slot_count + 3) / 4;
    return before < half &&
           (now >= half || (before < quarter && now >= quarter && wmi_is_crowded(heap)));
}

/* Makes a slab, with every slot reserved for the caller, of pages that the caller has taken. */
WMI_DEVICE void wmi_open_slab(const wm_heap_ref &heap, wmi_u32 page, wmi_u32 size_class,
                              wmi_u32 pages, wmi_u32 slot_count) {
    wmi_u32 slot = 0;
    WMI_NO_UNROLL
    for (; slot + WMI_WINDOW_SLOTS < slot_count; slot += WMI_WINDOW_SLOTS)
        wmi_store_four(wmi_slot_word(heap, page, slot), make_uint4(0, 0, 0, 0));
    const auto padding = [&](wmi_u32 word) {
        return __funnelshift_lc(0, ~0u, max(slot_count - slot, word * 32) - word * 32);
    };
    wmi_store_four(wmi_slot_word(heap, page, slot),
                   make_uint4(padding(0), padding(1), padding(2), padding(3)));
    const wmi_u64 state = wmi_slab_state(size_class, pages, slot_count);
    WMI_NO_UNROLL
    for (wmi_u32 back = 0; back < pages; back++)
        wmi_store(heap.states + page + back, state | back << WMI_BACK_SHIFT);
}

/* Closes a slab whose slots were all free in `state`, unless someone has reserved one since. */
WMI_DEVICE bool wmi_close_slab(const wm_heap_ref &heap, wmi_u32 page, wmi_u64 state) {
    if (atomicCAS(heap.states + page, state, 0ull) != state)
        return false;
    wmi_acquire(); /* released by all who freed its slots, in wmi_release_memory or wmi_unreserve */
    WMI_NO_UNROLL
    for (wmi_u32 back = 1; back < wmi_slab_pages(state); back++)
        wmi_store(heap.states + page + back, 0ull);
    return true;
}

/* Counts reserved slots, whose bits are clear, as free; the caller has made a release fence.
 * Returns how many pages the caller must now give back: the slab's, if that closed it. */
WMI_DEVICE wmi_u32 wmi_add_free_slots(const wm_heap_ref &heap, wmi_reservation freed) {
    const wmi_u32 page = freed.page;
    const wmi_u64 state = atomicAdd(heap.states + page, (wmi_u64)freed.count) + freed.count;
    const wmi_u32 size_class = wmi_state_tag(state) - 1;
    const wmi_u32 now = wmi_slab_free(state), before = now - freed.count;
    WMI_ASSERT(size_class < heap.classes && now <= wmi_slab_slots(state));
    WMI_ASSERT((state >> WMI_BACK_SHIFT & 0xff) == 0);

    if (now == wmi_slab_slots(state) && wmi_close_slab(heap, page, state)) {
        if (before > 0)
            wmi_tree_remove(wmi_slab_tree(heap, size_class), page);
        if (before * 4 >= wmi_slab_slots(state))
            wmi_drop_hint(heap, wmi_partial_slabs(size_class, wmi_mapped_pages(heap)), page);
        return wmi_slab_pages(state);
    }
    if (wmi_became_partial(heap, wmi_slab_slots(state), before, now))
        wmi_add_hint(heap, wmi_partial_slabs(size_class, wmi_mapped_pages(heap)), page);
    if (before == 0)
        wmi_tree_add(wmi_slab_tree(heap, size_class), page);
    return 0;
}

/* Undoes a reservation that no lane will claim. */
WMI_DEVICE void wmi_unreserve(const wm_heap_ref &heap, wmi_reservation unused) {
    wmi_release(); /* as in free; acquired in wmi_reserve_in, _all or wmi_close_slab */
    const wmi_u32 emptied = wmi_add_free_slots(heap, unused);
    if (emptied)
        wmi_give_pages(heap, unused.page, emptied);
}

/* What a leader is looking for. */
struct wmi_wanted {
    wmi_u32 size_class : 8;
    wmi_u32 lanes : 8;
    wmi_u32 holds_lock : 1, cache_is_open : 1;
    wmi_u32 for_cache : 1;    /* it takes all that a slab has free; otherwise one for each lane */
    wmi_u32 only_guesses : 1; /* at where new pages are, with no search */
    wmi_u32 queued : 1;       /* it can wait instead, so it only looks at a few old slabs */
    wmi_u32 sixteenths : 11;  /* of an old slab must be free, and at least one slot */
};

WMI_DEVICE wmi_u32 wmi_free_slots_of_class(wmi_u64 state, wmi_u32 size_class) {
    return wmi_state_tag(state) == size_class + 1 ? wmi_slab_free(state) : 0;
}

/* Reserves free slots of the slab at `page`, whose state was `state`, and returns how many. It may
 * fail if rivals change the state twice. */
WMI_DEVICE wmi_u32 wmi_reserve_in(const wm_heap_ref &heap, wmi_u32 page, wmi_u64 state,
                                  wmi_wanted wanted) {
    wmi_u32 reserved = 0;
    wmi_unrolled<2>([&](wmi_u32) {
        const wmi_u32 vacant = wmi_free_slots_of_class(state, wanted.size_class);
        if (vacant == 0 || vacant * 16 < wmi_slab_slots(state) * wanted.sixteenths)
            return true;
        const wmi_u32 count = wanted.for_cache ? vacant : min(vacant, (wmi_u32)wanted.lanes);
        const wmi_u64 expected = state;
        state = atomicCAS(heap.states + page, expected, expected - count);
        reserved = state == expected ? count : 0;
        return reserved > 0;
    });
    wmi_acquire(); /* released before these slots were counted as free */
    return reserved;
}

/* Whether the reserved slots are likely to be the slab's first, as when what was allocated together
 * has been freed together. */
WMI_DEVICE bool wmi_starts_vacant(const wm_heap_ref &heap, wmi_reservation reserved) {
    return (wmi_load(wmi_slot_word(heap, reserved.page, 0)) & wmi_low_bits(reserved.count)) == 0;
}

/* Reserves all free slots of the slab at `page`, and returns how many. An AND cannot lose to a
 * stream of frees, as a compare-and-swap would. It changes no state but a slab's first. If that is
 * of another class by now, the slots go back, having been hidden from that class meanwhile. */
WMI_DEVICE wmi_u32 wmi_reserve_all(const wm_heap_ref &heap, wmi_u32 page, wmi_u32 size_class) {
    const wmi_u64 state = atomicAnd(heap.states + page, ~(wmi_u64)WMI_FREE_MASK);
    wmi_acquire(); /* released before these slots were counted as free */
    if (wmi_slab_free(state) == 0 || wmi_state_tag(state) == size_class + 1)
        return wmi_slab_free(state);
    wmi_unreserve(heap, {page, wmi_slab_free(state)});
    return 0;
}

/* Reserves slots of a partial slab, if one look at the hints finds one. Otherwise the count is
 * zero, and the page is WMI_NONE if there was no hint. A leader that is queued takes only its own
 * lanes' slots, and leaves the hint while more are free. Any other has a use for a whole slab. */
WMI_DEVICE wmi_reservation wmi_reserve_partial(const wm_heap_ref &heap, wmi_u32 pages,
                                               wmi_wanted wanted) {
    const wmi_hints hints = wmi_partial_slabs(wanted.size_class, pages);
    const wmi_u32 page = wmi_take_hint(heap, hints, wanted.queued);
    if (page >= WMI_STALE_HINT)
        return {page, 0};
    if (!wanted.queued)
        return {page, wmi_reserve_all(heap, page, wanted.size_class)};
    const wmi_u64 state = wmi_load(heap.states + page);
    if (wmi_free_slots_of_class(state, wanted.size_class) <= wanted.lanes)
        wmi_drop_hint(heap, hints, page);
    wanted.sixteenths = 0;
    return {page, wmi_reserve_in(heap, page, state, wanted)};
}

/* Reserves slots of any slab of the class. If a share of it must be free, or the leader is queued,
 * this looks at only a few members: most can be stale, as refills by hints leave them behind.
 * Otherwise it fails only if there is no free slot: each time round, a rival has changed the slab,
 * or a member that has no free slot has left the tree. */
WMI_DEVICE wmi_reservation wmi_reserve_any(const wm_heap_ref &heap, wmi_wanted wanted) {
    const wmi_tree tree = wmi_slab_tree(heap, wanted.size_class);
    WMI_NO_UNROLL
    for (wmi_u32 looks = 0; looks < WMI_TREE_LOOKS; looks += wanted.sixteenths || wanted.queued) {
        const wmi_u32 page = wmi_tree_pick(tree);
        if (page == WMI_NONE)
            break;
        const wmi_u64 state = wmi_load(heap.states + page);
        if (wmi_free_slots_of_class(state, wanted.size_class) == 0) {
            wmi_tree_prune(tree, page, 0, [&] {
                return wmi_free_slots_of_class(wmi_load_by_update(heap.states + page),
                                               wanted.size_class) > 0;
            });
        } else if (const wmi_u32 count = wmi_reserve_in(heap, page, state, wanted)) {
            return {page, count};
        }
    }
    return {WMI_NONE, 0};
}

/* The first class from `size_class` on whose tree may have a member, or heap.classes. */
WMI_DEVICE wmi_u32 wmi_next_class_with_room(const wm_heap_ref &heap, wmi_u32 size_class) {
    const wmi_u32 *roots = heap.slab_trees + WMI_TREE_ROOT * wmi_opaque(heap.classes);
    WMI_NO_UNROLL
    for (; size_class < heap.classes; size_class = size_class / 4 * 4 + 4)
        if (const wmi_u32 filled =
                wmi_nonzero_words(wmi_load_four(roots + size_class / 4 * 4)) >> size_class % 4)
            return size_class + wmi_lowest_bit(filled);
    return heap.classes;
}

#endif
