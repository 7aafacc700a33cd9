"""Operators on registers and masks, masks that are left out, unrolled loops and `assert`."""

# ruff: noqa: SIM300

import ml_dtypes
import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import vf
from tests.support import (
    NUMPY,
    assert_same,
    compile_kernel,
    compile_vf,
    cpu_only,
    error_of,
    kernel_from,
    launch,
    run_vf,
    warnings_of,
)

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
FLOATS = [np.float16, ml_dtypes.bfloat16, np.float32]


def results_of(expressions, a, b):
    """Each of `expressions(a, b)` on the chip, and what numpy makes of the same function."""
    with np.errstate(over="ignore"):
        expected = np.concatenate([np.asarray(each).astype(a.dtype) for each in expressions(a, b, np.where)])
    lanes = len(a)

    @pl.vector_function
    def compute(left, right, out):
        for n, result in enumerate(expressions(vf.load_align(left, 0), vf.load_align(right, 0), vf.where)):
            vf.store_align(out, result, n * lanes)

    return run_vf(compute, a, b, out=np.zeros_like(expected)), expected


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_operators_are_numpys(dtype):
    def expressions(a, b, where):
        arithmetic = (a + b, 3 - a, a - 3, a * b, 5 * a, -a, abs(a))
        floored = (a // b, a % b, a // 8, a % 8, a // 7, a % 7, 100 // b, 100 % b)
        bits = (a & b, a | 5, 9 ^ a, ~a, a << 3, a >> 2, a >> (b & 3), 1 << (b & 3))
        return (*arithmetic, *floored, *bits, where((a < b) ^ (7 >= a), a, 2))

    limits, rng = np.iinfo(dtype), np.random.default_rng(0)
    lanes = 256 // np.dtype(dtype).itemsize
    a = rng.integers(limits.min, limits.max, lanes, dtype)
    b = rng.choice([n for n in range(max(limits.min, -9), 10) if n not in (0, -1)], lanes).astype(dtype)

    assert_same(*results_of(expressions, a, b))


@pytest.mark.parametrize("dtype", FLOATS)
def test_float_operators_round_each_step_as_numpy_does(dtype):
    def expressions(a, b, where):
        arithmetic = (a * b + a, 1.5 - a, a - 0.25, 3 * a, a / b, 2 / b, a / 3, -a, abs(a))
        masks = ((a > 0) & ~(b <= a), (0.5 < a) | (a == b), (a < 0) == (b < 0), True & (a != b), (a > b) | False)
        return (*arithmetic, *[where(mask, a, -1.0) for mask in masks], where(a < b, 1.0, 0.0))

    a, b = np.random.default_rng(1).normal(size=(2, 256 // np.dtype(dtype).itemsize)).astype(dtype)

    assert_same(*results_of(expressions, a, b))


def test_reductions_fill_every_lane():
    @pl.vector_function
    def reduce(src, dst):
        x = vf.load_align(src, 0)
        vf.store_align(dst, vf.sum(x) + vf.amax(x) * vf.amin(x, x > 9))

    assert_same(run_vf(reduce, np.arange(64, dtype=np.float32)), 2016 + 63 * 10)


@pytest.mark.parametrize("dtype", [pl.DT_BF16, pl.DT_INT8, pl.DT_UINT8], ids=str)
def test_dtypes_that_the_chip_does_not_reduce_are_reduced_at_twice_the_width(dtype):
    @pl.vector_function
    def reduce(src, dst):
        total = vf.sum(vf.load_as(src, 0, dtype), vf.load_as(src, 0, dtype) != 0)
        vf.store_as(dst, total, 512)
        for at in vf.lanes(101, dtype=dtype):
            x = vf.load_as(src, at, dtype)
            vf.store_as(dst, vf.amax(x), 0)
            vf.store_as(dst, vf.amin(x), 256)

    x = np.zeros(768, np.float32)
    x[:101] = np.random.default_rng(0).permutation(101) + (130 if dtype is pl.DT_UINT8 else -120)
    total = np.float32(x.sum()).astype(NUMPY[dtype]) if dtype is pl.DT_BF16 else x.sum()

    result = run_vf(reduce, x)

    assert_same(result[:101], x[:101].max())
    assert_same(result[256:357], x[:101].min())
    assert_same(result[512:576], np.float32(total))


def test_a_mask_may_be_left_out_of_any_operation():
    @pl.vector_function
    def compute(src, dst):
        x = vf.gather(src, 63 - vf.arange(0, pl.DT_INT32))
        halves = vf.astype(vf.sqrt(vf.mul(x, x), precision=True), dtype=pl.DT_FP16)
        vf.store_align(dst, vf.maxs(vf.astype(halves, dtype=pl.DT_FP32), 5))

    x = np.arange(64, dtype=np.float32)

    assert_same(run_vf(compute, x), np.maximum(x[::-1], 5))


def test_a_loop_over_constants_is_unrolled_and_carries_values():
    @pl.vector_function
    def horner(src, dst):
        x, total = vf.load_align(src, 0), 0.0
        for coefficient in (2, None, 3, 4, "end", 5):
            if coefficient is None:
                continue
            if coefficient == "end":
                break
            total = total * x + coefficient
        for term in (x, total):
            total += term
            x = x * 0
        vf.store_align(dst, total)

    x = np.arange(64, dtype=np.float32)

    assert_same(run_vf(horner, x), 2 * np.polyval([2, 3, 4], x) + x)


def if_on_a_mask(a, b):
    if a > 0:
        pass


def assert_on_a_dtype(a, b):
    assert b.dtype == pl.DT_FP32, "FP32 only"


def add(a, b):
    return a + b


def divide_integers(a, b):
    return b / b


def floor_floats(a, b):
    return a // 2


def add_masks(a, b):
    return (a > 0) + 1


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (add, "vf.astype"),
        (if_on_a_mask, "vf.where"),
        (divide_integers, "use //"),
        (floor_floats, "vf.truncate"),
        (add_masks, "vf.where"),
        (assert_on_a_dtype, "assertion failed: FP32 only"),
    ],
)
def test_a_misuse_names_the_way_forward(misuse, words):
    @pl.vector_function
    def function(floats, integers):
        misuse(vf.load_align(floats, 0), vf.load_align(integers, 0))

    problem = error_of(compile_vf, function, pl.DT_FP32, pl.DT_INT32)

    assert words in f"{problem.message} {problem.help}"


def test_an_unrolled_loop_cannot_break_at_run_time(tmp_path):
    kernel = kernel_from(tmp_path, "for c in (1, 2):\n    if n > c:\n        break")

    assert "unrolled" in error_of(compile_kernel, kernel).message


@cpu_only
def test_assert_checks_a_run_time_scalar(tmp_path):
    kernel = kernel_from(tmp_path, 'for c in range(3):\n    assert n != c, "100% wrong"')
    arrays = np.zeros((4, 64), np.float32), np.zeros(1, np.int64)

    assert not warnings_of(launch, kernel, *arrays, 3)
    assert [found.message for found in warnings_of(launch, kernel, *arrays, 2)] == [
        "assertion failed: n != c: 100% wrong"
    ]


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int16, np.int64])
def test_the_named_operations_take_a_number_on_either_side(dtype):
    @pl.vector_function
    def apply(src, dst, number):
        x = vf.load_as(src, 0)
        results = vf.max(x, 0), vf.min(number, x), vf.add(x, 2), vf.sub(number, x), vf.mul(3, x), vf.div(x * 4, 2)
        for n, result in enumerate(results):
            vf.store_as(dst, result, n * src.shape[1])

    lanes = 256 // np.dtype(dtype).itemsize
    x = (np.arange(lanes) - 20).astype(dtype)

    result = run_vf(apply, x, out=np.zeros(6 * lanes, dtype), args=[5])

    assert_same(result.reshape(6, lanes), [np.maximum(x, 0), np.minimum(5, x), x + 2, 5 - x, 3 * x, 2 * x])


