#include "layout.h"

#include "common/error.h"
#include "common/sized.h"
#include "reduction.h"

#include <ctype.h>

enum {
    WARP = 32,
    CACHE_LINE = 128, /* global arrays start on one, so that a warp's access takes the fewest */
    MOST_ALIGNED = 4096,
    ALL_FLAGS = WM_ZEROED | WM_SHARED | WM_GLOBAL | WM_ON_DEMAND | WM_CONTIGUOUS
};

/* ---- One array ---- */

static bool is_alignment(size_t bytes) {
    return bytes > 0 && bytes <= MOST_ALIGNED && (bytes & (bytes - 1)) == 0;
}

static const char *what_is_wrong(const wm_array *array) {
    if (array->scope < WM_SCOPE_BLOCK || array->scope > WM_SCOPE_GRID)
        return "its scope is not a wm_scope";
    if (array->element_size == 0 || array->element_size > WMI_LARGEST_ELEMENT)
        return "its element_size must be at least 1 and below 1 MiB";
    if (array->scope != WM_SCOPE_GRID && array->kind != 0 && array->kind != 'f' &&
        array->kind != 'i' && array->kind != 'u')
        return "its kind must be 'f', 'i', 'u' or 0";
    if (!is_alignment(array->element_alignment) || array->element_size % array->element_alignment)
        return "its element_alignment must be a power of two that divides its element_size";
    if (array->alignment && !is_alignment(array->alignment))
        return "its alignment must be a power of two up to 4,096";
    if (array->flags & ~(unsigned)ALL_FLAGS)
        return "it has a flag that this library does not know";
    if ((array->flags & WM_SHARED) && (array->flags & (WM_GLOBAL | WM_ON_DEMAND)))
        return "WM_SHARED contradicts WM_GLOBAL and WM_ON_DEMAND";
    if ((array->flags & WM_CONTIGUOUS) && array->scope != WM_SCOPE_THREAD)
        return "WM_CONTIGUOUS is for per-thread arrays: the others always are";
    return wmi_reduction_error(array);
}

static wmi_form form_of(const wm_array *array) {
    switch (array->scope) {
    case WM_SCOPE_BLOCK:
        return WMI_FORM_BLOCK;
    case WM_SCOPE_WARP:
        return WMI_FORM_WARP;
    case WM_SCOPE_THREAD:
        return array->flags & WM_CONTIGUOUS ? WMI_FORM_CONTIGUOUS : WMI_FORM_INTERLEAVED;
    default:
        return WMI_FORM_REDUCTION;
    }
}

/* Elements from one row of an interleaved array to the next. As it divides 32 or is a multiple of
 * it, no two lanes share a bank, whichever rows they are at. */
static size_t pitch_for(unsigned threads) {
    size_t pitch = 1;
    while (pitch < threads && pitch < WARP)
        pitch *= 2;
    return wmi_align(threads, pitch);
}

/* Sets the array's sizes, unless they are beyond any device. */
static bool measure(wmi_placed_array *placed, const wm_array *array, unsigned threads,
                    bool checked) {
    size_t copy = array->element_size;
    for (int i = 0; i < 3; i++) {
        if (array->extents[i] > UINT32_MAX ||
            __builtin_mul_overflow(copy, array->extents[i], &copy))
            return false;
        placed->device.extents[i] = (wmi_u32)array->extents[i];
    }
    if (copy > WMI_LARGEST_POOL)
        return false;
    placed->copy_bytes = copy;
    const wmi_form form = form_of(array);
    if (form == WMI_FORM_INTERLEAVED) {
        placed->device.stride = pitch_for(threads) * array->element_size;
        placed->bytes = pitch_for(threads) * copy;
        return true;
    }
    if (checked)
        copy += wmi_space_guard_bytes((wmi_u32)array->element_size);
    const size_t copies = form == WMI_FORM_CONTIGUOUS ? threads
                          : form == WMI_FORM_WARP     ? wmi_align(threads, WARP) / WARP
                                                      : 1;
    placed->device.stride = wmi_align(copy, placed->alignment);
    placed->bytes = (copies - 1) * placed->device.stride + copy;
    return true;
}

