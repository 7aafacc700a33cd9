"""Loads and stores of consecutive elements, converted between the tile's dtype and the register's.

A conversion runs on lanes as wide as the widest dtype on its route, with each element in the low bits of its lane.
Where that is wider than the register's own lanes, one register takes several such pieces.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

from pypto_pro.core.dtypes import (
    BOOL,
    E4M3,
    E5M2,
    F16,
    F32,
    FLOATS_AND_BF16,
    HF8,
    I8,
    I32,
    I64,
    INTS,
    U8,
    U16,
    U32,
    U64,
    DataType,
    signed,
)
from pypto_pro.core.enums import PackPart, VFRoundMode
from pypto_pro.core.machine import BLOCK_BYTES, REGISTER_BYTES
from pypto_pro.ops.vf.addressing import flatten, locate
from pypto_pro.ops.vf.carriers import carrier
from pypto_pro.ops.vf.comparisons import ne
from pypto_pro.ops.vf.conversions import astype, has_conversion, view
from pypto_pro.ops.vf.indexed import _scatter_consecutive
from pypto_pro.ops.vf.loads import _load_one
from pypto_pro.ops.vf.masks import full_mask
from pypto_pro.ops.vf.moves import arange, full
from pypto_pro.ops.vf.rearranging import de_interleave, pack, unpack
from pypto_pro.ops.vf.stores import _store_one
from pypto_pro.ops.vf.unaligned import _load_any
from pypto_pro.schema import implicit, vector_macro
from pypto_pro.schema.invoke import active_mask
from pypto_pro.schema.lanes import LANES_OF_SIZE, check_loop_width, loop_mask
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import fail, site
from pypto_pro.staging.scalars import Integer
from pypto_pro.staging.values import ACTIVE, Mask, Pointer, Reg

__all__ = ["load_as", "store_as"]

_CONVERTED = (BOOL, *INTS, *FLOATS_AND_BF16, E4M3, E5M2, HF8)
_UNSIGNED = {1: U8, 2: U16, 4: U32, 8: U64}
# By the bytes of an element in memory and of its lane.
_SPREADING = {(1, 2): "UNPK_B8", (2, 4): "UNPK_B16", (4, 8): "UNPK_B32", (1, 4): "UNPK4_B8"}
_PACKING = {(1, 2): "PK_B16", (2, 4): "PK_B32", (4, 8): "PK_B64", (1, 4): "PK4_B32"}


@vector_macro()
def load_as(tile: Pointer, at: Integer | Sequence[Integer], dtype: DataType | None = None) -> Reg:
    """One register of consecutive elements from element `at`, converted to `dtype`; by default the tile's.

    The conversion is torch's `.to`: to a float it rounds to the nearest, from a float to an integer toward zero, and
    between integers it wraps. The compiler adds the `mem_bar` that orders it after a store of the same bytes.

    `at` may be any element, also as `[row, column]`. Unless the compiler can see that it is a multiple of 32 bytes,
    the load is a slower, unaligned one.
    """
    at, dtype = _element(tile, at), dtype or tile.dtype
    route = _route(tile.dtype, dtype)
    if (mask := loop_mask()) is not None:
        check_loop_width(mask, dtype.size)
    width = max(step.size for step in route)
    with implicit():
        starts = _starts(at, width, dtype)
        pieces = [_convert(_load_spread(tile, start, width), route, width) for start in starts]
        while len(pieces) > 1:
            width //= 2
            halves = [view(piece, _UNSIGNED[width]) for piece in pieces]
            pieces = [de_interleave(low, high)[0] for low, high in zip(halves[::2], halves[1::2], strict=True)]
    return Reg(view(pieces[0], dtype).expr)


@vector_macro(aliases={"mask": "preg"})
def store_as(tile: Pointer, value: Reg, at: Integer | Sequence[Integer] = 0, preg: Mask = ACTIVE) -> None:
    """Write the active lanes of `value` to consecutive elements from element `at`, converted to the tile's dtype.

    It converts as `load_as` does. The compiler adds the `mem_bar` that orders it after a load or a store of the same
    bytes.

    `at` may be any element, also as `[row, column]`. Unless the compiler can see that it is a multiple of 32 bytes,
    the store is a slower scatter.
    """
    at, dtype = _element(tile, at), value.dtype
    route = _route(dtype, tile.dtype)
    width = max(step.size for step in route)
    mask = active_mask(dtype.size) if preg is ACTIVE else preg
    if len(route) == 1:
        _store_packed(tile, value, at, mask, width)
        return
    with implicit():
        pieces = _pieces(value, mask, dtype.size, width)
        for start, (piece, active) in zip(_starts(at, width, dtype), pieces, strict=True):
            _store_packed(tile, _convert(view(piece, dtype), route, width), start, active, width)


def _element(tile: Pointer, at: Integer | Sequence[Integer]) -> Integer:
    element = flatten(tile, at, "at")
    if isinstance(at, Sequence) and not tile.has_rows:
        message = "[row, column] needs an ND tile, since a register's elements follow one another in memory"
        help = "give one integer, which counts elements in memory: in a DN tile, `column * tile.shape[0] + row`"
        fail("bad-value", message, help, at="at")
    return element


def _pieces(register: Reg, mask: Any, size: int, width: int) -> Iterator[tuple[Reg, Mask]]:
    """Its lanes of `size` bytes in lanes of `width`, with their masks. Each is made when due, to spare registers."""
    if size == width:
        yield register, mask
        return
    for part in PackPart:
        yield from _pieces(_widened(register, size, part), unpack(mask, part=part), 2 * size, width)


def _widened(register: Reg, size: int, part: PackPart) -> Any:
    """Half of its lanes of `size` bytes, each in the low bits of one twice as wide."""
    return unpack(view(register, _UNSIGNED[size]), part=part, dtype=_UNSIGNED[2 * size])


def _narrowed(register: Reg, mask: Any, width: int) -> tuple[Any, Any, int]:
    """The low half of each lane of `width` bytes, side by side, with their mask and their new width."""
    half = width // 2
    return pack(view(register, _UNSIGNED[width]), dtype=_UNSIGNED[half]), pack(mask), half


def _starts(at: Integer, width: int, dtype: DataType) -> list[Integer]:
    """The first element of each piece of a register of `dtype`."""
    first = scalars.widen(at)
    return [first + piece * (REGISTER_BYTES // width) for piece in range(width // dtype.size)]


def _route(source: DataType, target: DataType) -> list[DataType]:
    """The dtypes that a value goes through, both ends included."""
    if source is target:
        return [source]
    has_float = source.is_float() or target.is_float()
    if source not in _CONVERTED or target not in _CONVERTED or (has_float and U64 in (source, target)):
        message = f"unsupported dtype: {site().name} cannot convert {source.name} to {target.name}"
        fail("unsupported-dtype", message, "vf.load_align and vf.store_align move the bits, and vf.astype converts")
    route = [source]
    while route[-1] is not target:
        route.append(_next_step(route[-1], target))
    return route


def _next_step(source: DataType, target: DataType) -> DataType:
    if source is BOOL:
        return U8
    if target is BOOL:
        return F32 if source.is_float() and source.size == 1 else BOOL
    if source.is_int() and target.is_int():
        needs_sign = source.is_signed_int() and target.size > source.size
        return I32 if needs_sign and source.size < 4 and target.size == 8 else target
    # torch takes a float to a narrow integer by way of INT32, and so wraps where the chip would saturate.
    if source.is_float() and target.is_int():
        whole = I64 if target in (U32, I64) else I32
        return whole if has_conversion(source, whole) else F32
    if has_conversion(source, target):
        return target
    if source in (I8, U8):
        return F16
    return {U16: I32, U32: I64}.get(source, F32)


def _convert(register: Reg, route: list[DataType], width: int) -> Reg:
    for source, target in pairwise(route):
        if target is BOOL:
            is_true = ne(register, 0, full_mask(LANES_OF_SIZE[width]))
            register = full(1, is_true, dtype=_UNSIGNED[width])
        elif source.is_float() or target.is_float():
            rounding = VFRoundMode.CAST_TRUNC if target.is_int() else None
            register = astype(register, full_mask(LANES_OF_SIZE[width]), dtype=target, round_mode=rounding)
        elif source.is_signed_int() and target.size > source.size:
            register = astype(register, full_mask(LANES_OF_SIZE[width]), dtype=signed(target))
        # Any other integer is already there, in the low bits of a lane whose high bits came as 0.
        register = view(register, target)
    return register


def _is_aligned(tile: Pointer, at: Integer) -> bool:
    return scalars.known_factor(at) * tile.dtype.size % BLOCK_BYTES == 0


def _load_spread(tile: Pointer, at: Integer, width: int) -> Reg:
    """Each element in a lane of `width` bytes, whose other bits are 0."""
    dtype = tile.dtype
    is_unaligned = not _is_aligned(tile, at)
    if is_unaligned and width == dtype.size:
        return _load_any(None, tile + at, None, dtype=dtype, ordered=True)
    if is_unaligned or (width == 8 and dtype.size < 4):  # no such load spreads, or spreads that far
        half = width // 2
        return view(_widened(_load_spread(tile, at, half), half, PackPart.LOWER), dtype)
    dist = "NORM" if width == dtype.size else _SPREADING[dtype.size, width]
    place = locate(tile, at, carrier(dtype).size, post_update=False)
    return _load_one(*place, dtype=dtype, dist=dist, post=False, ordered=True)


def _store_packed(tile: Pointer, register: Any, at: Integer, mask: Any, width: int) -> None:
    """The low bits of each lane of `width` bytes."""
    dtype = tile.dtype
    if not _is_aligned(tile, at):
        with implicit():
            _scatter_packed(tile, register, at, mask, width)
        return
    if width == 8 and dtype.size < 4:  # no store packs that far
        register, mask, width = _narrowed(register, mask, width)
    dist = f"NORM_B{min(width, 4) * 8}" if width == dtype.size else _PACKING[dtype.size, width]
    place = locate(tile, at, carrier(dtype).size, post_update=False)
    _store_one(view(register, dtype), *place, mask, dist=dist, post=False, ordered=True)


def _scatter_packed(tile: Pointer, register: Any, at: Integer, mask: Any, width: int) -> None:
    """As `_store_packed`, at any element. The unaligned stores cannot do this, since they take no mask."""
    dtype = tile.dtype
    lane = max(dtype.size, 2)  # bytes are scattered from 16-bit lanes
    count = REGISTER_BYTES // max(width, lane)
    while width > lane:
        register, mask, width = _narrowed(register, mask, width)
    for number, (piece, active) in enumerate(_pieces(register, mask, width, lane)):
        start = scalars.widen(at) + number * count
        skipped = start & (BLOCK_BYTES // dtype.size - 1)
        index = arange(skipped, _UNSIGNED[min(lane, 4)])
        block, size = start - skipped, count * dtype.size
        _scatter_consecutive(tile, start, block, view(piece, dtype), index, active, size=size, ordered=True)
