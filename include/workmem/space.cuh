/* Workspaces: the kernel's side, and the type-checked launch. examples/quickstart/workspace.cu
 * is a whole program.
 *
 * A thread that breaks a rule below leaves a record for wm_plan_check, and ends. */
#ifndef WORKMEM_SPACE_CUH
#define WORKMEM_SPACE_CUH

#include "detail/workspace/entry.cuh"
#include "detail/workspace/mistakes.cuh"
#include "detail/workspace/views.cuh"
#include "space.h"

/* The handle of a plan that needs no slot. A kernel's instance for this type has real shared-memory
 * instructions, and no lease. */
struct wm_shared_space : wm_space {};

template <>
constexpr bool wmi_on_chip<wm_shared_space> = true;

/* Opens the workspace until the enclosing scope ends. The block's slot is released when its last
 * thread leaves the scope, by whatever way.
 *
 * Waits:   it may be a barrier, and waits for a slot if all are leased. Before taking one it
 *          waits as cudaGridDependencySynchronize does.
 * Capture: with its kernel.
 * Threads: every thread of the block that has not returned.
 * Errors:  ends the thread if the launch differs from the plan, or the entry is nested. */
#define WM_ENTER(space) const auto &wmi_entry_guard [[maybe_unused]] = wmi_enter(space)

template <class Space>
WMI_DEVICE auto wmi_enter(Space &space, wmi_site site = wmi_site()) {
    if constexpr (!__is_base_of(wm_space, Space))
        return wmi_space_is_first<__is_base_of(wm_space, Space)>();
    else if constexpr (wmi_is_const<Space>)
        return wmi_space_is_mutable<!wmi_is_const<Space>>();
    else
        return wmi_entry<wmi_on_chip<Space>>(space.wmi, site);
}

/* Leases the WM_ON_DEMAND arrays, until the end of WM_ENTER's scope. Later calls change nothing.
 *
 * Waits:   as WM_ENTER does.
 * Threads: every thread of the block that has not returned.
 * Errors:  ends the thread outside WM_ENTER's scope. */
template <class Space>
WMI_DEVICE void wm_demand(Space &space, wmi_site site = wmi_site()) {
    wmi_demand<wmi_on_chip<Space>>(space.wmi, site);
}

/* Gives the number of the block's slot, below the plan's `slot_count`. No other block of the launch
 * has it meanwhile, and what its last holder wrote anywhere in global memory is visible. With the
 * plan option `slot_numbers`, and no cooperative or cluster launch, that holds across the plan's
 * launches on all streams.
 *
 * Waits:   no.
 * Threads: any, under any divergence.
 * Errors:  ends the thread if the block holds no slot. */
WMI_DEVICE unsigned wm_slot(const wm_space &space, wmi_site site = wmi_site()) {
    if (space.wmi.slot == WMI_NO_SLOT)
        wmi_stop(wmi_exit_state_of<false>(space.wmi), {WMI_FAULT_NO_SLOT}, site);
    return space.wmi.slot;
}

/* ---- Views of an array ----
 *
 * Both have
 *
 *     a[i]                  element i of all a.size()
 *     a(i, j), a(i, j, k)   by extents, the last varying fastest
 *     a.extent(d)
 *     a.begin(), a.end()    for range-for, Thrust and CUB
 *
 * and convert to a view of const elements. */

/* A contiguous array. It converts to a pointer, and to a cuda::std::span. */
template <class T>
struct wm_span : wmi_view<T> {
    __host__ __device__ __forceinline__ T *data() const {
        return (T *)this->wmi_first;
    }

    __device__ __forceinline__ T *begin() const {
        return data();
    }
    __device__ __forceinline__ T *end() const {
        return data() + this->size();
    }

    template <class Const, class = wmi_adds_const<T, Const>>
    __device__ __forceinline__ operator wm_span<Const>() const {
        return {this->wmi_as_const()};
    }

    /* For a temporary. A span's own constructor takes any other. */
    template <template <class, size_t> class Span>
    __device__ __forceinline__ operator Span<T, wmi_dynamic_extent>() const && {
        return {data(), this->size()};
    }

    /* A template, so that a[i] is not ambiguous with the pointer's built-in []. */
    template <class Target>
    __device__ __forceinline__ operator Target *() const {
        return data();
    }
};

/* A per-thread array, interleaved with the other threads', so it has no plain pointer: &a[0] + n
 * reaches other threads' elements. Give algorithms begin() and end(). */
template <class T>
struct wm_strided : wmi_view<T> {
    T *wmi_row; /* thread 0's first element */

    /* The array of the block's thread `thread`, counted along x, then y, then z. */
    __device__ __forceinline__ wm_strided of(wmi_index thread) const {
        wm_strided theirs = *this;
        theirs.wmi_first = (char *)(wmi_row + this->wmi_within(thread, wmi_threads_in_block()));
        return theirs;
    }

    typedef wmi_iterator<T, wmi_view<T>> iterator;
    __device__ __forceinline__ iterator begin() const {
        return {*this, 0};
    }
    __device__ __forceinline__ iterator end() const {
        return {*this, (long long)this->size()};
    }

