/* Checked mode: fresh memory is poisoned, and guards catch writes through plain pointers. */
#ifndef WORKMEM_DETAIL_WORKSPACE_GUARDS_CUH
#define WORKMEM_DETAIL_WORKSPACE_GUARDS_CUH

#include "views.cuh"

enum { WMI_SPACE_POISON = 0xfb }; /* as a float or a double it is huge, as an int negative */

/* What follows the calling thread's copy of an array. */
struct wmi_space_guard {
    volatile unsigned char *bytes;
    wmi_u32 length;
    wmi_u64 array_bytes;
};

WMI_DEVICE wmi_space_guard wmi_guard_of(const wmi_space_fields &space, wmi_u32 index) {
    const wmi_space_array &array = space.arrays[index];
    const wmi_u32 size = wmi_tag_size(array.tag);
    const wmi_u64 bytes = (wmi_u64)size * array.extents[0] * array.extents[1] * array.extents[2];
    char *first = wmi_locate<false>(space, index, wmi_tag_form(array.tag));
    return {(unsigned char *)first + bytes, wmi_space_guard_bytes(size), bytes};
}

/* `arrays` has a bit for each. All threads that share a copy write the same guard. */
WMI_DEVICE void wmi_write_space_guards(const wmi_space_fields &space, wmi_u32 arrays) {
    for (wmi_u32 left = arrays & space.guarded; left; left &= left - 1) {
        const wmi_space_guard guard = wmi_guard_of(space, wmi_lowest_bit(left));
        for (wmi_u32 at = 0; at < guard.length; at++)
            guard.bytes[at] = WMI_SPACE_POISON;
    }
}

/* Every thread checks as it leaves, so the thread that overran sees the damage if no other has. */
WMI_DEVICE void wmi_check_space_guards(const wmi_space_fields &space, wmi_site site) {
    for (wmi_u32 left = space.ready & space.guarded; left; left &= left - 1) {
        const wmi_u32 index = wmi_lowest_bit(left), size = wmi_tag_size(space.arrays[index].tag);
        const wmi_space_guard guard = wmi_guard_of(space, index);
        for (wmi_u32 at = 0; at < guard.length; at++) {
            if (guard.bytes[at] != WMI_SPACE_POISON) {
                /* The write may be half done, so report the element's first byte. */
                const wmi_u64 end = guard.array_bytes, first = end + at / size * size;
                wmi_record_space_fault(space.metadata, {WMI_FAULT_GUARD, first, end, index, size},
                                       site);
                return;
            }
        }
    }
}

#endif
