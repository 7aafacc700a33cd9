"""The methods of cooperative groups, called as `group.size()`. Counts and ranks are UINT32, or UINT64 in a grid."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pypto_pro.core.dtypes import BOOL, I32, I64, U32, U64
from pypto_pro.core.machine import WARP_SIZE
from pypto_pro.ops.simt import grid, integers, threads, warps
from pypto_pro.schema import Effect, Form, Place, macro, simt_op
from pypto_pro.schema.declare import op_of
from pypto_pro.staging import scalars
from pypto_pro.staging.scalars import Integer, Number, Scalar
from pypto_pro.staging.thread_groups import LaneGroup, ThreadBlock, ThreadGrid, ThreadGroup, TiledGroup
from pypto_pro.staging.values import Record

_method = macro(prefix="thread_group", place=Place.SIMT)


@simt_op(Form("pypto::lane_of_member({mask}, {rank})", mask=U32, rank=U32, dst=I32), effect=Effect.PURE)
def _lane_of_member(mask: Number, rank: Number) -> Scalar: ...


@simt_op(Form("pypto::by_member({mask}, {lanes})", (U32,)), effect=Effect.PURE)
def _by_member(mask: Number, lanes: Number) -> Scalar: ...


@_method
def sync(group: ThreadGroup) -> None:
    """Wait for the other members, and see what they have written.

    A grid must have no more blocks than there are vector cores. Its barrier orders atomic operations; to hand other
    data to another block, call `pl.simt.threadfence` before it.
    """
    if isinstance(group, ThreadGrid):
        grid.barrier()
    elif isinstance(group, ThreadBlock):
        threads.syncthreads()
    else:
        # Active lanes run in step, so a fence is enough. The vote tells the checker which those are.
        warps.warp_active_mask()
        threads.threadfence_block()


@_method
def thread_rank(group: ThreadGroup) -> Scalar:
    """This thread's number among the members, from 0."""
    if isinstance(group, TiledGroup):
        return scalars.convert(threads.lane_id() & (group.width - 1), U32)
    if isinstance(group, LaneGroup):
        return _count_lanes(group.mask & scalars.convert(threads.lanemask_lt(), U32))
    in_block = threads.linear_thread_idx()
    if isinstance(group, ThreadGrid):
        return scalars.convert(block_rank(group) * _block_size() + in_block, U64)
    return in_block


@_method
def size(group: ThreadGroup) -> Scalar:
    """How many members it has."""
    if isinstance(group, TiledGroup):
        return scalars.convert(group.width, U32)
    if isinstance(group, LaneGroup):
        return _count_lanes(group.mask)
    if isinstance(group, ThreadGrid):
        return scalars.convert(num_blocks(group) * _block_size(), U64)
    return _block_size()


@_method
def group_dim(group: ThreadBlock | ThreadGrid) -> Record:
    """`pl.simt.block_dim()` for a block, and `pl.simt.grid_dim()` for a grid."""
    return threads.grid_dim() if isinstance(group, ThreadGrid) else threads.block_dim()


@_method
def group_index(group: ThreadBlock) -> Record:
    """Of a block: `pl.simt.block_idx()`."""
    return threads.block_idx()


@_method
def thread_index(group: ThreadBlock) -> Record:
    """Of a block: `pl.simt.thread_idx()`."""
    return threads.thread_idx()


@_method
def is_valid(group: ThreadGrid) -> Scalar:
    """Of a grid: always true."""
    return scalars.convert(True, BOOL)


@_method
def block_index(group: ThreadGrid) -> Record:
    """Of a grid: `pl.simt.block_idx()`."""
    return threads.block_idx()


@_method
def block_rank(group: ThreadGrid) -> Scalar:
    """Of a grid: the number of this block. x counts fastest and z slowest."""
    return scalars.convert(threads.block_number(), U64)


@_method
def num_blocks(group: ThreadGrid) -> Scalar:
    """Of a grid: how many blocks it has."""
    return scalars.convert(threads.block_count(), U64)


@_method
def meta_group_rank(group: LaneGroup) -> Scalar:
    """Which part of its parent this group of lanes is."""
    return group.meta_rank


@_method
def meta_group_size(group: LaneGroup) -> Scalar:
    """How many parts the parent of this group of lanes was cut into."""
    return group.meta_size


