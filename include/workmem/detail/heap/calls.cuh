/* The bodies of the calls that heap.cuh declares. */
#ifndef WORKMEM_DETAIL_HEAP_CALLS_CUH
#define WORKMEM_DETAIL_HEAP_CALLS_CUH

#include "../common/block.cuh"
#include "allocation.cuh"
#include "copy.cuh"
#include "wait.cuh"
#ifdef WM_CHECKED
#include "checked.cuh"
#endif

WMI_DEVICE void *wm_aligned_alloc(const wm_heap_ref &heap, size_t alignment, size_t bytes,
                                  wmi_site at) {
    if (!wmi_layout_matches(heap))
        return nullptr;
    if (alignment == 0 || alignment & (alignment - 1)) {
        wmi_record_misuse(heap, WMI_BAD_ALIGNMENT, alignment, wmi_site_of(heap, at));
        return nullptr;
    }
    void *memory = wmi_new_allocation(heap, bytes, alignment < 16 ? 16 : alignment, at);
    if (!memory && alignment > 16)
        atomicMax(&heap.record->details.largest_alignment, (wmi_u64)alignment);
    if (!memory)
        wmi_record_failure(heap, bytes);
    return memory;
}

WMI_DEVICE void *wm_malloc(const wm_heap_ref &heap, size_t bytes, wmi_site at) {
    return wm_aligned_alloc(heap, 16, bytes, at);
}

WMI_DEVICE void *wm_calloc(const wm_heap_ref &heap, size_t count, size_t size, wmi_site at) {
    const size_t bytes = __umul64hi(count, size) ? ~(size_t)0 : count * size;
    void *memory = wm_malloc(heap, bytes, at);
    wmi_copy_or_zero(memory, nullptr, memory ? bytes : 0);
    return memory;
}

WMI_DEVICE void wm_free(const wm_heap_ref &heap, void *memory, wmi_site at) {
    if (memory && wmi_layout_matches(heap))
        wmi_delete_allocation(heap, memory, at);
}

WMI_DEVICE size_t wm_usable_size(const wm_heap_ref &heap, const void *memory) {
    return wmi_layout_matches(heap) ? wmi_allocation_bytes(heap, memory) : 0;
}

/* What is left of a realloc once it has its memory. */
struct wmi_move {
    void *result;
    size_t bytes; /* to copy to it */
    void *old;    /* to free afterwards */
};

/* A pointer that is not live goes on to wm_free, which reports it. */
WMI_DEVICE wmi_move wmi_begin_realloc(const wm_heap_ref &heap, void *memory, size_t bytes,
                                      wmi_site at) {
    const size_t held = wm_usable_size(heap, memory);
    if (held && wmi_resize_in_place(heap, memory, bytes))
        return {memory, 0, nullptr};
    if (memory && !held)
        return {nullptr, 0, memory};
    void *moved = wm_malloc(heap, bytes, at);
    return moved ? wmi_move{moved, held < bytes ? held : bytes, memory} : wmi_move{};
}

WMI_DEVICE void *wm_realloc(const wm_heap_ref &heap, void *memory, size_t bytes, wmi_site at) {
    const wmi_move move = wmi_begin_realloc(heap, memory, bytes, at);
    wmi_copy_or_zero(move.result, memory, move.bytes);
    wm_free(heap, move.old, at);
    return move.result;
}

WMI_DEVICE void *wm_block_malloc(const wm_heap_ref &heap, size_t bytes, wmi_site at) {
    __shared__ void *shared;
    if (wmi_thread_in_block() == 0)
        shared = wm_malloc(heap, bytes, at);
    __syncthreads();
    void *memory = shared;
    __syncthreads(); /* before the next call overwrites it */
    return memory;
}

WMI_DEVICE void *wm_block_realloc(const wm_heap_ref &heap, void *memory, size_t bytes,
                                  wmi_site at) {
    __shared__ wmi_move shared;
    __syncthreads(); /* after every thread's last use of `memory`, and of `shared` */
    if (wmi_thread_in_block() == 0)
        shared = wmi_begin_realloc(heap, memory, bytes, at);
    __syncthreads();
    const wmi_move move = shared;
    wmi_copy_interleaved(move.result, memory, move.bytes, wmi_thread_in_block(),
                         wmi_threads_in_block());
    __syncthreads();
    if (wmi_thread_in_block() == 0)
        wm_free(heap, move.old, at);
    return move.result;
}

WMI_DEVICE void *wm_block_malloc_wait(const wm_heap_ref &heap, size_t bytes, unsigned timeout_ms,
                                      wmi_site at) {
    __shared__ void *shared;
    if (wmi_thread_in_block() == 0) {
        const bool usable = wmi_layout_matches(heap);
        shared = usable ? wmi_allocate_or_wait(heap, bytes, timeout_ms, at) : nullptr;
        if (usable && !shared)
            wmi_record_failure(heap, bytes);
    }
    __syncthreads();
    void *memory = shared;
    __syncthreads(); /* before the next call overwrites it */
    return memory;
}

WMI_DEVICE void wm_block_free(const wm_heap_ref &heap, void *memory, wmi_site at) {
    __syncthreads();
    if (wmi_thread_in_block() == 0)
        wm_free(heap, memory, at);
}

#endif
