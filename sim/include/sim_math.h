/* CUDA's bit and arithmetic intrinsics. */
#ifndef WORKMEM_SIM_MATH_H
#define WORKMEM_SIM_MATH_H

#include "sim_threads.h"

#include <limits.h>
#include <math.h>
#include <type_traits>

inline int __popc(unsigned bits) {
    return __builtin_popcount(bits);
}
inline int __ffs(int bits) {
    return __builtin_ffs(bits);
}
inline int __ffsll(long long bits) {
    return __builtin_ffsll(bits);
}
inline int __clz(int bits) {
    return bits ? __builtin_clz(bits) : 32;
}
inline int __clzll(long long bits) {
    return bits ? __builtin_clzll(bits) : 64;
}

inline unsigned long long __brevll(unsigned long long bits) {
    bits = (bits & 0x5555555555555555) << 1 | (bits >> 1 & 0x5555555555555555);
    bits = (bits & 0x3333333333333333) << 2 | (bits >> 2 & 0x3333333333333333);
    return __builtin_bswap64((bits & 0x0f0f0f0f0f0f0f0f) << 4 | (bits >> 4 & 0x0f0f0f0f0f0f0f0f));
}
inline unsigned __brev(unsigned bits) {
    return (unsigned)(__brevll(bits) >> 32);
}

/* The position of the `nth` set bit from `base`, downwards if `nth` is negative; else all ones. */
inline unsigned __fns(unsigned bits, unsigned base, int nth) {
    if (nth == 0)
        return bits >> base & 1 ? base : ~0U;
    const int step = nth > 0 ? 1 : -1;
    for (unsigned at = base; at < 32; at += step)
        if (bits >> at & 1 && (nth -= step) == 0)
            return at;
    return ~0U;
}

inline float __fdividef(float a, float b) {
    return a / b;
}
inline unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned by) {
    return (unsigned)(((unsigned long long)high << 32 | low) << (by < 32 ? by : 32) >> 32);
}
inline unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned by) {
    return (unsigned)(((unsigned long long)high << 32 | low) >> (by < 32 ? by : 32));
}
inline unsigned __funnelshift_l(unsigned low, unsigned high, unsigned by) {
    return __funnelshift_lc(low, high, by % 32);
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned by) {
    return __funnelshift_rc(low, high, by % 32);
}

inline unsigned __umulhi(unsigned a, unsigned b) {
    return (unsigned)((unsigned long long)a * b >> 32);
}
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
    return (unsigned long long)((unsigned __int128)a * b >> 64);
}

template <typename A, typename B>
inline std::common_type_t<A, B, int> min(A a, B b) {
    const std::common_type_t<A, B, int> x = a, y = b;
    return y < x || x != x ? y : x; /* NOLINT(misc-redundant-expression): a NaN loses */
}

template <typename A, typename B>
inline std::common_type_t<A, B, int> max(A a, B b) {
    const std::common_type_t<A, B, int> x = a, y = b;
    return y > x || x != x ? y : x; /* NOLINT(misc-redundant-expression): a NaN loses */
}

/* Conversions to an integer saturate, and turn NaN into 0. */
#define SIM_CONVERSION(name, type, round, lowest, highest)                                         \
    inline type name(float x) {                                                                    \
        return isnan(x) ? 0 : (type)fmin(fmax((double)round(x), lowest), highest);                 \
    }
SIM_CONVERSION(__float2int_rz, int, truncf, INT_MIN, INT_MAX)
SIM_CONVERSION(__float2int_rn, int, rintf, INT_MIN, INT_MAX)
SIM_CONVERSION(__float2uint_rz, unsigned, truncf, 0, UINT_MAX)
inline float __uint2float_rz(unsigned x) {
    return (double)(float)x > x ? nextafterf((float)x, 0) : (float)x;
}

#endif
