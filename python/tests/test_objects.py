"""The host objects, on the GPU or the simulator."""

import copy
import ctypes
import json
import weakref

import numpy as np
import pytest
import workmem
from support import (
    SIMULATED,
    Graph,
    Interface,
    Packed,
    Stream,
    has_device,
    is_destroyed,
    kernel,
    to_device,
)
from workmem._native import lib

pytestmark = pytest.mark.skipif(not has_device(), reason="needs a GPU or the simulator")
MIB = 1 << 20


def watch(owner):
    return weakref.ref(owner._held()[0])


def addresses(count):
    return to_device(np.zeros(count, np.uint64))


def counted_down(count=40):
    lists = workmem.Lists(workmem.Heap(), count, np.int32)
    kernel("count_down")(1, count, (lists,))
    return lists


def test_a_heap_with_no_size_grows_and_gives_views():
    found = addresses(4)
    with workmem.Heap() as heap:
        kernel("allocate")(1, 4, (heap, 2 * MIB, found))
        heap.check()
        heap.validate()
        assert heap.stats().allocations == 4
        assert heap.stats().capacity_bytes >= 32 * MIB
        view = heap.view(found.numpy()[3], 100, "i4")
        with pytest.raises(workmem.MisuseError, match="4 allocations"):
            heap.check_leaks()
        with pytest.raises(ValueError, match="do not lie in the heap"):
            heap.view(16, 1, "i4")
        resource = watch(heap)
    assert view.numpy().tolist() == list(range(100))
    assert not is_destroyed(resource)
    del view
    assert is_destroyed(resource, patience=1)


def test_running_out_raises_the_librarys_message():
    with workmem.Heap(MIB) as heap:
        kernel("allocate")(1, 2, (heap, MIB, addresses(2)))
        with pytest.raises(MemoryError, match="2 requests failed"):
            heap.check()
        assert heap.failures().largest_bytes == 4 * MIB
        heap.check()


def test_a_heap_grows_trims_resets_and_dumps(tmp_path):
    with workmem.Heap(4 * MIB, max_size=64 * MIB) as heap:
        heap.grow(32 * MIB)
        assert heap.stats().capacity_bytes >= 32 * MIB
        kernel("allocate")(1, 2, (heap, 10, addresses(2)))
        heap.reset()
        heap.check_leaks()
        heap.trim()
        assert heap.stats().capacity_bytes < 32 * MIB
        heap.dump(tmp_path / "é.json")
    assert json.loads((tmp_path / "é.json").read_text())


def test_a_handle_goes_by_pointer():
    with workmem.Heap(MIB) as heap:
        for handle in (heap, heap.ptr):
            kernel("free_twice")(1, 1, (handle,))
            with pytest.raises(workmem.MisuseError, match="double free"):
                heap.check()


def test_a_checked_heap_refuses_an_unchecked_kernel():
    with workmem.Heap(checked=True) as heap:
        kernel("allocate")(1, 1, (heap, 1, addresses(1)))
        with pytest.raises(workmem.Error, match="WM_CHECKED"):
            heap.check()


@pytest.mark.parametrize("make", [workmem.Heap, workmem.Arena, workmem.Pool])
@pytest.mark.parametrize("wrap", [Interface, Packed])
def test_the_callers_memory_is_kept(make, wrap):
    memory = to_device(np.zeros(2 * MIB, np.uint8))
    resource = weakref.ref(memory._owner)
    with pytest.raises(ValueError, match="but memory has"):
        make(4 * MIB, memory=wrap(memory))
    made = make(memory=wrap(memory))
    del memory
    assert not is_destroyed(resource)
    made.close()
    assert is_destroyed(resource)


@pytest.mark.parametrize("sort", [False, True])
@pytest.mark.parametrize("offset_dtype", ["i4", "i8"])
def test_lists_come_out_as_csr(sort, offset_dtype):
    offsets, values = counted_down().to_csr(sort=sort, offset_dtype=offset_dtype)
    rows = [list(range(i))[:: 1 if sort else -1] for i in range(40)]
    assert offsets.dtype == offset_dtype
    assert offsets.numpy().tolist() == np.cumsum([0, *range(40)]).tolist()
    assert values.numpy().tolist() == [item for row in rows for item in row]


def test_empty_lists_come_out_empty():
    lists = counted_down()
    lists.reset()
    offsets, values = lists.to_csr(sort=True)
    assert offsets.numpy().tolist() == [0] * 41
    assert values.numpy().shape == (0,)


def test_an_export_checks_its_arrays():
    lists, offsets, values = (
        counted_down(),
        addresses(41),
        to_device(np.zeros(10, np.int32)),
    )
    with pytest.raises(TypeError, match="float32, but the lists hold int32"):
        lists.to_csr_into(offsets, Interface(values, typestr="<f4"))
    with pytest.raises(ValueError, match="needs 41"):
        lists.to_csr_into(addresses(40), values)
    with pytest.raises(ValueError, match="read-only"):
        lists.to_csr_into(offsets, Interface(values, data=(values._address, True)))
    lists.to_csr_into(offsets, values)
    with pytest.raises(workmem.OutOfMemoryError, match="780"):
        lists.check()


