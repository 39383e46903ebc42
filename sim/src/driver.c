/* The driver's virtual-memory calls. Unmapped addresses fault. Contents belong to the mapping, so
 * a handle that is mapped a second time does not show them. */
#include "context.h"
#include "driver_kernels.h"
#include "memory.h"
#include "queue.h"

#include <cudaTypedefs.h>

#include <sys/mman.h>

typedef struct sim_physical {
    size_t bytes;
    int device;
    unsigned references; /* the handle, and each mapping */
} sim_physical;

typedef struct reservation {
    struct reservation *next;
    CUdeviceptr start;
    size_t bytes;
    char *pages; /* what was reserved of the host, to find an aligned start in */
    size_t page_bytes;
} reservation;

static reservation *reservations;

#define REQUIRE(condition, error)                                                                  \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return error;                                                                          \
    } while (0)

#define DRIVER_CALL(error)                                                                         \
    SIM_LOCK();                                                                                    \
    REQUIRE(!sim_chosen_to_fail(__func__), error)

static bool is_whole(size_t bytes) {
    return bytes > 0 && bytes % sim.shape.map_granularity == 0;
}

static bool is_device(CUmemLocation location) {
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE && (unsigned)location.id < SIM_DEVICES;
}

static reservation *reservation_around(CUdeviceptr start, size_t bytes) {
    reservation *each = reservations;
    while (each && (bytes > each->bytes || start - each->start > each->bytes - bytes))
        each = each->next;
    return each;
}

static bool is_unmapped(CUdeviceptr start, size_t bytes) {
    for (size_t at = 0; at < bytes; at += sim.shape.map_granularity)
        if (sim_region_at((char *)(start + at)))
            return false;
    return true;
}

static bool is_whole_mappings(CUdeviceptr start, size_t bytes) {
    size_t at = 0;
    while (at < bytes) {
        const sim_region *region = sim_region_at((char *)(start + at));
        if (!region || region->origin != FROM_MAP || region->start != (char *)(start + at))
            return false;
        at += region->bytes;
    }
    return at == bytes && bytes > 0;
}

static void release_physical(sim_physical *physical) {
    if (--physical->references > 0)
        return;
    sim_refund(physical->device, physical->bytes);
    free(physical);
}

static CUresult cuGetErrorString(CUresult error, const char **text) {
    *text = cudaGetErrorString((cudaError_t)error); /* the two share their numbers */
    return CUDA_SUCCESS;
}

static CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    return (CUresult)cudaThreadExchangeStreamCaptureMode((enum cudaStreamCaptureMode *)mode);
}

/* A byte at a time, as the library sets only a few words so. */
static CUresult cuMemsetD2D32Async(CUdeviceptr start, size_t pitch, unsigned word, size_t width,
                                   size_t height, CUstream stream) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    for (size_t row = 0; row < height; row++)
        for (size_t at = 0; at < width * sizeof word; at++)
            REQUIRE(cudaMemsetAsync((char *)start + row * pitch + at,
                                    (int)(word >> at % 4 * 8 & 255), 1, stream) == cudaSuccess,
                    CUDA_ERROR_INVALID_VALUE);
    return CUDA_SUCCESS;
}

static CUresult cuMemGetAddressRange(CUdeviceptr *start, size_t *bytes, CUdeviceptr pointer) {
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    const sim_region *region = sim_region_at((char *)pointer);
    REQUIRE(region, CUDA_ERROR_NOT_FOUND);
    *start = (CUdeviceptr)region->start;
    *bytes = region->bytes;
    return CUDA_SUCCESS;
}

static CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *kind,
                                              CUmemAllocationGranularity_flags which) {
    (void)which;
    DRIVER_CALL(CUDA_ERROR_UNKNOWN);
    REQUIRE(sim.shape.virtual_memory, CUDA_ERROR_NOT_SUPPORTED);
    REQUIRE(is_device(kind->location), CUDA_ERROR_INVALID_VALUE);
    *granularity = sim.shape.map_granularity;
    return CUDA_SUCCESS;
}

