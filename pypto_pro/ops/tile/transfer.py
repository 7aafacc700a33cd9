"""Transfers between global memory and tiles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pypto_pro.core import types
from pypto_pro.core.diagnostics import listing
from pypto_pro.core.dtypes import BF16, BOOL, F16, F32, I8, I16, I32, U8
from pypto_pro.core.enums import (
    AtomicType,
    MemorySpace,
    PipeType,
    ReluPreMode,
    STPhase,
    TensorLayout,
    TilePad,
    TLoadL2Hint,
    TStoreL2Hint,
)
from pypto_pro.core.machine import MEMORIES, Core
from pypto_pro.ops import bounds
from pypto_pro.ops.tile import bit_copies, clipping, conv_transfers, fixpipe, merged_axes, views, windows
from pypto_pro.ops.tile.windows import WindowOperands
from pypto_pro.schema import Code, Form, Operand, Out, Role, kernel_op, macro
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder, fail, site
from pypto_pro.staging.scalars import Integer, Number, Scalar
from pypto_pro.staging.values import Pointer, Tensor, Tile, describe

__all__ = ["load", "load_tile", "store", "store_fp", "store_tile"]

LOAD = "pl._load"
_SPELLINGS = {
    **dict.fromkeys(("dst_tile", "src_tile"), "tile"),
    **dict.fromkeys(("dst_tensor", "src_tensor"), "tensor"),
    "tile_offsets": "offsets",
    "tile_dims": "order",
}
_ACC_COLUMNS = 4095
_ATOMIC_TYPES = {F32: "f32", F16: "f16", BF16: "bf16", I8: "s8", I16: "s16", I32: "s32"}


@macro(aliases=_SPELLINGS, takes_conv_tiles=True, takes_fractal_slices=True)
def load(
    tile: Tile,
    tensor: Tensor,
    offsets: Sequence[Integer],
    *,
    order: Sequence[int] | None = None,
    clip: bool = False,
    fill: Number | None = None,
    l2_cache_mode: TLoadL2Hint | None = None,
) -> None:
    """Fill the valid shape of a Vec or Mat tile from `tensor`, starting at `offsets`. Nothing is converted.

    With `clip`, the window is the tile's full shape, cut to the tensor on each axis, and that cut becomes the valid
    shape. With `fill` too, the rest of the tile gets that value and all of it is valid. In Mat the value must be 0.

    `order` names the tensor axes along which the tile's rows and columns run, by default the last two. A descending
    order transposes, into a ZN or NZ Mat tile or a DN Vec tile. An NZ tensor needs an NZ tile. MX scales go from
    `[..., M, G / 2, 2]` to a ZZ tile and from `[..., G / 2, N, 2]` to an NN tile. Unless it is NZ, a tensor of 4-bit
    values is indexed in bytes, and needs `pl.set_stride` with its strides in values.

    A Mat tile also takes three axes, `[outer, inner, last]`. If `inner` has the extent E, row `r` of an NZ tile comes
    from `r // E` on `outer` and `r % E` on `inner`, where the offset must be 0. The reverse order fills a ZN tile.

    `l2_cache_mode` changes no value. `NotAllocClean` and `NotAllocDrop` are only for Vec tiles.

    A [convolution tile](../convolution.md) is filled from an NCHW or NCDHW tensor, with none of the options.
    """
    if tile.is_for_convolution:
        conv_transfers.refuse_options(order=order, clip=clip, fill=fill, l2_cache_mode=l2_cache_mode)
        conv_transfers.load(tile, tensor, offsets)
        return
    if tile.space not in (MemorySpace.Vec, MemorySpace.Mat):
        help = "load a Mat tile, and pl.move from there"
        fail("wrong-place", f"only Vec and Mat tiles can be loaded, not {describe(tile)}", help, at="tile")
    _check_sizes(tile, tensor)
    bit_copies.check_meaning(tensor, tile, at="tile")
    if tile.dtype.size == 8 and tile.layout in (TensorLayout.NZ, TensorLayout.ZN):
        fail("bad-layout", "a tile of 64-bit elements cannot be loaded into boxes", "give it layout=pl.ND", at="tile")
    if tile.dtype.size == 8 and tile.type.pad in (TilePad.max, TilePad.min):
        fail("unsupported-option", "a load can pad 64-bit elements only with zero", at="tile")
    if tile.dtype is BOOL and tile.type.pad in (TilePad.max, TilePad.min):
        fail("unsupported-option", "a load can pad BOOL elements only with zero", at="tile")
    if tile.space is MemorySpace.Mat and l2_cache_mode in (TLoadL2Hint.NotAllocClean, TLoadL2Hint.NotAllocDrop):
        message = f"l2_cache_mode={l2_cache_mode.name} is only for a load into a Vec tile"
        fail("unsupported-option", message, "use pl.TLoadL2Hint.NotAllocKeep", at="l2_cache_mode")
    if fill is not None and not clip:
        fail("bad-call", "fill is for the part of a tile that clip leaves out", "add clip=True", at="fill")
    matrices = None
    if order is not None and len(order) == 3:
        tensor, offsets, axes, matrices = merged_axes.merge(tile, tensor, offsets, order)
    else:
        axes = windows.axes_of(tile, tensor, order)
    # PTO's default needs no spelling, so it also serves releases that have no hints.
    hint = None if l2_cache_mode is TLoadL2Hint.NormalFirstVictim else l2_cache_mode

    def transfer(part: Tile) -> None:
        window = windows.window(part, tensor, offsets, axes)
        if tile.layout is TensorLayout.NZ and window["layout"] != "NZ" and tile.type.fractal != 512:
            message = f"a load makes NZ boxes of 512 bytes, but this tile has fractal={tile.type.fractal}"
            fail("bad-layout", message, "leave out fractal=", at="tile")
        if builder().sanitizes and window["layout"] in ("ND", "DN"):
            bounds.require_transfer(tensor, offsets, axes, views.valid_shape(part))
        _load(part, **window, matrices=matrices, hint=hint)

    if clip:
        clipping.load(tile, tensor, offsets, axes, fill, transfer)
    else:
        transfer(tile)


@macro(aliases=_SPELLINGS, takes_fractal_slices=True)
def store(
    tensor: Tensor,
    tile: Tile,
    offsets: Sequence[Integer],
    *,
    relu_pre_mode: ReluPreMode | None = None,
    scale: Any = None,
    order: Sequence[int] | None = None,
    atomic: AtomicType = AtomicType.AtomicNone,
    phase: STPhase | None = None,
    clip: bool = False,
    l2_cache_mode: TStoreL2Hint | None = None,
) -> None:
    """Copy the valid shape of a Vec or Acc tile to `tensor`, starting at `offsets`, along the ascending axes `order`.

    With `clip`, that window is cut to the tensor on each axis. The tile keeps its valid shape.

    `AtomicAdd` adds to what is there, in FP32, FP16, BF16, INT8, INT16 or INT32.

    An Acc tile is converted to the tensor's dtype: FP32 to FP32, FP16 or BF16, and INT32 to INT32, FP16 or BF16.
    With a `scale`, both become INT8, UINT8, FP16 or BF16, and FP32 also FP32, HF8 or FP8E4M3FN. The scale
    is a number, a run-time integer that holds the bits of an FP32, or a Scaling tile with a word for each column; ten
    bits of its fraction count. `phase` answers that of `pl.matmul`: the last store of a result is `Final`.

    An NZ tensor takes an NZ tile, at a column where a box starts, and gets whole boxes.
    `l2_cache_mode` changes no value.

    In an NCHW or NCDHW tensor, the rows of an Acc tile are consecutive positions of the image, and its columns are
    channels. That store has none of the options.
    """
    if tensor.layout in conv_transfers.RANKS and tile.space is MemorySpace.Acc:
        conv_transfers.refuse_options(order=order, scale=scale, relu_pre_mode=relu_pre_mode, phase=phase, clip=clip)
        conv_transfers.refuse_options(atomic=atomic is AtomicType.AtomicAdd, l2_cache_mode=l2_cache_mode)
        conv_transfers.store(tensor, tile, offsets)
        return
    axes = windows.axes_of(tile, tensor, order)
    if axes != sorted(axes):
        fail("bad-shape", f"order must be ascending in a store, not {axes}", at="order")
    if tile.space is MemorySpace.Acc:
        scale = fixpipe.scale_operand(tile, tensor, scale)
        if tile.shape[1] > _ACC_COLUMNS:
            message = f"an Acc tile that is stored can have at most {_ACC_COLUMNS} columns, not {tile.shape[1]}"
            fail("bad-shape", message, "split the result over two tiles", at="tile")
    elif tile.space is MemorySpace.Vec:
        fixpipe.refuse_options(tile, relu_pre_mode=relu_pre_mode, scale=scale, phase=phase)
        _check_sizes(tile, tensor)
        bit_copies.check_meaning(tile, tensor, at="tile")
        if tile.dtype is BOOL:
            tile = _as_bytes(tile)
    else:
        fail("wrong-place", f"only Vec and Acc tiles can be stored, not {describe(tile)}", at="tile")
    if isinstance(scale, Tile) and relu_pre_mode:
        fail("unsupported-option", "a scale tile cannot be used together with relu_pre_mode", at="relu_pre_mode")
    if isinstance(scale, Tile) and fixpipe.is_phased(phase):
        fail("unsupported-option", "a scale tile cannot be combined with phase", at="phase")
    adds = atomic is AtomicType.AtomicAdd
    if adds and tensor.dtype not in _ATOMIC_TYPES:
        help = f"the tensor can be {listing(dtype.name for dtype in _ATOMIC_TYPES)}"
        fail(
            "unsupported-dtype", f"unsupported dtype: there is no atomic add of {tensor.dtype.name}", help, at="atomic"
        )
    phase = phase if fixpipe.is_phased(phase) else None
    hint = None if l2_cache_mode is TStoreL2Hint.NormalFirstVictim else l2_cache_mode

    def transfer(part: Tile) -> None:
        window = windows.window(part, tensor, offsets, axes)
        if window["layout"] == "NZ" and part.space is MemorySpace.Vec:
            windows.require_whole_boxes(part, tensor, offsets)
        _store(part, **window, scale=scale, adds=adds or None, relu=relu_pre_mode, phase=phase, hint=hint)

    if clip:
        clipping.store(tile, tensor, offsets, axes, phase is not None, transfer)
    else:
        transfer(tile)


@macro(aliases=_SPELLINGS)
def load_tile(
    tile: Tile,
    tensor: Tensor,
    offsets: Sequence[Integer],
    *,
    order: Sequence[int] | None = None,
    clip: bool = False,
    fill: Number | None = None,
    l2_cache_mode: TLoadL2Hint | None = None,
) -> None:
    """`load`, with the offsets on the tile's two axes counted in whole tiles."""
    start = _in_elements(tile, tensor, offsets, order)
    load(tile, tensor, start, order=order, clip=clip, fill=fill, l2_cache_mode=l2_cache_mode)


