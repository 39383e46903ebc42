import numpy as np
import workmem
from numba import cuda


@workmem.numba.jit(workmem.Heap())  # a heap with no size
def sums(out: np.ndarray) -> None:
    i = cuda.grid(1)
    out[i] = np.ones(i % 100 + 1).sum()  # an array of run-time size, in a kernel


out = cuda.device_array(256 * 256)
sums[256, 256](out)
assert (out.copy_to_host() == np.arange(256 * 256) % 100 + 1).all()
