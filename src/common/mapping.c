#include "mapping.h"

#include "driver.h"
#include "error.h"

#include <stdio.h>
#include <stdlib.h>

/* What one call of the driver mapped: from `start` to where the next piece, if any, starts. */
struct wmi_piece {
    wmi_piece *earlier;
    size_t start;
};

static wm_status driver_status(const char *call, const wmi_mapping *mapping, const char *doing,
                               size_t bytes, CUresult result) {
    if (result == CUDA_ERROR_NOT_SUPPORTED)
        return wmi_fail(WM_ERROR_UNSUPPORTED,
                        "%s: device %d cannot map memory on demand: supply memory of your own, "
                        "through the options",
                        call, mapping->device);
    char what[64];
    snprintf(what, sizeof what, "%s %s", doing, wmi_bytes(bytes).text);
    return wmi_driver(call, what, result);
}

static CUmemAllocationProp device_memory(int device) {
    return (CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device}};
}

static size_t in_granules(const wmi_mapping *mapping, size_t bytes) {
    return (bytes + mapping->granule - 1) / mapping->granule * mapping->granule;
}

wm_status wmi_mapping_reserve(const char *call, wmi_mapping *mapping, int device, size_t bytes) {
    wmi_mapping made = {.device = device};
    const CUmemAllocationProp kind = device_memory(device);
    CUdeviceptr base = 0;
    CUresult result =
        wmi_cu.MemGetAllocationGranularity(&made.granule, &kind, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    if (result == CUDA_SUCCESS) {
        made.reserved = in_granules(&made, bytes);
        result = wmi_cu.MemAddressReserve(&base, made.reserved, 0, 0, 0);
    }
    WMI_TRY(driver_status(call, &made, "reserving addresses for", bytes, result));
    made.base = (char *)(uintptr_t)base;
    *mapping = made;
    return WM_OK;
}

static wm_status map_at_end(const char *call, const wmi_mapping *mapping, size_t more) {
    const CUdeviceptr end = (uintptr_t)mapping->base + mapping->mapped;
    const CUmemAllocationProp kind = device_memory(mapping->device);
    const CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle memory;
    WMI_TRY(driver_status(call, mapping, "allocating", more,
                          wmi_cu.MemCreate(&memory, more, &kind, 0)));
    CUresult result = wmi_cu.MemMap(end, more, 0, memory, 0);
    wmi_cu.MemRelease(memory); /* Its mapping, if any, keeps it. */
    if (result == CUDA_SUCCESS) {
        result = wmi_cu.MemSetAccess(end, more, &access, 1);
        if (result != CUDA_SUCCESS)
            wmi_cu.MemUnmap(end, more);
    }
    return driver_status(call, mapping, "mapping", more, result);
}

wm_status wmi_mapping_grow(const char *call, wmi_mapping *mapping, size_t bytes) {
    if (bytes <= mapping->mapped)
        return WM_OK;
    wmi_piece *piece = malloc(sizeof *piece); /* freed by wmi_mapping_shrink */
    if (!piece)
        return wmi_host_is_full(call);
    const size_t end = in_granules(mapping, bytes);
    const wm_status status = map_at_end(call, mapping, end - mapping->mapped);
    if (status != WM_OK) {
        free(piece);
        return status;
    }
    *piece = (wmi_piece){mapping->last_piece, mapping->mapped};
    mapping->last_piece = piece;
    mapping->mapped = end;
    return WM_OK;
}

/* A call for each piece. The driver would unmap several at once, but under compute-sanitizer's
 * initcheck, work on memory that is mapped later then ends in "unspecified launch failure". */
void wmi_mapping_shrink(wmi_mapping *mapping, size_t bytes) {
    while (mapping->last_piece && mapping->last_piece->start >= bytes) {
        wmi_piece *piece = mapping->last_piece;
        wmi_cu.MemUnmap((uintptr_t)mapping->base + piece->start, mapping->mapped - piece->start);
        mapping->mapped = piece->start;
        mapping->last_piece = piece->earlier;
        free(piece);
    }
}

void wmi_mapping_release(wmi_mapping *mapping) {
    wmi_mapping_shrink(mapping, 0);
    if (mapping->base)
        wmi_cu.MemAddressFree((uintptr_t)mapping->base, mapping->reserved);
    *mapping = (wmi_mapping){0};
}
