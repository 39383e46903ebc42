/* The driver API's calls, fetched through the runtime so that nothing links the driver library. */
#ifndef WORKMEM_SRC_COMMON_DRIVER_H
#define WORKMEM_SRC_COMMON_DRIVER_H

#include <workmem/status.h>

#include <cudaTypedefs.h>

typedef struct wmi_driver_call {
    const char *name;
    void *place; /* of the function pointer to set */
} wmi_driver_call;

wm_status wmi_find_driver_calls(const char *call, const wmi_driver_call *wanted, size_t count);

/* As wmi_cuda. `explain` is the driver's cuGetErrorString. */
wm_status wmi_driver(const char *call, const char *doing, PFN_cuGetErrorString_v6000 explain,
                     CUresult result);

#endif
