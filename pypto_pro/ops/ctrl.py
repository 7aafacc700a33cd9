"""The CTRL register, which sets saturation and atomic modes for all that follows on its core."""

from __future__ import annotations

from pypto_pro.core.dtypes import I64, U64
from pypto_pro.core.enums import HF32RoundMode, SaturationFlagMode
from pypto_pro.core.machine import CTRL_RESET, Core
from pypto_pro.schema import Effect, Form, State, kernel_op, macro
from pypto_pro.schema.invoke import runs_here
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import fail, site
from pypto_pro.staging.scalars import Integer, Number, Scalar

__all__ = ["get_ctrl_spr", "get_saturation_flag", "reset_ctrl_spr", "set_ctrl_spr", "set_saturation_flag"]

_ATOMIC_BITS = range(6, 11)
_HF32, _HF32_TIES_AWAY = 46, 47
_MATMUL_DIRECTION = 51
_WRITABLE = frozenset((*_ATOMIC_BITS, 45, 48, 50, 53, 59, 60))
# The bit of each mode, and the value at which it saturates.
_SATURATION = {
    SaturationFlagMode.FLOAT: (48, 0),
    SaturationFlagMode.FLOAT8: (50, 0),
    SaturationFlagMode.INT: (53, 1),
    SaturationFlagMode.CAST: (59, 0),
}


@macro()
def set_ctrl_spr(start_bit: int, end_bit: int, value: Integer) -> None:
    """Write bits `start_bit` to `end_bit` of CTRL. Only bits 6 to 10, 45, 48, 50, 53, 59 and 60 are writable.

    | Bits | Meaning |
    |---|---|
    | 8 to 6 | Stores to global memory are atomic, on: 0 nothing, 1 FP32, 2 FP16, 3 INT16, 4 INT32, 5 INT8, 6 BF16 |
    | 10 to 9 | The atomic operation: 0 add, 1 max, 2 min |
    | 45 | 1: a matmul of two E4M3 operands reads them as HiF8 |
    | 48 | 0: float conversions, matmuls, and FP16 arithmetic and atomics saturate. It starts as 1; a reset gives 0 |
    | 50 | 1: NaN stays NaN when saturating to E4M3, E5M2 or E8M0 |
    | 53 | 1: integer arithmetic saturates |
    | 59 | 0: conversions to integers saturate |
    | 60 | 1: bits 48 and 59 decide for all conversions. 0: each one's `saturate=` does |
    """
    _check_writable(start_bit, end_bit)
    _check_value(start_bit, end_bit, scalars.widen(value))
    _write(start_bit, end_bit, value)


@macro()
def get_ctrl_spr(start_bit: int, end_bit: int) -> Scalar:
    """Bits `start_bit` to `end_bit` of CTRL, as an integer. Any bits can be read."""
    _check_range(start_bit, end_bit)
    return scalars.convert((_get_ctrl() & _word(_field(start_bit, end_bit))) >> start_bit, I64)


@macro()
def reset_ctrl_spr(start_bit: int, end_bit: int) -> None:
    """Give writable bits their default: 1 for bit 60, and 0 for the others."""
    _check_range(start_bit, end_bit)
    set_ctrl_spr(start_bit, end_bit, (CTRL_RESET & _field(start_bit, end_bit)) >> start_bit)


@macro()
def set_saturation_flag(mode: SaturationFlagMode, enable: bool) -> None:
    """Turn one kind of saturation on or off: CTRL bit 48, 50, 53 or 59 for FLOAT, FLOAT8, INT or CAST."""
    bit, on = _SATURATION[mode]
    set_ctrl_spr(bit, bit, on if enable else 1 - on)


@macro()
def get_saturation_flag(mode: SaturationFlagMode) -> Scalar:
    """Whether that kind of saturation is on."""
    bit, on = _SATURATION[mode]
    result: Scalar = scalars.binary("eq", get_ctrl_spr(bit, bit), on)
    return result


