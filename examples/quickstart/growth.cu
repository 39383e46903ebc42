/* A heap with no size grows while a kernel runs, and a trim gives the memory back. */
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
    rows[i] = (char *)wm_malloc(heap, 1000 + 10 * i); /* NULL only at the cap, or on a full card */
}

static size_t report(wm_heap *heap, const char *when) {
    wm_heap_stats stats = WM_HEAP_STATS_INIT;
    check(wm_heap_get_stats(heap, &stats, 0));
    printf("%s: %zu MiB, of which %zu are in use; at most %zu were\n", when,
           stats.capacity_bytes >> 20, stats.in_use_bytes >> 20, stats.peak_bytes >> 20);
    return stats.capacity_bytes;
}

int main() {
    wm_heap *heap;
    wm_heap_options options = WM_HEAP_OPTIONS_INIT;
    options.max_bytes = 1 << 30; /* without this, the cap is the card */
    check(wm_heap_create_auto(&heap, &options));
    char **rows;
    cudaMalloc(&rows, 16 * 256 * sizeof *rows);
    const size_t at_first = report(heap, "New");

    make_rows<<<16, 256>>>(wm_heap_get_ref(heap), rows);
    check(wm_heap_check(heap, 0));
    report(heap, "After one launch");

    check(wm_heap_reset(heap, 0));
    check(wm_heap_trim(heap, 0));
    const size_t at_last = report(heap, "Emptied and trimmed");
    check(wm_heap_destroy(heap));
    return at_last == at_first ? 0 : 1;
}
