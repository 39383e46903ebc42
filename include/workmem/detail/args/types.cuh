/* What it takes for an args type to state each array's element type once, for both sides. */
#ifndef WORKMEM_DETAIL_ARGS_TYPES_CUH
#define WORKMEM_DETAIL_ARGS_TYPES_CUH

#include "../../args.h"

template <unsigned Index, class First, class... Rest>
struct wmi_pick : wmi_pick<Index - 1, Rest...> {};

template <class First, class... Rest>
struct wmi_pick<0, First, Rest...> {
    static_assert(__is_trivially_copyable(First), "args are copied byte by byte");
    static_assert(alignof(First) <= WMI_ARGS_ALIGNMENT, "args are aligned to 16 bytes at most");
    typedef First type;
};

template <unsigned Index, class... Types>
using wmi_type_at = typename wmi_pick<Index, Types...>::type;

#ifndef __CUDACC_RTC__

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
#endif
