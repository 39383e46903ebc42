/* Allocations in checked mode (layout: guards.h). Malloc tests the poison of the memory that it
 * hands out, free tests the guards, and wm_heap_check tests all the rest from the host. */
#ifndef WORKMEM_DETAIL_HEAP_CHECKED_CUH
#define WORKMEM_DETAIL_HEAP_CHECKED_CUH

#include "allocation.cuh"
#include "guards.h"

/* 1 + the line's place in the table of sites, or 0 once that is full. */
WMI_DEVICE wmi_u32 wmi_site_of(const wm_heap_ref &heap, wmi_site at) {
    wmi_site_entry *sites = (wmi_site_entry *)(heap.record + 1);
    /* By the file's name, as its address differs between modules, and a later one may reuse it. */
    wmi_u64 key = at.line;
    for (const char *letter = at.file; *letter; letter++)
        key = (key ^ key >> 29) * 0x9e3779b97f4a7c15ull + (unsigned char)*letter;
    key = key << 1 | 1;
    for (wmi_u32 probe = 0; probe < WMI_SITES; probe++) {
        wmi_site_entry *site = sites + (key / 2 + probe) % WMI_SITES;
        wmi_u64 found = wmi_load(&site->key);
        if (found == 0 && (found = atomicCAS(&site->key, 0ull, key)) == 0) {
            wmi_copy_file_name(site->file, sizeof site->file, at);
            site->line = at.line;
        }
        if (found == 0 || found == key)
            return (wmi_u32)(site - sites) + 1;
    }
    return 0;
}

WMI_DEVICE wmi_unit wmi_read_unit(const char *at) {
    const uint4 unit = *(const uint4 *)at;
    return {unit.x, unit.y, unit.z, unit.w};
}

WMI_DEVICE void wmi_write_header(const wm_heap_ref &heap, char *at, wmi_header_kind kind,
                                 wmi_unit unit) {
    const wmi_u32 checksum = wmi_header_checksum(unit, (wmi_u64)(at - heap.base)) + kind;
    *(uint4 *)at = make_uint4(checksum, unit.a, unit.b, unit.c);
}

WMI_DEVICE wmi_u32 wmi_header_at(const wm_heap_ref &heap, const char *at) {
    return wmi_header_kind_of(wmi_read_unit(at), (wmi_u64)(at - heap.base));
}

WMI_DEVICE void wmi_fill(char *at, size_t bytes, wmi_u32 byte) {
    const wmi_u32 word = byte * 0x01010101u;
    for (size_t i = 0; i < bytes / 16; i++)
        ((uint4 *)at)[i] = make_uint4(word, word, word, word);
    for (size_t i = bytes / 16 * 16; i < bytes; i++)
        at[i] = (char)byte;
}

/* The first byte of [at, end) that is not poison, or NULL. `end` is on a 16-byte boundary. */
WMI_DEVICE char *wmi_first_damage(char *at, const char *end) {
    while (at < end) {
        if ((size_t)at % 16 == 0 && wmi_is_poison(wmi_read_unit(at)))
            at += 16;
        else if (*at == (char)WMI_POISON_BYTE)
            at++;
        else
            return at;
    }
    return nullptr;
}

/* The size of the slot or run that starts at `start`. */
WMI_DEVICE size_t wmi_held_bytes(const wm_heap_ref &heap, const char *start) {
    return wmi_place_bytes(heap, wmi_locate(heap, start));
}

/* WMI_LIVE_HEADER or WMI_FREED_HEADER if the size header of an allocation stands
 * before `memory`. */
WMI_DEVICE wmi_u32 wmi_allocation_state(const wm_heap_ref &heap, const void *memory) {
    const wmi_u64 offset = (wmi_u64)memory - WMI_HEADERS_BEFORE - (wmi_u64)heap.base;
    if (offset % 16 || offset >= ((wmi_u64)wmi_prepared_pages(heap) << heap.page_shift) - 16)
        return WMI_NONE;
    return wmi_header_at(heap, heap.base + offset);
}

