"""Passing structs through the buffer that a block's cores share."""

from __future__ import annotations

from pypto_pro.schema import Form, Out, State, kernel_op
from pypto_pro.staging.builder import fail
from pypto_pro.staging.scalars import Integer
from pypto_pro.staging.values import Struct

__all__ = ["ssbuf_load", "ssbuf_store"]


def _check_words(struct_var: Struct, offset: Integer) -> None:
    if isinstance(offset, int) and (offset < 0 or offset % 4):
        fail("bad-value", f"the offset must be a multiple of 4 bytes, from 0, not {offset}", at="offset")
    # One field of 4 bytes or more pads the whole struct to whole words.
    if all(dtype.size < 4 for _, dtype, _ in struct_var.type.members()):
        fail("wrong-type", "the buffer moves 32-bit words, so the struct needs a field that wide", at="struct_var")


@kernel_op(Form("pypto::ssbuf_store({struct_var}, {offset})"), check=_check_words, sets=State.SSBUF)
def ssbuf_store(struct_var: Struct, offset: Integer) -> None:
    """Copy a struct to byte `offset` of the buffer that a block's cores share. Then signal the reader, on pipe S."""


@kernel_op(Form("pypto::ssbuf_load({struct_var}, {offset})"), check=_check_words, uses=State.SSBUF)
def ssbuf_load(struct_var: Out[Struct], offset: Integer) -> None:
    """Fill a struct from byte `offset` of that buffer."""
