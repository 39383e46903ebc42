/* Checks inside kernels, and a launch that any C++ compiler can parse. */
#ifndef EXPECT_CUH
#define EXPECT_CUH

#include "expect.h"

#include <cuda_runtime.h>

static __device__ int failed_line;

#define REQUIRE(...) ((__VA_ARGS__) ? 0 : atomicMax(&failed_line, __LINE__))

/* Waits for the device, and fails if a REQUIRE has. */
static inline void finish_kernels(void) {
    int line = 0;
    CUDA(cudaDeviceSynchronize());
    CUDA(cudaMemcpyFromSymbol(&line, failed_line, sizeof line));
    expect(line == 0, "this line's condition, in a kernel", "the program", line);
}

template <class... Parameters, class... Arguments>
static inline void launch(void (*kernel)(Parameters...), unsigned blocks, unsigned threads,
                          size_t shared_bytes, cudaStream_t stream, const Arguments &...arguments) {
    cudaLaunchConfig_t config = {};
    config.gridDim = blocks;
    config.blockDim = threads;
    config.dynamicSmemBytes = shared_bytes;
    config.stream = stream;
    CUDA(cudaLaunchKernelEx(&config, kernel, arguments...));
}

#endif
