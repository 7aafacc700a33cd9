"""Constants and comments as C++ text."""

from __future__ import annotations

import math
import os

from pypto_pro.core.diagnostics import Span
from pypto_pro.core.dtypes import BF16, BOOL, F16, F32, I32, I64, U32, U64, DataType
from pypto_pro.staging.constants import fit

_COMMENT_WIDTH = 110


def number(value: float, dtype: DataType) -> str:
    """Exactly `value` as `dtype`, but for small INT64 ones, which read better bare and which C widens by itself."""
    value = fit(value, dtype)
    if dtype is BOOL:
        return "true" if value else "false"
    if dtype.is_float():
        return {F32: "{}", F16: "(half){}", BF16: "pypto::to_bf16({})"}[dtype].format(_float(value))
    if value == I64.limits[0]:
        return "(int64_t)(-9223372036854775807LL - 1)"
    if dtype is U64:
        return f"(uint64_t){value:#x}ULL" if value > 0xFFFF else f"(uint64_t){value}"
    if dtype in (I32, I64) and abs(value) < 2**31:
        return str(value)
    if dtype is U32:
        return f"{value}u"
    suffix = "LL" if dtype is I64 else ""
    return f"({dtype.ctype}){value}{suffix}"


def string(text: str) -> str:
    """Octal escapes end after three digits, whatever follows; "?" could begin a trigraph."""
    escapes = {ord("\n"): "\\n", ord("\t"): "\\t", ord('"'): '\\"', ord("\\"): "\\\\", ord("?"): "\\?"}
    data = text.encode("utf-8", "backslashreplace")
    return '"' + "".join(escapes.get(b) or (chr(b) if 32 <= b < 127 else f"\\{b:03o}") for b in data) + '"'


def comment(span: Span) -> str:
    """The Python line, made safe: a final backslash would pull the next line of C++ into the comment."""
    text = f"{os.path.basename(span.file)}:{span.line}: {span.text.strip()}"
    if not text.isprintable():
        text = "".join(c if c.isprintable() else " " for c in text)
    text = text.replace("??", "? ?")
    return "// " + (text if len(text) <= _COMMENT_WIDTH else text[:_COMMENT_WIDTH] + "...").rstrip("\\ :")


def _float(value: float) -> str:
    if math.isnan(value):
        return '__builtin_nanf("")'
    if math.isinf(value):
        return "-__builtin_huge_valf()" if value < 0 else "__builtin_huge_valf()"
    # Nine digits are enough to tell any two FP32 values apart.
    roundings = (float(f"{value:.{digits}g}") for digits in range(1, 10))
    shortest = next(rounded for rounded in roundings if fit(rounded, F32) == value)
    return f"{shortest!r}f"
