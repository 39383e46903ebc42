/* The life cycle of pages (take, fill, drain, return, change class), under every order of the
 * atomics of two or three threads. They run the real wm_malloc and wm_free on a heap that has only
 * a few free pages, with slabs of two or four slots. */
#include "../support/explored.h"
#include "../support/test.h"

#include <workmem/heap.h>

#include <ctype.h>
#include <initializer_list>
#include <stdio.h>
#include <utility>

namespace explored {
#include <workmem/heap.cuh>
}

enum { PAGE = 64 << 10, PAGES = 96, QUARTER = PAGE / 4 };

enum outlook { HAS_ROOM, MAY_RUN_OUT };

/* A script is a row of calls. A letter allocates, a digit frees that allocation of `before`, '-'
 * frees the thread's last allocation, and '+' stretches allocation 0 to three pages if it can.
 *
 *      q  a quarter of a page: four slots a slab         p  a page
 *      h  half a page: two slots                         r  a run of two pages
 *      m  a page and a half: two slots in three pages    !  no allocation: flush the caches
 *      s  a page and a quarter: two slots in three pages, where its usual five are not to be had */
struct story {
    const char *name;
    unsigned free_pages;
    outlook room;
    const char *before; /* by one thread alone */
    const char *threads[SIM_MODEL_THREADS];
    bool caches_spread = false; /* from one a class; otherwise each SM has its own from the start */
};

struct allocation {
    char *memory;
    size_t bytes;
};

struct outcome {
    unsigned live, refused, overlaps;
};

static struct {
    story told;
    wm_heap *heap;
    wm_heap_ref ref;
    allocation earlier[10];
    unsigned owned[PAGES * 4]; /* each quarter of a page; this and the next change by atomics */
    outcome outcomes[SIM_MODEL_THREADS];
    /* Each thread's own usage and peak, which would otherwise order every change of pages. */
    wmi_usage usages[SIM_MODEL_THREADS];
    wmi_u32 peaks[SIM_MODEL_THREADS];
    wmi_u32 usage_at_start; /* of runs, as the threads see it */
} model;

static void *own_copy(const void *word) {
    const unsigned me = sim_model_thread();
    const wmi_usage *usage = &model.ref.counters->usage;
    return word == &usage->in_runs                 ? &model.usages[me].in_runs
           : word == &usage->single                ? &model.usages[me].single
           : word == &model.ref.record->peak_pages ? &model.peaks[me]
                                                   : (void *)word;
}

/* The validator sees the usage that the threads have counted between them. */
static wm_status validate(void) {
    wmi_usage *usage = &model.ref.counters->usage;
    const wmi_usage before = *usage;
    for (const wmi_usage &counted : model.usages) {
        usage->in_runs += counted.in_runs - model.usage_at_start;
        usage->single += counted.single;
    }
    const wm_status status = wm_heap_validate(model.heap, 0);
    *usage = before;
    return status;
}

static size_t bytes_for(char letter) {
    static const char letters[] = "qhmspr";
    static const size_t quarters[] = {1, 2, 6, 5, 4, 8};
    return quarters[strchr(letters, letter) - letters] * QUARTER;
}

static void set_owned(allocation taken, unsigned owned) {
    outcome &mine = model.outcomes[sim_model_thread()];
    unsigned *marks = model.owned + (taken.memory - model.ref.base) / QUARTER;
    explored::atomicAdd(&mine.live, owned ? 1 : ~0u);
    for (size_t i = 0; i < taken.bytes / QUARTER; i++)
        if (explored::atomicExch(marks + i, owned) == owned)
            explored::atomicAdd(&mine.overlaps, 1);
}

static void play(const char *script, allocation *taken) {
    for (unsigned count = 0; *script; script++) {
        if (*script == '!') {
            explored::wmi_flush_caches(model.ref);
        } else if (*script == '+') {
            const allocation old = model.earlier[0];
            set_owned(old, 0);
            char *longer = (char *)explored::wm_realloc(model.ref, old.memory, bytes_for('p') * 3);
            set_owned(longer ? allocation{longer, bytes_for('p') * 3} : old, 1);
        } else if (*script == '-' || isdigit(*script)) {
            const allocation freed =
                *script == '-' ? taken[count - 1] : model.earlier[*script - '0'];
            if (freed.memory)
                set_owned(freed, 0);
            explored::wm_free(model.ref, freed.memory);
        } else {
            const size_t bytes = bytes_for(*script);
            taken[count] = {(char *)explored::wm_malloc(model.ref, bytes), bytes};
            if (taken[count++].memory)
                set_owned(taken[count - 1], 1);
            else
                explored::atomicAdd(&model.outcomes[sim_model_thread()].refused, 1);
        }
    }
}

static void run_thread(void) {
    allocation taken[4] = {};
    play(model.told.threads[sim_model_thread()], taken);
}

