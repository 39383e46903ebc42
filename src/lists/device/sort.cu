/* Sorting each list of the output, by stable radix sorts of all items: on each 32-bit digit of the
 * item from the least significant, and last on the list's number. One instance of CUB's sort thus
 * serves every item type and any mix of lengths, and unlike its segmented sort it can
 * be captured. */
#include "launch.cuh"

#include <cub/device/device_radix_sort.cuh>

#include <utility>

namespace {

/* Up to 4 bytes of each item, as a number whose unsigned order is theirs. */
struct digit {
    wmi_u32 at, bytes;
    wmi_u32 sign_bit; /* to flip, if this is the top of a signed key */
    int sign_byte;    /* of a float key, whose other bits count down when it is negative; or -1 */
};

/* Places from the number of items up to `count` are padding, which belongs to no list. */
struct items {
    wmi_csr csr;
    wmi_u32 list_count, item_bytes, count;

    __device__ bool has(wmi_u32 i) const {
        return i < wmi_offset(csr, list_count);
    }
    __device__ unsigned char *operator[](wmi_u32 i) const {
        return (unsigned char *)csr.values + (size_t)i * item_bytes;
    }
};

__device__ wmi_u32 read_digit(const unsigned char *item, digit which) {
    wmi_u32 bits = 0;
    for (wmi_u32 i = 0; i < which.bytes; i++)
        bits |= (wmi_u32)item[which.at + i] << 8 * i;
    const bool negative = which.sign_byte >= 0 && item[which.sign_byte] >> 7;
    return bits ^ (negative ? ~0u : which.sign_bit);
}

/* With no `order`, the items are in their first places. */
__global__ void wmi_load_digits(items all, digit which, const wmi_u32 *order, wmi_u32 *digits) {
    const wmi_u32 i = wmi_thread_in_grid();
    if (i >= all.count)
        return;
    const wmi_u32 item = order ? order[i] : i;
    digits[i] = all.has(item) ? read_digit(all[item], which) : 0;
}

/* Undoes read_digit, for items that are one digit. */
__global__ void wmi_store_digits(items all, digit which, const wmi_u32 *digits) {
    const wmi_u32 i = wmi_thread_in_grid();
    if (i >= all.count || !all.has(i))
        return;
    const bool negative = which.sign_byte >= 0 && !(digits[i] & which.sign_bit);
    const wmi_u32 bits = digits[i] ^ (negative ? ~0u : which.sign_bit);
    for (wmi_u32 byte = 0; byte < which.bytes; byte++)
        all[i][byte] = (unsigned char)(bits >> 8 * byte);
}

/* `order` may be NULL. Padding gets the number after the last list's. */
__global__ void wmi_number_items(items all, wmi_u32 *lists, wmi_u32 *order) {
    const wmi_u32 i = wmi_thread_in_grid();
    if (i >= all.count)
        return;
    lists[i] = wmi_list_at(all.csr, all.list_count, i, 0);
    if (order)
        order[i] = i;
}

/* to[i] = from[order[i]] for the first `count` elements of `bytes`, or for the items alone. */
__global__ void wmi_permute(items all, bool padding_too, const wmi_u32 *order, const void *from,
                            void *to, size_t bytes) {
    const wmi_u32 i = wmi_thread_in_grid();
    if (i >= all.count || !(padding_too || all.has(i)))
        return;
    const size_t source = order ? order[i] : i;
    if ((bytes | (size_t)from | (size_t)to) % 4 == 0)
        for (size_t k = 0, words = bytes / 4; k < words; k++)
            ((wmi_u32 *)to)[i * words + k] = ((const wmi_u32 *)from)[source * words + k];
    else
        for (size_t k = 0; k < bytes; k++)
            ((char *)to)[i * bytes + k] = ((const char *)from)[source * bytes + k];
}

#define TRY(call)                                                                                  \
    do {                                                                                           \
        if (const cudaError_t error = (call); error != cudaSuccess)                                \
            return error;                                                                          \
    } while (0)

struct sorter {
    items all;
    wm_csr_options options;
    cudaStream_t stream;
    cub::DoubleBuffer<wmi_u32> keys = {}, payloads = {};
    void *scratch = nullptr, *copies = nullptr;
    size_t scratch_bytes = 0;

