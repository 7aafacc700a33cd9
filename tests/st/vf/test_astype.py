"""Every conversion against a reference that works on exact values."""

import itertools

import en_dtypes
import ml_dtypes
import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.support import NUMPY, ON_NPU, Bytes, assert_same, launch, run_vf, warnings_of

EXACT = np.longdouble  # holds every 64-bit integer
ELEMENTS = {
    **NUMPY,
    pl.DT_INT4: ml_dtypes.int4,
    pl.DT_HF8: en_dtypes.hifloat8,
    pl.DT_FP4E2M1: ml_dtypes.float4_e2m1fn,
    pl.DT_FP4E1M2: en_dtypes.float4_e1m2,
}
# Fraction bits, the exponent of the smallest normal number, and the largest number.
FORMATS = {
    **{d: (f.nmant, f.minexp, float(f.max)) for d in NUMPY if d.is_float() for f in [ml_dtypes.finfo(NUMPY[d])]},
    pl.DT_FP4E2M1: (1, 0, 6),
    pl.DT_FP4E1M2: (2, 0, 1.75),
}
ROUNDINGS = {
    "RINT": np.rint,
    "ROUND": lambda x: np.copysign(np.floor(np.abs(x) + 0.5), x),
    "FLOOR": np.floor,
    "CEIL": np.ceil,
    "TRUNC": np.trunc,
    "ODD": lambda x: np.where((np.trunc(x) != x) & (np.trunc(x) % 2 == 0), np.trunc(x) + np.sign(x), np.trunc(x)),
}
USUAL = ["RINT", "ROUND", "FLOOR", "CEIL", "TRUNC"]
# After each source its results; "r" marks those that take a rounding mode, and "s" those that can saturate.
PAIRS = """
    INT4 INT16 FP16 BF16; INT8 INT16 INT32 FP16; UINT8 UINT16 UINT32 FP16
    INT16 INT32 UINT32 FP32 FP16:r UINT8:s INT4:s; UINT16 UINT32 INT32 UINT8:s
    INT32 INT64 FP32:r INT16:s UINT16:s UINT8:s; UINT32 INT16:s UINT16:s UINT8:s; INT64 INT32:s FP32:r
    FP16 FP32 BF16:r INT16:rs INT32:r INT8:rs UINT8:rs HF8:s INT4:rs
    BF16 FP32 FP16:rs INT32:rs FP4E2M1:r FP4E1M2:r
    FP32 INT32:rs FP16:rs BF16:rs INT16:rs INT64:rs FP8E4M3FN:s FP8E5M2:s HF8:s
    HF8 FP16 FP32; FP8E4M3FN FP32; FP8E5M2 FP32; FP4E2M1 BF16; FP4E1M2 BF16
    INT8 UINT8; UINT8 INT8; INT16 UINT16; UINT16 INT16; INT32 UINT32; UINT32 INT32; INT64 UINT64; UINT64 INT64
"""
CASES = [
    (source, *result.partition(":")[::2])
    for source, *results in map(str.split, PAIRS.strip().replace("\n", ";").split(";"))
    for result in results
]


def values_of(data, dtype):
    """Rows of bytes as rows of exact values."""
    data = np.stack([data & 15, data >> 4], -1).reshape(len(data), -1) if dtype.bits == 4 else data.copy()
    elements = data.view(ELEMENTS[dtype])
    return (elements if dtype.bits > 16 else elements.astype(np.float32)).astype(EXACT)


def inputs(dtype):
    """Every value of up to 16 bits. Of the wider types, the ties and their neighbours at every scale."""
    if dtype.bits <= 16:
        return np.arange(256**dtype.size).astype(f"u{dtype.size}").view(np.uint8).reshape(-1, 256)
    if dtype is pl.DT_FP32:
        ties = (
            np.arange(512)[:, None] << 23 | [0, 1 << 12, 3 << 12, 1 << 15, 3 << 15, 1 << 19, 3 << 20, 1 << 22]
        ).ravel()
    else:
        ties = np.array(
            [sign * (m << n) % 2**64 for sign in (1, -1) for m in (1, 3, 2**24 + 1, 2**24 + 3) for n in range(64)], "u8"
        )
    ties = ties.astype(f"u{dtype.size}")
    noise = np.random.default_rng(0).integers(0, 256, 4096, np.uint8).view(ties.dtype)
    return np.concatenate([ties, ties + 1, ties - 1, noise]).view(np.uint8).reshape(-1, 256)


