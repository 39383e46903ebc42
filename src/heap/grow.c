/* Kernels learn the size from the status lines, which are written when all else is
 * ready, so a failure at any step leaves a heap that works. */
#include "grow.h"

#include "common/error.h"
#include "snapshot.h"

#include <string.h>

/* The cursors, the noted shortage and the pressure speak of the old size. */
static wm_status publish_size(wmi_heap_call call, wmi_u32 pages) {
    const wm_heap_ref *ref = &call.heap->ref;
    wmi_heap_status replicas[WMI_REPLICAS] = {{0}};
    for (size_t i = 0; i < WMI_REPLICAS; i++)
        replicas[i].pages = pages;
    WMI_TRY(wmi_heap_memset(call, ref->cursors, 0,
                            (size_t)((char *)ref->bitmap - (char *)ref->cursors)));
    WMI_TRY(wmi_heap_memset(call, &ref->counters->shortage, 0, sizeof ref->counters->shortage));
    /* Once queued the write will happen, even if waiting for it fails. */
    WMI_TRY(wmi_cuda(call.name, "writing the heap's size",
                     cudaMemcpyAsync(ref->status, replicas, sizeof replicas, cudaMemcpyHostToDevice,
                                     call.stream)));
    call.heap->mapped_pages = pages;
    return wmi_cuda(call.name, "writing the heap's size", cudaStreamSynchronize(call.stream));
}

/* Each step adds an eighth, so that steps are few and trimming comes within an eighth. */
static wm_status map_to(wmi_heap_call call, wmi_u32 pages) {
    wm_heap *heap = call.heap;
    const wmi_u32 shift = heap->ref.page_shift;
    for (wmi_u32 done = heap->step_count ? heap->steps[heap->step_count - 1] : 0; done < pages;) {
        const wmi_u32 more = wmi_pages_to_map(heap, ((size_t)done << shift) / 8 + 1);
        done = done == 0 || done + more > pages ? pages : done + more;
        WMI_TRY(wmi_mapping_grow(call.name, &heap->pages, (size_t)done << shift));
        WMI_TRY(
            wmi_mapping_grow(call.name, &heap->slot_bits, wmi_slot_bits_bytes(&heap->ref, done)));
        heap->steps[heap->step_count++] = done;
    }
    return WM_OK;
}

wm_status wmi_heap_extend(wmi_heap_call call, wmi_u32 pages) {
    wm_heap *heap = call.heap;
    const size_t old_bytes = wmi_heap_capacity(heap), bytes = (size_t)pages << heap->ref.page_shift;
    if (heap->ref.growable)
        WMI_TRY(map_to(call, pages));
    /* Any value will do: snapshots copy all slot bits, and initcheck objects to unwritten ones. */
    const size_t old_bits = wmi_slot_bits_bytes(&heap->ref, heap->mapped_pages);
    WMI_TRY(wmi_heap_memset(call, (char *)heap->ref.slot_bits + old_bits, WMI_POISON_BYTE,
                            wmi_slot_bits_bytes(&heap->ref, pages) - old_bits));
    if (wmi_heap_is_checked(heap))
        WMI_TRY(
            wmi_heap_memset(call, heap->ref.base + old_bytes, WMI_POISON_BYTE, bytes - old_bytes));
    return publish_size(call, pages);
}

/* Only whole steps can be unmapped, and after a failed trim the heap may end inside one. */
static void unmap_unused(wm_heap *heap) {
    while (heap->step_count > 1 && heap->steps[heap->step_count - 2] >= heap->mapped_pages)
        heap->step_count--;
    const size_t pages = heap->steps[heap->step_count - 1];
    wmi_mapping_shrink(&heap->pages, pages << heap->ref.page_shift);
    wmi_mapping_shrink(&heap->slot_bits, wmi_slot_bits_bytes(&heap->ref, pages));
}

static wm_status require_growable(wmi_heap_call call) {
    if (call.heap->ref.growable)
        return WM_OK;
    return wmi_fail(WM_ERROR_UNSUPPORTED,
                    "%s: this heap has a fixed size: create it with options.max_bytes", call.name);
}

