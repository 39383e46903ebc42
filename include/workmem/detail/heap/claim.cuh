/* From reserved slots to particular ones: a team of lanes sets vacant bits of its slab together. */
#ifndef WORKMEM_DETAIL_HEAP_CLAIM_CUH
#define WORKMEM_DETAIL_HEAP_CLAIM_CUH

#include "slab.cuh"

/* Where a team is in its slab. All of its lanes hold the same values. */
struct wmi_sweep {
    wmi_u32 slot;
    wmi_u32 seen; /* bits of that slot's word that are known to be set */
};

/* The bits of the word in hand that may be vacant, from the sweep's slot to the slab's last. */
WMI_DEVICE wmi_u32 wmi_bits_ahead(wmi_sweep sweep, wmi_u32 slots) {
    return ~sweep.seen & wmi_low_bits(slots - sweep.slot / 32 * 32) & ~0u << sweep.slot % 32;
}

/* Bits ahead, one for each lane of the team while they last. `mine` is this lane's. After a wrong
 * guess they are the highest, which later tickets are the least likely to name. */
WMI_DEVICE wmi_u32 wmi_deal_bits(wmi_u32 team, wmi_sweep sweep, wmi_u32 slots, wmi_u32 &mine) {
    wmi_u32 ahead = wmi_bits_ahead(sweep, slots), dealt = 0;
    if (sweep.seen == 0) {
        mine = 1u << wmi_rank_in(team) << sweep.slot % 32 & ahead;
        return wmi_low_bits(wmi_bit_count(team)) << sweep.slot % 32 & ahead;
    }
    WMI_NO_UNROLL
    for (; ahead && team; team &= team - 1) {
        const wmi_u32 bit = 1u << wmi_highest_bit(ahead);
        ahead &= ~bit;
        mine = wmi_lowest_bit(team) == wmi_lane() ? bit : mine;
        dealt |= bit;
    }
    return dealt;
}

/* Each lane of a team that is `lost` reads four words, and the team moves to one with room: chosen
 * by `salt`, so that rivals part ways. If there is none, it moves past them all. */
WMI_DEVICE void wmi_scout(const wm_heap_ref &heap, wmi_u32 warp, wmi_u32 team, bool lost,
                          wmi_u32 page, wmi_u32 slots, wmi_u32 salt, wmi_sweep &sweep) {
    const wmi_u32 span = (slots + 127) / 128 * 128;
    wmi_sweep found = {sweep.slot / 128 * 128 + wmi_rank_in(team) * 128, ~0u};
    if (lost && wmi_rank_in(team) * 128 < span) {
        found.slot -= found.slot < span ? 0 : span;
        uint4 words = wmi_load_four(wmi_slot_word(heap, page, found.slot));
        WMI_NO_UNROLL
        for (found.seen = words.x; wmi_bits_ahead(found, slots) == 0; found.seen = words.x) {
            found.slot += 32;
            if (found.slot % 128 == 0 || found.slot >= slots) {
                found.seen = ~0u;
                break;
            }
            words = make_uint4(words.y, words.z, words.w, 0);
        }
    }
    const wmi_u32 finders = __ballot_sync(warp, found.seen != ~0u) & team;
    const int finder = (int)(finders ? wmi_bit_after(finders, salt) : wmi_lane());
    found.slot = __shfl_sync(warp, found.slot, finder);
    found.seen = __shfl_sync(warp, found.seen, finder);
    if (finders) {
        sweep = found;
    } else if (lost) {
        const wmi_u32 next = sweep.slot / 128 * 128 + min(wmi_bit_count(team) * 128, span);
        sweep.slot = next < span ? next : next - span;
    }
}

/* Sets one vacant bit for each lane of `team`, which has that many slots reserved in the slab at
 * `page`, and returns this lane's slot. A lane outside every team passes a team of zero.
 *
 * The team sweeps the slab from `slot` on, going round. It ends because the reservation keeps a bit
 * vacant for each lane, which is missed only if a rival claims it and another is freed. */
WMI_DEVICE wmi_u32 wmi_claim_slots(const wm_heap_ref &heap, wmi_u32 warp, wmi_u32 team,
                                   wmi_u32 page, wmi_u32 slot, wmi_u32 slots) {
    wmi_sweep sweep = {slot, 0};
    wmi_acquire(); /* released in wmi_stock_cache; the lane that drew makes the first claim */
    for (wmi_u32 turn = 0;; turn++) {
        wmi_u32 mine = 0, before = 0;
        const wmi_u32 wanted = team ? wmi_deal_bits(team, sweep, slots, mine) : 0;
        if (team && wmi_rank_in(team) == 0)
            before = atomicOr(wmi_slot_word(heap, page, sweep.slot), wanted);
        wmi_acquire(); /* the slots' last contents; released in wmi_release_memory */
        __syncwarp(warp);
        before = __shfl_sync(warp, before, (int)(team ? wmi_lowest_bit(team) : wmi_lane()));
        if (mine & ~before) {
            slot = sweep.slot / 32 * 32 + wmi_lowest_bit(mine);
            team = 0;
        }
        const wmi_u32 needy = __ballot_sync(warp, team != 0);
        if (needy == 0)
            break;
        team &= needy;

        sweep.seen = before | wanted;
        if (wanted & before) /* The guess was wrong, so the bits behind it are as likely. */
            sweep.slot &= ~31u;
        const bool lost = team && wmi_bits_ahead(sweep, slots) == 0;
        if (lost)
            sweep = {(sweep.slot | 31) + 1 < slots ? (sweep.slot | 31) + 1 : 0, 0};
        /* A team that only ran off the end of its first word will likely find the next
         * one vacant. */
        if (__any_sync(warp, lost && (turn > 0 || (wanted & ~before) == 0)))
            wmi_scout(heap, warp, team, lost, page, slots, (slot + turn) * 0x9e3779b1u >> 27,
                      sweep);
    }
    return slot;
}

#endif
