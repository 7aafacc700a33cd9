"""The function that one kind of core runs, as the pipeline pass looks at it and edits it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from pypto_pro import ir
from pypto_pro.analysis.accesses import Access, accesses
from pypto_pro.analysis.aliases import Aliases
from pypto_pro.analysis.tiles import Placed, placed_tiles
from pypto_pro.core import types
from pypto_pro.core.diagnostics import Span
from pypto_pro.core.dtypes import I64
from pypto_pro.core.enums import PipeType
from pypto_pro.ir.names import NewVariables
from pypto_pro.schema import OPS, Op, Role
from pypto_pro.staging.probes import is_look

RECORD_TYPES = (types.StructType, types.ArrayType)

Changes = dict[int, ir.Block]
"""What replaces statements, by their identity."""


@dataclass(frozen=True)
class TileAccess:
    variable: ir.Var
    tiles: frozenset[Placed]
    """It reaches one of these, chosen at run time."""
    pipe: PipeType
    role: Role
    statement: ir.Statement

    @property
    def span(self) -> Span:
        return self.statement.span


@dataclass(frozen=True)
class RecordAccess:
    """To a struct or array. Making one counts as a write, and giving it another name as a read."""

    statement: ir.Assign
    variable: ir.Var
    records: frozenset[ir.Var]
    field: str | None
    """None stands for all of them."""
    writes: bool

    def overlaps(self, other: RecordAccess) -> bool:
        if self.records.isdisjoint(other.records):
            return False
        return self.field is None or other.field is None or self.field == other.field


class CoreFunction:
    def __init__(self, function: ir.Function):
        self.function, self.core = function, function.core

    @cached_property
    def tiles(self) -> dict[str, Placed]:
        return {tile.name: tile for tile in placed_tiles(self.function)}

    @cached_property
    def aliases(self) -> Aliases:
        return Aliases(self.function.body)

    @cached_property
    def new(self) -> NewVariables:
        return NewVariables.for_function(self.function)

    def tiles_of(self, variable: ir.Var) -> frozenset[Placed]:
        roots = self.aliases.roots(variable)
        return frozenset(self.tiles[root.name] for root in roots if root.name in self.tiles)

    def tile_accesses(self, block: ir.Block) -> Iterator[TileAccess]:
        """To the contents of tiles. A statement reads before it writes."""
        for statement in ir.walk(block):
            for access in sorted(accesses(statement), key=lambda access: not access.role.reads):
                variable, role = access.target, access.role
                if not (isinstance(variable, ir.Var) and access.pipe and (role.reads or role.writes)):
                    continue
                if tiles := self.tiles_of(variable):
                    yield TileAccess(variable, tiles, access.pipe, role, statement)

    def record_accesses(self, block: ir.Block) -> Iterator[RecordAccess]:
        for statement in ir.walk(block):
            if not isinstance(statement, ir.Assign) or is_look(statement):
                continue
            made = [target for target in statement.targets if target in self.aliases.objects]
            declared = {access.target: access for access in accesses(statement)}
            for variable in dict.fromkeys([*made, *ir.variables(statement.value)]):
                if isinstance(variable.type, RECORD_TYPES):
                    access = declared.get(variable)
                    writes = variable in made or (access is not None and access.role.writes)
                    records = frozenset(self.aliases.roots(variable))
                    yield RecordAccess(statement, variable, records, access.field if access else None, writes)


def operations(block: ir.Block) -> Iterator[tuple[ir.Assign, ir.Call, Op]]:
    for statement in ir.walk(block):
        call = ir.call_in(statement)
        if isinstance(statement, ir.Assign) and call and call.op in OPS:
            yield statement, call, OPS[call.op]


def target_of_type(access: Access, *classes: type) -> ir.Var | None:
    """The variable that is accessed, if its type is of one of these classes."""
    target = access.target
    return target if isinstance(target, ir.Var) and isinstance(target.type, classes) else None


def written_records(statement: ir.Statement) -> list[ir.Var]:
    records = (target_of_type(access, *RECORD_TYPES) for access in accesses(statement) if access.role.writes)
    return [record for record in records if record]


def without_stages(block: ir.Block) -> ir.Block:
    return ir.rewrite(block, lambda inner: [statement for statement in inner if not isinstance(statement, ir.Stage)])


def spliced(block: ir.Block, changes: Changes) -> ir.Block:
    result: ir.Block = []
    for statement in block:
        if id(statement) in changes:
            result += changes[id(statement)]
        else:
            result.append(ir.with_blocks(statement, [spliced(inner, changes) for inner in ir.blocks(statement)]))
    return result


def call(op: str, *args: ir.Expr, span: Span) -> ir.Assign:
    """An operation that has no result and no options."""
    return ir.Assign((), ir.Call(op, args, span=span), span)


def number(value: int) -> ir.Const:
    return ir.Const(value, I64)


def plus(expr: ir.Expr, amount: int) -> ir.Expr:
    if isinstance(expr, ir.Const):
        return number(expr.value + amount)
    if not amount:
        return expr
    return ir.Call(ir.Builtin.ADD if amount > 0 else ir.Builtin.SUB, (expr, number(abs(amount))), type=I64)
