"""Numba, on a GPU."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import workmem
from support import Graph, require_gpu

require_gpu()
pytest.importorskip("numba_cuda")
from numba import cuda
from workmem import numba as _  # noqa: F401 - It must precede all compilation.

pytestmark = pytest.mark.filterwarnings("ignore:Grid size")


def sum_ones(length, out):
    out[cuda.grid(1)] = np.ones(length, np.float32).sum()


def test_arrays_and_their_kin_come_from_the_heap_and_go_back():
    @cuda.jit(device=True)
    def squares(count):
        found = np.zeros((count, 2), np.int64)
        for k in range(count):
            found[k, 1] = k * k
        return found

    heap, out = workmem.Heap(), cuda.device_array(5000, np.int64)

    @workmem.numba.jit(heap)
    def kernel(out):
        i = cuda.grid(1)
        if i < len(out):
            out[i] = (
                squares(i % 50).sum() + np.empty_like(out[:3]).size + np.ones(2).sum()
            )

    kernel.forall(len(out))(out)
    assert out.copy_to_host().tolist() == [
        sum(k * k for k in range(i % 50)) + 5 for i in range(5000)
    ]
    heap.check_leaks()


def test_running_out_raises():
    heap, out = workmem.Heap(1 << 20), cuda.device_array(32, np.float32)
    kernel = workmem.numba.jit(heap)(sum_ones)
    with pytest.raises(workmem.OutOfMemoryError, match="32 requests failed"):
        kernel[1, 32](1 << 20, out)
    kernel[1, 32, cuda.stream()](10, out)
    assert out.copy_to_host().tolist() == [10] * 32
    heap.close()
    with pytest.raises(ValueError, match="closed"):
        kernel[1, 32](10, out)


def run_in_a_graph(length):
    out, graph = cuda.device_array(32, np.float32), Graph()
    kernel = workmem.numba.jit(workmem.Heap(1 << 20))(sum_ones)
    with graph.capture() as stream:
        kernel[1, 32, stream](length, out)
    del kernel
    graph.run()
    return out.copy_to_host().tolist()


def test_a_graph_keeps_the_kernel_and_its_heap():
    assert run_in_a_graph(10) == [10] * 32


def test_running_out_in_a_graph_fails_an_assertion():
    command = [
        sys.executable,
        "-c",
        "import test_numba; test_numba.run_in_a_graph(1 << 20)",
    ]
    ran = subprocess.run(
        command, cwd=Path(__file__).parent, capture_output=True, check=False
    )
    assert ran.returncode != 0
    assert b"the heap is out of memory" in ran.stderr


def test_kernels_append_to_lists():
    @workmem.numba.jit
    def spread(numbers, pairs, count):
        i = cuda.grid(1)
        numbers.append(i % count, i)
        pairs.append(i % 2, (i, i / 2))

    heap = workmem.Heap()
    numbers, pairs = workmem.Lists(heap, 7, "i4"), workmem.Lists(heap, 2, "i4,f4")
    spread[10, 70](numbers, pairs, 7)
    offsets, values = numbers.to_csr(sort=True)
    assert offsets.numpy().tolist() == list(range(0, 701, 100))
    expected = np.arange(700).reshape(100, 7).T.ravel()
    assert np.array_equal(cuda.as_cuda_array(values).copy_to_host(), expected)
    assert pairs.to_csr(sort=True)[1].numpy()[:2].tolist() == [(0, 0.0), (2, 1.0)]
    with pytest.raises(workmem.MisuseError):
        spread[1, 32](numbers, pairs, 8)


@pytest.mark.parametrize("op", ["sum", "max"])
def test_a_kernel_reduces(op):
    @cuda.jit
    def histogram(bins, keys, weight):
        for i in range(cuda.grid(1), len(keys), cuda.gridsize(1)):
            bins.scatter(keys[i], weight)

    count = 1_000_000 if op == "sum" else 100
    keys = np.random.default_rng(1).integers(count, size=100_000)
    out = cuda.device_array(count, np.float32)
    with workmem.Plan(histogram, 256, workmem.reduction("f4", count, op)) as plan:
        plan(100, out, cuda.to_device(keys), 0.5)
        plan.check()
        with pytest.raises(ValueError, match="has shape"):
            plan(100, out[:10], cuda.to_device(keys), 0.5)
    expected = (
        np.bincount(keys, minlength=count) / 2 if op == "sum" else np.full(count, 0.5)
    )
    assert np.array_equal(out.copy_to_host(), expected)


@pytest.mark.parametrize("length", [8, 100_000])
def test_a_kernel_uses_a_workspace_beside_a_heap_and_lists(length):
    heap = workmem.Heap()

    @workmem.numba.jit(heap)
    def kernel(tile, own, totals, out, lists):
        t = cuda.threadIdx.x
        for k in range(len(own)):
            own[k] = t + k
        tile[len(tile) - 1, t] += own.sum() + np.ones(t + 1, np.int32).sum()
        cuda.syncthreads()
        out[cuda.blockIdx.x, t] = tile[len(tile) - 1, 31 - t]
        totals.stream(0, t)
        lists.append(0, t)

    arrays = (
        workmem.per_block("i4", (length, 32), zeroed=True),
        workmem.per_thread("i4", 3),
        workmem.reduction("i8", 1, streamed=True),
    )
    out, total = cuda.device_array((200, 32), np.int32), cuda.device_array(1, np.int64)
    with (
        workmem.Plan(kernel, 32, *arrays) as plan,
        workmem.Lists(heap, 1, "i4") as lists,
    ):
        plan(200, total, out, lists)
        plan.check()
        assert plan.placement(0).shared == (length == 8)
        assert lists.total() == 6400
    assert (out.copy_to_host() == (4 * np.arange(32) + 4)[::-1]).all()
    assert total[0] == 200 * 496
    heap.check_leaks()
