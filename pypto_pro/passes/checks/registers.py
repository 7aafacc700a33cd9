"""The limits of the vector unit's registers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from pypto_pro import ir
from pypto_pro.analysis.liveness import Liveness
from pypto_pro.core.diagnostics import Diagnostic, Note, Span
from pypto_pro.core.enums import SqueezeMode
from pypto_pro.core.machine import ADDRESS_REGISTERS, MASK_REGISTERS, UNALIGN_REGISTERS, VECTOR_REGISTERS
from pypto_pro.core.types import AddressType, MaskType, RegType, Type, UnalignType

# How many there are, and whether more of them spill to UB.
_FILES = {
    "vector registers": (VECTOR_REGISTERS, True),
    "masks": (MASK_REGISTERS, True),
    "address registers": (ADDRESS_REGISTERS, False),
    "unalign registers for loads": (UNALIGN_REGISTERS, False),
    "unalign registers for stores": (UNALIGN_REGISTERS, False),
}
# Given no unalign register, these take one for as long as they run.
_BORROWERS = {"vf._load_any": UnalignType(stores=False), "vf._append": UnalignType(stores=True)}


def check_registers(function: ir.Function) -> Iterator[Diagnostic]:
    for statement in ir.walk(function.body):
        if isinstance(statement, ir.VectorScope):
            yield from _check_counts(statement.body)
            yield from _check_addresses(statement.body, (), set())
            found: list[Diagnostic] = []
            _follow_squeezes(statement.body, None, found)
            yield from found


def _file_of(type: Type | None) -> str:
    if isinstance(type, UnalignType):
        return f"unalign registers for {'stores' if type.stores else 'loads'}"
    names: dict[object, str] = {RegType: "vector registers", MaskType: "masks", AddressType: "address registers"}
    return names.get(type.__class__, "")


def _check_counts(body: ir.Block) -> Iterator[Diagnostic]:
    after = Liveness(body).after
    peaks: dict[str, tuple[int, Span]] = {}
    for statement in ir.walk(body):
        types: list[Type | None] = [variable.type for variable in after[id(statement)]]
        if (call := _call_of(statement)) and call.op in _BORROWERS and call.args[0].type is None:
            types.append(_BORROWERS[call.op])
        for file, count in Counter(filter(None, map(_file_of, types))).items():
            if count > peaks.get(file, _FILES[file])[0]:
                peaks[file] = count, statement.span
    for file, (count, span) in peaks.items():
        limit, spills = _FILES[file]
        message = f"{count} {file} are in use here, and the chip has {limit}"
        if spills:
            help = "the rest go to UB, which is slow, and bisheng fails beyond 6 KiB; split the vector function"
            yield Diagnostic("register-pressure", span, message, help, severity="warning")
        else:
            yield Diagnostic("device-limit", span, message, "finish with one before starting another")


def _check_addresses(block: ir.Block, loops: Sequence[ir.For], outer: set[ir.Var]) -> Iterator[Diagnostic]:
    usable = set(outer)
    for statement in block:
        if any(isinstance(v.type, AddressType) and v not in usable for v in ir.variables(*ir.expressions(statement))):
            message = "an address register can be used only inside the loop or branch that makes it"
            yield Diagnostic("device-limit", statement.span, message, "pass an integer offset here")
        if isinstance(statement, ir.Assign) and (call := _call_of(statement)) and call.op == "vf._address":
            usable.update(statement.targets)
            yield from _check_axes(call, loops)
        for inner in ir.blocks(statement):
            yield from _check_addresses(inner, [*loops, statement] if isinstance(statement, ir.For) else loops, usable)


def _check_axes(call: ir.Call, loops: Sequence[ir.For]) -> Iterator[Diagnostic]:
    axes = [part for part in ir.parts(*call.args) if isinstance(part, ir.Call) and part.op == "vf._axis"]
    outermost = loops[-len(axes)]
    fixed = ir.fixed_values([outermost])
    strides = [ir.substitute(axis.args[1], fixed) for axis in axes]
    if not ir.written([outermost]).keys().isdisjoint(ir.variables(*strides)):
        help = "a loop whose variable is given to vf.create_addr_reg must count from 0 by 1"
        yield Diagnostic(
            "device-limit", call.span, "the strides of an address register cannot change in its loops", help
        )
    if branch := next((statement for statement in ir.walk(outermost.body) if isinstance(statement, ir.If)), None):
        message = "an address register follows hardware loops, and a run-time `if` makes this one a software loop"
        notes = (Note(branch.span, "the branch"),)
        yield Diagnostic("device-hazard", call.span, message, "pass an integer offset instead", notes, "warning")


def _follow_squeezes(block: ir.Block, waiting: Span | None, found: list[Diagnostic]) -> Span | None:
    """`waiting`, like the result, is the squeeze whose count no path has stored yet."""
    for statement in block:
        if isinstance(statement, ir.If):
            ends = [_follow_squeezes(inner, waiting, found) for inner in ir.blocks(statement)]
            waiting = ends[0] and ends[1]
        elif isinstance(statement, ir.For):
            for _ in range(min(statement.stop.value, 2) if isinstance(statement.stop, ir.Const) else 2):
                waiting = _follow_squeezes(statement.body, waiting, found)
        elif (call := _call_of(statement)) and call.op == "vf.squeeze_store_unalign":
            waiting = None
        elif call and call.op == "vf._squeeze" and call.options["gather_mode"] == ir.Const(SqueezeMode.STORE_REG):
            if waiting:
                message = "two squeezes that record their count, with no squeezed store between them, hang the core"
                help = "store with vf.squeeze_store_unalign, or pass gather_mode=pl.SqueezeMode.NO_STORE_REG"
                earlier = "the same one, a trip earlier" if waiting == call.span else "the earlier one"
                found.append(Diagnostic("device-limit", call.span, message, help, (Note(waiting, earlier),)))
            waiting = call.span
    return waiting


def _call_of(statement: ir.Statement) -> ir.Call | None:
    return statement.value if isinstance(statement, ir.Assign) and isinstance(statement.value, ir.Call) else None
