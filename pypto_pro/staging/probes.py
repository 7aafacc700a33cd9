"""Probes: the places where a kernel on the CPU target shows its values to Python.

In the IR a probe is a call with a number and a list of run-time values. The record here says what those values are,
and holds the constants among them.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import FunctionType

from pypto_pro import ir
from pypto_pro.core.diagnostics import Diagnostic, Span

LOOK = "pl._look"
"""The probe of a statement. It must not change what the kernel compiles to, so it counts as no access."""
SHOW = "pl._show"
"""The probe of `print` and `assert`, which reads its values."""


@dataclass(frozen=True)
class Field:
    """A value in a message, as in the f-string `{value!conversion:spec}`."""

    value: object
    conversion: str = ""
    spec: str = ""


Message = tuple[str | Field, ...]


@dataclass(kw_only=True)
class Probe:
    span: Span
    operands: dict[ir.Expr, int] = field(default_factory=dict)
    """The position of each run-time value in the call's list."""
    in_thread: bool = False
    device_error: Diagnostic | None = None
    """Why the device cannot do what stands here."""


@dataclass(kw_only=True)
class Print(Probe):
    message: Message


@dataclass(kw_only=True)
class Assertion(Probe):
    """It is passed only when it fails."""

    message: Message
    mask: object = None
    active: object = None
    """If it asserts a mask: that, and the lanes that count."""


@dataclass(kw_only=True)
class Statement(Probe):
    """The start of a Python statement, and the names that are in scope there."""

    function: FunctionType
    first_line: int
    """That of the function's `def`."""
    names: Mapping[str, object] = field(default_factory=dict)
    is_assigned: Mapping[str, object] = field(default_factory=dict)
    """A flag for each name that only some paths assign."""
    outer_names: Mapping[str, object] = field(default_factory=dict)
    """The constants that it sees besides its globals."""
    caller: int | None = None
    """The number of the statement that has called its function."""
    hook_arguments: tuple[tuple[object, ...], dict[str, object]] | None = None
    """If it is a `breakpoint()`, what that was given."""

    @property
    def is_breakpoint(self) -> bool:
        return self.hook_arguments is not None


@dataclass
class Probes:
    """Those of one compilation. A probe's number is its position, and some belong to code that was discarded."""

    at_each_statement: bool = False
    table: list[Probe] = field(default_factory=list)
    latest: dict[Span | None, int] = field(default_factory=dict)
    """The statement that is being translated in each function, by the call of that function."""


def number_of(statement: ir.Statement) -> int | None:
    """None unless it is a probe."""
    call = ir.call_in(statement)
    if call is None or call.op not in (LOOK, SHOW):
        return None
    option = call.options["number"]
    assert isinstance(option, ir.Const)
    return int(option.value)


def is_look(statement: ir.Statement) -> bool:
    call = ir.call_in(statement)
    return call is not None and call.op == LOOK
