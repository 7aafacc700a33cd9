"""From UB to registers."""

from __future__ import annotations

from pypto_pro.dtypes import FLOATS_AND_BF16, INT64S, NATIVE_INTS
from pypto_pro.schema import Form, vector_op
from pypto_pro.staging.scalars import Integer
from pypto_pro.staging.values import Pointer, Reg

__all__ = ["load_align"]


@vector_op(
    Form("vlds({dst}, {tile}, {offset:int32}, NORM)", (*NATIVE_INTS, *FLOATS_AND_BF16)),
    Form("vlds({dst:uint32}, {tile:uint32}, {offset:int32} * 2, NORM)", INT64S),
)
def load_align(tile: Pointer, offset: Integer = 0, /) -> Reg:
    """256 bytes, from `offset` elements into the tile."""
