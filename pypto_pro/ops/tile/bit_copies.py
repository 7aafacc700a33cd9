"""Loads, stores and plain moves copy bits, so the dtypes at their two ends must give those the same meaning."""

from __future__ import annotations

from pypto_pro.core.dtypes import DataType
from pypto_pro.staging.builder import site, warn
from pypto_pro.staging.values import Tensor, Tile


def check_meaning(source: Tile | Tensor, target: Tile | Tensor, at: str) -> None:
    """For elements of one size. PTO asks no more than that."""
    if _are_alike(source.dtype, target.dtype):
        return
    message = f"{site().name} converts nothing, so these {source.dtype.name} bits would be read as {target.dtype.name}"
    tensor = next((end for end in (source, target) if isinstance(end, Tensor)), None)
    if tensor is None:
        view = f"the source as pl.reinterpret(tile, dtype=pl.{target.dtype!r})"
    else:
        tile = target if tensor is source else source
        view = f"the tensor as pl.make_tensor(tensor, tensor.shape, dtype=pl.{tile.dtype!r})"
    help = f"give both one dtype, and convert with pl.cast. To copy the bits on purpose, pass {view}"
    warn("transfer-dtype", message, help, at=at)


def _are_alike(a: DataType, b: DataType) -> bool:
    """Upstream's programs mix the signs of integers, and keep what torch has no dtype for in bytes."""
    are_integers = not a.is_float() and not b.is_float()
    return a is b or are_integers or "uint8_t" in (a.ctype, b.ctype)
