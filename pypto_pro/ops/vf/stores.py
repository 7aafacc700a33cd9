"""Aligned stores, from registers and masks to UB."""

from __future__ import annotations

from typing import Any

from pypto_pro.core.dtypes import F32, U32
from pypto_pro.core.enums import DataCopyMode, StoreDist
from pypto_pro.ops.vf import distributions
from pypto_pro.ops.vf.addressing import Offset, access, block_strides, cursor, is_block_access, locate, refuse
from pypto_pro.ops.vf.carriers import carried, carried_mask, carrier
from pypto_pro.schema import Code, Form, Operand, Out, vector_macro, vector_op
from pypto_pro.schema.lanes import loop_mask
from pypto_pro.staging.builder import fail, warn
from pypto_pro.staging.scalars import Integer, Scalar
from pypto_pro.staging.values import ACTIVE, AddrReg, Mask, Pointer, Reg, describe

__all__ = ["store_align"]


@vector_macro(aliases={"dst": "tile", "src0": "src", "mask": "preg"})
def store_align(
    tile: Pointer,
    src: Reg | Mask,
    /,
    *operands: Reg | Mask | Offset | None,
    src1: Reg | None = None,
    preg: Mask | None = None,
    offset: Offset | None = None,
    dist: StoreDist | None = None,
    post_update: bool = False,
    data_copy_mode: DataCopyMode | None = None,
    block_stride: Integer | None = None,
    repeat_stride: Integer | None = None,
) -> None:
    """`store_align(tile, src, preg, offset)` writes the active lanes of a register of any dtype.

    `offset` is a number of elements, `[row, column]` or an address register, and 0 if left out. With `post_update` the
    lanes go to the tile's cursor, which then advances by `offset`.

    A `dist` without a width takes the register's, and the mask is read at that width. The address must be a multiple
    of 32 bytes, or for FIRST_ELEMENT of the element's size.

    | `dist` | Writes | Bytes |
    |---|---|---|
    | NORM | each lane | 256 |
    | FIRST_ELEMENT | lane 0, whatever the mask | one element |
    | PACK | the low half of each lane, side by side | 128 |
    | PACK4 | the low byte of each 32-bit lane, side by side | 64 |
    | INTLV | the lanes of both registers of `store_align(tile, src0, src1, preg)` in turn, whatever the mask | 512 |

    With `data_copy_mode=DATA_BLOCK_COPY`, block j goes `j * block_stride` blocks into the tile, and `post_update`
    advances by `repeat_stride` blocks. The two strides may also follow the mask.

    `store_align(tile, mask, offset)` writes a mask: all 256 bits, or with PACK the even ones. An integer `offset` then
    counts bytes.
    """
    rest: list[Any] = [operand for operand in operands if operand is not None]
    by_blocks = is_block_access(data_copy_mode, block_stride=block_stride, repeat_stride=repeat_stride)
    if isinstance(src, Mask):
        refuse("a mask to store", src1=src1, preg=preg, data_copy_mode=by_blocks)
        place = locate(tile, _last(rest, offset), None, post_update)
        return _store_mask(src, *place, dist=distributions.for_mask(dist or StoreDist.NORM), post=post_update)
    src1, preg = _next(rest, src1, Reg), _next(rest, preg, Mask)
    if preg is None:
        if src1 is not None and src1.undecided_load:  # the frontend then tries it as the mask
            fail("bad-call", "vf.store_align is missing 'preg'", "pass a mask after the two registers")
        preg = ACTIVE
        if loop_mask() is not None and (src1 is not None or (dist and dist.name.startswith("INTLV"))):
            message = "an interleaving store writes every lane, also past the end of this vf.lanes loop"
            fail("bad-call", message, "store the results of vf.interleave, or pass a mask if that is meant")
    check_stored_dtype(tile, src)
    if by_blocks:
        refuse("an access by blocks", src1=src1, offset=offset, dist=None if dist is StoreDist.NORM else dist)
        between = _next(rest, block_stride, int, Scalar)
        strides = block_strides(between, _last(rest, repeat_stride, blocks=True), post_update)
        return _store_blocks(src, cursor(tile, post_update), strides, preg, post=post_update)
    constant = distributions.for_register(dist or (StoreDist.NORM if src1 is None else StoreDist.INTLV), src.dtype)
    if constant.startswith("INTLV") != (src1 is not None):
        fail("bad-call", "two registers are stored with an INTLV distribution, and one with any other", at="dist")
    if dist is StoreDist.PACK:
        _check_packing(tile, src, constant)
    place = locate(tile, _last(rest, offset), carrier(src.dtype).size, post_update)
    if src1 is None:
        return _store_one(src, *place, preg, dist=constant, post=post_update)
    refuse("two registers", post_update=post_update)
    _store_two(src, src1, *place, preg, dist=constant, post=False)


