/* The arena, and arrays that travel with a launch. */
#include <workmem/arena.cuh>
#include <workmem/args.cuh>

#include "expect.cuh"

enum { THREADS = 100, TOTAL = THREADS * (THREADS + 1) / 2 };

static __global__ void append(wm_arena_ref arena, size_t *offsets) {
    char *text = (char *)wm_arena_alloc(arena, 1 + threadIdx.x);
    if (!text)
        return;
    memset(text, (int)threadIdx.x, 1 + threadIdx.x);
    offsets[threadIdx.x] = wm_arena_offset(arena, text);
}

static void an_empty_arena_sizes_the_next(void) {
    size_t *offsets = (size_t *)managed_zeros(THREADS * sizeof *offsets);
    wm_arena_options options = WM_ARENA_OPTIONS_INIT;
    wm_arena_stats stats = WM_ARENA_STATS_INIT;
    options.alignment = 1;
    wm_arena *arena;
    OK(wm_arena_create(&arena, 0, &options));
    launch(append, 1, THREADS, 0, 0, wm_arena_get_ref(arena), offsets);
    EXPECT(wm_arena_check(arena, 0) == WM_ERROR_NO_MEMORY);
    OK(wm_arena_get_stats(arena, &stats, 0));
    EXPECT(stats.needed_bytes == TOTAL && stats.used_bytes == 0);
    OK(wm_arena_destroy(arena));

    CUDA(cudaMalloc(&options.memory, stats.needed_bytes));
    OK(wm_arena_create(&arena, stats.needed_bytes, &options));
    for (int round = 0; round < 2; round++) {
        OK(wm_arena_reset(arena, 0));
        launch(append, 1, THREADS, 0, 0, wm_arena_get_ref(arena), offsets);
        OK(wm_arena_check(arena, 0));
    }
    OK(wm_arena_get_stats(arena, &stats, 0));
    EXPECT(stats.base == options.memory && stats.capacity_bytes == TOTAL);
    EXPECT(stats.used_bytes == TOTAL);
    char copy[TOTAL];
    CUDA(cudaMemcpy(copy, stats.base, TOTAL, cudaMemcpyDeviceToHost));
    for (int t = 0; t < THREADS; t++)
        EXPECT(copy[offsets[t]] == t && copy[offsets[t] + t] == t);
    OK(wm_arena_destroy(arena));
    CUDA(cudaFree(options.memory));
    CUDA(cudaFree(offsets));
}

typedef wm_args<int, double> usual_args;
typedef wm_sized_args<64, int, double> small_args;
static_assert(sizeof(usual_args) == WM_ARGS_SIZE(2, WM_ARGS_CAPACITY), "the usual capacity");
static_assert(sizeof(small_args) == WM_ARGS_SIZE(2, 64), "a stated capacity");

template <class Args>
static __global__ void dot(const __grid_constant__ Args args, double *result) {
    const wm_arg_view<int> counts = wm_args_array<0>(args);
    const wm_arg_view<double> weights = wm_args_array<1>(args);
    *result = 0;
    for (unsigned i = 0; i < counts.size(); i++)
        *result += counts[i] * weights.data()[i];
}

template <class Args>
static void expect_total(const Args &args, wm_staging *staging) {
    double *result = (double *)managed_zeros(sizeof *result);
    launch(dot<Args>, 1, 1, 0, 0, args, result);
    OK(wm_args_release(&args, staging));
    finish_kernels();
    EXPECT(*result == TOTAL / 2.0);
    CUDA(cudaFree(result));
}

static void args_ride_inline_or_are_staged(void) {
    int counts[THREADS];
    double weights[THREADS];
    for (int i = 0; i < THREADS; i++)
        counts[i] = i + 1, weights[i] = 0.5;
    const int length = THREADS;

    usual_args usual;
    OK(wm_args_pack(&usual, nullptr, 0, {counts, length}, {weights, length}));
    expect_total(usual, nullptr);

    small_args small;
    EXPECT(wm_args_pack(&small, nullptr, 0, {counts, length}, {weights, length}) != WM_OK);
    wm_staging *staging;
    OK(wm_staging_create(&staging, MiB));
    OK(wm_args_pack(&small, staging, 0, {counts, length}, {weights, length}));
    expect_total(small, staging);

    wm_arg arrays[2] = {{counts, length, sizeof *counts}, {}};
    arrays[1].data = weights;
    arrays[1].length = length;
    arrays[1].element_size = sizeof *weights;
    OK(wm_args_pack_untyped(&small, WM_ARGS_SIZE(2, 64), staging, 0, arrays, 2));
    expect_total(small, staging);
    OK(wm_staging_destroy(staging));
}

int main() {
    skip_without_gpu();
    an_empty_arena_sizes_the_next();
    args_ride_inline_or_are_staged();
}
