/* A kernel that streams through scratch is bound by latency until an SM has many warps. So
 *
 *     time ~ (bytes that spill anyway + 4 * bytes that are moved + bytes on chip / 4) / min(warps,
 * 48)
 *
 * A moved byte counts four times, as an array that is listed early is likely to be reused. The
 * three constants are fitted to `wm-bench space-sweep/placement`: see docs/benchmarks.md. */
#include "residency.h"

#include "common/error.h"
#include "pool.h"

#include <math.h>

static const double MOVED_WEIGHT = 4, ON_CHIP_WEIGHT = 0.25, ENOUGH_WARPS = 48;

static double weight_of(const wmi_placed_array *array) {
    if (array->location == WMI_LOCATION_SHARED)
        return ON_CHIP_WEIGHT;
    if (array->location != WMI_LOCATION_SLOT || (array->flags & WM_ON_DEMAND))
        return 0;
    return array->reason == WM_REASON_RESIDENCY ? MOVED_WEIGHT : 1;
}

static wm_status count_blocks(const char *call, const wmi_layout *layout,
                              wmi_residency_limits limits, unsigned *blocks_per_sm) {
    return wmi_instance_occupancy(call, limits.kernel, layout->threads,
                                  wmi_layout_shared_bytes(layout) + sizeof(wmi_lease),
                                  blocks_per_sm);
}

/* Blocks beyond the slots that the budget holds would only wait. */
static double estimate_time(const wmi_layout *layout, wmi_residency_limits limits,
                            unsigned blocks_per_sm) {
    const wmi_location_size *slot = &layout->locations[WMI_LOCATION_SLOT];
    const size_t slots =
        limits.budget / wmi_align(slot->bytes, wmi_most(slot->alignment, WMI_SLOT_UNIT));
    const size_t all_warps =
        wmi_least(slots, blocks_per_sm * limits.sms) * ((layout->threads + 31) / 32);
    if (all_warps == 0 || (uintptr_t)limits.callers_memory % slot->alignment)
        return INFINITY;
    double bytes = 0;
    for (size_t i = 0; i < layout->count; i++)
        bytes += weight_of(&layout->arrays[i]) * (double)layout->arrays[i].bytes;
    const double warps = (double)all_warps / (double)limits.sms;
    return bytes / (warps < ENOUGH_WARPS ? warps : ENOUGH_WARPS);
}

wm_status wmi_spill_for_residency(const char *call, wmi_layout *layout, wmi_residency_limits limits,
                                  unsigned *most_blocks) {
    *most_blocks = 0;
    const wmi_layout fullest = *layout;
    wmi_layout emptiest = fullest;
    wmi_layout_evict(&emptiest, 0);
    const size_t least = wmi_layout_shared_bytes(&emptiest);
    if (fullest.locations[WMI_LOCATION_SLOT].bytes == 0 ||
        least == wmi_layout_shared_bytes(&fullest))
        return WM_OK;
    unsigned blocks;
    WMI_TRY(count_blocks(call, &emptiest, limits, most_blocks));
    WMI_TRY(count_blocks(call, &fullest, limits, &blocks));
    double best = estimate_time(&fullest, limits, blocks);
    /* Ends: each turn keeps at least an eighth less on chip, down to `least`. */
    for (size_t bytes = wmi_layout_shared_bytes(&fullest);
         blocks < *most_blocks && bytes > least;) {
        wmi_layout candidate = fullest;
        wmi_layout_evict(&candidate, bytes - wmi_align(bytes, 8) / 8);
        bytes = wmi_layout_shared_bytes(&candidate);
        WMI_TRY(count_blocks(call, &candidate, limits, &blocks));
        const double time = estimate_time(&candidate, limits, blocks);
        if (time < best) {
            best = time;
            *layout = candidate;
        }
    }
    return WM_OK;
}
