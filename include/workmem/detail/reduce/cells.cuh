/* Cells: one element of a reduction, in the forms of wmi_cell_kind. Each has
 *
 *     clear(op), read(op)       for a thread with exclusive access
 *     fold(op, value, scope)    combines a value into it; thread-safe
 *     merge(op, other)          combines a cell that nobody is writing into it; thread-safe */
#ifndef WORKMEM_DETAIL_REDUCE_CELLS_CUH
#define WORKMEM_DETAIL_REDUCE_CELLS_CUH

#include "../common/back_off.cuh"
#include "exact.cuh"
#include "operations.cuh"

template <class T, class Op>
struct wmi_atomic_cell {
    static constexpr wmi_cell_kind kind =
        sizeof(T) == sizeof(wmi_element<T>) ? WMI_CELL_ATOMIC : WMI_CELL_WIDENED;
    static constexpr int count = wmi_components<T>::count;
    wmi_unpacked<T> value;

    __device__ __forceinline__ void clear(const Op &op) {
        value = wmi_bit_cast<wmi_unpacked<T>>(wmi_identity<T>(op));
    }

    __device__ __forceinline__ T read(const Op &) const {
        return wmi_bit_cast<T>(value);
    }

    __device__ __forceinline__ void fold(const Op &, T more, wmi_fold_scope scope) {
        const auto parts = wmi_bit_cast<wmi_unpacked<T>>(more);
        for (int c = 0; c < count; c++)
            wmi_atomic<Op>(&value.at[c], parts.at[c], scope);
    }

    __device__ __forceinline__ void merge(const Op &op, wmi_atomic_cell other) {
        const auto identity = wmi_bit_cast<wmi_unpacked<T>>(wmi_identity<T>(op));
        for (int c = 0; c < count; c++)
            if (wmi_bits(other.value.at[c]) != wmi_bits(identity.at[c]))
                wmi_atomic<Op>(&value.at[c], other.value.at[c], WMI_IN_GRID);
    }
};

template <class T, class Op>
struct wmi_exact_cell {
    static constexpr wmi_cell_kind kind = WMI_CELL_EXACT;
    static constexpr int count = wmi_components<T>::count;
    wmi_exact_sum<wmi_component<T>> sums[count];

    __device__ __forceinline__ void clear(const Op &) {
        for (int c = 0; c < count; c++)
            sums[c].clear();
    }

    __device__ __forceinline__ T read(const Op &) const {
        wmi_unpacked<T> parts;
#pragma unroll
        for (int c = 0; c < count; c++)
            parts.at[c] = sums[c].rounded();
        return wmi_bit_cast<T>(parts);
    }

    __device__ __forceinline__ void fold(const Op &, T more, wmi_fold_scope) {
        const auto parts = wmi_bit_cast<wmi_unpacked<T>>(more);
#pragma unroll
        for (int c = 0; c < count; c++)
            sums[c].add(parts.at[c]);
    }

    /* In place of merge: word `i` of an array of cells, so that threads can share even one. */
    static __device__ __forceinline__ void merge_word(wmi_exact_cell *row,
                                                      const wmi_exact_cell *bins, size_t i) {
        wmi_u64 *const to = (wmi_u64 *)row + i;
        const wmi_u64 word = ((const wmi_u64 *)bins)[i];
        if (word && i % (sizeof *sums / sizeof word) == 0) /* a sum's `special` */
            atomicOr(to, word);
        else if (word)
            wmi_global_add(to, word);
    }
};

template <class T, class Op>
struct alignas(WMI_LOCKED_CELL_ALIGNMENT(sizeof(T))) wmi_locked_cell {
    static constexpr wmi_cell_kind kind = WMI_CELL_LOCKED;
    T value;
    wmi_u32 lock;

    __device__ __forceinline__ void clear(const Op &op) {
        value = wmi_identity<T>(op);
        lock = 0;
    }

    __device__ __forceinline__ T read(const Op &) const {
        return value;
    }

    /* For the lock's holder. Its first fence pairs with the last of the holder before. */
    __device__ __forceinline__ void update_in_grid(const Op &op, T more) {
        wmi_acquire();
        value = op(value, more);
        wmi_release();
    }

    /* Uses atomics, since racecheck does not understand locks and would report every user's
     * kernel. */
    __device__ __forceinline__ void update_in_block(const Op &op, T more) {
        wmi_u32 *const stored = (wmi_u32 *)this, words[(sizeof(T) + 3) / 4];
        wmi_block_fence();
        for (wmi_u32 i = 0; i < sizeof words / 4; i++)
            words[i] = atomicExch(stored + i, 0);
        T total = more;
        memcpy((void *)&total, words, sizeof total);
        total = op(total, more);
        memcpy(words, &total, sizeof total);
        for (wmi_u32 i = 0; i < sizeof words / 4; i++)
            atomicExch(stored + i, words[i]);
        wmi_block_fence();
    }

    __device__ __forceinline__ void fold(const Op &op, T more, wmi_fold_scope scope) {
        wmi_u32 polls = 0;
        for (bool done = false; !done;) { /* Ends: a holder is running, and waits for nothing. */
            done = atomicCAS(&lock, 0, 1) == 0;
            if (done) {
                scope == WMI_IN_GRID ? update_in_grid(op, more) : update_in_block(op, more);
                atomicExch(&lock, 0);
            } else {
                wmi_back_off_slowly(polls);
            }
        }
    }

    __device__ __forceinline__ void merge(const Op &op, const wmi_locked_cell &other) {
        fold(op, other.value, WMI_IN_GRID);
    }
};

#endif
