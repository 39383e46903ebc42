/* The end of a thread's part in a reduction: wm_reduce_finish, or the reducer's destructor.
 *
 * A destructor cannot use a barrier, which would pair with the user's own. So threads decrement a
 * count, and if that reaches zero, nobody called wm_reduce_finish and the last lanes merge the
 * block's bins. For a long array they need help, so the others wait for that moment. The wait is
 * bounded, since the threads still inside may be at a barrier that needs the waiters to exit. Its
 * limit is about the time that one warp would take alone: so waiting in vain, or giving up too
 * early, at most doubles the block's time.
 *
 *     the block's `inside` = threads inside + WMI_WAITER * threads waiting (+ WMI_FINISHING)
 *
 * A waiter gives up only by a compare-and-swap that sees threads inside. So once none is, the
 * waiters are fixed, and each can read how many they are. */
#ifndef WORKMEM_DETAIL_REDUCE_LEAVE_CUH
#define WORKMEM_DETAIL_REDUCE_LEAVE_CUH

#include "stream.cuh"

#define WMI_WAITER 0x10000u
#define WMI_FINISHING 0x80000000u /* a thread is in wm_reduce_finish, so nobody need wait */

template <class Cell, class T, class Op>
WMI_DEVICE wmi_u32 wmi_polls_with(const wmi_reduction<T, Op> &r) {
    /* What one warp does in one poll's time: merges 1 KiB of bins, or 4 locked ones; or turns 64
     * cells of the rows into results, which falls to one of the grid's last blocks. */
    constexpr wmi_u32 merged =
        Cell::kind == WMI_CELL_LOCKED ? 4 : (1024 + sizeof(Cell) - 1) / sizeof(Cell);
    constexpr wmi_u32 converted = 64, last_blocks = 4096, fewest = 8, most = 1024;
    wmi_u64 polls = r.how & WMI_HAS_BINS ? r.length / merged : 0;
    if (Cell::kind != WMI_CELL_ATOMIC && wmi_blocks_in_grid() - wmi_block_in_grid() <= last_blocks)
        polls += (wmi_u64)r.row_count * r.length / (Cell::kind == WMI_CELL_EXACT ? 8 : converted);
    return polls < fewest ? 0 : polls < most ? (wmi_u32)polls : most;
}

/* How many times a leaving thread looks for the last, 256 ns apart. The same throughout a block. */
template <class T, class Op>
WMI_DEVICE wmi_u32 wmi_polls_for(const wmi_reduction<T, Op> &r) {
    return r.records ? WMI_WITH_CELL(T, Op, r.how, wmi_polls_with, r) : 0;
}

/* Counts out `leaving` threads. Gives the number of threads, these included, that now merge the
 * block's bins; or 0 if these have no part in that. */
WMI_DEVICE wmi_u32 wmi_count_out(wmi_u32 *inside, wmi_u32 leaving, wmi_u32 polls) {
    WMI_ASSERT(*inside % WMI_WAITER >= leaving);
    if (polls == 0)
        return atomicSub(inside, leaving) == leaving ? leaving : 0;
    const wmi_u32 waiting = leaving * WMI_WAITER;
    wmi_u32 seen = atomicAdd(inside, waiting - leaving) + waiting - leaving;
    /* Ends: the polls run out, and a swap fails only when other threads leave or give up. */
    while (seen % WMI_WAITER > 0) {
        if (polls > 0 && !(seen & WMI_FINISHING)) {
            polls--;
            __nanosleep(256);
            seen = atomicOr(inside, 0);
            continue;
        }
        const wmi_u32 before = atomicCAS(inside, seen, seen - waiting);
        if (before == seen)
            return 0;
        seen = before;
    }
    return seen / WMI_WAITER;
}

template <class T, class Op>
WMI_DEVICE void wmi_finish(wmi_reduction<T, Op> &r, wmi_column<T> &column,
                           wmi_element<T> *block_result, wmi_site site) {
    wmi_require_open(r, site);
    if (wmi_are_mixed(r))
        r.stop(WMI_FAULT_MIXED_REDUCTIONS, site);
    if (block_result && !(r.how & WM_BLOCK_TOTALS)) {
        r.record_fault(WMI_FAULT_NO_BLOCK_TOTALS, site);
        block_result = nullptr;
    }
    wmi_flush_column(r, column);
    wmi_report_bad_index(r);
    r.finished = true;
    if (wmi_polls_for(r) > 0 && wmi_rank_in(wmi_active_lanes()) == 0)
        atomicOr(&r.block_record->inside, WMI_FINISHING);
    const wmi_group group = {wmi_count_live_threads(), 0};
    if (block_result)
        WMI_WITH_CELL(T, Op, r.how, wmi_read_cells, r, group, r.nearest(), block_result);
    if (r.records)
        WMI_WITH_CELL(T, Op, r.how, wmi_merge_block, r, group);
    group.sync();
}

template <class T, class Op>
WMI_DEVICE void wmi_leave_reduction(const wmi_reduction<T, Op> &r, wmi_column<T> &column) {
    wmi_flush_column(r, column);
    wmi_report_bad_index(r);
    const wmi_u32 lanes = __match_any_sync(wmi_active_lanes(), wmi_shared_address(r.block_record));
    wmi_group group = {wmi_live_threads_of(lanes), lanes};
    group.sync();
    wmi_u32 mergers = 0;
    if (group.rank == 0) {
        wmi_block_fence(); /* a release, for whoever merges or passes wmi_finish's barrier */
        mergers = wmi_count_out(&r.block_record->inside, group.size, wmi_polls_for(r));
        wmi_block_fence(); /* and its acquire */
    }
    mergers = __shfl_sync(lanes, mergers, (int)wmi_lowest_bit(lanes));
    if (mergers == 0 || !r.records)
        return;
    if (mergers > group.size) {
        group.size = mergers;
        group.arrivals = &r.block_record->arrivals;
        group.rank += group.meet();
    } else {
        group.sync();
    }
    WMI_WITH_CELL(T, Op, r.how, wmi_merge_block, r, group);
}

#endif
