/* What a group's leader does for its group: adds to a cache, waits for its refill, or
 * refills it. */
#ifndef WORKMEM_DETAIL_HEAP_REFILL_CUH
#define WORKMEM_DETAIL_HEAP_REFILL_CUH

#include "../common/back_off.cuh"
#include "grow.cuh"
#include "reserve.cuh"

/* What a leader tries, in order, flushing the caches after each failure. If at the end caches were
 * still open, or pages have been freed, it starts again, for three rounds in all. In a heap with no
 * size, the first round is only a guess at a free place: searches and flushes are in vain if it is
 * about to grow. */
enum {
    WMI_OWN_CLASS,
    WMI_OWN_CLASS_AGAIN,
    WMI_LARGER_CLASS,
    WMI_STEPS_IN_ROUND,
    WMI_LAST_STEP = 3 * WMI_STEPS_IN_ROUND - 1
};

enum {
    WMI_QUICK_POLLS = 12, /* about 5 µs, or a refill */
    WMI_FEW_GROUPS = 32,  /* to a slab */
    /* Requests that leave a queue make way for more adds. Past this length none leaves, so that the
     * cache's 25-bit count cannot wrap. */
    WMI_LONGEST_QUEUE = 1 << 22
};

/* A lane's state, kept small because it is live all through the slow path.
 *
 * `word` has a cache's format, and serves the group's lanes whose rank is below reserved - taken.
 * It is what the leader's add found, or a grant of what the leader has reserved itself. For an
 * unserved leader, a cache's word with taken == reserved means that it holds the lock, and a larger
 * `taken` that it is queued; a grant means neither. */
struct wmi_request {
    wmi_u32 group;
    wmi_u64 word;
    wmi_u32 entry;
    wmi_u32 cache : 20, size_class : 8, step : 4;
    bool unserved;
};

enum wmi_grant { WMI_OWN_SLOTS, WMI_BORROWED, WMI_WHOLE_RUN, WMI_NO_GRANT };

/* A grant is a word that has slots but is not open, which no cache's can be. It is for at most 32
 * lanes, and its kind is the number of 64s in both of its counts. */
WMI_DEVICE wmi_u64 wmi_grant_word(wmi_grant kind, wmi_u32 page, bool dense, wmi_u32 count) {
    const wmi_u32 first = (kind + 1) * 64;
    return wmi_cache_word(page, dense, first + count, first) & ~(1ull << WMI_OPEN_SHIFT);
}

WMI_DEVICE bool wmi_is_grant(wmi_u64 word) {
    return !wmi_cache_is_open(word) && wmi_cache_reserved(word) > 0;
}

/* Of a word that has served a lane. */
WMI_DEVICE wmi_u32 wmi_grant_kind(wmi_u64 word) {
    return wmi_cache_is_open(word) ? (wmi_u32)WMI_OWN_SLOTS : wmi_cache_taken(word) / 64 - 1;
}

WMI_DEVICE wmi_u64 wmi_empty_grant(void) {
    return wmi_grant_word(WMI_OWN_SLOTS, 0, false, 0);
}

WMI_DEVICE bool wmi_is_queued(const wmi_request &request) {
    return wmi_cache_is_locked(request.word);
}

WMI_DEVICE bool wmi_holds_lock(const wmi_request &request) {
    return !wmi_is_queued(request) && !wmi_is_grant(request.word);
}

WMI_DEVICE bool wmi_borrows(const wm_heap_ref &heap, const wmi_request &request) {
    return request.step % WMI_STEPS_IN_ROUND == WMI_LARGER_CLASS &&
           request.size_class < heap.classes;
}

/* A group that fills a slab by itself has no use for a cache. */
WMI_DEVICE void wmi_add_to_cache(const wm_heap_ref &heap, wmi_request &request, wmi_u32 lanes,
                                 wmi_u32 shard) {
    request.word = wmi_empty_grant();
    if (lanes >= wmi_entry_slots(request.entry))
        return;
    const wmi_u32 cache = wmi_choose_cache(heap, request.size_class, request.entry, shard);
    request.cache = cache;
    request.word = atomicAdd(heap.caches + cache, (wmi_u64)lanes << WMI_TAKEN_SHIFT);
}

