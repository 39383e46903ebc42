"""The arrays of a workspace."""

import dataclasses
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, TypedDict

import numpy as np

from . import _context, _native
from ._arrays import DType, as_dtype
from ._native import WM

if TYPE_CHECKING:
    from typing_extensions import Unpack

Operation = Literal[
    "sum", "min", "max", "nanmin", "nanmax", "argmin", "argmax", "custom"
]
Place = Literal["shared", "global", "on_demand"]

_OPERATIONS = ("sum", "min", "max", "nanmin", "nanmax", "argmin", "argmax", "custom")
_PLACES = ("shared", "global", "on_demand")
_COMPONENTS = {
    "f2": "e",
    "f4": "s",
    "f8": "d",
    "u1": "B",
    "u2": "H",
    "u4": "I",
    "u8": "Q",
}


class Options(TypedDict, total=False):
    zeroed: bool
    place: Place | None
    phases: Iterable[int]
    alignment: int
    name: str | None


@dataclasses.dataclass(frozen=True)
class Array:
    """One array of a plan. Make it with per_block(), per_warp(), per_thread() or reduction()."""

    dtype: Any
    shape: tuple[int, ...]
    scope: int
    name: str
    flags: int
    phases: int
    alignment: int
    op: Operation | None = None
    how: int = 0

    @property
    def _kind(self) -> int:
        """The `kind` of a wm_array."""
        dtype = self.dtype
        if dtype.kind in "iu" or dtype in (np.float32, np.float64):
            return ord(dtype.kind)
        part = np.finfo(dtype).dtype if dtype.kind == "c" else dtype.base
        code = _COMPONENTS.get(part.str[1:].replace("i", "u"))
        return ord(code) if code and self.op else 0

    def _struct(self) -> Any:
        return _native.sized(
            _native.array,
            element_size=self.dtype.itemsize,
            element_alignment=8
            if self.op in ("argmin", "argmax")
            else self.dtype.alignment,
            extents=(*self.shape, 1, 1)[:3],
            kind=self._kind,
            scope=self.scope,
            reduction=self.how,
            flags=self.flags,
            phases=self.phases,
            alignment=self.alignment,
            name=self.name.encode(),
        )


def _constant(what: str, name: str, known: tuple[str, ...]) -> int:
    if name not in known:
        raise ValueError(f"{what} is {name!r}, and must be one of {', '.join(known)}")
    return WM[name.upper()]


def _array(
    scope: int,
    dtype: DType,
    shape: Any,
    flags: int = 0,
    *,
    zeroed: bool = False,
    place: Place | None = None,
    phases: Iterable[int] = (),
    alignment: int = 0,
    name: str | None = None,
) -> Array:
    element, extents = as_dtype(dtype), _context.extents("shape", shape)
    flags |= (WM.ZEROED if zeroed else 0) | (
        _constant("place", place, _PLACES) if place else 0
    )
    alive = sum({1 << _context.size("a phase", phase, 5) for phase in phases})
    name = name or f"{element}{list(extents)}"
    return Array(
        element,
        extents,
        scope,
        name,
        flags,
        alive,
        _context.size("alignment", alignment),
    )


def per_block(dtype: DType, shape: Any, **options: "Unpack[Options]") -> Array:
    """An array of one to three dimensions, with a copy for each block. The options are:

    zeroed:    it is all zero at entry.
    place:     "shared", "global" or "on_demand". By default it is in shared memory if it fits.
    phases:    the phases, 0 to 31, in which it is alive. Arrays with none in common share bytes.
    alignment: of each copy, in bytes.
    name:      for errors.
    """
    return _array(WM.SCOPE_BLOCK, dtype, shape, **options)


def per_warp(dtype: DType, shape: Any, **options: "Unpack[Options]") -> Array:
    """An array with a copy for each warp. The options are those of per_block()."""
    return _array(WM.SCOPE_WARP, dtype, shape, **options)


def per_thread(
    dtype: DType, shape: Any, *, contiguous: bool = False, **options: "Unpack[Options]"
) -> Array:
    """An array with a copy for each thread, interleaved with the others' unless `contiguous`."""
    return _array(
        WM.SCOPE_THREAD, dtype, shape, WM.CONTIGUOUS if contiguous else 0, **options
    )


def reduction(
    dtype: DType,
    shape: Any,
    op: Operation = "sum",
    *,
    streamed: bool = False,
    deterministic: bool = False,
    block_totals: bool = False,
    place: Literal["shared", "global"] | None = None,
    name: str | None = None,
) -> Array:
    """An element-wise reduction across the grid, with the options of WM_REDUCTION.

    For "argmin" and "argmax" of numbers, the result's `dtype` has the fields value and index, a
    uint32. A vector such as float2 is the dtype ("f4", 2).
    """
    how = _constant("op", op, _OPERATIONS) | WM.STREAMED * bool(streamed)
    how |= WM.DETERMINISTIC * bool(deterministic) | WM.BLOCK_TOTALS * bool(block_totals)
    element = as_dtype(dtype)
    if op in ("argmin", "argmax") and not element.names:
        element = np.dtype([("value", element), ("index", np.uint32)], align=True)
    array = _array(WM.SCOPE_GRID, element, shape, place=place, name=name)
    return dataclasses.replace(array, op=op, how=how)
