"""Marks for the vendor's profiler."""

from __future__ import annotations

from pypto_pro.core.enums import PipeType
from pypto_pro.ops.sync import check_id, check_one_pipe
from pypto_pro.schema import Form, kernel_op

__all__ = ["mark_stamp"]

_STAMP_IDS = 4096


def _check_stamp(pipe: PipeType, id: int) -> None:
    check_one_pipe("pipe", pipe)
    check_id("id", id, _STAMP_IDS)


# The call is that of asc-devkit's asc_mark_stamp.
@kernel_op(Form("bisheng::cce::mark_stamp<{pipe}>({id})"), check=_check_stamp, pipe=lambda pipe: pipe)
def mark_stamp(pipe: PipeType, id: int) -> None:
    """Show in a device's profile when `pipe` comes to this point. Ids run from 0 to 4095. It orders nothing."""
