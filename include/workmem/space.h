/* Workspaces: arrays with the life of shared memory, at any size. This is the host side.
 *
 * The caller lists a kernel's arrays. A plan puts each in shared memory if it fits, and otherwise
 * in a slot of global scratch, which a block leases from a pool for as long as it runs. */
#ifndef WORKMEM_SPACE_H
#define WORKMEM_SPACE_H

#include "detail/workspace/components.h"
#include "detail/workspace/layout.h"
#include "status.h"

/* The most arrays that a plan can have: 16. */
#define WM_MAX_ARRAYS WMI_SPACE_ARRAYS

/* The handle: a kernel's first parameter. Other languages may treat it as WM_SPACE_BYTES bytes. */
typedef struct wm_space {
    wmi_space_fields wmi;
} wm_space;
#define WM_SPACE_BYTES 640

/* How a WM_REDUCTION is combined: one operation, and any of the options after it. */
enum {
    WM_SUM = 0x100, /* with wm_sum in the kernel */
    WM_MIN = 0x200,
    WM_MAX = 0x400,
    WM_ARGMIN = 0x220, /* of wm_indexed elements */
    WM_ARGMAX = 0x420,
    WM_NANMIN = 0x240, /* skips NaNs */
    WM_NANMAX = 0x440,
    WM_CUSTOM = 0x800, /* with an operation of the caller's own */

    WM_STREAMED = 0x1000,             /* set shared memory aside for wm_reduce_stream */
    WM_REPEATABLE = 0x2000,           /* the same bits on every run with the same grid and block */
    WM_DETERMINISTIC = WM_REPEATABLE, /* another name for it */
    WM_BLOCK_TOTALS = 0x4000          /* keep each block's own result, for wm_reduce_finish */
};

/* The largest grid for WM_REPEATABLE with WM_CUSTOM or a struct, which keeps a row per block. */
#define WM_MAX_ORDERED_BLOCKS 65536

#ifndef __CUDACC_RTC__
#include "detail/common/host_stream.h"

#include <stdio.h>

/* ---- Arrays ---- */

/* Which threads share one copy of an array. */
typedef enum wm_scope {
    WM_SCOPE_BLOCK = 1,
    WM_SCOPE_WARP = 2,
    WM_SCOPE_THREAD = 3,
    WM_SCOPE_GRID = 4 /* a WM_REDUCTION: see reduce.cuh */
} wm_scope;

/* The `flags` of a wm_array. */
enum {
    WM_ZEROED = 1,     /* all zero at entry */
    WM_SHARED = 2,     /* in shared memory, or the plan is refused */
    WM_GLOBAL = 4,     /* in scratch, even if it would fit on chip */
    WM_ON_DEMAND = 8,  /* in scratch that is leased by wm_demand(), not at entry */
    WM_CONTIGUOUS = 16 /* per thread, but not interleaved, so that it has a plain pointer */
};

/* One array of a plan's list. Make it with a macro below; then set any of the last four members. */
typedef struct wm_array {
    size_t struct_size;
    size_t element_size, element_alignment;
    size_t extents[3]; /* each below 2^32; 1 where unused */
    /* 'f', 'i' or 'u' for floating, signed or unsigned elements; otherwise 0. An element of a
     * reduction can also be one to four floats of 8, 16, 32 or 64 bits: 'q', 'e', 's' or 'd'; or
     * integers of those sizes: 'B', 'H', 'I' or 'Q'. */
    int kind;
    int scope;          /* a wm_scope */
    unsigned reduction; /* its operation and options; 0 for any other array */
    unsigned flags;
    /* Bit p is set if the array is alive in phase p, and 0 means always. Arrays with no phase in
     * common may share bytes: put a __syncthreads() between phases. */
    unsigned phases;
    size_t alignment; /* of each copy, if above the element's: a power of two up to 4,096 */
    const char *name; /* for the table and for errors; may be NULL */
} wm_array;

/* A wm_array with a copy for each block, warp or thread. One to three extents follow the type. Put
 * a type that has a comma in parentheses, here and below: WM_PER_BLOCK((pair<int, float>), n). */
