"""`pl.TileType`, and the shapes and layouts that each memory can hold."""

from __future__ import annotations

from collections.abc import Sequence

from pypto_pro.core import types
from pypto_pro.core.diagnostics import listing
from pypto_pro.core.dtypes import E8M0, INT64S, DataType
from pypto_pro.core.enums import MemorySpace, TensorLayout, TilePad
from pypto_pro.core.machine import BLOCK_BYTES
from pypto_pro.ops.tile import conv_tiles
from pypto_pro.schema import Place, macro
from pypto_pro.staging.builder import fail

__all__ = ["TileType"]

ND, DN = TensorLayout.ND, TensorLayout.DN
NZ, ZN, NN, ZZ = TensorLayout.NZ, TensorLayout.ZN, TensorLayout.NN, TensorLayout.ZZ
# The default comes first.
_LAYOUTS = {
    MemorySpace.Vec: (ND, DN, NZ, ZN),
    MemorySpace.Mat: (NZ, ZN),
    MemorySpace.Left: (NZ, ZZ),
    MemorySpace.Right: (ZN,),
    MemorySpace.Acc: (NZ,),
    MemorySpace.Bias: (ND,),
    MemorySpace.Scaling: (ND,),
    MemorySpace.ScaleLeft: (ZZ,),
    MemorySpace.ScaleRight: (NN,),
}
_SCALE_FRACTAL, _FRACTAL, _ACC_FRACTAL = _FRACTALS = 32, 512, 1024


@macro(place=Place.PYTHON)
def TileType(
    shape: Sequence[int],
    dtype: DataType,
    target_memory: MemorySpace = MemorySpace.Vec,
    valid_shape: Sequence[int] | None = None,
    layout: TensorLayout | None = None,
    fractal: int | None = None,
    pad: TilePad | int | None = None,
    compact: int | None = None,
) -> types.TileType:
    """Describes a matrix in on-chip memory.

    Operations work on its top-left `valid_shape`. An extent of -1, the default, starts at the full size and can be
    changed by `pl.set_validshape`. `compact` packs a partly valid tile to its valid rows (1), or to one more (2).

    In the layouts NC1HWC0, NDC1HWC0, FRACTAL_Z and FRACTAL_Z_3D, a Mat tile has four to six axes, and holds the
    feature map or the weights of a [convolution](../convolution.md).
    """
    if layout is not None and layout in conv_tiles.SHAPES:
        for name, value in (("fractal", fractal), ("pad", pad)):
            if value is not None:
                fail("bad-value", f"a tile in layout {layout.name} has no {name}", f"leave out {name}=", at=name)
        return conv_tiles.conv_tile_type(shape, dtype, target_memory, valid_shape, layout)
    if target_memory not in _LAYOUTS:
        fail("bad-value", "a tile lives on the chip, not in global memory", at="target_memory")
    extents = _extents(shape, target_memory)
    layout = _layout(layout, extents, dtype, target_memory)
    if fractal not in (None, *_FRACTALS):
        fail("bad-layout", f"fractal must be {listing(_FRACTALS)}, not {fractal}", at="fractal")
    if compact not in (None, 0, 1, 2):
        fail("bad-call", f"compact must be 0, 1 or 2, not {compact}", at="compact")
    if isinstance(pad, int) and not 0 <= pad < len(TilePad):
        fail("bad-value", f"pad must be a member of pl.TilePad, not {pad}", at="pad")
    return types.TileType(
        extents,
        dtype,
        target_memory,
        _valid_shape(valid_shape, extents),
        layout,
        fractal or _default_fractal(dtype, target_memory, layout),
        pad if isinstance(pad, TilePad) else list(TilePad)[pad or 0],
        compact or 0,
    )


