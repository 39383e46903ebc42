/* The process's one service thread, which polls for requests from running kernels. Nothing in CUDA
 * can wake it: a stream that waited for a request would hang the program's cudaDeviceSynchronize.
 *
 * It runs while it has clients, and until exit or dlclose at the latest. It blocks every signal,
 * has no CUDA context, and takes no lock that any thread holds while waiting for the device. */
#ifndef WORKMEM_SRC_COMMON_SERVICE_H
#define WORKMEM_SRC_COMMON_SERVICE_H

#include "context.h"

typedef struct wmi_client {
    /* Answers a request, if there is one, and says whether there was. */
    bool (*serve)(struct wmi_client *);
    wmi_context context; /* once that is destroyed, the client is dropped */
    struct wmi_client *next;
} wmi_client;

wm_status wmi_service_add(const char *call, wmi_client *client);

/* On return its `serve` is not running, and never will. It need not have been added. */
void wmi_service_remove(wmi_client *client);

/* Says that a request may come soon, so that the thread polls often for a while. It never waits. */
void wmi_service_expect(void);

#endif
