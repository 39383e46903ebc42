/* The meaning of stream 0, which depends on how the calling file was compiled. */
#ifndef WORKMEM_DETAIL_COMMON_HOST_STREAM_H
#define WORKMEM_DETAIL_COMMON_HOST_STREAM_H

#include "base.h"

/* Inline, because the library cannot see the caller's --default-stream option. */
static inline cudaStream_t wmi_callers_stream(cudaStream_t stream) {
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    return stream ? stream : cudaStreamPerThread;
#else
    return stream;
#endif
}

#endif