static wm_status grow(wmi_heap_call call, void *argument) {
    wm_heap *heap = call.heap;
    const size_t bytes = *(const size_t *)argument, capacity = wmi_heap_capacity(heap);
    WMI_TRY(require_growable(call));
    if (bytes > wmi_heap_max_bytes(heap))
        return wmi_fail(WM_ERROR_NO_MEMORY, "%s: %s is more than this heap's max_bytes, %s",
                        call.name, wmi_bytes(bytes).text, wmi_bytes(wmi_heap_max_bytes(heap)).text);
    if (bytes <= capacity)
        return WM_OK;
    const wm_status status = wmi_heap_extend(call, wmi_pages_to_map(heap, bytes));
    if (status == WM_OK)
        return WM_OK;
    cudaStreamSynchronize(call.stream); /* It may still be clearing the new memory. */
    unmap_unused(heap);
    return wmi_fail(status, "%s (growing from %s to %s; the heap still works)", wm_last_error(),
                    wmi_bytes(capacity).text, wmi_bytes(bytes).text);
}

wm_status wm_heap_grow(wm_heap *heap, size_t bytes, cudaStream_t stream) {
    return wmi_heap_run((wmi_heap_call){"wm_heap_grow", heap, stream}, grow, &bytes);
}

/* Closes, in the snapshot, every slab that only caches hold, as a flush on the device would.
 * Returns the end of what is in use. */
static wmi_u32 close_empty_slabs(const wmi_snapshot *snapshot) {
    const wm_heap_ref *metadata = &snapshot->metadata;
    wmi_u32 used_end = 0;
    wmi_extent extent;
    for (wmi_u32 first = 0; first < snapshot->pages; first += extent.pages) {
        extent = wmi_extent_at(snapshot, first);
        if (extent.in_use > 0) {
            used_end = first + extent.pages;
        } else if (extent.kind == WMI_SLAB) {
            const wmi_usage freed = wmi_usage_of(metadata, first, extent.pages);
            metadata->counters->usage.in_runs -= freed.in_runs;
            metadata->counters->usage.single -= freed.single;
        }
        for (wmi_u32 page = first; extent.in_use == 0 && page < first + extent.pages; page++) {
            metadata->states[page] = 0;
            metadata->bitmap[(size_t)page / 32 * WMI_SECTOR_WORDS] &= ~(1u << page % 32);
        }
    }
    for (size_t i = 0; i < wmi_cache_count(metadata); i++)
        if (metadata->states[wmi_cache_page(metadata->caches[i])] == 0)
            metadata->caches[i] &= 1ull << WMI_OPEN_SHIFT;
    metadata->counters->shortage = 0;
    return used_end;
}

/* Takes pages [first, end), which hold no slab, out of the snapshot's trees and hints, so that no
 * kernel follows a stale bit to their leaves. */
static void forget_pages(const wm_heap_ref *metadata, wmi_u32 first, wmi_u32 end) {
    const size_t row = metadata->row_leaves;
    memset(metadata->leaves + first / 32 * row, 0, (end - first) / 32 * row * sizeof(wmi_u32));
    for (wmi_u32 page = first; page < end; page += 32) {
        wmi_u32 *nodes = metadata->slab_trees +
                         (size_t)wmi_tree_node(metadata->page_bits, 5, page) * metadata->classes;
        for (wmi_u32 i = 0; i < metadata->classes; i++)
            nodes[i] &= ~(1u << page / 32 % 32);
    }
}

static wm_status cut_end(wmi_heap_call call, const wmi_snapshot *snapshot, void *unused) {
    (void)unused;
    wm_heap *heap = call.heap;
    const wmi_u32 used_end = close_empty_slabs(snapshot);
    const wmi_u32 *kept = heap->steps;
    while (*kept < used_end)
        kept++;
    if (*kept < snapshot->pages) {
        forget_pages(&snapshot->metadata, *kept, snapshot->pages);
        WMI_TRY(wmi_heap_write(call, heap->ref.states, snapshot->metadata.states,
                               heap->metadata.end - heap->metadata.cleared));
        WMI_TRY(publish_size(call, *kept));
    }
    unmap_unused(heap);
    return WM_OK;
}

static wm_status trim(wmi_heap_call call, void *unused) {
    WMI_TRY(require_growable(call));
    return wmi_with_snapshot(call, WMI_ALL_METADATA, cut_end, unused);
}

wm_status wm_heap_trim(wm_heap *heap, cudaStream_t stream) {
    return wmi_heap_run((wmi_heap_call){"wm_heap_trim", heap, stream}, trim, NULL);
}
