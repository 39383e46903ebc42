"""The CUDA context that an object belongs to, and streams."""

import operator
import sys
from ctypes import c_uint, c_void_p
from typing import Any, TypeAlias

from . import _native
from ._native import lib

Stream: TypeAlias = Any
"""A stream of any framework, its address, or None for the current one."""

LEGACY_STREAM = 1  # as the array protocols spell stream 0

_modules = sys.modules


class Context:
    """The context that is current when this is made."""

    def __init__(self) -> None:
        self.c = _native.context()
        lib.wmi_py_get_context(self.c)
        self.device: int = self.c.device

    def stream(self, stream: Stream) -> int:
        """Gives a stream's address. None is the current stream of PyTorch or CuPy, or else 0."""
        if stream is not None:
            return _address_of(stream)
        found = 0
        if (torch := _modules.get("torch")) and torch.cuda.is_initialized():
            # The public current_stream() takes as long as a launch.
            found = torch._C._cuda_getCurrentRawStream(self.device)
        if cupy := _modules.get("cupy"):
            other = cupy.cuda.get_current_stream(self.device).ptr
            if other > 2 and found not in (0, other):  # 0 to 2 are the default streams
                raise ValueError(
                    "PyTorch and CuPy have different current streams: pass stream="
                )
            return found or other
        return found

    def is_capturing(self, stream: int) -> bool:
        if stream <= LEGACY_STREAM:
            return False
        status = c_uint()
        lib.wmi_py_capture_status(self.c, stream, status)
        return status.value != 0

    def allocate(self, size: int) -> int:
        memory = c_void_p()
        lib.wmi_py_allocate(self.c, memory, max(size, 1))
        return memory.value or 0

    def free(self, address: int) -> None:
        lib.wmi_py_free(self.c, address)


def _address_of(stream: Stream) -> int:
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    if type(stream).__module__.startswith("cupy") and hasattr(stream, "synchronize"):
        return int(stream.ptr)
    if hasattr(stream, "cuda_stream"):
        return int(stream.cuda_stream)
    if isinstance(stream, int):
        return size("stream", stream)
    raise TypeError(
        f"a {type(stream).__name__} is no stream: give an object with __cuda_stream__, "
        "or a stream's address"
    )


def size(name: str, value: Any, bits: int = 64) -> int:
    """Checks an unsigned integer, which ctypes would wrap in silence."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(
            f"{name} must be an integer, not {type(value).__name__}"
        ) from None
    if number >> bits:
        raise ValueError(f"{name} is {number}, and must be from 0 to 2**{bits} - 1")
    return number


def extents(name: str, shape: Any) -> tuple[int, ...]:
    """Checks an integer, or one to three of them."""
    given = tuple(shape) if isinstance(shape, (tuple, list)) else (shape,)
    if not 1 <= len(given) <= 3:
        raise ValueError(f"{name} has {len(given)} dimensions, and must have 1 to 3")
    return tuple(size(name, extent, 32) for extent in given)


def dim3(name: str, shape: Any) -> tuple[int, ...]:
    return (*extents(name, shape), 1, 1)[:3]
