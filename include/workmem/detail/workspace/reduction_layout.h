/* What the host library and a kernel agree on about a reduction. Any change to this file raises
 * WMI_SPACE_LAYOUT.
 *
 *     threads --> window --> the block's bins --> a row of partial results --> the result
 *                 shared     shared, or the slot   the launch's own memory     the caller's
 *
 * Any of the middle three may be absent. Bins and rows are arrays of cells. */
#ifndef WORKMEM_DETAIL_WORKSPACE_REDUCTION_LAYOUT_H
#define WORKMEM_DETAIL_WORKSPACE_REDUCTION_LAYOUT_H

#include "../../space.h"

enum {
    WMI_BY_INDEX = WM_ARGMIN & WM_ARGMAX,
    WMI_ON_WHOLE_ELEMENTS = WM_CUSTOM + WMI_BY_INDEX, /* operations that see no components */
    WMI_SKIPS_NANS = WM_NANMIN & WM_NANMAX,
    WMI_OPERATIONS = WM_SUM | WM_MIN | WM_MAX | WM_CUSTOM | WMI_BY_INDEX | WMI_SKIPS_NANS,
    WMI_WINDOW_BITS = 0x1f, /* elements that a thread's window holds, or 0 */
    WMI_OPAQUE = 0x80, /* it was listed with kind 0, so the plan sized its cells as a struct's */
    WMI_HAS_BINS = 0x8000, /* the block has bins, in shared memory or its slot */
    WMI_LARGEST_REDUCED = 64,
    WMI_NARROWEST_WINDOW = 4,
    WMI_ROWS_UNIT = 256,
    WMI_MOST_RECORDS = 128 /* no device runs more grids at once */
};

/* A block's record of one reduction: zero at WM_ENTER, and followed by the warps' windows. */
typedef struct wmi_block_record {
    wmi_u32 inside; /* threads that have opened it and not yet left; see reduce/leave.cuh */
    unsigned short
        joined; /* 0, or 1 + the index of the grid's record once the block has joined it */
    unsigned short row_copy; /* the grid's, once it has */
    wmi_u32 broadcast;       /* from the leader to the others, across a barrier */
    wmi_u32 arrivals;        /* at the barrier of a wmi_group that has several parts */
} wmi_block_record;

/* The grid's record of one reduction. The launch's memory opens with the handle's `records` for
 * each array number. */
typedef struct wmi_grid_record {
    wmi_u64 state;   /* 0 between launches; see record.cuh */
    wmi_u64 left;    /* blocks that have merged their results */
    wmi_u64 result;  /* the address that the first block gave */
    wmi_u32 claimed; /* chunks of the rows that blocks have begun to clear */
    wmi_u32 array;
} wmi_grid_record;

/* How many threads can combine into one element at once. */
typedef enum wmi_cell_kind {
    WMI_CELL_ATOMIC,  /* the element itself, so the caller's result can be the only row */
    WMI_CELL_WIDENED, /* 8- or 16-bit numbers, as atomics of 32 bits */
    WMI_CELL_EXACT,   /* fixed-point sums that no order of additions can change */
    WMI_CELL_LOCKED   /* a value and a lock */
} wmi_cell_kind;

#define WMI_EXACT_CELL_BYTES(size) ((size) == 4 ? 96 : 656)
#define WMI_LOCKED_CELL_ALIGNMENT(size) ((size) % 16 == 0 ? 16 : (size) % 8 == 0 ? 8 : 4)

WMI_BOTH size_t wmi_locked_cell_bytes(size_t size) {
    return (size + 3) / 4 * 4 + WMI_LOCKED_CELL_ALIGNMENT(size);
}

/* Rows of locked cells; block b uses row b % rows. WM_REPEATABLE needs a row for each block, to fix
 * the order. Otherwise there are enough to avoid contention, and few enough for one block to
 * combine. */
WMI_BOTH wmi_u32 wmi_locked_rows(wmi_u32 how, wmi_u32 length, wmi_u64 blocks) {
    const wmi_u32 most_rows = 256, most_cells = 1 << 15;
    wmi_u32 rows = length <= most_cells / most_rows ? most_rows
                   : length < most_cells            ? most_cells / length
                                                    : 1;
    if (how & WM_REPEATABLE)
        rows = WM_MAX_ORDERED_BLOCKS;
    return blocks < rows ? (wmi_u32)blocks : rows;
}

/* A warp's window is a line for each element and a column for each lane. Lines are padded by the
 * elements of one load, so that reading along several at once meets no bank twice. */
#define WMI_WINDOW_LOAD(size) ((size) == 4 || (size) == 8 ? 16 / (size) : 1)
#define WMI_WIDEST_WINDOW(size) ((size) <= 8 ? 16 : (size) <= 16 ? 8 : WMI_NARROWEST_WINDOW)
#define WMI_WINDOW_PITCH(size) (32 + WMI_WINDOW_LOAD(size))

#endif
