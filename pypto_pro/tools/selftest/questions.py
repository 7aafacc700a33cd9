"""What the vendor's documents leave open. The questions whose probes may fault or hang a device come last."""

from __future__ import annotations

from typing import Any

import numpy as np

from pypto_pro.core.dtypes import BF16, F16, F32, HF8, I16, I32, I64, U32, DataType
from pypto_pro.core.enums import MaskPattern, VFRoundMode
from pypto_pro.language import Vf as vf
from pypto_pro.language import simt
from pypto_pro.tools.selftest import kernels
from pypto_pro.tools.selftest.kernels import each_trial
from pypto_pro.tools.selftest.probe import Bits, Probe, Trial

_SAMPLES = 2048
_INF, _NAN = float("inf"), float("nan")


def _bits(dtype: DataType, numbers: Any) -> Bits:
    return np.asarray(numbers, f"{dtype.family[0]}{dtype.size}").view(f"u{dtype.size}")


def _trial(label: str, dtype: DataType, operation: Any, *operands: Any, **more: Any) -> Trial:
    return Trial(label, dtype, tuple(_bits(dtype, numbers) for numbers in operands), operation, **more)


def _cast(label: str, source: DataType, to: DataType, numbers: Any, mode: str = "RINT", **more: Any) -> Trial:
    options = {"dtype": to, "round_mode": VFRoundMode[f"CAST_{mode}"]}
    return _trial(label, source, vf.astype, numbers, options=options, result=to, **more)


def _approximations() -> list[Trial]:
    wide, positive = np.linspace(-9, 10, _SAMPLES), np.geomspace(0.01, 200, _SAMPLES)
    return [
        trial
        for dtype in (F32, F16)
        for trial in (
            _trial(f"exp, {dtype}", dtype, vf.exp, wide),
            _trial(f"ln, {dtype}", dtype, vf.ln, positive),
            _trial(f"sqrt, {dtype}", dtype, vf.sqrt, positive),
            _trial(f"div, {dtype}", dtype, vf.div, wide, positive[::-1]),
        )
    ]


def _nan_payloads() -> list[Trial]:
    first = np.array([0x7FC01234, 0xFFC01234, 0x7F801234, 0x7FC01234, 0x3F800000, 0x7F800000], np.uint32)
    second = np.array([0x3F800000, 0x3F800000, 0x3F800000, 0x7FC05678, 0x7FC05678, 0xFF800000], np.uint32)
    return [
        *(Trial(name, F32, (first, second), getattr(vf, name)) for name in ("add", "mul", "max", "div")),
        Trial("to fp16", F32, (first[:3],), vf.astype, options={"dtype": F16}, result=F16),
    ]


def _float_saturation() -> list[Trial]:
    numbers = [1e5, -1e5, 3.4e38, _INF, -_INF, _NAN]
    return [
        _cast(
            f"to {dtype}, with bit 48 = {bit_48} and bit 59 = {bit_59}", F32, dtype, numbers, ctrl=(bit_48, bit_59, 1)
        )
        for dtype in (F16, BF16)
        for bit_48, bit_59 in ((0, 1), (1, 0))
    ]


def _fp16_arithmetic() -> list[Trial]:
    operands = [60000, -60000, _INF, _INF], [60000, -60000, 1, -_INF]
    return [_trial(f"add, with bit 48 = {bit}", F16, vf.add, *operands, ctrl=(bit, 0, 0)) for bit in (0, 1)]


def _truncate_saturation() -> list[Trial]:
    # BF16 has the upper half of FP32's bits.
    specials = {F16: _bits(F16, [_INF, -_INF, _NAN]), BF16: np.array([0x7F80, 0xFF80, 0x7FC0], np.uint16)}
    return [
        Trial(f"{dtype}, with bit 48 = 0 and bit 60 = {bit_60}", dtype, (bits,), vf.truncate, ctrl=(0, 0, bit_60))
        for dtype, bits in specials.items()
        for bit_60 in (1, 0)
    ]


def _matmul_saturation() -> list[Trial]:
    left, right = np.zeros((2, 16, 64))
    left[0, :3] = 3e38
    right[:3, :3] = [[1, -1, 1], [1, -1, 1], [0, 0, -1]]
    label = "x + x, -x - x and x + x - x for x = 3e38, with bit 48 = 0"
    return [_trial(label, F32, None, left.ravel(), right.ravel(), results=3)]


def _fp16_to_int16() -> list[Trial]:
    numbers = [32768, 40000, -40000, 65504, _INF, -_INF, _NAN]
    return [
        _cast("with bit 59 = 1", F16, I16, numbers, ctrl=(1, 1, 1)),
        _cast("with bit 60 = 0 and saturate off", F16, I16, numbers, ctrl=(1, 0, 0)),
    ]


def _directed_overflow() -> list[Trial]:
    numbers = [65505, -65505, 1e6, -1e6]
    return [_cast(f"to fp16, {mode}", F32, F16, numbers, mode) for mode in ("FLOOR", "CEIL", "TRUNC", "ODD")]


def _mask_bits() -> list[Trial]:
    words = {"gives_mask": True, "result": U32, "results": 8}
    pattern = {"pattern": MaskPattern.VL3, "dtype": F32}
    return [
        _trial("the 256 bits of pattern VL3, for 32-bit lanes", F32, vf.create_mask, options=pattern, **words),
        _trial("the 256 bits of a == b, for 32-bit lanes", F32, vf.eq, [1] * 8, [1] * 8, **words),
    ]


