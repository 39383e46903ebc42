/* An array in device memory that frees itself: the part of thrust::device_vector that the examples
 * need, since the simulator has no Thrust. */
#ifndef WORKMEM_SUPPORT_DEVICE_ARRAY_H
#define WORKMEM_SUPPORT_DEVICE_ARRAY_H

#include "example.h"

#include <vector>

template <class T>
class device_array {
    T *items = nullptr;
    size_t count;

  public:
    /* Not initialised. */
    explicit device_array(size_t length) : count(length) {
        CHECK_CUDA(cudaMalloc(&items, count * sizeof(T)));
    }
    explicit device_array(const std::vector<T> &host) : device_array(host.size()) {
        if (count > 0)
            CHECK_CUDA(cudaMemcpy(items, host.data(), count * sizeof(T), cudaMemcpyHostToDevice));
    }
    device_array(const device_array &) = delete;
    device_array &operator=(const device_array &) = delete;
    ~device_array() {
        CHECK_CUDA(cudaFree(items));
    }

    T *data() const {
        return items;
    }
    size_t size() const {
        return count;
    }
    std::vector<T> to_host() const {
        std::vector<T> host(count);
        if (count > 0)
            CHECK_CUDA(cudaMemcpy(host.data(), items, count * sizeof(T), cudaMemcpyDeviceToHost));
        return host;
    }
};

#endif
