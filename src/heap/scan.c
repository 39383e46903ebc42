#include "scan.h"

#include "common/bounds.h"
#include "common/error.h"
#include "snapshot.h"

#include <stdlib.h>
#include <string.h>

enum { WINDOW_BYTES = 1 << 20, UNIT = sizeof(wmi_unit) };

/* The block that damage is laid to. */
typedef struct suspect {
    size_t start, end; /* the user's bytes, or 0 if there is no such block */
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
    bool window_mended;
    wmi_unit window[WINDOW_BYTES / UNIT];

    suspect block;
    size_t damage_end; /* so that one long stray write counts once */
} walk;

static void write_back(walk *w) {
    if (w->window_mended && w->status == WM_OK)
        w->status = wmi_heap_write(w->call, w->call.heap->ref.base + w->window_start, w->window,
                                   w->window_bytes);
    w->window_mended = false;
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

static wmi_u32 seal_at(walk *w, size_t offset) {
    return wmi_seal_kind_of(*unit_at(w, offset), offset);
}

static suspect sealed_block(walk *w, size_t seal) {
    const wmi_unit size = *unit_at(w, seal);
    /* Trimming may have cut a freed block off after its first seal. */
    const bool cut = seal + UNIT == wmi_heap_capacity(w->call.heap);
    return (suspect){.start = seal + WMI_SEALS_BEFORE,
                     .end = seal + WMI_SEALS_BEFORE + wmi_sealed_bytes(size),
                     .owner = wmi_sealed_owner(size, cut ? size : *unit_at(w, seal + UNIT), seal)};
}

static void count_damage(walk *w, size_t offset, wmi_misuse kind) {
    const wmi_u64 base = (uintptr_t)w->call.heap->ref.base;
    if (w->scan->damaged[kind]++ == 0)
        w->scan->first_damage[kind] =
            (wmi_incident){.address = base + offset,
                           .bytes = w->block.end - w->block.start,
                           .owner = w->block.owner,
                           .start = w->block.start ? base + w->block.start : 0};
}

static void note_damage(walk *w, size_t offset, wmi_misuse kind) {
    if (kind == WMI_WRITE_AFTER_FREE && offset >= w->block.end + WMI_GUARD_BYTES)
        w->block = (suspect){0};
    const bool continues = w->damage_end > 0 && offset < w->damage_end + UNIT;
    if (!continues && !(w->block.blamed >> kind & 1))
        count_damage(w, offset, kind);
    w->block.blamed |= w->block.start ? 1u << kind : 0;
    w->damage_end = offset + 1;
    if (w->on_damage == WMI_MEND_DAMAGE) {
        ((unsigned char *)unit_at(w, offset))[offset % UNIT] = WMI_POISON_BYTE;
        w->window_mended = true;
    }
}

/* Counts what is not poison in [from, to) as `kind`. Freed memory may also hold seals. */
static void expect_poison(walk *w, size_t from, size_t to, wmi_misuse kind) {
    for (size_t at = from, next; at < to; at = next) {
        const wmi_unit unit = *unit_at(w, at);
        next = at / UNIT * UNIT + UNIT;
        if (wmi_is_poison(unit))
            continue;
        const wmi_u32 seal = kind == WMI_WRITE_AFTER_FREE ? seal_at(w, at) : WMI_NONE;
        if (seal == WMI_FREED_SEAL)
            w->block = sealed_block(w, at);
        for (; seal > WMI_OWNER_SEAL && at < next; at++)
            if (((const unsigned char *)&unit)[at % UNIT] != WMI_POISON_BYTE)
                note_damage(w, at, kind);
    }
}

static void count_use(walk *w) {
    wmi_site_use *use = &w->scan->uses[w->block.owner.site % (WMI_SITES + 1)];
    use->bytes += w->block.end - w->block.start;
    if (use->blocks++ == 0) {
        use->first_bytes = w->block.end - w->block.start;
        use->first_owner = w->block.owner;
    }
}

/* A slot or a run that the books hold as allocated. Where its seals stand depends on its alignment.
 * If they are gone, nothing tells the user's bytes from damage, and so nothing is mended. */
static void walk_live(walk *w, size_t start, size_t end) {
    for (size_t alignment = UNIT; start + wmi_front_bytes(alignment) < end; alignment *= 2) {
        const size_t seal = start + wmi_front_bytes(alignment) - WMI_SEALS_BEFORE;
        if (seal_at(w, seal) != WMI_LIVE_SEAL)
            continue;
        w->block = sealed_block(w, seal);
        count_use(w);
        const size_t seals = w->block.owner.thread == WMI_UNKNOWN_THREAD ? 1 : 2;
        expect_poison(w, start, seal, WMI_UNDERRUN);
        expect_poison(w, seal + seals * UNIT, w->block.start, WMI_UNDERRUN);
        w->damage_end = 0;
        expect_poison(w, w->block.end, end, WMI_OVERRUN);
        w->block = (suspect){0};
        return;
    }
    w->block = (suspect){.owner.thread = WMI_UNKNOWN_THREAD};
    count_use(w);
    count_damage(w, start, WMI_UNDERRUN);
}

static wm_status walk_heap(wmi_heap_call call, const wmi_snapshot *snapshot, void *argument) {
    walk *w = argument;
    size_t done = 0;
    wmi_extent extent;
    for (wmi_u32 page = 0; page < snapshot->pages && w->status == WM_OK; page += extent.pages) {
        extent = wmi_extent_at(snapshot, page);
        const wmi_u32 *bits = wmi_slot_words(&snapshot->books, page);
        const wmi_u32 slots = extent.kind == WMI_RUN ? 1 : extent.slots;
        for (wmi_u32 slot = 0; slot < slots; slot++) {
            if (extent.kind == WMI_SLAB && !(bits[slot / 32] >> slot % 32 & 1))
                continue;
            const size_t start =
                ((size_t)page << snapshot->books.page_shift) + slot * extent.each_bytes;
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
    WMI_TRY(wmi_cuda(call.name, "waiting for the device", cudaDeviceSynchronize()));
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
            status = wmi_with_snapshot(call, WMI_WHOLE_BOOKS, walk_heap, w);
    } else {
        status = wmi_host_is_full(call.name);
    }
    free(w);
    return status;
}
