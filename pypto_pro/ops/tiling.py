"""How each core gets its copy of a tiling parameter."""

from __future__ import annotations

from pypto_pro.core.machine import BLOCK_BYTES, Core
from pypto_pro.core.types import StructType
from pypto_pro.schema import Code, Effect, Form, Operand, kernel_op
from pypto_pro.staging.builder import builder
from pypto_pro.staging.values import Pointer, Struct


def _copy_on_cube(code: Code, dst: Operand, source: Operand) -> None:
    code(f"copy_data_align64((uint8_t*)&{dst}, {source}, sizeof({dst}))")


def _copy_on_vector(code: Code, dst: Operand, source: Operand) -> None:
    """A vector core takes the bytes through the start of UB, before any tile is in use."""
    staged = code.name("staged")
    size = f"(sizeof({dst}) + {BLOCK_BYTES - 1}) / {BLOCK_BYTES} * {BLOCK_BYTES}"
    code(
        f"__ubuf__ uint8_t* {staged} = (__ubuf__ uint8_t*)get_imm(0)",
        f"copy_gm_to_ubuf_align_v2({staged}, {source}, 0, 1, {size}, 0, 0, false, 0, 0, 0)",
        "set_flag(PIPE_MTE2, PIPE_S, EVENT_ID0)",
        "wait_flag(PIPE_MTE2, PIPE_S, EVENT_ID0)",
        f"copy_data_align64((uint8_t*)&{dst}, {staged}, sizeof({dst}))",
    )


@kernel_op(
    Form(_copy_on_cube, on_cube=True),
    Form(_copy_on_vector, on_cube=False),
    result=lambda type: type,
    effect=Effect.CREATES,
)
def _copy_in(source: Pointer, *, type: StructType, on_cube: bool) -> Struct: ...


def read_tiling(source: Pointer, type: StructType) -> Struct:
    """This core's copy of a tiling parameter."""
    return _copy_in(source, type=type, on_cube=builder().core is Core.CUBE)