/* `allocation` is the user's pointer to the allocation concerned. Anything else is left out of the
 * record. */
inline __device__ __noinline__ void wmi_record_damage(const wm_heap_ref &heap, wmi_u32 kind,
                                                      const char *address, const char *allocation,
                                                      wmi_site at) {
    wmi_incident *incident = wmi_record_misuse(heap, kind, (wmi_u64)address, wmi_site_of(heap, at));
    if (!incident || !allocation || wmi_allocation_state(heap, allocation) > WMI_FREED_HEADER)
        return;
    const char *header = allocation - WMI_HEADERS_BEFORE;
    const wmi_unit size = wmi_read_unit(header);
    incident->start = (wmi_u64)allocation;
    incident->bytes = wmi_header_bytes(size);
    incident->owner =
        wmi_header_owner(size, wmi_read_unit(header + 16), (wmi_u64)(header - heap.base));
}

/* Reports the first write into new memory since it was freed, and makes it all poison. */
WMI_DEVICE void wmi_audit_freed(const wm_heap_ref &heap, char *start, size_t bytes, wmi_site at) {
    const char *freed = nullptr, *freed_end = nullptr, *end = start + bytes;
    for (char *damage = start; (damage = wmi_first_damage(damage, end)) != nullptr;) {
        char *unit = damage - (size_t)damage % 16;
        const wmi_u32 kind = wmi_header_at(heap, unit);
        if (kind > WMI_OWNER_HEADER) {
            wmi_record_damage(heap, WMI_WRITE_AFTER_FREE, damage,
                              damage < freed_end ? freed : nullptr, at);
            break;
        }
        if (kind == WMI_FREED_HEADER) {
            freed = unit + WMI_HEADERS_BEFORE;
            freed_end = freed + wmi_header_bytes(wmi_read_unit(unit)) + WMI_GUARD_BYTES;
        }
        damage = unit + 16;
    }
    wmi_fill(start, bytes, WMI_POISON_BYTE);
}

inline __device__ __noinline__ char *wmi_new_checked(const wm_heap_ref &heap, size_t bytes,
                                                     size_t alignment, wmi_site at) {
    if ((bytes | alignment) >> 40)
        return nullptr;
    const size_t front = wmi_front_bytes(alignment);
    char *start = wmi_allocate_aligned(heap, front + bytes + WMI_GUARD_BYTES, alignment);
    if (!start)
        return nullptr;
    wmi_audit_freed(heap, start, wmi_held_bytes(heap, start), at);

    char *allocation = start + front;
    const wmi_caller owner = wmi_this_caller(wmi_site_of(heap, at));
    const wmi_u32 alignment_bits = (wmi_u32)__ffsll((long long)alignment) - 1;
    wmi_write_header(
        heap, allocation - WMI_HEADERS_BEFORE, WMI_LIVE_HEADER,
        {0, owner.site << 16 | alignment_bits << 8 | (wmi_u32)(bytes >> 32), (wmi_u32)bytes, 0});
    wmi_write_header(
        heap, allocation - WMI_HEADERS_BEFORE + 16, WMI_OWNER_HEADER,
        {0, owner.block_x, (wmi_u32)owner.block_z << 16 | owner.block_y, owner.thread});
    wmi_fill(allocation, bytes, WMI_FRESH_BYTE);
    return allocation;
}

/* Reports the free of a pointer that has no size header. Returns the start of its memory, now
 * poison, if it is a live allocation all the same, whose header a stray write has destroyed. */
WMI_DEVICE char *wmi_retire_without_header(const wm_heap_ref &heap, char *allocation, wmi_site at) {
    char *header = (char *)((wmi_u64)allocation - WMI_HEADERS_BEFORE);
    if (wmi_locate_live(heap, header).misuse == WMI_NO_MISUSE &&
        !wmi_is_poison(wmi_read_unit(header))) {
        wmi_record_damage(heap, WMI_UNDERRUN, header, nullptr, at);
        wmi_fill(header, wmi_held_bytes(heap, header), WMI_POISON_BYTE);
        return header;
    }
    const wmi_place place = wmi_locate_live(heap, allocation);
    if (place.misuse == WMI_FREE_FOREIGN || place.misuse == WMI_FREE_VACANT) {
        wmi_record_damage(heap, place.misuse, allocation, nullptr, at);
    } else {
        const char *start = heap.base + ((size_t)place.page << heap.page_shift) +
                            (size_t)place.slot * place.slot_bytes;
        wmi_record_damage(heap, WMI_FREE_INTERIOR, allocation, start + WMI_HEADERS_BEFORE, at);
    }
    return nullptr;
}

