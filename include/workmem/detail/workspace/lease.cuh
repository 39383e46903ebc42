/* The lease: how a block gets a slot of a pool to itself.
 *
 * A pool is one range of addresses, and every launch sees it cut into slots of its own size:
 *
 *     offset       0                                               budget
 *     one plan     |   0   |   1   |   2   |   3   |   4   |
 *     another      |  0  |  1  |  2  |  3  |  4  |  5  |  6  |
 *     gates        | | | | | | | |   |   |   |   |       |       |
 *
 * Two kinds of exclusion make a slot private, and both are decided on the device, so launches,
 * streams and graphs need no ordering from the host:
 *  - A lock, one bit, keeps out blocks with the same slot size. It depends only on that size and
 *    the slot's offset. Unrelated slots may hash to one lock, which costs time and nothing else.
 *  - A gate keeps out other slot sizes. It admits any number of blocks of one size, and a block
 *    passes every gate that its slot touches.
 *
 * A block takes its lock, then its gates in rising order, so waits cannot form a cycle. Once it has
 * them all it waits for no other block, so whoever is waited for is running and will finish. */
#ifndef WORKMEM_DETAIL_WORKSPACE_LEASE_CUH
#define WORKMEM_DETAIL_WORKSPACE_LEASE_CUH

#include "../common/block.cuh"
#include "layout.h"

/* A gate's word is slot size / 256 * WMI_GATE_SIZE_UNIT + the number of blocks inside. */
#define WMI_GATE_SIZE_UNIT (1ull << 24)

WMI_DEVICE wmi_u32 *wmi_locks(wmi_pool_books *books) {
    return (wmi_u32 *)(books + 1);
}

WMI_DEVICE void wmi_lease_pause(wmi_u32 turn) {
    __nanosleep(32u << (turn < 5 ? turn : 5));
}

/* Locks stand in one column for each SM, so that a full device rarely looks beyond one word. With
 * n = first_lock + i, slot i's lock is bit n / columns % 32 of word `bank` in column n % columns.
 * This tries slots first, first + columns, first + 2 * columns and so on, which share a word. */
WMI_DEVICE bool wmi_try_column(wmi_pool_books *books, const wmi_slots &slots, wmi_u32 first,
                               wmi_tenancy *tenancy) {
    const wmi_u32 rows = (slots.count - first + slots.columns - 1) / slots.columns;
    const wmi_u32 n = slots.first_lock + first, first_bit = n / slots.columns;
    const wmi_u32 word = n % slots.columns * WMI_LOCK_BANKS + slots.bank;
    wmi_u32 open = __funnelshift_l(wmi_low_bits(rows), wmi_low_bits(rows), first_bit);
    open &= ~wmi_load(wmi_locks(books) + word);
    while (open) { /* Ends: each turn clears a bit of `open`. */
        const wmi_u32 bit = wmi_bit_after(open, wmi_jitter());
        const wmi_u32 before = atomicOr(wmi_locks(books) + word, 1u << bit);
        if (!(before >> bit & 1)) {
            tenancy->slot = first + (bit - first_bit) % 32 * slots.columns;
            tenancy->lock = word * 32 + bit;
            return true;
        }
        open &= ~before;
    }
    return false;
}

WMI_DEVICE void wmi_take_lock(wmi_pool_books *books, const wmi_slots &slots, wmi_u32 hint,
                              wmi_tenancy *tenancy) {
    const wmi_u32 columns = min(slots.count, slots.columns);
    const wmi_u32 home = hint % columns;
    /* After one round of the other columns it keeps mostly to its own, so that scarce slots go to
     * different SMs. Ends: it still visits every column, and each holder unlocks without help from
     * this block. A rival may get there first, but a grid has only so many. */
    for (wmi_u32 turn = 0, visits = 0;; turn++) {
        const bool away = turn % 2 == 1 && (visits < columns || turn % 16 == 1);
        if (wmi_try_column(books, slots, away ? (home + ++visits) % columns : home, tenancy))
            return;
        if (turn > 0 && !away)
            wmi_lease_pause(visits);
    }
}

WMI_DEVICE void wmi_pass_gate(wmi_u64 *gate, wmi_u64 size) {
    /* A gate keeps its last size, so the first add mostly succeeds. Later adds follow a look that
     * showed our size: adding blindly again could keep the count from ever being seen at zero.
     * Ends: those inside are running, or wait at a higher gate, and a grid has only so many. */
    wmi_u64 seen = size * WMI_GATE_SIZE_UNIT;
    for (wmi_u32 turn = 0;; turn++) {
        if (seen / WMI_GATE_SIZE_UNIT == size) {
            if (atomicAdd(gate, 1ull) / WMI_GATE_SIZE_UNIT == size)
                return;
            atomicAdd(gate, ~0ull);
        } else if (seen % WMI_GATE_SIZE_UNIT == 0) {
            if (atomicCAS(gate, seen, size * WMI_GATE_SIZE_UNIT + 1) == seen)
                return;
        } else {
            wmi_lease_pause(turn);
        }
        seen = wmi_load(gate);
    }
}

/* One thread calls it for its block. A barrier then extends its acquire to the others. */
WMI_DEVICE void wmi_lease_begin(wmi_pool_books *books, const wmi_slots &slots,
                                wmi_tenancy *tenancy) {
    const bool enough = wmi_blocks_in_grid() <= slots.count;
    wmi_take_lock(books, slots, enough ? (wmi_u32)wmi_block_in_grid() : wmi_sm_hint(), tenancy);
    const wmi_u64 start = slots.start + tenancy->slot * slots.bytes;
    const wmi_u32 first = wmi_gate_of(start);
    const wmi_u32 end = slots.bytes ? wmi_gate_of(start + slots.bytes - 1) + 1 : first;
    WMI_NO_UNROLL
    for (wmi_u32 gate = first; gate < end; gate++)
        wmi_pass_gate(&books->gates[gate].word, slots.bytes / 256);
    tenancy->first_gate = (unsigned short)first;
    tenancy->end_gate = (unsigned short)end;
    wmi_acquire(); /* pairs with the release in wmi_lease_end */
}

WMI_DEVICE void wmi_lease_end(wmi_pool_books *books, const wmi_tenancy *tenancy) {
    wmi_release(); /* pairs with the acquire in wmi_lease_begin, through the lock or a gate */
    WMI_NO_UNROLL
    for (wmi_u32 gate = tenancy->first_gate; gate < tenancy->end_gate; gate++)
        atomicAdd(&books->gates[gate].word, ~0ull);
    atomicAnd(wmi_locks(books) + tenancy->lock / 32, ~(1u << tenancy->lock % 32));
}

/* Each thread calls it once, and the last ends the lease. A barrier cannot serve here: that of a
 * thread which returns early would pair with the user's own, and free a slot still in use. */
WMI_DEVICE void wmi_count_out(wmi_pool_books *books, wmi_tenancy *tenancy) {
    const wmi_u32 lanes = wmi_active_lanes(), leaving = wmi_bit_count(lanes);
    __syncwarp(lanes); /* puts the lanes' accesses before their leader's fence */
    if (wmi_lane() != wmi_lowest_bit(lanes))
        return;
    wmi_block_fence(); /* a release, which pairs with the last leader's acquire below */
    if (atomicSub(&tenancy->inside, leaving) != leaving)
        return;
    wmi_block_fence();
    if (tenancy->slot != WMI_NO_SLOT)
        wmi_lease_end(books, tenancy);
}

#endif
