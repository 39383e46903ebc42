/* What the host library and a kernel agree on about a workspace: the handle and the pool's books.
 * Any change to this file raises WMI_SPACE_LAYOUT. */
#ifndef WORKMEM_DETAIL_WORKSPACE_LAYOUT_H
#define WORKMEM_DETAIL_WORKSPACE_LAYOUT_H

#include "../reduce/layout.h"

#define WMI_SPACE_LAYOUT 1u
#define WMI_SPACE_ARRAYS 16
#define WMI_NO_SLOT 0xffffffffu

#ifdef WM_CHECKED
#define WMI_SPACE_CHECKED 1u
#else
#define WMI_SPACE_CHECKED 0u
#endif

/* A handle has a signature, which a kernel compares with its own before all else. */
enum {
    WMI_SIGNED_CHORES = 1,  /* shared memory has to be cleared or aligned at entry */
    WMI_SIGNED_GENERAL = 2, /* the wm_shared_space instance cannot run it */
    WMI_SIGNED_CHECKED = 4,
    WMI_SIGNED_LAYOUT = 8
};

WMI_BOTH wmi_u32 wmi_space_signature(bool checked) {
    return WMI_SPACE_LAYOUT * WMI_SIGNED_LAYOUT + (checked ? WMI_SIGNED_CHECKED : 0);
}

/* Who gets a copy of an array, and how the copies lie. */
typedef enum wmi_form {
    WMI_FORM_BLOCK = 1,
    WMI_FORM_WARP,
    WMI_FORM_INTERLEAVED, /* per thread: element i of thread t is number i * pitch + t */
    WMI_FORM_CONTIGUOUS,  /* per thread, one copy after another */
    WMI_FORM_REDUCTION    /* a block's bins: see reduce/layout.h */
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

typedef struct wmi_space_array {
    wmi_u64 offset; /* from the start of its home: shared memory or the slot */
    union {
        wmi_u64 stride; /* bytes between owners' copies or, if interleaved, between elements */
        wmi_reduction_fields reduction;
    };
    wmi_u32 extents[3];
    wmi_u32 tag;
} wmi_space_array;

/* How a block comes by a slot. */
typedef enum wmi_tenure {
    WMI_TENURE_NONE,
    WMI_TENURE_OWNED, /* the launch has a slot for each block, and nobody else can reach them */
    WMI_TENURE_AT_ENTRY,
    WMI_TENURE_ON_DEMAND
} wmi_tenure;

/* A leasing block's record. It opens the dynamic shared memory, where no overrun can reach it. */
typedef struct wmi_tenancy {
    wmi_u32 inside; /* threads that have entered and not yet left */
    wmi_u32 slot;   /* or WMI_NO_SLOT */
    wmi_u32 lock;   /* the slot's bit, counted from the first of the books' locks */
    unsigned short first_gate, end_gate;
} wmi_tenancy;

typedef enum wmi_space_fault_kind {
    WMI_FAULT_SIGNATURE = 1, /* found: the kernel's; wanted: the handle's */
    WMI_FAULT_BLOCK_SHAPE,   /* found and wanted: wmi_block_shape()s */
    WMI_FAULT_SHARED_SIZE,   /* bytes */
    WMI_FAULT_GRID_SIZE,     /* blocks */
    WMI_FAULT_GANG,
    WMI_FAULT_NESTED,
    WMI_FAULT_NOT_READY,
    WMI_FAULT_NO_SLOT,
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
    WMI_FAULT_UNFINISHED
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

/* Gates divide a pool's addresses: 256 KiB each at first, then eight to a doubling. */
enum { WMI_FINEST_GATE = 1 << 18, WMI_GATES_A_DOUBLING = 8, WMI_GATES = 192, WMI_LOCK_BANKS = 32 };
#define WMI_LARGEST_POOL (1ull << 42)

WMI_BOTH wmi_u32 wmi_gate_of(wmi_u64 offset) {
    wmi_u32 step = (wmi_u32)(offset / WMI_FINEST_GATE), gate = 0;
    for (; step >= 2 * WMI_GATES_A_DOUBLING; step /= 2)
        gate += WMI_GATES_A_DOUBLING;
    return gate + step;
}

typedef struct wmi_gate {
    wmi_u64 word;
    char to_its_own_line[120];
} wmi_gate;

/* All zero when new. After it come the locks: a line of WMI_LOCK_BANKS words for each SM. */
typedef struct wmi_pool_books {
    wmi_space_fault fault;
    wmi_gate gates[WMI_GATES];
} wmi_pool_books;

/* A launch's slots. Slot i is bytes [start + i * bytes, start + (i + 1) * bytes) of the pool. */
typedef struct wmi_slots {
    char *memory; /* of slot 0 */
    wmi_u64 start, bytes;
    wmi_u64 zeroed; /* leading bytes to clear */
    wmi_u32 count;
    wmi_u32 columns;          /* the lines of locks */
    wmi_u32 bank, first_lock; /* see lease.cuh */
} wmi_slots;

typedef struct wmi_space_fields {
    wmi_pool_books *books; /* These two stay first in every layout, to report a mismatch. */
    wmi_u32 signature;

    /* Each thread keeps these three up to date in its own copy of the handle. */
    wmi_u32 ready; /* a bit for each array that may be used now; 0 outside WM_ENTER's scope */
    wmi_u32 slot;
    wmi_u32 shared_start; /* of the arrays, within dynamic shared memory */

    wmi_u32 shape;
    wmi_u32 shared_bytes;
    wmi_u32 shared_alignment;
    wmi_u32 shared_zeroed;               /* leading bytes to clear */
    wmi_u32 tenure;                      /* a wmi_tenure */
    wmi_u32 in_slot, on_demand, guarded; /* a bit for each array */

    wmi_u32 serial;      /* tells this handle from the last to use its launch memory; never 0 */
    wmi_u64 blocks;      /* in the grid that the handle was made for */
    char *launch_memory; /* the reductions' tallies, then their rows */
    wmi_slots scratch;
    wmi_space_array arrays[WMI_SPACE_ARRAYS];
} wmi_space_fields;

#endif
