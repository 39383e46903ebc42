/* The arena's counters in device memory. All zero is an empty arena. */
#ifndef WORKMEM_DETAIL_ARENA_LAYOUT_H
#define WORKMEM_DETAIL_ARENA_LAYOUT_H

#include "../common/growth.h"

/* Requests take consecutive ranges of `requested`, and succeed if theirs ends within the capacity.
 * So those that succeed form a prefix, and at most one straddles the end. */
typedef struct wmi_arena_counters {
    wmi_u64 requested;
    wmi_u64 first_failure; /* its offset, once requested > capacity */
    wmi_u64 oversized;     /* the largest request above WMI_ARENA_LARGEST; not in `requested` */
    wmi_u64 padding[13];   /* so that reads of the limit do not queue behind adds to `requested` */

    /* Of an arena with no size:   bytes that may be used:62 | wmi_growth_outcome:2.   Only the
     * request that straddles it writes it, and a failure is final. */
    wmi_u64 limit;
    wmi_u64 more_padding[15];
    wmi_growth growth; /* a reset stops short of this */
} wmi_arena_counters;

/* `requested` never wraps: it is clamped to the ceiling after an add passes that, and until then
 * each resident thread can add only one request. */
#define WMI_ARENA_LARGEST (1ULL << 40)
#define WMI_ARENA_CEILING (1ULL << 62)

#endif