static wm_status read_array(const char *call, size_t index, wmi_placed_array *placed,
                            const wm_array *array, unsigned threads, bool checked) {
    snprintf(placed->name, sizeof placed->name, "%s", array->name ? array->name : "unnamed");
    for (char *c = placed->name; *c; c++)
        if (iscntrl((unsigned char)*c))
            *c = '?';
    const char *wrong = what_is_wrong(array);
    if (wrong)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: array %zu (%s): %s", call, index, placed->name,
                        wrong);

    placed->alignment = wmi_most(array->alignment, array->element_alignment);
    if (!measure(placed, array, threads, checked))
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "%s: array %zu (%s): %s x %s x %s elements of %s overflow: each extent "
                        "must be below 2^32 (is one negative?) and the array at most %s",
                        call, index, placed->name, wmi_count(array->extents[0]).text,
                        wmi_count(array->extents[1]).text, wmi_count(array->extents[2]).text,
                        wmi_bytes(array->element_size).text, wmi_bytes(WMI_LARGEST_POOL).text);

    placed->device.tag = wmi_tag(array->element_size, array->kind, form_of(array));
    placed->flags = array->flags;
    placed->phases = array->phases ? array->phases : ~0u;
    if (array->flags & WM_ZEROED) /* Its zeros are written at entry, and must last from then. */
        placed->phases |= placed->phases - 1;
    placed->location =
        array->flags & (WM_GLOBAL | WM_ON_DEMAND) ? WMI_LOCATION_SLOT : WMI_LOCATION_SHARED;
    placed->spill_location = WMI_LOCATION_SLOT;
    const bool free_to_move =
        placed->location == WMI_LOCATION_SHARED && !(array->flags & WM_SHARED);
    placed->reason = free_to_move ? WM_REASON_FITS : WM_REASON_ASKED;
    return WM_OK;
}

/* ---- Offsets ---- */

static bool overlap(const wmi_placed_array *a, const wmi_placed_array *b) {
    return a->location == b->location && a->device.offset < b->device.offset + b->bytes &&
           b->device.offset < a->device.offset + a->bytes;
}

/* Zeroed arrays go first, to be cleared as one range; then the most aligned, to need no padding. */
static bool goes_before(const wmi_placed_array *a, const wmi_placed_array *b) {
    if ((a->flags ^ b->flags) & WM_ZEROED)
        return a->flags & WM_ZEROED;
    return a->alignment > b->alignment;
}

static void insert_in_order(wmi_placed_array **order, size_t *count, wmi_placed_array *array) {
    size_t at = (*count)++;
    for (; at > 0 && goes_before(array, order[at - 1]); at--)
        order[at] = order[at - 1];
    order[at] = array;
}

/* Gives each array in `location` the lowest offset that is clear of all those alive with it. */
static void pack(wmi_layout *layout, wmi_location location) {
    wmi_placed_array *order[2 * WM_MAX_ARRAYS];
    size_t count = 0;
    for (size_t i = 0; i < layout->count; i++) {
        if (layout->arrays[i].location == location)
            insert_in_order(order, &count, &layout->arrays[i]);
        if (wmi_is_reduction(&layout->arrays[i]) && location == WMI_LOCATION_SHARED)
            insert_in_order(order, &count, &layout->block_records[i]);
    }

    wmi_location_size size = {0, 0, WMI_SHARED_UNIT};
    for (size_t i = 0; i < count; i++) {
        wmi_placed_array *array = order[i];
        const size_t alignment =
            wmi_most(array->alignment, location == WMI_LOCATION_SLOT ? CACHE_LINE : 1);
        array->device.offset = 0;
        for (size_t earlier = 0; earlier < i;) { /* Ends: it moves past each at most once. */
            const wmi_placed_array *other = order[earlier++];
            if ((other->phases & array->phases) && overlap(array, other)) {
                array->device.offset = wmi_align(other->device.offset + other->bytes, alignment);
                earlier = 0;
            }
        }
        WMI_ASSERT(array->device.offset % alignment == 0);
        size.bytes =
            wmi_most(size.bytes, wmi_align(array->device.offset + array->bytes, WMI_SHARED_UNIT));
        size.alignment = wmi_most(size.alignment, alignment);
        if (array->flags & WM_ZEROED)
            size.zeroed = size.bytes;
    }
    layout->locations[location] = size;
}

wm_status wmi_layout_read(const char *call, wmi_layout *layout, const wm_array *arrays,
                          size_t count, unsigned threads, bool checked) {
    if (count > WM_MAX_ARRAYS)
        return wmi_fail(WM_ERROR_ARGUMENT,
                        "%s: %s arrays, but a workspace holds %d: merge some of one type", call,
                        wmi_count(count).text, WM_MAX_ARRAYS);
    if (count > 0 && !arrays)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: arrays is NULL, but count is %zu", call, count);
    *layout = (wmi_layout){.checked = checked, .threads = threads, .count = count};
    const char *theirs = (const char *)arrays;
    for (size_t i = 0; i < count; i++) {
        wm_array array;
        WMI_TRY(wmi_read_options(call, &array, sizeof array, theirs));
        WMI_TRY(read_array(call, i, &layout->arrays[i], &array, threads, checked));
        if (wmi_is_reduction(&layout->arrays[i]))
            wmi_reduction_measure(layout, i, &array);
        theirs += array.struct_size;
    }
    for (wmi_location location = 0; location < WMI_LOCATIONS; location++)
        pack(layout, location);
    return WM_OK;
}

