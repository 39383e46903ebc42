/* The four things that the public calls do with an allocation; checked.cuh puts guards around the
 * same four. */
#ifndef WORKMEM_DETAIL_HEAP_ALLOCATION_CUH
#define WORKMEM_DETAIL_HEAP_ALLOCATION_CUH

#include "../common/site.cuh"
#include "free.cuh"
#include "malloc.cuh"
#include "report.cuh"

/* Counts a run that has changed its place or length. */
WMI_DEVICE void wmi_recount(const wm_heap_ref &heap, wmi_u32 old_first, wmi_u32 old_pages,
                            wmi_u32 first, wmi_u32 pages) {
    wmi_count_freed(heap, wmi_usage_of(&heap, old_first, old_pages));
    wmi_count_taken(heap, wmi_mapped_pages(heap), wmi_usage_of(&heap, first, pages));
}

/* `alignment` is a power of two from 16. Above a page, it trims both ends of a longer run. */
WMI_DEVICE char *wmi_allocate_aligned(const wm_heap_ref &heap, size_t bytes, size_t alignment) {
    const size_t page_bytes = (size_t)1 << heap.page_shift;
    if (alignment == 16)
        return wmi_allocate(heap, bytes, 16);
    if ((bytes | alignment) >> 62)
        return nullptr;
    const size_t unit = alignment < page_bytes ? alignment : page_bytes;
    const size_t rounded = ((bytes ? bytes - 1 : 0) | (unit - 1)) + 1, slack = alignment - unit;
    char *start = wmi_allocate(heap, rounded + slack, (wmi_u32)unit);
    if (!start || slack == 0)
        return start;

    const wmi_u32 first = (wmi_u32)((size_t)(start - heap.base) >> heap.page_shift);
    const wmi_u32 before = (wmi_u32)(((0 - (size_t)start) & (alignment - 1)) >> heap.page_shift);
    const wmi_u32 kept = (wmi_u32)(rounded >> heap.page_shift);
    const wmi_u32 after = (wmi_u32)(slack >> heap.page_shift) - before;
    wmi_store(heap.states + first, 0ull);
    wmi_store(heap.states + first + before, wmi_run_state(kept));
    wmi_recount(heap, first, before + kept + after, first + before, kept);
    if (before > 0)
        wmi_clear_pages(heap, first, before);
    if (after > 0)
        wmi_clear_pages(heap, first + before + kept, after);
    return start + ((size_t)before << heap.page_shift);
}

#ifndef WM_CHECKED

WMI_DEVICE char *wmi_new_allocation(const wm_heap_ref &heap, size_t bytes, size_t alignment,
                                    wmi_site) {
    return wmi_allocate_aligned(heap, bytes, alignment);
}

WMI_DEVICE void wmi_delete_allocation(const wm_heap_ref &heap, void *memory, wmi_site) {
    const wmi_u32 misuse = wmi_release_memory(heap, memory);
    if (misuse != WMI_NO_MISUSE)
        wmi_record_misuse(heap, misuse, (wmi_u64)memory, 0);
}

/* The usable size, or 0 unless the allocation is live. */
WMI_DEVICE size_t wmi_allocation_bytes(const wm_heap_ref &heap, const void *memory) {
    const wmi_place place = wmi_locate_live(heap, memory);
    return place.misuse == WMI_NO_MISUSE ? wmi_place_bytes(heap, place) : 0;
}

/* Resizes a live allocation where it lies: a slot within its size, a run by the pages after it. */
WMI_DEVICE bool wmi_resize_in_place(const wm_heap_ref &heap, void *memory, size_t bytes) {
    const wmi_place place = wmi_locate(heap, memory);
    if (place.slot_bytes)
        return bytes <= place.slot_bytes;
    const size_t wanted = ((bytes ? bytes - 1 : 0) >> heap.page_shift) + 1;
    const wmi_u32 first = place.page, held = place.run_pages;
    if (wanted > held && first + wanted > wmi_mapped_pages(heap))
        return false;
    const wmi_u32 length = (wmi_u32)wanted;
    if (length < held) {
        wmi_clear_pages(heap, first + length, held - length);
    } else if (length > held) {
        /* Look first: a claim that fails hides pages from others while it lasts. */
        const wmi_u32 next = first + held, end = (first + length + 31) / 32 * 32;
        if (wmi_find_pages(heap, next, end, length - held) != next ||
            !wmi_claim_pages(heap, next, length - held))
            return false;
        wmi_acquire(); /* released in wmi_clear_pages */
    }
    if (length != held)
        wmi_recount(heap, first, held, first, length);
    wmi_store(heap.states + first, wmi_run_state(length));
    return true;
}

WMI_DEVICE wmi_u32 wmi_site_of(const wm_heap_ref &, wmi_site) {
    return 0;
}

#endif
#endif
