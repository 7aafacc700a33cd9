"""The IR: structured control flow over mutable variables, and one node for every kind of call.

Variables belong to their function and are never declared: the emitter works out where each one lives.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from pypto_pro.core.diagnostics import NOWHERE, Span
from pypto_pro.core.dtypes import DataType
from pypto_pro.core.machine import Core
from pypto_pro.core.types import Type
from pypto_pro.ir.builtins import FLOORED_DIVISIONS
from pypto_pro.ir.builtins import Builtin as Builtin


@dataclass(frozen=True, slots=True)
class Var:
    """Names are unique in a function. `names.NewVariables` makes new ones."""

    name: str
    type: Type = field(compare=False)
    is_temporary: bool = field(default=False, compare=False)
    """It holds a part of a Python expression, and has no name in the source."""


@dataclass(frozen=True, slots=True, eq=False)
class Const:
    """A number of some dtype or, with no type, an option: None, a bool, int, str, enum member or dtype."""

    value: Any
    type: DataType | None = None
    span: Span = NOWHERE

    def __eq__(self, other: object) -> bool:
        # By repr, so that 0.0 differs from -0.0 and NaN equals itself.
        return isinstance(other, Const) and (self.type, repr(self.value)) == (other.type, repr(other.value))

    def __hash__(self) -> int:
        return hash(repr(self.value))


@dataclass(frozen=True, slots=True)
class Pack:
    """A list of operands."""

    items: tuple[Expr, ...]
    type: None = None


@dataclass(frozen=True, slots=True)
class Call:
    """Only a call that changes nothing can be an operand of another."""

    op: str
    """A `Builtin`, or the name of a declared operation such as `vf.add`."""
    args: tuple[Expr, ...]
    options: Mapping[str, Expr] = field(default_factory=dict, hash=False)
    type: Type | None = None
    """The type of its result, if it has exactly one."""
    span: Span = field(default=NOWHERE, compare=False)


Expr = Var | Const | Pack | Call


@dataclass(frozen=True, slots=True)
class Assign:
    """With no targets, a call made for its effect."""

    targets: tuple[Var, ...]
    value: Expr
    span: Span


@dataclass(frozen=True, slots=True)
class If:
    condition: Expr
    then: Block
    otherwise: Block
    span: Span


@dataclass(frozen=True, slots=True)
class For:
    """The body never changes the counter or the bounds."""

    counter: Var
    start: Expr
    stop: Expr
    step: Expr
    direction: int
    """The sign of the step; 0 if only the run will tell."""
    body: Block
    span: Span


@dataclass(frozen=True, slots=True)
class Loop:
    """Repeats until a jump leaves it."""

    body: Block
    span: Span


JumpKind = Literal["break", "continue", "return", "trap"]


@dataclass(frozen=True, slots=True)
class Jump:
    """`trap` is a `return` from the kernel that the author wrote as `pl.trap()`, perhaps in a helper."""

    kind: JumpKind
    span: Span

    @property
    def leaves_function(self) -> bool:
        return self.kind in ("return", "trap")


@dataclass(frozen=True, slots=True)
class VectorScope:
    """One call of a vector function from the kernel, with the tiles that it was given."""

    tiles: tuple[Var, ...]
    body: Block
    span: Span


@dataclass(frozen=True, slots=True)
class Launch:
    """One launch of a SIMT function. Its body is a function of its own, which `return` leaves.

    The parameters are the variables that the body reads and never assigns. It assigns none of the kernel's.
    """

    name: str
    max_threads: int
    threads: tuple[int, ...]
    """Along x, y and z."""
    tiles: tuple[Var, ...]
    body: Block
    span: Span

    def parameters(self) -> tuple[Var, ...]:
        inputs = read(self.body).keys() - written(self.body).keys()
        return tuple(sorted(inputs, key=lambda variable: variable.name))


@dataclass(frozen=True, slots=True)
class Stage:
    """One call of a pipeline stage. The variables that its body assigns are used nowhere else."""

    name: str
    body: Block
    span: Span


Statement = Assign | If | For | Loop | Jump | VectorScope | Launch | Stage
Block = list[Statement]


@dataclass(frozen=True)
class Function:
    """The part of a kernel that one kind of core runs. A rewrite makes a new one, and leaves these blocks alone."""

    core: Core
    parameters: tuple[Var, ...]
    body: Block

    def calls(self) -> Iterator[Call]:
        return iter(self._calls)

    @cached_property
    def _calls(self) -> list[Call]:
        return list(calls(self.body))


@dataclass(frozen=True)
class Kernel:
    name: str
    parameters: tuple[Var, ...]
    functions: tuple[Function, ...]
    span: Span


def blocks(statement: Statement) -> tuple[Block, ...]:
    if isinstance(statement, (Assign, Jump)):
        return ()
    if isinstance(statement, If):
        return statement.then, statement.otherwise
    return (statement.body,)


def with_blocks(statement: Statement, new: Sequence[Block]) -> Statement:
    if isinstance(statement, If):
        return replace(statement, then=new[0], otherwise=new[1])
    if isinstance(statement, (Assign, Jump)):
        return statement
    return replace(statement, body=new[0])


def expressions(statement: Statement) -> tuple[Expr, ...]:
    """What the statement itself reads, leaving out its blocks."""
    match statement:
        case Assign():
            return (statement.value,)
        case If():
            return (statement.condition,)
        case For():
            return statement.start, statement.stop, statement.step
        case VectorScope() | Launch():
            return statement.tiles
    return ()


def targets(statement: Statement) -> tuple[Var, ...]:
    """What the statement itself writes."""
    if isinstance(statement, For):
        return (statement.counter,)
    return statement.targets if isinstance(statement, Assign) else ()


def walk(block: Block) -> Iterator[Statement]:
    """Every statement, in source order."""
    pending = list(reversed(block))
    while pending:
        statement = pending.pop()
        yield statement
        if type(statement) is not Assign:
            for inner in reversed(blocks(statement)):
                pending += reversed(inner)


def parts(*roots: Expr) -> list[Expr]:
    """The expressions and all that is inside them. Every pass comes here, so it is written for speed."""
    found, pending = [], list(roots)
    while pending:
        expr = pending.pop()
        found.append(expr)
        if type(expr) is Call:
            pending += expr.args
            pending += expr.options.values()
        elif type(expr) is Pack:
            pending += expr.items
    return found


def variables(*roots: Expr) -> list[Var]:
    return [expr for expr in parts(*roots) if type(expr) is Var]


def may_fault(expr: Expr) -> bool:
    """Whether it divides by a run-time value, and so must not move out from under a condition."""
    divisions = (part for part in parts(expr) if isinstance(part, Call) and part.op in FLOORED_DIVISIONS)
    return any(not isinstance(division.args[1], Const) for division in divisions)


def calls(block: Block) -> Iterator[Call]:
    for statement in walk(block):
        for expr in parts(*expressions(statement)):
            if type(expr) is Call:
                yield expr


def call_in(statement: Statement) -> Call | None:
    """The call that the statement consists of, if it is one."""
    if isinstance(statement, Assign) and isinstance(statement.value, Call):
        return statement.value
    return None


def rewrite(block: Block, change: Callable[[Block], Block]) -> Block:
    """A copy with `change` applied to every block, the inner ones first."""
    result: Block = []
    for statement in block:
        if type(statement) is not Assign:
            statement = with_blocks(statement, [rewrite(inner, change) for inner in blocks(statement)])
        result.append(statement)
    return change(result)


def replace_each(block: Block, change: Callable[[Statement], Block]) -> Block:
    """A copy in which each statement, at any depth, gives way to those that `change` makes of it."""
    return rewrite(block, lambda inner: [new for old in inner for new in change(old)])


def substitute(expr: Expr, values: Mapping[Var, Expr]) -> Expr:
    match expr:
        case Var():
            return values.get(expr, expr)
        case Pack():
            return Pack(tuple(substitute(item, values) for item in expr.items))
        case Call():
            args = tuple(substitute(arg, values) for arg in expr.args)
            options = {name: substitute(option, values) for name, option in expr.options.items()}
            return Call(expr.op, args, options, expr.type, expr.span)
    return expr


def read(block: Block) -> Counter[Var]:
    """How many times each variable is read."""
    return Counter(variable for statement in walk(block) for variable in variables(*expressions(statement)))


def written(block: Block) -> Counter[Var]:
    """How many statements write each variable."""
    return Counter(target for statement in walk(block) for target in targets(statement))


def fixed_values(block: Block) -> dict[Var, Expr]:
    """The variables that the block sets once, to what could be worked out before it. For vector functions only.

    Elsewhere a call may read memory, which the block may change.
    """
    changing = written(block)
    fixed: dict[Var, Expr] = {}
    used: set[Var] = set()
    conditional = written([statement for statement in walk(block) if isinstance(statement, If)])
    for statement in walk(block):
        used.update(variables(*expressions(statement)))
        if not isinstance(statement, Assign) or len(statement.targets) != 1:
            continue
        (target,) = statement.targets
        if changing[target] > 1 or target in used or target in conditional:
            continue
        value = substitute(statement.value, fixed)
        if changing.keys().isdisjoint(variables(value)):
            fixed[target] = value
    return fixed


def reachable(start: Iterable[Var], links: Mapping[Var, Iterable[Var]]) -> set[Var]:
    """Those variables, and all that `links` leads to from them in any number of steps."""
    found, pending = set(), list(start)
    while pending:
        if (variable := pending.pop()) not in found:
            found.add(variable)
            pending += links.get(variable, ())
    return found
