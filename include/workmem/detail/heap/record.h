/* What kernels leave for wm_heap_check. Reset does not
 * touch it. The counters only rise: the host subtracts what it has already reported. */
#ifndef WORKMEM_DETAIL_HEAP_RECORD_H
#define WORKMEM_DETAIL_HEAP_RECORD_H

#include "../common/growth.h"

typedef enum wmi_misuse {
    WMI_FREE_FOREIGN,  /* outside the heap */
    WMI_FREE_INTERIOR, /* inside a slab or a run, but not where an allocation starts */
    WMI_FREE_VACANT,   /* where nothing is allocated: a double free, or deep inside a run */
    WMI_BAD_ALIGNMENT,
    WMI_OVERRUN, /* this and the rest need checked mode */
    WMI_UNDERRUN,
    WMI_WRITE_AFTER_FREE,
    WMI_MISUSE_KINDS
} wmi_misuse;

/* Who made a call. `site` is 1 + an index into the table of sites, or 0 outside checked mode. */
typedef struct wmi_caller {
    wmi_u32 block_x;
    unsigned short block_y, block_z;
    wmi_u32 thread; /* z:10 | y:10 | x:10 */
    wmi_u32 site;
} wmi_caller;

/* The first misuse of a kind since the last check. */
typedef struct wmi_incident {
    wmi_u32 taken; /* by the thread that fills it in; the host clears it */
    wmi_u64 address;
    wmi_caller caller;
    wmi_u64 bytes; /* checked mode: the size of the block, who allocated it, and where it starts */
    wmi_caller owner;
    wmi_u64 start;
} wmi_incident;

/* Of the requests that have failed since the last check, which zeroes it. */
typedef struct wmi_failure_details {
    wmi_u64 largest, largest_alignment;
    wmi_u64 copied_until; /* the host's copies are recent enough below so many failed requests */
    wmi_u32 growth;       /* the latest wmi_growth_outcome */
} wmi_failure_details;

typedef struct wmi_heap_record {
    wmi_u32 foreign_layout; /* of a kernel built from other headers; stays first in every release */
    wmi_u32 peak_pages;     /* the most that were in use, as wmi_usage_of counts them */
    wmi_u64 padding[15];
    wmi_u64 failed_requests;
    wmi_u64 failed_bytes;
    wmi_u64 timed_out_bytes; /* of the first wm_block_malloc_wait to give up; the host clears it */
    wmi_failure_details details;
    wmi_u64 *on_host; /* if not NULL, copies of the two counts, which outlive a crash */
    wmi_u64 misuses[WMI_MISUSE_KINDS];
    wmi_incident incidents[WMI_MISUSE_KINDS];
    wmi_growth growth; /* of a heap with no size */
} wmi_heap_record;

#endif
