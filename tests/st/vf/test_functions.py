"""Functions that a vector function calls: what they take and return, and what that costs."""

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.core.marks import library
from pypto_pro.language import Vf as vf
from tests.support import compile_vf, cpu_only, error_of, run_vf, underlined

X = np.arange(64, dtype=np.float32) - 20
F32 = pl.DT_FP32


def around(function):
    """A vector function that stores `function(x, mask, n)`, with a run-time `n`."""

    @pl.vector_function
    def body(src, count, dst):
        mask = vf.create_mask(dtype=F32)
        x = vf.load_align(src, 0)
        x = function(x, mask, count)
        vf.store_align(dst, x, mask)

    def call(src, dst, n=0):
        body(src, pl.get_block_idx() + n, dst)

    return call


def copies(function):
    text = compile_vf(around(function), F32, F32).source.text
    assert "while" not in text and "break" not in text
    return text.count("vmov(") + text.count("pmov(")


def square(x, mask, n):
    x = vf.mul(x, x, mask)
    return x


@pl.vector_function
def signs(x, mask):
    return vf.lt(x, 0.0, mask), (vf.muls(x, -1.0, mask), 3.0)


def scaled_magnitude(x, mask, n):
    is_negative, (negated, scale) = signs(x, mask)
    return vf.muls(vf.select(negated, x, is_negative), scale, mask)


def doubled_in_a_loop(x, mask, n):
    for _ in pl.range(n):
        x = vf.add(x, x, mask)
    return x


def by_case(x, mask, n):
    if n == 0:
        return vf.adds(x, 1.0, mask)
    y = vf.muls(x, 2.0, mask)
    if n == 1:
        return y
    return square(y, mask, n)


def accumulate(acc, x, mask):
    acc = vf.axpy(x, 2.0, mask)
    return acc


def accumulated(x, mask, n):
    acc = vf.full(1.0, mask, dtype=F32)
    for _ in pl.range(n):
        acc = accumulate(acc, x, mask)
    return acc


def anew_in_each_trip(x, mask, n):
    total = vf.full(0.0, mask, dtype=F32)
    for _ in pl.range(n):
        y = vf.abs(x, mask)
        y = accumulated(y, mask, n)
        total = vf.add(total, y, mask)
    return total


def previous_result(x, mask, n):
    previous = x
    for _ in pl.range(n):
        previous = x
        x = accumulated(x, mask, 1)
    return vf.sub(x, previous, mask)


def argument_survives(x, mask, n):
    return vf.sub(doubled_in_a_loop(x, mask, n), x, mask)


def accumulator_survives(x, mask, n):
    one = vf.full(1.0, mask, dtype=F32)
    x = accumulate(one, x, mask)
    return vf.add(x, one, mask)


def swap(a, b):
    return b, a


def swapped(x, mask, n):
    y = vf.muls(x, 3.0, mask)
    for _ in pl.range(n):
        x, y = swap(x, y)
    return vf.sub(x, y, mask)


def last_or_first(x, mask, n):
    y = x
    z = square(x, mask, n)
    for _ in pl.range(n):
        y = vf.adds(z, 1.0, mask)
    return y


@pytest.mark.parametrize(
    ("function", "n", "expected"),
    [
        (square, 0, X * X),
        (scaled_magnitude, 0, 3 * abs(X)),
        (doubled_in_a_loop, 3, 8 * X),
        (by_case, 0, X + 1),
        (by_case, 1, 2 * X),
        (by_case, 2, 4 * X * X),
        (accumulated, 3, 1 + 6 * X),
        (argument_survives, 2, 3 * X),
        (accumulator_survives, 0, 2 + 2 * X),
        (anew_in_each_trip, 2, 2 + 8 * abs(X)),
        (previous_result, 2, 2 + 2 * X),
        (swapped, 3, 2 * X),
        (last_or_first, 0, X),
    ],
)
def test_a_function_takes_and_returns_registers(function, n, expected):
    np.testing.assert_array_equal(run_vf(around(function), X, args=(n,)), expected)