@macro(aliases=_SPELLINGS)
def store_tile(
    tensor: Tensor,
    tile: Tile,
    offsets: Sequence[Integer],
    *,
    relu_pre_mode: ReluPreMode | None = None,
    scale: Any = None,
    order: Sequence[int] | None = None,
    atomic: AtomicType = AtomicType.AtomicNone,
    phase: STPhase | None = None,
    clip: bool = False,
    l2_cache_mode: TStoreL2Hint | None = None,
) -> None:
    """`store`, with the offsets on the tile's two axes counted in whole tiles."""
    start = _in_elements(tile, tensor, offsets, order)
    store(
        tensor,
        tile,
        start,
        relu_pre_mode=relu_pre_mode,
        scale=scale,
        order=order,
        atomic=atomic,
        phase=phase,
        clip=clip,
        l2_cache_mode=l2_cache_mode,
    )


@macro(takes_fractal_slices=True)
def store_fp(tensor: Tensor, tile: Tile, scale: Tile, offsets: Sequence[Integer]) -> None:
    """`store` with a Scaling tile as its `scale`."""
    store(tensor, tile, offsets, scale=scale)


def _in_elements(tile: Tile, tensor: Tensor, index: Sequence[Integer], order: Sequence[int] | None) -> list[Integer]:
    # The lower axis counts in the tile's rows even when the transfer transposes.
    last_first = sorted(windows.axes_of(tile, tensor, order), reverse=True)
    units = dict(zip(last_first, reversed(tile.shape), strict=False))
    return [scalars.widen(position) * units.get(axis, 1) for axis, position in enumerate(index)]


