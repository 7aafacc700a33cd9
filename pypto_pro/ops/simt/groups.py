"""Cooperative groups: the threads of a grid, of a block, or of part of a warp."""

from __future__ import annotations

from pypto_pro.core.dtypes import I64, U32
from pypto_pro.core.machine import WARP_SIZE
from pypto_pro.ops.simt import group_methods, threads, warps
from pypto_pro.schema import simt_op
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder, fail
from pypto_pro.staging.scalars import Integer, Number
from pypto_pro.staging.thread_groups import LaneGroup, ThreadBlock, ThreadGrid, TiledGroup

__all__ = ["binary_partition", "coalesced_threads", "this_grid", "this_thread_block", "tiled_partition"]


@simt_op()
def this_thread_block() -> ThreadBlock:
    """All threads of this block's launch."""
    return ThreadBlock()


@simt_op()
def this_grid() -> ThreadGrid:
    """All threads of all blocks. Only a kernel with `jit(mode="simt")` has one."""
    if builder().grid is None:
        help = 'give the kernel @pl.jit(mode="simt", max_threads=...), or use pl.simt.this_thread_block()'
        fail("wrong-place", "pl.simt.this_grid can be used only in a SIMT kernel", help)
    return ThreadGrid()


@simt_op()
def coalesced_threads() -> LaneGroup:
    """The lanes of this warp that are active here."""
    return LaneGroup(warps.warp_active_mask(), scalars.convert(0, U32), scalars.convert(1, U32))


@simt_op()
def tiled_partition(parent: ThreadBlock | TiledGroup, size: Integer, /) -> TiledGroup:
    """This thread's part, when `parent` is cut into runs of `size` consecutive threads.

    `size` is 1, 2, 4, 8, 16 or 32, and divides the parent's size. It is less than that of a tiled partition.
    """
    width = scalars.widen(scalars.known(size))
    has_one_bit = scalars.truth(scalars.binary("eq", width & (width - 1), 0))
    is_width = scalars.logical("all", scalars.is_between(width, 1, WARP_SIZE), has_one_bit)
    message = f"size must be a power of two up to {WARP_SIZE}, got {{}}"
    scalars.require(is_width, "out-of-range", message, width, at="size")

    whole = scalars.widen(scalars.known(group_methods.size(parent)))
    divides = scalars.truth(scalars.binary("eq", whole % width, 0))
    scalars.require(divides, "bad-value", "size {} does not divide the parent's {} threads", width, whole, at="size")
    if isinstance(parent, TiledGroup):
        message = "size {} must be less than the parent's {} threads"
        scalars.require(scalars.is_between(width, None, whole - 1), "bad-value", message, width, whole, at="size")

    first_lane = scalars.convert(threads.lane_id(), I64) & (0 - width)
    mask = scalars.binary("shl", scalars.binary("shl", 1, width) - 1, first_lane)
    rank = group_methods.thread_rank(parent) // width
    return TiledGroup(
        scalars.convert(mask, U32), scalars.convert(rank, U32), scalars.convert(whole // width, U32), width
    )


@simt_op()
def binary_partition(group: LaneGroup, predicate: Number, /) -> LaneGroup:
    """The members of `group` that agree with this thread about `predicate`. All members must call it.

    The part where it holds has `meta_group_rank` 1. If all agree there is one part, whose rank is 0.
    """
    holds = scalars.truth(predicate)
    ayes = group_methods.votes(group, holds)
    mask = scalars.convert(scalars.select(holds, ayes, scalars.binary("xor", ayes, group.mask)), U32)
    is_split = scalars.truth(scalars.binary("ne", mask, group.mask))
    rank = scalars.convert(scalars.logical("all", is_split, holds), U32)
    return LaneGroup(mask, rank, scalars.convert(scalars.select(is_split, 2, 1), U32))
