/* The cell of an argmin or argmax: a wm_indexed, in place. It only ever improves, so most
 * candidates are turned away by one read. One of 8 bytes is swapped whole. One of 16 is locked by
 * exchanging the word of its index for `locked`, which is no index. */
#ifndef WORKMEM_DETAIL_REDUCE_INDEXED_CELL_CUH
#define WORKMEM_DETAIL_REDUCE_INDEXED_CELL_CUH

#include "../common/back_off.cuh"
#include "cells.cuh"

template <class T, class Op>
struct wmi_indexed_cell {
    static constexpr wmi_cell_kind kind = WMI_CELL_ATOMIC;
    static constexpr wmi_u64 locked = 1ull << 63;
    wmi_u64 words[sizeof(T) / 8];

    /* With its padding zeroed. */
    WMI_DEVICE wmi_indexed_cell holding(T pair) {
        wmi_indexed_cell cell = {};
        memcpy(cell.words, &pair.value, sizeof pair.value);
        memcpy((char *)cell.words + sizeof(T) / 2, &pair.index, sizeof pair.index);
        return cell;
    }

    __device__ __forceinline__ void clear(const Op &op) {
        *this = holding(wmi_identity<T>(op));
    }

    __device__ __forceinline__ T read(const Op &) const {
        return wmi_bit_cast<T>(*this);
    }

    /* In shared memory by an atomic, since racecheck would report a plain load. */
    __device__ __forceinline__ wmi_u64 peek(int word, wmi_fold_scope scope) {
        if (scope == WMI_IN_GRID)
            return wmi_load(&words[word]);
        return atomicCAS(&words[word], 0ull, 0ull);
    }

    WMI_DEVICE void fence(wmi_fold_scope scope) {
        if (scope == WMI_IN_BLOCK)
            return wmi_block_fence();
        wmi_acquire();
        wmi_release();
    }

    __device__ __forceinline__ void fold_by_swap(T more, wmi_fold_scope scope) {
        const wmi_u64 mine = holding(more).words[0];
        /* Ends: a swap fails only when another has improved the cell. */
        for (wmi_u64 seen = peek(0, scope); wmi_beats<wmi_code<Op>>(more, wmi_bit_cast<T>(seen));) {
            const wmi_u64 before = atomicCAS(&words[0], seen, mine);
            seen = before == seen ? mine : before;
        }
    }

    __device__ __forceinline__ void fold_by_lock(T more, wmi_fold_scope scope) {
        constexpr wmi_u32 code = wmi_code<Op>;
        /* Ends: a holder is running, and waits for nothing. */
        for (wmi_u32 polls = 0;; wmi_back_off_slowly(polls)) {
            wmi_indexed_cell seen = {{peek(0, scope), 0}};
            if (wmi_beats<code>(wmi_bit_cast<T>(seen).value, more.value))
                return;
            fence(scope); /* pairs with a holder's first: the index is no older than the value */
            seen.words[1] = peek(1, scope);
            if (seen.words[1] == locked)
                continue;
            if (!wmi_beats<code>(more, wmi_bit_cast<T>(seen)))
                return;
            seen.words[1] = atomicExch(&words[1], locked);
            if (seen.words[1] == locked)
                continue;
            fence(scope); /* pairs with the last fence of the holder before */
            seen.words[0] = peek(0, scope);
            if (wmi_beats<code>(more, wmi_bit_cast<T>(seen)))
                seen = holding(more);
            atomicExch(&words[0], seen.words[0]);
            fence(scope);
            atomicExch(&words[1], seen.words[1]);
            return;
        }
    }

    __device__ __forceinline__ void fold(const Op &, T more, wmi_fold_scope scope) {
        if constexpr (sizeof(T) == 8)
            fold_by_swap(more, scope);
        else
            fold_by_lock(more, scope);
    }

    __device__ __forceinline__ void merge(const Op &op, wmi_indexed_cell other) {
        const T theirs = other.read(op);
        if (wmi_beats<wmi_code<Op>>(theirs, wmi_identity<T>(op)))
            fold(op, theirs, WMI_IN_GRID);
    }
};

#endif
