#include "memory.h"

#include "capture.h"
#include "driver.h"
#include "error.h"

#include <workmem/detail/common/host_stream.h>

wm_status wmi_write_now(const char *call, void *memory, const void *from, size_t bytes) {
    cudaStream_t stream;
    WMI_TRY(wmi_cuda(call, "creating a stream",
                     cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)));
    cudaError_t error = from ? cudaMemcpyAsync(memory, from, bytes, cudaMemcpyHostToDevice, stream)
                             : cudaMemsetAsync(memory, 0, bytes, stream);
    if (error == cudaSuccess)
        error = cudaStreamSynchronize(stream);
    const cudaError_t destroyed = cudaStreamDestroy(stream);
    return wmi_cuda(call, "initialising device memory", error != cudaSuccess ? error : destroyed);
}

wm_status wmi_clear_now(const char *call, void *memory, size_t bytes) {
    return wmi_write_now(call, memory, NULL, bytes);
}

static bool is_of_kind(const struct cudaPointerAttributes *found, const void *address, int device,
                       wmi_memory_kinds kinds) {
    if (kinds == WMI_ADDRESSABLE_MEMORY)
        return found->type != cudaMemoryTypeUnregistered && found->devicePointer == address;
    return found->type == cudaMemoryTypeManaged ||
           (found->type == cudaMemoryTypeDevice && found->device == device);
}

/* Whether cuMemMap put it there, as PyTorch's expandable segments do. */
static bool is_mapping(const char *address) {
    CUmemGenericAllocationHandle handle;
    if (wmi_cu.MemRetainAllocationHandle(&handle, (void *)address) != CUDA_SUCCESS)
        return false;
    wmi_cu.MemRelease(handle);
    return true;
}

/* The bytes from `address` to the end of its allocation or mapping; 0 if it is of another kind. */
static wm_status measure(const char *call, const char *address, int device, wmi_memory_kinds kinds,
                         size_t *bytes) {
    struct cudaPointerAttributes found;
    *bytes = 0;
    WMI_TRY(wmi_cuda(call, "looking up options.memory", cudaPointerGetAttributes(&found, address)));
    if (!is_of_kind(&found, address, device, kinds))
        return WM_OK;
    CUdeviceptr start;
    size_t size;
    const CUresult result = wmi_cu.MemGetAddressRange(&start, &size, (uintptr_t)address);
    if (result == CUDA_ERROR_NOT_FOUND)
        return WM_OK;
    WMI_TRY(wmi_driver(call, "measuring options.memory", result));
    *bytes = start + size - (uintptr_t)address;
    return WM_OK;
}

wm_status wmi_check_callers_memory(const char *call, const void *memory, size_t bytes,
                                   size_t alignment, wmi_memory_kinds kinds) {
    if ((uintptr_t)memory % alignment)
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "%s: options.memory, at %p, must be aligned to %zu bytes", call, memory,
                        alignment);
    int device;
    WMI_TRY(wmi_cuda(call, "finding the current device", cudaGetDevice(&device)));
    size_t good, more;
    WMI_TRY(measure(call, memory, device, kinds, &good));
    if (good == 0 && bytes > 0)
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "%s: the first byte of options.memory (%s at %p) is not memory of the "
                        "current device, %d: take it from cudaMalloc",
                        call, wmi_bytes(bytes).text, memory, device);
    const bool mapped = good < bytes && is_mapping(memory);
    for (; good < bytes; good += more) { /* Ends: each turn passes a mapping, or returns. */
        const char *next = (const char *)memory + good;
        more = 0;
        if (mapped && is_mapping(next))
            WMI_TRY(measure(call, next, device, kinds, &more));
        if (more == 0)
            return wmi_fail(WM_ERROR_ARGUMENT,
                            "%s: the last byte of options.memory (%s at %p) is outside its "
                            "allocation, which ends after %s bytes",
                            call, wmi_bytes(bytes).text, memory, wmi_count(good).text);
    }
    return WM_OK;
}

wm_status wmi_wait_for_callers_stream(const char *call, cudaStream_t stream, uintptr_t stream_0) {
    if (!stream)
        stream = (cudaStream_t)stream_0;
    if (!stream || (uintptr_t)stream == WMI_NO_STREAM)
        return WM_OK;
    WMI_TRY(wmi_refuse_capture(call, stream));
    return wmi_cuda(call, "waiting for options.stream", cudaStreamSynchronize(stream));
}
