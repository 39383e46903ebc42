/* Plain CUDA that uses new and delete in kernels. Only its build line mentions workmem.
 * It needs 64 MiB, so on the built-in heap, which has 8 MiB by default, it runs out of memory. */
#include <stdio.h>

enum { BLOCKS = 256, THREADS = 256, LENGTH = 256 };

__global__ void make_rows(int **rows) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    rows[i] = new int[LENGTH];
    for (int k = 0; rows[i] && k < LENGTH; k++)
        rows[i][k] = i + k;
}

__global__ void count_and_delete(int **rows, int *intact) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (rows[i] && rows[i][0] == i && rows[i][LENGTH - 1] == i + LENGTH - 1)
        atomicAdd(intact, 1);
    delete[] rows[i];
}

int main() {
    int **rows, *intact;
    if (cudaMalloc(&rows, BLOCKS * THREADS * sizeof *rows) != cudaSuccess ||
        cudaMallocManaged(&intact, sizeof *intact) != cudaSuccess) {
        puts(cudaGetErrorString(cudaGetLastError()));
        return 1;
    }
    *intact = 0;

    make_rows<<<BLOCKS, THREADS>>>(rows);
    count_and_delete<<<BLOCKS, THREADS>>>(rows, intact);
    cudaDeviceSynchronize();

    printf("%d of %d rows were allocated and intact\n", *intact, BLOCKS * THREADS);
    return *intact == BLOCKS * THREADS ? 0 : 1;
}
