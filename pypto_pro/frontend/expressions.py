"""Evaluates an expression to a Python object or a run-time value."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from pypto_pro import ir
from pypto_pro.frontend import access, calls, limits, names, operators
from pypto_pro.frontend.captured import run_python, settle
from pypto_pro.frontend.frames import Edge, Frame, assigned_names
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder, fail
from pypto_pro.staging.merging import Conflict, VariableSlots, pin
from pypto_pro.staging.scalars import Scalar
from pypto_pro.staging.values import Array, Mask, Pointer, Record, Reg, describe, is_static

Targets = tuple[str, ...]


def evaluate(frame: Frame, node: ast.expr, targets: Targets = (), *, as_reference: bool = False) -> Any:
    """`targets` are the names that the whole expression is being assigned to.

    With `as_reference`, a list from outside the kernel is left unread, for a caller that needs only a part of it.
    """
    if isinstance(node, ast.Constant):
        return node.value
    current = builder()
    outer, current.span = current.span, frame.span(node)
    try:
        if isinstance(node, ast.Name):
            value = names.read(frame, node.id)
        else:
            with frame.translation.deeper():
                value = _evaluate(frame, node, targets)
        return value if as_reference else settle(value)
    finally:
        current.span = outer


def condition(frame: Frame, node: ast.expr) -> bool | Scalar:
    """The truth of an expression."""
    if isinstance(node, ast.BoolOp):
        return _all_or_any(frame, node.values, isinstance(node.op, ast.And))
    value = evaluate(frame, node)
    current = builder()
    outer, current.span = current.span, frame.span(node)
    try:
        return truth(value)
    finally:
        current.span = outer


def truth(value: object) -> bool | Scalar:
    if isinstance(value, Scalar):
        return scalars.truth(value)
    if isinstance(value, tuple) or is_static(value):
        return bool(run_python(bool, value))
    help = ""
    if isinstance(value, Reg | Mask):
        help = "choose lane by lane with vf.where(mask, a, b), and combine masks with & | ~"
    elif isinstance(value, Pointer):
        help = "test it with `is None`"
    fail("wrong-type", f"a condition must be a scalar, not {describe(value)}", help)


def _evaluate(frame: Frame, node: ast.expr, targets: Targets) -> Any:
    match node:
        case ast.Call():
            return calls.call(frame, node, targets)
        case ast.Attribute():
            owner = evaluate(frame, node.value, as_reference=True)
            return access.get_attribute(frame, owner, node.attr, targets)
        case ast.Subscript():
            owner = evaluate(frame, node.value, as_reference=True)
            return access.get_item(owner, evaluate(frame, node.slice), targets)
        case ast.BinOp():
            return operators.binary(node.op, evaluate(frame, node.left), evaluate(frame, node.right))
        case ast.UnaryOp(op=ast.Not()):
            return scalars.negate(condition(frame, node.operand))
        case ast.UnaryOp():
            return operators.unary(node.op, evaluate(frame, node.operand))
        case ast.Compare():
            comparisons = list(zip(node.ops, node.comparators, strict=True))
            return _compare(frame, evaluate(frame, node.left), comparisons)
        case ast.BoolOp():
            return _and_or(frame, node.values, isinstance(node.op, ast.And))
        case ast.IfExp():
            return _ternary(frame, node, targets)
        case ast.Tuple() | ast.List() if _pairs_off(node.elts, targets):
            pairs = zip(node.elts, targets, strict=True)
            return tuple(evaluate(frame, element, (name,)) for element, name in pairs)
        case ast.Tuple() | ast.List():
            items = tuple(value for element in node.elts for value in spread(frame, element))
            limits.check_list(items)
            return items
        case ast.Slice():
            bounds = (node.lower, node.upper, node.step)
            return slice(*(evaluate(frame, bound) if bound else None for bound in bounds))
        case ast.ListComp() | ast.GeneratorExp():
            return tuple(_comprehend(frame, node.elt, node.generators))
        case ast.Dict() if None not in node.keys:
            keys = [_constant(frame, key, "a key") for key in node.keys if key]
            values = [_constant(frame, value, "a dict") for value in node.values]
            return run_python(dict, tuple(zip(keys, values, strict=True)))
        case ast.Set():
            members = tuple(_constant(frame, element, "a set") for element in node.elts)
            return run_python(frozenset, members)
        case ast.JoinedStr():
            pieces = [_constant(frame, part, "an f-string") for part in node.values]
            limits.check_text(sum(map(len, pieces)))
            return "".join(pieces)
        case ast.FormattedValue():
            value = _constant(frame, node.value, "an f-string")
            if node.conversion in _CONVERSIONS:
                value = run_python(_CONVERSIONS[node.conversion], value)
            spec = evaluate(frame, node.format_spec) if node.format_spec else ""
            limits.check_format(spec)
            return run_python(format, value, spec)
    what = _UNSUPPORTED.get(type(node), "this kind of expression")
    fail("unsupported-python", f"a kernel cannot contain {what}")


_CONVERSIONS = {ord("s"): str, ord("r"): repr, ord("a"): ascii}
_UNSUPPORTED = {ast.Lambda: "a lambda", ast.NamedExpr: "`:=`", ast.Starred: "`*` here"}


def _pairs_off(sources: Sequence[ast.expr], targets: Targets) -> bool:
    """`a, b = f(), g()` names each tile that it makes. In a vector function, a target is more than a name."""
    is_starred = any(isinstance(source, ast.Starred) for source in sources)
    return len(sources) == len(targets) > 1 and not is_starred and not builder().scope


def spread(frame: Frame, node: ast.expr) -> Sequence[object]:
    """An element of a list or an argument of a call, which may be starred."""
    if not isinstance(node, ast.Starred):
        return (evaluate(frame, node),)
    return elements(evaluate(frame, node.value))


def elements(value: object) -> tuple[Any, ...]:
    """For unpacking, which happens at compile time."""
    if isinstance(value, tuple):
        return value
    if isinstance(value, Record):
        return tuple(value.fields.values())
    if isinstance(value, Array):
        limits.check_operands(value.type.length)
        return tuple(access.get_item(value, n) for n in range(value.type.length))
    if not is_static(value):
        fail("wrong-type", f"{describe(value)} cannot be unpacked")
    limits.check_range(value)
    return limits.as_tuple(value)


def _constant(frame: Frame, node: ast.expr, where: str) -> Any:
    value = evaluate(frame, node)
    if not is_static(value):
        fail("unsupported-python", f"{where} can hold only compile-time values, not {describe(value)}")
    return value


def _comprehend(
    frame: Frame, element: ast.expr, generators: Sequence[ast.comprehension], repeats: int = 1
) -> Iterator[object]:
    """Unrolled, so what it runs over must have a known length.

    `repeats` is how often, at least, the enclosing generators will do this from now on.
    """
    if not generators:
        frame.translation.count_statement()
        value = evaluate(frame, element)
        yield value if _is_fresh(value) else names.snapshot(frame, value, "element")
        return
    first, outer, maybe_unassigned = generators[0], frame.values, frame.maybe_unassigned
    items = elements(evaluate(frame, first.iter))
    # If each trip is known to make the same number of elements, the total is known now.
    trips = repeats * len(items)
    limits.check_length(trips)
    is_regular = not first.ifs and all(_is_independent(inner, first) for inner in generators[1:])
    if is_regular and len(generators) == 1:
        frame.translation.expect_statements(trips)
    pin(items)
    unrolled = builder().guards.unrolled
    unrolled.append(0)
    try:
        for iteration, item in enumerate(items):
            unrolled[-1] = iteration
            own_names = unpack(first.target, item)
            frame.values = {**outer, **own_names}
            frame.maybe_unassigned = maybe_unassigned.difference(own_names)
            tests = (_constant(frame, test, "a comprehension's test") for test in first.ifs)
            if all(run_python(bool, test) for test in tests):
                trips_left = trips - iteration if is_regular else 1
                yield from _comprehend(frame, element, generators[1:], trips_left)
    finally:
        frame.values, frame.maybe_unassigned = outer, maybe_unassigned
        unrolled.pop()


def _is_independent(inner: ast.comprehension, outer: ast.comprehension) -> bool:
    mentioned = {node.id for node in ast.walk(inner.iter) if isinstance(node, ast.Name)}
    return mentioned.isdisjoint(assigned_names(outer.target))


def _is_fresh(value: object) -> bool:
    """Whether it is only registers that nothing else holds, which a name can take over without a copy."""
    if isinstance(value, tuple):
        return all(map(_is_fresh, value))
    return isinstance(value, Reg | Mask) and value.expr in builder().reusable


def unpack(target: ast.expr, value: object) -> dict[Any, object]:
    """What each name of an assignment's target gets. Subscripts and attributes are keyed by their node."""
    if isinstance(target, ast.Starred):
        fail("unsupported-python", "a kernel cannot assign to a starred name")
    if not isinstance(target, ast.Tuple | ast.List):
        return {target.id if isinstance(target, ast.Name) else target: value}
    if value is None:
        fail("wrong-type", f"there is nothing to unpack into {len(target.elts)} names")
    values = elements(value)
    if len(values) != len(target.elts):
        fail("bad-shape", f"{len(values)} values cannot be unpacked into {len(target.elts)} names")
    unpacked: dict[Any, object] = {}
    for inner, part in zip(target.elts, values, strict=True):
        unpacked |= unpack(inner, part)
    return unpacked


