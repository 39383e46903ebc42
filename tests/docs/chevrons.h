/* For the simulator, docs.cmake rewrites kernel<<<...>>>(...) as chevrons(kernel, ...)(...). */
#ifndef WORKMEM_TESTS_DOCS_CHEVRONS_H
#define WORKMEM_TESTS_DOCS_CHEVRONS_H

#include "../../examples/support/portable.h"

template <class Kernel>
static auto chevrons(Kernel kernel, dim3 grid, dim3 block, size_t shared_bytes = 0,
                     cudaStream_t stream = 0) {
    return [=](const auto &...arguments) {
        launch_kernel(kernel, grid, block, shared_bytes, stream, arguments...);
    };
}

#endif