#define WM_PER_BLOCK(type, ...) WMI_ARRAY(WM_SCOPE_BLOCK, type, __VA_ARGS__)
#define WM_PER_WARP(type, ...) WMI_ARRAY(WM_SCOPE_WARP, type, __VA_ARGS__)
#define WM_PER_THREAD(type, ...) WMI_ARRAY(WM_SCOPE_THREAD, type, __VA_ARGS__)

/* A wm_array for an element-wise reduction with one to three extents, such as
 * WM_REDUCTION(double, WM_SUM | WM_STREAMED, bins, 3). It has fewer than 2^32 elements, each of 64
 * bytes at most. Its `flags` may be WM_SHARED or WM_GLOBAL, to say where a block collects. */
#define WM_REDUCTION(type, how, ...)                                                               \
    wmi_reduced_by(how, WMI_REDUCED_KIND(WMI_TYPE(type)),                                          \
                   WMI_ARRAY(WM_SCOPE_GRID, type, __VA_ARGS__))

static inline wm_array wmi_array(const char *name, int scope, size_t element_size, int kind,
                                 size_t alignment, size_t a, size_t b, size_t c) {
    const wm_array array = {
        sizeof array, element_size, alignment, {a, b, c}, kind, scope, 0, 0, 0, 0, name};
    return array;
}

static inline wm_array wmi_reduced_by(unsigned how, int kind, wm_array array) {
    array.kind = kind;
    array.reduction = how;
    return array;
}

/* ---- Pools ---- */

/* Scratch and its budget, for any number of plans, streams and host threads. It takes memory as
 * launches need it, and neither moves nor returns any until it is destroyed. */
typedef struct wm_pool wm_pool;

/* The options of wm_pool_create. */
typedef struct wm_pool_options {
    size_t struct_size;
    /* `budget` bytes of the caller's device memory, aligned to 256, to use as the scratch. */
    void *memory;
    union {
        uintptr_t wmi_no_stream;
        /* If set, even to 0, creation first waits for this stream. Give the one on which `memory`
         * was allocated, as memory from a stream-ordered pool can have work pending. */
        cudaStream_t stream;
    };
    uintptr_t wmi_stream_0;
} wm_pool_options;
#define WM_POOL_OPTIONS_INIT                                                                       \
    { sizeof(wm_pool_options), NULL, WMI_STREAM_INIT }

/* Makes a pool, and allocates nothing on the device. A budget of 0 means half of the device's
 * memory, and one above that memory means all of it.
 *
 * Waits:   for `options.stream` if that is set.
 * Capture: yes; it acts at once, and is not recorded. Refused if `options.stream` is captured.
 * Threads: any.
 * Errors:  the usual ones. */
WMI_API wm_status wm_pool_create(wm_pool **pool, size_t budget, const wm_pool_options *options);

/* Releases the pool, or has the last of its plans do so when that is destroyed. From then on,
 * handles and graphs that use the pool must not be launched.
 *
 * Waits:   for the device, as cudaFree does, if it releases a pool that has been used.
 * Capture: yes; it acts at once, and is not recorded.
 * Threads: any. The pool's plans stay usable, but no new one may be made on it.
 * Errors:  the usual ones. */
WMI_API wm_status wm_pool_destroy(wm_pool *pool);

/* ---- Plans ---- */

/* Where the arrays of one kernel and block shape go. It is immutable, and cheap to make. */
typedef struct wm_plan wm_plan;

/* A kernel whose first parameter is a wm_space. In a .cu file, write WM_KERNEL(name) instead. For
 * a kernel loaded by the driver API or NVRTC, zero this and set the first members. */
typedef struct wm_kernel {
    const void *general; /* a cudaKernel_t or CUkernel: the instance for wm_space */
    const void *on_chip; /* the same for wm_shared_space, or NULL */
    int is_function;     /* nonzero if those are CUfunctions instead, as from a module or CuPy */
    int checked;         /* nonzero if it was compiled with -DWM_CHECKED */
    unsigned wmi_layout, wmi_error;
    const void *wmi_symbol;
} wm_kernel;

/* The cudaKernel_t of CUDA 12.4 is no CUkernel, and the driver refuses it. So before 12.8 this
 * finds the current device's CUfunction instead. */
