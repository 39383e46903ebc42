/* The twin of workmem/detail/common/primitives.cuh, which states the contracts. */
#ifndef WORKMEM_SIM_PRIMITIVES_H
#define WORKMEM_SIM_PRIMITIVES_H

#include "cuda_runtime.h"

#include <workmem/detail/common/base.h>

WMI_DEVICE wmi_u32 wmi_lane(void) {
    return sim_lane();
}

WMI_DEVICE wmi_u32 wmi_highest_bit(wmi_u32 bits) {
    return 31 - (wmi_u32)__builtin_clz(bits);
}

WMI_DEVICE wmi_u32 wmi_lanes_before(void) {
    return (1u << sim_lane()) - 1;
}

WMI_DEVICE wmi_u32 wmi_sm_hint(void) {
    return sim_sm_number();
}

WMI_DEVICE wmi_u32 wmi_warp_hint(void) {
    return sim_warp_number();
}

WMI_DEVICE wmi_u32 wmi_jitter(void) {
    return sim_random();
}

/* The PTX names the global space, so it would fault on any other. */
template <typename T>
WMI_DEVICE T *sim_global(T *word) {
    if (!__isGlobal(word))
        sim_abort("wmi_load or wmi_store was given shared or local memory");
    return word;
}

WMI_DEVICE wmi_u32 wmi_load(const wmi_u32 *word) {
    return sim_load(sim_global(word));
}

WMI_DEVICE wmi_u64 wmi_load(const wmi_u64 *word) {
    return sim_load(sim_global(word));
}

WMI_DEVICE void wmi_store(wmi_u32 *word, wmi_u32 value) {
    sim_store(sim_global(word), value);
}

WMI_DEVICE void wmi_store(wmi_u64 *word, wmi_u64 value) {
    sim_store(sim_global(word), value);
}

WMI_DEVICE wmi_u64 wmi_load_host(const wmi_u64 *word) {
    return sim_load_host(word);
}

WMI_DEVICE void wmi_store_host(wmi_u64 *word, wmi_u64 value) {
    sim_store(word, value);
}

WMI_DEVICE void wmi_ask_host(wmi_u64 *word, wmi_u64 value) {
    sim_ask_host(word, value);
}

WMI_DEVICE wmi_u32 wmi_ticks(void) {
    return (wmi_u32)(sim_clock() >> 14);
}

WMI_DEVICE wmi_u32 wmi_grid_number(void) {
    return sim_grid_number();
}

template <typename T>
WMI_DEVICE T wmi_opaque(T value) {
    return value;
}

WMI_DEVICE wmi_u32 wmi_load_by_update(wmi_u32 *word) {
    return atomicOr(sim_global(word), 0u);
}

WMI_DEVICE wmi_u64 wmi_load_by_update(wmi_u64 *word) {
    return atomicOr(sim_global(word), 0ull);
}

WMI_DEVICE uint4 wmi_load_four(const wmi_u32 *words) {
    return uint4{wmi_load(words), wmi_load(words + 1), wmi_load(words + 2), wmi_load(words + 3)};
}

WMI_DEVICE uint4 wmi_peek_four(const wmi_u32 *words) {
    return wmi_load_four(words);
}

WMI_DEVICE void wmi_store_four(wmi_u32 *words, uint4 four) {
    wmi_store(words, four.x), wmi_store(words + 1, four.y);
    wmi_store(words + 2, four.z), wmi_store(words + 3, four.w);
}

WMI_DEVICE void wmi_prefetch(const void *) {}

WMI_DEVICE void wmi_red_add(wmi_u32 *word, wmi_u32 value) {
    atomicAdd(sim_global(word), value);
}

WMI_DEVICE void wmi_red_min(wmi_u32 *word, wmi_u32 value) {
    atomicMin(sim_global(word), value);
}

WMI_DEVICE void wmi_red_max(wmi_u32 *word, wmi_u32 value) {
    atomicMax(sim_global(word), value);
}

WMI_DEVICE void wmi_red_or(wmi_u32 *word, wmi_u32 value) {
    atomicOr(sim_global(word), value);
}

template <typename T>
WMI_DEVICE void wmi_red_and(T *word, wmi_exactly<T> value) {
    atomicAnd(sim_global(word), value);
}

WMI_DEVICE void wmi_acquire(void) {
    sim_step();
}

WMI_DEVICE void wmi_release(void) {
    sim_step();
}

template <typename T>
WMI_DEVICE void wmi_global_add(T *word, T value) {
    atomicAdd(sim_global(word), value);
}

template <typename T>
WMI_DEVICE void wmi_global_min(T *word, T value) {
    atomicMin(sim_global(word), value);
}

template <typename T>
WMI_DEVICE void wmi_global_max(T *word, T value) {
    atomicMax(sim_global(word), value);
}

template <typename T>
WMI_DEVICE T wmi_load_acquire(const T *word) {
    return wmi_load(word);
}

WMI_DEVICE wmi_u32 wmi_or_across(wmi_u32 lanes, wmi_u32 bits) {
    return __reduce_or_sync(lanes, bits);
}

WMI_DEVICE char *wmi_dynamic_shared(void) {
    return sim_dynamic_shared();
}

WMI_DEVICE wmi_u32 wmi_dynamic_shared_size(void) {
    return sim_dynamic_shared_bytes();
}

WMI_DEVICE wmi_u32 wmi_shared_address(const void *pointer) {
    return (wmi_u32)(uintptr_t)pointer;
}

WMI_DEVICE void wmi_block_fence(void) {
    sim_step();
}

WMI_DEVICE bool wmi_may_be_cooperative(void) {
    return sim_may_be_cooperative();
}

WMI_DEVICE bool wmi_has_clusters(void) {
    return sim_has_clusters();
}

WMI_DEVICE wmi_u32 wmi_grid_id(void) {
    return sim_grid_id() << 1 | 1;
}

WMI_DEVICE void wmi_wait_for_earlier_grids(void) {
    sim_wait_for_prerequisite();
}

[[noreturn]] WMI_DEVICE void wmi_exit_thread(void) {
    sim_exit_thread();
}

#define WMI_NO_UNROLL

#endif
