/* What every header needs, in a form that C11, C++ and NVRTC (which has no host headers) accept. */
#ifndef WORKMEM_DETAIL_COMMON_BASE_H
#define WORKMEM_DETAIL_COMMON_BASE_H

#ifndef __CUDACC_RTC__
#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#endif

/* The types that CUDA's atomics take. */
typedef unsigned int wmi_u32;
typedef unsigned long long wmi_u64;

#ifdef __cplusplus
#define WMI_API extern "C" __attribute__((visibility("default")))
#else
#define WMI_API __attribute__((visibility("default")))
#endif

#define WMI_DEVICE static __device__ __forceinline__

/* Arithmetic that the host library and the kernels must do alike. */
#ifdef __CUDACC__
#define WMI_BOTH static __host__ __device__ __forceinline__
#else
#define WMI_BOTH static inline
#endif

/* An invariant of the library itself, in host or device code; never a check of the caller's input.
 * Only the simulator's builds evaluate it, so it must have no side effect. */
#ifdef WM_SIMULATOR
#include <sim_hooks.h>
#define WMI_ASSERT(condition)                                                                      \
    ((condition) ? (void)0                                                                         \
                 : sim_abort("%s:%d: assertion failed: %s", __FILE__, __LINE__, #condition))
#else
#define WMI_ASSERT(condition) ((void)0)
#endif

#ifdef __cplusplus
/* T, where it must not be deduced: arguments then convert as they would in a call. */
template <class T>
struct wmi_undeduced {
    typedef T type;
};
template <class T>
using wmi_exactly = typename wmi_undeduced<T>::type;
#endif

#endif
