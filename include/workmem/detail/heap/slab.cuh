/* A slab's life: opened with every slot reserved, given holes by free, reserved from again, and
 * closed by whoever swaps its state from "all holes" to zero.
 *
 * A page number from a hint may be stale, so reserving must be harmless on any page. It is: it only
 * lowers the count of holes, which is zero on every page but the first of a live slab. */
#ifndef WORKMEM_DETAIL_HEAP_SLAB_CUH
#define WORKMEM_DETAIL_HEAP_SLAB_CUH

#include "search.cuh"
#include "tree.cuh"

/* `count` slots reserved in the slab that starts at `page`. */
struct wmi_reservation {
    wmi_u32 page;
    wmi_u32 count;
};

WMI_DEVICE wmi_u32 *wmi_state(const wm_heap_ref &heap, wmi_u32 page) {
    return &heap.pages[page].state;
}

WMI_DEVICE wmi_u32 *wmi_slot_word(const wm_heap_ref &heap, wmi_u32 page, wmi_u32 slot) {
    return heap.slot_bits + ((page << wmi_slot_words_shift(heap.page_shift)) + slot / 32);
}

WMI_DEVICE wmi_tree wmi_hole_tree(const wm_heap_ref &heap, wmi_u32 size_class) {
    return {heap.hole_trees + size_class * wmi_tree_words(heap.page_bits),
            wmi_opaque(heap.page_bits)};
}

/* Ripe slabs, one page long and at least half holes, are worth a cache's while. These hints are
 * unordered and may get lost: the tree of holes still has the slab. */
struct wmi_ripe_hint {
    wmi_u32 *word, *rows;
    wmi_u32 row;
};

WMI_DEVICE wmi_ripe_hint wmi_ripe_hint_at(const wm_heap_ref &heap, wmi_u32 size_class,
                                          wmi_u32 word) {
    const wmi_u32 stripe_bits = wmi_least_stripe_bits(wmi_mapped_pages(heap));
    const wmi_u32 stripe = word & ((1u << stripe_bits) - 1);
    return {heap.ripe + ((size_class << (heap.page_bits - 5)) + word),
            heap.ripe_rows + (stripe * heap.classes + size_class), word >> stripe_bits};
}

WMI_DEVICE void wmi_mark_ripe(const wm_heap_ref &heap, wmi_u32 size_class, wmi_u32 page) {
    const wmi_ripe_hint hint = wmi_ripe_hint_at(heap, size_class, page / 32);
    wmi_red_or(hint.word, 1u << page % 32);
    wmi_red_or(hint.rows, 1u << hint.row);
}

/* Clears `bits` of a word of hints, and says whether any of them was set. */
WMI_DEVICE bool wmi_unmark_ripe(wmi_ripe_hint hint, wmi_u32 bits) {
    const wmi_u32 before = atomicAnd(hint.word, ~bits);
    if ((before & ~bits) == 0)
        wmi_red_and(hint.rows, ~(1u << hint.row));
    return (before & bits) != 0;
}

/* Makes a slab, with every slot reserved for the caller, of pages that the caller has taken. */
WMI_DEVICE void wmi_open_slab(const wm_heap_ref &heap, wmi_u32 page, wmi_u32 size_class,
                              wmi_u32 slots, wmi_u32 pages) {
    WMI_NO_UNROLL
    for (wmi_u32 slot = 0; slot < slots; slot += 128)
        *(uint4 *)wmi_slot_word(heap, page, slot) = make_uint4(0, 0, 0, 0);
    WMI_NO_UNROLL
    for (wmi_u32 back = 0; back < pages; back++)
        wmi_store(wmi_state(heap, page + back),
                  (size_class + 1) << WMI_TAG_SHIFT | back << WMI_BACK_SHIFT);
}

WMI_DEVICE void wmi_open_run(const wm_heap_ref &heap, wmi_u32 page, wmi_u32 pages) {
    wmi_store(&heap.pages[page].run_pages, pages);
    wmi_store(wmi_state(heap, page), (wmi_u32)WMI_RUN_TAG << WMI_TAG_SHIFT);
}

/* Turns reserved slots, whose bits are clear, into holes; the caller has made a release fence.
 * Returns how many pages the caller must now give back: the slab's, if that closed it. */
