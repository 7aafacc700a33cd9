"""Spells the operators of scalar expressions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from pypto_pro.core.dtypes import BF16, BOOL, F16, F32, I64, U64, DataType
from pypto_pro.core.types import PointerType, RegType, Type
from pypto_pro.schema import Operand
from pypto_pro.schema.code import pointer_type

# Operators that have a level need no parentheses inside one of a lower level. All others always get them.
_INFIX: dict[str, tuple[str, int]] = {
    **{"mul": ("*", 4), "div": ("/", 4), "rem": ("%", 4), "add": ("+", 3), "sub": ("-", 3)},
    **{"eq": ("==", 2), "ne": ("!=", 2), "lt": ("<", 2), "le": ("<=", 2), "gt": (">", 2), "ge": (">=", 2)},
    **{"all": ("&&", 1), "any": ("||", 1)},
    **{"and": ("&", 0), "or": ("|", 0), "xor": ("^", 0), "shl": ("<<", 0), "shr": (">>", 0)},
}
_FUNCTIONS = {"floordiv": "floor_div", "mod": "floor_mod", "min": "minimum", "max": "maximum"}
_PREFIX = {"neg": "-", "invert": "~", "not": "!"}


@dataclass(frozen=True)
class Infix(Operand):
    symbol: str = ""
    level: int = 0


def spell(op: str, args: Sequence[Operand], type: Type) -> Operand:
    if op == "cast":
        return cast(args[0], type)
    if op == "select":
        # Two bare literals would make it an `int`.
        first = _wide(args[1]) if args[2].value is not None else args[1]
        return Operand(f"{args[0]:()} ? {first:()} : {args[2]:()}", type, is_compound=True)
    if op == "is_null":
        return Operand(f"pypto::is_null({args[0]})", type)
    if op in ("index", "trips"):
        return Operand(f"pypto::{op}({', '.join(map(str, args))})", type)
    if op == "data":
        assert isinstance(type, PointerType)
        return Operand(f"({pointer_type(type)}){args[0]:()}.data()", type)
    if args[0].type in (F16, BF16):  # the scalar unit computes in FP32
        wide = spell(op, [cast(arg, F32) for arg in args], type if type is BOOL else F32)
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
    if type is BF16:
        return Operand(f"pypto::to_bf16({cast(value, F32)})", type)
    if F16 in (source, type) and F32 not in (source, type):
        return cast(cast(value, F32), type)
    if source is F32 and type is BOOL:
        return _arithmetic("ne", [value, Operand("0.0f", F32)], BOOL)
    if {source, type} == {F32, U64}:
        return Operand(f"pypto::{'from' if source is U64 else 'to'}_uint64({value})", type)
    if source.is_float() != type.is_float() and not (source.is_signed_int() or type.is_signed_int()):
        return value.cast(I64).cast(type)
    return value.cast(type)


def _arithmetic(op: str, args: Sequence[Operand], type: Type) -> Operand:
    if op in _PREFIX:
        return Operand(f"{_PREFIX[op]}{args[0]:()}", type, is_compound=True)
    left, right = args
    if op in ("floordiv", "mod") and right.value is None and not right.dtype.is_float():
        right = Operand(f"pypto::nonzero({right})", right.type)
    if op in _FUNCTIONS:
        is_overloaded = left.type is F32 and op in ("floordiv", "mod")
        return Operand(f"pypto::{_FUNCTIONS[op]}{'' if is_overloaded else f'<{left.ctype}>'}({left}, {right})", type)
    symbol, level = _INFIX[op]
    if level == 2 and left.text == right.text and not left.dtype.is_float():  # clang warns of `x == x`
        return Operand("true" if op in ("eq", "le", "ge") else "false", BOOL)
    left = _wide(left) if op in ("shl", "shr") else left
    text = f"{_beside(left, symbol, level, is_left=True)} {symbol} {_beside(right, symbol, level, is_left=False)}"
    return Infix(text, type, is_compound=True, symbol=symbol, level=level)


def _beside(operand: Operand, symbol: str, level: int, is_left: bool) -> str:
    if isinstance(operand, Infix) and level:
        chains = is_left and operand.level == level and (level > 2 or operand.symbol == symbol == "&&")
        if operand.level > level or chains:
            return operand.text
    return f"{operand:()}"


def _wide(operand: Operand) -> Operand:
    return Operand(f"(int64_t){operand:()}", I64) if operand.type is I64 and operand.value is not None else operand
