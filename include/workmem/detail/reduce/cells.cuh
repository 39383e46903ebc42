/* Cells: one element of a reduction, in the three forms of wmi_cell_kind. Each has
 *
 *     clear(op), read(op)       for a thread with exclusive access
 *     fold(op, value, scope)    combines a value into it; thread-safe
 *     merge(op, other)          combines a cell that nobody is writing into it; thread-safe */
#ifndef WORKMEM_DETAIL_REDUCE_CELLS_CUH
#define WORKMEM_DETAIL_REDUCE_CELLS_CUH

#include "exact.cuh"

/* Who else may be folding into a cell. */
enum wmi_fold_scope { WMI_IN_BLOCK, WMI_IN_GRID };

template <class T, class Op>
struct wmi_atomic_cell {
    typedef wmi_operation<T, Op> operation;
    static constexpr wmi_cell_kind kind = WMI_CELL_ATOMIC;
    T value;

    __device__ __forceinline__ void clear(const Op &op) {
        value = operation::identity(op);
    }

    __device__ __forceinline__ T read(const Op &) const {
        return value;
    }

    __device__ __forceinline__ void fold(const Op &, T more, wmi_fold_scope) {
        operation::atomic(&value, more);
    }

    __device__ __forceinline__ void merge(const Op &op, const wmi_atomic_cell &other) {
        if (wmi_bits(other.value) != wmi_bits(operation::identity(op)))
            operation::atomic(&value, other.value);
    }
};

template <class T, class Op>
struct wmi_exact_cell {
    static constexpr wmi_cell_kind kind = WMI_CELL_EXACT;
    wmi_exact_sum<T> sum;

    __device__ __forceinline__ void clear(const Op &) {
        sum.clear();
    }

    __device__ __forceinline__ T read(const Op &) const {
        return sum.rounded();
    }

    __device__ __forceinline__ void fold(const Op &, T more, wmi_fold_scope) {
        sum.add(more);
    }

    __device__ __forceinline__ void merge(const Op &, const wmi_exact_cell &other) {
        sum.add(other.sum);
    }
};

template <class T, class Op>
struct alignas(WMI_LOCKED_CELL_ALIGNMENT(sizeof(T))) wmi_locked_cell {
    static constexpr wmi_cell_kind kind = WMI_CELL_LOCKED;
    T value;
    wmi_u32 lock;

    __device__ __forceinline__ void clear(const Op &op) {
        value = wmi_operation<T, Op>::identity(op);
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
        memcpy(&total, words, sizeof total);
        total = op(total, more);
        memcpy(words, &total, sizeof total);
        for (wmi_u32 i = 0; i < sizeof words / 4; i++)
            atomicExch(stored + i, words[i]);
        wmi_block_fence();
    }

    __device__ __forceinline__ void fold(const Op &op, T more, wmi_fold_scope scope) {
        for (bool done = false; !done;) { /* Ends: a holder is running, and waits for nothing. */
            done = atomicCAS(&lock, 0, 1) == 0;
            if (done) {
                scope == WMI_IN_GRID ? update_in_grid(op, more) : update_in_block(op, more);
                atomicExch(&lock, 0);
            } else {
                __nanosleep(32); /* or the waiting lanes of a split warp could starve the holder */
            }
        }
    }

    __device__ __forceinline__ void merge(const Op &op, const wmi_locked_cell &other) {
        fold(op, other.value, WMI_IN_GRID);
    }
};

/* wmi_cell_kind_of, as types: the cell without WM_REPEATABLE and with it. */
template <class T, class Op,
          bool Atomic = (wmi_number_like<T> && wmi_operation<T, Op>::code != WM_CUSTOM),
          bool Rounds = (wmi_kind<T> == 'f' && wmi_operation<T, Op>::code == WM_SUM)>
struct wmi_cells {
    typedef wmi_locked_cell<T, Op> unordered, repeatable;
};

template <class T, class Op>
struct wmi_cells<T, Op, true, false> {
    typedef wmi_atomic_cell<T, Op> unordered, repeatable;
};

template <class T, class Op>
struct wmi_cells<T, Op, true, true> {
    typedef wmi_atomic_cell<T, Op> unordered;
    typedef wmi_exact_cell<T, Op> repeatable;
};

/* If so, values must be folded singly unless they were grouped in a fixed order. */
template <class T, class Op>
WMI_DEVICE bool wmi_is_exact(wmi_u32 how) {
    return wmi_cells<T, Op>::repeatable::kind == WMI_CELL_EXACT && (how & WM_REPEATABLE);
}

/* Calls function<Cell>(...) with the cell that `how` asks for. NVRTC takes no generic lambda. */
#define WMI_WITH_CELL(T, Op, how, function, ...)                                                   \
    (wmi_is_exact<T, Op>(how) ? function<typename wmi_cells<T, Op>::repeatable>(__VA_ARGS__)       \
                              : function<typename wmi_cells<T, Op>::unordered>(__VA_ARGS__))

#endif
