/* The version, and how calls report failure. */
#ifndef WORKMEM_STATUS_H
#define WORKMEM_STATUS_H

#include "detail/common/base.h"

/* The release of these headers. */
#define WM_VERSION_MAJOR 0
#define WM_VERSION_MINOR 1
#define WM_VERSION_PATCH 0

/* The headers' version as one number: 0.1.0 is 100, and 1.2.3 is 10203. */
#define WM_VERSION (WM_VERSION_MAJOR * 10000 + WM_VERSION_MINOR * 100 + WM_VERSION_PATCH)

#ifndef __CUDACC_RTC__

/* What a host call returns. */
typedef enum wm_status {
    WM_OK = 0,
    WM_ERROR_ARGUMENT = 1,    /* an argument is missing, out of range or overflows */
    WM_ERROR_NO_MEMORY = 2,   /* a heap, a budget, the card or the host has too little room */
    WM_ERROR_MISUSE = 3,      /* a kernel broke a rule: a bad free, an overrun, a wrong shape */
    WM_ERROR_CORRUPT = 4,     /* the library's own metadata is inconsistent */
    WM_ERROR_UNSUPPORTED = 5, /* not on this device, on this object, or under graph capture */
    WM_ERROR_VERSION = 6,     /* the headers and the library do not match */
    WM_ERROR_CUDA = 7         /* a CUDA call failed */
} wm_status;

/* Explains this thread's last failed call: the call, the cause, the numbers and the remedy. The
 * text lasts until this thread's next failed call. It is "" before the first.
 *
 * Waits:   no.
 * Capture: yes; it acts at once, and is not recorded.
 * Threads: any; each has its own text.
 * Errors:  none. */
WMI_API const char *wm_last_error(void);

/* The status as it is spelt in C, such as "WM_ERROR_NO_MEMORY", or "unknown status" for any other
 * number. The text lasts as long as the library. It needs no GPU.
 *
 * Waits:   no.
 * Capture: yes; it acts at once, and is not recorded.
 * Threads: any.
 * Errors:  none. */
WMI_API const char *wm_status_name(wm_status status);

/* The WM_VERSION that the library was built with. It needs no GPU.
 *
 * Waits:   no.
 * Capture: yes; it acts at once, and is not recorded.
 * Threads: any.
 * Errors:  none. */
WMI_API int wm_version(void);

#endif
#endif
