#include "scan.h"

#include "common/bounds.h"
#include "common/capture.h"
#include "common/error.h"
#include "snapshot.h"

#include <stdlib.h>
#include <string.h>

enum { WINDOW_BYTES = 1 << 20, UNIT = sizeof(wmi_unit) };

/* The allocation that damage is laid to. */
typedef struct suspect {
    size_t start, end; /* the user's bytes, or 0 if there is no such allocation */
    wmi_caller owner;
    unsigned blamed; /* a bit for each kind of misuse that it has been counted for */
} suspect;

/* Offsets are from the heap's base. */
typedef struct walk {
    wmi_heap_call call;
    wmi_on_damage on_damage;
    wmi_scan *scan;
    wm_status status; /* once a copy has failed, the rest of the heap reads as poison */
    size_t window_start, window_bytes;
    bool window_repaired;
    wmi_unit window[WINDOW_BYTES / UNIT];

    suspect allocation;
    size_t damage_end; /* so that one long stray write counts once */
} walk;

static void write_back(walk *w) {
    if (w->window_repaired && w->status == WM_OK)
        w->status = wmi_heap_write(w->call, w->call.heap->ref.base + w->window_start, w->window,
                                   w->window_bytes);
    w->window_repaired = false;
}

/* The host's copy of the unit that holds `offset`. It lasts until the next call. */
static wmi_unit *unit_at(walk *w, size_t offset) {
    if (offset - w->window_start >= w->window_bytes) {
        write_back(w);
        w->window_start = offset / WINDOW_BYTES * WINDOW_BYTES;
        const size_t left = wmi_heap_capacity(w->call.heap) - w->window_start;
        w->window_bytes = wmi_least(left, WINDOW_BYTES);
        if (w->status == WM_OK)
            w->status = wmi_heap_read(w->call, w->window, w->call.heap->ref.base + w->window_start,
                                      w->window_bytes);
        if (w->status != WM_OK)
            memset(w->window, WMI_POISON_BYTE, sizeof w->window);
    }
    return &w->window[(offset - w->window_start) / UNIT];
}

static wmi_u32 header_at(walk *w, size_t offset) {
    return wmi_header_kind_of(*unit_at(w, offset), offset);
}

static suspect allocation_at(walk *w, size_t header) {
    const wmi_unit size = *unit_at(w, header);
    /* Trimming may have cut a freed allocation off after its first header. */
    const bool cut = header + UNIT == wmi_heap_capacity(w->call.heap);
    return (suspect){.start = header + WMI_HEADERS_BEFORE,
                     .end = header + WMI_HEADERS_BEFORE + wmi_header_bytes(size),
                     .owner =
                         wmi_header_owner(size, cut ? size : *unit_at(w, header + UNIT), header)};
}

static void count_damage(walk *w, size_t offset, wmi_misuse kind) {
    const wmi_u64 base = (uintptr_t)w->call.heap->ref.base;
    if (w->scan->damaged[kind]++ == 0)
        w->scan->first_damage[kind] =
            (wmi_incident){.address = base + offset,
                           .bytes = w->allocation.end - w->allocation.start,
                           .owner = w->allocation.owner,
                           .start = w->allocation.start ? base + w->allocation.start : 0};
}

static void note_damage(walk *w, size_t offset, wmi_misuse kind) {
    if (kind == WMI_WRITE_AFTER_FREE && offset >= w->allocation.end + WMI_GUARD_BYTES)
        w->allocation = (suspect){0};
    const bool continues = w->damage_end > 0 && offset < w->damage_end + UNIT;
    if (!continues && !(w->allocation.blamed >> kind & 1))
        count_damage(w, offset, kind);
    w->allocation.blamed |= w->allocation.start ? 1u << kind : 0;
    w->damage_end = offset + 1;
    if (w->on_damage == WMI_REPAIR_DAMAGE) {
        ((unsigned char *)unit_at(w, offset))[offset % UNIT] = WMI_POISON_BYTE;
        w->window_repaired = true;
    }
}

