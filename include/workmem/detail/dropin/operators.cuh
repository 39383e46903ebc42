/* The device's allocation functions, replaced for one .cu file, and that file's handle of the heap.
 *
 * All are static, so that files linked with -rdc do not define them twice. */
#ifndef WORKMEM_DETAIL_DROPIN_OPERATORS_CUH
#define WORKMEM_DETAIL_DROPIN_OPERATORS_CUH

#include "../../heap.cuh"

/* All zero until the file is bound, and then every request gets NULL. */
#ifdef __CUDACC_RTC__
#define wmi_dropin_heap wm_dropin_heap
#else
static __constant__ wm_heap_ref wmi_dropin_heap;
#endif

/* Seen by the host's pass, these would make nvcc replace the host's own with stubs that exit. */
#ifdef __CUDA_ARCH__

#pragma nv_diagnostic push
#pragma nv_diag_suppress 177 /* declared but never referenced */
#pragma nv_diag_suppress 541 /* NVRTC declares the aligned operator new noexcept */
#pragma nv_diag_suppress 984 /* operator new with internal linkage */

/* Calls, like the built-in ones: a program may have hundreds of call sites. */
static __device__ __noinline__ void *wmi_dropin_allocate(size_t bytes, size_t alignment) {
    return wm_aligned_alloc(wmi_dropin_heap, alignment, bytes);
}

static __device__ __noinline__ void wmi_dropin_free(void *memory) {
    wm_free(wmi_dropin_heap, memory);
}

#define WMI_ALLOCATOR(name, alignment, ...)                                                        \
    static __device__ void *name(size_t bytes, ##__VA_ARGS__) {                                    \
        return wmi_dropin_allocate(bytes, (size_t)(alignment));                                    \
    }
#define WMI_DEALLOCATOR(name, ...)                                                                 \
    static __device__ void name(void *memory, ##__VA_ARGS__) noexcept {                            \
        wmi_dropin_free(memory);                                                                   \
    }

#ifdef __CUDACC_RTC__
#define WMI_AS_DECLARED
#else
#define WMI_AS_DECLARED noexcept /* by glibc */
#endif

extern "C" {
static __device__ void *malloc(size_t bytes) WMI_AS_DECLARED {
    return wmi_dropin_allocate(bytes, 16);
}
static __device__ void free(void *memory) WMI_AS_DECLARED {
    wmi_dropin_free(memory);
}
/* What __nv_aligned_device_malloc and cuda::std::aligned_alloc call. */
WMI_ALLOCATOR(__nv_aligned_device_malloc_impl, alignment, size_t alignment)
WMI_ALLOCATOR(__cuda_syscall_aligned_malloc, alignment, size_t alignment)
}

WMI_ALLOCATOR(operator new, 16)
WMI_ALLOCATOR(operator new[], 16)
WMI_DEALLOCATOR(operator delete)
WMI_DEALLOCATOR(operator delete[])
WMI_DEALLOCATOR(operator delete, size_t)
WMI_DEALLOCATOR(operator delete[], size_t)

#ifdef __cpp_aligned_new
WMI_ALLOCATOR(operator new, alignment, std::align_val_t alignment)
WMI_ALLOCATOR(operator new[], alignment, std::align_val_t alignment)
WMI_DEALLOCATOR(operator delete, std::align_val_t)
WMI_DEALLOCATOR(operator delete[], std::align_val_t)
WMI_DEALLOCATOR(operator delete, size_t, std::align_val_t)
WMI_DEALLOCATOR(operator delete[], size_t, std::align_val_t)
#endif

#pragma nv_diagnostic pop

#endif
#endif
