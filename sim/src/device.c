/* The two devices and their attributes. */
#include "context.h"
#include "runtime.h"

_Thread_local int sim_current_device;

static size_t limits[SIM_DEVICES][cudaLimitMallocHeapSize + 1] = {{1 << 10, 1 << 20, 8 << 20},
                                                                  {1 << 10, 1 << 20, 8 << 20}};

cudaError_t cudaGetDeviceCount(int *count) {
    SIM_CALL();
    *count = SIM_DEVICES;
    return cudaSuccess;
}

cudaError_t cudaGetDevice(int *device) {
    SIM_CALL();
    *device = sim_current_device;
    return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
    SIM_CALL();
    SIM_REQUIRE(device >= 0 && device < SIM_DEVICES, cudaErrorInvalidDevice);
    sim_bind_primary(device);
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
    SIM_CALL();
    SIM_REQUIRE(device >= 0 && device < SIM_DEVICES, cudaErrorInvalidDevice);
    const int values[] = {
        [cudaDevAttrMultiProcessorCount] = sim.shape.sm_count,
        [cudaDevAttrComputeCapabilityMajor] = sim.shape.compute_capability / 10,
        [cudaDevAttrMaxSharedMemoryPerMultiprocessor] = sim.shape.shared_per_sm,
        [cudaDevAttrMaxSharedMemoryPerBlockOptin] = sim.shape.shared_per_block_optin,
        [cudaDevAttrReservedSharedMemoryPerBlock] = sim.shape.shared_reserved_per_block,
    };
    SIM_REQUIRE((size_t)attribute < sizeof values / sizeof *values, cudaErrorInvalidValue);
    *value = values[attribute];
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device) {
    SIM_CALL();
    SIM_REQUIRE(device >= 0 && device < SIM_DEVICES, cudaErrorInvalidDevice);
    *properties = (struct cudaDeviceProp){
        .name = "the CPU simulator",
        .totalGlobalMem = sim.shape.memory_bytes,
        .sharedMemPerBlock = SIM_DEFAULT_SHARED,
        .sharedMemPerBlockOptin = sim.shape.shared_per_block_optin,
        .sharedMemPerMultiprocessor = sim.shape.shared_per_sm,
        .reservedSharedMemPerBlock = sim.shape.shared_reserved_per_block,
        .major = sim.shape.compute_capability / 10,
        .minor = sim.shape.compute_capability % 10,
        .warpSize = 32,
        .multiProcessorCount = sim.shape.sm_count,
        .maxThreadsPerBlock = 1024,
        .maxThreadsPerMultiProcessor = sim.shape.threads_per_sm,
        .maxBlocksPerMultiProcessor = sim.shape.blocks_per_sm,
    };
    return cudaSuccess;
}

/* Limits are remembered and not enforced: a kernel's malloc is the host's. */
cudaError_t cudaDeviceSetLimit(enum cudaLimit limit, size_t value) {
    SIM_CALL();
    SIM_REQUIRE(limit <= cudaLimitMallocHeapSize, cudaErrorInvalidValue);
    limits[sim_current_device][limit] = value;
    return cudaSuccess;
}

cudaError_t cudaDeviceGetLimit(size_t *value, enum cudaLimit limit) {
    SIM_CALL();
    SIM_REQUIRE(limit <= cudaLimitMallocHeapSize, cudaErrorInvalidValue);
    *value = limits[sim_current_device][limit];
    return cudaSuccess;
}
