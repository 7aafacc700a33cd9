"""How operations that only move bits treat the dtypes that their instructions lack."""

from __future__ import annotations

from pypto_pro.dtypes import FLOATS_AND_BF16, NATIVE_INTS, U8, U32, DataType
from pypto_pro.machine import REGISTER_BYTES
from pypto_pro.ops.vf import pairs
from pypto_pro.schema import Code, Operand

EVERY_DTYPE = tuple(DataType)
NATIVE = (*NATIVE_INTS, *FLOATS_AND_BF16)


def lanes_of(dtype: DataType) -> int:
    return REGISTER_BYTES // dtype.size


def carrier(dtype: DataType) -> DataType:
    return dtype if dtype in NATIVE else U32 if dtype.size == 8 else U8


def carried(register: Operand) -> Operand:
    return register.cast(carrier(register.dtype))


def carried_mask(code: Code, preg: Operand, dtype: DataType) -> Operand:
    """The mask that selects, among the lanes of the carrier, what `preg` selects among those of `dtype`."""
    if dtype.size < 8:
        return preg
    words, both = pairs.word_mask(code, preg), code.mask("both_words")
    code(f"pintlv_b32({both}, {code.mask('spare')}, {words}, {words})")
    return both


def all_lanes(code: Code, bits: int) -> Operand:
    every = code.mask("all")
    code(f"{every} = pset_b{bits}(PAT_ALL)")
    return every