def box(type: types.TileType) -> tuple[int, int]:
    """The rows and columns of the boxes that a tile is stored in. For ND and DN, a box is one 32-byte block."""
    block = BLOCK_BYTES // type.dtype.size
    across, along = {_SCALE_FRACTAL: (16, 2), _FRACTAL: (16, block), _ACC_FRACTAL: (16, 16)}[type.fractal]
    if isinstance(type, types.ConvTileType):
        return 1, block
    if type.layout in (ND, DN):
        across, along = 1, block
    return (across, along) if type.layout in (ND, NZ, ZZ) else (along, across)


def check_whole_boxes(type: types.TileType, at: str) -> None:
    """What PTO demands of a tile that is really made."""
    (rows, columns), (box_rows, box_columns) = type.shape, box(type)
    shown = f"a {list(type.shape)} tile of {type.dtype.name} in layout {type.layout.name}"
    if type.layout in (ND, DN):
        extent, unit, axis = (columns, box_columns, "row") if type.layout is ND else (rows, box_rows, "column")
        if extent % unit:
            message = f"each {axis} of {shown} has {extent * type.dtype.size} bytes, which is no multiple of 32"
            help = f"round {extent} up to {-(-extent // unit) * unit}, and narrow the tile with valid_shape"
            fail("bad-tile", message, help, at=at)
        return
    rows_are_free = type.target_memory is MemorySpace.Vec or type.fractal == _SCALE_FRACTAL or rows == 1
    if columns % box_columns or (rows % box_rows and not rows_are_free):
        help = "round the shape up, and narrow the tile with valid_shape"
        fail("bad-value", f"{shown} must be made of whole [{box_rows}, {box_columns}] boxes", help, at=at)


def _extents(shape: Sequence[int], space: MemorySpace) -> tuple[int, int]:
    is_scale = space is MemorySpace.Scaling
    if len(shape) != 2 and (len(shape) != 1 or is_scale):
        message = f"a {'scale ' * is_scale}tile must be 2D, but its shape is {list(shape)}"
        fail("bad-shape", message, "give [rows, columns]", at="shape")
    if is_scale and shape[0] > 1:
        fail("unsupported-option", f"a scale tile has shape [1, N], so row == 1, not {shape[0]}", at="shape")
    if min(shape) < 1:
        fail("bad-call", f"the extents of a tile must be positive, not {list(shape)}", at="shape")
    return (1, *shape)[-2], shape[-1]


def _valid_shape(valid: Sequence[int] | None, shape: tuple[int, int]) -> tuple[int, int]:
    if not valid:
        return -1, -1
    rows, columns = (-1, *valid)[-2:]
    if len(valid) > 2 or not all(v == -1 or 1 <= v <= extent for v, extent in zip((rows, columns), shape, strict=True)):
        help = "each of its two extents is -1, or from 1 to the tile's own"
        fail("bad-shape", f"valid_shape {list(valid)} does not fit the shape {list(shape)}", help, at="valid_shape")
    return rows, columns


def _layout(given: TensorLayout | None, shape: tuple[int, int], dtype: DataType, space: MemorySpace) -> TensorLayout:
    allowed: tuple[TensorLayout, ...] = _LAYOUTS[space]
    if space is MemorySpace.Mat:
        allowed += (ND,) * (dtype in INT64S or shape[0] == 1) + (ZZ, NN) * (dtype is E8M0)
    if given is None:
        return DN if space is MemorySpace.Vec and shape[1] == 1 else allowed[0]
    if given not in allowed:
        help = f"layout must be {listing(f'pl.{layout.name}' for layout in allowed)}"
        fail("bad-value", f"a {space.name} tile of {dtype.name} cannot have layout {given.name}", help, at="layout")
    return given


def _default_fractal(dtype: DataType, space: MemorySpace, layout: TensorLayout) -> int:
    if space in (MemorySpace.ScaleLeft, MemorySpace.ScaleRight) or (dtype is E8M0 and layout in (ZZ, NN)):
        return _SCALE_FRACTAL
    return _ACC_FRACTAL if space is MemorySpace.Acc and dtype.size == 4 else _FRACTAL
