/* Device memory that grows in place: a range of reserved addresses, mapped from its start. */
#ifndef WORKMEM_SRC_COMMON_MAPPING_H
#define WORKMEM_SRC_COMMON_MAPPING_H

#include "driver.h"

typedef struct wmi_mapping_calls {
    PFN_cuGetErrorString_v6000 explain;
    PFN_cuMemGetAllocationGranularity_v10020 granularity;
    PFN_cuMemAddressReserve_v10020 reserve;
    PFN_cuMemAddressFree_v10020 unreserve;
    PFN_cuMemCreate_v10020 create;
    PFN_cuMemRelease_v10020 release;
    PFN_cuMemMap_v10020 map;
    PFN_cuMemUnmap_v10020 unmap;
    PFN_cuMemSetAccess_v10020 set_access;
} wmi_mapping_calls;

typedef struct wmi_piece wmi_piece;

/* All zero is an empty mapping. Sizes are multiples of `granule`. */
typedef struct wmi_mapping {
    char *base;
    size_t reserved, mapped, granule;
    wmi_piece *last_piece;
    int device;
    wmi_mapping_calls driver;
} wmi_mapping;

/* Each needs the device current, and changes nothing if it fails. */

/* Reserves addresses, and takes no memory. wmi_mapping_release undoes it. */
wm_status wmi_mapping_reserve(const char *call, wmi_mapping *mapping, int device, size_t bytes);

/* Maps at least the first `bytes`, by adding one piece. Kernels may be using the earlier ones. */
wm_status wmi_mapping_grow(const char *call, wmi_mapping *mapping, size_t bytes);

/* These do not wait: no kernel may still be using the memory. Shrinking unmaps the pieces that
 * lie wholly beyond the first `bytes`. */
void wmi_mapping_shrink(wmi_mapping *mapping, size_t bytes);
void wmi_mapping_release(wmi_mapping *mapping);

#endif
