/* Leaving a record of failure for wm_heap_check. */
#ifndef WORKMEM_DETAIL_HEAP_REPORT_CUH
#define WORKMEM_DETAIL_HEAP_REPORT_CUH

#include "../common/lanes.cuh"
#include "metadata.h"

/* False, with a record, if the heap was made for other headers or the other mode. The handle of a
 * NULL heap is all zero, and has nowhere to keep a record. */
WMI_DEVICE bool wmi_layout_matches(const wm_heap_ref &heap) {
#ifdef WM_CHECKED
    const wmi_u32 ours = WMI_HEAP_LAYOUT + WMI_HEAP_CHECKED;
#else
    const wmi_u32 ours = WMI_HEAP_LAYOUT;
#endif
    if (heap.layout == ours)
        return true;
    if (wmi_opaque((wmi_u32)(heap.record != nullptr)))
        wmi_store(&heap.record->foreign_layout, ours);
    return false;
}

/* Before the caller can crash on its NULL. The bus is slow, so a copy serves until the count has
 * risen by an eighth. Rivals' copies may cross, and so are lower bounds. */
WMI_DEVICE void wmi_copy_failures_to_host(wmi_heap_record *record) {
    if (!record->on_host)
        return;
    const wmi_u64 requests = wmi_load(&record->failed_requests);
    if (requests < wmi_load(&record->details.copied_until))
        return;
    wmi_store_host(record->on_host, requests);
    wmi_store_host(record->on_host + 1, wmi_load(&record->failed_bytes));
    __threadfence_system();
    atomicMax(&record->details.copied_until, requests + requests / 8);
}

/* One lane writes for all that fail together on one heap, so that a million failures stay quick. */
WMI_DEVICE void wmi_record_failure(const wm_heap_ref &heap, wmi_u64 bytes) {
    const wmi_u32 warp = __match_any_sync(wmi_active_lanes(), (wmi_u64)heap.record);
    wmi_u64 sum = 0, largest = 0;
    WMI_NO_UNROLL
    for (wmi_u32 left = warp; left; left &= left - 1) {
        const wmi_u64 theirs = __shfl_sync(warp, bytes, (int)wmi_lowest_bit(left));
        sum += theirs;
        largest = max(largest, theirs);
    }
    if (wmi_lane() == wmi_lowest_bit(warp)) {
        atomicAdd(&heap.record->failed_requests, (wmi_u64)wmi_bit_count(warp));
        atomicAdd(&heap.record->failed_bytes, sum);
        atomicMax(&heap.record->details.largest, largest);
        wmi_copy_failures_to_host(wmi_opaque(heap.record));
    }
    __syncwarp(warp);
}

WMI_DEVICE wmi_caller wmi_this_caller(wmi_u32 site) {
    return {blockIdx.x, (unsigned short)wmi_opaque(blockIdx.y),
            (unsigned short)wmi_opaque(blockIdx.z),
            wmi_opaque(threadIdx.z) << 20 | wmi_opaque(threadIdx.y) << 10 | threadIdx.x, site};
}

/* Counts a misuse. Returns its incident, for more details, if it is the first of its kind. */
WMI_DEVICE wmi_incident *wmi_record_misuse(const wm_heap_ref &heap, wmi_u32 kind, wmi_u64 address,
                                           wmi_u32 site) {
    wmi_incident *incident = &heap.record->incidents[kind];
    atomicAdd(&heap.record->misuses[kind], 1ull);
    if (wmi_load(&incident->taken) || atomicExch(&incident->taken, 1u))
        return nullptr;
    incident->address = address;
    incident->caller = wmi_this_caller(site);
    return incident;
}

#endif
