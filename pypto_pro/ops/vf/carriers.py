"""How operations that only move bits treat the dtypes that their instructions lack."""

from __future__ import annotations

from pypto_pro.core.dtypes import U8, U32, DataType
from pypto_pro.core.machine import REGISTER_BYTES
from pypto_pro.ops.vf import pairs
from pypto_pro.ops.vf.lanewise import NUMBERS
from pypto_pro.schema import Code, Operand

EVERY_DTYPE = tuple(DataType)


def lanes_of(dtype: DataType) -> int:
    return REGISTER_BYTES // dtype.size


def carrier(dtype: DataType) -> DataType:
    if dtype in NUMBERS:
        return dtype
    return U32 if dtype.size == 8 else U8


def carried(register: Operand) -> Operand:
    return register.cast(carrier(register.dtype))


def carried_mask(code: Code, preg: Operand, dtype: DataType) -> Operand:
    """The mask that selects, among the lanes of the carrier, what `preg` selects among those of `dtype`."""
    return pairs.both_words(code, preg) if dtype.size == 8 else preg


def all_lanes(code: Code, bits: int) -> Operand:
    return fixed_mask(code, bits, "ALL")


def fixed_mask(code: Code, bits: int, pattern: str) -> Operand:
    mask = code.mask(pattern.lower())
    code(f"{mask} = pset_b{bits}(PAT_{pattern})")
    return mask
