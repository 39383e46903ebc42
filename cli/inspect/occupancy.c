#include "occupancy.h"

#if WM_HAS_TOOLKIT
#include <cuda_occupancy.h>
#endif

/* From the technical specifications in NVIDIA's Programming Guide, and the cards' data sheets. */
static const gpu_model models[] = {
    {75, 1024, 64, 40, "T4"},          {80, 2048, 164, 108, "A100"},
    {86, 1536, 100, 82, "RTX 3090"},   {87, 1536, 164, 16, "Jetson AGX Orin"},
    {88, 1536, 100, 0, NULL},          {89, 1536, 100, 128, "RTX 4090"},
    {90, 2048, 228, 132, "H100 SXM"},  {100, 2048, 228, 148, "B200"},
    {103, 2048, 228, 0, NULL},         {110, 1536, 228, 0, NULL},
    {120, 1536, 100, 170, "RTX 5090"}, {121, 1536, 100, 48, "GB10"}};

gpu_model gpu_model_of(unsigned sm, unsigned sms) {
    gpu_model device = {.sm = sm};
    for (size_t i = 0; i < G_N_ELEMENTS(models); i++)
        if (models[i].sm == sm)
            device = models[i];
    if (sms && sms != device.sms) {
        device.sms = sms;
        device.name = NULL;
    }
    return device;
}

uint64_t local_reservation(const gpu_model *device, uint32_t local_bytes) {
    return (uint64_t)local_bytes * device->threads_per_sm * device->sms;
}

const char *limiters_text(const occupancy *residency) {
    return text_take(g_strjoinv(" and ", (char **)residency->limited_by));
}

#if WM_HAS_TOOLKIT
occupancy occupancy_of(const gpu_model *device, const launch_needs *needs) {
    const size_t shared = device->shared_kib * 1024UL, reserved = device->sm >= 80 ? 1024 : 0;
    const cudaOccDeviceProp properties = {.computeMajor = device->sm / 10,
                                          .computeMinor = device->sm % 10,
                                          .maxThreadsPerBlock = 1024,
                                          .maxThreadsPerMultiprocessor = device->threads_per_sm,
                                          .regsPerBlock = 65536,
                                          .regsPerMultiprocessor = 65536,
                                          .warpSize = 32,
                                          .sharedMemPerBlock = 48 * 1024UL,
                                          .sharedMemPerMultiprocessor = shared,
                                          .numSms = 1,
                                          .sharedMemPerBlockOptin = shared - reserved,
                                          .reservedSharedMemPerBlock = reserved};
    const cudaOccFuncAttributes attributes = {.maxThreadsPerBlock = 1024,
                                              .numRegs = MIN(needs->registers, 1024),
                                              .sharedSizeBytes = needs->static_shared,
                                              .shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN,
                                              .maxDynamicSharedSizeBytes = needs->dynamic_shared,
                                              .numBlockBarriers = needs->barriers};
    /* Left zero, this would ask for the smallest carve-out. */
    const cudaOccDeviceState state = {.carveoutConfig = SHAREDMEM_CARVEOUT_DEFAULT};
    occupancy residency = {.block = needs->block};
    cudaOccResult result;
    if (!device->threads_per_sm || cudaOccMaxActiveBlocksPerMultiprocessor(
                                       &result, &properties, &attributes, &state, needs->block,
                                       needs->dynamic_shared) != CUDA_OCC_SUCCESS)
        return residency;
    residency.known = true;
    if (needs->max_block && needs->block > needs->max_block) {
        residency.limited_by[0] = "launch bounds";
        return residency;
    }
    residency.blocks_per_sm = result.activeBlocksPerMultiprocessor;
    const unsigned whole_warps = (needs->block + 31) / 32 * 32;
    residency.percent = 100.0 * residency.blocks_per_sm * whole_warps / device->threads_per_sm;
    /* In the order of the bits of cudaOccLimitingFactor. */
    static const char *const limiters[LIMITER_KINDS] = {"warps",  "registers", "shared memory",
                                                        "blocks", "barriers",  "virtual resources"};
    for (unsigned bit = 0, count = 0; bit < LIMITER_KINDS; bit++)
        if (result.limitingFactors >> bit & 1)
            residency.limited_by[count++] = limiters[bit];
    return residency;
}
#else
occupancy occupancy_of(const gpu_model *device, const launch_needs *needs) {
    (void)device;
    return (occupancy){.block = needs->block};
}
#endif
