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
]
