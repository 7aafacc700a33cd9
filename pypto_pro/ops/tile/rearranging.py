"""Operations that move a tile's elements about, or fill the part of it that is not valid."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NoReturn

from pypto_pro.core.dtypes import BF16, E4M3, E5M2, F16, F32, HF8, I16, INT8S, INT16S, INT32S, INT64S, U16, U32, DTypes
from pypto_pro.core.enums import FillPadMode, MemorySpace, TensorLayout, TilePad
from pypto_pro.core.machine import BLOCK_BYTES, MEMORIES
from pypto_pro.ops.tile.elementwise import filling_pipe
from pypto_pro.ops.tile.vector_pipe import (
    DN,
    MOVABLE,
    ND,
    check_covers,
    check_plain,
    check_same_type,
    check_within,
    operand,
    tile_op,
    type_names,
)
from pypto_pro.ops.tile.views import alias
from pypto_pro.schema import Code, Form, Handle, Operand, Out, OutHandle, Scratch, kernel_op, macro
from pypto_pro.staging.builder import fail, site
from pypto_pro.staging.scalars import Integer, known, require_32_bits
from pypto_pro.staging.values import Tile, describe

__all__ = [
    "fillpad",
    "fillpad_expand",
    "fillpad_inplace",
    "gather",
    "gatherb",
    "gathermask",
    "reshape",
    "scatter",
    "transpose",
]

_16_BIT: DTypes = (*INT16S, F16, BF16)
_WIDER: DTypes = (*INT32S, F32, *INT64S)
_PATTERNS = dict(enumerate(("P0101", "P1010", "P0001", "P0010", "P0100", "P1000", "P1111"), 1))
_EQUAL, _GREATER = 0, 4


def _check_transpose(out: Tile, src: Tile) -> None:
    check_plain()
    if out == src:
        fail("bad-call", "pl.transpose cannot work in place", "use another tile as out", at="out")
    check_covers("out", src.type.valid_shape[::-1], "out has the shape of src, reversed")
    indexed = out if src.shape[0] < src.shape[1] else src
    if src.dtype.size < 4 and indexed.shape[0] * indexed.shape[1] > 1 << 16:
        fail("bad-shape", f"pl.transpose can index at most 65536 elements of {src.dtype.name}", at="src")


# The last argument is a scratch tile that this chip does not touch.
@tile_op(Form("TTRANS({out}, {src}, {src})", MOVABLE), check=_check_transpose)
def transpose(out: Out[Tile], src: Tile) -> None:
    """`out[c, r] = src[r, c]`, over the valid shape of `src`. The two tiles must not overlap."""


def _has_gaps(tile: Tile) -> bool:
    """Whether it is known to be a slice that leaves out some of its parent's columns."""
    columns = tile.extents[1]
    return columns is not None and columns < tile.shape[1]


def _refuse_slice(reason: str) -> NoReturn:
    message = f"{site().name} {reason}, so it would write outside this slice"
    help = "use a tile of its own as out, or pl.reinterpret a slice of whole rows with its own shape"
    fail("bad-shape", message, help, at="out")


def _check_padding(out: Tile, src: Tile, mode: FillPadMode) -> None:
    if out.space is MemorySpace.Mat:
        check_same_type("out", "src")
        if (
            mode is not FillPadMode.NORMAL
            or out.layout is not TensorLayout.NZ
            or out.type.pad in (TilePad.min, TilePad.max)
        ):
            fail("unsupported-option", "a Mat tile can be padded only in layout NZ, with zeros and mode=NORMAL")
        return
    check_plain()
    if _has_gaps(out):
        _refuse_slice("fills rows as long as the parent's")
    if out.type.pad is TilePad.null:
        help = "declare its type with pad=pl.TilePad.zero, min or max"
        fail("bad-value", f"{site().name} fills with the pad of out, which has none", help, at="out")
    if mode is FillPadMode.EXPAND:
        check_covers("out", src.shape)
        if out == src:
            fail("bad-call", "mode=EXPAND cannot work in place", at="out")
    elif out.shape != src.shape:
        message = f"{site().name} needs tiles of one shape, but they are {list(out.shape)} and {list(src.shape)}"
        fail("bad-shape", message, "mode=pl.FillPadMode.EXPAND allows a larger out", at="out")


