/* wm_lists_check: the fault records, in words. */
#include "lists.h"

#include "common/error.h"

#include <stdio.h>

typedef struct sentence {
    wm_status status;
    char text[400];
} sentence;

#define SAY(status_, ...)                                                                          \
    do {                                                                                           \
        sentence said = {status_, ""};                                                             \
        snprintf(said.text, sizeof said.text, __VA_ARGS__);                                        \
        return said;                                                                               \
    } while (0)

static sentence explain_format(wmi_u32 theirs, wmi_u32 ours) {
    if (theirs >> 24 != ours >> 24)
        SAY(WM_ERROR_VERSION, "a kernel was compiled with the headers of another release: compile "
                              "it again");
    if ((theirs ^ ours) & WMI_FORMAT_CHECKED)
        SAY(WM_ERROR_MISUSE,
            "a kernel was compiled %s -DWM_CHECKED, and the heap was created %s it: compile both "
            "alike",
            ours & WMI_FORMAT_CHECKED ? "without" : "with",
            ours & WMI_FORMAT_CHECKED ? "with" : "without");
    SAY(WM_ERROR_MISUSE,
        "a kernel used items of %u B, and the lists were created for items of %u B: name the type, "
        "as in wm_lists_push<float>",
        theirs & WMI_FORMAT_ITEM_MASK, ours & WMI_FORMAT_ITEM_MASK);
}

static sentence explain(const wm_lists *lists, int kind, const wmi_lists_fault *fault) {
    const wmi_text count = wmi_count(fault->count), value = wmi_count(fault->value);
    const char *const plural = fault->count == 1 ? "" : "s";
    switch (kind) {
    case WMI_LISTS_WRONG_FORMAT:
        return explain_format((wmi_u32)fault->value, lists->ref.wmi_format);
    case WMI_LISTS_NO_SUCH_LIST:
        SAY(WM_ERROR_MISUSE,
            "%s call%s had a list number out of range: the first was %lld, and there are %s lists",
            count.text, plural, (long long)fault->value, wmi_count(lists->ref.wmi_count).text);
    case WMI_LISTS_NO_SUCH_ITEM:
        SAY(WM_ERROR_MISUSE,
            "%s thread%s ended at an index out of range: the first was %lld, in a list of %s",
            count.text, plural, (long long)fault->value, wmi_count(fault->limit).text);
    case WMI_LISTS_LANES_DISAGREE:
        SAY(WM_ERROR_MISUSE,
            "the lanes of %s warp writer%s named different lists, and nothing was written: give "
            "each warp one list, or each thread a wm_lists_writer",
            count.text, plural);
    case WMI_LISTS_HAS_WRITER:
        SAY(WM_ERROR_MISUSE,
            "%s call%s used a list that had a writer, first list %s: threads that share a list "
            "must all use wm_lists_push",
            count.text, plural, value.text);
    case WMI_LISTS_OUT_OF_MEMORY:
        SAY(WM_ERROR_NO_MEMORY,
            "the heap was out of memory for %s item%s, first in list %s: the lists keep all "
            "others, and wm_heap_check says what the heap needs",
            count.text, plural, value.text);
    case WMI_LISTS_TOO_LONG:
        SAY(WM_ERROR_NO_MEMORY, "list %s refused %s item%s, as no list holds more than %s",
            value.text, count.text, plural, wmi_count(WMI_LONGEST_LIST).text);
    case WMI_LISTS_OFFSET_OVERFLOW:
        SAY(WM_ERROR_ARGUMENT,
            "an export was cut short, as %s items overflow 4-byte offsets: use 8-byte ones",
            value.text);
    default:
        SAY(WM_ERROR_NO_MEMORY,
            "an export was cut short, as its capacity of %s items is too small: it needs %s",
            wmi_count(fault->limit).text, value.text);
    }
}

static wm_status report(const char *call, const wm_lists *lists, const wmi_lists_fault *faults) {
    wm_status status = WM_OK;
    for (int kind = 0; kind < WMI_LISTS_FAULT_KINDS; kind++) {
        const wmi_lists_fault *fault = &faults[kind];
        if (fault->count == 0)
            continue;
        const sentence said = explain(lists, kind, fault);
        status = status == WM_OK ? wmi_fail(said.status, "%s: %s", call, said.text)
                                 : wmi_fail(status, "%s. Also, %s", wm_last_error(), said.text);
        if (fault->file[0])
            wmi_fail(status, "%s (%.*s:%u)", wm_last_error(), (int)sizeof fault->file, fault->file,
                     fault->line);
        else if (fault->line)
            wmi_fail(status, "%s (line %u)", wm_last_error(), fault->line);
    }
    return status;
}

static wm_status take_faults(const char *call, const wm_lists *lists, wmi_lists_fault *faults,
                             cudaStream_t stream) {
    wmi_lists_fault *const records = lists->ref.wmi_faults;
    WMI_TRY(wmi_lists_read(call, faults, records, WMI_LISTS_FAULT_KINDS * sizeof *faults, stream));
    /* Only the kinds that are reported, since a kernel on another stream may be
     * recording others. */
    for (int kind = 0; kind < WMI_LISTS_FAULT_KINDS; kind++)
        if (faults[kind].count > 0)
            WMI_TRY(wmi_cuda(call, "clearing a fault record",
                             cudaMemsetAsync(records + kind, 0, sizeof *records, stream)));
    return wmi_cuda(call, "waiting for the stream", cudaStreamSynchronize(stream));
}

wm_status wm_lists_check(wm_lists *lists, cudaStream_t stream) {
    wmi_lists_fault faults[WMI_LISTS_FAULT_KINDS];
    wmi_context_scope scope;
    WMI_TRY(wmi_lists_enter(__func__, lists, &scope));
    pthread_mutex_lock(&lists->mutex);
    const wm_status status = take_faults(__func__, lists, faults, stream);
    pthread_mutex_unlock(&lists->mutex);
    wmi_context_leave(&scope);
    WMI_TRY(status);
    return report(__func__, lists, faults);
}