#define WMI_FINDS_FUNCTIONS (CUDART_VERSION < 12080)
static inline cudaError_t wmi_find_kernel(cudaKernel_t *handle, const void *symbol) {
#if WMI_FINDS_FUNCTIONS
    cudaFunction_t function = NULL;
    const cudaError_t error = cudaGetFuncBySymbol(&function, symbol);
    *handle = (cudaKernel_t)function;
    return error;
#else
    return cudaGetKernel(handle, symbol);
#endif
}

static inline wm_kernel wmi_kernel(const void *symbol, const cudaKernel_t found[2],
                                   cudaError_t error) {
    if (error != cudaSuccess)
        cudaGetLastError(); /* wm_plan_create will report it */
    const wm_kernel kernel = {
        found[0],        found[1], WMI_FINDS_FUNCTIONS, WMI_SPACE_CHECKED, WMI_SPACE_LAYOUT,
        (unsigned)error, symbol};
    return kernel;
}

/* For C: gives the kernel with these host symbols, of which `on_chip` may be NULL. It is inline
 * because only the caller's copy of the CUDA runtime knows them.
 *
 * Waits:   no.
 * Capture: yes; it acts at once, and is not recorded.
 * Threads: any.
 * Errors:  none; wm_plan_create reports a symbol that is no kernel. */
static inline wm_kernel wm_kernel_of(const void *general, const void *on_chip) {
    cudaKernel_t found[2] = {NULL, NULL};
    cudaError_t error = wmi_find_kernel(&found[0], general);
    if (error == cudaSuccess && on_chip)
        error = wmi_find_kernel(&found[1], on_chip);
    return wmi_kernel(general, found, error);
}

/* The options of wm_plan_create. */
typedef struct wm_plan_options {
    size_t struct_size;
    wm_pool *pool; /* NULL: the plan has a pool of its own, */
    size_t budget; /* with this budget */
    /* Spill arrays as needed to keep this many blocks resident. With 0, a plan that needs a slot
     * anyway may spill more for the sake of occupancy; with 1, all that fits stays on chip. */
    unsigned blocks_per_sm;
    unsigned slot_numbers; /* nonzero: wm_slot() works wherever the arrays are */
    /* Blocks that wait for each other must not wait for slots, so with either of these the budget
     * has to hold a slot for every block of the grid. */
    unsigned cooperative; /* nonzero: launch cooperatively */
    unsigned cluster[3];  /* launch in clusters of this shape; __cluster_dims__ is detected */
} wm_plan_options;
/* clang-format off */
#define WM_PLAN_OPTIONS_INIT {sizeof(wm_plan_options), NULL, 0, 0, 0, 0, {0, 0, 0}}
/* clang-format on */

/* Makes a plan for `kernel` in blocks of shape `block`. It places `arrays`, earlier ones first,
 * raises the kernel's limit of dynamic shared memory as needed, and allocates nothing on the
 * device.
 *
 * Waits:   no.
 * Capture: yes; it acts at once, and is not recorded.
 * Threads: any.
 * Errors:  WM_ERROR_NO_MEMORY if the WM_SHARED arrays do not fit, or the budget cannot serve one
 *          block. WM_ERROR_ARGUMENT if the kernel cannot run with this block or `blocks_per_sm`.
 *          WM_ERROR_VERSION if its headers are of another release. */
WMI_API wm_status wm_plan_create(wm_plan **plan, wm_kernel kernel, dim3 block,
                                 const wm_array *arrays, size_t count,
                                 const wm_plan_options *options);

/* Releases the plan. Its launches and graphs stay valid for as long as its pool exists.
 *
 * Waits:   as wm_pool_destroy does, if the pool is its own or was waiting for this plan.
 * Capture: yes; it acts at once, and is not recorded.
 * Threads: no other call on the plan may be running, or follow.
 * Errors:  the usual ones. */
WMI_API wm_status wm_plan_destroy(wm_plan *plan);

/* Launches the plan's kernel, from C. `arguments` points at each of its arguments after the
 * wm_space. An empty grid succeeds and does nothing.
 *
 * Waits:   not for the kernel. It may wait while the pool allocates, as at the first launch, or
 *          takes back memory from an earlier launch.
 * Capture: recorded, even the first launch.
 * Threads: any.
 * Errors:  WM_ERROR_NO_MEMORY if the budget or the device cannot hold what this grid needs.
 *          WM_ERROR_UNSUPPORTED if scratch needs virtual memory management and the device has
 *          none. WM_ERROR_ARGUMENT for a cooperative grid that cannot all be resident, or
 *          for an empty grid if the plan has a reduction: launch one block. */
