"""All that is inferred from the name that a result is assigned to, as upstream's programs expect.

Upstream's instructions write into registers that were declared before, so there the destination settles what the
arguments leave open. Only what a name holds and how its value is used count, never how anything is spelt.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pypto_pro.core.dtypes import DataType
from pypto_pro.core.enums import LoadDist, MergeMode
from pypto_pro.schema import Op
from pypto_pro.schema.binding import Argument
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder, site, warn
from pypto_pro.staging.destination import Destination
from pypto_pro.staging.scalars import Number
from pypto_pro.staging.values import Mask, Pointer, Reg

_FOR_MASKS_TOO = (LoadDist.US, LoadDist.DS)
_DEINTERLEAVING = {1: LoadDist.DINTLV_B8, 2: LoadDist.DINTLV_B16, 4: LoadDist.DINTLV_B32}


def loaded_dtype(tile: Pointer, dtype: DataType | None, destination: Destination) -> DataType:
    if dtype is not None:
        return dtype
    old = destination.old_register
    if old is None or old.dtype is tile.dtype:
        return tile.dtype
    held, own = old.dtype, tile.dtype
    message = f"the target holds {held.name}, so the bits of this {own.name} tile are read as {held.name}"
    help = f"load into a new name, or pass dtype=pl.{own!r}; if the bits are meant, pass dtype=pl.{held!r}"
    warn("register-dtype", message, help, at="tile")
    return held


def filled_dtype(number: Number, destination: Destination) -> DataType | None:
    old = destination.old_register
    if old is None:
        return None
    if scalars.dtype_of(number).is_float() and not old.dtype.is_float():
        message = f"the target holds {old.dtype.name}, so this float fills a register of integers"
        warn("register-dtype", message, "fill a new name, or pass dtype=", at="src")
    return old.dtype


def default_distribution(dtype: DataType, destination: Destination) -> LoadDist:
    """Two names take the even and the odd elements."""
    if len(destination.names) == 2:
        return _DEINTERLEAVING.get(dtype.size, LoadDist.NORM)
    return LoadDist.NORM


def check_merge_target(mode: MergeMode | None, destination: Destination) -> None:
    if mode is MergeMode.MERGING and not destination.names:
        message = f"{site().name} has no register to merge into, so the lanes outside its mask are undefined"
        warn("ignored-argument", message, "assign it to a name, in a statement of its own", at="mode")


def loads_mask(dist: LoadDist | None, dtype: DataType, destination: Destination) -> bool:
    """US and DS serve registers of 8 or 16 bits too. For those, only a later use can show that a mask was meant."""
    old = destination.old_values[0] if len(destination.old_values) == 1 else None
    if isinstance(old, Reg | Mask):
        return isinstance(old, Mask)
    if dist not in _FOR_MASKS_TOO:
        return False
    return dtype.size > 2 or site().span in builder().hindsight.mask_loads


def provisional(loaded: Reg, dist: LoadDist, destination: Destination) -> Reg:
    """Marks the result of a load that may yet turn out to be of a mask."""
    if dist in _FOR_MASKS_TOO and destination.old_register is None:
        return replace(loaded, undecided_load=site().span)
    return loaded


def reconsider(op: Op, positional: Sequence[Argument], keywords: Mapping[str, Argument]) -> None:
    """After a call has been refused: if it had such a result where a mask may stand, translate again with a mask."""
    names = [*op.operands, *op.operands[-1:] * len(positional)]  # the last may take any number
    given = [*zip(names, positional, strict=False)]
    given += [(op.aliases.get(keyword, keyword), argument) for keyword, argument in keywords.items()]
    for name, argument in reversed(given):
        takes_mask = name in op.kinds and Mask in op.kinds[name].classes
        if takes_mask and isinstance(argument.value, Reg) and argument.value.undecided_load:
            builder().hindsight.mask_loads.add(argument.value.undecided_load)
            return
