"""The rules of the IR, which each pass and the emitter rely on. The tests verify after every pass."""

from __future__ import annotations

from dataclasses import dataclass, replace

from pypto_pro import ir
from pypto_pro._errors import InternalError
from pypto_pro.core.dtypes import BOOL
from pypto_pro.ir.builtins import BUILTINS, Builtin
from pypto_pro.schema import OPS, Effect, Op, Place
from pypto_pro.schema.op import IMPLICIT, OLD_VALUE

_COMPILERS_OPTIONS = (OLD_VALUE, IMPLICIT)
"""Options that no signature has."""


def verify(kernel: ir.Kernel, after: str = "the frontend") -> None:
    """Raises InternalError for the first rule that is broken: no program of a user's may lead to one."""
    for function in kernel.functions:
        try:
            _require(function.parameters == kernel.parameters, "its parameters are not the kernel's")
            _Verifier(function).block(function.body, _Context())
        except _Broken as broken:
            message = f"after {after}, the {function.core.value} IR of {kernel.name} is malformed: {broken}"
            raise InternalError(message) from None


class _Broken(Exception):
    pass


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise _Broken(otherwise)


@dataclass(frozen=True)
class _Context:
    """What surrounds a statement."""

    place: Place = Place.KERNEL
    in_loop: bool = False
    counters: frozenset[ir.Var] = frozenset()


class _Verifier:
    def __init__(self, function: ir.Function):
        self._defined = {*function.parameters, *ir.written(function.body)}
        self._first_seen = {parameter.name: parameter for parameter in function.parameters}

    def block(self, block: ir.Block, context: _Context) -> None:
        for statement in block:
            try:
                self._statement(statement, context)
            except _Broken as broken:
                raise _Broken(f"line {statement.span.line}: {broken}") from None
            for inner in ir.blocks(statement):
                self.block(inner, _inside(statement, context))

    def _statement(self, statement: ir.Statement, context: _Context) -> None:
        for target in ir.targets(statement):
            self._variable(target)
            _require(target not in context.counters, f"%{target.name} changes inside the loop that it counts")
        for expr in ir.parts(*ir.expressions(statement)):
            if isinstance(expr, ir.Var):
                self._variable(expr)
            elif isinstance(expr, ir.Call):
                _verify_call(expr, context, is_operand=expr is not ir.call_in(statement))
        match statement:
            case ir.Assign():
                _verify_targets(statement)
            case ir.If():
                _require(statement.condition.type is BOOL, "a condition is not a bool")
            case ir.Jump() if not statement.leaves_function:
                _require(context.in_loop, f"{statement.kind} is outside any loop")
            case ir.VectorScope() | ir.Launch():
                _require(context.place is Place.KERNEL, "a scope or launch is inside another")

    def _variable(self, variable: ir.Var) -> None:
        _require(variable in self._defined, f"nothing assigns %{variable.name}")
        first = self._first_seen.setdefault(variable.name, variable)
        _require(first.type == variable.type, f"%{variable.name} has two types")


def _inside(statement: ir.Statement, context: _Context) -> _Context:
    match statement:
        case ir.For():
            return replace(context, in_loop=True, counters=context.counters | {statement.counter})
        case ir.Loop():
            return replace(context, in_loop=True)
        case ir.VectorScope():
            return replace(context, in_loop=False, place=Place.VECTOR_FUNCTION)
        case ir.Launch():
            return replace(context, in_loop=False, place=Place.SIMT)
    return context


def _verify_call(call: ir.Call, context: _Context, is_operand: bool) -> None:
    if call.op in BUILTINS:
        arity = BUILTINS[call.op].arity
        _require(len(call.args) == arity and not call.options, f"{call.op} takes {arity} operands and no options")
        _require(call.type is not None, f"{call.op} has no type")
        _require(not (is_operand and call.op == Builtin.PICK), "pick is an operand")
        return
    _require(call.op in OPS, f"{call.op} is neither a builtin nor an operation")
    op = OPS[call.op]
    _require(bool(op.forms), f"{op.name} is a macro")
    _verify_arguments(op, call)
    if op.place in (Place.VECTOR_FUNCTION, Place.SIMT):
        _require(op.place is context.place, f"{op.name} is outside its scope or launch")
    if is_operand:
        _require(op.effect in (Effect.PURE, Effect.READS), f"{op.name} has an effect, but is an operand")


def _verify_arguments(op: Op, call: ir.Call) -> None:
    _require(len(call.args) == len(op.operands), f"{op.name} takes {len(op.operands)} operands")
    for name in call.options:
        _require(name in op.kinds or name in _COMPILERS_OPTIONS, f"{op.name} has no option {name}")


def _verify_targets(statement: ir.Assign) -> None:
    value, targets = statement.value, statement.targets
    results = 1
    if isinstance(value, ir.Call) and value.op in OPS:
        results = len(OPS[value.op].results)
    _require(len(targets) == results, f"{results} results go to {len(targets)} variables")
    if results == 1:
        _require(targets[0].type == value.type, f"%{targets[0].name} is given a value of another type")