def _as_bytes(tile: Tile) -> Tile:
    """PTO stores no BOOL tile, but asks only that the tensor's elements have the size of the tile's."""
    view = views.alias(tile, replace(tile.type, dtype=U8))
    views.set_validshape(view, views.valid_shape(tile))
    return view


def _check_sizes(tile: Tile, tensor: Tensor) -> None:
    if tile.dtype.size != tensor.dtype.size:
        message = f"dtype mismatch: {site().name} does not convert between {describe(tile)} and {describe(tensor)}"
        fail("unsupported-dtype", message, "give the tile the tensor's dtype, and convert with pl.cast", at="tile")


def _write_load(
    code: Code,
    tile: Operand,
    origin: Operand,
    offsets: Operand,
    shape: Operand,
    strides: Operand,
    axes: Operand,
    layout: Operand,
    on_axes: Operand,
    dense_axes: Operand,
    matrices: Operand,
    hint: Operand,
) -> None:
    operands = WindowOperands(origin, offsets, shape, strides, axes, layout, on_axes, dense_axes, matrices)
    window = windows.declare(code, tile, operands)
    name = f"TLOAD<{hint}>" if hint.value else "TLOAD"
    code(f"{name}({tile}, {window})")


def _write_store(
    code: Code,
    tile: Operand,
    origin: Operand,
    offsets: Operand,
    shape: Operand,
    strides: Operand,
    scale: Operand,
    axes: Operand,
    layout: Operand,
    on_axes: Operand,
    dense_axes: Operand,
    adds: Operand,
    relu: Operand,
    phase: Operand,
    hint: Operand,
) -> None:
    assert tile.type
    operands = WindowOperands(origin, offsets, shape, strides, axes, layout, on_axes, dense_axes)
    window = windows.declare(code, tile, operands)
    name = f"TSTORE<{hint}>" if hint.value else "TSTORE"
    if isinstance(scale.type, types.TileType):
        name = name if hint.value else "TSTORE_FP"
    elif scale.type or relu.value or phase.value:
        options = code.type(tile.type), f"decltype({window})", "AtomicType::AtomicNone", fixpipe.relu_argument(relu)
        name = f"TSTORE<{', '.join(filter(None, (hint.text, phase.text, *options)))}>"
    call = f"{name}({', '.join([window, tile.text, *fixpipe.scale_argument(scale)])})"
    if adds.value:
        code(f"set_atomic_{_ATOMIC_TYPES[origin.dtype]}()", "set_atomic_add()", call, "set_atomic_none()")
    else:
        code(call)


