/* The streaming form.
 *
 * Shuffling each value across the warp would cost ten instructions for a double. Instead a thread
 * stores it in its own column of a window in shared memory, which covers a few neighbouring
 * indices. When threads move past the window, those that do so together add it up along its lines:
 *
 *                  lane 0  lane 1  ...  lane 31
 *     base + 0       a       b            c        --> one fold
 *     base + 1       d       e            f        --> one fold
 *
 * A column is read by other lanes only within that step, which its owner takes part in. So no
 * thread relies on another's having come the same way, and any grouping gives the right answer. */
#ifndef WORKMEM_DETAIL_REDUCE_STREAM_CUH
#define WORKMEM_DETAIL_REDUCE_STREAM_CUH

#include "block.cuh"

/* A thread's column of the window. It covers indices [base, base + span), and holds values for
 * those below max(held, next). These numbers depend only on the indices, so the compiler can see
 * when they are uniform in a warp. */
template <class T>
struct wmi_column {
    static constexpr wmi_u32 pitch = WMI_WINDOW_PITCH(sizeof(T));
    static constexpr wmi_u32 widest = WMI_WIDEST_WINDOW(sizeof(T));

    T *first;
    wmi_u32 base, span; /* a multiple of the window; 0 if the column is empty */
    wmi_u32 held;
    wmi_u32 next;  /* one past the latest index */
    wmi_u32 stop;  /* unless this is `next`, the column covers `next` and has nothing for it, */
    T *next_place; /* and this is its place */
};

/* In a full warp every lane adds up part of a line. Lane l ends with line l % Window's total. */
template <wmi_u32 Window, class T, class Op>
WMI_DEVICE T wmi_sum_lines(const Op &op, const T *column) {
    struct alignas(WMI_WINDOW_LOAD(sizeof(T)) > 1 ? 16 : alignof(T)) four {
        T a, b, c, d;
    };
    const wmi_u32 lane = wmi_lane();
    const four *part = (const four *)(column + lane % Window * (wmi_column<T>::pitch - 1));
    __syncwarp();
    four some = part[0];
    T total = op(op(some.a, some.b), op(some.c, some.d));
#pragma unroll
    for (wmi_u32 i = 1; i < Window / 4; i++) {
        some = part[i];
        total = op(total, op(op(some.a, some.b), op(some.c, some.d)));
    }
    __syncwarp();
#pragma unroll
    for (wmi_u32 span = Window; span < 32; span *= 2)
        total = op(total, wmi_shuffle(WMI_ALL_LANES, total, lane ^ span));
    return total;
}

/* Whether all 32 lanes are converged, with the same `key`. */
WMI_DEVICE bool wmi_whole_warp_is_at(wmi_u64 key) {
    int agreed;
    return wmi_whole_warp_is_here() && __match_all_sync(WMI_ALL_LANES, key, &agreed);
}

/* Fills the places of indices that the thread skipped. */
template <class T, class Op>
WMI_DEVICE void wmi_pad(const Op &op, T *column, wmi_u32 from, wmi_u32 to) {
    WMI_NO_UNROLL
    for (wmi_u32 line = from; line < to; line++)
        column[line * wmi_column<T>::pitch] = wmi_identity<T>(op);
}

/* Flushes a padded column, together with the converged lanes that have the same indices. */
template <class T, class Op>
WMI_DEVICE void wmi_flush_with_peers(const wmi_reduction<T, Op> &r, const wmi_column<T> &column) {
    const bool singly = wmi_is_exact<T, Op>(r.how);
    const wmi_u32 lanes = wmi_lanes_here_with(wmi_match_key(r.array, column.base));
    const wmi_live_threads live = wmi_live_threads_of(lanes);
    __syncwarp(lanes);
    WMI_NO_UNROLL
    for (wmi_u32 line = live.rank; line < column.span; line += live.size) {
        const T *values = column.first - wmi_lane() + line * column.pitch;
        WMI_NO_UNROLL
        for (wmi_u32 left = lanes; left;) {
            T total = values[wmi_lowest_bit(left)];
            WMI_NO_UNROLL
            for (left &= left - 1; left && !singly; left &= left - 1)
                total = r.op(total, values[wmi_lowest_bit(left)]);
            wmi_fold(r, column.base + line, total);
        }
    }
    __syncwarp(lanes);
}

