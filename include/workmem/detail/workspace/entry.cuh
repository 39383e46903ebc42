/* Entering and leaving a workspace. With OnChip, everything about slots compiles away. */
#ifndef WORKMEM_DETAIL_WORKSPACE_ENTRY_CUH
#define WORKMEM_DETAIL_WORKSPACE_ENTRY_CUH

#include "guards.cuh"

/* Whether the launch matches its plan and entry needs no set-up. This is the whole cost of most
 * on-chip entries, so it is written as one branch. */
WMI_DEVICE bool wmi_plain_entry(const wmi_space_fields &space) {
    const wmi_u32 differences = (space.signature ^ wmi_space_signature(false)) | space.ready |
                                (space.shape ^ wmi_block_shape(blockDim.x, blockDim.y, blockDim.z));
    return (differences == 0) & (wmi_dynamic_shared_size() >= space.shared_bytes);
}

/* Whether blocks that wait for each other may also have to wait for slots. The sign of a
 * cooperative launch can be stale, so it counts only for a grid that could be one, and is short of
 * slots. */
WMI_DEVICE bool wmi_lease_could_deadlock(const wmi_scratch &scratch) {
    const wmi_u64 blocks = wmi_blocks_in_grid();
    return wmi_has_clusters() || (blocks > scratch.count && blocks <= scratch.most_cooperating &&
                                  wmi_may_be_cooperative());
}

/* Exits every thread of a launch that does not match its plan. All threads decide alike, before
 * they touch memory or take a lock. */
template <bool OnChip>
WMI_DEVICE void wmi_check_launch(const wmi_space_fields &space, wmi_site site) {
    const wmi_u32 signature = wmi_space_signature(WMI_SPACE_CHECKED);
    const wmi_u32 can_handle = WMI_SIGNATURE_SETUP | (OnChip ? 0 : WMI_SIGNATURE_GENERAL);
    const wmi_u32 shape = wmi_block_shape(blockDim.x, blockDim.y, blockDim.z);
    wmi_fault_details details;
    if ((space.signature & ~can_handle) != signature)
        details = {WMI_FAULT_SIGNATURE, signature, space.signature};
    else if (shape != space.shape)
        details = {WMI_FAULT_BLOCK_SHAPE, shape, space.shape};
    else if (wmi_dynamic_shared_size() < space.shared_bytes)
        details = {WMI_FAULT_SHARED_SIZE, wmi_dynamic_shared_size(), space.shared_bytes};
    else if (!OnChip && space.slot_mode == WMI_SLOT_OWNED && wmi_blocks_in_grid() > space.blocks)
        details = {WMI_FAULT_GRID_SIZE, wmi_blocks_in_grid(), space.blocks};
    else if (!OnChip && wmi_leases(space) && wmi_lease_could_deadlock(space.scratch))
        details = {WMI_FAULT_COOPERATIVE};
    else
        return;
    wmi_stop({space.metadata, nullptr}, details, site);
}

/* Clears the zeroed arrays, which come first in shared memory or a slot. In checked mode it poisons
 * the rest. */
template <class Size>
WMI_DEVICE void wmi_initialise(wmi_live_threads live, char *location, Size zeroed, Size bytes) {
    wmi_block_fill(live, location, (Size)0, zeroed, 0);
    if (WMI_SPACE_CHECKED)
        wmi_block_fill(live, location, zeroed, bytes, WMI_SPACE_POISON);
}

/* The barrier after wmi_initialise. In checked mode it also writes the guards of `arrays`. */
WMI_DEVICE void wmi_finish_initialising(const wmi_space_fields &space, wmi_u32 arrays) {
    __syncthreads();
    if (WMI_SPACE_CHECKED) {
        wmi_write_space_guards(space, arrays);
        __syncthreads();
    }
}

