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

/* In the exported functions 0 is the legacy stream. So a header gives each of its calls that takes
 * a `stream` a wrapper, and renames the call as CUDA renames its own. Its address can still be
 * taken:
 *
 *     #ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
 *     WMI_PER_THREAD(wm_x_reset, (wm_x *x, cudaStream_t stream), (x, stream))
 *     #define wm_x_reset wmi_per_thread_wm_x_reset
 *     #endif
 */
#define WMI_PER_THREAD(name, parameters, arguments)                                                \
    static inline wm_status wmi_per_thread_##name parameters {                                     \
        stream = wmi_callers_stream(stream);                                                       \
        return name arguments;                                                                     \
    }

/* An options struct with a `stream` shares its bytes with `wmi_no_stream`, and follows it with
 * `wmi_stream_0`. The _INIT macro sets them with WMI_STREAM_INIT: the first so that a caller's 0
 * differs from no stream, and the second to say what that 0 means. Where they are zeroed instead,
 * or absent as in 0.1.0, 0 is no stream. They are integers so that options can be constexpr. */
#define WMI_NO_STREAM UINTPTR_MAX
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define WMI_STREAM_INIT {WMI_NO_STREAM}, 2 /* cudaStreamPerThread */
#else
#define WMI_STREAM_INIT {WMI_NO_STREAM}, 1 /* cudaStreamLegacy */
#endif

#endif
