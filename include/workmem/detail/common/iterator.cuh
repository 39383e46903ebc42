/* A random-access iterator over anything that can be indexed, such as a view whose elements are not
 * contiguous. Thrust, CUB and libcu++ take it. */
#ifndef WORKMEM_DETAIL_COMMON_ITERATOR_CUH
#define WORKMEM_DETAIL_COMMON_ITERATOR_CUH

#include "traits.cuh"

/* NVRTC has no standard library. There the category is libcu++'s if the program has included any of
 * that before this header, and otherwise its headers are not read. */
#ifndef __CUDACC_RTC__
#include <iterator>
typedef std::random_access_iterator_tag wmi_random_access;
#elif defined(_LIBCUDACXX_CUDA_API_VERSION)
#include <cuda/std/iterator>
typedef cuda::std::random_access_iterator_tag wmi_random_access;
#else
struct wmi_random_access {};
#endif

#define WMI_ITERATOR_CALL __host__ __device__ __forceinline__

/* Holds a copy of `elements`, whose operator[] gives a T &, so it may outlive its view. */
template <class T, class Elements>
struct wmi_iterator {
    typedef wmi_random_access iterator_category;
    typedef typename wmi_without_const<T>::type value_type;
    typedef long long difference_type;
    typedef T *pointer;
    typedef T &reference;

    Elements elements;
    difference_type index;

    /* clang-format off */
    __device__ __forceinline__ T &operator*() const { return elements[(size_t)index]; }
    __device__ __forceinline__ T *operator->() const { return &**this; }
    __device__ __forceinline__ T &operator[](difference_type by) const { return elements[(size_t)(index + by)]; }

    WMI_ITERATOR_CALL wmi_iterator &operator+=(difference_type by) { index += by; return *this; }
    WMI_ITERATOR_CALL wmi_iterator &operator-=(difference_type by) { return *this += -by; }
    WMI_ITERATOR_CALL wmi_iterator &operator++() { return *this += 1; }
    WMI_ITERATOR_CALL wmi_iterator &operator--() { return *this -= 1; }
    WMI_ITERATOR_CALL wmi_iterator operator++(int) { return {elements, index++}; }
    WMI_ITERATOR_CALL wmi_iterator operator--(int) { return {elements, index--}; }
    WMI_ITERATOR_CALL wmi_iterator operator+(difference_type by) const { return {elements, index + by}; }
    WMI_ITERATOR_CALL wmi_iterator operator-(difference_type by) const { return {elements, index - by}; }
    WMI_ITERATOR_CALL friend wmi_iterator operator+(difference_type by, const wmi_iterator &from) { return from + by; }
    WMI_ITERATOR_CALL difference_type operator-(const wmi_iterator &other) const { return index - other.index; }

    WMI_ITERATOR_CALL bool operator==(const wmi_iterator &other) const { return index == other.index; }
    WMI_ITERATOR_CALL bool operator!=(const wmi_iterator &other) const { return index != other.index; }
    WMI_ITERATOR_CALL bool operator<(const wmi_iterator &other) const { return index < other.index; }
    WMI_ITERATOR_CALL bool operator>(const wmi_iterator &other) const { return index > other.index; }
    WMI_ITERATOR_CALL bool operator<=(const wmi_iterator &other) const { return index <= other.index; }
    WMI_ITERATOR_CALL bool operator>=(const wmi_iterator &other) const { return index >= other.index; }
    /* clang-format on */
};

#undef WMI_ITERATOR_CALL

#endif
