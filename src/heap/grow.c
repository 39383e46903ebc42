/* Kernels learn the size from the status lines, which are written when all else is
 * ready, so a failure at any step leaves a heap that works. */
#include "grow.h"

#include "common/bounds.h"
#include "common/error.h"
#include "snapshot.h"

#include <string.h>

/* The cursors, the noted shortage, the pressure and the state of growth speak of the old size. */
static wm_status publish_size(wmi_heap_call call, wmi_u32 pages) {
    const wm_heap_ref *ref = &call.heap->ref;
    wmi_heap_status replicas[WMI_REPLICAS + 1] = {{0}};
    for (size_t i = 0; i <= WMI_REPLICAS; i++)
        replicas[i].pages = pages;
    WMI_TRY(wmi_heap_memset(call, ref->cursors, 0,
                            (size_t)((char *)ref->bitmap - (char *)ref->cursors)));
    WMI_TRY(wmi_heap_memset(call, &ref->counters->shortage, 0, sizeof ref->counters->shortage));
    if (ref->automatic)
        WMI_TRY(
            wmi_heap_memset(call, &ref->counters->failed_search, 0,
                            sizeof *ref->counters - offsetof(wmi_heap_counters, failed_search)));
    /* Once queued the write will happen, even if waiting for it fails. */
    WMI_TRY(wmi_cuda(call.name, "writing the heap's size",
                     cudaMemcpyAsync(ref->status, replicas, sizeof replicas, cudaMemcpyHostToDevice,
                                     call.stream)));
    call.heap->mapped_pages = pages;
    return wmi_cuda(call.name, "writing the heap's size", cudaStreamSynchronize(call.stream));
}

static wmi_u32 last_step(const wm_heap *heap) {
    return heap->step_count ? heap->steps[heap->step_count - 1] : 0;
}

static wmi_u32 units_of(const wm_heap *heap, wmi_u32 pages) {
    return wmi_units_for((size_t)pages << heap->ref.page_shift);
}

static void unmap_past_last_step(wm_heap *heap) {
    const size_t pages = last_step(heap);
    wmi_mapping_shrink(&heap->pages, pages << heap->ref.page_shift);
    wmi_mapping_shrink(&heap->slot_bits, wmi_slot_bits_bytes(&heap->ref, pages));
    wmi_mapping_shrink(&heap->leaves, wmi_leaves_bytes(&heap->ref, pages));
}

/* A wmi_map_function. */
static wm_status map_step(const char *call, void *owner, wmi_u32 units) {
    wm_heap *heap = owner;
    const wmi_u32 pages = wmi_pages_to_map(heap, wmi_bytes_in(units));
    wm_status status = wmi_mapping_grow(call, &heap->pages, wmi_bytes_in(units));
    if (status == WM_OK)
        status = wmi_mapping_grow(call, &heap->slot_bits, wmi_slot_bits_bytes(&heap->ref, pages));
    if (status == WM_OK && heap->ref.automatic)
        status = wmi_mapping_grow(call, &heap->leaves, wmi_leaves_bytes(&heap->ref, pages));
    if (status == WM_OK)
        heap->steps[heap->step_count++] = pages;
    else
        unmap_past_last_step(heap);
    return status;
}

