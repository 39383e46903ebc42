/* A heap's geometry, and where its metadata lies. */
#ifndef WORKMEM_SRC_HEAP_LAYOUT_H
#define WORKMEM_SRC_HEAP_LAYOUT_H

#include <workmem/heap.h>

/* Byte offsets into the metadata, which are one piece: what reset keeps, then what it clears.
 * Statistics need only what lies before `hints`. */
typedef struct wmi_metadata_layout {
    size_t cleared, hints, end;
} wmi_metadata_layout;

/* Pages run from 1 KiB to 64 KiB, so that even a small heap has enough for every class. */
wmi_u32 wmi_page_shift_for(size_t bytes);

/* Sets the geometry of `ref`, whose page_shift is set, for at most `pages` pages. */
void wmi_set_geometry(wm_heap_ref *ref, size_t pages);

static inline size_t wmi_slot_bits_bytes(const wm_heap_ref *ref, size_t pages) {
    return sizeof(wmi_u32) * pages * ref->page_words;
}

static inline size_t wmi_leaves_bytes(const wm_heap_ref *ref, size_t pages) {
    return sizeof(wmi_u32) * (pages / 32) * ref->row_leaves;
}

/* Points the metadata of `ref`, whose geometry is set, into memory that starts at `start`. That
 * leaves out the slot bits, and the leaves of a heap with no size, which are mapped with it. */
wmi_metadata_layout wmi_place_metadata(wm_heap_ref *ref, uintptr_t start);

/* Sets the geometry and the pointers of `ref`, for as many pages as fit into `bytes`
 * at `memory`. */
wmi_metadata_layout wmi_lay_out_fixed(wm_heap_ref *ref, char *memory, size_t bytes);

/* The class tables of a new heap of `pages` pages. */
void wmi_fill_class_tables(const wm_heap_ref *ref, wmi_u32 pages,
                           wmi_u32 tables[WMI_REPLICAS][WMI_CLASS_TABLE_WORDS]);

#endif