@tile_op(
    Form("TFILLPAD({out}, {src})", MOVABLE, mode=FillPadMode.NORMAL),
    Form("TFILLPAD_EXPAND({out}, {src})", MOVABLE, mode=FillPadMode.EXPAND),
    Form("TFILLPAD_INPLACE({out}, {src})", MOVABLE, mode=FillPadMode.INPLACE),
    check=_check_padding,
    pipe=filling_pipe,
    core=lambda out: MEMORIES[out.space].core,
)
def fillpad(out: Out[Tile], src: Tile, *, mode: FillPadMode = FillPadMode.NORMAL) -> None:
    """Copy the valid shape of `src`, and fill the rest of the valid rows of `out` with the `pad` of its type.

    With `EXPAND`, `out` may be larger. With `INPLACE` the two share an address, and nothing is copied. Nor is anything
    copied for an NZ tile in Mat, where the rows and the boxes of `out` that are not valid become 0.
    """


@macro()
def fillpad_expand(out: Tile, src: Tile) -> None:
    """An older name for `fillpad` with `mode=EXPAND`."""
    fillpad(out, src, mode=FillPadMode.EXPAND)


@macro()
def fillpad_inplace(out: Tile, src: Tile) -> None:
    """An older name for `fillpad` with `mode=INPLACE`."""
    fillpad(out, src, mode=FillPadMode.INPLACE)


@macro(aliases={"indices_or_k_value": "idx"})
def gather(
    out: Tile,
    src: Tile,
    idx: Tile,
    tmp_or_cdst: Tile | None = None,
    tmp: Tile | None = None,
    *,
    cmp_mode: int = 0,
    offset: Integer = 0,
) -> None:
    """`out[r, c]` is element `idx[r, c] + offset` of `src`, counted row by row over its declared shape.

    8-bit elements take 16-bit indices, 16-bit elements either 16 or 32, and wider ones 32. `offset` must be a constant
    multiple of 32 bytes. A fourth operand is a scratch tile.

    With five operands, `gather(out, src, keys, sizes, tmp)` packs into row `r` of `out` the positions at which row `r`
    of `src` equals (`cmp_mode=0`) or exceeds (4) element `r` of `keys`, and gives their size in bytes in element `r`
    of `sizes`. Positions start at `offset` and count on through the rows, each rounded up to 64 elements. Integers
    are compared without their sign, FP32 after rounding it to one, and FP16 by value.
    """
    if tmp_or_cdst is not None and tmp is not None:
        require_32_bits("offset", offset, at="offset")
        return _find(out, src, idx, tmp_or_cdst, tmp, offset, cmp_mode=cmp_mode)
    if cmp_mode:
        fail(
            "bad-call",
            "cmp_mode needs five operands",
            "write pl.gather(out, src, keys, sizes, tmp, ...)",
            at="cmp_mode",
        )
    start = known(offset)
    if not isinstance(start, int) or start < 0 or start * src.dtype.size % BLOCK_BYTES:
        unit = BLOCK_BYTES // src.dtype.size
        message = f"offset must be a constant multiple of {unit} elements here, and not negative"
        fail("bad-value", message, "add it to the indices with pl.add", at="offset")
    if start >= src.shape[0] * src.shape[1]:
        fail("out-of-range", f"offset {start} is past the end of {describe(src)}", at="offset")
    scratch = next(tile for tile in (tmp_or_cdst, tmp, idx) if tile is not None)
    _gather(out, alias(src, src.type, start * src.dtype.size) if start else src, idx, scratch)


def _indexed(code: str, narrow: DTypes, wide: DTypes, **columns: object) -> list[Form]:
    """`narrow` elements take 16-bit indices, and `wide` ones 32-bit indices."""
    tables = ((narrow, INT16S), (wide, INT32S))
    return [Form(code, dtypes, idx=index, **columns) for dtypes, indices in tables for index in indices]


def _check_indices(first: str, second: str) -> None:
    check_plain()
    check_within([first, second])


@tile_op(
    *_indexed(
        "TGATHER({out}, {src}, {idx}, {tmp})", (*INT8S, E4M3, E5M2, HF8, *_16_BIT), (*_16_BIT, *_WIDER), tmp=object
    ),
    check=lambda: _check_indices("out", "idx"),
)
def _gather(out: Out[Tile], src: Tile, idx: Tile, tmp: Scratch[Tile]) -> None: ...


def _write_find(
    code: Code,
    out: Operand,
    src: Operand,
    keys: Operand,
    sizes: Operand,
    tmp: Operand,
    offset: Operand,
    cmp_mode: Operand,
) -> None:
    arguments = f"{type_names(code, out, src, keys, sizes, tmp)}, CmpMode::{'GT' if cmp_mode.value else 'EQ'}"
    code(f"TGATHER<{arguments}>({out}, {src}, {keys}, {sizes}, {tmp}, {offset:int32})")


