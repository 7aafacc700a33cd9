"""Where loads and stores go: offsets, cursors and address registers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pypto_pro import ir
from pypto_pro.core.diagnostics import did_you_mean
from pypto_pro.core.dtypes import F32, I32, I64, U16, U32, DataType
from pypto_pro.core.enums import DataCopyMode
from pypto_pro.core.machine import ADDRESSED_LOOP_DEPTH
from pypto_pro.core.types import AddressType
from pypto_pro.schema import Effect, Form, Operand, vector_macro, vector_op
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder, fail, site, warn
from pypto_pro.staging.scalars import Integer, Number, Scalar
from pypto_pro.staging.values import AddrReg, Pointer

__all__ = ["create_addr_reg"]

AXIS = "vf._axis"
Offset = Integer | Sequence[Integer] | AddrReg
"""Elements, a row and a column, or an address register."""


def cursor(tile: Pointer, advances: bool = True) -> Pointer:
    """The pointer that all post-updating accesses of this tile expression share. A pass turns it into a variable."""
    return Pointer(ir.Call(ir.Builtin.CURSOR, (tile.expr,), type=tile.type)) if advances else tile


def rescale(count: Integer, size: int, unit: int, at: str) -> Integer:
    """`count` things of `size` bytes, as the number of `unit` bytes that an instruction takes."""
    count = scalars.widen(count)
    if size < unit:
        message = f"{{}} bytes is no whole number of the register's {unit}-byte lanes"
        scalars.require(scalars.is_multiple(count, unit // size), "bad-value", message, count * size, at=at)
    count = count * (size // unit) if size >= unit else count // (unit // size)
    return scalars.convert_exactly(count, I32, at=at)


def flatten(tile: Pointer, offset: Integer | Sequence[Integer], at: str) -> Integer:
    """`[row, column]` as a number of elements."""
    if not isinstance(offset, Sequence):
        return offset
    if len(offset) != 2:
        fail("bad-value", f"an offset must be one integer or [row, column], not a list of {len(offset)}", at=at)
    if tile.columns is None:
        message = "[row, column] needs the length of a row, which is not known for this pointer"
        fail("bad-value", message, "give one integer, `row * length + column`", at=at)
    elements: Integer = scalars.widen(offset[0]) * tile.columns + offset[1]
    return elements


def locate(tile: Pointer, offset: Offset | None, unit: int | None, post_update: bool) -> tuple[Pointer, Any]:
    """The pointer and the offset of an aligned access whose lanes have `unit` bytes; None for a mask."""
    if isinstance(offset, AddrReg):
        refuse("an address register", post_update=post_update)
        return tile, offset
    size = tile.dtype.size
    if isinstance(offset, Sequence):
        offset = flatten(tile, offset, "offset")
    elif unit is None:
        size = 1  # the plain offset of a mask counts bytes
    count = 0 if offset is None else offset
    if unit and size < unit and not post_update:
        tile, count = tile + scalars.widen(count), 0
    return cursor(tile, post_update), rescale(count, size, unit or 1, "offset")


def block_strides(block_stride: Integer | None, repeat_stride: Integer | None, post_update: bool) -> Scalar:
    """The two 16-bit strides of a block access, in one word."""
    if not post_update:
        _warn_of_strides("without post_update=True", repeat_stride=repeat_stride)
    between, after = (
        scalars.convert(scalars.convert_exactly(0 if stride is None else stride, U16, at=name), U32)
        for name, stride in (("block_stride", block_stride), ("repeat_stride", repeat_stride))
    )
    return scalars.convert(between << 16 | (after if post_update else 0), I32)


def is_block_access(data_copy_mode: DataCopyMode | None, **strides: Integer | None) -> bool:
    if data_copy_mode not in (None, DataCopyMode.NORM):
        return True
    _warn_of_strides("without data_copy_mode=pl.DataCopyMode.DATA_BLOCK_COPY", **strides)
    return False


def _warn_of_strides(when: str, **strides: Integer | None) -> None:
    for name, stride in strides.items():
        if isinstance(stride, Scalar) or stride:
            # Without the mode, blocks lie next to each other anyway.
            changes_nothing = name == "block_stride" and isinstance(stride, int) and stride == 1
            help = "add that, or leave the stride out"
            warn("ignored-argument", f"{name} has no effect {when}", help, at=name, is_mild=changes_nothing)


def refuse(beside: str, **arguments: object) -> None:
    """Fail if any of these was given."""
    for name, value in arguments.items():
        if value is not None and value is not False:
            fail("bad-call", f"{site().name} cannot take {name} with {beside}", at=name)


def pointer_to(tile: Operand, dtype: DataType, advances: bool) -> str:
    """A cursor is cast as a reference, so that the instruction can move it."""
    return f"(__ubuf__ {dtype.ctype}*&){tile}" if advances and tile.ctype != dtype.ctype else tile.cast(dtype).text


def access(
    name: str, before: Sequence[object], tile: Operand, dtype: DataType, after: Sequence[object], post: Operand
) -> str:
    """An aligned access. `after` begins with its offset; with an address register `vlds` is `vld`, and so on."""
    if isinstance(getattr(after[0], "type", None), AddressType):
        name = name.removesuffix("s")
    arguments = [*before, pointer_to(tile, dtype, post.value), *after]
    if post.value:
        arguments.append("POST_UPDATE")
    return f"{name}({', '.join(map(str, arguments))})"


@vector_macro()
def create_addr_reg(*strides: Integer | None, dtype: DataType | None = None, **named: Integer | None) -> AddrReg:
    """An offset that the hardware advances: the sum, over up to four loops, of the iteration's number times a stride.

    Give one stride for each of the innermost loops, outermost first, or pairs of a loop's variable and its stride.
    Strides count elements of `dtype`, by default FP32. The register can be used only in the loop that makes it.
    """
    keywords = [f"{word}{n}" for n in range(ADDRESSED_LOOP_DEPTH) for word in ("index", "stride")]
    for name in named.keys() - keywords:
        message = f"vf.create_addr_reg got an unexpected keyword argument '{name}'"
        fail("bad-call", message, did_you_mean(name, [*keywords, "dtype"]))
    given = [value for value in (*strides, *map(named.get, keywords)) if value is not None]
    scope, lanes = builder().scope, dtype or F32
    assert scope
    words = max(lanes.size // 4, 1)
    axes = [_axis(Scalar(n), scalars.widen(stride) * words) for n, stride in _axes(given, scope.counters).items()]
    if len(axes) > ADDRESSED_LOOP_DEPTH:
        message = f"an address register follows at most the {ADDRESSED_LOOP_DEPTH} innermost loops, not {len(axes)}"
        fail("bad-call", message, "add the outer loop's offset to the tile instead")
    return _address(axes, bits=lanes.size * 8 // words)


def _axes(given: list[Integer], counters: list[ir.Var]) -> dict[ir.Var, Integer]:
    """The instruction names no loops: its strides belong to the innermost ones."""
    variables: dict[object, ir.Var] = {scalars.convert(Scalar(counter), I64): counter for counter in counters}
    if given and len(given) % 2 == 0 and all(index in variables for index in given[::2]):
        strides: dict[ir.Var, Integer] = {}
        for index, stride in zip(given[::2], given[1::2], strict=True):
            strides[variables[index]] = strides.get(variables[index], 0) + stride
        return {counter: strides.get(counter, 0) for counter in counters[min(map(counters.index, strides)) :]}
    if not 0 < len(given) <= len(counters):
        message = f"vf.create_addr_reg needs one stride for each loop, but it has {len(given)} inside {len(counters)}"
        fail("bad-call", message, "call it inside its loops; a loop whose variable it is given must count from 0 by 1")
    return dict(zip(counters[-len(given) :], given, strict=True))


@vector_op(Form("vag_b{bits}({axes:*})"))
def _address(axes: Sequence[Scalar], /, *, bits: int) -> AddrReg: ...


@vector_op(Form("PYPTO_AXIS({counter}, {stride})", counter=U16, stride=U32, dst=U32), effect=Effect.PURE)
def _axis(counter: Number, stride: Number, /) -> Scalar: ...
