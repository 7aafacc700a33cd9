"""One way to launch a kernel, among which `autotune` chooses."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

from pypto_pro.core.annotations import is_count
from pypto_pro.core.diagnostics import did_you_mean
from pypto_pro.core.machine import MAX_BLOCKS
from pypto_pro.runtime.options import bad_option
from pypto_pro.runtime.packing import Unfit
from pypto_pro.runtime.specialization import as_constant, spelt

_TRITON_OPTIONS = {
    "num_warps": "the chip has no warps to count; blocks= sets the number of blocks",
    "num_stages": "make the depth of the tile groups a pl.constexpr, and put it in the dict",
}


class Config:
    """Values for a kernel's `pl.constexpr` parameters, and optionally its block count."""

    def __init__(self, kwargs: Mapping[str, Any] | None = None, blocks: int | None = None, **unknown: Any):
        for word in unknown:
            advice = _TRITON_OPTIONS.get(word, f'values go in a dict: pl.Config({{"{word}": ...}})')
            raise bad_option(f"Config has no option {word}", advice)
        if not isinstance(kwargs, Mapping | None):
            raise bad_option(f"Config takes a dict from parameter names to values, not {kwargs!r}")
        if blocks is not None and not (is_count(blocks) and 1 <= blocks <= MAX_BLOCKS):
            raise bad_option(f"blocks must be an int in [1, {MAX_BLOCKS}], not {blocks!r}")
        self.kwargs = {name: _constant(name, value) for name, value in (kwargs or {}).items()}
        self.blocks = None if blocks is None else int(blocks)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Config) and (self.kwargs, self.blocks) == (other.kwargs, other.blocks)

    def __hash__(self) -> int:
        return hash((frozenset(self.kwargs.items()), self.blocks))

    def __repr__(self) -> str:
        blocks = "" if self.blocks is None else f", blocks={self.blocks}"
        return f"Config({self.kwargs!r}{blocks})"

    def __str__(self) -> str:
        blocks = {} if self.blocks is None else {"blocks": self.blocks}
        return spelt(self.kwargs | blocks) or "the defaults"


def as_config(given: object, kernel: str, constexprs: Collection[str]) -> Config:
    """In a plain dict, "blocks" is the block count, unless a parameter has that name."""
    if isinstance(given, Mapping):
        values = dict(given)
        blocks = None if "blocks" in constexprs else values.pop("blocks", None)
        given = Config(values, blocks)
    if not isinstance(given, Config):
        raise bad_option(f"a configuration must be a pl.Config or a dict, not {given!r}")
    for name in given.kwargs:
        if name not in constexprs:
            advice = did_you_mean(str(name), constexprs) or f"declare it as `{name}: pl.constexpr`"
            raise bad_option(f"{kernel} has no pl.constexpr parameter {name}", advice)
    return given


def _constant(name: str, value: object) -> object:
    try:
        return as_constant(value)
    except Unfit as unfit:
        raise bad_option(f"{name} {unfit.problem}", unfit.help) from None
