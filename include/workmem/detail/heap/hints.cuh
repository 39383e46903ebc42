/* Sets of pages that are worth a look: the partial slabs of a class, and the starts of gaps of one
 * length. A leaf has a bit a page, and a summary word has a bit for each of 32 leaves. Leaf n
 * belongs to summary n % summaries, so that any summary samples the whole heap.
 *
 * Hints are unordered. They may be stale or get lost, as when the heap's size passes a power of
 * two, and nothing but speed and the choice of place depends on them. */
#ifndef WORKMEM_DETAIL_HEAP_HINTS_CUH
#define WORKMEM_DETAIL_HEAP_HINTS_CUH

#include "status.cuh"

#define WMI_STALE_HINT (WMI_NONE - 1)

struct wmi_hints {
    wmi_u32 set;
    wmi_u32 pages; /* mapped */
};

WMI_DEVICE wmi_hints wmi_partial_slabs(wmi_u32 size_class, wmi_u32 pages) {
    return {size_class, pages};
}

/* `length` is at most WMI_HINTED_RUN. */
WMI_DEVICE wmi_hints wmi_gaps(const wm_heap_ref &heap, wmi_u32 length, wmi_u32 pages) {
    return {heap.classes + length - 1, pages};
}

WMI_DEVICE wmi_u32 *wmi_hint_leaf(const wm_heap_ref &heap, wmi_hints hints, wmi_u32 leaf) {
    return heap.leaves + (leaf * heap.row_leaves + heap.classes + hints.set);
}

WMI_DEVICE wmi_u32 wmi_summary_shift(wmi_hints hints) {
    return wmi_summary_bits(wmi_page_bits(hints.pages));
}

WMI_DEVICE wmi_u32 *wmi_hint_summary(const wm_heap_ref &heap, wmi_hints hints, wmi_u32 leaf) {
    return wmi_opaque(heap.summaries) +
           (hints.set * heap.set_summaries + (leaf & ((1u << wmi_summary_shift(hints)) - 1)));
}

WMI_DEVICE wmi_u32 wmi_summary_bit(wmi_hints hints, wmi_u32 leaf) {
    return 1u << (leaf >> wmi_summary_shift(hints)) % 32;
}

WMI_DEVICE void wmi_add_hint(const wm_heap_ref &heap, wmi_hints hints, wmi_u32 page) {
    wmi_red_or(wmi_hint_leaf(heap, hints, page / 32), 1u << page % 32);
    wmi_red_or(wmi_hint_summary(heap, hints, page / 32), wmi_summary_bit(hints, page / 32));
}

WMI_DEVICE void wmi_drop_hint(const wm_heap_ref &heap, wmi_hints hints, wmi_u32 page) {
    const wmi_u32 others = ~(1u << page % 32);
    if ((atomicAnd(wmi_hint_leaf(heap, hints, page / 32), others) & others) == 0)
        wmi_red_and(wmi_hint_summary(heap, hints, page / 32), ~wmi_summary_bit(hints, page / 32));
}

/* Picks a hint at random from among 4,096 pages, removes it unless it `stays`, and returns its
 * page. WMI_NONE if those have none, and WMI_STALE_HINT if another look may still find one. Rivals
 * may get the same page. */
WMI_DEVICE wmi_u32 wmi_take_hint(const wm_heap_ref &heap, wmi_hints hints, bool stays = false) {
    hints.pages = wmi_opaque(hints.pages);
    const wmi_u32 random = wmi_random(), shift = wmi_summary_shift(hints);
    wmi_u32 leaf = random & ((1u << shift) - 4);
    wmi_u32 *const summaries = wmi_hint_summary(heap, hints, leaf);
    const uint4 four = wmi_load_four(summaries);
    const wmi_u32 filled = wmi_nonzero_words(four);
    if (filled == 0)
        return WMI_NONE;
    const wmi_u32 word = wmi_bit_after(filled * 0x11111111u, random) % 4;
    const wmi_u32 chosen = wmi_bit_after(wmi_word_of(four, word), random >> 16);
    leaf += word + (chosen << shift);

    const wmi_u32 bits = leaf < hints.pages / 32 ? wmi_load(wmi_hint_leaf(heap, hints, leaf)) : 0;
    if ((stays ? bits : bits & (bits - 1)) == 0)
        wmi_red_and(summaries + word, ~(1u << chosen));
    if (bits == 0)
        return WMI_STALE_HINT;
    const wmi_u32 bit = wmi_bit_after(bits, wmi_random());
    if (!stays)
        wmi_red_and(wmi_hint_leaf(heap, hints, leaf), ~(1u << bit));
    return leaf * 32 + bit;
}

#endif
