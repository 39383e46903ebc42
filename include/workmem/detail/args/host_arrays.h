/* The {pointer, length} arguments of wm_args_pack. */
#ifndef WORKMEM_DETAIL_ARGS_HOST_ARRAYS_H
#define WORKMEM_DETAIL_ARGS_HOST_ARRAYS_H

#include "../../args.h"
#include "types.cuh"

template <class T>
struct wmi_host_array {
    wm_arg untyped;

    /* Braces would refuse to narrow a signed length. A negative one is refused as too large. */
    template <class Integer>
    wmi_host_array(const T *data, Integer length) : untyped{data, (size_t)length, sizeof(T)} {}
};

/* Keeps the braced arguments out of the deduction of T. */
template <class T>
using wmi_host_array_of = wmi_host_array<wmi_type_at<0, T>>;

#endif
