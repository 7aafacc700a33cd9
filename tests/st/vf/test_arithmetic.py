import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.st.vf.lane_values import (
    BF16,
    FLOATS,
    INT8S,
    INT16S,
    INT32S,
    INT64S,
    INTS,
    NUMBERS,
    WIDE_INTS,
    bits_of,
    call,
    check_lanes,
    edges,
    every_value,
    lanes_of,
    maximum,
    minimum,
    narrow,
    operands,
    split_results,
    wide,
)
from tests.support import DTYPES, assert_same, run_vf, warnings_of

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # numpy, on overflow and NaN


def leaky(a, slope):
    return np.where(np.signbit(a), a * slope, a)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_arithmetic_on_two_registers_matches_numpy(dtype):
    a, b = operands(dtype, 2)
    cases = [(vf.add, a + b), (vf.sub, a - b), (vf.max, maximum(a, b)), (vf.min, minimum(a, b))]
    if dtype not in INT8S:
        cases += [(vf.mul, a * b)]
    if dtype in (*FLOATS, np.int64):
        cases += [(vf.abs_sub, np.abs(a - b))]
    if dtype in FLOATS:
        cases += [(vf.prelu, leaky(a, b))]

    check_lanes([(call(operation), expected) for operation, expected in cases], a, b)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_arithmetic_with_a_constant_matches_numpy(dtype):
    a, cases = every_value(dtype), []
    for s in edges(dtype)[[0, 3, 9, -2, -1]]:
        results = [(vf.adds, a + s), (vf.subs, a - s), (vf.maxs, maximum(a, s)), (vf.mins, minimum(a, s))]
        if dtype in (*WIDE_INTS, *FLOATS):
            results += [(vf.muls, a * s)]
        if dtype in FLOATS:
            results += [(vf.leaky_relu, leaky(a, s))]
        cases += [(call(operation, int(s) if dtype in INTS else float(s)), value) for operation, value in results]

    check_lanes(cases, a)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_a_run_time_scalar_is_converted_to_the_dtype_of_the_register(dtype):
    lanes, factor = lanes_of(dtype), -(2**40) - 3 if dtype in INTS else -3

    @pl.vector_function
    def offsets(src, dst, scalar):
        preg = vf.create_mask(dtype=DTYPES[a.dtype])
        for i in pl.range(2):
            reg = vf.load_align(src, i * lanes)
            vf.store_align(dst, vf.adds(reg, scalar, preg), preg, i * lanes)
            vf.store_align(dst, vf.subs(reg, scalar, preg), preg, (2 + i) * lanes)

    def with_scalar(src, dst):
        offsets(src, dst, pl.get_block_num() * factor)  # pypto: ignore[bad-operand]

    a = operands(dtype, 1, rows=1)[0].ravel()
    out = run_vf(with_scalar, a, out=np.tile(a, 2))

    scalar = np.array(factor).astype(dtype)
    assert_same(out, np.hstack([a + scalar, a - scalar]))


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.int64, *FLOATS])
def test_abs_neg_and_relu_match_numpy(dtype):
    a = every_value(dtype)
    cases = [(call(vf.abs), np.abs(a)), (call(vf.neg), -a)]
    if dtype not in (np.int8, np.int16):
        cases += [(call(vf.relu), maximum(a, dtype(0)))]

    check_lanes(cases, a)


