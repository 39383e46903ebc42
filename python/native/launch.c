/* A launch from Python in one call with one argument, since ctypes charges for each. */
#include "package.h"

#include "common/error.h"
#include "workspace/kernel.h"

#include <string.h>

static const char call[] = "workmem";

wm_status wmi_py_examine(wmi_py_function *found, void *handle, int is_function) {
    WMI_TRY(wmi_context_current(call, &found->context));
    if (!wmi_cu.FuncGetParamInfo)
        return wmi_fail(WM_ERROR_UNSUPPORTED,
                        "%s: checking a kernel's arguments needs a driver for CUDA 12.4 (R550) or "
                        "later",
                        call);
    found->function = handle;
    if (!is_function)
        WMI_TRY(wmi_driver(call, "loading the kernel",
                           wmi_cu.KernelGetFunction(&found->function, handle)));
    size_t offset, size;
    for (found->count = 0; /* The driver has no call for the count, but refuses the next index. */
         wmi_cu.FuncGetParamInfo(found->function, found->count, &offset, &size) == CUDA_SUCCESS;) {
        if (found->count == MOST_PARAMETERS)
            return wmi_fail(WM_ERROR_ARGUMENT, "%s: a kernel may have %d parameters at most", call,
                            MOST_PARAMETERS);
        found->sizes[found->count++] = size;
    }
    return WM_OK;
}

/* Raises the kernel's limit of dynamic shared memory, if it is too low. */
static wm_status opt_in(CUfunction function, unsigned shared_bytes) {
    const CUfunction_attribute limit = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    int allowed = 0;
    CUresult result = wmi_cu.FuncGetAttribute(&allowed, limit, function);
    if (result == CUDA_SUCCESS && (unsigned)allowed < shared_bytes)
        result = wmi_cu.FuncSetAttribute(function, limit, (int)shared_bytes);
    return wmi_driver(call, "allowing shared_mem bytes (a Plan has no such limit)", result);
}

static wm_status launch_without_plan(const wmi_py_launch_header *job, void **arguments) {
    if (!job->grid.x || !job->grid.y || !job->grid.z)
        return WM_OK;
    const wmi_instance kernel = {.function = job->function->function};
    const wm_plan_options options = {.cooperative = job->cooperative};
    wmi_context_scope scope;
    WMI_TRY(wmi_context_enter(call, &job->function->context, &scope));
    wm_status status = job->shared_bytes ? opt_in(kernel.function, job->shared_bytes) : WM_OK;
    if (status == WM_OK)
        status = wmi_instance_launch(call, &kernel, job->grid, job->block, job->shared_bytes,
                                     job->stream, &options, arguments);
    wmi_context_leave(&scope);
    return status;
}

int wmi_py_launch(char *packet) {
    wmi_py_launch_header job;
    memcpy(&job, packet, sizeof job);
    void *arguments[MOST_PARAMETERS];
    size_t count = 0, offset = sizeof job;
    for (size_t i = job.plan ? 1 : 0; i < job.function->count; i++) {
        arguments[count++] = packet + offset;
        offset += job.function->sizes[i];
    }
    const wm_status status = job.plan
                                 ? wm_plan_launch(job.plan, job.grid, job.stream, arguments, count)
                                 : launch_without_plan(&job, arguments);
    enum cudaStreamCaptureStatus capture;
    if (status == WM_OK && job.stream &&
        (!wmi_succeeds(cudaStreamIsCapturing(job.stream, &capture)) ||
         capture != cudaStreamCaptureStatusNone))
        return CAPTURED;
    return status;
}
