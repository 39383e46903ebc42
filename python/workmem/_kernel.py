"""A loaded kernel, and its launch."""

import ctypes
from collections.abc import Sequence
from typing import Any

from . import _native
from ._context import Context, Stream, dim3, size
from ._heap import Heap
from ._native import CAPTURED, LAUNCH_HEADER, lib
from ._owner import Owner, Resource, keep_for_graph
from ._parameters import Parameter
from ._source import Declared, declarations
from ._view import View

_launch, _pack_header = lib.wmi_py_launch, LAUNCH_HEADER.pack


class Kernel:
    """A kernel of a Module or a workmem.cupy.RawModule. Call it, or give it to a Plan.

    Arguments are checked against the kernel's parameters. A pointer takes any framework's
    contiguous device array or None, a handle takes its Heap, Lists or Arena, and a struct takes a
    NumPy scalar.
    """

    def __init__(
        self,
        name: str,
        instances: Sequence[Any],
        declared: Sequence[Declared] = (),
        *,
        heap: Heap | None = None,
        checked: bool = False,
        cooperative: bool = False,
    ) -> None:
        """`instances` are kernels of CuPy or cuda.core: for wm_space, then for wm_shared_space."""
        self.name = name
        self._instances, self._heap, self._cooperative = instances, heap, cooperative
        self._context = Context()
        if heap is not None and heap.device != self._context.device:
            raise ValueError(
                f"the heap is on device {heap.device}, not {self._context.device}"
            )
        handles, is_function = zip(*map(_handle_of, instances), strict=True)
        self._c = _native.kernel(*(*handles, None)[:2], is_function[0], checked)
        self._function = _native.function()
        lib.wmi_py_examine(self._function, handles[0], is_function[0])
        self._address = ctypes.addressof(self._function)
        sizes = self._function.sizes[: self._function.count]
        known = declared if len(declared) == len(sizes) else [None] * len(sizes)
        self._takes_space = sizes[:1] == [_native.WM.SPACE_BYTES]
        first = int(self._takes_space)
        self._parameters = [
            Parameter(
                f"argument {i - first} of {name}", sizes[i], known[i], self._context
            )
            for i in range(first, len(sizes))
        ]
        # A graph keeps the kernel's module loaded through this.
        self._loaded = Resource(self._context, 0, lambda _: None, instances)

    @staticmethod
    def _of(kernel: Any) -> "Kernel":
        """Takes a framework's own kernel too."""
        if isinstance(kernel, Kernel):
            return kernel
        _handle_of(kernel)
        name = getattr(kernel, "name", "the kernel")
        found = declarations(getattr(kernel, "code", None) or "").get(name)
        checked = "-DWM_CHECKED" in getattr(kernel, "options", ())
        return Kernel(
            name, [kernel], found.parameters if found else (), checked=checked
        )

    def __call__(
        self,
        grid: Any,
        block: Any,
        args: Sequence[Any] = (),
        *,
        shared_mem: int = 0,
        stream: Stream = None,
    ) -> None:
        """Launches the kernel, as a cupy.RawKernel would. It does not wait, and can be captured."""
        if self._takes_space:
            raise TypeError(
                f"{self.name} takes a workspace: launch it through a workmem.Plan"
            )
        stream = self._context.stream(stream)
        try:
            shape = (*(grid + (1, 1))[:3], *(block + (1, 1))[:3])
            header = _pack_header(
                self._address, 0, stream, *shape, shared_mem, self._cooperative
            )
        except Exception:  # noqa: BLE001 - The slow way takes other forms, or names the fault.
            shape = (
                *dim3("grid", grid),
                *dim3("block", block),
                size("shared_mem", shared_mem, 32),
            )
            header = _pack_header(self._address, 0, stream, *shape, self._cooperative)
        self._launch(header, args, stream, None)

    def _launch(
        self, header: bytes, args: Sequence[Any], stream: int, plan: Any
    ) -> None:
        parameters = self._parameters
        if len(args) != len(parameters):
            raise TypeError(
                f"{self.name} takes {len(parameters)} arguments, not {len(args)}"
            )
        heap = self._heap and self._heap._held()
        for parameter, value in zip(parameters, args):
            header += parameter[type(value)](value, stream)
        if status := _launch(header):
            if status != CAPTURED:
                _native.check(status)
            used = [self._loaded, *(heap or ()), *([plan] if plan else ())]
            keep_for_graph(self._context, stream, used + resources_of(args))

    def __repr__(self) -> str:
        return f"<workmem.Kernel {self.name}>"


def resources_of(args: Sequence[Any]) -> list[Resource]:
    views = [value._owner for value in args if isinstance(value, View)]
    return views + [
        each for value in args if isinstance(value, Owner) for each in value._held()
    ]


def _handle_of(kernel: Any) -> tuple[int, bool]:
    """Gives the driver's handle, and whether that is a CUfunction rather than a CUkernel."""
    package = type(kernel).__module__
    if package.startswith("cupy") and hasattr(type(kernel), "kernel"):
        return kernel.kernel.ptr, True
    if package.startswith("cuda.core") and type(kernel).__name__ == "Kernel":
        return int(kernel.handle), False
    if isinstance(kernel, ctypes.c_void_p) and kernel.value:
        return kernel.value, True
    raise TypeError(
        f"a {type(kernel).__name__} is no kernel: give one of workmem, CuPy, Numba or cuda.core, "
        "or a CUfunction as a ctypes.c_void_p"
    )
