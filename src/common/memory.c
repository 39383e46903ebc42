#include "memory.h"

#include "error.h"

wm_status wmi_clear_now(const char *call, void *memory, size_t bytes) {
    cudaStream_t stream;
    WMI_TRY(wmi_cuda(call, "creating a stream",
                     cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)));
    cudaError_t error = cudaMemsetAsync(memory, 0, bytes, stream);
    if (error == cudaSuccess)
        error = cudaStreamSynchronize(stream);
    const cudaError_t destroyed = cudaStreamDestroy(stream);
    return wmi_cuda(call, "clearing device memory", error != cudaSuccess ? error : destroyed);
}

static bool is_of_kind(const struct cudaPointerAttributes *found, const void *address, int device,
                       wmi_memory_kinds kinds) {
    if (kinds == WMI_ADDRESSABLE_MEMORY)
        return found->type != cudaMemoryTypeUnregistered && found->devicePointer == address;
    return found->type == cudaMemoryTypeManaged ||
           (found->type == cudaMemoryTypeDevice && found->device == device);
}

wm_status wmi_check_callers_memory(const char *call, const void *memory, size_t bytes,
                                   size_t alignment, wmi_memory_kinds kinds) {
    if ((uintptr_t)memory % alignment)
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "%s: options.memory, at %p, must be aligned to %zu bytes", call, memory,
                        alignment);
    int device;
    WMI_TRY(wmi_cuda(call, "finding the current device", cudaGetDevice(&device)));
    const char *const ends[] = {memory, (const char *)memory + (bytes ? bytes - 1 : 0)};
    for (size_t i = 0; i < 2; i++) {
        struct cudaPointerAttributes found;
        WMI_TRY(
            wmi_cuda(call, "looking up options.memory", cudaPointerGetAttributes(&found, ends[i])));
        if (!is_of_kind(&found, ends[i], device, kinds))
            return wmi_fail(WM_ERROR_ARGUMENT,
                            "%s: the %s byte of options.memory (%s at %p) is not memory of the "
                            "current device, %d: take it from cudaMalloc",
                            call, i ? "last" : "first", wmi_bytes(bytes).text, memory, device);
    }
    return WM_OK;
}
