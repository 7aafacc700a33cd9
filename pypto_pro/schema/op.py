"""All that the compiler knows about an operation."""

from __future__ import annotations

import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any

from pypto_pro import ir
from pypto_pro.core.diagnostics import Diagnostic, Span, listing
from pypto_pro.core.enums import PipeType
from pypto_pro.core.machine import Core
from pypto_pro.schema.forms import Form, Row
from pypto_pro.schema.kinds import Kind
from pypto_pro.schema.roles import Role, State
from pypto_pro.staging.values import wrap


class Place(Enum):
    KERNEL = auto()
    """In a kernel or its helpers, outside vector functions."""
    VECTOR_FUNCTION = auto()
    SIMT = auto()
    """In a SIMT function. Scalar operands choose the form by their dtype, and only literals are converted."""
    EITHER = auto()
    """In any of these."""
    PYTHON = auto()
    """Also outside kernels: it only computes a constant."""


class Effect(Enum):
    PURE = auto()
    """Its result depends on its operands alone, so it can be part of an expression."""
    COMPUTES = auto()
    """The same for registers and masks, which take a statement. It stays as it is written, unless it is `implicit`."""
    READS = auto()
    """It changes nothing, and is dropped if its result goes unused."""
    CREATES = auto()
    """It makes a struct or a view: the result is the object itself, not a reference to another."""
    DECLARES = auto()
    """The same for a tile, which is made once, at the top of the function, wherever Python made it."""
    ACTS = auto()


DESTINATION = "destination"
"""The name by which a macro or a rule takes the call's `Destination`."""
OLD_VALUE = "old"
"""The option in which a call that accumulates or merges holds the register that it starts from."""
IMPLICIT = "implicit"
"""The option that marks a call as the compiler's own; see `schema.implicit`."""

Rule = Callable[..., Any]
"""A function that takes, by name, whichever of the operation's parameters it needs."""


