"""The package as installed, and its copy of the C interface."""

import ctypes
import inspect
import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import workmem
from workmem import _native

ROOT = Path(__file__).parents[2]


def python(code):
    return subprocess.check_output(
        [sys.executable, "-c", code], text=True, cwd="/"
    ).split()


def test_importing_needs_no_framework():
    code = """if True:
        import sys, workmem
        print(workmem.get_include(), *{"cupy", "numba", "torch", "cuda"} & set(sys.modules))"""
    (include,) = python(code)
    assert (Path(include) / "workmem/workmem.cuh").is_file()


def test_the_wheel_has_one_library_and_the_librarys_version():
    names = [file.name for file in metadata.files("workmem")]
    assert [name for name in names if ".so" in name or name.endswith(".a")] == [
        "libworkmem.so"
    ]
    assert "py.typed" in names
    assert metadata.version("workmem") == workmem.__version__
    assert "Tag: py3-none-" in metadata.distribution("workmem").read_text("WHEEL")


def test_public_names_have_docstrings():
    for name in set(workmem.__all__) - {"__version__"}:
        public = getattr(workmem, name)
        members = [
            m for n, m in vars(public).items() if n[0] != "_" and inspect.isfunction(m)
        ]
        assert all(each.__doc__ for each in (public, *members)), name


def struct_facts():
    for layout in vars(_native).values():
        if inspect.isclass(layout) and issubclass(layout, ctypes.Structure):
            yield f"sizeof({layout.__name__}) == {ctypes.sizeof(layout)}"
            for name, _ in layout._fields_:
                member = getattr(layout, name)
                yield f"offsetof({layout.__name__}, {name}) == {member.offset}"
                yield f"sizeof({layout.__name__}::{name}) == {member.size}"


def call_facts():
    """Each parameter must have its size, and a struct or a pointer to one must be that struct."""
    for name, parameters in _native.CALLS.items():
        yield f"count({name}) == {len(parameters)}"
        for index, kind in enumerate(parameters):
            actual = f"decltype(nth<{index}>({name}))"
            yield f"sizeof({actual}) == {ctypes.sizeof(kind)}"
            target = getattr(kind, "_type_", kind)
            if inspect.isclass(target) and issubclass(target, ctypes.Structure):
                yield f"std::is_same_v<bare<{actual}>, {target.__name__}>"


def test_structs_constants_and_calls_match_the_headers():
    facts = [
        f"WM_{name} == {value:d}" for name, value in _native.WM.__members__.items()
    ]
    facts += [f"sizeof(wmi_py_launch_header) == {_native.LAUNCH_HEADER.size}"]
    facts += [f"CAPTURED == {_native.CAPTURED}", *struct_facts(), *call_facts()]
    source = """
        #include <tuple>
        #include <workmem/workmem.h>
        #include "package.h"
        template <class... P> constexpr size_t count(wm_status(P...)) { return sizeof...(P); }
        template <size_t N, class... P> std::tuple_element_t<N, std::tuple<P...>> nth(wm_status(P...));
        template <class T> using bare = std::remove_cv_t<std::remove_pointer_t<T>>;
    """ + "".join(f'static_assert({fact}, "{fact}");\n' for fact in facts)
    folders = [
        workmem.get_include(),
        ROOT / "src",
        ROOT / "python/native",
        ROOT / "sim/include",
    ]
    command = [
        os.environ.get("CXX", "c++"),
        "-std=c++17",
        "-fsyntax-only",
        "-xc++",
        "-",
    ]
    subprocess.run(
        command + [f"-I{f}" for f in folders], input=source, text=True, check=True
    )
