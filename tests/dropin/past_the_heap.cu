/* A program that has never heard of workmem. It keeps 1.1 GiB, and never tests a pointer. */
#include <cstdio>

__global__ void fill(float **rows) {
    float *row = rows[blockIdx.x * blockDim.x + threadIdx.x] = new float[5000];
    row[0] = row[4999] = 1;
}

int main() {
    float **rows;
    if (cudaMalloc(&rows, sizeof *rows * 448 * 128) != cudaSuccess) {
        std::puts("Skipped: no GPU.");
        return 77;
    }
    fill<<<448, 128>>>(rows);
    std::puts(cudaGetErrorName(cudaDeviceSynchronize()));
    return 0;
}
