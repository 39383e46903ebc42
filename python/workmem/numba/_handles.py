"""Lists and reducers as Numba types. Each is the address of a C struct, given to C functions."""

import functools
from typing import Any

import numpy as np
from numba import cuda
from numba.cuda import types
from numba.cuda.core.errors import TypingError
from numba.cuda.extending import (
    intrinsic,
    models,
    overload_method,
    register_model,
    typeof_impl,
)
from numba.cuda.np.numpy_support import from_dtype

from .._lists import Lists
from .._parameters import c_type


class Handle(types.Type):
    def __init__(self, dtype: Any, variant: str) -> None:
        self.element, self.variant = dtype, variant
        super().__init__(f"workmem.{type(self).__name__}({dtype}, {variant!r})")


class ListsHandle(Handle):
    """Its variant is "checked" or ""."""


class Reducer(Handle):
    """Its variant is the operation."""

    @property
    def c_name(self) -> str:
        return f"wmi_numba_{self.variant}_{self.element.name}"


@register_model(ListsHandle)
@register_model(Reducer)
class _AddressModel(models.PrimitiveModel):
    def __init__(self, manager: Any, handle: Handle) -> None:
        super().__init__(manager, handle, manager.lookup(types.uint64).get_value_type())


@typeof_impl.register(Lists)
def type_of_lists(lists: Lists, _: Any = None) -> ListsHandle:
    return ListsHandle(lists.dtype, "checked" if lists._checked else "")


class ListsByAddress:
    """The extension of cuda.jit that passes Lists to a kernel."""

    def prepare_args(self, kind: Any, value: Any, **_: Any) -> tuple[Any, Any]:
        if isinstance(value, Lists):
            return types.uint64, value._ref_on_device()
        return kind, value


@intrinsic
def _address(_: Any, handle: Any) -> Any:
    return types.uint64(handle), lambda context, builder, signature, values: values[0]


def is_real(dtype: Any) -> bool:
    return dtype.kind in "iu" or dtype in (np.float32, np.float64)


def _fields(dtype: Any) -> list[tuple[Any, int]]:
    """Gives the dtype and offset of each number in an item."""
    if dtype.names:
        parts = [dtype.fields[name][:2] for name in dtype.names]
    elif dtype.shape:
        parts = [
            (dtype.base, at) for at in range(0, dtype.itemsize, dtype.base.itemsize)
        ]
    elif is_real(dtype):
        return [(dtype, 0)]
    else:
        raise TypingError(
            f"a Numba kernel's lists hold integers, float32 or float64, not {dtype}"
        )
    return [
        (number, start + at) for part, start in parts for number, at in _fields(part)
    ]


def _lists_function(name: str, signature: Any, definition: str, variant: str) -> Any:
    code = (
        "#define WM_CHECKED\n" * bool(variant)
        + "#include <workmem/lists.cuh>\n"
        + definition
    )
    name = f"wmi_numba_{name}{variant}"
    source = cuda.CUSource(code.replace("NAME", name), name=f"{name}.cu")
    return cuda.declare_device(name, signature, link=[source], abi="c")


@functools.cache
def _push(dtype: Any, variant: str) -> Any:
    fields = _fields(dtype)
    name = "_".join(f"{number.str[1:]}at{offset}" for number, offset in fields)
    parameters = "".join(f", {c_type(number)} x{offset}" for number, offset in fields)
    copies = "".join(
        f"memcpy(item.bytes + {at}, &x{at}, sizeof x{at});" for _, at in fields
    )
    definition = f"""
        /* A call, as each inlined copy would add seconds to the link. */
        extern "C" __device__ __noinline__
        int NAME(const wm_lists_ref *lists, size_t list{parameters}) {{
            struct alignas({min(dtype.itemsize & -dtype.itemsize, 16)}) {{
                char bytes[{dtype.itemsize}];
            }} item = {{}};
            {copies}
            return wm_lists_push(*lists, list, item);
        }}"""
    numbers = [from_dtype(number) for number, _ in fields]
    signature = types.int32(types.uint64, types.uint64, *numbers)
    return _lists_function(
        f"push_{name}_of{dtype.itemsize}", signature, definition, variant
    )


@functools.cache
def _size(variant: str) -> Any:
    definition = """
        extern "C" __device__ size_t NAME(const wm_lists_ref *lists, size_t list) {
            return wm_lists_size(*lists, list);
        }"""
    return _lists_function(
        "size", types.int64(types.uint64, types.uint64), definition, variant
    )


# Numba compares an overload's signature with its implementation's, annotations included.


@overload_method(ListsHandle, "append")
def _append(lists: Any, index: Any, item: Any) -> Any:
    push, count = _push(lists.element, lists.variant), len(_fields(lists.element))
    given = list(item) if isinstance(item, types.BaseTuple) else [item]
    if len(given) != count:
        raise TypingError(
            f"an item of {lists.element} has {count} numbers, not {len(given)}"
        )
    for number, (field, _) in zip(given, _fields(lists.element), strict=True):
        if field.kind != "f" and not isinstance(number, (types.Integer, types.Boolean)):
            raise TypingError(f"cannot append a {number} to lists of {lists.element}")

    def append_tuple(lists: Any, index: Any, item: Any) -> Any:
        return push(_address(lists), index, *item) != 0

    def append_number(lists: Any, index: Any, item: Any) -> Any:
        return push(_address(lists), index, item) != 0

    return append_tuple if isinstance(item, types.BaseTuple) else append_number


@overload_method(ListsHandle, "size")
def _size_of(lists: Any, index: Any) -> Any:
    size = _size(lists.variant)

    def size_of(lists: Any, index: Any) -> Any:
        return size(_address(lists), index)

    return size_of


@functools.cache
def _contribute(name: str, dtype: Any) -> Any:
    signature = types.void(types.uint64, types.uint64, from_dtype(dtype))
    return cuda.declare_device(name, signature, abi="c")


def reducer_functions(reducer: Reducer) -> str:
    """Defines a reducer's methods. They belong in the file that opens it."""
    element = c_type(reducer.element)
    return "".join(
        f"""
        extern "C" __device__ void {reducer.c_name}_{method}(
            wm_reducer<{element}, wm_{reducer.variant}> *reducer, size_t index, {element} value) {{
            wm_reduce_{method}(*reducer, index >> 32 ? ~0u : (unsigned)index, value);
        }}"""
        for method in ("scatter", "stream")
    )


def _add_reducer_method(method: str) -> None:
    @overload_method(Reducer, method)
    def overload(reducer: Any, index: Any, value: Any) -> Any:
        call = _contribute(f"{reducer.c_name}_{method}", reducer.element)

        def contribute(reducer: Any, index: Any, value: Any) -> Any:
            call(_address(reducer), index, value)

        return contribute


_add_reducer_method("scatter")
_add_reducer_method("stream")
