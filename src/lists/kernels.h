/* The lists' kernels, which nvcc builds into libworkmem_lists. The rest of the lists' host code is
 * C, in libworkmem, and reaches them through the table that wm_lists_create hands it. */
#ifndef WORKMEM_SRC_LISTS_KERNELS_H
#define WORKMEM_SRC_LISTS_KERNELS_H

#include <workmem/lists.h>

/* One export: checked arguments, and the device memory that it works in. */
typedef struct wmi_csr {
    void *offsets; /* NULL only counts the items */
    size_t offset_bytes;
    void *values;
    wmi_u64 capacity;
    wmi_u64 *total; /* receives the number of items in all lists */
    void *scan_scratch;
    size_t scan_bytes;
} wmi_csr;

/* Each only enqueues work, and can be captured. `sm_count` sizes the grids. */
typedef struct wmi_lists_kernels {
    cudaError_t (*clear)(const wm_lists_ref *lists, cudaStream_t stream);
    cudaError_t (*clear_checked)(const wm_lists_ref *lists, cudaStream_t stream);
    /* Writes the offsets and the total. With no scratch, it only sets scan_bytes. */
    cudaError_t (*scan)(const wm_lists_ref *lists, wmi_csr *csr, cudaStream_t stream);
    cudaError_t (*gather)(const wm_lists_ref *lists, const wmi_csr *csr, int sm_count,
                          cudaStream_t stream);
    /* Sorts each list of the output, which has no more than `most_items`. */
    cudaError_t (*sort)(const wm_lists_ref *lists, const wmi_csr *csr, wmi_u32 most_items,
                        const wm_csr_options *options, cudaStream_t stream);
} wmi_lists_kernels;

/* wm_lists_create. `version` is the WM_VERSION of libworkmem_lists. */
WMI_API wm_status wmi_lists_create(int version, const wmi_lists_kernels *kernels, wm_lists **lists,
                                   wm_heap *heap, size_t list_count, size_t item_bytes,
                                   const wm_lists_options *options);

#endif
