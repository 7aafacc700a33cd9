"""The matmul family, on ragged shapes."""

import ml_dtypes
import numpy as np
import pytest

import pypto_pro.language as pl
from tests.cube import (
    ACC,
    BIAS,
    LEFT,
    MAT,
    RIGHT,
    SCALE_LEFT,
    SCALE_RIGHT,
    exact_product,
    loaded,
    moved,
    operands,
    product,
    run,
    tile,
    whole_numbers,
)
from tests.support import Bytes, assert_same

E4M3, E5M2, BF16 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, ml_dtypes.bfloat16


def multiply(a, b, c):
    with pl.section_cube():
        pl.store(c, product(a, b), [0, 0])


@pytest.mark.parametrize(
    ("left", "right"), [(np.float16,) * 2, (BF16,) * 2, (np.float32,) * 2, (E4M3, E5M2), (np.int8,) * 2]
)
def test_operands_may_lie_either_way_round_in_memory_and_in_mat(left, right):
    a, b = whole_numbers((37, 43), left), whole_numbers((43, 21), right)
    c = np.zeros((3, 37, 21), np.int32 if left is np.int8 else np.float32)

    def transposed(a, b, c, index, layout):
        acc = tile([64, 64], c.dtype, ACC, [37, 21], compact=1)
        left = moved(loaded(a, [64, 64], MAT, layout, [1, 0]), LEFT)
        pl.matmul(acc, left, moved(loaded(b, [64, 64], MAT, layout, [1, 0]), RIGHT))
        pl.store(c, acc, [index, 0, 0])

    def body(a, b, a_t, b_t, c):
        with pl.section_cube():
            pl.store(c, product(a, b), [0, 0, 0])
            transposed(a_t, b_t, c, 1, pl.ZN)
            transposed(a_t, b_t, c, 2, pl.NZ)

    run(body, a, b, a.T.copy(), b.T.copy(), c)

    assert_same(c + 0, exact_product(a, b) + 0)


def test_fp32_sums_are_as_accurate_as_fp32_allows():
    random = np.random.default_rng(0)
    a, b = random.standard_normal((2, 64, 64), np.float32)
    c = np.zeros_like(a)

    run(multiply, a, b, c)

    assert (abs(c - exact_product(a, b)) <= 64 * 2.0**-24 * exact_product(abs(a), abs(b))).all()


def test_int8_sums_stay_exact_beyond_24_bits():
    a, b = np.full((16, 2016), 127, np.int8), np.full((2016, 32), -127, np.int8)
    b[5] = 2
    c = np.zeros((16, 32), np.int32)

    def body(a, b, c):
        with pl.section_cube():
            acc = tile([16, 32], pl.DT_INT32, ACC)
            left, right = moved(loaded(a, [16, 2016]), LEFT), moved(loaded(b, [2016, 32]), RIGHT)
            pl.matmul(acc, left, right)
            pl.matmul_acc(acc, acc, left, right)
            pl.store(c, acc, [0, 0])

    run(body, a, b, c)

    assert_same(c, 2 * exact_product(a, b))


def test_ctrl_bit_45_reads_e4m3_as_hif8():
    # The largest HiF8 value is 0x6E, 32768, and 0x08 is 1. As E4M3 they are 112 and 1/64.
    a, b = np.full((1, 1), 0x6E, np.uint8), np.full((1, 1), 0x08, np.uint8)
    c = np.zeros((3, 1), np.float32)

    def body(a, b, hif8_a, hif8_b, c):
        with pl.section_cube():
            pl.store(c, product(a, b), [0, 0])
            pl.store(c, product(hif8_a, hif8_b), [1, 0])
            pl.set_ctrl_spr(45, 45, 1)
            pl.store(c, product(a, b), [2, 0])

    run(body, a.view(E4M3), b.view(E4M3), Bytes(a, pl.DT_HF8), Bytes(b, pl.DT_HF8), c)

    assert_same(c.ravel(), [112 / 64, 32768, 32768])


