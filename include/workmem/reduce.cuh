/* Element-wise reductions of arrays whose length is known at run time.
 *
 *     wm_array arrays[] = {WM_REDUCTION(double, WM_SUM | WM_STREAMED, length)};
 *
 *     template <class Space>
 *     __global__ void spectrum(Space space, double *result) {
 *         WM_ENTER(space);
 *         auto total = wm_reduction<double>(space, 0, wm_sum(), result);
 *         for (unsigned i = 0; i < total.size(); i++)
 *             wm_reduce_stream(total, i, ...);
 *     }
 *
 * A call marked collective is like __syncthreads(): every thread of the block (or warp) makes it,
 * or has returned from the kernel. Calls need no barrier between them. */
#ifndef WORKMEM_REDUCE_CUH
#define WORKMEM_REDUCE_CUH

#include "detail/reduce/stream.cuh"
#include "space.cuh"

/* ---- Operations ----
 *
 * The caller's own is a struct like these, associative and commutative. For wm_reduction it also
 * has `T identity() const`. A NaN among the values makes a sum, minimum or maximum NaN; -0 is less
 * than +0; integers wrap. */

/* For float, double, 32- and 64-bit integers, and a struct with + whose zero is T(). */
struct wm_sum {
    template <class T>
    __device__ __forceinline__ T operator()(T a, T b) const {
        return wmi_plus(a, b, wmi_is_number<T>());
    }
};

/* For float, double, and 32- and 64-bit integers. */
struct wm_min {
    template <class T>
    __device__ __forceinline__ T operator()(T a, T b) const {
        return wmi_lesser(a, b);
    }
};

struct wm_max {
    template <class T>
    __device__ __forceinline__ T operator()(T a, T b) const {
        return wmi_greater(a, b);
    }
};

/* ---- Across a warp or a block: collective, repeatable, and with no need of a workspace ----
 *
 * `values` is each thread's own: a per-thread array, a local array, a pointer, or anything else
 * with []. `result` is one array for them all in shared or global memory, or a local array
 * of each one's own, and they can all read it on return. The forms for one value return the result
 * to every thread. */

template <class Op, class Values, class T>
WMI_DEVICE void wm_warp_reduce(Op op, const Values &values, unsigned length, T *result) {
    const wmi_u32 lanes = wmi_live_lanes();
    __syncwarp(lanes);
    wmi_reduce_warp<T>(lanes, op, values, length, __isLocal(result),
                       [=](wmi_u32 i, T total) { result[i] = total; });
    __syncwarp(lanes);
}

template <class Op, class Values, class T>
WMI_DEVICE void wm_block_reduce(Op op, const Values &values, unsigned length, T *result) {
    wmi_reduce_block<T>(op, values, length, __isLocal(result),
                        [=](wmi_u32 i, T total) { result[i] = total; });
}

template <class Op, class T>
WMI_DEVICE T wm_warp_reduce(Op op, T value) {
    return wmi_reduce_lanes(wmi_live_lanes(), op, value);
}

template <class Op, class T>
WMI_DEVICE T wm_block_reduce(Op op, T value) {
    return wmi_reduce_block_value(op, value);
}

/* ---- Across the grid ---- */

/* One thread's handle of an open reduction. It cannot be copied. */
template <class T, class Op>
struct wm_reducer {
    wmi_reduction<T, Op> wmi;
    wmi_column<T> wmi_window;

    __device__ __forceinline__ wm_reducer(const wmi_reduction<T, Op> &opened) : wmi(opened) {
        const wmi_u32 thread = wmi_thread_in_block();
        T *first =
            (T *)(wmi.block_record + 1) + thread / 32 * wmi.window * wmi_window.pitch + thread % 32;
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

/* Opens the WM_REDUCTION at position `array` of the plan's list. Collective, and every block of the
 * grid does it once, with the same `result`: global memory that the kernel leaves alone otherwise.
 * When the launch ends that holds `initial` (which may be NULL, or `result` itself) combined with
 * all that threads contributed before their reducers went out of scope.
 *
 * With WM_BLOCK_TOTALS `result` may be NULL. Then only the block reduces, as often as it likes. */
template <class T, class Space, class Op>
WMI_DEVICE wm_reducer<T, Op>
wm_reduction(const Space &space, unsigned array, Op op, wmi_exactly<T> *result,
             const wmi_exactly<T> *initial = nullptr, wmi_site site = wmi_site()) {
    return {wmi_open_reduction<T, wmi_on_chip<Space>>(space.wmi, array, op, result, initial, site)};
}

/* Contributes all size() elements of each thread's `values`. Collective. */
template <class T, class Op, class Values>
WMI_DEVICE void wm_reduce_array(wm_reducer<T, Op> &reducer, const Values &values,
                                wmi_site site = wmi_site()) {
    wmi_contribute_array(reducer.wmi, values, site);
}

/* Each contributes one value, from any thread, in any order, any number of times. The first is for
 * threads that walk up the same indices, and the second for indices of each thread's own. An index
 * past the end is dropped, and reported by wm_plan_check. */
template <class T, class Op>
WMI_DEVICE void wm_reduce_stream(wm_reducer<T, Op> &reducer, unsigned index, wmi_exactly<T> value,
                                 wmi_site site = wmi_site()) {
    wmi_stream(reducer.wmi, reducer.wmi_window, index, value, site);
}

template <class T, class Op>
WMI_DEVICE void wm_reduce_scatter(wm_reducer<T, Op> &reducer, unsigned index, wmi_exactly<T> value,
                                  wmi_site site = wmi_site()) {
    wmi_scatter(reducer.wmi, index, value, site);
}

/* Ends the block's contributions. Collective, and optional: without it the last lanes to leave the
 * scope merge the block's bins alone, which is slower for a long array. With WM_BLOCK_TOTALS it
 * can write the block's own result, without `initial`, for all its threads to read on return. */
template <class T, class Op>
WMI_DEVICE void wm_reduce_finish(wm_reducer<T, Op> &reducer, wmi_exactly<T> *block_result = nullptr,
                                 wmi_site site = wmi_site()) {
    wmi_finish(reducer.wmi, reducer.wmi_window, block_result, site);
}

#endif
