#include "context.h"

#include "error.h"

#include <stdatomic.h>

/* NULL if the thread has none. */
static CUcontext current_handle(void) {
    CUcontext handle = NULL;
    wmi_cu.CtxGetCurrent(&handle);
    return handle;
}

/* False if there is no such context, or it has been destroyed. One in which a kernel has crashed
 * exists, but gives that error in place of its id, and then `*id` is left as it was. */
static bool exists(CUcontext handle, unsigned long long *id) {
    const CUresult result = handle ? wmi_cu.CtxGetId(handle, id) : CUDA_ERROR_INVALID_CONTEXT;
    return result != CUDA_ERROR_INVALID_CONTEXT && result != CUDA_ERROR_CONTEXT_IS_DESTROYED &&
           result != CUDA_ERROR_DEINITIALIZED;
}

/* Whether the current context, which has this id, is green. Only a stream can say, and asking a
 * default stream would invalidate captures. Creating one is slow, so the answer is cached. */
static bool is_green(unsigned long long id) {
    enum { CACHED = 64, KNOWN = 2, GREEN = 1, ID_SHIFT = 2 };
    static atomic_ullong cache[CACHED];
    const unsigned long long key = id << ID_SHIFT | KNOWN, cached = cache[id % CACHED];
    if ((cached | GREEN) == (key | GREEN))
        return cached & GREEN;
    cudaStream_t stream;
    CUgreenCtx green = NULL;
    if (!wmi_cu.StreamGetGreenCtx ||
        !wmi_succeeds(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)))
        return false;
    wmi_cu.StreamGetGreenCtx(stream, &green);
    wmi_succeeds(cudaStreamDestroy(stream));
    cache[id % CACHED] = key | (green ? GREEN : 0);
    return green;
}

wm_status wmi_context_current(const char *call, wmi_context *context) {
    *context = (wmi_context){0};
    WMI_TRY(wmi_cuda(call, "finding the current device", cudaGetDevice(&context->device)));
    WMI_TRY(wmi_load_driver(call));
    context->handle = current_handle();
    if (!exists(context->handle, &context->id)) {
        WMI_TRY(wmi_cuda(call, "creating a context", cudaSetDevice(context->device)));
        context->handle = current_handle();
    } else if (is_green(context->id)) {
        WMI_TRY(wmi_driver(call, "finding the primary context",
                           wmi_cu.DevicePrimaryCtxRetain(&context->handle, context->device)));
        wmi_cu.DevicePrimaryCtxRelease(context->device); /* The green context retains it too. */
    }
    wmi_cu.CtxGetId(context->handle, &context->id);
    return WM_OK;
}

bool wmi_context_is_destroyed(const wmi_context *context) {
    unsigned long long id = context->id;
    return !exists(context->handle, &id) || id != context->id;
}

static wm_status open_scope(const char *call, const wmi_context *context, bool push,
                            wmi_context_scope *scope) {
    if (wmi_context_is_destroyed(context))
        return wmi_fail(WM_ERROR_CUDA,
                        "%s: the object's CUDA context has been destroyed, as by cudaDeviceReset: "
                        "destroy objects before their context",
                        call);
    *scope = (wmi_context_scope){push, cudaStreamCaptureModeRelaxed};
    if (push)
        WMI_TRY(wmi_driver(call, "switching context", wmi_cu.CtxPushCurrent(context->handle)));
    wmi_succeeds(cudaThreadExchangeStreamCaptureMode(&scope->capture_mode));
    return WM_OK;
}

wm_status wmi_context_push(const char *call, const wmi_context *context, wmi_context_scope *scope) {
    return open_scope(call, context, current_handle() != context->handle, scope);
}

wm_status wmi_context_enter(const char *call, const wmi_context *context,
                            wmi_context_scope *scope) {
    CUcontext handle = current_handle();
    unsigned long long id;
    if (handle == context->handle || !exists(handle, &id))
        return open_scope(call, context, handle != context->handle, scope);
    wmi_context callers;
    WMI_TRY(wmi_context_current(call, &callers));
    const bool same_device = callers.device == context->device;
    if (same_device && callers.handle != context->handle && !wmi_context_is_destroyed(context))
        return wmi_fail(WM_ERROR_UNSUPPORTED,
                        "%s: the object was created in another CUDA context of device %d: make "
                        "that context current, or create one object for each context",
                        call, context->device);
    return open_scope(call, context, !same_device, scope);
}

wm_status wmi_context_enter_current(const char *call, wmi_context *context,
                                    wmi_context_scope *scope) {
    WMI_TRY(wmi_context_current(call, context));
    return open_scope(call, context, false, scope);
}

void wmi_context_leave(const wmi_context_scope *scope) {
    enum cudaStreamCaptureMode mode = scope->capture_mode;
    CUcontext popped;
    wmi_succeeds(cudaThreadExchangeStreamCaptureMode(&mode));
    if (scope->pushed)
        wmi_cu.CtxPopCurrent(&popped);
}
