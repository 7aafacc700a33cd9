"""Which lanes a mask is for: those that a call implies, and a warning where one is read at narrower lanes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from pypto_pro.core.dtypes import F16, F32, I64, U8
from pypto_pro.core.enums import CastLayout
from pypto_pro.core.machine import REGISTER_BYTES
from pypto_pro.schema.implicit import is_building_implicitly
from pypto_pro.schema.op import Op, apply
from pypto_pro.staging.builder import builder, fail, site, warn
from pypto_pro.staging.values import ACTIVE, Mask, Reg

LANES_OF_SIZE = {1: U8, 2: F16, 4: F32, 8: I64}
"""The dtype for which the compiler makes its masks of each width, so that equal ones are shared."""
_LOOP_MASK = "loop mask"


def loop_mask() -> Mask | None:
    """The mask of the innermost `vf.lanes` loop."""
    scope = builder().scope
    return scope.shared.get(_LOOP_MASK) if scope else None


@contextmanager
def under_loop_mask(mask: Mask) -> Iterator[None]:
    scope, outer = builder().scope, loop_mask()
    assert scope
    scope.shared[_LOOP_MASK] = mask
    try:
        yield
    finally:
        scope.shared[_LOOP_MASK] = outer


def implied_width(op: Op, values: Mapping[str, Any]) -> int:
    """The size of the lanes for which a call needs the mask that it left out; 0 if any will do."""
    if op.mask_width and (width := apply(op.mask_width, values)):
        return int(width)
    sizes = [value.dtype.size for value in values.values() if isinstance(value, Reg)]
    if sizes:
        return max(sizes)
    if dtype := values.get("dtype"):
        return int(dtype.size)
    masks = [value for value in values.values() if isinstance(value, Mask) and value is not ACTIVE]
    return min(map(_gaps, masks), default=0)


def check_loop_width(mask: Mask, width: int) -> None:
    """`mask` is that of a `vf.lanes` loop."""
    assert mask.dtype
    if width in (0, mask.dtype.size):
        return
    message = (
        f"{site().name} works on {width * 8}-bit lanes here, "
        f"but the vf.lanes loop around it steps by a register of {mask.dtype.name}"
    )
    help = f"give vf.lanes a {width * 8}-bit dtype=, or load the operands with vf.load_as(tile, at, pl.{mask.dtype!r})"
    fail("unsupported-dtype", message, help)


def with_hints(op: Op, values: Mapping[str, Any], results: list[Any]) -> list[Any]:
    """The results of a call, with what its operands tell about them."""
    registers = [value for value in values.values() if isinstance(value, Reg)]
    masks = {name: value for name, value in values.items() if isinstance(value, Mask)}
    width = apply(op.mask_width, values) if op.mask_width else _lane_size(values, registers, results)
    spacing = min((register.spacing for register in registers), default=0)
    if spacing == REGISTER_BYTES and not results:
        spacing = 0  # a store of one value is meant to fill memory
    if not is_building_implicitly():
        for name, mask in masks.items():
            _check_width(name, mask, width, spacing)
    stated = apply(op.hints, values) if op.hints else {}
    tags = [values.get("dtype"), *(register.dtype for register in registers), *(mask.dtype for mask in masks.values())]
    gaps = max((_gaps(mask) for mask in masks.values()), default=0)

    def hinted(result: Any) -> Any:
        if isinstance(result, Mask):
            gapless = not registers and bool(masks) and not gaps
            return replace(result, **{"dtype": next(filter(None, tags), None), "any_width": gapless, **stated})
        if isinstance(result, Reg):
            return replace(result, **{"spacing": gaps if gaps > result.dtype.size else spacing, **stated})
        return result

    return [hinted(result) for result in results]


def _lane_size(values: Mapping[str, Any], registers: list[Reg], results: list[Any]) -> int:
    """0 for an operation on masks alone, which treats all bits alike."""
    # A widening of the first lane of each group reads the same bits as an operation on the wide lanes.
    if not registers or values.get("layout") is CastLayout.ZERO:
        registers = [*registers, *(result for result in results if isinstance(result, Reg))]
    return max((register.dtype.size for register in registers), default=0)


def _gaps(mask: Mask) -> int:
    """The bytes from one bit that it may have set to the next; 0 if that is not known."""
    return mask.dtype.size if mask.dtype and not mask.any_width else 0


def _check_width(name: str, mask: Mask, width: int, spacing: int) -> None:
    # A broadcast, or what a narrowing cast has left in every second lane, loses nothing under the wide mask.
    if not width or _gaps(mask) <= max(width, spacing):
        return
    assert mask.dtype
    message = (
        f"this mask was made for {mask.dtype.size * 8}-bit lanes, but {site().name} reads it at {width * 8}-bit lanes "
        f"here, so at most one lane in {mask.dtype.size // width} is active"
    )
    warn("mask-width", message, f"make the mask with a {width * 8}-bit dtype", at=name)
