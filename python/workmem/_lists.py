"""Lists that grow in kernels."""

import math
from typing import Any

import numpy as np

from . import _context, _native
from ._arrays import DeviceArray, DType, as_dtype, output_span
from ._context import Stream
from ._heap import Heap
from ._native import WM, lib, sized
from ._owner import KernelArgument, Resource, keep_for_graph
from ._view import View

_SORTS = {
    "b": WM.SORT_UNSIGNED,
    "u": WM.SORT_UNSIGNED,
    "i": WM.SORT_SIGNED,
    "f": WM.SORT_FLOAT,
}


class Lists(KernelArgument):
    """`count` lists of `dtype`, which grow on `heap`. A kernel takes them as a wm_lists_ref."""

    _kind = "lists"

    def __init__(self, heap: Heap, count: int, dtype: DType) -> None:
        if not isinstance(heap, Heap):
            raise TypeError(f"heap must be a workmem.Heap, not {type(heap).__name__}")
        self.dtype: Any = as_dtype(dtype)
        self._count = _context.size("count", count)
        self._checked = heap.checked
        parent = heap._held()[0]
        arguments = (parent.address, self._count, self.dtype.itemsize, None)
        create, destroy = lib.wm_lists_create, lib.wm_lists_destroy
        self._open(
            Resource.create(parent.context, create, destroy, *arguments, uses=parent)
        )

    def __len__(self) -> int:
        return self._count

    def check(self, stream: Stream = None) -> None:
        """Waits for `stream`, and raises for what went wrong in kernels and exports."""
        self._call(lib.wm_lists_check, self._context.stream(stream))

    def reset(self, stream: Stream = None) -> None:
        """Empties every list, in stream order."""
        self._enqueue(lib.wm_lists_reset, stream)

    def total(self, stream: Stream = None) -> int:
        """Waits for `stream`, checks the lists, and counts the items in all of them."""
        self.check(stream)
        found = sized(_native.lists_stats)
        self._call(lib.wm_lists_get_stats, found, self._context.stream(stream))
        return int(found.items)

    def to_csr(
        self,
        *,
        sort: bool = False,
        offset_dtype: DType = np.int64,
        stream: Stream = None,
    ) -> tuple[View, View]:
        """Checks the lists, and gives them as new arrays (offsets, values), ready for any stream.

        List i is values[offsets[i]:offsets[i + 1]]. `sort` orders each list by its items, or by
        their first field. It waits, so under graph capture use to_csr_into().
        """
        stream = self._context.stream(stream)
        offsets = self._new_view(self._count + 1, as_dtype(offset_dtype))
        values = self._new_view(self.total(stream), self.dtype)
        self.to_csr_into(offsets, values, sort=sort, stream=stream)
        self.check(stream)
        return offsets, values

    def to_csr_into(
        self,
        offsets: DeviceArray,
        values: DeviceArray,
        *,
        sort: bool = False,
        stream: Stream = None,
    ) -> None:
        """Writes the lists to the caller's arrays in stream order. It can be captured.

        `offsets` has len(self) + 1 integers of 32 or 64 bits. If `values` is too short, the result
        holds the items that fit, and check() raises. Structured items may go into bytes.
        """
        stream = self._context.stream(stream)
        starts = output_span("offsets", offsets, self._context, stream)
        items = output_span("values", values, self._context, stream)
        if starts.dtype.kind not in "iu" or starts.dtype.itemsize < 4:
            raise TypeError(
                f"offsets must be integers of 32 or 64 bits, not {starts.dtype}"
            )
        if math.prod(starts.shape) != self._count + 1:
            raise ValueError(
                f"offsets has shape {starts.shape}, but needs {self._count + 1:,}"
            )
        base = self.dtype.base
        accepted = (np.dtype(base.str), np.uint8) if base.kind == "V" else (base,)
        if items.dtype not in accepted:
            raise TypeError(
                f"values has dtype {items.dtype}, but the lists hold {self.dtype}"
            )
        capacity = items.nbytes // self.dtype.itemsize
        arguments = (starts.address, starts.dtype.itemsize, items.address, capacity)
        self._call(
            lib.wm_lists_to_csr, *arguments, self._sorted() if sort else None, stream
        )
        views = [array._owner for array in (offsets, values) if isinstance(array, View)]
        keep_for_graph(self._context, stream, self._held() + views)

    def _new_view(self, count: int, dtype: Any) -> View:
        memory = Resource.allocate(self._context, count * dtype.itemsize)
        return View(memory, memory.address, (count,), dtype)

    def _sorted(self) -> Any:
        key, offset = self.dtype.base, 0
        if key.names:
            key, offset = key.fields[key.names[0]][:2]
        if offset or key.kind not in _SORTS:
            raise TypeError(
                f"cannot sort {self.dtype}: an item must begin with a real number"
            )
        return sized(_native.csr_options, sort=_SORTS[key.kind], key_bytes=key.itemsize)

    def _matrix_fields(self) -> tuple[tuple[Any, int], tuple[Any, int] | None]:
        """The dtype and offset of an item's column, and of its value if it has one."""
        names = self.dtype.names or ()
        fields = [self.dtype.fields[name][:2] for name in names] or [(self.dtype, 0)]
        if (
            len(fields) > 2
            or fields[0][0].kind not in "iu"
            or fields[-1][0].kind == "V"
        ):
            raise TypeError(
                f"the lists hold {self.dtype}, but a matrix needs integer columns, "
                "or items with the two fields (column, value)"
            )
        return fields[0], fields[1] if len(fields) == 2 else None
