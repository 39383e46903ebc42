"""The device's malloc and free on a heap. Numba's arrays call those, and linked code may define them."""

from typing import Any

from numba import cuda

from .. import _nvrtc
from .._heap import Heap
from .._native import lib

_SOURCE = r"""
#include <workmem/heap.cuh>

extern "C" {
__constant__ wm_heap_ref wmi_numba_heap;

/* Calls, like the built-in ones: each inlined copy would add seconds to the link. */
__device__ __noinline__ void *malloc(size_t bytes) {
    void *memory = wm_malloc(wmi_numba_heap, bytes);
    if (ASSERTS && !memory)
        __assertfail("workmem: the heap is out of memory", "a captured Numba kernel", 0, "np.empty", 1);
    return memory;
}
__device__ __noinline__ void free(void *memory) {
    wm_free(wmi_numba_heap, memory);
}
__device__ wmi_u64 wm_numba_malloc(wmi_u64 bytes) {
    return (wmi_u64)wm_malloc(wmi_numba_heap, bytes);
}
__device__ void wm_numba_free(wmi_u64 address) {
    wm_free(wmi_numba_heap, (void *)address);
}
}
"""

malloc = cuda.declare_device("wm_numba_malloc", "uint64(uint64)", abi="c")
"""In a kernel with a heap: gives the address of that many bytes, or 0. Any kernel may free it."""

free = cuda.declare_device("wm_numba_free", "void(uint64)", abi="c")
"""In a kernel with a heap: frees an address from malloc."""


def source(checked: bool, asserts: bool) -> str:
    """With `asserts`, an array that cannot be allocated fails a device assertion."""
    return "#define WM_CHECKED\n" * checked + _SOURCE.replace(
        "ASSERTS", str(int(asserts))
    )


def bind(heap: Heap, code: Any) -> None:
    """Gives the heap's handle to a cuda.core.ObjectCode that was linked with source()."""
    heap._held()
    address = _nvrtc.address_of(code, "wmi_numba_heap")
    lib.wmi_py_write(heap._context.c, address, heap._ref, len(heap._ref))
