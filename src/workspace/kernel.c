#include "kernel.h"

#include "common/error.h"
#include "placement.h"

/* Drivers before CUDA 12.4 cannot say, and then only the kernel's check of the
 * signature remains. */
static wm_status check_first_parameter(const char *call, const wmi_instance *kernel) {
    if (!wmi_cu.FuncGetParamInfo)
        return WM_OK;
    size_t offset, size = 0;
    WMI_TRY(wmi_driver(call, "looking for the kernel's first parameter, a wm_space",
                       wmi_cu.FuncGetParamInfo(kernel->function, 0, &offset, &size)));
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
        WMI_TRY(wmi_driver(
            call, "reading the kernel's attributes",
            wmi_cu.FuncGetAttribute(wanted[i].value, wanted[i].attribute, kernel->function)));
    WMI_TRY(wmi_cuda(call, "reading the shared memory limit",
                     cudaDeviceGetAttribute(&device_limit, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                                            kernel->device)));
    kernel->clustered = cluster[0] > 1 || cluster[1] > 1 || cluster[2] > 1;
    kernel->static_shared = wmi_align(static_shared, WMI_SHARED_UNIT);
    kernel->opted_in = opted_in;
    kernel->device_limit = device_limit - wmi_least(device_limit, kernel->static_shared);
    return WM_OK;
}

wm_status wmi_instance_examine(const char *call, int device, const void *handle, bool is_function,
                               wmi_instance *kernel) {
    *kernel = (wmi_instance){.function = (CUfunction)handle, .device = device};
    if (!is_function)
        WMI_TRY(wmi_driver(call, "loading the kernel (for a CUfunction, set is_function)",
                           wmi_cu.KernelGetFunction(&kernel->function, (CUkernel)handle)));
    WMI_TRY(check_first_parameter(call, kernel));
    return read_attributes(call, kernel);
}

wm_status wmi_instance_opt_in(const char *call, const wmi_instance *kernel, size_t shared_bytes) {
    if (wmi_least(shared_bytes, kernel->device_limit) <= kernel->opted_in)
        return WM_OK;
    return wmi_driver(call, "raising the kernel's shared memory limit",
                      wmi_cu.FuncSetAttribute(kernel->function,
                                              CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                              (int)kernel->device_limit));
}

wm_status wmi_instance_occupancy(const char *call, const wmi_instance *kernel, unsigned threads,
                                 size_t shared_bytes, unsigned *blocks_per_sm) {
    int blocks = 0;
    const CUresult result = wmi_cu.OccupancyMaxActiveBlocksPerMultiprocessor(
        &blocks, kernel->function, (int)threads, shared_bytes);
    *blocks_per_sm = (unsigned)blocks;
    return wmi_driver(call, "working out the occupancy", result);
}

wm_status wmi_instance_launch(const char *call, const wmi_instance *kernel, dim3 grid, dim3 block,
                              size_t shared_bytes, cudaStream_t stream,
                              const wm_plan_options *options, void **arguments) {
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
    return wmi_driver(call, "launching the kernel",
                      wmi_cu.LaunchKernelEx(&config, kernel->function, arguments, NULL));
}
