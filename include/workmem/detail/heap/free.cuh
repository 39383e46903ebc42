/* From a pointer to its place in the metadata, and freeing it, a warp at a time. */
#ifndef WORKMEM_DETAIL_HEAP_FREE_CUH
#define WORKMEM_DETAIL_HEAP_FREE_CUH

#include "claim.cuh"

enum { WMI_NO_MISUSE = WMI_MISUSE_KINDS };

struct wmi_place {
    wmi_u32 misuse;     /* if no allocation can start at the pointer; the rest is then void */
    wmi_u32 page;       /* the first of the slab or run */
    wmi_u32 slot_bytes; /* 0 for a run */
    wmi_u32 slot;
    wmi_u32 run_pages;
};

/* The state of the page that `memory` is in, or all ones outside the heap. */
WMI_DEVICE wmi_u64 wmi_state_at(const wm_heap_ref &heap, const void *memory) {
    const wmi_u64 page = ((wmi_u64)memory - (wmi_u64)heap.base) >> heap.page_shift;
    return page < heap.max_pages ? wmi_load(heap.states + (wmi_u32)page) : ~0ull;
}

WMI_DEVICE wmi_place wmi_place_of(const wm_heap_ref &heap, const void *memory, wmi_u64 state) {
    const wmi_u64 offset = (wmi_u64)memory - (wmi_u64)heap.base;
    const wmi_u32 page = (wmi_u32)(offset >> heap.page_shift), tag = wmi_state_tag(state);
    if ((wmi_u32)state == WMI_NONE || tag == 0)
        return {tag ? (wmi_u32)WMI_FREE_FOREIGN : (wmi_u32)WMI_FREE_VACANT, 0, 0, 0, 0};

    const wmi_u32 first = page - ((wmi_u32)state >> WMI_BACK_SHIFT & 0xff);
    const wmi_u32 inside = (wmi_u32)offset - (first << heap.page_shift);
    if (tag == WMI_RUN_TAG)
        return {inside ? (wmi_u32)WMI_FREE_INTERIOR : (wmi_u32)WMI_NO_MISUSE, first, 0, 0,
                wmi_run_pages(state)};
    const wmi_u32 slot_bytes = wmi_class_bytes(tag - 1), slot = wmi_quotient(inside, slot_bytes);
    const wmi_u32 misuse = slot >= wmi_slab_slots(state) ? (wmi_u32)WMI_FREE_VACANT
                           : slot * slot_bytes != inside ? (wmi_u32)WMI_FREE_INTERIOR
                                                         : (wmi_u32)WMI_NO_MISUSE;
    return {misuse, first, slot_bytes, slot, 0};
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
    return place.slot_bytes ? place.slot_bytes : (size_t)place.run_pages << heap.page_shift;
}

/* Frees `memory`, or returns the misuse and leaves the metadata as it was. Of two calls that free
 * one pointer, only the one that clears its bit, or its run's state, goes on. It has no loop that
 * reads memory (see retry.cuh).
 *
 * No fence stands between the lanes' ANDs of their bits and the leader's add to the slab's state.
 * None is needed. An AND is a read-modify-write, and the add depends on its answer, directly
 * or through the shuffle and the ballot, which is communication between threads. All that could
 * harm it, the next slab's zeroing of that word and its claims, is a strong access too, and depends
 * on reading that add. So an AND that came after one of those would read from its own consequence:
 * a cycle of answers and dependencies, which PTX's no-thin-air axiom rules out. A lane that has
 * reserved the slot and reads the old bit merely looks again. */
WMI_DEVICE wmi_u32 wmi_release_memory(const wm_heap_ref &heap, const void *memory) {
    const wmi_u32 warp = wmi_active_lanes();
    __syncwarp(warp);
    const wmi_u64 state = wmi_state_at(heap, memory); /* it arrives while the fence waits */
    /* Even with mixed sizes, half a warp saves enough atomics by grouping. */
    const bool grouped = wmi_bit_count(warp) >= 16 ||
                         wmi_worth_grouping(warp, (wmi_u32)((wmi_u64)memory >> heap.page_shift));
    wmi_release(); /* the contents; acquired in wmi_claim_slot or wmi_close_slab */
    const wmi_place place = wmi_place_of(heap, memory, state);
    const bool valid = place.misuse == WMI_NO_MISUSE, in_slab = valid && place.slot_bytes;
    const auto clear = [](wmi_u32 *word, wmi_u32 bits) -> wmi_u32 {
        return atomicAnd(word, ~bits);
    };
    bool freed = false;
    wmi_u32 count = 0; /* of the freed slots that this lane adds to the slab's state */
    if (grouped) {
        /* By the address of the slab's state, which also tells heaps apart. */
        wmi_u32 group = __match_any_sync(warp, (wmi_u64)(heap.states + place.page));
        const wmi_u32 slot = in_slab ? place.slot : WMI_NO_SLOT_BIT;
        freed = wmi_update_slot_bit(heap, warp, group, place.page, slot, clear) && in_slab;
        group &= __ballot_sync(warp, freed);
        count = freed && wmi_rank_in(group) == 0 ? wmi_bit_count(group) : 0;
    } else if (in_slab) {
        const wmi_u32 bit = 1u << place.slot % 32;
        count = freed = clear(wmi_slot_word(heap, place.page, place.slot), bit) & bit;
    }
    wmi_u32 emptied = 0;
    if (count > 0) {
        emptied = wmi_add_free_slots(heap, {place.page, count});
    } else if (valid && !in_slab) {
        freed = atomicCAS(heap.states + place.page, state, 0ull) == state;
        emptied = freed ? place.run_pages : 0;
    }
    __syncwarp(warp); /* so that the warp goes on to its next call in one piece */
    if (emptied)
        wmi_give_pages(heap, place.page, emptied);
    return valid && !freed ? (wmi_u32)WMI_FREE_VACANT : place.misuse;
}

#endif
