"""Upper bounds of non-negative integers. They show which results cannot wrap, and which checks cannot fail."""

from __future__ import annotations

LARGEST_SIZE = 2**40
"""No extent, count or id is larger: it is more bytes than a device has."""
MOST_TRIPS = 2**48
"""No loop runs longer: it would take a device days."""


def largest_result(operator: str, left: int | None, right: int | None) -> int | None:
    """A bound on `a <operator> b` before it wraps, given bounds on both. None stands for "may be negative"."""
    if operator in ("mod", "rem"):
        return None if right is None else max(right - 1, 0)
    if operator == "and":
        return min((bound for bound in (left, right) if bound is not None), default=None)
    if left is None or right is None:
        return None
    if operator == "add":
        return left + right
    if operator == "mul":
        return left * right
    if operator in ("div", "floordiv", "shr"):
        return left
    if operator == "min":
        return min(left, right)
    return max(left, right) if operator == "max" else None
