/* Catches the program's calls that launch, size the built-in heap or reset a device.
 *
 * The heap cannot be made in a constructor: the program has not yet chosen its device or its limit,
 * and under -rdc its modules are not yet registered. So each of these runtime functions is declared
 * again under another assembler name, that of a hook, which calls the real one in turn. */
#ifndef WORKMEM_DETAIL_DROPIN_HOST_HOOKS_H
#define WORKMEM_DETAIL_DROPIN_HOST_HOOKS_H

#include "../../space.h"
#include "host_link.h"

#ifndef __CUDA_ARCH__

/* Opens the body of the hook for `name`, in which WMI_REAL(name) is CUDA's function. `name` may be
 * a macro, as it is under --default-stream per-thread. Hooks are weak, so that files share them,
 * and hidden, so that each shared object keeps to its own CUDA runtime. */
#define WMI_HOOK(result, name, ...) WMI_HOOK_EXPANDED(result, name, __VA_ARGS__)
#define WMI_HOOK_EXPANDED(result, name, ...)                                                       \
    extern __host__ result name(__VA_ARGS__) __asm__("wmi_hook_" #name);                           \
    extern result wmi_real_##name(__VA_ARGS__) __asm__(#name);                                     \
    __attribute__((weak, visibility("hidden"))) result wmi_hook_##name(__VA_ARGS__);               \
    result wmi_hook_##name(__VA_ARGS__)
#define WMI_REAL(name) WMI_REAL_EXPANDED(name)
#define WMI_REAL_EXPANDED(name) wmi_real_##name

/* A hook that readies the heap, and makes the call unless that failed. */
#define WMI_LAUNCH_HOOK(name, arguments, ...)                                                      \
    WMI_HOOK(cudaError_t, name, __VA_ARGS__) {                                                     \
        const cudaError_t wmi_error = wmi_dropin_error(wmi_dropin_ready());                        \
        return wmi_error == cudaSuccess ? WMI_REAL(name) arguments : wmi_error;                    \
    }

/* An unchanged program looks for a failure in cudaGetLastError(), which only a failed call can set.
 * Where CUDA itself is what fails, as with no driver, that call gives the true cause. */
static inline cudaError_t wmi_dropin_error(wm_status status) {
    void *nothing;
    if (status == WM_OK)
        return cudaSuccess;
    return cudaMalloc(status == WM_ERROR_NO_MEMORY ? &nothing : NULL, SIZE_MAX);
}

#ifdef __cplusplus
extern "C" {
#endif

#ifdef __CUDACC__
/* The first half of <<<>>>, which launches only if this gives 0. */
WMI_HOOK(unsigned, __cudaPushCallConfiguration, dim3 grid, dim3 block, size_t shared,
         struct CUstream_st *stream) {
    if (wmi_dropin_error(wmi_dropin_ready()) != cudaSuccess)
        return 1;
    return WMI_REAL(__cudaPushCallConfiguration)(grid, block, shared, stream);
}
#endif

WMI_LAUNCH_HOOK(cudaLaunchKernel, (func, gridDim, blockDim, args, sharedMem, stream),
                const void *func, dim3 gridDim, dim3 blockDim, void **args, size_t sharedMem,
                cudaStream_t stream)
WMI_LAUNCH_HOOK(cudaLaunchCooperativeKernel, (func, gridDim, blockDim, args, sharedMem, stream),
                const void *func, dim3 gridDim, dim3 blockDim, void **args, size_t sharedMem,
                cudaStream_t stream)
WMI_LAUNCH_HOOK(cudaLaunchKernelExC, (config, func, args), const cudaLaunchConfig_t *config,
                const void *func, void **args)

/* A kernel enters a graph by a captured launch, or by one of these. */
WMI_LAUNCH_HOOK(cudaGraphAddKernelNode,
                (pGraphNode, graph, pDependencies, numDependencies, pNodeParams),
                cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                const cudaGraphNode_t *pDependencies, size_t numDependencies,
                const struct cudaKernelNodeParams *pNodeParams)
#if CUDART_VERSION >= 13000
WMI_LAUNCH_HOOK(cudaGraphAddNode,
                (pGraphNode, graph, pDependencies, dependencyData, numDependencies, nodeParams),
                cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                const cudaGraphNode_t *pDependencies, const cudaGraphEdgeData *dependencyData,
                size_t numDependencies, struct cudaGraphNodeParams *nodeParams)
#else
WMI_LAUNCH_HOOK(cudaGraphAddNode, (pGraphNode, graph, pDependencies, numDependencies, nodeParams),
                cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                const cudaGraphNode_t *pDependencies, size_t numDependencies,
                struct cudaGraphNodeParams *nodeParams)
#endif

/* A plan launches inside the library, out of reach of the hooks above, and on the device that is
 * current now rather than then. */
WMI_HOOK(wm_status, wm_plan_create, wm_plan **plan, wm_kernel kernel, dim3 block,
         const wm_array *arrays, size_t count, const wm_plan_options *options) {
    if (plan)
        *plan = NULL;
    const wm_status status = wmi_dropin_ready();
    return status ? status : WMI_REAL(wm_plan_create)(plan, kernel, block, arrays, count, options);
}

WMI_HOOK(cudaError_t, cudaDeviceSetLimit, enum cudaLimit limit, size_t value) {
    if (limit != cudaLimitMallocHeapSize)
        return WMI_REAL(cudaDeviceSetLimit)(limit, value);
    return wmi_dropin_error(wmi_dropin_set_limit(value));
}

WMI_HOOK(cudaError_t, cudaDeviceReset, void) {
    (void)wmi_dropin_before_reset(); /* A reset is the way out of a fault, so it goes ahead. */
    return WMI_REAL(cudaDeviceReset)();
}

#ifdef __cplusplus
}
#endif

/* nvcc drops the assembler name of a function that the device has too, so this hook is a macro. */
static inline cudaError_t wmi_hook_get_limit(size_t *value, enum cudaLimit limit) {
    if (limit != cudaLimitMallocHeapSize || !value)
        return cudaDeviceGetLimit(value, limit);
    return wmi_dropin_error(wmi_dropin_get_limit(value));
}
#define cudaDeviceGetLimit wmi_hook_get_limit

#endif
#endif
