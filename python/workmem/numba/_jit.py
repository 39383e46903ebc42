"""The decorator."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba import cuda

from .. import _dlpack
from .._context import Context, Stream
from .._errors import Error
from .._heap import Heap
from .._kernel import resources_of
from .._lists import Lists
from .._owner import Resource, keep_for_graph
from . import _allocator
from ._handles import ListsByAddress


class Kernel:
    """A kernel made by jit(). Launch it as kernel[grid, block](*arguments), or give it to a Plan.

    The stream, third in the brackets, may be any framework's, and is by default the current one.
    Other attributes, such as inspect_sass, are those of Numba's dispatcher.
    """

    def __init__(
        self,
        function: Callable[..., None],
        heap: Heap | None,
        check: bool,
        options: dict[str, Any],
    ) -> None:
        self.py_func, self._heap, self._check, self._options = (
            function,
            heap,
            check,
            options,
        )
        self._dispatcher = self._make_dispatcher(asserts=False)
        functools.update_wrapper(self, function)

    def _make_dispatcher(self, asserts: bool) -> Any:
        options = dict(self._options)
        options["link"] = list(options.get("link", ()))
        options["extensions"] = [*options.get("extensions", ()), ListsByAddress()]
        if self._heap is not None:
            code = _allocator.source(self._heap.checked, asserts)
            bind = functools.partial(_allocator.bind, self._heap)
            options["link"].append(
                cuda.CUSource(code, name="workmem.cu", setup_callback=bind)
            )
        return cuda.jit(self.py_func, **options)

    @functools.cached_property
    def _asserting_dispatcher(self) -> Any:
        return self._make_dispatcher(asserts=True)

    def __getitem__(self, configuration: Any) -> Callable[..., None]:
        if not isinstance(configuration, tuple) or not 2 <= len(configuration) <= 4:
            raise ValueError(
                "launch it as kernel[grid, block], with a stream and bytes optional"
            )
        grid, block, stream, shared = (
            configuration + (None, 0)[len(configuration) - 2 :]
        )
        return functools.partial(
            self._launch, lambda d, s: d[grid, block, s, shared], stream
        )

    def forall(
        self, ntasks: int, tpb: int = 0, stream: Stream = None, sharedmem: int = 0
    ) -> Callable[..., None]:
        """Configures a launch of at least `ntasks` threads, as Numba's forall does."""
        return functools.partial(
            self._launch, lambda d, s: d.forall(ntasks, tpb, s, sharedmem), stream
        )

    def _launch(
        self, configure: Callable[[Any, Any], Any], stream: Stream, *args: Any
    ) -> None:
        context = Context()
        owners = [
            each for each in (self._heap, *args) if isinstance(each, (Heap, Lists))
        ]
        for owner in owners:
            if owner.device != context.device:
                name = type(owner).__name__
                raise ValueError(
                    f"the {name} is on device {owner.device}, not {context.device}"
                )
        _check_devices(args, context.device)
        held = resources_of(owners)
        stream = context.stream(stream)
        captured = context.is_capturing(stream)
        asserts = captured and self._check and self._heap is not None
        dispatcher = self._asserting_dispatcher if asserts else self._dispatcher
        configure(dispatcher, _numba_stream(context.device, stream))(*args)
        if captured:
            loaded = Resource(context, 0, lambda _: None, dispatcher)
            keep_for_graph(context, stream, [loaded, *held, *resources_of(args)])
        elif self._check:
            check_all(owners, stream)

    def __call__(self, *args: Any) -> None:
        raise ValueError("launch it as kernel[grid, block](...)")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._dispatcher, name)


def _check_devices(args: Sequence[Any], device: int) -> None:
    """Numba copies a NumPy array to the device, but passes any other as it is."""
    for index, value in enumerate(args):
        if hasattr(value, "__dlpack_device__") and not isinstance(value, np.ndarray):
            kind, number = value.__dlpack_device__()
            if kind == _dlpack.CPU:
                raise TypeError(
                    f"argument {index} is a host array: copy it to the device"
                )
            if kind == _dlpack.CUDA and number != device:
                raise ValueError(
                    f"argument {index} is on device {number}, not {device}"
                )


def check_all(owners: Sequence[Heap | Lists], stream: int) -> None:
    """Raises the first error, once all are checked: a record that stayed would fail a later launch."""
    errors = []
    for owner in owners:
        try:
            owner.check(stream)
        except (Error, ValueError) as error:
            errors.append(error)
    if errors:
        raise errors[0]


@functools.lru_cache(maxsize=128)
def _numba_stream(device: int, stream: int) -> Any:
    """Numba caches a launch's configuration by the stream object."""
    return cuda.external_stream(stream) if stream else 0


def jit(heap: Any = None, *, check: bool = True, **options: Any) -> Any:
    """Like numba.cuda.jit, but np.empty and its kin in the kernel take their memory from `heap`.

    A thread that runs out of memory ends there. So a launch waits for its stream, and raises
    OutOfMemoryError if one did; in a graph, a device assertion fails. With check=False it does
    neither, and the caller must call heap.check().

    An argument may be a Lists, which has append(i, item) and size(i) in the kernel. A kernel that
    makes no arrays needs no heap, and may use a bare @jit.
    """
    if callable(heap):
        return jit(check=check, **options)(heap)
    if heap is not None and not isinstance(heap, Heap):
        raise TypeError(f"heap must be a workmem.Heap, not {type(heap).__name__}")
    if options.get("cache"):
        raise ValueError(
            "Numba cannot cache a kernel with linked code: leave out cache=True"
        )
    if options.get("device"):
        raise ValueError(
            "give a device function to numba.cuda.jit: it uses its kernel's heap"
        )
    return lambda function: Kernel(function, heap, check, options)
