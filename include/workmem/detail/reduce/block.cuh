/* Opening a reduction in a block, and contributing to it by the array and scatter forms. */
#ifndef WORKMEM_DETAIL_REDUCE_BLOCK_CUH
#define WORKMEM_DETAIL_REDUCE_BLOCK_CUH

#include "grid.cuh"

/* An atomic cell is the element itself, so the caller's result serves as the only row. */
template <class Cell, class T, class Op>
WMI_DEVICE bool wmi_has_rows(const wmi_reduction<T, Op> &) {
    return Cell::kind != WMI_CELL_ATOMIC;
}

template <class Cell, class T, class Op>
WMI_DEVICE void wmi_find_rows(wmi_reduction<T, Op> &r, const wmi_space_fields &space) {
    const size_t offset = (size_t)space.arrays[r.array].reduction.rows * WMI_ROWS_UNIT;
    r.rows = Cell::kind == WMI_CELL_ATOMIC ? (char *)r.result : space.launch_memory + offset;
    r.row_count =
        Cell::kind == WMI_CELL_LOCKED ? wmi_locked_rows(r.how, r.length, space.blocks) : 1;
}

/* Clears the block's bins, and returns once the grid's rows are clear too. It is a barrier. */
template <class Cell, class T, class Op>
WMI_DEVICE void wmi_clear_cells(wmi_reduction<T, Op> &r, const wmi_space_fields &space,
                                wmi_group group, wmi_u64 state, char *bins,
                                const wmi_element<T> *initial) {
    if (r.how & WMI_HAS_BINS) {
        WMI_NO_UNROLL
        for (size_t i = group.rank; i < r.length; i += group.size)
            ((Cell *)bins)[i].clear(r.op);
    }
    if (!r.records)
        return group.sync();
    wmi_find_rows<Cell>(r, space);
    wmi_prepare_rows<Cell>(r, group, state, initial);
    /* Exact cells find their copy at each fold, which spares every float sum two registers. */
    r.target = Cell::kind == WMI_CELL_EXACT ? r.rows : (char *)r.template my_row<Cell>();
}

/* Whether the block's threads came to a collective call with different reductions, as by
 * `cond ? a : b`. Only twins can be mixed, and only they pay for these barriers. */
template <class T, class Op>
WMI_DEVICE bool wmi_are_mixed(const wmi_reduction<T, Op> &r) {
    WMI_NO_UNROLL
    for (wmi_u32 left = r.twins; left; left &= left - 1)
        if (__syncthreads_or(r.array == wmi_lowest_bit(left)))
            return __syncthreads_or(r.array != wmi_lowest_bit(left));
    return false;
}

/* Exits every thread of a block that opens a reduction wrongly, before it has written anything. */
template <class T, class Op>
WMI_DEVICE void wmi_check_opening(const wmi_reduction<T, Op> &r, const wmi_space_fields &space) {
    constexpr wmi_u32 operation = wmi_code<Op>;
    const bool ordered = wmi_is_locked<T, Op>(r.how) && (r.how & WM_REPEATABLE);
    wmi_fault_details details;
    if (wmi_are_mixed(r))
        details = {WMI_FAULT_MIXED_REDUCTIONS, 0, 0, r.array};
    else if ((r.how & WMI_OPERATIONS) != operation)
        details = {WMI_FAULT_OPERATION, operation, r.how & WMI_OPERATIONS, r.array};
    else if (!r.result && r.length > 0 && !(r.how & WM_BLOCK_TOTALS))
        details = {WMI_FAULT_NO_BLOCK_TOTALS, 0, 0, r.array};
    else if (r.records && r.block_record->joined)
        details = {WMI_FAULT_OPENED_TWICE, 0, 0, r.array};
    else if (ordered && wmi_blocks_in_grid() > space.blocks)
        details = {WMI_FAULT_GRID_SIZE, wmi_blocks_in_grid(), space.blocks};
    else
        return;
    wmi_stop(r.out, details, r.site);
}

