"""Working memory for CUDA kernels: a heap, lists, arenas, workspaces and reductions.

Importing this needs no GPU and no framework. `workmem.cupy`, `workmem.numba` and `workmem.torch`
import theirs when they are first used.
"""

import importlib
from types import ModuleType

from ._arena import Arena, ArenaStats
from ._errors import CudaError, Error, MisuseError, OutOfMemoryError, UnsupportedError
from ._heap import Heap, HeapFailures, HeapStats
from ._kernel import Kernel
from ._layout import Array, per_block, per_thread, per_warp, reduction
from ._lists import Lists
from ._module import Module
from ._native import VERSION as __version__
from ._plan import Placement, Plan, PlanInfo, Pool
from ._source import get_include
from ._view import View

__all__ = [
    "Arena",
    "ArenaStats",
    "Array",
    "CudaError",
    "Error",
    "Heap",
    "HeapFailures",
    "HeapStats",
    "Kernel",
    "Lists",
    "MisuseError",
    "Module",
    "OutOfMemoryError",
    "Placement",
    "Plan",
    "PlanInfo",
    "Pool",
    "UnsupportedError",
    "View",
    "__version__",
    "get_include",
    "per_block",
    "per_thread",
    "per_warp",
    "reduction",
]


def __getattr__(name: str) -> ModuleType:
    if name in ("cupy", "numba", "torch"):
        return importlib.import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
