"""Kernels, arrays and graphs on whichever library is loaded: the GPU's, or the simulator's."""

import ctypes
import functools
import gc
import time
from contextlib import contextmanager
from ctypes import byref, c_void_p
from pathlib import Path

import numpy as np
import pytest
import workmem
from workmem import _context, _owner, _source
from workmem._native import lib

SIMULATED = hasattr(lib, "sim_reset")
SOURCE = (Path(__file__).parent / "kernels.cu").read_text()


def has_device():
    try:
        workmem.Pool().close()
    except workmem.CudaError:
        return False
    return True


def require_gpu():
    if SIMULATED or not has_device():
        pytest.skip("needs a GPU", allow_module_level=True)


def source_of(name):
    """One kernel alone, since each that allocates takes seconds to compile."""
    (text,) = (part for part in SOURCE.split("\n\n") if f"void {name}(" in part)
    return f"#include <workmem/workmem.cuh>\n{text}"


@functools.cache
def kernel(name):
    if not SIMULATED:
        return workmem.Module(source_of(name)).get_function(name)
    address = ctypes.cast(getattr(lib, name), c_void_p)
    return workmem.Kernel(
        name, [address], _source.declarations(SOURCE)[name].parameters
    )


def to_device(values, dtype=None):
    host, context = np.ascontiguousarray(values, dtype), _context.Context()
    memory = _owner.Resource.allocate(context, host.nbytes)
    lib.wmi_py_write(context.c, memory.address, host.ctypes.data, host.nbytes)
    return workmem.View(memory, memory.address, host.shape, host.dtype)


class Interface:
    """An array that has only the CUDA array interface, with some entries changed."""

    def __init__(self, view, **changes):
        self.view = view
        self.__cuda_array_interface__ = view.__cuda_array_interface__ | changes


class Packed:
    """An array that has only DLPack."""

    def __init__(self, view):
        self.__dlpack__, self.__dlpack_device__ = (
            view.__dlpack__,
            view.__dlpack_device__,
        )


def cuda(simulators, drivers, *arguments):
    library, name = (
        (lib, simulators) if SIMULATED else (ctypes.CDLL("libcuda.so.1"), drivers)
    )
    assert getattr(library, name)(*arguments) == 0, name


class Stream:
    def __init__(self):
        _context.Context()
        self.handle = c_void_p()
        cuda("cudaStreamCreateWithFlags", "cuStreamCreate", byref(self.handle), 1)

    def __cuda_stream__(self):
        return 0, self.handle.value


class Graph:
    def __init__(self):
        self.stream, self.executable = Stream(), c_void_p()

    @contextmanager
    def capture(self):
        graph, stream = c_void_p(), self.stream.handle
        cuda("cudaStreamBeginCapture", "cuStreamBeginCapture_v2", stream, 0)
        try:
            yield self.stream
        finally:
            cuda("cudaStreamEndCapture", "cuStreamEndCapture", stream, byref(graph))
        made = byref(self.executable)
        cuda(
            "cudaGraphInstantiate",
            "cuGraphInstantiateWithFlags",
            made,
            graph,
            ctypes.c_uint64(),
        )
        cuda("cudaGraphDestroy", "cuGraphDestroy", graph)

    def run(self):
        cuda("cudaGraphLaunch", "cuGraphLaunch", self.executable, self.stream.handle)
        cuda("cudaStreamSynchronize", "cuStreamSynchronize", self.stream.handle)

    def destroy(self):
        cuda("cudaGraphExecDestroy", "cuGraphExecDestroy", self.executable)


def is_destroyed(watched, patience=0):
    """Takes a weak reference to a resource. CUDA reports a graph's end from a thread of its own."""
    deadline = time.monotonic() + patience
    while True:
        _owner.forget_ended_graphs()
        gc.collect()
        if watched() is None or time.monotonic() > deadline:
            return watched() is None
