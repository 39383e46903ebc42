/* Element-wise reductions of arrays whose length is known at run time.
 * examples/quickstart/reduce.cu is a whole program.
 *
 * Calls need no barrier between them. Their errors are recorded for wm_plan_check. */
#ifndef WORKMEM_REDUCE_CUH
#define WORKMEM_REDUCE_CUH

#include "detail/reduce/leave.cuh"
#include "space.cuh"

/* ---- Operations ----
 *
 * The caller's own is a struct like these, associative and commutative. For wm_reduction it also
 * has `T identity() const`.
 *
 * A number is an integer of 8 to 64 bits, float, double, __half, __nv_bfloat16, an 8-bit float, or
 * another class of 8 or 16 bits that converts to and from float. A reduction accumulates the small
 * floats in float, and rounds once to the result's type. Integer sums wrap. */

/* The sum: of numbers; of complex numbers and vectors such as float2, by component; and of a struct
 * with + whose zero is T(). A NaN makes it NaN. */
struct wm_sum {
    template <class T>
    __device__ __forceinline__ T operator()(T a, T b) const {
        return wmi_sum(a, b);
    }
};

/* The minimum of numbers. A NaN makes it NaN, and -0 is less than +0. */
struct wm_min {
    template <class T>
    __device__ __forceinline__ T operator()(T a, T b) const {
        return wmi_extreme<WM_MIN>(a, b);
    }
};

/* The maximum, likewise. */
struct wm_max {
    template <class T>
    __device__ __forceinline__ T operator()(T a, T b) const {
        return wmi_extreme<WM_MAX>(a, b);
    }
};

/* The minimum of the numbers that are not NaN. If there are none, it is NaN. */
struct wm_nanmin {
    template <class T>
    __device__ __forceinline__ T operator()(T a, T b) const {
        return wmi_extreme<WM_NANMIN>(a, b);
    }
};

/* The maximum, likewise. */
struct wm_nanmax {
    template <class T>
    __device__ __forceinline__ T operator()(T a, T b) const {
        return wmi_extreme<WM_NANMAX>(a, b);
    }
};

/* The least value and its index. Ties go to the lowest index, and -0 ties with +0. A NaN beats
 * every number, as in NumPy: to skip NaNs, leave them out. */
struct wm_argmin {
    template <class T, class Index>
    __device__ __forceinline__ wm_indexed<T, Index> operator()(wm_indexed<T, Index> a,
                                                               wm_indexed<T, Index> b) const {
        return wmi_beats<WM_ARGMIN>(b, a) ? b : a;
    }
};

/* The greatest value and its index, likewise. */
struct wm_argmax {
    template <class T, class Index>
    __device__ __forceinline__ wm_indexed<T, Index> operator()(wm_indexed<T, Index> a,
                                                               wm_indexed<T, Index> b) const {
        return wmi_beats<WM_ARGMAX>(b, a) ? b : a;
    }
};

/* ---- Across a warp or a block ----
 *
 * These are deterministic, and need no workspace. `values` is each thread's own: a per-thread
 * array, a local array, a pointer, or anything else with []. `result` is one array for them all in
 * shared or global memory, or a local array of each one's own, and they can all read it on return.
 *
 * Errors:  none. */

/* Combines `length` values from each of the warp's threads, element by element.
 *
 * Waits:   for the warp's other threads.
 * Threads: every thread of the warp that has not returned. */
template <class Op, class Values, class T>
WMI_DEVICE void wm_warp_reduce(Op op, const Values &values, unsigned length, T *result) {
    const wmi_u32 lanes = wmi_live_lanes();
    __syncwarp(lanes);
    typedef wmi_accumulator<T, Op> A;
    wmi_reduce_warp<A>(lanes, op, values, length, __isLocal(result),
                       [=](wmi_u32 i, A total) { result[i] = wmi_narrow(total); });
    __syncwarp(lanes);
}

/* Combines one value from each of the warp's threads, and returns the result to all.
 *
 * Waits:   for the warp's other threads.
 * Threads: every thread of the warp that has not returned. */
template <class Op, class T>
WMI_DEVICE T wm_warp_reduce(Op op, T value) {
    return wmi_narrow(
        wmi_reduce_lanes(wmi_live_lanes(), op, wmi_widen<wmi_accumulator<T, Op>>(value)));
}

/* Combines `length` values from each of the block's threads, element by element.
 *
 * Waits:   it is a barrier.
 * Threads: every thread of the block that has not returned. */
template <class Op, class Values, class T>
WMI_DEVICE void wm_block_reduce(Op op, const Values &values, unsigned length, T *result) {
    typedef wmi_accumulator<T, Op> A;
    wmi_reduce_block<A>(op, values, length, __isLocal(result),
                        [=](wmi_u32 i, A total) { result[i] = wmi_narrow(total); });
}

/* Combines one value from each of the block's threads, and returns the result to all.
 *
 * Waits:   it is a barrier.
 * Threads: every thread of the block that has not returned. */
template <class Op, class T>
WMI_DEVICE T wm_block_reduce(Op op, T value) {
    return wmi_narrow(wmi_reduce_block_value(op, wmi_widen<wmi_accumulator<T, Op>>(value)));
}

