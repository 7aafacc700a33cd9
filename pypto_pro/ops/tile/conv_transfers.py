"""What `load`, `move` and `store` do with convolution tiles, and with NCHW and NCDHW tensors."""

from __future__ import annotations

from collections.abc import Sequence

from pypto_pro.core.dtypes import FLOATS_AND_BF16, I8
from pypto_pro.core.enums import MemorySpace, PipeType, TensorLayout
from pypto_pro.core.machine import Core, per_block
from pypto_pro.ops import tensors
from pypto_pro.ops.tile import conv_tiles, fixpipe, views, windows
from pypto_pro.ops.tile.conv_tiles import BOX_LINES, FEATURE_MAPS
from pypto_pro.schema import Code, Form, Operand, Out, kernel_op
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import fail, site
from pypto_pro.staging.scalars import Integer, Scalar
from pypto_pro.staging.values import Pointer, Tensor, Tile, describe

LOAD, STORE = "pl._load_conv", "pl._store_conv"
RANKS = {TensorLayout.NCHW: 4, TensorLayout.NCDHW: 5}
_SOURCES = {
    TensorLayout.NC1HWC0: TensorLayout.NCHW,
    TensorLayout.FRACTAL_Z: TensorLayout.NCHW,
    TensorLayout.NDC1HWC0: TensorLayout.NCDHW,
    TensorLayout.FRACTAL_Z_3D: TensorLayout.NCDHW,
}
_ACC_COLUMNS = 4095


def refuse_options(**options: object) -> None:
    for name, value in options.items():
        if value is not None and value is not False:
            fail("unsupported-option", f"{name} is not supported in this {site().name} of a convolution", at=name)


def load(tile: Tile, tensor: Tensor, offsets: Sequence[Integer]) -> None:
    layout = _SOURCES[tile.layout]
    if len(tensor.shape) != RANKS[layout] or tensor.layout not in (layout, TensorLayout.ND):
        message = f"a {tile.layout.name} destination loads from an {layout.name} tensor, of {RANKS[layout]} axes"
        fail("unsupported-option", message, at="tensor")
    if tile.dtype is not tensor.dtype:
        message = f"dtype mismatch: {site().name} does not convert between {describe(tile)} and {describe(tensor)}"
        fail("unsupported-dtype", message, "give the tile the tensor's dtype", at="tile")
    origin = _origin(tensor, offsets)
    if tile.layout in FEATURE_MAPS:
        extents, places = _feature_window(tile, tensor, offsets)
    else:
        extents, places = _weight_window(tile, tensor, offsets)
    _load_conv(tile, origin, extents, tensor.strides, places)


def _origin(tensor: Tensor, offsets: Sequence[Integer]) -> Pointer:
    windows.check_offset_count(tensor, offsets)
    if tensor.pitch is not None:
        fail("unsupported-option", "pl.set_stride does not apply to the transfers of a convolution", at="tensor")
    _require_layout(_equals(tensor.strides[-1], 1), "the elements of a row of the tensor must be neighbours")
    return tensor.pointer + tensors.flat_offset(offsets, tensor.strides)


def _feature_window(tile: Tile, tensor: Tensor, offsets: Sequence[Integer]) -> tuple[list[Integer], list[Integer]]:
    """The extents along the tensor's axes, and the offset and size of each axis that the window may leave."""
    images, *depth, panels, height, width = conv_tiles.valid_extents(tile)
    extents = [images, _channels(tile, tensor, offsets, panels), *depth, height, width]
    _require_layout(scalars.is_between(width, None, tensor.strides[-2]), "the tile's rows are wider than the tensor's")
    places = [offsets[-2], tensor.shape[-2], offsets[-1], tensor.shape[-1], offsets[0], tensor.shape[0]]
    if depth:
        places += [offsets[2], tensor.shape[2]]
    return extents, places


