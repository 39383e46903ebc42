/* Checking a call's arguments, and leaving a fault record for wm_lists_check. */
#ifndef WORKMEM_DETAIL_LISTS_FAULTS_CUH
#define WORKMEM_DETAIL_LISTS_FAULTS_CUH

#include "../../lists.h"
#include "../common/lanes.cuh"
#include "../common/site.cuh"

#ifdef WM_CHECKED
#define WMI_LISTS_CHECKED true
#else
#define WMI_LISTS_CHECKED false
#endif

/* Counts `count` faults for each lane, all of which give the same count. One lane writes for those
 * that share a record, so that a million faults stay quick. A NULL handle has no record. */
WMI_DEVICE void wmi_record_lists_fault(wmi_lists_fault *faults, wmi_u32 kind, wmi_u32 count,
                                       wmi_u64 value, wmi_u64 limit, wmi_site at) {
    if (!faults)
        return;
    wmi_lists_fault *fault = wmi_opaque(faults) + kind;
    const wmi_u32 lanes = wmi_lanes_here_with((wmi_u64)fault ^ (wmi_u64)count << 48);
    if (wmi_rank_in(lanes) > 0 || atomicAdd(&fault->count, (wmi_u64)count * wmi_bit_count(lanes)))
        return;
    fault->value = value;
    fault->limit = limit;
    fault->line = at.line;
    wmi_copy_file_name(fault->file, sizeof fault->file, at);
}

/* Whether a call may use `list`. An `item_bytes` of 0 matches any. If not, it records why. */
WMI_DEVICE bool wmi_list_is_usable(const wm_lists_ref &lists, size_t list, wmi_u32 item_bytes,
                                   wmi_site at) {
    const wmi_u32 ours = wmi_lists_format(
        WMI_LISTS_CHECKED, item_bytes ? item_bytes : lists.wmi_format & WMI_FORMAT_ITEM_MASK);
    const bool matches = lists.wmi_format == ours;
    if (__builtin_expect(matches && list < lists.wmi_count, true))
        return true;
    wmi_record_lists_fault(lists.wmi_faults,
                           matches ? WMI_LISTS_NO_SUCH_LIST : WMI_LISTS_WRONG_FORMAT, 1,
                           matches ? list : ours, 0, at);
    return false;
}

/* In checked mode, whether a writer holds the list, which is then a fault. */
WMI_DEVICE bool wmi_list_has_writer(const wm_lists_ref &lists, wmi_u32 list, wmi_site at) {
    if (!WMI_LISTS_CHECKED || !(wmi_load(lists.wmi_links + list) & WMI_LINK_OWNED))
        return false;
    wmi_record_lists_fault(lists.wmi_faults, WMI_LISTS_HAS_WRITER, 1, list, 0, at);
    return true;
}

/* Records that a list whose room ended at `end` could not grow for `count` items. */
WMI_DEVICE void wmi_record_refusal(const wm_lists_ref &lists, wmi_u32 list, wmi_u32 end,
                                   wmi_u32 count, wmi_site at) {
    const wmi_u32 kind =
        end + count > WMI_LONGEST_LIST ? WMI_LISTS_TOO_LONG : WMI_LISTS_OUT_OF_MEMORY;
    wmi_record_lists_fault(lists.wmi_faults, kind, count, list, 0, at);
}

/* sizeof(T), for a type that can be an item. */
template <class T>
struct wmi_item {
    static_assert(__is_trivially_copyable(T),
                  "a list's items are copied as bytes: use a trivially copyable type");
    static_assert(alignof(T) <= 16, "a list's items are aligned to at most 16 bytes");
    static_assert(sizeof(T) <= WMI_LARGEST_ITEM_BYTES, "a list's items take at most 65,536 bytes");
    static constexpr wmi_u32 bytes = sizeof(T);
};

#endif
