/* A host copy of a heap's metadata, read as a row of slabs, runs and free pages. */
#ifndef WORKMEM_SRC_HEAP_SNAPSHOT_H
#define WORKMEM_SRC_HEAP_SNAPSHOT_H

#include "access.h"

typedef struct wmi_snapshot {
    wm_heap_ref metadata; /* pointing into the copy; the hints and slot bits only in a whole one */
    wmi_u32 pages;
    wmi_u32 *reserved; /* for each page, how many slots the caches hold */
} wmi_snapshot;

typedef enum wmi_depth { WMI_COUNTS_ONLY, WMI_ALL_METADATA } wmi_depth;
typedef wm_status wmi_snapshot_reader(wmi_heap_call, const wmi_snapshot *, void *argument);

/* Takes a snapshot, which lasts while `read` runs. */
wm_status wmi_with_snapshot(wmi_heap_call call, wmi_depth depth, wmi_snapshot_reader *read,
                            void *argument);

typedef enum wmi_extent_kind { WMI_FREE_PAGE, WMI_SLAB, WMI_RUN } wmi_extent_kind;

/* A slab with nothing in use is held only by caches, and counts as free: a flush would
 * close it. */
typedef struct wmi_extent {
    wmi_extent_kind kind;
    wmi_u32 pages; /* at least 1, and never past the heap's end, whatever the metadata says */
    wmi_u32 size_class, slots;
    wmi_u32 in_use; /* allocations */
    size_t each_bytes;
} wmi_extent;

/* `page` is 0, or the end of the extent before. Pages past the snapshot's are free. */
wmi_extent wmi_extent_at(const wmi_snapshot *snapshot, wmi_u32 page);

/* The bits of the slab that starts at `page`. */
static inline const wmi_u32 *wmi_slot_words(const wm_heap_ref *metadata, wmi_u32 page) {
    return metadata->slot_bits + (size_t)page * metadata->page_words;
}

static inline size_t wmi_cache_count(const wm_heap_ref *metadata) {
    return (size_t)metadata->classes << metadata->max_shard_bits;
}

static inline wmi_u32 wmi_slots_left(wmi_u64 cache) {
    return wmi_cache_is_locked(cache) ? 0 : wmi_cache_reserved(cache) - wmi_cache_taken(cache);
}

#endif
