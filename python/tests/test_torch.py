"""PyTorch, on a GPU."""

import gc

import numpy as np
import pytest
import workmem
from support import kernel, require_gpu

require_gpu()
torch = pytest.importorskip("torch")

SUMS = [i * (i - 1) // 2 for i in range(40)]


def counted_down():
    lists = workmem.Lists(workmem.Heap(), 40, torch.int32)
    kernel("count_down")(1, 40, (lists,))
    return lists


def test_lists_come_out_jagged_and_sparse_on_the_current_stream():
    with torch.cuda.stream(torch.cuda.Stream()):
        lists = counted_down()
        rows = workmem.torch.jagged(lists, sort=True)
        assert rows.sum(dim=1).tolist() == SUMS
        padded = rows.to_padded_tensor(-1)
        assert padded.tolist() == [[*range(i), *[-1] * (39 - i)] for i in range(40)]
        assert np.array_equal(
            workmem.torch.sparse_csr(lists).to_dense().cpu(), np.tri(40, k=-1)
        )
        lists.reset()
        assert workmem.torch.jagged(lists).values().numel() == 0
        assert workmem.torch.sparse_csr(lists).values().numel() == 0


def test_pairs_come_out_as_a_matrix():
    code = """#include <workmem/lists.cuh>
        struct entry { int column; double value; };
        __global__ void diagonal(wm_lists_ref lists) {
            wm_lists_push(lists, threadIdx.x, entry{(int)threadIdx.x, threadIdx.x + 0.5});
        }"""
    entries = workmem.Lists(workmem.Heap(), 3, np.dtype("i4,f8", align=True))
    workmem.Module(code).get_function("diagonal")(1, 3, (entries,))
    assert workmem.torch.sparse_csr(entries).to_dense().diag().tolist() == [
        0.5,
        1.5,
        2.5,
    ]


def test_views_are_not_copied():
    view = counted_down().to_csr()[1]
    tensors = torch.from_dlpack(view), torch.as_tensor(view, device="cuda")
    assert {tensor.data_ptr() for tensor in tensors} == {view._address}
    del view
    gc.collect()
    assert [int(tensor.sum()) for tensor in tensors] == [sum(SUMS)] * 2


def test_a_graph_runs_after_its_objects_are_dropped():
    lists, garbage = workmem.Lists(workmem.Heap(), 40, torch.int32), counted_down()
    plan = workmem.Plan(kernel("count_keys"), 64, workmem.reduction("u4", 1_000_000))
    count_down, graph = kernel("count_down"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        lists.reset()
        count_down(1, 40, (lists,))
        with pytest.raises(ValueError, match="needs capacity"):
            workmem.torch.jagged(lists)
        rows = workmem.torch.jagged(lists, sort=True, capacity=1000, max_length=64)
        sums, padded = rows.sum(dim=1), rows.to_padded_tensor(-1)
        bins = torch.empty(1_000_000, dtype=torch.int32, device="cuda")
        plan(4, rows.values(), 780, bins)
        del garbage, lists, plan
        gc.collect()
    for _ in range(2):
        graph.replay()
        assert sums.tolist() == SUMS
        assert padded[3, :4].tolist() == [0, 1, 2, -1]
        assert bins[:40].tolist() == list(range(39, -1, -1))


def test_a_numba_kernel_takes_tensors_in_a_graph():
    pytest.importorskip("numba_cuda")
    from numba import cuda

    @workmem.numba.jit(workmem.Heap())
    def double(values):
        i = cuda.grid(1)
        values[i] += np.ones(values[i], np.int64).sum()

    values, graph = (
        torch.ones(128 * 32, dtype=torch.int64, device="cuda"),
        torch.cuda.CUDAGraph(),
    )
    double[128, 32](values)
    with pytest.raises(TypeError, match="host array"):
        double[128, 32](values.cpu())
    with torch.cuda.graph(graph):
        double[128, 32](values)
    graph.replay()
    graph.replay()
    assert values.unique().tolist() == [8]


def test_a_block_with_work_pending_holds_a_heap():
    with torch.cuda.stream(torch.cuda.Stream()):
        old = torch.empty(64 << 20, dtype=torch.uint8, device="cuda")
        address = old.data_ptr()
        torch.cuda._sleep(200_000_000)
        old.fill_(255)
        del old
        memory = torch.empty(64 << 20, dtype=torch.uint8, device="cuda")
    assert memory.data_ptr() == address
    with workmem.Heap(memory=memory) as heap:
        torch.cuda.synchronize()
        heap.validate()
        assert heap.stats().allocations == 0


def test_bad_tensors_are_refused():
    plan = workmem.Plan(kernel("reverse"), 32, workmem.per_block("i4", 32))
    good = torch.arange(64, dtype=torch.int32, device="cuda")
    plan(1, good)
    for bad, error in (
        (good.cpu(), "host array"),
        (good[::2], "contiguous"),
        (good.long(), "int64"),
        (good.bfloat16(), "takes int"),
        (good.to_sparse(), "dense"),
    ):
        with pytest.raises((TypeError, ValueError), match=error):
            plan(1, bad)


def test_an_error_names_pytorchs_cache():
    torch.empty(1 << 30, dtype=torch.uint8, device="cuda")
    with pytest.raises(
        workmem.OutOfMemoryError, match=r"PyTorch has cached.*empty_cache"
    ):
        workmem.Heap(1 << 40)
