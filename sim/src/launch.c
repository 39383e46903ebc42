/* Kernels: their attributes, occupancy and launch. A kernel's handle is its address. */
#include "queue.h"

enum {
    MOST_THREADS = 1024,
    MOST_PARAMETER_BYTES = 32764,
    SHARED_STEP = 128,
    ARGUMENT_ALIGNMENT = 256
};

typedef struct kernel_facts {
    struct kernel_facts *next;
    const void *kernel;
    const sim_signature *signature;
    size_t static_shared;
    struct {
        bool opted_in;
        int dynamic_shared;
    } on[SIM_DEVICES];
} kernel_facts;

static kernel_facts *kernels;

static kernel_facts *facts_of(const void *kernel) {
    for (kernel_facts *each = kernels; each; each = each->next)
        if (each->kernel == kernel)
            return each;
    kernel_facts *fresh = sim_allocate(sizeof *fresh);
    *fresh = (kernel_facts){.next = kernels, .kernel = kernel};
    return kernels = fresh;
}

static const sim_signature *signature_of(const void *kernel) {
    if (!facts_of(kernel)->signature)
        sim_abort("the parameters of the kernel at %p are unknown: pass it uncast to some CUDA "
                  "call first, or write sim_kernel(kernel) for (const void *)kernel",
                  kernel);
    return facts_of(kernel)->signature;
}

const void *sim_register_kernel(const void *kernel, const sim_signature *signature) {
    SIM_LOCK();
    facts_of(kernel)->signature = signature;
    return kernel;
}

void sim_set_static_shared(const void *kernel, size_t bytes) {
    SIM_LOCK();
    facts_of(kernel)->static_shared = bytes;
}

void sim_reset_kernels(void) {
    for (kernel_facts *each = kernels; each; each = each->next)
        memset(each->on, 0, sizeof each->on);
}

static size_t most_dynamic_shared(const kernel_facts *facts) {
    return facts->on[sim_current_device].opted_in
               ? (size_t)facts->on[sim_current_device].dynamic_shared
               : SIM_DEFAULT_SHARED - facts->static_shared;
}

static int shared_footprint(const kernel_facts *facts, size_t dynamic_shared) {
    return (int)sim_round_up(
        facts->static_shared + dynamic_shared + sim.shape.shared_reserved_per_block, SHARED_STEP);
}

static int blocks_per_sm(const kernel_facts *facts, size_t threads, size_t dynamic_shared) {
    if (threads > MOST_THREADS || dynamic_shared > most_dynamic_shared(facts))
        return 0;
    const int footprint = shared_footprint(facts, dynamic_shared);
    int blocks = sim.shape.threads_per_sm / (int)sim_round_up(threads, 32);
    if (footprint && sim.shape.shared_per_sm / footprint < blocks)
        blocks = sim.shape.shared_per_sm / footprint;
    return blocks < sim.shape.blocks_per_sm ? blocks : sim.shape.blocks_per_sm;
}

/* Where parameter `index` starts; for one past the last, where they end. */
static size_t parameter_offset(const sim_signature *signature, size_t index) {
    size_t offset = 0;
    for (size_t i = 0; i < index; i++)
        offset = sim_round_up(offset, signature->parameters[i].alignment) +
                 signature->parameters[i].bytes;
    return index < signature->count ? sim_round_up(offset, signature->parameters[index].alignment)
                                    : offset;
}

cudaError_t cudaGetKernel(cudaKernel_t *handle, const void *kernel) {
    SIM_CALL();
    SIM_REQUIRE(kernel, cudaErrorInvalidDeviceFunction);
    *handle = (cudaKernel_t)kernel;
    return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attributes, const void *kernel) {
    SIM_CALL();
    SIM_REQUIRE(kernel, cudaErrorInvalidDeviceFunction);
    *attributes = (struct cudaFuncAttributes){
        .sharedSizeBytes = facts_of(kernel)->static_shared,
        .maxThreadsPerBlock = MOST_THREADS,
        .numRegs = 32,
        .maxDynamicSharedSizeBytes = (int)most_dynamic_shared(facts_of(kernel)),
    };
    return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void *kernel, enum cudaFuncAttribute attribute, int value) {
    SIM_CALL();
    SIM_REQUIRE(kernel, cudaErrorInvalidDeviceFunction);
    SIM_REQUIRE(attribute == cudaFuncAttributeMaxDynamicSharedMemorySize, cudaErrorInvalidValue);
    kernel_facts *facts = facts_of(kernel);
    SIM_REQUIRE(value >= 0 &&
                    value + facts->static_shared <= (size_t)sim.shape.shared_per_block_optin,
                cudaErrorInvalidValue);
    facts->on[sim_current_device].opted_in = true;
    facts->on[sim_current_device].dynamic_shared = value;
    return cudaSuccess;
}

