/* Turns what kernels recorded, and what checked mode finds, into a status and a message. */
#include "common/error.h"
#include "common/sized.h"
#include "scan.h"
#include "shortage.h"
#include "stats.h"

#include <stdlib.h>

/* Adds to the message that is being built in wm_last_error(). */
#define SAY(format, ...) wmi_fail(WM_ERROR_MISUSE, "%s" format, wm_last_error(), __VA_ARGS__)

static const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}

static void say_line(const wmi_scan *scan, wmi_u32 site) {
    if (scan && site >= 1 && site <= WMI_SITES)
        SAY(" at %.*s:%u", (int)sizeof scan->sites->file, scan->sites[site - 1].file,
            scan->sites[site - 1].line);
}

static void say_thread(wmi_caller caller) {
    if (caller.thread == WMI_UNKNOWN_THREAD)
        SAY(" %s", "by a thread whose record was overwritten");
    else
        SAY(" by block (%u,%u,%u) thread (%u,%u,%u)", caller.block_x, caller.block_y,
            caller.block_z, caller.thread & 1023, caller.thread >> 10 & 1023, caller.thread >> 20);
}

static void say_misuse(const wmi_scan *scan, wmi_misuse kind, uint64_t count,
                       const wmi_incident *first) {
    static const struct {
        const char *noun, *rest;
    } names[] = {
        [WMI_FREE_FOREIGN] = {"free", " of a pointer from outside the heap"},
        [WMI_FREE_INTERIOR] = {"free", " of a pointer into the middle of an allocation"},
        [WMI_FREE_VACANT] = {"free",
                             " where no allocation starts (a double free, or a pointer deep "
                             "inside a large one)"},
        [WMI_BAD_ALIGNMENT] = {"request", " for an alignment that is not a power of two"},
        [WMI_OVERRUN] = {"overrun", ""},
        [WMI_UNDERRUN] = {"underrun", ""},
        [WMI_WRITE_AFTER_FREE] = {"write", " after free"}};
    SAY("\n  %s %s%s%s", wmi_count(count).text, names[kind].noun, plural(count), names[kind].rest);
    if (!first->taken && !first->address)
        return; /* Its details were cleared by a check on another stream. */
    if (kind == WMI_BAD_ALIGNMENT)
        SAY("; the first: %llu", first->address);
    else
        SAY("; the first: %#llx", first->address);
    if (first->start) {
        SAY(", byte %lld of %s allocated", (long long)(first->address - first->start),
            wmi_bytes(first->bytes).text);
        say_line(scan, first->owner.site);
        say_thread(first->owner);
    } else if (kind == WMI_UNDERRUN) {
        SAY(", %s", "which destroyed the record of its block, and may be a neighbour's overrun");
    }
    if (first->taken) {
        SAY(", %s", kind >= WMI_OVERRUN ? "found" : "passed");
        say_line(scan, first->caller.site);
        say_thread(first->caller);
    }
}

static void say_layout(wmi_u32 kernels, wmi_u32 ours) {
    if (kernels % WMI_HEAP_CHECKED != ours % WMI_HEAP_CHECKED)
        SAY("\n  a kernel was compiled with headers of layout %u, and this library has layout %u: "
            "build both from one release",
            kernels % WMI_HEAP_CHECKED, ours % WMI_HEAP_CHECKED);
    else
        SAY("\n  a kernel was compiled %s -DWM_CHECKED, and the call of wm_heap_create %s it: "
            "compile both alike",
            kernels & WMI_HEAP_CHECKED ? "with" : "without",
            kernels & WMI_HEAP_CHECKED ? "without" : "with");
}

static wm_heap_failures failures_since(const wm_heap *heap, const wmi_heap_record *now) {
    const wmi_heap_record *then = &heap->reported;
    wm_heap_failures failures = {.requests = now->failed_requests - then->failed_requests,
                                 .bytes = now->failed_bytes - then->failed_bytes};
    for (int kind = WMI_FREE_FOREIGN; kind <= WMI_FREE_VACANT; kind++)
        failures.bad_frees += now->misuses[kind] - then->misuses[kind];
    if (failures.requests == 0)
        return failures;
    /* The last check may have cleared the largest just after another stream recorded it. */
    failures.largest_bytes =
        now->details.largest ? now->details.largest : failures.bytes / failures.requests;
    if (failures.largest_bytes > UINT64_MAX / failures.requests)
        failures.bytes = UINT64_MAX;
    return failures;
}

/* Makes room for the next check's details. Counters stay, since another stream may be adding. */
static wm_status clear_details(wmi_heap_call call, const wmi_heap_record *now) {
    wmi_heap_record *record = call.heap->ref.record;
    if (now->foreign_layout)
        WMI_TRY(wmi_heap_memset(call, &record->foreign_layout, 0, sizeof record->foreign_layout));
    if (now->details.largest || now->failed_requests != call.heap->reported.failed_requests)
        WMI_TRY(wmi_heap_memset(call, &record->details, 0, sizeof record->details));
    if (now->timed_out_bytes)
        WMI_TRY(wmi_heap_memset(call, &record->timed_out_bytes, 0, sizeof record->timed_out_bytes));
    for (int kind = 0; kind < WMI_MISUSE_KINDS; kind++)
        if (now->incidents[kind].taken)
            WMI_TRY(wmi_heap_memset(call, &record->incidents[kind], 0, sizeof *record->incidents));
    return WM_OK;
}

