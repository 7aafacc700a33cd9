"""Gives a value to the part of a tile that a clipped load leaves out, for `fill=`."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from pypto_pro import ir
from pypto_pro.core.dtypes import U16
from pypto_pro.core.enums import MemorySpace, TensorLayout, TilePad
from pypto_pro.core.machine import Core, per_block
from pypto_pro.ops import sync, vf
from pypto_pro.ops.tile import views
from pypto_pro.ops.tile.elementwise import expands
from pypto_pro.ops.tile.fences import fence
from pypto_pro.schema.invoke import runs_here
from pypto_pro.staging import flow, scalars
from pypto_pro.staging.builder import Scope, builder, fail, site
from pypto_pro.staging.scalars import Integer, Number, Scalar
from pypto_pro.staging.values import Tile, tile_pointer


@contextmanager
def rest_filled(tile: Tile, full: tuple[int, int], cut: tuple[Integer, Integer], value: Number) -> Iterator[None]:
    """The block loads the top-left `cut`. Afterwards the rest of `full` holds `value`."""
    value = scalars.convert_exactly(value, tile.dtype, at="fill")
    is_cut = scalars.logical("any", _is_less(cut[0], full[0]), _is_less(cut[1], full[1]))
    if tile.space is MemorySpace.Mat:
        _check_zero(tile, value)
        with flow.when(is_cut):
            expands(tile, value)
            sync.bar_mte2()
        yield
        return
    yield
    # A load writes whole 32-byte blocks, so it would spoil a value that was put there before.
    if is_cut is not False and runs_here(site().name, Core.VECTOR):
        with flow.when(is_cut):
            fence(tile)
            _fill_in_ub(tile, full, cut, value)
            fence(tile)


def _check_zero(tile: Tile, value: Scalar) -> None:
    """A load pads each row of a fractal itself, and nothing can change single elements of L1."""
    is_boxed = tile.layout in (TensorLayout.NZ, TensorLayout.ZN)
    if scalars.known(value) != 0 or not is_boxed or tile.type.pad in (TilePad.max, TilePad.min):
        help = "write fill=0, or fill a Vec tile and pl.move it"
        fail("unsupported-option", "in Mat, only an NZ or ZN tile can be filled, and only with 0", help, at="fill")


def _fill_in_ub(tile: Tile, full: tuple[int, int], cut: tuple[Integer, Integer], value: Scalar) -> None:
    if tile.layout is TensorLayout.DN:  # its columns lie in memory as rows do
        tile = views.alias(tile, replace(tile.type, shape=(tile.shape[1], tile.shape[0]), layout=TensorLayout.ND))
        full, cut = (full[1], full[0]), (cut[1], cut[0])
    elif tile.layout is not TensorLayout.ND:
        fail("bad-layout", f"a Vec tile in layout {tile.layout.name} cannot be filled", "use an ND tile", at="fill")
    (height, width), (rows, columns) = full, cut
    block = per_block(tile.dtype)
    in_last_block = scalars.saved(columns % block, "in_last_block")
    aligned = scalars.saved((columns + (block - 1)) // block * block, "aligned_columns")
    has_rows = _is_less(0, rows)
    if (is_short := _is_less(rows, height)) is not False:
        with flow.when(is_short):
            expands(_region(tile, rows, 0, [height - rows, width]), value)
    if (is_narrow := scalars.logical("all", has_rows, _is_less(aligned, width))) is not False:
        with flow.when(is_narrow):
            expands(_region(tile, 0, aligned, [rows, width - aligned]), value)
    if (is_ragged := scalars.logical("all", has_rows, _is_less(0, in_last_block))) is not False:
        with flow.when(is_ragged):
            start = columns - in_last_block
            stop = scalars.saved(scalars.binary("min", width - start, block), "last_block_width")
            _fill_lanes(_region(tile, 0, start, [rows, stop]), rows, in_last_block, stop, value)


def _region(tile: Tile, row: Integer, column: Integer, shape: list[Integer]) -> Tile:
    view = views.alias(tile, tile.type, (row * tile.shape[1] + column) * tile.dtype.size)
    views.set_validshape(view, shape)
    return view


def _fill_lanes(tile: Tile, rows: Integer, start: Integer, stop: Integer, value: Scalar) -> None:
    """Columns `start` to `stop` of each row. Only a masked store can begin inside a block."""
    current = builder()
    assert isinstance(tile.expr, ir.Var)
    value = scalars.saved(value, "fill")
    trips = scalars.saved(scalars.convert(rows, U16), "fill_trips")
    scope = current.scope = Scope(current.span)
    try:
        with current.into([]) as body:
            wanted = vf.update_mask(stop, dtype=tile.dtype)
            lanes = vf.not_(vf.update_mask(start, dtype=tile.dtype), wanted)
            register = vf.full(value, dtype=tile.dtype)
            row = current.variable("fill_row", U16)
            with current.into([]) as each_row:
                vf.store_align(tile_pointer(tile) + scalars.widen(Scalar(row)) * tile.shape[1], register, lanes)
            first, end, step = map(scalars.as_expr, (0, trips, 1))
            body.append(ir.For(row, first, end, step, 1, each_row, current.span))
    finally:
        current.scope = None
    current.block += [*scope.prelude, ir.VectorScope((tile.expr,), body, current.span)]


def _is_less(a: Integer, b: Integer) -> bool | Scalar:
    return scalars.truth(scalars.binary("lt", a, b))
