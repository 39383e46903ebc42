/* The limit of an arena with no size.
 *
 * Requests hold consecutive ranges, so exactly one straddles the limit. That one alone gets more
 * memory and moves the limit, or fails and marks the limit as final. Those behind it wait. So the
 * requests that succeed are a prefix, whatever the host answers and when. */
#ifndef WORKMEM_DETAIL_ARENA_LIMIT_CUH
#define WORKMEM_DETAIL_ARENA_LIMIT_CUH

#include "../../arena.h"
#include "../common/back_off.cuh"
#include "../common/growth.cuh"

/* The request that passes this offset asks for more, ahead of need. */
WMI_DEVICE wmi_u64 wmi_arena_low_water(wmi_u64 limit) {
    return limit - limit / 16;
}

/* For the request [start, end) that straddles `limit`. */
WMI_DEVICE bool wmi_arena_move_limit(const wm_arena_ref &arena, wmi_u64 start, wmi_u64 end,
                                     wmi_u64 limit) {
    wmi_arena_counters *counters = arena.wmi_counters;
    const wmi_growth_outcome outcome = end > arena.wmi_capacity
                                           ? WMI_AT_MAXIMUM
                                           : wmi_grow_to(&counters->growth, wmi_units_for(end));
    if (outcome == WMI_GROWN)
        limit = min(wmi_bytes_in(wmi_known_units(&counters->growth)), arena.wmi_capacity);
    else
        counters->first_failure = start;
    wmi_store(&counters->limit, limit << 2 | outcome);
    return outcome == WMI_GROWN;
}

/* Whether the request [start, end) succeeds, given a limit that was read earlier. The loop ends as
 * the straddler has made its add and so is running, and waits only for the host. */
WMI_DEVICE bool wmi_arena_make_room(const wm_arena_ref &arena, wmi_u64 start, wmi_u64 end,
                                    wmi_u64 limit) {
    if (end <= limit) {
        if (start <= wmi_arena_low_water(limit) && end > wmi_arena_low_water(limit))
            wmi_ask_ahead(&arena.wmi_counters->growth, wmi_units_for(limit));
        return true;
    }
    for (wmi_u32 sleep = 4000;; wmi_back_off(sleep)) {
        const wmi_u64 word = wmi_load(&arena.wmi_counters->limit);
        if (end <= word >> 2 || word & 3)
            return end <= word >> 2;
        if (start <= word >> 2)
            return wmi_arena_move_limit(arena, start, end, word >> 2);
    }
}

#endif
