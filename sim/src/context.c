#include "context.h"

#include "queue.h"

enum { MOST_CONTEXTS = 64, DEEPEST_STACK = 8 };

struct CUctx_st {
    int device;
    bool destroyed;
};

/* The primary contexts come first. A context's id is its place here. */
static struct CUctx_st contexts[MOST_CONTEXTS] = {{.device = 0}, {.device = 1}};
static size_t context_count = SIM_DEVICES;

/* As on a GPU, a new thread has none. The bottom entry stays NULL. */
static _Thread_local CUcontext stack[DEEPEST_STACK];
static _Thread_local unsigned depth;

void sim_bind_primary(int device) {
    depth += depth == 0;
    stack[depth] = &contexts[device];
    sim_current_device = device;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    *context = stack[depth];
    return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id) {
    if (!context)
        context = stack[depth];
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    *id = context - contexts;
    return context->destroyed ? CUDA_ERROR_CONTEXT_IS_DESTROYED : CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
    if (!context || context->destroyed || depth + 1 == DEEPEST_STACK)
        return CUDA_ERROR_INVALID_CONTEXT;
    stack[++depth] = context;
    sim_current_device = context->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
    if (depth == 0)
        return CUDA_ERROR_INVALID_CONTEXT;
    *context = stack[depth--];
    sim_current_device = depth ? stack[depth]->device : 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate(CUcontext *context, unsigned flags, CUdevice device) {
    SIM_LOCK();
    if (flags || (unsigned)device >= SIM_DEVICES || context_count == MOST_CONTEXTS)
        return CUDA_ERROR_INVALID_VALUE;
    *context = &contexts[context_count++];
    (*context)->device = device;
    return cuCtxPushCurrent(*context);
}

CUresult cuCtxDestroy(CUcontext context) {
    context->destroyed = true;
    return context == stack[depth] ? cuCtxPopCurrent(&context) : CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    *context = &contexts[device];
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    return (unsigned)device < SIM_DEVICES ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuStreamGetGreenCtx(CUstream stream, CUgreenCtx *green) {
    SIM_LOCK();
    *green = NULL;
    return (CUresult)sim_open_stream(&stream); /* which can invalidate a capture, as on a GPU */
}