size_t wmi_layout_shared_bytes(const wmi_layout *layout) {
    const wmi_location_size *shared = &layout->locations[WMI_LOCATION_SHARED];
    return shared->bytes + shared->alignment - WMI_SHARED_UNIT;
}

/* Widens a streamed reduction's window from the narrowest, as far as fits. */
static void fit_window(wmi_layout *layout, size_t index, size_t limit) {
    for (unsigned window = layout->arrays[index].widest_window; window >= WMI_NARROWEST_WINDOW;
         window /= 2) {
        wmi_reduction_set_window(layout, index, window);
        pack(layout, WMI_LOCATION_SHARED);
        if (wmi_layout_shared_bytes(layout) <= limit)
            return;
    }
}

void wmi_layout_spill(wmi_layout *layout, size_t limit, size_t device_limit) {
    for (size_t i = 0; i < layout->count; i++) {
        if (layout->arrays[i].reason != WM_REASON_ASKED)
            layout->arrays[i].location = layout->arrays[i].spill_location;
        if (layout->arrays[i].widest_window)
            wmi_reduction_set_window(layout, i, WMI_NARROWEST_WINDOW);
    }
    for (size_t i = 0; i < layout->count; i++) {
        wmi_placed_array *array = &layout->arrays[i];
        fit_window(layout, i, limit);
        if (array->reason == WM_REASON_ASKED)
            continue;
        array->location = WMI_LOCATION_SHARED;
        pack(layout, WMI_LOCATION_SHARED);
        const size_t needed = wmi_layout_shared_bytes(layout);
        if (needed > limit) {
            array->location = array->spill_location;
            array->reason = needed > device_limit ? WM_REASON_TOO_LARGE : WM_REASON_RESIDENCY;
        }
    }
    pack(layout, WMI_LOCATION_SHARED);
    pack(layout, WMI_LOCATION_SLOT);
}

void wmi_layout_evict(wmi_layout *layout, size_t limit) {
    for (size_t i = 0; i < layout->count; i++)
        if (wmi_may_move(&layout->arrays[i]))
            layout->arrays[i].location = WMI_LOCATION_SLOT;
    for (size_t i = 0; i < layout->count; i++) {
        wmi_placed_array *array = &layout->arrays[i];
        if (!wmi_may_move(array))
            continue;
        array->location = WMI_LOCATION_SHARED;
        pack(layout, WMI_LOCATION_SHARED);
        if (wmi_layout_shared_bytes(layout) > limit) {
            array->location = WMI_LOCATION_SLOT;
            array->reason = WM_REASON_RESIDENCY;
        }
    }
    pack(layout, WMI_LOCATION_SHARED);
    pack(layout, WMI_LOCATION_SLOT);
}

unsigned wmi_layout_select(const wmi_layout *layout, wmi_location location, unsigned flags) {
    unsigned selected = 0;
    for (size_t i = 0; i < layout->count; i++)
        if (layout->arrays[i].location == location && (layout->arrays[i].flags & flags) == flags)
            selected |= 1u << i;
    return selected;
}

static bool guards_coincide(const wmi_placed_array *a, const wmi_placed_array *b) {
    return a->device.offset == b->device.offset && a->device.stride == b->device.stride &&
           a->copy_bytes == b->copy_bytes &&
           wmi_tag_form(a->device.tag) == wmi_tag_form(b->device.tag);
}

unsigned wmi_layout_guarded(const wmi_layout *layout) {
    unsigned guarded = 0;
    for (size_t i = 0; i < layout->count; i++) {
        const wmi_placed_array *array = &layout->arrays[i];
        const wmi_form form = wmi_tag_form(array->device.tag);
        bool safe = layout->checked && form != WMI_FORM_INTERLEAVED && form != WMI_FORM_REDUCTION;
        for (const wmi_placed_array *other = layout->arrays; other < layout->arrays + layout->count;
             other++)
            safe = safe && (!overlap(array, other) || guards_coincide(array, other));
        guarded |= (unsigned)safe << i;
    }
    return guarded;
}
