/* Tests the invariants that head detail/heap/metadata.h. */
#include "common/error.h"
#include "snapshot.h"

#define REQUIRE(holds, format, ...)                                                                \
    do {                                                                                           \
        if (!(holds))                                                                              \
            return wmi_fail(WM_ERROR_CORRUPT, "wm_heap_validate: " format, __VA_ARGS__);           \
    } while (0)

static bool is_taken(const wm_heap_ref *metadata, wmi_u32 page) {
    return (metadata->bitmap[(size_t)page / 32 * WMI_SECTOR_WORDS] >> page % 32 & 1) != 0;
}

/* A search reaches a member's leaf only if its bit is set on every level above. */
static bool tree_reaches(const wmi_u32 *nodes, size_t stride, wmi_u32 bits, wmi_u32 member) {
    for (wmi_u32 shift = 5; shift < bits; shift += 5)
        if (!(nodes[wmi_tree_node(bits, shift, member) * stride] >> (member >> shift) % 32 & 1))
            return false;
    return true;
}

static bool is_in_slab_tree(const wm_heap_ref *metadata, wmi_u32 size_class, wmi_u32 page) {
    const size_t leaf = (size_t)page / 32 * metadata->row_leaves + size_class;
    return metadata->leaves[leaf] >> page % 32 & 1 &&
           tree_reaches(metadata->slab_trees + size_class, metadata->classes, metadata->page_bits,
                        page);
}

static wm_status check_slab(const wmi_snapshot *snapshot, wmi_u32 page, wmi_extent slab) {
    const wm_heap_ref *metadata = &snapshot->metadata;
    const wmi_u32 *words = wmi_slot_words(metadata, page);
    const wmi_u32 free_slots = wmi_slab_free(metadata->states[page]);
    REQUIRE(slab.slots > 1, "page %u is a slab of one slot, which should be a run", page);
    wmi_u32 set = 0, slot = 0;
    for (; slot + 32 <= slab.slots; slot += 32)
        set += (wmi_u32)__builtin_popcount(words[slot / 32]);
    for (; slot < slab.slots || slot % WMI_WINDOW_SLOTS; slot++) {
        const wmi_u32 bit = words[slot / 32] >> slot % 32 & 1;
        REQUIRE(bit || slot < slab.slots, "the slab at page %u has a bit clear past its %u slots",
                page, slab.slots);
        set += slot < slab.slots ? bit : 0;
    }
    REQUIRE(set == slab.in_use,
            "the slab at page %u has %u slots, but %u bits set, %u free and %u reserved", page,
            slab.slots, set, free_slots, snapshot->reserved[page]);
    REQUIRE(free_slots < slab.slots, "the slab at page %u is all free, and was not closed", page);
    REQUIRE(free_slots == 0 || is_in_slab_tree(metadata, slab.size_class, page),
            "the slab at page %u has %u free slots that no search would find", page, free_slots);
    return WM_OK;
}

static wm_status check_extent(const wmi_snapshot *snapshot, wmi_u32 first, wmi_extent extent) {
    const wm_heap_ref *metadata = &snapshot->metadata;
    for (wmi_u32 back = 0; back < extent.pages; back++) {
        const wmi_u32 page = first + back;
        const wmi_u64 state = metadata->states[page];
        const bool heads_slab = extent.kind == WMI_SLAB && back == 0;
        wmi_u64 expected = heads_slab ? state & WMI_FREE_MASK : 0;
        if (extent.kind == WMI_RUN && back == 0)
            expected = wmi_run_state(extent.pages);
        if (extent.kind == WMI_SLAB)
            expected |= wmi_slab_state(extent.size_class, extent.pages, extent.slots) |
                        back << WMI_BACK_SHIFT;
        REQUIRE(state == expected, "page %u has the state %#llx, where its place calls for %#llx",
                page, state, expected);
        REQUIRE(is_taken(metadata, page) == (extent.kind != WMI_FREE_PAGE), "page %u is %s", page,
                is_taken(metadata, page) ? "taken, but in no slab or run"
                                         : "in use, but free in the bitmap");
        REQUIRE(heads_slab || snapshot->reserved[page] == 0,
                "a cache has slots of page %u, where no slab starts", page);
    }
    return extent.kind == WMI_SLAB ? check_slab(snapshot, first, extent) : WM_OK;
}

