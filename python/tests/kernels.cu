/* Kernels for the tests of the host objects. NVRTC compiles them for a GPU, and without one they
 * are linked into the simulator's copy of the library. */
#include <workmem/workmem.cuh>

extern "C" __global__ void allocate(wm_heap_ref heap, int length, int **found) {
    int *numbers = (int *)wm_malloc(heap, length * sizeof(int));
    for (int i = 0; numbers && i < length && i < 100; i++)
        numbers[i] = i;
    found[threadIdx.x] = numbers;
}

extern "C" __global__ void free_twice(const wm_heap_ref *heap) {
    void *memory = wm_malloc(*heap, 64);
    wm_free(*heap, memory);
    wm_free(*heap, memory);
}

/* List i gets i - 1 down to 0. */
extern "C" __global__ void count_down(wm_lists_ref lists) {
    for (int item = (int)threadIdx.x - 1; item >= 0; item--)
        wm_lists_push(lists, threadIdx.x, item);
}

extern "C" __global__ void append(wm_arena_ref arena, float scale) {
    if (float *place = (float *)wm_arena_alloc(arena, sizeof(float)))
        *place = scale * (float)threadIdx.x;
}

extern "C" __global__ void count_keys(wm_space space, const int *keys, int count, unsigned *bins) {
    WM_ENTER(space);
    auto counts = wm_reduction<unsigned>(space, 0, wm_sum(), bins);
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        wm_reduce_scatter(counts, keys[i], 1);
}

extern "C" __global__ void least(wm_space space, const double *values, wm_indexed<double> *found) {
    WM_ENTER(space);
    auto best = wm_reduction<wm_indexed<double>>(space, 0, wm_argmin(), found);
    wm_reduce_scatter(best, 0, {values[threadIdx.x], threadIdx.x});
}

extern "C" __global__ void reverse(wm_space space, int *values) {
    WM_ENTER(space);
    int *tile = wm_block_array<int>(space, 0);
    tile[threadIdx.x] = values[threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}

#ifdef WM_SIMULATOR
static const void *const registered [[maybe_unused]][] = {
    sim_kernel(allocate),   sim_kernel(free_twice), sim_kernel(count_down), sim_kernel(append),
    sim_kernel(count_keys), sim_kernel(least),      sim_kernel(reverse)};
#endif
