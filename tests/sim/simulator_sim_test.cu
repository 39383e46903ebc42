/* The simulator finds the faults that it is there to find, and a seed replays them. */
#include "../support/test.h"

#include <cudaTypedefs.h>
#include <workmem/detail/common/primitives.cuh>

#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Runs `fault` in a child process, which must die and print `message`. */
static void assert_dies(void (*fault)(void), const char *message) {
    int ends[2], status;
    assert_int_equal(pipe(ends), 0);
    const pid_t child = fork();
    if (child == 0) {
        const rlimit no_core = {0, 0};
        setrlimit(RLIMIT_CORE, &no_core);
        dup2(ends[1], STDERR_FILENO);
        fault();
        cudaDeviceSynchronize();
        _exit(0);
    }
    close(ends[1]);
    static char text[1 << 16];
    FILE *errors = fdopen(ends[0], "r");
    text[fread(text, 1, sizeof text - 1, errors)] = '\0';
    fclose(errors);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status));
    assert_contains(text, message);
    snprintf(text + sizeof text - 64, 64, "Replay with: WM_SEED=%u ", test_seed());
    assert_contains(text, text + sizeof text - 64);
}

static __global__ void count_racily(wmi_u32 *count) {
    wmi_store(count, wmi_load(count) + 1);
}

static unsigned racy_count(unsigned seed, unsigned blocks, unsigned threads) {
    sim_reset(seed);
    wmi_u32 *count = DEVICE_ARRAY(wmi_u32, 1);
    LAUNCH(count_racily, blocks, threads, count);
    return *HOST_COPY(wmi_u32, count, 1);
}

static void planted_race_is_found_and_replayed(void) {
    unsigned within_warp = 0, across_blocks = 0, differing = 0;
    for (unsigned seed = 1; seed <= 40; seed++) {
        within_warp += racy_count(seed, 1, 2) == 1;
        across_blocks += racy_count(seed, 2, 1) == 1;
        const unsigned count = racy_count(seed, 8, 64);
        assert_int_equal(racy_count(seed, 8, 64), count);
        differing += racy_count(seed + 1, 8, 64) != count;
    }
    assert_in_range(within_warp, 1, 39);
    assert_in_range(across_blocks, 1, 39);
    assert_in_range(differing, 20, 40);
}

struct sightings {
    unsigned whole, split, moved, sm_numbers, clock;
};

static __global__ void look_around(sightings *seen) {
    const unsigned sm = wmi_sm_hint();
    atomicAdd(__activemask() == ~0U ? &seen->whole : &seen->split, 1);
    atomicOr(&seen->sm_numbers, 1U << sm);
    for (int i = 0; i < 20; i++)
        atomicAdd(&seen->clock, 1);
    atomicAdd(&seen->moved, wmi_sm_hint() != sm);
}

static void warps_split_and_blocks_move(void) {
    sightings *seen = DEVICE_ARRAY(sightings, 1);
    for (int i = 0; i < 30; i++)
        LAUNCH(look_around, 4, 64, seen);
    const sightings total = *HOST_COPY(sightings, seen, 1);
    assert_true(total.split > 0 && total.whole > total.split);
    assert_true(total.moved > 0);
    assert_int_equal(total.sm_numbers, 0x63);

    sim_device_shape()->whole_warps = true;
    for (int i = 0; i < 30; i++)
        LAUNCH(look_around, 4, 64, seen);
    assert_int_equal(HOST_COPY(sightings, seen, 1)->split, total.split);
}

static __global__ void count_resident(int *now_and_most) {
    if (threadIdx.x == 0)
        atomicMax(&now_and_most[1], atomicAdd(&now_and_most[0], 1) + 1);
    for (int i = 0; i < 50; i++)
        __nanosleep(1);
    if (threadIdx.x == 0)
        atomicSub(&now_and_most[0], 1);
}

static int most_resident(size_t shared_bytes) {
    int *counts = DEVICE_ARRAY(int, 2);
    LAUNCH_ON(count_resident, 200, 1, shared_bytes, 0, counts);
    return HOST_COPY(int, counts, 2)[1];
}

