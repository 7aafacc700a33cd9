"""Translates statements. An error abandons its statement only, so that one run reports several."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from pypto_pro import ir
from pypto_pro._errors import PyptoProError
from pypto_pro.core.dtypes import BOOL
from pypto_pro.frontend import access, debugging, expressions, loops, names, operators, unassigned, vector_scope
from pypto_pro.frontend.frames import POISON, RESULT, AlreadyReported, Edge, Frame, assigned_names
from pypto_pro.ops.control import InlineScope, Section
from pypto_pro.staging.builder import builder, fail
from pypto_pro.staging.scalars import as_expr
from pypto_pro.staging.values import Mask, Reg

_UNSUPPORTED: dict[type, tuple[str, str]] = {
    ast.Raise: ("`raise`", "pl.pto_assert reports, and `return` ends this core's work"),
    ast.Try: ("`try`", ""),
    ast.Delete: ("`del`", ""),
    ast.Import: ("`import`", "import at the top of the file"),
    ast.ImportFrom: ("`import`", "import at the top of the file"),
    ast.Global: ("`global`", "globals are compile-time constants"),
    ast.Nonlocal: ("`nonlocal`", "enclosing variables are compile-time constants"),
    ast.FunctionDef: ("`def`", "define the helper outside the kernel"),
    ast.ClassDef: ("`class`", "pl.struct makes a record"),
    ast.Match: ("`match`", "use `if` and `elif`"),
}


def run(frame: Frame, body: Sequence[ast.stmt]) -> None:
    current = builder()
    outer_span, outer_site, current.site = current.span, current.site, None
    try:
        with frame.translation.deeper():
            for node in body:
                if not frame.reachable:
                    break
                current.span = frame.span(node)
                frame.translation.count_statement()
                debugging.mark_statement(frame, node)
                _run_or_report(frame, node)
    finally:
        current.span, current.site = outer_span, outer_site


def leave(frame: Frame, value: object) -> None:
    """Return from an inlined function. `returns.py` completes this once the body is translated."""
    current = builder()
    frame.returns.append(Edge(current.block, {RESULT: value}))
    if frame.loops:
        frame.has_returned = frame.has_returned or current.variable("has_returned", BOOL)
        current.assign(frame.has_returned, as_expr(True))
    jump(frame, "break")


def jump(frame: Frame, kind: ir.JumpKind) -> None:
    builder().block.append(ir.Jump(kind, builder().span))
    frame.reachable = False


def _run_or_report(frame: Frame, node: ast.stmt) -> None:
    try:
        _run(frame, node)
        return
    except PyptoProError as problem:
        if not problem.diagnostics or problem.diagnostics[0].kind == "too-large":
            raise
        builder().diagnostics += problem.diagnostics
    except AlreadyReported:
        pass
    frame.values.update(dict.fromkeys(assigned_names(node), POISON))
    if isinstance(node, ast.Return) and frame.caller:
        leave(frame, POISON)


def _run(frame: Frame, node: ast.stmt) -> None:
    match node:
        case ast.Expr():
            frame.discarded_call = frame.span(node.value)
            result = expressions.evaluate(frame, node.value)
            # A function may be called only for what it stores.
            if isinstance(result, Reg | Mask) and frame.inlined_call != frame.discarded_call:
                help = "register operations return their result: assign it"
                fail("bad-call", "this result is thrown away", help)
        case ast.Assign():
            _assign(frame, node.targets, node.value)
        case ast.AnnAssign():
            if node.value:
                _assign(frame, [node.target], node.value)
        case ast.AugAssign():
            _update(frame, node)
        case ast.If():
            _if(frame, node)
        case ast.For() | ast.While():
            loops.run(frame, node)
        case ast.Break() | ast.Continue():
            loops.jump(frame, node)
        case ast.With():
            _section(frame, node)
        case ast.Return():
            _return(frame, node)
        case ast.Assert():
            debugging.run_assert(frame, node)
        case ast.Pass():
            pass
        case _:
            what, help = _UNSUPPORTED.get(type(node), ("this kind of statement", ""))
            fail("unsupported-python", f"a kernel cannot contain {what}", help)


def _assign(frame: Frame, targets: Sequence[ast.expr], source: ast.expr) -> None:
    entries = targets[0].elts if isinstance(targets[0], ast.Tuple | ast.List) else targets[:1]
    target_names = tuple(entry.id for entry in entries if isinstance(entry, ast.Name))
    is_plain = len(targets) == 1 and len(target_names) == len(entries)
    value = expressions.evaluate(frame, source, target_names if is_plain else ())
    if is_plain:
        names.assign(frame, expressions.unpack(targets[0], value))
        return
    if len(targets) > 1 or entries[0] is not targets[0]:
        value = names.snapshot(frame, value, "value")
    for target in targets:
        for place, part in expressions.unpack(target, value).items():
            if isinstance(place, str):
                names.assign(frame, {place: part})
            elif isinstance(place, ast.Attribute):
                access.set_attribute(expressions.evaluate(frame, place.value), place.attr, part)
            else:
                owner, index = (expressions.evaluate(frame, node) for node in (place.value, place.slice))
                access.set_item(owner, index, part)


def _update(frame: Frame, node: ast.AugAssign) -> None:
    def updated(old: object) -> object:
        return operators.binary(node.op, old, expressions.evaluate(frame, node.value))

    target = node.target
    if isinstance(target, ast.Name):
        names.assign(frame, {target.id: updated(expressions.evaluate(frame, target))})
        return
    owner = expressions.evaluate(frame, target.value)
    if isinstance(target, ast.Attribute):
        access.set_attribute(owner, target.attr, updated(access.get_attribute(frame, owner, target.attr)))
    else:
        index = expressions.evaluate(frame, target.slice)
        access.set_item(owner, index, updated(access.get_item(owner, index)))


def _if(frame: Frame, node: ast.If) -> None:
    current, test = builder(), expressions.condition(frame, node.test)
    if isinstance(test, bool):
        run(frame, node.body if test else node.orelse)
        return
    assigned = assigned_names(node)
    before = frame.edge(assigned)
    blocks, edges = [], []
    frame.branch_depth += 1
    for body in (node.body, node.orelse):
        with current.into([]) as block:
            run(frame, body)
            blocks.append(block)
            if frame.reachable:
                edges.append(frame.edge(assigned))
        frame.resume(assigned, before.values)
        frame.maybe_unassigned = before.maybe_unassigned
    frame.branch_depth -= 1
    frame.resume(assigned, names.join(edges, assigned, frame.slots))
    names.note_unassigned(frame, edges, assigned)
    frame.maybe_unassigned = unassigned.maybe_unassigned_after(edges, assigned)
    frame.reachable = bool(edges)
    current.block.append(ir.If(test.expr, blocks[0], blocks[1], current.span))


def _section(frame: Frame, node: ast.With) -> None:
    current, item = builder(), node.items[0]
    section = expressions.evaluate(frame, item.context_expr)
    if not isinstance(section, Section | InlineScope) or len(node.items) > 1 or item.optional_vars:
        help = "write `with pl.section_vector():`, `with pl.section_cube():` or `with pl.vector_scope():`"
        fail("unsupported-python", "in a kernel, `with` can only open one section or scope", help)
    if isinstance(section, InlineScope):
        vector_scope.run(frame, node)
        return
    if current.in_section and section.core is not current.core:
        fail("wrong-place", f"a {section.core.value} section inside a {current.core.value} section would never run")
    frame.translation.sections.add(section.core)
    if section.core is current.core:
        outer, current.in_section = current.in_section, True
        run(frame, node.body)
        current.in_section = outer
        frame.translation.may_miss_sections |= not frame.reachable


def _return(frame: Frame, node: ast.Return) -> None:
    if builder().scope and frame.loops:
        message = "bisheng cannot compile a `return` out of a loop inside a vector function"
        fail("device-limit", message, "assign the result in the loop, and return it afterwards")
    value = expressions.evaluate(frame, node.value, frame.targets) if node.value else None
    if frame.caller:
        leave(frame, value)
        return
    if value is not None:
        what = "a SIMT function that is launched" if builder().in_simt else "a kernel"
        fail("unsupported-python", f"{what} cannot return a value", "store its results in a tensor")
    jump(frame, "return")
