"""CuPy: kernels that include workmem's headers or allocate from a heap, and lists as a matrix."""

import itertools
import threading
import weakref
from collections.abc import Iterable
from typing import Any

try:
    import cupy
except ImportError as error:
    raise ImportError("workmem.cupy needs CuPy: pip install 'workmem[cupy]'") from error

from ._context import size
from ._heap import Heap
from ._kernel import Kernel
from ._lists import Lists
from ._module import BaseModule
from ._owner import Resource

__all__ = ["RawKernel", "RawModule", "csr_matrix"]

# CuPy loads equal source and options only once, but each heap needs its own copy of the module's
# handle. Numbers are reused, so that CuPy's caches stay small and keep serving.
_heap_numbers: weakref.WeakKeyDictionary[Resource, int] = weakref.WeakKeyDictionary()
_heap_numbers_lock = threading.Lock()


def _number_of(heap: Heap) -> int:
    with _heap_numbers_lock:
        taken = set(_heap_numbers.values())
        lowest = next(number for number in itertools.count() if number not in taken)
        return _heap_numbers.setdefault(heap._held()[0], lowest)


class RawModule(BaseModule):
    """A cupy.RawModule for the current device, which can include workmem's headers.

    With `heap`, its malloc, free, new and delete use that heap. CuPy caches the compiled code,
    until the headers change.
    """

    def __init__(
        self,
        code: str,
        *,
        heap: Heap | None = None,
        options: Iterable[str] = (),
        name_expressions: Iterable[str] | None = None,
        enable_cooperative_groups: bool = False,
    ) -> None:
        super().__init__(code, heap, options, name_expressions or ())
        number = () if heap is None else (f"-DWMI_HEAP_NUMBER={_number_of(heap)}",)
        self._cooperative = enable_cooperative_groups
        self._module = cupy.RawModule(
            code=self._source.code,
            options=self._source.options + number,
            name_expressions=self._source.expressions or None,
            enable_cooperative_groups=enable_cooperative_groups,
        )
        self._module.compile()
        self._bind_heap()

    def get_global(self, name: str) -> Any:
        """Gives a cupy.cuda.MemoryPointer to a __device__ or __constant__ variable."""
        return self._module.get_global(name)

    def _address_of(self, symbol: str) -> int:
        return int(self.get_global(symbol).ptr)

    def _find(self, expression: str) -> Any:
        try:
            return self._module.get_function(expression)
        except cupy.cuda.driver.CUDADriverError as error:
            if "NOT_FOUND" in str(error):
                return None
            raise


def RawKernel(
    code: str,
    name: str,
    options: Iterable[str] = (),
    *,
    heap: Heap | None = None,
    enable_cooperative_groups: bool = False,
) -> Kernel:
    """Gives one kernel of a RawModule. `name` may be a template's instance, as in "sum<float>"."""
    module = RawModule(
        code,
        heap=heap,
        options=options,
        name_expressions=() if name.isidentifier() else (name,),
        enable_cooperative_groups=enable_cooperative_groups,
    )
    return module.get_function(name)


def csr_matrix(lists: Lists, columns: int | None = None) -> Any:
    """Checks the lists, and gives a cupyx.scipy.sparse.csr_matrix with a sorted row for each.

    An item is a column, whose value is a float32 1, or has the two fields (column, value). The
    matrix is square unless `columns` is given. Repeated columns stay, and add up in its products.
    """
    from cupyx.scipy import sparse

    column, value = lists._matrix_fields()
    columns = len(lists) if columns is None else size("columns", columns, 31)
    with cupy.cuda.Device(lists.device):
        stream = cupy.cuda.get_current_stream()
        offsets = cupy.empty(len(lists) + 1, cupy.int32)
        items = cupy.empty(lists.total(stream) * lists.dtype.itemsize, cupy.uint8)
        values = items if lists.dtype.names else items.view(lists.dtype)
        lists.to_csr_into(offsets, values, sort=True, stream=stream)
        lists.check(stream)
        items = items.reshape(-1, lists.dtype.itemsize)
        indices = _field(items, *column)
        if len(indices) and not 0 <= int(indices.min()) <= int(indices.max()) < columns:
            raise ValueError(f"a column is outside 0 to {columns - 1:,}: pass columns=")
        data = _field(items, *value) if value else cupy.ones(len(items), cupy.float32)
        parts = (data, indices.astype(cupy.int32, copy=False), offsets)
        return sparse.csr_matrix(parts, shape=(len(lists), columns))


def _field(items: Any, dtype: Any, offset: int) -> Any:
    return (
        cupy.ascontiguousarray(items[:, offset : offset + dtype.itemsize])
        .ravel()
        .view(dtype)
    )
