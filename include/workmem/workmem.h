/* workmem: working memory for CUDA kernels. This is the host API, in C11.
 *
 * Conventions that hold for every part:
 *
 *  - A call returns a wm_status, and wm_last_error() explains any but WM_OK. The usual errors are
 *    WM_ERROR_ARGUMENT for a NULL or out-of-range argument, WM_ERROR_NO_MEMORY when the host is out
 *    of memory, WM_ERROR_VERSION for an option that the library is too old to know, and
 *    WM_ERROR_CUDA when a CUDA call fails, as it does after a kernel has crashed.
 *  - A host object is an opaque pointer that belongs to the device current at its creation. Any
 *    host thread may use it. Its destroy call accepts NULL, and frees it even if it fails.
 *  - Stream 0 is the legacy default stream. Only wm_launch and wm_args_pack follow nvcc's
 *    `--default-stream` option; elsewhere, pass cudaStreamPerThread.
 *  - A kernel gets a small handle by value, whose members are private.
 *  - An options or results struct begins with `struct_size`, so that it can grow. Start from its
 *    _INIT macro. NULL options, like zeroed members, mean the defaults.
 *  - Compiling with -DWM_CHECKED turns on checked mode, which finds overruns and use-after-free.
 *  - Names that begin with wmi_ or WMI_ are internal, and may change in any release. */
#ifndef WORKMEM_WORKMEM_H
#define WORKMEM_WORKMEM_H

#include "arena.h"
#include "args.h"
#include "dropin.h"
#include "heap.h"
#include "reduce.h"
#include "space.h"
#include "status.h"

#endif
