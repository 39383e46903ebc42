"""Prints case<TAB>variant<TAB>value<TAB>unit for each case that starts with a prefix, or for all.

It needs a GPU, CuPy and Numba. The exit status is 1 after a wrong result, and 2 if nothing could
be run. docs/benchmarks.md has the method.
"""

import argparse
import functools
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import workmem

THREADS, BLOCK = 1 << 20, 256
GRID = THREADS // BLOCK

MALLOC = r"""
#include <workmem/workmem.cuh>

extern "C" __global__ void allocate(wm_heap_ref heap, const unsigned *sizes, void **found) {
    const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    found[i] = wm_malloc(heap, sizes[i]);
}

extern "C" __global__ void release(wm_heap_ref heap, void **found) {
    wm_free(heap, found[blockIdx.x * blockDim.x + threadIdx.x]);
}
"""

SOURCE = r"""
#include <workmem/workmem.cuh>

extern "C" __global__ void spin(long long cycles) {
    for (const long long start = clock64(); clock64() - start < cycles;) {}
}

template <class Space>
__global__ void planned(Space space, const float *in, float *out, int count) {
    WM_ENTER(space);
    float *tile = wm_block_array<float>(space, 0);
    tile[threadIdx.x] = in[threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = tile[count - 1 - threadIdx.x];
}
"""

PLAIN = r"""
extern "C" __global__ void plain(const float *in, float *out, int count) {
    __shared__ float tile[256];
    tile[threadIdx.x] = in[threadIdx.x];
    __syncthreads();
    out[threadIdx.x] = tile[count - 1 - threadIdx.x];
}
"""

Race = dict[
    str, Callable[[], float]
]  # Each variant gives microseconds, and checks its result.


def require(holds: Any, fault: str) -> None:
    if not holds:
        sys.exit(f"workmem.bench: {fault}")


@functools.cache
def module() -> Any:
    return workmem.cupy.RawModule(SOURCE)


def device_us(launch: Callable[[], object]) -> float:
    """Times kernels by events. A kernel spins ahead of them, while the host launches."""
    import cupy

    start, stop = cupy.cuda.Event(), cupy.cuda.Event()
    module().get_function("spin")(1, 1, (4_000_000,))
    start.record()
    launch()
    stop.record()
    stop.synchronize()
    return float(cupy.cuda.get_elapsed_time(start, stop)) * 1000


def malloc_race() -> Race:
    """Each thread allocates 16 to 4,096 bytes, each doubling as likely. A second kernel frees."""
    import cupy
    from numba import cuda

    heap, malloc, free = workmem.Heap(), workmem.numba.malloc, workmem.numba.free
    random = np.random.default_rng(1)
    low = 16 << random.integers(8, size=THREADS)
    sizes = cupy.asarray(random.integers(low, 2 * low), cupy.uint32)
    found = cupy.zeros(THREADS, cupy.uint64)

    @workmem.numba.jit(heap, check=False)
    def allocate(sizes: Any, found: Any) -> None:
        i = cuda.grid(1)
        found[i] = malloc(sizes[i])

    @workmem.numba.jit(heap, check=False)
    def release(found: Any) -> None:
        free(found[cuda.grid(1)])

    def run(take: Callable[[], object], give: Callable[[], object]) -> float:
        found.fill(0)
        elapsed = device_us(take) + device_us(give)
        order = found.argsort()
        starts = found[order]
        require(
            starts[0] and (starts[:-1] + sizes[order][:-1] <= starts[1:]).all(),
            "an overlap",
        )
        heap.check()
        heap.check_leaks()
        return elapsed

    allocate[128, 1](sizes, found)  # These compile them.
    release[128, 1](found)
    take, give = map(
        workmem.cupy.RawModule(MALLOC).get_function, ("allocate", "release")
    )
    return {
        "cuda-c": lambda: run(
            lambda: take(GRID, BLOCK, (heap, sizes, found)),
            lambda: give(GRID, BLOCK, (heap, found)),
        ),
        "numba": lambda: run(
            lambda: allocate[GRID, BLOCK](sizes, found),
            lambda: release[GRID, BLOCK](found),
        ),
    }


