"""Loads and stores at any element's address, which carry their odd ends along in an unalign register."""

from __future__ import annotations

from typing import Any

from pypto_pro.core.dtypes import I32, U8, U16, U32, DataType
from pypto_pro.core.types import AddressType, UnalignType
from pypto_pro.ops.vf.addressing import cursor, pointer_to, refuse, rescale
from pypto_pro.ops.vf.carriers import EVERY_DTYPE, lanes_of
from pypto_pro.ops.vf.destinations import loaded_dtype
from pypto_pro.ops.vf.stores import check_stored_dtype
from pypto_pro.schema import Code, Form, Operand, Out, State, vector_macro, vector_op
from pypto_pro.staging.builder import builder, fail, site, warn
from pypto_pro.staging.destination import NO_DESTINATION, Destination
from pypto_pro.staging.merging import is_same
from pypto_pro.staging.scalars import Integer, known
from pypto_pro.staging.values import AddrReg, Mask, Pointer, Reg, UnalignReg

__all__ = [
    "clear_spr",
    "load",
    "load_unalign",
    "load_unalign_init",
    "load_unalign_pre",
    "squeeze_store_unalign",
    "squeeze_store_unalign_post",
    "store",
    "store_unalign",
    "store_unalign_post",
    "unalign_reg_for_store",
]

_ALIASES = {"ureg": "align_reg", "src_ptr": "tile", "dst_ptr": "tile"}


def _unit(dtype: DataType) -> DataType:
    """The type as which these instructions move `dtype`."""
    return {1: U8, 2: dtype}.get(dtype.size, I32)


def _shared() -> dict[Any, Any]:
    scope = builder().scope
    assert scope
    return scope.shared


def _for_loads(align_reg: UnalignReg | None) -> None:
    if align_reg is not None and align_reg.expr.type != UnalignType(stores=False):
        fail("wrong-type", "this unalign register is for stores", "make one with vf.load_unalign_init", at="align_reg")


def _for_stores(align_reg: UnalignReg | None) -> None:
    if align_reg is not None and align_reg.expr.type != UnalignType(stores=True):
        help = "make one with vf.unalign_reg_for_store"
        fail("wrong-type", "this unalign register is for loads", help, at="align_reg")


def _warn_of_ignored(name: str, value: Integer | None, is_harmless: bool) -> None:
    if value is not None:
        message = f"{name} has no effect on {site().name}"
        warn("ignored-argument", message, "leave it out", at=name, is_mild=is_harmless)


@vector_op(Form(""), result=lambda: UnalignType(stores=False))
def load_unalign_init() -> UnalignReg:
    """A new unalign register for loads. At most four can be in use at once."""


def _prime(code: Code, align_reg: Operand, tile: Operand) -> None:
    code(f"vldas({align_reg}, {tile.cast(_unit(tile.dtype))})")


@vector_op(Form(_prime), aliases=_ALIASES, check=_for_loads)
def load_unalign_pre(align_reg: UnalignReg, tile: Pointer, /) -> None:
    """Prepare `align_reg` for a run of `load_unalign` that starts at `tile`, or at `tile + n`."""


@vector_macro(aliases=_ALIASES)
def load_unalign(
    align_reg: UnalignReg,
    tile: Pointer,
    stride: Integer | None = None,
    /,
    *,
    dtype: DataType | None = None,
    post_update: bool = False,
    destination: Destination = NO_DESTINATION,
) -> Reg:
    """256 bytes of any dtype from any element's address, after `load_unalign_pre`.

    With a `stride` they come from the tile's cursor, which then advances by that many elements. `post_update` alone
    advances nothing.
    """
    return _load_from(align_reg, tile, stride, loaded_dtype(tile, dtype, destination), post_update)


@vector_macro(aliases=_ALIASES)
def load(
    tile: Pointer,
    stride: Integer | None = None,
    /,
    *,
    dtype: DataType | None = None,
    post_update: bool = False,
    repeat_stride: Integer | None = None,
    count: Integer | None = None,
    destination: Destination = NO_DESTINATION,
) -> Reg:
    """`load_unalign_pre` and `load_unalign` in one, with an unalign register of its own."""
    _warn_of_ignored(
        "repeat_stride", repeat_stride, is_harmless=is_same(repeat_stride, 0 if stride is None else stride)
    )
    _warn_of_ignored("count", count, is_harmless=True)  # the lanes that it asks for are among those loaded
    return _load_from(None, tile, stride, loaded_dtype(tile, dtype, destination), post_update)


