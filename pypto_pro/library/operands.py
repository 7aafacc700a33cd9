"""What the library asks of the compiler itself: errors in its own name, and constants that stay out of loops."""

from __future__ import annotations

from pypto_pro._errors import error
from pypto_pro.core.diagnostics import calling_line
from pypto_pro.core.dtypes import F32
from pypto_pro.ops.vf.moves import full
from pypto_pro.schema import Place, implicit, vector_macro
from pypto_pro.staging.builder import builder, fail, is_building
from pypto_pro.staging.scalars import Number
from pypto_pro.staging.values import Mask, Reg, describe

__all__ = ["check_operands", "check_option", "to_register"]


@vector_macro(place=Place.PYTHON)
def _check_operands(function: str, preg: object, /, **operands: object) -> None:
    """Each operand is an FP32 register; of two, one may be a number."""
    if not is_building():
        message = f"vf.{function} can be used only in a kernel, or in a function that a kernel calls"
        raise error("outside-kernel", calling_line(), message, "decorate the kernel with @pl.jit and launch it")
    if not builder().scope:
        help = "put it under `with pl.vector_scope():`, or in a function decorated with @pl.vector_function"
        fail("wrong-place", f"vf.{function} can be used only inside a vector function", help)
    if preg is not None and not isinstance(preg, Mask):
        fail("wrong-type", f"preg of vf.{function} must be a mask, not {describe(preg)}")

    has_register = any(isinstance(operand, Reg) for operand in operands.values())
    for name, operand in operands.items():
        if isinstance(operand, Reg) and operand.dtype is not F32:
            message = f"unsupported dtype: vf.{function} works on FP32, but {name} is {describe(operand)}"
            help = "load it with vf.load_as(tile, at, pl.DT_FP32), or convert it with vf.astype"
            fail("unsupported-dtype", message, help)
        if not isinstance(operand, Reg) and not (has_register and isinstance(operand, Number)):
            help = "vf.load_as makes a register from a tile, and vf.full from a number"
            fail("wrong-type", f"{name} of vf.{function} must be an FP32 register, not {describe(operand)}", help)


@vector_macro()
def _check_option(function: str, name: str, value: object, choices: object, /) -> None:
    assert isinstance(choices, tuple)
    if not isinstance(value, str) or value not in choices:
        shown = repr(value) if isinstance(value, str) else describe(value)
        help = f"{name} must be {' or '.join(map(repr, choices))}; a mask is given as preg="
        fail("unsupported-option", f"vf.{function} does not support {shown} as {name}", help)


@vector_macro()
def _to_register(value: Reg | Number, /) -> Reg:
    """A number fills an FP32 register, which is made once for the vector function if one is free."""
    if isinstance(value, Reg):
        return value
    with implicit():
        return full(value, dtype=F32)


# An underscore keeps an operation out of the reference.
check_operands, check_option, to_register = _check_operands, _check_option, _to_register
