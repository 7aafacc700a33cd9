"""A run-time choice between a UINT64 and a signed integer, which no one type holds."""

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.support import cpu_only, error_of, launch

LARGE = 2**63 + 5


def ternary(unsigned, signed, takes_signed):
    return signed if takes_signed else unsigned


def ternary_turned(unsigned, signed, takes_signed):
    return unsigned if not takes_signed else signed


def branches(unsigned, signed, takes_signed):
    value = unsigned
    if takes_signed:
        value = signed
    return value


def returns(unsigned, signed, takes_signed):
    if not takes_signed:
        return unsigned
    return signed


def operand_of_or(unsigned, signed, takes_signed):
    return (unsigned if not takes_signed else 0) or signed


def index(unsigned, signed, takes_signed):
    return (unsigned, signed)[takes_signed]


def part_of_a_list(unsigned, signed, takes_signed):
    return [(unsigned, 1), (signed, 2), (unsigned, 3)][takes_signed][0]


def carried_from_signed(unsigned, signed, takes_signed):
    value = signed
    for _ in pl.range(1 - takes_signed):
        value = unsigned
    return value


def counter_that_falls_below_zero(unsigned, signed, takes_signed):
    counter, value = 0, 0
    for _ in pl.range(1 - signed):
        value = counter if takes_signed else unsigned
        counter -= 1
    return value


def carried_from_unsigned(unsigned, signed, takes_signed):
    value = unsigned
    for _ in pl.range(takes_signed):
        value = signed
    return value


def list_in_a_struct(unsigned, signed, takes_signed):
    return pl.struct("Pair", both=[unsigned, signed]).both[takes_signed]


CHOICES = [
    *(ternary, ternary_turned, branches, returns, operand_of_or, index, part_of_a_list),
    *(carried_from_signed, counter_that_falls_below_zero),
]
CONVERTING_BOTH = [carried_from_unsigned, list_in_a_struct]


def as_float(choose, signed_dtype):
    @pl.jit
    def kernel(out: pl.Tensor[[8], pl.DT_FP32], unsigned: pl.DT_UINT64, signed: signed_dtype, flag: pl.DT_INT64):
        with pl.section_vector():
            out[0] = float(choose(unsigned, signed, flag))

    def run(*args):
        out = np.zeros(8, np.float32)
        launch(kernel, out, *args)
        return out[0]

    return run


@pytest.mark.parametrize("signed_dtype", [pl.DT_INT8, pl.DT_INT64])
@pytest.mark.parametrize("choose", CHOICES + CONVERTING_BOTH)
def test_a_negative_number_keeps_its_sign_beside_a_uint64(choose, signed_dtype):
    run = as_float(choose, signed_dtype)

    assert (run(2**40, -3, 1), run(2**40, -3, 0)) == (-3, 2**40)


@cpu_only
@pytest.mark.parametrize("choose", CHOICES)
def test_a_uint64_past_int64_is_reported_only_if_it_is_chosen(choose):
    run = as_float(choose, pl.DT_INT64)

    assert run(LARGE, -3, 1) == -3
    found = error_of(run, LARGE, -3, 0)
    assert found.kind == "bad-operand" and str(LARGE) in found.message


def on_words(function, words, seed=0):
    @pl.jit
    def kernel(x: pl.Tensor[[pl.DYNAMIC], pl.DT_UINT64], out: pl.Tensor[[8], pl.DT_UINT64], seed: pl.DT_INT64):
        with pl.section_vector():
            out[0] = function(x, seed)

    out = np.zeros(8, np.uint64)
    launch(kernel, np.array(words, np.uint64), out, seed)
    return int(out[0])


def largest_by_max(x, _):
    best = 0
    for i in pl.range(x.shape[0]):
        best = max(best, x[i])
    return best // 3


def largest_by_comparison(x, seed):
    best = 1 if seed else 0
    for i in pl.range(x.shape[0]):
        if x[i] > best:
            best = x[i]
    return best // 3


@pytest.mark.parametrize("function", [largest_by_max, largest_by_comparison])
def test_a_name_that_starts_at_a_constant_can_hold_any_uint64(function):
    assert on_words(function, [7, LARGE, 9]) == LARGE // 3


def test_a_hash_that_starts_from_a_signed_seed_has_all_its_bits():
    def mix(x, seed):
        state = seed
        for i in pl.range(x.shape[0]):
            state = (x[i] ^ state) * 0x9E3779B97F4A7C15
        return state >> 8

    state = 11
    for word in (1, 2, 3):
        state = (word ^ state) * 0x9E3779B97F4A7C15 % 2**64

    assert state >= 2**63
    assert on_words(mix, [1, 2, 3], seed=11) == state >> 8


def test_a_name_that_nothing_reads_after_the_branches_is_not_checked():
    def reuse(x, seed):
        if seed == 0:
            word = x[0]
            result = word % 10
        else:
            word = -seed
            result = word % 10
        return result

    assert on_words(reuse, [LARGE]) == LARGE % 10


@cpu_only
@pytest.mark.parametrize("case", ["beside-a-wide-literal", "int"])
def test_a_value_that_would_change_its_sign_is_reported(case):
    def convert(x, seed):
        if case == "int":
            return int(x[0]) // 2
        return (seed if seed else 2**64 - 1) // 2

    assert error_of(on_words, convert, [LARGE], seed=-4).kind == "bad-operand"


def gathers_bits(words, count):
    bits = 0
    for i in pl.range(count):
        if i:
            bits |= words[i]
    return bits >> 60


def mixes_in_a_falling_counter(words, count):
    counter, found = 0, 0
    for _ in pl.range(count):
        found = (counter ^ words[0]) >> 60
        counter -= 1
    return found


@pytest.mark.parametrize(
    ("function", "expected"), [(gathers_bits, (LARGE | 3) >> 60), (mixes_in_a_falling_counter, (-2 ^ 7) >> 60)]
)
def test_bits_that_a_loop_gathers_from_zero_stay_unsigned(function, expected):
    @pl.jit
    def kernel(words: pl.Tensor[[3], pl.DT_UINT64], out: pl.Tensor[[1], pl.DT_INT64], count: pl.DT_INT32):
        with pl.section_vector():
            out[0] = function(words, count)

    out = np.zeros(1, np.int64)
    launch(kernel, np.array([7, LARGE, 3], np.uint64), out, 3)

    assert out[0] == expected
