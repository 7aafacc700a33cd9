"""Loads, stores and plain moves copy bits, so the dtypes at their two ends must give those the same meaning."""

from __future__ import annotations

from pypto_pro.core.dtypes import DataType
from pypto_pro.core.enums import TensorLayout
from pypto_pro.staging.builder import site, warn
from pypto_pro.staging.values import Tensor, Tile


def check_meaning(source: Tile | Tensor, target: Tile | Tensor, at: str) -> None:
    """For elements of one size. PTO asks no more than that."""
    if _are_alike(source.dtype, target.dtype):
        return
    message = f"{site().name} converts nothing, so these {source.dtype.name} bits would be read as {target.dtype.name}"
    help = f"give both one dtype, and convert with pl.cast. To copy the bits on purpose, {_way_to_view(source, target)}"
    warn("transfer-dtype", message, help, at=at)


def _way_to_view(source: Tile | Tensor, target: Tile | Tensor) -> str:
    """`make_tensor` keeps neither the strides of a slice nor a layout, and `reinterpret` keeps no valid shape."""
    tile, other = (target, source) if isinstance(source, Tensor) else (source, target)
    if isinstance(other, Tensor) and other.layout is TensorLayout.ND:
        view = f"pl.make_tensor(whole, whole.shape, dtype=pl.{tile.dtype!r})"
        return f"view the whole tensor as {view}, with its strides if it has its own, and slice it only after that"
    name = "source" if tile is source else "target"
    return f"pass the {name} as pl.reinterpret(tile, dtype=pl.{other.dtype!r}), and set any valid shape on that"


def _are_alike(a: DataType, b: DataType) -> bool:
    """Upstream's programs mix the signs of integers, and keep what torch has no dtype for in bytes."""
    are_integers = not a.is_float() and not b.is_float()
    return a is b or are_integers or "uint8_t" in (a.ctype, b.ctype)