template <class T, class Space, class Op>
WMI_DEVICE wmi_reduction<T, Op> wmi_open_reduction(const Space &handle, wmi_u32 array, Op op,
                                                   wmi_element<T> *result,
                                                   const wmi_element<T> *initial, wmi_site site) {
    const wmi_space_fields &space = handle.wmi;
    const wmi_space_array &listed = space.arrays[array % WMI_SPACE_ARRAYS];
    const wmi_reduction_fields fields = listed.reduction;
    const int kind = wmi_expected_kind<T, Op>(wmi_tag_kind(listed.tag), fields.how);
    const auto bins = wmi_open<wmi_element<T>, WMI_FORM_REDUCTION>(handle, array, site, kind);
    const wmi_u32 length = (wmi_u32)bins.size();
    const bool in_slot = !wmi_on_chip<Space> && space.in_slot >> array & 1;
    wmi_grid_record *records = (wmi_grid_record *)space.launch_memory + array * space.records;
    wmi_reduction<T, Op> r = {op,
                              array,
                              fields.how,
                              length,
                              {bins.extent(0), bins.extent(1), bins.extent(2)},
                              space.twins >> array & 1 ? space.twins : 0u,
                              bins.wmi_exit,
                              site,
                              false,
                              (wmi_block_record *)wmi_shared_base(space) + fields.block_record,
                              (wmi_u32)fields.how & WMI_WINDOW_BITS,
                              (fields.how & WMI_HAS_BINS) && !in_slot,
                              wmi_shared_base(space) + (wmi_u32)space.arrays[array].offset,
                              nullptr,
                              result && length ? records : nullptr,
                              space.records,
                              space.row_copies,
                              space.may_overlap != 0,
                              nullptr,
                              0,
                              result,
                              0,
                              wmi_site(site.file, 0)};
    wmi_check_opening(r, space);

    /* This barrier also ends any earlier use of the bins and the block's record. */
    const wmi_group group = {wmi_count_live_threads(), 0};
    wmi_u64 state = 0;
    if (r.records)
        wmi_wait_for_earlier_grids(); /* They may be using the area, the result or `initial`. */
    if (group.rank == 0) {
        r.block_record->inside = group.size;
        r.block_record->arrivals = 0;
        if (r.records)
            state = wmi_join_grid(r, WMI_WITH_CELL(T, Op, r.how, wmi_has_rows, r));
    }
    WMI_WITH_CELL(T, Op, r.how, wmi_clear_cells, r, space, group, state, bins.wmi_first, initial);
    /* The last barrier was in a loop. This one lets ptxas see that the warp is converged. */
    __syncthreads();
    if (in_slot)
        r.target = bins.wmi_first;
    return r;
}

/* Combines a value into the block's bins or, where it has none, into its row. */
template <class Cell, class T, class Op>
WMI_DEVICE void wmi_fold_as(const wmi_reduction<T, Op> &r, wmi_u32 index, T value) {
    WMI_ASSERT(index < r.length);
    if (Cell::kind == WMI_CELL_EXACT) /* One copy of its long code, on a generic pointer. */
        (r.how & WMI_HAS_BINS ? (Cell *)r.nearest() : r.template own_rows<Cell>())[index].fold(
            r.op, value, WMI_IN_GRID);
    else if (r.on_chip)
        ((Cell *)r.shared_bins)[index].fold(r.op, value, WMI_IN_BLOCK);
    else
        ((Cell *)r.target)[index].fold(r.op, value, WMI_IN_GRID);
}

template <class T, class Op>
WMI_DEVICE void wmi_fold_unordered(const wmi_reduction<T, Op> &r, wmi_u32 index, T value) {
    WMI_WITH_INEXACT_CELL(T, Op, r.how, wmi_fold_as, r, index, value);
}

template <class T, class Op>
WMI_DEVICE void wmi_fold(const wmi_reduction<T, Op> &r, wmi_u32 index, T value) {
    WMI_WITH_CELL(T, Op, r.how, wmi_fold_as, r, index, value);
}

template <class T, class Op>
WMI_DEVICE void wmi_require_open(const wmi_reduction<T, Op> &r, wmi_site site) {
    if (r.finished)
        r.stop(WMI_FAULT_FINISHED, site);
}

