/* arena/mixed: 2^20 threads each ask for 16 to 4,096 bytes, and keep the pointer. Emptying the
 * memory before each run and checking the blocks after it are not timed.
 *
 *     workmem      an arena, after a reset
 *     auto         an arena with no size, after a reset
 *     auto-first   its first launch, in which it grows from 4 MiB
 *     heap         a heap, after a reset
 *     heap-freed   a heap, after the last run's blocks were freed, which leaves it some open slabs
 *     floor        one add a warp on one counter, and nothing else */
#include "bench.h"

#include <workmem/workmem.cuh>

enum { REQUESTS = 1 << 20, BLOCK = 256, RUNS = 21 };

static const char name[] = "arena/mixed";
static const size_t ROOM = 4ULL << 30;

static __device__ unsigned size_of(unsigned request) {
    const unsigned mixed = (request + 1) * 0x9E3779B9u;
    return 16 + ((mixed ^ mixed >> 15) * 0x85EBCA6Bu >> 12) % 4081;
}

static __device__ void *allocate(wm_arena_ref arena, size_t bytes) {
    return wm_arena_alloc(arena, bytes);
}

static __device__ void *allocate(const wm_heap_ref &heap, size_t bytes) {
    return wm_malloc(heap, bytes);
}

template <class Ref>
static __global__ void request(const __grid_constant__ Ref from, unsigned **blocks) {
    const unsigned i = blockIdx.x * BLOCK + threadIdx.x;
    blocks[i] = (unsigned *)allocate(from, size_of(i));
}

static __global__ void free_all(const __grid_constant__ wm_heap_ref heap, unsigned **blocks) {
    wm_free(heap, blocks[blockIdx.x * BLOCK + threadIdx.x]);
}

static __global__ void add_once_a_warp(unsigned long long *counter, unsigned **blocks) {
    unsigned long long start = 0;
    if (threadIdx.x % 32 == 0)
        start = atomicAdd(counter, 1ULL + blockIdx.x);
    blocks[blockIdx.x * BLOCK + threadIdx.x] = (unsigned *)counter + __shfl_sync(~0u, start, 0);
}

/* A warp for each block. Stamping all and then reading all shows any overlap. */
static __global__ void stamp(unsigned *const *blocks, bool read, unsigned *wrong) {
    const unsigned i = blockIdx.x * (BLOCK / 32) + threadIdx.x / 32;
    for (unsigned word = threadIdx.x % 32; word < size_of(i) / 4; word += 32) {
        if (!blocks[i] || (read && blocks[i][word] != i))
            *wrong = 1;
        else if (!read)
            blocks[i][word] = i;
    }
}

static void check(const char *variant, unsigned *const *blocks) {
    unsigned *wrong = bench_zeroed<unsigned>(1), found;
    stamp<<<REQUESTS / (BLOCK / 32), BLOCK>>>(blocks, false, wrong);
    stamp<<<REQUESTS / (BLOCK / 32), BLOCK>>>(blocks, true, wrong);
    BENCH_CUDA(cudaMemcpy(&found, wrong, sizeof found, cudaMemcpyDeviceToHost));
    bench_require(!found, "%s, %s: a NULL or an overlap", name, variant);
    BENCH_CUDA(cudaFree(wrong));
}

template <class Ref, class Empty>
static void measure(const char *variant, Ref from, unsigned **blocks, Empty empty) {
    if (!bench_variant_wanted(variant))
        return;
    double times[RUNS];
    for (int run = 0; run < RUNS; run++) {
        times[run] = bench_time_us([&] { request<<<REQUESTS / BLOCK, BLOCK>>>(from, blocks); });
        if (run == RUNS - 1)
            check(variant, blocks);
        empty();
    }
    bench_row(name, variant, bench_median(times, RUNS), "us");
}

static void measure_floor(unsigned **blocks) {
    if (!bench_variant_wanted("floor"))
        return;
    unsigned long long *counter = bench_zeroed<unsigned long long>(1);
    const double us = bench_median_us(
        RUNS, [&] { add_once_a_warp<<<REQUESTS / BLOCK, BLOCK>>>(counter, blocks); });
    bench_row(name, "floor", us, "us");
    BENCH_CUDA(cudaFree(counter));
}

static void measure_first_launch(unsigned **blocks) {
    if (!bench_variant_wanted("auto-first"))
        return;
    double times[5];
    for (double &time : times) {
        wm_arena *output;
        BENCH_OK(wm_arena_create_auto(&output, nullptr));
        time = bench_time_us(
            [&] { request<<<REQUESTS / BLOCK, BLOCK>>>(wm_arena_get_ref(output), blocks); });
        check("auto-first", blocks);
        BENCH_OK(wm_arena_destroy(output));
    }
    bench_row(name, "auto-first", bench_median(times, 5), "us");
}

static void arena(void) {
    if (!bench_wanted(name))
        return;
    unsigned **blocks;
    BENCH_CUDA(cudaMalloc(&blocks, REQUESTS * sizeof *blocks));

    wm_arena *output;
    BENCH_OK(wm_arena_create(&output, ROOM, nullptr));
    measure("workmem", wm_arena_get_ref(output), blocks,
            [&] { BENCH_OK(wm_arena_reset(output, 0)); });
    BENCH_OK(wm_arena_destroy(output));

    BENCH_OK(wm_arena_create_auto(&output, nullptr));
    measure("auto", wm_arena_get_ref(output), blocks, [&] { BENCH_OK(wm_arena_reset(output, 0)); });
    BENCH_OK(wm_arena_destroy(output));
    measure_first_launch(blocks);

    wm_heap *heap;
    BENCH_OK(wm_heap_create(&heap, ROOM, nullptr));
    const wm_heap_ref ref = wm_heap_get_ref(heap);
    measure("heap", ref, blocks, [&] { BENCH_OK(wm_heap_reset(heap, 0)); });
    measure("heap-freed", ref, blocks, [&] { free_all<<<REQUESTS / BLOCK, BLOCK>>>(ref, blocks); });
    BENCH_OK(wm_heap_destroy(heap));

    measure_floor(blocks);
    BENCH_CUDA(cudaFree(blocks));
}
BENCH_GROUP(arena)
