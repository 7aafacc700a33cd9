"""Adds probes to the IR, and spells them in C++. `staging.probes` says what they are."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from pypto_pro import ir
from pypto_pro.core import types
from pypto_pro.core.diagnostics import Diagnostic
from pypto_pro.core.dtypes import BOOL
from pypto_pro.schema import Code, Effect, Form, Operand, Place, kernel_op
from pypto_pro.staging.builder import builder
from pypto_pro.staging.merging import is_opaque, parts
from pypto_pro.staging.probes import LOOK, SHOW, Probe, Statement
from pypto_pro.staging.scalars import Scalar, Value, as_expr
from pypto_pro.staging.values import AddrReg, Group, Mask, Reg, UnalignReg


def add_probe(probe: Probe, values: object, condition: bool | Scalar = True) -> int:
    """Give the probe its number. The kernel passes it if `condition` holds, with the run-time parts of `values`."""
    current = builder()
    for value in _shown_parts(values):
        probe.operands.setdefault(value.expr, len(probe.operands))
    probe.in_thread = current.in_simt
    number = len(current.probes.table)
    current.probes.table.append(probe)
    operands = as_expr(condition), ir.Pack(tuple(probe.operands))
    options = {"number": ir.Const(number), "in_thread": ir.Const(current.in_simt)}
    call = ir.Call(LOOK if isinstance(probe, Statement) else SHOW, operands, options, None, probe.span)
    current.block.append(ir.Assign((), call, probe.span))
    return number


def device_error(what: str, help: str = "remove it before running on an NPU") -> Diagnostic:
    """`what` completes "the device cannot ..."."""
    return Diagnostic("cpu-only", builder().span, f"the device cannot {what}: only the CPU target can", help)


def is_watched() -> Scalar:
    """Whether Python takes the kernel's probes. It does not on a device, or in a library for C++."""
    return Scalar(ir.Call("pl._is_watched", (), type=BOOL))


def holds_in_lanes(mask: Mask, active: Mask | None, width: int) -> Scalar:
    """Only for the condition of a probe."""
    if active is None:
        return Scalar(ir.Call("pl._holds_in_all_lanes", (mask.expr, as_expr(width)), type=BOOL))
    return Scalar(ir.Call("pl._holds_in_lanes", (mask.expr, active.expr, as_expr(width)), type=BOOL))


def _shown_parts(value: object) -> Iterator[Value]:
    if isinstance(value, Group):  # its cursor is the compiler's
        value = value.slots
    if is_opaque(value) or isinstance(value, UnalignReg | AddrReg):
        return
    if isinstance(value, Reg | Mask) and not builder().scope:  # it has ended with its vector function
        return
    if isinstance(value, Value) and not isinstance(value.expr, ir.Const):
        yield value
    for part in (parts(value) or {}).values():
        yield from _shown_parts(part)


def _as_probe_value(code: Code, value: Operand) -> str:
    """What makes a `model::probes::Value`."""
    match value.type:
        case None:
            return "{}"
        case types.RegType() | types.MaskType():
            return f"{{{value}}}"
        case types.TileType():
            return f"{{&{value:()}}}"
        case types.StructType():
            return f"{{&{value:()}, sizeof({value})}}"
        case types.ArrayType():
            return f"{{{value}, sizeof({value:()}[0]) * {value.type.length}}}"
    return f"{{model::to_word<{code.type(value.type)}>({value})}}"


def _write_probe(code: Code, condition: Operand, values: Operand, number: Operand, in_thread: Operand) -> None:
    # C++ has no empty arrays.
    shown = [_as_probe_value(code, value) for value in values.items] or ["{}"]
    code(f"PYPTO_PROBE({condition:()}, {number.value}, {in_thread}, {', '.join(shown)})")


@kernel_op(Form(_write_probe), place=Place.EITHER)
def _look(condition: Scalar, values: Sequence[object], *, number: int, in_thread: bool) -> None: ...


# It takes no lock, so that printing a tile cannot hide a race.
@kernel_op(Form(_write_probe), place=Place.EITHER, unlocked=lambda: ("values",))
def _show(condition: Scalar, values: Sequence[object], *, number: int, in_thread: bool) -> None: ...


@kernel_op(Form("PYPTO_IS_WATCHED", dst=BOOL), effect=Effect.PURE)
def _is_watched() -> Scalar: ...


@kernel_op(
    Form("model::probes::holds_in_lanes({mask}, nullptr, {width})", width=object, dst=BOOL),
    effect=Effect.PURE,
    place=Place.EITHER,
)
def _holds_in_all_lanes(mask: Mask, width: Scalar) -> Scalar: ...


@kernel_op(
    Form("model::probes::holds_in_lanes({mask}, &{active}, {width})", width=object, dst=BOOL),
    effect=Effect.PURE,
    place=Place.EITHER,
)
def _holds_in_lanes(mask: Mask, active: Mask, width: Scalar) -> Scalar: ...