/* Counts what is not poison in [from, to) as `kind`. Freed memory may also hold headers. */
static void expect_poison(walk *w, size_t from, size_t to, wmi_misuse kind) {
    for (size_t at = from, next; at < to; at = next) {
        const wmi_unit unit = *unit_at(w, at);
        next = at / UNIT * UNIT + UNIT;
        if (wmi_is_poison(unit))
            continue;
        const wmi_u32 header = kind == WMI_WRITE_AFTER_FREE ? header_at(w, at) : WMI_NONE;
        if (header == WMI_FREED_HEADER)
            w->allocation = allocation_at(w, at);
        for (; header > WMI_OWNER_HEADER && at < next; at++)
            if (((const unsigned char *)&unit)[at % UNIT] != WMI_POISON_BYTE)
                note_damage(w, at, kind);
    }
}

static void count_use(walk *w) {
    wmi_site_use *use = &w->scan->uses[w->allocation.owner.site % (WMI_SITES + 1)];
    use->bytes += w->allocation.end - w->allocation.start;
    if (use->allocations++ == 0) {
        use->first_bytes = w->allocation.end - w->allocation.start;
        use->first_owner = w->allocation.owner;
    }
}

/* A slot or a run that the metadata hold as allocated. Where its headers stand depends on its
 * alignment. If they are gone, nothing tells the user's bytes from damage, and so nothing is
 * repaired. */
static void walk_live(walk *w, size_t start, size_t end) {
    for (size_t alignment = UNIT; start + wmi_front_bytes(alignment) < end; alignment *= 2) {
        const size_t header = start + wmi_front_bytes(alignment) - WMI_HEADERS_BEFORE;
        if (header_at(w, header) != WMI_LIVE_HEADER)
            continue;
        w->allocation = allocation_at(w, header);
        count_use(w);
        const size_t headers = w->allocation.owner.thread == WMI_UNKNOWN_THREAD ? 1 : 2;
        expect_poison(w, start, header, WMI_UNDERRUN);
        expect_poison(w, header + headers * UNIT, w->allocation.start, WMI_UNDERRUN);
        w->damage_end = 0;
        expect_poison(w, w->allocation.end, end, WMI_OVERRUN);
        w->allocation = (suspect){0};
        return;
    }
    w->allocation = (suspect){.owner.thread = WMI_UNKNOWN_THREAD};
    count_use(w);
    count_damage(w, start, WMI_UNDERRUN);
}

static wm_status walk_heap(wmi_heap_call call, const wmi_snapshot *snapshot, void *argument) {
    walk *w = argument;
    size_t done = 0;
    wmi_extent extent;
    for (wmi_u32 page = 0; page < snapshot->pages && w->status == WM_OK; page += extent.pages) {
        extent = wmi_extent_at(snapshot, page);
        const wmi_u32 *bits = wmi_slot_words(&snapshot->metadata, page);
        const wmi_u32 slots = extent.kind == WMI_RUN ? 1 : extent.slots;
        for (wmi_u32 slot = 0; slot < slots; slot++) {
            if (extent.kind == WMI_SLAB && !(bits[slot / 32] >> slot % 32 & 1))
                continue;
            const size_t start =
                ((size_t)page << snapshot->metadata.page_shift) + slot * extent.each_bytes;
            expect_poison(w, done, start, WMI_WRITE_AFTER_FREE);
            done = start + extent.each_bytes;
            walk_live(w, start, done);
        }
    }
    expect_poison(w, done, wmi_heap_capacity(call.heap), WMI_WRITE_AFTER_FREE);
    write_back(w);
    return w->status;
}

wm_status wmi_heap_scan(wmi_heap_call call, wmi_on_damage on_damage, wmi_scan **scan) {
    *scan = NULL;
    if (!wmi_heap_is_checked(call.heap))
        return WM_OK;
    WMI_TRY(wmi_wait_for_device(call.name));
    *scan = calloc(1, sizeof **scan);
    walk *w = calloc(1, sizeof *w);
    wm_status status;
    if (*scan && w) {
        w->call = call;
        w->on_damage = on_damage;
        w->scan = *scan;
        status =
            wmi_heap_read(call, w->scan->sites, call.heap->ref.record + 1, sizeof w->scan->sites);
        if (status == WM_OK)
            status = wmi_with_snapshot(call, WMI_ALL_METADATA, walk_heap, w);
    } else {
        status = wmi_host_is_full(call.name);
    }
    free(w);
    return status;
}
