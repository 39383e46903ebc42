/* CUDA's atomics and cache-hinted accesses. One thread runs at a time, so each is a plain access
 * with a chance to switch threads on either side of it. */
#ifndef WORKMEM_SIM_ATOMICS_H
#define WORKMEM_SIM_ATOMICS_H

#include "sim_hooks.h"

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and whole expressions */
#define SIM_ATOMIC(name, type, updated)                                                            \
    inline type name(type *word, type value) {                                                     \
        sim_step();                                                                                \
        [[maybe_unused]] const type old = *word;                                                   \
        *word = updated;                                                                           \
        sim_step();                                                                                \
        return old;                                                                                \
    }                                                                                              \
    inline type name##_block(type *word, type value) {                                             \
        return name(word, value);                                                                  \
    }                                                                                              \
    inline type name##_system(type *word, type value) {                                            \
        return name(word, value);                                                                  \
    }

#define SIM_COMPARE_AND_SWAP(type)                                                                 \
    inline type atomicCAS(type *word, type expected, type value) {                                 \
        sim_step();                                                                                \
        const type old = *word;                                                                    \
        if (old == expected)                                                                       \
            *word = value;                                                                         \
        sim_step();                                                                                \
        return old;                                                                                \
    }                                                                                              \
    inline type atomicCAS_block(type *word, type expected, type value) {                           \
        return atomicCAS(word, expected, value);                                                   \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

#define SIM_INTEGER_ATOMICS(type)                                                                  \
    SIM_ATOMIC(atomicMin, type, (value < old ? value : old))                                       \
    SIM_ATOMIC(atomicMax, type, (value > old ? value : old))                                       \
    SIM_ATOMIC(atomicAnd, type, (old & value))                                                     \
    SIM_ATOMIC(atomicOr, type, (old | value))                                                      \
    SIM_ATOMIC(atomicXor, type, (old ^ value))

SIM_INTEGER_ATOMICS(int)
SIM_INTEGER_ATOMICS(unsigned)
SIM_INTEGER_ATOMICS(long long)
SIM_INTEGER_ATOMICS(unsigned long long)
SIM_ATOMIC(atomicAdd, int, (int)((unsigned)old + (unsigned)value))
SIM_ATOMIC(atomicAdd, unsigned, old + value)
SIM_ATOMIC(atomicAdd, unsigned long long, old + value)
SIM_ATOMIC(atomicAdd, float, old + value)
SIM_ATOMIC(atomicAdd, double, old + value)
SIM_ATOMIC(atomicSub, int, (int)((unsigned)old - (unsigned)value))
SIM_ATOMIC(atomicSub, unsigned, old - value)
SIM_ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)
SIM_ATOMIC(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)
SIM_ATOMIC(atomicExch, int, value)
SIM_ATOMIC(atomicExch, unsigned, value)
SIM_ATOMIC(atomicExch, unsigned long long, value)
SIM_ATOMIC(atomicExch, float, value)
SIM_COMPARE_AND_SWAP(unsigned short)
SIM_COMPARE_AND_SWAP(int)
SIM_COMPARE_AND_SWAP(unsigned)
SIM_COMPARE_AND_SWAP(unsigned long long)

template <typename T>
inline T sim_load(const T *word) {
    sim_step();
    const T value = *word;
    sim_step();
    return value;
}

template <typename T>
inline void sim_store(T *word, T value) {
    sim_step();
    *word = value;
    sim_step();
}

#endif
