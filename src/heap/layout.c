#include "layout.h"

#include "common/bounds.h"

#include <workmem/detail/heap/guards.h>

static wmi_u32 floor_log2(size_t value) {
    return 63 - (wmi_u32)__builtin_clzll(value | 1);
}

static wmi_u32 clamp(wmi_u32 value, wmi_u32 least, wmi_u32 most) {
    return value < least ? least : value > most ? most : value;
}

wmi_u32 wmi_page_shift_for(size_t bytes) {
    return clamp(floor_log2(bytes) - 12, 10, 16);
}

void wmi_set_geometry(wm_heap_ref *ref, size_t pages) {
    ref->page_bytes = 1u << ref->page_shift;
    ref->max_pages = (wmi_u32)pages;
    ref->page_bits = floor_log2(pages - 1) + 1;
    ref->classes = 0;
    while (wmi_class_bytes(ref->classes) <= (wmi_u32)WMI_LARGEST_CLASS_PAGES << ref->page_shift)
        ref->classes++;
    ref->page_words = (wmi_u32)wmi_most(1u << ref->page_shift >> 4, WMI_WINDOW_SLOTS) / 32;
    ref->row_leaves = ref->classes + wmi_hint_sets(ref->classes);
    ref->set_summaries = 1u << wmi_summary_bits(ref->page_bits);
    /* The table of caches stays under 0.6% of the heap, and stops at 32 caches for each SM. */
    ref->max_shard_bits =
        clamp(floor_log2(pages + pages / 8) - clamp(17 - ref->page_shift, 3, 7), 0, 12);
}

/* Up to a sixteenth of a page, a slab is one page and wastes under 4% of it. Above that it is the
 * fewest pages that waste nothing: at most 15. But where that is over 1/2,048 of the heap, a class
 * that is little used would hold too much, and it is the fewest that waste at most 1/24.
 * A large heap with no size takes the fewest that waste at most 1/8. Its single pages lie among its
 * long slabs, which are then slow to place, and it has no size that it must fill. */
static wmi_u32 slab_pages(const wm_heap_ref *ref, wmi_u32 bytes) {
    if (bytes <= ref->page_bytes / 16)
        return 1;
    const wmi_u32 exact = bytes / (wmi_u32)wmi_least(bytes & (0 - bytes), ref->page_bytes);
    const bool large = exact * 2048 <= ref->max_pages;
    wmi_u32 pages = large && !ref->automatic ? exact : 1;
    while (pages * ref->page_bytes % bytes * (large ? 8 : 24) > pages * ref->page_bytes ||
           (!large && pages < exact && pages * ref->page_bytes / bytes < 2))
        pages++;
    return pages;
}

/* A class starts with caches for 1/2,048 of the heap. */
static wmi_u32 class_entry(const wm_heap_ref *ref, wmi_u32 size_class, wmi_u32 heap_pages) {
    if (size_class >= ref->classes)
        return 1;
    const wmi_u32 bytes = wmi_class_bytes(size_class), pages = slab_pages(ref, bytes);
    const wmi_u32 shard_bits = floor_log2(heap_pages / 2048 / pages);
    return wmi_entry_with_shard_bits(pages << WMI_ENTRY_PAGES_SHIFT |
                                         pages * ref->page_bytes / bytes,
                                     clamp(shard_bits, 0, ref->max_shard_bits));
}

void wmi_fill_class_tables(const wm_heap_ref *ref, wmi_u32 pages,
                           wmi_u32 tables[WMI_REPLICAS][WMI_CLASS_TABLE_WORDS]) {
    for (wmi_u32 replica = 0; replica < WMI_REPLICAS; replica++)
        for (wmi_u32 i = 0; i < WMI_CLASS_TABLE_WORDS; i++)
            tables[replica][i] = class_entry(ref, i, pages);
}

static void *place(uintptr_t *next, size_t bytes) {
    void *start = (void *)*next; /* NOLINT(performance-no-int-to-ptr): it may be only an offset */
    *next += (bytes + 127) / 128 * 128;
    return start;
}

wmi_metadata_layout wmi_place_metadata(wm_heap_ref *ref, uintptr_t start) {
    const size_t word = sizeof(wmi_u32), sector = word * WMI_SECTOR_WORDS;
    const size_t sites = ref->layout & WMI_HEAP_CHECKED ? WMI_SITES : 0;
    const size_t bitmap_words = ref->max_pages / 32;
    const wmi_u32 cache_bits = ref->max_shard_bits + 7;
    wmi_metadata_layout layout;
    uintptr_t next = start;
    ref->record = place(&next, sizeof(wmi_heap_record) + sites * sizeof(wmi_site_entry));
    ref->class_tables = place(&next, word * WMI_CLASS_TABLE_WORDS * WMI_REPLICAS);
    ref->cache_pages = place(&next, word);
    ref->status = place(&next, sizeof(wmi_heap_status) * (WMI_REPLICAS + 1));
    layout.cleared = next - start;
    ref->states = place(&next, sizeof(wmi_u64) * ref->max_pages);
    ref->caches = place(&next, sizeof(wmi_u64) * ref->classes << ref->max_shard_bits);
    layout.hints = next - start;
    ref->counters = place(&next, sizeof(wmi_heap_counters));
    ref->cursors = place(&next, sector << wmi_bitmap_shard_bits(ref->page_bits, ref->automatic));
    ref->bitmap = place(&next, sector * bitmap_words);
    ref->summaries = place(&next, word * wmi_hint_sets(ref->classes) * ref->set_summaries);
    ref->slab_trees = place(&next, word * ref->classes * wmi_tree_nodes(ref->page_bits));
    ref->cache_tree = place(&next, word * (wmi_tree_nodes(cache_bits) + (1u << (cache_bits - 5))));
    if (!ref->automatic)
        ref->leaves = place(&next, wmi_leaves_bytes(ref, ref->max_pages));
    layout.end = next - start;
    return layout;
}

/* The metadata comes first, out of the way of overruns, and then a gap for underruns. */
wmi_metadata_layout wmi_lay_out_fixed(wm_heap_ref *ref, char *memory, size_t bytes) {
    enum { METADATA_ALIGNMENT = 128, GAP = 256 };
    const size_t page_bytes = (size_t)1 << ref->page_shift;
    char *const metadata = memory + (0 - (uintptr_t)memory) % METADATA_ALIGNMENT;
    size_t pages = bytes / (page_bytes + page_bytes / 128) / 32 * 32;
    for (;; pages -= 32) {
        wmi_set_geometry(ref, pages);
        const wmi_metadata_layout layout = wmi_place_metadata(ref, (uintptr_t)metadata);
        ref->slot_bits = (wmi_u32 *)(metadata + layout.end);
        char *const gap_end = (char *)ref->slot_bits + wmi_slot_bits_bytes(ref, pages) + GAP;
        ref->base = gap_end + (0 - (uintptr_t)gap_end) % page_bytes;
        if ((size_t)(ref->base - memory) + pages * page_bytes <= bytes)
            return layout;
    }
}
