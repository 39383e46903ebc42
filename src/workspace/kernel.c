#include "kernel.h"

#include "common/error.h"
#include "placement.h"

wm_status wmi_find_kernel_calls(const char *call, wmi_kernel_calls *driver) {
    const wmi_driver_call wanted[] = {
        {"cuGetErrorString", &driver->explain},
        {"cuCtxGetCurrent", &driver->current_context},
        {"cuKernelGetFunction", &driver->function_of},
        {"cuFuncGetAttribute", &driver->get_attribute},
        {"cuFuncSetAttribute", &driver->set_attribute},
        {"cuFuncGetParamInfo", &driver->parameter},
        {"cuOccupancyMaxActiveBlocksPerMultiprocessor", &driver->occupancy},
        {"cuLaunchKernelEx", &driver->launch}};
    return wmi_find_driver_calls(call, wanted, sizeof wanted / sizeof *wanted);
}

static wm_status outcome(const char *call, const wmi_instance *kernel, const char *doing,
                         CUresult result) {
    return wmi_driver(call, doing, kernel->driver->explain, result);
}

/* A new host thread has a current device but no context yet. The runtime binds one on first use,
 * but the driver API does not. */
static wm_status have_context(const char *call, const wmi_instance *kernel) {
    CUcontext context;
    WMI_TRY(
        outcome(call, kernel, "finding the context", kernel->driver->current_context(&context)));
    return context ? WM_OK : wmi_cuda(call, "binding the device", cudaSetDevice(kernel->device));
}

static wm_status check_first_parameter(const char *call, const wmi_instance *kernel) {
    size_t offset, size = 0;
    WMI_TRY(outcome(call, kernel, "looking for the kernel's first parameter, a wm_space",
                    kernel->driver->parameter(kernel->function, 0, &offset, &size)));
    if (size != sizeof(wm_space))
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "%s: the kernel's first parameter has %zu bytes, but must be a wm_space "
                        "of %zu, from the headers of this release",
                        call, size, sizeof(wm_space));
    return WM_OK;
}

static wm_status read_attributes(const char *call, wmi_instance *kernel) {
    int static_shared, opted_in, cluster[3], device_limit;
    const struct {
        CUfunction_attribute attribute;
        int *value;
    } wanted[] = {{CU_FUNC_ATTRIBUTE_NUM_REGS, &kernel->registers},
                  {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, &kernel->most_threads},
                  {CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, &static_shared},
                  {CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, &opted_in},
                  {CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH, &cluster[0]},
                  {CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT, &cluster[1]},
                  {CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH, &cluster[2]}};
    for (size_t i = 0; i < sizeof wanted / sizeof *wanted; i++)
        WMI_TRY(outcome(
            call, kernel, "reading the kernel's attributes",
            kernel->driver->get_attribute(wanted[i].value, wanted[i].attribute, kernel->function)));
    WMI_TRY(wmi_cuda(call, "reading the shared memory limit",
                     cudaDeviceGetAttribute(&device_limit, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                                            kernel->device)));
    kernel->clustered = cluster[0] > 1 || cluster[1] > 1 || cluster[2] > 1;
    kernel->static_shared = wmi_align(static_shared, WMI_SHARED_UNIT);
    kernel->opted_in = opted_in;
    kernel->device_limit = device_limit - wmi_least(device_limit, kernel->static_shared);
    return WM_OK;
}

wm_status wmi_instance_examine(const char *call, const wmi_kernel_calls *driver, int device,
                               const void *handle, bool is_function, wmi_instance *kernel) {
    *kernel = (wmi_instance){.driver = driver, .function = (CUfunction)handle, .device = device};
    WMI_TRY(have_context(call, kernel));
    if (!is_function)
        WMI_TRY(outcome(call, kernel, "loading the kernel (for a CUfunction, set is_function)",
                        driver->function_of(&kernel->function, (CUkernel)handle)));
    WMI_TRY(check_first_parameter(call, kernel));
    return read_attributes(call, kernel);
}

wm_status wmi_instance_opt_in(const char *call, const wmi_instance *kernel, size_t shared_bytes) {
    if (wmi_least(shared_bytes, kernel->device_limit) <= kernel->opted_in)
        return WM_OK;
    return outcome(call, kernel, "raising the kernel's shared memory limit",
                   kernel->driver->set_attribute(kernel->function,
                                                 CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                                 (int)kernel->device_limit));
}

wm_status wmi_instance_occupancy(const char *call, const wmi_instance *kernel, unsigned threads,
                                 size_t shared_bytes, unsigned *blocks_per_sm) {
    int blocks = 0;
    const CUresult result =
        kernel->driver->occupancy(&blocks, kernel->function, (int)threads, shared_bytes);
    *blocks_per_sm = (unsigned)blocks;
    return outcome(call, kernel, "working out the occupancy", result);
}

wm_status wmi_instance_launch(const char *call, const wmi_instance *kernel, dim3 grid, dim3 block,
                              size_t shared_bytes, cudaStream_t stream,
                              const wm_plan_options *options, void **arguments) {
    WMI_TRY(have_context(call, kernel));
    const unsigned *cluster = options->cluster;
    CUlaunchAttribute attributes[2];
    CUlaunchConfig config = {
        grid.x,           grid.y,     grid.z, block.x, block.y, block.z, (unsigned)shared_bytes,
        (CUstream)stream, attributes, 0};
    if (options->cooperative)
        attributes[config.numAttrs++] =
            (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    if (cluster[0])
        attributes[config.numAttrs++] =
            (CUlaunchAttribute){.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                .value.clusterDim = {cluster[0], cluster[1], cluster[2]}};
    return outcome(call, kernel, "launching the kernel",
                   kernel->driver->launch(&config, kernel->function, arguments, NULL));
}