/* Flushes any column. It is inlined although it is rare, as a call makes ptxas put a YIELD in the
 * caller's loop, which costs a quarter of the speed. */
template <class T, class Op>
WMI_DEVICE void wmi_flush_column(const wmi_reduction<T, Op> &r, const wmi_column<T> &column) {
    constexpr wmi_u32 widest = wmi_column<T>::widest, half = widest > 4 ? widest / 2 : 4;
    if (column.span == 0)
        return;
    wmi_pad(r.op, column.first, max(column.held, column.next) - column.base, column.span);
    if (wmi_is_exact<T, Op>(r.how) || !wmi_whole_warp_is_at(wmi_match_key(r.array, column.base)))
        return wmi_flush_with_peers(r, column);
    const T total = r.window == widest ? wmi_sum_lines<widest>(r.op, column.first)
                    : r.window == half ? wmi_sum_lines<half>(r.op, column.first)
                                       : wmi_sum_lines<4>(r.op, column.first);
    if (wmi_lane() < column.span)
        wmi_fold_unordered(r, column.base + wmi_lane(), total);
}

/* Whether `index` is the common step: from one full window of the widest kind into the next. */
template <class T, class Op>
WMI_DEVICE bool wmi_is_next_window(const wmi_reduction<T, Op> &r, const wmi_column<T> &column,
                                   wmi_u32 index) {
    return index == column.next && index - column.base == column.widest &&
           column.span == column.widest && r.length - index >= column.widest &&
           !wmi_is_exact<T, Op>(r.how);
}

/* That step, in as few instructions as can be. Here and in wmi_seek, wmi_opaque keeps the column's
 * numbers out of the branches in which lanes differ, so ptxas sees that a warp shares them. */
template <class T, class Op>
WMI_DEVICE void wmi_advance_window(const wmi_reduction<T, Op> &r, wmi_column<T> &column,
                                   wmi_u32 index) {
    if (wmi_whole_warp_is_at(wmi_match_key(r.array, index))) {
        const T total = wmi_sum_lines<wmi_column<T>::widest>(r.op, column.first);
        if (wmi_lane() < column.widest)
            wmi_fold_unordered(r, column.base + wmi_lane(), total);
    } else {
        wmi_flush_with_peers(r, column);
    }
    column.base = wmi_opaque(index);
    column.stop = column.base + column.widest;
    column.next_place = column.first;
}

/* Finds the place of an index that is in another window, follows a gap or is repeated, and combines
 * what is there into `value`. An index out of range gets a place in a column that counts as
 * empty. */
template <class T, class Op>
WMI_DEVICE void wmi_seek(wmi_reduction<T, Op> &r, wmi_column<T> &column, wmi_u32 index, T &value,
                         wmi_site site) {
    if (index - column.base >= column.span) {
        wmi_flush_column(r, column);
        column.held = column.base = wmi_opaque(index) & ~(r.window - 1);
        column.span = wmi_check_index(r, index, site) ? min(r.window, r.length - column.base) : 0;
    } else {
        column.held = max(column.held, column.next);
    }
    const bool open_ended = index + 1 >= column.held && column.span > 0;
    column.stop = open_ended ? column.base + column.span : index + 1;
    column.next_place = column.first + (index - column.base) * column.pitch;
    if (index < column.held)
        value = r.op(*column.next_place, value);
    wmi_pad(r.op, column.first, column.held - column.base, index - column.base);
}

/* `next` always follows the index, so that in a plain loop the compiler can drop the first test. */
template <class T, class Op>
WMI_DEVICE void wmi_stream(wmi_reduction<T, Op> &r, wmi_column<T> &column, wmi_u32 index, T value,
                           wmi_site site) {
    wmi_require_open(r, site);
    if (r.window == 0)
        r.stop(WMI_FAULT_NOT_STREAMED, site);
    if (index != column.next || index == column.stop) {
        if (wmi_is_next_window(r, column, index))
            wmi_advance_window(r, column, index);
        else
            wmi_seek(r, column, index, value, site);
    }
    WMI_ASSERT(column.next_place >= column.first &&
               column.next_place < column.first + r.window * column.pitch);
    *column.next_place = value;
    column.next_place += column.pitch;
    column.next = index + 1;
}

#endif