def to_integer(x, src, dst, rounding, saturates):
    low, high = map(EXACT, dst.limits)
    whole = np.nan_to_num(ROUNDINGS[rounding](x), nan=0, posinf=high, neginf=low)
    if saturates or (src, dst) == (pl.DT_INT16, pl.DT_UINT32):
        return np.clip(whole, low, high) + 0
    kept = np.fmod(whole, high - low + 1)
    return kept + (high - low + 1) * ((kept < low).astype(int) - (kept > high))


def to_float(x, dst, rounding, saturates):
    if dst is pl.DT_HF8:
        largest, rounded = 32768, x.astype(np.float32).astype(ELEMENTS[dst]).astype(np.float32).astype(EXACT)
    else:
        digits, lowest, largest = FORMATS[dst]
        step = np.exp2(EXACT(np.maximum(np.frexp(x)[1] - 1, lowest) - digits))
        rounded = ROUNDINGS[rounding](x / step) * step
    if saturates or dst.bits == 4:
        return np.where(np.isnan(x), 0, np.clip(rounded, -largest, largest))
    inward = np.isfinite(x) & {"FLOOR": x > 0, "CEIL": x < 0}.get(rounding, rounding in ("TRUNC", "ODD"))
    beyond = np.where(inward, largest, np.nan if dst is pl.DT_FP8E4M3FN else np.inf)
    return np.where(np.abs(rounded) > largest, np.copysign(beyond, x), rounded)


