/* Sleeping between the polls of a wait that several lanes of a warp can be in.
 *
 * The thread that they wait for may be in that warp too. The parts of a split warp run by turns,
 * and one that has yielded may get no turn while any other is awake. With a fixed sleep, parts that
 * poll wake each in time for the next, and can starve it for good. So the sleep grows, until it
 * outlasts a poll by every other part. */
#ifndef WORKMEM_DETAIL_COMMON_BACK_OFF_CUH
#define WORKMEM_DETAIL_COMMON_BACK_OFF_CUH

#include "primitives.cuh"

/* Each sleep adds a quarter, so a wait ends late by about a quarter of its length. */
WMI_DEVICE void wmi_back_off(wmi_u32 &nanoseconds) {
    __nanosleep(nanoseconds);
    nanoseconds = min(nanoseconds + nanoseconds / 4, 500000u);
}

/* For a lock that is held briefly but by many in turn, where a long wait is usual and a long sleep
 * would leave it idle. The sleep doubles only after every 128 polls. */
WMI_DEVICE void wmi_back_off_slowly(wmi_u32 &polls) {
    __nanosleep(32u << min(polls++ / 128, 14u));
}

#endif
