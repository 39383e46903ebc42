/* CUDA's 16-bit floats: conversions, and the + that accumulates in 16 bits. */
#ifndef WORKMEM_SIM_CUDA_FP16_H
#define WORKMEM_SIM_CUDA_FP16_H

#include <math.h>

/* IEEE 754's layout in 16 bits, rounding to the nearest and ties to even. */
template <int FractionBits>
struct sim_float16 {
    static constexpr int one = 1 << FractionBits, infinity = 0x8000 - one;
    static constexpr int least_power = 1 - infinity / one / 2; /* of a normal number */

    static unsigned short encode(float value) {
        const int sign = signbit(value) ? 0x8000 : 0;
        if (!isfinite(value))
            return (unsigned short)(sign | infinity | (isnan(value) ? one - 1 : 0));
        const int power = value != 0 && ilogbf(value) > least_power ? ilogbf(value) : least_power;
        const int bits =
            (power - least_power) * one + (int)rintf(ldexpf(fabsf(value), FractionBits - power));
        return (unsigned short)(sign | (bits < infinity ? bits : infinity));
    }

    static float decode(unsigned short bits) {
        const int magnitude = bits & 0x7fff, steps = magnitude < one ? 0 : magnitude / one - 1;
        const float value = magnitude > infinity    ? NAN
                            : magnitude == infinity ? INFINITY
                                                    : ldexpf((float)(magnitude - steps * one),
                                                             steps + least_power - FractionBits);
        return bits & 0x8000 ? -value : value;
    }
};

/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-reserved-identifier): CUDA's type names */
#define SIM_FLOAT16(type, name, fraction_bits)                                                     \
    struct type {                                                                                  \
        unsigned short bits;                                                                       \
        type() = default;                                                                          \
        type(float value) : bits(sim_float16<fraction_bits>::encode(value)) {}                     \
        operator float() const {                                                                   \
            return sim_float16<fraction_bits>::decode(bits);                                       \
        }                                                                                          \
    };                                                                                             \
    inline type operator+(type a, type b) {                                                        \
        return (float)a + (float)b;                                                                \
    }                                                                                              \
    inline float __##name##2float(type value) {                                                    \
        return value;                                                                              \
    }                                                                                              \
    inline type __float2##name(float value) {                                                      \
        return value;                                                                              \
    }

SIM_FLOAT16(__half, half, 10)
/* NOLINTEND(bugprone-macro-parentheses,bugprone-reserved-identifier) */

#endif
