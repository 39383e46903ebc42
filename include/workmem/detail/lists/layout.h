/* The lists' metadata, as both the kernels and the host library read them.
 *
 * A list has a size, a link, and 48 bytes for its first items, each in an array indexed by list.
 * Later items lie in segments on the heap, which never move. The link names the newest segment, and
 * each segment's header holds the link to the one before:
 *
 *      inline items        segment                 segment
 *      [0, 12)   0 <-- link | [12, 32)   <-- link | [32, 68)   <-- links[list]
 *
 * With no call in flight, the newest segment holds the list's last item. A size and a link of zero
 * are an empty list. */
#ifndef WORKMEM_DETAIL_LISTS_LAYOUT_H
#define WORKMEM_DETAIL_LISTS_LAYOUT_H

#include "../common/base.h"

enum {
    WMI_LISTS_LAYOUT = 1, /* raised whenever these metadata change */
    WMI_INLINE_BYTES = 48,
    WMI_SEGMENT_HEADER_BYTES = 16, /* the link, padded so that the items stay aligned */
    WMI_LARGEST_ITEM_BYTES = 65536
};

/* What a kernel and its lists must agree on:   layout:8 | checked:1 | item bytes:23. */
enum { WMI_FORMAT_CHECKED = 1 << 23, WMI_FORMAT_ITEM_MASK = WMI_FORMAT_CHECKED - 1 };

WMI_BOTH wmi_u32 wmi_lists_format(bool checked, wmi_u32 item_bytes) {
    return WMI_LISTS_LAYOUT << 24 | (checked ? WMI_FORMAT_CHECKED : 0) | item_bytes;
}

/* Set in a size while pushes that found no room give their ranks back: see push.cuh. */
#define WMI_LIST_REFUSING 0x80000000u

/* The longest list. It leaves 2^23 ranks below that flag for pushes in flight. */
#define WMI_LONGEST_LIST (255u << 23)

/* A link is   owned:1 | 0:1 | offset:36 | first:13 | end:13,   so that one load gives all that a
 * push needs. The segment holds items [first, end), from 16 * offset bytes into the heap. Each
 * bound is exponent:5 | mantissa:8. Only checked mode sets `owned`, while the list has a writer. */
enum { WMI_LINK_FIRST_SHIFT = 13, WMI_LINK_OFFSET_SHIFT = 26 };
#define WMI_LINK_OWNED (1ull << 63)

WMI_BOTH wmi_u32 wmi_decode_bound(wmi_u32 bits) {
    return (bits & 255) << (bits >> 8 & 31);
}

WMI_BOTH wmi_u32 wmi_link_first(wmi_u64 link) {
    return wmi_decode_bound((wmi_u32)link >> WMI_LINK_FIRST_SHIFT);
}

/* 0 if the link names no segment. */
WMI_BOTH wmi_u32 wmi_link_end(wmi_u64 link) {
    return wmi_decode_bound((wmi_u32)link);
}

WMI_BOTH wmi_u64 wmi_link_offset(wmi_u64 link) {
    return (link & ~WMI_LINK_OWNED) >> WMI_LINK_OFFSET_SHIFT << 4;
}

WMI_BOTH wmi_u32 wmi_inline_items(wmi_u32 item_bytes) {
    return WMI_INLINE_BYTES / item_bytes;
}

/* The bytes from one list's inline items to the next list's. */
WMI_BOTH wmi_u32 wmi_inline_stride(wmi_u32 item_bytes) {
    return (wmi_inline_items(item_bytes) * item_bytes + 15) / 16 * 16;
}

/* What can go wrong, by falling priority, with the meaning of a fault's value and limit. */
enum {
    WMI_LISTS_WRONG_FORMAT,    /* the kernel's format; first in every release */
    WMI_LISTS_NO_SUCH_LIST,    /* the list number */
    WMI_LISTS_NO_SUCH_ITEM,    /* the index, and the list's size */
    WMI_LISTS_LANES_DISAGREE,  /* the list number of the warp's first lane */
    WMI_LISTS_HAS_WRITER,      /* the list number */
    WMI_LISTS_OUT_OF_MEMORY,   /* the list number */
    WMI_LISTS_TOO_LONG,        /* the list number */
    WMI_LISTS_OFFSET_OVERFLOW, /* the items in all lists */
    WMI_LISTS_SHORT_OUTPUT,    /* the items in all lists, and the capacity */
    WMI_LISTS_FAULT_KINDS
};

/* The fault record of one kind. All but `count` describe the first since the last check. */
typedef struct wmi_lists_fault {
    wmi_u64 count, value, limit;
    wmi_u32 line;
    char file[100]; /* in checked mode */
} wmi_lists_fault;

#endif
