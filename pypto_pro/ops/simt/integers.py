"""Bit counts and integer products. Operands share one dtype, which literals take."""

from __future__ import annotations

from pypto_pro.core.dtypes import I32, I64, INT32S, U32, U64
from pypto_pro.ops.simt.families import binary, declare, ternary, unary
from pypto_pro.schema import Effect, Form, simt_op
from pypto_pro.staging.scalars import Number, Scalar

__all__ = [
    "brev", "byte_perm", "clz", "ffs", "hadd", "mul24", "mul_hi", "mul_i32_to_i64", "popcount", "rhadd", "sad",
]  # fmt: skip


def _counting(name: str) -> tuple[Form, Form]:
    return Form(f"__{name}({{value}})", (I32,)), Form(f"__{name}((long long){{value:()}})", value=I64, dst=I32)


def _helper(name: str) -> Form:
    return Form(f"pypto::{name}<{{lhs.ctype}}>({{lhs}}, {{rhs}})", INT32S)


popcount = declare(
    unary,
    "popcount",
    "How many bits are set.",
    Form("__popc({value})", value=U32, dst=I32),
    Form("__popc((unsigned long long){value:()})", value=U64, dst=I32),
)
brev = declare(
    unary,
    "brev",
    "The bits in reverse order.",
    Form("__brev({value})", (U32,)),
    Form("(uint64_t)__brev((unsigned long long){value:()})", (U64,)),
)
clz = declare(unary, "clz", "How many zeros lead the bits.", *_counting("clz"))
ffs = declare(unary, "ffs", "The place of the lowest set bit, counted from 1; 0 if there is none.", *_counting("ffs"))
mul_hi = declare(
    binary,
    "mul_hi",
    "The upper half of the whole product.",
    Form("__mulhi({lhs}, {rhs})", (I32,)),
    Form("__umulhi({lhs}, {rhs})", (U32,)),
    Form("(int64_t)__mul64hi({lhs}, {rhs})", (I64,)),
    Form("(uint64_t)__umul64hi({lhs}, {rhs})", (U64,)),
)
mul_i32_to_i64 = declare(
    binary,
    "mul_i32_to_i64",
    "The whole product, in 64 bits.",
    Form("(int64_t)__mul_i32toi64({lhs}, {rhs})", (I32,), dst=I64),
    Form("(uint64_t)__mul_i32toi64({lhs}, {rhs})", (U32,), dst=U64),
)
mul24 = declare(
    binary, "mul24", "The product of the low 24 bits, which are signed in INT32. It wraps.", _helper("mul24")
)
hadd = declare(binary, "hadd", "The mean, rounded down. It cannot overflow.", _helper("mean_down"))
rhadd = declare(binary, "rhadd", "The mean, rounded up. It cannot overflow.", _helper("mean_up"))
sad = declare(
    ternary,
    "sad",
    "`abs(lhs - rhs) + addend`. Only the sum wraps.",
    Form("(pypto::distance<{lhs.ctype}>({lhs}, {rhs}) + {addend:()})", INT32S, addend=U32, dst=U32),
)


@simt_op(Form("__byte_perm({lhs}, {rhs}, {selector})", (U32,)), effect=Effect.PURE)
def byte_perm(lhs: Number, rhs: Number, selector: Number) -> Scalar:
    """Byte i of the result is byte `(selector >> 4 * i) & 7` of the pair, in which `lhs` is bytes 0 to 3."""
