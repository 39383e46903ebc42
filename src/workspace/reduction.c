#include "reduction.h"

#include "common/error.h"

#include <limits.h>
#include <string.h>

enum { WARP = 32, ALL_OPTIONS = WM_STREAMED | WM_REPEATABLE | WM_BLOCK_TOTALS };

/* The handle counts WMI_ROWS_UNITs in 32 bits. */
#define MOST_ROW_BYTES (1ull << 39)

/* An element, as the operation sees it. */
typedef struct element {
    size_t size;
    size_t component; /* the size of the numbers that it is made of; 0 if it is opaque */
    bool real;
} element;

static element element_of(unsigned how, size_t size, int kind) {
    static const char kinds[] = "qesdBHIQ";
    const char *found = kind ? memchr(kinds, kind, sizeof kinds) : NULL;
    if (how & WMI_ON_WHOLE_ELEMENTS)
        return (element){size, 0, false};
    if (found)
        return (element){size, (size_t)1 << (found - kinds) % 4, found - kinds < 4};
    const bool number =
        (kind == 'f' && (size == 4 || size == 8)) ||
        ((kind == 'i' || kind == 'u') && size <= 8 && __builtin_popcountll(size) == 1);
    return (element){size, number ? size : 0, kind == 'f'};
}

/* Of what blocks combine, in which every number has at least 32 bits. */
static size_t accumulator_bytes(element of) {
    return of.component ? of.size / of.component * wmi_most(of.component, 4) : of.size;
}

/* The device's twin is detail/reduce/cell_choice.cuh. */
static wmi_cell_kind cell_kind(unsigned how, element of) {
    if (!of.component)
        return how & WMI_BY_INDEX ? WMI_CELL_ATOMIC : WMI_CELL_LOCKED;
    if (of.real && (how & WM_SUM) && (how & WM_REPEATABLE))
        return WMI_CELL_EXACT;
    return of.component < 4 ? WMI_CELL_WIDENED : WMI_CELL_ATOMIC;
}

static size_t cell_bytes(unsigned how, element of) {
    switch (cell_kind(how, of)) {
    case WMI_CELL_LOCKED:
        return wmi_locked_cell_bytes(of.size);
    case WMI_CELL_EXACT:
        return of.size / of.component * WMI_EXACT_CELL_BYTES(wmi_most(of.component, 4));
    default:
        return accumulator_bytes(of);
    }
}

const char *wmi_operation_name(unsigned operation) {
    static const struct {
        unsigned code;
        const char *name;
    } operations[] = {{WM_SUM, "WM_SUM"},       {WM_MIN, "WM_MIN"},       {WM_MAX, "WM_MAX"},
                      {WM_ARGMIN, "WM_ARGMIN"}, {WM_ARGMAX, "WM_ARGMAX"}, {WM_NANMIN, "WM_NANMIN"},
                      {WM_NANMAX, "WM_NANMAX"}, {WM_CUSTOM, "WM_CUSTOM"}};
    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++)
        if (operations[i].code == operation)
            return operations[i].name;
    return NULL;
}

static const char *element_error(const wm_array *array) {
    const unsigned how = array->reduction;
    const element of = element_of(how, array->element_size, array->kind);
    if (of.size > WMI_LARGEST_REDUCED)
        return "an element of a reduction is 64 bytes at most: reduce its members as an array";
    if (array->kind < 0 || array->kind > CHAR_MAX ||
        (array->kind && !strchr("fiuqesdBHIQ", array->kind)))
        return "its kind is none of those that wm_array lists";
    if (of.component && (of.size % of.component || of.size > 4 * of.component))
        return "its element_size must be one to four of the numbers that its kind names";
    if (how & WMI_BY_INDEX)
        return array->kind != 'f' && array->kind != 'i' && array->kind != 'u' &&
                       (of.size == 8 || of.size == 16) && array->element_alignment >= 8
                   ? NULL
                   : "the elements of WM_ARGMIN and WM_ARGMAX are wm_indexed<T>";
    if ((how & (WM_MIN | WM_MAX)) && of.component != of.size)
        return "a minimum or maximum takes single numbers: reduce the members as an array, or use "
               "WM_CUSTOM";
    if (!of.component && (how & WM_REPEATABLE) && (how & WM_STREAMED))
        return "streaming is repeatable only for built-in operations on numbers: use the array "
               "form, or drop WM_REPEATABLE";
    return NULL;
}

const char *wmi_reduction_error(const wm_array *array) {
    if (array->scope != WM_SCOPE_GRID)
        return array->reduction ? "only a WM_REDUCTION has an operation" : NULL;
    if (!wmi_operation_name(array->reduction & WMI_OPERATIONS))
        return "it needs one of WM_SUM, WM_MIN, WM_MAX, WM_ARGMIN, WM_ARGMAX, WM_NANMIN, WM_NANMAX "
               "and WM_CUSTOM";
    if (array->reduction & ~(unsigned)(WMI_OPERATIONS | ALL_OPTIONS))
        return "it has an unknown option: WM_SHARED and WM_GLOBAL go in its flags";
    if (array->flags & (WM_ZEROED | WM_ON_DEMAND))
        return "WM_ZEROED and WM_ON_DEMAND are not for reductions";
    uint32_t length;
    if (__builtin_mul_overflow(array->extents[0], array->extents[1], &length) ||
        __builtin_mul_overflow(length, array->extents[2], &length))
        return "a reduction has fewer than 2^32 elements (is an extent negative?)";
    return element_error(array);
}