/* ---- Across the grid ---- */

/* One thread's handle of an open reduction. It cannot be copied. */
template <class T, class Op>
struct wm_reducer {
    typedef wmi_accumulator<T, Op> wmi_total;
    wmi_reduction<wmi_total, Op> wmi;
    wmi_column<wmi_total> wmi_window;

    __device__ __forceinline__ wm_reducer(const wmi_reduction<wmi_total, Op> &opened)
        : wmi(opened) {
        const wmi_u32 thread = wmi_thread_in_block();
        wmi_total *first = (wmi_total *)(wmi.block_record + 1) +
                           thread / 32 * wmi.window * wmi_window.pitch + thread % 32;
        wmi_window = {first, 0, 0, 0, 0, 0, first};
    }

    __device__ __forceinline__ ~wm_reducer() {
        if (!wmi.finished)
            wmi_leave_reduction(wmi, wmi_window);
    }

    wm_reducer(const wm_reducer &) = delete;

    __device__ __forceinline__ unsigned size() const {
        return wmi.length;
    }

    __device__ __forceinline__ unsigned extent(unsigned dimension) const {
        return dimension == 0 ? wmi.extents[0] : dimension == 1 ? wmi.extents[1] : wmi.extents[2];
    }
};

/* Opens the WM_REDUCTION at position `array` of the plan's list. Every block of the grid does so
 * once, with the same `result`: global memory that the kernel leaves alone otherwise. When the
 * launch ends that holds `initial` (which may be NULL, or `result` itself) combined with all that
 * threads contributed before their reducers went out of scope.
 *
 * With WM_BLOCK_TOTALS `result` may be NULL. Then only the block reduces, as often as it likes.
 *
 * Waits:   it is a barrier, and waits while running blocks clear the result. With a `result` it
 *          first waits as cudaGridDependencySynchronize does.
 * Threads: every thread of the block that has not returned, with the same `array`.
 * Errors:  ends the thread if the type or operation is not as listed, or at a second opening. */
template <class T, class Space, class Op>
WMI_DEVICE wm_reducer<T, Op>
wm_reduction(const Space &space, wmi_array_number array, Op op, wmi_exactly<T> *result,
             const wmi_exactly<T> *initial = nullptr, wmi_site site = wmi_site()) {
    return {
        wmi_open_reduction<wmi_accumulator<T, Op>>(space, array.value, op, result, initial, site)};
}

/* Contributes all size() elements of each thread's `values`.
 *
 * Waits:   it is a barrier.
 * Threads: every thread of the block that has not returned. They may give different reducers,
 *          which is as slow and as unordered as scattering.
 * Errors:  too short an array is recorded. It ends the thread after wm_reduce_finish. */
template <class T, class Op, class Values>
WMI_DEVICE void wm_reduce_array(wm_reducer<T, Op> &reducer, const Values &values,
                                wmi_site site = wmi_site()) {
    wmi_contribute_array(reducer.wmi, values, site);
}

/* Contributes one value, in any order and any number of times. It is fast when threads walk up the
 * same indices together.
 *
 * Waits:   only for an element's lock, with a struct or WM_CUSTOM.
 * Threads: any, under any divergence.
 * Errors:  an index past the end is dropped and recorded. It ends the thread without
 *          WM_STREAMED, or after wm_reduce_finish. */
template <class T, class Op>
WMI_DEVICE void wm_reduce_stream(wm_reducer<T, Op> &reducer, unsigned index, wmi_exactly<T> value,
                                 wmi_site site = wmi_site()) {
    wmi_stream(reducer.wmi, reducer.wmi_window, index, wmi_widen<wmi_accumulator<T, Op>>(value),
               site);
}

/* Contributes one value, in any order and any number of times, with an atomic. It is for indices
 * that differ between threads, as in a histogram.
 *
 * Waits:   only for an element's lock, with a struct or WM_CUSTOM.
 * Threads: any, under any divergence.
 * Errors:  an index past the end is dropped and recorded. It ends the thread after
 *          wm_reduce_finish. */
template <class T, class Op>
WMI_DEVICE void wm_reduce_scatter(wm_reducer<T, Op> &reducer, unsigned index, wmi_exactly<T> value,
                                  wmi_site site = wmi_site()) {
    wmi_scatter(reducer.wmi, index, wmi_widen<wmi_accumulator<T, Op>>(value), site);
}

/* Ends the block's contributions. It is optional: the end of the reducer's scope does the same, but
 * with no barrier, so for a long array threads wait there briefly to share the work. With
 * WM_BLOCK_TOTALS it can write the block's own result, without `initial`, for all its threads to
 * read on return.
 *
 * Waits:   it is a barrier.
 * Threads: every thread of the block that has not returned.
 * Errors:  `block_result` without WM_BLOCK_TOTALS is recorded. It ends the thread at a second
 *          call, or if threads give different reducers. */
template <class T, class Op>
WMI_DEVICE void wm_reduce_finish(wm_reducer<T, Op> &reducer, wmi_exactly<T> *block_result = nullptr,
                                 wmi_site site = wmi_site()) {
    wmi_finish(reducer.wmi, reducer.wmi_window, block_result, site);
}

#endif
