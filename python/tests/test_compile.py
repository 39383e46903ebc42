"""Kernels compile with NVRTC and Numba. None of this needs a GPU."""

import numpy as np
import pytest
import workmem
from support import source_of
from workmem import _source

pytest.importorskip("cuda.core")
from workmem import _nvrtc

UNCHANGED = r"""
struct alignas(64) node { int value; };
extern "C" __global__ void k(void **p, int n) {
    delete[] (int *)p[0], delete (node *)p[1], free(p[2]);
    p[0] = new int[n], p[1] = new node, p[2] = malloc(n);
}"""


def compile_source(code, dropin=False, options=(), names=()):
    return _nvrtc.compile_source(_source.Source(code, dropin, options, names), "sm_90")


def test_the_headers_need_no_options():
    assert b"count_keys" in compile_source(source_of("count_keys"))[0]


def test_the_drop_in_leaves_no_call_of_the_built_in_heap():
    built_in = (b"\0malloc\0", b"\0free\0")
    assert all(name in compile_source(UNCHANGED)[0] for name in built_in)
    cubin, _ = compile_source(UNCHANGED, dropin=True)
    assert b"\0wm_dropin_heap\0" in cubin
    assert not any(name in cubin for name in (*built_in, b"aligned_malloc\0"))


def test_an_error_keeps_the_users_line_number():
    with pytest.raises(workmem.Error, match=r"\(2\): error.*oops"):
        compile_source("\nint x = oops;", dropin=True)


def test_a_template_has_both_instances():
    code = """#include <workmem/space.cuh>
        template <class S> __global__ void __launch_bounds__(64) one(S space) {}
        template <typename S, int N> __global__ void two(S space) {}
        #if 0
        __global__ void absent() {}
        #endif
        // __global__ void remark() {}
        namespace inner { __global__ void hidden() {} }"""
    _, symbols = compile_source(code, names=["two<3>"])
    assert set(symbols) == {
        "one<wm_space>",
        "one<wm_shared_space>",
        "two<wm_space, 3>",
        "two<wm_shared_space, 3>",
    }


def test_parameters_are_read_from_the_text():
    code = """extern "C" __global__ void k(const unsigned int *__restrict__ a, /* , */ float b[],
                                           unsigned long long, pair<int, int> d, int *const e) {}"""
    assert _source.declarations(code)["k"].parameters == [
        ("a", "unsigned int", True, True),
        ("b", "float", True, False),
        ("", "unsigned long long", False, False),
        ("d", "pair < int , int >", False, False),
        ("e", "int", True, False),
    ]


def test_a_change_of_a_header_changes_the_key_of_a_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(_source, "get_include", lambda: str(tmp_path))
    monkeypatch.setattr(_source, "headers_digest", _source.headers_digest.__wrapped__)
    keys = set()
    for text in ("old", "new"):
        (tmp_path / "heap.cuh").write_text(text)
        keys.add(_source.Source("", False, (), ()).options)
    assert len(keys) == 2


@pytest.fixture
def cuda(monkeypatch):
    """Numba, told of an H100: it asks for the current device when it compiles a device function."""
    pytest.importorskip("numba_cuda")
    from numba import cuda

    assert workmem.numba
    device = type("Device", (), {"compute_capability": (9, 0)})
    monkeypatch.setattr(cuda.dispatcher, "get_current_device", lambda: device)
    return cuda


def link(cuda, function, arrays, signature, heap=False):
    from workmem.numba import _allocator, _workspace

    sources = (
        [cuda.CUSource(_allocator.source(False, True), name="heap.cu")] if heap else []
    )
    function = cuda.jit(function, device=True, forceinline=True)
    glue = _workspace.Glue(arrays, signature, heap)
    return bytes(
        _workspace.compile_kernels(function, glue, sources, False, (9, 0)).code
    )


def test_numba_links_both_instances_of_a_workspace(cuda):
    def kernel(tile, own, bins, keys, scale):
        i = cuda.threadIdx.x
        tile[i, 0] = own[1] = scale
        bins.scatter(keys[i], 1)

    arrays = [
        workmem.per_block("f4", (8, 2)),
        workmem.per_thread("f4", 2),
        workmem.reduction("u4", 9),
    ]
    cubin = link(cuda, kernel, arrays, [cuda.types.int32[::1], cuda.types.float64])
    assert b"wm_general" in cubin and b"wm_on_chip" in cubin


def test_numbas_arrays_leave_no_call_of_the_built_in_heap(cuda):
    def kernel(out):
        out[0] = np.ones(out[1], np.int32).sum()

    cubin = link(cuda, kernel, [], [cuda.types.int32[::1]], heap=True)
    assert b"\0wmi_numba_heap\0" in cubin
    assert b"\0malloc\0" not in cubin


def test_numba_compiles_appends_of_the_right_type(cuda):
    from workmem.numba._handles import ListsHandle

    def kernel(edges, column):
        edges.append(0, (column, edges.size(0)))

    edges = ListsHandle(np.dtype([("column", "i4"), ("weight", "f4")]), "")
    codes, _ = cuda.compile_all(kernel, (edges, cuda.types.int64), cc=(9, 0))
    assert len(codes) == 3  # the function, append and size
    with pytest.raises(Exception, match="cannot append a float64"):
        cuda.compile_all(kernel, (edges, cuda.types.float64), cc=(9, 0))
