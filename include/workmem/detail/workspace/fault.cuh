/* What a thread does when it breaks a rule of its workspace: it tells the host, and ends. Going on
 * would corrupt, and a trap would take the context with it. */
#ifndef WORKMEM_DETAIL_WORKSPACE_FAULT_CUH
#define WORKMEM_DETAIL_WORKSPACE_FAULT_CUH

#include "../common/site.cuh"
#include "lease.cuh"

struct wmi_complaint {
    wmi_space_fault_kind kind;
    wmi_u64 found = 0, wanted = 0;
    wmi_u32 array = 0, element_size = 0;
};

WMI_DEVICE void wmi_complain(wmi_pool_books *books, wmi_complaint complaint, wmi_site site) {
    wmi_space_fault *fault = &books->fault;
    if (atomicExch(&fault->claimed, 1u))
        return;
    fault->array = complaint.array;
    fault->element_size = complaint.element_size;
    fault->found = complaint.found;
    fault->wanted = complaint.wanted;
    fault->block[0] = blockIdx.x, fault->block[1] = blockIdx.y, fault->block[2] = blockIdx.z;
    fault->thread[0] = threadIdx.x, fault->thread[1] = threadIdx.y, fault->thread[2] = threadIdx.z;
    fault->line = site.line;
    wmi_copy_file_name(fault->file, sizeof fault->file, site);
    wmi_release(); /* pairs with the host's copy, which trusts the rest once it sees the kind */
    wmi_store(&fault->kind, (wmi_u32)complaint.kind);
}

/* All that a thread needs in order to leave. */
struct wmi_way_out {
    wmi_pool_books *books;
    wmi_tenancy *tenancy; /* NULL if the thread is not counted in */
};

WMI_DEVICE wmi_tenancy *wmi_block_tenancy(void) {
    return (wmi_tenancy *)wmi_dynamic_shared();
}

WMI_DEVICE bool wmi_leases(const wmi_space_fields &space) {
    return space.tenure >= WMI_TENURE_AT_ENTRY;
}

template <bool OnChip>
WMI_DEVICE wmi_way_out wmi_way_out_of(const wmi_space_fields &space) {
    const bool counted = !OnChip && space.ready && wmi_leases(space);
    return {space.books, counted ? wmi_block_tenancy() : nullptr};
}

[[noreturn]] WMI_DEVICE void wmi_stop(wmi_way_out out, wmi_complaint complaint, wmi_site site) {
    wmi_complain(out.books, complaint, site);
    if (out.tenancy)
        wmi_count_out(out.books, out.tenancy);
    wmi_exit_thread();
}

#endif