def _load_from(
    align_reg: UnalignReg | None, tile: Pointer, stride: Integer | None, dtype: DataType, post_update: bool
) -> Reg:
    scope = builder().scope
    if post_update and stride is None and scope and scope.counters:
        help = "pass the number of elements to advance by, after the tile"
        warn("ignored-argument", "without a stride, post_update advances nothing", help, at="post_update")
    step = None if stride is None else rescale(stride, tile.dtype.size, _unit(dtype).size, "stride")
    return _load_any(align_reg, cursor(tile, step is not None), step, dtype=dtype)


def _write_load(code: Code, dst: Operand, align_reg: Operand, tile: Operand, stride: Operand) -> None:
    unit = _unit(dst.dtype)
    if not align_reg.type:
        align_reg = code.unalign("loaded", stores=False)
        code(f"vldas({align_reg}, {tile.cast(unit)})")
    advance = f", {stride:uint32}, POST_UPDATE" if stride.type else ""
    code(f"vldus({dst.cast(unit)}, {align_reg}, {pointer_to(tile, unit, bool(advance))}{advance})")


@vector_op(Form(_write_load, dst=EVERY_DTYPE, align_reg=object, stride=object), check=_for_loads)
def _load_any(
    align_reg: UnalignReg | None,
    tile: Pointer,
    stride: Integer | None,
    /,
    *,
    dtype: DataType,
    ordered: bool | None = None,
) -> Reg: ...


@vector_op(Form(""), result=lambda: UnalignType(stores=True))
def unalign_reg_for_store() -> UnalignReg:
    """A new unalign register for stores. At most four can be in use at once."""


@vector_macro(aliases=_ALIASES)
def store_unalign(
    tile: Pointer,
    src: Reg | Mask,
    align_reg: UnalignReg,
    stride: Integer | AddrReg | None = None,
    /,
    *,
    post_update: bool = False,
) -> None:
    """Write the first `stride` lanes of a register of any dtype at the tile's cursor, and advance it past them.

    This needs `post_update=True`, and the run of stores must end with `store_unalign_post`. With an address register
    for `stride`, the whole register goes to that offset. Without `stride` this is `squeeze_store_unalign`.

    Of a mask for 16- or 32-bit lanes it writes one bit for each lane.
    """
    _shared()["squeezing", align_reg] = isinstance(src, Reg) and stride is None
    if isinstance(src, Mask):
        refuse("a mask to store", stride=stride)
        return _append_mask(align_reg, cursor(tile), src, lanes=_mask_lanes(tile, src))
    if stride is None:
        return squeeze_store_unalign(tile, src, align_reg)
    if not (post_update or isinstance(stride, AddrReg)):
        fail(
            "unsupported-option", "an unaligned store always advances its cursor", "pass post_update=True", at="stride"
        )
    check_stored_dtype(tile, src)
    _append(align_reg, cursor(tile), src, stride if isinstance(stride, AddrReg) else _count(src, stride, "stride"))


@vector_macro(aliases=_ALIASES)
def store(
    tile: Pointer,
    src: Reg,
    count: Integer | None = None,
    /,
    *,
    post_update: bool = False,
    repeat_stride: Integer | None = None,
) -> None:
    """`store_unalign` and `store_unalign_post` in one, for the first `count` lanes of any dtype; by default all.

    It always advances the tile's cursor, so a second store to the same tile goes after the first.
    """
    count = lanes_of(src.dtype) if count is None else count
    _warn_of_ignored("repeat_stride", repeat_stride, is_harmless=is_same(repeat_stride, count))
    if _shared().setdefault(("stored", tile), site().span) != site().span and not post_update:
        help = "say so with post_update=True, or store to `tile + n`"
        warn(
            "advancing-store",
            "this store goes after the earlier vf.store to the same tile, not over it",
            help,
            at="tile",
        )
    check_stored_dtype(tile, src)
    _append(None, cursor(tile), src, _count(src, count, "count"))


def _count(src: Reg, count: Integer, at: str) -> Integer:
    lanes, constant = lanes_of(src.dtype), known(count)
    if isinstance(constant, int) and not 0 <= constant <= lanes:
        fail("out-of-range", f"{at} must be in [0, {lanes}] for a register of {src.dtype.name}, got {constant}", at=at)
    return rescale(count, src.dtype.size, _unit(src.dtype).size, at)


def _write_append(code: Code, align_reg: Operand, tile: Operand, src: Operand, count: Operand) -> None:
    unit = _unit(src.dtype)
    carry = align_reg if align_reg.type else code.unalign("stored", stores=True)
    name, length = ("vstu", count) if isinstance(count.type, AddressType) else ("vstus", count.cast(U32))
    pointer = pointer_to(tile, unit, True)
    code(f"{name}({carry}, {length}, {src.cast(unit)}, {pointer}, POST_UPDATE)")
    if not align_reg.type:
        code(f"vstas({carry}, {pointer}, 0, POST_UPDATE)")


