/* Where a group's leader finds slots when its cache has none, in the order in which it looks:
 *
 *      a partial slab;  under pressure, a fuller one;  new pages;  any free slot of the class;
 *      a shorter slab;  a search of the whole bitmap;  and after a flush, all of that again;
 *      then a slot of a larger class. */
#ifndef WORKMEM_DETAIL_HEAP_RESERVE_CUH
#define WORKMEM_DETAIL_HEAP_RESERVE_CUH

#include "cache.cuh"
#include "placement.cuh"

enum wmi_source { WMI_OLD_SLAB, WMI_NEW_SLAB, WMI_NEW_RUN };

/* A reservation, and of what. A run has a count of 1. */
struct wmi_supply {
    wmi_reservation reserved;
    wmi_source source;
    bool one_new_page; /* which is still to be counted in the usage */
};

WMI_DEVICE wmi_supply wmi_reused(wmi_reservation reserved) {
    return {reserved, WMI_OLD_SLAB, false};
}

/* Makes a slab of pages that the caller has taken; or a run, if they hold only one slot. */
WMI_DEVICE wmi_supply wmi_open_pages(const wm_heap_ref &heap, wmi_u32 page, wmi_u32 pages,
                                     wmi_wanted wanted) {
    WMI_ASSERT(heap.states[page] == 0);
    const wmi_u32 slot_count =
        wanted.size_class < heap.classes
            ? wmi_quotient(pages << heap.page_shift, wmi_class_bytes(wanted.size_class))
            : 1;
    if (slot_count == 1) {
        wmi_store(heap.states + page, wmi_run_state(pages));
        return {{page, 1}, WMI_NEW_RUN, pages == 1};
    }
    WMI_ASSERT(wanted.for_cache || slot_count <= wanted.lanes);
    wmi_open_slab(heap, page, wanted.size_class, pages, slot_count);
    return {{page, slot_count}, WMI_NEW_SLAB, pages == 1};
}

/* The usual refill, with no retry loop: a partial slab, or else one new page. It leaves all else to
 * wmi_reserve_or_open, and so do refills that would open a cache under pressure. */
WMI_DEVICE wmi_supply wmi_reserve_quickly(const wm_heap_ref &heap, wmi_u32 entry,
                                          wmi_wanted wanted) {
    const wmi_u32 pages = wmi_mapped_pages(heap), pressure = wmi_pressure(heap);
    const bool crowded = wmi_is_crowded(heap);
    wmi_reservation reused = {WMI_NONE, 0};
    if (wmi_entry_slots(entry) > 1 && !(wanted.for_cache && !wanted.cache_is_open && pressure))
        reused = wmi_reserve_partial(heap, pages, wanted);
    /* After a lost race for a slab, a new page costs less than another look, if there is room. */
    if (reused.count > 0 || (reused.page != WMI_NONE && crowded) || pressure || wanted.queued ||
        wmi_entry_pages(entry) != 1)
        return wmi_reused(reused);
    const wmi_u32 page = wmi_take_page_of_shard<true>(heap, pages, wmi_random());
    return page == WMI_NONE ? wmi_reused(reused) : wmi_open_pages(heap, page, 1, wanted);
}

/* The pages that hold half the slots of a slab of `length`, which is above the class's least.
 * Halving the pages instead could go from three slots to one, and leave gaps for two half empty. */
WMI_DEVICE wmi_u32 wmi_shorter_slab(const wm_heap_ref &heap, wmi_u32 size_class, wmi_u32 length) {
    const wmi_u32 bytes = wmi_class_bytes(size_class);
    const wmi_u32 half = (wmi_quotient(length << heap.page_shift, bytes) + 1) / 2;
    return min(((half * bytes - 1) >> heap.page_shift) + 1, length - 1);
}

/* How far a search for a slab or a run has got. */
struct wmi_progress {
    wmi_u32 length : 28; /* in pages, to try for next */
    wmi_u32 has_slabs : 1;
    wmi_u32 reuses : 1;    /* it looks for free slots first */
    wmi_u32 has_pages : 1; /* no shortage rules out new ones */
    wmi_u32 searches : 1;  /* the guesses have failed even for the least length */
};

/* Slots of the class, or a run of `least` pages. `shortage` is what wmi_known_shortage gave. The
 * loops end as the length falls to `least`. */
WMI_DEVICE wmi_supply wmi_reserve_or_open(const wm_heap_ref &heap, wmi_u32 entry, wmi_u32 least,
                                          wmi_u32 shortage, wmi_wanted wanted) {
    const wmi_u32 usual = max(wmi_entry_pages(entry), least), pressure = wmi_pressure(heap);
    wmi_progress now = {usual, wmi_entry_slots(entry) > 1, false, least < shortage, false};
    while (now.length >= shortage && now.length > least)
        now.length = wmi_shorter_slab(heap, wanted.size_class, now.length);
    now.reuses = now.has_slabs && (pressure > 0 || usual >= shortage);
    wanted.sixteenths = usual < shortage ? 4 >> pressure : 0;
    now = wmi_packed(now), wanted = wmi_packed(wanted);

    /* A look covers 4,096 pages, where long slabs are few, and costly to miss. */
    WMI_NO_UNROLL
    for (wmi_u32 looks = 0; now.has_slabs && now.has_pages && looks < 3; looks++) {
        const wmi_reservation found = wmi_reserve_partial(heap, wmi_mapped_pages(heap), wanted);
        if (found.count > 0)
            return wmi_reused(found);
        if (found.page == WMI_NONE && now.length == 1)
            break;
    }
    for (;;) {
        if (wmi_packed(now).reuses)
            if (const wmi_reservation found = wmi_reserve_any(heap, wmi_packed(wanted));
                found.count > 0)
                return wmi_reused(found);
        now = wmi_packed(now);
        if (!now.has_pages || wmi_packed(wanted).queued)
            return wmi_reused({WMI_NONE, 0});

        const wmi_u32 page = now.searches ? wmi_search_pages(heap, least)
                             : now.length == 1
                                 ? wmi_take_page(heap, wmi_mapped_pages(heap), wanted.only_guesses)
                                 : wmi_take_run(heap, now.length, now.length == least);
        now = wmi_packed(now), wanted = wmi_packed(wanted);
        if (page != WMI_NONE)
            return wmi_open_pages(heap, page, now.length, wanted);
        if (now.searches || wanted.only_guesses)
            return wmi_reused({WMI_NONE, 0});
        now.searches = now.length == least;
        if (!now.searches)
            now.length = wmi_shorter_slab(heap, wanted.size_class, now.length);
        now.reuses = now.has_slabs;
        wanted.sixteenths = 0;
    }
}

/* Free slots of the smallest class, from the wanted one on, whose slots have the alignment. */
WMI_DEVICE wmi_supply wmi_reserve_larger(const wm_heap_ref &heap, wmi_u32 alignment,
                                         wmi_wanted wanted) {
    wmi_reservation found = {WMI_NONE, 0};
    WMI_NO_UNROLL
    while ((wanted.size_class = wmi_next_class_with_room(heap, wanted.size_class)) < heap.classes) {
        if ((wmi_class_bytes(wanted.size_class) & (alignment - 1)) == 0)
            found = wmi_reserve_any(heap, wanted);
        if (found.count > 0)
            break;
        wanted.size_class++;
    }
    return wmi_reused(found);
}

#endif
