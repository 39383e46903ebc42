"""The arena."""

from typing import NamedTuple

from . import _context, _native
from ._arrays import DeviceArray, DType, as_dtype, take_memory
from ._context import Context, Stream
from ._native import lib, sized
from ._owner import KernelArgument, Resource
from ._view import View


class ArenaStats(NamedTuple):
    """The use of an arena. `needed_bytes` would hold every request since the last reset."""

    base: int
    capacity_bytes: int
    used_bytes: int
    needed_bytes: int


class Arena(KernelArgument):
    """Dense device memory to which kernels append. A kernel takes it as a wm_arena_ref.

    With no `size` it grows while kernels run, up to `max_size` or the device's memory. `memory` is
    as for a Heap. Each request is rounded up to `alignment`: give the element's size for an output
    with no gaps.
    """

    _kind = "arena"

    def __init__(
        self,
        size: int | None = None,
        *,
        max_size: int | None = None,
        memory: DeviceArray = None,
        alignment: int = 16,
        stream: Stream = None,
    ) -> None:
        size = None if size is None else _context.size("size", size)
        limit = _context.size("max_size", max_size or 0)
        alignment = _context.size("alignment", alignment)
        context, span, members = Context(), None, dict[str, int]()
        if memory is not None:
            members, size, span = take_memory(memory, size, context, stream)
        options = sized(
            _native.arena_options, alignment=alignment, max_bytes=limit, **members
        )
        create = lib.wm_arena_create_auto if size is None else lib.wm_arena_create
        arguments = (options,) if size is None else (size, options)
        self._open(
            Resource.create(
                context, create, lib.wm_arena_destroy, *arguments, uses=span
            )
        )

    def check(self, stream: Stream = None) -> None:
        """Waits for `stream`, and raises if a request has failed since the last reset."""
        self._call(lib.wm_arena_check, self._context.stream(stream))

    def reset(self, stream: Stream = None) -> None:
        """Empties the arena, in stream order."""
        self._enqueue(lib.wm_arena_reset, stream)

    def stats(self, stream: Stream = None) -> ArenaStats:
        """Waits for `stream`, and measures the arena. An overflow is no error here."""
        found = sized(_native.arena_stats)
        self._call(lib.wm_arena_get_stats, found, self._context.stream(stream))
        return ArenaStats(*(getattr(found, name) or 0 for name in ArenaStats._fields))

    def view(self, dtype: DType, stream: Stream = None) -> View:
        """Checks the arena, and gives all that kernels have appended, until the next reset."""
        element = as_dtype(dtype)
        self.check(stream)
        stats = self.stats(stream)
        count, rest = divmod(stats.used_bytes, element.itemsize)
        if rest:
            raise ValueError(
                f"{stats.used_bytes:,} bytes are no whole number of {element}"
            )
        return View(self._held()[0], stats.base, (count,), element)
