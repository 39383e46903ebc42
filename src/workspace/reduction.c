#include "reduction.h"

#include "common/error.h"

enum { WARP = 32, ALL_OPTIONS = WM_STREAMED | WM_REPEATABLE | WM_BLOCK_TOTALS };

/* The handle counts WMI_ROWS_UNITs in 32 bits. */
#define MOST_ROW_BYTES (1ull << 39)

const char *wmi_reduction_error(const wm_array *array) {
    if (array->scope != WM_SCOPE_GRID)
        return array->reduction ? "only a WM_REDUCTION has an operation" : NULL;
    const unsigned operation = array->reduction & WMI_OPERATIONS;
    if (__builtin_popcount(operation) != 1)
        return "it needs one of WM_SUM, WM_MIN, WM_MAX and WM_CUSTOM";
    if (array->reduction & ~(unsigned)(WMI_OPERATIONS | ALL_OPTIONS))
        return "it has an unknown option: WM_SHARED and WM_GLOBAL go in its flags";
    if (array->element_size > WMI_LARGEST_REDUCED)
        return "an element of a reduction is 64 bytes at most: reduce its members as an array";
    const wmi_cell_kind cell = wmi_cell_kind_of(array->reduction, array->element_size, array->kind);
    if (cell == WMI_CELL_LOCKED && (operation == WM_MIN || operation == WM_MAX))
        return "WM_MIN and WM_MAX take float, double, and 32- and 64-bit integers: use WM_CUSTOM";
    if (cell == WMI_CELL_LOCKED && (array->reduction & WM_REPEATABLE) &&
        (array->reduction & WM_STREAMED))
        return "streaming is repeatable only for built-in operations on numbers: use the array "
               "form, or drop WM_REPEATABLE";
    if (array->flags & (WM_ZEROED | WM_ON_DEMAND))
        return "WM_ZEROED and WM_ON_DEMAND are not for reductions";
    uint32_t length;
    if (__builtin_mul_overflow(array->extents[0], array->extents[1], &length) ||
        __builtin_mul_overflow(length, array->extents[2], &length))
        return "a reduction has fewer than 2^32 elements (is an extent negative?)";
    return NULL;
}

static wmi_u32 length_of(const wmi_placed_array *array) {
    return array->device.extents[0] * array->device.extents[1] * array->device.extents[2];
}

static wmi_cell_kind cell_of(const wmi_placed_array *array) {
    return wmi_cell_kind_of(array->device.reduction.how, wmi_tag_size(array->device.tag),
                            wmi_tag_kind(array->device.tag));
}

static unsigned widest_window(const wmi_placed_array *array) {
    if (!(array->device.reduction.how & WM_STREAMED))
        return 0;
    unsigned window = WMI_NARROWEST_WINDOW;
    while (window < WMI_WIDEST_WINDOW(wmi_tag_size(array->device.tag)) && window < length_of(array))
        window *= 2;
    return window;
}

void wmi_reduction_measure(wmi_layout *layout, size_t index, const wm_array *array) {
    wmi_placed_array *bins = &layout->arrays[index];
    bins->device.reduction = (wmi_reduction_fields){.how = (unsigned short)array->reduction};
    bins->bytes = length_of(bins) * wmi_cell_bytes(cell_of(bins), array->element_size);
    bins->alignment = wmi_most(bins->alignment, sizeof(wmi_block_record));
    if (!(array->reduction & WM_BLOCK_TOTALS))
        bins->spill_location = WMI_LOCATION_GRID;
    if (bins->location != WMI_LOCATION_SHARED)
        bins->location = bins->spill_location;
    layout->block_records[index] = (wmi_placed_array){.flags = WM_ZEROED,
                                                      .phases = ~0u,
                                                      .alignment = sizeof(wmi_block_record),
                                                      .location = WMI_LOCATION_SHARED};
    bins->widest_window = widest_window(bins);
    wmi_reduction_set_window(layout, index, bins->widest_window);
}

void wmi_reduction_set_window(wmi_layout *layout, size_t index, unsigned window) {
    wmi_space_array *entry = &layout->arrays[index].device;
    const size_t size = wmi_tag_size(entry->tag), warps = wmi_align(layout->threads, WARP) / WARP;
    entry->reduction.how = (unsigned short)((entry->reduction.how & ~WMI_WINDOW_BITS) | window);
    layout->block_records[index].bytes =
        sizeof(wmi_block_record) + warps * window * WMI_WINDOW_PITCH(size) * size;
}

wmi_space_array wmi_reduction_entry(const wmi_layout *layout, size_t index) {
    wmi_space_array entry = layout->arrays[index].device;
    entry.reduction.block_record =
        (unsigned short)(layout->block_records[index].device.offset / sizeof(wmi_block_record));
    if (layout->arrays[index].location != WMI_LOCATION_GRID)
        entry.reduction.how |= WMI_HAS_BINS;
    return entry;
}

size_t wmi_reduction_grid_record_bytes(const wmi_layout *layout) {
    for (size_t i = 0; i < layout->count; i++)
        if (wmi_is_reduction(&layout->arrays[i]))
            return sizeof(wmi_grid_record) * WM_MAX_ARRAYS;
    return 0;
}

static size_t row_bytes(const wmi_placed_array *array, size_t blocks) {
    if (!wmi_is_reduction(array) || cell_of(array) == WMI_CELL_ATOMIC)
        return 0;
    const size_t rows = cell_of(array) == WMI_CELL_LOCKED
                            ? wmi_locked_rows(array->device.reduction.how, length_of(array), blocks)
                            : 1;
    return wmi_align(rows * array->bytes, WMI_ROWS_UNIT);
}

wm_status wmi_reduction_row_bytes(const char *call, const wmi_layout *layout, size_t blocks,
                                  size_t *bytes) {
    *bytes = 0;
    for (size_t i = 0; i < layout->count; i++) {
        const wmi_placed_array *array = &layout->arrays[i];
        if (wmi_is_reduction(array) && cell_of(array) == WMI_CELL_LOCKED &&
            (array->device.reduction.how & WM_REPEATABLE) && blocks > WM_MAX_ORDERED_BLOCKS)
            return wmi_fail(WM_ERROR_ARGUMENT,
                            "%s: array %zu (%s) keeps a result for each block, to combine them in "
                            "order, so the grid may have %s blocks, not %s: give each block more "
                            "of the work",
                            call, i, array->name, wmi_count(WM_MAX_ORDERED_BLOCKS).text,
                            wmi_count(blocks).text);
        *bytes += row_bytes(array, blocks);
    }
    if (*bytes > MOST_ROW_BYTES)
        return wmi_fail(WM_ERROR_NO_MEMORY,
                        "%s: the reductions' partial results need %s, and %s is the limit: shrink "
                        "them or the grid, or drop WM_REPEATABLE",
                        call, wmi_bytes(*bytes).text, wmi_bytes(MOST_ROW_BYTES).text);
    return WM_OK;
}

char *wmi_reduction_place_rows(const wmi_layout *layout, wmi_space_fields *space, char *rows) {
    for (size_t i = 0; i < layout->count; i++) {
        if (!wmi_is_reduction(&layout->arrays[i]))
            continue;
        space->arrays[i].reduction.rows = (wmi_u32)((rows - space->launch_memory) / WMI_ROWS_UNIT);
        rows += row_bytes(&layout->arrays[i], space->blocks);
    }
    return rows;
}
