/* The built-in operations on any of their elements, and what a reduction needs to know of each. */
#ifndef WORKMEM_DETAIL_REDUCE_OPERATIONS_CUH
#define WORKMEM_DETAIL_REDUCE_OPERATIONS_CUH

#include "../workspace/reduction_layout.h"
#include "accumulator.cuh"

struct wm_sum;
struct wm_min;
struct wm_max;
struct wm_nanmin;
struct wm_nanmax;
struct wm_argmin;
struct wm_argmax;

/* How an operation is listed. */
template <class Op>
constexpr wmi_u32 wmi_code = wmi_same<Op, wm_sum>      ? WM_SUM
                             : wmi_same<Op, wm_min>    ? WM_MIN
                             : wmi_same<Op, wm_max>    ? WM_MAX
                             : wmi_same<Op, wm_nanmin> ? WM_NANMIN
                             : wmi_same<Op, wm_nanmax> ? WM_NANMAX
                             : wmi_same<Op, wm_argmin> ? WM_ARGMIN
                             : wmi_same<Op, wm_argmax> ? WM_ARGMAX
                                                       : WM_CUSTOM;

template <class T, class Op, bool AsItIs = (wmi_code<Op> & WMI_ON_WHOLE_ELEMENTS) != 0>
struct wmi_accumulator_for : wmi_built_in_accumulator<T> {};
template <class T, class Op>
struct wmi_accumulator_for<T, Op, true> {
    typedef T type;
};
template <class T, class Op>
using wmi_accumulator = typename wmi_accumulator_for<T, Op>::type;

/* ---- Sums ---- */

template <class T>
WMI_DEVICE T wmi_add_components(T a, T b) {
    auto sum = wmi_bit_cast<wmi_unpacked<T>>(a);
    const auto more = wmi_bit_cast<wmi_unpacked<T>>(b);
    for (int c = 0; c < wmi_components<T>::count; c++)
        sum.at[c] = wmi_add(sum.at[c], more.at[c]);
    return wmi_bit_cast<T>(sum);
}

template <class T>
WMI_DEVICE T wmi_sum(T a, T b) {
    if constexpr (wmi_is_wide<wmi_accumulator<T, wm_sum>>)
        return wmi_narrow(wmi_add_components(wmi_widen<wmi_wide<T>>(a), wmi_widen<wmi_wide<T>>(b)));
    else if constexpr (wmi_is_wide<T> || wmi_reduced_kind<T> != 0)
        return wmi_add_components(a, b);
    else
        return a + b;
}

/* CUDA's vectors for which helper_math.h and many programs define +. */
template <class T>
constexpr bool wmi_is_cuda_vector = wmi_is_one_of<T, float2, float3, float4, double2, double3, int2,
                                                  int3, int4, uint2, uint3, uint4>;

/* Whether the program's + for such a vector is the sum by component, so that atomics can stand in
 * for it. Some programs give it another meaning, as in double-double arithmetic or a carry from x
 * to y. The sample's sums round, or are near overflow, so those differ. It folds to a constant. */
template <class T>
WMI_DEVICE bool wmi_plus_is_by_component(void) {
    typedef wmi_component<T> C;
    constexpr C large = wmi_kind<C> == 'u'   ? C(0xf0000001)
                        : wmi_kind<C> == 'i' ? C(0x3ffffff1)
                                             : C(1.0 / 3);
    wmi_unpacked<T> a, b;
    for (int c = 0; c < wmi_components<T>::count; c++)
        a.at[c] = large - C(5 * c), b.at[c] = large / C(c + 1) + C(7);
    const T left = wmi_bit_cast<T>(a), right = wmi_bit_cast<T>(b);
    const auto theirs = wmi_bit_cast<wmi_unpacked<T>>(T(wmi_sum(left, right)));
    bool same = true;
    for (int c = 0; c < wmi_components<T>::count; c++)
        same &= theirs.at[c] == wmi_add(a.at[c], b.at[c]);
    return same;
}