/* Whether `index` is in range. A bad one is only kept in registers until the end: the fault
 * record's atomics would stop the compiler from assuming that a warp stays converged in the
 * caller's loop. */
template <class T, class Op>
WMI_DEVICE bool wmi_check_index(wmi_reduction<T, Op> &r, wmi_u32 index, wmi_site site) {
    if (index >= r.length) {
        r.bad_index = index;
        r.bad_index_site = site;
    }
    return index < r.length;
}

template <class T, class Op>
WMI_DEVICE void wmi_report_bad_index(const wmi_reduction<T, Op> &r) {
    if (r.bad_index_site.line)
        r.record_fault(WMI_FAULT_INDEX, r.bad_index_site, r.bad_index, r.length);
}

/* The elements that `values` is known to have. */
template <class T, size_t Length>
WMI_DEVICE size_t wmi_length_of(const T (*)[Length]) {
    return Length;
}

template <class T>
WMI_DEVICE size_t wmi_length_of(const wmi_view<T> *values) {
    return values->size();
}

WMI_DEVICE size_t wmi_length_of(const void *) {
    return ~size_t(0);
}

/* Folds each of the thread's values by itself. */
template <class T, class Op, class Values>
WMI_DEVICE void wmi_contribute_alone(const wmi_reduction<T, Op> &r, const Values &values) {
    wmi_tile_loader<T, Values> loader(values);
    WMI_NO_UNROLL
    for (wmi_u32 i = 0; i < r.length; i++) {
        T one[1];
        loader.fetch(one, i, 1);
        wmi_fold(r, i, one[0]);
    }
}

template <class T, class Op, class Values>
WMI_DEVICE void wmi_contribute_array(const wmi_reduction<T, Op> &r, const Values &values,
                                     wmi_site site) {
    const size_t available = wmi_length_of(&values);
    wmi_require_open(r, site);
    const bool mixed = wmi_are_mixed(r);
    if (available < r.length)
        r.record_fault(WMI_FAULT_TOO_FEW_VALUES, site, available, r.length);
    else if (mixed)
        wmi_contribute_alone(r, values);
    else
        wmi_reduce_block<T>(r.op, values, r.length, false,
                            [&](wmi_u32 i, T total) { wmi_fold(r, i, total); });
}

/* The key for matching lanes. It includes the array, since lanes in one call may be serving
 * different reductions. */
WMI_DEVICE wmi_u64 wmi_match_key(wmi_u32 array, wmi_u32 index) {
    return (wmi_u64)array << 32 | index;
}

/* Shared memory has only 32-bit integer atomics; the others are compare-and-swap loops. It queues
 * these itself, in less time than lanes would take to look for their peers. */
template <class T, class Op>
constexpr bool wmi_has_native_shared_atomics = wmi_by_component<T, Op> && sizeof(T) == 4 &&
                                               !wmi_rounds<T, Op>;

/* Lanes that all have the same bin would contend for it, so they combine first. Which lanes are
 * converged varies from run to run, so a repeatable sum skips this. */
template <class T, class Op>
WMI_DEVICE void wmi_scatter(wmi_reduction<T, Op> &r, wmi_u32 index, T value, wmi_site site) {
    wmi_require_open(r, site);
    if (!wmi_check_index(r, index, site))
        return;
    if (wmi_has_native_shared_atomics<T, Op> && r.on_chip)
        return wmi_fold(r, index, value);
    const bool any_order =
        !(r.how & WM_REPEATABLE) || !(wmi_rounds<T, Op> || wmi_is_locked<T, Op>(r.how));
    const wmi_u32 lanes = wmi_active_lanes();
    int one_bin;
    __match_all_sync(lanes, wmi_match_key(r.array, index), &one_bin);
    if (one_bin && any_order) {
        value = wmi_reduce_lanes(lanes, r.op, value);
        if (wmi_lane() != wmi_lowest_bit(lanes))
            return;
    }
    wmi_fold(r, index, value);
}

#endif
