/* The runtime's C++ overloads and the device built-ins. Every .cu file gets this unasked. */
#ifndef WORKMEM_SIM_CUDA_RUNTIME_H
#define WORKMEM_SIM_CUDA_RUNTIME_H

#include "cuda_runtime_api.h"

#ifdef __cplusplus
#include "sim_atomics.h"
#include "sim_math.h"
#include "sim_threads.h"

#include <type_traits>
#include <utility>

template <typename... Parameters, size_t... index>
static void sim_unpack(void (*kernel)(Parameters...), [[maybe_unused]] void **arguments,
                       std::index_sequence<index...>) {
    kernel(*static_cast<Parameters *>(arguments[index])...);
}

template <typename... Parameters>
static void sim_call(const void *kernel, void **arguments) {
    sim_unpack((void (*)(Parameters...))kernel, arguments,
               std::index_sequence_for<Parameters...>());
}

/* A bare address says nothing of a kernel's parameters, so a kernel must pass through here, as it
 * does in every overload below, before it is launched as a `const void *`. */
template <typename... Parameters>
static const void *sim_kernel(void (*kernel)(Parameters...)) {
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): a parameter may be a pointer to a struct */
    static const sim_parameter parameters[] = {{sizeof(Parameters), alignof(Parameters)}..., {}};
    static const sim_signature signature = {sim_call<Parameters...>, sizeof...(Parameters),
                                            parameters};
    return sim_register_kernel((const void *)kernel, &signature);
}

template <typename... P>
cudaError_t cudaGetKernel(cudaKernel_t *handle, void (*kernel)(P...)) {
    return cudaGetKernel(handle, sim_kernel(kernel));
}

template <typename... P>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes *attributes, void (*kernel)(P...)) {
    return cudaFuncGetAttributes(attributes, sim_kernel(kernel));
}

template <typename... P>
cudaError_t cudaFuncSetAttribute(void (*kernel)(P...), cudaFuncAttribute attribute, int value) {
    return cudaFuncSetAttribute(sim_kernel(kernel), attribute, value);
}

template <typename... P>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, void (*kernel)(P...),
                                                          int threads, size_t shared_bytes) {
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, sim_kernel(kernel), threads,
                                                         shared_bytes);
}

template <typename... P>
cudaError_t cudaLaunchKernel(void (*kernel)(P...), dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes = 0, cudaStream_t stream = 0) {
    return cudaLaunchKernel(sim_kernel(kernel), grid, block, arguments, shared_bytes, stream);
}

template <typename... P>
cudaError_t cudaLaunchCooperativeKernel(void (*kernel)(P...), dim3 grid, dim3 block,
                                        void **arguments, size_t shared_bytes = 0,
                                        cudaStream_t stream = 0) {
    return cudaLaunchCooperativeKernel(sim_kernel(kernel), grid, block, arguments, shared_bytes,
                                       stream);
}

template <typename... P, typename... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t *config, void (*kernel)(P...),
                               Arguments &&...arguments) {
    return [&](P... converted) {
        void *addresses[] = {(void *)&converted..., nullptr};
        return cudaLaunchKernelExC(config, sim_kernel(kernel), addresses);
    }(std::forward<Arguments>(arguments)...);
}

template <typename T>
cudaError_t cudaMalloc(T **pointer, size_t bytes) {
    return cudaMalloc((void **)pointer, bytes);
}

template <typename T>
cudaError_t cudaMallocManaged(T **pointer, size_t bytes, unsigned flags = 1) {
    return cudaMallocManaged((void **)pointer, bytes, flags);
}

template <typename T>
cudaError_t cudaMallocHost(T **pointer, size_t bytes, unsigned flags = 0) {
    return cudaHostAlloc((void **)pointer, bytes, flags);
}

template <typename T>
cudaError_t cudaHostAlloc(T **pointer, size_t bytes, unsigned flags) {
    return cudaHostAlloc((void **)pointer, bytes, flags);
}

template <typename T>
cudaError_t cudaHostGetDevicePointer(T **device, void *host, unsigned flags) {
    return cudaHostGetDevicePointer((void **)device, host, flags);
}

/* A __device__ variable is an ordinary one here, and the two devices share it. */
template <typename T>
char *sim_symbol(const T &symbol) {
    /* NOLINTNEXTLINE(bugprone-sizeof-expression): the variable may be a pointer to a struct */
    return (char *)sim_register_symbol((const void *)&symbol, sizeof symbol);
}

template <typename T>
cudaError_t cudaMemcpyToSymbol(const T &symbol, const void *from, size_t bytes, size_t offset = 0,
                               cudaMemcpyKind kind = cudaMemcpyHostToDevice) {
    return cudaMemcpy(sim_symbol(symbol) + offset, from, bytes, kind);
}

template <typename T>
cudaError_t cudaMemcpyToSymbolAsync(const T &symbol, const void *from, size_t bytes,
                                    size_t offset = 0, cudaMemcpyKind kind = cudaMemcpyHostToDevice,
                                    cudaStream_t stream = 0) {
    return cudaMemcpyAsync(sim_symbol(symbol) + offset, from, bytes, kind, stream);
}

template <typename T>
cudaError_t cudaMemcpyFromSymbol(void *to, const T &symbol, size_t bytes, size_t offset = 0,
                                 cudaMemcpyKind kind = cudaMemcpyDeviceToHost) {
    return cudaMemcpy(to, sim_symbol(symbol) + offset, bytes, kind);
}

#endif
#endif