/* ---- Minima and maxima ---- */

template <wmi_u32 Code, class T>
WMI_DEVICE T wmi_extreme(T a, T b) {
    if constexpr (wmi_is_wide<T>) {
        static_assert(wmi_components<T>::count == 1, "a minimum or maximum takes single numbers");
        return {{wmi_extreme<Code>(a.at[0], b.at[0])}};
    } else if constexpr (wmi_is_wide<wmi_accumulator<T, wm_min>>) {
        return wmi_narrow(wmi_extreme<Code>(wmi_widen<wmi_wide<T>>(a), wmi_widen<wmi_wide<T>>(b)));
    } else {
        if ((Code & WMI_SKIPS_NANS) && (wmi_is_nan(a) || wmi_is_nan(b)))
            return wmi_is_nan(a) ? b : a;
        return Code & WM_MIN ? wmi_lesser(a, b) : wmi_greater(a, b);
    }
}

/* The number that every other beats. With NaNs skipped it is the NaN that wmi_atomic_extreme's
 * integer order puts last. */
template <wmi_u32 Code, class C>
WMI_DEVICE typename wmi_wider<C>::type wmi_worst(void) {
    typedef typename wmi_wider<C>::type wider;
    typedef wmi_number<wider> number;
    if constexpr (sizeof(C) < 4 && !number::is_real) {
        constexpr int values = 1 << 8 * sizeof(C), least = wmi_kind<C> == 'i' ? -values / 2 : 0;
        return Code & WM_MIN ? least + values - 1 : least;
    } else if constexpr (number::is_real && (Code & WMI_SKIPS_NANS)) {
        return wmi_bit_cast<wider>(Code & WM_MIN ? ~number::sign : ~typename number::natural(0));
    } else {
        return wmi_bit_cast<wider>(Code & WM_MIN ? +number::highest : +number::lowest);
    }
}

/* ---- Argmin and argmax ---- */

/* Whether `a` is strictly better. A NaN beats every number, and -0 ties with +0. */
template <wmi_u32 Code, class C>
WMI_DEVICE bool wmi_beats(C a, C b) {
    const auto mine = wmi_widen_number(a), theirs = wmi_widen_number(b);
    const bool no_better = Code & WM_MIN ? mine >= theirs : mine <= theirs;
    return !no_better && !wmi_is_nan(theirs);
}

/* Indices compare as unsigned, so that the identity's, which has every bit set, loses all ties. */
template <wmi_u32 Code, class C, class Index>
WMI_DEVICE bool wmi_beats(wm_indexed<C, Index> a, wm_indexed<C, Index> b) {
    return wmi_beats<Code>(a.value, b.value) ||
           (wmi_bits(a.index) < wmi_bits(b.index) && !wmi_beats<Code>(b.value, a.value));
}

/* ---- For any operation, on its accumulator T ---- */

template <class T, class Op>
WMI_DEVICE T wmi_identity([[maybe_unused]] const Op &op) {
    constexpr wmi_u32 code = wmi_code<Op>;
    if constexpr (code == WM_CUSTOM) {
        return op.identity();
    } else if constexpr (code == WM_SUM) {
        return T();
    } else if constexpr ((code & WMI_BY_INDEX) != 0) {
        typedef decltype(T::value) C;
        return {wmi_narrow_number<C>(wmi_worst<code, C>()), decltype(T::index)(-1)};
    } else {
        return wmi_bit_cast<T>(wmi_worst<code, wmi_element<T>>());
    }
}

/* Combines one component, for a sum, minimum or maximum. */
template <class Op, class C>
WMI_DEVICE void wmi_atomic(C *total, C value, wmi_fold_scope scope) {
    constexpr wmi_u32 code = wmi_code<Op>;
    if constexpr (code == WM_SUM)
        wmi_atomic_add(total, value, scope);
    else if (!(code & WMI_SKIPS_NANS) || !wmi_is_nan(value))
        wmi_atomic_extreme<(code & WM_MIN) != 0>(total, value, scope);
}

#endif
