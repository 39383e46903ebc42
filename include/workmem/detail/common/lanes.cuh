/* Bit masks, and the active lanes of a warp. */
#ifndef WORKMEM_DETAIL_COMMON_LANES_CUH
#define WORKMEM_DETAIL_COMMON_LANES_CUH

#include "primitives.cuh"

/* In this function and the next, `bits` must not be zero. */
WMI_DEVICE wmi_u32 wmi_lowest_bit(wmi_u32 bits) {
    return (wmi_u32)__ffs((int)bits) - 1;
}

/* The first set bit at or after `from` % 32, wrapping around. */
WMI_DEVICE wmi_u32 wmi_bit_after(wmi_u32 bits, wmi_u32 from) {
    return (wmi_lowest_bit(__funnelshift_r(bits, bits, from)) + from) % 32;
}

/* The lowest `count` bits, for any count from 1. */
WMI_DEVICE wmi_u32 wmi_low_bits(wmi_u32 count) {
    return ~0u >> (32 - min(count, 32u));
}

WMI_DEVICE wmi_u32 wmi_bit_count(wmi_u32 bits) {
    return (wmi_u32)__popc(bits);
}

/* The same struct of bit fields, which the compiler must now keep in one register. It would
 * otherwise give each field its own, all through a long search. */
template <typename Fields>
WMI_DEVICE Fields wmi_packed(Fields fields) {
    static_assert(sizeof fields == sizeof(wmi_u32), "it is one word");
    union {
        Fields fields;
        wmi_u32 word;
    } both = {fields};
    both.word = wmi_opaque(both.word);
    return both.fields;
}

/* Bit i says that word i is not zero. */
WMI_DEVICE wmi_u32 wmi_nonzero_words(uint4 four) {
    return (four.x != 0) | (four.y != 0) << 1 | (four.z != 0) << 2 | (four.w != 0) << 3;
}

WMI_DEVICE wmi_u32 wmi_word_of(uint4 four, wmi_u32 i) {
    return i & 2 ? (i & 1 ? four.w : four.z) : (i & 1 ? four.y : four.x);
}

/* The converged lanes. Use this, never a bare __activemask(): ptxas assumes that value to be
 * uniform, and omits the checks that keep a match or a shuffle within its mask. But two parts of a
 * warp that read it apart can reconverge later, each with its own mask (seen on sm_90 with CUDA
 * 13.0). ORing in the lane's own bit changes no value, but hides the uniformity and so keeps the
 * checks. */
WMI_DEVICE wmi_u32 wmi_active_lanes(void) {
    return __activemask() | 1u << wmi_lane();
}

/* Two safe uses of a bare __activemask(), for hot loops in which those checks would cost a
 * reconvergence in every iteration. A full warp has no other part to merge with. A match's result
 * is per lane, so ptxas keeps the checks on whatever uses it, and a lane that merged in before the
 * match does have the same key. */
WMI_DEVICE bool wmi_whole_warp_is_here(void) {
    return __activemask() == ~0u;
}

WMI_DEVICE wmi_u32 wmi_lanes_here_with(wmi_u64 key) {
    return __match_any_sync(__activemask(), key);
}

/* How many of `lanes` come before this one. */
WMI_DEVICE wmi_u32 wmi_rank_in(wmi_u32 lanes) {
    return wmi_bit_count(lanes & wmi_lanes_before());
}

/* A third, since the answer only chooses between two correct paths. */
WMI_DEVICE bool wmi_few_lanes_are_here(void) {
    return wmi_bit_count(__activemask()) < 8;
}

/* Whether so many of `warp` have the same key as the lane before them that sharing atomics would
 * gain more than forming groups costs, some 60 instructions. The same in all of them. */
WMI_DEVICE bool wmi_worth_grouping(wmi_u32 warp, wmi_u32 key) {
    const wmi_u32 enough = 8;
    if (wmi_bit_count(warp) < enough)
        return false;
    const wmi_u32 before = warp & wmi_lanes_before();
    const int previous = (int)wmi_highest_bit(before ? before : warp);
    return wmi_bit_count(__ballot_sync(warp, __shfl_sync(warp, key, previous) == key)) >= enough;
}

/* Differs between lanes, warps, SMs and calls. */
WMI_DEVICE wmi_u32 wmi_random(void) {
    const wmi_u32 mixed =
        (wmi_jitter() + (wmi_sm_hint() << 20) + (wmi_opaque(wmi_lane()) << 15)) * 0x9e3779b1u;
    return mixed >> 11;
}

#endif
