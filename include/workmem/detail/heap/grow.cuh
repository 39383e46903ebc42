/* How a heap with no size grows. The host only maps memory (common/growth.h). Kernels then prepare
 * the new pages and publish them, since no other work could be sure to run on a full GPU.
 *
 * Publishing goes by rounds. A round covers the pages from the published count to its end, and
 * whoever is short of pages takes a piece of it: the pages of one word of the bitmap. The thread
 * that finishes the last piece writes the new count. */
#ifndef WORKMEM_DETAIL_HEAP_GROW_CUH
#define WORKMEM_DETAIL_HEAP_GROW_CUH

#include "../common/back_off.cuh"
#include "../common/growth.cuh"
#include "guards.h"
#include "page_bitmap.cuh"

/* Every replica of the status has at least this many pages, and no shortage from before stands. */
WMI_DEVICE wmi_u32 wmi_published_pages(const wm_heap_ref &heap) {
    const wmi_u32 pages = wmi_load(&wmi_opaque(heap.status)[WMI_REPLICAS].pages);
    wmi_acquire(); /* released in wmi_publish_pages */
    return pages;
}

/* Every allocation lies within so many pages, even one from an SM whose replica is ahead of the
 * caller's: the first replica is written before the others. */
WMI_DEVICE wmi_u32 wmi_prepared_pages(const wm_heap_ref &heap) {
    return heap.growable ? wmi_load(&heap.status[0].pages) : heap.max_pages;
}

WMI_DEVICE wmi_growth *wmi_growth_of(const wm_heap_ref &heap) {
    return &wmi_opaque(heap.record)->growth;
}

/* Mapped, and perhaps not yet published. */
WMI_DEVICE wmi_u32 wmi_known_pages(const wm_heap_ref &heap) {
    return wmi_known_units(wmi_growth_of(heap)) << (WMI_UNIT_SHIFT - heap.page_shift);
}

WMI_DEVICE void wmi_fill_words(void *memory, wmi_u32 bytes, wmi_u32 word) {
    WMI_NO_UNROLL
    for (wmi_u32 at = 0; at < bytes; at += sizeof(uint4))
        *(uint4 *)((char *)memory + at) = make_uint4(word, word, word, word);
}

WMI_DEVICE void wmi_prepare_piece(const wm_heap_ref &heap, wmi_u32 first) {
    const wmi_u32 leaves = wmi_opaque(heap.row_leaves);
    wmi_fill_words(heap.leaves + first / 32 * leaves, leaves * sizeof(wmi_u32), 0);
#ifdef WM_CHECKED
    wmi_fill_words(heap.base + ((size_t)first << heap.page_shift), 32 << heap.page_shift,
                   WMI_POISON_BYTE * 0x01010101u);
#endif
}

/* The cursors have run off the old end, and the number of shards may have changed. */
WMI_DEVICE void wmi_publish_pages(const wm_heap_ref &heap, wmi_u32 pages) {
    wmi_release(); /* all pieces; acquired in search.cuh and placement.cuh */
    wmi_store(&wmi_opaque(heap.status)[0].pages, pages);
    wmi_release(); /* that, for wmi_prepared_pages; acquired in the same places */
    WMI_NO_UNROLL
    for (wmi_u32 replica = 0; replica < WMI_REPLICAS; replica++) {
        wmi_store(&wmi_opaque(heap.status)[replica].pages, pages);
        wmi_store(&wmi_opaque(heap.status)[replica].pressure, 0u);
    }
    wmi_raise_free_epoch(heap);
    WMI_NO_UNROLL
    for (wmi_u32 shard = 0; shard >> wmi_shard_bits_for(heap, pages) == 0; shard++)
        wmi_store(wmi_cursor(heap, shard), 0u);
    wmi_store(&wmi_opaque(heap.counters)->pages_prepared, 0u);
    wmi_release(); /* all of the above; acquired in wmi_published_pages */
    wmi_store(&wmi_opaque(heap.status)[WMI_REPLICAS].pages, pages);
}

/* Does a piece of the round under way, if one is left. */
WMI_DEVICE void wmi_take_piece(const wm_heap_ref &heap) {
    const wmi_u64 round = atomicAdd(&wmi_opaque(heap.counters)->round, 32ull);
    const wmi_u32 first = (wmi_u32)round, end = (wmi_u32)(round >> 32);
    if (first >= end)
        return;
    wmi_acquire(); /* released in wmi_publish_to */
    const wmi_u32 length = end - wmi_published_pages(heap);
    wmi_prepare_piece(heap, first);
    wmi_release(); /* the piece; acquired just below */
    if (atomicAdd(&wmi_opaque(heap.counters)->pages_prepared, 32u) + 32 != length)
        return;
    wmi_acquire(); /* released just above */
    wmi_publish_pages(heap, end);
}

