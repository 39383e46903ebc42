/* Where a run or a slab of several pages goes, with no lock: end to end with the others, in the gap
 * that fits best, or where a guess finds room. Each call may miss. It returns the first page, now
 * the caller's, or WMI_NONE. */
#ifndef WORKMEM_DETAIL_HEAP_PLACEMENT_CUH
#define WORKMEM_DETAIL_HEAP_PLACEMENT_CUH

#include "search.cuh"

enum {
    WMI_GUESSES = 16,       /* of a run's place; fewer in a heap that they would read many times */
    WMI_HINTED_GUESSES = 3, /* of those, after the first */
    WMI_GAP_LOOKS = 4,      /* by best fit, at the gaps of each length */
    WMI_GUESS_WINDOW = 256  /* places that a random guess reads, at least */
};

/* The first `count` free pages in a row from `start` on, if they begin within about `window`. */
WMI_DEVICE wmi_u32 wmi_find_near(const wm_heap_ref &heap, wmi_u32 pages, wmi_u32 count,
                                 wmi_u32 start, wmi_u32 window) {
    return wmi_find_pages(heap, start, min(pages, (start + count + window + 31) / 32 * 32), count);
}

/* The first guess. `packed` is where the run would start if runs lay end to end from page 0. In a
 * new heap they do, and rivals get places that do not overlap. */
WMI_DEVICE wmi_u32 wmi_claim_packed(const wm_heap_ref &heap, wmi_u32 pages, wmi_u32 count,
                                    wmi_u32 packed) {
    const wmi_u32 first = wmi_find_near(heap, pages, count, packed, 0);
    if (first == WMI_NONE || !wmi_claim_pages(heap, first, count))
        return WMI_NONE;
    if (count < WMI_LONG_RUN) /* it may have been freed here before */
        wmi_red_and(wmi_hint_leaf(heap, wmi_gaps(heap, count, pages), first / 32),
                    ~(1u << first % 32));
    return first;
}

/* Best fit, which keeps long gaps for long runs: the start of the shortest hinted gap that is long
 * enough. What it leaves of a gap, or finds to have changed, is hinted anew. */
WMI_DEVICE wmi_u32 wmi_claim_best_fit(const wm_heap_ref &heap, wmi_u32 pages, wmi_u32 count) {
    wmi_u32 first = WMI_NONE;
    WMI_NO_UNROLL
    for (wmi_u32 look = count * WMI_GAP_LOOKS;
         first == WMI_NONE && look / WMI_GAP_LOOKS <= WMI_HINTED_RUN; look++) {
        const wmi_u32 length = look / WMI_GAP_LOOKS;
        const wmi_u32 page = wmi_take_hint(heap, wmi_gaps(heap, length, pages));
        if (page == WMI_NONE) {
            look = (length + 1) * WMI_GAP_LOOKS - 1;
            continue;
        }
        const wmi_gap gap = wmi_gap_at(heap, pages, page);
        if (gap.length == length && wmi_claim_pages(heap, gap.first, count))
            first = gap.first;
        wmi_hint_gap(heap, pages,
                     wmi_gap_at(heap, pages, first == WMI_NONE ? page : first + count));
    }
    return first;
}

/* A random guess reaches 2^-shift of the way to the heap's end: twice as far every second time. */
WMI_DEVICE wmi_u32 wmi_reach_shift(wmi_u32 tried) {
    return 5 - min((tried - WMI_HINTED_GUESSES) / 2, 5u);
}

/* Where guess number `tried`, from 1, starts to look for a run, or a number past the heap. Guesses
 * fill gaps before they cut up the free middle. A short run looks where one of its length was
 * freed, and then at random, by turns below `packed` and ever further above it. A long one goes
 * first fit, and hops ever further past the place, `lost`, where a rival came first. */
WMI_DEVICE wmi_u32 wmi_guess_place(const wm_heap_ref &heap, wmi_u32 pages, wmi_u32 count,
                                   wmi_u32 packed, wmi_u32 tried, wmi_u32 lost) {
    if (count >= WMI_LONG_RUN)
        return tried == 1 ? 0 : lost + count * (wmi_random() & wmi_low_bits(min(tried / 2, 10u)));
    if (tried <= WMI_HINTED_GUESSES)
        return min(wmi_take_hint(heap, wmi_gaps(heap, count, pages)), pages);
    const wmi_u32 reach = packed + ((pages - packed) >> wmi_reach_shift(tried));
    const wmi_u32 floor = (tried - WMI_HINTED_GUESSES) % 2 ? 0 : packed;
    return (floor + __umulhi(wmi_random() << 11, reach - floor)) / count * count;
}

/* How many more places that guess reads. A run that missed the gaps would cut up the free middle,
 * and once freed would leave a hint there for the next. So where runs fill under half the heap,
 * a guess that reaches 1/8 of the way or more reads further: up to 32 places for each of its pages,
 * since long gaps are rare, but a burst waits for its slowest reader. */
WMI_DEVICE wmi_u32 wmi_guess_window(wmi_u32 pages, wmi_u32 count, wmi_u32 packed, wmi_u32 tried) {
    if (tried <= WMI_HINTED_GUESSES)
        return 0;
    const wmi_u32 shift = wmi_reach_shift(tried), middle = pages - min(2 * packed, pages);
    return max(shift > 3 ? 0 : min(middle / 4 >> shift, 32 * count), (wmi_u32)WMI_GUESS_WINDOW);
}

/* It makes twice the guesses if it is `persistent`. */
WMI_DEVICE wmi_u32 wmi_claim_by_guesses(const wm_heap_ref &heap, wmi_u32 pages, wmi_u32 count,
                                        wmi_u32 packed, bool persistent) {
    const bool first_fit = count >= WMI_LONG_RUN;
    /* Long runs that ask for more than the heap between them would each read all of it in vain. */
    if (first_fit && packed == pages)
        return WMI_NONE;
    WMI_NO_UNROLL
    for (wmi_u32 tried = 1, first = 0; tried < min((wmi_u32)WMI_GUESSES << persistent, pages / 32);
         tried++) {
        first = wmi_find_near(heap, pages, count,
                              wmi_guess_place(heap, pages, count, packed, tried, first),
                              first_fit ? pages : wmi_guess_window(pages, count, packed, tried));
        if (first == WMI_NONE ? first_fit : wmi_claim_pages(heap, first, count))
            return first;
    }
    return WMI_NONE;
}

/* `count` pages in a row, from 2, which it counts in the usage. */
WMI_DEVICE wmi_u32 wmi_take_run(const wm_heap_ref &heap, wmi_u32 count, bool persistent) {
    const wmi_u32 pages = wmi_mapped_pages(heap);
    /* A claim that fails hides its pages for a while, so the longest are made under the lock. */
    if (count > pages / 32)
        return WMI_NONE;
    const wmi_usage before = wmi_add_usage(heap, {count, 0});
    const wmi_u32 packed = min(before.in_runs + (heap.growable ? before.single : 0), pages);
    wmi_note_usage(heap, pages, before.in_runs + before.single + count);
    wmi_u32 first = wmi_claim_packed(heap, pages, count, packed);
    if (first == WMI_NONE && count < WMI_LONG_RUN && wmi_fits_best(heap, pages))
        first = wmi_claim_best_fit(heap, pages, count);
    if (first == WMI_NONE)
        first = wmi_claim_by_guesses(heap, pages, count, packed, persistent);
    if (first == WMI_NONE)
        wmi_count_freed(heap, {count, 0});
    else
        wmi_acquire(); /* released in wmi_clear_pages */
    return first;
}

#endif
