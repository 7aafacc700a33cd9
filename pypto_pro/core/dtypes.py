"""Element types."""

from __future__ import annotations

from enum import Enum
from typing import Literal

from pypto_pro.core.marks import builtin

Family = Literal["bool", "int", "uint", "float"]


class DataType(Enum):
    """A type of element. The C type of a 4-bit one holds two elements."""

    BOOL = ("bool", 8, "bool", "bool")
    INT4 = ("int4", 4, "int", "int4x2_t")
    INT8 = ("int8", 8, "int", "int8_t")
    INT16 = ("int16", 16, "int", "int16_t")
    INT32 = ("int32", 32, "int", "int32_t")
    INT64 = ("int64", 64, "int", "int64_t")
    UINT4 = ("uint4", 4, "uint", "uint8_t")
    UINT8 = ("uint8", 8, "uint", "uint8_t")
    UINT16 = ("uint16", 16, "uint", "uint16_t")
    UINT32 = ("uint32", 32, "uint", "uint32_t")
    UINT64 = ("uint64", 64, "uint", "uint64_t")
    FP16 = ("fp16", 16, "float", "half")
    BF16 = ("bf16", 16, "float", "bfloat16_t")
    FP32 = ("fp32", 32, "float", "float")
    FP8E4M3FN = ("fp8e4m3fn", 8, "float", "float8_e4m3_t")
    FP8E5M2 = ("fp8e5m2", 8, "float", "float8_e5m2_t")
    FP8E8M0 = ("fp8e8m0", 8, "float", "float8_e8m0_t")
    HF8 = ("hf8", 8, "float", "hifloat8_t")
    FP4E2M1 = ("fp4e2m1", 4, "float", "float4_e2m1x2_t")
    FP4E1M2 = ("fp4e1m2", 4, "float", "float4_e1m2x2_t")
    FP4 = ("fp4", 4, "float", "uint8_t")
    HF4 = ("hf4", 4, "float", "uint8_t")

    def __init__(self, label: str, bits: int, family: Family, ctype: str):
        self.label, self.bits, self.family, self.ctype = label, bits, family, ctype
        self.size = max(1, bits // 8)
        """Bytes in the C type."""

    __hash__ = object.__hash__  # Enum's own is written in Python, and dtypes are hashed all the time

    def __str__(self) -> str:
        return self.label

    def __repr__(self) -> str:
        return f"DT_{self.name}"

    @builtin
    def get_bit(self) -> int:
        return self.bits

    @builtin
    def is_float(self) -> bool:
        return self.family == "float"

    @builtin
    def is_int(self) -> bool:
        return self.family in ("int", "uint")

    @builtin
    def is_signed_int(self) -> bool:
        return self.family == "int"

    @builtin
    def is_unsigned_int(self) -> bool:
        return self.family == "uint"

    @builtin
    def to_c_type_string(self) -> str:
        return self.ctype

    @property
    def limits(self) -> tuple[int, int]:
        """The least and the greatest value of an integer type."""
        if self.family == "int":
            return -(1 << self.bits - 1), (1 << self.bits - 1) - 1
        return 0, 1 if self.family == "bool" else (1 << self.bits) - 1


BOOL = DataType.BOOL
I4, I8, I16, I32, I64 = DataType.INT4, DataType.INT8, DataType.INT16, DataType.INT32, DataType.INT64
U8, U16, U32, U64 = DataType.UINT8, DataType.UINT16, DataType.UINT32, DataType.UINT64
F16, BF16, F32 = DataType.FP16, DataType.BF16, DataType.FP32
E4M3, E5M2, E8M0, HF8 = DataType.FP8E4M3FN, DataType.FP8E5M2, DataType.FP8E8M0, DataType.HF8
E2M1, E1M2 = DataType.FP4E2M1, DataType.FP4E1M2

DTypes = tuple[DataType, ...]

INT8S: DTypes = (I8, U8)
INT16S: DTypes = (I16, U16)
INT32S: DTypes = (I32, U32)
INT64S: DTypes = (I64, U64)
NATIVE_INTS: DTypes = (*INT8S, *INT16S, *INT32S)
"""The integers that the vector unit computes on. It has no 64-bit arithmetic."""
INTS: DTypes = (*NATIVE_INTS, *INT64S)
FLOATS: DTypes = (F16, F32)
FLOATS_AND_BF16: DTypes = (F16, BF16, F32)
FP8S: DTypes = (E4M3, E5M2, E8M0, HF8)
FP4S: DTypes = (E2M1, E1M2)
SCALARS: DTypes = (BOOL, *INTS, *FLOATS_AND_BF16)
"""What a scalar can be. The narrower floats and 4-bit integers are only stored and converted."""


def signed(dtype: DataType) -> DataType:
    """The signed integer type of the same size."""
    return {1: I8, 2: I16, 4: I32, 8: I64}[dtype.size]


def unsigned(dtype: DataType) -> DataType:
    """The unsigned integer type of the same size."""
    return {1: U8, 2: U16, 4: U32, 8: U64}[dtype.size]
