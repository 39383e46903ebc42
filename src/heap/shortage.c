#include "shortage.h"

#include "common/bounds.h"
#include "common/error.h"
#include "stats.h"

#define SAY(format, ...) wmi_fail(WM_ERROR_NO_MEMORY, "%s" format, wm_last_error(), __VA_ARGS__)

/* Requests that failed would have been held together only as far as those that succeeded still are.
 * Threads also stop at their first NULL, so it at least doubles. At max_bytes it names a size that
 * wm_heap_grow refuses, which ends a loop that grows and retries. */
static size_t suggest_size(const wm_heap *heap, const wm_heap_failures *failed,
                           const wmi_shortage *shortage) {
    const wm_heap_stats *stats = &shortage->stats;
    const size_t limit = stats->capacity_bytes < wmi_heap_max_bytes(heap)
                             ? wmi_heap_max_bytes(heap)
                             : (size_t)1 << 41; /* twice the largest heap */
    const double peak = (double)stats->peak_bytes;
    const double held = peak ? (double)(stats->capacity_bytes - stats->free_page_bytes) / peak : 0;
    const double all = held * (double)failed->bytes;
    const double one = (double)failed->largest_bytes + (double)shortage->details.largest_alignment;
    const double wanted = 1.25 * (peak + (all > one ? all : one));
    if (wanted >= (double)limit)
        return limit;
    return wmi_least(wmi_align(wmi_most((size_t)wanted, 2 * stats->capacity_bytes), 1 << 20),
                     limit);
}

wm_status wmi_measure_shortage(wmi_heap_call call, const wmi_failure_details *details,
                               wm_heap_failures *failures, wmi_shortage *shortage) {
    size_t card = SIZE_MAX;
    if (details->largest_alignment)
        WMI_TRY(wmi_growth_limit(call.name, 0, &card));
    shortage->details = *details;
    shortage->impossible_alignment = details->largest_alignment >= card;
    WMI_TRY(wmi_heap_measure(call, &shortage->stats));
    if (!shortage->impossible_alignment || call.heap->ref.growable)
        failures->suggested_bytes = suggest_size(call.heap, failures, shortage);
    return WM_OK;
}

static void say_remedy(const wm_heap *heap, const wmi_shortage *shortage) {
    const wm_heap_failures *failed = &heap->failures;
    const size_t limit = wmi_heap_max_bytes(heap);
    const wmi_u32 outcome = shortage->details.growth; /* unset for a size past the maximum */
    if (failed->largest_bytes >> 40)
        SAY("%s", "no heap is that large, so a size has overflowed or was negative");
    else if (shortage->impossible_alignment)
        SAY("no heap on this device can give an alignment of %s",
            wmi_bytes(shortage->details.largest_alignment).text);
    else if (heap->grower && !heap->stopped)
        wmi_grower_explain(heap->grower, outcome ? outcome : WMI_AT_MAXIMUM, limit);
    else if (heap->ref.growable &&
             (shortage->stats.capacity_bytes == limit || failed->largest_bytes > limit))
        SAY("its max_bytes, %s, is too small", wmi_bytes(limit).text);
    else
        SAY("try %s %s", heap->ref.growable ? "wm_heap_grow to" : "a heap of",
            wmi_bytes(failed->suggested_bytes).text);
}

void wmi_say_shortage(const wm_heap *heap, const wmi_shortage *shortage) {
    const wm_heap_failures *failed = &heap->failures;
    const wm_heap_stats *stats = &shortage->stats;
    SAY("\n  %s request%s failed (%s%s; the largest %s) with %s in use, a peak of %s, and at most "
        "%s "
        "free in one piece: ",
        wmi_count(failed->requests).text, failed->requests == 1 ? "" : "s",
        failed->bytes == UINT64_MAX ? "over " : "",
        wmi_bytes(failed->bytes == UINT64_MAX ? failed->largest_bytes : failed->bytes).text,
        wmi_bytes(failed->largest_bytes).text, wmi_bytes(stats->in_use_bytes).text,
        wmi_bytes(stats->peak_bytes).text, wmi_bytes(stats->largest_free_bytes).text);
    say_remedy(heap, shortage);
}