def in_hf32(values, ties_away):
    fraction, exponent = np.frexp(values.astype(np.float64))
    scaled = fraction * 2**11
    whole = np.trunc(scaled + np.copysign(0.5, scaled)) if ties_away else np.rint(scaled)
    return np.ldexp(whole, exponent - 11)


@pytest.mark.parametrize("mode", [0, 1])
def test_hf32_rounds_both_operands_until_it_is_disabled(mode):
    # 13 bits each: a quarter of them are ties. With k = 1 a result is one product.
    a = ((4096 + np.arange(32)) * np.tile([2.0**-40, -1.0, 2.0**30], 11)[:32]).astype(np.float32).reshape(32, 1)
    b = np.arange(8176, 8192, dtype=np.float32).reshape(1, 16)
    c = np.zeros((5, 32, 16), np.float32)

    def body(a, b, modes, c):
        with pl.section_cube():
            pl.system.enable_hf32()
            pl.store(c, product(a, b), [0, 0, 0])
            pl.system.set_hf32_round_mode(pl.HF32RoundMode.NEAREST_AWAY)
            pl.system.disable_hf32()
            pl.store(c, product(a, b), [1, 0, 0])
            pl.system.enable_hf32()
            pl.store(c, product(a, b), [2, 0, 0])
            pl.system.set_hf32_round_mode(modes[0])
            pl.store(c, product(a, b), [3, 0, 0])
            pl.system.set_hf32_round_mode(pl.HF32RoundMode.NEAREST_EVEN)
            pl.store(c, product(a, b), [4, 0, 0])
            pl.system.disable_hf32()

    run(body, a, b, np.array([mode], np.int32), c)

    away, even = (in_hf32(a, ties_away) * in_hf32(b, ties_away) for ties_away in (True, False))
    assert_same(c, np.array([even, a * b, away, even if mode else away, even], np.float32))


def bias_of(row):
    bias = tile([1, 64], pl.DT_FP32, BIAS)
    pl.move(bias, loaded(row, [1, 64], MAT, pl.ND))
    return bias


@pytest.mark.parametrize("dtype", [np.float16, BF16, np.float32])
def test_a_bias_replaces_the_old_sum_and_phases_hand_it_over(dtype):
    a, b, bias = whole_numbers((19, 33), np.float16), whole_numbers((33, 50), np.float16), whole_numbers((1, 50), dtype)
    c = np.zeros((2, 19, 50), np.float32)

    def body(a, b, bias, c):
        with pl.section_cube():
            pl.system.set_mm_layout_transform(enabled=True)
            acc, left, right = operands(a, b)
            row = bias_of(bias)
            for turn in pl.range(2):
                pl.matmul(acc, left, right, row, phase=pl.AccPhase.Partial)
                pl.matmul_acc(acc, acc, left, right, phase=pl.AccPhase.Final)
                pl.store(c, acc, [turn, 0, 0], phase=pl.STPhase.Final)

    run(body, a, b, bias, c)

    assert_same(c, 2 * exact_product(a, b) + bias.astype(np.float64))


def test_gemv_takes_a_plain_row():
    a, b, bias = whole_numbers((1, 100), np.float16), whole_numbers((100, 40), np.float16), np.ones((1, 40), np.float32)
    c = np.zeros((2, 40), np.float32)

    def body(a, b, bias, c):
        with pl.section_cube():
            acc = tile([16, 64], pl.DT_FP32, ACC, [1, 40])
            left, right = moved(loaded(a, [1, 256], MAT, pl.ND), LEFT), moved(loaded(b, [256, 64]), RIGHT)
            pl.gemv(acc, left, right)
            pl.store(c, acc, [0, 0])
            pl.gemv_bias(acc, left, right, bias_of(bias))
            pl.gemv_acc(acc, acc, left, right)
            pl.store(c, acc, [1, 0])

    run(body, a, b, bias, c)

    assert_same(c, np.concatenate([exact_product(a, b), 2 * exact_product(a, b) + 1]))


