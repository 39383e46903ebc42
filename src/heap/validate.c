/* Tests the invariants that head detail/heap/metadata.h. */
#include "common/error.h"
#include "snapshot.h"

#define REQUIRE(holds, format, ...)                                                                \
    do {                                                                                           \
        if (!(holds))                                                                              \
            return wmi_fail(WM_ERROR_CORRUPT, "wm_heap_validate: " format, __VA_ARGS__);           \
    } while (0)

static bool is_taken(const wm_heap_ref *metadata, wmi_u32 page) {
    return (metadata->pool[(size_t)page / 32 * WMI_SECTOR_WORDS] >> page % 32 & 1) != 0;
}

/* A search reaches a member only if its bit is set on every level. */
static bool tree_has(const wmi_u32 *tree, wmi_u32 bits, wmi_u32 member, wmi_u32 levels_to) {
    for (wmi_u32 shift = 0; shift < levels_to; shift += 5)
        if (!(tree[wmi_tree_node(bits, shift, member)] >> (member >> shift) % 32 & 1))
            return false;
    return true;
}

static wm_status check_slab(const wmi_snapshot *snapshot, wmi_u32 page, wmi_extent slab) {
    const wm_heap_ref *metadata = &snapshot->metadata;
    const wmi_u32 *words = wmi_slot_words(metadata, page);
    const wmi_u32 holes = metadata->pages[page].state & WMI_HOLES_MASK;
    wmi_u32 set = 0;
    for (wmi_u32 word = 0; word * 32 < slab.slots; word++)
        set += (wmi_u32)__builtin_popcount(words[word]);
    REQUIRE(slab.slots > 1, "page %u is a slab of a class that has only runs", page);
    REQUIRE(slab.slots % 32 == 0 || words[slab.slots / 32] >> slab.slots % 32 == 0,
            "the slab at page %u has a bit set past its %u slots", page, slab.slots);
    REQUIRE(set == slab.in_use,
            "the slab at page %u has %u slots, but %u bits set, %u holes and %u tickets", page,
            slab.slots, set, holes, snapshot->tickets[page]);
    REQUIRE(holes < slab.slots, "the slab at page %u is all holes, and was not closed", page);
    const wmi_u32 *tree =
        metadata->hole_trees + (size_t)slab.size_class * wmi_tree_words(metadata->page_bits);
    REQUIRE(holes == 0 || tree_has(tree, metadata->page_bits, page, metadata->page_bits),
            "the slab at page %u has %u holes that no search would find", page, holes);
    return WM_OK;
}

static wm_status check_extent(const wmi_snapshot *snapshot, wmi_u32 first, wmi_extent extent) {
    const wm_heap_ref *metadata = &snapshot->metadata;
    for (wmi_u32 back = 0; back < extent.pages; back++) {
        const wmi_u32 page = first + back;
        wmi_u32 state = metadata->pages[page].state, expected = 0;
        if (extent.kind == WMI_RUN && back == 0)
            expected = (wmi_u32)WMI_RUN_TAG << WMI_TAG_SHIFT;
        if (extent.kind == WMI_SLAB)
            expected = (extent.size_class + 1) << WMI_TAG_SHIFT | back << WMI_BACK_SHIFT;
        const bool heads_slab = extent.kind == WMI_SLAB && back == 0;
        REQUIRE((heads_slab ? state & ~(wmi_u32)WMI_HOLES_MASK : state) == expected,
                "page %u has the state %#x, where its place calls for %#x", page, state, expected);
        REQUIRE(is_taken(metadata, page) == (extent.kind != WMI_FREE_PAGE), "page %u is %s", page,
                is_taken(metadata, page) ? "taken, but in no slab or run"
                                         : "in use, but in the pool");
        REQUIRE(heads_slab || snapshot->tickets[page] == 0,
                "a cache has tickets for page %u, where no slab starts", page);
    }
    return extent.kind == WMI_SLAB ? check_slab(snapshot, first, extent) : WM_OK;
}

