#include "memory.h"

#include "queue.h"

#include <sys/mman.h>
#include <unistd.h>

/* Small allocations come from malloc, where ASan guards them. Large ones are mapped, and end just
 * before addresses that fault. */
enum { ALIGNMENT = 256, LARGE = 1 << 20, GUARD = 64 << 10, GARBAGE_FILE_BYTES = 4 << 20 };

static sim_region *regions;
static size_t charged[SIM_DEVICES];

sim_region *sim_add_region(sim_region region) {
    region.next = regions;
    regions = sim_allocate(sizeof region);
    *regions = region;
    return regions;
}

void sim_remove_region(sim_region *region) {
    SIM_UNLINK(regions, region);
    free(region);
}

sim_region *sim_region_at(const void *pointer) {
    sim_region *each = regions;
    while (each && (uintptr_t)pointer - (uintptr_t)each->start >= each->bytes)
        each = each->next;
    return each;
}

static size_t free_on(int device) {
    return charged[device] < sim.shape.memory_bytes ? sim.shape.memory_bytes - charged[device] : 0;
}

bool sim_charge(int device, size_t bytes) {
    if (bytes > free_on(device))
        return false;
    charged[device] += bytes;
    sim.census.device_bytes += bytes;
    return true;
}

void sim_refund(int device, size_t bytes) {
    charged[device] -= bytes;
    sim.census.device_bytes -= bytes;
}

