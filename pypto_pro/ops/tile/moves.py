"""Moves from one tile to another."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

from pypto_pro.core import types
from pypto_pro.core.diagnostics import listing
from pypto_pro.core.dtypes import BF16, E8M0, F16, F32, FP4S, FP8S, I8, I32, U8, DataType
from pypto_pro.core.enums import AccToVecMode, MemorySpace, PipeType, ReluPreMode, STPhase, TensorLayout
from pypto_pro.core.machine import MEMORIES, per_block
from pypto_pro.ops import bounds
from pypto_pro.ops.tile import bit_copies, conv_transfers, fixpipe, views
from pypto_pro.schema import Code, Form, Operand, Out, kernel_op, macro
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder, fail, site, warn
from pypto_pro.staging.scalars import Integer, Scalar
from pypto_pro.staging.values import Tile, describe

__all__ = ["insert", "move", "move_fp"]

ND, DN = TensorLayout.ND, TensorLayout.DN
NZ, ZN, NN, ZZ = TensorLayout.NZ, TensorLayout.ZN, TensorLayout.NN, TensorLayout.ZZ
_, VEC, MAT, LEFT, RIGHT, ACC, BIAS, SCALING, SCALE_LEFT, SCALE_RIGHT = MemorySpace
_MOVE, _EXTRACT, _INSERT = "TMOV", "TEXTRACT", "TINSERT"

_PIPES = {
    (VEC, VEC): PipeType.V,
    (VEC, MAT): PipeType.MTE3,
    **{(MAT, space): PipeType.MTE1 for space in (LEFT, RIGHT, BIAS, SCALE_LEFT, SCALE_RIGHT)},
    **dict.fromkeys([(MAT, SCALING), (ACC, VEC), (ACC, MAT)], PipeType.FIX),
}
# The layouts of source and target that PTO handles rightly, by path and call.
_LAYOUTS = {
    (VEC, VEC, _MOVE): [(ND, ND), (ND, NZ), (ND, ZN)],
    **{(VEC, VEC, call): [(ND, ND), (NZ, NZ)] for call in (_EXTRACT, _INSERT)},
    **{(VEC, MAT, call): [(NZ, NZ), (ND, ND), (ND, NZ), (ND, ZN)] for call in (_MOVE, _EXTRACT)},
    (VEC, MAT, _INSERT): [(NZ, NZ), (NZ, ZN), (ZN, ZN), (ND, ND), (ND, NZ), (ND, ZN)],
    **{(MAT, LEFT, call): [(NZ, NZ), (ZN, NZ), (ND, NZ)] for call in (_MOVE, _EXTRACT)},
    **{(MAT, RIGHT, call): [(NZ, ZN), (ZN, ZN)] for call in (_MOVE, _EXTRACT)},
    **{(MAT, SCALE_LEFT, call): [(ZZ, ZZ)] for call in (_MOVE, _EXTRACT)},
    **{(MAT, SCALE_RIGHT, call): [(NN, NN)] for call in (_MOVE, _EXTRACT)},
    **{(MAT, space, _MOVE): [(ND, ND), (NZ, ND)] for space in (BIAS, SCALING)},
    **{(ACC, VEC, call): [(NZ, ND), (NZ, DN), (NZ, NZ)] for call in (_MOVE, _INSERT)},
    (ACC, VEC, _EXTRACT): [(NZ, ND)],
    **{(ACC, MAT, call): [(NZ, NZ)] for call in (_MOVE, _EXTRACT, _INSERT)},
}
_CUBE_DTYPES = (I8, F16, BF16, F32, *FP8S, *FP4S)
_BIAS_DTYPES = {F32: (F32, F16, BF16), I32: (I32,)}
_SPLITS = {AccToVecMode.DualModeSplitM: (2, 1), AccToVecMode.DualModeSplitN: (1, 32)}
_SPELLINGS = {"dst_tile": "dst", "src_tile": "src"}


@macro(aliases=_SPELLINGS, takes_conv_tiles=True, takes_fractal_slices=True)
def move(
    dst: Tile,
    src: Tile,
    offset: Sequence[Integer] | None = None,
    *,
    acc_to_vec_mode: AccToVecMode | None = None,
    relu_pre_mode: ReluPreMode | None = None,
    scale: Any = None,
    phase: STPhase | None = None,
) -> None:
    """Copy a matrix to a tile of the same shape, in that tile's layout.

    With an `offset`, a smaller `dst` gets the window of `src` that starts there, and a larger one is as in `insert`.
    With `acc_to_vec_mode`, the offset is always in `src`.

    | From | To | |
    |---|---|---|
    | Vec | Vec | ND to ND, NZ or ZN; NZ to NZ |
    | Vec | Mat | on a vector core; the source is in boxes already |
    | Mat | Left, Right | INT8 and floats. Offsets count whole boxes. A partly valid target needs `compact=1` |
    | Mat in FRACTAL_Z | Right | the weights of a [convolution](../convolution.md), as a `[K, N]` matrix |
    | Mat | Bias | one row: FP16, BF16 or FP32 to FP32, or INT32 |
    | Mat | Scaling, ScaleLeft, ScaleRight | one row of INT64 words; E8M0 scales |
    | Acc | Vec, Mat | on the cube core, with the conversions and options of `store` |

    `acc_to_vec_mode` chooses one of the block's vector cores, by default the first, or gives each half of the rows or
    columns. To split, the accumulator's valid rows are first rounded up to 2, or its valid columns to 32.
    """
    if src.is_for_convolution or dst.is_for_convolution:
        fixpipe.refuse_options(
            src, acc_to_vec_mode=acc_to_vec_mode, relu_pre_mode=relu_pre_mode, scale=scale, phase=phase
        )
        conv_transfers.move(dst, src, offset)
        return
    if (src.space, dst.space) not in _PIPES:
        _refuse_path(dst, src)
    _transfer(
        _call_for(dst, src, offset, acc_to_vec_mode), dst, src, offset, acc_to_vec_mode, relu_pre_mode, scale, phase
    )


@macro(aliases=_SPELLINGS, takes_fractal_slices=True)
def insert(
    dst: Tile,
    src: Tile,
    offset: Sequence[Integer],
    *,
    relu_pre_mode: ReluPreMode | None = None,
    scale: Any = None,
    phase: STPhase | None = None,
) -> None:
    """Place the valid shape of a Vec or Acc tile at `offset` in a Mat or Vec tile.

    An NZ source fills a ZN target with its transpose, and `offset` is then in the source's terms. An Acc tile takes
    the conversions and options of `store`.
    """
    # Within Vec, PTO asserts this of the declared shapes, whatever the valid ones are.
    is_larger = src.shape[1] > dst.shape[1] or (src.layout is ND and src.shape[0] > dst.shape[0])
    if is_larger and (src.space, dst.space, src.layout) == (VEC, VEC, dst.layout):
        message = f"{site().name} cannot place {describe(src)} in a smaller tile, of shape {list(dst.shape)}"
        fail("bad-shape", message, "pl.move with an offset takes a window of a larger tile", at="src")
    _transfer(_INSERT, dst, src, offset, None, relu_pre_mode, scale, phase)


@macro(takes_fractal_slices=True)
def move_fp(
    dst: Tile,
    src: Tile,
    scale: Tile,
    *,
    acc_to_vec_mode: AccToVecMode | None = None,
    relu_pre_mode: ReluPreMode | None = None,
) -> None:
    """`move` with a Scaling tile as its `scale`."""
    move(dst, src, acc_to_vec_mode=acc_to_vec_mode, relu_pre_mode=relu_pre_mode, scale=scale)


def _refuse_path(dst: Tile, src: Tile) -> NoReturn:
    targets = [target.name for source, target in _PIPES if source is src.space]
    help = f"a {src.space.name} tile can be moved to {listing(targets)}" if targets else ""
    message = f"unsupported data path: {site().name} cannot go from {src.space.name} to {dst.space.name} in this way"
    fail("wrong-place", message, help)


def _call_for(dst: Tile, src: Tile, offset: Sequence[Integer] | None, mode: AccToVecMode | None) -> str:
    turns = (src.space, src.layout, dst.layout) == (VEC, NZ, ZN)
    room = dst.shape[::-1] if turns else dst.shape
    if mode is not None:
        return _MOVE if offset is None else _EXTRACT
    if offset is None and room == src.shape:
        # PTO's plain move does nothing, or the wrong thing, for these.
        is_boxed = src.space is VEC and (src.layout is ZN or (src.layout is NZ and dst.space is VEC))
        return _INSERT if turns or is_boxed else _MOVE
    if offset is not None:
        if not turns and all(part <= whole for part, whole in zip(room, src.shape, strict=True)):
            return _EXTRACT
        if all(whole >= part for whole, part in zip(room, src.shape, strict=True)):
            return _INSERT
    help = "with an offset, one tile must fit into the other; to transpose, pl.reinterpret NZ [R, C] as ZN [C, R]"
    fail("bad-shape", f"{site().name} cannot copy {describe(src)} to a tile of shape {list(dst.shape)}", help, at="dst")


def _transfer(
    call: str,
    dst: Tile,
    src: Tile,
    offset: Sequence[Integer] | None,
    mode: AccToVecMode | None,
    relu: ReluPreMode | None,
    scale: Any,
    phase: STPhase | None,
) -> None:
    if dst.is_fractal_slice:
        message = f"{site().name} cannot write to a slice of a tile in layout {dst.layout.name}"
        fail("bad-layout", message, "give pl.insert the whole tile and an offset", at="dst")
    _check_layouts(call, dst, src)
    row, column = _checked_offset(call, dst, src, offset)
    if builder().sanitizes and offset is not None and mode not in _SPLITS:
        _require_inside(call, dst, src, offset)
    if src.space is ACC:
        scale = fixpipe.scale_operand(src, dst, scale)
        phase = phase if fixpipe.is_phased(phase) else None
        if phase and (call, dst.space) != (_MOVE, VEC):
            fail("unsupported-option", "only a move of a whole Acc tile to Vec can have a phase", at="phase")
        if mode and dst.space is not VEC:
            fail("unsupported-option", "acc_to_vec_mode applies only to a Vec target", at="acc_to_vec_mode")
        if mode in _SPLITS:
            _prepare_split(dst, src, _SPLITS[mode], is_plain=scale is None and relu is None)
        elif (call, dst.dtype) == (_EXTRACT, I32):  # PTO has INT32 only in the overload with a mode
            if dst.space is MAT:
                message = f"unsupported dtype: {site().name} cannot take a window of an Acc tile to Mat as INT32"
                fail("unsupported-dtype", message, "move the whole tile, with no offset", at="dst")
            mode = mode or AccToVecMode.SingleModeVec0
    else:
        fixpipe.refuse_options(src, acc_to_vec_mode=mode, relu_pre_mode=relu, scale=scale, phase=phase)
        _check_dtypes(call, dst, src)
    _move(dst, src, row, column, scale, call=call, mode=mode, relu=relu, phase=phase)


def _check_layouts(call: str, dst: Tile, src: Tile) -> None:
    pairs = _LAYOUTS.get((src.space, dst.space, call)) or _refuse_path(dst, src)
    if (src.layout, dst.layout) not in pairs:
        message = f"{site().name} cannot go from {src.layout.name} in {src.space.name} to {dst.layout.name} in "
        help = f"it can go {listing(f'{a.name} to {b.name}' for a, b in pairs)}"
        if DN in (src.layout, dst.layout):
            help += "; pl.reinterpret shows a DN [R, C] tile as ND [C, R]"
        fail("bad-layout", message + dst.space.name, help)
    line = per_block(src.dtype)
    if (src.space, src.layout, dst.space) == (VEC, ND, MAT) and dst.layout is not ND and dst.shape[1] > line:
        message = f"{site().name} copies the rows of an ND tile as they are, but the Mat tile is {dst.layout.name}"
        warn("unboxed-source", message, "move it to a Vec tile with layout=pl.NZ first", at="src")
    if (src.space, src.layout, dst.space, dst.layout) == (VEC, ND, VEC, ZN) and src.shape[0] % line:
        message = f"to go from ND to ZN, the rows must be a multiple of {line}, not {src.shape[0]}"
        fail("bad-shape", message, "round them up in both tiles", at="src")
    if dst.space in (BIAS, SCALING) and (dst.shape[0] != 1 or dst.shape[1] % 16):
        if dst.space is SCALING:
            fixpipe.check_scale_tile(dst, at="dst")
        fail("bad-shape", f"a Bias tile is one row of a multiple of 16, not {list(dst.shape)}", at="dst")
    if dst.space is LEFT and (src.layout is ND or src.shape[0] == 1):
        if src.layout is not ND or dst.shape[0] != 1 or src.shape[1] % (16 * line) or dst.shape[1] % (16 * line):
            fail("bad-layout", "the vector of a gemv is one ND row of a multiple of 512 bytes", at="src")
        return
    turns = dst.space in (LEFT, RIGHT) and src.layout is not dst.layout
    if turns and dst.type.compact != 1 and any(extent % 16 for extent in (*src.shape, *dst.shape)):
        message = f"to go from {src.layout.name} to {dst.layout.name}, all extents must be multiples of 16"
        fail("bad-shape", message, "round them up, or declare the target with compact=1")


def _require_inside(call: str, dst: Tile, src: Tile, offset: Sequence[Integer]) -> None:
    part, whole = (src, dst) if call == _INSERT else (dst, src)
    turns = (call, src.layout, dst.layout) == (_INSERT, NZ, ZN)
    shape = whole.shape[::-1] if turns else whole.shape
    bounds.require_window("outside-tile", offset, views.valid_shape(part), shape)


def _checked_offset(call: str, dst: Tile, src: Tile, offset: Sequence[Integer] | None) -> Sequence[Integer]:
    if offset is None:
        return 0, 0
    if len(offset) != 2:
        fail("bad-shape", f"offset is [row, column], not a list of {len(offset)}", at="offset")
    whole = dst if call == _INSERT else src
    way = -1 if (call, src.layout, dst.layout) == (_INSERT, NZ, ZN) else 1
    line, across = per_block(whole.dtype), 16 if src.space is MAT else 1
    units = {NZ: (across, 16 if whole.space is ACC else line), ZN: (line, across), ZZ: (16, 2), NN: (2, 16)}
    row_units = (1, 16 * line if src.space is MAT else 1 if src.space is dst.space else line)
    limits = zip(whole.shape[::way], units.get(whole.layout, row_units)[::way], strict=True)
    for position, (extent, unit) in zip(map(scalars.known, offset), limits, strict=True):
        scalars.require_range("the offset", position, 0, extent - 1, at="offset")
        is_left_to_model = isinstance(position, scalars.Scalar) and src.space is MAT  # which reports it by itself
        if whole.layout is not DN and not is_left_to_model:
            message = f"the offset {{}} starts inside a box of this {whole.layout.name} tile"
            is_aligned, help = scalars.is_multiple(position, unit), f"make it a multiple of {unit}"
            scalars.require(
                is_aligned, "bad-value", message, position, help=help, at="offset", finding="misaligned-offset"
            )
    return offset


def _check_dtypes(call: str, dst: Tile, src: Tile) -> None:
    if dst.space is SCALING:
        fixpipe.check_scale_tile(dst, at="dst")
    is_copy = (call, src.space, dst.space) == (_MOVE, VEC, VEC) or dst.space is SCALING
    if dst.space is BIAS:
        matches = src.dtype in _BIAS_DTYPES.get(dst.dtype, ())
    else:
        matches = src.dtype is dst.dtype or (is_copy and src.dtype.bits == dst.dtype.bits)
    if not matches:
        message = f"dtype mismatch: {site().name} cannot turn {describe(src)} into {describe(dst)}"
        fail("unsupported-dtype", message, "pl.cast converts Vec tiles" * (dst.space is VEC), at="dst")
    if is_copy:
        bit_copies.check_meaning(src, dst, at="dst")
    allowed = _dtypes_for(call, dst, src)
    if dst.dtype not in allowed:
        help = "pl.reinterpret both tiles as a dtype that it has: " + listing(dtype.name for dtype in allowed)
        fail("unsupported-dtype", f"unsupported dtype: {site().name} cannot move {dst.dtype.name} here", help, at="dst")


def _dtypes_for(call: str, dst: Tile, src: Tile) -> Sequence[DataType]:
    if dst.space in (BIAS, SCALING):
        return (dst.dtype,)
    if dst.space in (SCALE_LEFT, SCALE_RIGHT):
        return (E8M0,)
    if dst.space is not VEC:
        return (*_CUBE_DTYPES, I32) if call == _INSERT else _CUBE_DTYPES
    if call == _MOVE and dst.layout is ND:
        return [dtype for dtype in DataType if 8 <= dtype.bits <= 32 and dtype is not DataType.BOOL]
    # PTO counts 4-bit values as bytes in the other moves within UB.
    whole_bytes = [dtype for dtype in (*_CUBE_DTYPES, I32) if dtype.bits >= 8 or src.layout is NZ]
    return [U8, *(dtype for dtype in whole_bytes if dtype is not E8M0)] if call == _MOVE else whole_bytes


def _prepare_split(dst: Tile, acc: Tile, units: tuple[int, int], is_plain: bool) -> None:
    if not is_plain or dst.dtype is not acc.dtype or dst.layout is DN:
        message = "a move with a scale, relu, a conversion or a DN target only supports single-mode acc_to_vec_mode"
        fail("unsupported-option", message, "do that step on the vector cores", at="acc_to_vec_mode")
    valid = views.valid_shape(acc)
    for extent, unit in zip(valid, units, strict=True):
        if isinstance(extent, int) and extent % unit:
            message = f"to be split, the accumulator's valid extent must be a multiple of {unit}, not {extent}"
            fail("bad-shape", message, at="src")
    views.set_validshape(acc, [(extent + (unit - 1)) // unit * unit for extent, unit in zip(valid, units, strict=True)])


def _write_move(
    code: Code,
    dst: Operand,
    src: Operand,
    row: Operand,
    column: Operand,
    scale: Operand,
    call: Operand,
    mode: Operand,
    relu: Operand,
    phase: Operand,
) -> None:
    assert isinstance(dst.type, types.TileType)
    tiles = [code.type(tile.type) for tile in (dst, src, scale) if isinstance(tile.type, types.TileType)]
    name = call.value + "_FP" * (len(tiles) == 3 and not mode.value)
    if scale.type or mode.value or relu.value or phase.value:
        name += f"<{', '.join(filter(None, [phase.text, *tiles, mode.text, fixpipe.relu_argument(relu)]))}>"
    place = [] if call.value == _MOVE else [f"{row:uint16}", f"{column:uint16}"]
    statement = f"{name}({', '.join([dst.text, src.text, *fixpipe.scale_argument(scale), *place])})"
    # The stores that use a Scaling tile run on the pipe that fills it, where no lock or flag can order them.
    barrier = ["pipe_barrier(PIPE_FIX)"] * (dst.type.target_memory is SCALING)
    code(*barrier, statement, *barrier)


@kernel_op(
    Form(_write_move, scale=object),
    pipe=lambda dst, src: _PIPES[src.space, dst.space],
    core=lambda src: MEMORIES[src.space].core,
    unlocked=lambda phase: ("scale", "src") if phase else ("scale",),
    takes_fractal_slices=True,
)
def _move(
    dst: Out[Tile],
    src: Tile,
    row: Integer,
    column: Integer,
    scale: Scalar | Tile | None,
    *,
    call: str,
    mode: AccToVecMode | None,
    relu: ReluPreMode | None,
    phase: STPhase | None,
) -> None: ...
