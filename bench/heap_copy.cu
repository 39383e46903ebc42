/* heap-copy/: a realloc that has to move, by one thread and by a block, and one thread's calloc. */
#include "bench.h"

#include <workmem/heap.cuh>

#include <initializer_list>
#include <stdio.h>

enum call { REALLOC, BLOCK_REALLOC, CALLOC };

struct buffers {
    unsigned *old, *result;
    unsigned wrong;
};

/* Leaves an allocation with a neighbour behind it, or for calloc dirty memory that is free. */
static __global__ void prepare(wm_heap_ref heap, buffers *io, size_t bytes, call what) {
    unsigned *memory = (unsigned *)wm_block_malloc(heap, bytes);
    for (unsigned i = threadIdx.x; i < bytes / sizeof i; i += blockDim.x)
        memory[i] = ~i;
    if (what == CALLOC)
        wm_block_free(heap, memory);
    else
        wm_block_malloc(heap, bytes);
    io->old = memory;
}

static __global__ void double_alone(wm_heap_ref heap, buffers *io, size_t bytes) {
    io->result = (unsigned *)wm_realloc(heap, io->old, 2 * bytes);
}

static __global__ void __launch_bounds__(1024)
    double_together(wm_heap_ref heap, buffers *io, size_t bytes) {
    io->result = (unsigned *)wm_block_realloc(heap, io->old, 2 * bytes);
}

static __global__ void take_zeroed(wm_heap_ref heap, buffers *io, size_t bytes) {
    io->result = (unsigned *)wm_calloc(heap, bytes, 1);
}

static __global__ void check(buffers *io, size_t bytes, call what) {
    bool wrong = !io->result || (what != CALLOC && io->result == io->old);
    for (unsigned i = threadIdx.x; !wrong && i < bytes / sizeof i; i += blockDim.x)
        wrong = io->result[i] != (what == CALLOC ? 0 : ~i);
    if (wrong)
        io->wrong = 1;
}

static void run_case(const char *name, call what, size_t bytes) {
    wm_heap *heap;
    BENCH_OK(wm_heap_create(&heap, 1 << 30, NULL));
    const wm_heap_ref ref = wm_heap_get_ref(heap);
    buffers *io = bench_zeroed<buffers>(1), found;
    double times[6];
    for (double &time : times) {
        BENCH_OK(wm_heap_reset(heap, 0));
        prepare<<<1, 256>>>(ref, io, bytes, what);
        time = bench_time_us([&] {
            if (what == REALLOC)
                double_alone<<<1, 1>>>(ref, io, bytes);
            else if (what == BLOCK_REALLOC)
                double_together<<<1, 1024>>>(ref, io, bytes);
            else
                take_zeroed<<<1, 1>>>(ref, io, bytes);
        });
        check<<<1, 1024>>>(io, bytes, what);
    }
    BENCH_CUDA(cudaMemcpy(&found, io, sizeof found, cudaMemcpyDeviceToHost));
    bench_row(name, "workmem", bench_median(times + 1, 5), "us");
    bench_require(!found.wrong, "%s: it did not move, or has the wrong contents", name);
    BENCH_CUDA(cudaFree(io));
    BENCH_OK(wm_heap_destroy(heap));
}

static void heap_copies() {
    const char *const names[] = {"realloc", "block-realloc", "calloc"};
    for (const call what : {REALLOC, BLOCK_REALLOC, CALLOC})
        for (const size_t kib : {16, 256, 4096}) {
            char name[64];
            snprintf(name, sizeof name, "heap-copy/%s-%zuKiB", names[what], kib);
            if (bench_wanted(name))
                run_case(name, what, kib << 10);
        }
}
BENCH_GROUP(heap_copies)
