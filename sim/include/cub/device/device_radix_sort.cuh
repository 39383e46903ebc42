/* The one sort of CUB's that the library uses, done by one thread. */
#ifndef WORKMEM_SIM_CUB_DEVICE_RADIX_SORT_CUH
#define WORKMEM_SIM_CUB_DEVICE_RADIX_SORT_CUH

#include <cuda_runtime.h>

#include <algorithm>
#include <numeric>
#include <vector>

namespace cub {

template <class T>
struct DoubleBuffer {
    T *current, *alternate;

    T *Current() const {
        return current;
    }
};

inline void sim_sort(DoubleBuffer<unsigned> keys, DoubleBuffer<unsigned> values, int count,
                     unsigned mask) {
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) {
        return (keys.current[a] & mask) < (keys.current[b] & mask);
    });
    for (int i = 0; i < count; i++) {
        keys.alternate[i] = keys.current[order[i]];
        values.alternate[i] = values.current[order[i]];
    }
}

struct DeviceRadixSort {
    static cudaError_t SortPairs(void *scratch, size_t &bytes, DoubleBuffer<unsigned> &keys,
                                 DoubleBuffer<unsigned> &values, int count, int first_bit,
                                 int end_bit, cudaStream_t stream) {
        bytes = 1;
        if (!scratch)
            return cudaSuccess;
        const cudaLaunchConfig_t one = {1, 1, 0, stream, nullptr, 0};
        const unsigned mask = (unsigned)((1ull << end_bit) - (1ull << first_bit));
        const cudaError_t error = cudaLaunchKernelEx(&one, sim_sort, keys, values, count, mask);
        std::swap(keys.current, keys.alternate);
        std::swap(values.current, values.alternate);
        return error;
    }
};

} // namespace cub

#endif
