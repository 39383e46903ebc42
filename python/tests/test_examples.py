"""The manual's programs, which check their own results."""

import runpy
from pathlib import Path

import pytest
from support import require_gpu

require_gpu()


@pytest.mark.parametrize(
    "name, framework",
    [
        ("numba_empty", "numba_cuda"),
        ("median_filter", "numba_cuda"),
        ("million_bins", "cupy"),
        ("radius_graph", "torch"),
    ],
)
def test_example(name, framework):
    pytest.importorskip(framework)
    runpy.run_path(str(Path(__file__).parents[2] / f"examples/quickstart/{name}.py"))
