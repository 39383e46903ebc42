/* The driver API's calls, fetched through the runtime so that nothing links the driver library. */
#ifndef WORKMEM_SRC_COMMON_DRIVER_H
#define WORKMEM_SRC_COMMON_DRIVER_H

#include <workmem/status.h>

#include <cudaTypedefs.h>

/* Each call, with the CUDA version that introduced the signature used here. A driver refuses a
 * request for a version newer than itself, and minor version compatibility lets any driver of the
 * toolkit's major version run the library. So a call from after 12.0 may be NULL. */
#define WMI_DRIVER_CALLS(X)                                                                        \
    X(GetErrorString, 6000)                                                                        \
    X(CtxGetCurrent, 4000)                                                                         \
    X(CtxGetId, 12000)                                                                             \
    X(CtxPushCurrent, 4000)                                                                        \
    X(CtxPopCurrent, 4000)                                                                         \
    X(DevicePrimaryCtxRetain, 7000)                                                                \
    X(DevicePrimaryCtxRelease, 11000)                                                              \
    X(ThreadExchangeStreamCaptureMode, 10010)                                                      \
    X(StreamGetGreenCtx, 12040)                                                                    \
    X(StreamGetCaptureInfo, 11030)                                                                 \
    X(GraphNodeGetDependentNodes, 10000)                                                           \
    X(MemsetD2D32Async, 3020)                                                                      \
    X(MemGetAddressRange, 3020)                                                                    \
    X(MemGetAllocationGranularity, 10020)                                                          \
    X(MemAddressReserve, 10020)                                                                    \
    X(MemAddressFree, 10020)                                                                       \
    X(MemCreate, 10020)                                                                            \
    X(MemRetainAllocationHandle, 11000)                                                            \
    X(MemRelease, 10020)                                                                           \
    X(MemMap, 10020)                                                                               \
    X(MemUnmap, 10020)                                                                             \
    X(MemSetAccess, 10020)                                                                         \
    X(KernelGetFunction, 12000)                                                                    \
    X(FuncGetAttribute, 2020)                                                                      \
    X(FuncSetAttribute, 9000)                                                                      \
    X(FuncGetParamInfo, 12040)                                                                     \
    X(OccupancyMaxActiveBlocksPerMultiprocessor, 6050)                                             \
    X(LaunchKernelEx, 11060)

#define WMI_DRIVER_MEMBER(name, version) PFN_cu##name##_v##version name;
typedef struct wmi_driver_calls {
    WMI_DRIVER_CALLS(WMI_DRIVER_MEMBER)
} wmi_driver_calls;

/* cuMemMap is wmi_cu.MemMap. It is loaded by the time that any wmi_context exists. */
extern wmi_driver_calls wmi_cu;

wm_status wmi_load_driver(const char *call);

/* As wmi_cuda. */
wm_status wmi_driver(const char *call, const char *doing, CUresult result);

#endif
