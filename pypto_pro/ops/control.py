"""Loops, sections, and which core is running."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pypto_pro.core.dtypes import I64
from pypto_pro.core.machine import MAX_BLOCKS, Core
from pypto_pro.schema import Effect, Form, Place, kernel_op, macro
from pypto_pro.staging.builder import builder, fail
from pypto_pro.staging.scalars import Integer, Scalar, bounded, known
from pypto_pro.staging.values import Aggregate, describe, is_static

__all__ = [
    "constexpr",
    "get_block_idx",
    "get_block_num",
    "get_cycle",
    "get_subblock_idx",
    "get_subblock_num",
    "range",
    "section_cube",
    "section_vector",
    "share",
    "vector_scope",
]


@dataclass(frozen=True)
class Range(Aggregate):
    noun = "a pl.range"
    start: Integer
    stop: Integer
    step: Integer

    @property
    def bounds(self) -> tuple[Integer, Integer, Integer]:
        return self.start, self.stop, self.step

    if TYPE_CHECKING:  # only the frontend runs such a loop

        def __iter__(self) -> Iterator[Any]: ...


@dataclass(frozen=True)
class Section:
    core: Core

    if TYPE_CHECKING:

        def __enter__(self) -> None: ...
        def __exit__(self, *error: object) -> None: ...


@dataclass(frozen=True)
class InlineScope:
    """What `pl.vector_scope` gives to its `with`."""

    if TYPE_CHECKING:

        def __enter__(self) -> None: ...
        def __exit__(self, *error: object) -> None: ...


@macro(place=Place.EITHER)
def range(start: Integer, stop: Integer | None = None, step: Integer = 1, /) -> Range:
    """What a `for` loop runs over, with the meaning of Python's `range`. The loop is never unrolled."""
    if known(step) == 0:
        fail("out-of-range", "the step of pl.range must not be zero", at="step")
    return Range(0, known(start), known(step)) if stop is None else Range(known(start), known(stop), known(step))


@macro(place=Place.EITHER)
def constexpr(value: object, /) -> object:
    """The value itself, which must be known at compile time.

    As an annotation, `SIZE: pl.constexpr = 8192` makes a compile-time parameter of a kernel. A launch passes it by
    keyword, and each value is compiled on its own.
    """
    if not is_static(known(value)):
        fail("not-constant", f"pl.constexpr needs a compile-time constant, not {describe(value)}", at="value")
    return known(value)


@macro()
def section_vector() -> Section:
    """In a `with` statement: code for the vector cores only."""
    return Section(Core.VECTOR)


@macro()
def section_cube() -> Section:
    """In a `with` statement: code for the cube core only."""
    return Section(Core.CUBE)


@macro(place=Place.EITHER)
def vector_scope() -> InlineScope:
    """In a `with` statement: a vector function in place, which reads the tiles and scalars around it.

    What it assigns ends with it.
    """
    return InlineScope()


# The casts are needed: the vendor's headers disagree on the types of these.
@kernel_op(
    *(
        Form(f"(int64_t)get_{name}()", dst=I64, name=name)
        for name in ("block_idx", "block_num", "subblockid", "subblockdim")
    ),
    effect=Effect.PURE,
)
def _core_register(*, name: str) -> Scalar: ...


def _core_number(name: str) -> Scalar:
    return bounded(_core_register(name=name).expr, MAX_BLOCKS)


@macro()
def get_block_idx() -> Integer:
    """This core's number among the cores of its kind. A mixed kernel has two vector cores to a block."""
    block = _core_number("block_idx")
    return block if builder().core is Core.CUBE else block * get_subblock_num() + get_subblock_idx()


@macro()
def get_block_num() -> Integer:
    """The number of blocks launched."""
    return _core_number("block_num")


@macro()
def get_subblock_idx() -> Integer:
    """0 or 1 on the two vector cores of a mixed kernel's block; otherwise 0."""
    return _core_number("subblockid")


@macro()
def get_subblock_num() -> Integer:
    """2 on the vector cores of a mixed kernel; otherwise 1."""
    return 1 if builder().core is Core.CUBE else _core_number("subblockdim")


@macro()
def share(n: Integer, /) -> Range:
    """This core's share of `range(n)`, taken in turns among all cores of its kind in the launch.

    In a mixed kernel that is two vector cores to a block, but one cube core.
    """
    return Range(get_block_idx(), known(n), get_block_num() * get_subblock_num())


@kernel_op(Form("(int64_t)get_sys_cnt()", dst=I64))
def get_cycle() -> Scalar:
    """The system counter. On the CPU target it tells nothing about time on the device."""
