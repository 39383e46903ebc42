/* Args, typed: the kernel's parameter, how the host packs it and how the kernel reads it.
 * examples/quickstart/args.cu is a whole program.
 *
 * Declare the parameter `const __grid_constant__`, or CUDA may give each thread a copy of it in
 * local memory. */
#ifndef WORKMEM_ARGS_CUH
#define WORKMEM_ARGS_CUH

#include "args.h"
#include "detail/args/types.cuh"
#include "detail/common/traits.cuh"

/* One array of each of `Types`, with room inline for `Capacity` bytes; each array starts at a
 * multiple of 16, or of the types' largest alignment, up to 128. A launch copies the whole
 * capacity, used or not. */
template <size_t Capacity, class... Types>
struct wm_sized_args {
    static_assert(sizeof...(Types) > 0 && Capacity > 0, "args need an array and some capacity");
    static_assert(WM_ALIGNED_ARGS_SIZE(sizeof...(Types), Capacity, wmi_args_alignment<Types...>) <=
                      WMI_PARAMETER_LIMIT,
                  "the capacity is beyond CUDA's limit on kernel parameters: declare less, and "
                  "let staging carry the rest");
    wmi_args_head wmi_head;
    wmi_args_span wmi_spans[sizeof...(Types)];
    alignas(wmi_args_alignment<Types...>) char wmi_bytes[WMI_ARGS_ROUND_UP(
        Capacity, wmi_args_alignment<Types...>)];
};

/* Args with the default inline capacity. */
template <class... Types>
using wm_args = wm_sized_args<WM_ARGS_CAPACITY, Types...>;

/* One array, read-only. It lasts as long as the kernel, and can be passed to device functions.
 * It converts to a cuda::std::span of const elements. */
template <class T>
struct wm_arg_view {
    unsigned wmi_length;
    const T *wmi_inline;
    const T *wmi_staged;

    __host__ __device__ __forceinline__ unsigned size() const {
        return wmi_length;
    }

    /* Reads the constant bank, which is fastest when a warp's lanes want few different elements. */
    __device__ __forceinline__ T operator[](size_t index) const {
        if (wmi_staged) /* Two loads, not a choice of pointer, or neither would know its space. */
            return wmi_staged[index];
        return wmi_inline[index];
    }

    /* The same elements behind a plain pointer, whose loads coalesce like any others. */
    __host__ __device__ __forceinline__ const T *data() const {
        return wmi_staged ? wmi_staged : wmi_inline;
    }
    __device__ __forceinline__ const T *begin() const {
        return data();
    }
    __device__ __forceinline__ const T *end() const {
        return data() + size();
    }
};

/* Gives the array at position `Index` of the args' types, which may be of an enum class.
 *
 * Waits:   no.
 * Threads: any, under any divergence.
 * Errors:  none; indices are not checked. */
template <unsigned Index, size_t Capacity, class... Types>
WMI_DEVICE wm_arg_view<wmi_type_at<Index, Types...>>
wm_args_array(const wm_sized_args<Capacity, Types...> &args) {
    typedef wmi_type_at<Index, Types...> T;
    /* The first offset is known, which saves a dependent load from the constant bank. */
    const wmi_args_span span = {Index == 0 ? 0 : args.wmi_spans[Index].offset,
                                args.wmi_spans[Index].length};
    const char *staged = args.wmi_head.staged;
    return {span.length, (const T *)(args.wmi_bytes + span.offset),
            staged ? (const T *)(staged + span.offset) : nullptr};
}
template <auto Index, size_t Capacity, class... Types, class = wmi_if_scoped_enum<decltype(Index)>>
WMI_DEVICE auto wm_args_array(const wm_sized_args<Capacity, Types...> &args) {
    return wm_args_array<(unsigned)Index>(args);
}

#ifndef __CUDACC_RTC__
#include "detail/args/host_arrays.h"

/* Fills `args` from one {host pointer, length} for each type, for launches on `stream`. The host
 * arrays may change as soon as it returns. `staging` may be NULL if they fit inline.
 * wm_args_release ends the pack.
 *
 * Waits:   while `staging` is full, for earlier launches on any stream; and under capture, for
 *          its own copy.
 * Capture: yes; staged arrays are copied once, and kept as long as the graph.
 * Threads: any, each with its own `args`.
 * Errors:  WM_ERROR_NO_MEMORY if the arrays fit neither inline nor in `staging`, or if
 *          unreleased packs and graphs keep it full for a second. A launch then finds every
 *          array empty. */
template <size_t Capacity, class... Types>
static inline wm_status wm_args_pack(wm_sized_args<Capacity, Types...> *args, wm_staging *staging,
                                     cudaStream_t stream, wmi_host_array_of<Types>... arrays) {
    const wm_arg untyped[] = {arrays.untyped...};
    return wm_args_pack_aligned(args, sizeof *args, wmi_args_alignment<Types...>, staging, stream,
                                untyped, sizeof...(Types));
}

#endif
#endif
