/* The lease: how a block gets exclusive use of a slot of a pool.
 *
 * A pool is one range of addresses, and every launch sees it cut into slots of its own size:
 *
 *     offset       0                                               budget
 *     one plan     |   0   |   1   |   2   |   3   |   4   |
 *     another      |  0  |  1  |  2  |  3  |  4  |  5  |  6  |
 *     ranges       | | | | | | | |   |   |   |   |       |       |
 *
 * Two kinds of lock make a slot private. Both are taken on the device, so launches, streams and
 * graphs need no ordering from the host:
 *  - A slot lock, one bit, excludes blocks with the same slot size. It depends only on that size
 * and the slot's offset. Unrelated slots may hash to one lock, which costs only time.
 *  - A range lock excludes other slot sizes. Any number of blocks with one size can share it, and a
 *    block locks every range that its slot overlaps.
 *
 * A block takes its slot lock, then its range locks in rising order, so waits cannot form a cycle.
 * Once it has them all it waits for no other block, so every holder is running and will finish.
 * For the same reason a block first waits for the grids before it on its stream. */
#ifndef WORKMEM_DETAIL_WORKSPACE_LEASE_CUH
#define WORKMEM_DETAIL_WORKSPACE_LEASE_CUH

#include "../common/block.cuh"
#include "layout.h"

/* A range lock's word is slot size / 256 * WMI_RANGE_SIZE_UNIT + the number of holders. */
#define WMI_RANGE_SIZE_UNIT (1ull << 24)

WMI_DEVICE wmi_u32 *wmi_locks(wmi_pool_metadata *metadata) {
    return (wmi_u32 *)(metadata + 1);
}

WMI_DEVICE void wmi_lease_back_off(wmi_u32 turn) {
    __nanosleep(32u << (turn < 5 ? turn : 5));
}

/* Slot locks have one shard for each SM, so a block usually reads only one word. With n =
 * first_lock + i, the lock of slot i is bit n / shards % 32 of word `bank` in shard n % shards.
 * This tries slots first, first + shards, first + 2 * shards and so on, which share a word. */
WMI_DEVICE bool wmi_try_shard(wmi_pool_metadata *metadata, const wmi_scratch &scratch,
                              wmi_u32 first, wmi_lease *lease) {
    const wmi_u32 rows = (scratch.count - first + scratch.shards - 1) / scratch.shards;
    const wmi_u32 n = scratch.first_lock + first, first_bit = n / scratch.shards;
    const wmi_u32 word = n % scratch.shards * WMI_LOCK_BANKS + scratch.bank;
    wmi_u32 open = __funnelshift_l(wmi_low_bits(rows), wmi_low_bits(rows), first_bit);
    open &= ~wmi_load(wmi_locks(metadata) + word);
    while (open) { /* Ends: each turn clears a bit of `open`. */
        const wmi_u32 bit = wmi_bit_after(open, wmi_jitter());
        const wmi_u32 before = atomicOr(wmi_locks(metadata) + word, 1u << bit);
        if (!(before >> bit & 1)) {
            lease->slot = first + (bit - first_bit) % 32 * scratch.shards;
            WMI_ASSERT(lease->slot < scratch.count);
            lease->lock = word * 32 + bit;
            return true;
        }
        open &= ~before;
    }
    return false;
}

WMI_DEVICE void wmi_lock_slot(wmi_pool_metadata *metadata, const wmi_scratch &scratch, wmi_u32 hint,
                              wmi_lease *lease) {
    const wmi_u32 shards = min(scratch.count, scratch.shards);
    const wmi_u32 own = hint % shards;
    /* After one pass over the other shards, 15 of 16 attempts are on its own, so that scarce slots
     * spread over the SMs. Ends: it still visits every shard, and each holder unlocks without help
     * from this block. Other blocks may win first, but a grid is finite. */
    for (wmi_u32 turn = 0, visits = 0;; turn++) {
        const bool away = turn % 2 == 1 && (visits < shards || turn % 16 == 1);
        if (wmi_try_shard(metadata, scratch, away ? (own + ++visits) % shards : own, lease))
            return;
        if (turn > 0 && !away)
            wmi_lease_back_off(visits);
    }
}

WMI_DEVICE void wmi_lock_range(wmi_u64 *range, wmi_u64 size, wmi_u64 holders = 1,
                               bool optimistic = true) {
    /* An unheld range lock keeps its last size, so the first, optimistic add usually succeeds.
     * Later adds come only after a load that shows our size: repeated blind adds could keep the
     * count from ever reading zero. Ends: holders are running, or wait for a higher range, and a
     * grid is finite. */
    wmi_u64 seen = optimistic ? size * WMI_RANGE_SIZE_UNIT : wmi_load(range);
    for (wmi_u32 turn = 0;; turn++) {
        if (seen / WMI_RANGE_SIZE_UNIT == size) {
            if (atomicAdd(range, holders) / WMI_RANGE_SIZE_UNIT == size)
                return;
            atomicAdd(range, 0 - holders);
        } else if (seen % WMI_RANGE_SIZE_UNIT == 0) {
            if (atomicCAS(range, seen, size * WMI_RANGE_SIZE_UNIT + holders) == seen)
                return;
        } else {
            wmi_lease_back_off(turn);
        }
        seen = wmi_load(range);
    }
}