static wm_status report(wmi_heap_call call, const wmi_scan *scan) {
    wm_heap *heap = call.heap;
    wmi_heap_record now;
    wmi_shortage shortage;
    WMI_TRY(wmi_heap_read(call, &now, heap->ref.record, sizeof now));
    wm_heap_failures failures = failures_since(heap, &now);
    if (failures.requests > 0)
        WMI_TRY(wmi_measure_shortage(call, &now.details, &failures, &shortage));
    WMI_TRY(clear_details(call, &now));

    wm_status status = failures.requests > 0 ? WM_ERROR_NO_MEMORY : WM_OK;
    uint64_t counts[WMI_MISUSE_KINDS];
    for (int kind = 0; kind < WMI_MISUSE_KINDS; kind++) {
        counts[kind] =
            now.misuses[kind] - heap->reported.misuses[kind] + (scan ? scan->damaged[kind] : 0);
        status = counts[kind] > 0 ? WM_ERROR_MISUSE : status;
    }
    status = now.foreign_layout ? WM_ERROR_VERSION : status;
    heap->reported = now;
    heap->failures = failures;
    if (status == WM_OK)
        return WM_OK;

    wmi_fail(status, "%s: heap of %s:", call.name, wmi_bytes(wmi_heap_mapped_bytes(heap)).text);
    if (now.foreign_layout)
        say_layout(now.foreign_layout, heap->ref.layout);
    for (int kind = 0; kind < WMI_MISUSE_KINDS; kind++)
        if (counts[kind] > 0)
            say_misuse(scan, (wmi_misuse)kind, counts[kind],
                       scan && !now.incidents[kind].taken ? &scan->first_damage[kind]
                                                          : &now.incidents[kind]);
    if (now.timed_out_bytes)
        SAY(" a wm_block_malloc_wait for %s timed out, as nothing was freed: look for memory that "
            "is never freed or for blocks that wait while they hold some, or raise timeout_ms;",
            wmi_bytes(now.timed_out_bytes).text);
    if (failures.requests > 0)
        wmi_say_shortage(heap, &shortage);
    return status;
}

static wm_status check(wmi_heap_call call, void *unused) {
    (void)unused;
    wmi_scan *scan;
    wm_status status = wmi_heap_scan(call, WMI_REPAIR_DAMAGE, &scan);
    if (status == WM_OK)
        status = report(call, scan);
    free(scan);
    return status;
}

wm_status wm_heap_check(wm_heap *heap, cudaStream_t stream) {
    return wmi_heap_run((wmi_heap_call){"wm_heap_check", heap, stream}, check, NULL);
}

wm_status wm_heap_get_failures(wm_heap *heap, wm_heap_failures *failures) {
    if (!heap)
        return wmi_fail(WM_ERROR_ARGUMENT, "wm_heap_get_failures: heap is NULL");
    pthread_mutex_lock(&heap->mutex);
    const wm_status status =
        wmi_write_results("wm_heap_get_failures", failures, &heap->failures, sizeof heap->failures);
    pthread_mutex_unlock(&heap->mutex);
    return status;
}

static int by_bytes_falling(const void *a, const void *b) {
    const uint64_t left = ((const wmi_site_use *)a)->bytes,
                   right = ((const wmi_site_use *)b)->bytes;
    return (left < right) - (left > right);
}

static void say_leaks(wmi_scan *scan) {
    enum { LISTED = 8 };
    qsort(scan->uses, WMI_SITES + 1, sizeof *scan->uses, by_bytes_falling);
    size_t lines = 0;
    for (; lines <= WMI_SITES && scan->uses[lines].allocations > 0; lines++) {
        const wmi_site_use *use = &scan->uses[lines];
        if (lines >= LISTED)
            continue;
        SAY("\n  %s in %s allocation%s", wmi_bytes(use->bytes).text,
            wmi_count(use->allocations).text, plural(use->allocations));
        say_line(scan, use->first_owner.site);
        SAY("; the first: %s", wmi_bytes(use->first_bytes).text);
        say_thread(use->first_owner);
    }
    if (lines > LISTED)
        SAY("\n  and less at each of %zu more line%s", lines - LISTED, plural(lines - LISTED));
}

static wm_status check_leaks(wmi_heap_call call, void *unused) {
    (void)unused;
    wm_heap_stats stats;
    WMI_TRY(wmi_heap_measure(call, &stats));
    if (stats.allocations == 0)
        return WM_OK;
    wmi_scan *scan;
    wm_status status = wmi_heap_scan(call, WMI_LEAVE_DAMAGE, &scan);
    if (status == WM_OK) {
        status = wmi_fail(WM_ERROR_MISUSE,
                          "%s: %s allocation%s not freed, in %s of the heap:", call.name,
                          wmi_count(stats.allocations).text, plural(stats.allocations),
                          wmi_bytes(stats.in_use_bytes).text);
        if (scan)
            say_leaks(scan);
        else
            SAY(" %s", "compile with -DWM_CHECKED to list them by source line");
    }
    free(scan);
    return status;
}

wm_status wm_heap_check_leaks(wm_heap *heap, cudaStream_t stream) {
    return wmi_heap_run((wmi_heap_call){"wm_heap_check_leaks", heap, stream}, check_leaks, NULL);
}