def test_lists_with_a_fault_are_not_exported():
    lists = workmem.Lists(workmem.Heap(), 40, np.int64)
    kernel("count_down")(1, 40, (lists,))
    with pytest.raises(workmem.MisuseError):
        lists.to_csr()


def test_an_arena_is_one_array():
    with workmem.Arena(alignment=4) as arena:
        kernel("append")(1, 50, (arena, 2))
        assert sorted(arena.view("f4").numpy()) == list(range(0, 100, 2))
        arena.reset()
        assert len(arena.view("f4")) == 0
    with workmem.Arena(0, alignment=4) as arena:
        kernel("append")(1, 50, (arena, 2))
        assert arena.stats().needed_bytes == 200
        with pytest.raises(workmem.OutOfMemoryError):
            arena.view("f4")


@pytest.mark.parametrize("bins", [10, 100_000])
def test_a_plan_reduces(bins):
    keys = np.random.default_rng(1).integers(bins, size=1000, dtype=np.int32)
    stream, out = Stream(), to_device(np.ones(bins, np.uint32))
    with workmem.Plan(kernel("count_keys"), 64, workmem.reduction("u4", bins)) as plan:
        plan(
            3,
            Packed(to_device(keys)),
            len(keys),
            Interface(out, stream=1),
            stream=stream,
        )
        plan.check(stream)
        assert plan.placement(0).shared == (bins == 10)
    assert np.array_equal(out.numpy(), np.bincount(keys, minlength=bins))


def test_argmin_has_a_structured_result():
    best = workmem.reduction("f8", 1, "argmin")
    out = to_device(np.zeros(1, best.dtype))
    with workmem.Plan(kernel("least"), 4, best) as plan:
        plan(1, to_device([3.0, 5.0, -1.0, 2.0]), out)
        plan.check()
    assert out.numpy().tolist() == [(-1.0, 2)]


@pytest.mark.parametrize("length", [32, 1_000_000])
def test_a_workspace_outlives_its_closed_pool(length):
    values = to_device(range(32), np.int32)
    with workmem.Pool(64 * MIB) as pool:
        plan = workmem.Plan(
            kernel("reverse"), 32, workmem.per_block("i4", length), pool=pool
        )
    plan((1, 1), values)
    plan.check()
    assert values.numpy().tolist() == list(range(32))[::-1]
    assert plan.placement(0).reason == ("fits" if length == 32 else "too_large")
    assert plan.info(1).budget == 64 * MIB


def test_a_launch_may_ask_for_all_the_shared_memory():
    with workmem.Arena(64) as arena:
        kernel("append")(1, 1, (arena, 1), shared_mem=60_000)
        assert arena.stats().used_bytes == 16
        with pytest.raises(workmem.CudaError, match="shared_mem"):
            kernel("append")(1, 1, (arena, 1), shared_mem=MIB)


def test_a_wrong_workspace_type_is_reported():
    with workmem.Plan(kernel("reverse"), 32, workmem.per_block("f4", 32)) as plan:
        plan(1, to_device(range(32), np.int32))
        with pytest.raises(workmem.MisuseError, match=r"float32\[32\]|array 0"):
            plan.check()


def test_bad_arguments_are_refused_by_name():
    keys, bins = to_device(range(8), np.int32), to_device(range(8), np.uint32)
    host = np.zeros(8, np.int32)
    plan = workmem.Plan(kernel("count_keys"), 32, workmem.reduction("u4", 8))
    for arguments, error, message in [
        (
            (host, 8, bins),
            TypeError,
            r"argument 0 of count_keys \(keys\) is a host array",
        ),
        (
            (Interface(keys, data=(host.ctypes.data, False)), 8, bins),
            TypeError,
            "host array",
        ),
        ((to_device(host, "f4"), 8, bins), TypeError, "array of float32, .* takes int"),
        ((to_device(host, "i8"), 8, bins), TypeError, "array of int64"),
        (
            (Interface(keys, shape=(4,), strides=(8,)), 4, bins),
            ValueError,
            "not C-contiguous",
        ),
        (([1, 2], 2, bins), TypeError, "takes a device array"),
        ((5, 2, bins), TypeError, "takes a device array"),
        ((keys, 8.0, bins), TypeError, "float, but the kernel takes int"),
        ((keys, 1 << 31, bins), ValueError, "out of range"),
        ((keys, bins, bins), TypeError, "takes int"),
        ((workmem.Heap(MIB), 8, bins), TypeError, "is a workmem.Heap"),
        ((keys, 8), TypeError, "takes 3 arguments, not 2"),
    ]:
        with pytest.raises(error, match=message):
            plan(1, *arguments)
    with pytest.raises(ValueError, match="grid is -1"):
        plan(-1, keys, 8, bins)
    with pytest.raises(TypeError, match="is no stream"):
        plan(1, keys, 8, bins, stream="0")
    with pytest.raises(
        TypeError, match="workmem.Arena, but the kernel takes wm_heap_ref"
    ):
        kernel("allocate")(1, 1, (workmem.Arena(0), 1, addresses(1)))
    with pytest.raises(TypeError, match="through a workmem.Plan"):
        kernel("reverse")(1, 1, (keys,))


