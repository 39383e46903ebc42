/* The heap behind the drop-in (dropin.cuh), for a program that wants to look at it. */
#ifndef WORKMEM_DROPIN_H
#define WORKMEM_DROPIN_H

#include "heap.h"

#ifndef __CUDACC_RTC__

/* Gives the current context's heap, to check, grow or reset, but not to destroy. It lasts until
 * cudaDeviceReset. The call also creates the heap if need be, and passes it to every file's
 * kernels. Launches through the runtime do that by themselves, and launches through the driver API
 * do not.
 *
 * Waits:   only for its own set-up, on a stream of its own.
 * Capture: yes; it acts at once, and is not recorded.
 * Threads: any.
 * Errors:  WM_ERROR_NO_MEMORY if the device is out of memory. WM_ERROR_ARGUMENT for a malformed
 *          WORKMEM_HEAP_SIZE. WM_ERROR_UNSUPPORTED in a process's 65th context. */
WMI_API wm_status wm_dropin_get_heap(wm_heap **heap);

#endif
#endif
