"""Gather and scatter."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pypto_pro.core.dtypes import I16, INT16S, INT32S, INT64S, U16, U32, DataType, DTypes, signed, unsigned
from pypto_pro.core.enums import DataCopyMode
from pypto_pro.ops.vf import pairs
from pypto_pro.ops.vf.carriers import EVERY_DTYPE, carried, carrier
from pypto_pro.ops.vf.stores import check_stored_dtype
from pypto_pro.schema import Code, Form, Operand, Out, vector_op
from pypto_pro.staging.builder import fail
from pypto_pro.staging.scalars import Integer
from pypto_pro.staging.values import ACTIVE, Mask, Pointer, Reg

__all__ = ["gather", "scatter"]

_NARROW = tuple(dtype for dtype in EVERY_DTYPE if dtype.size < 8)


def _indexed_by(indices: dict[int, DTypes]) -> tuple[DTypes, DTypes]:
    """Two columns: every dtype, with each index type that its size takes."""
    data, index = zip(*((d, i) for d in EVERY_DTYPE for i in indices.get(d.size, ())), strict=True)
    return data, index


def _gathered(dtype: DataType) -> DataType:
    if dtype.size > 1:
        return dtype
    return I16 if dtype.is_signed_int() else U16


def _word_indices(code: Code, index: Operand, preg: Operand) -> tuple[pairs.Pair, Operand]:
    """Where the two words of each 64-bit element are, and the mask over the words."""
    words, (low, high) = pairs.word_mask(code, preg), pairs.new_pair(code, "at")
    elements = pairs.split(code, index, "index").low if index.bits == 64 else index.cast(U32)
    code(
        f"vshls({low}, {elements}, (int16_t)1, {words}, MODE_ZEROING)",
        f"vadds({high}, {low}, 1u, {words}, MODE_ZEROING)",
    )
    return pairs.Pair(low, high), words


def _gather_elements(code: Code, dst: Operand, tile: Operand, index: Operand, preg: Operand) -> None:
    if dst.bits < 64:
        name = "vgather2_bc" if index.bits > dst.bits else "vgather2"
        return code(f"{name}({dst:i}, {tile:i}, {index:u}, {preg})")
    (places, words), value = _word_indices(code, index, preg), pairs.new_pair(code, "value")
    code(*(f"vgather2({word}, {tile:uint32}, {at}, {words})" for word, at in zip(value, places, strict=True)))
    pairs.join(code, dst, value)


def _gather_blocks(code: Code, dst: Operand, tile: Operand, index: Operand, preg: Operand) -> None:
    code(f"vgatherb({dst:i}, {tile:i}, {index:u}, {preg})")


def _loads() -> list[Form]:
    data, index = _indexed_by({1: INT16S, 2: (*INT16S, *INT32S), 4: INT32S, 8: (*INT32S, *INT64S)})
    columns: dict[str, Any] = {"preg": Mask, "index": index, "dst": tuple(map(_gathered, data))}
    elements = Form(_gather_elements, data, **columns, data_copy_mode=DataCopyMode.NORM)
    data, index = _indexed_by(dict.fromkeys((1, 2, 4, 8), INT32S))
    return [elements, Form(_gather_blocks, data, preg=Mask, index=index, data_copy_mode=DataCopyMode.DATA_BLOCK_LOAD)]


def _permutation() -> Form:
    data, index = _indexed_by({d.size: (signed(d), unsigned(d)) for d in _NARROW})
    return Form("vselr({dst:u}, {tile:u}, {index:u})", data, tile=Reg, index=index, data_copy_mode=DataCopyMode.NORM)


def _mask_width(tile: Pointer | Reg, index: Reg, data_copy_mode: DataCopyMode) -> int:
    return max(tile.dtype.size, index.dtype.size) if data_copy_mode is DataCopyMode.NORM else 0


@vector_op(
    *_loads(),
    _permutation(),
    aliases={"src": "tile", "indices": "index", "mask": "preg"},
    mask_width=_mask_width,
    takes_mask=lambda tile: isinstance(tile, Pointer),
    hints=lambda tile, index: {"spacing": 4 if (tile.dtype.size, index.dtype.size) == (2, 4) else 0},
    data_copy_mode=[DataCopyMode.NORM, DataCopyMode.DATA_BLOCK_LOAD],
)
def gather(
    tile: Pointer | Reg, index: Reg, preg: Mask | None = ACTIVE, /, *, data_copy_mode: DataCopyMode | None = None
) -> Reg:
    """Lane i gets `tile[index[i]]`, and an inactive lane 0. Indices are read as unsigned.

    Bytes are zero-extended to 16-bit lanes. 16-bit elements with 32-bit indices go to the even lanes. With
    DATA_BLOCK_LOAD, block j gets the 32 bytes at byte `index[j]`, a multiple of 32.

    From a register of N lanes, which takes no mask, lane i gets lane `index[i] % N`.
    """


def _scatter(code: Code, tile: Operand, src: Operand, index: Operand, preg: Operand) -> None:
    if src.bits < 64:
        return code(f"vscatter({carried(src)}, {tile.cast(carrier(src.dtype))}, {index:u}, {preg})")
    (places, words), value = _word_indices(code, index, preg), pairs.split(code, src, "value")
    code(*(f"vscatter({word}, {tile:uint32}, {at}, {words})" for word, at in zip(value, places, strict=True)))


def _stores(write: Callable[..., None], **columns: Any) -> Form:
    data, index = _indexed_by({1: INT16S, 2: INT16S, 4: INT32S, 8: (*INT32S, *INT64S)})
    return Form(write, src=data, index=index, **columns)


def _check_scatter(tile: Pointer, src: Reg) -> None:
    if tile.dtype.size != src.dtype.size:
        message = f"dtype mismatch: vf.scatter cannot write {src.dtype.name} to a tile of {tile.dtype.name}"
        fail("unsupported-dtype", message, "indices count the tile's elements, so both must be as wide", at="src")
    check_stored_dtype(tile, src)


@vector_op(_stores(_scatter), aliases={"base_ptr": "tile", "mask": "preg"}, check=_check_scatter)
def scatter(tile: Out[Pointer], src: Reg, index: Reg, preg: Mask = ACTIVE, /) -> None:
    """`tile[index[i]] = src[i]` for each active lane; bytes come from `src[2 * i]`. Indices are read as unsigned.

    Where several lanes have one index, any one of them is written.
    """


def _scatter_from_block(code: Code, tile: Operand, block: Operand, src: Operand, index: Operand, preg: Operand) -> None:
    _scatter(code, replace(tile, text=f"{tile:()} + {block:()}", is_compound=True), src, index, preg)


@vector_op(_stores(_scatter_from_block, offset=object, block=object))
def _scatter_consecutive(
    tile: Out[Pointer],
    offset: Integer,
    block: Integer,
    src: Reg,
    index: Reg,
    preg: Mask,
    /,
    *,
    size: int,
    ordered: bool,
) -> None:
    """A scatter from element `block`, where 32 bytes begin, whose indices lead to the elements from `offset` on.

    Only the passes read `offset` and `size`, the most bytes that it writes from there.
    """
