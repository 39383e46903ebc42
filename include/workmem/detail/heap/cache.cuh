/* Caches: words that hold a slab's reserved slots as tickets (layout: metadata.h). A lock's
 * holder never waits for another cache, so every wait for one ends. */
#ifndef WORKMEM_DETAIL_HEAP_CACHE_CUH
#define WORKMEM_DETAIL_HEAP_CACHE_CUH

#include "slab.cuh"

/* A heap from about 2 GiB has room for twice the ways. */
enum { WMI_ROOMY_SHARD_BITS = 8 };

WMI_DEVICE wmi_tree wmi_cache_tree(const wm_heap_ref &heap) {
    return {heap.cache_tree, wmi_opaque(heap.column_bits) + 7};
}

/* The cache for a team of `lanes` lanes. An SM has one for each class, and more, its ways, for
 * teams that are large or use slabs up quickly, so that its warps do not queue behind one refill.
 * SMs share caches when the heap is small or the slabs are long, which bounds what caches
 * can hold. */
WMI_DEVICE wmi_u32 wmi_choose_cache(const wm_heap_ref &heap, wmi_u32 size_class, wmi_u32 slots,
                                    wmi_u32 pages, wmi_u32 lanes) {
    const wmi_u32 per_slab = wmi_highest_bit(slots);
    const wmi_u32 most_ways = lanes * 2 - (heap.shard_bits < WMI_ROOMY_SHARD_BITS);
    const wmi_u32 least_ways = lanes == 32 ? 16 : lanes / 4 | 1;
    const wmi_u32 way_bits = wmi_highest_bit(min(lanes * 64 >> per_slab, most_ways) | least_ways);
    const wmi_u32 is_long = pages > 1;
    const wmi_u32 column =
        wmi_sm_hint() >> 2 * is_long << way_bits | (wmi_warp_hint() & ((1u << way_bits) - 1));
    const wmi_u32 bits = min(heap.shard_bits + way_bits, heap.column_bits + 3 * is_long);
    return (column & ((1u << bits) - 1) >> 4 * is_long) * heap.classes + size_class;
}

/* Unlocks a cache with `slots` as its tickets, of which the caller keeps the first `drawn`. */
WMI_DEVICE void wmi_stock_cache(const wm_heap_ref &heap, wmi_u32 cache, bool open,
                                wmi_reservation slots, wmi_u32 drawn) {
    wmi_u64 word = 0;
    if (slots.count > 0) {
        if (!open) {
            wmi_red_add(&wmi_opaque(heap.search)->open_caches.word, 1u);
            wmi_tree_add(wmi_cache_tree(heap), cache);
            open = true;
        }
        const wmi_u32 first_slots = wmi_load(wmi_slot_word(heap, slots.page, 0));
        wmi_release(); /* the slab's metadata; acquired in wmi_claim_slots and wmi_flush_cache */
        const wmi_u32 dense = (first_slots & wmi_low_bits(slots.count)) == 0;
        word = (wmi_u64)drawn << WMI_DRAWN_SHIFT | (wmi_u64)slots.count << WMI_TICKETS_SHIFT |
               dense << WMI_DENSE_SHIFT | slots.page;
    }
    wmi_store(heap.caches + cache, word | (wmi_u64)open << WMI_OPEN_SHIFT);
}

/* Turns an open cache's tickets back into holes, and closes it. False if it was not to be had. */
WMI_DEVICE bool wmi_flush_cache(const wm_heap_ref &heap, wmi_u32 cache) {
    const wmi_u64 seen = wmi_load(heap.caches + cache);
    if (wmi_cache_is_locked(seen) || !wmi_cache_is_open(seen))
        return false;
    const wmi_u64 word = atomicOr(heap.caches + cache, 1ull << 63);
    if (wmi_cache_is_locked(word))
        return false;
    wmi_acquire(); /* released in wmi_stock_cache */
    const wmi_u32 left = wmi_cache_tickets(word) - wmi_cache_drawn(word);
    if (left > 0)
        wmi_unreserve(heap, {wmi_cache_page(word), left});
    wmi_release(); /* the holes and pages; acquired in wmi_flush_caches */
    if (wmi_cache_is_open(word)) {
        wmi_tree_remove(wmi_cache_tree(heap), cache);
        wmi_red_add(&wmi_opaque(heap.search)->open_caches.word, ~0u);
        wmi_release(); /* the removal, before the next holder adds the cache again */
    }
    wmi_store(heap.caches + cache, 0ull);
    return true;
}

/* Flushes the open caches, sharing the work with whoever else is short of memory, and says whether
 * there were any. Other warps may open caches again, so it makes a bounded number of picks. */
WMI_DEVICE bool wmi_flush_caches(const wm_heap_ref &heap) {
    const wmi_u32 open = wmi_load(&wmi_opaque(heap.search)->open_caches.word);
    WMI_NO_UNROLL
    for (wmi_u32 picks = open ? 2 * open + 64 : 0; picks > 0; picks--) {
        const wmi_u32 cache = wmi_tree_pick(wmi_cache_tree(heap));
        if (cache == WMI_NONE)
            break;
        if (!wmi_flush_cache(heap, cache))
            __nanosleep(2000);
    }
    wmi_acquire(); /* released in wmi_flush_cache */
    return open > 0;
}

#endif