/* Waits for the refill that a leader is queued behind. If `quick` it may give up, and stay queued.
 * The wait ends because the lock's holder is at work on the refill, and its store shows even if the
 * cache is locked again at once: by its page, or as the queue starts afresh. */
template <bool quick>
WMI_DEVICE void wmi_wait_for_refill(const wm_heap_ref &heap, wmi_request &request) {
    wmi_spread_if_queued(heap, request.size_class, request.entry, request.word,
                         wmi_bit_count(request.group));
    const auto refilled = [&](wmi_u32) {
        const wmi_u64 now = wmi_load(heap.caches + request.cache);
        return (wmi_u32)now != (wmi_u32)request.word || now <= request.word ||
               !wmi_cache_is_locked(now);
    };
    if (quick && !wmi_unrolled<WMI_QUICK_POLLS>(refilled))
        return;
    for (wmi_u32 sleep = 400; !quick && !refilled(0);)
        wmi_back_off(sleep);
    request.word = wmi_empty_grant();
    request.entry = wmi_class_entry(heap, request.size_class);
}

/* Whether a queued leader looks for slots itself before it waits. It does where a refill serves few
 * like it: the queue would move slowly, and such a class has slabs enough to go round. */
WMI_DEVICE bool wmi_may_leave_queue(const wmi_request &request) {
    return wmi_cache_taken(request.word) < WMI_LONGEST_QUEUE &&
           wmi_entry_slots(request.entry) <= WMI_FEW_GROUPS * wmi_bit_count(request.group);
}

WMI_DEVICE wmi_wanted wmi_wanted_by(const wmi_request &request) {
    const bool holds_lock = wmi_holds_lock(request);
    return {request.size_class,
            wmi_bit_count(request.group),
            holds_lock,
            wmi_cache_is_open(request.word),
            holds_lock,
            false,
            wmi_is_queued(request),
            0};
}

/* Grants a leader's group what it has found, and unlocks its cache: with the rest
 * if `for_cache`. */
WMI_DEVICE void wmi_accept(const wm_heap_ref &heap, wmi_request &request, wmi_supply found,
                           wmi_wanted wanted) {
    const wmi_u32 page = found.reserved.page;
    const wmi_u32 kept = min((wmi_u32)wanted.lanes, found.reserved.count);
    WMI_ASSERT(wanted.for_cache || kept == found.reserved.count);
    const bool dense =
        found.source != WMI_OLD_SLAB || (kept > 0 && wmi_starts_vacant(heap, found.reserved));
    if (wanted.holds_lock) {
        const bool fills = wanted.for_cache && found.source != WMI_NEW_RUN;
        wmi_fill_cache(heap, request.cache, wanted.cache_is_open,
                       {page, fills ? found.reserved.count : 0}, dense, fills ? kept : 0);
    }
    const wmi_grant kind = found.source == WMI_NEW_RUN  ? WMI_WHOLE_RUN
                           : wmi_borrows(heap, request) ? WMI_BORROWED
                                                        : WMI_OWN_SLOTS;
    request.word = wmi_grant_word(kind, kept > 0 ? page : 0, dense, kept);
    if (found.one_new_page) /* only now, so as not to hold the lock meanwhile */
        wmi_count_taken(heap, wmi_mapped_pages(heap), wmi_usage_of(&heap, page, 1));
}

/* The usual refill. On failure it returns false, and a lock stays held. A queued leader that finds
 * nothing stays queued, which is no failure. */
