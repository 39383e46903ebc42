/* One file before and, with -DAFTER, after a change. */

template <int FLOATS>
__device__ void reverse(float *data) {
    __shared__ float tile[FLOATS];
    tile[threadIdx.x] = data[threadIdx.x];
    __syncthreads();
    data[threadIdx.x] = tile[FLOATS - 1 - threadIdx.x];
}

template <int FLOATS>
__global__ void tiled(float *data) {
    reverse<FLOATS>(data);
}

__global__ void stays(float *data) {
    *data = 1;
}

#ifndef AFTER
template __global__ void tiled<32>(float *);

__global__ void work(float *data, int count) {
    data[count] = 1;
}

__global__ void improves(float *data) {
    reverse<16>(data);
}

__global__ void overloaded(int *) {}
__global__ void overloaded(long *) {}
__global__ void removed() {}
#else
template __global__ void tiled<64>(float *);

__global__ void work(float *data, long count) {
    reverse<8000>(data);
    *(void **)data = malloc(count);
}

__global__ void improves(float *) {}

__global__ void overloaded(short *data) {
    reverse<16>((float *)data);
}

__global__ void overloaded(char *) {}
__global__ void added() {}
#endif
