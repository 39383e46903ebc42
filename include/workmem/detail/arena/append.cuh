/* Warp-aggregated append: converged lanes scan their sizes, and the last makes one atomic add for
 * all. The arena passes no memory between threads, so nothing here needs a fence. */
#ifndef WORKMEM_DETAIL_ARENA_APPEND_CUH
#define WORKMEM_DETAIL_ARENA_APPEND_CUH

#include "../../arena.h"
#include "../common/lanes.cuh"
#include "limit.cuh"

/* The sum of `value` over this lane and the lower ones of `lanes`, all of which call it. Each step
 * doubles how many lanes are summed, and `below` is the next lower one, or -1. */
WMI_DEVICE wmi_u64 wmi_sum_up_to_lane(wmi_u32 lanes, wmi_u64 value) {
    const wmi_u32 lane = wmi_lane();
    int below = 31 - __clz((int)(lanes & ((1u << lane) - 1)));
    for (int step = 0; step < 5; step++) {
        const int source = below < 0 ? (int)lane : below;
        const wmi_u64 theirs = __shfl_sync(lanes, value, source);
        if (below >= 0)
            value += theirs;
        below = __shfl_sync(lanes, below, source);
    }
    return value;
}

WMI_DEVICE void *wmi_arena_append(wm_arena_ref arena, wmi_u64 bytes) {
    wmi_arena_counters *counters = arena.wmi_counters;
    if (!counters)
        return nullptr;
    if (bytes > WMI_ARENA_LARGEST) {
        atomicMax(&counters->oversized, bytes);
        return nullptr;
    }
    bytes = (bytes + arena.wmi_alignment - 1) & ~(wmi_u64)(arena.wmi_alignment - 1);
    /* Early, so that it overlaps the add. */
    const wmi_u64 limit = arena.wmi_grows ? wmi_load(&counters->limit) >> 2 : arena.wmi_capacity;

    const wmi_u32 lanes = __match_any_sync(wmi_active_lanes(), (wmi_u64)counters);
    const int last = 31 - __clz((int)lanes);
    const wmi_u64 up_to_me = wmi_sum_up_to_lane(lanes, bytes);
    wmi_u64 group_start = 0;
    if ((int)wmi_lane() == last) {
        group_start = atomicAdd(&counters->requested, up_to_me);
        if (group_start + up_to_me > WMI_ARENA_CEILING)
            atomicMin(&counters->requested, WMI_ARENA_CEILING);
    }
    const wmi_u64 end = __shfl_sync(lanes, group_start, last) + up_to_me;
    const wmi_u64 start = end - bytes;

    WMI_ASSERT(start <= end && start % arena.wmi_alignment == 0);
    bool fits = end <= limit;
    if (!arena.wmi_grows) {
        if (!fits && start <= limit)
            counters->first_failure = start;
    } else if (__any_sync(lanes, end > wmi_arena_low_water(limit))) {
        fits = wmi_arena_make_room(arena, start, end, limit);
        __syncwarp(lanes);
    }
    return fits ? arena.wmi_base + start : nullptr;
}

#endif
