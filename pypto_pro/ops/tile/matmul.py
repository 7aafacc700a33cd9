"""The matmul instruction, in all its forms."""

from __future__ import annotations

from pypto_pro.core.diagnostics import listing
from pypto_pro.core.dtypes import BF16, E4M3, E5M2, E8M0, F16, F32, FP4S, HF8, I8, I32
from pypto_pro.core.enums import AccPhase, MemorySpace, PipeType, TensorLayout
from pypto_pro.schema import Code, Form, Operand, Out, kernel_op, macro
from pypto_pro.staging.builder import fail, site
from pypto_pro.staging.values import Tile, describe

__all__ = ["gemv", "gemv_acc", "gemv_bias", "matmul", "matmul_acc", "matmul_bias", "matmul_mx", "matmul_mx_acc"]

MX_GROUP = 32
MULTIPLY = "pl._multiply"

# The two operands come from one family.
_FAMILIES = ((F16,), (BF16,), (F32,), (HF8,), (E4M3, E5M2), (I8,))
_MX_FAMILIES = ((E4M3, E5M2), FP4S)
_SPACES = {
    "acc": MemorySpace.Acc,
    "acc_in": MemorySpace.Acc,
    "a": MemorySpace.Left,
    "b": MemorySpace.Right,
    "bias": MemorySpace.Bias,
    "scale_a": MemorySpace.ScaleLeft,
    "scale_b": MemorySpace.ScaleRight,
}
_SPELLINGS = {"dst_tile": "acc", "acc_tile": "acc_in", "lhs_tile": "a", "rhs_tile": "b"}


@macro(aliases=_SPELLINGS, takes_fractal_slices=True)
def matmul(acc: Tile, a: Tile, b: Tile, bias: Tile | None = None, *, phase: AccPhase | None = None) -> None:
    """`acc = a @ b`, plus the row `bias`. m and k are the valid shape of `a`, and n is the valid columns of `b`.

    Two operands of FP16, BF16, FP32 or HF8, or any two of FP8E4M3FN and FP8E5M2, give FP32. Two of INT8 give INT32.
    All three tiles are taken as packed to m, k and n, so those that are only partly valid need `compact=1`.

    With a `phase`, a flag on the accumulator takes the place of its lock. The last matmul of a result is `Final`, the
    others are `Partial`, and the stores need a phase too.
    """
    _multiply(acc, None, a, None, b, None, bias, phase=_flagged(phase))


@macro(aliases=_SPELLINGS, takes_fractal_slices=True)
def matmul_acc(acc: Tile, acc_in: Tile, a: Tile, b: Tile, *, phase: AccPhase | None = None) -> None:
    """`acc += a @ b`, with the dtypes and rules of `matmul`. `acc_in` must be the same tile as `acc`."""
    _multiply(acc, acc_in, a, None, b, None, None, phase=_flagged(phase))


@macro(takes_fractal_slices=True)
def matmul_bias(acc: Tile, a: Tile, b: Tile, bias: Tile, *, phase: AccPhase | None = None) -> None:
    """`matmul` with a bias."""
    matmul(acc, a, b, bias, phase=phase)


@macro(aliases={**_SPELLINGS, "bias_tile": "bias"}, takes_fractal_slices=True)
def matmul_mx(
    acc: Tile,
    a: Tile,
    b: Tile,
    scale_a: Tile,
    scale_b: Tile,
    bias: Tile | None = None,
    *,
    phase: AccPhase | None = None,
) -> None:
    """`matmul` of two FP8 or two FP4 operands, where each 32 values along k share an E8M0 scale. It gives FP32.

    k is a multiple of 64. `scale_a` is `[M, K / 32]`, `scale_b` is `[K / 32, N]`, and the address of each must be its
    operand's, shifted right by 4.
    """
    _multiply(acc, None, a, scale_a, b, scale_b, bias, phase=_flagged(phase))


@macro(aliases=_SPELLINGS, takes_fractal_slices=True)
def matmul_mx_acc(
    acc: Tile, acc_in: Tile, a: Tile, b: Tile, scale_a: Tile, scale_b: Tile, *, phase: AccPhase | None = None
) -> None:
    """`matmul_mx`, added to `acc`. `acc_in` must be the same tile as `acc`."""
    _multiply(acc, acc_in, a, scale_a, b, scale_b, None, phase=_flagged(phase))


@macro()
def gemv(acc: Tile, a: Tile, b: Tile) -> None:
    """`matmul` for an `a` of one row, which comes from an ND Mat tile. k and n are the valid shape of `b`."""
    _multiply(acc, None, a, None, b, None, None, is_gemv=True)


