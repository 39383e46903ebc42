/* How a grid's blocks share a reduction's rows, without waiting for a block that has not started.
 *
 * The first block to arrive takes the grid's record for its launch. The running blocks then clear
 * the rows, claiming a chunk at a time, and none continues until all chunks are clear. The last
 * block to leave turns the rows into the result, and frees the record.
 *
 *     state = 0                                      free
 *           = serial << 32                           being taken by the launch with that serial
 *           = serial << 32 | 1 + chunks cleared      in use
 *
 * A record with another launch's serial was never freed, and is taken all the same. */
#ifndef WORKMEM_DETAIL_REDUCE_GRID_CUH
#define WORKMEM_DETAIL_REDUCE_GRID_CUH

#include "../workspace/views.cuh"
#include "cell_choice.cuh"
#include "group.cuh"
#include "tree.cuh"

/* An open reduction, as one thread sees it. Here and below, T is the accumulator. */
template <class T, class Op>
struct wmi_reduction {
    Op op;
    wmi_u32 array, how, length;
    wmi_u32 extents[3];
    wmi_exit_state out;
    wmi_site site; /* of the opening */
    bool finished;

    wmi_block_record *block_record;
    wmi_u32 window;
    bool on_chip;      /* the block's bins are `shared_bins`, and not `target` */
    char *shared_bins; /* a pointer of its own, so that it compiles to shared-memory instructions */
    char *target;      /* bins in the slot, or else this block's row */

    wmi_grid_record *grid_record; /* NULL if only the block reduces */
    char *rows, *my_row;
    wmi_u32 row_count;
    wmi_element<T> *result;

    wmi_u32 bad_index;       /* the latest index that was out of range, */
    wmi_site bad_index_site; /* unless the line is 0 */

    __device__ __forceinline__ char *nearest() const {
        return on_chip ? shared_bins : target;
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

/* Gives a chunk to clear, or WMI_NO_CHUNK once all are clear. Its acquires pair with the releases
 * before each addition to the state. */
template <class T, class Op>
WMI_DEVICE wmi_u32 wmi_claim_chunk(const wmi_reduction<T, Op> &r, wmi_u32 serial, wmi_u32 chunks) {
    wmi_grid_record *grid_record = r.grid_record;
    bool all_claimed = false;
    for (;;) { /* Ends: the taker and all who claimed a chunk are running, and wait for nothing. */
        const wmi_u64 state = wmi_load(&grid_record->state);
        if (state >> 32 != serial) {
            if (atomicCAS(&grid_record->state, state, (wmi_u64)serial << 32) != state)
                continue;
            if (state)
                r.record_fault(WMI_FAULT_UNFINISHED, r.site);
            wmi_store(&grid_record->left, 0);
            wmi_store(&grid_record->result, (wmi_u64)r.result);
            wmi_store(&grid_record->claimed, 1);
            wmi_release();
            atomicAdd(&grid_record->state, 1ull);
            return 0;
        }
        if ((wmi_u32)state > chunks) {
            wmi_acquire();
            return WMI_NO_CHUNK;
        }
        if ((wmi_u32)state > 0 && !all_claimed) {
            wmi_acquire();
            const wmi_u64 chunk = chunks > 1 ? atomicAdd(&grid_record->claimed, 1ull) : 1;
            if (chunk < chunks)
                return (wmi_u32)chunk;
            all_claimed = true;
        }
        __nanosleep(64);
    }
}

/* Returns once the rows are clear and the first holds `initial`. It is a barrier. */
template <class T, class Op, class Cell>
WMI_DEVICE void wmi_prepare_rows(const wmi_reduction<T, Op> &r, wmi_group group, wmi_u32 serial,
                                 Cell *rows, const wmi_element<T> *initial) {
    constexpr wmi_u32 chunk_cells = 65536 / sizeof(Cell);
    const size_t cells = (size_t)r.row_count * r.length;
    const wmi_u32 chunks = (wmi_u32)((cells + chunk_cells - 1) / chunk_cells);
    for (bool cleared_one = false;; cleared_one = true) { /* Ends: each turn uses up a chunk. */
        const wmi_u32 chunk = group.run_in_leader(r.block_record, [&] {
            if (cleared_one) {
                wmi_release();
                atomicAdd(&r.grid_record->state, 1ull);
            }
            return wmi_claim_chunk(r, serial, chunks);
        });
        if (chunk == WMI_NO_CHUNK)
            return;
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
    const wmi_u64 agreed = wmi_load(&r.grid_record->result);
    const bool last = atomicAdd(&r.grid_record->left, 1ull) + 1 == wmi_blocks_in_grid();
    if (last)
        wmi_store(&r.grid_record->state, 0);
    if (agreed != (wmi_u64)r.result)
        r.record_fault(WMI_FAULT_RESULTS_DIFFER, r.site);
    return last;
}

/* The block's last step, once all its contributions are made and visible to `group`. */
template <class Cell, class T, class Op>
WMI_DEVICE void wmi_merge_block(const wmi_reduction<T, Op> &r, wmi_group group) {
    if (r.how & WMI_HAS_BINS) {
        const Cell *bins = (const Cell *)r.nearest();
        WMI_NO_UNROLL
        for (size_t i = group.rank; i < r.length; i += group.size)
            ((Cell *)r.my_row)[i].merge(r.op, bins[i]);
    }
    if (Cell::kind == WMI_CELL_ATOMIC) { /* Nobody reads the row before the launch ends. */
        if (group.rank == 0)
            wmi_leave_grid(r);
        return;
    }
    const bool last = group.run_in_leader(r.block_record, [&] {
        wmi_release(); /* of this block's folds, to the last block's acquire */
        const bool was_last = wmi_leave_grid(r);
        if (was_last)
            wmi_acquire();
        return was_last;
    });
    if (last) {
        wmi_join_rows(r, group, (Cell *)r.rows);
        wmi_read_cells<Cell>(r, group, r.rows, r.result);
    }
}

#endif
