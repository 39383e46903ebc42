/* Finding free pages: single ones by the cursors, which take no lock and may miss; and any number
 * by reading the whole bitmap, which one thread does for all who are waiting. The wmi_take_ and
 * wmi_search_ calls return the first page, now the caller's, or WMI_NONE. They count several pages
 * in the usage, and leave a single one for the caller to count. */
#ifndef WORKMEM_DETAIL_HEAP_SEARCH_CUH
#define WORKMEM_DETAIL_HEAP_SEARCH_CUH

#include "../common/back_off.cuh"
#include "../common/retry.cuh"
#include "page_bitmap.cuh"

enum { WMI_LONG_RUN = 32 }; /* pages */

/* One page of one shard. Each attempt moves to the next word unless a rival has just taken a page
 * of this one, so they end. If `quick`, it makes only three. */
template <bool quick>
WMI_DEVICE wmi_u32 wmi_take_page_of_shard(const wm_heap_ref &heap, wmi_u32 pages, wmi_u32 any) {
    const wmi_u32 shard_bits = wmi_shard_bits_for(heap, pages),
                  shard = any & ((1u << shard_bits) - 1);
    const wmi_u32 turn = atomicAdd(wmi_cursor(heap, shard), 1u);
    wmi_u32 place = (turn / 32 << shard_bits) + shard, bit = turn % 32, page = WMI_NONE;
    const auto attempt = [&](wmi_u32) {
        if (place >= pages / 32)
            return true;
        const wmi_u32 word = wmi_filling_order(heap, place);
        const wmi_u32 before = atomicOr(wmi_bitmap_word(heap, word), 1u << bit);
        if (!(before >> bit & 1)) {
            page = word * 32 + bit;
            return true;
        }
        if (~before) {
            bit = wmi_bit_after(~before, wmi_random());
        } else {
            place += 1u << shard_bits;
            wmi_red_max(wmi_cursor(heap, shard), (place >> shard_bits) * 32);
        }
        return false;
    };
    if (quick)
        wmi_unrolled<3>(attempt);
    else
        wmi_retry<0>(attempt);
    wmi_acquire(); /* released in wmi_clear_pages */
    return page;
}

/* It tries every shard, or only a `few`. */
WMI_DEVICE wmi_u32 wmi_take_page(const wm_heap_ref &heap, wmi_u32 pages, bool few) {
    const wmi_u32 first = wmi_random();
    wmi_u32 page = WMI_NONE;
    WMI_NO_UNROLL
    for (wmi_u32 tried = 0;
         page == WMI_NONE && tried >> (few ? 2 : wmi_shard_bits_for(heap, pages)) == 0; tried++)
        page = wmi_take_page_of_shard<false>(heap, pages, first + tried);
    return page;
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

/* Takes the search lock, unless a search ends meanwhile that refused `count` pages or fewer. The
 * inner wait ends because the lock's holder waits for nothing, and the outer loop goes round only
 * when a rival's search has ended. */
WMI_DEVICE bool wmi_lock_search(const wm_heap_ref &heap, wmi_u32 count) {
    wmi_u32 *lock = &wmi_opaque(heap.counters)->search_lock.word;
    for (;;) {
        wmi_u32 seen = wmi_load(lock), now;
        if (!(seen & 1) && !((seen = atomicOr(lock, 1u)) & 1))
            return true;
        for (wmi_u32 sleep = 1500; (now = wmi_load(lock)) == seen;)
            wmi_back_off(sleep);
        const wmi_u32 refused = now >> 1 & 0xffffff;
        if (refused > 0 && refused <= count)
            return false;
    }
}

WMI_DEVICE void wmi_unlock_search(const wm_heap_ref &heap, wmi_u32 refused) {
    wmi_u32 *lock = &wmi_opaque(heap.counters)->search_lock.word;
    const wmi_u32 next_round = ((wmi_load(lock) >> 25) + 1) << 25;
    wmi_store(lock, next_round | refused << 1);
}

/* `count` pages in a row, by first fit from page 0. A short run first tries from where the last
 * search ended, or hundreds in a queue would each read the same full pages. A failure is remembered
 * until pages are freed. The loop goes round once for that second pass, and otherwise only when a
 * rival's claim has come first. */
WMI_DEVICE wmi_u32 wmi_search_pages(const wm_heap_ref &heap, wmi_u32 count) {
    if (count > wmi_mapped_pages(heap) || !wmi_lock_search(heap, count))
        return WMI_NONE;
    const wmi_u32 epoch = wmi_free_epoch(heap), pages = wmi_mapped_pages(heap);
    wmi_u32 first = count < WMI_LONG_RUN ? wmi_load(&wmi_opaque(heap.counters)->search_start) : 0;
    for (bool whole = first == 0;;) {
        first = wmi_find_pages(heap, first, pages, count);
        if (first == WMI_NONE ? whole : wmi_claim_pages(heap, first, count))
            break;
        if (first == WMI_NONE)
            first = 0, whole = true;
    }
    wmi_store(&wmi_opaque(heap.counters)->search_start, first == WMI_NONE ? 0 : first);
    if (first == WMI_NONE)
        wmi_store(&wmi_opaque(heap.counters)->shortage, (wmi_u64)epoch << 32 | count);
    if (first == WMI_NONE && heap.automatic)
        atomicMax(&wmi_opaque(heap.counters)->failed_search, (wmi_u64)pages << 32 | ~count);
    wmi_unlock_search(heap, first == WMI_NONE ? count : 0);
    if (first == WMI_NONE)
        return WMI_NONE;
    if (count == 1) /* the cursors had lost it, and likely its neighbours */
        wmi_rewind_cursor(heap, wmi_shard_bits_for(heap, pages), first);
    else
        wmi_count_taken(heap, pages, {count, 0});
    wmi_acquire(); /* released in wmi_clear_pages */
    return first;
}

#endif