WMI_API wm_status wm_plan_launch(wm_plan *plan, dim3 grid, cudaStream_t stream,
                                 void *const *arguments, size_t count);

/* wm_plan_launch, but refused unless `symbol` is the kernel that the plan was made for. */
WMI_API wm_status wmi_launch_typed(wm_plan *plan, const void *symbol, dim3 grid,
                                   cudaStream_t stream, void *const *arguments, size_t count);

/* Gives the handle and the dynamic shared size for launching `grid` on `stream` by other means.
 * They last as long as the pool. The launch may be a programmatic dependent one.
 *
 * Waits:   as wm_plan_launch does.
 * Capture: yes; for a graph, it must be called during the capture.
 * Threads: any.
 * Errors:  those of wm_plan_launch. */
WMI_API wm_status wm_plan_get_space(wm_plan *plan, dim3 grid, cudaStream_t stream, wm_space *space,
                                    size_t *shared_bytes);

/* Reports and clears the first fault that a kernel using the plan's pool has recorded.
 *
 * Waits:   for `stream`.
 * Capture: refused.
 * Threads: any.
 * Errors:  WM_ERROR_MISUSE for a broken rule, such as a wrong block shape or type, or in checked
 *          mode an overrun; and for launches of one reduction that overlapped with too little room
 *          or with one result. WM_ERROR_VERSION if a kernel and its plan differ in release or in
 *          checked mode. */
WMI_API wm_status wm_plan_check(wm_plan *plan, cudaStream_t stream);

/* ---- What a plan decided ----
 *
 * Waits:   no.
 * Capture: yes; it acts at once, and is not recorded.
 * Threads: any. */

/* A plan's memory and occupancy, for one grid. */
typedef struct wm_plan_info {
    size_t struct_size;
    size_t shared_bytes;        /* dynamic shared memory for each block */
    size_t static_shared_bytes; /* the kernel's own */
    size_t shared_limit;        /* the most that shared_bytes could be */
    size_t slot_bytes;
    size_t slot_count;    /* the least of the grid, resident_blocks and what the budget holds */
    size_t scratch_bytes; /* global memory that one launch of the grid needs */
    size_t pool_bytes;    /* what the pool holds now, for all of its plans */
    size_t budget;
    size_t resident_blocks; /* on the whole device */
    unsigned blocks_per_sm;
    unsigned on_chip; /* nonzero if the wm_shared_space instance can run the plan */
} wm_plan_info;
#define WM_PLAN_INFO_INIT                                                                          \
    { sizeof(wm_plan_info), 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0 }

/* Why an array is where it is. */
typedef enum wm_reason {
    WM_REASON_FITS = 1,
    WM_REASON_ASKED = 2,     /* by WM_SHARED, WM_GLOBAL or WM_ON_DEMAND */
    WM_REASON_TOO_LARGE = 3, /* for the shared memory that earlier arrays left */
    WM_REASON_RESIDENCY = 4  /* it would fit, but would leave too few blocks resident */
} wm_reason;

/* Where one array is. */
typedef struct wm_placement {
    size_t struct_size;
    size_t offset, bytes; /* within shared memory or the slot, for a whole block */
    unsigned shared;      /* nonzero if it is in shared memory */
    int reason;           /* a wm_reason */
} wm_placement;
#define WM_PLACEMENT_INIT                                                                          \
    { sizeof(wm_placement), 0, 0, 0, 0 }

/* Gives the numbers for a launch of `grid`.
 *
 * Errors:  WM_ERROR_NO_MEMORY if the budget cannot serve that grid. */
WMI_API wm_status wm_plan_get_info(const wm_plan *plan, dim3 grid, wm_plan_info *info);

/* Gives the placement of the array at position `array` of the plan's list.
 *
 * Errors:  the usual ones. */
WMI_API wm_status wm_plan_get_placement(const wm_plan *plan, size_t array, wm_placement *placement);

/* Writes the numbers and every placement as a table.
 *
 * Errors:  those of wm_plan_get_info, and WM_ERROR_ARGUMENT if the write fails. */
WMI_API wm_status wm_plan_print(const wm_plan *plan, dim3 grid, FILE *file);

#endif
#endif
