/* What reductions add to a workspace's arithmetic. It makes no CUDA call.
 *
 * A reduction's placed array is the block's bins. The block's record, with the windows, is a second
 * piece that is always on chip. The rows are in the launch's own memory, after the
 * grid's records. */
#ifndef WORKMEM_SRC_WORKSPACE_REDUCTION_H
#define WORKMEM_SRC_WORKSPACE_REDUCTION_H

#include "area.h"
#include "placement.h"

#include <workmem/detail/workspace/reduction_layout.h>

static inline bool wmi_is_reduction(const wmi_placed_array *array) {
    return wmi_tag_form(array->device.tag) == WMI_FORM_REDUCTION;
}

/* Whether an array is on chip by choice, and could be in the slot instead. */
static inline bool wmi_may_move(const wmi_placed_array *array) {
    return array->reason == WM_REASON_FITS && array->bytes > 0 && !wmi_is_reduction(array);
}

/* Such as "WM_SUM", or NULL if it is no operation. */
const char *wmi_operation_name(unsigned operation);

/* What is wrong with an array's `reduction`, or NULL. */
const char *wmi_reduction_error(const wm_array *array);

/* Completes array `index`, which has been measured as a per-block array, with its widest window. */
void wmi_reduction_measure(wmi_layout *layout, size_t index, const wm_array *array);

/* Sets the elements in a reduction's window, and sizes the block's record to suit. */
void wmi_reduction_set_window(wmi_layout *layout, size_t index, unsigned window);

/* The handle's entry for a reduction, once the layout is settled. */
wmi_space_array wmi_reduction_entry(const wmi_layout *layout, size_t index);

/* A bit for each reduction whose reducers could have the same type as another's. */
unsigned wmi_reduction_twins(const wmi_layout *layout);

/* The launch's own memory for a grid of `blocks`: the grid's records, and all reductions' rows. */
size_t wmi_reduction_grid_record_bytes(const wmi_layout *layout);
wm_status wmi_reduction_row_bytes(const char *call, const wmi_layout *layout, size_t blocks,
                                  size_t *bytes);

/* Completes `need`, whose `least` is set, with the records and rows for overlapping launches. */
void wmi_reduction_need_spares(const wmi_layout *layout, size_t blocks, size_t rows,
                               wmi_area_need *need);

/* Divides a prepared area into as many records and copies of the `rows` bytes as it holds, in a
 * handle whose `blocks` and `may_overlap` are set. Gives the end of the rows. */
char *wmi_reduction_divide_area(const wmi_layout *layout, size_t rows, const wmi_area_claim *claim,
                                wmi_space_fields *space);

#endif
