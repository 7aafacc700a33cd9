import functools
import math

import ml_dtypes
import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.support import assert_same, cpu_only, error_of, launch, run_vf

Floats = pl.Tensor[[pl.DYNAMIC], pl.DT_FP32]
Integers = pl.Tensor[[pl.DYNAMIC], pl.DT_INT64]


def put(out, *values):
    [pl.setval(out, n, value) for n, value in enumerate(values)]


def results(function, *args, count, dtype=np.int64):
    """Run `function(out, *args)` with run-time integer arguments, and return the `count` values that it writes."""

    @pl.jit
    def kernel(out: Integers if dtype is np.int64 else Floats, given: Integers):
        with pl.section_vector():
            function(out, *[given[n] for n in range(len(args))])

    out = np.zeros(count, dtype)
    launch(kernel, out, np.array([*args, 0], np.int64))
    return out.tolist()


def test_float_constants_keep_every_bit():
    values = (1e-8, 1.5e-6, 1 / 3, 1e-45, 3.4028234e38, -0.0, math.inf, -math.inf, math.nan, 16777217.0)

    def body(out):
        put(out, *values)

    assert_same(np.float32(results(body, count=len(values), dtype=np.float32)), np.float32(values))


def test_a_constant_is_rounded_once_to_a_narrow_type():
    just_above_a_tie = 1 + 2**-11 + 2**-40  # as FP32 it would be the tie, and round down

    @pl.vector_function
    def fill(src, dst):
        preg = vf.create_mask(dtype=pl.DT_FP16)
        vf.store_align(dst, vf.adds(vf.load_align(src, 0), just_above_a_tie, preg), preg)

    assert_same(run_vf(fill, np.zeros(128, np.float16)), np.float16(just_above_a_tie))


def test_the_extreme_integers_can_be_written():
    values = (-(2**63), 2**63 - 1, -(2**31), 2**31, 2**40)

    def body(out, one):
        put(out, *values, 1 << one + 39, (100_000 if one else 200_000) * 100_000, one << 70, -one >> 70)

    assert results(body, 1, count=9) == [*values, 2**40, 10**10, 0, -1]


