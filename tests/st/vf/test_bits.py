import operator

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.st.vf.lane_values import (
    BF16,
    INTS,
    NUMBERS,
    bits_of,
    call,
    check_lanes,
    edges,
    every_value,
    lanes_of,
    narrow,
    operands,
    run_lanes,
    split_results,
    wide,
)
from tests.support import DTYPES, Bytes, assert_same, run_vf

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # numpy, on overflow and NaN


LOGIC = {vf.and_: operator.and_, vf.or_: operator.or_, vf.xor: operator.xor}
SHIFTS = {vf.shift_left: operator.lshift, vf.shift_right: operator.rshift}


def shifted(operation, a, counts):
    """With Python's integers, which have no width. Any count from 200 up has the same effect."""
    return narrow(SHIFTS[operation](wide(a), np.minimum(np.asarray(counts, object), 200)), a.dtype)


@pytest.mark.parametrize("dtype", NUMBERS)
def test_logic_works_on_the_bits_of_a_register(dtype):
    a, b = operands(dtype, 2)
    every = every_value(dtype)

    results = run_lanes([call(operation) for operation in LOGIC], a, b)

    assert_same(bits_of(results), [reference(bits_of(a), bits_of(b)) for reference in LOGIC.values()])
    if dtype is not BF16:
        assert_same(bits_of(run_lanes([call(vf.not_)], every)), ~bits_of(every))


@pytest.mark.parametrize("dtype", [pl.DT_BOOL, pl.DT_FP8E4M3FN, pl.DT_FP8E5M2, pl.DT_FP8E8M0, pl.DT_HF8])
def test_logic_works_on_bytes_that_are_not_integers(dtype):
    @pl.vector_function
    def logic(src0, src1, dst):
        every, some = vf.create_mask(dtype=dtype), vf.update_mask(201, dtype=dtype)
        x = vf.load_align(src0, 0)
        y = vf.load_align(src1, 0)
        [vf.store_align(dst, operation(x, y, some), every, n * 256) for n, operation in enumerate(LOGIC)]

    a, b = (x & (1 if dtype is pl.DT_BOOL else 255) for x in operands(np.uint8, 2))
    out = run_vf(logic, Bytes(a, dtype), Bytes(b, dtype), out=Bytes(np.tile(a, 3), dtype))

    assert_same(split_results(out, 256), [np.where(np.arange(256) < 201, f(a, b), 0) for f in LOGIC.values()])


def test_bit_cast_splits_words_into_bytes_without_a_warning():
    @pl.vector_function
    def split(src, dst):
        vf.store_align(dst, vf.bit_cast(vf.load_align(src, 0), dtype=pl.DT_UINT8), vf.create_mask(dtype=pl.DT_UINT8))

    words = np.full(64, 0x04030201, np.uint32)

    assert run_vf(split, words, out=np.zeros(256, np.uint8)).tolist() == [1, 2, 3, 4] * 64


def test_select_and_not_work_on_the_bytes_of_bool():
    @pl.vector_function
    def logic(src0, src1, dst):
        every, some = vf.create_mask(dtype=pl.DT_BOOL), vf.update_mask(201, dtype=pl.DT_BOOL)
        x, y = vf.load_align(src0), vf.load_align(src1)
        vf.store_align(dst, vf.select(x, y, some), every)
        vf.store_align(dst, vf.not_(x, some), every, 256)

    a, b = np.random.default_rng(0).integers(0, 2, (2, 256), np.uint8)
    out = run_vf(logic, Bytes(a, pl.DT_BOOL), Bytes(b, pl.DT_BOOL), out=Bytes(np.tile(a, 2), pl.DT_BOOL))

    active = np.arange(256) < 201
    assert_same(split_results(out, 256), [np.where(active, a, b), np.where(active, ~a, 0)])


def test_logic_and_select_work_on_all_256_bits_of_masks():
    @pl.vector_function
    def logic(src, dst):
        every = vf.create_mask(dtype=pl.DT_UINT8)
        p, q, r = [vf.ne(vf.load_align(src, n * 256), 0, every) for n in range(3)]
        ones = vf.maxs(vf.load_align(src, 0), 1, every)
        masks = [*[operation(p, q, r) for operation in LOGIC], vf.not_(p, r), vf.select(p, q, r)]
        [vf.store_align(dst, ones, mask, n * 256) for n, mask in enumerate(masks)]

    p, q, r = flags = np.random.default_rng(0).random((3, 256)) < 0.5
    out = run_vf(logic, flags.ravel().astype(np.uint8), out=np.zeros(5 * 256, np.uint8))

    assert_same(out.reshape(5, 256), [p & q & r, (p | q) & r, (p ^ q) & r, ~p & r, np.where(r, p, q)])


@pytest.mark.parametrize("dtype", INTS)
def test_a_constant_shift_drops_what_passes_the_width(dtype):
    a, width = every_value(dtype), np.iinfo(dtype).bits
    counts = [
        0,
        1,
        width // 2 - 1,
        width // 2,
        width // 2 + 1,
        width - 1,
        width,
        width + 1,
        256,
        2**15,
        2**16,
        2**32 + 1,
    ]

    check_lanes([(call(operation, n), shifted(operation, a, n)) for operation in SHIFTS for n in counts], a)


@pytest.mark.parametrize("dtype", INTS)
def test_a_run_time_shift_drops_what_passes_the_width(dtype):
    lanes = lanes_of(dtype)

    @pl.vector_function
    def shift(src, dst):
        every = vf.create_mask(dtype=DTYPES[a.dtype])
        reg = vf.load_align(src, 0)
        for i in pl.range(70):
            calls = enumerate([(operation, count) for operation in SHIFTS for count in (i, 1 << pl.min(i, 62))])
            [vf.store_align(dst, op(reg, count, every), every, (4 * i + n) * lanes) for n, (op, count) in calls]

    a = operands(dtype, 1, rows=1)[0][0]
    out = run_vf(shift, a, out=np.tile(a, 280))

    expected = [shifted(operation, a, n) for i in range(70) for operation in SHIFTS for n in (i, 1 << min(i, 62))]
    assert_same(out.reshape(-1, lanes), expected)


@pytest.mark.parametrize("dtype", INTS)
def test_each_lane_can_have_its_own_count(dtype):
    lanes, signed = lanes_of(dtype), np.dtype(f"i{np.dtype(dtype).itemsize}").type

    @pl.vector_function
    def shift(src, shifts, dst):
        every, some = vf.create_mask(dtype=DTYPES[a.dtype]), vf.update_mask(lanes - 3, dtype=DTYPES[a.dtype])
        x = vf.load_align(src, 0)
        counts = vf.load_align(shifts, 0)
        vf.store_align(dst, vf.shift_right(x, counts, some), every, lanes)
        x = vf.shift_left(x, counts, some)
        vf.store_align(dst, x, every)

    (a,) = operands(dtype, 1, rows=40)
    choices = np.concatenate([np.arange(np.iinfo(dtype).bits + 3), edges(signed)[edges(signed) >= 0]])
    counts = np.random.default_rng(0).choice(choices, a.shape).astype(signed)
    active = np.arange(lanes) < lanes - 3
    out = run_vf(shift, a, np.where(active, counts, signed(-1)), out=np.tile(a, 2))

    assert_same(split_results(out, lanes), [np.where(active, shifted(op, a, counts), dtype(0)) for op in SHIFTS])
