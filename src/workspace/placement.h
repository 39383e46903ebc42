/* Each array's size, location and offset, as layout.c and reduction.c work them out. */
#ifndef WORKMEM_SRC_WORKSPACE_PLACEMENT_H
#define WORKMEM_SRC_WORKSPACE_PLACEMENT_H

#include "common/bounds.h"

#include <workmem/space.h>

/* The widest access, and what CUDA aligns dynamic shared memory to. */
enum { WMI_SHARED_UNIT = 16 };

/* A reduction located in the grid has no bins: its threads combine straight into its rows. */
typedef enum wmi_location {
    WMI_LOCATION_SHARED,
    WMI_LOCATION_SLOT,
    WMI_LOCATION_GRID,
    WMI_LOCATIONS
} wmi_location;

typedef struct wmi_placed_array {
    char name[48];
    unsigned flags, phases;
    size_t alignment;
    size_t copy_bytes; /* of one owner's elements */
    size_t bytes;      /* of all copies in a block, with padding and guards */
    wmi_location location;
    wmi_location spill_location; /* its home when that is not shared memory */
    unsigned widest_window;      /* of a reduction */
    wm_reason reason;
    wmi_space_array device;
} wmi_placed_array;

typedef struct wmi_location_size {
    size_t bytes, zeroed; /* multiples of 16; the zeroed bytes come first */
    size_t alignment;
} wmi_location_size;

typedef struct wmi_layout {
    bool checked;
    unsigned threads;
    size_t count;
    wmi_placed_array arrays[WM_MAX_ARRAYS];
    wmi_placed_array
        block_records[WM_MAX_ARRAYS]; /* of those that are reductions: see reduction.h */
    wmi_location_size locations[WMI_LOCATIONS];
} wmi_layout;

#endif