def _ternary(frame: Frame, node: ast.IfExp, targets: Targets) -> object:
    test = condition(frame, node.test)
    if isinstance(test, bool):
        return evaluate(frame, node.body if test else node.orelse, targets)
    if builder().scope:
        help = "work it out in the kernel and pass it in, or use an `if` statement"
        fail("device-limit", "bisheng cannot compile `a if c else b` inside a vector function", help)
    name = targets[0] if len(targets) == 1 else "chosen"
    return _choose(test, lambda: evaluate(frame, node.body), lambda: evaluate(frame, node.orelse), name)


def _choose(test: Scalar, then: Callable[[], object], otherwise: Callable[[], object], name: str = "chosen") -> Any:
    """Only the chosen side runs."""
    current, edges = builder(), []
    for side in (then, otherwise):
        with current.into([]) as block:
            edges.append(Edge(block, {name: side()}))
    a, b = (edge.values[name] for edge in edges)
    has_statements = any(edge.block for edge in edges)
    if not has_statements and isinstance(a, scalars.Number) and isinstance(b, scalars.Number):
        dtype = scalars.common_type([a, b])
        if not (scalars.may_lose_sign(a, dtype) or scalars.may_lose_sign(b, dtype)):
            return scalars.select(test, a, b)
    chosen = names.join(edges, [name], VariableSlots())[name]
    if isinstance(chosen, Conflict):
        fail("wrong-type", f"the two sides must have the same type, but {chosen.reason}")
    current.block.append(ir.If(test.expr, edges[0].block, edges[1].block, current.span))
    return chosen


