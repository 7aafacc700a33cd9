"""Markers with which the CPU target watches loops and slices. The device ignores them."""

from __future__ import annotations

from collections.abc import Sequence

from pypto_pro.schema import Form, Handle, Place, kernel_op
from pypto_pro.staging.values import Tile

WATCH_LOOP, WATCH_TRIP, CHECK_SLICES = "pl._watch_loop", "pl._watch_trip", "pl._check_slices"


@kernel_op(Form("PYPTO_WATCH_LOOP(pypto_watch{number})"), place=Place.EITHER)
def _watch_loop(*, number: int) -> None: ...


@kernel_op(Form("PYPTO_WATCH_TRIP(pypto_watch{number}, ({state:*}))"), place=Place.EITHER)
def _watch_trip(state: Handle[Sequence[object]], *, number: int) -> None: ...


@kernel_op(Form("PYPTO_CHECK_SLICES({tiles:*})"))
def _check_slices(tiles: Handle[Sequence[Tile]]) -> None: ...
