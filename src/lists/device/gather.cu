/* Copying the items to their places in the output, at one speed for any mix of lengths.
 *
 * As in a merge path, item k of list i has the position offsets[i] + k + LIST_WEIGHT * i, and each
 * warp takes an equal share of the positions. So a long list spreads over many warps, and so does a
 * run of empty ones. A warp takes its lists 32 at a time, a lane to a list. In each round every
 * lane offers the next of its list's segments, newest first, and the warp copies all of them
 * together. */
#include "launch.cuh"

#include <workmem/detail/lists/segment.cuh>

#include <algorithm>

namespace {

enum {
    LIST_WEIGHT = 4,
    ROWS_IN_FLIGHT = 8, /* loads that each lane issues before its first store */
    SHARE_BYTES =
        4096, /* small, so that the warps that run together read and write close together */
    BLOCKS_PER_SM = 256 /* bounds the grid, as the capacity may be far above the number of items */
};

/* `start` numbers its first word among those of the round, and `to` in the output. */
template <class Word>
struct __align__(16) piece {
    const Word *from;
    wmi_u32 start, to;
};

/* Copies each lane's `count` words from `from` to `output + to`. The words of all lanes are laid
 * end to end and cut into rows of 32, so that every lane is busy however short the pieces are. */
template <class Word>
__device__ __forceinline__ void copy_pieces(const Word *from, Word *output, wmi_u32 to,
                                            wmi_u32 count) {
    __shared__ piece<Word> of_block[WMI_LISTS_BLOCK];
    piece<Word> *pieces = of_block + threadIdx.x / 32 * 32;
    const wmi_u32 lane = wmi_lane();
    wmi_u32 end = count;
    for (wmi_u32 by = 1; by < 32; by *= 2) {
        const wmi_u32 before = __shfl_up_sync(~0u, end, by);
        end += lane >= by ? before : 0;
    }
    const wmi_u32 total = __shfl_sync(~0u, end, 31), start = count ? end - count : ~0u / 2;
    const wmi_u32 rank = wmi_rank_in(__ballot_sync(~0u, count > 0));
    if (count)
        pieces[rank] = {from, start, to};
    __syncwarp();

    wmi_u32 begun = 0; /* pieces that start before this row */
    for (wmi_u32 first = 0; first < total; first += 32 * ROWS_IN_FLIGHT) {
        Word words[ROWS_IN_FLIGHT];
        wmi_u32 places[ROWS_IN_FLIGHT];
#pragma unroll
        for (wmi_u32 i = 0; i < ROWS_IN_FLIGHT; i++) {
            const wmi_u32 row = first + 32 * i;
            const wmi_u32 starts = wmi_or_across(~0u, start - row < 32 ? 1u << (start - row) : 0);
            const piece<Word> mine = pieces[begun + wmi_bit_count(starts << (31 - lane)) - 1];
            const wmi_u32 word = row + lane - mine.start;
            begun += wmi_bit_count(starts);
            places[i] = mine.to + word;
            __builtin_assume(__isGlobal(mine.from));
            words[i] = row + lane < total ? mine.from[word] : 0;
        }
#pragma unroll
        for (wmi_u32 i = 0; i < ROWS_IN_FLIGHT; i++)
            if (first + 32 * i + lane < total)
                output[places[i]] = words[i];
    }
    __syncwarp();
}

/* Copies the items of 32 lists whose positions are in [from, to). True if later lists have some. */
template <class Word>
__device__ __forceinline__ bool copy_lists(const wm_lists_ref &lists, const wmi_csr &csr,
                                           wmi_u32 first_list, wmi_u64 from, wmi_u64 to) {
    const wmi_u32 item_bytes = lists.wmi_format & WMI_FORMAT_ITEM_MASK;
    const wmi_u32 item_words = item_bytes / sizeof(Word);
    const wmi_u32 list = min(first_list + wmi_lane(), lists.wmi_count);
    wmi_u64 link = list < lists.wmi_count ? lists.wmi_links[list] : 0;
    const wmi_u64 offset = wmi_offset(csr, list);
    const wmi_u64 size = wmi_offset(csr, min(list + 1, lists.wmi_count)) - offset;
    const wmi_u64 position = offset + (wmi_u64)LIST_WEIGHT * list;
    const wmi_u32 low = (wmi_u32)min(from - min(from, position), size);
    wmi_u32 high = (wmi_u32)min(to - min(to, position), size);

    const wmi_u64 first_item = __shfl_sync(~0u, offset + low, 0);
    Word *output = (Word *)csr.values + first_item * item_words;
    while (__any_sync(~0u, low < high)) {
        const wmi_segment segment = wmi_segment_of(lists, list, link, item_bytes);
        const wmi_u32 begin = max(low, segment.first), count = max(high, begin) - begin;
        high = min(high, segment.first);
        if (low < high)
            link = *wmi_segment_header(lists.wmi_heap.base, link);
        copy_pieces((const Word *)segment.items + (size_t)(begin - segment.first) * item_words,
                    output, (wmi_u32)(offset + begin - first_item) * item_words,
                    count * item_words);
    }
    return __all_sync(~0u, list < lists.wmi_count && position + size + LIST_WEIGHT < to);
}

/* wmi_list_at by a whole warp, which narrows the range 32-fold with each load. */
__device__ __forceinline__ wmi_u32 find_list(const wmi_csr &csr, wmi_u32 list_count,
                                             wmi_u64 position) {
    wmi_u32 low = 0;
    for (int shift = (int)wmi_highest_bit(list_count | 1) / 5 * 5; shift >= 0; shift -= 5) {
        const wmi_u64 list = low + ((wmi_u64)wmi_lane() << shift);
        const bool is_before =
            list <= list_count && wmi_offset(csr, (wmi_u32)list) + LIST_WEIGHT * list <= position;
        low += wmi_highest_bit(__ballot_sync(~0u, is_before)) << shift;
    }
    return low;
}

template <class Word>
__global__ void __launch_bounds__(WMI_LISTS_BLOCK, 4)
    wmi_gather(const __grid_constant__ wm_lists_ref lists, const __grid_constant__ wmi_csr csr,
               wmi_u64 share) {
    const wmi_u32 warps = gridDim.x * (WMI_LISTS_BLOCK / 32);
    const wmi_u64 positions =
        wmi_offset(csr, lists.wmi_count) + (wmi_u64)LIST_WEIGHT * lists.wmi_count;
    for (wmi_u64 from = wmi_thread_in_grid() / 32 * share; from < positions;
         from += warps * share) {
        wmi_u32 list = find_list(csr, lists.wmi_count, from);
        while (copy_lists<Word>(lists, csr, list, from, from + share))
            list += 32;
    }
}

} // namespace

cudaError_t wmi_gather_items(const wm_lists_ref *lists, const wmi_csr *csr, int sm_count,
                             cudaStream_t stream) {
    const wmi_u32 item_bytes = lists->wmi_format & WMI_FORMAT_ITEM_MASK;
    const size_t share = std::max<size_t>(SHARE_BYTES / std::max(item_bytes, 4u), 32 * LIST_WEIGHT);
    const size_t positions = csr->capacity + (size_t)LIST_WEIGHT * lists->wmi_count;
    const size_t threads =
        std::min((positions / share + 1) * 32, (size_t)sm_count * BLOCKS_PER_SM * WMI_LISTS_BLOCK);
    const bool in_words = (item_bytes | (size_t)csr->values) % sizeof(wmi_u32) == 0;
    return wmi_launch(in_words ? wmi_gather<wmi_u32> : wmi_gather<unsigned char>, threads, stream,
                      *lists, *csr, share);
}
