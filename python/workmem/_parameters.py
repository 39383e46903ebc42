"""From a Python value to the bytes of a kernel's parameter, checked against its declaration."""

import numbers
import struct
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from ._arrays import is_array, span_of
from ._context import Context
from ._owner import KernelArgument
from ._source import Declared

Packer = Callable[[Any, int], bytes]  # takes the value and the launch's stream

_pack_address = struct.Struct("Q").pack

_C_TYPES = {
    "?": "bool",
    "i1": "signed char, int8_t",
    "u1": "unsigned char, uint8_t",
    "i2": "short, short int, int16_t",
    "u2": "unsigned short, unsigned short int, uint16_t",
    "i4": "int, int32_t",
    "u4": "unsigned, unsigned int, uint32_t",
    "i8": "long, long int, long long, long long int, int64_t, ptrdiff_t",
    "u8": "unsigned long, unsigned long long, unsigned long long int, uint64_t, size_t",
    "f2": "half, __half",
    "f4": "float",
    "f8": "double",
    "c8": "complex < float >",
    "c16": "complex < double >",
}
_DTYPES = {
    name: np.dtype(code)
    for code, names in _C_TYPES.items()
    for name in names.split(", ")
}
_HANDLES = {"wm_heap_ref": "Heap", "wm_lists_ref": "Lists", "wm_arena_ref": "Arena"}


def c_type(dtype: Any) -> str:
    """Gives a name in C of a real number's dtype, which needs no header."""
    return _C_TYPES["?" if dtype.kind == "b" else dtype.str[1:]].split(", ")[0]


def _same_elements(first: Any, second: Any) -> bool:
    """Signs may differ, since PyTorch can do little with unsigned tensors."""
    kinds = {first.kind, second.kind}
    return bool(
        first.itemsize == second.itemsize and (len(kinds) == 1 or kinds <= set("biu"))
    )


