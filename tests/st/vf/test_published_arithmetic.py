"""Results that the vendor prints, or that were reported from a board."""

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.st.vf.lane_values import assert_near, call, lanes_of, run_lanes, split_results
from tests.support import assert_same, run_vf

INF, NAN = np.inf, np.nan
MAX16, MAX32 = 65504, float(np.finfo(np.float32).max)
SHORT, WORD = np.iinfo(np.int16), np.iinfo(np.int32)


def register(values, dtype):
    return np.resize(np.array(values, dtype), lanes_of(dtype))


def from_bits(bits, dtype):
    return register(bits, f"u{np.dtype(dtype).itemsize}").view(dtype)


def saturate():
    pl.set_saturation_flag(pl.SaturationFlagMode.FLOAT, True)
    pl.set_saturation_flag(pl.SaturationFlagMode.INT, True)


# cannmirror/asc-devkit, docs/zh/api/附录/Reg矢量计算接口边界值汇总.md, by table:
# the operation, its dtype, its operands, its results, and its results with saturation.
SPECIALS = [-MAX16, MAX16, 0, -0.0, NAN, INF, -INF]
SHORTS = [[SHORT.min, SHORT.min, SHORT.max], [SHORT.min, SHORT.max, SHORT.max]]
BOUNDARIES = {
    1: (vf.exp, np.float16, [SPECIALS], [0, INF, 1, 1, NAN, INF, 0], [0, MAX16, 1, 1, 0, MAX16, 0]),
    2: (
        vf.ln,
        np.float16,
        [SPECIALS],
        [NAN, 11.094, -INF, -INF, NAN, INF, NAN],
        [0, 11.094, -MAX16, -MAX16, 0, MAX16, 0],
    ),
    8: (vf.sqrt, np.float16, [[-MAX16, *SPECIALS[2:]]], [NAN, 0, -0.0, NAN, INF, NAN], [0, 0, -0.0, 0, MAX16, 0]),
    9: (vf.relu, np.float32, [[-MAX32, MAX32, *SPECIALS[2:]]], *[[0, MAX32, 0, 0, NAN, INF, 0]] * 2),
    10: (
        vf.prelu,
        np.float32,
        [[0, -0.0, -0.0, -0.0, -MAX32], [NAN, MAX32, -MAX32, INF, 0]],
        *[[0, -0.0, 0, NAN, -0.0]] * 2,
    ),
    11: (
        vf.add,
        np.float16,
        [[-MAX16, -MAX16, MAX16, 0, -0.0, INF], [-MAX16, MAX16, MAX16, -0.0, -0.0, -INF]],
        [-INF, 0, INF, 0, -0.0, NAN],
        [-MAX16, 0, MAX16, 0, -0.0, 0],
    ),
    "11-int16": (vf.add, np.int16, SHORTS, [0, -1, -2], [-32768, -1, 32767]),
    14: (vf.sub, np.int32, [[WORD.min, WORD.max], [WORD.max, WORD.min]], [1, -1], [WORD.min, WORD.max]),
    16: (vf.mul, np.int16, SHORTS, [0, -32768, 1], [32767, -32768, 32767]),
    19: (
        vf.max,
        np.float16,
        [[0, -0.0, MAX16, -INF], [-0.0, -INF, NAN, -INF]],
        [0, -0.0, NAN, -INF],
        [0, -0.0, 0, -MAX16],
    ),
    29: (
        vf.mul_add_dst_acc,
        np.float32,
        [[-INF, INF, 0], [MAX32, MAX32, 0], [MAX32, -MAX32, INF]],
        *[[-INF, INF, NAN]] * 2,
    ),
}


@pytest.mark.parametrize("table", BOUNDARIES)
def test_boundary_values_match_the_manual_with_and_without_saturation(table):
    operation, dtype, inputs, plain, saturated = BOUNDARIES[table]
    registers = [register(values, dtype) for values in inputs]

    assert_same(run_lanes([call(operation)], *registers), register(plain, dtype))
    assert_same(run_lanes([call(operation)], *registers, setup=saturate), register(saturated, dtype))


def test_mull_and_comparisons_match_tables_17_and_31_of_the_manual():
    @pl.vector_function
    def compute(words, floats, dst):
        every = vf.create_mask()
        x, y = vf.load_align(floats, 0), vf.load_align(floats, 64)
        low, high = vf.mull(vf.load_align(words, 0), vf.load_align(words, 64), every)
        one = vf.mins(vf.maxs(low, 1, every), 1, every)
        truths = [vf.or_(one, one, compare(x, y, every)) for compare in (vf.eq, vf.ne, vf.lt, vf.le, vf.gt, vf.ge)]
        [vf.store_align(dst, reg, every, n * 64) for n, reg in enumerate([low, high, *truths])]

    words = np.hstack([register(x, np.int32) for x in ([WORD.min, WORD.min, WORD.max], [WORD.min, WORD.max, WORD.max])])
    floats = np.hstack([register(x, np.float32) for x in ([-0.0, NAN, INF], [0, NAN, INF])])
    low, high, *truths = (x[:3] for x in split_results(run_vf(compute, words, floats, out=np.tile(words, 4)), 64))

    assert_same([low, high], [[0, -2147483648, 1], [1073741824, -1073741824, 1073741823]])
    assert_same(truths, [[1, 0, 1], [0, 1, 0], [0, 0, 0], [1, 0, 1], [0, 0, 0], [1, 0, 1]])


