/* The heap's metadata, as both the kernels and the host library read it.
 *
 * Memory is cut into pages. A large allocation is a run of pages. A small one is a slot in a slab,
 * which is one page or a few, of one size class. Each class has a number of caches, and a cache is
 * one word that holds a reservation of some of a slab's slots. So malloc is one add to take from a
 * reservation and one OR to claim a slot's bit, and free is one AND and one add.
 *
 *            take pages               refill             take           claim a bit
 *     bitmap ---------> free slots ----------> cache -----------> lane -------------> in use
 *        ^                |  ^                   |                                      |
 *        +----------------+  +-------------------+--------------------------------------+
 *        all slots are free          flush              free: clear the bit, then count it
 *
 * With no call in flight (wm_heap_validate tests each of these):
 *
 *      a page's bit is set         <=>  it belongs to exactly one slab or run
 *      slots of a slab              =   bits set + free + reserved by caches,  free < slots
 *      a slab has free slots        =>  it is in its class's tree
 *      a cache is open             <=>  it is in the tree of caches;  it has slots => it is open
 *      open_caches                  =   their number
 *      usage                        =   wmi_usage_of, summed over all slabs and runs
 *      a shortage of n is current   =>  no n free pages lie in a row
 *
 * All metadata is out of band. Zeroing what follows the status lines empties the heap. */
#ifndef WORKMEM_DETAIL_HEAP_METADATA_H
#define WORKMEM_DETAIL_HEAP_METADATA_H

#include "../common/base.h"
#include "record.h"

enum {
    WMI_HEAP_LAYOUT = 2,     /* raised whenever this metadata changes */
    WMI_HEAP_CHECKED = 1024, /* added to the layout in checked mode */
    WMI_SECTOR_WORDS = 8,    /* busy words lie a sector apart, so that their atomics do not queue */
    WMI_REPLICAS = 16,       /* of words that every warp reads: one address serves 1.3 warps a ns */
    WMI_EPOCH_SHARDS = 16
};

#define WMI_NONE 0xffffffffu

/* ---- Size classes: 16 bytes apart up to 256, then eight to a doubling, up to 8 pages ---- */

enum { WMI_LARGEST_CLASS_PAGES = 8, WMI_CLASS_TABLE_WORDS = 128 };

WMI_BOTH wmi_u32 wmi_class_bytes(wmi_u32 size_class) {
    const wmi_u32 doublings = size_class < 8 ? 0 : size_class / 8 - 1;
    return (size_class - doublings * 8 + 1) * 16 << doublings;
}

/* A class's entry in the class table is   shard bits:8 | pages:8 | slots:16.   The last two are its
 * usual slab; one slot means that it has runs instead. Its requests spread over 2^(shard bits)
 * caches, and any value is correct. One more entry stands for all sizes above the classes. */
enum { WMI_ENTRY_PAGES_SHIFT = 16, WMI_ENTRY_SHARD_SHIFT = 24 };

WMI_BOTH wmi_u32 wmi_entry_slots(wmi_u32 entry) {
    return entry & 0xffff;
}

WMI_BOTH wmi_u32 wmi_entry_pages(wmi_u32 entry) {
    return entry >> WMI_ENTRY_PAGES_SHIFT & 0xff;
}

WMI_BOTH wmi_u32 wmi_entry_shard_bits(wmi_u32 entry) {
    return entry >> WMI_ENTRY_SHARD_SHIFT;
}

WMI_BOTH wmi_u32 wmi_entry_with_shard_bits(wmi_u32 entry, wmi_u32 bits) {
    return bits << WMI_ENTRY_SHARD_SHIFT | (entry & ((1u << WMI_ENTRY_SHARD_SHIFT) - 1));
}

/* a / b for a < 2^20, which a float holds with room for the error of a fast division. */
WMI_BOTH wmi_u32 wmi_quotient(wmi_u32 a, wmi_u32 b) {
#ifdef __CUDA_ARCH__
    float inverse;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"((float)b));
    return __float2uint_rz(((float)a + 0.5f) * inverse);
#else
    return a / b;
#endif
}

/* ---- Pages ---- */

/* A page's state is zero if it is free, or inside a run. Otherwise it is
 *
 *      first page of a run    pages:32                   | tag:8 | 0:24
 *      page of a slab         0:8 | pages:8 | slots:16   | tag:8 | back:8 | free:16
 *
 * The tag is WMI_RUN_TAG, or the slab's class + 1. `back` is the distance to the slab's first page,
 * which alone counts `free`: the slots that are neither in use nor reserved. */
enum { WMI_FREE_MASK = 0xffff, WMI_BACK_SHIFT = 16, WMI_TAG_SHIFT = 24, WMI_RUN_TAG = 255 };

WMI_BOTH wmi_u64 wmi_run_state(wmi_u32 pages) {
    return (wmi_u64)pages << 32 | (wmi_u32)WMI_RUN_TAG << WMI_TAG_SHIFT;
}

