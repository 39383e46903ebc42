/* How the blocks of a grid agree on one record of a reduction.
 *
 * Launches that share an area can overlap: two executables of one graph even have equal handles.
 * Only the grid's id tells them apart. Neither may wait for the other to end, since that one's
 * unstarted blocks may need its SM. So a reduction has several records, and each grid takes one.
 *
 *     state    | grid id, or 0 if free: 32 | others: 7 | lock: 1 | progress: 24 |
 *
 * `progress` is grid.cuh's. `others` and `lock` are zero in all but the first record. A grid that
 * is alone takes the first, by one compare-and-swap from a state of 0. That state also says that
 * none of the grid's blocks has taken another record, as `others` counts those in use. Otherwise a
 * block takes a record under `lock`, after looking once more for its grid's. */
#ifndef WORKMEM_DETAIL_REDUCE_RECORD_CUH
#define WORKMEM_DETAIL_REDUCE_RECORD_CUH

#include "../common/primitives.cuh"
#include "../workspace/reduction_layout.h"

#define WMI_RECORD_LOCK (1ull << 24)
#define WMI_RECORD_OTHER (1ull << 25)
#define WMI_RECORD_SHARED_BITS 0xff000000ull /* `others` and `lock` */

WMI_DEVICE wmi_u32 wmi_record_grid(wmi_u64 state) {
    return (wmi_u32)(state >> 32);
}

WMI_DEVICE wmi_u32 wmi_record_progress(wmi_u64 state) {
    return (wmi_u32)(state % WMI_RECORD_LOCK);
}

enum wmi_record_outcome {
    WMI_RECORD_JOINED,
    WMI_RECORD_TAKEN,  /* by this block, which must set it up */
    WMI_RECORD_BESIDE, /* the same, while others were in use */
    WMI_RECORD_SEIZED  /* the same, but from another grid, as none was free */
};

struct wmi_found_record {
    wmi_record_outcome outcome;
    wmi_u32 index;
    wmi_u64 state; /* as last seen, if it was joined */
};

/* The grid's record among those after the first, or 0. `first` is the first one's state. */
WMI_DEVICE wmi_u32 wmi_search_records(const wmi_grid_record *records, wmi_u32 count,
                                      wmi_u64 first) {
    wmi_u32 unseen = (wmi_u32)first / WMI_RECORD_OTHER;
    WMI_NO_UNROLL
    for (wmi_u32 index = 1; index < count && unseen > 0; index++) {
        const wmi_u32 grid = wmi_record_grid(wmi_load(&records[index].state));
        if (grid == wmi_grid_id())
            return index;
        unseen -= grid != 0;
    }
    return 0;
}

/* With the lock held, which it releases. The grid has no record yet. */
WMI_DEVICE wmi_found_record wmi_take_record(wmi_grid_record *records, wmi_u32 count,
                                            wmi_u64 first) {
    const wmi_u64 taken = (wmi_u64)wmi_grid_id() << 32;
    WMI_NO_UNROLL
    for (wmi_u32 index = 1; index < count && wmi_record_grid(first); index++) {
        if (wmi_load(&records[index].state) == 0) {
            wmi_store(&records[index].state, taken);
            wmi_release(); /* pairs with the acquire of the lock's next holder */
            atomicAdd(&records->state, WMI_RECORD_OTHER - WMI_RECORD_LOCK);
            return {WMI_RECORD_BESIDE, index, 0};
        }
    }
    const wmi_u64 before = atomicAnd(&records->state, WMI_RECORD_SHARED_BITS);
    atomicAdd(&records->state, taken - WMI_RECORD_LOCK);
    return {wmi_record_grid(before) ? WMI_RECORD_SEIZED : WMI_RECORD_BESIDE, 0, 0};
}

/* One thread calls it for its block. Every block of the grid gets the same of the `count` records,
 * since that is freed only when all have left it. */
WMI_DEVICE wmi_found_record wmi_find_record(wmi_grid_record *records, wmi_u32 count) {
    for (;;) { /* Ends: the lock's holder is running, and waits for nothing. */
        wmi_u64 first = wmi_load(&records->state);
        if (first == 0)
            first = atomicCAS(&records->state, 0ull, (wmi_u64)wmi_grid_id() << 32);
        if (first == 0)
            return {WMI_RECORD_TAKEN, 0, 0};
        if (__builtin_expect(wmi_record_grid(first) == wmi_grid_id(), 1))
            return {WMI_RECORD_JOINED, 0, first};
        /* The search comes first so that blocks which only join do not queue for the lock. */
        wmi_u32 index = wmi_search_records(records, count, first);
        if (!index && !(first & WMI_RECORD_LOCK) &&
            atomicCAS(&records->state, first, first | WMI_RECORD_LOCK) == first) {
            wmi_acquire(); /* pairs with the releases before each change of `others` */
            index = wmi_search_records(records, count, first);
            if (!index)
                return wmi_take_record(records, count, first);
            atomicAnd(&records->state, ~WMI_RECORD_LOCK);
        }
        if (index)
            return {WMI_RECORD_JOINED, index, wmi_load(&records[index].state)};
        __nanosleep(64);
    }
}

/* Whether a grid with another record than `own`, which has been set up, has the same result. */
WMI_DEVICE bool wmi_result_is_shared(const wmi_grid_record *records, wmi_u32 count,
                                     const wmi_grid_record *own) {
    const wmi_u64 result = wmi_load(&own->result);
    bool shared = false;
    /* Ends: a record's taker is running, and raises its progress before it waits for anything. */
    WMI_NO_UNROLL
    for (const wmi_grid_record *other = records; other < records + count;) {
        const wmi_u64 state = other == own ? 0 : wmi_load(&other->state);
        if (wmi_record_grid(state) && wmi_record_progress(state) == 0) {
            __nanosleep(64);
            continue;
        }
        if (wmi_record_grid(state)) {
            wmi_acquire(); /* pairs with the release in wmi_join_grid */
            shared |= wmi_load(&other->result) == result;
        }
        other++;
    }
    return shared;
}

/* By the grid's last block. */
WMI_DEVICE void wmi_free_record(wmi_grid_record *records, wmi_u32 index) {
    wmi_red_and(&records[index].state, WMI_RECORD_SHARED_BITS);
    if (index > 0) {
        wmi_release(); /* A search stops after `others` records, so that must never be too few. */
        atomicAdd(&records->state, 0 - WMI_RECORD_OTHER);
    }
}

#endif
