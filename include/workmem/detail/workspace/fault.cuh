/* A thread that breaks a rule of its workspace writes the fault record and exits. Continuing would
 * corrupt memory, and a trap would destroy the context. */
#ifndef WORKMEM_DETAIL_WORKSPACE_FAULT_CUH
#define WORKMEM_DETAIL_WORKSPACE_FAULT_CUH

#include "../common/site.cuh"
#include "lease.cuh"

struct wmi_fault_details {
    wmi_space_fault_kind kind;
    wmi_u64 found = 0, wanted = 0;
    wmi_u32 array = 0, element_size = 0;
};

WMI_DEVICE void wmi_record_space_fault(wmi_pool_metadata *metadata, wmi_fault_details details,
                                       wmi_site site) {
    wmi_space_fault *fault = &metadata->fault;
    if (atomicExch(&fault->claimed, 1u))
        return;
    fault->array = details.array;
    fault->element_size = details.element_size;
    fault->found = details.found;
    fault->wanted = details.wanted;
    fault->block[0] = blockIdx.x, fault->block[1] = blockIdx.y, fault->block[2] = blockIdx.z;
    fault->thread[0] = threadIdx.x, fault->thread[1] = threadIdx.y, fault->thread[2] = threadIdx.z;
    fault->line = site.line;
    wmi_copy_file_name(fault->file, sizeof fault->file, site);
    wmi_release(); /* pairs with the host's copy, which trusts the rest once it sees the kind */
    wmi_store(&fault->kind, (wmi_u32)details.kind);
}

/* What a thread needs to record a fault and leave its lease. */
struct wmi_exit_state {
    wmi_pool_metadata *metadata;
    wmi_lease *lease;             /* NULL if the thread has no share in one */
    wmi_u64 *area_lock = nullptr; /* NULL unless it has a share in that, and no lease */
};

WMI_DEVICE wmi_lease *wmi_block_lease(void) {
    return (wmi_lease *)wmi_dynamic_shared();
}

WMI_DEVICE bool wmi_leases(const wmi_space_fields &space) {
    return space.slot_mode >= WMI_SLOT_LEASED_AT_ENTRY;
}

/* Whether the block owns a slot that another launch may own too. */
WMI_DEVICE bool wmi_locks_area(const wmi_space_fields &space) {
    return space.slot_mode == WMI_SLOT_OWNED && space.may_overlap;
}

/* For a thread that is inside WM_ENTER's scope, or else not `inside`. */
template <bool OnChip>
WMI_DEVICE wmi_exit_state wmi_exit_state_of(const wmi_space_fields &space, bool inside) {
    if (OnChip || !inside || !(wmi_leases(space) || wmi_locks_area(space)))
        return {space.metadata, nullptr};
    if (space.has_lease)
        return {space.metadata, wmi_block_lease()};
    return {space.metadata, nullptr, &space.metadata->ranges[space.area_lock].word};
}

template <bool OnChip>
WMI_DEVICE wmi_exit_state wmi_exit_state_of(const wmi_space_fields &space) {
    return wmi_exit_state_of<OnChip>(space, space.ready != 0);
}

WMI_DEVICE void wmi_leave_slot(wmi_exit_state out) {
    if (__builtin_expect(out.lease != nullptr, 1))
        wmi_lease_leave(out.metadata, out.lease);
    else if (out.area_lock)
        wmi_area_lock_leave(out.area_lock);
}

[[noreturn]] WMI_DEVICE void wmi_stop(wmi_exit_state out, wmi_fault_details details,
                                      wmi_site site) {
    wmi_record_space_fault(out.metadata, details, site);
    wmi_leave_slot(out);
    wmi_exit_thread();
}

#endif
