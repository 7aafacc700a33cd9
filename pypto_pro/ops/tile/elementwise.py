"""Arithmetic on each element of the destination's valid shape. The destination may be one of the operands."""

from __future__ import annotations

from pypto_pro.core.dtypes import BF16, F16, F32, FLOATS, I8, I16, I32, INT16S, INT32S, INTS, NATIVE_INTS
from pypto_pro.core.enums import MemorySpace, PipeType, TensorLayout
from pypto_pro.core.machine import MEMORIES
from pypto_pro.ops.tile.vector_pipe import (
    DIVISIBLE,
    DN,
    NATIVE_NUMBERS,
    ND,
    NUMBERS,
    check_elementwise,
    check_one_row,
    check_plain,
    operand,
    tile_op,
    tile_or_scalar,
    type_names,
)
from pypto_pro.ops.vf.shifts import check_shift_count
from pypto_pro.schema import Code, Form, InOut, Operand, Out, Scratch
from pypto_pro.staging.builder import fail
from pypto_pro.staging.scalars import Number, Scalar
from pypto_pro.staging.values import Tile, describe

__all__ = [
    "abs", "add", "and_", "axpy", "div", "exp", "expands", "fill_index", "log", "mul", "neg", "not_", "or_", "partadd",
    "partmax", "partmin", "partmul", "recip", "relu", "rem", "rsqrt", "shl", "shr", "sqrt", "sub", "xor",
]  # fmt: skip


@tile_op(*tile_or_scalar("TADD", NUMBERS))
def add(out: Out[Tile], lhs: Tile, rhs: Tile | Number) -> None:
    """`lhs + rhs`. Integers wrap."""


@tile_op(*tile_or_scalar("TSUB", NUMBERS))
def sub(out: Out[Tile], lhs: Tile, rhs: Tile | Number) -> None:
    """`lhs - rhs`. Integers wrap."""


@tile_op(*tile_or_scalar("TMUL", (*DIVISIBLE, BF16)))
def mul(out: Out[Tile], lhs: Tile, rhs: Tile | Number) -> None:
    """`lhs * rhs`. Integers wrap."""


@tile_op(*tile_or_scalar("TDIV", DIVISIBLE))
def div(out: Out[Tile], lhs: Tile, rhs: Tile | Number) -> None:
    """`lhs / rhs`. Floats flush subnormals to zero. Integers round toward zero, and a zero divisor is undefined."""


# The last argument is a scratch tile that this chip does not touch.
@tile_op(
    Form("TREM({out}, {lhs}, {rhs}, {rhs})", DIVISIBLE),
    Form("TREMS({out}, {lhs}, {rhs}, {lhs})", DIVISIBLE, rhs=Scalar),
)
def rem(out: Out[Tile], lhs: Tile, rhs: Tile | Number) -> None:
    """`lhs - floor(lhs / rhs) * rhs`, which has the sign of `rhs`. Floats round each step to FP32."""


@tile_op(*tile_or_scalar("TAND", NATIVE_INTS))
def and_(out: Out[Tile], lhs: Tile, rhs: Tile | Number) -> None:
    """`lhs & rhs`."""


@tile_op(*tile_or_scalar("TOR", NATIVE_INTS))
def or_(out: Out[Tile], lhs: Tile, rhs: Tile | Number) -> None:
    """`lhs | rhs`."""


@tile_op(
    Form("TXOR({out}, {lhs}, {rhs}, {tmp})", NATIVE_INTS, tmp=object),
    Form("TXORS({out}, {lhs}, {rhs}, {tmp})", NATIVE_INTS, rhs=Scalar, tmp=object),
)
def xor(out: Out[Tile], lhs: Tile, rhs: Tile | Number, tmp: Scratch[Tile]) -> None:
    """`lhs ^ rhs`. `tmp` is a scratch tile."""


@tile_op(Form("TNOT({out}, {src})", NATIVE_INTS))
def not_(out: Out[Tile], src: Tile) -> None:
    """`~src`."""


def _check_shift(rhs: Tile | Number) -> None:
    check_elementwise()
    check_shift_count(rhs, at="rhs")


@tile_op(*tile_or_scalar("TSHL", INTS), check=_check_shift)
def shl(out: Out[Tile], lhs: Tile, rhs: Tile | Number) -> None:
    """`lhs << rhs`. A negative count is undefined."""


@tile_op(*tile_or_scalar("TSHR", INTS), check=_check_shift)
def shr(out: Out[Tile], lhs: Tile, rhs: Tile | Number) -> None:
    """`lhs >> rhs`, which keeps the sign of a signed dtype. A negative count is undefined."""