@macro(prefix="pl.system")
def set_mm_layout_transform(*, enabled: bool | int) -> None:
    """Choose whether matmuls fill the accumulator along n first, as a phased store reads it. No value changes."""
    bit = _field(_MATMUL_DIRECTION, _MATMUL_DIRECTION)
    _set_ctrl(_get_ctrl() | _word(bit) if enabled else _get_ctrl() & _word(~bit), bits=bit)


@macro(prefix="pl.system")
def enable_hf32() -> None:
    """Round the FP32 operands of later matmuls to HF32, which keeps 10 bits of the fraction and is faster.

    Sums stay FP32, and operands of other dtypes are not affected.
    """
    _write_on_cube(_HF32, 1)


@macro(prefix="pl.system")
def disable_hf32() -> None:
    """Give later matmuls all the bits of their FP32 operands, as when a kernel starts. The rounding mode is kept."""
    _write_on_cube(_HF32, 0)


@macro(prefix="pl.system")
def set_hf32_round_mode(mode: HF32RoundMode | Integer) -> None:
    """Choose how operands are rounded to HF32. It starts as NEAREST_EVEN. As an integer, 0 is away and 1 is even."""
    if isinstance(mode, HF32RoundMode):
        mode = 0 if mode is HF32RoundMode.NEAREST_AWAY else 1
    scalars.require_range("mode", scalars.widen(mode), 0, 1, at="mode")
    _write_on_cube(_HF32_TIES_AWAY, 1 - scalars.widen(mode))


@kernel_op(Form("(uint64_t)get_ctrl()", dst=U64), effect=Effect.READS, uses=State.CTRL)
def _get_ctrl() -> Scalar: ...


@kernel_op(Form("set_ctrl({word})", (U64,)), sets=State.CTRL)
def _set_ctrl(word: Number, *, bits: int) -> None:
    """`word` differs from what CTRL holds in `bits` at most."""


READ_CTRL, WRITE_CTRL = "pl._get_ctrl", "pl._set_ctrl"


def _write(start_bit: int, end_bit: int, value: Integer) -> None:
    field = _field(start_bit, end_bit)
    kept = _get_ctrl() & _word(~field)
    _set_ctrl(kept | (_word(value) << start_bit & _word(field)), bits=field)


def _write_on_cube(bit: int, value: Integer) -> None:
    if runs_here(site().name, Core.CUBE):
        _write(bit, bit, value)


def _word(value: Integer) -> Scalar:
    return scalars.convert(value, U64)


def _field(start_bit: int, end_bit: int) -> int:
    return (1 << end_bit + 1) - (1 << start_bit)


def _check_range(start_bit: int, end_bit: int) -> None:
    for name, bit, low in (("start_bit", start_bit, 0), ("end_bit", end_bit, start_bit)):
        if not low <= bit <= 63:
            fail("bad-call", f"{name} must be in [{low}, 63], got {bit}", at=name)


def _check_writable(start_bit: int, end_bit: int) -> None:
    _check_range(start_bit, end_bit)
    for bit in range(start_bit, end_bit + 1):
        if bit not in _WRITABLE:
            help = "the writable bits are 6 to 10, 45, 48, 50, 53, 59 and 60"
            at = "start_bit" if bit == start_bit else "end_bit"
            fail("unsupported-option", f"CTRL bit {bit} is read-only", help, at=at)


def _check_value(start_bit: int, end_bit: int, value: Integer) -> None:
    largest = _field(start_bit, end_bit) >> start_bit
    bits = f"bit {start_bit}" if start_bit == end_bit else f"bits {start_bit} to {end_bit}"
    scalars.require_range(f"the value of CTRL {bits}", value, 0, largest, at="value")
    for low, high, what in ((6, 8, "atomic dtype"), (9, 10, "atomic operation")):
        if start_bit <= low and high <= end_bit:
            names_one = scalars.binary("ne", value << start_bit & _field(low, high), _field(low, high))
            scalars.require(
                names_one, "bad-value", f"all ones in CTRL bits {low} to {high} names no {what}", at="value"
            )