def test_a_run_time_number_keeps_to_the_mask_of_its_operation():
    @pl.vector_function
    def apply(src, dst):
        for n in pl.range(2):
            vf.store_as(dst, vf.max(vf.load_as(src, 0), n - 5, vf.update_mask(40)), 64 * n)

    x = np.arange(-32, 32, dtype=np.int32)

    result = run_vf(apply, x, out=np.ones(128, np.int32))

    assert_same(result.reshape(2, 64), np.where(np.arange(64) < 40, np.maximum(x, [[-5], [-4]]), 0))


@pytest.mark.parametrize(
    "call", ["vf.max(1.0, 2.0)", "vf.exp(1.0)", "vf.select(x, 0.0, x > 0)", "vf.store_as(tile, 0.0, 0)"]
)
def test_a_number_that_cannot_stand_for_a_register_is_shown_the_way(tmp_path, call):
    body = f"with pl.vector_scope():\n    x = vf.load_as(tile, 0)\n    {call}"

    found = error_of(compile_kernel, kernel_from(tmp_path, body))

    assert found.kind == "wrong-type" and "vf.full(" in found.help


@pytest.mark.parametrize(
    ("statement", "words"),
    [("pl.max(a, 0.0)", "vf.max"), ("vf.store_as(tile, a > 0, 0)", "vf.where"), ("tile[0, :]", "[row, column]")],
)
def test_a_habit_from_elsewhere_is_shown_the_way(tmp_path, statement, words):
    body = f"with pl.vector_scope():\n    a = vf.load_as(tile, 0)\n    b = {statement}"

    assert words in error_of(compile_kernel, kernel_from(tmp_path, body)).help


def test_a_row_with_no_colon_is_shown_the_way(tmp_path):
    assert "x[row, :]" in error_of(compile_kernel, kernel_from(tmp_path, "row = x[0]")).help
