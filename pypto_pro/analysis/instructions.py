"""The instructions that one statement of a vector function becomes, and the scratch registers that they take.

Most statements are one instruction. For those whose form is a function, such as arithmetic on 64-bit lanes, the
function is run against a `Code` that only takes notes.
"""

from __future__ import annotations

from enum import Enum

from pypto_pro import ir
from pypto_pro.core.dtypes import DataType
from pypto_pro.core.types import MaskType, RegType, Type, UnalignType
from pypto_pro.schema import Effect, Form, Op, Operand, Place, op_in
from pypto_pro.schema.op import OLD_VALUE
from pypto_pro.staging.constants import fit


def instructions(statement: ir.Statement) -> list[str]:
    """Their names, in order. Scalar arithmetic and the statement's blocks are left out."""
    if not isinstance(statement, ir.Assign):
        return []
    value = statement.value
    if isinstance(value, ir.Var) and isinstance(value.type, RegType | MaskType):
        return ["vmov" if isinstance(value.type, RegType) else "pmov"]
    op = _vector_op(statement)
    if op is None:
        return []
    assert isinstance(value, ir.Call)
    names = [name for text in _record(op, statement).statements if (name := _instruction_name(text))]
    old = value.options.get(OLD_VALUE)
    if old is not None and old != statement.targets[0]:  # it is copied to where the instruction finds it
        names.insert(0, "vmov")
    return names


def scratch_in_use(statement: ir.Statement) -> list[list[Type]]:
    """For each instruction of a sequence, the types of the scratch registers that are in use. Empty if it has none."""
    if not isinstance(statement, ir.Assign):
        return []
    op = _vector_op(statement)
    if op is None or all(isinstance(form.code, str) for form in op.forms):
        return []
    recorder = _record(op, statement)
    if not recorder.scratch:
        return []
    in_use: list[list[Type]] = [[] for _ in recorder.statements]
    for name, type in recorder.scratch.items():
        mentions = [step for step, text in enumerate(recorder.statements) if name in text]
        if mentions:
            for step in range(mentions[0], mentions[-1] + 1):
                in_use[step].append(type)
    return in_use


def _vector_op(statement: ir.Assign) -> Op | None:
    op = op_in(statement)
    if op is None or op.place is not Place.VECTOR_FUNCTION or op.effect is Effect.PURE:
        return None
    return op


def _record(op: Op, statement: ir.Assign) -> _Recorder:
    assert isinstance(statement.value, ir.Call)
    arguments = op.arguments(statement.value) | dict(zip(op.results, statement.targets, strict=True))
    form: Form = op.form_for(arguments)
    operands = {name: _operand(arguments[name]) for name in form.mentions}
    recorder = _Recorder()
    if isinstance(form.code, str):
        recorder(form.code.format_map(operands))
    else:
        form.code(recorder, **operands)
    return recorder


def _operand(expr: ir.Expr) -> Operand:
    """A stand-in for what the emitter would spell. A form may compare operands, and take a name from an option."""
    match expr:
        case ir.Var(name, type):
            return Operand(name, type)
        case ir.Const(value, type):
            return Operand(str(value.value if isinstance(value, Enum) else value), type, value)
        case ir.Pack(items):
            return Operand("", items=tuple(map(_operand, items)))
    return Operand(" ".join(variable.name for variable in ir.variables(expr)) + " ", expr.type)


def _instruction_name(statement: str) -> str:
    """Empty for a declaration, and for a check that only the CPU target makes."""
    name, parenthesis, _ = statement.partition("(")
    name = name.rpartition(" = ")[2]
    return name if parenthesis and name.isidentifier() and name.islower() else ""


class _Recorder:
    """Implements `schema.Code`."""

    def __init__(self) -> None:
        self.statements: list[str] = []
        self.scratch: dict[str, Type] = {}

    def __call__(self, *statements: str) -> None:
        self.statements += statements

    def zeroing(self, instruction: str, *arguments: object) -> None:
        self(f"{instruction}({', '.join(map(str, arguments))})")

    def register(self, dtype: DataType, name: str) -> Operand:
        return self._borrow(RegType(dtype))

    def mask(self, name: str) -> Operand:
        return self._borrow(MaskType())

    def unalign(self, name: str, *, stores: bool) -> Operand:
        return self._borrow(UnalignType(stores=stores))

    def name(self, name: str) -> str:
        return name

    def constant(self, value: float, dtype: DataType) -> Operand:
        return Operand(str(value), dtype, fit(value, dtype))

    def type(self, type: Type) -> str:
        return ""

    def include(self, header: str) -> None:
        pass

    def _borrow(self, type: Type) -> Operand:
        name = f"<{len(self.scratch)}>"  # part of no other operand's text
        self.scratch[name] = type
        return Operand(name, type)
