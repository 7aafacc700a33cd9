"""Sorting and counting. Sorts are descending, and work on records of 8 bytes: a value padded to 4, then its index."""

from __future__ import annotations

from pypto_pro.core.dtypes import FLOATS, U8, U16, U32
from pypto_pro.ops.tile.vector_pipe import (
    DN,
    ND,
    check_covers,
    check_one_row,
    check_plain,
    operand,
    tile_op,
    type_names,
)
from pypto_pro.schema import Code, Form, Operand, Out, Scratch
from pypto_pro.staging.builder import fail, site
from pypto_pro.staging.values import Tile, describe

__all__ = ["histogram", "mrgsort", "mrgsort2", "sort32"]

_RUN, _RECORD, _BINS = 32, 8, 256


def _check_sort(src: Tile, tmp: Tile | None) -> None:
    check_plain()
    columns = src.type.valid_shape[1]
    if tmp is not None:
        operand("tmp")
    elif src.shape[1] < _RUN or (columns != -1 and columns % _RUN):
        fail("bad-call", "pl.sort32 needs tmp when a row is not whole runs of 32", "add a scratch tile", at="src")
    check_covers("dst", (1, columns * _RECORD // src.dtype.size), "each element becomes a record of 8 bytes")


@tile_op(
    Form("TSORT32({dst}, {src}, {idx})", FLOATS, idx=U32),
    Form("TSORT32({dst}, {src}, {idx}, {tmp})", FLOATS, idx=U32),
    check=_check_sort,
)
def sort32(dst: Out[Tile], src: Tile, idx: Tile, tmp: Scratch[Tile] | None = None) -> None:
    """Sort each run of 32 elements, largest first and the earlier on a tie, into records of value and `idx`.

    A record has 8 bytes, so `dst` has twice the columns for FP32 and four times for FP16. One valid row of `idx` may
    serve all rows. A last short run needs `tmp`, of one row rounded up to 32 columns, and still writes 32 records.
    """


def _check_rows() -> None:
    for name, value in site().values.items():
        if isinstance(value, Tile):
            check_one_row(name)


def _check_runs(dst: Tile, src: Tile, block_len: int) -> None:
    _check_rows()
    if block_len < 1 or block_len % 64:
        fail("bad-value", f"block_len must be a positive multiple of 64, got {block_len}", at="block_len")
    columns = src.type.valid_shape[1]
    if src.shape[1] < 4 * block_len or (columns != -1 and columns % (4 * block_len)):
        message = f"the valid columns of src must be a multiple of four runs, {4 * block_len}"
        fail("bad-shape", message, "block_len counts elements of the tile, not records", at="src")
    if dst == src:
        fail("bad-call", "pl.mrgsort cannot work in place", "use another tile as dst", at="dst")


@tile_op(Form("TMRGSORT({dst}, {src}, {block_len})", FLOATS), check=_check_runs)
def mrgsort(dst: Out[Tile], src: Tile, *, block_len: int) -> None:
    """Merge each four sorted runs of records in the one row of `src`. A run has `block_len` elements of the tile."""


def _write_merge(
    code: Code,
    src0: Operand,
    src1: Operand,
    dst: Operand,
    tmp: Operand,
    src2: Operand,
    src3: Operand,
    exhausted: Operand,
) -> None:
    lists = [tile for tile in (src0, src1, src2, src3) if tile.type]
    counts = code.name("merged")
    arguments = f"{type_names(code, dst, tmp, *lists)}, {str(exhausted.value).lower()}"
    code(f"MrgSortExecutedNumList {counts}")
    code(f"TMRGSORT_IMPL<{arguments}>({dst}, {counts}, {tmp}, {', '.join(map(str, lists))})")


@tile_op(Form(_write_merge, FLOATS), check=_check_rows)
def mrgsort2(
    src0: Tile,
    src1: Tile,
    dst: Out[Tile],
    tmp: Scratch[Tile],
    src2: Tile | None = None,
    src3: Tile | None = None,
    *,
    exhausted: bool = False,
) -> None:
    """Merge two to four sorted rows of records, and keep as many as the valid columns of `dst` hold.

    `tmp` needs room for all of them. With `exhausted`, merging stops when one list ends.
    """


def _check_histogram(src: Tile, idx: Tile, is_msb: bool) -> None:
    operand("src"), operand("idx", (ND, DN))
    if (dst := operand("dst")).shape[1] < _BINS:
        fail("bad-shape", f"dst must have {_BINS} columns, but it is {describe(dst)}", at="dst")
    layout, shape = (DN, (idx.shape[0], 1)) if src.dtype is U16 else (ND, (3, src.shape[1]))
    if (idx.layout, idx.shape) != (layout, shape) and not (is_msb and src.dtype is U32):
        message = f"for {src.dtype.name}, idx must be {list(shape)} in layout {layout.name}, but it is {describe(idx)}"
        fail("bad-shape", message, at="idx")


@tile_op(
    *[
        Form(f"THISTOGRAM<HistByte::BYTE_{byte}>({{dst}}, {{src}}, {{idx}})", dtypes, dst=U32, idx=U8, is_msb=is_msb)
        for byte, dtypes, is_msb in ((0, (U16, U32), False), (1, (U16,), True), (3, (U32,), True))
    ],
    check=_check_histogram,
)
def histogram(dst: Out[Tile], src: Tile, idx: Tile, *, is_msb: bool) -> None:
    """For each row, 256 cumulative counts: how many elements have a top byte (`is_msb`) of at most 0, 1, ... 255.

    Otherwise it is the low byte that counts, among the elements whose higher bytes match `idx`: `idx[r, 0]` for
    UINT16, and for UINT32 the first column of its three rows, from the top byte down. Rows of counts are packed.
    """
