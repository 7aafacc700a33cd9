"""The state of a translation: one frame for the kernel and one for each function being inlined into it."""

from __future__ import annotations

import ast
import functools
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from pypto_pro import ir
from pypto_pro.core.diagnostics import Span
from pypto_pro.core.dtypes import DataType
from pypto_pro.core.machine import Core
from pypto_pro.core.types import Type
from pypto_pro.frontend.source import Definition
from pypto_pro.staging.builder import builder, fail
from pypto_pro.staging.merging import VariableSlots

MAX_NESTING = 200
MAX_STATEMENTS = 100_000
RESULT = "return"
"""The name under which an edge carries a returned value."""


class Poison:
    """The value of whatever an erroneous statement would have assigned."""


POISON = Poison()


class AlreadyReported(Exception):
    """Abandons a statement that depends on an earlier error."""


class CountedCall(NamedTuple):
    result: object
    statements: int
    arguments: tuple[object, ...]
    """Holding them keeps the ids in the call's key from passing to other objects."""


@dataclass
class Translation:
    """Of a kernel, for one kind of core."""

    constants: Mapping[str, object]
    keeps_stages: bool = False
    dtypes: Mapping[str, DataType] = field(default_factory=dict)
    """What each `pl.DTypeVar` of the kernel's parameters is, by its name."""
    sections: set[Core] = field(default_factory=set)
    """The kinds of section met so far."""
    may_miss_sections: bool = False
    """A section has ended in a jump, past code that the other kind of core does reach."""
    mutable: set[ir.Var] = field(default_factory=set)
    """The variables behind names. Another name gets a copy of one, never the variable itself."""
    nesting: int = 0
    statements: int = 0
    least_statements: dict[tuple[Definition, frozenset[str], type], int] = field(default_factory=dict)
    """For each function met so far, its run-time parameters and its receiver's class, a lower bound on its size."""
    counted_calls: dict[Hashable, CountedCall] = field(default_factory=dict)

    @contextmanager
    def deeper(self) -> Iterator[None]:
        if self.nesting >= MAX_NESTING:
            message = f"expressions, blocks and calls nest more than {MAX_NESTING} deep here"
            fail("too-large", message, "split it into steps")
        self.nesting += 1
        try:
            yield
        finally:
            self.nesting -= 1

    def count_statement(self, times: int = 1) -> None:
        self.statements += times
        self.expect_statements(0)

    def expect_statements(self, count: int) -> None:
        """At least so many more are about to be translated."""
        if self.statements + count > MAX_STATEMENTS:
            message = f"once inlined and unrolled, the kernel has more than {MAX_STATEMENTS:,} statements"
            fail("too-large", message, "do the repeated work in a pl.range loop, which is not unrolled")


class NameSlots(VariableSlots):
    def __init__(self, translation: Translation):
        super().__init__()
        self._mutable = translation.mutable

    def create(self, name: str, type: Type) -> ir.Var:
        variable = super().create(name, type)
        self._mutable.add(variable)
        return variable


@dataclass
class Edge:
    """A way to reach a point where paths meet: the end of `block`, with these values."""

    block: ir.Block
    values: Mapping[str, object]
    maybe_unassigned: frozenset[str] = frozenset()


@dataclass
class LoopExits:
    assigned: frozenset[str]
    branch_depth: int
    breaks: list[Edge] = field(default_factory=list)
    continues: list[Edge] = field(default_factory=list)
    expected: set[str] = field(default_factory=set)
    """Names read under a condition before any assignment: an earlier iteration may have set them."""
    partial: list[tuple[str, object]] = field(default_factory=list)
    """Names that only some paths to a join assign, with what stands for them there."""


@dataclass
class UnrolledLoop:
    loop_depth: int
    branch_depth: int
    jump: ir.JumpKind | None = None
    """What has ended the current trip early."""


class Frame:
    def __init__(self, definition: Definition, translation: Translation, caller: Frame | None, call: Span | None):
        self.definition = definition
        self.translation = translation
        self.caller = caller
        """None for a kernel or a launched SIMT function, whose `return` is a real one."""
        self.call = call
        self.values: dict[str, object] = {}
        self.maybe_unassigned: frozenset[str] = frozenset()
        """The names that some path to here has not assigned."""
        self.assigned_flags: dict[str, ir.Var] = {}
        self.discarded_call: Span | None = None
        """The latest call that was a statement of its own, so that its result does not matter."""
        self.inlined_call: Span | None = None
        """The latest call of a function, as opposed to an operation."""
        self.slots = NameSlots(translation)
        self.reachable = True
        self.branch_depth = 0
        self.loops: list[LoopExits] = []
        self.unrolled: list[UnrolledLoop] = []
        self.returns: list[Edge] = []
        self.targets: tuple[str, ...] = ()
        """The names that the caller gives the result, and so a tile that `return` makes."""
        self.has_returned: ir.Var | None = None
        """Carries a `return` out of the loops around it."""
        self.carried: dict[ast.AST, dict[str, object]] = {}
        """What each loop was found to carry, so that translating an outer loop again does not start from nothing."""

    def span(self, node: ast.AST) -> Span:
        return self.definition.span(node, self.call)

    def edge(self, names: frozenset[str]) -> Edge:
        values = {name: self.values[name] for name in names if name in self.values}
        return Edge(builder().block, values, self.maybe_unassigned)

    def resume(self, names: frozenset[str], values: Mapping[str, object]) -> None:
        """Go on from a point at which `names` hold `values`, or nothing."""
        for name in names:
            self.values.pop(name, None)
        self.values.update(values)
        self.reachable = True

    def chain(self) -> Iterator[Frame]:
        frame: Frame | None = self
        while frame:
            yield frame
            frame = frame.caller


def jumps_out_of(body: Sequence[ast.AST], in_loop: bool = False) -> Iterator[ast.stmt]:
    """The `return`, `break` and `continue` statements that leave these statements."""
    for node in body:
        if isinstance(node, ast.Return) or (isinstance(node, ast.Break | ast.Continue) and not in_loop):
            yield node
        elif isinstance(node, ast.stmt):
            is_loop = isinstance(node, ast.For | ast.While)
            yield from jumps_out_of(list(ast.iter_child_nodes(node)), in_loop or is_loop)


@functools.lru_cache(maxsize=4096)
def assigned_names(node: ast.AST) -> frozenset[str]:
    """The names that a statement or function assigns anywhere inside it."""
    names, pending = set(), [node]
    while pending:
        inner = pending.pop()
        if isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Store):
            names.add(inner.id)
        elif isinstance(inner, ast.Assign | ast.Expr) and inner is not node:
            # Through the cache, since each loop around the statement asks about it.
            names |= assigned_names(inner)
        elif not isinstance(inner, ast.Name | ast.Constant | ast.comprehension):
            pending += ast.iter_child_nodes(inner)
    return frozenset(names)
