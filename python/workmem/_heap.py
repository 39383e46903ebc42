"""The heap."""

import os
from typing import NamedTuple

from . import _context, _native
from ._arrays import DeviceArray, DType, as_dtype, take_memory
from ._context import Context, Stream
from ._native import lib, sized
from ._owner import KernelArgument, Resource
from ._view import View


class HeapStats(NamedTuple):
    """The use of a heap. Bytes in use count each allocation at its rounded size."""

    base: int
    capacity_bytes: int
    page_bytes: int
    allocations: int
    in_use_bytes: int
    free_page_bytes: int
    largest_free_bytes: int
    peak_bytes: int


class HeapFailures(NamedTuple):
    """What failed between a heap's last two checks."""

    requests: int
    bytes: int
    largest_bytes: int
    bad_frees: int
    suggested_bytes: int


class Heap(KernelArgument):
    """Device memory from which kernels allocate and free. A kernel takes it as a wm_heap_ref.

    With no `size` it grows while kernels run, up to `max_size` or the device's memory. With both,
    only grow() extends it. `memory` is a device array to live in, which the heap then keeps;
    creation waits for the work pending on it. `checked` finds overruns and use-after-free.
    """

    _kind = "heap"

    def __init__(
        self,
        size: int | None = None,
        *,
        max_size: int | None = None,
        memory: DeviceArray = None,
        checked: bool = False,
        stream: Stream = None,
    ) -> None:
        size = None if size is None else _context.size("size", size)
        limit = _context.size("max_size", max_size or 0)
        context, span, members = Context(), None, dict[str, int]()
        if memory is not None:
            members, size, span = take_memory(memory, size, context, stream)
        options = sized(_native.heap_options, max_bytes=limit, **members)
        name = "heap_create_auto" if size is None else "heap_create"
        create = getattr(lib, f"wmi_{name}_checked" if checked else f"wm_{name}")
        arguments = (options,) if size is None else (size, options)
        self._open(
            Resource.create(context, create, lib.wm_heap_destroy, *arguments, uses=span)
        )
        self.checked = checked

    def check(self, stream: Stream = None) -> None:
        """Waits for `stream`, and raises for what went wrong in kernels since the last check."""
        self._call(lib.wm_heap_check, self._context.stream(stream))

    def failures(self) -> HeapFailures:
        """Gives the numbers behind the latest check."""
        found = sized(_native.heap_failures)
        self._call(lib.wm_heap_get_failures, found)
        return HeapFailures(*(getattr(found, name) for name in HeapFailures._fields))

    def reset(self, stream: Stream = None) -> None:
        """Frees every allocation and empties the heap's lists, in stream order."""
        self._enqueue(lib.wm_heap_reset, stream)

    def stats(self, stream: Stream = None) -> HeapStats:
        """Waits for `stream`, and measures the heap."""
        found = sized(_native.heap_stats)
        self._call(lib.wm_heap_get_stats, found, self._context.stream(stream))
        return HeapStats(*(getattr(found, name) for name in HeapStats._fields))

    def grow(self, size: int, stream: Stream = None) -> None:
        """Waits for `stream`, and extends the heap to at least `size` bytes."""
        self._call(
            lib.wm_heap_grow, _context.size("size", size), self._context.stream(stream)
        )

    def trim(self, stream: Stream = None) -> None:
        """Waits for `stream`, and returns the unused memory at the heap's end to the device."""
        self._call(lib.wm_heap_trim, self._context.stream(stream))

    def validate(self, stream: Stream = None) -> None:
        """Waits for `stream`, and raises if the heap's metadata is damaged."""
        self._call(lib.wm_heap_validate, self._context.stream(stream))

    def check_leaks(self, stream: Stream = None) -> None:
        """Waits for `stream`, and raises if anything is allocated."""
        self._call(lib.wm_heap_check_leaks, self._context.stream(stream))

    def dump(self, path: str | os.PathLike[str], stream: Stream = None) -> None:
        """Waits for `stream`, and writes the state of every page as JSON, for `workmem map`."""
        self._call(lib.wm_heap_dump, os.fsencode(path), self._context.stream(stream))

    def view(
        self, address: int, count: int, dtype: DType, stream: Stream = None
    ) -> View:
        """Waits for `stream`, and gives `count` elements that a kernel allocated at `address`.

        They are valid until they are freed or the heap is reset.
        """
        address, count = (
            _context.size("address", address),
            _context.size("count", count),
        )
        element, stats = as_dtype(dtype), self.stats(stream)
        end = address + count * element.itemsize
        if not stats.base <= address <= end <= stats.base + stats.capacity_bytes:
            raise ValueError(
                f"{count:,} elements at {address:#x} do not lie in the heap"
            )
        if address % element.alignment:
            raise ValueError(f"{address:#x} is not aligned for {element}")
        return View(self._held()[0], address, (count,), element)
