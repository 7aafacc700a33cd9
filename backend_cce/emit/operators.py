"""Spells the operators of scalar expressions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from pypto_pro.core.dtypes import BF16, BOOL, F16, F32, I64, U64, DataType
from pypto_pro.core.types import PointerType, RegType, Type
from pypto_pro.ir.builtins import COMPARISONS, FLOORED_DIVISIONS, Builtin
from pypto_pro.schema import Operand
from pypto_pro.schema.code import pointer_type

# An operator needs no parentheses inside one of a lower level. Those on bits always get them, as readers expect.
_BITS, _LOGIC, _COMPARISON, _SUM, _PRODUCT = range(5)
_INFIX: dict[str, tuple[str, int]] = {
    Builtin.MUL: ("*", _PRODUCT),
    Builtin.DIV: ("/", _PRODUCT),
    Builtin.REM: ("%", _PRODUCT),
    Builtin.ADD: ("+", _SUM),
    Builtin.SUB: ("-", _SUM),
    Builtin.EQ: ("==", _COMPARISON),
    Builtin.NE: ("!=", _COMPARISON),
    Builtin.LT: ("<", _COMPARISON),
    Builtin.LE: ("<=", _COMPARISON),
    Builtin.GT: (">", _COMPARISON),
    Builtin.GE: (">=", _COMPARISON),
    Builtin.ALL: ("&&", _LOGIC),
    Builtin.ANY: ("||", _LOGIC),
    Builtin.AND: ("&", _BITS),
    Builtin.OR: ("|", _BITS),
    Builtin.XOR: ("^", _BITS),
    Builtin.SHL: ("<<", _BITS),
    Builtin.SHR: (">>", _BITS),
}
_FUNCTIONS: dict[str, str] = {
    Builtin.FLOORDIV: "floor_div",
    Builtin.MOD: "floor_mod",
    Builtin.MIN: "minimum",
    Builtin.MAX: "maximum",
}
_PREFIX: dict[str, str] = {Builtin.NEG: "-", Builtin.INVERT: "~", Builtin.NOT: "!"}
_ACCESSORS: dict[str, str] = {Builtin.IS_NULL: "is_null", Builtin.INDEX: "index", Builtin.TRIPS: "trips"}
"""Functions of our own header."""


@dataclass(frozen=True)
class Infix(Operand):
    symbol: str = ""
    level: int = _BITS


def spell(op: str, args: Sequence[Operand], type: Type) -> Operand:
    if op == Builtin.CAST:
        return cast(args[0], type)
    if op == Builtin.SELECT:
        # Two bare literals would make it an `int`.
        first = _wide(args[1]) if args[2].value is not None else args[1]
        return Operand(f"{args[0]:()} ? {first:()} : {args[2]:()}", type, is_compound=True)
    if op in _ACCESSORS:
        return Operand(f"pypto::{_ACCESSORS[op]}({', '.join(map(str, args))})", type)
    if op == Builtin.DATA:
        assert isinstance(type, PointerType)
        return Operand(f"({pointer_type(type)}){args[0]:()}.data()", type)
    if args[0].type in (F16, BF16):  # the scalar unit computes in FP32
        wide = spell(op, [cast(arg, F32) for arg in args], type if type is BOOL else F32)
        if type is BF16 and op in (Builtin.MIN, Builtin.MAX):  # it is an operand, and rounding could change a NaN
            high_half = f"(uint16_t)(__builtin_bit_cast(uint32_t, {wide}) >> 16)"
            return Operand(f"__builtin_bit_cast(bfloat16_t, {high_half})", type)
        return cast(wide, type)
    result = _arithmetic(op, args, type)
    if isinstance(type, DataType) and type.is_int() and type.bits < 32 and op not in _FUNCTIONS:
        return Operand(f"({type.ctype}){result:()}", type)  # C has widened it to `int`
    return result


def cast(value: Operand, type: Type) -> Operand:
    """bisheng converts neither bfloat16_t at all, nor floats to or from unsigned types; those take two steps."""
    source = value.type
    if source == type:
        return value
    if isinstance(type, PointerType | RegType):
        return value.cast(type.dtype)
    assert isinstance(source, DataType) and isinstance(type, DataType)
    if source is BF16:
        return cast(Operand(f"pypto::from_bf16({value})", F32), type)
    if type is BF16 and source.is_int() and source.bits >= 32:  # through FP32, it would round twice
        helper = "int64_to_bf16" if source.is_signed_int() else "uint64_to_bf16"
        return Operand(f"pypto::{helper}({value})", type)
    if type is BF16:
        return Operand(f"pypto::to_bf16({cast(value, F32)})", type)
    if F16 in (source, type) and F32 not in (source, type):
        return cast(cast(value, F32), type)
    if source is F32 and type is BOOL:
        return _arithmetic(Builtin.NE, [value, Operand("0.0f", F32)], BOOL)
    if {source, type} == {F32, U64}:
        return Operand(f"pypto::{'from' if source is U64 else 'to'}_uint64({value})", type)
    if source.is_float() != type.is_float() and not (source.is_signed_int() or type.is_signed_int()):
        return value.cast(I64).cast(type)
    return value.cast(type)


def _arithmetic(op: str, args: Sequence[Operand], type: Type) -> Operand:
    if op in _PREFIX:
        return Operand(f"{_PREFIX[op]}{args[0]:()}", type, is_compound=True)
    left, right = args
    if op in FLOORED_DIVISIONS and right.value is None and not right.dtype.is_float():
        right = Operand(f"pypto::nonzero({right})", right.type)
    if op in _FUNCTIONS:
        is_overloaded = left.type is F32 and op in FLOORED_DIVISIONS
        template_arguments = "" if is_overloaded else f"<{left.ctype}>"
        return Operand(f"pypto::{_FUNCTIONS[op]}{template_arguments}({left}, {right})", type)
    symbol, level = _INFIX[op]
    if op in COMPARISONS and left.text == right.text and not left.dtype.is_float():  # clang warns of `x == x`
        return Operand("true" if op in (Builtin.EQ, Builtin.LE, Builtin.GE) else "false", BOOL)
    if op in (Builtin.SHL, Builtin.SHR):
        left = _wide(left)
    text = f"{_beside(left, symbol, level, is_left=True)} {symbol} {_beside(right, symbol, level, is_left=False)}"
    return Infix(text, type, is_compound=True, symbol=symbol, level=level)


def _beside(operand: Operand, symbol: str, level: int, is_left: bool) -> str:
    if isinstance(operand, Infix) and level != _BITS:
        reads_left_to_right = level in (_SUM, _PRODUCT) or operand.symbol == symbol == "&&"
        chains = is_left and operand.level == level and reads_left_to_right
        if operand.level > level or chains:
            return operand.text
    return f"{operand:()}"


def _wide(operand: Operand) -> Operand:
    """A small INT64 literal is written bare, which C takes for an `int`."""
    if operand.type is I64 and operand.value is not None:
        return Operand(f"(int64_t){operand:()}", I64)
    return operand
