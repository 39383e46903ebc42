/* Reductions: the host side. One is listed among a workspace's arrays, with space.h's
 * WM_REDUCTION. reduce.cuh has the kernel's side. */
#ifndef WORKMEM_REDUCE_H
#define WORKMEM_REDUCE_H

#include "space.h"

#ifdef __cplusplus
/* The element of an argmin or argmax: a number, and where it was found. `Index` is an integer of 32
 * or 64 bits. Indices are not negative; one with every bit set means that there was no value. */
template <class T, class Index = unsigned>
struct wm_indexed {
    static_assert(wmi_kind<Index> != 0 && wmi_kind<Index> != 'f' && sizeof(Index) >= 4,
                  "an index is an integer of 32 or 64 bits");
    alignas(8) T value;
    Index index;
};
#endif

#endif
