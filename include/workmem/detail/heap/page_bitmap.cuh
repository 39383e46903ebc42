/* The pool of free pages: a bitmap, the hints that say where to look in it, and the only two ways
 * to change it, claiming pages and giving them back.
 *
 * Single pages are dealt from stripes (word w is in stripe w % stripes), so that thousands of warps
 * do not meet on one word. They fill the heap from its end and runs fill it from its start, so that
 * neither cuts up the other's room. A heap that can grow keeps its end clear instead,
 * for trimming. */
#ifndef WORKMEM_DETAIL_HEAP_PAGE_BITMAP_CUH
#define WORKMEM_DETAIL_HEAP_PAGE_BITMAP_CUH

#include "../common/lanes.cuh"
#include "metadata.h"

WMI_DEVICE wmi_u32 wmi_mapped_pages(const wm_heap_ref &heap) {
    return heap.growable ? wmi_load(&wmi_opaque(heap.record)->pages) : heap.max_pages;
}

/* log2 of the number of stripes that leave each at most 32 words, or of 4 if that is more. */
WMI_DEVICE wmi_u32 wmi_least_stripe_bits(wmi_u32 pages) {
    return wmi_highest_bit((pages - 1) >> 10 | 2) + 1;
}

/* Those that deal single pages. A large heap has more, as every SM may want pages at once. */
WMI_DEVICE wmi_u32 wmi_stripe_bits(wmi_u32 pages) {
    return max(wmi_least_stripe_bits(pages), pages > WMI_LARGE_PAGES ? WMI_LARGE_STRIPE_BITS : 0u);
}

WMI_DEVICE wmi_u32 *wmi_bitmap_word(const wm_heap_ref &heap, wmi_u32 word) {
    return heap.pool + (size_t)word * WMI_SECTOR_WORDS;
}

/* A stripe's mark counts its pages, in filling order. Those before the mark are likely taken. */
WMI_DEVICE wmi_u32 *wmi_stripe_mark(const wm_heap_ref &heap, wmi_u32 stripe) {
    return heap.stripes + (size_t)stripe * WMI_SECTOR_WORDS;
}

/* From a word's place in the pool to its place in the filling order of single pages, and back. */
WMI_DEVICE wmi_u32 wmi_filling_order(const wm_heap_ref &heap, wmi_u32 word) {
    return heap.growable ? word : heap.max_pages / 32 - 1 - word;
}

/* Moves the mark of a page's stripe back to that page, if it has gone past. */
WMI_DEVICE void wmi_rewind_stripe(const wm_heap_ref &heap, wmi_u32 stripe_bits, wmi_u32 page) {
    const wmi_u32 place = wmi_filling_order(heap, page / 32);
    wmi_red_min(wmi_stripe_mark(heap, place & ((1u << stripe_bits) - 1)),
                (place >> stripe_bits) * 32 + page % 32);
}

/* The bits of pool word `word` that stand for pages in [first, end). */
WMI_DEVICE wmi_u32 wmi_pages_in_word(wmi_u32 word, wmi_u32 first, wmi_u32 end) {
    return wmi_low_bits(end - word * 32) & ~0u << (max(first, word * 32) % 32);
}

/* Pages that are freed, or claimed in vain, end every shortage that was noted before. */
WMI_DEVICE void wmi_note_gain(const wm_heap_ref &heap) {
    wmi_release(); /* the cleared pool bits; acquired in wmi_sum_of_gains */
    wmi_red_add(&wmi_opaque(heap.search)->gains[wmi_sm_hint() % WMI_GAIN_COUNTERS].word, 1u);
}

WMI_DEVICE wmi_u32 wmi_sum_of_gains(const wm_heap_ref &heap) {
    wmi_u32 sum = 0;
    WMI_NO_UNROLL
    for (wmi_u32 i = 0; i < WMI_GAIN_COUNTERS; i += 2) {
        const wmi_line *pair = wmi_opaque(heap.search)->gains + i;
        sum += wmi_load(&pair[0].word) + wmi_load(&pair[1].word);
    }
    wmi_acquire(); /* released in wmi_note_gain */
    return sum;
}

/* True if a search has found no `count` free pages in a row, and none have been freed since. */
WMI_DEVICE bool wmi_known_short_of(const wm_heap_ref &heap, wmi_u32 count) {
    const wmi_u64 shortage = wmi_load(&wmi_opaque(heap.search)->shortage);
    if (shortage == 0 || (wmi_u32)shortage > count)
        return false;
    if (shortage >> 32 == wmi_sum_of_gains(heap))
        return true;
    atomicCAS(&wmi_opaque(heap.search)->shortage, shortage, 0ull);
    return false;
}

/* Notes that a run or slab of `before` pages has `after` now. */
WMI_DEVICE void wmi_recount(const wm_heap_ref &heap, wmi_u32 before, wmi_u32 after) {
    if (wmi_long_pages(before) != wmi_long_pages(after))
        wmi_red_add(&wmi_opaque(heap.search)->long_pages.word,
                    wmi_long_pages(after) - wmi_long_pages(before));
}

/* Gives back a run or slab, or an end of a run that keeps `kept` pages. */
WMI_DEVICE void wmi_give_pages(const wm_heap_ref &heap, wmi_u32 first, wmi_u32 count,
                               wmi_u32 kept = 0) {
    const wmi_u32 stripe_bits = wmi_stripe_bits(wmi_mapped_pages(heap));
    wmi_release(); /* the pages' contents and metadata; acquired in wmi_take_pages */
    WMI_NO_UNROLL
    for (wmi_u32 word = first / 32; word * 32 < first + count; word++) {
        const wmi_u32 bits = wmi_pages_in_word(word, first, first + count);
        wmi_red_and(wmi_bitmap_word(heap, word), ~bits);
        wmi_rewind_stripe(heap, stripe_bits, word * 32 + wmi_lowest_bit(bits));
    }
    wmi_recount(heap, kept + count, kept);
    wmi_note_gain(heap);
}

/* Takes all of [first, first + count), or none. It starts at the far end, so that a rival who sees
 * half a claim skips to where the whole will end, and runs of one size pack without gaps. */
WMI_DEVICE bool wmi_claim_pages(const wm_heap_ref &heap, wmi_u32 first, wmi_u32 count) {
    const wmi_u32 end = first + count;
    WMI_NO_UNROLL
    for (wmi_u32 word = (end - 1) / 32;; word--) {
        wmi_u32 bits = wmi_pages_in_word(word, first, end);
        const wmi_u32 before = atomicOr(wmi_bitmap_word(heap, word), bits);
        if (before & bits) {
            bits &= ~before;
            if (bits == 0 && word == (end - 1) / 32)
                return false;
            wmi_red_and(wmi_bitmap_word(heap, word), ~bits);
            WMI_NO_UNROLL
            while (++word * 32 < end)
                wmi_red_and(wmi_bitmap_word(heap, word), ~wmi_pages_in_word(word, first, end));
            wmi_note_gain(heap);
            return false;
        }
        if (word == first / 32)
            return true;
    }
}

#endif
