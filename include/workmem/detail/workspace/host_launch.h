/* The host-side types behind WM_KERNEL and wm_launch. */
#ifndef WORKMEM_DETAIL_WORKSPACE_HOST_LAUNCH_H
#define WORKMEM_DETAIL_WORKSPACE_HOST_LAUNCH_H

#include "../../space.h"
#include "mistakes.cuh"

struct wm_shared_space;

template <class Kernel>
static inline cudaError_t wmi_get_kernel(cudaKernel_t *handle, Kernel *kernel) {
#if CUDART_VERSION < 13000 /* Early CUDA 12's typed overload does not take a function. */
    return wmi_find_kernel(handle, (const void *)kernel);
#else
    return cudaGetKernel(handle, kernel);
#endif
}

template <class... Parameters>
struct wmi_instances {
    static_assert((!__is_base_of(wm_space, Parameters) && ...),
                  "a kernel has one workspace: list all of its arrays in one plan");
    void (*general)(wm_space, Parameters...);
    void (*on_chip)(wm_shared_space, Parameters...);

    operator wm_kernel() const {
        cudaKernel_t found[2] = {};
        cudaError_t error = wmi_get_kernel(&found[0], general);
        if (error == cudaSuccess && on_chip)
            error = wmi_get_kernel(&found[1], on_chip);
        return wmi_kernel((const void *)general, found, error);
    }
};

template <class... Parameters>
static inline wmi_instances<Parameters...>
wmi_instances_of(void (*general)(wm_space, Parameters...),
                 void (*on_chip)(wm_shared_space, Parameters...)) {
    return {general, on_chip};
}

/* Any other pair of instances is a mistake. */
template <class General, class OnChip>
static inline wmi_instances<> wmi_instances_of(General *, OnChip *) {
    (void)wmi_space_is_first<sizeof(General *) == 0>();
    return {};
}

#endif
