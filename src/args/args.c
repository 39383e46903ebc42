/* Lays host arrays out in an args parameter, or hands them to staging. */
#include <workmem/args.h>

#include "common/bounds.h"
#include "common/error.h"
#include "staging.h"

#include <string.h>

enum { ARRAYS_NAMED = 32 }; /* in a refusal; the rest are only counted */

typedef struct array_list {
    const wm_arg *arrays;
    size_t count, alignment;
} array_list;

static size_t bytes_of(const wm_arg *array) {
    return array->length * array->element_size;
}

/* Checks each array, and finds where the last one ends. */
static wm_status measure(const char *call, array_list list, size_t *total) {
    *total = 0;
    for (size_t i = 0; i < list.count; i++) {
        const wm_arg *array = &list.arrays[i];
        size_t bytes;
        if (array->element_size == 0)
            return wmi_fail(WM_ERROR_ARGUMENT, "%s: array %zu has an element_size of 0", call, i);
        if (__builtin_mul_overflow(array->length, array->element_size, &bytes) ||
            bytes > SIZE_MAX / 2 / list.count)
            return wmi_fail(WM_ERROR_ARGUMENT,
                            "%s: array %zu has a negative or overflowing size: %td elements of %s",
                            call, i, (ptrdiff_t)array->length, wmi_bytes(array->element_size).text);
        if (!array->data && bytes > 0)
            return wmi_fail(WM_ERROR_ARGUMENT, "%s: array %zu is NULL, with a length of %s", call,
                            i, wmi_count(array->length).text);
        *total = wmi_align(*total, list.alignment) + bytes;
    }
    return WM_OK;
}

static void copy_arrays(char *to, const void *context) {
    const array_list *list = context;
    for (size_t i = 0; i < list->count; i++) {
        const size_t bytes = bytes_of(&list->arrays[i]);
        if (bytes > 0)
            memcpy(to, list->arrays[i].data, bytes);
        to += wmi_align(bytes, list->alignment);
    }
}

static void write_spans(char *to, array_list list) {
    size_t offset = 0;
    for (size_t i = 0; i < list.count; i++) {
        const wmi_args_span span = {(wmi_u32)offset, (wmi_u32)list.arrays[i].length};
        memcpy(to + i * sizeof span, &span, sizeof span);
        offset += wmi_align(bytes_of(&list.arrays[i]), list.alignment);
    }
}

static wm_status refuse(const char *call, array_list list, size_t total, size_t capacity,
                        const wm_staging *staging) {
    wmi_fail(WM_ERROR_NO_MEMORY, "%s: the arrays take %s B, each from a multiple of %zu (", call,
             wmi_count(total).text, list.alignment);
    for (size_t i = 0; i < list.count && i < ARRAYS_NAMED; i++)
        wmi_fail(WM_ERROR_NO_MEMORY, "%s%sarray %zu: %s B", wm_last_error(), i ? "; " : "", i,
                 wmi_count(bytes_of(&list.arrays[i])).text);
    wmi_fail(WM_ERROR_NO_MEMORY, "%s%s), but the inline capacity is %s B", wm_last_error(),
             list.count > ARRAYS_NAMED ? "; and more" : "", wmi_count(capacity).text);
    if (!staging)
        return wmi_fail(WM_ERROR_NO_MEMORY,
                        "%s and staging is off: pass a wm_staging, or declare a larger capacity",
                        wm_last_error());
    return wmi_fail(WM_ERROR_NO_MEMORY, "%s and the staging holds %s B: create a larger one",
                    wm_last_error(), wmi_count(wmi_staging_bytes(staging)).text);
}

wm_status wm_args_pack_aligned(void *args, size_t args_size, size_t alignment, wm_staging *staging,
                               cudaStream_t stream, const wm_arg *arrays, size_t count) {
    const char *const call = "wm_args_pack";
    if (!args)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: args is NULL", call);
    if (args_size >= sizeof(wmi_args_head))
        memset(args, 0, sizeof(wmi_args_head));
    if (alignment < WMI_ARGS_ALIGNMENT || alignment > WMI_ARGS_MOST_ALIGNED ||
        (alignment & (alignment - 1)))
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: alignment is %zu, and must be 16, 32, 64 or 128",
                        call, alignment);
    if (args_size > WMI_PARAMETER_LIMIT || args_size % alignment || count > args_size ||
        args_size <= WMI_ARGS_HEAD_SIZE(count, alignment))
        return wmi_fail(
            WM_ERROR_ARGUMENT, "%s: args_size is %zu for %zu arrays: it must be %s, and at most %d",
            call, args_size, count,
            alignment == WMI_ARGS_ALIGNMENT ? "WM_ARGS_SIZE(count, capacity)"
                                            : "WM_ALIGNED_ARGS_SIZE(count, capacity, alignment)",
            WMI_PARAMETER_LIMIT);
    const size_t head_size = WMI_ARGS_HEAD_SIZE(count, alignment);
    const size_t capacity = args_size - head_size;
    memset(args, 0, head_size); /* A launch after a failed pack finds every array empty. */
    if (!arrays || count == 0)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: there are no arrays", call);

    const array_list list = {arrays, count, alignment};
    size_t total;
    WMI_TRY(measure(call, list, &total));
    if (total <= capacity) {
        copy_arrays((char *)args + head_size, &list);
    } else {
        if (!staging || total > wmi_staging_bytes(staging))
            return refuse(call, list, total, capacity, staging);
        wmi_args_head head;
        WMI_TRY(
            wmi_staging_send(call, staging, stream, total, alignment, copy_arrays, &list, &head));
        memcpy(args, &head, sizeof head);
    }
    write_spans((char *)args + sizeof(wmi_args_head), list);
    return WM_OK;
}

wm_status wm_args_pack_untyped(void *args, size_t args_size, wm_staging *staging,
                               cudaStream_t stream, const wm_arg *arrays, size_t count) {
    return wm_args_pack_aligned(args, args_size, WMI_ARGS_ALIGNMENT, staging, stream, arrays,
                                count);
}

wm_status wm_args_release(const void *args, wm_staging *staging) {
    if (!args)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: args is NULL", __func__);
    wmi_args_head head;
    memcpy(&head, args, sizeof head);
    if (!head.staged)
        return WM_OK;
    if (!staging)
        return wmi_fail(WM_ERROR_ARGUMENT, "%s: these args were staged, but staging is NULL",
                        __func__);
    return wmi_staging_release(__func__, staging, &head);
}
