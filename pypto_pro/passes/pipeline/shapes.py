"""Which parts of a pipelined loop set the valid shape of each tile, and which depend on it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from pypto_pro import ir
from pypto_pro.analysis.accesses import Access, accesses_in
from pypto_pro.core.diagnostics import Span
from pypto_pro.core.dtypes import I64
from pypto_pro.core.enums import PipeType
from pypto_pro.core.types import TileType
from pypto_pro.ops.tile.views import NARROW, VALID_EXTENT
from pypto_pro.passes.pipeline.core_function import CoreFunction, call, number, target_of_type
from pypto_pro.passes.pipeline.loops import Part
from pypto_pro.schema import Effect, Role, op_in

Extents = list[ir.Var | None]
"""The valid rows and columns of a tile; None for one that its type fixes."""


class Shapes:
    """Tiles here are objects: a view has a valid shape of its own."""

    def __init__(self, function: CoreFunction, parts: Sequence[Part]):
        self._function = function
        self._setters: dict[ir.Var, set[int]] = defaultdict(set)
        self._users: dict[ir.Var, set[int]] = defaultdict(set)
        """With `_setters`, the delays of those parts."""
        self._rebound: set[ir.Var] = set()
        for part in parts:
            for access, variable in shape_accesses(part.body):
                tiles = function.aliases.objects_of(variable)
                is_set = access.role is Role.OUT_HANDLE
                for tile in tiles:
                    (self._setters if is_set else self._users)[tile].add(part.delay)
                if is_set and not _calls(access.statement, NARROW):
                    self._rebound.update(tiles)

    def contested(self) -> list[ir.Var]:
        """The tiles whose shape one part sets, and another with a different delay sets or uses."""
        return [tile for tile, delays in self._setters.items() if len(delays | self._users.get(tile, set())) > 1]

    def inherited(self, delay: int) -> Iterator[tuple[ir.Var, int]]:
        """The tiles that the stage with this delay uses, and whose shape one earlier part sets; with its delay."""
        for tile, delays in self._setters.items():
            has_one_earlier_setter = len(delays) == 1 and min(delays) < delay
            if has_one_earlier_setter and delay in self._users.get(tile, ()) and tile not in self._rebound:
                yield tile, min(delays)

    def save(self, tile: ir.Var, span: Span) -> tuple[Extents, ir.Block]:
        """New variables, and the statements that put the tile's present valid shape in them."""
        assert isinstance(tile.type, TileType)
        extents: Extents = []
        statements: ir.Block = []
        for axis, name in enumerate(("rows", "columns")):
            if tile.type.valid_shape[axis] != -1:
                extents.append(None)
                continue
            extent = self._function.new.named(f"{tile.name}_{name}", I64)
            value = ir.Call(VALID_EXTENT, (tile,), {"axis": number(axis)}, I64, span)
            statements.append(ir.Assign((extent,), value, span))
            extents.append(extent)
        return extents, statements


def set_shape(tile: ir.Var, extents: Extents, span: Span) -> ir.Statement:
    return call(NARROW, tile, *(extent or ir.Const(None) for extent in extents), span=span)


def shape_accesses(block: ir.Block) -> Iterator[tuple[Access, ir.Var]]:
    """Those that set a tile's valid shape or address, or whose effect depends on them; each with its tile."""
    for access in accesses_in(block):
        tile = target_of_type(access, TileType)
        op = op_in(access.statement) if isinstance(access.statement, ir.Assign) else None
        # Vector functions, views and single elements take only the address.
        if tile and op and op.effect is not Effect.CREATES and access.pipe is not PipeType.S:
            yield access, tile


def _calls(statement: ir.Statement, name: str) -> bool:
    op = op_in(statement) if isinstance(statement, ir.Assign) else None
    return op is not None and op.name == name
