"""What the statements of one half of a kernel read and write."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from pypto_pro import ir, types
from pypto_pro.analysis.accesses import accesses
from pypto_pro.analysis.aliases import Aliases
from pypto_pro.diagnostics import Span
from pypto_pro.enums import PipeType
from pypto_pro.passes.tiles import Placed, placed_tiles
from pypto_pro.schema import OPS, Op

_RECORDS = (types.StructType, types.ArrayType)


@dataclass(frozen=True)
class TileAccess:
    tiles: frozenset[Placed]
    """One of these, chosen at run time."""
    pipe: PipeType
    reads: bool
    writes: bool
    span: Span


@dataclass(frozen=True)
class RecordAccess:
    """To a struct or array."""

    statement: ir.Assign
    variable: ir.Var
    objects: frozenset[ir.Var]
    field: str | None
    """None stands for all of them."""
    writes: bool

    def overlaps(self, other: RecordAccess) -> bool:
        return bool(self.objects & other.objects) and (self.field == other.field or None in (self.field, other.field))


class Half:
    def __init__(self, function: ir.Function):
        self.function, self.core = function, function.core

    @cached_property
    def tiles(self) -> dict[str, Placed]:
        return {tile.name: tile for tile in placed_tiles(self.function)}

    @cached_property
    def aliases(self) -> Aliases:
        return Aliases(self.function.body)

    def fresh(self, name: str, type: types.Type) -> ir.Var:
        """A temporary's name stays a number. No Python name can contain "@"."""
        unique, count = "", 0
        while not unique or unique in self._names:
            count += 1
            unique = f"{name}0{count}" if name.isdigit() else f"{name}@{count}"
        self._names.add(unique)
        return ir.Var(unique, type)

    def tile_accesses(self, block: ir.Block) -> Iterator[TileAccess]:
        for statement in ir.walk(block):
            for access in sorted(accesses(statement), key=lambda access: not access.role.reads):  # reads happen first
                if isinstance(access.target, ir.Var) and access.pipe and (access.role.reads or access.role.writes):
                    roots = self.aliases.roots(access.target)
                    if tiles := frozenset(self.tiles[root.name] for root in roots if root.name in self.tiles):
                        yield TileAccess(tiles, access.pipe, access.role.reads, access.role.writes, access.span)

    def record_accesses(self, block: ir.Block) -> Iterator[RecordAccess]:
        for statement in ir.walk(block):
            if not isinstance(statement, ir.Assign):
                continue
            value = statement.value
            option = value.options.get("field") if isinstance(value, ir.Call) else None
            field = option.value if isinstance(option, ir.Const) else None
            made = [target for target in statement.targets if target in self.aliases.objects]
            written = [*made, *written_by(statement)]
            for variable in dict.fromkeys([*written, *ir.variables(value)]):
                if isinstance(variable.type, _RECORDS):
                    objects = frozenset(self.aliases.roots(variable))
                    yield RecordAccess(statement, variable, objects, field, variable in written)

    @cached_property
    def _names(self) -> set[str]:
        return {variable.name for variable in ir.written(self.function.body)}


def operations(block: ir.Block) -> Iterator[tuple[ir.Assign, ir.Call, Op]]:
    for statement in ir.walk(block):
        if isinstance(statement, ir.Assign) and isinstance(call := statement.value, ir.Call) and call.op in OPS:
            yield statement, call, OPS[call.op]


def written_by(statement: ir.Assign) -> list[ir.Var]:
    """The operands that its operation declares as written."""
    return [a.target for a in accesses(statement) if a.role.writes and isinstance(a.target, ir.Var)]


def without_stages(block: ir.Block) -> ir.Block:
    return ir.rewrite(block, lambda inner: [statement for statement in inner if not isinstance(statement, ir.Stage)])