WMI_BOTH wmi_u64 wmi_slab_state(wmi_u32 size_class, wmi_u32 pages, wmi_u32 slot_count) {
    return (wmi_u64)(pages << 16 | slot_count) << 32 | (size_class + 1) << WMI_TAG_SHIFT;
}

WMI_BOTH wmi_u32 wmi_state_tag(wmi_u64 state) {
    return (wmi_u32)state >> WMI_TAG_SHIFT;
}

WMI_BOTH wmi_u32 wmi_run_pages(wmi_u64 state) {
    return (wmi_u32)(state >> 32);
}

WMI_BOTH wmi_u32 wmi_slab_pages(wmi_u64 state) {
    return (wmi_u32)(state >> 48);
}

WMI_BOTH wmi_u32 wmi_slab_slots(wmi_u64 state) {
    return (wmi_u32)(state >> 32) & 0xffff;
}

WMI_BOTH wmi_u32 wmi_slab_free(wmi_u64 state) {
    return (wmi_u32)state & WMI_FREE_MASK;
}

/* A slab has a bit a slot, set while it is in use. They are read in windows of four words, and the
 * bits that pad the last window are set. */
enum { WMI_WINDOW_SLOTS = 128 };

/* log2 of the shards of the page bitmap: at least 4, of at most 32 words each. A heap of more than
 * 2^14 pages has at least 128, as every SM may want a page at once. One with no size has them as
 * soon as it has the words, since it is small only until it is busy. */
WMI_BOTH wmi_u32 wmi_bitmap_shard_bits(wmi_u32 page_bits, bool automatic) {
    if (automatic && page_bits > 8 && page_bits < 15)
        return page_bits > 13 ? 7 : page_bits - 6;
    return page_bits > 17   ? page_bits - 10
           : page_bits > 14 ? 7
           : page_bits > 12 ? page_bits - 10
                            : 2;
}

/* ---- Caches ---- */

/* A cache is   taken:25 | reserved:13 | dense:1 | open:1 | page:24.   Requests add to `taken`, and
 * the add that takes it past `reserved` locks the word. Only the lock's holder stores to it.
 * `dense` is a guess that the vacant slots are the slab's first, so that request n gets slot n. */
enum { WMI_OPEN_SHIFT = 24, WMI_DENSE_SHIFT = 25, WMI_RESERVED_SHIFT = 26, WMI_TAKEN_SHIFT = 39 };

#define WMI_FLUSHING (1ull << 63) /* a flush locks a cache by setting this bit of `taken` */

/* An open cache's. */
WMI_BOTH wmi_u64 wmi_cache_word(wmi_u32 page, bool dense, wmi_u32 reserved, wmi_u32 taken) {
    return (wmi_u64)taken << WMI_TAKEN_SHIFT | (wmi_u64)reserved << WMI_RESERVED_SHIFT |
           (wmi_u32)dense << WMI_DENSE_SHIFT | 1u << WMI_OPEN_SHIFT | page;
}

WMI_BOTH bool wmi_cache_is_dense(wmi_u64 word) {
    return (word >> WMI_DENSE_SHIFT & 1) != 0;
}

WMI_BOTH wmi_u32 wmi_cache_page(wmi_u64 word) {
    return (wmi_u32)word & ((1u << WMI_OPEN_SHIFT) - 1);
}

WMI_BOTH bool wmi_cache_is_open(wmi_u64 word) {
    return (word >> WMI_OPEN_SHIFT & 1) != 0;
}

WMI_BOTH wmi_u32 wmi_cache_reserved(wmi_u64 word) {
    return (wmi_u32)(word >> WMI_RESERVED_SHIFT) & 0x1fff;
}

WMI_BOTH wmi_u32 wmi_cache_taken(wmi_u64 word) {
    return (wmi_u32)(word >> WMI_TAKEN_SHIFT);
}

WMI_BOTH bool wmi_cache_is_locked(wmi_u64 word) {
    return wmi_cache_taken(word) > wmi_cache_reserved(word);
}

/* ---- Sets of pages: see tree.cuh and hints.cuh ---- */

/* Each word of the page bitmap has a row of leaves, with a bit a page: one for each class's tree,
 * then one for each set of hints. Those are each class's partial slabs, then the starts of gaps
 * of 1, 2, ... WMI_HINTED_RUN pages. */
enum { WMI_HINTED_RUN = 32 };

WMI_BOTH wmi_u32 wmi_hint_sets(wmi_u32 classes) {
    return classes + WMI_HINTED_RUN;
}

/* log2 of the summary words of a set of hints: one for 32 leaves, and at least 4. */
WMI_BOTH wmi_u32 wmi_summary_bits(wmi_u32 page_bits) {
    return page_bits > 12 ? page_bits - 10 : 2;
}

/* A tree is a set of numbers below 2^bits. Its leaves have a bit a number, and each level above has
 * a bit for each word below that may not be zero. A level of n nodes starts at node n. */
enum { WMI_TREE_ROOT = 1 };

WMI_BOTH wmi_u32 wmi_tree_nodes(wmi_u32 bits) {
    return bits > 10 ? 2u << (bits - 10) : 2;
}