# cannmirror/asc-devkit, the page of each operation under docs/zh/api/SIMD-API/基础API/Reg矢量计算/, as bits.
# The left shifts are from the PyPTO manual's page on vf.shift_left.
PRECISE = call(vf.exp, algo=pl.ExpAlgo.PRECISION_1ULP_FTZ_FALSE)
EXAMPLES = {
    "Abs": (np.int8, [[0x80]], [(call(vf.abs), [0x80])]),
    "Min": (np.float32, [[0x80000000], [0]], [(call(vf.min), [0x80000000])]),
    "Div": (
        np.float32,
        [[0x3F800000, 0x0014440B], [0x8036A794, 0x0053E3CF]],
        [(call(vf.div), [0xFF800000, 0x7FFFFFFF]), (call(vf.div, precision=True), [0xFF15E301, 0x3E775FBC])],
    ),
    "Exp-fp32": (np.float32, [[0xC2CE8ED0]], [(call(vf.exp), [0]), (PRECISE, [1])]),
    "Exp-fp16": (np.float16, [[0xCC29]], [(call(vf.exp), [0]), (PRECISE, [1])]),
    "ShiftRight": (np.int16, [[0xAAAA]], [(call(vf.shift_right, 1), [0xD555]), (call(vf.shift_right, 3), [0xF555])]),
    "ShiftLeft": (np.int16, [[0xAAAA]], [(call(vf.shift_left, 1), [0x5554]), (call(vf.shift_left, 3), [0x5550])]),
}


@pytest.mark.parametrize("page", EXAMPLES)
def test_worked_examples_match_the_manual(page):
    dtype, inputs, cases = EXAMPLES[page]

    results = run_lanes([case for case, _ in cases], *(from_bits(bits, dtype) for bits in inputs))

    assert_same(results, [from_bits(bits, dtype) for _, bits in cases])


def test_the_precise_root_of_a_subnormal_is_within_a_step_of_the_manual():
    result = run_lanes([call(vf.sqrt, precision=True)], from_bits([0x00776672], np.float32))

    assert_near(result, from_bits([0x1FF7402C], np.float32))


def test_truncate_matches_the_manuals():
    # cannmirror/asc-devkit, precision_conversion.md; then the PyPTO manual's page on vf.truncate
    modes = [pl.VFRoundMode[f"CAST_{name}"] for name in ("RINT", "FLOOR", "CEIL", "ROUND", "TRUNC")]
    calls = [*(call(vf.truncate, round_mode=mode) for mode in modes), call(vf.truncate)]

    results = run_lanes(calls, register([0.5, 3.7, -2.3, 2.7], np.float32))

    assert_same(results[:5, 0], [0, 0, 1, 1, 0])
    assert_same(results[5, 1:4], [3, -2, 2])


def test_a_gather_of_bytes_and_a_packing_store_match_the_manual():
    # cannmirror/asc-devkit, the pages of Gather and StoreAlign
    @pl.vector_function
    def move(small, words, gathered, packed):
        every = vf.create_mask(dtype=pl.DT_UINT16)
        vf.store_align(gathered, vf.gather(small, vf.arange(0, pl.DT_UINT16), every), every)
        vf.store_align(packed, vf.load_align(words), every, dist=pl.StoreDist.PACK_B16)

    small, words = register([40, -40], np.int8), register([0x3210, 0x7654, 0xBA98, 0xFEDC], np.uint16)
    gathered, packed = run_vf(move, small, words, out=(np.zeros(128, np.int16), np.zeros_like(words)))

    assert_same(gathered[:2], [40, 216])
    assert_same(packed[:2], [0x5410, 0xDC98])


def test_block_sums_and_cumulative_histograms_match_a_board():
    # Atlas-Ascend-Fork/pypto-gym, cannbot-skills/ops/pypto-pro-kernel/references/api/vf.md, sections 2.1 and 3.4
    @pl.vector_function
    def compute(numbers, data, sums, counts):
        every = vf.create_mask(dtype=pl.DT_UINT8)
        vf.store_align(sums, vf.reduce_sum(vf.load_align(numbers, 0), every, datablock=True), every)
        zeros, values = vf.load_align(counts, 0), vf.load_align(data, 0)
        vf.store_align(counts, vf.histogram_acc(zeros, values, every), every)
        vf.store_align(counts, vf.histogram_acc(zeros, values, every, bin_type=pl.BinType.BIN1), every, 128)

    numbers, data = np.arange(1, 65, dtype=np.float32), np.repeat(np.uint8([0, 32, 128, 192]), 64)
    sums, counts = run_vf(compute, numbers, data, out=(numbers, np.zeros(256, np.uint16)))

    assert_same(sums, [36, 100, 164, 228, 292, 356, 420, 484] + [0] * 56)
    assert_same(counts[::128], [64, 192])
