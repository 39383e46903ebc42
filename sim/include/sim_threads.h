/* Device built-ins that concern threads: shared memory, barriers, votes and shuffles. */
#ifndef WORKMEM_SIM_THREADS_H
#define WORKMEM_SIM_THREADS_H

#include "sim_hooks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* All kernels run on one OS thread, whose thread-local storage is swapped with the block. */
#define __shared__ thread_local
/* Written so that the system headers' own __attribute__((__noinline__)) stays valid. */
#define __noinline__
#define __builtin_assume(condition) ((void)0)
#define __activemask sim_active_mask

static const int warpSize = 32;

inline void __syncthreads() {
    sim_barrier(false);
}
inline int __syncthreads_count(int vote) {
    return (int)sim_barrier(vote).votes;
}
inline int __syncthreads_or(int vote) {
    return sim_barrier(vote).votes != 0;
}
inline int __syncthreads_and(int vote) {
    return sim_barrier(!vote).votes == 0;
}
inline void __syncwarp(unsigned mask = ~0U) {
    sim_collect(SIM_SYNC, mask, 0, 0);
}
/* A grid counts as having triggered once all its blocks have started. */
inline void cudaTriggerProgrammaticLaunchCompletion() {}
inline void cudaGridDependencySynchronize() {
    sim_wait_for_prerequisite();
}

inline void __threadfence() {
    sim_step();
}
inline void __threadfence_system() {
    sim_step();
}
inline void __nanosleep(unsigned) {
    sim_sleep();
}
inline long long clock64() {
    sim_step();
    return sim_clock();
}

inline unsigned __isShared(const void *pointer) {
    return sim_is_shared(pointer);
}
inline unsigned __isLocal(const void *pointer) {
    return sim_is_local(pointer);
}
inline unsigned __isGlobal(const void *pointer) {
    return !sim_is_shared(pointer) && !sim_is_local(pointer);
}

inline unsigned __ballot_sync(unsigned mask, int vote) {
    return (unsigned)sim_collect(SIM_BALLOT, mask, vote ? 1LL << sim_lane() : 0, 0);
}
inline int __any_sync(unsigned mask, int vote) {
    return __ballot_sync(mask, vote) != 0;
}
inline int __all_sync(unsigned mask, int vote) {
    return __ballot_sync(mask, !vote) == 0;
}

template <typename To, typename From>
inline To sim_bits(From from) {
    static_assert(sizeof(From) <= 8 && sizeof(To) <= 8, "CUDA takes scalars only");
    To to{};
    memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

template <typename T>
inline unsigned __match_any_sync(unsigned mask, T value) {
    return (unsigned)sim_collect(SIM_MATCH, mask, sim_bits<long long>(+value), 0);
}

template <typename T>
inline unsigned __match_all_sync(unsigned mask, T value, int *all_equal) {
    const unsigned present = __ballot_sync(mask, 1);
    *all_equal = __match_any_sync(mask, value) == present;
    return *all_equal ? mask : 0;
}

/* The value of lane `source`, or the caller's own unless `in_range`. As with CUDA's overloads, a
 * narrow type is promoted and a pointer is refused. */
template <typename T>
inline auto sim_shuffle(unsigned mask, T value, unsigned source, bool in_range) {
    return sim_bits<decltype(value * 1)>(sim_collect(SIM_SHUFFLE, mask, sim_bits<long long>(+value),
                                                     in_range ? source : sim_lane()));
}

template <typename T>
inline auto __shfl_sync(unsigned mask, T value, int source, int width = 32) {
    return sim_shuffle(mask, value, (sim_lane() & -width) | (source & (width - 1)), true);
}

template <typename T>
inline auto __shfl_up_sync(unsigned mask, T value, unsigned by, int width = 32) {
    return sim_shuffle(mask, value, sim_lane() - by % 32, sim_lane() % width >= by % 32);
}

template <typename T>
inline auto __shfl_down_sync(unsigned mask, T value, unsigned by, int width = 32) {
    return sim_shuffle(mask, value, sim_lane() + by % 32,
                       sim_lane() % width + by % 32 < (unsigned)width);
}

template <typename T>
inline auto __shfl_xor_sync(unsigned mask, T value, int flip, int width = 32) {
    const unsigned source = sim_lane() ^ (flip & 31);
    return sim_shuffle(mask, value, source, source <= (sim_lane() | (width - 1)));
}

#define SIM_REDUCTION(name, kind, type)                                                            \
    inline type __reduce_##name##_sync(unsigned mask, type value) {                                \
        return (type)sim_collect(kind, mask, value, 0);                                            \
    }
SIM_REDUCTION(add, SIM_ADD, int)
SIM_REDUCTION(add, SIM_ADD, unsigned)
SIM_REDUCTION(min, SIM_MIN, int)
SIM_REDUCTION(min, SIM_MIN, unsigned)
SIM_REDUCTION(max, SIM_MAX, int)
SIM_REDUCTION(max, SIM_MAX, unsigned)
SIM_REDUCTION(and, SIM_AND, unsigned)
SIM_REDUCTION(or, SIM_OR, unsigned)
SIM_REDUCTION(xor, SIM_XOR, unsigned)

#endif
