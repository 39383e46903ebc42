/* Copies and fills, which wait exactly as much as CUDA's do. */
#include "memory.h"
#include "queue.h"

static enum cudaMemoryType type_at(const void *pointer) {
    const sim_region *region = sim_region_at(pointer);
    return region ? region->type : cudaMemoryTypeUnregistered;
}

/* Rows lie within one allocation or within adjoining mappings, or else in ordinary host memory. */
static bool is_valid(const char *start, size_t pitch, size_t width, size_t height, bool on_device) {
    const sim_region *region = sim_region_at(start);
    if (!region)
        return start && !on_device;
    size_t span;
    if (__builtin_mul_overflow(pitch, height - 1, &span) ||
        __builtin_add_overflow(span, width, &span))
        return false;
    while (region && !region->locked) { /* each round moves up to the next mapping */
        const char *end = region->start + region->bytes;
        if (span <= (size_t)(end - start))
            return true;
        region = region->origin == FROM_MAP ? sim_region_at(end) : NULL;
    }
    return false;
}

static cudaError_t copy_rows(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                             size_t width, size_t height, enum cudaMemcpyKind kind,
                             cudaStream_t stream, bool async) {
    SIM_TRY(sim_open_stream(&stream));
    if (width == 0 || height == 0)
        return cudaSuccess;
    SIM_REQUIRE(width <= to_pitch && width <= from_pitch, cudaErrorInvalidPitchValue);
    const bool both = kind == cudaMemcpyDeviceToDevice;
    SIM_REQUIRE(
        is_valid(to, to_pitch, width, height, both || kind == cudaMemcpyHostToDevice) &&
            is_valid(from, from_pitch, width, height, both || kind == cudaMemcpyDeviceToHost),
        cudaErrorInvalidValue);
    sim_work copy = {.kind = WORK_COPY, .rows = {to, from, to_pitch, from_pitch, width, height, 0}};
    const bool staged = !stream->capture && type_at(from) == cudaMemoryTypeUnregistered;
    if (staged) { /* Pageable memory is read now, though it may reach the device much later. */
        copy.rows.from = copy.owned = sim_resize(NULL, width * height);
        copy.rows.from_pitch = width;
        for (size_t row = 0; row < height; row++)
            memcpy((char *)copy.owned + row * width, (const char *)from + row * from_pitch, width);
    }
    const bool to_device = type_at(to) == cudaMemoryTypeDevice;
    const bool waits = async ? !stream->capture && type_at(to) == cudaMemoryTypeUnregistered
                             : !to_device || (!staged && type_at(from) != cudaMemoryTypeDevice);
    const sim_work_id before =
        staged && !async ? sim_submit(stream, (sim_work){.kind = WORK_MARK}) : 0;
    const sim_work_id id = sim_submit(stream, copy);
    sim.totals.copies++;
    if (waits || before)
        sim_wait(waits ? id : before);
    return cudaSuccess;
}

cudaError_t cudaMemcpy(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind) {
    SIM_CALL();
    return copy_rows(to, bytes, from, bytes, bytes, 1, kind, 0, false);
}

cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind,
                            cudaStream_t stream) {
    SIM_CALL();
    return copy_rows(to, bytes, from, bytes, bytes, 1, kind, stream, true);
}

cudaError_t cudaMemcpy2D(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                         size_t width, size_t height, enum cudaMemcpyKind kind) {
    SIM_CALL();
    return copy_rows(to, to_pitch, from, from_pitch, width, height, kind, 0, false);
}

cudaError_t cudaMemcpy2DAsync(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                              size_t width, size_t height, enum cudaMemcpyKind kind,
                              cudaStream_t stream) {
    SIM_CALL();
    return copy_rows(to, to_pitch, from, from_pitch, width, height, kind, stream, true);
}

static cudaError_t fill_rows(void *to, size_t pitch, int byte, size_t width, size_t height,
                             cudaStream_t stream, bool async) {
    SIM_TRY(sim_open_stream(&stream));
    if (width == 0 || height == 0)
        return cudaSuccess;
    SIM_REQUIRE(width <= pitch && is_valid(to, pitch, width, height, true), cudaErrorInvalidValue);
    const sim_work_id id = sim_submit(
        stream, (sim_work){.kind = WORK_FILL, .rows = {to, NULL, pitch, 0, width, height, byte}});
    if (!async && type_at(to) != cudaMemoryTypeDevice)
        sim_wait(id);
    return cudaSuccess;
}

cudaError_t cudaMemset(void *to, int byte, size_t bytes) {
    SIM_CALL();
    return fill_rows(to, bytes, byte, bytes, 1, 0, false);
}

cudaError_t cudaMemsetAsync(void *to, int byte, size_t bytes, cudaStream_t stream) {
    SIM_CALL();
    return fill_rows(to, bytes, byte, bytes, 1, stream, true);
}

cudaError_t cudaMemset2D(void *to, size_t pitch, int byte, size_t width, size_t height) {
    SIM_CALL();
    return fill_rows(to, pitch, byte, width, height, 0, false);
}

cudaError_t cudaMemset2DAsync(void *to, size_t pitch, int byte, size_t width, size_t height,
                              cudaStream_t stream) {
    SIM_CALL();
    return fill_rows(to, pitch, byte, width, height, stream, true);
}