@pytest.mark.parametrize("dtype", WIDE_INTS)
def test_integer_division_rounds_toward_zero(dtype):
    a, b = operands(dtype, 2, rows=200)
    b[b == 0] = 3
    # Exact multiples and their neighbours are where an estimated quotient goes wrong.
    for row, offset in enumerate((-1, 0, 1), start=1):
        a[-row * 40 :][:40] = narrow(wide(a) // wide(b) * wide(b) + offset, dtype)[-row * 40 :][:40]
    if dtype in (np.int16, np.int32):
        b[(a == np.iinfo(dtype).min) & (b == -1)] = 3

    magnitude = abs(wide(a)) // abs(wide(b))
    check_lanes([(call(vf.div), np.where((a < 0) == (b < 0), magnitude, -magnitude))], a, b)


@pytest.mark.parametrize("dtype", INT64S)
def test_64_bit_division_by_zero_gives_all_ones_where_it_is_allowed(dtype):
    (a,) = operands(dtype, 1, rows=1)

    warnings_of(check_lanes, [(call(vf.div), -1)], a, np.zeros_like(a))


@pytest.mark.parametrize("dtype", NUMBERS)
def test_merging_keeps_the_old_value_of_inactive_lanes(dtype):
    lanes = lanes_of(dtype)

    @pl.vector_function
    def merge(src0, src1, dst):
        every = vf.create_mask(dtype=DTYPES[a.dtype])
        some = vf.update_mask(21, dtype=DTYPES[a.dtype])
        x = vf.load_align(src0, 0)
        y = vf.load_align(src1, 0)
        total = vf.load_align(dst, 0)
        greater = total
        total = vf.add(x, y, some, mode=pl.MergeMode.MERGING)
        greater = vf.max(x, y, some, mode=pl.MergeMode.MERGING)
        y = vf.min(x, y, some, mode=pl.MergeMode.MERGING)
        [vf.store_align(dst, reg, every, n * lanes) for n, reg in enumerate([total, greater, y])]

    a, b = operands(dtype, 2)
    total, greater, lesser = split_results(run_vf(merge, a, b, out=np.full_like(np.tile(a, 3), 5)), lanes)

    active = np.arange(lanes) < 21
    assert_same(total, np.where(active, a + b, dtype(5)))
    assert_same(greater, np.where(active, maximum(a, b), dtype(5)))
    assert_same(lesser, np.where(active, minimum(a, b), b))


@pytest.mark.parametrize("dtype", INT32S)
def test_mull_addc_and_subc_give_both_parts_of_the_exact_result(dtype):
    @pl.vector_function
    def compute(src0, src1, dst):
        every, some = vf.create_mask(), vf.update_mask(50)
        thirds = vf.create_mask(pattern=pl.MaskPattern.M3)
        x = vf.load_align(src0, 0)
        y = vf.load_align(src1, 0)
        ones = vf.adds(vf.xor(x, x, every), 1, every)
        carry, total = vf.addc(x, y, thirds, some)
        no_borrow, difference = vf.subc(x, y, thirds, some)
        y, x = vf.mull(x, y, some)
        results = [y, x, total, vf.or_(ones, ones, carry), difference, vf.or_(ones, ones, no_borrow)]
        [vf.store_align(dst, reg, every, n * 64) for n, reg in enumerate(results)]

    a, b = operands(dtype, 2)
    out = split_results(run_vf(compute, a, b, out=np.tile(a, 6)), 64)

    x, y, carry = wide(bits_of(a)), wide(bits_of(b)), np.arange(64) % 3 == 0
    exact = [wide(a) * wide(b), x + y + carry, x + (2**32 - 1 - y) + carry]
    expected = [narrow(word, dtype) for value in exact for word in (value, value >> 32)]
    assert_same(out, np.where(np.arange(64) < 50, expected, 0))


def saturate_integers():
    pl.set_saturation_flag(pl.SaturationFlagMode.INT, True)


def saturate_floats():
    pl.set_saturation_flag(pl.SaturationFlagMode.FLOAT, True)


def clear_bit_48():
    pl.reset_ctrl_spr(48, 48)


@pytest.mark.parametrize("dtype", [*INT8S, *INT16S, *INT32S])
def test_integer_saturation_clamps_sums_differences_and_products(dtype):
    a, b = operands(dtype, 2)
    x, y, info = wide(a), wide(b), np.iinfo(dtype)
    far = info.min or info.max
    by_register = [(call(vf.add), x + y), (call(vf.sub), x - y)]
    by_scalar = [(call(vf.adds, 9), x + 9), (call(vf.subs, 9), x - 9), (call(vf.subs, far), x - far)]
    if dtype not in INT8S:
        by_register += [(call(vf.mul), x * y)]
        by_scalar += [(call(vf.muls, 9), x * 9)]

    for cases, inputs in ((by_register, (a, b)), (by_scalar, (a,))):
        clamped = [(case, np.clip(exact, info.min, info.max)) for case, exact in cases]
        check_lanes(clamped, *inputs, setup=saturate_integers)


def test_64_bit_integers_wrap_even_while_others_saturate():
    a, b = operands(np.int64, 2)

    check_lanes([(call(vf.add), a + b), (call(vf.sub), a - b), (call(vf.mul), a * b)], a, b, setup=saturate_integers)


@pytest.mark.parametrize("setup", [saturate_floats, clear_bit_48])
@pytest.mark.parametrize("dtype", [*FLOATS, BF16])
def test_float_saturation_clamps_fp16_and_nothing_else(dtype, setup):
    a, b = operands(dtype, 2)
    finish = np.nan_to_num if dtype is np.float16 else np.asarray

    cases = [(vf.add, a + b), (vf.sub, a - b), (vf.mul, a * b), (vf.max, maximum(a, b))]
    check_lanes([(call(operation), finish(exact)) for operation, exact in cases], a, b, setup=setup)


def test_turning_saturation_off_again_restores_wrapping():
    def on_and_off():
        pl.set_ctrl_spr(53, 53, 1)
        pl.set_saturation_flag(pl.SaturationFlagMode.INT, False)

    a, b = operands(np.int16, 2)

    check_lanes([(call(vf.add), a + b)], a, b, setup=on_and_off)
