/* What a built-in operation accumulates in. Numbers of 8 and 16 bits are widened to 32 as they come
 * in, and narrowed once, when the result is written. Everything between sees only
 * the accumulator. */
#ifndef WORKMEM_DETAIL_REDUCE_ACCUMULATOR_CUH
#define WORKMEM_DETAIL_REDUCE_ACCUMULATOR_CUH

#include "../../reduce.h"
#include "numbers.cuh"

/* A type of 32 bits or more for the numbers C. */
template <class C, bool Small = (sizeof(C) < 4), int Kind = wmi_kind<C>>
struct wmi_wider {
    typedef C type;
};
template <class C>
struct wmi_wider<C, true, 0> {
    typedef float type;
};
template <class C, int Kind>
struct wmi_wider<C, true, Kind> {
    typedef int type;
};

/* An element as an array of its components. */
template <class T>
struct wmi_unpacked {
    wmi_component<T> at[wmi_components<T>::count];
};

/* The accumulator for elements of type T, where T itself will not do. */
template <class T>
struct wmi_wide {
    typename wmi_wider<wmi_component<T>>::type at[wmi_components<T>::count];
};

template <class T>
struct wmi_components<wmi_wide<T>, false, false> {
    typedef typename wmi_wider<wmi_component<T>>::type type;
    static constexpr int count = wmi_components<T>::count;
};

/* Elements aligned to 32 bytes are converted too, as shared memory is aligned to only 16. */
template <class T, bool Widened = (wmi_reduced_kind<T> != 0 &&
                                   (sizeof(wmi_component<T>) < 4 || alignof(T) > 16))>
struct wmi_built_in_accumulator {
    typedef T type;
};
template <class T>
struct wmi_built_in_accumulator<T, true> {
    typedef wmi_wide<T> type;
};

/* The caller's element, for the accumulator A. */
template <class A>
struct wmi_element_of {
    typedef A type;
};
template <class T>
struct wmi_element_of<wmi_wide<T>> {
    typedef T type;
};
template <class A>
using wmi_element = typename wmi_element_of<A>::type;

template <class A>
constexpr bool wmi_is_wide = !wmi_same<A, wmi_element<A>>;

/* A float whose type depends on T, so that a call with it is looked up when T's header is there. */
template <class T>
struct wmi_float_for {
    float value;
    __device__ __forceinline__ operator float() const {
        return value;
    }
};

template <class C>
WMI_DEVICE typename wmi_wider<C>::type wmi_widen_number(C value) {
    if constexpr (wmi_same<C, __half>)
        return __half2float(value);
    else if constexpr (wmi_same<C, __nv_bfloat16>)
        return __bfloat162float(value);
    else
        return (typename wmi_wider<C>::type)value;
}

/* Floats round to the nearest, and integers wrap. */
template <class C>
WMI_DEVICE C wmi_narrow_number(typename wmi_wider<C>::type value) {
    if constexpr (wmi_same<C, __half>)
        return __float2half(wmi_float_for<C>{value});
    else if constexpr (wmi_same<C, __nv_bfloat16>)
        return __float2bfloat16(wmi_float_for<C>{value});
    else
        return C(value);
}

template <class A>
WMI_DEVICE A wmi_widen(const wmi_element<A> &element) {
    if constexpr (wmi_is_wide<A>) {
        const auto parts = wmi_bit_cast<wmi_unpacked<wmi_element<A>>>(element);
        A wide;
        for (int c = 0; c < wmi_components<A>::count; c++)
            wide.at[c] = wmi_widen_number(parts.at[c]);
        return wide;
    } else {
        return element;
    }
}

template <class A>
WMI_DEVICE wmi_element<A> wmi_narrow(const A &accumulated) {
    if constexpr (wmi_is_wide<A>) {
        wmi_unpacked<wmi_element<A>> parts;
        for (int c = 0; c < wmi_components<A>::count; c++)
            parts.at[c] = wmi_narrow_number<wmi_component<wmi_element<A>>>(accumulated.at[c]);
        return wmi_bit_cast<wmi_element<A>>(parts);
    } else {
        return accumulated;
    }
}

#endif
