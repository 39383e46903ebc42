/* An object belongs to the CUDA context that was current when it was created. */
#ifndef WORKMEM_SRC_COMMON_CONTEXT_H
#define WORKMEM_SRC_COMMON_CONTEXT_H

#include "driver.h"

/* A green context counts as its device's primary context, whose addresses it shares. */
typedef struct wmi_context {
    CUcontext handle;
    unsigned long long id; /* unlike the handle, never reused after cudaDeviceReset */
    int device;
} wmi_context;

/* What entering a context changed in the calling thread. */
typedef struct wmi_context_scope {
    bool pushed;
    enum cudaStreamCaptureMode capture_mode;
} wmi_context_scope;

/* The calling thread's context. If it has none, this binds one as any runtime call would. */
wm_status wmi_context_current(const char *call, wmi_context *context);

bool wmi_context_is_destroyed(const wmi_context *context);

/* Makes `context` current in any thread, and lets that thread allocate and wait without
 * invalidating a capture on another stream. On success, wmi_context_leave undoes both. It creates
 * no context, and fails only for one that was destroyed along with its allocations. */
wm_status wmi_context_push(const char *call, const wmi_context *context, wmi_context_scope *scope);

/* The same, for a call that takes the caller's stream or kernel. It keeps the caller's green
 * context current, and refuses any other context of the same device: the caller's work there is
 * not ordered with this one's, and CUDA does not promise that it can reach the object. */
wm_status wmi_context_enter(const char *call, const wmi_context *context, wmi_context_scope *scope);

/* For creating an object: wmi_context_current, and then wmi_context_enter. */
wm_status wmi_context_enter_current(const char *call, wmi_context *context,
                                    wmi_context_scope *scope);

void wmi_context_leave(const wmi_context_scope *scope);

#endif
