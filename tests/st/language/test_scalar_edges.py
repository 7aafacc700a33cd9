"""Scalars at the ends of their types, and across signs."""

import itertools

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.support import DTYPES, assert_same, compile_kernel, error_of, kernel_from, launch

Integers = pl.Tensor[[pl.DYNAMIC], pl.DT_INT64]


def wrapped(number):
    return (number + 2**63) % 2**64 - 2**63


def pairwise(function, a, b, dtype):
    """`function(a[i], b[i])` gives two values, which are stored as `dtype`."""
    left, right, result = (pl.Tensor[[pl.DYNAMIC], DTYPES[np.dtype(each)]] for each in (a.dtype, b.dtype, dtype))

    @pl.jit
    def kernel(a: left, b: right, first: result, second: result):
        with pl.section_vector():
            for i in pl.range(a.shape[0]):
                first[i], second[i] = function(a[i], b[i])

    first, second = np.zeros((2, len(a)), dtype)
    launch(kernel, a, b, first, second)
    return first, second


def divide(a, b):
    return a // b, a % b


def extremes(a, b):
    return min(a, b), max(b, a)


def all_pairs(left, right, left_dtype, right_dtype):
    a, b = zip(*itertools.product(left, right), strict=True)
    return np.array(a, left_dtype), np.array(b, right_dtype)