static wm_status check_caches(const wmi_snapshot *snapshot) {
    const wm_heap_ref *metadata = &snapshot->metadata;
    const wmi_u32 bits = metadata->column_bits + 7;
    wmi_u32 open = 0;
    for (wmi_u32 cache = 0; cache < wmi_cache_count(metadata); cache++) {
        const wmi_u64 word = metadata->caches[cache];
        const wmi_u32 page = wmi_cache_page(word);
        const bool is_open = wmi_cache_is_open(word);
        open += is_open;
        REQUIRE(!wmi_cache_is_locked(word), "cache %u was left locked", cache);
        REQUIRE(tree_has(metadata->cache_tree, bits, cache, is_open ? bits : 1) == is_open,
                "cache %u and the tree of open caches disagree", cache);
        if (wmi_tickets_left(word) == 0)
            continue;
        REQUIRE(is_open, "cache %u has tickets, but is not open", cache);
        REQUIRE(page < snapshot->pages &&
                    metadata->pages[page].state >> WMI_TAG_SHIFT == cache % metadata->classes + 1,
                "cache %u has tickets for page %u, which is not of its class", cache, page);
    }
    REQUIRE(open == metadata->search->open_caches.word, "%u caches are open, but %u are counted",
            open, metadata->search->open_caches.word);
    return WM_OK;
}

static wm_status check_search(const wmi_snapshot *snapshot) {
    const wmi_search *search = snapshot->metadata.search;
    wmi_u32 gains = 0;
    for (size_t i = 0; i < WMI_GAIN_COUNTERS; i++)
        gains += search->gains[i].word;
    const wmi_u32 short_of = search->shortage >> 32 == gains ? (wmi_u32)search->shortage : 0;
    REQUIRE(!(search->lock.word & 1), "the search was left locked (%#x)", search->lock.word);
    for (wmi_u32 page = 0, in_a_row = 0; short_of > 0 && page < snapshot->pages; page++) {
        in_a_row = is_taken(&snapshot->metadata, page) ? 0 : in_a_row + 1;
        REQUIRE(in_a_row < short_of, "%u pages would be refused, but are free up to page %u",
                short_of, page);
    }
    return WM_OK;
}

static wm_status check_all(wmi_heap_call call, const wmi_snapshot *snapshot, void *unused) {
    (void)call, (void)unused;
    REQUIRE(snapshot->metadata.record->pages == snapshot->pages,
            "kernels see %u pages, but %u are mapped", snapshot->metadata.record->pages,
            snapshot->pages);
    wmi_extent extent;
    wmi_u32 long_pages = 0;
    for (wmi_u32 page = 0; page < snapshot->pages; page += extent.pages) {
        extent = wmi_extent_at(snapshot, page);
        WMI_TRY(check_extent(snapshot, page, extent));
        long_pages += wmi_long_pages(extent.pages);
    }
    REQUIRE(long_pages == snapshot->metadata.search->long_pages.word,
            "%u pages are in long slabs and runs, but %u are counted", long_pages,
            snapshot->metadata.search->long_pages.word);
    for (wmi_u32 page = snapshot->pages; page < snapshot->metadata.max_pages; page++)
        REQUIRE(!is_taken(&snapshot->metadata, page) && snapshot->metadata.pages[page].state == 0,
                "page %u is in use, but not mapped", page);
    WMI_TRY(check_caches(snapshot));
    return check_search(snapshot);
}

static wm_status validate(wmi_heap_call call, void *unused) {
    return wmi_with_snapshot(call, WMI_ALL_METADATA, check_all, unused);
}

wm_status wm_heap_validate(wm_heap *heap, cudaStream_t stream) {
    return wmi_heap_run((wmi_heap_call){"wm_heap_validate", heap, stream}, validate, NULL);
}
