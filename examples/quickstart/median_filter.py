"""A median filter in Numba, whose window has a width that is known only at run time."""

import numpy as np
import workmem
from numba import cuda
from scipy import ndimage

heap = workmem.Heap()


@workmem.numba.jit(heap)
def median_filter(signal: np.ndarray, width: int, out: np.ndarray) -> None:
    i = cuda.grid(1)
    if i >= len(signal):
        return
    window = np.empty(width, np.float32)  # freed when the thread is done with it
    for k in range(width):  # an insertion sort
        value = signal[min(max(i + k - width // 2, 0), len(signal) - 1)]
        while k > 0 and window[k - 1] > value:
            window[k] = window[k - 1]
            k -= 1
        window[k] = value
    out[i] = window[width // 2]


signal = np.random.default_rng(1).random(200_000, np.float32)
out = cuda.device_array_like(signal)
for width in (5, 31, 101):
    median_filter[len(signal) // 256 + 1, 256](cuda.to_device(signal), width, out)
    expected = ndimage.median_filter(signal, width, mode="nearest")
    assert np.array_equal(out.copy_to_host(), expected)
    print(f"a window of {width} matches SciPy")