@pytest.mark.parametrize(
    "function", [square, scaled_magnitude, doubled_in_a_loop, by_case, accumulated, anew_in_each_trip]
)
def test_a_call_copies_no_register(function):
    assert copies(function) == 0


def test_an_argument_that_is_used_again_is_copied_once():
    assert copies(argument_survives) == 1


@pytest.mark.parametrize(("n", "expected"), [(0, X), (1, 0)])
def test_a_vector_function_may_return_early(n, expected):
    def store(dst, x, mask):
        vf.store_align(dst, x, mask)
        return x

    @pl.vector_function
    def body(src, dst, skip):
        if skip:
            return
        store(dst, vf.load_align(src, 0), vf.create_mask(dtype=F32))

    def call(src, dst):
        body(src, dst, pl.get_block_idx() + n)

    np.testing.assert_array_equal(run_vf(call, X), expected)


def out_of_a_loop(x, mask, n):
    for i in pl.range(n):
        if i == 2:
            return x
    return vf.abs(x, mask)


def out_of_nested_branches(x, mask, n):
    if n > 1:
        x = vf.add(x, x, mask)
        if n > 2:
            return x
    return vf.abs(x, mask)


@pytest.mark.parametrize("function", [out_of_a_loop, out_of_nested_branches])
def test_a_return_that_needs_a_jump_is_refused(function):
    found = error_of(compile_vf, around(function), F32, F32)

    assert (found.kind, underlined(found)) == ("device-limit", "return x")


def test_nothing_is_returned_to_the_kernel():
    @pl.vector_function
    def load(src):
        return vf.load_align(src, 0)

    found = error_of(compile_vf, load, F32)

    assert found.kind == "wrong-place"
    assert "load returns a register of FP32" in found.message


def test_a_function_is_inlined_whichever_module_it_is_from():
    def negate(x, mask, n):
        return vf.muls(x, -1.0, mask)

    negate.__module__ = "pypto_pro.library.example"

    np.testing.assert_array_equal(run_vf(around(negate), X), -X)


@library
def library_shift(x, mask):
    return vf.shift_left(x, 1, mask)


@library
@pl.vector_function
def library_double(x, mask, n):
    return library_shift(x, mask)


@library
def library_load(src, offset):
    return vf.load_align(src, offset)


def test_an_error_in_the_library_is_on_the_users_line():
    found = error_of(compile_vf, around(library_double), F32, F32)

    assert (found.kind, underlined(found)) == ("unsupported-dtype", "function(x, mask, count)")
    assert "library_" not in "".join(span.text for span in found.span.callers())


@cpu_only
def test_a_fault_in_the_library_is_on_the_users_line():
    @pl.vector_function
    def body(src, dst, offset):
        vf.store_align(dst, library_load(src, offset), vf.create_mask(dtype=F32))

    def call(src, dst):
        body(src, dst, pl.get_block_idx() + 1)  # not a multiple of 32 bytes

    assert underlined(error_of(run_vf, call, X)) == "library_load(src, offset)"


def test_five_loops_nest():
    @pl.vector_function
    def count(src, dst):
        every, value = vf.create_mask(), vf.load_align(src, 0)
        for _a in pl.range(2):
            for _b in pl.range(3):
                for _c in pl.range(2):
                    for _d in pl.range(2):
                        for _e in pl.range(2):
                            value = vf.adds(value, 1.0, every)
        vf.store_align(dst, value, every)

    x = np.arange(64, dtype=np.float32)

    np.testing.assert_array_equal(run_vf(count, x), x + 48)


def test_a_vector_function_may_work_on_whole_tiles():
    @pl.vector_function(mode="simd_tile")
    def double(tile):
        pl.add(tile, tile, tile)

    @pl.vector_function(mode="simd_tile")
    def scale(src, dst, times):
        pl.neg(dst, src)
        for _ in pl.range(times):
            double(dst)

    @pl.vector_function
    def on_registers(src, dst):
        double(dst)

    x = np.arange(1, 65, dtype=np.float32)

    np.testing.assert_array_equal(run_vf(scale, x, args=(3,)), -8 * x)
    assert error_of(run_vf, on_registers, x).kind == "wrong-place"
