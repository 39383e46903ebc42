/* A zeroed page of host memory that kernels can reach. It is the library's own and only registered
 * with CUDA, so the host can still read it after its context has faulted or been destroyed. */
#ifndef WORKMEM_SRC_COMMON_HOST_PAGE_H
#define WORKMEM_SRC_COMMON_HOST_PAGE_H

#include "context.h"

/* All zero is no page. */
typedef struct wmi_host_page {
    _Atomic wmi_u64 *words;
    wmi_u64 *on_device;
} wmi_host_page;

/* It needs a context entered. Release with wmi_host_page_close, even after a failure. */
wm_status wmi_host_page_open(const char *call, wmi_host_page *page);

/* It needs `context` entered, unless that has been destroyed. No kernel may still use the page. */
void wmi_host_page_close(wmi_host_page *page, const wmi_context *context);

#endif