WMI_DEVICE bool wmi_refill_quickly(const wm_heap_ref &heap, wmi_request &request) {
    if (wmi_is_queued(request) && !wmi_may_leave_queue(request))
        return true;
    const wmi_wanted wanted = wmi_packed(wmi_wanted_by(request));
    const wmi_supply found = wmi_reserve_quickly(heap, request.entry, wanted);
    if (found.reserved.count > 0)
        wmi_accept(heap, request, found, wanted);
    return found.reserved.count > 0 || wanted.queued;
}

/* After a step has found nothing: flushes the caches, and says whether to give up. */
WMI_DEVICE bool wmi_give_up(const wm_heap_ref &heap, wmi_request &request, wmi_u32 pages) {
    if (pages > heap.max_pages || request.step == WMI_LAST_STEP)
        return true;
    if (!wmi_flush_caches(heap) && request.step % WMI_STEPS_IN_ROUND == WMI_LARGER_CLASS &&
        pages >= wmi_known_shortage(heap))
        return true;
    request.step++;
    return false;
}

/* The pages that hold `bytes`, or one more than the heap can have. */
WMI_DEVICE wmi_u32 wmi_pages_for(const wm_heap_ref &heap, size_t bytes) {
    const wmi_u64 last = (bytes ? bytes - 1 : 0) >> wmi_opaque(heap.page_shift);
    return (wmi_u32)min(last, (wmi_u64)heap.max_pages) + 1;
}

/* A heap with no size grows under pressure, and rather than lend a larger slot. Each time that it
 * has grown the request starts again, so that ends when the heap no longer can. */
WMI_DEVICE void wmi_grow_if_short(const wm_heap_ref &heap, wmi_request &request, wmi_u32 pages) {
    const bool last_resort = request.step % WMI_STEPS_IN_ROUND == WMI_LARGER_CLASS;
    if ((request.step > 0 || (!wmi_is_queued(request) && wmi_pressure(heap))) &&
        wmi_grow(heap, last_resort ? pages : 0, request.step > 0))
        request.step = 0;
}

/* One step of a leader's search for what `pages` pages would hold. It holds no lock when it
 * returns. */
WMI_DEVICE void wmi_refill(const wm_heap_ref &heap, wmi_request &request, wmi_u32 pages,
                           wmi_u32 alignment) {
    if (heap.automatic)
        wmi_grow_if_short(heap, request, pages);
    wmi_wanted wanted = wmi_wanted_by(request);
    wanted.only_guesses = heap.automatic && request.step == 0;
    const bool borrows = wmi_borrows(heap, request);
    const bool leaves = wanted.queued && wmi_may_leave_queue(request);
    const bool behind_empty =
        wmi_cache_reserved(request.word) == 0 && wmi_cache_taken(request.word) < WMI_LONGEST_QUEUE;
    if (wanted.queued
            ? !leaves && !behind_empty
            : !borrows && !wanted.for_cache && wanted.lanes < wmi_entry_slots(request.entry))
        return;
    /* With no pages to be had, a queue behind an empty cache would fail one leader at a time, and a
     * cache that was opened would only have to be flushed again. */
    const wmi_u32 shortage = wmi_known_shortage(heap);
    wanted.queued &= pages < shortage || !behind_empty;
    if (wanted.queued && !leaves)
        return;
    wanted.for_cache &= pages < shortage || wanted.cache_is_open;
    wanted = wmi_packed(wanted);

    const wmi_supply found =
        borrows ? wmi_reserve_larger(heap, alignment, wanted)
                : wmi_reserve_or_open(heap, request.entry, pages, shortage, wanted);
    if (found.reserved.count == 0 && wmi_packed(wanted).queued)
        return;
    wmi_accept(heap, request, found, wmi_packed(wanted));
    if (found.reserved.count == 0 && heap.automatic && request.step == 0)
        request.step = WMI_STEPS_IN_ROUND;
    else if (found.reserved.count == 0 && wmi_give_up(heap, request, pages))
        request.word = wmi_grant_word(WMI_NO_GRANT, 0, true, 32);
}

#endif