static CUresult cuMemAddressReserve(CUdeviceptr *start, size_t bytes, size_t alignment,
                                    CUdeviceptr hint, unsigned long long flags) {
    (void)hint;
    DRIVER_CALL(CUDA_ERROR_OUT_OF_MEMORY);
    REQUIRE(sim.shape.virtual_memory, CUDA_ERROR_NOT_SUPPORTED);
    REQUIRE(is_whole(bytes) && !(alignment & (alignment - 1)) && !flags, CUDA_ERROR_INVALID_VALUE);
    if (alignment < sim.shape.map_granularity)
        alignment = sim.shape.map_granularity;
    char *pages = bytes < SIZE_MAX - alignment ? sim_reserve_pages(bytes + alignment) : NULL;
    REQUIRE(pages, CUDA_ERROR_OUT_OF_MEMORY);
    *start = sim_round_up((uintptr_t)pages, alignment);
    reservation *fresh = sim_allocate(sizeof *fresh);
    *fresh = (reservation){reservations, *start, bytes, pages, bytes + alignment};
    reservations = fresh;
    sim.census.reservations++;
    return CUDA_SUCCESS;
}

static CUresult cuMemAddressFree(CUdeviceptr start, size_t bytes) {
    SIM_LOCK();
    reservation *whole = reservation_around(start, bytes);
    REQUIRE(whole && whole->bytes == bytes && is_unmapped(start, bytes), CUDA_ERROR_INVALID_VALUE);
    munmap(whole->pages, whole->page_bytes);
    SIM_UNLINK(reservations, whole);
    free(whole);
    sim.census.reservations--;
    return CUDA_SUCCESS;
}

static CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                            const CUmemAllocationProp *kind, unsigned long long flags) {
    DRIVER_CALL(CUDA_ERROR_OUT_OF_MEMORY);
    while (sim.driver_stalled)
        sim_nap();
    REQUIRE(sim_unsafe_call() == cudaSuccess, CUDA_ERROR_UNKNOWN);
    REQUIRE(sim.shape.virtual_memory, CUDA_ERROR_NOT_SUPPORTED);
    REQUIRE(is_whole(bytes) && kind->type == CU_MEM_ALLOCATION_TYPE_PINNED &&
                is_device(kind->location) && !flags,
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(sim_charge(kind->location.id, bytes), CUDA_ERROR_OUT_OF_MEMORY);
    sim_physical *physical = sim_allocate(sizeof *physical);
    *physical = (sim_physical){bytes, kind->location.id, 1};
    *handle = (uintptr_t)physical;
    sim.census.handles++;
    return CUDA_SUCCESS;
}

static CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *pointer) {
    SIM_LOCK();
    const sim_region *region = sim_region_at(pointer);
    REQUIRE(region && region->origin == FROM_MAP, CUDA_ERROR_INVALID_VALUE);
    region->backing->references++;
    *handle = (uintptr_t)region->backing;
    sim.census.handles++;
    return CUDA_SUCCESS;
}

static CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    SIM_LOCK();
    REQUIRE(handle, CUDA_ERROR_INVALID_VALUE);
    release_physical((sim_physical *)handle);
    sim.census.handles--;
    return CUDA_SUCCESS;
}

