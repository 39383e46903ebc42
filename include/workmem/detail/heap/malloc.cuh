/* Allocation, a warp at a time. The lanes that want one class of one heap form a group. Its last
 * lane, the leader, reserves slots for all, and the first lanes are served first, so the leader
 * stays the same. Then each lane claims a bit.
 *
 * Taking from a cache, the usual refill, a short wait for someone else's refill and the usual claim
 * have no loop (see retry.cuh). Every vote uses the mask of the lanes that entered together. A lock
 * is held across a vote only from the add that takes it to the refill, with no wait between. */
#ifndef WORKMEM_DETAIL_HEAP_MALLOC_CUH
#define WORKMEM_DETAIL_HEAP_MALLOC_CUH

#include "claim.cuh"
#include "reserve.cuh"

/* What a leader tries, in order, flushing the caches after each failure. If caches were still open
 * at the end, it starts again, for three rounds in all. */
enum {
    WMI_OWN_CLASS,
    WMI_OWN_CLASS_AGAIN,
    WMI_LARGER_CLASS,
    WMI_STEPS_IN_ROUND,
    WMI_LAST_STEP = 3 * WMI_STEPS_IN_ROUND - 1
};

enum {
    WMI_QUICK_POLLS = 16, /* about 5 µs, or a refill and a half */
    /* Requests that leave a queue make way for more adds. Past this length none leaves, so that the
     * cache's 25-bit count cannot wrap. */
    WMI_LONGEST_QUEUE = 1 << 22
};

/* What a leader's last add to a cache left it with. */
enum wmi_role { WMI_DONE_WITH_CACHE, WMI_HOLDS_LOCK, WMI_IN_QUEUE };

/* For a group's first `count` lanes: slots, a run (no class), or nothing (no page). Two registers,
 * since it is shuffled. */
struct wmi_grant {
    wmi_u32 page;
    wmi_u32 details; /* class:7 | last window:5 | dense:1 | guess for the first lane:12 | count:6 */
};

/* A lane's state. All but the first three members are the leader's alone. */
struct wmi_request {
    wmi_u32 group;
    wmi_u32 unserved; /* lanes of the warp */
    wmi_grant grant;

    wmi_u32 entry;
    wmi_u32 size_class : 8, step : 8, role : 8;
    wmi_u32 cache;
    wmi_u64 word; /* the cache as the add found it */
};

WMI_DEVICE wmi_u32 wmi_class_of(const wm_heap_ref &heap, size_t bytes) {
    const size_t last = bytes ? bytes - 1 : 0;
    const wmi_u32 granule = (wmi_u32)last / 16, doublings = wmi_highest_bit(granule | 8) - 3;
    return last >> heap.page_shift < WMI_LARGEST_CLASS_PAGES
               ? doublings * 8 + (granule >> doublings)
               : heap.classes;
}

WMI_DEVICE bool wmi_leads(const wmi_request &request) {
    return (request.group & request.unserved) >> wmi_lane() == 1;
}

WMI_DEVICE wmi_u32 wmi_last_window(wmi_u32 entry) {
    return (wmi_entry_slots(entry) - 1) / WMI_WINDOW_SLOTS;
}

/* `count` slots of a reservation, from its slot number `first`. */
WMI_DEVICE wmi_grant wmi_grant_of(wmi_u32 page, wmi_u32 size_class, wmi_u32 entry, bool dense,
                                  wmi_u32 first, wmi_u32 count) {
    const wmi_u32 last_window = wmi_last_window(entry);
    const wmi_u32 guess = dense ? first : wmi_scattered_guess(first, last_window);
    return {page, size_class << 24 | last_window << 19 | (wmi_u32)dense << 18 | guess << 6 | count};
}

/* Shares each leader's grant. The lanes that it serves become a group of their own. */
WMI_DEVICE void wmi_hand_out(wmi_u32 warp, wmi_request &request) {
    const int leader = (int)wmi_highest_bit(request.group);
    request.grant.page = __shfl_sync(warp, request.grant.page, leader);
    request.grant.details = __shfl_sync(warp, request.grant.details, leader);
    const bool unserved = wmi_rank_in(request.group) >= request.grant.details % 64;
    request.unserved = __ballot_sync(warp, unserved);
    request.group &= unserved ? request.unserved : ~request.unserved;
    if (unserved)
        request.grant.details = 0;
}

/* A leader's add to its cache. A group that fills a slab by itself has no use for one, and is given
 * the word of a locked cache. */
