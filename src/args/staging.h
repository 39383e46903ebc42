/* The way to the device for args that do not fit inline. */
#ifndef WORKMEM_SRC_ARGS_STAGING_H
#define WORKMEM_SRC_ARGS_STAGING_H

#include <workmem/args.h>

/* Writes what is to be sent into pinned memory. */
typedef void wmi_staging_filler(char *to, const void *context);

size_t wmi_staging_bytes(const wm_staging *staging);

/* Puts `bytes` from `fill` on the device at `alignment`, in time for the work that follows on
 * `stream`, and points `head` at them. They stay until wmi_staging_release, and until the work
 * before that is done. */
wm_status wmi_staging_send(const char *call, wm_staging *staging, cudaStream_t stream, size_t bytes,
                           size_t alignment, wmi_staging_filler *fill, const void *context,
                           wmi_args_head *head);
wm_status wmi_staging_release(const char *call, wm_staging *staging, const wmi_args_head *head);

#endif