def test_division_floors_after_a_sum_or_product_has_wrapped():
    @pl.jit
    def kernel(out: Integers):
        with pl.section_vector():
            for i in pl.range(4):
                out[i] = (i * 6364136223846793005 + 1442695040888963407) % 10
                out[4 + i] = (i + out.shape[0] + (2**63 - 10)) // 7

    out = np.zeros(8, np.int64)
    launch(kernel, out)

    assert out[:4].tolist() == [wrapped(i * 6364136223846793005 + 1442695040888963407) % 10 for i in range(4)]
    assert out[4:].tolist() == [wrapped(i + 2**63 - 2) // 7 for i in range(4)]


def test_the_type_of_a_product_does_not_depend_on_where_a_loop_starts():
    @pl.jit
    def kernel(out: Integers, three: pl.DT_INT64, large: pl.DT_UINT64):
        with pl.section_vector():
            for i in pl.range(3, 4):
                out[0], out[1] = (i * 0x9E3779B97F4A7C15) >> 60, (i * large) >> 60
            for i in pl.range(three, 4):
                out[2], out[3] = (i * 0x9E3779B97F4A7C15) >> 60, (i * large) >> 60

    out = np.zeros(4, np.int64)
    launch(kernel, out, 3, 0x9E3779B97F4A7C15)

    product = 3 * 0x9E3779B97F4A7C15
    assert out.tolist() == [product % 2**64 >> 60, wrapped(product) >> 60] * 2


@pytest.mark.parametrize(
    ("unsigned", "signed"), [(np.uint64, np.int64), (np.uint64, np.int8), (np.uint32, np.int32), (np.uint16, np.int8)]
)
def test_min_and_max_of_mixed_signs_are_pythons(unsigned, signed):
    a, b = all_pairs([0, 5, np.iinfo(unsigned).max], [np.iinfo(signed).min, -1, 0, 7], unsigned, signed)

    smaller, larger = pairwise(extremes, a, b, np.int64)

    assert smaller.tolist() == list(map(min, a.tolist(), b.tolist()))
    assert larger.tolist() == list(map(wrapped, map(max, a.tolist(), b.tolist())))


def test_a_choice_between_signs_keeps_either_value():
    def choose(a, b):
        merged = a
        if b < 0:
            merged = b
        return a if b >= 0 else b, merged

    a, b = np.uint32([2**32 - 1, 5]), np.int32([0, -1])

    assert [result.tolist() for result in pairwise(choose, a, b, np.int64)] == [[2**32 - 1, -1]] * 2


@pytest.mark.parametrize(("left", "right"), [(np.int64, np.int64), (np.uint32, np.int32), (np.int16, np.uint16)])
def test_integer_division_is_pythons_at_the_ends_and_across_signs(left, right):
    divisors = [-1, -3, 7] if np.iinfo(right).min else [7, np.iinfo(right).max]
    a, b = all_pairs([np.iinfo(left).min, 20, np.iinfo(left).max], divisors, left, right)

    quotients, remainders = pairwise(divide, a, b, np.int64)

    expected = list(map(divmod, a.tolist(), b.tolist()))
    assert quotients.tolist() == [wrapped(quotient) for quotient, _ in expected]
    assert remainders.tolist() == [remainder for _, remainder in expected]


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_float_division_and_remainder_are_numpys(dtype):
    info, rng = np.finfo(dtype), np.random.default_rng(0)
    magnitudes = [0, 1, 0.1, 0.007, 2 * np.pi, 5, 60000, info.max, info.smallest_subnormal, np.inf, np.nan]
    magnitudes += list(np.exp(rng.uniform(-10, 10, 20)))
    numbers = [*magnitudes, *(-float(magnitude) for magnitude in magnitudes)]
    a, b = all_pairs(numbers, numbers, dtype, dtype)

    quotients, remainders = pairwise(divide, a, b, dtype)

    with np.errstate(all="ignore"):
        assert_same(remainders, a % b)
        assert_same(quotients, a // b)


def test_the_upper_half_of_uint64_converts_to_and_from_a_float():
    def to_floats(a, b):
        return a * 2.0**-64, float(b)

    def to_integers(a, b):
        return a, pl.astype(b, pl.DT_UINT64)

    integers = np.array([5, 2**63, 3 * 2**62, 2**63 + 2**39, 2**63 + 2**39 + 1], np.uint64)
    floats = np.float32([5, 2**63, 3 * 2**62, 2**63, 2**63 + 2**40])

    scaled, converted = pairwise(to_floats, integers, integers, np.float32)
    stored, cast = pairwise(to_integers, floats, floats, np.uint64)

    assert_same(converted, floats)
    assert_same(scaled, floats * np.float32(2.0**-64))
    assert stored.tolist() == cast.tolist() == [int(number) for number in floats]


@pytest.mark.parametrize(
    "line",
    [
        "out[0] = n + 2**20000",
        "out[0] = 2**20000",
        "out[2**20000] = 1",
        "out[0] = n << -(2**20000)",
        "out[0] = (1, 2)[2**20000]",
        "pl.load(tile, x, [2**20000, 0])",
        "pl.set_validshape(tile, [1, 2**20000])",
        "pl.expands(tile, 2**20000)",
        "out[0] = 2**64",
    ],
)
def test_a_huge_constant_is_a_diagnostic_on_its_line(tmp_path, line):
    assert error_of(compile_kernel, kernel_from(tmp_path, line)).span.text.strip() == line


@pytest.mark.parametrize(("signed", "unsigned"), [(np.int8, np.uint16), (np.int32, np.uint64)])
def test_a_shift_by_an_unsigned_count_keeps_the_sign(signed, unsigned):
    def shift(value, count):
        return value >> count, value << count

    right, left = pairwise(shift, np.array([-16, -1, 16], signed), np.array([2, 1, 2], unsigned), np.int64)

    assert right.tolist() == [-4, -1, 4] and left.tolist() == [-64, -2, 64]


def test_a_field_that_began_as_a_bool_takes_no_count():
    @pl.jit
    def kernel(out: Integers):
        with pl.section_vector():
            state = pl.struct("State", found=False)
            state.found = 5
            out[0] = state.found

    assert "began as a bool" in error_of(launch, kernel, np.zeros(1, np.int64)).message


@pytest.mark.parametrize(("left", "right"), [(np.uint64, np.uint64), (np.int8, np.uint64), (np.uint64, np.int32)])
def test_true_division_with_a_uint64_gives_a_float(left, right):
    def divide_truly(a, b):
        return a / b, b / 8

    a, b = np.array([7, 1], left), np.array([2, 4], right)
    if left is np.int8:
        a = -a

    quotients, eighths = pairwise(divide_truly, a, b, np.float32)

    assert quotients.tolist() == [x / y for x, y in zip(a.tolist(), b.tolist(), strict=True)]
    assert eighths.tolist() == [0.25, 0.5]


@pytest.mark.parametrize("dtype", [np.uint8, np.uint32, np.uint64, np.int8])
def test_membership_of_a_range_does_not_wrap(dtype):
    def is_member(item, start):
        return item in pl.range(start, -128, -3), item in pl.range(-127, start, 7)

    items, starts = all_pairs([np.iinfo(dtype).min, 1, 4, 6, 118], [7, 127], dtype, dtype)

    downward, upward = pairwise(is_member, items, starts, np.int64)

    pairs = list(zip(items.tolist(), starts.tolist(), strict=True))
    assert downward.tolist() == [item in range(start, -128, -3) for item, start in pairs]
    assert upward.tolist() == [item in range(-127, start, 7) for item, start in pairs]
