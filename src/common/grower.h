/* The host's side of growth while kernels run, for one heap or arena. detail/common/growth.h has
 * the protocol. */
#ifndef WORKMEM_SRC_COMMON_GROWER_H
#define WORKMEM_SRC_COMMON_GROWER_H

#include "context.h"
#include "error.h"

#include <workmem/detail/common/growth.h>

typedef struct wmi_grower wmi_grower;

/* Maps the owner's memory up to `units` in one step, or changes nothing. In the service thread it
 * has no context, so it may only call wmi_mapping_grow and wmi_mapping_shrink. */
typedef wm_status wmi_map_function(const char *call, void *owner, wmi_u32 units);

/* The largest size of an object with no size: `max_bytes`, or the current device's memory if that
 * is less or `max_bytes` is 0. */
wm_status wmi_growth_limit(const char *call, size_t max_bytes, size_t *limit);

/* What such an object starts with: 4 MiB, or WORKMEM_INITIAL_SIZE, but at most `limit`. */
wm_status wmi_initial_size(const char *call, size_t limit, size_t *bytes);

/* Starts serving an owner that has `units` mapped. It needs `context` entered. The owner then gives
 * its kernels a copy of wmi_grower_state. Release with wmi_grower_destroy, even after a failure. */
wm_status wmi_grower_create(const char *call, wmi_grower **grower, const wmi_context *context,
                            wmi_map_function *map, void *owner, wmi_u32 units, wmi_u32 max_units);

/* It needs the context entered, unless that has been destroyed. No kernel may still use the owner.
 * `grower` may be NULL. */
void wmi_grower_destroy(wmi_grower *grower);

/* What kernels start from, or go on from after a pause, if `units` are mapped. */
wmi_growth wmi_grower_state(const wmi_grower *grower, wmi_u32 units);

/* These two never wait. The second is for when a launch is likely to follow; `grower` may
 * be NULL. */
wmi_u32 wmi_grower_units(const wmi_grower *grower);
void wmi_grower_expect(wmi_grower *grower);

/* Between these the caller may change the mappings, while no kernel uses the owner. Resuming drops
 * any request that is outstanding. */
void wmi_grower_pause(wmi_grower *grower);
void wmi_grower_resume(wmi_grower *grower, wmi_u32 units);

/* Adds to wm_last_error() why growth failed, for an outcome other than WMI_GROWN. */
void wmi_grower_explain(wmi_grower *grower, wmi_growth_outcome outcome, size_t max_bytes);

#endif
