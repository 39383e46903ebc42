"""Numba: arrays of run-time size in a kernel, lists, and workspaces.

Importing this turns on Numba's reference counting (CUDA_ENABLE_NRT) for all later compilation, as
device functions compiled with and without it cannot be mixed.
"""

import importlib

import numpy as np

try:
    import numba_cuda  # noqa: F401 - Without it, numba.cuda is an older target.
    from numba.cuda import config
except ImportError as error:
    raise ImportError(
        "workmem.numba needs numba-cuda: pip install 'workmem[numba]'"
    ) from error

from .._source import get_include
from ._allocator import free, malloc
from ._jit import Kernel, jit

__all__ = ["Kernel", "free", "jit", "malloc"]

if not hasattr(
    np, "row_stack"
):  # NumPy 2.5 dropped this alias, which numba-cuda 0.30 looks up.
    vars(np)["row_stack"] = np.vstack
    try:
        importlib.import_module("numba.cuda.np.arrayobj")
    finally:
        del vars(np)["row_stack"]

config.CUDA_ENABLE_NRT = True
config.CUDA_NVRTC_EXTRA_SEARCH_PATHS = ":".join(
    filter(None, (config.CUDA_NVRTC_EXTRA_SEARCH_PATHS, get_include()))
)