WMI_DEVICE wmi_u32 wmi_add_holes(const wm_heap_ref &heap, wmi_reservation slots) {
    const wmi_u32 page = slots.page;
    const wmi_u32 state = atomicAdd(wmi_state(heap, page), slots.count) + slots.count;
    const wmi_u32 size_class = (state >> WMI_TAG_SHIFT) - 1;
    const wmi_u32 holes = state & WMI_HOLES_MASK, before = holes - slots.count;
    const wmi_shape shape = wmi_class_shape(size_class, heap.page_shift);

    if (holes == shape.slot_count && atomicCAS(wmi_state(heap, page), state, 0u) == state) {
        wmi_acquire(); /* released by all who added holes before */
        if (before > 0)
            wmi_tree_remove(wmi_hole_tree(heap, size_class), page);
        if (shape.pages == 1 && before * 2 >= shape.slot_count)
            wmi_unmark_ripe(wmi_ripe_hint_at(heap, size_class, page / 32), 1u << page % 32);
        WMI_NO_UNROLL
        for (wmi_u32 back = 1; back < shape.pages; back++)
            wmi_store(wmi_state(heap, page + back), 0u);
        return shape.pages;
    }
    if (shape.pages == 1 && before * 2 < shape.slot_count && holes * 2 >= shape.slot_count)
        wmi_mark_ripe(heap, size_class, page);
    if (before == 0)
        wmi_tree_add(wmi_hole_tree(heap, size_class), page);
    return 0;
}

/* Undoes a reservation that no lane will claim. */
WMI_DEVICE void wmi_unreserve(const wm_heap_ref &heap, wmi_reservation slots) {
    wmi_release(); /* as in free; acquired by whoever reserves these holes or closes the slab */
    const wmi_u32 emptied = wmi_add_holes(heap, slots);
    if (emptied)
        wmi_give_pages(heap, slots.page, emptied);
}

/* Reserves all holes of a ripe slab, if a quick look finds one. After a stale hint the slab may be
 * of another class, which `found_class` then tells. */
WMI_DEVICE wmi_reservation wmi_reserve_ripe(const wm_heap_ref &heap, wmi_u32 size_class,
                                            wmi_u32 &found_class) {
    const wmi_u32 pages = wmi_mapped_pages(heap), stripe_bits = wmi_least_stripe_bits(pages);
    WMI_NO_UNROLL
    for (wmi_u32 tries = 0; tries < 3; tries++) {
        const wmi_u32 stripe = wmi_random() & ((1u << stripe_bits) - 1);
        const wmi_u32 rows = wmi_load(wmi_ripe_hint_at(heap, size_class, stripe).rows);
        if (rows == 0)
            break;
        const wmi_u32 word = wmi_bit_after(rows, wmi_random()) << stripe_bits | stripe;
        const wmi_ripe_hint hint = wmi_ripe_hint_at(heap, size_class, word);
        const wmi_u32 marked = wmi_load(hint.word);
        const wmi_u32 bit = marked ? wmi_bit_after(marked, wmi_random()) : 0;
        if (!wmi_unmark_ripe(hint, 1u << bit))
            continue;
        const wmi_u32 page = word * 32 + bit;
        const wmi_u32 state = atomicAnd(wmi_state(heap, page), ~(wmi_u32)WMI_HOLES_MASK);
        if (state & WMI_HOLES_MASK) {
            wmi_acquire(); /* released before these holes were added */
            found_class = (state >> WMI_TAG_SHIFT) - 1;
            return {page, state & WMI_HOLES_MASK};
        }
    }
    return {WMI_NONE, 0};
}

/* Reserves up to `most` holes of one slab of the class. A `choosy` search wants at least a quarter
 * of that, and looks at only a few slabs. The other kind fails only if there is no hole: each time
 * round, a rival has changed the slab or a member that has no holes has left the tree. */
WMI_DEVICE wmi_reservation wmi_reserve_holes(const wm_heap_ref &heap, wmi_u32 size_class,
                                             wmi_u32 most, bool choosy) {
    const wmi_tree tree = wmi_hole_tree(heap, size_class);
    const auto holes_in = [size_class](wmi_u32 state) {
        return state >> WMI_TAG_SHIFT == size_class + 1 ? state & WMI_HOLES_MASK : 0;
    };
    for (wmi_u32 page, looks = 0; looks < 3 && (page = wmi_tree_pick(tree, choosy)) != WMI_NONE;
         looks += choosy) {
        const wmi_u32 state = wmi_load(wmi_state(heap, page));
        const wmi_u32 count = min(most, holes_in(state));
        if (count == 0) {
            wmi_tree_prune(tree, page, 0, wmi_state(heap, page), holes_in);
        } else if ((!choosy || count * 4 >= most) &&
                   atomicCAS(wmi_state(heap, page), state, state - count) == state) {
            wmi_acquire(); /* released before these holes were added */
            return {page, count};
        }
    }
    return {WMI_NONE, 0};
}

#endif
