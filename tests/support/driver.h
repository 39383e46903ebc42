/* The driver's calls, with no link to the driver library. */
#ifndef WORKMEM_SUPPORT_DRIVER_H
#define WORKMEM_SUPPORT_DRIVER_H

#include "test.h"

#include <cudaTypedefs.h>

typedef void (*any_function)(void);

static inline any_function driver_call(const char *name, int version) {
    PFN_cuGetProcAddress_v12000 look_up;
    any_function call;
#if CUDART_VERSION >= 12050
    assert_cuda(cudaGetDriverEntryPointByVersion("cuGetProcAddress", (void **)&look_up, 12000,
                                                 cudaEnableDefault, NULL));
#else
    assert_cuda(
        cudaGetDriverEntryPoint("cuGetProcAddress", (void **)&look_up, cudaEnableDefault, NULL));
#endif
    assert_int_equal(
        look_up(name, (void **)&call, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL), 0);
    assert_non_null(call);
    return call;
}

/* DRIVER(MemMap, 10020, ...) calls cuMemMap as CUDA 10.2 declared it, and asserts success. */
#define DRIVER(name, version, ...)                                                                 \
    assert_int_equal(((PFN_cu##name##_v##version)driver_call("cu" #name, version))(__VA_ARGS__), 0)

#endif
