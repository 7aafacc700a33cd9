"""Resolves a `LoadDist` or `StoreDist` to the constant that the instruction takes."""

from __future__ import annotations

from pypto_pro.core.diagnostics import listing
from pypto_pro.core.dtypes import DataType
from pypto_pro.core.enums import LoadDist, StoreDist
from pypto_pro.staging.builder import fail, site

_FIXED = {LoadDist.NORM: "NORM", LoadDist.BLK: "BLK", LoadDist.UNPK4: "UNPK4_B8", StoreDist.PACK4: "PK4_B32"}
_SHORT = {"FIRST_ELEMENT": "ONEPT", "PACK": "PK", "PACK4": "PK4"}
_FOR_MASKS = {
    LoadDist.NORM: "NORM",
    LoadDist.US: "US",
    LoadDist.DS: "DS",
    StoreDist.NORM: "NORM",
    StoreDist.PACK: "PK",
}


def for_register(dist: LoadDist | StoreDist, dtype: DataType) -> str:
    """A member without a width takes that of the register."""
    if dist in _FIXED:
        return _FIXED[dist]
    family, _, width = dist.name.partition("_B")
    if not width:
        usual = dtype.size * 8
        width = str({StoreDist.PACK: max(usual, 16), StoreDist.NORM: min(usual, 32)}.get(dist, usual))  # type: ignore[arg-type]
        variants = [name for name in type(dist).__members__ if name.startswith(f"{family}_B")]
        if f"{family}_B{width}" not in variants:
            message = f"{site().name} does not support dist={family} for {dtype.name}"
            fail("unsupported-option", message, f"the chip has {listing(variants, 'and')}", at="dist")
    return f"{_SHORT.get(family, family)}_B{width}"


def for_mask(dist: LoadDist | StoreDist) -> str:
    if dist not in _FOR_MASKS:
        choices = listing(f"pl.{choice!r}" for choice in _FOR_MASKS if isinstance(choice, type(dist)))
        message = f"{site().name} does not support dist={dist.name} for a mask"
        fail("unsupported-option", message, f"dist must be {choices}", at="dist")
    return _FOR_MASKS[dist]


def lane_size(constant: str) -> int:
    return int(constant.partition("_B")[2]) // 8