static wmi_u32 length_of(const wmi_placed_array *array) {
    return array->device.extents[0] * array->device.extents[1] * array->device.extents[2];
}

static element element_in(const wmi_placed_array *array) {
    return element_of(array->device.reduction.how, wmi_tag_size(array->device.tag),
                      wmi_tag_kind(array->device.tag));
}

static wmi_cell_kind cell_of(const wmi_placed_array *array) {
    return cell_kind(array->device.reduction.how, element_in(array));
}

static unsigned widest_window(const wmi_placed_array *array) {
    if (!(array->device.reduction.how & WM_STREAMED))
        return 0;
    const size_t size = accumulator_bytes(element_in(array));
    unsigned window = WMI_NARROWEST_WINDOW;
    while (window < WMI_WIDEST_WINDOW(size) && window < length_of(array))
        window *= 2;
    return window;
}

void wmi_reduction_measure(wmi_layout *layout, size_t index, const wm_array *array) {
    wmi_placed_array *bins = &layout->arrays[index];
    const unsigned how = array->reduction | (array->kind ? 0 : WMI_OPAQUE);
    bins->device.reduction = (wmi_reduction_fields){.how = (unsigned short)how};
    bins->bytes = length_of(bins) * cell_bytes(how, element_in(bins));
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
    const size_t size = accumulator_bytes(element_in(&layout->arrays[index]));
    const size_t warps = wmi_align(layout->threads, WARP) / WARP;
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

static bool are_twins(const wmi_placed_array *a, const wmi_placed_array *b) {
    return a != b && wmi_is_reduction(a) && wmi_is_reduction(b) &&
           wmi_tag_size(a->device.tag) == wmi_tag_size(b->device.tag) &&
           !((a->device.reduction.how ^ b->device.reduction.how) & WMI_OPERATIONS);
}

unsigned wmi_reduction_twins(const wmi_layout *layout) {
    unsigned twins = 0;
    for (size_t i = 0; i < layout->count; i++)
        for (size_t k = 0; k < layout->count; k++)
            twins |= (unsigned)are_twins(&layout->arrays[i], &layout->arrays[k]) << i;
    return twins;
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

/* A record for each array number, up to that of the last reduction. */
static size_t record_set_bytes(const wmi_layout *layout) {
    size_t arrays = layout->count;
    while (arrays > 0 && !wmi_is_reduction(&layout->arrays[arrays - 1]))
        arrays--;
    return arrays * sizeof(wmi_grid_record);
}

static uint64_t hash_in(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ull;
    return hash ^ hash >> 32;
}

void wmi_reduction_need_spares(const wmi_layout *layout, size_t blocks, size_t rows,
                               wmi_area_need *need) {
    enum { FEWEST_SPARE_COPIES = 3, SPARE_ROW_BYTES = 256 << 10 };
    const size_t set = record_set_bytes(layout);
    need->layout = hash_in(set, rows ? need->least.raw : 0);
    for (size_t i = 0; i < set / sizeof(wmi_grid_record); i++)
        need->layout = hash_in(need->layout, row_bytes(&layout->arrays[i], blocks));
    if (set)
        need->spare.zeroed = WMI_MOST_RECORDS * set - need->least.zeroed;
    if (rows)
        need->spare.raw = rows * wmi_least(wmi_most(SPARE_ROW_BYTES / rows, FEWEST_SPARE_COPIES),
                                           WMI_MOST_RECORDS - 1);
}

char *wmi_reduction_divide_area(const wmi_layout *layout, size_t rows, const wmi_area_claim *claim,
                                wmi_space_fields *space) {
    const size_t set = record_set_bytes(layout);
    const size_t records =
        set && space->may_overlap ? wmi_least(claim->size.zeroed / set, WMI_MOST_RECORDS) : 1;
    const size_t spare = wmi_least(claim->size.raw - claim->need.least.raw, claim->need.spare.raw);
    const size_t copies = rows ? wmi_least(1 + spare / rows, records) : 1;
    space->launch_memory = claim->zeroed;
    space->records = (unsigned char)records;
    space->row_copies = (unsigned char)copies;
    char *next = claim->raw;
    for (size_t i = 0; i < layout->count; i++) {
        if (!wmi_is_reduction(&layout->arrays[i]))
            continue;
        space->arrays[i].reduction.rows = (wmi_u32)((next - claim->zeroed) / WMI_ROWS_UNIT);
        next += copies * row_bytes(&layout->arrays[i], space->blocks);
    }
    return next;
}
