/* Args: arrays of run-time length that travel with a launch. This is the host side; args.cuh has
 * the typed form that a .cu file uses, and the kernel's side.
 *
 * Pack, launch by any means, release. What fits the inline capacity rides in the kernel's
 * parameters; what does not goes through a staging object. */
#ifndef WORKMEM_ARGS_H
#define WORKMEM_ARGS_H

#include "detail/args/layout.h"
#include "status.h"

/* The inline capacity of a wm_args, in bytes. */
#define WM_ARGS_CAPACITY 4000

/* The sizeof of the args that hold `count` arrays in `capacity` bytes. */
#define WM_ARGS_SIZE(count, capacity) (WMI_ARGS_HEAD_SIZE(count) + WMI_ARGS_ROUND_UP(capacity))

#ifndef __CUDACC_RTC__

/* Carries the packs that are too large to ride inline, for any kernels, streams and threads. */
typedef struct wm_staging wm_staging;

/* Takes `bytes` (at most 2 GiB) of device memory and as much pinned host memory, and never more. */
WMI_API wm_status wm_staging_create(wm_staging **staging, size_t bytes);

/* Waits for the launches that still read it. Graphs that captured its packs must not run again. */
WMI_API wm_status wm_staging_destroy(wm_staging *staging);

/* One host array. `data` may be NULL if `length` is 0. */
typedef struct wm_arg {
    const void *data;
    size_t length;
    size_t element_size;
} wm_arg;

/* wm_args_pack for callers that cannot name the kernel's args type. `args` is a buffer of
 * `args_size` = WM_ARGS_SIZE(count, capacity) bytes, to be passed as that parameter. */
WMI_API wm_status wm_args_pack_untyped(void *args, size_t args_size, wm_staging *staging,
                                       cudaStream_t stream, const wm_arg *arrays, size_t count);

/* Ends a pack, once the launches that take it have been issued, and from the thread that packed
 * it if its stream was cudaStreamPerThread. The stream must still exist. It does not wait. Args
 * that rode inline, or whose pack failed, hold nothing, and releasing them is harmless. */
WMI_API wm_status wm_args_release(const void *args, wm_staging *staging);

#endif
#endif
