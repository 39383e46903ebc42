/* How a grid's blocks share a reduction's rows, without waiting for a block that has not started.
 *
 * The first block to arrive takes a record for the grid (record.cuh). The running blocks then clear
 * the rows, claiming a chunk at a time, and none continues until all chunks are clear. The last
 * block to leave turns the rows into the result, and frees the record.
 *
 * A record's `progress` is 0 while its taker sets it up, and then 1 + the chunks cleared. */
#ifndef WORKMEM_DETAIL_REDUCE_GRID_CUH
#define WORKMEM_DETAIL_REDUCE_GRID_CUH

#include "../workspace/views.cuh"
#include "cell_choice.cuh"
#include "group.cuh"
#include "record.cuh"
#include "tree.cuh"

/* An open reduction, as one thread sees it. Here and below, T is the accumulator. */
template <class T, class Op>
struct wmi_reduction {
    Op op;
    wmi_u32 array, how, length;
    wmi_u32 extents[3];
    wmi_u32 twins; /* the handle's if this is one of them, or else 0 */
    wmi_exit_state out;
    wmi_site site; /* of the opening */
    bool finished;

    wmi_block_record *block_record;
    wmi_u32 window;
    bool on_chip;      /* the block's bins are `shared_bins`, and not `target` */
    char *shared_bins; /* a pointer of its own, so that it compiles to shared-memory instructions */
    char *target;      /* bins in the slot, or else this block's row */

    wmi_grid_record *records; /* NULL if only the block reduces */
    wmi_u32 record_count, row_copies;
    bool may_overlap;
    char *rows; /* the first of the copies */
    wmi_u32 row_count;
    wmi_element<T> *result;

    wmi_u32 bad_index;       /* the latest index that was out of range, */
    wmi_site bad_index_site; /* unless the line is 0 */

    __device__ __forceinline__ char *nearest() const {
        return on_chip ? shared_bins : target;
    }

    /* Of the grid's record. It is read from shared memory each time, to save a register. */
    __device__ __forceinline__ wmi_u32 record_index() const {
        return block_record->joined - 1;
    }

    template <class Cell>
    __device__ __forceinline__ Cell *own_rows() const {
        if (Cell::kind == WMI_CELL_ATOMIC)
            return (Cell *)rows;
        return (Cell *)rows + (size_t)block_record->row_copy * row_count * length;
    }

    template <class Cell>
    __device__ __forceinline__ Cell *my_row() const {
        const wmi_u32 row =
            Cell::kind == WMI_CELL_LOCKED ? (wmi_u32)wmi_block_in_grid() % row_count : 0;
        return own_rows<Cell>() + (size_t)row * length;
    }

    __device__ __forceinline__ void record_fault(wmi_space_fault_kind kind, wmi_site where,
                                                 wmi_u64 found = 0, wmi_u64 wanted = 0) const {
        wmi_record_space_fault(out.metadata, {kind, found, wanted, array, sizeof *result}, where);
    }

    [[noreturn]] __device__ __forceinline__ void stop(wmi_space_fault_kind kind,
                                                      wmi_site where) const {
        wmi_stop(out, {kind, 0, 0, array}, where);
    }
};

#define WMI_NO_CHUNK 0xffffffffu

/* Gives a chunk to clear, or WMI_NO_CHUNK once all are clear. `state` is the record's, as last
 * seen. Its acquires pair with the releases before each addition to that. */
WMI_DEVICE wmi_u32 wmi_claim_chunk(wmi_grid_record *record, wmi_u64 state, wmi_u32 chunks) {
    /* Ends: the taker and all who claimed a chunk are running, and wait for nothing. A grid that
     * seizes the record reports that, and this one then only has to end. */
    for (bool all_claimed = false; wmi_record_grid(state) == wmi_grid_id();
         state = wmi_load(&record->state)) {
        if (wmi_record_progress(state) > chunks)
            break;
        if (wmi_record_progress(state) > 0 && !all_claimed) {
            wmi_acquire();
            const wmi_u32 chunk = chunks > 1 ? atomicAdd(&record->claimed, 1u) : 1;
            if (chunk < chunks)
                return chunk;
            all_claimed = true;
        }
        __nanosleep(64);
    }
    wmi_acquire();
    return WMI_NO_CHUNK;
}

/* In place of a state: this block took the record, and has claimed the first chunk. */
#define WMI_TAKER (~0ull)
#define WMI_QUIET_TAKER (~1ull) /* and has yet to raise its progress from 0 */