@tile_op(Form("TNEG({out}, {src})", (*DIVISIBLE, BF16)))
def neg(out: Out[Tile], src: Tile) -> None:
    """`src * -1`."""


@tile_op(Form("TABS({out}, {src})", (I8, I16, I32, *FLOATS)))
def abs(out: Out[Tile], src: Tile) -> None:
    """The magnitude. The lowest integer stays as it is."""


@tile_op(Form("TRELU({out}, {src})", (I32, *FLOATS)))
def relu(out: Out[Tile], src: Tile) -> None:
    """`max(src, 0)`. NaN stays."""


@tile_op(Form("TEXP({out}, {src})", FLOATS))
def exp(out: Out[Tile], src: Tile) -> None:
    """`e ** src`, within one step. Subnormal results become 0."""


@tile_op(Form("TLOG({out}, {src})", FLOATS))
def log(out: Out[Tile], src: Tile) -> None:
    """The natural logarithm, within one step. Subnormal operands count as 0."""


@tile_op(Form("TSQRT({out}, {src})", FLOATS))
def sqrt(out: Out[Tile], src: Tile) -> None:
    """The square root, within one step. Subnormal operands count as 0."""


@tile_op(Form("TRSQRT({out}, {src})", FLOATS))
def rsqrt(out: Out[Tile], src: Tile) -> None:
    """`1 / sqrt(src)`, as a square root and then a division."""


@tile_op(Form("TRECIP({out}, {src})", FLOATS))
def recip(out: Out[Tile], src: Tile) -> None:
    """`1 / src`."""


@tile_op(Form("TAXPY({out}, {src}, {alpha})", (F16, F32, F16), out=(F16, F32, F32)))
def axpy(out: InOut[Tile], src: Tile, alpha: Number) -> None:
    """`out + alpha * src`, rounded once. `alpha` is first converted to the dtype of `src`."""


@tile_op(Form("TPARTADD({out}, {src0}, {src1})", NUMBERS), check=check_plain)
def partadd(out: Out[Tile], src0: Tile, src1: Tile) -> None:
    """The sum where both operands are valid, and elsewhere the one that is. One has the valid shape of `out`."""


@tile_op(Form("TPARTMUL({out}, {src0}, {src1})", NATIVE_NUMBERS), check=check_plain)
def partmul(out: Out[Tile], src0: Tile, src1: Tile) -> None:
    """The product where both operands are valid, and elsewhere the one that is. One has the valid shape of `out`."""


@tile_op(Form("TPARTMAX({out}, {src0}, {src1})", NUMBERS), check=check_plain)
def partmax(out: Out[Tile], src0: Tile, src1: Tile) -> None:
    """The larger where both operands are valid, and elsewhere the one that is. One has the valid shape of `out`."""


@tile_op(Form("TPARTMIN({out}, {src0}, {src1})", NUMBERS), check=check_plain)
def partmin(out: Out[Tile], src0: Tile, src1: Tile) -> None:
    """The smaller where both operands are valid, and elsewhere the one that is. One has the valid shape of `out`."""


def filling_pipe(out: Tile) -> PipeType:
    """L1 is filled by the pipe that loads it."""
    return PipeType.MTE2 if out.space is MemorySpace.Mat else PipeType.V


def _check_fill(out: Tile) -> None:
    if out.space is not MemorySpace.Mat:
        operand("out", (ND,) if out.dtype.size == 8 else (ND, DN, TensorLayout.NZ))
    elif out.dtype.size == 8:
        fail("unsupported-dtype", f"unsupported dtype: {describe(out)} cannot be filled", at="out")


@tile_op(
    Form("TEXPANDS({out}, {scalar})", NUMBERS),
    check=_check_fill,
    pipe=filling_pipe,
    core=lambda out: MEMORIES[out.space].core,
)
def expands(out: Out[Tile], scalar: Number) -> None:
    """Fill the valid shape of a Vec tile, or the whole of a Mat tile, with `scalar`."""


def _count_up(code: Code, out: Operand, start: Operand) -> None:
    code(f"TCI<{type_names(code, out)}, {out.ctype}, 0>({out}, {start})")


@tile_op(Form(_count_up, (*INT16S, *INT32S)), check=lambda: check_one_row("out"))
def fill_index(out: Out[Tile], start: Number) -> None:
    """`start`, `start + 1`, ... along the valid columns of a tile that has one row."""
