"""Names that only some paths assign. Python raises where one is read with no value, and so does the CPU target.

Such a name gets a flag that says whether it has been assigned. Few need one, and which do shows only when they are
read, so the first such read has the kernel translated again.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

from pypto_pro.core.dtypes import BOOL
from pypto_pro.frontend.frames import Edge, Frame
from pypto_pro.staging.builder import builder
from pypto_pro.staging.merging import leaves
from pypto_pro.staging.scalars import Scalar, as_expr, check_at_run_time
from pypto_pro.staging.values import Mask, Reg


def clear_flags(frame: Frame) -> None:
    """At the start of a function."""
    current = builder()
    for name in sorted(name for node, name in current.hindsight.flagged if node is frame.definition.node):
        flag = frame.assigned_flags[name] = current.variable(f"{name}_is_assigned", BOOL)
        current.assign(flag, as_expr(False))


def note_assigned(frame: Frame, names: Collection[str]) -> None:
    if frame.maybe_unassigned:
        frame.maybe_unassigned = frame.maybe_unassigned.difference(names)
    for name in names:
        if name in frame.assigned_flags:
            builder().assign(frame.assigned_flags[name], as_expr(True))


def maybe_unassigned_after(edges: Sequence[Edge], names: Iterable[str]) -> frozenset[str]:
    """The names that may have no value where `edges` meet. `names` are those that the paths differ in."""
    missing = frozenset(name for name in names if any(name not in edge.values for edge in edges))
    return missing.union(*(edge.maybe_unassigned for edge in edges))


def check_read(frame: Frame, name: str) -> None:
    if name not in frame.maybe_unassigned:
        return
    # A register that nothing has written is undefined data, which matters only if it is stored.
    if any(isinstance(leaf, Reg | Mask) for leaf in leaves(frame.values[name])):
        return
    if name in frame.assigned_flags:
        report_unless(Scalar(frame.assigned_flags[name]), f"'{name}'")
    else:
        builder().hindsight.flagged.add((frame.definition.node, name))


def report_unless(has_value: bool | Scalar, what: str) -> None:
    check_at_run_time(has_value, "undefined-name", f"{what} has no value on the path that this launch took", [])