@macro()
def gemv_acc(acc: Tile, acc_in: Tile, a: Tile, b: Tile) -> None:
    """`gemv`, added to `acc`. `acc_in` must be the same tile as `acc`."""
    _multiply(acc, acc_in, a, None, b, None, None, is_gemv=True)


@macro()
def gemv_bias(acc: Tile, a: Tile, b: Tile, bias: Tile) -> None:
    """`gemv`, plus the row `bias`."""
    _multiply(acc, None, a, None, b, None, bias, is_gemv=True)


def _flagged(phase: AccPhase | None) -> AccPhase | None:
    return None if phase is AccPhase.Unspecified else phase


def _check(
    acc: Tile,
    acc_in: Tile | None,
    a: Tile,
    scale_a: Tile | None,
    b: Tile,
    scale_b: Tile | None,
    bias: Tile | None,
    is_gemv: bool | None,
) -> None:
    for (name, space), tile in zip(_SPACES.items(), (acc, acc_in, a, b, bias, scale_a, scale_b), strict=True):
        if tile is not None and tile.space is not space:
            fail("wrong-place", f"{site().name} needs a {space.name} tile here, not {describe(tile)}", at=name)
    if a.layout is not TensorLayout.NZ:
        fail("bad-layout", f"the left operand must have layout NZ, not {a.layout.name}", at="a")
    if (a.shape[0] == 1) != bool(is_gemv):
        help = "use pl.gemv for a tile of one row, and pl.matmul for the others"
        fail("bad-shape", f"{site().name} cannot take {describe(a)}", help, at="a")
    if acc_in is not None and acc_in.type != acc.type:
        fail("wrong-type", f"{site().name} adds to its target, so its first two tiles must be the same", at="acc_in")
    _check_dtypes(acc, a, b, bias, is_scaled=scale_a is not None)
    if bias is not None and bias.shape[0] != 1:
        fail("bad-shape", f"a bias is one row, not {list(bias.shape)}", at="bias")
    for name, scale in (("scale_a", scale_a), ("scale_b", scale_b)):
        if scale is not None and scale.dtype is not E8M0:
            fail("unsupported-dtype", f"unsupported dtype: MX scales are FP8E8M0, not {scale.dtype.name}", at=name)
    if scale_a is not None and any(k > 0 and k % (2 * MX_GROUP) for k in (a.shape[1], a.type.valid_shape[1])):
        fail("bad-shape", "the k of an MX matmul must be a multiple of 64", "pad both operands with zeros", at="a")


def _check_dtypes(acc: Tile, a: Tile, b: Tile, bias: Tile | None, is_scaled: bool) -> None:
    families = _MX_FAMILIES if is_scaled else _FAMILIES
    family = next((family for family in families if a.dtype in family), None)
    if family is None:
        help = f"the operands can be {listing(dtype.name for family in families for dtype in family)}"
        fail("unsupported-dtype", f"unsupported dtype: {site().name} cannot take {a.dtype.name}", help, at="a")
    if b.dtype not in family:
        fail("unsupported-dtype", f"dtype mismatch: {a.dtype.name} cannot be multiplied by {b.dtype.name}", at="b")
    result = I32 if a.dtype is I8 else F32
    for name, tile in (("acc", acc), ("bias", bias)):
        if tile is not None and tile.dtype is not result:
            message = f"dtype mismatch: products of {a.dtype.name} are summed in {result.name}, not {tile.dtype.name}"
            fail("unsupported-dtype", message, at=name)


def _write(
    code: Code,
    acc: Operand,
    acc_in: Operand,
    a: Operand,
    scale_a: Operand,
    b: Operand,
    scale_b: Operand,
    bias: Operand,
    phase: Operand,
    is_gemv: Operand,
) -> None:
    suffix = "_MX_IMPL" if scale_a.type else "_ACC" if acc_in.type else "_BIAS" if bias.type else ""
    tiles = ", ".join(tile.text for tile in (acc, acc_in, a, scale_a, b, scale_b, bias) if tile.type)
    code(f"{'TGEMV' if is_gemv.value else 'TMATMUL'}{suffix}{f'<{phase}>' if phase.value else ''}({tiles})")


@kernel_op(
    Form(_write),
    check=_check,
    pipe=PipeType.M,
    unlocked=lambda phase: ("acc", "acc_in") if phase else (),
    takes_fractal_slices=True,
)
def _multiply(
    acc: Out[Tile],
    acc_in: Tile | None,
    a: Tile,
    scale_a: Tile | None,
    b: Tile,
    scale_b: Tile | None,
    bias: Tile | None,
    *,
    phase: AccPhase | None = None,
    is_gemv: bool | None = None,
) -> None: ...
