/* Allocation, a warp at a time. The lanes that want one class form a team. Its first lane reserves
 * slots for all, and then the team claims their bits together. Every vote uses the mask of lanes
 * that entered together, and no lock is held across one. */
#ifndef WORKMEM_DETAIL_HEAP_MALLOC_CUH
#define WORKMEM_DETAIL_HEAP_MALLOC_CUH

#include "cache.cuh"
#include "claim.cuh"

/* What a team's first lane tries, in order, flushing the caches after each failure. If caches were
 * still open at the end, it starts again, for a few rounds. */
enum {
    WMI_OWN_CLASS,
    WMI_OWN_CLASS_AGAIN,
    WMI_LARGER_CLASS,
    WMI_WHOLE_PAGES,
    WMI_STEPS_IN_ROUND,
    WMI_LAST_STEP = 3 * WMI_STEPS_IN_ROUND - 1
};

/* It is packed, as it lives long. */
struct wmi_request {
    wmi_u32 size_class : 8; /* heap.classes for a size above them all */
    wmi_u32 waiting : 1;    /* it has drawn from a locked cache, and only reads it now */
    wmi_u32 step : 7, slots : 16;
    wmi_u32 pages;
};

/* For a team's first `count` lanes: slots at or after `slot`, a run (no class), or nothing (no
 * page). A count of zero means "ask again". It is packed, as it is shuffled and lives long. */
struct wmi_grant {
    wmi_u32 page;
    wmi_u32 details; /* class:8 | slot:12 | count:12 */
};

enum { WMI_NO_CLASS = 255 };

WMI_DEVICE wmi_grant wmi_grant_of(wmi_u32 page, wmi_u32 size_class, wmi_u32 slot, wmi_u32 count) {
    return {page, size_class << 24 | slot << 12 | count};
}

WMI_DEVICE wmi_u32 wmi_granted(wmi_grant grant) {
    return grant.details & 0xfff;
}

WMI_DEVICE wmi_u32 wmi_step(wmi_request request) {
    return request.step % WMI_STEPS_IN_ROUND;
}

WMI_DEVICE wmi_request wmi_request_for(const wm_heap_ref &heap, size_t bytes) {
    const size_t last = bytes ? bytes - 1 : 0;
    if (last >> heap.page_shift >= WMI_LARGEST_CLASS_PAGES) {
        const wmi_u64 pages = min((wmi_u64)(last >> heap.page_shift), (wmi_u64)heap.max_pages) + 1;
        return {heap.classes, false, 0, 1, (wmi_u32)pages};
    }
    const wmi_u32 granule = (wmi_u32)last / 16, doublings = wmi_highest_bit(granule | 8) - 3;
    const wmi_u32 size_class = doublings * 8 + (granule >> doublings);
    const wmi_shape shape = wmi_class_shape(size_class, heap.page_shift);
    return {size_class, false, 0, shape.slot_count, shape.pages};
}

/* Where a team that drew from the cache `word` should look first. Unless the slab is dense, tickets
 * spread evenly over it as its holes are likely to, and a team starts on a multiple of its size, to
 * leave no slivers. */
WMI_DEVICE wmi_u32 wmi_likely_slot(wmi_u64 word, wmi_u32 slots, wmi_u32 lanes) {
    const wmi_u32 ticket = wmi_cache_drawn(word);
    if (word >> WMI_DENSE_SHIFT & 1)
        return ticket;
    return min(wmi_quotient(ticket * slots, wmi_cache_tickets(word)), slots - 1) &
           ~0u << wmi_highest_bit(lanes);
}

/* A new slab with every slot reserved, or a run, which sets `size_class` to none. */
WMI_DEVICE wmi_reservation wmi_reserve_new(const wm_heap_ref &heap, wmi_request request,
                                           wmi_u32 &size_class) {
    if (request.slots > 1 && wmi_step(request) == WMI_WHOLE_PAGES) {
        request.pages = ((wmi_class_bytes(request.size_class) - 1) >> heap.page_shift) + 1;
        request.slots = 1;
    }
    const wmi_u32 page = wmi_take_pages(heap, request.pages);
    if (page == WMI_NONE)
        return {WMI_NONE, 0};
    if (request.slots > 1) {
        wmi_open_slab(heap, page, request.size_class, request.slots, request.pages);
    } else {
        wmi_open_run(heap, page, request.pages);
        size_class = WMI_NO_CLASS;
    }
    return {page, request.slots};
}

/* One step of the search beyond the caches, for up to `most` slots. Sets the class found. */
WMI_DEVICE wmi_reservation wmi_seek(const wm_heap_ref &heap, wmi_request request, wmi_u32 most,
                                    wmi_u32 alignment, wmi_u32 &size_class) {
    const wmi_u32 step = wmi_step(request);
    wmi_reservation found = {WMI_NONE, 0};
    size_class = request.size_class;
    /* One that is still waiting has left the queue because there are no pages. */
    if (step != WMI_LARGER_CLASS && !request.waiting) {
        /* Long slabs are too few for a quick look at the hints to find, and too costly to miss. */
        if (request.slots > 1 && step != WMI_WHOLE_PAGES)
            found = request.pages > 1 ? wmi_reserve_holes(heap, size_class, request.slots, true)
                                      : wmi_reserve_ripe(heap, request.size_class, size_class);
        if (found.count == 0)
            found = wmi_reserve_new(heap, request, size_class);
        if (found.count > 0)
            return found;
    }
    WMI_NO_UNROLL
    for (; size_class < heap.classes; size_class++) {
        if ((wmi_class_bytes(size_class) & (alignment - 1)) == 0)
            found = wmi_reserve_holes(heap, size_class, most, false);
        if (found.count > 0 || step != WMI_LARGER_CLASS)
            break;
    }
    return found;
}

