/* The few type traits that device headers need, since NVRTC has no <type_traits>. */
#ifndef WORKMEM_DETAIL_COMMON_TRAITS_CUH
#define WORKMEM_DETAIL_COMMON_TRAITS_CUH

#include "base.h"

template <class T>
struct wmi_without_const {
    typedef T type;
};
template <class T>
struct wmi_without_const<const T> {
    typedef T type;
};

template <class T>
constexpr bool wmi_is_const = false;
template <class T>
constexpr bool wmi_is_const<const T> = true;

/* A type only if To is const From, for a view's converting constructor. */
template <class From, class To>
struct wmi_const_of {};
template <class T>
struct wmi_const_of<T, const T> {
    typedef void type;
};
template <class From, class To>
using wmi_adds_const = typename wmi_const_of<From, To>::type;

/* A type only for an enum that does not convert to an integer by itself. */
template <class Enum, bool IsEnum = __is_enum(Enum), class = void>
struct wmi_scoped_enum {};
template <class Enum, class Promotes>
struct wmi_scoped_enum<Enum, true, Promotes> {
    typedef void type;
};
template <class Enum>
struct wmi_scoped_enum<Enum, true, decltype(void(Enum() * 1))> {};
template <class Enum>
using wmi_if_scoped_enum = typename wmi_scoped_enum<Enum>::type;

/* The extent of a std::span or cuda::std::span whose length is set at run time. */
constexpr size_t wmi_dynamic_extent = ~(size_t)0;

#endif
