"""When C objects are destroyed.

A Resource is destroyed when its last reference goes. References come from its public Owner until
that is closed, and from views, dependent objects, calls in progress and captured graphs. Each C
destroy call waits for running kernels and invalidates no capture, so any moment is safe for it.
"""

import threading
import warnings
import weakref
from collections.abc import Callable, Iterable
from ctypes import c_void_p
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _errors, _native
from ._context import Context
from ._native import lib

if TYPE_CHECKING:
    from typing_extensions import Self

_graphs: dict[int, list["Resource"]] = {}  # what each watched graph uses
_graphs_lock = threading.Lock()
_lent: set["Resource"] = (
    set()
)  # whose handles went to launches that the package cannot see


class Resource:
    """A C object or a piece of device memory. `uses` is kept until it has been destroyed."""

    def __init__(
        self,
        context: Context,
        address: int,
        destroy: Callable[[int], None],
        uses: object = None,
    ) -> None:
        self.context, self.address = context, address
        # At exit CUDA may be gone already, and the driver frees everything.
        weakref.finalize(self, _destroy, destroy, address, uses).atexit = False

    @staticmethod
    def create(
        context: Context,
        call: Any,
        destroy: Any,
        *arguments: object,
        uses: object = None,
    ) -> "Resource":
        forget_ended_graphs()
        made = c_void_p()
        call(made, *arguments)
        return Resource(context, made.value or 0, destroy, uses)

    @staticmethod
    def allocate(context: Context, size: int, uses: object = None) -> "Resource":
        forget_ended_graphs()
        return Resource(context, context.allocate(size), context.free, uses)


def _destroy(destroy: Callable[[int], None], address: int, uses: object) -> None:
    try:
        destroy(address)
    except _errors.CudaError:
        pass  # The context has crashed or is gone. The object is freed, and other calls say so.


def keep_for_graph(
    context: Context, stream: int, resources: Iterable[Resource]
) -> None:
    """If `stream` is being captured, keeps the resources for as long as its graph exists."""
    if context.is_capturing(stream):
        watch = c_void_p()
        lib.wmi_py_watch_graph(context.c, stream, watch)
        if watch.value:
            _graphs[watch.value] = list(resources)


def forget_ended_graphs() -> None:
    if _graphs and _graphs_lock.acquire(blocking=False):
        try:
            for watch, used in _graphs.copy().items():
                if lib.wmi_py_graph_ended(watch) and _graphs.get(watch) is used:
                    del _graphs[watch]
        finally:
            _graphs_lock.release()


class Owner:
    """An object that can be closed, by a call or by a `with` statement."""

    _context: Context
    _resources: list[Resource] | None = None  # the first is the object itself

    def _held(self) -> list[Resource]:
        """The caller keeps the result during its C call, in case another thread closes this."""
        resources = self._resources
        if resources is None:
            raise ValueError(f"this {type(self).__name__} has been closed")
        return resources

    def _call(self, call: Any, *arguments: object) -> None:
        resource = self._held()[0]
        call(resource.address, *arguments)

    @property
    def device(self) -> int:
        """The number of the device that was current when this was made."""
        return self._context.device

    @property
    def closed(self) -> bool:
        """Whether close() has been called."""
        return self._resources is None

    def close(self) -> None:
        """Ends this object. Its memory goes once no kernel, view, list or graph uses it."""
        _lent.difference_update(self._resources or ())
        self._resources = None
        forget_ended_graphs()

    def __enter__(self) -> "Self":
        self._held()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> Any:
        raise TypeError(f"a {type(self).__name__} cannot be copied or pickled")


class KernelArgument(Owner):
    """An object whose handle kernels take."""

    _kind: str  # as in wm_KIND_ref
    _ref: bytes

    def _open(self, resource: Resource) -> None:
        self._context = resource.context
        self._ref = _native.get_ref(self._kind, resource.address)
        self._resources = [resource]

    def _ref_on_device(self) -> int:
        resources = self._held()
        if len(resources) == 1:
            copy = Resource.allocate(self._context, len(self._ref))
            lib.wmi_py_write(self._context.c, copy.address, self._ref, len(self._ref))
            resources.append(copy)
        return resources[1].address

    def _enqueue(self, call: Any, stream: Any) -> None:
        """Makes a call that a capture records."""
        stream = self._context.stream(stream)
        self._call(call, stream)
        keep_for_graph(self._context, stream, self._held())

    @property
    def ref(self) -> Any:
        """The handle as a NumPy array, which a plain cupy.RawKernel passes by value.

        workmem's own launches take the object itself. It cannot see which graphs other launches go
        into, so after this only close() frees the object.
        """
        _lent.update(self._held())
        return np.frombuffer(self._ref, f"V{len(self._ref)}")

    @property
    def ptr(self) -> int:
        """The device address of the handle, as for cuda.core. The rule of `ref` applies."""
        address = self._ref_on_device()
        _lent.update(self._held())
        return address

    def __del__(self, warn: Any = warnings.warn, lent: set[Resource] = _lent) -> None:
        if self._resources and self._resources[0] in lent:
            name = type(self).__name__
            warn(
                f"a {name} whose ref or ptr was taken was never closed", ResourceWarning
            )
