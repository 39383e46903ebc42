/* The driver's calls on contexts. Memory and streams belong to a device here, not to a context. */
#ifndef WORKMEM_SIM_CONTEXT_H
#define WORKMEM_SIM_CONTEXT_H

#include <cuda.h>

CUresult cuCtxGetCurrent(CUcontext *context);
CUresult cuCtxGetId(CUcontext context, unsigned long long *id);
CUresult cuCtxCreate(CUcontext *context, unsigned flags, CUdevice device);
CUresult cuCtxDestroy(CUcontext context);
CUresult cuCtxPushCurrent(CUcontext context);
CUresult cuCtxPopCurrent(CUcontext *context);
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device);
CUresult cuDevicePrimaryCtxRelease(CUdevice device);
CUresult cuStreamGetGreenCtx(CUstream stream, CUgreenCtx *green);

/* Replaces the thread's current context with the device's primary one, as cudaSetDevice does. */
void sim_bind_primary(int device);

#endif
