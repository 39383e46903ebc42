"""A histogram in CuPy, with far more bins than shared memory holds."""

import cupy as cp
import numpy as np
import workmem

SOURCE = r"""
#include <workmem/workmem.cuh>

template <class Space>
__global__ void histogram(Space space, const int *keys, int count, unsigned *out) {
    WM_ENTER(space);
    auto bins = wm_reduction<unsigned>(space, 0, wm_sum(), out);
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        wm_reduce_scatter(bins, keys[i], 1);
}
"""

kernel = workmem.cupy.RawKernel(SOURCE, "histogram")
for bins in (
    1_000,
    1_000_000,
):  # One kernel serves both: in shared memory, and past it.
    keys = np.random.default_rng(1).integers(bins, size=10_000_000, dtype=np.int32)
    out = cp.empty(bins, cp.uint32)
    with workmem.Plan(kernel, 256, workmem.reduction("u4", bins)) as plan:
        plan(1024, cp.asarray(keys), len(keys), out)
        plan.check()
    assert np.array_equal(out.get(), np.bincount(keys, minlength=bins))
    print(f"{bins:,} bins match NumPy")