WMI_DEVICE void wmi_add_to_cache(const wm_heap_ref &heap, wmi_request &request, wmi_u32 lanes) {
    request.word = 1ull << WMI_TAKEN_SHIFT;
    if (lanes >= wmi_entry_slots(request.entry))
        return;
    request.cache = wmi_choose_cache(heap, request.size_class, request.entry, lanes);
    request.word = atomicAdd(heap.caches + request.cache, (wmi_u64)lanes << WMI_TAKEN_SHIFT);
}

/* Sets a leader's grant and role by what its add found. */
WMI_DEVICE void wmi_read_cache_word(wmi_request &request) {
    const wmi_u32 lanes = wmi_bit_count(request.group);
    if (lanes >= wmi_entry_slots(request.entry))
        return;
    const wmi_u32 taken = wmi_cache_taken(request.word);
    const wmi_u32 reserved = wmi_cache_reserved(request.word);
    if (taken < reserved)
        request.grant =
            wmi_grant_of(wmi_cache_page(request.word), request.size_class, request.entry,
                         request.word >> WMI_DENSE_SHIFT & 1, taken, min(lanes, reserved - taken));
    request.role = taken > reserved           ? WMI_IN_QUEUE
                   : taken + lanes > reserved ? WMI_HOLDS_LOCK
                                              : WMI_DONE_WITH_CACHE;
}

/* Waits for the refill that a leader is queued behind. If `quick` it may give up, and stay queued.
 * The wait ends because the lock's holder is at work on the refill. */
template <bool quick>
WMI_DEVICE void wmi_wait_for_refill(const wm_heap_ref &heap, wmi_request &request) {
    wmi_spread_if_queued(heap, request.size_class, request.entry, request.word,
                         wmi_bit_count(request.group));
    const auto refilled = [&](wmi_u32) {
        const wmi_u64 now = wmi_load(heap.caches + request.cache);
        return (wmi_u32)now != (wmi_u32)request.word || !wmi_cache_is_locked(now);
    };
    if (quick && !wmi_unrolled<WMI_QUICK_POLLS>(refilled))
        return;
    while (!quick && !refilled(0))
        __nanosleep(500); /* parts of a split warp that spin can starve the lock's holder */
    request.role = WMI_DONE_WITH_CACHE;
    request.entry = wmi_class_entry(heap, request.size_class);
}

/* The groups that are still unserved go back to their caches. No lane of `warp` holds a lock. */
template <bool quick>
WMI_DEVICE void wmi_take_again(const wm_heap_ref &heap, wmi_u32 warp, wmi_request &request) {
    WMI_ASSERT(request.role != WMI_HOLDS_LOCK);
    if (request.role == WMI_IN_QUEUE)
        wmi_wait_for_refill<quick>(heap, request);
    __syncwarp(warp); /* or one lane could take a lock, and then wait for another lane's wait */
    if (wmi_leads(request) && request.role == WMI_DONE_WITH_CACHE &&
        request.step % WMI_STEPS_IN_ROUND != WMI_LARGER_CLASS) {
        wmi_add_to_cache(heap, request, wmi_bit_count(request.group));
        wmi_read_cache_word(request);
    }
    wmi_hand_out(warp, request);
}

WMI_DEVICE wmi_wanted wmi_wanted_by(const wmi_request &request) {
    return {request.size_class, 0, request.role == WMI_HOLDS_LOCK, wmi_bit_count(request.group)};
}

/* Grants a leader's group what it has found, and unlocks its cache with the rest. */
WMI_DEVICE void wmi_accept(const wm_heap_ref &heap, wmi_request &request, wmi_supply found,
                           bool for_cache) {
    const wmi_u32 kept = min(wmi_bit_count(request.group), found.reserved.count);
    const bool dense = found.is_new || (kept > 0 && wmi_starts_vacant(heap, found.reserved));
    if (request.role == WMI_HOLDS_LOCK) {
        const bool fills = for_cache && found.size_class != WMI_NO_CLASS;
        wmi_fill_cache(heap, request.cache, wmi_cache_is_open(request.word),
                       {found.reserved.page, fills ? found.reserved.count : 0}, dense,
                       fills ? kept : 0);
    }
    request.role = WMI_DONE_WITH_CACHE;
    const bool borrowed = found.size_class != request.size_class && !found.is_new && kept > 0;
    request.grant = wmi_grant_of(found.reserved.page, found.size_class,
                                 borrowed ? wmi_class_entry(heap, found.size_class) : request.entry,
                                 dense, 0, kept);
}

