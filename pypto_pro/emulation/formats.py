"""The small floating-point formats that torch lacks, each as the table of its codes' values."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.uint8]
Values = NDArray[np.float64]

# A prefix code, then the widths of the exponent and the mantissa that follow it.
_HIF8_FIELDS = {"11": (4, 1), "10": (3, 2), "01": (2, 3), "001": (1, 3), "0001": (0, 3)}
_HIF8_INFINITY, _HIF8_NAN = 0x6F, 0x80


def _hif8_magnitude(code: int) -> float:
    bits = f"{code:07b}"
    for prefix, (exponent_bits, mantissa_bits) in _HIF8_FIELDS.items():
        if bits.startswith(prefix):
            # The exponent is a sign, then its magnitude without the leading 1.
            field = bits[len(prefix) : -mantissa_bits]
            exponent = int(f"{'+-'[int(field[0])]}1{field[1:]}", 2) if exponent_bits else 0
            return math.ldexp(1 + int(bits[-mantissa_bits:], 2) / 2**mantissa_bits, exponent)
    return math.ldexp(1, code - 23) if code else 0.0


# The code for infinity sits where 49152 would, and values that round to it overflow.
_HIF8 = np.array([_hif8_magnitude(code) for code in range(128)])
E2M1 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6])
E1M2 = np.arange(8) / 4


def encode_hif8(values: Values) -> Codes:
    """Round to nearest, ties away from zero. There is no -0."""
    order = np.argsort(_HIF8)
    codes = order[np.searchsorted(_midpoints(_HIF8[order]), np.abs(values), side="right")]
    signed = np.where((values < 0) & (codes != 0), codes | 0x80, codes)
    return np.where(np.isnan(values), _HIF8_NAN, signed).astype(np.uint8)


def decode_hif8(codes: Codes) -> Values:
    magnitudes = np.where(codes & 0x7F == _HIF8_INFINITY, np.inf, _HIF8[codes & 0x7F])
    return np.where(codes == _HIF8_NAN, np.nan, np.where(codes & 0x80, -magnitudes, magnitudes))


def encode_fp4(values: Values, magnitudes: Values) -> Codes:
    """Round to nearest, ties to even, clamping; NaN becomes 0. Pairs share a byte, the first in its low half."""
    values = np.where(np.isnan(values), 0, values)
    down, up = (np.searchsorted(_midpoints(magnitudes), np.abs(values), side=side) for side in ("left", "right"))
    codes = np.where(down % 2, up, down) | np.signbit(values) << 3
    return np.asarray(codes[..., 0::2] | codes[..., 1::2] << 4, np.uint8)


def decode_fp4(pairs: Codes, magnitudes: Values) -> Values:
    codes = np.stack([pairs & 15, pairs >> 4], axis=-1).reshape(*pairs.shape[:-1], pairs.shape[-1] * 2)
    return np.concatenate([magnitudes, -magnitudes])[codes]


def _midpoints(ascending: Values) -> Values:
    return (ascending[:-1] + ascending[1:]) / 2
