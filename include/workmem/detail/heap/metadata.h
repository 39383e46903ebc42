/* The heap's metadata, as both the kernels and the host library read them.
 *
 * Memory is cut into pages. A large object is a run of pages. A small one is a slot in a slab,
 * which is one page or a few, of one size class. Each SM keeps a cache word for each class, which
 * holds tickets: reservations of a slab's vacant slots. So malloc is one add to draw a ticket and
 * one OR to claim a slot's bit, and free is one AND and one add.
 *
 *              take pages           reserve             draw            claim a bit
 *      pool  ------------->  holes  ------->  tickets  ------>  a lane  ----------->  in use
 *        ^                   |  ^               |                                       |
 *        +-------------------+  +---------------+---------------------------------------+
 *         all slots are holes         flush                  free: clear the bit, add a hole
 *
 * With no call in flight (wm_heap_validate tests each of these):
 *
 *      a page's pool bit is set   <=>  it belongs to exactly one slab or run
 *      slots of a slab             =   bits set + holes + tickets in caches,  holes < slots
 *      a slab has holes            =>  it is in its class's tree
 *      a cache is open            <=>  it is in the tree of caches;  tickets => open
 *      long_pages                  =   the pages of all runs and slabs that have several
 *      a shortage of n is current  =>  no n free pages lie in a row
 *
 * All metadata are out of band, and all-zero metadata are an empty heap. */
#ifndef WORKMEM_DETAIL_HEAP_METADATA_H
#define WORKMEM_DETAIL_HEAP_METADATA_H

#include "../common/base.h"
#include "record.h"

enum {
    WMI_HEAP_LAYOUT = 1,     /* raised whenever these metadata change */
    WMI_HEAP_CHECKED = 1024, /* added to the layout in checked mode */
    WMI_SECTOR_WORDS = 8,    /* busy words lie a sector apart, so that their atomics do not queue */
    WMI_GAIN_COUNTERS = 16
};

/* A heap of more pages than this has at least so many stripes: see page_bitmap.cuh. */
#define WMI_LARGE_PAGES (1u << 14)
#define WMI_LARGE_STRIPE_BITS 7u

#define WMI_NONE 0xffffffffu

/* A page's state is   tag:8 | back:4 | holes:13,   or zero for a free page and the tail of a run.
 * The tag is the slab's class + 1, or WMI_RUN_TAG at the head of a run. `back` is the distance to
 * the slab's first page, which alone counts holes: vacant slots that nobody has reserved. */
enum { WMI_HOLES_MASK = 0x1fff, WMI_BACK_SHIFT = 13, WMI_TAG_SHIFT = 17, WMI_RUN_TAG = 255 };

typedef struct wmi_page {
    wmi_u32 state;
    wmi_u32 run_pages;
    wmi_u32 padding[2];
} wmi_page;

/* A cache word is   drawn:25 | tickets:13 | dense:1 | open:1 | page:24.   Drawing adds to `drawn`,
 * and the add that takes it past `tickets` locks the word. Only the lock's holder stores to it.
 * `dense` is a guess that the vacant slots are the slab's first, so that ticket n is slot n. */
enum { WMI_OPEN_SHIFT = 24, WMI_DENSE_SHIFT = 25, WMI_TICKETS_SHIFT = 26, WMI_DRAWN_SHIFT = 39 };

WMI_BOTH wmi_u32 wmi_cache_page(wmi_u64 word) {
    return (wmi_u32)word & ((1u << WMI_OPEN_SHIFT) - 1);
}

WMI_BOTH bool wmi_cache_is_open(wmi_u64 word) {
    return (word >> WMI_OPEN_SHIFT & 1) != 0;
}

WMI_BOTH wmi_u32 wmi_cache_tickets(wmi_u64 word) {
    return (wmi_u32)(word >> WMI_TICKETS_SHIFT) & WMI_HOLES_MASK;
}

WMI_BOTH wmi_u32 wmi_cache_drawn(wmi_u64 word) {
    return (wmi_u32)(word >> WMI_DRAWN_SHIFT);
}

WMI_BOTH bool wmi_cache_is_locked(wmi_u64 word) {
    return wmi_cache_drawn(word) > wmi_cache_tickets(word);
}

typedef struct wmi_line {
    wmi_u32 word;
    wmi_u32 padding[31];
} wmi_line;

