/* Copying and zeroing allocations, for realloc and calloc. All are aligned to 16 bytes, and `from`
 * is NULL to write zeros. */
#ifndef WORKMEM_DETAIL_HEAP_COPY_CUH
#define WORKMEM_DETAIL_HEAP_COPY_CUH

#include "../common/lanes.cuh"

/* In units of 16 bytes. */
enum {
    WMI_COPY_BATCH = 4,  /* that a thread has in flight: 16 registers */
    WMI_COPY_PIECE = 32, /* that a thread fetches into the L1 cache at once */
    WMI_COPY_AHEAD = 128 /* from there to what it prefetches into the L2 cache */
};

WMI_DEVICE void wmi_copy_batch(uint4 *to, const uint4 *from, size_t step) {
    uint4 batch[WMI_COPY_BATCH] = {};
    for (wmi_u32 i = 0; from && i < WMI_COPY_BATCH; i++)
        batch[i] = from[i * step];
    for (wmi_u32 i = 0; i < WMI_COPY_BATCH; i++)
        to[i * step] = batch[i];
}

/* The share of thread `rank` of `count`, whose accesses coalesce. */
WMI_DEVICE void wmi_copy_interleaved(void *to, const void *from, size_t bytes, wmi_u32 rank,
                                     wmi_u32 count) {
    uint4 *target = (uint4 *)to;
    const uint4 *source = (const uint4 *)from;
    size_t i = rank;
    WMI_NO_UNROLL
    for (; i + (WMI_COPY_BATCH - 1) * count < bytes / 16; i += WMI_COPY_BATCH * count)
        wmi_copy_batch(target + i, from ? source + i : nullptr, count);
    WMI_NO_UNROLL
    for (; i < bytes / 16; i += count)
        target[i] = from ? source[i] : make_uint4(0, 0, 0, 0);
    WMI_NO_UNROLL
    for (i = bytes / 16 * 16 + rank; i < bytes; i += count)
        ((char *)to)[i] = from ? ((const char *)from)[i] : (char)0;
}

/* The same for a few threads, whose speed is bound by latency. Each takes whole pieces, and reads a
 * word of each 32-byte sector first, so that a piece costs one trip to the L2 cache and not eight.
 * Those words are stored, to be overwritten, since the compiler drops a load that nothing uses.
 * Returns the bytes that it covered. */
WMI_DEVICE size_t wmi_copy_pieces(void *to, const void *from, size_t bytes, wmi_u32 rank,
                                  wmi_u32 count) {
    const size_t units = bytes / 16 / WMI_COPY_PIECE * WMI_COPY_PIECE;
    WMI_NO_UNROLL
    for (size_t at = rank * WMI_COPY_PIECE; at < units; at += count * WMI_COPY_PIECE) {
        uint4 *target = (uint4 *)to + at;
        const uint4 *source = (const uint4 *)from + at;
        if (!from) {
            for (wmi_u32 i = 0; i < WMI_COPY_PIECE; i++)
                target[i] = make_uint4(0, 0, 0, 0);
            continue;
        }
        for (wmi_u32 i = 0; at + WMI_COPY_AHEAD < units && i < WMI_COPY_PIECE; i += 8)
            wmi_prefetch(source + WMI_COPY_AHEAD + i);
        wmi_u32 touched = 0;
        for (wmi_u32 i = 0; i < WMI_COPY_PIECE; i += 2)
            touched ^= source[i].x;
        target[WMI_COPY_PIECE - 1].x = touched;
        for (wmi_u32 i = 0; i < WMI_COPY_PIECE; i += WMI_COPY_BATCH)
            wmi_copy_batch(target + i, source + i, 1);
    }
    return units * 16;
}

/* Each lane's own `bytes`, which may be none. Lanes do short ones alone, and share each
 * long one. */
WMI_DEVICE void wmi_copy_or_zero(void *to, const void *from, size_t bytes) {
    const wmi_u32 warp = wmi_active_lanes(), rank = wmi_rank_in(warp), count = wmi_bit_count(warp);
    const bool is_long = bytes >= WMI_COPY_PIECE * 16;
    if (!is_long)
        wmi_copy_interleaved(to, from, bytes, 0, 1);
    __syncwarp(warp);
    for (wmi_u32 left = __ballot_sync(warp, is_long); left; left &= left - 1) {
        const int owner = (int)wmi_lowest_bit(left);
        char *target = (char *)__shfl_sync(warp, (wmi_u64)to, owner);
        const char *source = (const char *)__shfl_sync(warp, (wmi_u64)from, owner);
        const size_t length = __shfl_sync(warp, (wmi_u64)bytes, owner);
        const size_t done = count < 8 ? wmi_copy_pieces(target, source, length, rank, count) : 0;
        wmi_copy_interleaved(target + done, source ? source + done : nullptr, length - done, rank,
                             count);
    }
    __syncwarp(warp);
}

#endif
