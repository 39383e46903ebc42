/* The arithmetic of a workspace: each array's size, location and offset. It makes no CUDA call. */
#ifndef WORKMEM_SRC_WORKSPACE_LAYOUT_H
#define WORKMEM_SRC_WORKSPACE_LAYOUT_H

#include "placement.h"

/* Checks and sizes the caller's arrays. Each is put in shared memory unless it asks otherwise. */
wm_status wmi_layout_read(const char *call, wmi_layout *layout, const wm_array *arrays,
                          size_t count, unsigned threads, bool checked);

/* Keeps the must-be-shared arrays on chip and then, earlier ones first, those others that still
 * fit in `limit`. An array that would have fitted `device_limit` is said to yield to residency. */
void wmi_layout_spill(wmi_layout *layout, size_t limit, size_t device_limit);

/* Of the arrays that are on chip by choice, keeps those that fit in `limit`, earlier ones first,
 * and moves the others to the slot. A reduction's bins stay, as they would otherwise be shared by
 * the grid. */
void wmi_layout_evict(wmi_layout *layout, size_t limit);

/* The dynamic shared memory that the arrays need, with the room to align them. */
size_t wmi_layout_shared_bytes(const wmi_layout *layout);

/* A bit for each array in `location` that has all of `flags`. */
unsigned wmi_layout_select(const wmi_layout *layout, wmi_location location, unsigned flags);

/* A bit for each array whose guards no other array's elements can overwrite. */
unsigned wmi_layout_guarded(const wmi_layout *layout);

#endif
