/* The lists' host object, and what its files share. */
#ifndef WORKMEM_SRC_LISTS_LISTS_H
#define WORKMEM_SRC_LISTS_LISTS_H

#include "common/context.h"
#include "heap/dependents.h"
#include "kernels.h"

#include <pthread.h>

struct wm_lists {
    wmi_context context;
    const wmi_lists_kernels *kernels;
    int sm_count;
    wm_lists_ref ref;
    wmi_dependent *heads; /* owns the links and the sizes */
    void *allocation;     /* the rest: the fault records, `scratch` and the inline items */

    pthread_mutex_t mutex; /* held while a call uses the fault records or `scratch` */
    wmi_csr scratch;       /* the members that every export shares */
    cudaEvent_t scanned;   /* after the latest use of `scratch` outside a capture */
};

static inline size_t wmi_lists_item_bytes(const wm_lists *lists) {
    return lists->ref.wmi_format & WMI_FORMAT_ITEM_MASK;
}

/* Refuses NULL, and lists whose heap is gone. On success, wmi_context_leave undoes it. */
wm_status wmi_lists_enter(const char *call, const wm_lists *lists, wmi_context_scope *scope);

/* Copies to the host once the stream's work is done, and waits for that. Refused under capture. */
wm_status wmi_lists_read(const char *call, void *host, const void *device, size_t bytes,
                         cudaStream_t stream);

#endif
