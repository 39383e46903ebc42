/* workmem: working memory for CUDA kernels. This is the host API, in C11.
 *
 * Conventions that hold for every part:
 *
 *  - A call returns a wm_status, and wm_last_error() explains any but WM_OK. The usual errors are
 *    WM_ERROR_ARGUMENT for a NULL or out-of-range argument, WM_ERROR_NO_MEMORY when the host is out
 *    of memory, WM_ERROR_VERSION for an option that the library is too old to know, and
 *    WM_ERROR_CUDA when a CUDA call fails, as it does after a kernel has crashed.
 *  - A host object is an opaque pointer that belongs to the CUDA context current at its creation.
 *    Any host thread may use it, with any device current, and keeps its own current context. A call
 *    from another context of the same device, other than a green one, is WM_ERROR_UNSUPPORTED. Its
 *    destroy call works from any context, accepts NULL, and frees it even if it fails.
 *  - A call that waits for the device invalidates no graph capture, in this thread or another.
 *  - Stream 0 means what it means in the calling file, under nvcc's `--default-stream` option. Only
 *    in wm_plan_launch, wm_plan_get_space and wm_plan_check is it always the legacy stream.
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
#include "lists.h"
#include "reduce.h"
#include "space.h"
#include "status.h"

#endif
