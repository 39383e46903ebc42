/* What a request needs to know of the heap as a whole: its size, how full it is, and whether a
 * search for pages has just failed. */
#ifndef WORKMEM_DETAIL_HEAP_STATUS_CUH
#define WORKMEM_DETAIL_HEAP_STATUS_CUH

#include "../common/lanes.cuh"
#include "metadata.h"

WMI_DEVICE wmi_u32 wmi_replica(void) {
    return wmi_sm_hint() % WMI_REPLICAS;
}

WMI_DEVICE wmi_u32 wmi_mapped_pages(const wm_heap_ref &heap) {
    return heap.growable ? wmi_load(&heap.status[wmi_replica()].pages) : wmi_opaque(heap.max_pages);
}

/* The least n for which pages <= 2^n. */
WMI_DEVICE wmi_u32 wmi_page_bits(wmi_u32 pages) {
    return wmi_highest_bit(pages - 1) + 1;
}

WMI_DEVICE wmi_u32 wmi_pressure(const wm_heap_ref &heap) {
    return wmi_load(&heap.status[wmi_replica()].pressure);
}

WMI_DEVICE bool wmi_is_crowded(const wm_heap_ref &heap) {
    return wmi_load(&heap.status[wmi_replica()].crowded) != 0;
}

/* Whether a heap of `pages` pages would sooner grow than run short. */
WMI_DEVICE bool wmi_will_grow(const wm_heap_ref &heap, wmi_u32 pages) {
    return heap.automatic && pages < wmi_opaque(heap.max_pages);
}

/* Whether runs and long slabs are placed by best fit, which costs some loads in malloc and free. */
WMI_DEVICE bool wmi_fits_best(const wm_heap_ref &heap, wmi_u32 pages) {
    return wmi_is_crowded(heap) && !wmi_will_grow(heap, pages);
}

/* With fewer pages free than this, a heap is under pressure. One with no size then grows, and so
 * needs less: 1/32 of it, and 384 pages or a quarter of it. */
WMI_DEVICE wmi_u32 wmi_spare_pages(const wm_heap_ref &heap, wmi_u32 pages) {
    return wmi_will_grow(heap, pages) ? pages / 32 + min(pages / 4, 384u) : pages / 4;
}

/* Updates the peak and the pressure, once pages have been taken. If two updates race and leave the
 * wrong pressure, the next one corrects it. */
WMI_DEVICE void wmi_note_usage(const wm_heap_ref &heap, wmi_u32 pages, wmi_u32 used) {
    wmi_u32 *peak = &wmi_opaque(heap.record)->peak_pages;
    const wmi_u32 old_peak = wmi_load(peak), old_pressure = wmi_pressure(heap);
    const bool was_crowded = wmi_is_crowded(heap);
    used = min(used, pages);
    if (used > old_peak)
        wmi_red_max(peak, used);
    const wmi_u32 left = pages - used, spare = wmi_spare_pages(heap, pages);
    const wmi_u32 pressure = (left < spare) + (left * 2 < spare) + (left * 4 < spare);
    const bool crowded = used * 8 > pages * 5;
    if (pressure == old_pressure && crowded == was_crowded)
        return;
    WMI_NO_UNROLL
    for (wmi_u32 replica = 0; replica < WMI_REPLICAS; replica++) {
        wmi_store(&wmi_opaque(heap.status)[replica].pressure, pressure);
        wmi_store(&wmi_opaque(heap.status)[replica].crowded, (wmi_u32)crowded);
    }
}

/* Adds to the usage, and returns what it was. Atomics read it faster than loads, as it is hot. */
WMI_DEVICE wmi_usage wmi_add_usage(const wm_heap_ref &heap, wmi_usage more) {
    wmi_usage *usage = &wmi_opaque(heap.counters)->usage;
    return {atomicAdd(&usage->in_runs, more.in_runs), atomicAdd(&usage->single, more.single)};
}

/* Counts a run or slab as taken, in a heap of `pages` pages. */
WMI_DEVICE void wmi_count_taken(const wm_heap_ref &heap, wmi_u32 pages, wmi_usage more) {
    if (more.in_runs + more.single == 0)
        return;
    const wmi_usage before = wmi_add_usage(heap, more);
    wmi_note_usage(heap, pages, before.in_runs + more.in_runs + before.single + more.single);
}

WMI_DEVICE void wmi_count_freed(const wm_heap_ref &heap, wmi_usage less) {
    wmi_usage *usage = &wmi_opaque(heap.counters)->usage;
    if (less.in_runs)
        wmi_red_add(&usage->in_runs, 0 - less.in_runs);
    if (less.single)
        wmi_red_add(&usage->single, 0 - less.single);
}

WMI_DEVICE wmi_u32 *wmi_own_epoch_shard(const wm_heap_ref &heap) {
    return &wmi_opaque(heap.counters)->free_epoch[wmi_sm_hint() % WMI_EPOCH_SHARDS].word;
}

/* Pages that are freed, or claimed in vain, end every shortage that was noted before. */
WMI_DEVICE void wmi_raise_free_epoch(const wm_heap_ref &heap) {
    wmi_release(); /* the cleared bits of the page bitmap; acquired in wmi_free_epoch */
    wmi_red_add(wmi_own_epoch_shard(heap), 1u);
}

WMI_DEVICE wmi_u32 wmi_free_epoch(const wm_heap_ref &heap) {
    wmi_u32 sum = 0;
    WMI_NO_UNROLL
    for (wmi_u32 i = 0; i < WMI_EPOCH_SHARDS; i += 4) {
        const wmi_line *four = wmi_opaque(heap.counters)->free_epoch + i;
        sum += wmi_load(&four[0].word) + wmi_load(&four[1].word) + wmi_load(&four[2].word) +
               wmi_load(&four[3].word);
    }
    wmi_acquire(); /* released in wmi_raise_free_epoch */
    return sum;
}

/* The fewest pages in a row that a search has failed to find, with none freed since;
 * or WMI_NONE. */
WMI_DEVICE wmi_u32 wmi_known_shortage(const wm_heap_ref &heap) {
    const wmi_u64 shortage = wmi_load(&wmi_opaque(heap.counters)->shortage);
    if (shortage == 0)
        return WMI_NONE;
    if (shortage >> 32 == wmi_free_epoch(heap))
        return (wmi_u32)shortage;
    atomicCAS(&wmi_opaque(heap.counters)->shortage, shortage, 0ull);
    return WMI_NONE;
}

#endif
