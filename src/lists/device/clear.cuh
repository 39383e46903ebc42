/* Emptying every list. It frees, so it is compiled once for each of the heap's two modes. */
#ifndef WORKMEM_SRC_LISTS_DEVICE_CLEAR_CUH
#define WORKMEM_SRC_LISTS_DEVICE_CLEAR_CUH

#include "launch.cuh"

#include <workmem/detail/lists/segment.cuh>

static __global__ void wmi_clear_each_list(const __grid_constant__ wm_lists_ref lists) {
    if (wmi_thread_in_grid() < lists.wmi_count)
        wmi_clear_list(lists, wmi_thread_in_grid(), wmi_site());
}

#endif
