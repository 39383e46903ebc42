/* A heap starts too small for the job, and grows between launches until the job fits. */
#include <stdio.h>
#include <stdlib.h>
#include <workmem/workmem.cuh>

static void check(wm_status status) {
    if (status != WM_OK) {
        fprintf(stderr, "%s\n", wm_last_error());
        exit(1);
    }
}

__global__ void make_rows(wm_heap_ref heap, char **rows) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    rows[i] = (char *)wm_malloc(heap, 4096);
}

int main() {
    wm_heap *heap;
    wm_heap_options options = WM_HEAP_OPTIONS_INIT;
    options.max_bytes = 128 << 20;
    check(wm_heap_create(&heap, 4 << 20, &options));
    char **rows;
    cudaMalloc(&rows, 16 * 256 * sizeof *rows);

    wm_status status;
    for (;;) { /* ends, since wm_heap_grow fails at max_bytes */
        make_rows<<<16, 256>>>(wm_heap_get_ref(heap), rows);
        status = wm_heap_check(heap, 0);
        if (status != WM_ERROR_NO_MEMORY)
            break;
        puts(wm_last_error());
        wm_heap_failures failures = WM_HEAP_FAILURES_INIT;
        check(wm_heap_get_failures(heap, &failures));
        check(wm_heap_reset(heap, 0)); /* frees what the failed launch did get */
        check(wm_heap_grow(heap, failures.suggested_bytes, 0));
    }
    check(status);

    wm_heap_stats stats = WM_HEAP_STATS_INIT;
    check(wm_heap_get_stats(heap, &stats, 0));
    printf("%zu rows in a heap of %zu MiB\n", stats.allocations, stats.capacity_bytes >> 20);
    check(wm_heap_destroy(heap));
    return stats.allocations == 16 * 256 ? 0 : 1;
}