/* The node that holds `member`, on the level where a bit stands for 2^shift numbers, from 2^5. */
WMI_BOTH wmi_u32 wmi_tree_node(wmi_u32 bits, wmi_u32 shift, wmi_u32 member) {
    return bits > shift + 5 ? ((1u << bits) + member) >> (shift + 5) : (wmi_u32)WMI_TREE_ROOT;
}

/* ---- The heap as a whole ---- */

typedef struct wmi_line {
    wmi_u32 word;
    wmi_u32 padding[31];
} wmi_line;

/* One of WMI_REPLICAS, and one more that is written last (see grow.cuh). Reset does not
 * zero them. */
typedef struct wmi_heap_status {
    wmi_u32 pages;    /* mapped now: a multiple of 32 */
    wmi_u32 pressure; /* 0, or 1, 2, 3 if under 1/4, 1/8, 1/16 of them were lately free */
    wmi_u32 crowded;  /* whether over 5/8 of them were lately taken */
    wmi_u32 padding[29];
} wmi_heap_status;

/* Pages in use. */
typedef struct wmi_usage {
    wmi_u32 in_runs; /* and in slabs of several pages */
    wmi_u32 single;  /* an estimate: see wmi_usage_of */
} wmi_usage;

enum { WMI_PRIORITY_WORDS = 8 };

/* See wait.cuh. */
typedef struct wmi_heap_waits {
    wmi_u64 grants, granted_bytes; /* by wm_block_malloc_wait, in all */
    /* The complement of the earliest deadline, or 0: of requests of about the heap's size, of half
     * that, and so on. The last is for all the rest. */
    wmi_u64 priorities[WMI_PRIORITY_WORDS];
    wmi_u32 timed_out;
    wmi_u32 padding[11];
} wmi_heap_waits;

typedef struct wmi_heap_counters {
    wmi_heap_waits waits;
    wmi_line free_epoch[WMI_EPOCH_SHARDS]; /* their sum rises whenever pages are freed */
    wmi_line search_lock;                  /* round:7 | pages that it refused:24 | held:1 */
    wmi_line open_caches;
    wmi_usage usage;
    wmi_u32 search_start; /* the page where the last search ended, mapped now or not */
    wmi_u32 padding[29];
    wmi_u64 shortage; /* free epoch:32 | pages in a row that were not to be had in it:32 */

    /* The rest is for a heap with no size: see grow.cuh. */
    wmi_u64 failed_search;  /* its latest size with one:32 | ~(fewest pages not found at that):32 */
    wmi_u64 round;          /* of publishing new pages: end:32 | the next piece's start:32 */
    wmi_u32 pages_prepared; /* in that round */
} wmi_heap_counters;

typedef struct wm_heap_ref {
    wmi_heap_record *record; /* these two stay first in every release, to report a mismatch */
    wmi_u32 layout;

    wmi_u32 page_shift, page_bytes;
    wmi_u32 max_pages; /* a multiple of 32 */
    wmi_u32 growable;
    wmi_u32 automatic;      /* it also grows while kernels run */
    wmi_u32 page_bits;      /* max_pages <= 2^page_bits */
    wmi_u32 classes;        /* a multiple of 8, below 127 */
    wmi_u32 max_shard_bits; /* the caches are a table of 2^max_shard_bits x classes */
    wmi_u32 page_words;     /* of slot bits: one bit for 16 bytes, and at least a window */
    wmi_u32 row_leaves;     /* classes + wmi_hint_sets(classes) */
    wmi_u32 set_summaries;  /* 2^wmi_summary_bits(page_bits) */

    char *base;
    wmi_u32 *class_tables; /* WMI_REPLICAS of them */
    wmi_u32 *cache_pages;  /* how many more pages all caches can hold than at first; signed */
    wmi_heap_status *status;
    wmi_u64 *states;
    wmi_u64 *caches;
    wmi_heap_counters *counters;
    wmi_u32 *bitmap;     /* a bit a page, set when taken; a word a sector */
    wmi_u32 *cursors;    /* where each shard of the bitmap may have a free page; a word a sector */
    wmi_u32 *summaries;  /* for each set of hints, which of its leaves have bits */
    wmi_u32 *slab_trees; /* the nodes above the leaves: for each, a word a class */
    wmi_u32 *cache_tree; /* its nodes, then its leaves */
    wmi_u32 *leaves;     /* touched only for mapped pages */
    wmi_u32 *slot_bits;  /* likewise, and garbage until a slab starts there */
} wm_heap_ref;

/* What a run or slab adds to the usage. A burst takes single pages faster than one word can count
 * them, so past the first 512 that a heap fills, one page in 16 counts for 16. */
WMI_BOTH wmi_usage wmi_usage_of(const wm_heap_ref *heap, wmi_u32 first, wmi_u32 pages) {
    const bool exact = (heap->growable ? first : heap->max_pages - 1 - first) < 512;
    const wmi_u32 single = exact ? 1 : (first + first / 32) % 16 == 0 ? 16 : 0;
    const wmi_usage usage = {pages == 1 ? 0 : pages, pages == 1 ? single : 0};
    return usage;
}

#endif
