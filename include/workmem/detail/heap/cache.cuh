/* Caches: words that hold a reservation of a slab's slots (layout: metadata.h). A lock's holder
 * never waits for another cache, so every wait for one ends.
 *
 * More caches mean fewer waits for a refill, but each can hold a slab that no other class can use.
 * So a class starts with few, and doubles them when requests queue up behind a refill. The more of
 * the heap that all caches hold, the longer that queue must be. */
#ifndef WORKMEM_DETAIL_HEAP_CACHE_CUH
#define WORKMEM_DETAIL_HEAP_CACHE_CUH

#include "slab.cuh"

enum {
    WMI_SM_BITS = 7,        /* with this many shard bits, an SM has about one cache to itself */
    WMI_LARGE_GROUP = 8,    /* lanes */
    WMI_KEPT_SHARD_BITS = 3 /* a flush leaves a class at least this many */
};

WMI_DEVICE wmi_u32 wmi_class_entry(const wm_heap_ref &heap, wmi_u32 size_class) {
    return wmi_load(heap.class_tables + (wmi_replica() * WMI_CLASS_TABLE_WORDS + size_class));
}

WMI_DEVICE wmi_tree wmi_cache_tree(const wm_heap_ref &heap) {
    const wmi_u32 bits = wmi_opaque(heap.max_shard_bits) + 7;
    return {heap.cache_tree, heap.cache_tree + wmi_tree_nodes(bits), 1, 1, bits};
}

/* The shard for a group of `lanes` lanes, before it is cut to the class's number of them. An SM
 * keeps to few, so that its warps touch few pages. But large groups use slabs up so fast that the
 * warps of an SM spread out even if there are fewer caches than SMs. */
WMI_DEVICE wmi_u32 wmi_own_shard(wmi_u32 lanes) {
    return wmi_sm_hint() + wmi_warp_hint() * ((1u << WMI_SM_BITS) + (lanes >= WMI_LARGE_GROUP));
}

WMI_DEVICE wmi_u32 wmi_choose_cache(const wm_heap_ref &heap, wmi_u32 size_class, wmi_u32 entry,
                                    wmi_u32 shard) {
    return (shard & ~(~0u << wmi_entry_shard_bits(entry))) * heap.classes + size_class;
}

/* The pages that a class's caches can hold. */
WMI_DEVICE wmi_u32 wmi_cache_capacity(wmi_u32 entry) {
    return wmi_entry_pages(entry) << wmi_entry_shard_bits(entry);
}

/* Changes a class's shard bits from those of `entry`. The first replica decides between rivals.
 * Their stores to the others may cross, so a loser brings its own replica up to date. */
WMI_DEVICE void wmi_set_shard_bits(const wm_heap_ref &heap, wmi_u32 size_class, wmi_u32 entry,
                                   wmi_u32 bits) {
    const wmi_u32 changed = wmi_entry_with_shard_bits(entry, bits);
    const wmi_u32 found = atomicCAS(heap.class_tables + size_class, entry, changed);
    if (found == entry)
        wmi_red_add(heap.cache_pages, wmi_cache_capacity(changed) - wmi_cache_capacity(entry));
    WMI_NO_UNROLL
    for (wmi_u32 replica = 1; replica < WMI_REPLICAS; replica++)
        if (found == entry || replica == wmi_replica())
            wmi_store(heap.class_tables + (replica * WMI_CLASS_TABLE_WORDS + size_class),
                      found == entry ? changed : found);
}

/* What a page in a cache costs, where 1 is dear. New slabs may be stranded nearly whole, and at the
 * start of a burst nothing shows how full the heap will get: so 1/16 of the heap costs 1. Once
 * memory is being reused, as `word` or the freed pages show, it is 1/11; and 1/3 if the heap has
 * never been 3/4 full. A heap with no size can grow to make room. */
WMI_DEVICE float wmi_cost_of_cached_page(const wm_heap_ref &heap, wmi_u64 word) {
    const wmi_u32 pages = wmi_mapped_pages(heap);
    if (heap.automatic)
        return __fdividef(10.f, (float)min(2 * pages + 8192, heap.max_pages));
    const wmi_u32 freed = wmi_load(wmi_own_epoch_shard(heap));
    const bool was_full = wmi_load(&wmi_opaque(heap.record)->peak_pages) * 4 > pages * 3;
    const bool reuses = (wmi_cache_reserved(word) > 0 && !wmi_cache_is_dense(word)) ||
                        freed > pages / 8 / WMI_EPOCH_SHARDS;
    return __fdividef(!reuses ? 16.f : was_full ? 11.f : 3.f, (float)pages);
}

/* Called by a group of `lanes` lanes that found its cache locked, as `word`. The queue's length is
 * measured in refills, if the group took it past a power of two. With x the cost of all that caches
 * could then hold, the class doubles its caches from 1/8 + x^4 refills on. So x seldom passes 2. A
 * class with under 1/16 of that needs less in proportion, or one that came late would keep a cache
 * or two, and the whole kernel would wait for those. A queue of more than 8 slabs is cut to that at
 * once. */