/* After a step has found nothing: flushes the caches, and says whether to give up. */
WMI_DEVICE bool wmi_give_up(const wm_heap_ref &heap, wmi_request &request) {
    if (request.pages > heap.max_pages || request.step == WMI_LAST_STEP)
        return true;
    if (!wmi_flush_caches(heap) && wmi_step(request) == WMI_WHOLE_PAGES)
        return true;
    request.waiting = false;
    request.step++;
    if (request.size_class == heap.classes) /* whole pages are all that it can try */
        request.step |= WMI_WHOLE_PAGES;
    return false;
}

/* One attempt by a team's first lane, for `lanes` lanes. It holds no lock when it returns. */
WMI_DEVICE wmi_grant wmi_reserve(const wm_heap_ref &heap, wmi_request &request, wmi_u32 lanes,
                                 wmi_u32 alignment) {
    request.pages = wmi_opaque(request.pages);
    wmi_grant grant = {WMI_NONE, 0};
    wmi_u32 locked = WMI_NONE; /* the cache that this lane must stock:31 | whether it is open:1 */

    if (lanes < request.slots && wmi_step(request) < WMI_LARGER_CLASS) {
        const wmi_u32 cache =
            wmi_choose_cache(heap, request.size_class, request.slots, request.pages, lanes);
        wmi_u64 word = request.waiting ? wmi_load(heap.caches + cache) : 0;
        if (!wmi_cache_is_locked(word))
            word = atomicAdd(heap.caches + cache, (wmi_u64)lanes << WMI_DRAWN_SHIFT);
        const wmi_u32 drawn = wmi_cache_drawn(word), tickets = wmi_cache_tickets(word);
        request.waiting = drawn > tickets;
        if (drawn < tickets)
            grant = wmi_grant_of(wmi_cache_page(word), request.size_class,
                                 wmi_likely_slot(word, request.slots, lanes),
                                 min(lanes, tickets - drawn));
        if (drawn + lanes <= tickets)
            return grant;
        /* Wait for a refill, unless it is likely to fail as the last one did. Those who leave make
         * way for more adds, so past a bound all wait, and `drawn` cannot wrap. */
        if (drawn <= tickets)
            locked = cache * 2 + wmi_cache_is_open(word);
        else if (tickets > 0 || drawn >> 22 || !wmi_known_short_of(heap, request.pages))
            return grant;
    }

    wmi_u32 size_class;
    const wmi_reservation found =
        wmi_seek(heap, request, locked == WMI_NONE ? lanes : request.slots, alignment, size_class);
    const bool stray = found.count > 0 && size_class != request.size_class &&
                       wmi_step(request) < WMI_LARGER_CLASS && request.slots > 1;
    const wmi_u32 count = stray ? 0 : found.count;
    const wmi_u32 kept = wmi_granted(grant) > 0 ? 0 : min(lanes, count);
    if (locked != WMI_NONE)
        wmi_stock_cache(heap, locked / 2, locked % 2, {found.page, count}, kept);

    if (kept > 0)
        grant = wmi_grant_of(found.page, size_class, 0, kept);
    else if (stray)
        wmi_unreserve(heap, found);
    else if (wmi_granted(grant) == 0 && wmi_give_up(heap, request))
        grant = wmi_grant_of(WMI_NONE, WMI_NO_CLASS, 0, 32);
    return grant;
}

/* `bytes` is a multiple of `alignment` if that is above 16. Slots are then aligned too, up to a
 * page. Failure is the caller's to record. */
WMI_DEVICE char *wmi_allocate(const wm_heap_ref &heap, size_t bytes, wmi_u32 alignment) {
    const wmi_u32 warp = wmi_active_lanes();
    wmi_request request = wmi_request_for(heap, bytes);
    wmi_u32 team = __match_any_sync(warp, alignment << 8 | request.size_class);
    /* A team that needs several slabs splits, so that they are opened side by side. */
    if (__any_sync(warp, wmi_bit_count(team) > request.slots))
        team &= __match_any_sync(warp, wmi_quotient(wmi_rank_in(team), request.slots));

    wmi_grant grant = {WMI_NONE, 0};
    /* Each turn serves a lane, or takes a step, or waits for a lock whose holder is at work. */
    for (wmi_u32 needy = warp; needy;) {
        if (wmi_rank_in(team) == 0 && needy >> wmi_lane() & 1)
            grant = wmi_reserve(heap, request, wmi_bit_count(team), alignment);
        const int leader = (int)wmi_lowest_bit(team);
        grant.page = __shfl_sync(warp, grant.page, leader);
        grant.details = __shfl_sync(warp, grant.details, leader);
        const wmi_u32 before = needy;
        needy = __ballot_sync(warp, wmi_rank_in(team) >= wmi_granted(grant));
        /* Parts of a split warp that spin can starve a part that holds the lock. */
        if (needy == before)
            __nanosleep(700);
        /* The lanes that were served are now a team of their own, and so are the rest. */
        team &= needy >> wmi_lane() & 1 ? needy : ~needy;
    }

    const wmi_u32 size_class = grant.details >> 24;
    const bool in_slab = size_class != WMI_NO_CLASS;
    if (in_slab && size_class != request.size_class)
        request.slots = wmi_class_shape(size_class, heap.page_shift).slot_count;
    const wmi_u32 slot = wmi_claim_slots(heap, warp, in_slab ? team : 0, grant.page,
                                         grant.details >> 12 & 0xfff, request.slots);
    if (grant.page == WMI_NONE)
        return nullptr;
    return heap.base + ((size_t)grant.page << heap.page_shift) +
           (in_slab ? slot * wmi_class_bytes(size_class) : 0);
}

#endif
