"""Any framework's device array, checked."""

import math
import sys
from ctypes import c_int
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import _dlpack
from ._context import LEGACY_STREAM, Context
from ._native import lib

DType: TypeAlias = Any
"""Anything that numpy.dtype() takes, or a PyTorch dtype."""

DeviceArray: TypeAlias = Any
"""An object with DLPack or the CUDA array interface."""


class Span(NamedTuple):
    """A C-contiguous array on the right device, which is valid while `owner` is held."""

    address: int
    shape: tuple[int, ...]
    dtype: Any
    read_only: bool
    owner: object

    @property
    def nbytes(self) -> int:
        return int(math.prod(self.shape) * self.dtype.itemsize)


def as_dtype(dtype: DType) -> Any:
    """Gives a NumPy dtype that a kernel can use. One that NumPy lacks becomes plain bytes."""
    if type(dtype).__module__ == "torch":
        name = str(dtype).removeprefix("torch.")
        dtype = name if name in np.sctypeDict else f"V{dtype.itemsize}"
    found = np.dtype(dtype)
    if dtype is None or found.hasobject or not found.isnative or found.itemsize == 0:
        raise TypeError(f"a kernel cannot use elements of dtype {dtype}")
    return found


def is_array(value: object) -> bool:
    return hasattr(value, "__dlpack__") or hasattr(value, "__cuda_array_interface__")


def _on_the_host(name: str, array: object) -> TypeError:
    return TypeError(
        f"{name} is a host array ({type(array).__name__}): copy it to the device"
    )


def _describe(
    name: str, array: DeviceArray, stream: int
) -> tuple[dict[str, Any], object]:
    """Gives the CUDA array interface or its like, and what keeps the memory alive."""
    torch = sys.modules.get("torch")
    if torch and isinstance(array, torch.Tensor):  # Both protocols refuse some tensors.
        if not array.is_cuda:
            raise _on_the_host(name, array)
        if array.is_nested or array.layout != torch.strided or array.is_conj():
            raise TypeError(f"{name} must be a plain, dense tensor")
        return {
            "data": (array.data_ptr(), False),
            "shape": tuple(array.shape),
            "strides": [step * array.element_size() for step in array.stride()],
            "typestr": array.dtype,
        }, array
    if (interface := getattr(array, "__cuda_array_interface__", None)) is not None:
        return interface, array
    if not hasattr(array, "__dlpack__"):
        raise TypeError(f"{name} must be a device array, not {type(array).__name__}")
    if array.__dlpack_device__()[0] not in (_dlpack.CUDA, _dlpack.CUDA_MANAGED):
        raise _on_the_host(name, array)
    capsule = array.__dlpack__(stream=stream or LEGACY_STREAM)
    return _dlpack.read(capsule), (array, capsule)


def _is_contiguous(shape: tuple[int, ...], strides: Any, step: int) -> bool:
    if strides is None or 0 in shape:
        return True
    for extent, stride in zip(reversed(shape), reversed(strides), strict=True):
        if extent != 1 and stride != step:
            return False
        step *= extent
    return True


def span_of(name: str, array: DeviceArray, context: Context, stream: int) -> Span:
    """Checks an array, and makes `stream` wait for the one that the array names."""
    interface, owner = _describe(name, array, stream)
    dtype, shape = as_dtype(interface["typestr"]), tuple(interface["shape"])
    if interface.get("mask") is not None:
        raise TypeError(f"{name} is a masked array")
    if not _is_contiguous(shape, interface.get("strides"), dtype.itemsize):
        raise ValueError(f"{name} is not C-contiguous: make a contiguous copy")
    address, read_only = interface["data"]
    if 0 not in shape:
        device = c_int()
        lib.wmi_py_locate(context.c, address, device)
        if device.value < 0:
            raise _on_the_host(name, array)
        if device.value != context.device:
            raise ValueError(
                f"{name} is on device {device.value}, not {context.device}"
            )
    producer = interface.get("stream")
    # A graph cannot wait for work outside it.
    if producer not in (None, stream or LEGACY_STREAM) and not context.is_capturing(
        stream
    ):
        lib.wmi_py_order(context.c, producer, stream)
    return Span(address or 0, shape, dtype, read_only, owner)


def output_span(name: str, array: DeviceArray, context: Context, stream: int) -> Span:
    span = span_of(name, array, context, stream)
    if span.read_only:
        raise ValueError(f"{name} is read-only")
    return span


def take_memory(
    memory: DeviceArray, size: int | None, context: Context, stream: Any
) -> tuple[dict[str, int], int, Span]:
    """Readies a caller's array to hold an object: gives its options, its size and the span."""
    address = context.stream(stream)
    span = output_span("memory", memory, context, address)
    if size is not None and size > span.nbytes:
        raise ValueError(f"the size is {size:,} bytes, but memory has {span.nbytes:,}")
    if not context.is_capturing(address):  # Then creation refuses.
        # A pool hands out blocks with work pending, on a stream that the array need not name.
        lib.wmi_py_wait_for_device(context.c)
    options = {"memory": span.address, "stream": address, "wmi_stream_0": LEGACY_STREAM}
    return options, span.nbytes if size is None else size, span