/* Tests and poisons all that lies before an allocation, apart from its headers. A broken owner
 * header that is poison has been reported by the host. */
WMI_DEVICE void wmi_audit_front(const wm_heap_ref &heap, char *start, char *allocation,
                                wmi_site at) {
    char *header = allocation - WMI_HEADERS_BEFORE;
    char *guard = wmi_header_at(heap, header + 16) == WMI_OWNER_HEADER ? header + 32 : header + 16;
    const char *damage = wmi_first_damage(guard, allocation);
    if (damage || (damage = wmi_first_damage(start, header)) != nullptr)
        wmi_record_damage(heap, WMI_UNDERRUN, damage, allocation, at);
    wmi_fill(start, (size_t)(header - start), WMI_POISON_BYTE);
    wmi_fill(guard, (size_t)(allocation - guard), WMI_POISON_BYTE);
}

/* Marks an allocation as freed, and tests its guards. Returns the start of its memory, now poison
 * but for the headers, or NULL if it had been freed before. */
WMI_DEVICE char *wmi_retire_with_header(const wm_heap_ref &heap, char *allocation, wmi_site at) {
    char *header = allocation - WMI_HEADERS_BEFORE;
    const wmi_unit size = wmi_read_unit(header);
    const wmi_u32 live = wmi_header_checksum(size, (wmi_u64)(header - heap.base));
    if (atomicCAS((wmi_u32 *)header, live, live + WMI_FREED_HEADER) != live) {
        wmi_record_damage(heap, WMI_FREE_VACANT, allocation, allocation, at);
        return nullptr;
    }
    char *start = allocation - wmi_front_bytes(1ull << (size.a >> 8 & 0xff));
    const char *end = start + wmi_held_bytes(heap, start);
    wmi_audit_front(heap, start, allocation, at);
    if (const char *damage = wmi_first_damage(allocation + wmi_header_bytes(size), end))
        wmi_record_damage(heap, WMI_OVERRUN, damage, allocation, at);
    wmi_fill(allocation, (size_t)(end - allocation), WMI_POISON_BYTE);
    return start;
}

inline __device__ __noinline__ void wmi_delete_checked(const wm_heap_ref &heap, char *allocation,
                                                       wmi_site at) {
    const char *start = wmi_allocation_state(heap, allocation) <= WMI_FREED_HEADER
                            ? wmi_retire_with_header(heap, allocation, at)
                            : wmi_retire_without_header(heap, allocation, at);
    if (start)
        wmi_release_memory(heap, start);
}

WMI_DEVICE char *wmi_new_allocation(const wm_heap_ref &heap, size_t bytes, size_t alignment,
                                    wmi_site at) {
    return wmi_new_checked(heap, bytes ? bytes : 1, alignment, at);
}

WMI_DEVICE void wmi_delete_allocation(const wm_heap_ref &heap, void *memory, wmi_site at) {
    wmi_delete_checked(heap, (char *)memory, at);
}

WMI_DEVICE size_t wmi_allocation_bytes(const wm_heap_ref &heap, const void *memory) {
    return wmi_allocation_state(heap, memory) == WMI_LIVE_HEADER
               ? wmi_header_bytes(wmi_read_unit((const char *)memory - WMI_HEADERS_BEFORE))
               : 0;
}

/* An allocation always moves, so that a stale pointer to it shows. */
WMI_DEVICE bool wmi_resize_in_place(const wm_heap_ref &, void *, size_t) {
    return false;
}

#endif