def _owner(tile: Tile) -> Core:
    return MEMORIES[tile.space].core


@kernel_op(Form(_write_load), pipe=PipeType.MTE2, core=_owner, takes_fractal_slices=True)
def _load(
    tile: Out[Tile],
    origin: Pointer,
    offsets: Sequence[Integer],
    shape: Sequence[Integer],
    strides: Sequence[Integer],
    *,
    axes: Sequence[int],
    layout: str,
    on_axes: Sequence[Integer] | None,
    dense_axes: Integer | None,
    matrices: Sequence[Integer] | None = None,
    hint: TLoadL2Hint | None = None,
) -> None: ...


@kernel_op(
    Form(_write_store, scale=object),
    pipe=lambda tile: PipeType.FIX if tile.space is MemorySpace.Acc else PipeType.MTE3,
    core=_owner,
    call_roles=lambda adds: {"origin": Role.IN_OUT} if adds else {},
    unlocked=lambda phase: ("scale", "tile") if phase else ("scale",),
    takes_fractal_slices=True,
)
def _store(
    tile: Tile,
    origin: Out[Pointer],
    offsets: Sequence[Integer],
    shape: Sequence[Integer],
    strides: Sequence[Integer],
    scale: Scalar | Tile | None,
    *,
    axes: Sequence[int],
    layout: str,
    on_axes: Sequence[Integer] | None,
    dense_axes: Integer | None,
    adds: bool | None,
    relu: ReluPreMode | None,
    phase: STPhase | None,
    hint: TStoreL2Hint | None = None,
) -> None: ...
