/* Copies and fills, which wait exactly as much as CUDA's do. */
#include "memory.h"
#include "queue.h"

static enum cudaMemoryType type_at(const void *pointer) {
    const sim_region *region = sim_region_at(pointer);
    return region ? region->type : cudaMemoryTypeUnregistered;
}

/* A range lies within one allocation or within adjoining mappings, or else in ordinary
 * host memory. */
static bool is_valid(const char *start, size_t bytes, bool on_device) {
    const sim_region *region = sim_region_at(start);
    if (!region)
        return start && !on_device;
    while (region && !region->locked) { /* each round moves up to the next mapping */
        const char *end = region->start + region->bytes;
        if (bytes <= (size_t)(end - start))
            return true;
        region = region->origin == FROM_MAP ? sim_region_at(end) : NULL;
    }
    return false;
}

static cudaError_t copy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                        cudaStream_t stream, bool async) {
    SIM_TRY(sim_open_stream(&stream));
    if (bytes == 0)
        return cudaSuccess;
    const bool both = kind == cudaMemcpyDeviceToDevice;
    SIM_REQUIRE(is_valid(to, bytes, both || kind == cudaMemcpyHostToDevice) &&
                    is_valid(from, bytes, both || kind == cudaMemcpyDeviceToHost),
                cudaErrorInvalidValue);
    sim_work work = {.kind = WORK_COPY, .range = {to, from, bytes, 0}};
    const bool staged = !stream->capture && type_at(from) == cudaMemoryTypeUnregistered;
    if (staged) /* Pageable memory is read now, though it may reach the device much later. */
        work.range.from = work.owned = memcpy(sim_resize(NULL, bytes), from, bytes);
    const bool to_device = type_at(to) == cudaMemoryTypeDevice;
    const bool waits = async ? !stream->capture && type_at(to) == cudaMemoryTypeUnregistered
                             : !to_device || (!staged && type_at(from) != cudaMemoryTypeDevice);
    const sim_work_id before =
        staged && !async ? sim_submit(stream, (sim_work){.kind = WORK_MARK}) : 0;
    const sim_work_id id = sim_submit(stream, work);
    if (waits || before)
        sim_wait(waits ? id : before);
    return cudaSuccess;
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
    SIM_CALL();
    return copy(to, from, bytes, kind, 0, false);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    SIM_CALL();
    return copy(to, from, bytes, kind, stream, true);
}

static cudaError_t fill(void *to, int byte, size_t bytes, cudaStream_t stream, bool async) {
    SIM_TRY(sim_open_stream(&stream));
    if (bytes == 0)
        return cudaSuccess;
    SIM_REQUIRE(is_valid(to, bytes, true), cudaErrorInvalidValue);
    const sim_work_id id =
        sim_submit(stream, (sim_work){.kind = WORK_FILL, .range = {to, NULL, bytes, byte}});
    if (!async && type_at(to) != cudaMemoryTypeDevice)
        sim_wait(id);
    return cudaSuccess;
}

cudaError_t cudaMemset(void *to, int byte, size_t bytes) {
    SIM_CALL();
    return fill(to, byte, bytes, 0, false);
}

cudaError_t cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t stream) {
    SIM_CALL();
    return fill(to, byte, bytes, stream, true);
}
