/* Waiting for room, for wm_block_malloc_wait. One thread waits for its block, by trying an ordinary
 * allocation again whenever pages have been freed.
 *
 * There is no queue, since one would admit a request at a time: a new request may overtake those
 * that wait. But one that is over twice the mean size could starve, so it posts a deadline: the
 * count of bytes granted when it came, plus the heap's size. Once the count reaches the earliest
 * deadline, later requests hold back, so the heap drains until that one is served. It posts before
 * it tries, since one failed attempt on a busy heap can last for thousands of grants.
 *
 * Nothing can tell whether a holder will ever free, so a wait ends when no pages have been freed
 * for a time. Later waits would each take that long too, so they end at once, until the host has
 * reported the first or has reset the heap. */
#ifndef WORKMEM_DETAIL_HEAP_WAIT_CUH
#define WORKMEM_DETAIL_HEAP_WAIT_CUH

#include "allocation.cuh"
#ifdef WM_CHECKED
#include "checked.cuh"
#endif

enum : wmi_u32 {
    WMI_MOST_OVERTAKERS = 1 << 14,
    WMI_LONGEST_PAUSE_US = 16,
    WMI_RETRY_US = 1024 /* A freed slot frees no page, and so is found only by trying. */
};

WMI_DEVICE bool wmi_waits_have_ended(const wm_heap_ref &heap) {
    return wmi_load(&heap.counters->waits.timed_out) && wmi_load(&heap.record->timed_out_bytes);
}

WMI_DEVICE void wmi_end_waits(const wm_heap_ref &heap, wmi_u64 bytes) {
    atomicCAS(&heap.record->timed_out_bytes, 0ull, bytes ? bytes : 1);
    wmi_store(&heap.counters->waits.timed_out, 1u);
}

WMI_DEVICE wmi_u64 wmi_capacity_of(const wm_heap_ref &heap) {
    return (wmi_u64)wmi_mapped_pages(heap) << heap.page_shift;
}

/* A request. It is kept in shared memory, so that it takes no registers from the allocation. */
struct wmi_waiter {
    wmi_u64 grants, granted_bytes; /* the heap's, when it came */
    wmi_u64 priority;              /* ~deadline: greater for an earlier one, and never 0 */
    wmi_u64 quiet_us;              /* since pages were last freed */
    wmi_u32 epoch, pause_us, retry_in_us;
    wmi_u32 word; /* of the priorities */
    bool posted;
};

/* True too while there are none to compare with. */
WMI_DEVICE bool wmi_is_above_the_rest(wmi_u64 bytes, wmi_u64 grants, wmi_u64 granted_bytes) {
    return (float)bytes * (float)grants >= 2 * (float)granted_bytes;
}

/* A word holds only its earliest deadline, and is cleared when that request leaves. The others post
 * again, but not during an attempt, so those of another size must not share the word. */
WMI_DEVICE wmi_u32 wmi_priority_word_for(wmi_u64 bytes, wmi_u64 capacity) {
    return min((wmi_u32)(__clzll((long long)bytes) - __clzll((long long)(capacity | bytes))),
               WMI_PRIORITY_WORDS - 1u);
}

/* Posts the request's deadline if it could starve, and says whether it may allocate now. Requests
 * of like size win by turns, and deadlines for them all would serve one at a time. */
WMI_DEVICE bool wmi_may_go_ahead(wmi_heap_waits *waits, volatile wmi_waiter &waiter,
                                 wmi_u64 bytes) {
    const wmi_u64 grants = wmi_load(&waits->grants), granted = wmi_load(&waits->granted_bytes);
    const wmi_u64 overtakers = grants - waiter.grants;
    const bool overdue = granted >= ~waiter.priority;
    if (wmi_is_above_the_rest(bytes, grants, granted) ||
        (overdue && (overtakers > WMI_MOST_OVERTAKERS ||
                     wmi_is_above_the_rest(bytes, overtakers, granted - waiter.granted_bytes)))) {
        wmi_global_max(&waits->priorities[waiter.word], (wmi_u64)waiter.priority);
        waiter.posted = true;
    }
    wmi_u64 first = 0;
    for (const wmi_u64 &posted : waits->priorities)
        first = max(first, wmi_load(&posted));
    return first <= waiter.priority || granted < ~first;
}

WMI_DEVICE void wmi_pause(const wm_heap_ref &heap, volatile wmi_waiter &waiter) {
    const wmi_u32 pause = min(2 * waiter.pause_us + 1, +WMI_LONGEST_PAUSE_US);
    __nanosleep(1000 * pause);
    /* Grants count too, as blocks can pass slots on for any time without freeing a page. */
    const wmi_u32 epoch =
        wmi_free_epoch(heap) + (wmi_u32)wmi_load(&wmi_opaque(heap.counters)->waits.grants);
    const wmi_u32 retry_in = waiter.retry_in_us;
    const bool freed = epoch != waiter.epoch;
    waiter.quiet_us = freed ? 0 : waiter.quiet_us + pause;
    waiter.retry_in_us = freed ? 0 : retry_in - min(retry_in, pause);
    waiter.pause_us = pause;
    waiter.epoch = epoch;
}

WMI_DEVICE void *wmi_allocate_or_wait(const wm_heap_ref &heap, size_t bytes, wmi_u32 timeout_ms,
                                      wmi_site at) {
    __shared__ volatile wmi_waiter waiter;
    if (bytes > (wmi_u64)heap.max_pages << heap.page_shift)
        return nullptr;
    waiter.grants = wmi_load(&heap.counters->waits.grants);
    waiter.granted_bytes = wmi_load(&heap.counters->waits.granted_bytes);
    const wmi_u64 capacity = wmi_capacity_of(heap);
    waiter.priority = ~(waiter.granted_bytes + capacity);
    waiter.word = wmi_priority_word_for(bytes, capacity);
    waiter.quiet_us = 0;
    waiter.posted = false;
    waiter.epoch = 0, waiter.pause_us = 0, waiter.retry_in_us = 0;
    void *memory = nullptr;
    /* Ends: each turn sees a free or a grant, which are finite, or adds to the quiet time. */
    for (;; wmi_pause(heap, waiter)) {
        const bool last_try = waiter.pause_us > 0 && wmi_waits_have_ended(heap);
        const bool may = wmi_may_go_ahead(&wmi_opaque(heap.counters)->waits, waiter, bytes);
        if (last_try || (may && waiter.retry_in_us == 0)) {
            waiter.retry_in_us = WMI_RETRY_US;
            memory = wmi_new_allocation(heap, bytes, 16, at);
            if (memory || last_try || bytes > wmi_capacity_of(heap))
                break;
        }
        if (waiter.quiet_us >= timeout_ms * 1000ull)
            wmi_end_waits(heap, bytes);
    }
    wmi_heap_waits *const waits = &wmi_opaque(heap.counters)->waits;
    if (waiter.posted)
        atomicCAS(&waits->priorities[waiter.word], waiter.priority, 0ull);
    if (memory) {
        wmi_global_add(&waits->grants, 1ull);
        wmi_global_add(&waits->granted_bytes, (wmi_u64)bytes);
    }
    return memory;
}

#endif
