#include "occupancy.h"

#if WM_HAS_TOOLKIT
#include <cuda_occupancy.h>
#endif

/* From the technical specifications in NVIDIA's Programming Guide, and the cards' data sheets. */
static const gpu_model models[] = {{70, 2048, 96, 80, "V100"},
                                   {75, 1024, 64, 40, "T4"},
                                   {80, 2048, 164, 108, "A100"},
                                   {86, 1536, 100, 82, "RTX 3090"},
                                   {87, 1536, 164, 16, "Jetson AGX Orin"},
                                   {88, 1536, 100, 0, NULL},
                                   {89, 1536, 100, 128, "RTX 4090"},
                                   {90, 2048, 228, 132, "H100 SXM"},
                                   {100, 2048, 228, 148, "B200"},
                                   {101, 1536, 228, 0, NULL},
                                   {103, 2048, 228, 0, NULL},
                                   {110, 1536, 228, 0, NULL},
                                   {120, 1536, 100, 170, "RTX 5090"},
                                   {121, 1536, 100, 48, "GB10"}};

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

const char *next_step_text(const occupancy *residency) {
    const occupancy_step *next = &residency->next;
    if (!next->blocks_per_sm)
        return NULL;
    const char *registers = text("%s fewer", counted(next->fewer_registers, "register"));
    const char *shared = text("%u B less shared memory", next->fewer_shared_bytes);
    const char *change = next->block != residency->block
                             ? text("a block of %u threads", next->block)
                         : !next->fewer_shared_bytes ? registers
                         : !next->fewer_registers    ? shared
                                                     : text("%s with %s", registers, shared);
    return text("%s gives %s an SM (%.0f%%)", change, counted(next->blocks_per_sm, "block"),
                next->percent);
}

#if WM_HAS_TOOLKIT
static occupancy calculate(const gpu_model *device, const launch_needs *needs) {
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
    if (needs->breaks_bounds) {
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
static occupancy calculate(const gpu_model *device, const launch_needs *needs) {
    (void)device;
    return (occupancy){.block = needs->block};
}
#endif

/* The largest value of the member `*amount` of `needs`, up to its own, that lets `blocks` fit. They
 * must fit when it is 0. */
static unsigned most_that_fits(const gpu_model *device, launch_needs *needs, unsigned *amount,
                               unsigned blocks) {
    unsigned fits = 0, too_much = *amount + 1;
    while (too_much - fits > 1) {
        *amount = fits + (too_much - fits) / 2;
        *(calculate(device, needs).blocks_per_sm >= blocks ? &fits : &too_much) = *amount;
    }
    return *amount = fits;
}

static occupancy_step step_by_saving(const gpu_model *device, const launch_needs *needs,
                                     unsigned blocks) {
    const unsigned shared = MIN((uint64_t)needs->static_shared + needs->dynamic_shared, INT32_MAX);
    launch_needs less = *needs;
    less.registers = less.static_shared = less.dynamic_shared = 0;
    if (calculate(device, &less).blocks_per_sm < blocks)
        return (occupancy_step){0};
    less.registers = MIN(needs->registers, INT32_MAX);
    const unsigned registers = most_that_fits(device, &less, &less.registers, blocks);
    less.dynamic_shared = shared;
    const unsigned bytes = most_that_fits(device, &less, &less.dynamic_shared, blocks);
    const occupancy then = calculate(device, &less);
    return (occupancy_step){then.blocks_per_sm, then.percent, needs->block,
                            needs->registers - registers, shared - bytes};
}

/* Of the sizes in whole warps that do best, the nearest; if that is better than `percent`. */
static occupancy_step step_by_block(const gpu_model *device, const launch_needs *needs,
                                    double percent) {
    occupancy_step best = {.percent = percent, .block = needs->block};
    launch_needs other = *needs;
    for (other.block = 32; other.block <= MIN(needs->largest_block, 1024); other.block += 32) {
        const occupancy then = calculate(device, &other);
        const bool is_nearer =
            ABS((int)(other.block - needs->block)) < ABS((int)(best.block - needs->block));
        if (then.percent > best.percent || (then.percent == best.percent && is_nearer))
            best = (occupancy_step){then.blocks_per_sm, then.percent, other.block, 0, 0};
    }
    return best;
}

occupancy occupancy_of(const gpu_model *device, const launch_needs *needs) {
    occupancy residency = calculate(device, needs);
    if (!residency.known || residency.percent >= 100)
        return residency;
    residency.next = step_by_saving(device, needs, residency.blocks_per_sm + 1);
    if (!residency.next.blocks_per_sm)
        residency.next = step_by_block(device, needs, residency.percent);
    return residency;
}