def empty_race() -> Race:
    """Each thread fills an np.empty of 4 to 64 floats, and sums it from the end."""
    import cupy
    from numba import cuda

    host = np.random.default_rng(1).integers(4, 65, THREADS, np.int32)
    lengths, out = cupy.asarray(host), cupy.zeros(THREADS, cupy.float32)
    expected = cupy.asarray(host * (host - 1) // 2)

    def fill_and_sum(lengths: Any, out: Any) -> None:
        i = cuda.grid(1)
        numbers = np.empty(lengths[i], np.float32)
        for k in range(len(numbers)):
            numbers[k] = k
        total = np.float32(0)
        for k in range(len(numbers)):
            total += numbers[len(numbers) - 1 - k]
        out[i] = total

    def run(kernel: Any) -> float:
        """The host's time for the launch and the wait, which for workmem includes its check."""
        out.fill(0)
        cuda.synchronize()
        start = time.perf_counter()
        kernel[GRID, BLOCK](*arrays)
        cuda.synchronize()
        elapsed = time.perf_counter() - start
        require((out == expected).all(), "python/empty: a wrong sum")
        return elapsed * 1e6

    arrays = [cuda.as_cuda_array(array) for array in (lengths, out)]
    ours = workmem.numba.jit(workmem.Heap())(fill_and_sum)
    runtime = cupy.cuda.runtime
    runtime.deviceSetLimit(runtime.cudaLimitMallocHeapSize, 2 << 30)
    kernels = {"workmem": ours, "built-in": cuda.jit(fill_and_sum)}
    for kernel in kernels.values():
        kernel[128, 1](*arrays)  # compiles it
    return {
        variant: functools.partial(run, kernel) for variant, kernel in kernels.items()
    }


def launch_race() -> Race:
    """The host's time for a launch with two arrays and a number: `workmem` is through a plan."""
    import cupy

    values, out = (
        cupy.arange(BLOCK, dtype=cupy.float32),
        cupy.zeros(BLOCK, cupy.float32),
    )
    plain, count = cupy.RawKernel(PLAIN, "plain"), np.int32(BLOCK)
    plan = workmem.Plan(
        module().get_function("planned"), BLOCK, workmem.per_block("f4", BLOCK)
    )
    checked = workmem.cupy.RawKernel(PLAIN, "plain")

    def run(launch: Callable[[], object]) -> float:
        launches = 500  # few enough that CUDA's queue never fills
        out.fill(0)
        cupy.cuda.Device().synchronize()
        start = time.perf_counter()
        for _ in range(launches):
            launch()
        elapsed = time.perf_counter() - start
        require((out == values[::-1]).all(), "python/launch: a wrong result")
        return elapsed * 1e6 / launches

    return {
        "cupy": lambda: run(lambda: plain((1,), (BLOCK,), (values, out, count))),
        "workmem": lambda: run(lambda: plan(1, values, out, count)),
        "workmem-kernel": lambda: run(
            lambda: checked((1,), (BLOCK,), (values, out, count))
        ),
    }


CASES = {
    "python/empty": empty_race,
    "python/launch": launch_race,
    "python/malloc": malloc_race,
}


def report(case: str, race: Race) -> None:
    """Variants take turns for 15 rounds, after one that warms up. One that takes 0.1 s runs once."""
    first = {variant: run() for variant, run in race.items()}
    times: dict[str, list[float]] = {variant: [] for variant in race}
    for _ in range(15):
        for variant, run in race.items():
            times[variant].append(run() if first[variant] < 100_000 else first[variant])
    for variant, taken in times.items():
        value = statistics.median(taken)
        print(
            case,
            variant,
            format(value, ".0f" if value >= 1000 else ".4g"),
            "us",
            sep="\t",
        )


def main() -> None:
    parser = argparse.ArgumentParser("python -m workmem.bench", description=__doc__)
    parser.add_argument("prefixes", nargs="*", metavar="CASE-PREFIX")
    parser.add_argument(
        "--list", action="store_true", help="name the cases, and run none"
    )
    parser.add_argument(
        "--only", action="append", metavar="VARIANT", help="run this variant"
    )
    options = parser.parse_args()
    for prefix in options.prefixes:
        if not any(case.startswith(prefix) for case in CASES):
            parser.error(f'no case starts with "{prefix}": --list names them')
    for case in (
        case for case in CASES if case.startswith(tuple(options.prefixes) or "")
    ):
        if options.list:
            print(case)
            continue
        try:
            workmem.Pool().close()
            race = CASES[case]()
        except (ImportError, workmem.CudaError) as error:
            parser.exit(2, f"workmem.bench: needs a GPU, CuPy and Numba: {error}\n")
        report(
            case,
            {name: run for name, run in race.items() if name in (options.only or race)},
        )


if __name__ == "__main__":
    main()
