"""Which dtypes of torch and numpy may stand for each of ours."""

from __future__ import annotations

from typing import Any, NamedTuple

from pypto_pro.core.annotations import Ptr, Tensor
from pypto_pro.core.dtypes import BF16, E4M3, E5M2, E8M0, F16, F32, HF8, U8, U16, U32, DataType
from pypto_pro.runtime.packing import Unfit

# The names that torch, numpy and ml_dtypes give to each dtype, where it is not our own.
_NAMES = {
    F16: "float16",
    BF16: "bfloat16",
    F32: "float32",
    E4M3: "float8_e4m3fn",
    E5M2: "float8_e5m2",
    E8M0: "float8_e8m0fnu",
    DataType.FP4E2M1: "float4_e2m1fn_x2",
    HF8: "uint8",
}
# torch can do little with these, so programs keep their bits in integers of the same size.
_STORED_AS_BITS = {U16, U32, E4M3, E5M2, E8M0, *(dtype for dtype in DataType if dtype.bits == 4)}
_UNPACKED = ("float4_e2m1fn", "int4", "uint4")


class Misreading(NamedTuple):
    """The kernel would take an argument's bytes for other values. A program may allow that."""

    problem: str
    help: str
    is_mild: bool = False


def torch_dtype_name(dtype: DataType) -> str:
    if dtype.bits == 4:
        return _NAMES.get(dtype, "uint8")
    return _NAMES.get(dtype, dtype.label)


def our_dtype(theirs: Any) -> DataType | None:
    """None for a dtype that the chip lacks, such as float64."""
    name = _name_of(theirs)
    if name == "uint8":
        return U8
    return next((dtype for dtype in DataType if torch_dtype_name(dtype) == name), None)


def takes_any_tensor(declared: Tensor | Ptr, chosen: DataType | None) -> bool:
    """A pointer to bytes says nothing of what it points to, unless the launch's dtypes do."""
    return isinstance(declared, Ptr) and declared.dtype is U8 and chosen is None


def check_dtype(declared: Tensor | Ptr, chosen: DataType | None, theirs: Any) -> Misreading | None:
    """Raises if an array of dtype `theirs` cannot be passed at all. `chosen` is from the launch's dtypes."""
    if not getattr(theirs, "isnative", True) or getattr(theirs, "hasobject", False):
        raise Unfit("launch-type", f"has dtype {theirs}, which is not plain data in this machine's byte order")
    if takes_any_tensor(declared, chosen):
        return None
    given = _name_of(theirs)
    if given in _UNPACKED:
        raise Unfit("launch-type", f"has dtype {given}, one value to a byte", "pack two to a byte, as uint8")
    if isinstance(declared, Tensor) and (misreading := _check_tensor(declared.dtype, theirs)):
        return misreading
    if given == "uint8":  # bytes, such as a workspace
        return None
    if chosen is not None:
        return _compare(theirs, chosen, f"has dtype {given}, but the launch's dtypes give it {chosen!r}")
    return _compare(theirs, declared.dtype, f"has dtype {given}, but is declared {declared!r}")


def _check_tensor(dtype: DataType, theirs: Any) -> Misreading | None:
    given, wanted = _name_of(theirs), torch_dtype_name(dtype)
    problem = f"has dtype {given}, but is declared {dtype!r}"
    if given != wanted and dtype not in _STORED_AS_BITS:
        raise Unfit("launch-type", problem, f"pass a tensor of {wanted}, or change the annotation")
    return _compare(theirs, dtype, problem)


def _compare(theirs: Any, dtype: DataType, problem: str) -> Misreading | None:
    given, wanted = _name_of(theirs), torch_dtype_name(dtype)
    may_carry_bits = given.startswith(("int", "uint")) and theirs.itemsize == dtype.size
    if given == wanted or (may_carry_bits and dtype in _STORED_AS_BITS):
        return None
    # numpy has no BF16 or HiF8, but an integer for FP16 or FP32 is a conversion that was forgotten.
    is_mild = may_carry_bits and dtype not in (F16, F32)
    help = f"convert it to {wanted}; if its bytes are meant to be read as they are, view it as {wanted}"
    return Misreading(problem, help, is_mild)


def _name_of(theirs: Any) -> str:
    return str(theirs).removeprefix("torch.")