@_method
def shfl(group: LaneGroup, value: Number, rank: Integer) -> Scalar:
    """The value of member `rank % size`. All members of the group of lanes must call a shuffle or a vote."""
    scalars.require(scalars.is_between(rank, 0, None), "out-of-range", "rank must not be negative, got {}", rank)
    member = scalars.widen(scalars.known(rank)) % scalars.known(size(group))
    return _value_of_member(group, value, member)


@_method
def shfl_up(group: LaneGroup, value: Number, delta: Integer) -> Scalar:
    """The value of the member `delta` below, or this thread's own if there is none."""
    if isinstance(group, TiledGroup) and _is_within_warp(delta):
        return warps.warp_shfl_up(value, delta, group.width)
    return _value_of_neighbour(group, value, 0 - _distance(delta))


@_method
def shfl_down(group: LaneGroup, value: Number, delta: Integer) -> Scalar:
    """The value of the member `delta` above, or this thread's own if there is none."""
    if isinstance(group, TiledGroup) and _is_within_warp(delta):
        return warps.warp_shfl_down(value, delta, group.width)
    return _value_of_neighbour(group, value, _distance(delta))


@_method
def shfl_xor(group: TiledGroup, value: Number, lane_mask: Integer) -> Scalar:
    """Of a tiled partition: the value of member `thread_rank() ^ lane_mask`. `lane_mask` is less than the size."""
    return warps.warp_shfl_xor(value, lane_mask, group.width)


@_method
def any(group: LaneGroup, predicate: Number) -> Scalar:
    """1 if it holds for any member of the group of lanes, else 0; as INT32."""
    return scalars.convert(scalars.binary("ne", votes(group, predicate), 0), I32)


@_method
def all(group: LaneGroup, predicate: Number) -> Scalar:
    """1 if it holds for every member of the group of lanes, else 0; as INT32."""
    return scalars.convert(scalars.binary("eq", votes(group, predicate), group.mask), I32)


@_method
def ballot(group: LaneGroup, predicate: Number) -> Scalar:
    """Bit i is set if it holds for member i of the group of lanes."""
    lanes = votes(group, predicate)
    if isinstance(group, TiledGroup):
        return scalars.convert(scalars.binary("shr", lanes, threads.lane_id() & (0 - group.width)), U32)
    return _by_member(group.mask, lanes)


_METHODS: tuple[Callable[..., Any], ...] = (
    sync, thread_rank, size, group_dim, group_index, thread_index, is_valid, block_index, block_rank, num_blocks,
    meta_group_rank, meta_group_size, shfl, shfl_up, shfl_down, shfl_xor, any, all, ballot,
)  # fmt: skip


def methods_of(group: ThreadGroup) -> dict[str, Callable[..., Any]]:
    """Those whose first parameter takes this kind of group."""
    return {each.__name__: each for each in _METHODS if (op := op_of(each)) and op.kinds["group"].accepts(group)}


def votes(group: LaneGroup, predicate: Number) -> Scalar:
    """A bit for the lane of each member for which it holds."""
    lanes: Scalar = warps.warp_ballot(scalars.convert(scalars.truth(predicate), BOOL)) & group.mask
    return lanes


def _block_size() -> Scalar:
    x, y, z = (threads.coordinate("blockDim", axis) for axis in "xyz")
    count: Scalar = x * y * z
    return count


def _count_lanes(mask: Scalar) -> Scalar:
    return scalars.convert(integers.popcount(mask), U32)


def _is_within_warp(delta: Integer) -> bool:
    return scalars.is_between(delta, 0, WARP_SIZE - 1) is True


def _distance(delta: Integer) -> Scalar:
    message = "delta must not be negative, got {}"
    scalars.require(scalars.is_between(delta, 0, None), "out-of-range", message, delta, at="delta")
    return scalars.convert(scalars.binary("min", delta, WARP_SIZE), I64)


def _value_of_neighbour(group: LaneGroup, value: Number, step: Scalar) -> Scalar:
    own = scalars.convert(thread_rank(group), I64)
    exists = scalars.is_between(own + step, 0, scalars.convert(size(group), I64) - 1)
    return _value_of_member(group, value, scalars.select(exists, own + step, own))


def _value_of_member(group: LaneGroup, value: Number, rank: Integer) -> Scalar:
    if isinstance(group, TiledGroup):
        return warps.warp_shfl(value, rank, group.width)
    return warps.warp_shfl(value, _lane_of_member(group.mask, scalars.convert(rank, U32)))
