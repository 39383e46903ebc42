/* Each number joins the list of every divisor that it has. The lists come out as sorted CSR. */
#include <stdio.h>
#include <stdlib.h>
#include <workmem/workmem.cuh>

static void check(wm_status status) {
    if (status != WM_OK) {
        fprintf(stderr, "%s\n", wm_last_error());
        exit(1);
    }
}

__global__ void join_divisors(wm_lists_ref multiples) {
    const int number = blockIdx.x * blockDim.x + threadIdx.x + 1;
    for (int divisor = 1; divisor < 100; divisor++)
        if (number % divisor == 0)
            wm_lists_push(multiples, divisor, number);
}

int main() {
    wm_heap *heap;
    wm_lists *multiples;
    check(wm_heap_create_auto(&heap, NULL));
    check(wm_lists_create(&multiples, heap, 100, sizeof(int), NULL));
    join_divisors<<<4, 250>>>(wm_lists_get_ref(multiples));

    wm_lists_stats stats = WM_LISTS_STATS_INIT;
    check(wm_lists_get_stats(multiples, &stats, 0));
    int *offsets, *values;
    cudaMallocManaged(&offsets, 101 * sizeof *offsets);
    cudaMallocManaged(&values, stats.items * sizeof *values);
    wm_csr_options options = WM_CSR_OPTIONS_INIT;
    options.sort = WM_SORT_SIGNED;
    check(wm_lists_to_csr(multiples, offsets, sizeof *offsets, values, stats.items, &options, 0));
    check(wm_lists_check(multiples, 0)); /* waits, and reports any item that was refused */
    check(wm_lists_destroy(multiples));
    check(wm_heap_destroy(heap));

    const int sevens = offsets[8] - offsets[7], third = values[offsets[7] + 2];
    printf("%zu items; 7 has %d multiples, and the third is %d\n", stats.items, sevens, third);
    return sevens == 142 && third == 21 ? 0 : 1;
}