static void residency_follows_occupancy_or_the_shape(void) {
    int per_sm;
    sim_set_static_shared((const void *)count_resident, 8 << 10);
    assert_int_equal(launch_kernel(count_resident, 1, 1, 41 << 10, 0, nullptr),
                     cudaErrorInvalidValue);
    assert_cuda(cudaFuncSetAttribute(count_resident, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                     105 << 10));
    assert_cuda(
        cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_sm, count_resident, 1, 105 << 10));
    assert_int_equal(per_sm, 2);
    assert_int_equal(most_resident(105 << 10), 8);
    sim_device_shape()->resident_blocks = 3;
    assert_int_equal(most_resident(0), 3);
}

static __global__ void miss_the_barrier(void) {
    if (threadIdx.x == 3)
        __syncwarp();
    __syncthreads();
}

static __global__ void leave_self_out(void) {
    __syncwarp(1);
}

static __global__ void wait_for_all_blocks(wmi_u32 *arrived) {
    atomicAdd(arrived, 1);
    while (wmi_load(arrived) < gridDim.x) /* ends only if all blocks are resident at once */
        continue;
}

static void hangs_are_reported_with_the_seed(void) {
    assert_dies([] { LAUNCH(miss_the_barrier, 1, 32); }, "deadlock");
    assert_dies([] { LAUNCH(leave_self_out, 1, 2); }, "mask 00000001, which leaves it out");
    sim_device_shape()->spin_limit = 1000000;
    LAUNCH(wait_for_all_blocks, 128, 1, DEVICE_ARRAY(wmi_u32, 1));
    assert_cuda(cudaDeviceSynchronize());
    assert_dies([] { LAUNCH(wait_for_all_blocks, 129, 1, DEVICE_ARRAY(wmi_u32, 1)); },
                "endless spinning");
}

static __global__ void set(int *word, int value) {
    *word = value;
}

static void unordered_streams_run_in_either_order(void) {
    cudaStream_t streams[2];
    cudaEvent_t event;
    int *word, last[2] = {0, 0};
    assert_cuda(cudaMallocHost(&word, sizeof *word));
    assert_cuda(cudaEventCreate(&event));
    for (cudaStream_t &stream : streams)
        assert_cuda(cudaStreamCreate(&stream));
    for (int round = 0; round < 60; round++) {
        const bool ordered = round % 2;
        *word = -1;
        LAUNCH_ON(set, 1, 1, 0, streams[0], word, 0);
        assert_cuda(cudaEventRecord(event, streams[0]));
        if (ordered)
            assert_cuda(cudaStreamWaitEvent(streams[1], event));
        LAUNCH_ON(set, 1, 1, 0, streams[1], word, 1);
        assert_int_equal(*word, -1);
        assert_cuda(cudaStreamSynchronize(0));
        assert_in_range(*word, ordered, 1);
        last[*word] += !ordered;
    }
    assert_true(last[0] > 0 && last[1] > 0);
    for (cudaStream_t stream : streams)
        assert_cuda(cudaStreamDestroy(stream));
    assert_cuda(cudaEventDestroy(event));
    assert_cuda(cudaFreeHost(word));
}

static __global__ void count_blocks(int *count) {
    __shared__ int threads;
    threads = 0;
    __syncthreads();
    atomicAdd(&threads, 1);
    __syncthreads();
    if (threadIdx.x == 0 && threads == (int)blockDim.x)
        atomicAdd(count, 1);
}

static void *launch_and_wait(void *count) {
    for (int i = 0; i < 20; i++) {
        launch_kernel(count_blocks, 5, 64, 0, cudaStreamPerThread, (int *)count);
        cudaStreamSynchronize(cudaStreamPerThread);
    }
    return NULL;
}

static void host_threads_share_the_device(void) {
    int *count = DEVICE_ARRAY(int, 1);
    pthread_t threads[4];
    for (pthread_t &thread : threads)
        assert_int_equal(pthread_create(&thread, NULL, launch_and_wait, count), 0);
    for (pthread_t thread : threads)
        assert_int_equal(pthread_join(thread, NULL), 0);
    assert_int_equal(*HOST_COPY(int, count, 1), 4 * 20 * 5);
}

