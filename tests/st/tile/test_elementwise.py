"""Element-wise tile operations, on valid shapes that end in the middle of a register."""

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.support import DTYPES, assert_same, launch
from tests.tiles import BF16, FLOATS, INTS, NUMBERS, Call, Operand, blank, check_calls, run_tiles, sample, within

SHAPE, VALID = (4, 96), (3, 71)
WINDOW = np.s_[:3, :71]


def out(dtype):
    return blank(SHAPE, dtype, VALID)


def with_tile_and_scalar(operation, reference, a, b, *more):
    scalar = b[0, 0]
    number = int(scalar) if a.dtype in INTS else float(scalar)
    return [
        Call(reference(a, b)[WINDOW], operation, out(a.dtype), a, b, *more),
        Call(reference(a, np.full_like(a, scalar))[WINDOW], operation, out(a.dtype), a, number, *more),
    ]


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_arithmetic_matches_numpy_and_writes_only_the_valid_shape(dtype):
    a, b = sample(SHAPE, dtype, 1), sample(SHAPE, dtype, 2)
    pairs = [(pl.add, np.add), (pl.sub, np.subtract), (pl.maximum, np.maximum), (pl.minimum, np.minimum)]
    pairs += [(pl.mul, np.multiply)] * (dtype.itemsize > 1) + [(pl.div, np.divide)] * (dtype in FLOATS)
    calls = [call for pair in pairs for call in with_tile_and_scalar(*pair, a, b)]
    calls.append(Call(np.full(VALID, 7, dtype), pl.expands, out(dtype), 7))
    if dtype.itemsize > 1:
        calls.append(Call(-a[WINDOW], pl.neg, out(dtype), a))
    if dtype.name in ("int8", "int16", "int32", "float16", "float32"):
        calls.append(Call(np.abs(a[WINDOW]), pl.abs, out(dtype), a))
    if dtype.name in ("int32", "float16", "float32"):
        calls.append(Call(np.maximum(a[WINDOW], 0), pl.relu, out(dtype), a))
    check_calls(*calls)