def _division_by_zero() -> list[Trial]:
    return [
        _trial(str(dtype), dtype, vf.div, [7, -7, 0, dtype.limits[0], -7], [0, 0, 0, -1, 2]) for dtype in (I32, I16)
    ]


def _left_shift() -> list[Trial]:
    return [
        _trial(str(dtype), dtype, vf.shift_left, [1, dtype.limits[1], dtype.limits[0], -1], [top, 1, 1, top + 1])
        for dtype, top in ((I32, 31), (I16, 15))
    ]


def _simt_library() -> list[Trial]:
    numbers = np.linspace(-4, 3.875, 64)
    return [_trial(name, F32, getattr(simt, name), numbers) for name in ("exp2", "sin", "tanh", "erf")]


def _signed_zeros() -> list[Trial]:
    return [
        _trial("truncate", F32, vf.truncate, [-0.25, -0.0, 0.25]),
        _trial("div", F32, vf.div, [-0.0, 0.0, -1, -1e-30], [2, -2, _INF, 1e30]),
    ]


_CTRL = [Trial("bits 0 to 31, then 32 to 63", U32, (), results=2)]
_COPY = [Trial("a copy", U32, (np.arange(64, dtype=np.uint32) * 0x01010101 + 0x10203040,), copies=True)]
_WORDS = _COPY[0].operands[0]
_PRINTED = f"pypto-pro prints {_WORDS[1]}, {_WORDS[1]:x}, {-(2**40) - int(_WORDS[0])} and 2.500000"

_PROBES = [
    Probe("exact-bits", "What are the exact bits of exp, ln, sqrt and div?", _approximations(), each_trial),
    Probe("nan-payloads", "What becomes of the payload of a NaN?", _nan_payloads(), each_trial),
    Probe(
        "float-saturation", "Does CTRL bit 48 or 59 saturate FP32 to FP16 and BF16?", _float_saturation(), each_trial
    ),
    Probe("fp16-arithmetic", "Does FP16 arithmetic saturate while CTRL bit 60 is 0?", _fp16_arithmetic(), each_trial),
    Probe("truncate-saturation", "Does CTRL bit 48 saturate truncate?", _truncate_saturation(), each_trial),
    Probe(
        "matmul-saturation",
        "Does CTRL bit 48 saturate a matmul's result, or each partial sum?",
        _matmul_saturation(),
        kernels.saturating_matmul,
    ),
    Probe("ctrl-at-entry", "What does CTRL hold when a kernel starts?", _CTRL, kernels.ctrl_at_entry),
    Probe("fp16-to-int16", "Does FP16 to INT16 wrap or clamp without saturation?", _fp16_to_int16(), each_trial),
    Probe(
        "directed-overflow", "What does an overflow give under a directed rounding?", _directed_overflow(), each_trial
    ),
    Probe("mask-bits", "What are the other bits of a lane in a mask?", _mask_bits(), each_trial),
    Probe("left-shift", "Does a left shift keep the sign bit?", _left_shift(), each_trial),
    Probe(
        "hybrid-rounding",
        "Does CAST_HYBRID round up a value that HiF8 holds exactly?",
        [_cast("fp32 to hf8", F32, HF8, [1, 16, -16, 20, 256, 2**-6], "HYBRID")],
        each_trial,
    ),
    Probe(
        "arange-ties",
        "Which way does an FP16 arange round a tie?",
        [_trial("from 2048", F16, vf.arange, constants=(2048.0, F16), results=8)],
        each_trial,
    ),
    Probe("signed-zeros", "What sign has a zero from truncate or div?", _signed_zeros(), each_trial),
    Probe(
        "scalar-overflow",
        "Does a signed scalar wrap, or does bisheng assume that it never overflows?",
        [_trial("x + 1 > x", I64, None, [2**63 - 1, 5])],
        kernels.scalar_overflow,
    ),
    Probe("printing", "Does printf work?", _COPY, kernels.printing, prints=_PRINTED),
    Probe(
        "tiling-object",
        "Do both kinds of core receive a tiling object?",
        _COPY,
        kernels.tiling_object,
        tiling=_WORDS.tobytes(),
    ),
    Probe("simt-library", "Does the SIMT library work beside PTO?", _simt_library(), kernels.simt_library),
    Probe("simt-high-tiles", "Can threads use a tile that ends at 216 KiB?", _COPY, kernels.simt_high_tiles),
    Probe("division-by-zero", "What does an integer division by zero give?", _division_by_zero(), each_trial),
    Probe(
        "host-saturation",
        "Does bit 48 start as 0 once the host has asked for saturation?",
        _CTRL,
        kernels.ctrl_at_entry,
        host_saturates=True,
    ),
    Probe("sync-all", "Does sync_all hold the blocks of a vector kernel?", _COPY, kernels.vector_sync_all, blocks=2),
    Probe(
        "sync-all-mixed", "Does sync_all hold the blocks of a mixed kernel?", _COPY, kernels.mixed_sync_all, blocks=2
    ),
    Probe("spill-reserve", "Are the last 8 KiB of UB usable when nothing spills?", _COPY, kernels.spill_reserve),
    Probe("event-ids", "Do event ids 8 to 15 work?", _COPY, kernels.high_event_ids),
]
PROBES = {probe.name: probe for probe in _PROBES}