def _and_or(frame: Frame, operands: Sequence[ast.expr], is_and: bool) -> object:
    """As in Python, the result is the operand that decided."""
    first = evaluate(frame, operands[0])
    if len(operands) == 1:
        return first
    first = scalars.shareable(first)  # it is both the test and a possible result
    return _unless_decided(truth(first), is_and, first, lambda: _and_or(frame, operands[1:], is_and))


def _all_or_any(frame: Frame, operands: Sequence[ast.expr], is_and: bool) -> bool | Scalar:
    """The same where only the truth of the result matters."""
    result = condition(frame, operands[0])
    for operand in operands[1:]:
        rest = functools.partial(condition, frame, operand)
        result = _unless_decided(result, is_and, not is_and, rest)
    return result


def _unless_decided(test: bool | Scalar, is_and: bool, decided: object, rest: Callable[[], object]) -> Any:
    """`decided` if `test` settles an `and` or an `or`; otherwise whatever `rest` gives."""
    if isinstance(test, bool):
        return rest() if test == is_and else decided
    if is_and:
        return _choose(test, rest, lambda: decided)
    return _choose(test, lambda: decided, rest)


def _compare(frame: Frame, left: object, rest: Sequence[tuple[ast.cmpop, ast.expr]]) -> Any:
    operator, node = rest[0]
    right = evaluate(frame, node)
    if len(rest) > 1:
        right = scalars.shareable(right)
    result = operators.compare(operator, left, right)
    if len(rest) == 1:
        return result
    return _unless_decided(truth(result), True, False, lambda: _compare(frame, right, rest[1:]))
