"""Turns the windows of a feature map into the rows of a matrix, so that a matmul convolves."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from pypto_pro.core.dtypes import BF16, F16
from pypto_pro.core.enums import MemorySpace, PipeType, TensorLayout
from pypto_pro.core.machine import per_block
from pypto_pro.core.types import ConvTileType
from pypto_pro.ops.tile import conv_tiles
from pypto_pro.ops.tile.conv_tiles import BOX_LINES
from pypto_pro.schema import Code, Form, Operand, Out, Place, kernel_op, macro
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import fail
from pypto_pro.staging.scalars import Integer
from pypto_pro.staging.values import Aggregate, Tile, describe

__all__ = ["Img2ColConfig", "img2col"]

IMG2COL = "pl._img2col"
_MAX_PADDING = 255
_MAX_POSITION = 32767
_MAX_COLUMN = _MAX_CHANNELS = 65535


@dataclass(frozen=True)
class Windows(Aggregate):
    noun = "a pl.Img2ColConfig"
    kernel: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    padding: tuple[Integer, ...]
    pad_value: float


@macro(place=Place.PYTHON)
def Img2ColConfig(
    *,
    kernel: Sequence[int],
    stride: Sequence[int],
    dilation: Sequence[int],
    padding: Sequence[Integer],
    pad_value: float = 0,
) -> Windows:
    """The windows that `img2col` takes from a feature map.

    `kernel`, `stride` and `dilation` are `[height, width]`, from 1 to 255, 63 and 63. `padding` is
    `[top, bottom, left, right]`, from 0 to 255, and may be run-time values. It holds `pad_value`.
    """
    _check_list("kernel", kernel, 2, 1, 255)
    _check_list("stride", stride, 2, 1, 63)
    _check_list("dilation", dilation, 2, 1, 63)
    _check_list("padding", padding, 4, 0, _MAX_PADDING)
    return Windows(tuple(kernel), tuple(stride), tuple(dilation), tuple(padding), pad_value)


def _check_list(name: str, values: Sequence[Integer], count: int, low: int, high: int) -> None:
    if len(values) != count:
        fail("bad-call", f"{name} must have exactly {count} elements, not {len(values)}", at=name)
    for value in values:
        if isinstance(value, int) and not low <= value <= high:
            fail("bad-value", f"{name} must be in [{low}, {high}], got {value}", at=name)


@macro(takes_conv_tiles=True)
def img2col(dst_tile: Tile, src_tile: Tile, /, *, config: Windows, pos_m: Integer, pos_k: Integer) -> None:
    """Fill the valid shape of a Left tile with a part of the matrix whose rows are the windows of a feature map.

    The source is an NC1HWC0 or NDC1HWC0 tile of FP16 or BF16, with one image and one depth slice. The matrix has a row
    for each output position `(ho, wo)`, and a column for each `(c1, kh, kw, c0)`. The part starts at row `pos_m` and
    at column `pos_k`, a multiple of 16. Its rows and columns are multiples of 16 too, unless they reach the matrix's
    last box. Rows past the last position are undefined.
    """
    _check_tiles(dst_tile, src_tile)
    for padding in config.padding:
        scalars.require_range("padding", padding, 0, _MAX_PADDING, at="config")
    scalars.require_range("pos_m", pos_m, 0, _MAX_POSITION, at="pos_m")
    scalars.require_range("pos_k", pos_k, 0, _MAX_COLUMN, at="pos_k")
    message = f"pos_k must be a multiple of {per_block(src_tile.dtype)}, not {{}}"
    scalars.require(scalars.is_multiple(pos_k, per_block(src_tile.dtype)), "bad-value", message, pos_k, at="pos_k")
    pad_value = scalars.convert_exactly(config.pad_value, src_tile.dtype, at="config")
    window = [*config.kernel, *config.stride, *config.dilation]
    _img2col(dst_tile, src_tile, pos_m, pos_k, config.padding, pad_value, window=window)


def _check_tiles(dst: Tile, src: Tile) -> None:
    if not isinstance(src.type, ConvTileType) or src.layout not in conv_tiles.FEATURE_MAPS:
        message = f"the source must be a conv-layout tile that holds a feature map, not {describe(src)}"
        fail("bad-layout", message, "give it layout=pl.NC1HWC0 or pl.NDC1HWC0", at="src_tile")
    if dst.space is not MemorySpace.Left or dst.layout is not TensorLayout.NZ:
        fail("bad-layout", f"the destination must be a Left tile in NZ, not {describe(dst)}", at="dst_tile")
    if src.dtype not in (F16, BF16) or dst.dtype is not src.dtype:
        message = f"unsupported dtype: pl.img2col cannot take {src.dtype.name} to {dst.dtype.name}"
        fail("unsupported-dtype", message, "both tiles are FP16, or both BF16", at="src_tile")
    *outer, panels, _, _, c0 = src.type.axes
    for name, extent in zip("ND", outer, strict=False):
        if extent != 1:
            help = "loop over that axis, and load one at a time"
            fail("bad-shape", f"the source must have {name}=1, not {extent}", help, at="src_tile")
    if panels * c0 > _MAX_CHANNELS:
        fail("bad-shape", f"the source can have at most {_MAX_CHANNELS} channels, not {panels * c0}", at="src_tile")


def _write_img2col(
    code: Code,
    left: Operand,
    source: Operand,
    pos_m: Operand,
    pos_k: Operand,
    padding: Operand,
    pad_value: Operand,
    window: Operand,
) -> None:
    assert left.type and isinstance(source.type, ConvTileType)
    tile, rank = f"{source:()}", len(source.type.axes)
    panels, height, width = (f"{tile}.GetShape({axis})" for axis in range(rank - 4, rank - 1))
    settings = {"FmapH": height, "FmapW": width, "ChannelSize": f"{panels} * {source.type.axes[-1]}"}
    names = ("FilterH", "FilterW", "StrideH", "StrideW", "DilationH", "DilationW")
    settings |= {name: number.text for name, number in zip(names, window.items, strict=True)}
    settings["PadValue"] = pad_value.text
    # A matmul reads its left operand packed to the valid rows.
    settings["DstStride"] = f"({left:()}.GetValidRow() + {BOX_LINES - 1}) / {BOX_LINES}"
    code(*(f"{tile}.Set{name}({value})" for name, value in settings.items()))
    top, bottom, on_left, on_right = padding.items
    code(*(f"{tile}.SetPadList({side}, {lines})" for side, lines in enumerate((on_left, on_right, top, bottom))))
    options = f"{code.type(left.type)}, {code.type(source.type)}, SetFmatrixMode::FMATRIX_A_AUTO"
    code(f"TIMG2COL<{options}>({left}, {source}, {pos_m:uint16}, {pos_k:uint16})")


@kernel_op(Form(_write_img2col, (F16, BF16)), pipe=PipeType.MTE1, takes_conv_tiles=True)
def _img2col(
    left: Out[Tile],
    source: Tile,
    pos_m: Integer,
    pos_k: Integer,
    padding: Sequence[Integer],
    pad_value: scalars.Number,
    *,
    window: Sequence[int],
) -> None: ...
