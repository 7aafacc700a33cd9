"""The kernel in which the maths library is measured."""

import functools
from collections.abc import Callable, Iterable
from typing import Any

import pypto_pro.language as pl
from pypto_pro import ir
from pypto_pro.library import maths, vf

Vector = pl.Tensor[[pl.Dim("length")], pl.DT_FP32]
PIECE = 8192
Function = Callable[..., Any]

FUNCTIONS = {name: getattr(vf, name) for name in maths.__all__}
FUNCTIONS['gelu, approximate="tanh"'] = functools.partial(vf.gelu, approximate="tanh")


@pl.vector_function
def apply(function, xs, ys, results):
    every = vf.create_mask()
    for at in pl.range(0, PIECE, 64):
        x = vf.load_align(xs, at)
        result = function(x, vf.load_align(ys, at)) if function is vf.pow else function(x)
        vf.store_align(results, result, every, at)


def make_kernel(functions: Iterable[Function]) -> Any:
    """One kernel for all, since each costs a run of the C++ compiler. Only `pow` reads `y`."""
    numbered = tuple(enumerate(functions))

    @pl.jit
    def kernel(x: Vector, y: Vector, out: Vector, chosen: pl.DT_INT64):
        with pl.section_vector():
            for xs, ys, results in pl.stream(x, y, out=out, size=PIECE):
                for number, function in numbered:
                    if chosen == number:
                        apply(function, xs, ys, results)

    return kernel


def compile_alone(function: Function) -> ir.Kernel:
    """The IR of a kernel whose only loop on registers calls `function`."""
    return make_kernel([function]).compile_for().ir


def nudge(operation: Function, ulps: int) -> Function:
    """`operation`, with each normal result moved away from zero, if it stays normal."""

    def nudged(*operands):
        result = operation(*operands)
        moved = vf.bit_cast(vf.bit_cast(result, dtype=pl.DT_INT32) + ulps, dtype=pl.DT_FP32)
        lesser, greater = vf.min(abs(result), abs(moved)), vf.max(abs(result), abs(moved))
        return vf.where((lesser >= 2.0**-126) & (greater < float("inf")), moved, result)

    return nudged