@pytest.mark.parametrize(("a", "b"), [(7, 2), (-7, 2), (7, -2), (-7, -2), (-6, 3)])
def test_division_floors(a, b):
    def body(out, a, b):
        put(out, a // b, a % b, -(-a // b), a / b, float(a) // b, (a + 0.5) % b)

    assert results(body, a, b, count=6, dtype=np.float32) == [a // b, a % b, -(-a // b), a / b, a // b, (a + 0.5) % b]


@cpu_only
def test_division_by_zero_is_reported_on_its_line():
    def body(out, a, b):
        out[0] = a // b

    assert error_of(results, body, 1, 0, count=1).span.text.strip() == "out[0] = a // b"


def test_counters_are_signed_and_may_run_backwards():
    def body(out, step):
        below, digits, stepped = 0, 0, 0
        for i in pl.range(3):
            below += i - 1 < 0
        for i in pl.range(3, 0, -1):
            digits = digits * 10 + i
        for i in pl.range(2, -5, step):
            stepped += i
        put(out, below, digits, stepped, i)

    assert results(body, -3, count=4) == [1, 321, 2 - 1 - 4, -4]


def test_and_and_or_do_not_evaluate_what_cannot_matter():
    def bump(counter):
        counter.calls += 1
        return True

    def body(out, zero):
        counter = pl.struct("Counter", calls=0)
        put(out, zero != 0 and 10 // zero > 1, zero and bump(counter), 1 + zero or bump(counter), counter.calls)

    assert results(body, 0, count=4) == [0, 0, 1, 0]


def test_a_loop_rotates_its_variables_at_once():
    def body(out, n):
        a, b, c = 1, 2, 3
        for _ in pl.range(n):
            a, b, c = b, c, a + b
        put(out, a, b, c)

    assert results(body, 4, count=3) == [5, 6, 8]


def test_a_sum_that_starts_at_zero_may_become_a_float():
    def body(out, n):
        total = 0
        for i in pl.range(n):
            for _ in pl.range(2):
                total = total + i / 4
        out[0] = total

    assert results(body, 4, count=1, dtype=np.float32) == [3.0]


def test_a_name_may_first_be_assigned_in_an_earlier_iteration():
    def body(out, n):
        for i in pl.range(n):
            if i > 0:  # noqa: SIM108
                total = total + i  # noqa: F821
            else:
                total = 100
        out[0] = total

    assert results(body, 4, count=1) == [106]


def test_a_helper_returns_from_nested_loops():
    def find(limit, product):
        for i in pl.range(limit):
            j = 0
            while j < limit:
                if i * j == product:
                    return i, j
                j += 1
        return -1, -1

    def body(out, limit):
        for n in pl.range(2):
            out[2 * n], out[2 * n + 1] = find(product=12 + 11 * n, limit=limit)

    assert results(body, 6, count=4) == [3, 4, -1, -1]


def test_a_field_is_read_before_a_later_call_changes_it():
    def take(box):
        box.value += 10
        return box.value

    def body(out, start):
        box = pl.struct("Box", value=start, other=2)
        first = box.value + take(box) + box.value
        box.value, box.other = box.other, box.value
        put(out, first, box.value, box.other)

    assert results(body, 1, count=3) == [1 + 11 + 11, 2, 11]


def test_structs_are_shared_and_their_arrays_indexed_at_run_time():
    def body(out, one):
        rows = pl.struct_array(3, "Row", total=5, cells=[0, 0])
        for i in pl.range(3):
            row = rows[i]
            row.cells[i % 2] = i + 7
        chosen = rows[2] if one else rows[0]
        chosen.total += 1
        rows[0].cells = rows[one].cells
        named = pl.make_tuple(last=rows[2], scale=10)
        put(out, named.last.total * named.scale, rows[0].total, rows[0].cells[1], rows[2].cells[0])

    assert results(body, 1, count=4) == [60, 5, 8, 9]


def test_scalars_convert_between_all_float_types():
    @pl.jit
    def kernel(x: Floats, half: pl.Tensor[[4], pl.DT_FP16], brain: pl.Tensor[[4], pl.DT_BF16], whole: Integers):
        with pl.section_vector():
            for i in pl.range(4):
                half[i] = x[i]
                brain[i] = x[i]
                whole[i] = pl.astype(brain[i], pl.DT_INT32) + pl.astype(half[i] * half[i], pl.DT_UINT16)

    x = np.array([1.00390625, 1.01171875, -77.7, 2.5], np.float32)
    half, brain, whole = np.zeros(4, np.float16), np.zeros(4, ml_dtypes.bfloat16), np.zeros(4, np.int64)
    launch(kernel, x, half, brain, whole)

    assert_same(half, x.astype(np.float16))
    assert_same(brain, x.astype(ml_dtypes.bfloat16))
    assert_same(whole, brain.astype(np.float32).astype(np.int64) + (half * half).astype(np.int64))


@pytest.mark.parametrize(
    ("dtype", "numpy_dtype", "power"),
    [
        (pl.DT_INT32, np.int32, -(2**30)),
        (pl.DT_UINT32, np.uint32, 2**31),
        (pl.DT_INT64, np.int64, -(2**62)),
        (pl.DT_UINT64, np.uint64, 2**63),
    ],
)
def test_a_wide_integer_is_rounded_to_bf16_once(dtype, numpy_dtype, power):
    ulp, away = power // 128, 1 if power > 0 else -1
    above_even, above_odd = power + ulp // 2, power + ulp + ulp // 2  # both are ties
    nearest = {
        0: 0,
        3 * away: 3 * away,
        above_even - away: power,
        above_even: power,
        above_even + away: power + ulp,
        above_odd - away: power + ulp,
        above_odd: power + 2 * ulp,
        2 * power - away: 2 * power,
    }
    given = tuple(nearest)

    @pl.jit
    def kernel(x: pl.Tensor[[8], dtype], out: pl.Tensor[[2, 8], pl.DT_BF16]):
        with pl.section_vector():
            for i in pl.range(8):
                out[0, i] = x[i]
            [pl.setval(out, 8 + i, constant) for i, constant in enumerate(given)]

    out = np.zeros((2, 8), ml_dtypes.bfloat16)
    launch(kernel, np.array(given, numpy_dtype), out)

    assert out.astype(np.float64).tolist() == [list(nearest.values())] * 2


def test_min_and_max_of_bf16_give_an_operand_bit_for_bit():
    @pl.jit
    def kernel(x: pl.Tensor[[3], pl.DT_BF16], out: pl.Tensor[[4], pl.DT_BF16]):
        with pl.section_vector():
            put(out, min(x[0], x[1]), max(x[0], x[1]), min(x[2], x[0]), max(x[2], x[0]))

    one, minus_two, signalling_nan = 0x3F80, 0xC000, 0x7F81
    x, out = np.array([one, minus_two, signalling_nan], np.uint16), np.zeros(4, np.uint16)
    launch(kernel, x.view(ml_dtypes.bfloat16), out.view(ml_dtypes.bfloat16))

    assert out.tolist() == [minus_two, one, signalling_nan, signalling_nan]


def test_assigning_a_register_copies_it():
    @pl.vector_function
    def keep(src, dst):
        preg = vf.create_mask()
        x = vf.load_align(src, 0)
        old = x
        x = vf.adds(x, 1.0, preg)
        x, old = old, x
        vf.store_align(dst, vf.add(x, vf.add(x, old, preg), preg), preg)

    x = np.arange(64, dtype=np.float32)

    assert_same(run_vf(keep, x), 3 * x + 1)


def test_a_vector_loop_has_any_start_and_constant_step():
    @pl.vector_function
    def total(src, dst):
        preg = vf.create_mask(dtype=pl.DT_INT32)
        x = vf.load_align(src, 0)
        for i in pl.range(-3, 8, 4):
            for j in pl.range(5, 0, -2):
                x = vf.adds(x, i * j, preg)
        vf.store_align(dst, x, preg)

    assert_same(run_vf(total, np.zeros(64, np.int32)), (-3 + 1 + 5) * (5 + 3 + 1))


def test_a_name_that_only_the_first_iteration_initialises_sees_later_assignments():
    def body(out, n):
        for i in pl.range(n):
            if i == 0:
                k = 5
            for _ in pl.range(1 - i):
                j = n + 1
            out[2 * i], out[2 * i + 1] = k, j
            k, j = 7, 0.5 + 8.5 * i

    assert results(body, 3, count=6, dtype=np.float32) == [5, 4, 7, 0.5, 7, 9]


def test_a_value_that_is_read_once_can_be_used_twice():
    def add(a, b):
        b += 1
        return a + b

    def body(out, start):
        out[0] = start
        put(out, *[v for v in (out[0],) for _ in range(2)], add(*[out[0]] * 2))

    assert results(body, 6, count=3) == [6, 6, 13]


def test_signed_and_unsigned_64_bit_integers_compare_by_value():
    def body(out, minus, one):
        top = pl.astype(minus, pl.DT_UINT64)
        put(out, one < 2**63, minus < top, top == minus, top != minus, top > one, top <= one, minus >= top)

    assert results(body, -1, 1, count=7) == [1, 1, 0, 1, 1, 0, 0]


def test_methods_and_partial_functions_are_inlined_like_helpers():
    class Scale:
        factor = 3

        def times(self, value, plus=0):
            return value * self.factor + plus

        def is_first(self):
            return pl.get_block_idx() == 0

    scale = Scale()
    twice = functools.partial(scale.times, 2, plus=100)

    def body(out, n):
        put(out, scale.times(n), scale.is_first(), twice(), twice(plus=n))

    assert results(body, 5, count=4) == [15, 1, 106, 11]


def test_named_tuples_and_arrays_unpack_and_fields_may_have_any_name():
    def body(out, n):
        rows = pl.struct_array(2, "Row", name=n, length=[7, 8])
        pair = pl.make_tuple(low=n + 1, high=9)
        low, high = pair
        put(out, rows[1].name, *rows[0].length, low, high, len(pair))

    assert results(body, 5, count=6) == [5, 7, 8, 6, 9, 2]


@pytest.mark.parametrize("flag", [0, 1])
def test_a_vector_function_can_reassign_and_choose_between_tiles(flag):
    @pl.vector_function
    def gather(src, other, dst, flag):
        preg = vf.create_mask()
        if flag:
            src = other
        for _ in pl.range(2):
            vf.store_align(dst, vf.load_align(src, 0), preg)
            src, dst = src + 64, dst + 64

    def body(a, b, dst):
        for _ in pl.range(pl.get_block_num()):
            a, b = b, a
        gather(a, b, dst, pl.get_block_num() * flag)

    x = np.arange(128, dtype=np.float32)

    assert_same(run_vf(body, x, -x), x if flag else -x)


def test_a_vector_function_can_rename_a_tile_that_the_kernel_changes():
    @pl.vector_function
    def copy(src, dst):
        source = src
        vf.store_align(dst, vf.load_align(source, 0), vf.create_mask())

    def body(a, b, dst):
        for _ in pl.range(pl.get_block_num()):
            a, b = b, a
        copy(a, dst)

    x = np.arange(64, dtype=np.float32)

    assert_same(run_vf(body, x, -x), -x)


def test_names_that_start_as_one_register_accumulate_apart():
    @pl.vector_function
    def total(src, dst):
        preg = vf.create_mask()
        x = vf.load_align(src, 0)
        a = b = vf.adds(x, 1.0, preg)
        c, d = [vf.adds(x, start, preg) for start in (2.0, 3.0)]
        a = vf.axpy(x, 10.0, preg)
        c = vf.axpy(x, 100.0, preg)
        vf.store_align(dst, vf.add(vf.add(a, b, preg), vf.add(c, d, preg), preg), preg)

    x = np.arange(64, dtype=np.float32)

    assert_same(run_vf(total, x), 114 * x + 7)


def test_long_lists_can_be_searched_and_reduced():
    evens = tuple(range(0, 800, 2))

    def body(out, n):
        put(out, n in evens, n + 1 in evens, max(n, *evens), sum([n] * 2000), n in {1, 700}, n in {2})

    assert results(body, 700, count=6) == [1, 0, 798, 1_400_000, 1, 0]


def test_a_helper_can_collect_keywords_and_pass_them_on():
    def scaled(value, by):
        return value * by

    def twice(**given):
        return scaled(by=2, **given) + scaled(by=3, **given) + given["value"]

    def body(out, n):
        out[0] = n
        out[0] = twice(value=out[0])

    assert results(body, 7, count=1) == [42]
