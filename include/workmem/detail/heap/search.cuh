/* Finding free pages: by hints and guesses first, which takes no lock, and then by reading the
 * whole pool, which one thread does for all who are waiting. */
#ifndef WORKMEM_DETAIL_HEAP_SEARCH_CUH
#define WORKMEM_DETAIL_HEAP_SEARCH_CUH

#include "page_bitmap.cuh"

enum {
    WMI_HASTY_TRIES = 32,   /* before a run is sought under the lock */
    WMI_HASTY_WINDOW = 256, /* places that a try for a short run reads */
    WMI_LONG_RUN = 32       /* pages */
};

/* One page by the stripes' marks, or WMI_NONE. The inner loop ends because it moves to the next
 * word unless a rival has just taken a page of this one. */
WMI_DEVICE wmi_u32 wmi_take_striped_page(const wm_heap_ref &heap, wmi_u32 pages) {
    const wmi_u32 stripe_bits = wmi_stripe_bits(pages), stripes = 1u << stripe_bits;
    const wmi_u32 first = wmi_random();
    WMI_NO_UNROLL
    for (wmi_u32 tried = 0; tried < stripes; tried++) {
        const wmi_u32 stripe = (first + tried) & (stripes - 1);
        wmi_u32 *mark = wmi_stripe_mark(heap, stripe);
        if (tried == 1 && wmi_known_short_of(heap, 1))
            break;
        const wmi_u32 turn = atomicAdd(mark, 1u);
        wmi_u32 bit = turn % 32;
        for (wmi_u32 place = (turn / 32 << stripe_bits) + stripe; place < pages / 32;) {
            const wmi_u32 word = wmi_filling_order(heap, place);
            const wmi_u32 before = atomicOr(wmi_bitmap_word(heap, word), 1u << bit);
            if (!(before >> bit & 1))
                return word * 32 + bit;
            if (~before) {
                bit = wmi_bit_after(~before, wmi_random());
            } else {
                place += stripes;
                wmi_red_max(mark, (place >> stripe_bits) * 32);
            }
        }
    }
    return WMI_NONE;
}

/* Bit i of the result says that `count` (at most 32) bits of `vacant` are set from bit i on. */
WMI_DEVICE wmi_u32 wmi_starts_of_rows(wmi_u32 vacant, wmi_u32 count) {
    for (wmi_u32 length = 1; length < count;) {
        const wmi_u32 step = min(length, count - length);
        vacant &= vacant >> step;
        length += step;
    }
    return vacant;
}

WMI_DEVICE bool wmi_four_words_are_full(const wmi_u32 *word) {
    return (wmi_load(word) & wmi_load(word + WMI_SECTOR_WORDS) &
            wmi_load(word + 2 * WMI_SECTOR_WORDS) & wmi_load(word + 3 * WMI_SECTOR_WORDS)) == ~0u;
}

/* The first `count` free pages in a row in [start, end), or WMI_NONE. `end` is a multiple of 32.
 * Each candidate is read from its far end, so that one taken page rules out many. */
WMI_DEVICE wmi_u32 wmi_find_pages(const wm_heap_ref &heap, wmi_u32 start, wmi_u32 end,
                                  wmi_u32 count) {
    WMI_NO_UNROLL
    for (wmi_u32 word = (start + count - 1) / 32; start + count <= end;) {
        const wmi_u32 taken = wmi_load(wmi_bitmap_word(heap, word));
        if (!(taken & wmi_pages_in_word(word, start, start + count))) {
            if (word-- == start / 32)
                return start;
            continue;
        }
        const wmi_u32 ahead = ~0u << max(start, word * 32) % 32;
        const wmi_u32 inside = count < 32 ? wmi_starts_of_rows(~taken & ahead, count) : 0;
        if (inside)
            return word * 32 + wmi_lowest_bit(inside);
        start = word * 32 + wmi_highest_bit(taken) + 1;
        /* Full words are the bulk of a long search. */
        while (taken == ~0u && count < 128 && start + 128 <= end &&
               wmi_four_words_are_full(wmi_bitmap_word(heap, start / 32)))
            start += 128;
        word = (start + count - 1) / 32;
    }
    return WMI_NONE;
}

/* Returns WMI_NONE with the search lock held. If another thread has it, waits for that search to
 * end instead, which it does because its holder waits for nothing, and returns how many pages it
 * refused: 0 if it found them. */
WMI_DEVICE wmi_u32 wmi_lock_search(const wm_heap_ref &heap) {
    wmi_u32 *lock = &wmi_opaque(heap.search)->lock.word;
    wmi_u32 seen = wmi_load(lock);
    if (!(seen & 1) && !((seen = atomicOr(lock, 1u)) & 1))
        return WMI_NONE;
    wmi_u32 now;
    while ((now = wmi_load(lock)) == seen)
        __nanosleep(2000);
    return now >> 1 & 0xffffff;
}

