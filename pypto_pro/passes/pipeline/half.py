"""What the statements of one half of a kernel read and write."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from pypto_pro import ir, types
from pypto_pro.diagnostics import Span
from pypto_pro.enums import PipeType
from pypto_pro.passes.tiles import Placed, placed_tiles
from pypto_pro.schema import OPS, Effect, Op

_REFERENCES = (*types.OBJECT_TYPES, types.PointerType)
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
    def objects(self) -> set[ir.Var]:
        """The structs, arrays and views themselves, as against references to them."""
        return {s.targets[0] for s, _, op in operations(self.function.body) if op.effect is Effect.CREATES}

    def behind(self, variable: ir.Var) -> set[ir.Var]:
        """A reference, and all those that it may have been made from."""
        return ir.reachable([variable], self._sources)

    def fresh(self, name: str, type: types.Type) -> ir.Var:
        """A temporary's name stays a number. No Python name can contain "@"."""
        unique, count = "", 0
        while not unique or unique in self._names:
            count += 1
            unique = f"{name}0{count}" if name.isdigit() else f"{name}@{count}"
        self._names.add(unique)
        return ir.Var(unique, type)

    def tile_accesses(self, block: ir.Block) -> Iterator[TileAccess]:
        scopes = [statement for statement in ir.walk(block) if isinstance(statement, ir.VectorScope | ir.Launch)]
        in_scope = {id(statement) for scope in scopes for statement in ir.walk(scope.body)}
        for statement, call, op in operations(block):
            is_inside = id(statement) in in_scope
            reads, writes = _register_roles(op, call) if is_inside else (op.reads, op.writes)
            arguments = op.arguments(call).items() if reads or writes else ()
            for name, argument in sorted(arguments, key=lambda item: item[0] not in reads):  # reads happen first
                for variable in ir.variables(argument) if name in (*reads, *writes) else ():
                    tiles = frozenset(self.tiles[v.name] for v in self.behind(variable) if v.name in self.tiles)
                    if tiles:
                        pipe = PipeType.V if is_inside else op.ask(op.pipe, call)
                        yield TileAccess(tiles, pipe, name in reads, name in writes, statement.span)

    def record_accesses(self, block: ir.Block) -> Iterator[RecordAccess]:
        for statement in ir.walk(block):
            if not isinstance(statement, ir.Assign):
                continue
            value = statement.value
            option = value.options.get("field") if isinstance(value, ir.Call) else None
            field = option.value if isinstance(option, ir.Const) else None
            written = [*(target for target in statement.targets if target in self.objects), *written_by(statement)]
            for variable in dict.fromkeys([*written, *ir.variables(value)]):
                if isinstance(variable.type, _RECORDS):
                    objects = frozenset(self.behind(variable) & self.objects)
                    yield RecordAccess(statement, variable, objects, field, variable in written)

    @cached_property
    def _sources(self) -> dict[ir.Var, list[ir.Var]]:
        sources: dict[ir.Var, list[ir.Var]] = defaultdict(list)
        for statement in ir.walk(self.function.body):
            if isinstance(statement, ir.Assign):
                for target in filter(_is_reference, statement.targets):
                    sources[target] += filter(_is_reference, ir.variables(statement.value))
        return sources

    @cached_property
    def _names(self) -> set[str]:
        return {variable.name for variable in ir.written(self.function.body)}


def operations(block: ir.Block) -> Iterator[tuple[ir.Assign, ir.Call, Op]]:
    for statement in ir.walk(block):
        if isinstance(statement, ir.Assign) and isinstance(call := statement.value, ir.Call) and call.op in OPS:
            yield statement, call, OPS[call.op]


def written_by(statement: ir.Assign) -> list[ir.Var]:
    """The operands that its operation declares as written."""
    return [
        v for _, call, op in operations([statement]) for n in op.writes for v in ir.variables(op.arguments(call)[n])
    ]


def without_stages(block: ir.Block) -> ir.Block:
    return ir.rewrite(block, lambda inner: [statement for statement in inner if not isinstance(statement, ir.Stage)])


def _is_reference(variable: ir.Var) -> bool:
    return isinstance(variable.type, _REFERENCES)


def _register_roles(op: Op, call: ir.Call) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """A register operation that takes a pointer loads if it has a result, and stores if it takes a register."""
    if op.reads or op.writes:
        return op.reads, op.writes
    arguments = op.arguments(call)
    pointers = tuple(name for name, argument in arguments.items() if isinstance(argument.type, types.PointerType))
    if op.results:
        return pointers, ()
    return (), pointers if any(isinstance(a.type, types.RegType | types.MaskType) for a in arguments.values()) else ()
