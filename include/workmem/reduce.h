/* Reductions: how one is listed among a workspace's arrays. reduce.cuh has the kernel's side. */
#ifndef WORKMEM_REDUCE_H
#define WORKMEM_REDUCE_H

#include "detail/common/base.h"

/* One operation, and any of the options after it. */
enum {
    WM_SUM = 0x100, /* with wm_sum in the kernel */
    WM_MIN = 0x200,
    WM_MAX = 0x400,
    WM_CUSTOM = 0x800, /* with an operation of the caller's own */

    WM_STREAMED = 0x1000,    /* set shared memory aside for wm_reduce_stream */
    WM_REPEATABLE = 0x2000,  /* the same bits on every run with the same grid and block */
    WM_BLOCK_TOTALS = 0x4000 /* keep each block's own result, for wm_reduce_finish */
};

/* The largest grid for WM_REPEATABLE with WM_CUSTOM or a struct, which keeps a result a block. */
#define WM_MAX_ORDERED_BLOCKS 65536

/* A wm_array for an element-wise reduction with one to three extents, such as
 * WM_REDUCTION(double, WM_SUM | WM_STREAMED, bins, 3). It has fewer than 2^32 elements, each of 64
 * bytes at most. Its `flags` may be WM_SHARED or WM_GLOBAL, to say where a block collects. */
#define WM_REDUCTION(type, how, ...)                                                               \
    wmi_reduced_by(how, WMI_ARRAY(WM_SCOPE_GRID, type, __VA_ARGS__))

#endif