    template <class Const, class = wmi_adds_const<T, Const>>
    __device__ __forceinline__ operator wm_strided<Const>() const {
        return {this->wmi_as_const(), wmi_row};
    }
};

/* ---- Taking an array ----
 *
 * `array` is its position in the plan's list: an integer, or an enumerator of any enum or enum
 * class.
 *
 * Waits:   no.
 * Threads: any, under any divergence.
 * Errors:  ends the thread if the type or scope is not as listed, or before WM_ENTER or
 *          wm_demand. */

/* Gives the block's copy of a WM_PER_BLOCK array. */
template <class T, class Space>
WMI_DEVICE wm_span<T> wm_block_array(const Space &space, wmi_array_number array,
                                     wmi_site site = wmi_site()) {
    return {wmi_open<T, WMI_FORM_BLOCK>(space, array.value, site)};
}

/* Gives the warp's copy of a WM_PER_WARP array. */
template <class T, class Space>
WMI_DEVICE wm_span<T> wm_warp_array(const Space &space, wmi_array_number array,
                                    wmi_site site = wmi_site()) {
    return {wmi_open<T, WMI_FORM_WARP>(space, array.value, site)};
}

/* Gives the thread's copy of a WM_PER_THREAD array. */
template <class T, class Space>
WMI_DEVICE wm_strided<T> wm_thread_array(const Space &space, wmi_array_number array,
                                         wmi_site site = wmi_site()) {
    const auto rows = wmi_open<T, WMI_FORM_INTERLEAVED>(space, array.value, site);
    return wm_strided<T>{rows, (T *)rows.wmi_first}.of(wmi_thread_in_block());
}

/* Gives the thread's copy of a WM_PER_THREAD array that has the flag WM_CONTIGUOUS. */
template <class T, class Space>
WMI_DEVICE wm_span<T> wm_contiguous_array(const Space &space, wmi_array_number array,
                                          wmi_site site = wmi_site()) {
    return {wmi_open<T, WMI_FORM_CONTIGUOUS>(space, array.value, site)};
}

/* Stands for `space` in the four calls above, for an array that was listed as WM_SHARED:
 *
 *     float *tile = wm_block_array<float>(wm_in_shared(space), TILE);
 *
 * Its accesses then compile to shared-memory instructions, whatever else spills. Otherwise one
 * spilled array makes all of a plan's arrays generic pointers, which cost time and registers.
 *
 * Errors:  the call that takes it ends the thread if the array was not listed as WM_SHARED. */
template <class Space>
WMI_DEVICE wmi_shared_arrays<wmi_on_chip<Space>> wm_in_shared(const Space &space) {
    return {space.wmi};
}

#ifndef __CUDACC_RTC__
#include "detail/workspace/host_launch.h"

/* ---- Planning and launching from a .cu file ---- */

/* Both instances of `template <class Space, ...> __global__ void name(Space, ...)`, for
 * wm_plan_create and wm_launch. Any further template arguments follow the name. A kernel that is
 * no template and takes a wm_space is given by its bare name, and always uses generic pointers. */
#define WM_KERNEL(name, ...)                                                                       \
    wmi_instances_of(name<wm_space, ##__VA_ARGS__>, name<wm_shared_space, ##__VA_ARGS__>)

/* wm_plan_create for a kernel that is no template, given by its bare name.
 *
 * Waits:   no.
 * Capture: yes; it acts at once, and is not recorded.
 * Threads: any.
 * Errors:  those of the C call. */
template <class... Parameters>
static inline wm_status wm_plan_create(wm_plan **plan, void (*kernel)(wm_space, Parameters...),
                                       dim3 block, const wm_array *arrays, size_t count,
                                       const wm_plan_options *options) {
    const wmi_instances<Parameters...> instances = {kernel, nullptr};
    return wm_plan_create(plan, instances, block, arrays, count, options);
}

/* Launches the plan's kernel, given by its bare name or as WM_KERNEL(name), with the arguments that
 * follow its space. The compiler checks their types. An empty grid succeeds and does nothing.
 *
 * Waits:   as wm_plan_launch does.
 * Capture: recorded, even the first launch.
 * Threads: any.
 * Errors:  those of wm_plan_launch, and WM_ERROR_ARGUMENT if the plan is for another kernel. */
template <class... Parameters>
static inline wm_status wm_launch(wm_plan *plan, void (*kernel)(wm_space, Parameters...), dim3 grid,
                                  cudaStream_t stream,
                                  const wmi_exactly<Parameters> &...arguments) {
    void *const pointers[] = {(void *)&arguments..., nullptr};
    return wmi_launch_typed(plan, (const void *)kernel, grid, wmi_callers_stream(stream), pointers,
                            sizeof...(arguments));
}
template <class... Parameters>
static inline wm_status wm_launch(wm_plan *plan, wmi_instances<Parameters...> kernel, dim3 grid,
                                  cudaStream_t stream,
                                  const wmi_exactly<Parameters> &...arguments) {
    return wm_launch(plan, kernel.general, grid, stream, arguments...);
}

#endif
#endif