static const char *judge(void) {
    wm_heap_stats stats = WM_HEAP_STATS_INIT;
    if (validate() != WM_OK || wm_heap_get_stats(model.heap, &stats, 0) != WM_OK)
        return wm_last_error();
    unsigned live = 1; /* the run that holds the other pages */
    for (const outcome &each : model.outcomes) {
        live += each.live;
        if (each.overlaps)
            return "two live allocations overlapped";
        if (each.refused && model.told.room == HAS_ROOM)
            return "a request was refused although there was room";
    }
    for (const wmi_u64 misuses : model.ref.record->misuses)
        if (misuses)
            return "a sound free was reported";
    return stats.allocations == live ? NULL : "the metadata has lost count of the allocations";
}

/* The heap is nearly full. Unless `under_pressure`, the threads are not told so. */
static sim_findings explore(story told, bool under_pressure = false) {
    model = {};
    model.told = told;
    /* So large a maximum gives pages of 64 KiB, and so the page bitmap is three words. */
    wm_heap_options options = WM_HEAP_OPTIONS_INIT;
    options.max_bytes = 256 << 20;
    assert_ok(wm_heap_create(&model.heap, (size_t)PAGES * PAGE, &options));
    model.ref = wm_heap_get_ref(model.heap);
    for (wmi_u32 i = 0; !told.caches_spread && i < WMI_REPLICAS * WMI_CLASS_TABLE_WORDS; i++)
        model.ref.class_tables[i] =
            wmi_entry_with_shard_bits(model.ref.class_tables[i], model.ref.max_shard_bits);
    void *room = explored::wm_malloc(model.ref, (size_t)told.free_pages * PAGE);
    assert_ptr_equal(room, model.ref.base);
    assert_non_null(explored::wm_malloc(model.ref, (size_t)(PAGES - told.free_pages) * PAGE));
    explored::wm_free(model.ref, room);
    play(told.before, model.earlier);
    model.outcomes[0].refused = 0;

    model.usage_at_start = under_pressure ? 2 * PAGES : 8;
    for (wmi_usage &usage : model.usages)
        usage = {model.usage_at_start, 0};
    for (wmi_u32 i = 0; i < WMI_REPLICAS; i++)
        model.ref.status[i].pressure = under_pressure ? 3 : 0;

    unsigned threads = 0;
    while (threads < SIM_MODEL_THREADS && told.threads[threads])
        threads++;
    explored::redirect = own_copy;
    const sim_findings findings = sim_explore({threads, run_thread, judge});
    explored::redirect = nullptr;
    printf("%8zu states, %4zu endings: %s\n", findings.states, findings.endings, told.name);
    assert_ok(wm_heap_destroy(model.heap));
    return findings;
}

static const story stories[] = {
    {"a page is taken and filled", 3, HAS_ROOM, "", {"hh", "hh"}},
    {"a cache runs out", 3, HAS_ROOM, "h", {"h-", "hh"}},
    {"the last slots are freed together", 1, HAS_ROOM, "qqqq0", {"1", "2", "3"}},
    {"a slab drains as its free slots are reserved", 2, HAS_ROOM, "hh0", {"1", "h-"}},
    {"a slab drains with no other page to be had", 1, MAY_RUN_OUT, "qqqq0", {"123", "q"}},
    {"the only free slot is freed and sought", 1, MAY_RUN_OUT, "qqqq", {"0", "q-"}},
    {"a page changes class behind a stale hint", 2, HAS_ROOM, "hh0", {"1qqqq-", "h"}},
    {"a page becomes a run", 2, HAS_ROOM, "hh0", {"1p-", "h-"}},
    {"a page goes round while its closer waits", 2, HAS_ROOM, "hh0", {"1", "h-h-q"}},
    {"two frees meet a reservation", 2, HAS_ROOM, "qqqq01", {"2", "3", "q"}},
    {"a cache is flushed as it is drawn from", 2, HAS_ROOM, "h0", {"!", "h"}},
    {"two flush one cache", 2, HAS_ROOM, "h", {"!", "!0"}},
    {"a slab of three pages is returned and taken", 6, MAY_RUN_OUT, "mm0", {"1r", "m-"}},
    {"the last page is freed during a search", 1, MAY_RUN_OUT, "p", {"0", "p"}},
    {"a run and single pages race", 2, MAY_RUN_OUT, "", {"r", "pp"}},
    {"a claim is undone during a search", 3, MAY_RUN_OUT, "p", {"+", "pp"}},
    {"runs race for what is freed", 4, MAY_RUN_OUT, "r", {"0r", "r-"}},
    {"a shorter slab is shared and returned", 3, MAY_RUN_OUT, "", {"s-", "s"}},
    {"a shorter slab drains as it is refilled", 3, MAY_RUN_OUT, "ss0", {"1", "s"}},
    {"two runs follow one hint", 6, MAY_RUN_OUT, "rrr0", {"r", "r"}},
    {"a queued request and a refill want one slab", 2, HAS_ROOM, "qqqq01", {"q", "q"}},
    {"a slab drains as a queued request takes a slot", 3, HAS_ROOM, "hh0", {"h", "1h"}},
    {"caches spread behind a refill", 3, HAS_ROOM, "", {"q", "q"}, true},
    {"a request queues behind a flush", 2, HAS_ROOM, "q", {"!", "q"}, true},
    {"free slots are shared out in a shortage", 1, HAS_ROOM, "qqqqq01", {"q", "q"}},
    {"a shortage ends under a queue", 2, MAY_RUN_OUT, "ppq", {"0q", "q"}},
    {"a larger class's slab drains as it lends a slot", 1, MAY_RUN_OUT, "hh0", {"1", "q-"}},
};