def _weight_window(tile: Tile, tensor: Tensor, offsets: Sequence[Integer]) -> tuple[list[Integer], list[Integer]]:
    """Whole filters of as many output channels as the tile and the tensor both have."""
    rows, boxes = conv_tiles.valid_extents(tile)
    height, width = tensor.shape[-2:]
    area = height * width
    for axis in (-2, -1):
        _require_offset(
            _equals(offsets[axis], 0), "weights are loaded as whole filters, so from 0, not {}", offsets[axis]
        )
    # PTO takes the stride of the third axis from the end for the filter's area.
    has_dense_rows = scalars.logical("any", _equals(height, 1), _equals(tensor.strides[-2], width))
    is_dense = scalars.logical("all", has_dense_rows, _equals(tensor.strides[-3], area))
    _require_layout(is_dense, "the filters of the tensor must follow one another in memory, with no gaps")
    message = "the tile's first valid extent, {}, is no multiple of the filter's {} positions"
    scalars.require(_equals(rows % area, 0), "bad-shape", message, rows, area, at="tile")
    has_outputs = scalars.logical("any", _equals(boxes, 0), scalars.is_between(offsets[0], 0, tensor.shape[0] - 1))
    _require_offset(has_outputs, "offset {} lies outside axis 0 of the tensor", offsets[0])
    outputs = scalars.binary("min", boxes * BOX_LINES, tensor.shape[0] - scalars.widen(offsets[0]))
    if tile.layout is TensorLayout.FRACTAL_Z:
        return [outputs, _channels(tile, tensor, offsets, rows // area), height, width], []

    # One depth slice, unless the tile holds exactly all depths of all remaining channels.
    slices, first, c0 = tensor.shape[2], offsets[2], per_block(tile.dtype)
    _require_offset(scalars.is_between(first, 0, slices - 1), "offset {} lies outside axis 2 of the tensor", first)
    remaining_panels = (tensor.shape[1] - scalars.widen(offsets[1]) + c0 - 1) // c0
    takes_all = scalars.logical("all", _equals(first, 0), _equals(rows, remaining_panels * slices * area))
    depth = scalars.select(takes_all, slices, 1)
    return [outputs, _channels(tile, tensor, offsets, rows // (area * depth)), depth, height, width], []


def _channels(tile: Tile, tensor: Tensor, offsets: Sequence[Integer], panels: Integer) -> Integer:
    """The last panel may reach past the tensor's channels, and is filled up with zeros."""
    first, total, c0 = scalars.widen(offsets[1]), tensor.shape[1], per_block(tile.dtype)
    fits = scalars.logical("any", _equals(panels, 0), scalars.is_between(first, 0, total - 1 - (panels - 1) * c0))
    message = f"{{}} panels of {c0} channels from offset {{}} do not fit the tensor's {{}}"
    _require_offset(fits, message, panels, first, total)
    count: Integer = scalars.binary("min", panels * c0, total - first)
    return count


def move(dst: Tile, src: Tile, offset: Sequence[Integer] | None) -> None:
    """Weights are a `[K, N]` matrix, whose rows are ordered as the columns of `img2col` are."""
    if src.layout not in conv_tiles.SHAPES or src.layout in FEATURE_MAPS or dst.space is not MemorySpace.Right:
        help = "weights in FRACTAL_Z move to a Right tile, and pl.img2col takes a feature map to a Left tile"
        fail("bad-layout", f"there is no move from {describe(src)} to {describe(dst)}", help)
    if dst.dtype is not src.dtype or dst.dtype not in (I8, *FLOATS_AND_BF16):
        message = f"unsupported dtype: weights of {src.dtype.name} cannot move to a tile of {dst.dtype.name}"
        fail("unsupported-dtype", message, "both are INT8, FP16, BF16 or FP32", at="dst")
    if offset is not None and len(offset) != 2:
        fail("bad-shape", f"an offset is [row, column], not a list of {len(offset)}", at="offset")
    start = [scalars.widen(position) for position in offset or (0, 0)]
    axes = zip(
        start, views.valid_shape(dst), conv_tiles.valid_extents(src), (per_block(src.dtype), BOX_LINES), strict=True
    )
    for position, length, boxes, unit in axes:
        message = f"weights move in whole boxes, so this offset must be a multiple of {unit}, not {{}}"
        scalars.require(scalars.is_multiple(position, unit), "bad-value", message, position, at="offset")
        message = "{} rows or columns from offset {} do not fit the {} valid ones of the weights"
        help = "narrow the Right tile with pl.set_validshape"
        fits = scalars.is_between(position, 0, boxes * unit - length)
        scalars.require(fits, "out-of-range", message, length, position, boxes * unit, help=help, at="offset")
    _move_weights(dst, src, start[0], start[1])


def store(tensor: Tensor, tile: Tile, offsets: Sequence[Integer]) -> None:
    """Rows of the accumulator are consecutive positions of the image, and its columns are channels."""
    if len(tensor.shape) != RANKS[tensor.layout]:
        fail("bad-shape", f"an {tensor.layout.name} tensor has {RANKS[tensor.layout]} axes", at="tensor")
    if tile.shape[1] > _ACC_COLUMNS:
        fail("bad-shape", f"an Acc tile that is stored can have at most {_ACC_COLUMNS} columns", at="tile")
    fixpipe.scale_operand(tile, tensor, None)
    origin = _origin(tensor, offsets)
    (height, width), (row, column) = tensor.shape[-2:], map(scalars.widen, offsets[-2:])
    stays_in_row = scalars.is_between(column + views.valid_shape(tile)[0], None, width)
    is_one_run = scalars.logical("any", _equals(tensor.strides[-2], width), stays_in_row)
    _require_layout(is_one_run, "this store runs on into the next row of the image, which does not follow in memory")
    places = [row * width + column, height * width, offsets[1], tensor.shape[1], offsets[0], tensor.shape[0]]
    if tensor.layout is TensorLayout.NCDHW:
        places += [offsets[2], tensor.shape[2]]
    _store_conv(tile, origin, tensor.strides, places)


def _equals(a: Integer, b: Integer) -> bool | Scalar:
    return scalars.truth(scalars.binary("eq", a, b))


def _require_layout(holds: bool | Scalar, message: str) -> None:
    scalars.require(holds, "bad-layout", message, at="tensor")


def _require_offset(holds: bool | Scalar, message: str, *values: Integer) -> None:
    scalars.require(holds, "out-of-range", message, *values, at="offsets", finding="outside-tensor")


def _declare_window(code: Code, origin: Operand, extents: list[str], strides: Operand, places: Operand) -> str:
    """PTO's descriptors have five axes, so NCHW gets one more in front."""
    steps, layout = [stride.text for stride in strides.items], "NCDHW"
    if len(extents) == RANKS[TensorLayout.NCHW]:
        extents, steps, layout = ["1", *extents], [steps[0], *steps], "NCHW"
    name, shape = code.name("window"), "Shape<-1, -1, -1, -1, -1>"
    kind = f"GlobalTensor<{origin.ctype}, {shape}, pypto::WindowStride, Layout::{layout}>"
    code(f"{kind} {name}({origin}, {shape}({', '.join(extents)}), pypto::WindowStride({', '.join(steps)}))")
    if places.items:
        code(f"PYPTO_CHECK_AXES({name}, {places:*})")
    return name


def _write_load(
    code: Code, tile: Operand, origin: Operand, extents: Operand, strides: Operand, places: Operand
) -> None:
    window = _declare_window(code, origin, [extent.text for extent in extents.items], strides, places)
    code(f"TLOAD({tile}, {window})")


def _write_store(code: Code, tile: Operand, origin: Operand, strides: Operand, places: Operand) -> None:
    between = ["1"] * (len(strides.items) - 3)
    extents = ["1", f"{tile:()}.GetValidCol()", *between, f"{tile:()}.GetValidRow()"]
    code(f"TSTORE({_declare_window(code, origin, extents, strides, places)}, {tile})")


@kernel_op(Form(_write_load), pipe=PipeType.MTE2, core=Core.CUBE, takes_conv_tiles=True)
def _load_conv(
    tile: Out[Tile], origin: Pointer, extents: Sequence[Integer], strides: Sequence[Integer], places: Sequence[Integer]
) -> None: ...


@kernel_op(
    Form("TEXTRACT({right}, {weights}, {row:uint16}, {column:uint16})"), pipe=PipeType.MTE1, takes_conv_tiles=True
)
def _move_weights(right: Out[Tile], weights: Tile, row: Integer, column: Integer) -> None: ...


@kernel_op(Form(_write_store), pipe=PipeType.FIX)
def _store_conv(tile: Tile, origin: Out[Pointer], strides: Sequence[Integer], places: Sequence[Integer]) -> None: ...