/* Works until `pages`, which are known to be mapped, are published. After a reset much more than
 * that may be mapped, so a round's size is bounded, and its cost is in proportion to the use.
 * The loop ends since whoever has taken a piece waits for nothing. */
WMI_DEVICE void wmi_publish_to(const wm_heap_ref &heap, wmi_u32 pages) {
    for (wmi_u32 sleep = 1500;;) {
        const wmi_u64 round = wmi_load(&wmi_opaque(heap.counters)->round);
        const wmi_u32 end = (wmi_u32)(round >> 32), published = wmi_published_pages(heap);
        if (published >= pages)
            return;
        if ((wmi_u32)round < end) {
            wmi_take_piece(heap);
        } else if (published < end) {
            wmi_back_off(sleep);
        } else { /* Ends only rise, so the swap fails if a round has begun since the first load. */
            const wmi_u32 bound = max((pages + 31) & ~31u, 8 * published + 16384);
            wmi_release(); /* the last round's; acquired in wmi_take_piece */
            atomicCAS(&wmi_opaque(heap.counters)->round, round,
                      (wmi_u64)min(wmi_known_pages(heap), bound) << 32 | published);
        }
    }
}

/* The free pages at the end of the first `pages`, or at least `most` of them. */
WMI_DEVICE wmi_u32 wmi_free_pages_at_end(const wm_heap_ref &heap, wmi_u32 pages, wmi_u32 most) {
    wmi_u32 count = 0;
    WMI_NO_UNROLL
    for (wmi_u32 taken = 0; taken == 0 && count < min(most, pages); count += __clz((int)taken))
        taken = wmi_load(wmi_bitmap_word(heap, (pages - count) / 32 - 1));
    return count;
}

/* The size that a request needs, once it has found no `count` pages in a row; or 0 if the heap has
 * grown since. Otherwise every request that had failed at the old size would add a step. */
WMI_DEVICE wmi_u32 wmi_pages_needed(const wm_heap_ref &heap, wmi_u32 published, wmi_u32 count) {
    const wmi_u64 failed = wmi_load(&wmi_opaque(heap.counters)->failed_search);
    if (count <= published && (failed >> 32 != published || ~(wmi_u32)failed > count))
        return 0;
    return published + count - min(wmi_free_pages_at_end(heap, published, count), count - 1);
}

/* Asks for more if little is free. Gives the size to wait for, or 0: one that is mapped already, or
 * if `eager` one that is on its way. */
WMI_DEVICE wmi_u32 wmi_pages_wanted(const wm_heap_ref &heap, wmi_u32 published, bool eager) {
    const wmi_usage *usage = &wmi_opaque(heap.counters)->usage;
    const wmi_u32 used = wmi_load(&usage->in_runs) + wmi_load(&usage->single);
    if (used + wmi_spare_pages(heap, published) <= published || published == heap.max_pages)
        return 0;
    wmi_ask_ahead(wmi_growth_of(heap), published >> (WMI_UNIT_SHIFT - heap.page_shift));
    const bool waits =
        wmi_known_pages(heap) > published || (eager && !wmi_has_failed(wmi_growth_of(heap)));
    return waits ? published + 1 : 0;
}

/* Grows the heap if a search for `count` pages has failed, or with a count of 0 if little is free.
 * Returns whether it has grown, and so is worth another attempt. The caller may hold its cache's
 * lock, since every wait here is bounded, and none is for a lock of the heap. */
WMI_DEVICE bool wmi_grow(const wm_heap_ref &heap, wmi_u32 count, bool eager) {
    const wmi_u32 published = wmi_published_pages(heap);
    const wmi_u32 pages = count > 0 ? wmi_pages_needed(heap, published, count)
                                    : wmi_pages_wanted(heap, published, eager);
    if (pages == 0)
        return count > 0;
    const wmi_growth_outcome outcome =
        wmi_grow_to(wmi_growth_of(heap), wmi_units_for((wmi_u64)pages << heap.page_shift));
    if (outcome == WMI_GROWN)
        wmi_publish_to(heap, pages);
    else if (count > 0 && wmi_load(&heap.record->details.growth) != outcome)
        wmi_store(&heap.record->details.growth, (wmi_u32)outcome);
    return wmi_published_pages(heap) != published;
}

#endif
