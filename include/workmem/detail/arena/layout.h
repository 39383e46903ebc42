/* The arena's books in device memory. All zero is an empty arena. */
#ifndef WORKMEM_DETAIL_ARENA_LAYOUT_H
#define WORKMEM_DETAIL_ARENA_LAYOUT_H

#include "../common/base.h"

/* Requests take consecutive ranges of `asked`, and succeed if theirs ends within the capacity. So
 * those that succeed form a prefix, and at most one straddles the end. */
typedef struct wmi_arena_books {
    wmi_u64 asked;
    wmi_u64 straddler;  /* where the first failed request began, once asked > capacity */
    wmi_u64 impossible; /* the largest request beyond WMI_ARENA_LARGEST, which `asked` leaves out */
} wmi_arena_books;

/* `asked` never wraps: it is pulled back to the ceiling, and until then each resident thread can
 * add only one request. */
#define WMI_ARENA_LARGEST (1ULL << 40)
#define WMI_ARENA_CEILING (1ULL << 62)

#endif
