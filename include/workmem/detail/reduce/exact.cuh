/* A sum of floats or doubles with no rounding, which any number of threads add to in any order.
 *
 * It is one fixed-point number that spans the type's whole range, counted in its least subnormal:
 *
 *     sum = limbs[0] + limbs[1] * 2^26 + limbs[2] * 2^52 + ...
 *
 * A limb is a signed 64-bit integer and takes less than 2^26 from each value, so it needs no carry
 * for 2^37 additions. Integer addition is associative, and the sum is rounded once, when read. */
#ifndef WORKMEM_DETAIL_REDUCE_EXACT_CUH
#define WORKMEM_DETAIL_REDUCE_EXACT_CUH

#include "../common/primitives.cuh"
#include "../workspace/reduction_layout.h"
#include "numbers.cuh"

template <class T>
struct wmi_exact_sum {
    typedef wmi_number<T> number;
    static constexpr int digit_bits = 26;
    static constexpr wmi_u64 digit_mask = (1ull << digit_bits) - 1;
    static constexpr int top_exponent = int(number::infinity >> number::fraction_bits);
    static constexpr int digits_a_value = (number::fraction_bits + 2 * digit_bits - 1) / digit_bits;
    static constexpr int limb_count = (top_exponent - 2) / digit_bits + digits_a_value;
    static constexpr int least_power = 1 - top_exponent / 2 - number::fraction_bits;
    enum { PLUS_INFINITY = 1, MINUS_INFINITY = 2, NOT_A_NUMBER = PLUS_INFINITY | MINUS_INFINITY };

    wmi_u64 special;
    wmi_u64 limbs[limb_count];

    __device__ __forceinline__ void clear() {
        static_assert(sizeof *this == WMI_EXACT_CELL_BYTES(sizeof(T)), "the host sizes it");
        special = 0;
        WMI_NO_UNROLL
        for (wmi_u64 &limb : limbs)
            limb = 0;
    }

    __device__ __forceinline__ void add(T value) {
        const wmi_u64 bits = wmi_bits(value);
        const bool negative = bits & number::sign;
        const int exponent = int((bits & number::infinity) >> number::fraction_bits);
        if (exponent == top_exponent) {
            atomicOr(&special, wmi_u64(wmi_is_nan(value) ? NOT_A_NUMBER
                                       : negative        ? MINUS_INFINITY
                                                         : PLUS_INFINITY));
            return;
        }
        const wmi_u64 mantissa = (bits & number::fraction) + (exponent ? number::fraction + 1 : 0);
        const int place = exponent ? exponent - 1 : 0, shift = place % digit_bits;
        WMI_ASSERT(place / digit_bits + digits_a_value <= limb_count);
        WMI_NO_UNROLL
        for (int d = 0; d < digits_a_value; d++) {
            const wmi_u64 digit =
                (d ? mantissa >> (d * digit_bits - shift) : mantissa << shift) & digit_mask;
            if (digit)
                atomicAdd(&limbs[place / digit_bits + d], negative ? 0 - digit : digit);
        }
    }

    /* The limbs outside [first, end) are zero. Most sums use only a few. */
    struct span {
        int first, end;
    };

    __device__ __forceinline__ span limbs_in_use() const {
        span used = {limb_count, 0};
#pragma unroll 9
        for (int k = 0; k < limb_count; k++)
            if (limbs[k])
                used = {min(used.first, k), k + 1};
        return used;
    }

    __device__ __forceinline__ bool is_negative(span used) const {
        long long carry = 0;
        WMI_NO_UNROLL
        for (int k = used.first; k < used.end; k++)
            carry = (carry + (long long)limbs[k]) >> digit_bits;
        return carry < 0;
    }

    /* Four digits, which is more than a mantissa and its rounding bit, and what lies below them. */
    struct excerpt {
        wmi_u64 high, low; /* two digits each */
        bool inexact;
        int top; /* the number of the highest digit */
    };

    /* The magnitude, from its highest digit that is not zero. */
    __device__ __forceinline__ excerpt leading_digits(span used, bool negative) const {
        excerpt recent = {0, 0, false, 0}, leading = recent;
        long long carry = 0;
        WMI_NO_UNROLL
        for (int k = used.first; k < used.end || carry; k++) { /* Ends: a last carry is positive. */
            const long long limb = k < used.end ? (long long)limbs[k] : 0;
            carry += negative ? -limb : limb;
            const wmi_u64 digit = (wmi_u64)carry & digit_mask;
            carry >>= digit_bits;
            recent = {digit << digit_bits | recent.high >> digit_bits,
                      (recent.high & digit_mask) << digit_bits | recent.low >> digit_bits,
                      recent.inexact || (recent.low & digit_mask), k};
            if (digit)
                leading = recent;
        }
        return leading;
    }

    /* To the nearest, and ties to even. The conversion rounds; the scaling is exact, as a sum too
     * small to be normal is a whole number of the least subnormal. */
    __device__ __forceinline__ T rounded() const {
        if (special)
            return wmi_bit_cast<T>(special == PLUS_INFINITY    ? number::highest
                                   : special == MINUS_INFINITY ? number::lowest
                                                               : ~number::sign);
        const span used = limbs_in_use();
        const bool negative = is_negative(used);
        const excerpt digits = leading_digits(used, negative);
        if (!digits.high)
            return 0;
        const int room = __clzll((long long)digits.high), lost = 2 * digit_bits - room;
        const bool inexact = digits.inexact || (digits.low & ((1ull << lost) - 1));
        const wmi_u64 mantissa = digits.high << room | digits.low >> lost | inexact;
        const int power = (digits.top - 1) * digit_bits - room + least_power;
        const T magnitude = T(scalbn(double(T(mantissa)), power));
        return negative ? -magnitude : magnitude;
    }
};

#endif