/* What a run or slab of this length adds to `long_pages`. */
WMI_BOTH wmi_u32 wmi_long_pages(wmi_u32 pages) {
    return pages > 1 ? pages : 0;
}

/* What the searches for free pages share. */
typedef struct wmi_search {
    wmi_line gains[WMI_GAIN_COUNTERS]; /* their sum rises whenever pages are freed */
    wmi_line long_pages;               /* in runs and slabs of several pages */
    wmi_line lock;                     /* round:7 | pages that it refused:24 | held:1 */
    wmi_line open_caches;
    wmi_u64 shortage; /* sum of gains:32 | pages that were not to be had at that sum:32 */
} wmi_search;

typedef struct wm_heap_ref {
    wmi_heap_record *record; /* these two stay first in every release, to report a mismatch */
    wmi_u32 layout;

    wmi_u32 page_shift;
    wmi_u32 max_pages; /* a multiple of 32, as is record->pages */
    wmi_u32 growable;
    wmi_u32 page_bits;   /* max_pages <= 2^page_bits */
    wmi_u32 classes;     /* fewer than 128 */
    wmi_u32 column_bits; /* caches form a table of 2^column_bits x classes */
    wmi_u32 shard_bits;  /* how widely a class spreads over it: any value is correct */

    char *base;
    wmi_page *pages;
    wmi_u32 *slot_bits; /* for each page; garbage until a slab starts there */
    wmi_u64 *caches;
    wmi_search *search;
    wmi_u32 *pool;       /* a bit a page, set when taken; a word a sector */
    wmi_u32 *stripes;    /* where each stripe of the pool may have a free page; a word a sector */
    wmi_u32 *ripe;       /* for each class, a bit a page: a slab that is at least half holes */
    wmi_u32 *ripe_rows;  /* for each class and stripe, which words of `ripe` have bits */
    wmi_u32 *hole_trees; /* for each class */
    wmi_u32 *cache_tree;
} wm_heap_ref;

/* Classes step by 16 bytes up to 256, then by an eighth of each doubling, up to 8 pages. */
enum { WMI_LARGEST_CLASS_PAGES = 8 };

WMI_BOTH wmi_u32 wmi_class_bytes(wmi_u32 size_class) {
    if (size_class < 8)
        return (size_class + 1) * 16;
    return (size_class % 8 + 9) << (size_class / 8 + 3);
}

typedef struct wmi_shape {
    wmi_u32 slot_bytes;
    wmi_u32 slot_count; /* 1 for a class of whole pages, which has runs and no slabs */
    wmi_u32 pages;
} wmi_shape;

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

/* Up to a sixteenth of a page, a slab is one page and wastes under 4% of it. Above that it is the
 * fewest pages that waste nothing: at most 15. */
WMI_BOTH wmi_shape wmi_class_shape(wmi_u32 size_class, wmi_u32 page_shift) {
    const wmi_u32 page_bytes = 1u << page_shift;
    wmi_shape shape = {wmi_class_bytes(size_class), 0, 1};
    if (shape.slot_bytes > page_bytes / 16) {
        const wmi_u32 power_of_two = shape.slot_bytes & (0 - shape.slot_bytes);
        shape.pages =
            wmi_quotient(shape.slot_bytes, power_of_two < page_bytes ? power_of_two : page_bytes);
    }
    shape.slot_count = wmi_quotient(shape.pages << page_shift, shape.slot_bytes);
    return shape;
}

/* log2 of the words of slot bits that a page has: one bit for 16 bytes, and at least 4 words. */
WMI_BOTH wmi_u32 wmi_slot_words_shift(wmi_u32 page_shift) {
    return page_shift > 11 ? page_shift - 9 : 2;
}

/* A tree is a set of numbers below 2^bits. Its leaves have a bit a number, and each level above has
 * a bit for each word below that may not be zero. A level of n words starts at word n. */
WMI_BOTH wmi_u32 wmi_tree_words(wmi_u32 bits) {
    return 2u << (bits - 5);
}

/* The word that holds `member`, on the level where a bit stands for 2^shift numbers. */
WMI_BOTH wmi_u32 wmi_tree_node(wmi_u32 bits, wmi_u32 shift, wmi_u32 member) {
    return bits > shift + 5 ? ((1u << bits) + member) >> (shift + 5) : 1;
}

#endif
