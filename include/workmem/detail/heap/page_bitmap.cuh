/* The page bitmap, the cursors that say where to look in it, and the only two ways to change it:
 * claiming pages and giving them back.
 *
 * Single pages come from shards (word w is in shard w % shards), so that thousands of warps do not
 * meet on one word. They fill the heap from its end and runs fill it from its start, so that
 * neither cuts up the other's room. A heap that can grow keeps its end clear instead, for
 * trimming. */
#ifndef WORKMEM_DETAIL_HEAP_PAGE_BITMAP_CUH
#define WORKMEM_DETAIL_HEAP_PAGE_BITMAP_CUH

#include "hints.cuh"

WMI_DEVICE wmi_u32 *wmi_bitmap_word(const wm_heap_ref &heap, wmi_u32 word) {
    return heap.bitmap + word * WMI_SECTOR_WORDS;
}

WMI_DEVICE wmi_u32 wmi_shard_bits_for(const wm_heap_ref &heap, wmi_u32 pages) {
    return wmi_bitmap_shard_bits(wmi_page_bits(pages), heap.automatic);
}

/* A shard's cursor counts its pages, in filling order. Those before it are likely to be taken. */
WMI_DEVICE wmi_u32 *wmi_cursor(const wm_heap_ref &heap, wmi_u32 shard) {
    return heap.cursors + shard * WMI_SECTOR_WORDS;
}

/* From a word's place in the bitmap to its place in the filling order of single pages, and back. */
WMI_DEVICE wmi_u32 wmi_filling_order(const wm_heap_ref &heap, wmi_u32 word) {
    return heap.growable ? word : wmi_opaque(heap.max_pages) / 32 - 1 - word;
}

/* Moves the cursor of a page's shard back to that page, if it has gone past. */
WMI_DEVICE void wmi_rewind_cursor(const wm_heap_ref &heap, wmi_u32 shard_bits, wmi_u32 page) {
    const wmi_u32 place = wmi_filling_order(heap, page / 32);
    wmi_red_min(wmi_cursor(heap, place & ((1u << shard_bits) - 1)),
                (place >> shard_bits) * 32 + page % 32);
}

/* The bits of word `word` that stand for pages in [first, end). */
WMI_DEVICE wmi_u32 wmi_pages_in_word(wmi_u32 word, wmi_u32 first, wmi_u32 end) {
    return wmi_low_bits(end - word * 32) & ~0u << (max(first, word * 32) % 32);
}

/* Free pages in a row. A length of WMI_HINTED_RUN stands for any longer one too. */
struct wmi_gap {
    wmi_u32 first, length;
};

/* The gap that `page` lies in. Its length is 0 if the page is taken, or lies so deep in a gap that
 * the start is out of sight. */
WMI_DEVICE wmi_gap wmi_gap_at(const wm_heap_ref &heap, wmi_u32 pages, wmi_u32 page) {
    static_assert(WMI_HINTED_RUN == 32, "a word's worth is read on either side");
    const auto taken = [&](wmi_u32 at) {
        return at < pages / 32 ? wmi_load(wmi_bitmap_word(heap, at)) : ~0u;
    };
    const wmi_u32 word = page / 32;
    const wmi_u32 below = taken(word - 1), own = taken(word), above = taken(word + 1);
    const wmi_u32 before = __clz((int)__funnelshift_r(below, own, page));
    const wmi_u32 from = __clz((int)__brev(__funnelshift_r(own, above, page)));
    return {page - before, from == 0 || before == 32 ? 0 : min(before + from, 32u)};
}

WMI_DEVICE void wmi_hint_gap(const wm_heap_ref &heap, wmi_u32 pages, wmi_gap gap) {
    if (gap.length > 1 && gap.length <= WMI_HINTED_RUN)
        wmi_add_hint(heap, wmi_gaps(heap, gap.length, pages), gap.first);
}

/* Gives back pages whose states are zero. The caller corrects the usage. Best fit needs the length
 * of the whole gap that they join; otherwise they are hinted as they are. */
WMI_DEVICE void wmi_clear_pages(const wm_heap_ref &heap, wmi_u32 first, wmi_u32 count) {
    const wmi_u32 pages = wmi_mapped_pages(heap);
    const bool merges = wmi_fits_best(heap, pages); /* it arrives while the fence waits */
    wmi_release(); /* the pages' contents and states; acquired in search.cuh and placement.cuh */
    WMI_NO_UNROLL
    for (wmi_u32 word = first / 32; word * 32 < first + count; word++) {
        const wmi_u32 bits = wmi_pages_in_word(word, first, first + count);
        wmi_red_and(wmi_bitmap_word(heap, word), ~bits);
        wmi_rewind_cursor(heap, wmi_shard_bits_for(heap, pages), word * 32 + wmi_lowest_bit(bits));
    }
    wmi_hint_gap(heap, pages, merges ? wmi_gap_at(heap, pages, first) : wmi_gap{first, count});
    wmi_raise_free_epoch(heap);
}

/* Gives back a whole run or slab. */
WMI_DEVICE void wmi_give_pages(const wm_heap_ref &heap, wmi_u32 first, wmi_u32 count) {
    wmi_count_freed(heap, wmi_usage_of(&heap, first, count));
    wmi_clear_pages(heap, first, count);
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
            wmi_raise_free_epoch(heap);
            return false;
        }
        if (word == first / 32)
            return true;
    }
}

#endif
