/* Checked mode's marks in the heap's own memory, as both the kernels and the host read them.
 *
 *      poison | size header | owner header | 16 B of poison | the user's bytes | 16 B or more of
 * poison
 *
 * Every byte that is not a live allocation's, or a header, is poison. Freeing poisons the
 * allocation and leaves its headers, so that a later write there has an owner. Each header proves
 * itself, since a later slot may cover one and not the other. */
#ifndef WORKMEM_DETAIL_HEAP_GUARDS_H
#define WORKMEM_DETAIL_HEAP_GUARDS_H

#include "record.h"

enum {
    WMI_POISON_BYTE = 0xdd,
    WMI_FRESH_BYTE = 0xcd,
    WMI_GUARD_BYTES = 16,
    WMI_HEADERS_BEFORE = 48, /* from the size header to the user's bytes */
    WMI_SITES = 1024,
    WMI_UNKNOWN_THREAD = 1 << 30
};

/* 16 bytes of the heap, on a 16-byte boundary.
 *
 *      size header:   checksum | site:16, log2 alignment:8, high bytes:8 | low bytes | 0
 *      owner header:  checksum | block x | block z:16, y:16 | thread */
typedef struct wmi_unit {
    wmi_u32 checksum, a, b, c;
} wmi_unit;

typedef enum wmi_header_kind {
    WMI_LIVE_HEADER,
    WMI_FREED_HEADER,
    WMI_OWNER_HEADER
} wmi_header_kind;

/* The checksum of a header of the first kind, `offset` bytes into the heap. Other kinds add
 * to it. */
WMI_BOTH wmi_u32 wmi_header_checksum(wmi_unit unit, wmi_u64 offset) {
    const wmi_u64 odd = 0x9e3779b97f4a7c15ull;
    wmi_u64 hash = (offset + 1) * odd;
    hash = (hash ^ hash >> 29 ^ unit.a) * odd;
    hash = (hash ^ hash >> 29 ^ unit.b) * odd;
    hash = (hash ^ hash >> 29 ^ unit.c) * odd;
    return (wmi_u32)(hash >> 32);
}

/* A wmi_header_kind, or a larger number for a unit that is no header. */
WMI_BOTH wmi_u32 wmi_header_kind_of(wmi_unit unit, wmi_u64 offset) {
    return unit.checksum - wmi_header_checksum(unit, offset);
}

WMI_BOTH bool wmi_is_poison(wmi_unit unit) {
    const wmi_u32 poison = WMI_POISON_BYTE * 0x01010101u;
    return unit.checksum == poison && unit.a == poison && unit.b == poison && unit.c == poison;
}

WMI_BOTH wmi_u64 wmi_header_bytes(wmi_unit size) {
    return (wmi_u64)(size.a & 0xff) << 32 | size.b;
}

/* From the start of the memory that holds an allocation to the user's bytes. */
WMI_BOTH wmi_u64 wmi_front_bytes(wmi_u64 alignment) {
    return (WMI_HEADERS_BEFORE + alignment - 1) & ~(alignment - 1);
}

/* Who allocated the allocation whose size header is at `offset`. With a broken owner header, only
 * where. */
WMI_BOTH wmi_caller wmi_header_owner(wmi_unit size, wmi_unit owner, wmi_u64 offset) {
    const bool whole = wmi_header_kind_of(owner, offset + 16) == WMI_OWNER_HEADER;
    const wmi_caller caller = {owner.a, (unsigned short)owner.b, (unsigned short)(owner.b >> 16),
                               whole ? owner.c : (wmi_u32)WMI_UNKNOWN_THREAD, size.a >> 16};
    return caller;
}

/* A source line that has called the heap. A table of WMI_SITES follows the heap's record. */
typedef struct wmi_site_entry {
    wmi_u64 key; /* 0 while the entry is unused */
    wmi_u32 line;
    char file[116]; /* the end of its name */
} wmi_site_entry;

#endif
