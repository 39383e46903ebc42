/* A table of run-time length reaches the kernel with its launch. A short one travels in the
 * kernel's parameters and a long one through staging. The kernel is the same. */
#include <stdio.h>
#include <stdlib.h>
#include <workmem/workmem.cuh>

static void check(wm_status status) {
    if (status != WM_OK) {
        fprintf(stderr, "%s\n", wm_last_error());
        exit(1);
    }
}

typedef wm_sized_args<256, int> table_args; /* one array of int, with 256 bytes inline */

__global__ void sum_table(const __grid_constant__ table_args args, int *sum) {
    const wm_arg_view<int> table = wm_args_array<0>(args);
    *sum = 0;
    for (unsigned i = 0; i < table.size(); i++)
        *sum += table[i];
}

int main() {
    wm_staging *staging; /* pass NULL instead if every table fits inline */
    check(wm_staging_create(&staging, 1 << 20));
    int table[1000], *sum, wrong = 0;
    for (int i = 0; i < 1000; i++)
        table[i] = i + 1;
    cudaMallocManaged(&sum, sizeof *sum);

    for (int length = 10; length <= 1000; length *= 10) {
        table_args args;
        check(wm_args_pack(&args, staging, /* stream */ 0, {table, length}));
        sum_table<<<1, 1>>>(args, sum);
        check(wm_args_release(&args, staging));
        cudaDeviceSynchronize();
        printf("1 + ... + %d = %d\n", length, *sum);
        wrong += *sum != length * (length + 1) / 2;
    }
    check(wm_staging_destroy(staging));
    return wrong ? 1 : 0;
}