/* The usual refill. On failure it returns false, and a lock stays held. */
WMI_DEVICE bool wmi_refill_quickly(const wm_heap_ref &heap, wmi_request &request) {
    const wmi_wanted wanted = wmi_wanted_by(request);
    if (!wanted.for_cache && wanted.lanes < wmi_entry_slots(request.entry))
        return true; /* it is queued */
    const bool opens_cache = wanted.for_cache && !wmi_cache_is_open(request.word);
    const wmi_supply found = wmi_reserve_quickly(heap, request.entry, opens_cache, wanted);
    if (found.reserved.count > 0)
        wmi_accept(heap, request, found, wanted.for_cache);
    return found.reserved.count > 0;
}

/* After a step has found nothing: flushes the caches, and says whether to give up. */
WMI_DEVICE bool wmi_give_up(const wm_heap_ref &heap, wmi_request &request, wmi_u32 pages) {
    if (pages > heap.max_pages || request.step == WMI_LAST_STEP)
        return true;
    if (!wmi_flush_caches(heap) && request.step % WMI_STEPS_IN_ROUND == WMI_LARGER_CLASS)
        return true;
    request.step++;
    return false;
}

/* One step of a leader's search for `bytes`. It holds no lock when it returns. */
WMI_DEVICE void wmi_refill(const wm_heap_ref &heap, wmi_request &request, size_t bytes,
                           wmi_u32 alignment) {
    wmi_wanted wanted = wmi_wanted_by(request);
    const wmi_u32 pages = (wmi_u32)min((wmi_u64)((bytes ? bytes - 1 : 0) >> heap.page_shift),
                                       (wmi_u64)wmi_opaque(heap.max_pages)) +
                          1;
    const bool borrows =
        request.step % WMI_STEPS_IN_ROUND == WMI_LARGER_CLASS && request.size_class < heap.classes;
    const bool queued = request.role == WMI_IN_QUEUE;
    if (queued ? wmi_cache_reserved(request.word) > 0 ||
                     wmi_cache_taken(request.word) >= WMI_LONGEST_QUEUE
               : !borrows && !wanted.for_cache && wanted.lanes < wmi_entry_slots(request.entry))
        return;
    /* With no pages to be had, a queue behind an empty cache would fail one leader at a time, and a
     * cache that was opened would only have to be flushed again. */
    const wmi_u32 shortage = wmi_known_shortage(heap);
    if (queued && pages < shortage)
        return;
    wanted.for_cache &= pages < shortage || wmi_cache_is_open(request.word);

    const wmi_supply found =
        borrows ? wmi_reserve_larger(heap, alignment, wanted)
                : wmi_reserve_or_open(heap, request.entry, pages, shortage, wanted);
    wmi_accept(heap, request, found, wanted.for_cache);
    if (found.reserved.count == 0 && wmi_give_up(heap, request, pages))
        request.grant = wmi_grant_of(WMI_NONE, WMI_NO_CLASS, 1, true, 0, 32);
}

/* Serves the lanes that their caches could not. */
WMI_DEVICE void wmi_serve_rest(const wm_heap_ref &heap, wmi_u32 warp, wmi_request &request,
                               size_t bytes, wmi_u32 alignment) {
    const bool failed = wmi_leads(request) && !wmi_refill_quickly(heap, request);
    wmi_hand_out(warp, request);
    if (request.unserved && !__any_sync(warp, failed))
        wmi_take_again<true>(heap, warp, request);
    /* Each turn serves a lane, takes a step, or sees a rival's refill end. */
    while (request.unserved) {
        if (wmi_leads(request))
            wmi_refill(heap, request, bytes, alignment);
        wmi_hand_out(warp, request);
        if (request.unserved)
            wmi_take_again<false>(heap, warp, request);
    }
}

WMI_DEVICE char *wmi_slot_address(const wm_heap_ref &heap, wmi_u32 page, wmi_u32 size_class,
                                  wmi_u32 slot) {
    WMI_ASSERT(size_class == WMI_NO_CLASS ? slot == 0 : slot < wmi_slab_slots(heap.states[page]));
    return heap.base + ((size_t)page << heap.page_shift) + slot * wmi_class_bytes(size_class);
}

/* The slow path, for the lanes `warp`, whose leaders have added to their caches. */
WMI_DEVICE char *wmi_allocate_slowly(const wm_heap_ref &heap, wmi_u32 warp, wmi_request request,
                                     size_t bytes, wmi_u32 alignment) {
    request.unserved = warp;
    if (wmi_leads(request))
        wmi_read_cache_word(request);
    wmi_hand_out(warp, request);
    if (request.unserved)
        wmi_serve_rest(heap, warp, request, bytes, alignment);

    const wmi_u32 page = request.grant.page, details = request.grant.details;
    const wmi_u32 size_class = details >> 24;
    const wmi_u32 slot = wmi_claim_slot(heap, warp, request.group, size_class != WMI_NO_CLASS, page,
                                        (details >> 6 & 0xfff) + wmi_rank_in(request.group),
                                        details >> 18 & 1, details >> 19 & 31);
    return page == WMI_NONE ? nullptr : wmi_slot_address(heap, page, size_class, slot);
}

