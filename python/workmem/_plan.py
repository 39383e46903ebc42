"""Pools and plans."""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _native
from ._arrays import DeviceArray, take_memory
from ._context import Context, Stream, dim3, size
from ._kernel import Kernel
from ._layout import Array
from ._native import LAUNCH_HEADER, WM, lib, sized
from ._owner import Owner, Resource

_pack_header = LAUNCH_HEADER.pack
_REASONS = {
    WM[f"REASON_{name.upper()}"]: name
    for name in ("fits", "asked", "too_large", "residency")
}


class PlanInfo(NamedTuple):
    """A plan's memory and occupancy for one grid, as in wm_plan_info."""

    shared_bytes: int
    static_shared_bytes: int
    shared_limit: int
    slot_bytes: int
    slot_count: int
    scratch_bytes: int
    pool_bytes: int
    budget: int
    resident_blocks: int
    blocks_per_sm: int
    on_chip: int


class Placement(NamedTuple):
    """Where an array is, and why: "fits", "asked", "too_large" or "residency"."""

    shared: bool
    offset: int
    bytes: int
    reason: str


class Pool(Owner):
    """Global scratch that plans share, up to `budget` bytes: by default half the device's memory.

    `memory` is a device array to use as the scratch, as for a Heap.
    """

    def __init__(
        self,
        budget: int | None = None,
        *,
        memory: DeviceArray = None,
        stream: Stream = None,
    ) -> None:
        budget = None if budget is None else size("budget", budget)
        context, span, members = Context(), None, dict[str, int]()
        if memory is not None:
            members, budget, span = take_memory(memory, budget, context, stream)
        arguments = (budget or 0, sized(_native.pool_options, **members))
        create, destroy = lib.wm_pool_create, lib.wm_pool_destroy
        self._context = context
        self._resources = [
            Resource.create(context, create, destroy, *arguments, uses=span)
        ]


class Plan(Owner):
    """Places a kernel's `arrays` in shared memory or global scratch, for blocks of shape `block`.

    Launch it as plan(grid, *arguments). A CUDA kernel takes the workspace first, and then those.
    A Numba kernel takes one parameter for each array first, and the launch gives a result array
    for each reduction ahead of the other arguments. The options are those of wm_plan_options.
    """

    def __init__(
        self,
        kernel: Any,
        block: Any,
        *arrays: Array,
        pool: Pool | None = None,
        budget: int | None = None,
        blocks_per_sm: int = 0,
        slot_numbers: bool = False,
        cooperative: bool = False,
        cluster: Any = None,
    ) -> None:
        if not all(isinstance(array, Array) for array in arrays):
            raise TypeError(
                "make each array with per_block, per_warp, per_thread or reduction"
            )
        if pool is not None and not isinstance(pool, Pool):
            raise TypeError(f"pool must be a workmem.Pool, not {type(pool).__name__}")
        if pool is not None and budget is not None:
            raise ValueError("a plan has a pool or a budget, not both")
        self._block, self._arrays = dim3("block", block), arrays
        self._context = Context()
        scratch = (pool or Pool(budget))._held()[0]
        self._options = sized(
            _native.plan_options,
            pool=scratch.address,
            blocks_per_sm=size("blocks_per_sm", blocks_per_sm, 32),
            slot_numbers=bool(slot_numbers),
            cooperative=bool(cooperative),
            cluster=(0, 0, 0) if cluster is None else dim3("cluster", cluster),
        )
        # A Numba kernel has a C plan for each signature. The latest one used is _resources[0].
        self._resources = [scratch]
        self._plans: dict[Kernel, Resource] = {}
        self._kernel: Kernel | None = None
        if hasattr(kernel, "py_func"):
            from .numba._workspace import WorkspaceKernel

            self._numba = WorkspaceKernel(kernel, arrays)
        else:
            self._kernel = Kernel._of(kernel)
            self._select(self._kernel)

    def _select(self, kernel: Kernel) -> Resource:
        scratch = self._held()[-1]
        if (plan := self._plans.get(kernel)) is None:
            structs = [
                array._struct() for array in self._arrays
            ]  # These hold the names.
            arrays = (_native.array * len(structs))(*structs)
            arguments = (
                kernel._c,
                _native.dim3(*self._block),
                arrays,
                len(arrays),
                self._options,
            )
            create, destroy = lib.wm_plan_create, lib.wm_plan_destroy
            plan = Resource.create(
                self._context, create, destroy, *arguments, uses=scratch
            )
            self._plans[kernel] = plan
        self._resources = [plan, scratch]
        return plan

    def __call__(self, grid: Any, *args: Any, stream: Stream = None) -> None:
        """Launches the kernel. It can be captured, and waits only as a Numba kernel does."""
        plan, kernel = self._held()[0], self._kernel
        stream = self._context.stream(stream)
        if kernel is None:
            return self._launch_numba(grid, args, stream)
        try:
            header = _pack_header(
                kernel._address, plan.address, stream, grid, 1, 1, 0, 0, 0, 0, 0
            )
        except struct.error:
            header = self._header(kernel, plan, grid, stream)
        return kernel._launch(header, args, stream, plan)

    def _header(self, kernel: Kernel, plan: Resource, grid: Any, stream: int) -> bytes:
        shape = dim3("grid", grid)
        return _pack_header(
            kernel._address, plan.address, stream, *shape, 0, 0, 0, 0, 0
        )

    def _launch_numba(self, grid: Any, args: Sequence[Any], stream: int) -> None:
        kernel, values = self._numba.prepare(args, self._context, stream)
        plan = self._select(kernel)
        kernel._launch(self._header(kernel, plan, grid, stream), values, stream, plan)
        self._numba.finish(args, self._context, stream)

    def _call(self, call: Any, *arguments: object) -> None:
        if len(self._held()) == 1:
            raise ValueError("a Numba kernel is planned at its first launch")
        super()._call(call, *arguments)

    def check(self, stream: Stream = None) -> None:
        """Waits for `stream`, and raises for the first fault of a kernel that uses the pool."""
        if len(self._held()) > 1:
            self._call(lib.wm_plan_check, self._context.stream(stream))

    def info(self, grid: Any = 1) -> PlanInfo:
        """Gives the numbers for a launch of `grid`."""
        found = sized(_native.plan_info)
        self._call(lib.wm_plan_get_info, _native.dim3(*dim3("grid", grid)), found)
        return PlanInfo(*(getattr(found, name) for name in PlanInfo._fields))

    def placement(self, index: int) -> Placement:
        """Gives the place of the array at that position of the plan's list."""
        found = sized(_native.placement)
        self._call(lib.wm_plan_get_placement, size("index", index), found)
        return Placement(
            bool(found.shared), found.offset, found.bytes, _REASONS[found.reason]
        )

    def close(self) -> None:
        """Ends the plan. Its scratch goes once no kernel, other plan or graph uses it."""
        self._plans = {}
        super().close()
