"""The C library, by ctypes. python/tests/test_native.py compiles all of this against the headers."""

import ctypes
import enum
import os
import struct
from ctypes import (
    POINTER,
    c_char_p,
    c_int,
    c_size_t,
    c_uint,
    c_uint64,
    c_ulonglong,
    c_void_p,
)
from pathlib import Path
from typing import Any

from . import _errors

lib = ctypes.CDLL(
    os.environ.get("WORKMEM_LIBRARY") or str(Path(__file__).parent / "libworkmem.so")
)
VERSION = "{}.{}.{}".format(
    *(lib.wm_version() // unit % 100 for unit in (10000, 100, 1))
)


class WM(enum.IntEnum):
    """The headers' constants, without their prefix."""

    ERROR_ARGUMENT = 1
    ERROR_NO_MEMORY = 2
    ERROR_MISUSE = 3
    ERROR_UNSUPPORTED = 5
    ERROR_CUDA = 7
    HEAP_REF_BYTES = 256
    LISTS_REF_BYTES = 512
    ARENA_REF_BYTES = 256
    SPACE_BYTES = 640
    SORT_UNSIGNED = 1
    SORT_SIGNED = 2
    SORT_FLOAT = 3
    SCOPE_BLOCK = 1
    SCOPE_WARP = 2
    SCOPE_THREAD = 3
    SCOPE_GRID = 4
    ZEROED = 1
    SHARED = 2
    GLOBAL = 4
    ON_DEMAND = 8
    CONTIGUOUS = 16
    SUM = 0x100
    MIN = 0x200
    MAX = 0x400
    ARGMIN = 0x220
    ARGMAX = 0x420
    NANMIN = 0x240
    NANMAX = 0x440
    CUSTOM = 0x800
    STREAMED = 0x1000
    DETERMINISTIC = 0x2000
    BLOCK_TOTALS = 0x4000
    REASON_FITS = 1
    REASON_ASKED = 2
    REASON_TOO_LARGE = 3
    REASON_RESIDENCY = 4


def _struct(c_name: str, /, **members: Any) -> Any:
    return type(c_name, (ctypes.Structure,), {"_fields_": list(members.items())})


def _sizes(names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), c_size_t)


def sized(layout: Any, **members: Any) -> Any:
    """Makes a struct that begins with `struct_size`."""
    return layout(ctypes.sizeof(layout), **members)


_STREAM = {"stream": c_void_p, "wmi_stream_0": c_size_t}

dim3 = _struct("dim3", x=c_uint, y=c_uint, z=c_uint)
heap_options = _struct(
    "wm_heap_options",
    struct_size=c_size_t,
    memory=c_void_p,
    max_bytes=c_size_t,
    **_STREAM,
)
heap_failures = _struct(
    "wm_heap_failures",
    struct_size=c_size_t,
    **dict.fromkeys(("requests", "bytes", "largest_bytes", "bad_frees"), c_uint64),
    suggested_bytes=c_size_t,
)
heap_class_stats = _struct(
    "wm_heap_class_stats", **_sizes("slot_bytes slots_in_use slot_count")
)
heap_stats = _struct(
    "wm_heap_stats",
    struct_size=c_size_t,
    base=c_void_p,
    **_sizes("capacity_bytes page_bytes allocations in_use_bytes in_runs_bytes"),
    **_sizes("free_page_bytes largest_free_bytes class_count"),
    classes=heap_class_stats * 128,
    peak_bytes=c_size_t,
)
lists_stats = _struct(
    "wm_lists_stats", **_sizes("struct_size list_count item_bytes items")
)
csr_options = _struct(
    "wm_csr_options", struct_size=c_size_t, sort=c_uint, key_bytes=c_size_t
)
arena_options = _struct(
    "wm_arena_options",
    struct_size=c_size_t,
    memory=c_void_p,
    alignment=c_size_t,
    **_STREAM,
    max_bytes=c_size_t,
)
arena_stats = _struct(
    "wm_arena_stats",
    struct_size=c_size_t,
    base=c_void_p,
    **_sizes("capacity_bytes used_bytes needed_bytes"),
)
array = _struct(
    "wm_array",
    **_sizes("struct_size element_size element_alignment"),
    extents=c_size_t * 3,
    kind=c_int,
    scope=c_int,
    reduction=c_uint,
    flags=c_uint,
    phases=c_uint,
    alignment=c_size_t,
    name=c_char_p,
)
pool_options = _struct(
    "wm_pool_options", struct_size=c_size_t, memory=c_void_p, **_STREAM
)
kernel = _struct(
    "wm_kernel",
    general=c_void_p,
    on_chip=c_void_p,
    is_function=c_int,
    checked=c_int,
    wmi_layout=c_uint,
    wmi_error=c_uint,
    wmi_symbol=c_void_p,
)
plan_options = _struct(
    "wm_plan_options",
    struct_size=c_size_t,
    pool=c_void_p,
    budget=c_size_t,
    blocks_per_sm=c_uint,
    slot_numbers=c_uint,
    cooperative=c_uint,
    cluster=c_uint * 3,
)
plan_info = _struct(
    "wm_plan_info",
    **_sizes(
        "struct_size shared_bytes static_shared_bytes shared_limit slot_bytes slot_count"
    ),
    **_sizes("scratch_bytes pool_bytes budget resident_blocks"),
    blocks_per_sm=c_uint,
    on_chip=c_uint,
)
placement = _struct(
    "wm_placement", **_sizes("struct_size offset bytes"), shared=c_uint, reason=c_int
)
context = _struct("wmi_context", handle=c_void_p, id=c_ulonglong, device=c_int)
function = _struct(
    "wmi_py_function",
    context=context,
    function=c_void_p,
    count=c_size_t,
    sizes=c_size_t * 255,
)
LAUNCH_HEADER = struct.Struct("=3Q8I")  # wmi_py_launch_header
CAPTURED = -1