/* A leader's fast path: takes a slot for each of `lanes` lanes, and claims them as a row from
 * `slot` on. Returns a bit for each rank that is still without a slot. */
WMI_DEVICE wmi_u32 wmi_take_and_claim(const wm_heap_ref &heap, wmi_request &request, wmi_u32 lanes,
                                      wmi_u32 &slot) {
    wmi_add_to_cache(heap, request, lanes);
    const wmi_u32 page = wmi_cache_page(request.word);
    const bool dense = request.word >> WMI_DENSE_SHIFT & 1;
    slot = wmi_cache_taken(request.word);
    if (slot + lanes > wmi_cache_reserved(request.word) || (!dense && lanes > 1))
        return ~0u;
    wmi_acquire(); /* released in wmi_fill_cache */
    if (!dense) {
        const wmi_u32 last_window = wmi_last_window(request.entry);
        slot =
            wmi_choose_slot(heap, page, wmi_scattered_guess(slot, last_window), last_window, true);
        if (slot == WMI_NO_SLOT_BIT)
            return ~0u;
    }
    const wmi_u32 missed = wmi_claim_row(heap, page, slot, lanes);
    wmi_acquire(); /* the slots' last contents; released in wmi_release_memory */
    request.word &=
        ~(1ull << WMI_DENSE_SHIFT); /* a lane that missed must look before it tries again */
    return missed;
}

/* The lanes of `warp` that want the same of the same heap. A group that needs several slabs splits,
 * so that they are opened side by side. */
WMI_DEVICE wmi_u32 wmi_group_for(const wm_heap_ref &heap, wmi_u32 warp, const wmi_request &request,
                                 wmi_u32 alignment) {
    /* The address of the class's entry tells heaps apart, and has its top byte to spare. */
    wmi_u32 group = __match_any_sync(warp, (wmi_u64)(heap.class_tables + request.size_class) |
                                               (wmi_u64)wmi_highest_bit(alignment) << 56);
    const wmi_u32 slot_count = wmi_entry_slots(request.entry);
    if (__any_sync(warp, wmi_bit_count(group) > slot_count))
        group &= __match_any_sync(warp, wmi_quotient(wmi_rank_in(group), slot_count));
    return group;
}

/* `bytes` is a multiple of `alignment` if that is above 16. Slots are then aligned too, up to a
 * page. Failure is the caller's to record. */
WMI_DEVICE char *wmi_allocate(const wm_heap_ref &heap, size_t bytes, wmi_u32 alignment) {
    const wmi_u32 warp = wmi_active_lanes();
    wmi_u32 slot = 0, slow; /* the lanes that missed */
    wmi_request request = {};
    request.size_class = wmi_class_of(heap, bytes);
    request.entry = wmi_class_entry(heap, request.size_class);
    bool missed;
    if (wmi_worth_grouping(warp, request.size_class, 33)) {
        request.group = wmi_group_for(heap, warp, request, alignment);
        const wmi_u32 leader = wmi_highest_bit(request.group), rank = wmi_rank_in(request.group);
        wmi_u32 ranks = 0;
        if (wmi_lane() == leader)
            ranks = wmi_take_and_claim(heap, request, rank + 1, slot);
        __syncwarp(warp); /* extends the leader's acquire to its group */
        request.word = __shfl_sync(warp, request.word, (int)leader);
        missed = __shfl_sync(warp, ranks, (int)leader) >> rank & 1;
        slot = __shfl_sync(warp, slot, (int)leader) + rank;
        slow = __ballot_sync(warp, missed);
        request.group &= slow;
    } else {
        request.group = 1u << wmi_lane();
        missed = wmi_take_and_claim(heap, request, 1, slot) & 1;
        slow = __ballot_sync(warp, missed);
    }
    char *memory = nullptr;
    if (!missed)
        memory = wmi_slot_address(heap, wmi_cache_page(request.word), request.size_class, slot);
    if (slow) {
        if (missed)
            memory = wmi_allocate_slowly(heap, slow, request, bytes, alignment);
        __syncwarp(warp); /* even after a loop, the lanes that came together leave together */
    }
    return memory;
}

#endif
