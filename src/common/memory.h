/* Clearing device memory, and checking the memory that a caller supplies. Every call needs a
 * context entered. */
#ifndef WORKMEM_SRC_COMMON_MEMORY_H
#define WORKMEM_SRC_COMMON_MEMORY_H

#include <workmem/status.h>

/* Zeroes device memory before it returns. It uses a stream of its own, since the legacy stream
 * would wait for the caller's streams and invalidate their captures. */
wm_status wmi_clear_now(const char *call, void *memory, size_t bytes);

/* The same, but it copies `from`, or zeroes if that is NULL. */
wm_status wmi_write_now(const char *call, void *memory, const void *from, size_t bytes);

typedef enum wmi_memory_kinds {
    WMI_DEVICE_MEMORY,     /* the current device's own, or managed */
    WMI_ADDRESSABLE_MEMORY /* those, and mapped host memory or a peer's */
} wmi_memory_kinds;

/* Refuses an `options.memory` that is misaligned, that runs past its allocation, or any of which is
 * of another kind. Neighbouring mappings of cuMemMap count as one allocation. */
wm_status wmi_check_callers_memory(const char *call, const void *memory, size_t bytes,
                                   size_t alignment, wmi_memory_kinds kinds);

/* Waits for `options.stream`, if it was set, given that and `options.wmi_stream_0`. */
wm_status wmi_wait_for_callers_stream(const char *call, cudaStream_t stream, uintptr_t stream_0);

#endif
