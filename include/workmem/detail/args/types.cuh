/* The element type of each array of an args type. */
#ifndef WORKMEM_DETAIL_ARGS_TYPES_CUH
#define WORKMEM_DETAIL_ARGS_TYPES_CUH

#include "layout.h"

template <unsigned Index, class First, class... Rest>
struct wmi_pick : wmi_pick<Index - 1, Rest...> {};

template <class First, class... Rest>
struct wmi_pick<0, First, Rest...> {
    static_assert(__is_trivially_copyable(First), "args are copied byte by byte");
    static_assert(alignof(First) <= WMI_ARGS_MOST_ALIGNED, "args are aligned to 128 bytes at most");
    typedef First type;
};

/* The largest alignment of `Types`, and at least the usual one. */
template <class... Types>
constexpr size_t wmi_args_alignment = WMI_ARGS_ALIGNMENT;
template <class First, class... Rest>
constexpr size_t wmi_args_alignment<First, Rest...> = alignof(First) > wmi_args_alignment<Rest...>
                                                          ? alignof(First)
                                                          : wmi_args_alignment<Rest...>;

template <unsigned Index, class... Types>
using wmi_type_at = typename wmi_pick<Index, Types...>::type;

#endif
