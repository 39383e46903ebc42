"""A Numba kernel under a Plan.

A workspace is a parameter that Numba cannot pass, and a scope that it cannot close. So a generated
CUDA kernel enters it and calls the Python function, and link-time optimisation makes the two one.
"""

import inspect
import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from cuda.core import Linker, LinkerOptions, ObjectCode
from numba import cuda
from numba.cuda import types
from numba.cuda.memory_management.nrt import get_include as nrt_folder
from numba.cuda.np.numpy_support import as_dtype, carray, from_dtype

from .._arrays import is_array, output_span, span_of
from .._context import Context
from .._heap import Heap
from .._kernel import Kernel
from .._layout import Array
from .._lists import Lists
from .._native import WM
from .._parameters import c_type
from .._source import Declared
from . import _allocator
from ._handles import ListsHandle, Reducer, is_real, reducer_functions, type_of_lists
from ._jit import check_all

_INSTANCES = (("wm_general", "wm_space"), ("wm_on_chip", "wm_shared_space"))
_OPERATIONS = ("sum", "min", "max", "nanmin", "nanmax")
_FUNCTION_OPTIONS = ("fastmath", "lineinfo")


class Glue:
    """The CUDA kernel and the Python entry point for one list of arrays and argument types."""

    def __init__(
        self, arrays: Sequence[Array], signature: Sequence[Any], has_heap: bool
    ) -> None:
        # Each instance gets its own copy of the allocator, which takes seconds to link.
        allocates = has_heap or any(isinstance(kind, ListsHandle) for kind in signature)
        self.instances = _INSTANCES[:1] if allocates else _INSTANCES
        self.parameters: list[Declared] = []  # of the CUDA kernel, after the workspace
        self.definitions: dict[str, str] = {}
        self.statements: list[str] = []
        self.passed: list[
            tuple[str, str, Any]
        ] = []  # to the entry: C type, C value, Numba type
        self.arguments: list[
            str
        ] = []  # of the user's function, in terms of the entry's p0, p1...
        for index, array in enumerate(arrays):
            (self._add_reduction if array.op else self._add_scratch)(index, array)
        for kind in signature:
            self._add_argument(kind)

    def _parameter(self, name: str, is_pointer: bool = False) -> str:
        self.parameters.append(Declared("", name, is_pointer, True))
        return f"a{len(self.parameters) - 1}"

    def _pass(self, name: str, value: str, kind: Any) -> str:
        self.passed.append((name, value, kind))
        return f"p{len(self.passed) - 1}"

    def _pass_array(self, value: str, element: Any, shape: Sequence[str]) -> str:
        pointer = self._pass("void *", value, types.CPointer(element))
        extents = "".join(
            self._pass("long", extent, types.int64) + ", " for extent in shape
        )
        return f"carray({pointer}, ({extents}))"

    def _add_reduction(self, index: int, array: Array) -> None:
        reducer, element = Reducer(array.dtype, str(array.op)), c_type(array.dtype)
        self.definitions[reducer.c_name] = reducer_functions(reducer)
        result = self._parameter(element, is_pointer=True)
        self.statements.append(
            f"auto w{index} = wm_reduction<{element}>(space, {index}, wm_{array.op}(), {result});"
        )
        self.arguments.append(self._pass("void *", f"&w{index}", reducer))

    def _add_scratch(self, index: int, array: Array) -> None:
        dtype = array.dtype
        element = c_type(dtype) if is_real(dtype) else f"bytes<{dtype.itemsize}>"
        scopes = {
            WM.SCOPE_BLOCK: "block",
            WM.SCOPE_WARP: "warp",
            WM.SCOPE_THREAD: "thread",
        }
        form = "contiguous" if array.flags & WM.CONTIGUOUS else scopes[WM(array.scope)]
        handle = "wm_in_shared(space)" if array.flags & WM.SHARED else "space"
        self.statements.append(
            f"auto w{index} = wm_{form}_array<{element}>({handle}, {index});"
        )
        shape = [f"w{index}.extent({axis})" for axis in range(len(array.shape))]
        if (
            form == "thread"
        ):  # Interleaved: the threads are a last axis, and this one is at 0.
            shape.append(f"w{index}.wmi_step / sizeof({element})")
        whole = self._pass_array(f"w{index}.wmi_first", from_dtype(dtype), shape)
        self.arguments.append(
            whole + (f"[{':, ' * len(array.shape)}0]" if form == "thread" else "")
        )

    def _add_argument(self, kind: Any) -> None:
        if isinstance(kind, types.Array):
            pointer = self._parameter("void", is_pointer=True)
            shape = [self._parameter("long") for _ in range(kind.ndim)]
            self.arguments.append(self._pass_array(pointer, kind.dtype, shape))
        elif isinstance(kind, ListsHandle):
            self.arguments.append(
                self._pass("void *", self._parameter("wm_lists_ref", True), kind)
            )
        else:
            name = c_type(as_dtype(kind))
            self.arguments.append(self._pass(name, self._parameter(name), kind))

    def cuda_source(self, checked: bool) -> str:
        parameters = "".join(
            f", {each.type} {'*' * each.is_pointer}a{i}"
            for i, each in enumerate(self.parameters)
        )
        # Addresses go as integers, which is what a Handle is, and Numba takes them as pointers.
        as_handle = [
            isinstance(kind, (Reducer, ListsHandle)) for _, _, kind in self.passed
        ]
        names = [
            "wmi_u64" if h else each[0]
            for h, each in zip(as_handle, self.passed, strict=True)
        ]
        values = [
            f"({name})({each[1]})"
            for name, each in zip(names, self.passed, strict=True)
        ]
        body = " ".join(self.statements) + f" wm_numba_entry({', '.join(values)});"
        return "\n".join(
            [
                "#define WM_CHECKED" * checked,
                "#include <workmem/lists.h>\n#include <workmem/reduce.cuh>",
                "template <int Size> struct bytes { char all[Size]; };",
                f'extern "C" __device__ void wm_numba_entry({", ".join(names)});',
                *self.definitions.values(),
                *(
                    f'extern "C" __global__ void {name}({space} space{parameters}) '
                    f"{{ WM_ENTER(space); {body} }}"
                    for name, space in self.instances
                ),
            ]
        )

    def entry(self, function: Any, sources: list[Any]) -> Any:
        """Gives the Python entry point. Its call of an empty function brings in `sources`."""
        empty = cuda.CUSource(
            'extern "C" __device__ void wm_numba_link() {}', name="link.cu"
        )
        link = cuda.declare_device(
            "wm_numba_link", "void()", link=[empty, *sources], abi="c"
        )
        scope = {"carray": carray, "function": function, "link": link}
        names = ", ".join(f"p{i}" for i in range(len(self.passed)))
        text = f"def entry({names}):\n link()\n function({', '.join(self.arguments)})"
        exec(text, scope)  # noqa: S102 - It holds no text of the user's.
        return scope["entry"]


