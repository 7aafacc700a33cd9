"""The function under construction, and where in it the next statement goes."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

from pypto_pro import ir
from pypto_pro._errors import error
from pypto_pro.core.diagnostics import NOWHERE, Diagnostic, Note, Span, calling_line
from pypto_pro.core.machine import Core
from pypto_pro.core.types import Type
from pypto_pro.ir.names import NewVariables
from pypto_pro.staging.guards import Guards
from pypto_pro.staging.probes import Probes


@dataclass
class Site:
    """The call that the user wrote, while it is being built."""

    name: str
    span: Span
    spans: dict[str, Span] = field(default_factory=dict)
    """Where each argument stands, by parameter."""
    targets: tuple[str, ...] = ()
    """The names that the call is assigned to, after which the objects that it makes are named."""
    values: dict[str, object] = field(default_factory=dict)


@dataclass
class Scope:
    """The vector function that is being built."""

    span: Span
    """The kernel's call of it."""
    prelude: ir.Block = field(default_factory=list)
    """What runs just before it: a vector function cannot touch tile objects, so it takes pointers from here."""
    counters: list[ir.Var] = field(default_factory=list)
    """Of the enclosing loops, outermost first."""
    inside: set[ir.Var] = field(default_factory=set)
    """The variables made in it. It cannot change any other."""
    inlined: set[ir.Var] = field(default_factory=set)
    """Those of them that belong to the functions that it calls, or carry their results."""
    shared: dict[Hashable, Any] = field(default_factory=dict)
    """What its operations remember, such as each tile's pointer."""


@dataclass
class SimtGrid:
    """What the launch of a SIMT kernel passes beyond the kernel's own parameters."""

    extents: tuple[ir.Var, ...]
    """Along x and y; or none, if all blocks lie along x."""
    counter: ir.Var
    """A pointer to the word in which its barrier counts. It is passed only if the kernel has one."""
    has_barrier: bool = False


@dataclass
class Hindsight:
    """What only a later statement shows about an earlier one. Translation repeats while this grows."""

    restrided: set[Span] = field(default_factory=set)
    """Where the tensors are made whose strides `set_stride` changes."""
    mask_loads: set[Span] = field(default_factory=set)
    """The loads whose result is used as a mask."""
    flagged: set[tuple[Hashable, str]] = field(default_factory=set)
    """The names that are read where they may have no value, each with its function."""
    is_counted: bool = False
    """A translation has left out repeated calls, and found the kernel within the limit on statements."""

    def count(self) -> int:
        return len(self.restrided) + len(self.mask_loads) + len(self.flagged) + self.is_counted


class Builder:
    def __init__(self, core: Core, hindsight: Hindsight, guards: Guards, probes: Probes, sanitizes: bool = False):
        self.core = core
        self.sanitizes = sanitizes
        """Whether the kernel has `jit(sanitizer=True)`."""
        self.guards = guards
        self.probes = probes
        self.span = NOWHERE
        self.block: ir.Block = []
        self.declarations: ir.Block = []
        """The statements that make tiles. They go in front of all others."""
        self.site: Site | None = None
        self.scope: Scope | None = None
        self.in_section = False
        self.in_simt = False
        self.grid: SimtGrid | None = None
        """Set in a kernel with `jit(mode="simt")`."""
        self.diagnostics: list[Diagnostic] = []
        self.left_to_other_core: list[Diagnostic] = []
        """Work outside any section that this core cannot do: errors, unless the other kind of core runs too."""
        self.hindsight = hindsight
        self.at_end: list[Callable[[], None]] = []
        self.stable: set[ir.Var] = set()
        """Variables that mean the same everywhere in the function: its parameters and its tiles."""
        self.reusable: set[ir.Var] = set()
        """Temporaries that nothing refers to yet, so that their statement may write a named variable instead."""
        self.objects: list[ir.Var] = []
        """The structs and views made so far. Each has one storage, however often its statement runs."""
        self._new = NewVariables()

    def variable(self, name: str, type: Type) -> ir.Var:
        return self._record(self._new.named(name, type))

    def temporary(self, type: Type) -> ir.Var:
        result = self._record(self._new.temporary(type))
        self.reusable.add(result)
        return result

    def _record(self, variable: ir.Var) -> ir.Var:
        if self.scope:
            self.scope.inside.add(variable)
        return variable

    def assign(self, target: ir.Var, value: ir.Expr) -> None:
        self.block.append(ir.Assign((target,), value, self.span))

    def save(self, value: ir.Expr, name: str = "") -> ir.Var:
        """A new variable that holds what `value` is now."""
        assert value.type is not None
        result = self.variable(name, value.type) if name else self.temporary(value.type)
        self.assign(result, value)
        return result

    @contextmanager
    def into(self, block: ir.Block) -> Iterator[ir.Block]:
        outer, self.block = self.block, block
        try:
            yield block
        finally:
            self.block = outer

    @contextmanager
    def before_scope(self) -> Iterator[None]:
        """Build in front of the current vector function, if there is one."""
        scope, span = self.scope, self.span
        self.scope, self.span = None, scope.span if scope else span
        try:
            with self.into(scope.prelude if scope else self.block):
                yield
        finally:
            self.scope, self.span = scope, span

    @contextmanager
    def active(self) -> Iterator[None]:
        token = ACTIVE_BUILDER.set(self)
        try:
            yield
        finally:
            ACTIVE_BUILDER.reset(token)


ACTIVE_BUILDER: ContextVar[Builder] = ContextVar("builder")


def builder() -> Builder:
    return ACTIVE_BUILDER.get()


def is_building() -> bool:
    return ACTIVE_BUILDER.get(None) is not None


def site() -> Site:
    result = builder().site
    assert result is not None
    return result


@contextmanager
def named(name: str) -> Iterator[None]:
    """Give this name to the object that a macro makes next, in place of the assignment's target."""
    current = builder()
    outer = current.site
    current.site = replace(outer or Site(name, current.span), targets=(name,))
    try:
        yield
    finally:
        current.site = outer


def span_of(parameter: str = "") -> Span:
    """The argument given for `parameter` in the call being built; failing that, whatever is being translated."""
    if not is_building():
        return calling_line()
    current = builder()
    return current.site.spans.get(parameter, current.site.span) if current.site else current.span


def fail(kind: str, message: str, help: str = "", *, at: str = "", notes: Sequence[Note] = ()) -> NoReturn:
    """Refuse what is being translated; `at` names the parameter whose argument is at fault."""
    raise error(kind, span_of(at), message, help, notes)


def warn(
    kind: str, message: str, help: str = "", *, at: str = "", notes: Sequence[Note] = (), is_mild: bool = False
) -> None:
    """Record a mistake or advice, as `kinds.py` classes it, and go on translating."""
    finding = Diagnostic(kind, span_of(at), message, help, tuple(notes), "warning", is_mild=is_mild)
    builder().diagnostics.append(finding)