@dataclass(frozen=True, eq=False)
class Op:
    name: str
    function: Callable[..., Any]
    """The declaration. For a macro, which has no forms, its body builds other operations."""
    place: Place
    forms: tuple[Form, ...] = ()
    options: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    """The values that each option supports, the default first."""
    aliases: Mapping[str, str] = field(default_factory=dict)
    """Other spellings of keywords."""
    check: Rule | None = None
    """Calls `fail` for what the forms cannot express. It runs once a form has been found."""
    result: Rule | None = None
    """Gives the result's type, where the forms cannot."""
    hints: Rule | None = None
    """Gives, as a dict, what is known of a result beyond its type, such as the lanes that a mask is made for."""
    mask_width: Rule | None = None
    """Gives the size of the lanes at which it reads its masks, where its registers do not tell."""
    takes_mask: Rule | None = None
    """Says whether a call has a use for a mask, if not all do."""
    fills_numbers: bool = False
    """An operand that is a number becomes a register of the other's dtype."""
    is_lanewise: bool = False
    """Each lane of its result depends only on the same lane of its operands."""
    effect: Effect = Effect.ACTS
    accumulates: bool = False
    """It reads its result's old value."""
    merges: Rule | None = None
    """Says whether the lanes outside the mask keep the result's old value."""
    pipe: PipeType | Rule | None = None
    core: Core | Rule | None = None
    """The one kind of core that can run it, where the pipe does not tell."""
    call_roles: Rule | None = None
    """Gives, as a dict, the roles in which one call differs from the signature."""
    unlocked: Rule | None = None
    """Gives the tiles that `auto_mutex` need not lock, because they are ordered in some other way."""
    takes_conv_tiles: bool = False
    """Its tiles may be convolution tiles, which other operations refuse."""
    takes_fractal_slices: bool = False
    """Its tiles may be slices of NZ or ZN tiles. Other operations would go by the parent's shape, and refuse them."""
    uses: State | None = None
    sets: State | None = None
    syncs_blocks: bool | Rule = False
    prints: bool = False
    joins_warp: bool = False
    """The lanes of a warp carry it out together."""
    header: str = ""
    """What its C++ has to include, with the brackets."""

    @cached_property
    def signature(self) -> inspect.Signature:
        """As users see it."""
        declared = self._declared
        if not self.takes_destination:
            return declared
        return declared.replace(parameters=[p for p in declared.parameters.values() if p.name != DESTINATION])

    @cached_property
    def takes_destination(self) -> bool:
        return DESTINATION in self._declared.parameters

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        return {name: Kind.of(self._hints[name]) for name in self.signature.parameters}

    @cached_property
    def operands(self) -> tuple[str, ...]:
        """The parameters that a call holds by position. From the first option on, the others are its options."""
        operands = []
        for parameter in self.signature.parameters.values():
            if parameter.kind is parameter.KEYWORD_ONLY or parameter.name in self.options:
                break
            operands.append(parameter.name)
        return tuple(operands)

    @cached_property
    def results(self) -> dict[str, Kind]:
        returned = self._hints["return"]
        if typing.get_origin(returned) is tuple:
            return {f"dst{n}": Kind.of(member) for n, member in enumerate(typing.get_args(returned))}
        return {} if returned is type(None) else {"dst": Kind.of(returned)}

    @cached_property
    def rows(self) -> list[Row]:
        kinds = {**{name: self.kinds[name] for name in self.operands}, **self.results}
        return [row for form in self.forms for row in form.rows(kinds, exact=self.place is Place.SIMT)]

    @cached_property
    def _declared(self) -> inspect.Signature:
        return inspect.signature(self.function)

    @cached_property
    def _hints(self) -> dict[str, Any]:
        # typing.get_type_hints would take a fifth of the time to translate a process's first kernel.
        hints = inspect.get_annotations(self.function, eval_str=True)
        return {name: type(None) if hint is None else hint for name, hint in hints.items()}

    @cached_property
    def _absent(self) -> dict[str, ir.Expr]:
        return dict.fromkeys(self.kinds, ir.Const(None))

    @cached_property
    def _rows_have_options(self) -> bool:
        return any(row.options for row in self.rows)

    def arguments(self, call: ir.Call) -> dict[str, ir.Expr]:
        return {**self._absent, **dict(zip(self.operands, call.args, strict=True)), **call.options}

    def roles(self, call: ir.Call) -> dict[str, Role]:
        """Of each parameter, in one call."""
        declared = {name: kind.role for name, kind in self.kinds.items()}
        return declared | (self.ask(self.call_roles, call) or {})

    def rows_for_options(self, arguments: Mapping[str, ir.Expr]) -> list[Row]:
        """An unsupported value counts as the default here; it is reported on its own."""
        if not self._rows_have_options:
            return self.rows
        values = {name: expr.value for name, expr in arguments.items() if isinstance(expr, ir.Const)}
        values |= {name: allowed[0] for name, allowed in self.options.items() if values.get(name) not in allowed}
        return [row for row in self.rows if all(values.get(name) in served for name, served in row.options.items())]

    def form_for(self, arguments: Mapping[str, ir.Expr]) -> Form:
        """The form of a call that has passed the checks. `arguments` may include its results."""
        if len(self.forms) == 1:
            return self.forms[0]
        rows = self.rows_for_options(arguments)
        return next(r.form for r in rows if all(c.fits(arguments[n]) for n, c in r.cells.items() if n in arguments))

    def ask(self, fact: Any, call: ir.Call) -> Any:
        """One of this operation's facts, such as its pipe, for a call in the IR."""
        if not callable(fact):
            return fact
        return apply(fact, {name: _as_value(expr) for name, expr in self.arguments(call).items()})

    def unsupported(self, option: str, value: object, span: Span, shown: str = "") -> Diagnostic | None:
        allowed = self.options[option]
        if value in allowed:
            return None
        message = f"{shown or self.name} does not support {option}={getattr(value, 'name', value)} on Ascend 950"
        choices = listing(f"pl.{choice!r}" if isinstance(choice, Enum) else repr(choice) for choice in allowed)
        return Diagnostic("unsupported-option", span, message, f"{option} must be {choices}")


OPS: dict[str, Op] = {}
"""Every operation, by name. The operators of scalar expressions are not operations."""


def apply(rule: Rule, values: Mapping[str, object]) -> Any:
    code = rule.__code__
    return rule(**{name: values[name] for name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]})


def _as_value(expr: ir.Expr) -> object:
    if isinstance(expr, ir.Pack):
        return tuple(map(_as_value, expr.items))
    return expr.value if isinstance(expr, ir.Const) else wrap(expr)


def op_in(statement: ir.Assign) -> Op | None:
    """The operation that it calls, unless it only copies or does scalar arithmetic."""
    return OPS.get(statement.value.op) if isinstance(statement.value, ir.Call) else None
