#include "snapshot.h"

#include "common/error.h"

#include <stdlib.h>

static wm_status fill(wmi_heap_call call, wmi_snapshot *snapshot, char *copy, size_t metadata_bytes,
                      size_t slot_bytes, size_t leaf_bytes) {
    const wm_heap_ref *device = &call.heap->ref;
    wm_heap_ref *metadata = &snapshot->metadata;
    wmi_place_metadata(metadata, (uintptr_t)copy);
    metadata->slot_bits = (wmi_u32 *)(copy + metadata_bytes);
    WMI_TRY(wmi_heap_read(call, copy, device->record, metadata_bytes));
    if (slot_bytes > 0)
        WMI_TRY(wmi_heap_read(call, metadata->slot_bits, device->slot_bits, slot_bytes));
    if (leaf_bytes > 0) {
        metadata->leaves = (wmi_u32 *)(copy + metadata_bytes + slot_bytes);
        WMI_TRY(wmi_heap_read(call, metadata->leaves, device->leaves, leaf_bytes));
    }
    for (size_t i = 0; i < wmi_cache_count(metadata); i++)
        if (wmi_cache_page(metadata->caches[i]) < snapshot->pages)
            snapshot->reserved[wmi_cache_page(metadata->caches[i])] +=
                wmi_slots_left(metadata->caches[i]);
    return WM_OK;
}

wm_status wmi_with_snapshot(wmi_heap_call call, wmi_depth depth, wmi_snapshot_reader *read,
                            void *argument) {
    WMI_TRY(wmi_heap_read_size(call));
    const wm_heap *heap = call.heap;
    const wmi_u32 pages = heap->mapped_pages;
    const size_t metadata_bytes =
        depth == WMI_ALL_METADATA ? heap->metadata.end : heap->metadata.hints;
    const size_t slot_bytes =
        depth == WMI_ALL_METADATA ? wmi_slot_bits_bytes(&heap->ref, pages) : 0;
    const size_t leaf_bytes =
        depth == WMI_ALL_METADATA && heap->ref.automatic ? wmi_leaves_bytes(&heap->ref, pages) : 0;
    char *copy = malloc(metadata_bytes + slot_bytes + leaf_bytes);
    wmi_snapshot snapshot = {heap->ref, pages, calloc(pages, sizeof *snapshot.reserved)};
    wm_status status =
        copy && snapshot.reserved
            ? fill(call, &snapshot, copy, metadata_bytes, slot_bytes, leaf_bytes)
            : wmi_fail(WM_ERROR_NO_MEMORY, "%s: the host has no room for %s of metadata", call.name,
                       wmi_bytes(metadata_bytes + slot_bytes).text);
    if (status == WM_OK)
        status = read(call, &snapshot, argument);
    free(snapshot.reserved);
    free(copy);
    return status;
}

wmi_extent wmi_extent_at(const wmi_snapshot *snapshot, wmi_u32 page) {
    const wm_heap_ref *metadata = &snapshot->metadata;
    const wmi_u64 state = page < snapshot->pages ? metadata->states[page] : 0;
    const wmi_u32 tag = wmi_state_tag(state), room = snapshot->pages - page;
    if (tag == WMI_RUN_TAG) {
        const wmi_u32 pages = wmi_run_pages(state);
        if (pages >= 1 && pages <= room)
            return (wmi_extent){.kind = WMI_RUN,
                                .pages = pages,
                                .in_use = 1,
                                .each_bytes = (size_t)pages << metadata->page_shift};
    } else if (tag >= 1 && tag <= metadata->classes) {
        const wmi_u32 pages = wmi_slab_pages(state), slot_count = wmi_slab_slots(state);
        const wmi_u32 vacant = wmi_slab_free(state) + snapshot->reserved[page];
        if (pages >= 1 && pages <= room && vacant <= slot_count &&
            slot_count == ((size_t)pages << metadata->page_shift) / wmi_class_bytes(tag - 1))
            return (wmi_extent){.kind = WMI_SLAB,
                                .pages = pages,
                                .size_class = tag - 1,
                                .slots = slot_count,
                                .in_use = slot_count - vacant,
                                .each_bytes = wmi_class_bytes(tag - 1)};
    }
    return (wmi_extent){.kind = WMI_FREE_PAGE, .pages = 1};
}
