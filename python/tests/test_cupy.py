"""CuPy, on a GPU."""

import gc

import numpy as np
import pytest
import workmem
from support import require_gpu, source_of

require_gpu()
cp = pytest.importorskip("cupy")

UNCHANGED = r"""
extern "C" __global__ void make(int length, int **found) {
    found[blockIdx.x * blockDim.x + threadIdx.x] = new int[length];
    free(malloc(length));
}"""


def test_new_uses_each_modules_own_heap():
    heaps = [workmem.Heap(), workmem.Heap(checked=True), workmem.Heap()]
    kernels = [workmem.cupy.RawKernel(UNCHANGED, "make", heap=heap) for heap in heaps]
    for blocks, kernel in enumerate(kernels, 1):
        kernel((blocks,), (256,), (10_000, cp.zeros(768, cp.uint64)))
    for blocks, heap in enumerate(heaps, 1):
        heap.check()
        assert heap.stats().allocations == blocks * 256
    heaps[0].close()
    with pytest.raises(ValueError, match="closed"):
        kernels[0]((1,), (1,), (1, None))


def test_a_plan_takes_the_instance_that_suits_it():
    code = """#include <workmem/space.cuh>
        __constant__ int added;
        template <class Space, class T> __global__ void which(Space space, T *out) {
            WM_ENTER(space);
            *out = wmi_on_chip<Space> + added;
        }"""
    module = workmem.cupy.RawModule(code, name_expressions=["which<int>"])
    cp.ndarray(1, cp.int32, module.get_global("added")).fill(10)
    out = cp.zeros(1, cp.int32)
    for length, expected in ((10, 11), (1_000_000, 10)):
        workmem.Plan(
            module.get_function("which<int>"), 1, workmem.per_block("f4", length)
        )(1, out)
        assert out[0] == expected
    with pytest.raises(ValueError, match="no kernel absent"):
        module.get_function("absent")


def test_cupys_own_kernels_take_handles_and_plans():
    options = (f"-I{workmem.get_include()}", "-std=c++17")
    with workmem.Arena(alignment=4) as arena:
        cp.RawKernel(source_of("append"), "append", options)(
            (1,), (8,), (arena.ref, np.float32(1))
        )
        view = arena.view("f4")
    arrays = cp.asarray(view), cp.from_dlpack(view)
    assert {array.data.ptr for array in arrays} == {view._address}
    del view
    gc.collect()
    assert [array.sum() for array in arrays] == [28, 28]
    values = cp.arange(32, dtype=cp.int32)
    workmem.Plan(
        cp.RawKernel(source_of("reverse"), "reverse", options),
        32,
        workmem.per_block("i4", 32),
    )(1, values)
    assert values[0] == 31


def test_the_current_stream_is_used_and_bad_arrays_are_refused():
    plan = workmem.Plan(
        workmem.cupy.RawKernel(source_of("reverse"), "reverse"),
        32,
        workmem.per_block("i4", 32),
    )
    values = cp.arange(64, dtype=cp.int32)
    cp.cuda.Device().synchronize()
    with cp.cuda.Stream(non_blocking=True) as stream:
        stream.begin_capture()
        plan(1, values)
        graph = stream.end_capture()
        assert values[0] == 0
        graph.launch()
        assert values[0] == 31
    plan(1, values, stream=stream)
    plan.check(stream)
    assert values[0] == 0
    with pytest.raises(ValueError, match="contiguous"):
        plan(1, values[::2])
    with pytest.raises(TypeError, match="float32"):
        plan(1, values.astype(cp.float32))


def test_lists_come_out_as_a_matrix():
    code = """#include <workmem/lists.cuh>
        struct entry { int column; double value; };
        __global__ void diagonal(wm_lists_ref lists) {
            wm_lists_push(lists, threadIdx.x, entry{(int)threadIdx.x, threadIdx.x + 0.5});
        }"""
    heap = workmem.Heap(memory=cp.empty(8 << 20, cp.uint8))
    lists = workmem.Lists(heap, 40, cp.int32)
    assert workmem.cupy.csr_matrix(lists).nnz == 0
    workmem.cupy.RawKernel(source_of("count_down"), "count_down")(1, 40, (lists,))
    assert np.array_equal(
        workmem.cupy.csr_matrix(lists).get().toarray(), np.tri(40, k=-1)
    )
    with pytest.raises(ValueError, match="outside 0 to 9"):
        workmem.cupy.csr_matrix(lists, 10)
    entries = workmem.Lists(heap, 3, np.dtype("i4,f8", align=True))
    workmem.cupy.RawKernel(code, "diagonal")(1, 3, (entries,))
    assert (workmem.cupy.csr_matrix(entries) @ cp.ones(3)).tolist() == [0.5, 1.5, 2.5]


def test_cuda_core_takes_a_handle_by_pointer():
    core = pytest.importorskip("cuda.core")
    device = core.Device()
    device.set_current()
    stream = device.create_stream()
    options = core.ProgramOptions(
        arch=f"sm_{device.arch}", include_path=workmem.get_include()
    )
    kernel = (
        core.Program(source_of("free_twice"), "c++", options)
        .compile("cubin")
        .get_kernel("free_twice")
    )
    with workmem.Heap() as heap:
        core.launch(stream, core.LaunchConfig(grid=1, block=1), kernel, heap.ptr)
        with pytest.raises(workmem.MisuseError, match="double free"):
            heap.check(stream)
