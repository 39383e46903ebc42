/* What these programs share. It uses nothing but C and the CUDA runtime. */
#ifndef EXPECT_H
#define EXPECT_H

#include <workmem/status.h>

#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KiB ((size_t)1 << 10)
#define MiB ((size_t)1 << 20)

static inline void expect(int holds, const char *text, const char *file, int line) {
    if (holds)
        return;
    printf("%s:%d: expected %s\nThe last error was: %s\n", file, line, text, wm_last_error());
    exit(1);
}

#define EXPECT(...) expect((__VA_ARGS__) != 0, #__VA_ARGS__, __FILE__, __LINE__)
#define OK(...) EXPECT((__VA_ARGS__) == WM_OK)
#define CUDA(...) EXPECT((__VA_ARGS__) == cudaSuccess)

/* Exit status 77 means skipped. */
static inline void skip_without_gpu(void) {
    int devices = 0;
    if (cudaGetDeviceCount(&devices) == cudaSuccess && devices > 0)
        return;
    puts("Skipped: no GPU.");
    exit(77);
}

static inline void *managed_zeros(size_t bytes) {
    void *memory = NULL;
    CUDA(cudaMallocManaged(&memory, bytes, 1));
    CUDA(cudaMemset(memory, 0, bytes));
    CUDA(cudaDeviceSynchronize());
    return memory;
}

#endif