def check_stored_dtype(tile: Pointer, src: Reg) -> None:
    if src.dtype is not tile.dtype and src.dtype.is_float() and tile.dtype.is_float():
        message = f"the bits of this {src.dtype.name} register go to a tile of {tile.dtype.name}, unconverted"
        warn("register-dtype", message, f"convert it first with vf.astype(..., dtype=pl.{tile.dtype!r})", at="src")


def _check_packing(tile: Pointer, src: Reg, constant: str) -> None:
    """After a narrowing conversion, the register's own width is not the one to pack by."""
    kept = distributions.lane_size(constant) // 2
    if kept >= tile.dtype.size:
        return
    message = f"PACK keeps {kept * 8} bits of each {src.dtype.name} lane, but the tile holds {tile.dtype.name}"
    help = "to pack into a narrower dtype, give the tile that dtype"
    if src.dtype.size < 8:
        help = f"to close the gaps that a narrowing vf.astype leaves, use pl.StoreDist.PACK_B{src.dtype.size * 16}"
    warn("register-dtype", message, help, at="dist")


def _next(rest: list[Any], by_keyword: Any, *classes: type) -> Any:
    return rest.pop(0) if by_keyword is None and rest and isinstance(rest[0], classes) else by_keyword


def _last(rest: list[Any], by_keyword: Any, blocks: bool = False) -> Any:
    value = _next(rest, by_keyword, int, Scalar, *(() if blocks else (tuple, AddrReg)))
    if rest:
        help = "after the tile come a register or two, a mask and an offset; or a mask and an offset"
        fail("bad-call", f"vf.store_align has no use for {describe(rest[0])} here", help, at="operands")
    return value


def _mask_width(dist: str) -> int:
    return 0 if dist.startswith("ONEPT") else distributions.lane_size(dist)


def _write_one(
    code: Code, src: Operand, tile: Operand, offset: Operand, preg: Operand, dist: Operand, post: Operand
) -> None:
    lanes = preg if dist.value == "PK_B64" else carried_mask(code, preg, src.dtype)
    code(access("vsts", [carried(src)], tile, carrier(src.dtype), [offset, dist.value, lanes], post))


@vector_op(
    Form(_write_one, offset=object), mask_width=lambda src, dist: 8 if src.dtype.size == 8 else _mask_width(dist)
)
def _store_one(
    src: Reg,
    tile: Out[Pointer],
    offset: Scalar | AddrReg,
    preg: Mask,
    /,
    *,
    dist: str,
    post: bool,
    ordered: bool | None = None,
) -> None:
    """With `ordered`, the compiler adds the barriers that it needs."""


def _check_two(src: Reg, src1: Reg) -> None:
    if src.dtype.size != src1.dtype.size:
        message = f"dtype mismatch: vf.store_align cannot interleave {src.dtype.name} with {src1.dtype.name}"
        fail("unsupported-dtype", message, at="src1")


def _write_two(
    code: Code, src: Operand, src1: Operand, tile: Operand, offset: Operand, preg: Operand, dist: Operand, post: Operand
) -> None:
    dtype = U32 if src.dtype is F32 else carrier(src.dtype)
    code(access("vsts", [src.cast(dtype), src1.cast(dtype)], tile, dtype, [offset, dist.value, preg], post))


@vector_op(Form(_write_two, offset=object), check=_check_two, mask_width=lambda: 0)
def _store_two(
    src: Reg, src1: Reg, tile: Out[Pointer], offset: Scalar | AddrReg, preg: Mask, /, *, dist: str, post: bool
) -> None: ...


def _write_mask(code: Code, src: Operand, tile: Operand, offset: Operand, dist: Operand, post: Operand) -> None:
    code(access("psts", [src], tile, U32, [offset, dist.value], post))


@vector_op(Form(_write_mask, offset=object))
def _store_mask(src: Mask, tile: Out[Pointer], offset: Scalar | AddrReg, /, *, dist: str, post: bool) -> None: ...


def _write_blocks(code: Code, src: Operand, tile: Operand, strides: Operand, preg: Operand, post: Operand) -> None:
    lanes = carried_mask(code, preg, src.dtype)
    code(access("vsstb", [carried(src)], tile, carrier(src.dtype), [strides, lanes], post))


@vector_op(Form(_write_blocks))
def _store_blocks(src: Reg, tile: Out[Pointer], strides: Scalar, preg: Mask, /, *, post: bool) -> None: ...