cudaError_t cudaFuncGetParamInfo(const void *kernel, size_t index, size_t *offset, size_t *bytes) {
    SIM_CALL();
    SIM_REQUIRE(kernel, cudaErrorInvalidDeviceFunction);
    const sim_signature *signature = signature_of(kernel);
    SIM_REQUIRE(index < signature->count, cudaErrorInvalidValue);
    *offset = parameter_offset(signature, index);
    if (bytes)
        *bytes = signature->parameters[index].bytes;
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *blocks, const void *kernel,
                                                          int threads, size_t shared_bytes) {
    SIM_CALL();
    SIM_REQUIRE(kernel, cudaErrorInvalidDeviceFunction);
    SIM_REQUIRE(threads > 0, cudaErrorInvalidValue);
    *blocks = blocks_per_sm(facts_of(kernel), threads, shared_bytes);
    return cudaSuccess;
}

/* One allocation: the addresses of the copies, then the copies. Release with free. */
static void **copy_arguments(const sim_signature *signature, void **arguments) {
    void **copies = sim_allocate(signature->count * sizeof *copies + ARGUMENT_ALIGNMENT +
                                 parameter_offset(signature, signature->count));
    char *values = (char *)sim_round_up((uintptr_t)(copies + signature->count), ARGUMENT_ALIGNMENT);
    for (size_t i = 0; i < signature->count; i++)
        copies[i] = memcpy(values + parameter_offset(signature, i), arguments[i],
                           signature->parameters[i].bytes);
    return copies;
}

static bool fits(dim3 shape, unsigned x, unsigned y, unsigned z) {
    return shape.x - 1 < x && shape.y - 1 < y && shape.z - 1 < z;
}

static cudaError_t launch(const void *kernel, dim3 grid, dim3 block, void **arguments,
                          size_t shared_bytes, cudaStream_t stream, bool cooperative,
                          bool clustered, bool programmatic) {
    SIM_REQUIRE(kernel, cudaErrorInvalidDeviceFunction);
    SIM_TRY(sim_open_stream(&stream));
    SIM_REQUIRE(stream->device == sim_current_device, cudaErrorInvalidResourceHandle);
    const kernel_facts *facts = facts_of(kernel);
    const sim_signature *signature = signature_of(kernel);
    const unsigned threads = block.x * block.y * block.z;
    SIM_REQUIRE(fits(grid, INT_MAX, 65535, 65535) && fits(block, 1024, 1024, 64) &&
                    threads <= MOST_THREADS,
                cudaErrorInvalidConfiguration);
    SIM_REQUIRE(shared_bytes <= most_dynamic_shared(facts) && (arguments || !signature->count) &&
                    parameter_offset(signature, signature->count) <= MOST_PARAMETER_BYTES,
                cudaErrorInvalidValue);
    const uint64_t resident =
        (uint64_t)blocks_per_sm(facts, threads, shared_bytes) * sim.shape.sm_count;
    SIM_REQUIRE(resident > 0, cudaErrorLaunchOutOfResources);
    SIM_REQUIRE(!cooperative || (uint64_t)grid.x * grid.y * grid.z <= resident,
                cudaErrorCooperativeLaunchTooLarge);
    stream->had_cooperative_launch |= cooperative;
    void **copies = copy_arguments(signature, arguments);
    const sim_launch what = {kernel,
                             signature,
                             copies,
                             grid,
                             block,
                             shared_bytes,
                             shared_footprint(facts, shared_bytes),
                             stream->device,
                             stream->had_cooperative_launch,
                             clustered,
                             ++sim.grids,
                             programmatic,
                             0};
    sim_submit(stream, (sim_work){.kind = WORK_KERNEL, .launch = what, .owned = copies});
    return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                             size_t shared_bytes, cudaStream_t stream) {
    SIM_CALL();
    return launch(kernel, grid, block, arguments, shared_bytes, stream, false, false, false);
}

cudaError_t cudaLaunchCooperativeKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
    SIM_CALL();
    return launch(kernel, grid, block, arguments, shared_bytes, stream, true, false, false);
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *kernel,
                                void **arguments) {
    SIM_CALL();
    bool cooperative = false, clustered = false; /* clusters are noted, but not scheduled as one */
    bool programmatic = false;                   /* under capture it is a full dependency */
    for (unsigned i = 0; i < config->numAttrs; i++) {
        programmatic |= config->attrs[i].id == cudaLaunchAttributeProgrammaticStreamSerialization &&
                        config->attrs[i].val.programmaticStreamSerializationAllowed;
        clustered |= config->attrs[i].id == cudaLaunchAttributeClusterDimension;
        cooperative |= config->attrs[i].id == cudaLaunchAttributeCooperative &&
                       config->attrs[i].val.cooperative;
    }
    return launch(kernel, config->gridDim, config->blockDim, arguments, config->dynamicSmemBytes,
                  config->stream, cooperative, clustered, programmatic);
}