static wm_status check_caches(const wmi_snapshot *snapshot) {
    const wm_heap_ref *metadata = &snapshot->metadata;
    const wmi_u32 bits = metadata->max_shard_bits + 7;
    const wmi_u32 *leaves = metadata->cache_tree + wmi_tree_nodes(bits);
    wmi_u32 open = 0;
    for (wmi_u32 cache = 0; cache < wmi_cache_count(metadata); cache++) {
        const wmi_u64 word = metadata->caches[cache];
        const wmi_u32 page = wmi_cache_page(word), size_class = cache % metadata->classes;
        const bool is_open = wmi_cache_is_open(word);
        open += is_open;
        REQUIRE(!wmi_cache_is_locked(word), "cache %u was left locked", cache);
        REQUIRE((leaves[cache / 32] >> cache % 32 & 1) == is_open &&
                    (!is_open || tree_reaches(metadata->cache_tree, 1, bits, cache)),
                "cache %u and the tree of open caches disagree", cache);
        if (wmi_slots_left(word) == 0)
            continue;
        REQUIRE(is_open, "cache %u has slots, but is not open", cache);
        REQUIRE(page < snapshot->pages && wmi_state_tag(metadata->states[page]) == size_class + 1,
                "cache %u has slots of page %u, which is not of its class", cache, page);
    }
    REQUIRE(open == metadata->counters->open_caches.word, "%u caches are open, but %u are counted",
            open, metadata->counters->open_caches.word);
    return WM_OK;
}

static wm_status check_replicas(const wmi_snapshot *snapshot) {
    const wm_heap_ref *metadata = &snapshot->metadata;
    for (wmi_u32 replica = 0; replica < WMI_REPLICAS; replica++) {
        REQUIRE(metadata->status[replica].pages == snapshot->pages,
                "kernels see %u pages, but %u are mapped", metadata->status[replica].pages,
                snapshot->pages);
        for (wmi_u32 i = 0; i < metadata->classes; i++) {
            const wmi_u32 entry = metadata->class_tables[replica * WMI_CLASS_TABLE_WORDS + i];
            REQUIRE(wmi_entry_shard_bits(entry) <= metadata->max_shard_bits &&
                        wmi_entry_slots(entry) ==
                            (wmi_entry_pages(entry) << metadata->page_shift) / wmi_class_bytes(i),
                    "class %u has the impossible entry %#x", i, entry);
        }
    }
    return WM_OK;
}

static wm_status check_search(const wmi_snapshot *snapshot) {
    const wmi_heap_counters *counters = snapshot->metadata.counters;
    wmi_u32 epoch = 0;
    for (size_t i = 0; i < WMI_EPOCH_SHARDS; i++)
        epoch += counters->free_epoch[i].word;
    const wmi_u32 short_of = counters->shortage >> 32 == epoch ? (wmi_u32)counters->shortage : 0;
    REQUIRE(counters->round >> 32 <= snapshot->pages && counters->pages_prepared == 0,
            "the publishing of %llu pages was left unfinished", counters->round >> 32);
    REQUIRE(!(counters->search_lock.word & 1), "the search was left locked (%#x)",
            counters->search_lock.word);
    for (wmi_u32 page = 0, in_a_row = 0; short_of > 0 && page < snapshot->pages; page++) {
        in_a_row = is_taken(&snapshot->metadata, page) ? 0 : in_a_row + 1;
        REQUIRE(in_a_row < short_of, "%u pages would be refused, but are free up to page %u",
                short_of, page);
    }
    return WM_OK;
}

static wm_status check_all(wmi_heap_call call, const wmi_snapshot *snapshot, void *unused) {
    (void)call, (void)unused;
    const wm_heap_ref *metadata = &snapshot->metadata;
    WMI_TRY(check_replicas(snapshot));
    wmi_extent extent;
    wmi_usage usage = {0, 0};
    for (wmi_u32 page = 0; page < snapshot->pages; page += extent.pages) {
        extent = wmi_extent_at(snapshot, page);
        WMI_TRY(check_extent(snapshot, page, extent));
        if (extent.kind != WMI_FREE_PAGE) {
            usage.in_runs += wmi_usage_of(metadata, page, extent.pages).in_runs;
            usage.single += wmi_usage_of(metadata, page, extent.pages).single;
        }
    }
    const wmi_usage counted = metadata->counters->usage;
    REQUIRE(usage.in_runs == counted.in_runs && usage.single == counted.single,
            "%u pages are in runs and %u single, but %u and %u are counted", usage.in_runs,
            usage.single, counted.in_runs, counted.single);
    for (wmi_u32 page = snapshot->pages; page < metadata->max_pages; page++)
        REQUIRE(!is_taken(metadata, page) && metadata->states[page] == 0,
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
