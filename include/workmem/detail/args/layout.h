/* The bytes of a packed args parameter, which the host library writes and kernels read:
 *
 *     | head | one span an array | the arrays, if they fit |
 *
 * The arrays lie in the same order and at the same offsets, inline or staged. */
#ifndef WORKMEM_DETAIL_ARGS_LAYOUT_H
#define WORKMEM_DETAIL_ARGS_LAYOUT_H

#include "../common/base.h"

typedef struct wmi_args_head {
    const char *staged; /* the arrays in device memory; NULL when they are inline */
    wmi_u64 id;         /* of the staged pack, unique within its wm_staging */
} wmi_args_head;

typedef struct wmi_args_span {
    wmi_u32 offset; /* in bytes, a multiple of the args' alignment */
    wmi_u32 length; /* in elements */
} wmi_args_span;

/* Every array starts at a multiple of the args' alignment, which lies between these. */
#define WMI_ARGS_ALIGNMENT 16
#define WMI_ARGS_MOST_ALIGNED 128

#define WMI_ARGS_ROUND_UP(bytes, alignment)                                                        \
    (((size_t)(bytes) + (alignment)-1) / (alignment) * (alignment))
#define WMI_ARGS_HEAD_SIZE(count, alignment)                                                       \
    WMI_ARGS_ROUND_UP(sizeof(wmi_args_head) + (count) * sizeof(wmi_args_span), alignment)

/* CUDA's limit on all the parameters of a kernel. */
#define WMI_PARAMETER_LIMIT 32764

#endif
