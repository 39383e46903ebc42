/* The bodies of the calls that heap.cuh declares. */
#ifndef WORKMEM_DETAIL_HEAP_CALLS_CUH
#define WORKMEM_DETAIL_HEAP_CALLS_CUH

#include "../common/block.cuh"
#include "allocation.cuh"
#ifdef WM_CHECKED
#include "checked.cuh"
#endif

/* Copies `bytes`, or writes zeros if `from` is NULL. Both blocks are aligned to 16 bytes. Lanes do
 * short pieces on their own, and share each long one so that the accesses coalesce. */
WMI_DEVICE void wmi_copy_or_zero(void *to, const void *from, size_t bytes) {
    const auto fill = [](void *target, const void *source, size_t length, wmi_u32 at,
                         wmi_u32 step) {
        for (size_t i = at; i < length / 16; i += step)
            ((uint4 *)target)[i] = source ? ((const uint4 *)source)[i] : make_uint4(0, 0, 0, 0);
        WMI_NO_UNROLL
        for (size_t i = length / 16 * 16 + at; i < length; i += step)
            ((char *)target)[i] = source ? ((const char *)source)[i] : (char)0;
    };
    const wmi_u32 warp = wmi_active_lanes();
    const bool shared = bytes >= 512;
    if (!shared)
        fill(to, from, bytes, 0, 1);
    __syncwarp(warp);
    for (wmi_u32 left = __ballot_sync(warp, shared); left; left &= left - 1) {
        const int owner = (int)wmi_lowest_bit(left);
        const wmi_u64 target = __shfl_sync(warp, (wmi_u64)to, owner);
        const wmi_u64 source = __shfl_sync(warp, (wmi_u64)from, owner);
        fill((void *)target, (const void *)source, __shfl_sync(warp, (wmi_u64)bytes, owner),
             wmi_rank_in(warp), wmi_bit_count(warp));
    }
    __syncwarp(warp);
}

WMI_DEVICE void *wm_aligned_alloc(const wm_heap_ref &heap, size_t alignment, size_t bytes,
                                  wmi_site at) {
    if (!wmi_layout_matches(heap))
        return nullptr;
    if (alignment == 0 || alignment & (alignment - 1)) {
        wmi_record_misuse(heap, WMI_BAD_ALIGNMENT, alignment, wmi_site_of(heap, at));
        return nullptr;
    }
    void *memory = wmi_new_allocation(heap, bytes, alignment < 16 ? 16 : alignment, at);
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

WMI_DEVICE void *wm_realloc(const wm_heap_ref &heap, void *memory, size_t bytes, wmi_site at) {
    const size_t held = wm_usable_size(heap, memory);
    if (held && wmi_resize_in_place(heap, memory, bytes))
        return memory;
    /* A pointer that is not live goes on to wm_free, which reports it. */
    const bool dead = memory && !held;
    void *moved = dead ? nullptr : wm_malloc(heap, bytes, at);
    wmi_copy_or_zero(moved, memory, !moved ? 0 : held < bytes ? held : bytes);
    if (moved || dead)
        wm_free(heap, memory, at);
    return moved;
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

WMI_DEVICE void wm_block_free(const wm_heap_ref &heap, void *memory, wmi_site at) {
    __syncthreads();
    if (wmi_thread_in_block() == 0)
        wm_free(heap, memory, at);
}

#endif