WMI_DEVICE void wmi_acquire_slot(wmi_space_fields &space, wmi_live_threads live) {
    wmi_wait_for_earlier_grids(); /* They may need the slot, and the user may wait for them. */
    if (__builtin_expect(space.slot_mode == WMI_SLOT_OWNED, 0)) {
        space.slot = (wmi_u32)wmi_block_in_grid();
        if (wmi_locks_area(space)) {
            if (live.rank == 0)
                wmi_area_lock_enter(space.metadata, space.area_lock, live.size,
                                    space.has_lease ? wmi_block_lease() : nullptr);
            __syncthreads();
        }
    } else {
        if (live.rank == 0)
            wmi_lease_begin(space.metadata, space.scratch, wmi_block_lease());
        __syncthreads();
        space.slot = wmi_block_lease()->slot;
    }
    if (space.scratch.zeroed || WMI_SPACE_CHECKED) {
        wmi_initialise(live, wmi_slot_base(space), space.scratch.zeroed, space.scratch.bytes);
        wmi_finish_initialising(space, space.in_slot);
    }
}

template <bool OnChip>
WMI_DEVICE void wmi_set_up_block(wmi_space_fields &space) {
    /* CUDA aligns dynamic shared memory to 16 bytes, and the plan leaves room to reach any more. */
    space.shared_start +=
        -wmi_shared_address(wmi_shared_base(space)) & (space.shared_alignment - 1);
    const wmi_u32 slot_mode = OnChip ? (wmi_u32)WMI_SLOT_NONE : space.slot_mode;
    const bool initialises = space.shared_zeroed || WMI_SPACE_CHECKED;
    if (slot_mode == WMI_SLOT_NONE && !initialises)
        return;
    /* This barrier also ends any earlier WM_ENTER scope, before its lease is overwritten. */
    const wmi_live_threads live = wmi_count_live_threads();
    if (!OnChip && wmi_leases(space) && live.rank == 0)
        *wmi_block_lease() = {live.size, WMI_NO_SLOT, 0, 0, 0};
    if (initialises || slot_mode == WMI_SLOT_LEASED_ON_DEMAND) {
        wmi_initialise(live, wmi_shared_base(space), space.shared_zeroed,
                       space.shared_bytes - space.shared_start);
        wmi_finish_initialising(space, ~space.in_slot);
    }
    if (slot_mode == WMI_SLOT_OWNED || slot_mode == WMI_SLOT_LEASED_AT_ENTRY)
        wmi_acquire_slot(space, live);
}

template <bool OnChip>
WMI_DEVICE void wmi_demand(wmi_space_fields &space, wmi_site site) {
    if (!space.ready)
        wmi_stop({space.metadata, nullptr}, {WMI_FAULT_NO_SLOT}, site);
    if (!OnChip && space.slot_mode == WMI_SLOT_LEASED_ON_DEMAND) {
        /* Read from the block's lease, since an earlier call may have used a copy of the handle.
         * All threads read it before the barrier in wmi_count_live_threads, and it is written only
         * after. */
        space.slot = wmi_block_lease()->slot;
        if (space.slot == WMI_NO_SLOT)
            wmi_acquire_slot(space, wmi_count_live_threads());
    }
    space.ready = ~0u;
}

/* The scope guard behind WM_ENTER. */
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
        wmi_check_launch<OnChip>(space, site);
        if (space.ready) /* Waiting for a second slot while holding one could deadlock. */
            wmi_stop(wmi_exit_state_of<OnChip>(space), {WMI_FAULT_NESTED}, site);
        wmi_set_up_block<OnChip>(space);
        space.ready = OnChip ? ~0u : ~space.on_demand;
    }

    __device__ __forceinline__ ~wmi_entry() {
        if (WMI_SPACE_CHECKED)
            wmi_check_space_guards(space, site);
        wmi_leave_slot(wmi_exit_state_of<OnChip>(space, true));
        space.ready = 0;
        space.slot = WMI_NO_SLOT;
    }

    wmi_entry(const wmi_entry &) = delete;
};

#endif
