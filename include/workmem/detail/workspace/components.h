/* The elements that built-in reductions treat as one to four numbers: 8- and 16-bit floats, complex
 * numbers, and vectors such as float2. They are recognised by their members, so that the headers
 * which define them need not be included, and so that other libraries' versions work too. */
#ifndef WORKMEM_DETAIL_WORKSPACE_COMPONENTS_H
#define WORKMEM_DETAIL_WORKSPACE_COMPONENTS_H

#include "array.h"

#ifndef __cplusplus
#define WMI_REDUCED_KIND(type) WMI_KIND(type)
#else
#define WMI_REDUCED_KIND(type) wmi_reduced_kind<type>

/* NOLINTBEGIN(bugprone-reserved-identifier): CUDA's names */
struct __half;
struct __nv_bfloat16;
/* NOLINTEND(bugprone-reserved-identifier) */

/* NVRTC has no <type_traits>. */
template <class A, class B>
constexpr bool wmi_same = false;
template <class A>
constexpr bool wmi_same<A, A> = true;

template <class T, class... List>
constexpr bool wmi_is_one_of = false;
template <class T, class First, class... Rest>
constexpr bool wmi_is_one_of<T, First, Rest...> = wmi_same<T, First> || wmi_is_one_of<T, Rest...>;

/* wmi_has_NAME<T> says whether `expression` compiles. */
#define WMI_DETECT(name, expression)                                                               \
    template <class T, class = void>                                                               \
    constexpr bool wmi_has_##name = false;                                                         \
    template <class T>                                                                             \
    constexpr bool wmi_has_##name<T, decltype((void)(expression))> = true;
#define WMI_SOME_T (*(T *)sizeof(T))
WMI_DETECT(plus, WMI_SOME_T + WMI_SOME_T)
WMI_DETECT(float_conversions, T(WMI_SOME_T.operator float()))
WMI_DETECT(real_and_imag,
           sizeof(typename T::value_type) + sizeof(WMI_SOME_T.real()) + sizeof(WMI_SOME_T.imag()))
WMI_DETECT(x, WMI_SOME_T.x = WMI_SOME_T.x)
WMI_DETECT(y, &T::x == &T::y)
WMI_DETECT(z, &T::x == &T::z)
WMI_DETECT(w, &T::x == &T::w)
#undef WMI_SOME_T
#undef WMI_DETECT

/* CUDA's two are named, as macros can turn their conversions off. */
template <class T>
constexpr bool wmi_is_small_float = wmi_is_one_of<T, __half, __nv_bfloat16> ||
                                    (sizeof(T) <= 2 && wmi_has_float_conversions<T>);

/* T as `count` values of `type`. */
template <class T, bool Complex = wmi_has_real_and_imag<T>,
          bool Vector = wmi_has_x<T> && !wmi_is_small_float<T>>
struct wmi_components {
    typedef T type;
    static constexpr int count = 1;
};

template <class T, bool Vector>
struct wmi_components<T, true, Vector> {
    typedef typename T::value_type type;
    static constexpr int count = 2;
};

template <class T>
struct wmi_components<T, false, true> {
    typedef decltype(T::x) type;
    static constexpr int count = 1 + wmi_has_y<T> + wmi_has_z<T> + wmi_has_w<T>;
};

template <class T>
using wmi_component = typename wmi_components<T>::type;

/* The wm_array kind of an element that is made of numbers of type C, or 0. */
template <class C>
constexpr int wmi_component_kind = wmi_is_small_float<C> ? (sizeof(C) == 1 ? 'q' : 'e')
                                   : wmi_kind<C> == 'f'  ? (sizeof(C) == 4 ? 's' : 'd')
                                   : wmi_kind<C> == 0    ? 0
                                   : sizeof(C) <= 2      ? (sizeof(C) == 1 ? 'B' : 'H')
                                                         : (sizeof(C) == 4 ? 'I' : 'Q');

template <class T, class C = wmi_component<T>>
constexpr int wmi_kind_of_components = sizeof(T) == wmi_components<T>::count * sizeof(C)
                                           ? wmi_component_kind<C>
                                           : 0;

/* A vector with a + of its own is left to that, unless it would accumulate in 8 or 16 bits. */
template <class T>
constexpr int wmi_reduced_kind =
    wmi_kind<T> != 0 ? wmi_kind<T>
    : wmi_is_small_float<wmi_component<T>> || wmi_has_real_and_imag<T> || !wmi_has_plus<T>
        ? wmi_kind_of_components<T>
        : 0;

#endif

#endif
