"""A matmul takes m, k and n from its operands' valid shapes, and overruns any other tile that is smaller."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from pypto_pro import ir
from pypto_pro.analysis.aliases import Aliases
from pypto_pro.core.diagnostics import Diagnostic
from pypto_pro.core.types import TileType
from pypto_pro.ops.tile.matmul import MULTIPLY
from pypto_pro.ops.tile.views import NARROW
from pypto_pro.schema import OPS

_NEEDS = {"acc": "mn", "a": "mk", "b": "kn", "bias": "-n"}
"""What the rows and the columns of each operand must hold."""
_SOURCES = {"m": ("a", 0), "k": ("a", 1), "n": ("b", 1)}
_GEMV_SOURCES = {"k": ("b", 0), "n": ("b", 1)}


def check_matmul_shapes(function: ir.Function) -> Iterator[Diagnostic]:
    calls = [call for call in function.calls() if call.op in (MULTIPLY, NARROW)]
    if not any(call.op == MULTIPLY for call in calls):
        return
    aliases = Aliases(function.body)

    def roots(tile: ir.Expr) -> set[ir.Var]:
        return {root for variable in ir.variables(tile) for root in aliases.declarations(variable)}

    narrowed = {root for call in calls if call.op == NARROW for root in roots(call.args[0])}
    for call in calls:
        if call.op == MULTIPLY:
            yield from _check(call, lambda tile: narrowed.isdisjoint(roots(tile)))


def _check(call: ir.Call, stays_whole: Callable[[ir.Expr], bool]) -> Iterator[Diagnostic]:
    arguments = OPS[MULTIPLY].arguments(call)
    types = {name: tile.type for name, tile in arguments.items() if isinstance(tile.type, TileType)}
    is_gemv = OPS[MULTIPLY].ask(lambda is_gemv: is_gemv, call)
    for letter, (source, axis) in (_GEMV_SOURCES if is_gemv else _SOURCES).items():
        extent = types[source].valid_shape[axis]
        if extent == -1 and stays_whole(arguments[source]):
            extent = types[source].shape[axis]
        for name, needs in _NEEDS.items():
            if name not in types or letter not in needs:
                continue
            needed_axis = needs.index(letter)
            room = types[name].shape[needed_axis]
            if room < extent:
                giver, taker = types[source].target_memory.name, types[name].target_memory.name
                unit = "columns" if needed_axis else "rows"
                message = f"the {giver} tile makes {letter} {extent}, but the {taker} tile has only {room} {unit}"
                help = f"make it larger, or narrow the {giver} tile with pl.set_validshape"
                yield Diagnostic("small-operand", call.span, message, help, severity="warning")
