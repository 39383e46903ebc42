/* Asking about and launching the caller's kernels. It goes through the driver API, as the runtime
 * does not take the CUfunctions of a module. */
#ifndef WORKMEM_SRC_WORKSPACE_KERNEL_H
#define WORKMEM_SRC_WORKSPACE_KERNEL_H

#include "common/driver.h"

#include <workmem/space.h>

/* One instance of a kernel whose first parameter is a wm_space, on one device. */
typedef struct wmi_instance {
    CUfunction function;
    int device;
    int registers, most_threads;
    bool clustered;       /* by __cluster_dims__ */
    size_t static_shared; /* up to where the dynamic part starts */
    size_t opted_in;      /* its limit on dynamic shared memory, when it was examined */
    size_t device_limit;  /* the highest that can go */
} wmi_instance;

/* These need the context entered. `handle` is a CUfunction if `is_function`, or else a CUkernel. */
wm_status wmi_instance_examine(const char *call, int device, const void *handle, bool is_function,
                               wmi_instance *kernel);

/* Lets it be launched with `shared_bytes`. The limit only ever rises to the device's, so threads
 * that race here agree, and no plan undoes another's. */
wm_status wmi_instance_opt_in(const char *call, const wmi_instance *kernel, size_t shared_bytes);

wm_status wmi_instance_occupancy(const char *call, const wmi_instance *kernel, unsigned threads,
                                 size_t shared_bytes, unsigned *blocks_per_sm);

/* `options` says whether the launch is cooperative or has clusters. */
wm_status wmi_instance_launch(const char *call, const wmi_instance *kernel, dim3 grid, dim3 block,
                              size_t shared_bytes, cudaStream_t stream,
                              const wm_plan_options *options, void **arguments);

#endif
