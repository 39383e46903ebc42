/* From a pointer to its place in the metadata, and freeing it, a warp at a time. */
#ifndef WORKMEM_DETAIL_HEAP_FREE_CUH
#define WORKMEM_DETAIL_HEAP_FREE_CUH

#include "slab.cuh"

enum { WMI_NO_MISUSE = WMI_MISUSE_KINDS };

struct wmi_place {
    wmi_u32 misuse;     /* if no allocation can start at the pointer; the rest is then void */
    wmi_u32 page;       /* the first of the slab or run */
    wmi_u32 slot_bytes; /* 0 for a run */
    wmi_u32 slot;
};

/* The state of the page that `memory` is in, or WMI_NONE outside the heap. */
WMI_DEVICE wmi_u32 wmi_state_at(const wm_heap_ref &heap, const void *memory) {
    const wmi_u64 page = ((wmi_u64)memory - (wmi_u64)heap.base) >> heap.page_shift;
    return page < heap.max_pages ? wmi_load(wmi_state(heap, (wmi_u32)page)) : WMI_NONE;
}

WMI_DEVICE wmi_place wmi_place_of(const wm_heap_ref &heap, const void *memory, wmi_u32 state) {
    const wmi_u64 offset = (wmi_u64)memory - (wmi_u64)heap.base;
    const wmi_u32 page = (wmi_u32)(offset >> heap.page_shift), tag = state >> WMI_TAG_SHIFT;
    if (state == WMI_NONE || tag == 0)
        return {tag ? (wmi_u32)WMI_FREE_FOREIGN : (wmi_u32)WMI_FREE_VACANT, 0, 0, 0};

    const wmi_u32 first = page - (state >> WMI_BACK_SHIFT & 15);
    const wmi_u32 inside = (wmi_u32)offset - (first << heap.page_shift);
    if (tag == WMI_RUN_TAG)
        return {inside ? (wmi_u32)WMI_FREE_INTERIOR : (wmi_u32)WMI_NO_MISUSE, first, 0, 0};
    /* The waste at the end of a slab may pass for a slot here, but its bit is never set. */
    const wmi_u32 slot_bytes = wmi_class_bytes(tag - 1), slot = wmi_quotient(inside, slot_bytes);
    return {slot * slot_bytes != inside ? (wmi_u32)WMI_FREE_INTERIOR : (wmi_u32)WMI_NO_MISUSE,
            first, slot_bytes, slot};
}

WMI_DEVICE wmi_place wmi_locate(const wm_heap_ref &heap, const void *memory) {
    return wmi_place_of(heap, memory, wmi_state_at(heap, memory));
}

/* As wmi_locate, but a vacant slot is a misuse too. */
WMI_DEVICE wmi_place wmi_locate_live(const wm_heap_ref &heap, const void *memory) {
    wmi_place place = wmi_locate(heap, memory);
    if (place.misuse == WMI_NO_MISUSE && place.slot_bytes &&
        !(wmi_load(wmi_slot_word(heap, place.page, place.slot)) >> place.slot % 32 & 1))
        place.misuse = WMI_FREE_VACANT;
    return place;
}

WMI_DEVICE size_t wmi_place_bytes(const wm_heap_ref &heap, wmi_place place) {
    return place.slot_bytes
               ? place.slot_bytes
               : (size_t)wmi_load(&heap.pages[place.page].run_pages) << heap.page_shift;
}

/* Clears the bit of each lane's slot, and says whether this lane's was set. `team` is the lanes
 * that are in this lane's slab, if any. Those that hold a row of slots, in order, share
 * one atomic. */
WMI_DEVICE bool wmi_clear_slots(const wm_heap_ref &heap, wmi_u32 warp, wmi_u32 team,
                                wmi_place place) {
    const wmi_u32 me = 1u << wmi_lane(), before = team & wmi_lanes_before();
    const wmi_u32 last_slot =
        __shfl_sync(warp, place.slot, (int)wmi_highest_bit(before ? before : me));
    const wmi_u32 heads =
        team & __ballot_sync(warp, place.slot != last_slot + 1 || place.slot % 32 == 0);
    wmi_u32 was = 0;
    if (heads & me) {
        const wmi_u32 later = heads & ~before & ~me, row = team & ~before & (later - 1) & ~later;
        was = atomicAnd(wmi_slot_word(heap, place.page, place.slot),
                        ~(wmi_low_bits(wmi_bit_count(row)) << place.slot % 32));
    }
    was = __shfl_sync(warp, was, (int)wmi_highest_bit(team ? heads & (before | me) : me));
    return was >> place.slot % 32 & 1;
}

/* Frees `memory`, or returns the misuse and leaves the metadata as they were. Of two calls that
 * free one pointer, only the one that clears its bit, or its run's tag, goes on. */
WMI_DEVICE wmi_u32 wmi_release_memory(const wm_heap_ref &heap, const void *memory) {
    const wmi_u32 warp = wmi_active_lanes();
    __syncwarp(warp);
    const wmi_u32 state = wmi_state_at(heap, memory); /* it arrives while the fence waits */
    wmi_release(); /* the contents; acquired in wmi_claim_slots, or by whoever closes the slab */
    const wmi_place place = wmi_place_of(heap, memory, state);
    const bool valid = place.misuse == WMI_NO_MISUSE, in_slab = valid && place.slot_bytes;
    wmi_u32 team = __match_any_sync(warp, in_slab ? place.page : WMI_NONE);
    team = in_slab ? team : 0;
    bool freed = wmi_clear_slots(heap, warp, team, place);
    team &= __ballot_sync(warp, freed);
    wmi_u32 emptied = 0;
    if (freed && wmi_rank_in(team) == 0) {
        emptied = wmi_add_holes(heap, {place.page, wmi_bit_count(team)});
    } else if (valid && !in_slab) {
        const wmi_u32 head = (wmi_u32)WMI_RUN_TAG << WMI_TAG_SHIFT;
        freed = atomicCAS(wmi_state(heap, place.page), head, 0u) == head;
        emptied = freed ? wmi_load(&heap.pages[place.page].run_pages) : 0;
    }
    __syncwarp(warp); /* so that the warp goes on to its next call in one piece */
    if (emptied)
        wmi_give_pages(heap, place.page, emptied);
    return valid && !freed ? (wmi_u32)WMI_FREE_VACANT : place.misuse;
}

#endif