    /* With no scratch, it only sets scratch_bytes. */
    cudaError_t sort_pairs(wmi_u32 bits) {
        return cub::DeviceRadixSort::SortPairs(scratch, scratch_bytes, keys, payloads,
                                               (int)all.count, 0, (int)bits, stream);
    }

    cudaError_t sort_by_list() {
        return sort_pairs(32 - __builtin_clz(all.list_count | 1));
    }

    digit key_digit(wmi_u32 at) const {
        const wmi_u32 key_bytes = (wmi_u32)options.key_bytes, bytes = key_bytes < 4 ? key_bytes : 4;
        const bool has_sign = options.sort != WM_SORT_UNSIGNED && at + bytes == key_bytes;
        return {at, bytes, has_sign ? 1u << (8 * bytes - 1) : 0,
                options.sort == WM_SORT_FLOAT ? (int)key_bytes - 1 : -1};
    }

    bool items_are_digits() const {
        return all.item_bytes <= 4 && options.key_bytes == all.item_bytes;
    }

    /* The items themselves go through both sorts, which saves every random access. */
    cudaError_t sort_digits() {
        const digit whole = key_digit(0);
        TRY(wmi_launch(wmi_load_digits, all.count, stream, all, whole, nullptr, keys.Current()));
        TRY(wmi_launch(wmi_number_items, all.count, stream, all, payloads.Current(), nullptr));
        TRY(sort_pairs(8 * whole.bytes));
        std::swap(keys, payloads);
        TRY(sort_by_list());
        return wmi_launch(wmi_store_digits, all.count, stream, all, whole, payloads.Current());
    }

    cudaError_t sort_by(digit which) {
        TRY(wmi_launch(wmi_load_digits, all.count, stream, all, which, payloads.Current(),
                       keys.Current()));
        return sort_pairs(8 * which.bytes);
    }

    /* The items' places are sorted. `copies` holds their lists' numbers, and then the items. */
    cudaError_t sort_places() {
        const wmi_u32 key_bytes = (wmi_u32)options.key_bytes;
        TRY(wmi_launch(wmi_number_items, all.count, stream, all, (wmi_u32 *)copies,
                       payloads.Current()));
        for (wmi_u32 words = (all.item_bytes - key_bytes + 3) / 4; words > 0; words--) {
            const wmi_u32 at = key_bytes + 4 * (words - 1), left = all.item_bytes - at;
            TRY(sort_by({at, left < 4 ? left : 4, 0, -1}));
        }
        for (wmi_u32 at = 0; at < key_bytes; at += 4)
            TRY(sort_by(key_digit(at)));
        TRY(wmi_launch(wmi_permute, all.count, stream, all, true, payloads.Current(), copies,
                       keys.Current(), sizeof(wmi_u32)));
        TRY(sort_by_list());
        TRY(wmi_launch(wmi_permute, all.count, stream, all, false, payloads.Current(),
                       all.csr.values, copies, all.item_bytes));
        return wmi_launch(wmi_permute, all.count, stream, all, false, nullptr, copies,
                          all.csr.values, all.item_bytes);
    }

    cudaError_t sort() {
        TRY(sort_pairs(32));
        const size_t padded = (all.count + (size_t)63) / 64 * 64; /* keeps each array aligned */
        const size_t copy_words = items_are_digits() ? 0 : (all.item_bytes + 3) / 4;
        void *memory;
        TRY(cudaMallocAsync(&memory, padded * (4 + copy_words) * 4 + scratch_bytes, stream));
        wmi_u32 *const words = (wmi_u32 *)memory;
        keys = {words, words + padded};
        payloads = {words + 2 * padded, words + 3 * padded};
        copies = words + 4 * padded;
        scratch = words + (4 + copy_words) * padded;
        const cudaError_t sorted = items_are_digits() ? sort_digits() : sort_places();
        const cudaError_t freed = cudaFreeAsync(memory, stream);
        return sorted != cudaSuccess ? sorted : freed;
    }
};

} // namespace

cudaError_t wmi_sort_lists(const wm_lists_ref *lists, const wmi_csr *csr, wmi_u32 most_items,
                           const wm_csr_options *options, cudaStream_t stream) {
    const items all = {*csr, lists->wmi_count, lists->wmi_format & WMI_FORMAT_ITEM_MASK,
                       most_items};
    return sorter{all, *options, stream}.sort();
}
