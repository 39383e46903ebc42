/* What the host library and a kernel agree on about a workspace: the handle and the pool's
 * metadata. Any change to this layout raises WMI_SPACE_LAYOUT. */
#ifndef WORKMEM_DETAIL_WORKSPACE_LAYOUT_H
#define WORKMEM_DETAIL_WORKSPACE_LAYOUT_H

#include "../common/base.h"

#define WMI_SPACE_LAYOUT 2u
#define WMI_SPACE_ARRAYS 16
#define WMI_NO_SLOT 0xffffffffu

#ifdef WM_CHECKED
#define WMI_SPACE_CHECKED 1u
#else
#define WMI_SPACE_CHECKED 0u
#endif

/* A handle's signature, which a kernel compares with its own at entry. */
enum {
    WMI_SIGNATURE_SETUP = 1,   /* shared memory has to be cleared or aligned at entry */
    WMI_SIGNATURE_GENERAL = 2, /* the wm_shared_space instance cannot run it */
    WMI_SIGNATURE_CHECKED = 4,
    WMI_SIGNATURE_LAYOUT = 8
};

WMI_BOTH wmi_u32 wmi_space_signature(bool checked) {
    return WMI_SPACE_LAYOUT * WMI_SIGNATURE_LAYOUT + (checked ? WMI_SIGNATURE_CHECKED : 0);
}

/* Which threads share a copy of an array, and how the copies are laid out. */
typedef enum wmi_form {
    WMI_FORM_BLOCK = 1,
    WMI_FORM_WARP,
    WMI_FORM_INTERLEAVED, /* per thread: element i of thread t is number i * pitch + t */
    WMI_FORM_CONTIGUOUS,  /* per thread, one copy after another */
    WMI_FORM_REDUCTION    /* a block's bins: see reduction_layout.h */
} wmi_form;

/* A tag is an array's element size, kind ('f', 'i', 'u' or 0) and form. No array has tag 0. */
enum { WMI_TAG_KIND_SHIFT = 4, WMI_TAG_SIZE_SHIFT = 12, WMI_LARGEST_ELEMENT = (1 << 20) - 1 };

WMI_BOTH wmi_u32 wmi_tag(size_t element_size, int kind, wmi_form form) {
    return (wmi_u32)element_size << WMI_TAG_SIZE_SHIFT | (wmi_u32)kind << WMI_TAG_KIND_SHIFT | form;
}

WMI_BOTH wmi_u32 wmi_tag_size(wmi_u32 tag) {
    return tag >> WMI_TAG_SIZE_SHIFT;
}

WMI_BOTH int wmi_tag_kind(wmi_u32 tag) {
    return (unsigned char)(tag >> WMI_TAG_KIND_SHIFT);
}

WMI_BOTH wmi_form wmi_tag_form(wmi_u32 tag) {
    return (wmi_form)(tag % (1u << WMI_TAG_KIND_SHIFT));
}

/* In checked mode, the bytes of guard that follow each contiguous copy of an array. */
WMI_BOTH wmi_u32 wmi_space_guard_bytes(wmi_u32 element_size) {
    return element_size < 32 ? 32 : element_size > 256 ? 256 : element_size;
}

/* What a reduction has in the handle, beside its bins' offset and its extents. */
typedef struct wmi_reduction_fields {
    wmi_u32 rows; /* from the launch's memory, in WMI_ROWS_UNITs */
    unsigned short
        block_record;   /* from the start of the shared arrays, in sizeof(wmi_block_record)s */
    unsigned short how; /* as declared, with WMI_WINDOW_BITS and WMI_HAS_BINS */
} wmi_reduction_fields;

typedef struct wmi_space_array {
    wmi_u64 offset; /* from the start of the shared arrays, or of the slot */
    union {
        wmi_u64 stride; /* bytes between owners' copies or, if interleaved, between elements */
        wmi_reduction_fields reduction;
    };
    wmi_u32 extents[3];
    wmi_u32 tag;
} wmi_space_array;

/* How a block gets its slot. */
typedef enum wmi_slot_mode {
    WMI_SLOT_NONE,
    WMI_SLOT_OWNED, /* the launch has a private slot for each block */
    WMI_SLOT_LEASED_AT_ENTRY,
    WMI_SLOT_LEASED_ON_DEMAND
} wmi_slot_mode;

/* A block's lease. It is at the start of dynamic shared memory, below every array, so that an
 * overrun cannot reach it. */
typedef struct wmi_lease {
    wmi_u32 inside; /* threads that have entered and not yet left */
    wmi_u32 slot;   /* or WMI_NO_SLOT */
    wmi_u32 lock;   /* the slot lock's bit, counted from the first lock word; or WMI_NO_SLOT */
    unsigned short first_range, end_range;
} wmi_lease;

