/* Sums and extremes of 32- and 64-bit numbers, plain and atomic. */
#ifndef WORKMEM_DETAIL_REDUCE_NUMBERS_CUH
#define WORKMEM_DETAIL_REDUCE_NUMBERS_CUH

#include "../common/primitives.cuh"
#include "../workspace/components.h"

template <class T>
constexpr bool wmi_number_like = wmi_kind<T> != 0 && (sizeof(T) == 4 || sizeof(T) == 8);

template <class To, class From>
WMI_DEVICE To wmi_bit_cast(const From &from) {
    static_assert(sizeof(To) == sizeof(From), "the sizes differ");
    To to;
    memcpy((void *)&to, &from, sizeof to);
    return to;
}

template <size_t Bytes>
struct wmi_words {};

template <>
struct wmi_words<4> {
    typedef wmi_u32 natural;
    typedef int integer;
    static constexpr int fraction_bits = 23; /* of the floating-point type of this size */
};

template <>
struct wmi_words<8> {
    typedef wmi_u64 natural;
    typedef long long integer;
    static constexpr int fraction_bits = 52;
};

template <class T>
struct wmi_number : wmi_words<sizeof(T)> {
    static_assert(wmi_number_like<T>, "a minimum or maximum takes single integers or floats: write "
                                      "an operation for another type");
    typedef typename wmi_words<sizeof(T)>::natural natural;
    static constexpr bool is_real = wmi_kind<T> == 'f';
    static constexpr bool is_signed = wmi_kind<T> != 'u';
    static constexpr natural sign = natural(1) << (8 * sizeof(T) - 1);
    static constexpr natural fraction = (natural(1) << wmi_words<sizeof(T)>::fraction_bits) - 1;
    static constexpr natural infinity = ~sign & ~fraction;
    static constexpr natural highest = is_real ? infinity : is_signed ? ~sign : ~natural(0);
    static constexpr natural lowest = is_real ? sign | infinity : ~highest;
};

template <class T>
WMI_DEVICE typename wmi_number<T>::natural wmi_bits(T value) {
    return wmi_bit_cast<typename wmi_number<T>::natural>(value);
}

template <class T>
WMI_DEVICE bool wmi_is_nan(T value) {
    return wmi_number<T>::is_real &&
           (wmi_bits(value) & ~wmi_number<T>::sign) > wmi_number<T>::infinity;
}

/* Integers wrap. */
template <class T>
WMI_DEVICE T wmi_add(T a, T b) {
    return wmi_number<T>::is_real ? a + b : T(wmi_bits(a) + wmi_bits(b));
}

/* When neither is less, the two are equal, or zeros, or one is NaN: then the OR of their bits is
 * that value, -0 if either is, or NaN. So the order of the operands never shows. */
template <class T>
WMI_DEVICE T wmi_lesser(T a, T b) {
    if (!wmi_number<T>::is_real)
        return a < b ? a : b;
    return a < b ? a : b < a ? b : wmi_bit_cast<T>(wmi_bits(a) | wmi_bits(b));
}

template <class T>
WMI_DEVICE T wmi_greater(T a, T b) {
    if (!wmi_number<T>::is_real)
        return a < b ? b : a;
    const auto sign = wmi_number<T>::sign;
    const auto tie = ((wmi_bits(a) ^ sign) | (wmi_bits(b) ^ sign)) ^ sign;
    return a < b ? b : b < a ? a : wmi_bit_cast<T>(tie);
}

/* Who else may be combining into a number or a cell. For the grid it is in global memory. */
enum wmi_fold_scope { WMI_IN_BLOCK, WMI_IN_GRID };

template <class T>
WMI_DEVICE void wmi_atomic_add(T *total, T value, wmi_fold_scope scope) {
    typedef typename wmi_number<T>::natural natural;
    if constexpr (!wmi_number<T>::is_real && !wmi_same<T, natural>)
        wmi_atomic_add((natural *)total, wmi_bits(value), scope);
    else if (scope == WMI_IN_GRID)
        wmi_global_add(total, value);
    else
        atomicAdd(total, value);
}

template <bool Least, class Integer>
WMI_DEVICE void wmi_atomic_bound(Integer *bound, Integer value, wmi_fold_scope scope) {
    if (scope == WMI_IN_GRID)
        Least ? wmi_global_min(bound, value) : wmi_global_max(bound, value);
    else
        Least ? atomicMin(bound, value) : atomicMax(bound, value);
}

/* Reals go through the integer atomics: those with the sign bit clear order as their bits do, and
 * the others in reverse. A NaN is first made the one that lies beyond all else in the direction
 * sought. */
template <bool Least, class T>
WMI_DEVICE void wmi_atomic_extreme(T *extreme, T value, wmi_fold_scope scope) {
    typedef wmi_number<T> number;
    typedef typename number::natural natural;
    typedef typename number::integer integer;
    const natural winning_nan = Least ? ~natural(0) : ~number::sign;
    const natural bits = wmi_is_nan(value) ? winning_nan : wmi_bits(value);
    const bool reversed = number::is_real && (bits & number::sign);
    if (reversed)
        wmi_atomic_bound<!Least>((natural *)extreme, bits, scope);
    else if (number::is_signed)
        wmi_atomic_bound<Least>((integer *)extreme, (integer)bits, scope);
    else
        wmi_atomic_bound<Least>((natural *)extreme, bits, scope);
}

#endif
