/* A slab's slot bits: from reserved slots to particular ones, and clearing them again. All of
 * `warp` makes these calls, and `group` is the lanes that are in this lane's slab. */
#ifndef WORKMEM_DETAIL_HEAP_CLAIM_CUH
#define WORKMEM_DETAIL_HEAP_CLAIM_CUH

#include "slab.cuh"

/* For a lane that has no bit to change. It follows no slot, and no slot follows it. */
#define WMI_NO_SLOT_BIT (WMI_NONE - 1)

/* Calls update(word, bits), an atomic, for each lane's slot, and returns whether that slot's bit
 * was set before. Lanes that hold a row of slots, in order, share one call. */
template <typename Update>
WMI_DEVICE bool wmi_update_slot_bit(const wm_heap_ref &heap, wmi_u32 warp, wmi_u32 group,
                                    wmi_u32 page, wmi_u32 slot, Update update) {
    const wmi_u32 me = 1u << wmi_lane(), before = group & wmi_lanes_before();
    const wmi_u32 last_slot = __shfl_sync(warp, slot, (int)wmi_highest_bit(before ? before : me));
    const wmi_u32 heads = group & __ballot_sync(warp, slot != last_slot + 1 || slot % 32 == 0);
    wmi_u32 was = 0;
    if (heads & me && slot != WMI_NO_SLOT_BIT) {
        const wmi_u32 later = heads & ~before & ~me, row = group & ~before & (later - 1) & ~later;
        was =
            update(wmi_slot_word(heap, page, slot), wmi_low_bits(wmi_bit_count(row)) << slot % 32);
    }
    was = __shfl_sync(warp, was, (int)wmi_highest_bit(heads & (before | me)));
    return was >> slot % 32 & 1;
}

/* The place of set bit number `n`, from 0. `bits` has that many. */
WMI_DEVICE wmi_u32 wmi_nth_bit(wmi_u32 bits, wmi_u32 n) {
    wmi_u32 place = 0;
    for (wmi_u32 half = 16; half > 0; half /= 2)
        if (wmi_bit_count(bits & ~(~0u << (place + half))) <= n)
            place += half;
    return place;
}

/* Where the request that took slot number `first` of a reservation starts to look in a slab that is
 * not dense. Windows lie far apart for successive requests (by the golden ratio), so that the slab
 * fills evenly. */
WMI_DEVICE wmi_u32 wmi_scattered_guess(wmi_u32 first, wmi_u32 last_window) {
    return __umulhi(first * 0x9e3779b1u, last_window + 1) * WMI_WINDOW_SLOTS + first % 64;
}

WMI_DEVICE wmi_u32 wmi_in_next_window(wmi_u32 slot, wmi_u32 last_window) {
    return slot / WMI_WINDOW_SLOTS < last_window ? slot + WMI_WINDOW_SLOTS
                                                 : slot % WMI_WINDOW_SLOTS;
}

/* The bits of the window that starts at slot `first`. If it is full and `scan` is set, `first`
 * moves on to one that is not, if any is. */
WMI_DEVICE uint4 wmi_read_window(const wm_heap_ref &heap, wmi_u32 page, wmi_u32 &first,
                                 wmi_u32 last_window, bool scan) {
    uint4 taken = wmi_load_four(wmi_slot_word(heap, page, first));
    WMI_NO_UNROLL
    for (wmi_u32 left = last_window;
         scan && left > 0 && (taken.x & taken.y & taken.z & taken.w) == ~0u; left--) {
        first = wmi_in_next_window(first, last_window);
        taken = wmi_peek_four(wmi_slot_word(heap, page, first));
    }
    return taken;
}

/* A vacant slot for the request that took slot number `n`, in few instructions;
 * or WMI_NO_SLOT_BIT. */
