"""DLPack capsules, in and out."""

import ctypes
from ctypes import (
    POINTER,
    c_char_p,
    c_int32,
    c_int64,
    c_uint8,
    c_uint16,
    c_uint64,
    c_void_p,
)
from typing import Any

import numpy as np

from ._native import lib

CPU, CUDA, CUDA_MANAGED = 1, 2, 13  # device types
_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
_KINDS = {code: kind for kind, code in _CODES.items()}


class ManagedTensor(ctypes.Structure):
    """A DLManagedTensor."""

    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
        ("manager_ctx", c_void_p),
        ("deleter", c_void_p),
    )


def _python_call(name: str, result: Any, *parameters: Any) -> Any:
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


_new_capsule = _python_call(
    "PyCapsule_New", ctypes.py_object, c_void_p, c_void_p, c_void_p
)
_open_capsule = _python_call(
    "PyCapsule_GetPointer", c_void_p, ctypes.py_object, c_char_p
)
_add_reference = _python_call("Py_IncRef", None, ctypes.py_object)


def export(
    owner: object, address: int, shape: tuple[int, ...], dtype: Any, device: int
) -> Any:
    """Gives a capsule of a contiguous array, which keeps `owner` alive."""
    if dtype.kind not in _CODES:
        raise BufferError(
            f"DLPack has no type for {dtype}: use the CUDA array interface"
        )
    strides = [int(np.prod(shape[i + 1 :])) for i in range(len(shape))]
    vector = c_int64 * len(shape)
    tensor = ManagedTensor(address, CUDA, device, len(shape), _CODES[dtype.kind])
    tensor.bits, tensor.lanes = dtype.itemsize * 8, 1
    tensor.shape, tensor.strides = vector(*shape), vector(*strides)
    held = (tensor, owner)
    _add_reference(held)  # which the deleter drops
    tensor.manager_ctx = id(held)
    tensor.deleter = ctypes.cast(lib.wmi_py_delete_tensor, c_void_p)
    name = ctypes.addressof(ctypes.c_char.in_dll(lib, "wmi_py_capsule_name"))
    return _new_capsule(ctypes.addressof(tensor), name, lib.wmi_py_delete_capsule)


def read(capsule: object) -> dict[str, Any]:
    """Describes a capsule as the CUDA array interface would. The capsule keeps its tensor."""
    tensor = ManagedTensor.from_address(_open_capsule(capsule, b"dltensor"))
    item = tensor.bits * tensor.lanes // 8
    kind = _KINDS.get(tensor.code, "V") if tensor.lanes == 1 else "V"
    strides = tensor.strides and [step * item for step in tensor.strides[: tensor.ndim]]
    return {
        "data": ((tensor.data or 0) + tensor.byte_offset, False),
        "shape": tuple(tensor.shape[: tensor.ndim]),
        "strides": strides or None,
        "typestr": f"{kind}{item}",
    }
