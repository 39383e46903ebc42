/* Where kernels get their random numbers. */
#ifndef WORKMEM_BENCH_MIX_CUH
#define WORKMEM_BENCH_MIX_CUH

#include <stdint.h>

static __device__ uint32_t thread_id() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

static inline __host__ __device__ uint32_t mix(uint32_t x) {
    x = (x ^ x >> 16) * 0x7feb352du;
    x = (x ^ x >> 15) * 0x846ca68bu;
    return x ^ x >> 16;
}

#endif
