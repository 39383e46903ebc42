/* What the lists' tests share. */
#ifndef WORKMEM_TESTS_LISTS_SUPPORT_CUH
#define WORKMEM_TESTS_LISTS_SUPPORT_CUH

#include "../support/streams.h"

#include <workmem/lists.cuh>

#include <algorithm>
#include <vector>

enum { BLOCK = 64 };

static inline __device__ unsigned thread_number() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

static inline unsigned blocks_for(size_t threads) {
    return (unsigned)((threads + BLOCK - 1) / BLOCK);
}

static inline __host__ __device__ unsigned mix(unsigned x) {
    x = (x ^ x >> 16) * 0x7feb352du;
    x = (x ^ x >> 15) * 0x846ca68bu;
    return x ^ x >> 16;
}

/* Lists on a heap of their own, which must end sound and with nothing left in it. */
struct fixture {
    wm_heap *heap;
    wm_lists *lists;
    wm_lists_ref ref;
    size_t count;

    fixture(size_t list_count, size_t item_bytes, size_t heap_bytes = SIZED(1024, 8) << 20)
        : count(list_count) {
        assert_ok(wm_heap_create(&heap, heap_bytes, NULL));
        assert_ok(wm_lists_create(&lists, heap, list_count, item_bytes, NULL));
        ref = wm_lists_get_ref(lists);
    }

    void finish() const {
        assert_ok(wm_lists_check(lists, 0));
        assert_ok(wm_lists_destroy(lists));
        assert_ok(wm_heap_check(heap, 0));
        assert_ok(wm_heap_check_leaks(heap, 0));
        assert_ok(wm_heap_validate(heap, 0));
        assert_ok(wm_heap_destroy(heap));
    }

    size_t items() const {
        wm_lists_stats stats = WM_LISTS_STATS_INIT;
        assert_ok(wm_lists_get_stats(lists, &stats, 0));
        assert_int_equal(stats.list_count, count);
        return stats.items;
    }

    size_t heap_bytes_in_use() const {
        wm_heap_stats stats = WM_HEAP_STATS_INIT;
        assert_ok(wm_heap_get_stats(heap, &stats, 0));
        return stats.in_use_bytes;
    }
};

template <class T>
using rows = std::vector<std::vector<T>>;

template <class T, class Offset>
static rows<T> rows_of(size_t list_count, const Offset *device_offsets, const T *device_values) {
    const Offset *offsets = HOST_COPY(Offset, device_offsets, list_count + 1);
    assert_int_equal(offsets[0], 0);
    const T *values = offsets[list_count] ? HOST_COPY(T, device_values, offsets[list_count]) : NULL;
    rows<T> found(list_count);
    for (size_t i = 0; i < list_count; i++) {
        assert_true(offsets[i] <= offsets[i + 1]);
        found[i].assign(values + offsets[i], values + offsets[i + 1]);
    }
    return found;
}

template <class T, class Offset = int>
static rows<T> exported(const fixture &made, wm_sort sort = WM_SORT_NONE, size_t key_bytes = 0) {
    const size_t items = made.items();
    Offset *offsets = DEVICE_ARRAY(Offset, made.count + 1);
    T *values = items ? DEVICE_ARRAY(T, items) : NULL;
    wm_csr_options options = WM_CSR_OPTIONS_INIT;
    options.sort = sort;
    options.key_bytes = key_bytes;
    assert_ok(wm_lists_to_csr(made.lists, offsets, sizeof(Offset), values, items, &options, 0));
    return rows_of(made.count, offsets, values);
}

template <class T>
static void assert_same_rows(const rows<T> &found, const rows<T> &expected) {
    assert_int_equal(found.size(), expected.size());
    for (size_t i = 0; i < found.size(); i++) {
        if (found[i].size() != expected[i].size())
            fail_msg("list %zu has %zu items, not %zu", i, found[i].size(), expected[i].size());
        if (!found[i].empty() &&
            memcmp(found[i].data(), expected[i].data(), found[i].size() * sizeof(T)) != 0)
            fail_msg("list %zu has the wrong items", i);
    }
}

template <class T>
static T *on_device(const std::vector<T> &values) {
    T *copy = DEVICE_ARRAY(T, values.size() + 1);
    if (!values.empty())
        assert_cuda(
            cudaMemcpy(copy, values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
    return copy;
}

template <class T>
static __global__ void write_rows(const __grid_constant__ wm_lists_ref lists, unsigned list_count,
                                  const size_t *offsets, const T *values) {
    const unsigned i = thread_number();
    if (i >= list_count)
        return;
    wm_lists_writer<T> mine(lists, i);
    for (size_t k = offsets[i]; k < offsets[i + 1]; k++)
        mine.push(values[k]);
}

/* Appends each row to its list, by a thread's writer. */
template <class T>
static void append(const fixture &made, const rows<T> &more) {
    std::vector<size_t> offsets = {0};
    std::vector<T> values;
    for (const std::vector<T> &row : more) {
        values.insert(values.end(), row.begin(), row.end());
        offsets.push_back(values.size());
    }
    LAUNCH(write_rows<T>, blocks_for(more.size()), BLOCK, made.ref, (unsigned)more.size(),
           on_device(offsets), on_device(values));
}

/* Rows of random bytes, of the lengths that `length_of` gives. */
template <class T, class Length>
static rows<T> random_rows(size_t list_count, Length length_of) {
    static unsigned drawn;
    rows<T> made(list_count);
    for (size_t i = 0; i < list_count; i++) {
        made[i].resize(length_of((unsigned)i));
        for (size_t k = 0; k < made[i].size() * sizeof(T); k++)
            ((unsigned char *)made[i].data())[k] = (unsigned char)mix(++drawn);
    }
    return made;
}

template <size_t Bytes>
struct blob {
    unsigned char bytes[Bytes];
};

#endif