WMI_DEVICE wmi_u32 wmi_any_vacant_slot(const wm_heap_ref &heap, wmi_u32 page, wmi_u32 n,
                                       wmi_u32 last_window) {
    wmi_u32 first = wmi_scattered_guess(n, last_window) / WMI_WINDOW_SLOTS * WMI_WINDOW_SLOTS;
    const uint4 taken = wmi_read_window(heap, page, first, last_window, true);
    const uint4 vacant = make_uint4(~taken.x, ~taken.y, ~taken.z, ~taken.w);
    if (wmi_nonzero_words(vacant) == 0)
        return WMI_NO_SLOT_BIT;
    const wmi_u32 word = wmi_bit_after(wmi_nonzero_words(vacant) * 0x11111111u, n) % 4;
    return first + word * 32 + wmi_bit_after(wmi_word_of(vacant, word), n * 11);
}

/* A vacant slot in the window of slot `guess`: the nth, for n = guess % 128, going round. So lanes
 * with different guesses choose different slots while there are enough, and a row if there is one.
 * WMI_NO_SLOT_BIT if wmi_read_window finds none. */
WMI_DEVICE wmi_u32 wmi_choose_slot(const wm_heap_ref &heap, wmi_u32 page, wmi_u32 guess,
                                   wmi_u32 last_window, bool scan) {
    wmi_u32 n = guess % WMI_WINDOW_SLOTS, first = guess - n;
    const uint4 taken = wmi_read_window(heap, page, first, last_window, scan);
    const wmi_u32 low = wmi_bit_count(~taken.x) + wmi_bit_count(~taken.y);
    const wmi_u32 vacant = low + wmi_bit_count(~taken.z) + wmi_bit_count(~taken.w);
    if (vacant == 0)
        return WMI_NO_SLOT_BIT;
    n -= wmi_quotient(n, vacant) * vacant;
    wmi_u32 bits = ~taken.x, next = ~taken.y;
    if (n >= low)
        n -= low, first += 64, bits = ~taken.z, next = ~taken.w;
    if (n >= wmi_bit_count(bits))
        n -= wmi_bit_count(bits), first += 32, bits = next;
    return first + wmi_nth_bit(bits, n);
}

/* Sets the bits of `count` slots from `first` on, at most 32, and returns those that were set
 * already, counted from `first`. */
WMI_DEVICE wmi_u32 wmi_claim_row(const wm_heap_ref &heap, wmi_u32 page, wmi_u32 first,
                                 wmi_u32 count) {
    wmi_u32 *word = wmi_slot_word(heap, page, first);
    const wmi_u32 row = wmi_low_bits(count), spilled = __funnelshift_l(row, 0, first);
    const wmi_u32 low = atomicOr(word, row << first % 32);
    const wmi_u32 high = count > 1 && spilled ? (wmi_u32)atomicOr(word + 1, spilled) : 0;
    return __funnelshift_r(low, high, first) & row;
}

/* Sets a vacant bit for each lane that has a slot reserved (`needy`) in the slab at `page`, and
 * returns its slot; other lanes get `guess`.
 *
 * Each attempt moves on a window, going round. They end because the reservation keeps a bit vacant
 * for each lane, which is missed only if a rival claims it and another is freed. */
WMI_DEVICE wmi_u32 wmi_claim_slot(const wm_heap_ref &heap, wmi_u32 warp, wmi_u32 group, bool needy,
                                  wmi_u32 page, wmi_u32 guess, wmi_u32 last_window) {
    wmi_retry<2>([&](wmi_u32 turn) {
        const wmi_u32 slot =
            needy ? wmi_choose_slot(heap, page, guess, last_window, turn < 2) : WMI_NO_SLOT_BIT;
        const bool was_set = wmi_update_slot_bit(
            heap, warp, group, page, slot,
            [](wmi_u32 *word, wmi_u32 bits) -> wmi_u32 { return atomicOr(word, bits); });
        if (slot != WMI_NO_SLOT_BIT && !was_set)
            guess = slot, needy = false;
        if (!__any_sync(warp, needy))
            return true;
        if (needy)
            guess = wmi_in_next_window(guess, last_window);
        return false;
    });
    wmi_acquire(); /* the slots' last contents; released in wmi_release_memory */
    __syncwarp(warp);
    return guess;
}

#endif