@vector_op(Form(_write_append, align_reg=object, count=object), check=_for_stores)
def _append(align_reg: UnalignReg | None, tile: Out[Pointer], src: Reg, count: Integer | AddrReg, /) -> None: ...


def _mask_lanes(tile: Pointer, src: Mask) -> DataType:
    size = (src.dtype or tile.dtype).size
    if size not in (2, 4):
        message = f"unsupported dtype: vf.store_unalign takes a mask for 16- or 32-bit lanes, not {size * 8}-bit ones"
        fail("unsupported-dtype", message, at="src")
    if tile.dtype.size != size:
        message = f"this mask is stored with one bit for each {size * 8}-bit lane, but the tile is {tile.dtype.name}"
        warn("mask-width", message, "make the mask with a dtype as wide as the tile's", at="src")
    return U16 if size == 2 else U32


def _write_mask(code: Code, align_reg: Operand, tile: Operand, src: Operand, lanes: Operand) -> None:
    code(f"pstu({align_reg}, {src}, {pointer_to(tile, lanes.dtype, True)})")


@vector_op(Form(_write_mask), check=_for_stores)
def _append_mask(align_reg: UnalignReg, tile: Out[Pointer], src: Mask, /, *, lanes: DataType) -> None: ...


@vector_macro(aliases=_ALIASES)
def store_unalign_post(
    tile: Pointer, align_reg: UnalignReg, stride: Integer | AddrReg | None = None, /, *, post_update: bool = False
) -> None:
    """End a run of `store_unalign`: write the bytes that `align_reg` still holds.

    With `post_update` the cursor then advances by `stride` elements. After stores through an address register, pass
    that register as `stride`.
    """
    if stride is None and _shared().get(("squeezing", align_reg)):
        return squeeze_store_unalign_post(tile, align_reg)
    if isinstance(stride, AddrReg):
        return _flush(align_reg, cursor(tile), stride, post=False)
    step = rescale(0 if stride is None else stride, tile.dtype.size, _unit(tile.dtype).size, "stride")
    _flush(align_reg, cursor(tile), step, post=post_update or stride is None)


def _write_flush(code: Code, align_reg: Operand, tile: Operand, stride: Operand, post: Operand) -> None:
    name = "vsta" if isinstance(stride.type, AddressType) else "vstas"
    pointer = pointer_to(tile, _unit(tile.dtype), post.value)
    advance = ", POST_UPDATE" if post.value else ""
    code(f"{name}({align_reg}, {pointer}, {stride}{advance})")


@vector_op(Form(_write_flush, stride=object), check=_for_stores)
def _flush(align_reg: UnalignReg, tile: Out[Pointer], stride: Integer | AddrReg, /, *, post: bool) -> None: ...


def _check_squeezed(tile: Pointer, src: Reg, align_reg: UnalignReg) -> None:
    _for_stores(align_reg)
    check_stored_dtype(tile, src)
    _shared()["squeezing", align_reg] = True


def _write_squeezed(code: Code, tile: Operand, src: Operand, align_reg: Operand) -> None:
    unit = _unit(src.dtype)
    code(f"vstur({align_reg}, {src.cast(unit)}, {tile.cast(unit)}, POST_UPDATE)")


@vector_op(
    Form(_write_squeezed, src=EVERY_DTYPE),
    aliases=_ALIASES,
    check=_check_squeezed,
    uses=State.SQUEEZE_COUNT,
    sets=State.SQUEEZE_COUNT,
)
def squeeze_store_unalign(tile: Out[Pointer], src: Reg, align_reg: UnalignReg, /) -> None:
    """Write as many lanes as the last `squeeze` kept, after all that was written in this way since `clear_spr`."""


def _write_squeezed_end(code: Code, tile: Operand, align_reg: Operand) -> None:
    code(f"vstar({align_reg}, {tile.cast(_unit(tile.dtype))})")


@vector_op(Form(_write_squeezed_end), aliases=_ALIASES, check=_for_stores, uses=State.SQUEEZE_COUNT)
def squeeze_store_unalign_post(tile: Out[Pointer], align_reg: UnalignReg, /) -> None:
    """End a run of `squeeze_store_unalign`: write the bytes that `align_reg` still holds."""


@vector_op(Form("sprclr(SPR_AR)"), sets=State.SQUEEZE_COUNT)
def clear_spr() -> None:
    """Start the count of squeezed bytes at 0. A kernel finds it undefined, and `pl.get_spr` reads it."""
