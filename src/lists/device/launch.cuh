/* What the files of libworkmem_lists share. kernels.h gives the contracts. */
#ifndef WORKMEM_SRC_LISTS_DEVICE_LAUNCH_CUH
#define WORKMEM_SRC_LISTS_DEVICE_LAUNCH_CUH

#include "../kernels.h"

#include <cuda_runtime.h>

cudaError_t wmi_clear_checked_lists(const wm_lists_ref *lists, cudaStream_t stream);
cudaError_t wmi_scan_sizes(const wm_lists_ref *lists, wmi_csr *csr, cudaStream_t stream);
cudaError_t wmi_gather_items(const wm_lists_ref *lists, const wmi_csr *csr, int sm_count,
                             cudaStream_t stream);
cudaError_t wmi_sort_lists(const wm_lists_ref *lists, const wmi_csr *csr, wmi_u32 most_items,
                           const wm_csr_options *options, cudaStream_t stream);

enum { WMI_LISTS_BLOCK = 256 };

/* With at least `threads` threads, which is not zero. */
template <class... Parameters, class... Arguments>
static cudaError_t wmi_launch(void (*kernel)(Parameters...), size_t threads, cudaStream_t stream,
                              const Arguments &...arguments) {
    const unsigned blocks = (unsigned)((threads - 1) / WMI_LISTS_BLOCK + 1);
    const cudaLaunchConfig_t config = {blocks, WMI_LISTS_BLOCK, 0, stream, nullptr, 0};
    return cudaLaunchKernelEx(&config, kernel, arguments...);
}

WMI_DEVICE wmi_u32 wmi_thread_in_grid(void) {
    return blockIdx.x * WMI_LISTS_BLOCK + threadIdx.x;
}

WMI_DEVICE wmi_u64 wmi_offset(const wmi_csr &csr, wmi_u32 list) {
    return csr.offset_bytes == 4 ? ((const wmi_u32 *)csr.offsets)[list]
                                 : ((const wmi_u64 *)csr.offsets)[list];
}

/* The last list, of 0 to `list_count`, for which offset + weight * list <= `position`. */
WMI_DEVICE wmi_u32 wmi_list_at(const wmi_csr &csr, wmi_u32 list_count, wmi_u64 position,
                               wmi_u64 weight) {
    wmi_u32 low = 0, high = list_count;
    while (low < high) {
        const wmi_u32 middle = high - (high - low) / 2;
        if (wmi_offset(csr, middle) + weight * middle <= position)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

#endif
