"""Run-time branches and loops, for macros. Nothing that is made inside one may be used after it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pypto_pro import ir
from pypto_pro.core.dtypes import I64
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder
from pypto_pro.staging.scalars import Integer, Scalar


@contextmanager
def when(condition: bool | Scalar) -> Iterator[None]:
    current = builder()
    with current.into([]) as body:
        yield
    if isinstance(condition, Scalar):
        current.block.append(ir.If(condition.expr, body, [], current.span))
    elif condition:
        current.block += body


@contextmanager
def repeat(stop: Integer, step: int = 1, name: str = "n") -> Iterator[Scalar]:
    """`for n in pl.range(0, stop, step)`, for a positive step, outside vector functions."""
    current = builder()
    counter = current.variable(name, I64)
    bounds = [scalars.as_expr(scalars.widen(bound)) for bound in (0, stop, step)]
    with current.into([]) as body:
        yield scalars.loop_counter(counter, 0, stop, step)
    current.block.append(ir.For(counter, bounds[0], bounds[1], bounds[2], 1, body, current.span))


def either(condition: bool | Scalar, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
    """A constant condition builds only its own side."""
    if not isinstance(condition, Scalar):
        chosen = then if condition else otherwise
        chosen()
        return
    current = builder()
    with current.into([]) as first:
        then()
    with current.into([]) as second:
        otherwise()
    current.block.append(ir.If(condition.expr, first, second, current.span))
