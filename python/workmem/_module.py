"""CUDA source compiled by NVRTC, with workmem's headers and the drop-in."""

from collections.abc import Iterable
from typing import Any

from ._context import Context
from ._heap import Heap
from ._kernel import Kernel
from ._native import lib
from ._source import Source

DROPIN_SYMBOL = "wm_dropin_heap"


class BaseModule:
    """What a module does whichever framework compiles it."""

    def __init__(
        self,
        code: str,
        heap: Heap | None,
        options: Iterable[str],
        name_expressions: Iterable[str],
    ) -> None:
        if heap is not None and not isinstance(heap, Heap):
            raise TypeError(f"heap must be a workmem.Heap, not {type(heap).__name__}")
        self._source = Source(code, heap is not None, options, name_expressions)
        if (
            heap is not None
            and heap.checked
            and "-DWM_CHECKED" not in self._source.options
        ):
            self._source.options += ("-DWM_CHECKED",)
        self._heap, self._cooperative = heap, False

    def _bind_heap(self) -> None:
        if (heap := self._heap) is not None:
            heap._held()
            if heap.device != (device := Context().device):
                raise ValueError(f"the heap is on device {heap.device}, not {device}")
            address = self._address_of(DROPIN_SYMBOL)
            lib.wmi_py_write(heap._context.c, address, heap._ref, len(heap._ref))

    def _address_of(self, symbol: str) -> int:
        raise NotImplementedError

    def _find(self, expression: str) -> Any:
        """Gives the framework's kernel, or None."""
        raise NotImplementedError

    def get_function(self, name: str) -> Kernel:
        """Gives a kernel. For a template on its workspace that is both instances, for a Plan.

        Other templates, and kernels in namespaces, must have been listed in `name_expressions`.
        """
        instances = [self._find(each) for each in self._source.instances(name)]
        if any(instance is None for instance in instances):
            raise ValueError(
                f"the module has no kernel {name}: "
                'declare it extern "C", or list it in name_expressions'
            )
        found = self._source.declaration(name)
        return Kernel(
            name,
            instances,
            found.parameters if found else (),
            heap=self._heap,
            checked="-DWM_CHECKED" in self._source.options,
            cooperative=self._cooperative,
        )


class Module(BaseModule):
    """CUDA source, compiled for the current device by cuda.core. It can include workmem's headers.

    With `heap`, its malloc, free, new and delete use that heap. `options` are NVRTC's.
    """

    def __init__(
        self,
        code: str,
        *,
        heap: Heap | None = None,
        options: Iterable[str] = (),
        name_expressions: Iterable[str] = (),
    ) -> None:
        super().__init__(code, heap, options, name_expressions)
        from . import _nvrtc  # which imports cuda.core

        self._nvrtc = _nvrtc
        self._code = _nvrtc.load(self._source, Context().device)
        self._bind_heap()

    def _address_of(self, symbol: str) -> int:
        return self._nvrtc.address_of(self._code, symbol)

    def _find(self, expression: str) -> Any:
        return self._nvrtc.find_kernel(self._code, expression)
