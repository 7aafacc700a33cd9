"""From registers to UB."""

from __future__ import annotations

from pypto_pro.dtypes import FLOATS_AND_BF16, INT64S, NATIVE_INTS
from pypto_pro.ops.vf import pairs
from pypto_pro.schema import Code, Form, Operand, vector_op
from pypto_pro.staging.scalars import Integer
from pypto_pro.staging.values import Mask, Pointer, Reg

__all__ = ["store_align"]


def _store_pairs(code: Code, tile: Operand, src: Operand, preg: Operand, offset: Operand) -> None:
    words, both = pairs.word_mask(code, preg), code.mask("both_words")
    code(
        f"pintlv_b32({both}, {code.mask('spare')}, {words}, {words})",
        f"vsts({src:uint32}, {tile:uint32}, {offset:int32} * 2, NORM_B32, {both})",
    )


@vector_op(
    Form("vsts({src}, {tile}, {offset:int32}, NORM_B{src.bits}, {preg})", (*NATIVE_INTS, *FLOATS_AND_BF16)),
    Form(_store_pairs, INT64S),
)
def store_align(tile: Pointer, src: Reg, preg: Mask, offset: Integer = 0, /) -> None:
    """Write the active lanes, from `offset` elements into the tile."""
