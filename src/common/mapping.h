/* Device memory that grows in place: a range of reserved addresses, mapped from its start. */
#ifndef WORKMEM_SRC_COMMON_MAPPING_H
#define WORKMEM_SRC_COMMON_MAPPING_H

#include <workmem/status.h>

typedef struct wmi_piece wmi_piece;

/* All zero is an empty mapping. Sizes are multiples of `granule`. */
typedef struct wmi_mapping {
    char *base;
    size_t reserved, mapped, granule;
    wmi_piece *last_piece;
    int device;
} wmi_mapping;

/* Each works in any thread, with or without a context, and changes nothing if it fails. */

/* Reserves addresses, and takes no memory. wmi_mapping_release undoes it. */
wm_status wmi_mapping_reserve(const char *call, wmi_mapping *mapping, int device, size_t bytes);

/* Maps at least the first `bytes`, by adding one piece. Kernels may be using the earlier ones. */
wm_status wmi_mapping_grow(const char *call, wmi_mapping *mapping, size_t bytes);

/* These do not wait: no kernel may still be using the memory. Shrinking unmaps the pieces that
 * lie wholly beyond the first `bytes`. */
void wmi_mapping_shrink(wmi_mapping *mapping, size_t bytes);
void wmi_mapping_release(wmi_mapping *mapping);

#endif
