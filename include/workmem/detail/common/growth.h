/* Growth while kernels run: what the kernels and the host's service thread share.
 *
 * The two take turns at one word of host memory, the mailbox:
 *
 *      mapped:32 | 0        only a kernel writes, to ask for a size
 *      mapped:32 | wanted   only the host writes, once it has mapped what it could
 *
 * So it needs no atomic that both sides would have to honour. An answer below what was wanted is a
 * refusal. Sizes are in units, and fall only while no kernel uses the object. */
#ifndef WORKMEM_DETAIL_COMMON_GROWTH_H
#define WORKMEM_DETAIL_COMMON_GROWTH_H

#include "base.h"

enum {
    WMI_UNIT_SHIFT = 21,      /* 2 MiB, the driver's granularity */
    WMI_PATIENCE_TICKS = 2000 /* of wmi_ticks, so 2.1 s: the longest wait for an answer */
};

typedef enum wmi_growth_outcome {
    WMI_GROWN,
    WMI_AT_MAXIMUM,
    WMI_HOST_REFUSED,
    WMI_NO_ANSWER
} wmi_growth_outcome;

/* In device memory. Only the lock's holder writes to it, or touches the mailbox. */
typedef struct wmi_growth {
    wmi_u64 *mailbox;
    wmi_u32 max_units;
    wmi_u32 size;     /* units known to be mapped:31 | locked:1 */
    wmi_u64 failure;  /* the last: wmi_failure_period:32 | least units that fail:30 | outcome:2 */
    wmi_u32 asked_at; /* in ticks */
    wmi_u32 asked_ahead; /* the size at which that was last done */
} wmi_growth;

WMI_BOTH wmi_u64 wmi_mailbox_word(wmi_u32 mapped, wmi_u32 wanted) {
    return (wmi_u64)mapped << 32 | wanted;
}

WMI_BOTH wmi_u32 wmi_mailbox_mapped(wmi_u64 word) {
    return (wmi_u32)(word >> 32);
}

WMI_BOTH wmi_u32 wmi_mailbox_wanted(wmi_u64 word) {
    return (wmi_u32)word;
}

WMI_BOTH wmi_u32 wmi_units_for(wmi_u64 bytes) {
    return (wmi_u32)((bytes + (1u << WMI_UNIT_SHIFT) - 1) >> WMI_UNIT_SHIFT);
}

WMI_BOTH wmi_u64 wmi_bytes_in(wmi_u32 units) {
    return (wmi_u64)units << WMI_UNIT_SHIFT;
}

#endif