def compile_kernels(
    function: Any, glue: Glue, sources: list[Any], checked: bool, cc: tuple[int, int]
) -> Any:
    """Gives a cuda.core.ObjectCode with the instances. It needs no GPU."""
    kernels = cuda.CUSource(glue.cuda_source(checked), name="workspace.cu")
    # Only a dispatcher links Numba's reference counting by itself.
    runtime = os.path.join(nrt_folder(), "nrt.cu")
    codes, _ = cuda.compile_all(
        glue.entry(function, [kernels, runtime, *sources]),
        types.void(*(kind for _, _, kind in glue.passed)),
        cc=cc,
        abi_info={"abi_name": "wm_numba_entry"},
        forceinline=True,
    )
    objects = [
        code if isinstance(code, ObjectCode) else ObjectCode.from_ltoir(code)
        for code in codes
    ]
    options = LinkerOptions(arch="sm_{}{}".format(*cc), link_time_optimization=True)
    return Linker(*objects, options=options).link("cubin")


class WorkspaceKernel:
    """Compiles a kernel of workmem.numba.jit or numba.cuda.jit for each list of argument types."""

    def __init__(self, kernel: Any, arrays: Sequence[Array]) -> None:
        for array in arrays:
            if array.op and (array.op not in _OPERATIONS or not is_real(array.dtype)):
                raise TypeError(
                    f"a Numba kernel reduces real numbers by {', '.join(_OPERATIONS)}, "
                    f"not {array.dtype} by {array.op}"
                )
            if array.flags & WM.ON_DEMAND:
                raise ValueError('a Numba kernel has no place="on_demand"')
        self.name, self.arrays = kernel.py_func.__name__, arrays
        self.reductions = [array for array in arrays if array.op]
        self.count = len(inspect.signature(kernel.py_func).parameters) - len(arrays)
        if self.count < 0:
            raise TypeError(
                f"{self.name} needs a parameter for each of {len(arrays)} arrays"
            )
        self.heap: Heap | None = getattr(kernel, "_heap", None)
        self.check: bool = getattr(kernel, "_check", False)
        self.link = list(
            getattr(kernel, "_options", kernel.targetoptions).get("link", ())
        )
        options = {name: kernel.targetoptions[name] for name in _FUNCTION_OPTIONS}
        self.function = cuda.jit(
            kernel.py_func, device=True, forceinline=True, **options
        )
        self.compiled: dict[tuple[Any, ...], Kernel] = {}

    def prepare(
        self, args: Sequence[Any], context: Context, stream: int
    ) -> tuple[Kernel, list[Any]]:
        """Gives the CUDA kernel for these arguments, and its own arguments."""
        results = len(self.reductions)
        if len(args) != results + self.count:
            raise TypeError(
                f"the launch of {self.name} takes {results} results of reductions and then "
                f"{self.count} arguments, but has {len(args)} in all"
            )
        values, signature = list(args[:results]), []
        for array, result in zip(self.reductions, values, strict=True):
            span = output_span(f"the result of {array.name}", result, context, stream)
            if math.prod(span.shape) != math.prod(array.shape):
                raise ValueError(f"the result of {array.name} has shape {span.shape}")
        for index, value in enumerate(args[results:], results):
            name = f"argument {index} of {self.name}"
            values.append(value)
            if isinstance(value, Lists):
                signature.append(type_of_lists(value))
            elif is_array(value):
                span = span_of(name, value, context, stream)
                dtype = (
                    getattr(value, "dtype", None)
                    if span.dtype.kind == "V"
                    else span.dtype
                )
                if not isinstance(dtype, np.dtype):
                    raise TypeError(f"{name} has a dtype that NumPy lacks")
                signature.append(
                    types.Array(from_dtype(dtype), len(span.shape) or 1, "C")
                )
                values += span.shape or (1,)
            elif isinstance(value, (int, float, np.integer, np.float32)):
                signature.append(from_dtype(np.asarray(value).dtype))
            else:
                raise TypeError(f"{name} must be an array, a real number or a Lists")
        asserts = self.check and self.heap is not None and context.is_capturing(stream)
        key = (asserts, *signature)
        if key not in self.compiled:
            self.compiled[key] = self._compile(signature, asserts)
        return self.compiled[key], values

    def _compile(self, signature: Sequence[Any], asserts: bool) -> Kernel:
        heap, sources = self.heap, list(self.link)
        glue = Glue(self.arrays, signature, heap is not None)
        checked = heap is not None and heap.checked
        if heap is not None:
            sources.append(
                cuda.CUSource(_allocator.source(checked, asserts), name="workmem.cu")
            )
        cc = tuple(cuda.get_current_device().compute_capability)
        code = compile_kernels(self.function, glue, sources, checked, cc)
        if heap is not None:
            _allocator.bind(heap, code)
        instances = [code.get_kernel(name) for name, _ in glue.instances]
        declared = [Declared("space", "wm_space", False, False), *glue.parameters]
        return Kernel(self.name, instances, declared, heap=heap, checked=checked)

    def finish(self, args: Sequence[Any], context: Context, stream: int) -> None:
        owners = [
            each for each in (self.heap, *args) if isinstance(each, (Heap, Lists))
        ]
        if owners and self.check and not context.is_capturing(stream):
            check_all(owners, stream)