def loaded_scales(tensor, shape, valid, layout, order):
    made = tile(shape, pl.DT_FP8E8M0, MAT, valid, layout)
    pl.load(made, tensor, [0, 0, 0], order=order)
    return made


@pytest.mark.parametrize("compact_scales", [None, 1])
@pytest.mark.parametrize(("is_fp4", "order"), [(False, [0, 1]), (True, [1, 0])])
def test_mx_scales_apply_to_each_32_values_along_k(is_fp4, order, compact_scales):
    m, k, n = 40, 128, 24
    a, b = (whole_numbers(shape, ml_dtypes.float4_e2m1fn if is_fp4 else E4M3) for shape in ((m, k), (k, n)))
    # Either scale alone would take a value out of FP32's range.
    a_power, b_power = whole_numbers((m, 4), np.int64, 1) + 126, whole_numbers((4, n), np.int64, 1) - 125
    a_scale = (a_power + 127).astype(np.uint8).reshape(m, 2, 2)
    b_scale = (b_power + 127).astype(np.uint8).reshape(2, 2, n).transpose(0, 2, 1)
    bias, c = whole_numbers((1, n), np.float32), np.zeros((m, n), np.float32)

    def stored(x):
        codes = x.view(np.uint8)
        return Bytes(codes[:, ::2] | codes[:, 1::2] << 4, pl.DT_FP4E2M1) if is_fp4 else x

    def values(tensor, shape, valid):
        made = tile(shape, tensor.dtype, MAT, valid)
        pl.set_stride(tensor, [valid[1], 1])
        pl.load(made, tensor, [0, 0])
        return made

    def body(a, b, a_scale, b_scale, bias, c):
        with pl.section_cube():
            acc = tile([64, 64], pl.DT_FP32, ACC, compact=1)
            mats = values(a, [64, k], [m, k]), values(b, [k, 64], [k, n])
            scales = (
                loaded_scales(a_scale, [64, 4], [m, 4], pl.ZZ, order),
                loaded_scales(b_scale, [4, 64], [4, n], pl.NN, order),
            )
            left, right = tile([64, k], a.dtype, LEFT, compact=1), tile([k, 64], a.dtype, RIGHT, compact=1)
            left_scale = tile([64, 4], pl.DT_FP8E8M0, SCALE_LEFT, compact=compact_scales)
            right_scale = tile([4, 64], pl.DT_FP8E8M0, SCALE_RIGHT, compact=compact_scales)
            pl.gemm_mx(
                acc,
                *mats,
                *scales,
                l0a=left,
                l0b=right,
                scale_a=left_scale,
                scale_b=right_scale,
                m=m,
                n=n,
                bias=bias_of(bias),
            )
            pl.matmul_mx_acc(acc, acc, left, right, left_scale, right_scale)
            pl.store(c, acc, [0, 0])

    scales = [Bytes(scale.transpose(*order, 2).copy(), pl.DT_FP8E8M0) for scale in (a_scale, b_scale)]
    run(body, stored(a), stored(b), *scales, bias, c)

    scaled_a = a.astype(np.float64) * 2.0 ** a_power.repeat(32, axis=1)
    scaled_b = b.astype(np.float64) * 2.0 ** b_power.repeat(32, axis=0)
    assert_same(c, 2 * scaled_a @ scaled_b + bias)