def _check_find(src: Tile, sizes: Tile, cmp_mode: int) -> None:
    operand("out"), operand("src"), operand("keys", (ND, DN)), operand("sizes", (ND, DN))
    if sizes.dtype not in INT32S:
        fail(
            "unsupported-dtype", f"unsupported dtype: the sizes are 32-bit integers, not {sizes.dtype.name}", at="sizes"
        )
    if src.dtype is U16 and cmp_mode == _GREATER:
        help = "give it as INT16, which is compared without its sign"
        fail("unsupported-dtype", "unsupported dtype: PTO cannot compare UINT16 with cmp_mode=4", help, at="src")


@tile_op(
    *[
        Form(_write_find, (I16, U16, *INT32S, F16, F32), out=position, keys=key, sizes=object, tmp=object)
        for position in INT32S
        for key in (U16, U32)
    ],
    cmp_mode=(_EQUAL, _GREATER),
    check=_check_find,
)
def _find(
    out: Out[Tile], src: Tile, keys: Tile, sizes: Out[Tile], tmp: Scratch[Tile], offset: Integer, *, cmp_mode: int
) -> None: ...


@tile_op(Form("TGATHERB({out}, {src}, {offsets})", MOVABLE, offsets=U32), check=check_plain)
def gatherb(out: Out[Tile], src: Tile, offsets: Tile) -> None:
    """Each 32 bytes of a row of `out` come from `src` at the byte `offsets[r, n]`, which is a multiple of 32."""


def _write_pattern(code: Code, out: Operand, src: Operand, pattern_mode: Operand) -> None:
    code(f"TGATHER<{type_names(code, out, src)}, MaskPattern::{_PATTERNS[pattern_mode.value]}>({out}, {src})")


def _check_pattern(out: Tile, src: Tile) -> None:
    check_plain()
    if out.dtype.bits != src.dtype.bits:
        fail("unsupported-dtype", f"dtype mismatch: {describe(out)} cannot hold elements of {src.dtype.name}", at="out")
    if _has_gaps(out) and out.extents[0] != 1 and src.extents[0] != 1:
        _refuse_slice("packs its rows one after another")


@tile_op(Form(_write_pattern, (*MOVABLE, *INT64S), out=object), pattern_mode=tuple(_PATTERNS), check=_check_pattern)
def gathermask(out: Out[Tile], src: Tile, *, pattern_mode: int) -> None:
    """Keep the even (1) or odd (2) columns of `src`, every fourth from column 0, 1, 2 or 3 (3 to 6), or all (7).

    The rows that result are packed one after another, whatever the shape of `out`, whose dtype may be any of the same
    size. Those of 64-bit elements start a half, a quarter or the whole of a row of `out` apart.
    """


def _check_scatter(out: Tile) -> None:
    _check_indices("idx", "src")
    if out.extents != out.shape:
        _refuse_slice("zeroes as many elements as the parent has")


@tile_op(*_indexed("TSCATTER({out}, {src}, {idx})", (*INT8S, *_16_BIT), _WIDER), check=_check_scatter)
def scatter(out: Out[Tile], src: Tile, idx: Tile) -> None:
    """Zero all of `out`, then put `src[r, c]` at its element `idx[r, c]`, over the valid shape of `idx`.

    Elements are counted row by row over the declared shape. Which of two that collide is kept is unspecified.
    """


@macro()
def reshape(out: Tile, src: Tile, shape: Sequence[int] | None = None) -> None:
    """Make `out` name the bytes of `src` from here on. It keeps its own mutex ids, so prefer `reinterpret`."""
    if shape is not None and tuple(shape) != out.shape:
        fail("bad-shape", f"shape must be that of out, {list(out.shape)}", at="shape")
    boxed = [tile.layout not in (ND, DN) for tile in (out, src)]
    if (out.space, out.type.size, boxed[0]) != (src.space, src.type.size, boxed[1]):
        message = f"{describe(out)} in {out.layout.name} cannot take the place of {describe(src)} in {src.layout.name}"
        fail("bad-shape", message, "both need the same memory and size, and boxes or none", at="out")
    if src.extents != src.shape:
        fail("bad-shape", "pl.reshape needs all of a tile, not a slice", "pl.reinterpret takes slices", at="src")
    _rebind(out, src)


@kernel_op(Form("TRESHAPE({out}, {src})"), core=lambda out: MEMORIES[out.space].core)
def _rebind(out: OutHandle[Tile], src: Handle[Tile]) -> None: ...