@pytest.mark.parametrize("dtype", INTS, ids=str)
def test_integer_operations_match_numpy(dtype):
    a, b = sample(SHAPE, dtype, 1), sample(SHAPE, dtype, 2)
    counts, divisors = sample(SHAPE, dtype, 3, 0, 8 * dtype.itemsize - 1), sample(SHAPE, dtype, 4, -99, 99) | 2
    calls = with_tile_and_scalar(pl.shl, np.left_shift, a, counts) + with_tile_and_scalar(
        pl.shr, np.right_shift, a, counts
    )
    if dtype.itemsize > 1:
        calls += with_tile_and_scalar(pl.div, lambda x, y: (x - np.fmod(x, y)) // y, a, divisors)
        calls += with_tile_and_scalar(pl.rem, np.mod, a, divisors)
    if dtype.itemsize < 8:
        calls += with_tile_and_scalar(pl.and_, np.bitwise_and, a, b) + with_tile_and_scalar(pl.or_, np.bitwise_or, a, b)
        calls += [*with_tile_and_scalar(pl.xor, np.bitwise_xor, a, b, b), Call(~a[WINDOW], pl.not_, out(dtype), a)]
    if dtype.itemsize in (2, 4):
        calls.append(Call(np.arange(5, 76)[None], pl.fill_index, blank((1, 96), dtype, (1, 71)), 5))
    check_calls(*calls)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_functions_are_within_one_step(dtype):
    a = sample(SHAPE, dtype, 1, 0.01, 9)
    exact = a[WINDOW].astype(np.float64)
    references = {pl.exp: np.exp(exact), pl.log: np.log(exact), pl.sqrt: np.sqrt(exact), pl.recip: 1 / exact}
    references[pl.rsqrt] = 1 / np.sqrt(a[WINDOW])
    calls = [Call(expected, operation, out(dtype), a) for operation, expected in references.items()]
    check_calls(*calls, compare=np.testing.assert_array_max_ulp)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_a_float_remainder_has_the_sign_of_the_divisor(dtype):
    a, b = (
        (sample(SHAPE, np.int16, 1, -400, 400) / 4).astype(dtype),
        (sample(SHAPE, np.int16, 2, -9, 9) + 0.5).astype(dtype),
    )
    check_calls(*with_tile_and_scalar(pl.rem, np.mod, a, b), compare=np.testing.assert_array_equal)


def test_axpy_rounds_once():
    calls = []
    for total, part in [(np.float16, np.float16), (np.float32, np.float32), (np.float32, np.float16)]:
        y, x = sample(SHAPE, total, 1), sample(SHAPE, part, 2)
        exact = y.astype(np.float64) + np.float64(part(1.1)) * x.astype(np.float64)
        calls.append(Call(exact[WINDOW], pl.axpy, Operand(y, VALID), x, 1.1))
    check_calls(*calls)


@pytest.mark.parametrize("dtype", [np.dtype(np.int16), np.dtype(np.float32), BF16], ids=str)
def test_partial_operations_keep_the_operand_that_is_valid(dtype):
    a, b, calls = sample(SHAPE, dtype, 1), sample(SHAPE, dtype, 2), []
    for operation, reference in [
        (pl.partadd, np.add),
        (pl.partmul, np.multiply),
        (pl.partmax, np.maximum),
        (pl.partmin, np.minimum),
    ]:
        expected = a[WINDOW].copy()
        expected[:2, :33] = reference(a, b)[:2, :33]
        calls.append(Call(expected, operation, out(dtype), Operand(a, VALID), Operand(b, (2, 33))))
        calls.append(Call(expected, operation, out(dtype), Operand(b, (2, 33)), Operand(a, VALID)))
    check_calls(*calls, Call(a[WINDOW], pl.partadd, out(dtype), Operand(a, VALID), Operand(b, (0, 71))))


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_comparisons_give_one_bit_for_each_element_and_select_reads_them(dtype):
    a, b = sample(SHAPE, np.int8, 1, 0, 3).astype(dtype), sample(SHAPE, np.int8, 2, 0, 3).astype(dtype)
    if dtype not in INTS:
        a[0, :2] = np.nan
    references = {
        pl.eq: np.equal,
        pl.ne: np.not_equal,
        pl.lt: np.less,
        pl.le: np.less_equal,
        pl.gt: np.greater,
        pl.ge: np.greater_equal,
    }
    calls = []
    for operation, reference in references.items():
        for rhs in (b, 2):
            with np.errstate(invalid="ignore"):
                expected = np.packbits(reference(a, rhs)[WINDOW], axis=1, bitorder="little")
            calls.append(Call(expected, operation, Operand(np.zeros((4, 32), np.uint8)), Operand(a, VALID), rhs))
    mask = sample((4, 32), np.uint8)
    chosen = np.unpackbits(mask, axis=1, bitorder="little")[:, :96]
    calls.append(Call(np.where(chosen, a, b)[WINDOW], pl.select, out(dtype), mask, a, b, b))
    if dtype != BF16:
        calls.append(Call(np.where(chosen, a, 9)[WINDOW], pl.select, out(dtype), mask, a, 9, b))
    check_calls(*calls)


def test_fused_operations_round_each_step():
    a, b, c = (sample(SHAPE, np.float16, seed) for seed in range(3))
    check_calls(
        Call(np.maximum(a + b, 0), pl.add_relu, blank(SHAPE, "f2"), a, b),
        Call(np.maximum(a - b, 0), pl.sub_relu, blank(SHAPE, "f2"), a, b),
        Call(np.maximum(a + b, 0), pl.add_relu_cast, blank(SHAPE, "f4"), a, b, target_type=pl.DT_FP32),
        Call(np.floor(np.maximum(a - b, 0)), pl.sub_relu_cast, blank(SHAPE, "i4"), a, b, mode=pl.RoundMode.CAST_FLOOR),
        Call(a * b, pl.mul_cast, blank(SHAPE, "f4"), a, b),
        Call(a * b + c, pl.mul_add_dst, Operand(c), a, b),
        Call(a * c + b, pl.fused_mul_add, Operand(c), a, b),
        Call(np.maximum(a * c + b, 0), pl.fused_mul_add_relu, Operand(c), a, b),
        Call(a + b + c, pl.addc, blank(SHAPE, "f2"), a, b, c),
        # hw-native-sys/pto-isa, docs/isa/TSUBC.md and TSUBSC.md: the third operand is added.
        Call(a - b + c, pl.subc, blank(SHAPE, "f2"), a, b, c),
        Call(a - np.float16(2) + c, pl.subsc, blank(SHAPE, "f2"), a, 2, c),
        compare=np.testing.assert_array_equal,
    )


def test_a_fused_operation_overwrites_its_first_source():
    def body(result, a, b):
        pl.mul_add_dst(result, a, b)

    a, b = sample(SHAPE, np.float16, 1), sample(SHAPE, np.float16, 2)
    assert_same(run_tiles(body, np.zeros_like(a), a, b)[1], a * b)


def test_results_that_the_manual_prints_from_a_device():
    """From the pages of mul_add_dst, mul_cast, exp and expand_div in hicann/pypto."""
    step = np.arange(16)[None]
    a, b, old = (np.float16(x) for x in (33 + step / 4, -13 - step / 8, 6 + step / 16))
    summed = [[-423, -430.5, -438, -445.25, -452.75, -460.5, -468, -475.75]]
    widened = [[-70, -73, -76.125, -79.25, -82.5, -85.75, -89.125, -92.5]]
    check_calls(
        Call(np.array(summed), pl.mul_add_dst, Operand(old, (1, 8)), a, b),
        Call(np.array(widened), pl.mul_cast, blank((1, 8), "f4"), np.float16(14 + step / 4), np.float16(-5 - step / 8)),
    )
    powers = [[54.598148, 61.867809, 70.105408, 79.439842, 90.017128, 102.002769, 115.584282, 130.974152]]
    quotients = [[36, 30.083332, 25.857143, 22.6875, 20.222221, 18.25, 16.636364, 15.291666]]
    check_calls(
        Call(np.array(powers), pl.exp, blank((1, 8), "f4"), np.float32(4 + step / 8)),
        Call(
            np.array(quotients),
            pl.expand_div,
            blank((1, 8), "f4"),
            np.float32(45 + step / 8),
            np.float32(1.25 + step / 4),
            dim=1,
        ),
        compare=np.testing.assert_array_max_ulp,
    )


def test_a_scalar_may_be_known_only_at_run_time():
    def body(floats, brains, integers, source):
        count = source[0, 1]
        pl.expands(floats, count)
        pl.mul(floats, floats, count / 4)
        pl.expands(brains, count)
        pl.shl(integers, source, count)

    source = np.arange(2, 10, dtype=np.int32)[None]
    results = run_tiles(body, blank((1, 16), "f2"), blank((1, 16), BF16), blank((1, 8), "i4"), source)
    for result, expected in zip(results, (2.25, 3, source << 3), strict=False):
        assert_same(result, expected)


def test_a_fill_follows_the_layout_of_a_column_major_tile():
    def body(tile):
        pl.expands(tile, 1)

    memory = blank((8, 16), "f4", (5, 3), shape=[16, 8], layout=pl.DN)
    assert_same(run_tiles(body, memory)[0], within(memory, np.ones((3, 5))))


def test_a_slice_keeps_the_pitch_of_its_tile():
    def body(result, a):
        pl.add(result[1:3, 8:20], a[2:4, 16:28], 1)

    a, result = sample(SHAPE, np.float32), blank(SHAPE, "f4")
    expected = result.array.copy()
    expected[1:3, 8:20] = a[2:4, 16:28] + 1
    assert_same(run_tiles(body, result, a)[0], expected)


@pytest.mark.parametrize("dtype", [np.dtype(np.int8), np.dtype(np.int64), BF16], ids=str)
def test_init_output_fills_a_range_of_flat_elements(dtype):
    @pl.jit
    def kernel(tensor: pl.Tensor[[pl.DYNAMIC, 100], DTYPES[dtype]], offset: pl.DT_INT64, size: pl.DT_INT64):
        with pl.section_vector():
            pl.init_output(tensor, offset=offset, size=size, value=7.5)
            pl.init_output(tensor, size=2)

    tensor, expected = np.ones((100, 100), dtype), np.ones(10000, dtype)
    expected[33:9034], expected[:2] = 7.5, 0
    launch(kernel, tensor, 33, 9001)
    assert_same(tensor.ravel(), expected)