/* One thread calls it for its block. A barrier then extends its acquire to the others. */
WMI_DEVICE void wmi_lease_begin(wmi_pool_metadata *metadata, const wmi_scratch &scratch,
                                wmi_lease *lease) {
    const bool enough = wmi_blocks_in_grid() <= scratch.count;
    wmi_lock_slot(metadata, scratch, enough ? (wmi_u32)wmi_block_in_grid() : wmi_sm_hint(), lease);
    const wmi_u64 start = scratch.start + lease->slot * scratch.bytes;
    const wmi_u32 first = wmi_range_of(start);
    const wmi_u32 end = scratch.bytes ? wmi_range_of(start + scratch.bytes - 1) + 1 : first;
    WMI_NO_UNROLL
    for (wmi_u32 range = first; range < end; range++)
        wmi_lock_range(&metadata->ranges[range].word, scratch.bytes / 256);
    WMI_ASSERT(end <= WMI_RANGES);
    lease->first_range = (unsigned short)first;
    lease->end_range = (unsigned short)end;
    wmi_acquire(); /* pairs with the release in wmi_lease_end */
}

WMI_DEVICE void wmi_lease_end(wmi_pool_metadata *metadata, const wmi_lease *lease) {
    wmi_release(); /* pairs with the acquire in wmi_lease_begin, through either lock */
    WMI_NO_UNROLL
    for (wmi_u32 range = lease->first_range; range < lease->end_range; range++) {
        WMI_ASSERT(metadata->ranges[range].word % WMI_RANGE_SIZE_UNIT > 0);
        atomicAdd(&metadata->ranges[range].word, ~0ull);
    }
    if (lease->lock == WMI_NO_SLOT)
        return;
    WMI_ASSERT(wmi_locks(metadata)[lease->lock / 32] >> lease->lock % 32 & 1);
    atomicAnd(wmi_locks(metadata) + lease->lock / 32, ~(1u << lease->lock % 32));
}

/* Each thread calls it once, and the last ends the lease. A barrier cannot serve here: that of a
 * thread which returns early would pair with the user's own, and free a slot still in use. */
WMI_DEVICE void wmi_lease_leave(wmi_pool_metadata *metadata, wmi_lease *lease) {
    const wmi_u32 lanes = wmi_active_lanes(), leaving = wmi_bit_count(lanes);
    __syncwarp(lanes); /* puts the lanes' accesses before their leader's fence */
    if (wmi_lane() != wmi_lowest_bit(lanes))
        return;
    WMI_ASSERT(lease->inside >= leaving);
    wmi_block_fence(); /* a release, which pairs with the last leader's acquire below */
    if (atomicSub(&lease->inside, leaving) != leaving)
        return;
    wmi_block_fence();
    if (lease->slot != WMI_NO_SLOT)
        wmi_lease_end(metadata, lease);
}

/* Owned slots need no lease, except that two executables of one graph have the same ones. So their
 * area has a lock like a range's, which the blocks of one grid share. Slots carry nothing from
 * block to block, so it can pass to another grid whenever no block is inside. Holders wait only
 * for their own cluster or cooperative grid, whose blocks have all started and can all enter.
 *
 * One thread calls it for its block. A barrier then extends its acquire to the others. With a
 * `lease`, wmi_lease_leave unlocks. Where shared memory has no room for one, the lock counts the
 * block's `threads` instead, which costs an atomic for each warp that leaves. */
WMI_DEVICE void wmi_area_lock_enter(wmi_pool_metadata *metadata, wmi_u32 range, wmi_u32 threads,
                                    wmi_lease *lease) {
    /* Not optimistic, as the last holder was usually the graph's launch before this one. */
    wmi_lock_range(&metadata->ranges[range].word, wmi_grid_id(), lease ? 1 : threads, false);
    if (lease)
        *lease = {threads, 0, WMI_NO_SLOT, (unsigned short)range, (unsigned short)(range + 1)};
    wmi_acquire(); /* pairs with the release in wmi_lease_end or wmi_area_lock_leave */
}

/* With no lease, each thread calls it once. */
WMI_DEVICE void wmi_area_lock_leave(wmi_u64 *lock) {
    const wmi_u32 lanes = wmi_active_lanes();
    __syncwarp(lanes); /* puts the lanes' accesses before their leader's release */
    if (wmi_lane() != wmi_lowest_bit(lanes))
        return;
    wmi_release();
    atomicAdd(lock, 0ull - wmi_bit_count(lanes));
}

#endif