@pytest.mark.parametrize(
    "make, error",
    [
        (lambda: workmem.Heap(-1), ValueError),
        (lambda: workmem.Heap(5), ValueError),
        (lambda: workmem.Heap(1e9), TypeError),
        (lambda: workmem.Heap(memory=np.zeros(MIB)), TypeError),
        (lambda: workmem.Arena(alignment=3), ValueError),
        (lambda: workmem.Lists(None, 1, "i4"), TypeError),
        (lambda: workmem.Lists(workmem.Heap(MIB), 1, object), TypeError),
        (lambda: workmem.Lists(workmem.Heap(MIB), 1, ">i4"), TypeError),
        (
            lambda: workmem.Lists(workmem.Heap(MIB), 1, "c8").to_csr(sort=True),
            TypeError,
        ),
        (lambda: workmem.per_block("f4", (1, 2, 3, 4)), ValueError),
        (lambda: workmem.reduction("f4", 1, "mean"), ValueError),
        (lambda: workmem.Plan("reverse", 32), TypeError),
        (lambda: workmem.Plan(kernel("append"), 32), ValueError),
        (lambda: copy.copy(workmem.Heap(MIB)), TypeError),
    ],
)
def test_bad_objects_are_refused(make, error):
    with pytest.raises(error):
        make()


def test_closed_objects_are_refused():
    heap, arena, pool = workmem.Heap(MIB), workmem.Arena(0), workmem.Pool()
    lists, plan = workmem.Lists(heap, 1, "i4"), workmem.Plan(kernel("reverse"), 1)
    for owner in (heap, arena, pool, lists, plan) * 2:
        owner.close()
        assert owner.closed
    for use in (
        heap.check,
        arena.reset,
        lists.to_csr,
        plan.check,
        lambda: heap.ref,
        lambda: plan(1, None),
        lambda: workmem.Lists(heap, 1, "i4"),
        lambda: workmem.Plan(kernel("reverse"), 1, pool=pool),
        lambda: kernel("allocate")(1, 1, (heap, 1, None)),
    ):
        with pytest.raises(ValueError, match="has been closed"):
            use()


@pytest.mark.skipif(not SIMULATED, reason="needs two devices")
def test_another_devices_arrays_and_objects_are_refused():
    lib.cudaSetDevice(1)
    heap, found = workmem.Heap(MIB), addresses(1)
    lib.cudaSetDevice(0)
    for arguments in ((heap, 1, addresses(1)), (workmem.Heap(MIB), 1, found)):
        with pytest.raises(ValueError, match="is on device 1, not 0"):
            kernel("allocate")(1, 1, arguments)
    assert heap.stats().allocations == 0


def test_a_graph_keeps_what_it_uses():
    lists, graph = workmem.Lists(workmem.Heap(), 40, np.int32), Graph()
    count_down, offsets, values = (
        kernel("count_down"),
        addresses(41),
        to_device([0] * 780, "i4"),
    )
    with graph.capture() as stream:
        lists.reset(stream)
        count_down(1, 40, (lists,), stream=stream)
        lists.to_csr_into(offsets, values, stream=stream)
        with pytest.raises(workmem.UnsupportedError, match="captured"):
            lists.check(stream)
    resource = watch(lists)
    del lists
    assert not is_destroyed(resource)
    graph.run()
    graph.run()
    assert offsets.numpy()[-1] == 780
    graph.destroy()
    assert is_destroyed(resource, patience=10)


def test_finalisers_leave_a_capture_alone():
    values, graph = to_device(range(32), np.int32), Graph()
    plan = workmem.Plan(kernel("reverse"), 32, workmem.per_block("i4", 1_000_000))
    garbage = [counted_down(), workmem.Arena(), counted_down().to_csr()]
    resource = watch(garbage[0])
    with graph.capture() as stream:
        plan(1, values, stream=stream)
        del garbage, plan
        assert is_destroyed(resource)
    graph.run()
    assert values.numpy()[0] == 31


def test_only_close_frees_an_object_whose_handle_was_taken():
    heap = workmem.Heap(MIB)
    kernel("allocate")(1, 1, (heap.ref, 1, addresses(1)))
    resource = watch(heap)
    heap.close()
    assert is_destroyed(resource)
    heap = workmem.Heap(MIB)
    assert heap.ptr
    resource = watch(heap)
    with pytest.warns(ResourceWarning, match="never closed"):
        del heap
    assert not is_destroyed(resource)


def test_a_capsule_keeps_its_view_until_it_is_dropped():
    view = to_device(np.zeros((2, 3), np.float32))
    capsule, resource = view.__dlpack__(), weakref.ref(view._owner)
    del view
    assert not is_destroyed(resource)
    assert ctypes.pythonapi.PyCapsule_IsValid(ctypes.py_object(capsule), b"dltensor")
    del capsule
    assert is_destroyed(resource)
