"""Scalars: Python's numbers, and those that are known only at run time.

Operators convert their operands, conversions are checked, and checks compare. So `arithmetic`,
`conversions` and `checks` depend on each other, and inside this package are imported as modules.
"""

from pypto_pro.staging.scalars.arithmetic import OPERATORS, binary, unary
from pypto_pro.staging.scalars.base import (
    Integer,
    Number,
    Scalar,
    Value,
    as_expr,
    dtype_of,
    is_integer,
    known,
    saved,
    shareable,
)
from pypto_pro.staging.scalars.bounds import bounded, is_non_negative, known_factor, loop_counter, upper_bound
from pypto_pro.staging.scalars.checks import (
    REQUIRE,
    check_at_run_time,
    is_requirement,
    require,
    require_32_bits,
    require_range,
)
from pypto_pro.staging.scalars.conditions import is_between, is_multiple, logical, negate, select, truth
from pypto_pro.staging.scalars.conversions import (
    KEEP,
    convert,
    convert_exactly,
    is_whole,
    kept,
    may_lose_sign,
    stored,
    widen,
)
from pypto_pro.staging.scalars.promotion import common_type, is_plain_count, promote

__all__ = [
    "KEEP",
    "OPERATORS",
    "REQUIRE",
    "Integer",
    "Number",
    "Scalar",
    "Value",
    "as_expr",
    "binary",
    "bounded",
    "check_at_run_time",
    "common_type",
    "convert",
    "convert_exactly",
    "dtype_of",
    "is_between",
    "is_integer",
    "is_multiple",
    "is_non_negative",
    "is_plain_count",
    "is_requirement",
    "is_whole",
    "kept",
    "known",
    "known_factor",
    "logical",
    "loop_counter",
    "may_lose_sign",
    "negate",
    "promote",
    "require",
    "require_32_bits",
    "require_range",
    "saved",
    "select",
    "shareable",
    "stored",
    "truth",
    "unary",
    "upper_bound",
    "widen",
]
