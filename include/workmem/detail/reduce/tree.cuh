/* Element-wise reduction over the threads of a warp or a block, in an order that depends only on
 * which threads take part. The arrays are walked a tile of elements at a time, so their length
 * costs no memory. Each total goes to `sink(index, total)`, in one thread or `to_all`. */
#ifndef WORKMEM_DETAIL_REDUCE_TREE_CUH
#define WORKMEM_DETAIL_REDUCE_TREE_CUH

#include "../common/block.cuh"
#include "../workspace/reduction_layout.h"
#include "accumulator.cuh"

#define WMI_ALL_LANES 0xffffffffu

/* Waits for the lanes of this warp that have not exited, and names them. */
WMI_DEVICE wmi_u32 wmi_live_lanes(void) {
    return __ballot_sync(WMI_ALL_LANES, true);
}

WMI_DEVICE wmi_live_threads wmi_live_threads_of(wmi_u32 lanes) {
    return {wmi_rank_in(lanes), wmi_bit_count(lanes)};
}

/* Numbers the warps that `threads` are in, as wmi_count_live_threads numbered them. */
WMI_DEVICE wmi_live_threads wmi_count_live_warps(wmi_live_threads threads) {
    const wmi_u32 mine = wmi_thread_in_block() / 32, all = (wmi_threads_in_block() + 31) / 32;
    if (threads.size == wmi_threads_in_block())
        return {mine, all};
    wmi_live_threads warps = {0, 0};
    WMI_NO_UNROLL
    for (wmi_u32 warp = 0; warp < all; warp++) {
        const bool live = __syncthreads_count(warp == mine) != 0;
        warps.rank += live && warp < mine;
        warps.size += live;
    }
    return warps;
}

template <class T>
struct wmi_tile {
    static_assert(sizeof(T) <= WMI_LARGEST_REDUCED,
                  "an element of a reduction is 64 bytes at most");
    static_assert(alignof(T) <= 16, "an element of a reduction is aligned to 16 bytes at most");
    static constexpr wmi_u32 fit = WMI_LARGEST_REDUCED / sizeof(T);
    static constexpr wmi_u32 width = fit >= 8 ? 8 : fit >= 4 ? 4 : fit >= 2 ? 2 : 1;
};

/* One of the caller's values as the accumulator T. It converts to the element first. */
template <class T, class Value>
WMI_DEVICE T wmi_accept(const Value &value) {
    return wmi_widen<T>(wmi_element<T>(value));
}

template <class Values>
constexpr bool wmi_fits_registers = false;
template <class Element, size_t Length>
constexpr bool wmi_fits_registers<Element[Length]> = sizeof(Element) * Length <= 256;

/* Loads a thread's values a tile at a time, in order. */
template <class T, class Values, bool InRegisters = wmi_fits_registers<Values>>
struct wmi_tile_loader {
    const Values &values;

    __device__ __forceinline__ wmi_tile_loader(const Values &given) : values(given) {}

    /* Copies `count` elements from `first`. Places beyond them get a value that is not used. */
    template <wmi_u32 Width>
    __device__ __forceinline__ void fetch(T (&tile)[Width], wmi_u32 first, wmi_u32 count) {
        tile[0] = wmi_accept<T>(values[first]);
#pragma unroll
        for (wmi_u32 e = 1; e < Width; e++)
            tile[e] = e < count ? wmi_accept<T>(values[first + e]) : tile[0];
    }
};

/* A local array stays in registers only if every index is a constant, so this shifts a copy down by
 * a tile at each fetch. */
template <class T, class Element, size_t Length>
struct wmi_tile_loader<T, Element[Length], true> {
    T rest[Length];

    __device__ __forceinline__ wmi_tile_loader(const Element (&given)[Length]) {
#pragma unroll
        for (wmi_u32 i = 0; i < Length; i++)
            rest[i] = wmi_accept<T>(given[i]);
    }

    template <wmi_u32 Width>
    __device__ __forceinline__ void fetch(T (&tile)[Width], wmi_u32, wmi_u32) {
#pragma unroll
        for (wmi_u32 e = 0; e < Width; e++)
            tile[e] = rest[e < Length ? e : 0];
#pragma unroll
        for (wmi_u32 i = Width; i < Length; i++)
            rest[i - Width] = rest[i];
    }
};

template <class T>
WMI_DEVICE T wmi_shuffle(wmi_u32 lanes, T value, wmi_u32 source) {
    wmi_u32 words[(sizeof(T) + 3) / 4] = {0};
    memcpy(words, &value, sizeof value);
#pragma unroll
    for (wmi_u32 &word : words)
        word = __shfl_sync(lanes, word, (int)source);
    memcpy((void *)&value, words, sizeof value);
    return value;
}

/* Gives every one of `lanes`, which may be any set, the same total. Before each step all lanes of
 * an aligned group of `span` hold the same value, so any of them can be the source. */
template <class Op, class T>
WMI_DEVICE T wmi_reduce_lanes(wmi_u32 lanes, Op op, T value) {
    const wmi_u32 lane = wmi_lane();
    WMI_ASSERT(lanes >> lane & 1);
    if (lanes == WMI_ALL_LANES) {
#pragma unroll
        for (wmi_u32 span = 1; span < 32; span *= 2)
            value = op(value, wmi_shuffle(WMI_ALL_LANES, value, lane ^ span));
        return value;
    }
    WMI_NO_UNROLL
    for (wmi_u32 span = 1; span < 32; span *= 2) {
        const wmi_u32 siblings = lanes & ((1u << span) - 1) << ((lane ^ span) & ~(span - 1));
        const T theirs = wmi_shuffle(lanes, value, siblings ? wmi_lowest_bit(siblings) : lane);
        if (siblings)
            value = op(value, theirs);
    }
    return value;
}