static void memory_is_limited_counted_and_dirty(void) {
    const sim_census before = sim_take_census();
    char *small, *large, *more, byte;
    sim_device_shape()->memory_bytes = 1 << 30;
    assert_cuda(cudaMalloc(&small, 100));
    assert_cuda(cudaMalloc(&large, 1000 << 20));
    assert_int_equal(cudaMalloc(&more, 24 << 20), cudaErrorMemoryAllocation);
    assert_int_equal(sim_take_census().allocations, before.allocations + 2);
    assert_cuda(cudaMemcpy(&byte, large + (999 << 20), 1, cudaMemcpyDeviceToHost));
    assert_int_not_equal(byte, 0);
    assert_int_equal(cudaMemset(small + 1, 0, 100), cudaErrorInvalidValue);
    assert_int_equal(cudaFree(small + 1), cudaErrorInvalidValue);

    sim_fail_call(2);
    assert_cuda(cudaMemset(small, 0, 100));
    assert_cuda(cudaFree(small));
    assert_null(sim_failed_call());
    assert_int_equal(cudaMalloc(&more, 1), cudaErrorMemoryAllocation);
    assert_string_equal(sim_failed_call(), "cudaMalloc");
    assert_cuda(cudaFree(large));
    const sim_census after = sim_take_census();
    assert_memory_equal(&before, &after, sizeof before);
}

static void *driver_call(const char *name) {
    void *call;
    assert_cuda(cudaGetDriverEntryPointByVersion(name, &call, 12050, cudaEnableDefault));
    return call;
}
#define DRIVER(name) ((PFN_##name##_v10020)driver_call(#name))

static void only_mapped_addresses_work(void) {
    static CUdeviceptr start;
    static const size_t step = 2 << 20;
    const CUmemAllocationProp kind = {CU_MEM_ALLOCATION_TYPE_PINNED,
                                      {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
    const CUmemAccessDesc access = {kind.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    const sim_census before = sim_take_census();
    CUmemGenericAllocationHandle handle;
    assert_int_equal(DRIVER(cuMemAddressReserve)(&start, 4 * step, 0, 0, 0), CUDA_SUCCESS);
    assert_int_equal(DRIVER(cuMemCreate)(&handle, step, &kind, 0), CUDA_SUCCESS);
    assert_int_equal(DRIVER(cuMemMap)(start, step, 0, handle, 0), CUDA_SUCCESS);
    assert_int_equal(DRIVER(cuMemRelease)(handle), CUDA_SUCCESS);
    assert_int_equal(cudaMemset((void *)start, 0, 4), cudaErrorInvalidValue);
    assert_int_equal(DRIVER(cuMemSetAccess)(start, step, &access, 1), CUDA_SUCCESS);
    LAUNCH(set, 1, 1, (int *)(start + step) - 1, 7);
    assert_int_equal(*HOST_COPY(int, (int *)(start + step) - 1, 1), 7);
    assert_dies([] { LAUNCH(set, 1, 1, (int *)(start + step), 7); }, "only_mapped_addresses_work");
    assert_int_equal(DRIVER(cuMemAddressFree)(start, 4 * step), CUDA_ERROR_INVALID_VALUE);
    assert_int_equal(DRIVER(cuMemUnmap)(start, step), CUDA_SUCCESS);
    assert_int_equal(DRIVER(cuMemAddressFree)(start, 4 * step), CUDA_SUCCESS);
    const sim_census after = sim_take_census();
    assert_memory_equal(&before, &after, sizeof before);
    sim_device_shape()->virtual_memory = false;
    assert_int_equal(DRIVER(cuMemCreate)(&handle, step, &kind, 0), CUDA_ERROR_NOT_SUPPORTED);
}

#ifdef __SANITIZE_ADDRESS__
static __global__ void overrun_after_a_switch(int index, bool local) {
    volatile int own[4] = {0};
    DYNAMIC_SHARED(int, shared);
    __syncthreads();
    volatile int *volatile array = local ? own : shared;
    array[index] = 1;
}
#endif

static void asan_sees_into_kernels(void) {
#ifdef __SANITIZE_ADDRESS__
    assert_dies([] { LAUNCH_ON(overrun_after_a_switch, 1, 64, 16, 0, 4, true); },
                "stack-buffer-overflow");
    assert_dies([] { LAUNCH_ON(overrun_after_a_switch, 1, 64, 16, 0, 4, false); },
                "heap-buffer-overflow");
#else
    test_skip("this build has no sanitizer");
#endif
}

TEST_MAIN(TEST_ONCE(planted_race_is_found_and_replayed), TEST(warps_split_and_blocks_move),
          TEST(residency_follows_occupancy_or_the_shape), TEST(hangs_are_reported_with_the_seed),
          TEST(unordered_streams_run_in_either_order), TEST(host_threads_share_the_device),
          TEST_ONCE(memory_is_limited_counted_and_dirty), TEST_ONCE(only_mapped_addresses_work),
          TEST_ONCE(asan_sees_into_kernels))
