/* The driver's calls on kernels, in terms of the runtime's. All kinds of handle are addresses. */
#include "driver_kernels.h"

#include <cuda_runtime_api.h>

/* The two APIs share their error numbers, but the driver leaves cudaGetLastError alone. */
static CUresult as_driver(cudaError_t error) {
    if (error != cudaSuccess)
        cudaGetLastError();
    return (CUresult)error;
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
    cudaKernel_t same = NULL;
    const cudaError_t error = cudaGetKernel(&same, kernel);
    *function = (CUfunction)same;
    return as_driver(error);
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
    struct cudaFuncAttributes all = {0};
    const cudaError_t error = cudaFuncGetAttributes(&all, function);
    const int values[] = {[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = all.maxThreadsPerBlock,
                          [CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = (int)all.sharedSizeBytes,
                          [CU_FUNC_ATTRIBUTE_NUM_REGS] = all.numRegs,
                          [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] =
                              all.maxDynamicSharedSizeBytes,
                          [CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH] = 0};
    *value = values[attribute];
    return as_driver(error);
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    return as_driver(cudaFuncSetAttribute(function, (enum cudaFuncAttribute)attribute, value));
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *bytes) {
    return as_driver(cudaFuncGetParamInfo(function, index, offset, bytes));
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, CUfunction function, int threads,
                                                     size_t shared_bytes) {
    return as_driver(
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes));
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                          void **extra) {
    cudaLaunchAttribute attributes[2];
    if (extra || config->numAttrs > 2)
        return CUDA_ERROR_NOT_SUPPORTED;
    for (unsigned i = 0; i < config->numAttrs; i++)
        attributes[i] = (cudaLaunchAttribute){(cudaLaunchAttributeID)config->attrs[i].id,
                                              {config->attrs[i].value.cooperative}};
    const cudaLaunchConfig_t same = {{config->gridDimX, config->gridDimY, config->gridDimZ},
                                     {config->blockDimX, config->blockDimY, config->blockDimZ},
                                     config->sharedMemBytes,
                                     (cudaStream_t)config->hStream,
                                     attributes,
                                     config->numAttrs};
    return as_driver(cudaLaunchKernelExC(&same, function, arguments));
}
