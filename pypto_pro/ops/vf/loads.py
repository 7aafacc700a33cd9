"""Aligned loads, from UB to registers and masks."""

from __future__ import annotations

from typing import Any

from pypto_pro.core.dtypes import U32, DataType
from pypto_pro.core.enums import DataCopyMode, LoadDist
from pypto_pro.core.machine import REGISTER_BYTES
from pypto_pro.ops.vf import destinations, distributions
from pypto_pro.ops.vf.addressing import Offset, access, block_strides, cursor, is_block_access, locate, refuse
from pypto_pro.ops.vf.carriers import EVERY_DTYPE, carried, carrier
from pypto_pro.schema import Code, Form, Operand, vector_macro, vector_op
from pypto_pro.staging.builder import fail
from pypto_pro.staging.destination import NO_DESTINATION, Destination
from pypto_pro.staging.scalars import Integer, Scalar
from pypto_pro.staging.values import ACTIVE, AddrReg, Mask, Pointer, Reg

__all__ = ["load_align"]


@vector_macro(aliases={"src": "tile", "preg": "offset", "mask": "offset"})
def load_align(
    tile: Pointer,
    offset: Offset | Mask | None = None,
    /,
    *,
    dist: LoadDist | None = None,
    dtype: DataType | None = None,
    post_update: bool = False,
    data_copy_mode: DataCopyMode | None = None,
    block_stride: Integer | None = None,
    repeat_stride: Integer | None = None,
    is_reg: bool = True,
    destination: Destination = NO_DESTINATION,
) -> Any:
    """Load a register of any dtype from `offset`: a number of elements, `[row, column]` or an address register.

    The result has `dtype`, or else the tile's. A name that holds a register of another dtype needs `dtype`. With
    `post_update` the data comes from the tile's cursor, which then advances by `offset`.

    With memory as `x`, lane i gets what follows. A name without a width takes the register's. The address must be a
    multiple of 32 bytes, or of the bytes read if they are fewer.

    | `dist` | Lane i | Bytes read |
    |---|---|---|
    | NORM | `x[i]` | 256 |
    | BRC | `x[0]` | one element |
    | US, DS | `x[i // 2]`, `x[2 * i]` | 128, 512 |
    | UNPK, UNPK4 | the elements in every second lane, or the bytes in every fourth; 0 between | 128, 64 |
    | BLK | one block of 32 bytes, repeated | 32 |
    | E2B | `x[j]` throughout block j | 8 elements |
    | DINTLV | two results, with `x[2 * i]` and `x[2 * i + 1]` | 512 |

    With `data_copy_mode=DATA_BLOCK_COPY` the second argument is a mask. Block j comes from `j * block_stride` blocks
    into the tile, or is 0 if none of its lanes is active, and `post_update` advances by `repeat_stride` blocks.

    It loads a mask if `is_reg=False`, if the target holds a mask, or if `dist` is US or DS and the target is used as a
    mask. An integer `offset` then counts bytes, and NORM, US and DS apply to bits.
    """
    if is_block_access(data_copy_mode, block_stride=block_stride, repeat_stride=repeat_stride):
        refuse("an access by blocks", dist=None if dist is LoadDist.NORM else dist, is_reg=not is_reg)
        if offset is None:
            offset = ACTIVE
        if not isinstance(offset, Mask):
            fail("bad-call", "a load by blocks takes a mask as its second argument", at="offset")
        strides = block_strides(block_stride, repeat_stride, post_update)
        dtype = destinations.loaded_dtype(tile, dtype, destination)
        return _load_blocks(cursor(tile, post_update), strides, offset, dtype=dtype, post=post_update)
    if isinstance(offset, Mask):
        help = "leave it out, or add data_copy_mode=pl.DataCopyMode.DATA_BLOCK_COPY"
        fail("bad-call", "only a load by blocks takes a mask", help, at="offset")
    if not is_reg or destinations.loads_mask(dist, dtype or tile.dtype, destination):
        constant = distributions.for_mask(dist or LoadDist.NORM)
        return _load_mask(*locate(tile, offset, None, post_update), dtype=dtype, dist=constant, post=post_update)
    dtype = destinations.loaded_dtype(tile, dtype, destination)
    dist = dist or destinations.default_distribution(dtype, destination)
    place = locate(tile, offset, carrier(dtype).size, post_update)
    constant = distributions.for_register(dist, dtype)
    if constant.startswith("DINTLV"):
        return _load_two(*place, dtype=dtype, dist=constant, post=post_update)
    loaded = _load_one(*place, dtype=dtype, dist=constant, post=post_update)
    return destinations.provisional(loaded, dist, destination)


def _spacing(dist: str) -> dict[str, int]:
    if dist.startswith("BRC"):
        return {"spacing": REGISTER_BYTES}
    factor = {"UNPK": 2, "UNPK4": 4}.get(dist.partition("_")[0])
    return {"spacing": factor * distributions.lane_size(dist)} if factor else {}


def _write_one(code: Code, dst: Operand, tile: Operand, offset: Operand, dist: Operand, post: Operand) -> None:
    code(access("vlds", [carried(dst)], tile, carrier(dst.dtype), [offset, dist.value], post))


@vector_op(Form(_write_one, dst=EVERY_DTYPE, offset=object), hints=_spacing)
def _load_one(
    tile: Pointer, offset: Scalar | AddrReg, /, *, dtype: DataType, dist: str, post: bool, ordered: bool | None = None
) -> Reg:
    """With `ordered`, the compiler adds the barriers that it needs."""


def _write_two(
    code: Code, dst0: Operand, dst1: Operand, tile: Operand, offset: Operand, dist: Operand, post: Operand
) -> None:
    code(access("vlds", [carried(dst0), carried(dst1)], tile, carrier(dst0.dtype), [offset, dist.value], post))


@vector_op(Form(_write_two, dst0=EVERY_DTYPE, dst1=EVERY_DTYPE, offset=object))
def _load_two(
    tile: Pointer, offset: Scalar | AddrReg, /, *, dtype: DataType, dist: str, post: bool
) -> tuple[Reg, Reg]: ...


def _write_mask(code: Code, dst: Operand, tile: Operand, offset: Operand, dist: Operand, post: Operand) -> None:
    code(access("plds", [dst], tile, U32, [offset, dist.value], post))


@vector_op(Form(_write_mask, offset=object), hints=lambda: {"any_width": True})
def _load_mask(
    tile: Pointer, offset: Scalar | AddrReg, /, *, dtype: DataType | None, dist: str, post: bool
) -> Mask: ...


def _write_blocks(code: Code, dst: Operand, tile: Operand, strides: Operand, preg: Operand, post: Operand) -> None:
    code(access("vsldb", [carried(dst)], tile, carrier(dst.dtype), [strides, preg], post))


@vector_op(Form(_write_blocks, dst=EVERY_DTYPE), mask_width=lambda: 0, hints=lambda: {"spacing": 0})
def _load_blocks(tile: Pointer, strides: Scalar, preg: Mask, /, *, dtype: DataType, post: bool) -> Reg: ...