char *sim_reserve_pages(size_t bytes) {
    char *start = mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

static int open_garbage_file(void) {
    static char garbage[GUARD];
    const int file = memfd_create("garbage", MFD_CLOEXEC);
    memset(garbage, SIM_GARBAGE, sizeof garbage);
    for (size_t at = 0; at < GARBAGE_FILE_BYTES; at += sizeof garbage)
        if (write(file, garbage, sizeof garbage) != sizeof garbage)
            sim_abort("the host cannot make a file in memory");
    return file;
}

void sim_map_garbage(char *start, size_t bytes, int protection) {
    static int file = -1;
    if (file < 0)
        file = open_garbage_file();
    for (size_t at = 0; at < bytes; at += GARBAGE_FILE_BYTES)
        if (mmap(start + at, bytes - at < GARBAGE_FILE_BYTES ? bytes - at : GARBAGE_FILE_BYTES,
                 protection, MAP_PRIVATE | MAP_FIXED | MAP_NORESERVE, file, 0) == MAP_FAILED)
            sim_abort("the host cannot map %zu bytes of device memory", bytes);
}

static size_t lead_in(size_t bytes) {
    return sim_round_up(bytes, GUARD) - sim_round_up(bytes, ALIGNMENT);
}

static char *take_bytes(size_t bytes) {
    if (bytes < LARGE) {
        void *small;
        return posix_memalign(&small, ALIGNMENT, bytes) ? NULL : memset(small, SIM_GARBAGE, bytes);
    }
    char *pages = sim_reserve_pages(sim_round_up(bytes, GUARD) + GUARD);
    if (!pages)
        return NULL;
    sim_map_garbage(pages, sim_round_up(bytes, GUARD), PROT_READ | PROT_WRITE);
    return pages + lead_in(bytes);
}

static cudaError_t allocate(void **pointer, size_t bytes, enum cudaMemoryType type, int device) {
    SIM_REQUIRE(pointer, cudaErrorInvalidValue);
    *pointer = NULL;
    if (bytes == 0)
        return cudaSuccess;
    const size_t cost = type == cudaMemoryTypeHost ? 0 : bytes;
    SIM_REQUIRE(bytes <= SIZE_MAX / 2 && sim_charge(device, cost), cudaErrorMemoryAllocation);
    *pointer = take_bytes(bytes);
    if (!*pointer) {
        sim_refund(device, cost);
        return sim_error(cudaErrorMemoryAllocation);
    }
    sim_add_region((sim_region){.start = *pointer, .bytes = bytes, .type = type, .device = device});
    sim.census.allocations++;
    return cudaSuccess;
}

static void release(void *pointer) {
    sim_region *region = sim_region_at(pointer);
    if (!region)
        sim_abort("device memory at %p was freed twice", pointer);
    if (region->bytes < LARGE)
        free(pointer);
    else
        munmap(region->start - lead_in(region->bytes), sim_round_up(region->bytes, GUARD) + GUARD);
    sim_refund(region->device, region->type == cudaMemoryTypeHost ? 0 : region->bytes);
    sim_remove_region(region);
    sim.census.allocations--;
}

static bool is_allocation(const void *pointer, bool pinned) {
    const sim_region *region = sim_region_at(pointer);
    return region && region->start == pointer && region->origin == FROM_MALLOC &&
           (region->type == cudaMemoryTypeHost) == pinned;
}

static cudaError_t wait_and_release(void *pointer, bool pinned) {
    SIM_LOCK();
    if (!pointer)
        return cudaSuccess;
    SIM_TRY(sim_unsafe_call());
    SIM_REQUIRE(is_allocation(pointer, pinned), cudaErrorInvalidValue);
    if (sim.shape.free_waits)
        sim_wait_for_device(sim_region_at(pointer)->device);
    release(pointer);
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **pointer, size_t bytes) {
    SIM_CALL_OR(cudaErrorMemoryAllocation);
    SIM_TRY(sim_unsafe_call());
    return allocate(pointer, bytes, cudaMemoryTypeDevice, sim_current_device);
}

cudaError_t cudaMallocManaged(void **pointer, size_t bytes, unsigned flags) {
    SIM_CALL_OR(cudaErrorMemoryAllocation);
    SIM_REQUIRE(flags == cudaMemAttachGlobal, cudaErrorInvalidValue);
    SIM_TRY(sim_unsafe_call());
    return allocate(pointer, bytes, cudaMemoryTypeManaged, sim_current_device);
}

cudaError_t cudaHostAlloc(void **pointer, size_t bytes, unsigned flags) {
    SIM_CALL_OR(cudaErrorMemoryAllocation);
    SIM_REQUIRE(flags < 2 * cudaHostAllocWriteCombined, cudaErrorInvalidValue);
    SIM_TRY(sim_unsafe_call());
    return allocate(pointer, bytes, cudaMemoryTypeHost, sim_current_device);
}

cudaError_t cudaMallocHost(void **pointer, size_t bytes) {
    return cudaHostAlloc(pointer, bytes, cudaHostAllocDefault);
}

cudaError_t cudaFree(void *pointer) {
    return wait_and_release(pointer, false);
}

/* The memory exists from the call. A graph keeps what it allocated for as long as it lives. */
cudaError_t cudaMallocAsync(void **pointer, size_t bytes, cudaStream_t stream) {
    SIM_CALL_OR(cudaErrorMemoryAllocation);
    SIM_TRY(sim_open_stream(&stream));
    return allocate(pointer, bytes, cudaMemoryTypeDevice, stream->device);
}

cudaError_t cudaFreeAsync(void *pointer, cudaStream_t stream) {
    SIM_LOCK();
    SIM_TRY(sim_open_stream(&stream));
    SIM_REQUIRE(is_allocation(pointer, false), cudaErrorInvalidValue);
    if (stream->capture)
        sim_release_with_graph(stream->capture, release, pointer);
    else
        sim_submit(stream, (sim_work){.kind = WORK_RELEASE, .call = {release, pointer}});
    return cudaSuccess;
}

cudaError_t cudaFreeHost(void *pointer) {
    return wait_and_release(pointer, true);
}

cudaError_t cudaHostRegister(void *pointer, size_t bytes, unsigned flags) {
    SIM_CALL_OR(cudaErrorMemoryAllocation);
    SIM_TRY(sim_unsafe_call());
    SIM_REQUIRE(flags == cudaHostRegisterMapped, cudaErrorInvalidValue);
    sim_add_region((sim_region){
        .start = pointer, .bytes = bytes, .origin = FROM_HOST, .type = cudaMemoryTypeHost});
    sim.census.allocations++;
    return cudaSuccess;
}

cudaError_t cudaHostUnregister(void *pointer) {
    SIM_LOCK();
    SIM_TRY(sim_unsafe_call());
    sim_region *region = sim_region_at(pointer);
    SIM_REQUIRE(region && region->origin == FROM_HOST, cudaErrorInvalidValue);
    sim_remove_region(region);
    sim.census.allocations--;
    return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *free_bytes, size_t *total_bytes) {
    SIM_CALL();
    *free_bytes = free_on(sim_current_device);
    *total_bytes = sim.shape.memory_bytes;
    return cudaSuccess;
}

cudaError_t cudaHostGetDevicePointer(void **device, void *host, unsigned flags) {
    SIM_CALL();
    const sim_region *region = sim_region_at(host);
    SIM_REQUIRE(flags == 0 && region && region->type == cudaMemoryTypeHost, cudaErrorInvalidValue);
    *device = host;
    return cudaSuccess;
}

cudaError_t cudaPointerGetAttributes(struct cudaPointerAttributes *attributes,
                                     const void *pointer) {
    SIM_CALL();
    const sim_region *region = sim_region_at(pointer);
    const enum cudaMemoryType type = region ? region->type : cudaMemoryTypeUnregistered;
    *attributes = (struct cudaPointerAttributes){
        .type = type,
        .device = region ? region->device : -2,
        .devicePointer = region ? (void *)pointer : NULL,
        .hostPointer = type == cudaMemoryTypeDevice ? NULL : (void *)pointer,
    };
    return cudaSuccess;
}

void *sim_register_symbol(const void *symbol, size_t bytes) {
    SIM_LOCK();
    if (!sim_region_at(symbol))
        sim_add_region((sim_region){.start = (char *)symbol,
                                    .bytes = bytes,
                                    .origin = FROM_SYMBOL,
                                    .type = cudaMemoryTypeDevice});
    return (void *)symbol;
}
