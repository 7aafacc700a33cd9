"""Convolution tiles: Mat tiles of more than two axes, which hold a feature map or weights.

Their data is packed to the valid shape. In C++ that is the run-time shape of PTO's `ConvTile`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from pypto_pro.core.diagnostics import listing
from pypto_pro.core.dtypes import E4M3, E5M2, FLOATS_AND_BF16, I64, NATIVE_INTS, DataType
from pypto_pro.core.enums import MemorySpace, TensorLayout
from pypto_pro.core.machine import per_block
from pypto_pro.core.types import ConvTileType
from pypto_pro.schema import Code, Effect, Form, Handle, Operand, OutHandle, kernel_op
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import fail
from pypto_pro.staging.scalars import Integer, Scalar
from pypto_pro.staging.values import Tile

RESIZE = "pl._resize"
BOX_LINES = 16
FEATURE_MAPS = (TensorLayout.NC1HWC0, TensorLayout.NDC1HWC0)
SHAPES = {
    TensorLayout.NC1HWC0: {5: "[N, C1, H, W, C0]"},
    TensorLayout.NDC1HWC0: {6: "[N, D, C1, H, W, C0]"},
    TensorLayout.FRACTAL_Z: {4: "[C1 * H * W, N / 16, 16, C0]", 5: "[C1, H, W, N, C0]"},
    TensorLayout.FRACTAL_Z_3D: {4: "[C1 * D * H * W, N / 16, 16, C0]"},
}
"""For each layout, the ranks that it can have."""
_DTYPES = (*NATIVE_INTS, E4M3, E5M2, *FLOATS_AND_BF16)


def conv_tile_type(
    shape: Sequence[int], dtype: DataType, space: MemorySpace, valid_shape: Sequence[int] | None, layout: TensorLayout
) -> ConvTileType:
    if space is not MemorySpace.Mat:
        help = "give it target_memory=pl.MemorySpace.Mat"
        fail("bad-value", f"a tile in layout {layout.name} must live in L1", help, at="target_memory")
    if dtype not in _DTYPES:
        help = f"it can be {listing(each.name for each in _DTYPES)}"
        fail("unsupported-dtype", f"unsupported dtype: a convolution tile cannot be {dtype.name}", help, at="dtype")
    _check_shape(shape, dtype, layout)
    valid = list(valid_shape or shape)
    if len(valid) != len(shape):
        fail("bad-shape", f"valid_shape {valid} does not fit the shape {list(shape)}", at="valid_shape")
    valid = [full if extent == -1 else extent for extent, full in zip(valid, shape, strict=True)]
    matrix = math.prod(shape[:-1]), shape[-1]
    whole = ConvTileType(matrix, dtype, space, matrix, layout, axes=tuple(shape))
    first = _changeable_extents(whole, valid, at="valid_shape")
    return replace(whole, first_extents=tuple(int(extent) for extent in first if isinstance(extent, int)))


def _check_shape(shape: Sequence[int], dtype: DataType, layout: TensorLayout) -> None:
    forms = SHAPES[layout]
    help = f"its shape is {listing(forms.values())}"
    if len(shape) not in forms or min(shape) < 1:
        fail("bad-shape", f"a tile in layout {layout.name} cannot have the shape {list(shape)}", help, at="shape")
    if shape[-1] != per_block(dtype):
        message = f"C0 is 32 bytes, so {per_block(dtype)} elements of {dtype.name}, not {shape[-1]}"
        fail("bad-shape", message, help, at="shape")
    if layout in FEATURE_MAPS:
        return
    if shape[-2] % BOX_LINES or (len(shape) == 4 and shape[-2] != BOX_LINES):
        fail("bad-shape", f"weights are stored in whole boxes of {BOX_LINES} output channels", help, at="shape")


def _changeable_extents(type: ConvTileType, shape: Sequence[Integer], at: str) -> list[Integer]:
    """Checks a valid shape. Of a feature map, all but C0 can change; of weights, the panels and their boxes."""
    if len(shape) != len(type.axes):
        message = f"this tile has {len(type.axes)} axes, but the valid shape has {len(shape)}"
        fail("bad-shape", message, "give one extent for each axis", at=at)
    extents = [scalars.widen(scalars.known(extent)) for extent in shape]
    fixed_axes = 2 if len(shape) == 4 else 1
    for axis, (extent, full) in enumerate(zip(extents, type.axes, strict=True)):
        least = full if axis >= len(shape) - fixed_axes else 0
        message = f"valid extent {axis} must be in [{least}, {full}], got {{}}"
        fits = scalars.is_between(extent, least, full)
        scalars.require(fits, "bad-value", message, extent, at=at, finding="bad-valid-shape")
    if type.layout in FEATURE_MAPS or len(shape) == 4:
        return extents[:-fixed_axes]
    panels, height, width, outputs, _ = extents
    return [panels * height * width, (outputs + BOX_LINES - 1) // BOX_LINES]


def set_valid_shape(tile: Tile, shape: Sequence[Integer]) -> None:
    assert isinstance(tile.type, ConvTileType)
    _resize(tile, _changeable_extents(tile.type, shape, at="shape"))


def valid_extents(tile: Tile) -> list[Integer]:
    """Those that can change."""
    assert isinstance(tile.type, ConvTileType)
    axes = range(len(tile.type.first_extents))
    return [Scalar(_conv_extent(tile, axis=axis).expr, non_negative=True) for axis in axes]


def _write_resize(code: Code, tile: Operand, extents: Operand) -> None:
    values = ", ".join(f"(int64_t){extent:()}" for extent in extents.items)  # PTO takes no other type
    code(f"{tile:()}.SetDynamicShape({values})")


@kernel_op(Form(_write_resize), takes_conv_tiles=True)
def _resize(tile: OutHandle[Tile], extents: Sequence[Integer]) -> None: ...


@kernel_op(Form("{tile:()}.GetShape({axis.value})", dst=I64), effect=Effect.READS, takes_conv_tiles=True)
def _conv_extent(tile: Handle[Tile], *, axis: int) -> Scalar: ...