/* Each step adds an eighth, so that steps are few and trimming comes within an eighth. */
static wm_status map_to(wmi_heap_call call, wmi_u32 pages) {
    wm_heap *heap = call.heap;
    const wmi_u32 shift = heap->ref.page_shift;
    for (wmi_u32 done = last_step(heap); done < pages;) {
        const wmi_u32 more = wmi_pages_to_map(heap, ((size_t)done << shift) / 8 + 1);
        done = done == 0 || done + more > pages ? pages : done + more;
        WMI_TRY(map_step(call.name, heap, units_of(heap, done)));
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
    const size_t old_leaves = wmi_leaves_bytes(&heap->ref, heap->mapped_pages);
    if (heap->ref.automatic)
        WMI_TRY(wmi_heap_memset(call, (char *)heap->ref.leaves + old_leaves, 0,
                                wmi_leaves_bytes(&heap->ref, pages) - old_leaves));
    if (wmi_heap_is_checked(heap))
        WMI_TRY(
            wmi_heap_memset(call, heap->ref.base + old_bytes, WMI_POISON_BYTE, bytes - old_bytes));
    return publish_size(call, pages);
}

/* Tells the kernels of a heap with no size that so many pages are mapped. */
static wm_status write_growth(wmi_heap_call call, wmi_u32 pages) {
    const wm_heap *heap = call.heap;
    wmi_growth growth = wmi_grower_state(heap->grower, units_of(heap, pages));
    if (heap->stopped)
        growth.max_units = units_of(heap, pages);
    return wmi_heap_write(call, &heap->ref.record->growth, &growth, sizeof growth);
}

wm_status wmi_heap_start_growing(wmi_heap_call call) {
    wm_heap *heap = call.heap;
    WMI_TRY(wmi_grower_create(call.name, &heap->grower, &heap->context, map_step, heap,
                              units_of(heap, last_step(heap)),
                              units_of(heap, heap->ref.max_pages)));
    return write_growth(call, last_step(heap));
}

/* Only whole steps can be unmapped, and the published pages may end inside one. */
static wm_status unmap_unused(wmi_heap_call call) {
    wm_heap *heap = call.heap;
    wmi_u32 count = heap->step_count;
    while (count > 1 && heap->steps[count - 2] >= heap->mapped_pages)
        count--;
    if (heap->grower)
        WMI_TRY(write_growth(call, heap->steps[count - 1]));
    heap->step_count = count;
    unmap_past_last_step(heap);
    return WM_OK;
}

/* Runs `work`, which changes the mappings, with the service thread kept away from them. */
static wm_status resize(wmi_heap_call call, wm_status (*work)(wmi_heap_call, size_t),
                        size_t bytes) {
    wm_heap *heap = call.heap;
    if (!heap->ref.growable)
        return wmi_fail(WM_ERROR_UNSUPPORTED,
                        "%s: this heap has a fixed size: create it with wm_heap_create_auto, or "
                        "with options.max_bytes",
                        call.name);
    if (!heap->grower)
        return work(call, bytes);
    wmi_grower_pause(heap->grower);
    const wm_status status = work(call, bytes);
    wmi_grower_resume(heap->grower, units_of(heap, last_step(heap)));
    return status;
}

static wm_status grow_to(wmi_heap_call call, size_t bytes) {
    wm_heap *heap = call.heap;
    if (bytes > wmi_heap_max_bytes(heap))
        return wmi_fail(WM_ERROR_NO_MEMORY, "%s: %s is more than this heap's max_bytes, %s",
                        call.name, wmi_bytes(bytes).text, wmi_bytes(wmi_heap_max_bytes(heap)).text);
    WMI_TRY(wmi_heap_read_size(call));
    const size_t capacity = wmi_heap_mapped_bytes(heap), wanted = wmi_most(bytes, capacity);
    const wm_status status = wanted > wmi_heap_capacity(heap)
                                 ? wmi_heap_extend(call, wmi_pages_to_map(heap, wanted))
                                 : WM_OK;
    if (status == WM_OK)
        return heap->grower ? write_growth(call, last_step(heap)) : WM_OK;
    cudaStreamSynchronize(call.stream); /* It may still be clearing the new memory. */
    unmap_unused(call);
    return wmi_fail(status, "%s (growing from %s to %s; the heap still works)", wm_last_error(),
                    wmi_bytes(capacity).text, wmi_bytes(bytes).text);
}

static wm_status grow(wmi_heap_call call, void *bytes) {
    return resize(call, grow_to, *(const size_t *)bytes);
}

wm_status wm_heap_grow(wm_heap *heap, size_t bytes, cudaStream_t stream) {
    return wmi_heap_run((wmi_heap_call){"wm_heap_grow", heap, stream}, grow, &bytes);
}

static wm_status stop(wmi_heap_call call, void *unused) {
    (void)unused;
    call.heap->stopped = true;
    return resize(call, grow_to, 0);
}

wm_status wmi_heap_stop_growing(wmi_heap_call call) {
    return call.heap->grower ? wmi_heap_run(call, stop, NULL) : WM_OK;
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
    return unmap_unused(call);
}

static wm_status cut(wmi_heap_call call, size_t unused) {
    (void)unused;
    return wmi_with_snapshot(call, WMI_ALL_METADATA, cut_end, NULL);
}

static wm_status trim(wmi_heap_call call, void *unused) {
    (void)unused;
    return resize(call, cut, 0);
}

wm_status wm_heap_trim(wm_heap *heap, cudaStream_t stream) {
    return wmi_heap_run((wmi_heap_call){"wm_heap_trim", heap, stream}, trim, NULL);
}
