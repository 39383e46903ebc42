/* Retrying without splitting the caller's warp.
 *
 * ptxas puts a YIELD into any loop that reads memory atomically, if the loop's exit, or whether it
 * is entered at all, depends on such a read. Lanes that pass a YIELD are not waited for at the next
 * convergence point, so the caller's own loop runs split from then on: with 9 of 32 lanes, and four
 * times slower, in a neighbour search on sm_90. A loop that is not entered costs nothing, and one
 * that only stores or reduces gets no YIELD. So the usual number of attempts is unrolled. */
#ifndef WORKMEM_DETAIL_COMMON_RETRY_CUH
#define WORKMEM_DETAIL_COMMON_RETRY_CUH

#include "primitives.cuh"

/* Calls attempt(0), attempt(1), ... until one returns true, at most `count` times and with no loop.
 * Returns whether one did. */
template <wmi_u32 count, wmi_u32 first = 0, typename Attempt>
WMI_DEVICE bool wmi_unrolled(Attempt attempt) {
    if constexpr (first == count)
        return false;
    else
        return attempt(first) || wmi_unrolled<count, first + 1>(attempt);
}

/* The same, but after `unrolled` attempts it goes on in a loop. The caller says why that ends. */
template <wmi_u32 unrolled, typename Attempt>
WMI_DEVICE void wmi_retry(Attempt attempt) {
    if (wmi_unrolled<unrolled>(attempt))
        return;
    WMI_NO_UNROLL
    for (wmi_u32 turn = unrolled; !attempt(turn);)
        turn++;
}

#endif
