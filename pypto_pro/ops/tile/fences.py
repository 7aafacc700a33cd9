"""Orders the steps of a macro that uses a tile on several pipes, where nobody else can."""

from __future__ import annotations

from pypto_pro.schema import Effect, Form, Handle, kernel_op
from pypto_pro.staging.values import Tile

FENCE = "pl._fence"


@kernel_op(Form(""), effect=Effect.READS)
def _fence(tile: Handle[Tile]) -> None:
    """A pass makes it a barrier of all pipes, unless `auto_mutex` orders the tile. Then it is dead code."""


fence = _fence