class Parameter(dict[type, Packer]):
    """Maps the type of a value to its packer, which is chosen when that type is first seen."""

    def __init__(
        self, name: str, size: int, declared: Declared | None, context: Context
    ) -> None:
        self.size, self.context = size, context
        self.type = declared.type if declared else ""
        self.name = f"{name} ({declared.name})" if declared and declared.name else name
        self.is_pointer = bool(declared and declared.is_pointer)
        self.is_written = bool(
            declared and declared.is_pointer and not declared.is_const
        )
        self.dtype = _DTYPES.get(self.type)
        self.is_number = self.dtype is not None and not self.is_pointer
        if (
            self.is_number and np.dtype(self.dtype).itemsize != size
        ):  # a macro has renamed it
            self.dtype, self.is_number = None, False

    def __missing__(self, kind: type) -> Packer:
        cupy, torch = sys.modules.get("cupy"), sys.modules.get("torch")
        packer: Packer = self._pack_other
        if issubclass(kind, KernelArgument):
            packer = self._handle_packer(kind)
        elif self.type in _HANDLES and not issubclass(kind, (np.ndarray, np.void, int)):
            raise self._mismatch(kind.__name__, f"a workmem.{_HANDLES[self.type]}")
        elif self.is_number:
            packer = self._number_packer(kind)
        elif cupy and kind is cupy.ndarray:
            packer = self._cupy_packer()
        elif torch and kind in (torch.Tensor, torch.nn.Parameter):
            packer = self._torch_packer(torch)
        self[kind] = packer
        return packer

    def _mismatch(self, given: str, wanted: str = "") -> TypeError:
        declared = f"{self.type}{' *' * self.is_pointer}" or f"{self.size} bytes"
        return TypeError(
            f"{self.name} is {given}, but the kernel takes {wanted or declared}"
        )

    def _handle_packer(self, kind: type[KernelArgument]) -> Packer:
        known = self.type in _HANDLES or self.dtype is not None
        if known and self.type != f"wm_{kind._kind}_ref":
            raise self._mismatch(f"a workmem.{kind.__name__}")
        device, size = self.context.device, self.size

        def pack(value: KernelArgument, stream: int) -> bytes:
            value._held()
            if value._context.device != device:
                raise ValueError(
                    f"{self.name} is on device {value.device}, not {device}"
                )
            if len(value._ref) == size:
                return value._ref
            if size != 8:
                raise self._mismatch(f"a workmem.{kind.__name__}")
            return _pack_address(value._ref_on_device())

        return pack

    def _number_packer(self, kind: type) -> Packer:
        dtype = np.dtype(self.dtype)
        widest = {"f": numbers.Real, "c": numbers.Complex}.get(
            dtype.kind, numbers.Integral
        )
        if not issubclass(kind, (widest, np.bool_)):
            raise self._mismatch(f"of type {kind.__name__}")
        if dtype.kind == "c":
            return lambda value, stream: bytes(dtype.type(value).tobytes())
        exact = struct.Struct(dtype.char).pack

        def pack(value: Any, stream: int) -> bytes:
            try:
                return exact(value)
            except (struct.error, OverflowError):
                raise ValueError(
                    f"{self.name} is {value}, out of range for {self.type}"
                ) from None

        return pack

    # The two frameworks' arrays are checked in full once for each dtype, as that takes longer than
    # a launch. They are in order on the current stream, as in their frameworks' own launches.

    def _cupy_packer(self) -> Packer:
        device, accepted = self.context.device, set()

        def pack(array: Any, stream: int) -> bytes:
            data = array.data
            if (
                array.dtype in accepted
                and array._c_contiguous
                and data.device_id == device
            ):
                return _pack_address(data.ptr)
            packed = self._pack_array(array, stream)
            accepted.add(array.dtype)
            return packed

        return pack

    def _torch_packer(self, torch: Any) -> Packer:
        device, accepted, strided = self.context.device, set(), torch.strided

        def pack(tensor: Any, stream: int) -> bytes:
            dense = tensor.dtype in accepted and tensor.layout is strided
            if dense and tensor.get_device() == device and tensor.is_contiguous():
                return _pack_address(tensor.data_ptr())
            packed = self._pack_array(tensor, stream)
            if not tensor.is_complex():  # which may be a lazy conjugate
                accepted.add(tensor.dtype)
            return packed

        return pack

    def _pack_array(self, array: Any, stream: int) -> bytes:
        if self.size != 8:
            raise self._mismatch("an array")
        span = span_of(self.name, array, self.context, stream)
        if self.dtype is not None and not _same_elements(span.dtype, self.dtype):
            raise self._mismatch(f"an array of {span.dtype}")
        if span.read_only and self.is_written:
            raise self._mismatch("a read-only array")
        return _pack_address(span.address)

    def _pack_other(self, value: Any, stream: int) -> bytes:
        """A parameter whose type is not known takes a NumPy value of exactly its size."""
        is_struct = (
            isinstance(value, np.ndarray)
            and value.size == 1
            and value.dtype.kind == "V"
        )
        if (is_struct or isinstance(value, np.generic)) and not self.is_pointer:
            if value.nbytes != self.size:
                raise self._mismatch(f"a {value.dtype} of {value.nbytes} bytes")
            return bytes(value.tobytes())
        if is_array(value):
            return self._pack_array(value, stream)
        if value is None and self.size == 8:
            return _pack_address(0)
        if self.is_pointer and self.type in _HANDLES and isinstance(value, int):
            return _pack_address(value)
        if self.is_pointer:
            raise self._mismatch(f"of type {type(value).__name__}", "a device array")
        if isinstance(value, (int, float)):
            raise TypeError(
                f"{self.name} has {self.size} bytes of a type that is not known here: "
                f"give a NumPy scalar such as np.{type(value).__name__}32({value})"
            )
        raise self._mismatch(f"of type {type(value).__name__}")
