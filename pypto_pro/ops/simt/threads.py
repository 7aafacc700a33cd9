"""Which thread is running, and the barrier and fences between threads."""

from __future__ import annotations

from collections.abc import Callable

from pypto_pro import ir
from pypto_pro.core.dtypes import I32, U32
from pypto_pro.core.machine import WARP_SIZE
from pypto_pro.ops.simt.families import declare, nullary
from pypto_pro.schema import OPS, Effect, Form, Place, simt_op
from pypto_pro.schema.declare import op_of
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder
from pypto_pro.staging.scalars import Scalar
from pypto_pro.staging.values import Record

__all__ = [
    "block_dim", "block_idx", "grid_dim", "lane_id", "lanemask_eq", "lanemask_ge", "lanemask_gt", "lanemask_le",
    "lanemask_lt", "linear_thread_idx", "syncthreads", "thread_idx", "threadfence", "threadfence_block", "warp_size",
]  # fmt: skip

BARRIER = "pl.simt.syncthreads"


def differs_between_threads(call: ir.Call) -> bool:
    """Whether threads that give it equal operands can get different results."""
    if call.op == "pl.simt._coordinate":
        return call.options["of"] == ir.Const("threadIdx")
    op = OPS.get(call.op)
    if op is None or op.place is not Place.SIMT:
        return False
    return op.effect is Effect.ACTS or op in map(op_of, _OF_THE_LANE)


@simt_op(Form("{of.value}.{axis.value}", dst=U32), effect=Effect.PURE)
def _coordinate(*, of: str, axis: str) -> Scalar: ...


def coordinate(name: str, axis: str) -> Scalar:
    return _coordinate(of=name, axis=axis)


def block_number() -> Scalar:
    return coordinate("blockIdx", "x")


def block_count() -> Scalar:
    return coordinate("gridDim", "x")


def _triple(name: str) -> Record:
    return Record({axis: coordinate(name, axis) for axis in "xyz"})


def _grid_extents() -> list[Scalar]:
    """The device numbers blocks along x alone. If the grid has other axes, this gives its x and y extents."""
    grid = builder().grid
    return [Scalar(extent) for extent in grid.extents] if grid else []


@simt_op()
def thread_idx() -> Record:
    """This thread's place in its launch: `.x`, `.y` and `.z`, each UINT32."""
    return _triple("threadIdx")


@simt_op()
def block_dim() -> Record:
    """The number of threads in the launch along `.x`, `.y` and `.z`, each UINT32."""
    return _triple("blockDim")


@simt_op()
def block_idx() -> Record:
    """This block's place in the grid, each UINT32. Only a SIMT kernel can have a `.y` or `.z` other than 0."""
    if not _grid_extents():
        return _triple("blockIdx")
    width, height = _grid_extents()
    row = block_number() // width
    return Record({"x": block_number() % width, "y": row % height, "z": row // height})


@simt_op()
def grid_dim() -> Record:
    """The number of blocks along each axis, as UINT32. Only a SIMT kernel can have a `.y` or `.z` other than 1."""
    if not _grid_extents():
        return _triple("gridDim")
    width, height = _grid_extents()
    return Record({"x": width, "y": height, "z": block_count() // (width * height)})


@simt_op()
def linear_thread_idx() -> Scalar:
    """This thread's number in its launch, as UINT32. x counts fastest and z slowest."""
    x, y, z = (_coordinate(of="threadIdx", axis=axis) for axis in "xyz")
    width, height = (_coordinate(of="blockDim", axis=axis) for axis in "xy")
    index: Scalar = x + width * (y + height * z)
    return index


@simt_op()
def warp_size() -> Scalar:
    """32, as INT32. A warp is that many threads with consecutive linear numbers."""
    return scalars.convert(WARP_SIZE, I32)


def _lane_mask(relation: str, words: str) -> Callable[[], Scalar]:
    name = f"lanemask_{relation}"
    return declare(nullary, name, f"Bit i is set where i is {words} this thread's lane.", Form(f"{name}()", dst=I32))


lane_id = declare(nullary, "lane_id", "This thread's place in its warp, from 0 to 31.", Form("laneid()", dst=I32))
lanemask_eq = _lane_mask("eq", "equal to")
lanemask_le = _lane_mask("le", "at most")
lanemask_lt = _lane_mask("lt", "less than")
lanemask_ge = _lane_mask("ge", "at least")
lanemask_gt = _lane_mask("gt", "greater than")
_OF_THE_LANE = (lane_id, lanemask_eq, lanemask_le, lanemask_lt, lanemask_ge, lanemask_gt)


@simt_op(Form("__sync_workitems()"))
def syncthreads() -> None:
    """Wait for every thread of the launch, and see all that they have written. If one never comes, the device hangs."""


@simt_op(Form("__threadfence_block()"))
def threadfence_block() -> None:
    """The other threads of the launch see this thread's earlier accesses before its later ones. Nobody waits."""


@simt_op(Form("__threadfence()"))
def threadfence() -> None:
    """The whole device sees this thread's earlier accesses before its later ones. Nobody waits."""
