"""What the operations that a vector core does on whole tiles have in common."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from pypto_pro.core.diagnostics import listing
from pypto_pro.core.dtypes import (
    E4M3,
    E5M2,
    FLOATS,
    FLOATS_AND_BF16,
    HF8,
    INT16S,
    INT32S,
    INT64S,
    INTS,
    NATIVE_INTS,
    DTypes,
)
from pypto_pro.core.enums import MemorySpace, PipeType, TensorLayout
from pypto_pro.schema import Code, Form, Operand, kernel_op
from pypto_pro.schema.declare import Declared
from pypto_pro.schema.op import Rule, apply
from pypto_pro.staging.builder import fail, site
from pypto_pro.staging.scalars import Scalar
from pypto_pro.staging.values import Tile, describe

NUMBERS: DTypes = (*INTS, *FLOATS_AND_BF16)
NATIVE_NUMBERS: DTypes = (*NATIVE_INTS, *FLOATS_AND_BF16)
MOVABLE: DTypes = (*NATIVE_NUMBERS, E4M3, E5M2, HF8)
DIVISIBLE: DTypes = (*INT16S, *INT32S, *INT64S, *FLOATS)

ND, DN = TensorLayout.ND, TensorLayout.DN


def tile_op(*forms: Form, check: Rule | None = None, **facts: Any) -> Callable[[Declared], Declared]:
    """An operation on pipe V.

    Unless it has a check of its own, its tiles must be ND tiles in Vec that cover the destination. A scratch tile
    may have any shape and layout, but must be in Vec too.
    """

    def check_all() -> None:
        if site().values.get("tmp") is not None:
            operand("tmp", list(TensorLayout))
        apply(check or check_elementwise, site().values)

    return kernel_op(*forms, check=check_all, **{"pipe": PipeType.V, **facts})


def tile_or_scalar(call: str, dtypes: DTypes, **columns: Any) -> tuple[Form, Form]:
    """PTO names the call with a scalar `rhs` by adding an S."""
    operands = "({out}, {lhs}, {rhs})"
    return Form(call + operands, dtypes, **columns), Form(f"{call}S{operands}", dtypes, rhs=Scalar, **columns)


def operand(name: str, layouts: Sequence[TensorLayout] = (ND,), help: str = "") -> Tile:
    """The tile that the current call has as `name`, which must be in Vec and have one of `layouts`."""
    call = site()
    tile = call.values[name]
    if not isinstance(tile, Tile):
        fail("wrong-type", f"{name} must be a tile, but {call.name} got {describe(tile)}", help, at=name)
    if tile.space is not MemorySpace.Vec:
        message = f"{call.name} works on Vec tiles, but {name} is {describe(tile)}"
        fail("wrong-place", message, "bring the data into a Vec tile with pl.load or pl.move", at=name)
    if tile.layout not in layouts:
        wanted = listing(layout.name for layout in layouts)
        message = f"{call.name} needs layout {wanted} for {name}, but the tile is {tile.layout.name}"
        if not help and tile.layout is DN and tile.shape[1] == 1:
            help = f"pl.reinterpret(tile, shape=[1, {tile.shape[0]}], layout=pl.ND) gives the same values as one row"
        fail("bad-layout", message, help, at=name)
    return tile


def check_covers(name: str, needed: Sequence[int], help: str = "") -> None:
    """The operand must have room for `needed` rows and columns. An extent of -1 is known only at run time."""
    tile = site().values[name]
    assert isinstance(tile, Tile)
    for axis, extent, room in zip(("rows", "columns"), needed, tile.shape, strict=True):
        if extent > room:
            fail(
                "bad-shape", f"{site().name} needs {extent} {axis} in {name}, but it is {describe(tile)}", help, at=name
            )


def check_plain() -> list[str]:
    """Every tile but a scratch one must be an ND tile in Vec. Returns their names."""
    names = [name for name, value in site().values.items() if isinstance(value, Tile) and name != "tmp"]
    for name in names:
        operand(name)
    return names


def check_one_row(name: str) -> None:
    if (tile := operand(name)).shape[0] != 1:
        fail("bad-shape", f"{site().name} needs {name} to have one row, but it is {describe(tile)}", at=name)


def check_same_type(first: str, *others: str) -> None:
    """PTO declares some calls with one C++ type for several tiles."""
    tiles: dict[str, Any] = site().values
    for name in others:
        wanted, given = vars(tiles[first].type), vars(tiles[name].type)
        if differing := [field for field in wanted if wanted[field] != given[field]]:
            message = f"{site().name} needs {first} and {name} to have one TileType, but their {differing[0]} differs"
            fail("bad-shape", message, "declare both with the same pl.TileType", at=name)


def check_elementwise() -> None:
    names = check_plain()
    check_within(names)
    if all(has_full_rows(operand(name)) for name in names):
        for name in names[1:]:
            check_same_width(name)


def has_full_rows(tile: Tile) -> bool:
    """Whether its type fixes the valid columns at all of them."""
    return tile.type.valid_shape[1] == tile.shape[1]


def check_same_width(name: str) -> None:
    """For a call in which PTO takes the rows of `out` to follow one another, and those of the operand too."""
    out, tile = operand("out"), operand(name)
    has_one_row = 1 in (out.shape[0], out.type.valid_shape[0])
    if tile.shape[1] != out.shape[1] and not has_one_row:
        message = f"{site().name} would read {name} as rows of {out.shape[1]}, but it has {tile.shape[1]} columns"
        help = "give both tiles one width, or declare out with valid_shape=[-1, -1]"
        fail("bad-shape", message, help, at=name)


def check_within(names: Sequence[str]) -> None:
    """The first tile's valid shape must fit in the others."""
    out = operand(names[0])
    for name in names[1:]:
        check_covers(name, out.type.valid_shape, "only the pl.expand_* operations broadcast")


def type_names(code: Code, *tiles: Operand) -> str:
    """For the calls whose template arguments cannot be deduced."""
    return ", ".join(code.type(tile.type) for tile in tiles if tile.type)
