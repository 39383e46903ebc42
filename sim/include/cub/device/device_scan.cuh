/* The one scan of CUB's that the project uses, done by one thread. */
#ifndef WORKMEM_SIM_CUB_DEVICE_SCAN_CUH
#define WORKMEM_SIM_CUB_DEVICE_SCAN_CUH

#include <cuda_runtime.h>

namespace cub {

template <class In, class Out, class Operation, class Sum>
void sim_scan(In in, Out out, Operation operation, Sum sum, int count) {
    for (int i = 0; i < count; i++) {
        const Sum next = operation(sum, in[i]);
        out[i] = sum;
        sum = next;
    }
}

struct DeviceScan {
    template <class In, class Out, class Operation, class Sum>
    static cudaError_t ExclusiveScan(void *scratch, size_t &bytes, In in, Out out,
                                     Operation operation, Sum first, int count,
                                     cudaStream_t stream) {
        bytes = 1;
        const cudaLaunchConfig_t one = {1, 1, 0, stream, nullptr, 0};
        return scratch ? cudaLaunchKernelEx(&one, sim_scan<In, Out, Operation, Sum>, in, out,
                                            operation, first, count)
                       : cudaSuccess;
    }
};

} // namespace cub

#endif