def test_gemm_splits_k_or_n_and_transposes():
    a, b = whole_numbers((64, 72), np.float16), whole_numbers((72, 56), np.float16)
    c = np.zeros((3, 64, 56), np.float32)

    def slots(shape, memory):
        return pl.make_tile_group(type=pl.TileType(shape, pl.DT_FP16, memory, compact=1), depth=2)

    def body(a, b, a_t, b_t, c):
        with pl.section_cube():
            acc = tile([64, 64], pl.DT_FP32, ACC, compact=1)
            l1a, l1b = loaded(a, [64, 80]), loaded(b, [80, 64])
            pl.gemm(acc, l1a, l1b, l0a=slots([64, 32], LEFT), l0b=slots([32, 64], RIGHT), k=72, n=56, splitk=32)
            pl.store(c, acc, [0, 0, 0])
            left = slots([64, 80], LEFT)
            pl.gemm(acc, l1a, l1b, l0a=left, l0b=slots([80, 32], RIGHT), k=72, n=56, splitn=32, init=False)
            pl.store(c, acc, [1, 0, 0])
            l1a_t, l1b_t, m = loaded(a_t, [80, 64]), loaded(b_t, [64, 80]), 20 + pl.get_block_idx()
            pl.gemm(
                acc, l1a_t, l1b_t, l0a=left, l0b=slots([80, 64], RIGHT), m=m, k=72, n=56, trans_a=True, trans_b=True
            )
            pl.store(c, acc, [2, 0, 0])

    run(body, a, b, a.T.copy(), b.T.copy(), c)

    expected = exact_product(a, b)
    assert_same(c + 0, np.stack([expected, 2 * expected, expected * (np.arange(64) < 20)[:, None]]) + 0)


def test_gemm_starts_from_its_bias_only_in_the_trip_where_init_holds():
    a, b = whole_numbers((32, 64), np.float16), whole_numbers((64, 64), np.float16)
    bias, c = whole_numbers((1, 64), np.float32), np.zeros((32, 64), np.float32)

    def body(a, b, bias, c):
        with pl.section_cube():
            acc, row = tile([32, 64], pl.DT_FP32, ACC), bias_of(bias)
            l1a, l1b = loaded(a, [32, 64]), loaded(b, [64, 64])
            left, right = tile([32, 32], pl.DT_FP16, LEFT), tile([32, 64], pl.DT_FP16, RIGHT)
            for trip in pl.range(5):
                pl.gemm(acc, l1a, l1b, l0a=left, l0b=right, splitk=32, init=trip % 3 == 0, bias=row)
            pl.store(c, acc, [0, 0])

    run(body, a, b, bias, c)

    assert_same(c + 0, 2 * exact_product(a, b) + bias + 0)


def test_gemm_splits_transposed_operands_and_adds_its_bias_once():
    a, b = whole_numbers((40, 72), np.float16), whole_numbers((72, 40), np.float16)
    bias, c = whole_numbers((1, 40), np.float32), np.zeros((2, 40, 40), np.float32)

    def l0(shape, memory):
        return tile(shape, pl.DT_FP16, memory, compact=1)

    def body(a_t, b_t, bias, c):
        with pl.section_cube():
            acc, row = tile([48, 64], pl.DT_FP32, ACC, compact=1), bias_of(bias)
            l1a, l1b = loaded(a_t, [80, 48]), loaded(b_t, [64, 80])
            a, b = l0([48, 32], LEFT), l0([32, 64], RIGHT)
            pl.gemm(acc, l1a, l1b, l0a=a, l0b=b, m=40, k=72, n=40, splitk=32, trans_a=True, trans_b=True, bias=row)
            pl.store(c, acc, [0, 0, 0])
            left, right = l0([48, 80], LEFT), l0([80, 32], RIGHT)
            pl.gemm(acc, l1a, l1b, l0a=left, l0b=right, k=72, n=40, splitn=32, trans_a=True, trans_b=True)
            pl.set_validshape(acc, [40, 40])
            pl.store(c, acc, [1, 0, 0])

    run(body, a.T.copy(), b.T.copy(), bias, c)

    expected = exact_product(a, b)
    assert_same(c + 0, np.stack([expected + bias, expected]) + 0)
