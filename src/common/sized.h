/* Public structs that begin with `size_t struct_size`, so that later releases can add members. */
#ifndef WORKMEM_SRC_COMMON_SIZED_H
#define WORKMEM_SRC_COMMON_SIZED_H

#include <workmem/status.h>

/* Copies the caller's options over a zeroed `ours`; `theirs` may be NULL. Options that are newer
 * than this library are refused when they set a member that it does not know. */
wm_status wmi_read_options(const char *call, void *ours, size_t our_size, const void *theirs);

/* Copies as much of `ours` as the caller's struct has room for, and zeroes the rest of it. */
wm_status wmi_write_results(const char *call, void *theirs, const void *ours, size_t our_size);

#endif