WMI_DEVICE void wmi_unlock_search(const wm_heap_ref &heap, wmi_u32 refused) {
    wmi_u32 *lock = &wmi_opaque(heap.search)->lock.word;
    const wmi_u32 next_round = ((wmi_load(lock) >> 25) + 1) << 25;
    wmi_store(lock, next_round | refused << 1);
}

/* Where hasty try number `tried` starts to look for a run. `packed` is where it would start if runs
 * lay end to end from page 0. In a new heap they do, and rivals get places that do not overlap.
 *
 * Later tries fill holes before they cut up the free middle. A short run picks at random, by turns
 * below `packed` and ever further above it. A long one goes first fit, and hops ever further past
 * the place, `lost`, where a rival came first. */
WMI_DEVICE wmi_u32 wmi_place_to_try(wmi_u32 pages, wmi_u32 count, wmi_u32 packed, wmi_u32 tried,
                                    wmi_u32 lost) {
    if (tried == 0)
        return packed;
    if (count >= WMI_LONG_RUN)
        return tried == 1 ? 0 : lost + count * (wmi_random() & wmi_low_bits(min(tried / 2, 10u)));
    const wmi_u32 reach = packed + ((pages - packed) >> (5 - min(tried / 2, 5u)));
    const wmi_u32 floor = tried % 2 ? 0 : packed;
    return (floor + __umulhi(wmi_random() << 11, reach - floor)) / count * count;
}

/* `count` pages in a row, or WMI_NONE. The locked search is first fit from page 0. Once the hasty
 * tries are spent, the loop goes round only when a rival's claim or search has come first. */
WMI_DEVICE wmi_u32 wmi_take_run(const wm_heap_ref &heap, wmi_u32 pages, wmi_u32 count) {
    enum { LOCKED = WMI_HASTY_TRIES + 1 };
    if (wmi_known_short_of(heap, count))
        return WMI_NONE;
    /* A claim that fails hides its pages for a while, so the longest are made under the lock. */
    const bool hasty = count > 1 && count <= pages / 32;
    const wmi_u32 packed =
        hasty ? min(atomicAdd(&wmi_opaque(heap.search)->long_pages.word, count), pages) : pages;
    /* Long runs that ask for more than the heap between them would each read all of it in vain. */
    wmi_u32 tried = hasty && (packed < pages || count < WMI_LONG_RUN) ? 0 : WMI_HASTY_TRIES;
    wmi_u32 first = 0, gains = 0;
    for (;;) {
        wmi_u32 end = pages;
        if (tried < WMI_HASTY_TRIES) {
            first = wmi_place_to_try(pages, count, packed, tried, first);
            if (tried == 0 || count < WMI_LONG_RUN)
                end = min(pages, (first + count + (tried ? WMI_HASTY_WINDOW : 0) + 31) / 32 * 32);
            tried++;
        } else if (tried != LOCKED) {
            const wmi_u32 refused = wmi_lock_search(heap);
            if (refused == WMI_NONE) {
                tried = LOCKED;
                gains = wmi_sum_of_gains(heap);
                first = 0;
            } else if (refused == 0 || refused > count) {
                continue;
            } else {
                first = WMI_NONE;
                break;
            }
        }
        first = wmi_find_pages(heap, first, end, count);
        if (first == WMI_NONE ? tried == LOCKED : wmi_claim_pages(heap, first, count))
            break;
        if (first == WMI_NONE && tried > 1 && count >= WMI_LONG_RUN)
            tried = WMI_HASTY_TRIES;
    }
    if (tried == LOCKED) {
        if (first == WMI_NONE)
            wmi_store(&wmi_opaque(heap.search)->shortage, (wmi_u64)gains << 32 | count);
        wmi_unlock_search(heap, first == WMI_NONE ? count : 0);
    }
    wmi_recount(heap, hasty ? count : 0, first == WMI_NONE ? 0 : count);
    return first;
}

/* The first of `count` pages in a row, now the caller's, or WMI_NONE. */
WMI_DEVICE wmi_u32 wmi_take_pages(const wm_heap_ref &heap, wmi_u32 count) {
    const wmi_u32 pages = wmi_mapped_pages(heap);
    if (count > pages)
        return WMI_NONE;
    wmi_u32 first = count == 1 ? wmi_take_striped_page(heap, pages) : WMI_NONE;
    if (first == WMI_NONE) {
        first = wmi_take_run(heap, pages, count);
        if (count == 1 && first != WMI_NONE) /* the marks had lost it, and likely its neighbours */
            wmi_rewind_stripe(heap, wmi_stripe_bits(pages), first);
    }
    wmi_acquire(); /* released in wmi_give_pages */
    return first;
}

#endif