/* In a full warp, each exchange halves the elements that a lane is left with: about one shuffle an
 * element instead of five. Lane l ends with the total of element l % Width. */
template <wmi_u32 Width, class Op, class T>
WMI_DEVICE T wmi_reduce_transposing(Op op, T (&tile)[Width]) {
    const wmi_u32 lane = wmi_lane();
#pragma unroll
    for (wmi_u32 half = Width / 2; half > 0; half /= 2) {
#pragma unroll
        for (wmi_u32 e = 0; e < Width / 2; e++) {
            if (e >= half)
                continue;
            const T low = tile[e], high = tile[e + half];
            const T kept = lane & half ? high : low, given = lane & half ? low : high;
            tile[e] = op(kept, wmi_shuffle(WMI_ALL_LANES, given, lane ^ half));
        }
    }
#pragma unroll
    for (wmi_u32 span = Width; span < 32; span *= 2)
        tile[0] = op(tile[0], wmi_shuffle(WMI_ALL_LANES, tile[0], lane ^ span));
    return tile[0];
}

/* Reduces `count` elements from `first`, a tile at most. `sink` gets their places in the tile. */
template <class T, class Op, class Values, class Sink>
WMI_DEVICE void wmi_reduce_tile(wmi_u32 lanes, Op op, wmi_tile_loader<T, Values> &loader,
                                wmi_u32 first, wmi_u32 count, bool to_all, Sink sink) {
    constexpr wmi_u32 width = wmi_tile<T>::width;
    T tile[width];
    loader.fetch(tile, first, count);
    if (lanes == WMI_ALL_LANES && count > 1 && !to_all) {
        const T total = wmi_reduce_transposing(op, tile);
        if (wmi_lane() < count)
            sink(wmi_lane(), total);
        return;
    }
    WMI_NO_UNROLL
    for (wmi_u32 e = 0; e < count; e++) {
        const T total = wmi_reduce_lanes(lanes, op, tile[0]);
        if (to_all || wmi_lane() == wmi_lowest_bit(lanes))
            sink(e, total);
#pragma unroll
        for (wmi_u32 later = 1; later < width; later++) /* tile[e] would leave the registers */
            tile[later - 1] = tile[later];
    }
}

/* Calls visit(first, count) for each tile of an array of `length`. */
template <class T, class Visit>
WMI_DEVICE void wmi_for_each_tile(wmi_u32 length, Visit visit) {
    WMI_NO_UNROLL
    for (wmi_u32 first = 0, count; first < length; first += count) {
        count = min(length - first, +wmi_tile<T>::width);
        visit(first, count);
    }
}

template <class T, class Op, class Values, class Sink>
WMI_DEVICE void wmi_reduce_warp(wmi_u32 lanes, Op op, const Values &values, wmi_u32 length,
                                bool to_all, Sink sink) {
    wmi_tile_loader<T, Values> loader(values);
    wmi_for_each_tile<T>(length, [&](wmi_u32 first, wmi_u32 count) {
        wmi_reduce_tile(lanes, op, loader, first, count, to_all,
                        [&](wmi_u32 e, T total) { sink(first + e, total); });
    });
}

/* One buffer for every type and call in a kernel. Each use begins with a barrier. */
static __device__ inline char *wmi_warp_totals(void) {
    __shared__ __align__(16) char totals[32 * WMI_LARGEST_REDUCED];
    return totals;
}

template <class T, class Op>
WMI_DEVICE T wmi_reduce_warp_totals(wmi_u32 warps, Op op, wmi_u32 e) {
    const T *totals = (const T *)wmi_warp_totals() + e;
    T total = totals[0];
#pragma unroll 4
    for (wmi_u32 warp = 1; warp < warps; warp++)
        total = op(total, totals[warp * wmi_tile<T>::width]);
    return total;
}

template <class T, class Op, class Values, class Sink>
WMI_DEVICE void wmi_reduce_block(Op op, const Values &values, wmi_u32 length, bool to_all,
                                 Sink sink) {
    const wmi_live_threads threads = wmi_count_live_threads(),
                           warps = wmi_count_live_warps(threads);
    const wmi_u32 lanes = wmi_live_lanes();
    T *const my_totals = (T *)wmi_warp_totals() + warps.rank * wmi_tile<T>::width;
    wmi_tile_loader<T, Values> loader(values);
    wmi_for_each_tile<T>(length, [&](wmi_u32 first, wmi_u32 count) {
        wmi_reduce_tile(lanes, op, loader, first, count, false,
                        [&](wmi_u32 e, T total) { my_totals[e] = total; });
        __syncthreads();
        WMI_NO_UNROLL
        for (wmi_u32 e = to_all ? 0 : threads.rank; e < count; e += to_all ? 1 : threads.size)
            sink(first + e, wmi_reduce_warp_totals<T>(warps.size, op, e));
        __syncthreads();
    });
}

template <class Op, class T>
WMI_DEVICE T wmi_reduce_block_value(Op op, T value) {
    const wmi_live_threads warps = wmi_count_live_warps(wmi_count_live_threads());
    const wmi_u32 lanes = wmi_live_lanes();
    value = wmi_reduce_lanes(lanes, op, value);
    if (wmi_lane() == wmi_lowest_bit(lanes))
        ((T *)wmi_warp_totals())[warps.rank * wmi_tile<T>::width] = value;
    __syncthreads();
    return wmi_reduce_warp_totals<T>(warps.size, op, 0);
}

#endif