WMI_DEVICE void wmi_spread_if_queued(const wm_heap_ref &heap, wmi_u32 size_class, wmi_u32 entry,
                                     wmi_u64 word, wmi_u32 lanes) {
    const wmi_u32 slot_count = wmi_entry_slots(entry), reserved = wmi_cache_reserved(word);
    const wmi_u32 ahead = wmi_cache_taken(word) - reserved, queue = ahead + lanes;
    const wmi_u32 refill = reserved ? max(reserved, slot_count / 2) : slot_count;
    const wmi_u32 bits = wmi_entry_shard_bits(entry);
    if (word & WMI_FLUSHING || (ahead ^ queue) < ahead || queue * 8 < refill ||
        bits >= heap.max_shard_bits)
        return;
    const wmi_u32 doublings = wmi_highest_bit(queue >> wmi_highest_bit(slot_count * 8) | 2);
    const wmi_u32 wider = min(bits + doublings, heap.max_shard_bits);
    const wmi_u32 own = wmi_cache_capacity(wmi_entry_with_shard_bits(entry, wider));
    const int held = (int)(wmi_load(heap.cache_pages) - wmi_cache_capacity(entry) + own);
    const float cost = wmi_cost_of_cached_page(heap, word), x = (float)max(held, 0) * cost;
    const float own_x = fminf(x, (float)(16 * own) * cost);
    if ((float)(queue >> (doublings - 1)) >= (float)refill * (0.125f + x * x * x * own_x))
        wmi_set_shard_bits(heap, size_class, entry, wider);
}

/* Unlocks a cache with `found` as its reservation, of which the caller keeps the first `taken`.
 * `open` is what the cache was. */
WMI_DEVICE void wmi_fill_cache(const wm_heap_ref &heap, wmi_u32 cache, bool open,
                               wmi_reservation found, bool dense, wmi_u32 taken) {
    WMI_ASSERT(wmi_cache_is_locked(heap.caches[cache]) && taken <= found.count);
    wmi_u64 word = (wmi_u64)open << WMI_OPEN_SHIFT;
    if (found.count > 0) {
        if (!open) {
            wmi_red_add(&wmi_opaque(heap.counters)->open_caches.word, 1u);
            wmi_tree_add(wmi_cache_tree(heap), cache);
        }
        wmi_release(); /* the slab's metadata; acquired in malloc.cuh and wmi_flush_cache */
        word = wmi_cache_word(found.page, dense, found.count, taken);
    }
    wmi_store(heap.caches + cache, word);
}

/* Takes a locked, open cache out of the open ones. Closing shard 2^n also takes the class back to n
 * shard bits, so that it keeps only the caches for which requests still queue. */
WMI_DEVICE void wmi_close_cache(const wm_heap_ref &heap, wmi_u32 cache) {
    const wmi_u32 shard = wmi_quotient(cache, wmi_opaque(heap.classes));
    const wmi_u32 size_class = cache - shard * heap.classes;
    wmi_tree_remove(wmi_cache_tree(heap), cache);
    wmi_red_add(&wmi_opaque(heap.counters)->open_caches.word, ~0u);
    if (shard >> WMI_KEPT_SHARD_BITS == 0 || shard & (shard - 1))
        return;
    const wmi_u32 entry = wmi_load(heap.class_tables + size_class);
    if (wmi_entry_shard_bits(entry) > wmi_highest_bit(shard))
        wmi_set_shard_bits(heap, size_class, entry, wmi_highest_bit(shard));
}

/* Frees what an open cache has reserved, and closes it. False if it was not to be had. */
WMI_DEVICE bool wmi_flush_cache(const wm_heap_ref &heap, wmi_u32 cache) {
    const wmi_u64 seen = wmi_load(heap.caches + cache);
    if (wmi_cache_is_locked(seen) || !wmi_cache_is_open(seen))
        return false;
    const wmi_u64 word = atomicOr(heap.caches + cache, WMI_FLUSHING);
    if (wmi_cache_is_locked(word))
        return false;
    wmi_acquire(); /* released in wmi_fill_cache */
    const wmi_u32 left = wmi_cache_reserved(word) - wmi_cache_taken(word);
    if (left > 0)
        wmi_unreserve(heap, {wmi_cache_page(word), left});
    wmi_release(); /* the free slots and pages; acquired in wmi_flush_caches */
    if (wmi_cache_is_open(word)) {
        wmi_close_cache(heap, cache);
        wmi_release(); /* the removal, before the next holder adds the cache again */
    }
    wmi_store(heap.caches + cache, 0ull);
    return true;
}

/* Flushes the open caches, sharing the work with whoever else is short of memory, and says whether
 * there were any. Other warps may open caches again, so it makes a bounded number of picks. */
WMI_DEVICE bool wmi_flush_caches(const wm_heap_ref &heap) {
    const wmi_u32 open = wmi_load(&wmi_opaque(heap.counters)->open_caches.word);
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
