"""Markers with which a pipelined loop tells the CPU target where its serial form would be. The device ignores them."""

from __future__ import annotations

from pypto_pro.schema import Form, Handle, kernel_op
from pypto_pro.staging.scalars import Integer
from pypto_pro.staging.values import Tile

BEGIN, AT, END = "pl._begin_pipeline", "pl._serial_position", "pl._end_pipeline"
FOLLOW = "pl._follow_tile"
USES_SHAPE, SETS_SHAPE = "pl._uses_shape", "pl._sets_shape"
USES_CTRL, SETS_CTRL = "pl._uses_ctrl", "pl._sets_ctrl"


@kernel_op(Form("pypto::begin_pipeline({positions}, {max_delay})"))
def _begin_pipeline(positions: Integer, max_delay: Integer) -> None: ...


@kernel_op(Form("pypto::follow_tile({tile})"))
def _follow_tile(tile: Handle[Tile]) -> None: ...


@kernel_op(Form("pypto::serial_position({iteration}, {position})"))
def _serial_position(iteration: Integer, position: Integer) -> None: ...


@kernel_op(Form("pypto::end_pipeline()"))
def _end_pipeline() -> None: ...


@kernel_op(Form("pypto::uses_shape({tile})"))
def _uses_shape(tile: Handle[Tile]) -> None: ...


@kernel_op(Form("pypto::sets_shape({tile})"))
def _sets_shape(tile: Handle[Tile]) -> None: ...


@kernel_op(Form("pypto::uses_ctrl()"))
def _uses_ctrl() -> None: ...


@kernel_op(Form("pypto::sets_ctrl({bits})"))
def _sets_ctrl(bits: Integer) -> None: ...
