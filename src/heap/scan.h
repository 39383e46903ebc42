/* Checked mode on the host: a walk over all of a heap's memory (layout: detail/heap/guards.h). */
#ifndef WORKMEM_SRC_HEAP_SCAN_H
#define WORKMEM_SRC_HEAP_SCAN_H

#include "access.h"

/* The live allocations of one source line, and the first of them. */
typedef struct wmi_site_use {
    uint64_t allocations, bytes;
    uint64_t first_bytes;
    wmi_caller first_owner;
} wmi_site_use;

typedef struct wmi_scan {
    wmi_site_entry sites[WMI_SITES];
    wmi_site_use uses[WMI_SITES + 1]; /* by wmi_caller.site */
    uint64_t damaged[WMI_MISUSE_KINDS];
    wmi_incident first_damage[WMI_MISUSE_KINDS];
} wmi_scan;

typedef enum wmi_on_damage { WMI_LEAVE_DAMAGE, WMI_REPAIR_DAMAGE } wmi_on_damage;

/* Waits for the device and walks the heap. Mended damage is poison again, so that it is reported
 * once. The caller frees *scan, which stays NULL for a heap that is not checked. */
wm_status wmi_heap_scan(wmi_heap_call call, wmi_on_damage on_damage, wmi_scan **scan);

#endif
