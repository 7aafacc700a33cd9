"""The maths that a thread has instructions for. Operands share one dtype, which literals take."""

from __future__ import annotations

from collections.abc import Callable

from pypto_pro.core.dtypes import BOOL, F32, I32, I64, INTS, DataType
from pypto_pro.ops.simt.families import HALVES, binary, declare, on_floats, on_halves, ternary, unary
from pypto_pro.schema import Form
from pypto_pro.staging.scalars import Number, Scalar

__all__ = [
    "abs", "ceil", "equ", "exp", "floor", "fma", "fma_relu", "geu", "gtu", "isfinite", "isinf", "isnan", "leu", "log",
    "ltu", "max", "max_nan", "min", "min_nan", "rcp", "rint", "round", "rsqrt", "saturate", "sqrt", "trunc",
]  # fmt: skip


def _rounding(value: Number, *, dtype: DataType | None = None) -> Scalar: ...


def _to_nearest(name: str, letter: str, ties: str) -> Callable[..., Scalar]:
    doc = f"The nearest whole number; ties go {ties}. With `dtype=pl.DT_INT64`, an FP32 value gives an integer."
    to_integer = f"__cvt_int64_t<ROUND::{letter}, RoundingSaturation::RS_ENABLE_VALUE>({{value}})"
    forms = *on_floats(f"__{name}f({{value}})", dtype=None), Form(to_integer, value=F32, dst=I64, dtype=I64)
    return declare(_rounding, name, doc, *forms)


def _extreme(name: str, what: str) -> Callable[[Number, Number], Scalar]:
    integers = Form(f"pypto::{name}imum<{{lhs.ctype}}>({{lhs}}, {{rhs}})", INTS)
    floats = on_floats(f"pypto::{name}_number({{lhs}}, {{rhs}})")
    return declare(binary, name, f"The {what} of the two. A NaN operand is ignored.", *floats, integers)


def _unordered(name: str, test: str, words: str) -> Callable[[Number, Number], Scalar]:
    return declare(binary, name, f"Whether `lhs` is {words} `rhs`, or either is NaN.", *on_halves(test, dst=BOOL))


abs = declare(
    unary,
    "abs",
    "The magnitude. The lowest integer stays as it is.",
    *on_floats("__fabsf({value})"),
    Form("pypto::magnitude<{value.ctype}>({value})", (I32, I64)),
)
min = _extreme("min", "smaller")
max = _extreme("max", "larger")
min_nan = declare(binary, "min_nan", "The smaller, or NaN if either is.", *on_halves("pypto::min_nan({lhs}, {rhs})"))
max_nan = declare(binary, "max_nan", "The larger, or NaN if either is.", *on_halves("pypto::max_nan({lhs}, {rhs})"))
fma = declare(
    ternary, "fma", "`lhs * rhs + addend`, rounded once.", Form("__fma({lhs}, {rhs}, {addend})", (F32, *HALVES))
)
fma_relu = declare(
    ternary,
    "fma_relu",
    "`fma`, with a negative result replaced by 0. NaN stays.",
    *(
        Form(f"pypto::to_{d}(pypto::max_nan(pypto::from_{d}(__fma({{lhs}}, {{rhs}}, {{addend}})), 0.0f))", (d,))
        for d in HALVES
    ),
)

floor = declare(unary, "floor", "Round down to a whole number.", *on_floats("__floorf({value})"))
ceil = declare(unary, "ceil", "Round up to a whole number.", *on_floats("__ceilf({value})"))
trunc = declare(unary, "trunc", "Round toward zero to a whole number.", *on_floats("pypto::truncate({value})"))
rint = _to_nearest("rint", "R", "to even")
round = _to_nearest("round", "A", "away from zero")
saturate = declare(unary, "saturate", "Clamp to 0..1. NaN gives 0.", Form("__saturatef({value})", (F32,)))

sqrt = declare(unary, "sqrt", "The square root.", *on_floats("pypto::square_root({value})"))
rsqrt = declare(unary, "rsqrt", "1 over the square root.", *on_floats("(1.0f / pypto::square_root({value}))"))
rcp = declare(unary, "rcp", "1 over the value.", *on_halves("1.0f / {value}"))
exp = declare(unary, "exp", "e to the power of the value.", *on_floats("pypto::exponential({value})"))
log = declare(unary, "log", "The natural logarithm.", *on_floats("pypto::logarithm({value})"))

isnan = declare(unary, "isnan", "Whether it is NaN.", *on_floats("__isnan({value})", dst=BOOL))
isinf = declare(unary, "isinf", "Whether it is infinite.", *on_floats("__isinf({value})", dst=BOOL))
isfinite = declare(
    unary, "isfinite", "Whether it is neither NaN nor infinite.", *on_floats("__isfinite({value})", dst=BOOL)
)
equ = _unordered("equ", "pypto::equal_or_nan({lhs}, {rhs})", "equal to")
ltu = _unordered("ltu", "(!({lhs} >= {rhs}))", "less than")
leu = _unordered("leu", "(!({lhs} > {rhs}))", "at most")
gtu = _unordered("gtu", "(!({lhs} <= {rhs}))", "greater than")
geu = _unordered("geu", "(!({lhs} < {rhs}))", "at least")
