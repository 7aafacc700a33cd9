"""What a statement reads and writes besides its variables, as the declarations of its operations say."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from pypto_pro import ir
from pypto_pro.analysis.aliases import references
from pypto_pro.core.diagnostics import Span
from pypto_pro.core.enums import PipeType
from pypto_pro.core.types import TileType
from pypto_pro.schema import OPS, Op, Place, Role, State
from pypto_pro.staging.probes import is_look


@dataclass(frozen=True)
class Access:
    target: ir.Var | State
    """A tile, pointer, struct or array, which `Aliases` follows to its memory; or a register of the core."""
    role: Role
    pipe: PipeType | None
    """None for what the scalar unit does in its own memory, such as setting a field or a valid shape."""
    statement: ir.Statement
    needs_lock: bool = False
    """Whether `auto_mutex` holds the target's ids for it."""
    field: str | None = None
    """The one field of a struct that it touches."""

    @property
    def span(self) -> Span:
        return self.statement.span


def accesses(statement: ir.Statement) -> list[Access]:
    """Of the statement itself, leaving out its blocks, in the order of its operands."""
    if isinstance(statement, ir.VectorScope | ir.Launch):
        # It holds all of its tiles while it runs. The statements in its body say what it does to them.
        return [Access(tile, Role.HANDLE, PipeType.V, statement, needs_lock=True) for tile in statement.tiles]
    if is_look(statement):
        return []
    found: list[Access] = []
    for expr in ir.parts(*ir.expressions(statement)):
        if isinstance(expr, ir.Call) and expr.op in OPS:
            found += _operand_accesses(OPS[expr.op], expr, statement)
            found += _state_accesses(OPS[expr.op], expr, statement)
    return found


def accesses_in(block: ir.Block) -> Iterator[Access]:
    """Of every statement, in source order."""
    for statement in ir.walk(block):
        yield from accesses(statement)


def pipe_of(call: ir.Call) -> PipeType | None:
    op = OPS[call.op]
    if op.place in (Place.VECTOR_FUNCTION, Place.SIMT):
        return PipeType.V
    pipe: PipeType | None = op.ask(op.pipe, call)
    return pipe


def _operand_accesses(op: Op, call: ir.Call, statement: ir.Statement) -> Iterator[Access]:
    operands = zip(op.operands, call.args, strict=True)
    targets = [(name, target) for name, operand in operands for target in references(operand)]
    if not targets:
        return
    roles, pipe = op.roles(call), pipe_of(call)
    unlocked = op.ask(op.unlocked, call) or ()
    option = call.options.get("field")
    field = option.value if isinstance(option, ir.Const) else None
    for name, target in targets:
        role = roles[name]
        needs_lock = isinstance(target.type, TileType) and (role.reads or role.writes) and name not in unlocked
        yield Access(target, role, pipe, statement, needs_lock, field)


def _state_accesses(op: Op, call: ir.Call, statement: ir.Statement) -> Iterator[Access]:
    if op.uses:
        yield Access(op.uses, Role.IN, pipe_of(call), statement)
    if op.sets:
        yield Access(op.sets, Role.OUT, pipe_of(call), statement)
