"""Results that frameworks take with no copy."""

import math
from typing import Any

import numpy as np

from . import _dlpack
from ._context import Stream
from ._native import lib
from ._owner import Resource


class View:
    """A contiguous array in device memory that workmem owns, and keeps while the view is in use.

    cupy.asarray(), torch.from_dlpack() and numba.cuda.as_cuda_array() take it with no copy.
    """

    shape: tuple[int, ...]
    dtype: Any

    def __init__(
        self, owner: Resource, address: int, shape: tuple[int, ...], dtype: Any
    ) -> None:
        self._owner, self._address = owner, address
        self.shape, self.dtype = shape + dtype.shape, dtype.base

    @property
    def nbytes(self) -> int:
        """The size of the elements together."""
        return int(math.prod(self.shape) * self.dtype.itemsize)

    def numpy(self, stream: Stream = None) -> Any:
        """Copies the elements to the host, after the work on `stream`."""
        host, context = np.empty(self.shape, self.dtype), self._owner.context
        if host.size:
            stream = context.stream(stream)
            lib.wmi_py_read(
                context.c, host.ctypes.data, self._address, host.nbytes, stream
            )
        return host

    def __len__(self) -> int:
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<workmem.View of shape {self.shape} and dtype {self.dtype}>"

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {
            "version": 3,
            "data": (self._address if self.nbytes else 0, False),
            "shape": self.shape,
            "strides": None,
            "typestr": self.dtype.str,
            "descr": self.dtype.descr,
            "stream": None,  # The call that made the view has waited for its contents.
        }

    def __dlpack_device__(self) -> tuple[int, int]:
        return _dlpack.CUDA, self._owner.context.device

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        own = self.__dlpack_device__()
        if copy or (dl_device is not None and tuple(dl_device) != own):
            raise BufferError(
                "a View is exported in place: numpy() copies it to the host"
            )
        return _dlpack.export(self, self._address, self.shape, self.dtype, own[1])
