"""`pl.gemm`: the moves and matmuls that take two Mat tiles to the accumulator."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from pypto_pro.core.enums import MemorySpace, TensorLayout
from pypto_pro.ops.tile import groups, views
from pypto_pro.ops.tile.matmul import MX_GROUP, matmul, matmul_acc, matmul_mx, matmul_mx_acc
from pypto_pro.ops.tile.moves import move
from pypto_pro.schema import macro
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import fail, site
from pypto_pro.staging.flow import either
from pypto_pro.staging.scalars import Integer, Scalar
from pypto_pro.staging.values import Group, Tile, describe

__all__ = ["gemm", "gemm_mx"]


@macro()
def gemm(
    acc: Tile,
    l1a: Tile,
    l1b: Tile,
    /,
    *,
    l0a: Tile | Group,
    l0b: Tile | Group,
    m: Integer | None = None,
    n: Integer | None = None,
    k: Integer | None = None,
    init: bool | Scalar = True,
    splitn: int | None = None,
    splitk: int | None = None,
    trans_a: bool = False,
    trans_b: bool = False,
    bias: Tile | None = None,
) -> None:
    """`acc = l1a @ l1b`, through the Left tile `l0a` and the Right tile `l0b`, with the dtypes of `matmul`.

    `init=False` adds to `acc`. It may be a run-time condition, such as `init=start == 0`; a `bias` then counts only
    where it holds.

    `m`, `n` and `k` default to the declared shapes of the Mat tiles. The valid shapes of
    `acc`, `l0a` and `l0b` are set to them and stay so; a tile that this narrows needs `compact=1`. `splitk` or `splitn`
    goes through that axis in steps of so many, and a group gives its next slot for each move. `trans_a` and `trans_b`
    take an NZ operand as its transpose.
    """
    if splitn is not None and splitk is not None:
        fail("bad-call", f"{site().name} can split n or k, but not both", at="splitn")
    if splitn is not None and (m is not None or bias is not None):
        fail("unsupported-option", "splitn cannot be combined with m or bias", at="splitn")
    l1a, l1b = _operand(l1a, trans_a, "l1a"), _operand(l1b, trans_b, "l1b")
    rows, depth, columns = _sizes(acc, l1a, l1b, l0a, l0b, (m, k, n), (None, splitk, splitn))
    init = _checked_init(init, bias)
    _narrow(acc, (rows, columns), "acc")
    if splitn is not None:
        left = _fill(l0a, l1a, (rows, depth), (0, 0), "l0a")
        for start, width in _steps(columns, splitn, "splitn"):
            width += -width % 16
            part = views.alias(acc, replace(acc.type, shape=(acc.shape[0], width)), start * acc.shape[0] * 4)
            _accumulate(part, left, _fill(l0b, l1b, (depth, width), (0, start), "l0b"), None, init)
        return
    for start, length in [(0, depth)] if splitk is None else _steps(depth, splitk, "splitk"):
        left = _fill(l0a, l1a, (rows, length), (0, start), "l0a")
        right = _fill(l0b, l1b, (length, columns), (start, 0), "l0b")
        _accumulate(acc, left, right, bias, init if start == 0 else False)


@macro()
def gemm_mx(
    acc: Tile,
    l1a: Tile,
    l1b: Tile,
    l1a_scale: Tile,
    l1b_scale: Tile,
    /,
    *,
    l0a: Tile | Group,
    l0b: Tile | Group,
    scale_a: Tile | Group,
    scale_b: Tile | Group,
    m: Integer | None = None,
    n: Integer | None = None,
    k: Integer | None = None,
    init: bool | Scalar = True,
    trans_a: bool = False,
    trans_b: bool = False,
    bias: Tile | None = None,
) -> None:
    """`gemm` with the dtypes and scales of `matmul_mx`. The scales go through `scale_a` and `scale_b`, untransposed.

    Those two need `compact=1` only if `k` narrows them.
    """
    l1a, l1b = _operand(l1a, trans_a, "l1a"), _operand(l1b, trans_b, "l1b")
    rows, depth, columns = _sizes(acc, l1a, l1b, l0a, l0b, (m, k, n), (None, None, None))
    is_whole = scalars.is_multiple(depth, 2 * MX_GROUP)
    scalars.require(is_whole, "bad-value", "k must be a multiple of 64, not {}", depth, at="k")
    init = _checked_init(init, bias)
    _narrow(acc, (rows, columns), "acc")
    left = _fill(l0a, l1a, (rows, depth), (0, 0), "l0a")
    left_scale = _fill(scale_a, l1a_scale, (rows, depth // MX_GROUP), (0, 0), "scale_a")
    right = _fill(l0b, l1b, (depth, columns), (0, 0), "l0b")
    right_scale = _fill(scale_b, l1b_scale, (depth // MX_GROUP, columns), (0, 0), "scale_b")
    either(
        init,
        lambda: matmul_mx(acc, left, right, left_scale, right_scale, bias),
        lambda: matmul_mx_acc(acc, acc, left, right, left_scale, right_scale),
    )


def _operand(tile: Tile, transposed: bool, name: str) -> Tile:
    if tile.space is not MemorySpace.Mat:
        fail("wrong-place", f"{name} must be a Mat tile, not {describe(tile)}", at=name)
    if not transposed:
        return tile
    if tile.layout is not TensorLayout.NZ:
        fail("unsupported-option", f"only an NZ tile can be transposed, and {name} is {tile.layout.name}", at=name)
    turned: Tile = views.reinterpret(tile, shape=tile.shape[::-1], layout=TensorLayout.ZN)
    return turned


def _sizes(
    acc: Tile,
    l1a: Tile,
    l1b: Tile,
    l0a: Tile | Group,
    l0b: Tile | Group,
    given: Sequence[Integer | None],
    splits: Sequence[int | None],
) -> list[Integer]:
    """m, k and n."""
    if l1a.shape[1] != l1b.shape[0]:
        fail("bad-value", f"the operands are {list(l1a.shape)} and {list(l1b.shape)}, which differ in k", at="l1b")
    left, right = (tile.slots[0].shape if isinstance(tile, Group) else tile.shape for tile in (l0a, l0b))
    axes = {
        "m": (l1a.shape[0], {"acc": acc.shape[0], "l0a": left[0]}),
        "k": (l1a.shape[1], {"l0a": left[1], "l0b": right[0]}),
        "n": (l1b.shape[1], {"acc": acc.shape[1], "l0b": right[1]}),
    }
    sizes = []
    for (axis, (full, extents)), size, split in zip(axes.items(), map(scalars.known, given), splits, strict=True):
        for name, extent in extents.items():
            wanted = full if split is None or name == "acc" else split
            if (size is None or split is not None) and extent != wanted:
                fail("bad-value", f"{name} must have {wanted} along {axis}, not {extent}", at=name)
        room = full if split is not None else min(full, *extents.values())
        if size is not None:
            message = f"{axis} must be in [1, {room}], got {{}}"
            smallest = 1 if isinstance(size, int) else 0  # a core may find at run time that it has nothing to do
            scalars.require(scalars.is_between(size, smallest, room), "bad-value", message, size, at=axis)
        sizes.append(full if size is None else size)
    return sizes


def _steps(size: Integer, step: int, name: str) -> list[tuple[int, int]]:
    if not isinstance(size, int):
        fail("bad-value", f"{name} needs a constant {name[-1]}", at=name[-1])
    if name == "splitn" and step > size:
        fail("bad-value", f"splitn must be at most n, which is {size}", at=name)
    return [(start, min(step, size - start)) for start in range(0, size, step)]


def _checked_init(init: bool | Scalar, bias: Tile | None) -> bool | Scalar:
    init = scalars.truth(init)
    if bias is not None and init is False:
        fail("bad-value", "a bias replaces the old sum, so it cannot be combined with init=False", at="bias")
    return init


def _narrow(tile: Tile, shape: tuple[Integer, Integer], name: str) -> None:
    # The pitch of MX scales follows from k alone.
    axes = {MemorySpace.ScaleLeft: [1], MemorySpace.ScaleRight: [0]}.get(tile.space, [0, 1])
    is_whole = all(isinstance(shape[axis], int) and shape[axis] == tile.shape[axis] for axis in axes)
    if not is_whole and tile.type.compact != 1:
        fail("bad-value", f"{site().name} may use only a part of {name}", "declare it with compact=1", at=name)
    views.set_validshape(tile, shape)


def _fill(target: Tile | Group, source: Tile, shape: tuple[Integer, Integer], at: tuple[int, int], name: str) -> Tile:
    tile = groups.next(target) if isinstance(target, Group) else target
    if any(part > whole for part, whole in zip(tile.shape, source.shape, strict=True)):
        message = f"{name} is {list(tile.shape)}, which does not fit into its Mat tile of {list(source.shape)}"
        fail("bad-value", message, "declare it no larger than that tile, along both axes", at=name)
    _narrow(tile, shape, name)
    move(tile, source, None if tile.shape == source.shape else at)
    return tile


def _accumulate(acc: Tile, left: Tile, right: Tile, bias: Tile | None, is_first: bool | Scalar) -> None:
    either(is_first, lambda: matmul(acc, left, right, bias), lambda: matmul_acc(acc, acc, left, right))