static void no_order_breaks_the_life_cycle(void) {
    for (const bool one_sm : {true, false})
        for (const story &told : stories) {
            explored::shares_one_sm = one_sm;
            const sim_findings findings = explore(told, !one_sm);
            if (findings.fault)
                fail_msg("%s: %s, in the order %s", told.name, findings.fault, findings.schedule);
        }
}

/* On a GPU, parts of a split warp that spin can starve the part that holds the cache's lock. */
static void a_wait_for_a_refill_sleeps(void) {
    static unsigned accesses;
    static wmi_u64 *cache;
    wm_heap *heap;
    assert_ok(wm_heap_create(&heap, 1 << 20, NULL));
    cache = wm_heap_get_ref(heap).caches;
    *cache = 1ull << WMI_TAKEN_SHIFT; /* locked, until the waiter sleeps or has spun for long */
    explored::shares_one_sm = true;
    explored::has_slept = false;
    explored::redirect = [](const void *word) {
        if (cache && (explored::has_slept || ++accesses > 1000))
            *std::exchange(cache, nullptr) = 0;
        return (void *)word;
    };
    assert_non_null(explored::wm_malloc(wm_heap_get_ref(heap), 16));
    explored::redirect = nullptr;
    assert_true(explored::has_slept);
    assert_ok(wm_heap_destroy(heap));
}

/* The cache stays locked until the request sleeps, which it need not do. */
static void a_queued_request_takes_one_slot_of_a_partial_slab(void) {
    static wmi_u64 *cache;
    wm_heap *heap;
    assert_ok(wm_heap_create(&heap, 1 << 20, NULL));
    const wm_heap_ref ref = wm_heap_get_ref(heap);
    const size_t bytes = ref.page_bytes / 4;
    explored::shares_one_sm = true;
    void *slots[4];
    for (void *&slot : slots)
        slot = explored::wm_malloc(ref, bytes);
    explored::wm_free(ref, slots[1]);
    explored::wm_free(ref, slots[2]);
    cache = ref.caches + explored::wmi_class_of(ref, bytes);
    static const wmi_u64 unlocked = *cache;
    *cache += 1ull << WMI_TAKEN_SHIFT;
    explored::has_slept = false;
    explored::redirect = [](const void *word) {
        if (cache && explored::has_slept)
            *std::exchange(cache, nullptr) = unlocked;
        return (void *)word;
    };
    void *first = explored::wm_malloc(ref, bytes), *second = explored::wm_malloc(ref, bytes);
    explored::redirect = nullptr;
    assert_false(explored::has_slept);
    assert_ptr_equal(first < second ? first : second, slots[1]);
    assert_ptr_equal(first < second ? second : first, slots[2]);
    *cache = unlocked;
    assert_ok(wm_heap_validate(heap, 0));
    assert_ok(wm_heap_destroy(heap));
}

/* With a swap that does not compare, a slab is closed under a thread that has just reserved it. */
static void a_planted_fault_is_found(void) {
    explored::swaps_compare = false;
    const sim_findings findings = explore({"planted", 2, HAS_ROOM, "hh0", {"h", "1"}});
    explored::swaps_compare = true;
    assert_non_null(findings.fault);
    assert_contains(findings.fault, "wm_heap_validate");
}

static unsigned counter;

static void add_without_an_atomic(void) {
    for (int turn = 0; turn < 3; turn++)
        explored::sim_store(&counter, explored::sim_load(&counter) + 1);
}

/* Two threads that each add 1 three times can leave any sum from 2 to 6. */
static void the_explorer_reaches_every_ending(void) {
    const auto sum_is_possible = [] { return counter >= 2 && counter <= 6 ? NULL : "no such sum"; };
    const sim_findings findings = sim_explore({2, add_without_an_atomic, sum_is_possible});
    assert_null(findings.fault);
    assert_int_equal(findings.endings, 5);
    assert_int_equal(counter, 0);
}

static void wait_for_nobody(void) {
    while (explored::sim_load(&counter) != 1)
        explored::atomicOr(&counter, 0);
}

static void the_explorer_notices_a_hang(void) {
    assert_string_equal(sim_explore({2, wait_for_nobody, NULL}).fault, "the threads do not finish");
}

TEST_MAIN(TEST_ONCE(the_explorer_reaches_every_ending), TEST_ONCE(the_explorer_notices_a_hang),
          TEST_ONCE(no_order_breaks_the_life_cycle), TEST_ONCE(a_wait_for_a_refill_sleeps),
          TEST_ONCE(a_queued_request_takes_one_slot_of_a_partial_slab),
          TEST_ONCE(a_planted_fault_is_found))
