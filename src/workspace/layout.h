/* The arithmetic of a workspace: each array's size, home and offset. It makes no CUDA call. */
#ifndef WORKMEM_SRC_WORKSPACE_LAYOUT_H
#define WORKMEM_SRC_WORKSPACE_LAYOUT_H

#include "common/bounds.h"

#include <workmem/space.h>

/* A reduction whose home is the grid has no bins: its threads combine straight into its rows. */
/* The widest access, and what CUDA aligns dynamic shared memory to. */
enum { WMI_SHARED_UNIT = 16 };

typedef enum wmi_home { WMI_HOME_SHARED, WMI_HOME_SLOT, WMI_HOME_GRID, WMI_HOMES } wmi_home;

typedef struct wmi_placed_array {
    char name[48];
    unsigned flags, phases;
    size_t alignment;
    size_t copy_bytes; /* of one owner's elements */
    size_t bytes;      /* of all copies in a block, with padding and guards */
    wmi_home home;
    wmi_home refuge;        /* its home when that is not shared memory */
    unsigned widest_window; /* of a reduction */
    wm_reason reason;
    wmi_space_array device;
} wmi_placed_array;

typedef struct wmi_home_size {
    size_t bytes, zeroed; /* multiples of 16; the zeroed bytes come first */
    size_t alignment;
} wmi_home_size;

typedef struct wmi_layout {
    bool checked;
    unsigned threads;
    size_t count;
    wmi_placed_array arrays[WM_MAX_ARRAYS];
    wmi_placed_array desks[WM_MAX_ARRAYS]; /* of those that are reductions: see reduction.h */
    wmi_home_size homes[WMI_HOMES];
} wmi_layout;

/* Checks and sizes the caller's arrays. Each is put in shared memory unless it asks otherwise. */
wm_status wmi_layout_read(const char *call, wmi_layout *layout, const wm_array *arrays,
                          size_t count, unsigned threads, bool checked);

/* Keeps the must-be-shared arrays on chip and then, earlier ones first, those others that still
 * fit in `limit`. An array that would have fitted `device_limit` is said to yield to residency. */
void wmi_layout_spill(wmi_layout *layout, size_t limit, size_t device_limit);

/* The dynamic shared memory that the arrays need, with the room to align them. */
size_t wmi_layout_shared_bytes(const wmi_layout *layout);

/* A bit for each array in `home` that has all of `flags`. */
unsigned wmi_layout_select(const wmi_layout *layout, wmi_home home, unsigned flags);

/* A bit for each array whose guards no other array's elements can overwrite. */
unsigned wmi_layout_guarded(const wmi_layout *layout);

static inline size_t wmi_align(size_t bytes, size_t unit) {
    return (bytes + unit - 1) / unit * unit;
}

#endif
