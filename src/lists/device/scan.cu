/* From the lists' sizes to the offsets. Sums are 64-bit whatever the offsets' width, and offsets
 * stop at what the output can hold, so that work which follows in the stream stays in bounds. */
#include "launch.cuh"

#include <cub/device/device_scan.cuh>

#include <iterator>

struct wmi_add {
    __host__ __device__ wmi_u64 operator()(wmi_u64 a, wmi_u64 b) const {
        return a + b;
    }
};

/* An output iterator that is its own reference. */
struct wmi_offset_writer {
    using iterator_category = std::random_access_iterator_tag;
    using value_type = wmi_u64;
    using difference_type = ptrdiff_t;
    using pointer = void;
    using reference = wmi_offset_writer;

    wmi_csr csr;
    wmi_lists_fault *faults;
    wmi_u32 list_count, list;

    __host__ __device__ wmi_offset_writer operator+(difference_type by) const {
        return {csr, faults, list_count, list + (wmi_u32)by};
    }
    __host__ __device__ wmi_offset_writer operator[](difference_type by) const {
        return *this + by;
    }
    __host__ __device__ wmi_offset_writer operator*() const {
        return *this;
    }

    __device__ void operator=(wmi_u64 sum) const { /* NOLINT(misc-unconventional-assign-operator) */
        if (list == list_count)
            *csr.total = sum;
        if (!csr.offsets)
            return;
        const wmi_u64 offset = min(sum, csr.capacity);
        if (csr.offset_bytes == 4)
            ((wmi_u32 *)csr.offsets)[list] = (wmi_u32)min(offset, (wmi_u64)INT32_MAX);
        else
            ((wmi_u64 *)csr.offsets)[list] = offset;
        if (list == list_count && csr.offset_bytes == 4 && sum > INT32_MAX)
            record(WMI_LISTS_OFFSET_OVERFLOW, sum);
        if (list == list_count && sum > csr.capacity)
            record(WMI_LISTS_SHORT_OUTPUT, sum);
    }

    __device__ void record(int kind, wmi_u64 total) const {
        if (atomicAdd(&faults[kind].count, 1ull) == 0) {
            faults[kind].value = total;
            faults[kind].limit = csr.capacity;
        }
    }
};

cudaError_t wmi_scan_sizes(const wm_lists_ref *lists, wmi_csr *csr, cudaStream_t stream) {
    const wmi_offset_writer offsets = {*csr, lists->wmi_faults, lists->wmi_count, 0};
    return cub::DeviceScan::ExclusiveScan(csr->scan_scratch, csr->scan_bytes, lists->wmi_sizes,
                                          offsets, wmi_add(), 0ull, (int)lists->wmi_count + 1,
                                          stream);
}