/* One thread calls it for its block. Finds the grid's record, and gives its state or one of those.
 *
 * Rows hold what no result can, such as exact sums, for as long as their grid runs. So a grid that
 * finds every copy of them in use can neither wait nor do without. It reports that and shares one,
 * which spoils two results but lets both grids free their records. */
template <class T, class Op>
WMI_DEVICE wmi_u64 wmi_join_grid(const wmi_reduction<T, Op> &r, bool has_rows) {
    const wmi_found_record found = wmi_find_record(r.records, r.record_count);
    r.block_record->joined = (unsigned short)(1 + found.index);
    r.block_record->row_copy = (unsigned short)(found.index < r.row_copies ? found.index : 0);
    if (found.outcome == WMI_RECORD_JOINED)
        return found.state;
    wmi_grid_record *record = r.records + found.index;
    if (has_rows && r.may_overlap)
        wmi_acquire(); /* pairs with the release before the record was freed */
    wmi_store(&record->left, 0);
    wmi_store(&record->result, (wmi_u64)r.result);
    wmi_store(&record->claimed, 1);
    wmi_store(&record->array, r.array);
    if (__builtin_expect(found.outcome == WMI_RECORD_TAKEN, 1))
        return WMI_QUIET_TAKER;
    wmi_release();
    atomicAdd(&record->state, 1ull);
    const wmi_u32 room = has_rows ? r.row_copies : r.record_count;
    const bool crowded = found.outcome == WMI_RECORD_SEIZED || found.index >= room;
    /* With no rows the cells are the result itself, which two grids would clear under
     * each other. */
    if (crowded || (!has_rows && wmi_result_is_shared(r.records, r.record_count, record)))
        r.record_fault(!crowded        ? WMI_FAULT_SAME_RESULT
                       : r.may_overlap ? WMI_FAULT_OVERLAP
                                       : WMI_FAULT_UNFINISHED,
                       r.site, 0, room);
    return WMI_TAKER;
}

/* Returns once the rows are clear and the first holds `initial`. It is a barrier. In the leader,
 * `state` is wmi_join_grid's. */
template <class Cell, class T, class Op>
WMI_DEVICE void wmi_prepare_rows(const wmi_reduction<T, Op> &r, wmi_group group, wmi_u64 state,
                                 const wmi_element<T> *initial) {
    constexpr wmi_u32 chunk_cells = 65536 / sizeof(Cell);
    const size_t cells = (size_t)r.row_count * r.length;
    const wmi_u32 chunks = (wmi_u32)((cells + chunk_cells - 1) / chunk_cells);
    for (bool cleared_one = false;; cleared_one = true) { /* Ends: each turn uses up a chunk. */
        const wmi_u32 chunk = group.run_in_leader(r.block_record, [&] {
            wmi_grid_record *record = r.records + r.record_index();
            /* With one chunk nobody can help, so one fence serves the set-up and the clearing. */
            const wmi_u64 steps =
                cleared_one + (state == WMI_QUIET_TAKER && (cleared_one || chunks > 1));
            if (steps > 0) {
                wmi_release();
                const wmi_u64 after = atomicAdd(&record->state, steps) + steps;
                state = cleared_one ? after : WMI_TAKER;
            }
            return state >= WMI_QUIET_TAKER ? 0 : wmi_claim_chunk(record, state, chunks);
        });
        if (chunk == WMI_NO_CHUNK)
            return;
        Cell *rows = r.template own_rows<Cell>();
        const size_t first = (size_t)chunk * chunk_cells;
        WMI_NO_UNROLL
        for (size_t i = first + group.rank; i < first + chunk_cells && i < cells; i += group.size) {
            if (initial && i < r.length) {
                const T start =
                    wmi_widen<T>(initial[i]); /* before the cell, which it may be, is cleared */
                rows[i].clear(r.op);
                rows[i].fold(r.op, start, WMI_IN_GRID);
            } else {
                rows[i].clear(r.op);
            }
        }
    }
}

