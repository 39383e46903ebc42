/* Args: arrays of run-time length that travel with a launch. This is the host side; args.cuh has
 * the typed form that a .cu file uses, and the kernel's side.
 *
 * Pack, launch by any means, release. What fits the inline capacity goes in the kernel's
 * parameters; what does not goes through a staging object. */
#ifndef WORKMEM_ARGS_H
#define WORKMEM_ARGS_H

#include "detail/args/layout.h"
#include "status.h"

/* The inline capacity of a wm_args, in bytes. */
#define WM_ARGS_CAPACITY 4000

/* The sizeof of the args that hold `count` arrays in `capacity` bytes. */
#define WM_ARGS_SIZE(count, capacity) WM_ALIGNED_ARGS_SIZE(count, capacity, WMI_ARGS_ALIGNMENT)

/* The same where the most aligned element has an `alignment` of 16 to 128 bytes. */
#define WM_ALIGNED_ARGS_SIZE(count, capacity, alignment)                                           \
    (WMI_ARGS_HEAD_SIZE(count, alignment) + WMI_ARGS_ROUND_UP(capacity, alignment))

#ifndef __CUDACC_RTC__
#include "detail/common/host_stream.h"

/* Buffers for the packs that are too large to go inline, for any kernels, streams and threads. */
typedef struct wm_staging wm_staging;

/* Makes a staging that takes `bytes` (1 B to 2 GiB) of device memory and as much pinned host
 * memory, and never more.
 *
 * Waits:   as cudaMalloc and cudaMallocHost do.
 * Capture: yes; it acts at once, and is not recorded.
 * Threads: any.
 * Errors:  WM_ERROR_NO_MEMORY if the device or the host is out of memory. */
WMI_API wm_status wm_staging_create(wm_staging **staging, size_t bytes);

/* Releases the staging. Graphs that captured its packs must not run again.
 *
 * Waits:   for the launches that still read it, and as cudaFree does.
 * Capture: yes; it acts at once, and is not recorded.
 * Threads: no other call on the staging may be running, or follow.
 * Errors:  the usual ones. */
WMI_API wm_status wm_staging_destroy(wm_staging *staging);

/* One host array. `data` may be NULL if `length` is 0. */
typedef struct wm_arg {
    const void *data;
    size_t length;
    size_t element_size;
} wm_arg;

/* wm_args_pack for callers that cannot name the kernel's args type. `args` is a buffer of
 * `args_size` = WM_ARGS_SIZE(count, capacity) bytes, to be passed as that parameter.
 *
 * Waits:   while `staging` is full, for earlier launches on any stream; and under capture, for
 *          its own copy.
 * Capture: yes; staged arrays are copied once, and kept as long as the graph.
 * Threads: any, each with its own `args`.
 * Errors:  WM_ERROR_NO_MEMORY if the arrays fit neither inline nor in `staging`, or if
 *          unreleased packs and graphs keep it full for a second. A launch then finds every
 *          array empty. */
WMI_API wm_status wm_args_pack_untyped(void *args, size_t args_size, wm_staging *staging,
                                       cudaStream_t stream, const wm_arg *arrays, size_t count);

/* wm_args_pack_untyped for elements that are aligned beyond 16 bytes. `alignment` is the largest
 * of theirs, up to 128, and `args_size` = WM_ALIGNED_ARGS_SIZE(count, capacity, alignment).
 *
 * Waits:   as wm_args_pack_untyped does.
 * Capture: yes; staged arrays are copied once, and kept as long as the graph.
 * Threads: any, each with its own `args`.
 * Errors:  those of wm_args_pack_untyped. */
WMI_API wm_status wm_args_pack_aligned(void *args, size_t args_size, size_t alignment,
                                       wm_staging *staging, cudaStream_t stream,
                                       const wm_arg *arrays, size_t count);

/* Ends a pack, once the launches that take it have been issued. Its stream must still exist. Args
 * that went inline, or whose pack failed, hold nothing, and releasing them is harmless.
 *
 * Waits:   no.
 * Capture: yes; the graph then keeps the staged arrays.
 * Threads: any; but the one that packed, if the stream was cudaStreamPerThread.
 * Errors:  WM_ERROR_ARGUMENT if staged args were released before, or packed with another
 *          staging. */
WMI_API wm_status wm_args_release(const void *args, wm_staging *staging);

#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
WMI_PER_THREAD(wm_args_pack_untyped,
               (void *args, size_t args_size, wm_staging *staging, cudaStream_t stream,
                const wm_arg *arrays, size_t count),
               (args, args_size, staging, stream, arrays, count))
WMI_PER_THREAD(wm_args_pack_aligned,
               (void *args, size_t args_size, size_t alignment, wm_staging *staging,
                cudaStream_t stream, const wm_arg *arrays, size_t count),
               (args, args_size, alignment, staging, stream, arrays, count))
#define wm_args_pack_untyped wmi_per_thread_wm_args_pack_untyped
#define wm_args_pack_aligned wmi_per_thread_wm_args_pack_aligned
#endif

#endif
#endif