typedef enum wmi_space_fault_kind {
    WMI_FAULT_SIGNATURE = 1, /* found: the kernel's; wanted: the handle's */
    WMI_FAULT_BLOCK_SHAPE,   /* found and wanted: wmi_block_shape()s */
    WMI_FAULT_SHARED_SIZE,   /* bytes */
    WMI_FAULT_GRID_SIZE,     /* blocks */
    WMI_FAULT_COOPERATIVE,
    WMI_FAULT_NESTED,
    WMI_FAULT_NOT_READY,
    WMI_FAULT_NO_SLOT,
    WMI_FAULT_NOT_LISTED_SHARED,
    WMI_FAULT_TAG,   /* found: the kernel's; wanted: the plan's */
    WMI_FAULT_INDEX, /* found: the index; wanted: the length */
    WMI_FAULT_GUARD, /* found: a damaged element's offset; wanted: the array's bytes */

    WMI_FAULT_OPERATION,      /* found: the kernel's; wanted: the plan's */
    WMI_FAULT_TOO_FEW_VALUES, /* elements */
    WMI_FAULT_NO_BLOCK_TOTALS,
    WMI_FAULT_NOT_STREAMED,
    WMI_FAULT_FINISHED,
    WMI_FAULT_OPENED_TWICE,
    WMI_FAULT_RESULTS_DIFFER,
    WMI_FAULT_MIXED_REDUCTIONS,
    WMI_FAULT_UNFINISHED,
    WMI_FAULT_OVERLAP, /* wanted: the launches that its memory has room for */
    WMI_FAULT_SAME_RESULT
} wmi_space_fault_kind;

WMI_BOTH wmi_u32 wmi_block_shape(wmi_u32 x, wmi_u32 y, wmi_u32 z) {
    return x + (y << 11) + (z << 22);
}

/* The first rule that a kernel broke since the last check. */
typedef struct wmi_space_fault {
    wmi_u32 claimed; /* by the one thread that writes the rest */
    wmi_u32 kind;    /* written last */
    wmi_u64 found, wanted;
    wmi_u32 block[3], thread[3];
    wmi_u32 line;
    wmi_u32 array, element_size;
    char file[68]; /* the end of its name, in checked mode */
} wmi_space_fault;

/* Range locks divide a pool's addresses: 256 KiB each up to 4 MiB, then eight for each doubling. */
enum {
    WMI_SMALLEST_RANGE = 1 << 18,
    WMI_RANGES_PER_DOUBLING = 8,
    WMI_RANGES = 192,
    WMI_LOCK_BANKS = 32,
    WMI_AREA_LOCKS = 32
};
#define WMI_LARGEST_POOL (1ull << 42)

WMI_BOTH wmi_u32 wmi_range_of(wmi_u64 offset) {
    wmi_u32 step = (wmi_u32)(offset / WMI_SMALLEST_RANGE), range = 0;
    for (; step >= 2 * WMI_RANGES_PER_DOUBLING; step /= 2)
        range += WMI_RANGES_PER_DOUBLING;
    return range + step;
}

typedef struct wmi_range_lock {
    wmi_u64 word;
    char padding[120];
} wmi_range_lock;

/* All zero when new. The slot locks follow it: a shard of WMI_LOCK_BANKS words for each SM. */
typedef struct wmi_pool_metadata {
    wmi_space_fault fault;
    wmi_range_lock ranges[WMI_RANGES + WMI_AREA_LOCKS]; /* the last for owned slots: lease.cuh */
} wmi_pool_metadata;

/* A launch's slots. Slot i is bytes [start + i * bytes, start + (i + 1) * bytes) of the pool. */
typedef struct wmi_scratch {
    char *memory; /* of slot 0 */
    wmi_u64 start, bytes;
    wmi_u64 zeroed; /* leading bytes to clear */
    wmi_u32 count;
    wmi_u32 shards;     /* of the slot locks */
    wmi_u32 first_lock; /* see lease.cuh for this and the next */
    unsigned short bank;
    unsigned short most_cooperating; /* blocks of a cooperative launch; 0 if the library launches */
} wmi_scratch;

typedef struct wmi_space_fields {
    wmi_pool_metadata
        *metadata; /* First in every layout, as is `signature`, to report a mismatch. */
    wmi_u32 signature;

    /* Each thread keeps these three up to date in its own copy of the handle. */
    wmi_u32 ready; /* a bit for each array that may be used now; 0 outside WM_ENTER's scope */
    wmi_u32 slot;
    wmi_u32 shared_start; /* of the arrays, within dynamic shared memory */

    wmi_u32 shape;
    wmi_u32 shared_bytes;
    wmi_u32 shared_alignment;
    wmi_u32 shared_zeroed;      /* leading bytes to clear */
    wmi_u32 slot_mode;          /* a wmi_slot_mode */
    wmi_u32 in_slot, on_demand; /* a bit for each array, as in the next two */
    unsigned short guarded, listed_shared;

    /* How many grids can use `launch_memory` at once: see reduce/record.cuh. */
    unsigned char records, row_copies; /* of each reduction */
    unsigned char may_overlap; /* 0 if the library launched it, and so ordered it with the others */
    unsigned char area_lock;

    unsigned short has_lease; /* nonzero if shared memory has room for a wmi_lease */
    unsigned short
        twins;      /* a bit for each reduction that has another's operation and element size */
    wmi_u64 blocks; /* in the grid that the handle was made for */
    char *launch_memory; /* the reductions' grid records, then their rows */
    wmi_scratch scratch;
    wmi_space_array arrays[WMI_SPACE_ARRAYS];
} wmi_space_fields;

#endif
