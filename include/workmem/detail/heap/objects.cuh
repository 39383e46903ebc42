/* Objects of a C++ type on the heap. */
#ifndef WORKMEM_DETAIL_HEAP_OBJECTS_CUH
#define WORKMEM_DETAIL_HEAP_OBJECTS_CUH

#include "../../heap.cuh"

/* Placement new with no <new>, which NVRTC lacks. */
struct wmi_place_at {
    void *memory;
};

__device__ __forceinline__ void *operator new(size_t, wmi_place_at place) {
    return place.memory;
}

/* Never called, as kernels have no exceptions; nvcc warns without it. */
__device__ __forceinline__ void operator delete(void *, wmi_place_at) {}

/* Of `count` objects after `before` bytes. If that overflows, a size that no heap has. */
template <class T>
WMI_DEVICE size_t wmi_bytes_for(size_t count, size_t before = 0) {
    return count > (~(size_t)0 - before) / sizeof(T) ? ~(size_t)0 : before + count * sizeof(T);
}

template <class T>
WMI_DEVICE void *wmi_allocate_for(const wm_heap_ref &heap, size_t count, size_t before,
                                  wmi_site at) {
    const size_t bytes = wmi_bytes_for<T>(count, before);
    if constexpr (alignof(T) > 16)
        return wm_aligned_alloc(heap, alignof(T), bytes, at);
    else
        return wm_malloc(heap, bytes, at);
}

/* By a constructor if one takes `arguments`, and otherwise as an aggregate. Pass 0 first. */
template <class T, class... Arguments>
WMI_DEVICE auto wmi_construct(int, void *memory, Arguments &&...arguments)
    -> decltype(::new (wmi_place_at{memory}) T(static_cast<Arguments &&>(arguments)...)) {
    return ::new (wmi_place_at{memory}) T(static_cast<Arguments &&>(arguments)...);
}

template <class T, class... Arguments>
WMI_DEVICE T *wmi_construct(long, void *memory, Arguments &&...arguments) {
    return ::new (wmi_place_at{memory}) T{static_cast<Arguments &&>(arguments)...};
}

/* Last first, as delete[] does. */
template <class T>
WMI_DEVICE void wmi_destroy(T *objects, size_t count) {
    while (count > 0)
        objects[--count].~T();
}

/* g++ 12 has only the second of these, which clang deprecates. */
#ifdef __clang__
#define WMI_HAS_TRIVIAL_DESTRUCTOR __is_trivially_destructible
#else
#define WMI_HAS_TRIVIAL_DESTRUCTOR __has_trivial_destructor
#endif

/* The bytes before an array that end with its length, if its destructors must be run. */
template <class T>
constexpr size_t wmi_array_cookie = WMI_HAS_TRIVIAL_DESTRUCTOR(T) ? 0
                                    : alignof(T) > 16             ? alignof(T)
                                                                  : 16;

/* A heap and its caller's line, for a call whose last parameters are a pack. */
struct wmi_heap_at {
    const wm_heap_ref &heap;
    wmi_site at;

    __device__ __forceinline__ wmi_heap_at(const wm_heap_ref &ref, wmi_site site = wmi_site())
        : heap(ref), at(site) {}
};

#endif