/* Adds the rows up in pairs, in an order that depends on nothing but their number. */
template <class T, class Op>
WMI_DEVICE void wmi_join_rows(const wmi_reduction<T, Op> &r, wmi_group group,
                              wmi_locked_cell<T, Op> *rows) {
    for (wmi_u32 count = r.row_count; count > 1; count -= count / 2) {
        const size_t pairs = (size_t)(count / 2) * r.length;
        const size_t apart = (size_t)(count - count / 2) * r.length;
        WMI_NO_UNROLL
        for (size_t i = group.rank; i < pairs; i += group.size)
            rows[i].value = r.op(rows[i].value, rows[i + apart].value);
        group.sync();
    }
}

template <class T, class Op, class Cell>
WMI_DEVICE void wmi_join_rows(const wmi_reduction<T, Op> &, wmi_group, Cell * /* the only one */) {}

template <class Cell, class T, class Op>
WMI_DEVICE void wmi_read_cells(const wmi_reduction<T, Op> &r, wmi_group group, const char *cells,
                               wmi_element<T> *values) {
    size_t i = group.rank;
    if constexpr (Cell::kind ==
                  WMI_CELL_WIDENED) { /* Several loads at once, to hide their latency. */
        constexpr int batch = 8 / wmi_components<T>::count;
        WMI_NO_UNROLL
        for (; i + (batch - 1) * group.size < r.length; i += batch * group.size) {
            T totals[batch];
            for (int k = 0; k < batch; k++)
                totals[k] = ((const Cell *)cells)[i + k * group.size].read(r.op);
            for (int k = 0; k < batch; k++)
                values[i + k * group.size] = wmi_narrow(totals[k]);
        }
    }
    WMI_NO_UNROLL
    for (; i < r.length; i += group.size)
        values[i] = wmi_narrow(((const Cell *)cells)[i].read(r.op));
}

/* Counts the block out, and is true in the last. */
template <class T, class Op>
WMI_DEVICE bool wmi_leave_grid(const wmi_reduction<T, Op> &r) {
    wmi_grid_record *record = r.records + r.record_index();
    const wmi_u64 agreed = wmi_load(&record->result);
    const bool last = atomicAdd(&record->left, 1ull) + 1 == wmi_blocks_in_grid();
    if (agreed != (wmi_u64)r.result)
        r.record_fault(WMI_FAULT_RESULTS_DIFFER, r.site);
    return last;
}

/* The block's last step, once all its contributions are made and visible to `group`. */
template <class Cell, class T, class Op>
WMI_DEVICE void wmi_merge_block(const wmi_reduction<T, Op> &r, wmi_group group) {
    if (r.how & WMI_HAS_BINS) {
        const Cell *bins = (const Cell *)r.nearest();
        Cell *row = r.template my_row<Cell>();
        if constexpr (Cell::kind == WMI_CELL_EXACT) { /* by words, as a sum has up to 82 */
            WMI_NO_UNROLL
            for (size_t i = group.rank; i < r.length * sizeof(Cell) / sizeof(wmi_u64);
                 i += group.size)
                Cell::merge_word(row, bins, i);
        } else {
            typedef typename wmi_merged_as<Cell>::type part;
            const size_t parts = (size_t)r.length * wmi_merged_as<Cell>::count;
            WMI_NO_UNROLL
            for (size_t i = group.rank; i < parts; i += group.size)
                ((part *)row)[i].merge(r.op, ((const part *)bins)[i]);
        }
    }
    if (Cell::kind == WMI_CELL_ATOMIC) { /* Nobody reads the row before the launch ends. */
        if (group.rank == 0 && wmi_leave_grid(r))
            wmi_free_record(r.records, r.record_index());
        return;
    }
    const bool last = group.run_in_leader(r.block_record, [&] {
        wmi_release(); /* of this block's folds, to the last block's acquire */
        const bool was_last = wmi_leave_grid(r);
        if (was_last) {
            wmi_acquire();
            r.block_record->inside = 0;
            if (!r.may_overlap)
                wmi_free_record(r.records, 0);
        }
        return was_last;
    });
    if (!last)
        return;
    Cell *rows = r.template own_rows<Cell>();
    wmi_join_rows(r, group, rows);
    wmi_read_cells<Cell>(r, group, (const char *)rows, r.result);
    if (!r.may_overlap)
        return;
    /* The last thread to have read frees the rows. A barrier would keep the group in registers. */
    wmi_block_fence();
    if (atomicAdd(&r.block_record->inside, 1) + 1 == group.size) {
        wmi_block_fence();
        wmi_release(); /* pairs with the acquire of the record's next taker */
        wmi_free_record(r.records, r.record_index());
    }
}

#endif
