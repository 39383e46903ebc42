/* Where a group's leader finds slots when its cache has none, in the order in which it looks:
 *
 *      a partial slab;  under pressure, a fuller one;  new pages;  any free slot of the class;
 *      a shorter slab;  a search of the whole bitmap;  and after a flush, all of that again;
 *      then a slot of a larger class. */
#ifndef WORKMEM_DETAIL_HEAP_RESERVE_CUH
#define WORKMEM_DETAIL_HEAP_RESERVE_CUH

#include "cache.cuh"
#include "search.cuh"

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

/* The usual refill, with no loop: a partial slab, or else one new page. It leaves all else to
 * wmi_reserve_or_open, and so do refills that would open a cache under pressure. */
WMI_DEVICE wmi_supply wmi_reserve_quickly(const wm_heap_ref &heap, wmi_u32 entry, bool opens_cache,
                                          wmi_wanted wanted) {
    const wmi_u32 pages = wmi_mapped_pages(heap), pressure = wmi_pressure(heap);
    wmi_reservation reused = {WMI_NONE, 0};
    if (wmi_entry_slots(entry) > 1 && !(opens_cache && pressure))
        reused = wmi_reserve_partial(heap, pages, wanted);
    if (reused.page != WMI_NONE || pressure || wmi_entry_pages(entry) != 1)
        return wmi_reused(reused);
    const wmi_u32 page = wmi_take_page_of_shard<true>(heap, pages, wmi_random());
    return page == WMI_NONE ? wmi_reused(reused) : wmi_open_pages(heap, page, 1, wanted);
}

/* Slots of the class, or a run of `least` pages. Unless `may_open`, only slots that are free now.
 * `shortage` is what wmi_known_shortage gave. The loop ends as the length falls to `least`. */
WMI_DEVICE wmi_supply wmi_reserve_or_open(const wm_heap_ref &heap, wmi_u32 entry, wmi_u32 least,
                                          wmi_u32 shortage, wmi_wanted wanted) {
    const bool has_slabs = wmi_entry_slots(entry) > 1;
    wmi_u32 length = max(wmi_entry_pages(entry), least);
    /* A look covers 4,096 pages, where long slabs are few, and costly to miss. */
    WMI_NO_UNROLL
    for (wmi_u32 looks = 0; has_slabs && least < shortage && looks < 3; looks++) {
        const wmi_reservation found = wmi_reserve_partial(heap, wmi_mapped_pages(heap), wanted);
        if (found.count > 0)
            return wmi_reused(found);
        if (found.page == WMI_NONE && length == 1)
            break;
    }

    const wmi_u32 pressure = wmi_pressure(heap);
    wanted.sixteenths = least < shortage ? 4 >> pressure : 0;
    bool reuses = has_slabs && (pressure > 0 || least >= shortage), guessed_least = false;
    while (length >= shortage && length > least)
        length = max((length + 1) / 2, least), reuses = true, wanted.sixteenths = 0;
    const bool has_pages = least < shortage;
    for (;;) {
        if (reuses)
            if (const wmi_reservation found = wmi_reserve_any(heap, wanted); found.count > 0)
                return wmi_reused(found);
        if (!has_pages)
            return wmi_reused({WMI_NONE, 0});

        const wmi_u32 page = guessed_least ? wmi_search_pages(heap, least)
                             : length == 1
                                 ? wmi_take_page(heap, wmi_mapped_pages(heap), wanted.only_guesses)
                                 : wmi_take_run(heap, length, length == least);
        if (page != WMI_NONE)
            return wmi_open_pages(heap, page, length, wanted);
        if (guessed_least || wanted.only_guesses)
            return wmi_reused({WMI_NONE, 0});
        guessed_least = length == least;
        length = max((length + 1) / 2, least);
        reuses = has_slabs;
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
