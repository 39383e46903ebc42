#include "stats.h"

#include "common/bounds.h"
#include "common/error.h"
#include "common/sized.h"
#include "snapshot.h"

static wm_status add_up(wmi_heap_call call, const wmi_snapshot *snapshot, void *result) {
    const wm_heap_ref *metadata = &snapshot->metadata;
    wm_heap_stats *stats = result;
    *stats =
        (wm_heap_stats){.base = metadata->base,
                        .capacity_bytes = wmi_heap_mapped_bytes(call.heap),
                        .peak_bytes = (size_t)metadata->record->peak_pages << metadata->page_shift,
                        .page_bytes = (size_t)1 << metadata->page_shift,
                        .class_count = metadata->classes};
    for (wmi_u32 i = 0; i < metadata->classes; i++)
        stats->classes[i].slot_bytes = wmi_class_bytes(i);

    size_t free_in_a_row = 0;
    wmi_extent extent;
    for (wmi_u32 page = 0; page < stats->capacity_bytes / stats->page_bytes; page += extent.pages) {
        extent = wmi_extent_at(snapshot, page);
        if (extent.in_use == 0) {
            stats->free_page_bytes += extent.pages * stats->page_bytes;
            free_in_a_row += extent.pages * stats->page_bytes;
            if (free_in_a_row > stats->largest_free_bytes)
                stats->largest_free_bytes = free_in_a_row;
            continue;
        }
        free_in_a_row = 0;
        stats->allocations += extent.in_use;
        stats->in_use_bytes += extent.in_use * extent.each_bytes;
        if (extent.kind == WMI_RUN) {
            stats->in_runs_bytes += extent.each_bytes;
        } else {
            stats->classes[extent.size_class].slots_in_use += extent.in_use;
            stats->classes[extent.size_class].slot_count += extent.slots;
        }
    }
    /* Kernels only sample the pages that they take. */
    stats->peak_bytes = wmi_most(stats->peak_bytes, stats->capacity_bytes - stats->free_page_bytes);
    return WM_OK;
}

wm_status wmi_heap_measure(wmi_heap_call call, wm_heap_stats *stats) {
    return wmi_with_snapshot(call, WMI_COUNTS_ONLY, add_up, stats);
}

static wm_status get_stats(wmi_heap_call call, void *theirs) {
    wm_heap_stats stats;
    WMI_TRY(wmi_heap_measure(call, &stats));
    return wmi_write_results(call.name, theirs, &stats, sizeof stats);
}

wm_status wm_heap_get_stats(wm_heap *heap, wm_heap_stats *stats, cudaStream_t stream) {
    return wmi_heap_run((wmi_heap_call){"wm_heap_get_stats", heap, stream}, get_stats, stats);
}
