"""The statement behind `staging.scalars.require`. The CPU target checks it, and on the device it is nothing."""

from __future__ import annotations

from collections.abc import Sequence

from pypto_pro.core.dtypes import BOOL, U64, DataType
from pypto_pro.schema import Code, Effect, Form, Operand, Place, kernel_op
from pypto_pro.staging.scalars import Number, Scalar


def _printable(value: Operand) -> str:
    """As the type that the conversion in `staging.scalars.require` reads."""
    if value.dtype.is_float():
        return f"(double){value:()}"
    return f"({'unsigned ' if value.type is U64 else ''}long long){value:()}"


def _write_requirement(code: Code, condition: Operand, values: Operand, kind: Operand, message: Operand) -> None:
    arguments = [condition.text, kind.text, message.text, *map(_printable, values.items)]
    code(f"PYPTO_REQUIRE({', '.join(arguments)})")


@kernel_op(Form(_write_requirement), place=Place.EITHER)
def _require(condition: Scalar, values: Sequence[Scalar], *, kind: str, message: str) -> None: ...


def _write_kept(code: Code, dst: Operand, value: Operand, fits: Operand) -> None:
    conversion = "%llu" if value.type is U64 else "%lld"
    message = (
        f"{conversion} does not fit {dst.dtype.name}, the type that it is given here, since none holds both a UINT64 "
        "and a negative number; give the values one type with pl.astype"
    )
    code(f'PYPTO_REQUIRE({fits}, "bad-operand", "{message}", {_printable(value)})', f"{dst} = {value.cast(dst.dtype)}")


@kernel_op(
    Form(_write_kept, value=object, fits=object),
    result=lambda dtype: dtype,
    effect=Effect.READS,
    place=Place.EITHER,
)
def _keep_value(value: Number, fits: Number, *, dtype: DataType) -> Scalar: ...


@kernel_op(Form("model::is_whole({value})", value=object, dst=BOOL), effect=Effect.PURE, place=Place.EITHER)
def _is_whole(value: Scalar) -> Scalar: ...


@kernel_op(
    Form("model::stays_finite({value}, {limit})", value=object, limit=object, dst=BOOL),
    effect=Effect.PURE,
    place=Place.EITHER,
)
def _stays_finite(value: Scalar, limit: Scalar) -> Scalar: ...
