"""Estimates of how long launches would take on the chip. See docs/timing.md."""

from pypto_pro.timing.estimate import (
    PIPES,
    BlockTime,
    Cause,
    CoreTime,
    Estimate,
    Interval,
    Limit,
    Line,
    NotModelled,
    Roofline,
    Stall,
    VectorFunction,
    Wait,
)
from pypto_pro.timing.recording import record

__all__ = [
    "PIPES",
    "BlockTime",
    "Cause",
    "CoreTime",
    "Estimate",
    "Interval",
    "Limit",
    "Line",
    "NotModelled",
    "Roofline",
    "Stall",
    "VectorFunction",
    "Wait",
    "record",
]