def convert(data, src, dst, variants, setup=None):
    """The bytes that each variant gives. A variant is the options, and the number of source bytes that are active."""

    @pl.vector_function
    def one(x, out, at, options, active):
        y = vf.astype(x, vf.update_mask(active // src.size, dtype=src), dtype=dst, **options)
        vf.store_align(out, y, vf.create_mask(dtype=dst), at)

    @pl.vector_function
    def each(tile, out):
        x = vf.load_align(tile, dtype=src)
        [one(x, out, 256 * n, *variant) for n, variant in enumerate(variants)]

    out = run_vf(each, data, out=np.zeros((len(data), 256 * len(variants)), np.uint8), setup=setup)
    return np.split(out, len(variants), axis=1)


def own_saturation():
    pl.set_ctrl_spr(60, 60, 0)


@pytest.mark.parametrize(("source", "result", "takes"), CASES)
@np.errstate(all="ignore")
def test_astype_converts_with_each_layout_rounding_and_saturation(source, result, takes):
    src, dst = pl.DataType[source], pl.DataType[result]
    ratio, pair = max(src.bits, dst.bits) // min(src.bits, dst.bits), 2 if 4 in (src.bits, dst.bits) else 1
    roundings = [*USUAL, *["ODD"] * ((source, result) == ("FP32", "FP16"))] if "r" in takes else [None]
    modes = list(itertools.product(roundings, ["OFF", "ON"] if "s" in takes else [None]))
    plan = [(*mode, k, 256) for mode in modes for k in range(ratio if dst.bits > src.bits else 1)]
    plan += [(*modes[0], k, 96) for k in range(ratio)]

    def options(rounding, saturate, k):
        round_mode, saturate = rounding and pl.VFRoundMode[f"CAST_{rounding}"], saturate and pl.SaturateMode[saturate]
        return {"round_mode": round_mode, "saturate": saturate, "layout": list(pl.CastLayout)[k]}

    data = inputs(src)
    outputs = convert(data, src, dst, [(options(*step[:3]), step[3]) for step in plan], own_saturation)

    x = values_of(data, src)
    for (rounding, saturate, k, active), output in zip(plan, outputs, strict=True):
        mode = rounding or "RINT", saturate == "ON"
        y = to_float(x, dst, *mode) if dst.is_float() else to_integer(x, src, dst, *mode)
        y[:, active * 8 // src.bits :] = 0
        if dst.bits > src.bits:
            expected = y.reshape(len(y), -1, ratio, pair)[:, :, k]
        else:
            expected = np.zeros((len(y), y.shape[1] // pair, ratio, pair), EXACT)
            expected[:, :, k] = y.reshape(len(y), -1, pair)
        actual, expected = values_of(output, dst), expected.reshape(len(y), -1)
        wrong = (actual != expected) & ~(np.isnan(actual) & np.isnan(expected))
        if dst.is_float() and dst is not pl.DT_HF8:
            wrong |= (expected == 0) & (np.signbit(actual) != np.signbit(expected))
        assert not wrong.any(), (mode, k, active, np.argwhere(wrong)[:3], actual[wrong][:3], expected[wrong][:3])


@np.errstate(invalid="ignore")
def test_hybrid_rounding_picks_a_neighbour_and_rounds_to_nearest_around_one():
    data = inputs(pl.DT_FP16)
    (output,) = convert(data, pl.DT_FP16, pl.DT_HF8, [({"round_mode": pl.VFRoundMode.CAST_HYBRID}, 256)])

    x, y = values_of(data, pl.DT_FP16), values_of(output, pl.DT_HF8)[:, ::2]
    grid = np.unique(values_of(inputs(pl.DT_HF8), pl.DT_HF8))
    inside, central = np.abs(x) < 32768, (np.abs(x) >= 1 / 8) & (np.abs(x) < 16)
    above = np.searchsorted(grid, x[inside], "right")
    assert (np.abs(np.searchsorted(grid, y[inside]) - above + 0.5) == 0.5)[grid[above - 1] != x[inside]].all()
    np.testing.assert_array_equal(y[central], to_float(x[central], pl.DT_HF8, "ROUND", False))


def test_e8m0_is_the_exponent_field_of_bf16():
    codes, words = inputs(pl.DT_FP8E8M0), inputs(pl.DT_BF16)
    variants = [({}, 256), ({"layout": pl.CastLayout.ONE}, 96)]

    even, odd = (y.copy().view(np.uint16) for y in convert(codes, pl.DT_FP8E8M0, pl.DT_BF16, variants))
    low, high = (y.copy().view(np.uint16) for y in convert(words, pl.DT_BF16, pl.DT_FP8E8M0, variants))

    # Code 0 is 2**-127, a subnormal BF16, and becomes 0.
    powers = np.where(codes == 0, 0, codes.view(ml_dtypes.float8_e8m0fnu).astype(np.float32))
    assert_same(even.view(ml_dtypes.bfloat16), powers[:, ::2])
    assert_same(odd.view(ml_dtypes.bfloat16), np.where(np.arange(128) < 48, powers[:, 1::2], 0))
    assert_same(low, words.view(np.uint16) >> 7 & 255)
    assert_same(high, np.where(np.arange(128) < 48, low << 8, 0))


def first_lanes(values, source, result, variants, setup=None):
    """What each variant makes of the values. The result is no wider than the source, or there is one value."""
    src, dst = pl.DataType[source], pl.DataType[result]
    data = np.resize(np.array(values, NUMPY[src]), (1, 256 // src.size)).view(np.uint8)
    outputs = convert(data, src, dst, [(options, 256) for options in variants], setup)
    return [values_of(output, dst)[0, :: max(src.bits // dst.bits, 1)][: len(values)].tolist() for output in outputs]


# cannmirror/asc-devkit, precision_conversion.md: the results for RINT, ROUND, FLOOR, CEIL and TRUNC.
@pytest.mark.parametrize(
    ("source", "result", "value", "expected"),
    [
        ("INT16", "FP16", 4098, [4096, 4100, 4096, 4100, 4096]),
        ("INT32", "FP32", 33554435, [33554436, 33554436, 33554432, 33554436, 33554432]),
        ("INT64", "FP32", 34359744512, [34359746560, 34359746560, 34359742464, 34359746560, 34359742464]),
        ("FP32", "FP16", 0.500244140625, [0.5, 0.50048828125, 0.5, 0.50048828125, 0.5]),
        ("FP32", "BF16", 0.50244140625, [0.50390625, 0.50390625, 0.5, 0.50390625, 0.5]),
        ("FP32", "INT32", 4194304.5, [4194304, 4194305, 4194304, 4194305, 4194304]),
        ("FP16", "INT32", -1.5, [-2, -2, -2, -1, -1]),
        ("FP16", "INT8", 127.5, [127] * 5),
        ("FP16", "INT16", 127.5, [128, 128, 127, 128, 127]),
        ("BF16", "FP4E2M1", 2.5, [2, 3, 2, 3, 2]),
        ("BF16", "FP16", 2.905726432800293e-06, [n * 2**-24 for n in (49, 49, 48, 49, 48)]),
    ],
)
def test_roundings_match_the_published_examples(source, result, value, expected):
    variants = [{"round_mode": pl.VFRoundMode[f"CAST_{name}"]} for name in USUAL]

    assert first_lanes([value], source, result, variants) == [[y] for y in expected]


INF, NAN, MAX = np.inf, np.nan, float(np.finfo(np.float32).max)
BF_MAX = float(ml_dtypes.finfo(ml_dtypes.bfloat16).max)


# cannmirror/asc-devkit, table 34 of the appendix on the boundary values of register operations.
@pytest.mark.parametrize(
    ("source", "result", "values", "off", "on"),
    [
        ("FP16", "UINT8", [257, -65504, 65504, INF, -INF, NAN], [1, 32, 224, 255, 0, 0], [255, 0, 255, 255, 0, 0]),
        ("FP16", "INT8", [-65504, 65504, INF, -INF, NAN], [32, -32, 127, -128, 0], [-128, 127, 127, -128, 0]),
        ("FP32", "INT32", [-MAX, MAX, -INF, NAN], [0, 0, -(2**31), 0], [-(2**31), 2**31 - 1, -(2**31), 0]),
        ("FP32", "FP16", [-MAX, MAX, INF, NAN], [-INF, INF, INF, NAN], [-65504, 65504, 65504, 0]),
        ("FP32", "FP8E4M3FN", [-MAX, MAX, INF, -INF], [NAN] * 4, [-448, 448, 448, -448]),
        ("FP32", "FP8E5M2", [-MAX, MAX, INF, NAN], [-INF, INF, INF, NAN], [-57344, 57344, 57344, 0]),
        ("INT32", "INT16", [-(2**31), 2**31 - 1], [0, -1], [-32768, 32767]),
        ("FP32", "BF16", [-MAX, MAX, INF, NAN], [-INF, INF, INF, NAN], [-BF_MAX, BF_MAX, BF_MAX, 0]),
    ],
)
def test_saturation_matches_the_published_table(source, result, values, off, on):
    variants = [{"saturate": mode} for mode in (pl.SaturateMode.OFF, pl.SaturateMode.ON)]

    np.testing.assert_array_equal(first_lanes(values, source, result, variants, own_saturation), [off, on])


# cannmirror/asc-devkit: the same table, precision_conversion.md for CAST_ODD, and Cast.md for HF8.
@pytest.mark.parametrize(
    ("source", "result", "options", "values", "expected"),
    [
        ("BF16", "FP4E1M2", {}, [-BF_MAX, BF_MAX, INF, -INF, NAN], [-1.75, 1.75, 1.75, -1.75, 0]),
        ("INT16", "INT4", {"saturate": pl.SaturateMode.OFF}, [-32768, 32767], [0, -1]),
        ("INT16", "INT4", {"saturate": pl.SaturateMode.ON}, [-32768, 32767], [-8, 7]),
        ("INT16", "UINT32", {}, [-32768, 32767], [0, 32767]),
        ("FP32", "FP16", {"round_mode": pl.VFRoundMode.CAST_ODD}, [0.500244140625], [0.50048828125]),
        ("HF8", "FP32", {}, [0x6F, 0xEF, 0x80, 0, 0x01, 0x81], [INF, -INF, NAN, 0, 2**-22, -(2**-22)]),
    ],
)
def test_single_conversions_match_the_published_values(source, result, options, values, expected):
    src, dst = pl.DataType[source], pl.DataType[result]
    rows = np.array(values, NUMPY.get(src, np.uint8))[:, None].repeat(256 // src.size, axis=1)

    (output,) = convert(rows.view(np.uint8), src, dst, [(options, 256)], own_saturation)

    np.testing.assert_array_equal(values_of(output, dst)[:, 0], expected)


# As reported from a 950PR by Atlas-Ascend-Fork/pypto-gym, references/api/support.md.
@pytest.mark.parametrize(
    ("bit60", "bit59", "saturate", "clamps"),
    [(1, 0, "OFF", 1), (1, 1, "OFF", 0), (1, 0, "ON", 1), (1, 1, "ON", 0), (0, 1, "ON", 1), (0, 0, "OFF", 0)],
)
def test_ctrl_decides_whether_a_conversion_to_integers_saturates(bit60, bit59, saturate, clamps):
    def setup():
        pl.set_ctrl_spr(59, 60, bit60 << 1 | bit59)

    results = []
    variants = [{"saturate": pl.SaturateMode[saturate]}]
    found = warnings_of(lambda: results.extend(first_lanes([50000, -100000, 100], "FP32", "INT16", variants, setup)))

    assert results == [[32767, -32768, 100] if clamps else [-15536, 31072, 100]]
    if not ON_NPU:  # only the model warns
        assert [warning.kind for warning in found] == ["ignored-saturate"] * ((saturate == "ON") != clamps)


def test_floats_saturate_after_bit_48_is_reset_and_bit_50_keeps_nan():
    def saturating():
        pl.reset_ctrl_spr(48, 48)

    def keeping_nan():
        saturating()
        pl.set_ctrl_spr(50, 50, 1)

    off, on = ([{"saturate": mode}] for mode in (pl.SaturateMode.OFF, pl.SaturateMode.ON))
    cases = [(off, None), (on, saturating), (on, keeping_nan)]
    results = [first_lanes([1e9, NAN], "FP32", "FP8E5M2", options, setup)[0] for options, setup in cases]

    np.testing.assert_array_equal(results, [[INF, NAN], [57344, 0], [57344, NAN]])


def test_only_the_named_ctrl_bits_change():
    @pl.jit
    def kernel(out: pl.Tensor[[1, 8], pl.DT_INT64], ones: pl.DT_INT64):
        with pl.section_vector():
            out[0, 0] = pl.get_ctrl_spr(0, 63)
            pl.set_ctrl_spr(53, 53, ones)  # pypto: ignore[bad-operand]
            pl.set_ctrl_spr(6, 10, 0b01001)
            out[0, 1] = pl.get_ctrl_spr(0, 63)
            out[0, 2] = pl.get_ctrl_spr(9, 10)
            pl.set_ctrl_spr(59, 60, 0b01)
            out[0, 3] = pl.get_ctrl_spr(56, 63)
            [pl.reset_ctrl_spr(*bits) for bits in ((6, 10), (48, 48), (53, 53), (59, 60))]
            out[0, 4] = pl.get_ctrl_spr(0, 63)

    out, at_entry = np.zeros((1, 8), np.int64), 0x1001000000000008
    launch(kernel, out, -1)

    assert out[0, :5].tolist() == [at_entry, at_entry | 1 << 53 | 0b01001 << 6, 1, 0b1000, 0x1000000000000008]


def test_bit_cast_keeps_the_bytes_as_a_value_and_as_an_operand():
    @pl.vector_function
    def flip(src, copy, negated):
        x, preg = vf.load_align(src), vf.create_mask()
        bits = vf.bit_cast(x, dtype=pl.DT_UINT32)
        x = vf.bit_cast(vf.adds(vf.bit_cast(x, dtype=pl.DT_UINT32), 2**31, preg), dtype=pl.DT_FP32)
        vf.store_align(copy, bits, preg)
        vf.store_align(negated, x, preg)

    x = np.resize(np.float32([0, -0.0, 1.5, INF, 1e-40]), 64)
    copy, negated = run_vf(flip, x, out=(np.zeros(64, np.uint32), np.zeros_like(x)))

    assert_same(copy, x.view(np.uint32))
    assert_same(negated, -x)


def test_a_tile_of_a_4_bit_type_gives_a_register_of_that_type():
    @pl.vector_function
    def widen(src, dst):
        y = vf.astype(vf.load_align(src), vf.create_mask(dtype=pl.DT_FP4E2M1), dtype=pl.DT_BF16)
        vf.store_align(dst, y, vf.create_mask(dtype=pl.DT_BF16))

    y = run_vf(widen, Bytes(np.full(256, 0xF3, np.uint8), pl.DT_FP4E2M1), out=np.zeros(128, ml_dtypes.bfloat16))

    assert_same(y, np.resize([1.5, -6], 128))