static CUresult cuMemMap(CUdeviceptr start, size_t bytes, size_t offset,
                         CUmemGenericAllocationHandle handle, unsigned long long flags) {
    DRIVER_CALL(CUDA_ERROR_OUT_OF_MEMORY);
    sim_physical *physical = (sim_physical *)handle;
    REQUIRE(physical && is_whole(start) && !flags && reservation_around(start, bytes) &&
                is_unmapped(start, bytes),
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(offset == 0 && bytes == physical->bytes, CUDA_ERROR_NOT_SUPPORTED);
    sim_map_garbage((char *)start, bytes, PROT_NONE);
    sim_add_region((sim_region){.start = (char *)start,
                                .bytes = bytes,
                                .origin = FROM_MAP,
                                .type = cudaMemoryTypeDevice,
                                .device = physical->device,
                                .locked = true,
                                .backing = physical});
    physical->references++;
    sim.census.mappings++;
    return CUDA_SUCCESS;
}

static CUresult cuMemSetAccess(CUdeviceptr start, size_t bytes, const CUmemAccessDesc *access,
                               size_t count) {
    DRIVER_CALL(CUDA_ERROR_OUT_OF_MEMORY);
    REQUIRE(count > 0 && is_device(access->location) &&
                access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE &&
                is_whole_mappings(start, bytes),
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(mprotect((char *)start, bytes, PROT_READ | PROT_WRITE) == 0, CUDA_ERROR_OUT_OF_MEMORY);
    for (size_t at = 0; at < bytes;) {
        sim_region *region = sim_region_at((char *)(start + at));
        region->locked = false;
        at += region->bytes;
    }
    return CUDA_SUCCESS;
}

/* It does not wait for the device, so work that still uses the addresses will fault. It takes
 * one mapping only: the driver takes several, but compute-sanitizer's initcheck does not. */
static CUresult cuMemUnmap(CUdeviceptr start, size_t bytes) {
    SIM_LOCK();
    sim_region *region = sim_region_at((char *)start);
    REQUIRE(is_whole_mappings(start, bytes) && region->bytes == bytes, CUDA_ERROR_INVALID_VALUE);
    sim_map_garbage((char *)start, bytes, PROT_NONE);
    release_physical(region->backing);
    sim_remove_region(region);
    sim.census.mappings--;
    return CUDA_SUCCESS;
}

static CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
                                 void *result) {
#define ENTRY(call, since)                                                                         \
    {                                                                                              \
#call, since, (void (*)(void))(PFN_##call##_v##since) {                                    \
            call                                                                                   \
        }                                                                                          \
    }
    const struct {
        const char *name;
        int since;
        void (*function)(void);
    } entries[] = {
        ENTRY(cuGetProcAddress, 12000),
        ENTRY(cuGetErrorString, 6000),
        ENTRY(cuMemsetD2D32Async, 3020),
        ENTRY(cuMemGetAddressRange, 3020),
        ENTRY(cuMemGetAllocationGranularity, 10020),
        ENTRY(cuMemAddressReserve, 10020),
        ENTRY(cuMemAddressFree, 10020),
        ENTRY(cuMemCreate, 10020),
        ENTRY(cuMemRelease, 10020),
        ENTRY(cuMemMap, 10020),
        ENTRY(cuMemSetAccess, 10020),
        ENTRY(cuMemUnmap, 10020),
        ENTRY(cuCtxGetCurrent, 4000),
        ENTRY(cuCtxGetId, 12000),
        ENTRY(cuCtxCreate, 3020),
        ENTRY(cuCtxDestroy, 4000),
        ENTRY(cuCtxPushCurrent, 4000),
        ENTRY(cuCtxPopCurrent, 4000),
        ENTRY(cuDevicePrimaryCtxRetain, 7000),
        ENTRY(cuDevicePrimaryCtxRelease, 11000),
        ENTRY(cuThreadExchangeStreamCaptureMode, 10010),
        ENTRY(cuStreamGetGreenCtx, 12040),
        ENTRY(cuStreamGetCaptureInfo, 11030),
        ENTRY(cuGraphNodeGetDependentNodes, 10000),
        ENTRY(cuMemRetainAllocationHandle, 11000),
        ENTRY(cuKernelGetFunction, 12000),
        ENTRY(cuFuncGetAttribute, 2020),
        ENTRY(cuFuncSetAttribute, 9000),
        ENTRY(cuFuncGetParamInfo, 12040),
        ENTRY(cuOccupancyMaxActiveBlocksPerMultiprocessor, 6050),
        ENTRY(cuLaunchKernelEx, 11060),
    };
    (void)flags, (void)result;
    REQUIRE(version <= sim.shape.driver_version, CUDA_ERROR_INVALID_VALUE);
    *function = NULL;
    for (size_t i = 0; i < sizeof entries / sizeof *entries; i++)
        if (strcmp(name, entries[i].name) == 0 && version >= entries[i].since)
            memcpy(function, &entries[i].function, sizeof *function);
    return CUDA_SUCCESS;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *result) {
    SIM_CALL();
    SIM_REQUIRE(flags == cudaEnableDefault &&
                    cuGetProcAddress(name, function, (int)version, 0, NULL) == CUDA_SUCCESS,
                cudaErrorInvalidValue);
    if (result)
        *result = *function ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
    return cudaSuccess;
}
