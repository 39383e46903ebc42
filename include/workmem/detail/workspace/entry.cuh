/* Entering and leaving a workspace. With OnChip, everything about slots compiles away. */
#ifndef WORKMEM_DETAIL_WORKSPACE_ENTRY_CUH
#define WORKMEM_DETAIL_WORKSPACE_ENTRY_CUH

#include "guards.cuh"

/* Whether all is well and there is nothing to do. It is the whole cost of most entries on chip, so
 * it is one branch. */
WMI_DEVICE bool wmi_plain_entry(const wmi_space_fields &space) {
    const wmi_u32 differences = (space.signature ^ wmi_space_signature(false)) | space.ready |
                                (space.shape ^ wmi_block_shape(blockDim.x, blockDim.y, blockDim.z));
    return (differences == 0) & (wmi_dynamic_shared_size() >= space.shared_bytes);
}

/* Ends every thread of a launch that is not the one planned. All decide alike, and before they
 * touch memory or hold anything. */
template <bool OnChip>
WMI_DEVICE void wmi_vet_launch(const wmi_space_fields &space, wmi_site site) {
    const wmi_u32 signature = wmi_space_signature(WMI_SPACE_CHECKED);
    const wmi_u32 can_handle = WMI_SIGNED_CHORES | (OnChip ? 0 : WMI_SIGNED_GENERAL);
    const wmi_u32 shape = wmi_block_shape(blockDim.x, blockDim.y, blockDim.z);
    wmi_complaint complaint;
    if ((space.signature & ~can_handle) != signature)
        complaint = {WMI_FAULT_SIGNATURE, signature, space.signature};
    else if (shape != space.shape)
        complaint = {WMI_FAULT_BLOCK_SHAPE, shape, space.shape};
    else if (wmi_dynamic_shared_size() < space.shared_bytes)
        complaint = {WMI_FAULT_SHARED_SIZE, wmi_dynamic_shared_size(), space.shared_bytes};
    else if (!OnChip && space.tenure == WMI_TENURE_OWNED && wmi_blocks_in_grid() > space.blocks)
        complaint = {WMI_FAULT_GRID_SIZE, wmi_blocks_in_grid(), space.blocks};
    else if (!OnChip && wmi_leases(space) && wmi_is_cooperative_or_cluster())
        complaint = {WMI_FAULT_GANG};
    else
        return;
    wmi_stop({space.books, nullptr}, complaint, site);
}

/* Clears a home's zeroed arrays, which come first, and in checked mode poisons the rest. */
template <class Size>
WMI_DEVICE void wmi_refresh(wmi_live_threads crew, char *home, Size zeroed, Size bytes) {
    wmi_block_fill(crew, home, (Size)0, zeroed, 0);
    if (WMI_SPACE_CHECKED)
        wmi_block_fill(crew, home, zeroed, bytes, WMI_SPACE_POISON);
}

/* The barrier after a refresh of the homes of `arrays`. */
WMI_DEVICE void wmi_publish(const wmi_space_fields &space, wmi_u32 arrays) {
    __syncthreads();
    if (WMI_SPACE_CHECKED) {
        wmi_post_guards(space, arrays);
        __syncthreads();
    }
}

WMI_DEVICE void wmi_occupy_slot(wmi_space_fields &space, wmi_live_threads crew) {
    if (space.tenure == WMI_TENURE_OWNED) {
        space.slot = (wmi_u32)wmi_block_in_grid();
    } else {
        if (crew.rank == 0)
            wmi_lease_begin(space.books, space.scratch, wmi_block_tenancy());
        __syncthreads();
        space.slot = wmi_block_tenancy()->slot;
    }
    if (space.scratch.zeroed || WMI_SPACE_CHECKED) {
        wmi_refresh(crew, wmi_slot_home(space), space.scratch.zeroed, space.scratch.bytes);
        wmi_publish(space, space.in_slot);
    }
}

template <bool OnChip>
WMI_DEVICE void wmi_move_in(wmi_space_fields &space) {
    /* CUDA aligns dynamic shared memory to 16 bytes, and the plan leaves room to reach any more. */
    space.shared_start +=
        -wmi_shared_address(wmi_shared_home(space)) & (space.shared_alignment - 1);
    const wmi_u32 tenure = OnChip ? (wmi_u32)WMI_TENURE_NONE : space.tenure;
    const bool refreshes = space.shared_zeroed || WMI_SPACE_CHECKED;
    if (tenure == WMI_TENURE_NONE && !refreshes)
        return;
    /* This barrier also ends an earlier stay in the same workspace, before its record is reused. */
    const wmi_live_threads crew = wmi_count_live_threads();
    if (!OnChip && wmi_leases(space) && crew.rank == 0)
        *wmi_block_tenancy() = {crew.size, WMI_NO_SLOT, 0, 0, 0};
    if (refreshes || tenure == WMI_TENURE_ON_DEMAND) {
        wmi_refresh(crew, wmi_shared_home(space), space.shared_zeroed,
                    space.shared_bytes - space.shared_start);
        wmi_publish(space, ~space.in_slot);
    }
    if (tenure == WMI_TENURE_OWNED || tenure == WMI_TENURE_AT_ENTRY)
        wmi_occupy_slot(space, crew);
}

template <bool OnChip>
WMI_DEVICE void wmi_demand(wmi_space_fields &space, wmi_site site) {
    if (!space.ready)
        wmi_stop({space.books, nullptr}, {WMI_FAULT_NO_SLOT}, site);
    if (!OnChip && space.tenure == WMI_TENURE_ON_DEMAND) {
        /* Asked of the block's record, as an earlier call may have had a copy of the handle. All
         * read it before the barrier in wmi_count_live_threads, and it is written only after. */
        space.slot = wmi_block_tenancy()->slot;
        if (space.slot == WMI_NO_SLOT)
            wmi_occupy_slot(space, wmi_count_live_threads());
    }
    space.ready = ~0u;
}

/* A thread's stay in the workspace. */
template <bool OnChip>
class wmi_entry {
    wmi_space_fields &space;
    wmi_site site;

  public:
    __device__ __forceinline__ wmi_entry(wmi_space_fields &entered, wmi_site where)
        : space(entered), site(where) {
        if (OnChip && !WMI_SPACE_CHECKED && __builtin_expect(wmi_plain_entry(space), 1)) {
            space.ready = ~0u;
            return;
        }
        wmi_vet_launch<OnChip>(space, site);
        if (space.ready) /* A holder that waited for a second slot could wait for ever. */
            wmi_stop(wmi_way_out_of<OnChip>(space), {WMI_FAULT_NESTED}, site);
        wmi_move_in<OnChip>(space);
        space.ready = OnChip ? ~0u : ~space.on_demand;
    }

    __device__ __forceinline__ ~wmi_entry() {
        if (WMI_SPACE_CHECKED)
            wmi_inspect_guards(space, site);
        if (!OnChip && wmi_leases(space))
            wmi_count_out(space.books, wmi_block_tenancy());
        space.ready = 0;
        space.slot = WMI_NO_SLOT;
    }

    wmi_entry(const wmi_entry &) = delete;
};

#endif
