/* From a handle and an array's number to its elements. */
#ifndef WORKMEM_DETAIL_WORKSPACE_VIEWS_CUH
#define WORKMEM_DETAIL_WORKSPACE_VIEWS_CUH

#include "../common/iterator.cuh"
#include "array.h"
#include "fault.cuh"

WMI_DEVICE char *wmi_shared_base(const wmi_space_fields &space) {
    return wmi_dynamic_shared() + space.shared_start;
}

WMI_DEVICE char *wmi_slot_base(const wmi_space_fields &space) {
    WMI_ASSERT(space.slot != WMI_NO_SLOT);
    return space.scratch.memory + space.slot * space.scratch.bytes;
}

/* The first element of the calling thread's copy of an array; if interleaved, of thread 0's. */
template <bool OnChip>
WMI_DEVICE char *wmi_locate(const wmi_space_fields &space, wmi_u32 index, wmi_form form) {
    const wmi_space_array &array = space.arrays[index];
    const wmi_u32 thread = wmi_thread_in_block();
    const wmi_u32 owner = form == WMI_FORM_WARP         ? thread / 32
                          : form == WMI_FORM_CONTIGUOUS ? thread
                                                        : 0;
    const bool in_slot = !OnChip && space.in_slot >> index & 1;
    return (in_slot ? wmi_slot_base(space) : wmi_shared_base(space)) + array.offset +
           owner * array.stride;
}

/* An index of any integer type, and where it was written. */
struct wmi_index {
    size_t value;
    wmi_site site;

    __device__ __forceinline__ wmi_index(size_t index, wmi_site where = wmi_site())
        : value(index), site(where) {}
};

/* An array's position in its plan's list: any integer or enumerator, of an enum class too. */
struct wmi_array_number {
    wmi_u32 value;

    template <class Number>
    __device__ __forceinline__ wmi_array_number(Number number)
        : value(static_cast<wmi_u32>(number)) {}
};

template <class T>
struct wmi_view {
    char *wmi_first;
    wmi_u32 wmi_step; /* bytes from one element to the next */
    wmi_u32 wmi_extents[3];
    wmi_u32 wmi_array; /* these two are for checked mode */
    wmi_exit_state wmi_exit;

    /* Here and in each data(), __host__ is for CUDA 12.4's cuda::std::span, which demands it. */
    __host__ __device__ __forceinline__ size_t size() const {
        return (size_t)wmi_extents[0] * wmi_extents[1] * wmi_extents[2];
    }

    __device__ __forceinline__ unsigned extent(unsigned dimension) const {
        return dimension == 0 ? wmi_extents[0] : dimension == 1 ? wmi_extents[1] : wmi_extents[2];
    }

    __device__ __forceinline__ T &operator[](wmi_index i) const {
        return wmi_element(wmi_within(i, size()));
    }

    __device__ __forceinline__ T &operator()(wmi_index i, wmi_index j) const {
        const size_t row = (size_t)wmi_extents[1] * wmi_extents[2];
        return wmi_element(wmi_within(i, wmi_extents[0]) * row + wmi_within(j, row));
    }

    __device__ __forceinline__ T &operator()(wmi_index i, wmi_index j, wmi_index k) const {
        const size_t row =
            wmi_within(i, wmi_extents[0]) * wmi_extents[1] + wmi_within(j, wmi_extents[1]);
        return wmi_element(row * wmi_extents[2] + wmi_within(k, wmi_extents[2]));
    }

    __device__ __forceinline__ wmi_view<const T> wmi_as_const() const {
        return {wmi_first,
                wmi_step,
                {wmi_extents[0], wmi_extents[1], wmi_extents[2]},
                wmi_array,
                wmi_exit};
    }

    __device__ __forceinline__ T &wmi_element(size_t i) const {
        return *(T *)(wmi_first + i * wmi_step);
    }

    __device__ __forceinline__ size_t wmi_within(wmi_index i, size_t length) const {
        if (WMI_SPACE_CHECKED && i.value >= length)
            wmi_stop(wmi_exit, {WMI_FAULT_INDEX, i.value, length, wmi_array, sizeof(T)}, i.site);
        return i.value;
    }
};

/* What wm_in_shared makes of a handle. */
template <bool OnChip>
struct wmi_shared_arrays {
    const wmi_space_fields &wmi;
};

template <class Space>
constexpr bool wmi_is_shared_only = false;
template <bool OnChip>
constexpr bool wmi_is_shared_only<wmi_shared_arrays<OnChip>> = true;

/* Whether a handle's type promises a plan with no slot. */
template <class Space>
constexpr bool wmi_on_chip = false;
template <bool OnChip>
constexpr bool wmi_on_chip<wmi_shared_arrays<OnChip>> = OnChip;

/* Checks that the plan lists array `index` with this form and element, and finds it. */
template <class T, wmi_form Form, class Space>
WMI_DEVICE wmi_view<T> wmi_open(const Space &handle, wmi_u32 index, wmi_site site,
                                int kind = WMI_KIND(T)) {
    const wmi_space_fields &space = handle.wmi;
    const wmi_exit_state out = wmi_exit_state_of<wmi_on_chip<Space>>(space);
    const wmi_u32 tag = wmi_tag(sizeof(T), kind, Form);
    const wmi_u32 listed = index < WMI_SPACE_ARRAYS ? space.arrays[index].tag : 0;
    if (__builtin_expect(listed != tag || !(space.ready >> index & 1), 0))
        wmi_stop(out, {listed != tag ? WMI_FAULT_TAG : WMI_FAULT_NOT_READY, tag, listed, index},
                 site);
    if (wmi_is_shared_only<Space> && __builtin_expect(!(space.listed_shared >> index & 1), 0))
        wmi_stop(out, {WMI_FAULT_NOT_LISTED_SHARED, 0, 0, index}, site);
    const wmi_space_array &array = space.arrays[index];
    return {wmi_locate<(wmi_on_chip<Space> || wmi_is_shared_only<Space>)>(space, index, Form),
            Form == WMI_FORM_INTERLEAVED ? (wmi_u32)array.stride : (wmi_u32)sizeof(T),
            {array.extents[0], array.extents[1], array.extents[2]},
            index,
            out};
}

#endif
