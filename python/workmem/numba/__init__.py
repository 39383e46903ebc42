"""Numba: arrays of run-time size in a kernel, lists, and workspaces.

Importing this turns on Numba's reference counting (CUDA_ENABLE_NRT) for all later compilation, as
device functions compiled with and without it cannot be mixed.
"""

try:
    from numba.cuda import config
except ImportError as error:
    raise ImportError("workmem.numba needs numba-cuda: pip install 'workmem[numba]'") from error

from .._source import get_include
from ._allocator import free, malloc
from ._jit import Kernel, jit

__all__ = ["Kernel", "free", "jit", "malloc"]

config.CUDA_ENABLE_NRT = True
config.CUDA_NVRTC_EXTRA_SEARCH_PATHS = ":".join(
    filter(None, (config.CUDA_NVRTC_EXTRA_SEARCH_PATHS, get_include()))
)