_P, _Z, _OUT, _CONTEXT = c_void_p, c_size_t, POINTER(c_void_p), POINTER(context)

# The parameters of the calls that return a wm_status.
CALLS: dict[str, tuple[Any, ...]] = {
    "wm_heap_create": (_OUT, _Z, POINTER(heap_options)),
    "wm_heap_create_auto": (_OUT, POINTER(heap_options)),
    "wmi_heap_create_checked": (_OUT, _Z, POINTER(heap_options)),
    "wmi_heap_create_auto_checked": (_OUT, POINTER(heap_options)),
    "wm_heap_destroy": (_P,),
    "wm_heap_reset": (_P, _P),
    "wm_heap_check": (_P, _P),
    "wm_heap_get_failures": (_P, POINTER(heap_failures)),
    "wm_heap_grow": (_P, _Z, _P),
    "wm_heap_trim": (_P, _P),
    "wm_heap_get_stats": (_P, POINTER(heap_stats), _P),
    "wm_heap_validate": (_P, _P),
    "wm_heap_check_leaks": (_P, _P),
    "wm_heap_dump": (_P, c_char_p, _P),
    "wm_lists_create": (_OUT, _P, _Z, _Z, _P),
    "wm_lists_destroy": (_P,),
    "wm_lists_reset": (_P, _P),
    "wm_lists_check": (_P, _P),
    "wm_lists_get_stats": (_P, POINTER(lists_stats), _P),
    "wm_lists_to_csr": (_P, _P, _Z, _P, _Z, POINTER(csr_options), _P),
    "wm_arena_create": (_OUT, _Z, POINTER(arena_options)),
    "wm_arena_create_auto": (_OUT, POINTER(arena_options)),
    "wm_arena_destroy": (_P,),
    "wm_arena_reset": (_P, _P),
    "wm_arena_check": (_P, _P),
    "wm_arena_get_stats": (_P, POINTER(arena_stats), _P),
    "wm_pool_create": (_OUT, _Z, POINTER(pool_options)),
    "wm_pool_destroy": (_P,),
    "wm_plan_create": (_OUT, kernel, dim3, POINTER(array), _Z, POINTER(plan_options)),
    "wm_plan_destroy": (_P,),
    "wm_plan_check": (_P, _P),
    "wm_plan_get_info": (_P, dim3, POINTER(plan_info)),
    "wm_plan_get_placement": (_P, _Z, POINTER(placement)),
    "wmi_py_get_context": (_CONTEXT,),
    "wmi_py_allocate": (_CONTEXT, _OUT, _Z),
    "wmi_py_free": (_CONTEXT, _P),
    "wmi_py_write": (_CONTEXT, _P, _P, _Z),
    "wmi_py_read": (_CONTEXT, _P, _P, _Z, _P),
    "wmi_py_wait_for_stream": (_CONTEXT, _P),
    "wmi_py_wait_for_device": (_CONTEXT,),
    "wmi_py_order": (_CONTEXT, _P, _P),
    "wmi_py_locate": (_CONTEXT, _P, POINTER(c_int)),
    "wmi_py_capture_status": (_CONTEXT, _P, POINTER(c_uint)),
    "wmi_py_watch_graph": (_CONTEXT, _P, _OUT),
    "wmi_py_examine": (POINTER(function), _P, c_int),
}

_EXCEPTIONS: dict[int, type[Exception]] = {
    WM.ERROR_ARGUMENT: ValueError,
    WM.ERROR_NO_MEMORY: _errors.OutOfMemoryError,
    WM.ERROR_MISUSE: _errors.MisuseError,
    WM.ERROR_UNSUPPORTED: _errors.UnsupportedError,
    WM.ERROR_CUDA: _errors.CudaError,
}


def check(status: int, *_: object) -> None:
    """Raises what a wm_status stands for, with the library's message."""
    if status:
        message = lib.wm_last_error().decode(errors="replace")
        if status == WM.ERROR_NO_MEMORY:
            message += _errors.cached_memory_note()
        raise _EXCEPTIONS.get(status, _errors.Error)(message)


def get_ref(kind: str, handle: int) -> bytes:
    """Gives the bytes of a wm_heap_ref, wm_lists_ref or wm_arena_ref."""
    size = c_size_t.in_dll(lib, f"wmi_py_{kind}_ref_bytes").value
    return bytes(getattr(lib, f"wm_{kind}_get_ref")(handle))[:size]


def _declare() -> None:
    for name, parameters in CALLS.items():
        call = getattr(lib, name)
        call.argtypes, call.errcheck = parameters, check
    for kind in ("heap", "lists", "arena"):
        room = ctypes.c_ubyte * WM[f"{kind.upper()}_REF_BYTES"]
        call = getattr(lib, f"wm_{kind}_get_ref")
        call.argtypes, call.restype = (_P,), _struct("ref", room=room)
    lib.wm_last_error.restype = c_char_p
    lib.wmi_py_graph_ended.argtypes = (_P,)


_declare()
