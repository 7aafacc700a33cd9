"""Casts and quantisation of tiles."""

import ml_dtypes
import numpy as np
import pytest

import pypto_pro.language as pl
from tests.support import assert_same
from tests.tiles import BF16, Call, Operand, blank, check_calls, run_tiles, sample

SHAPE, VALID = (4, 96), (3, 71)
WINDOW = np.s_[:3, :71]
RINT = pl.RoundMode.CAST_RINT
E4M3, E5M2 = ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2


def cast(source, dtype, expected, **options):
    return Call(expected[WINDOW], pl.cast, blank(SHAPE, dtype, VALID), source, **options)


def test_conversions_to_floats_round_to_nearest_even_with_rint():
    targets = {"f4": ["f2", BF16, E4M3, E5M2], "f2": ["f4"], BF16: ["f4", "f2"], E4M3: ["f4"], E5M2: ["f4"]}
    targets |= {"i1": ["f2"], "u1": ["f2"], "i2": ["f2", "f4"], "i4": ["f4"], "i8": ["f4"]}
    sources = {dtype: sample(SHAPE, dtype) for dtype in targets}
    check_calls(
        *[
            cast(x, to, (x if x.dtype.kind in "iu" else x.astype("f4")).astype(to), mode=RINT)
            for dtype, x in sources.items()
            for to in targets[dtype]
        ]
    )


@pytest.mark.parametrize(
    ("mode", "reference"),
    [
        (None, lambda x: np.trunc(x + np.copysign(0.5, x))),
        (RINT, np.rint),
        (pl.RoundMode.CAST_FLOOR, np.floor),
        (pl.RoundMode.CAST_CEIL, np.ceil),
        (pl.RoundMode.CAST_TRUNC, np.trunc),
    ],
)
def test_floats_round_to_whole_numbers_by_the_mode_and_by_default_away_from_zero(mode, reference):
    x, options = sample(SHAPE, np.int16, 0, -200, 200) / 4, {"mode": mode} if mode else {}
    targets = {"f4": ["f4", "i2", "i4", "i8"], "f2": ["i1", "i2", "i4"], BF16: ["i4"]}
    check_calls(*[cast(x.astype(dtype), to, reference(x), **options) for dtype in targets for to in targets[dtype]])


def test_the_other_modes_of_a_narrowing_conversion():
    step = 2.0**-10
    x = np.resize(np.float32([1 + step / 2, 1 + step * 1.25, 1 + step * 2.25, -2.75]), SHAPE)
    check_calls(
        cast(x, "f2", np.resize([1 + step, 1 + step, 1 + 2 * step, -2.75], SHAPE)),
        cast(x, "f2", np.resize([1 + step, 1 + step, 1 + 3 * step, -2.75], SHAPE), mode=pl.RoundMode.CAST_ODD),
        cast(x, "f2", x.astype("f2"), mode=pl.RoundMode.CAST_NONE),
        cast(x, "i4", np.trunc(x), mode=pl.RoundMode.CAST_NONE),
    )


def test_integers_saturate_except_where_pto_follows_torch():
    saturating = {
        "i1": ["i2", "i4"],
        "u1": ["u2"],
        "i2": ["u1", "u4", "i4"],
        "i4": ["u2", "u1", "i8"],
        "u4": ["u1", "u2", "i2"],
    }
    calls = []
    for dtype, targets in saturating.items():
        x = sample(SHAPE, dtype) >> sample(SHAPE, dtype, 1, 0, 8 * int(dtype[1]) - 1)
        calls += [cast(x, to, np.clip(x.astype("i8"), np.iinfo(to).min, np.iinfo(to).max)) for to in targets]
    for dtype, to, limit in [
        ("i4", "i2", 10**6),
        ("i8", "i4", 10**12),
        ("f4", "i2", 10**6),
        ("f2", "i1", 999),
        ("f2", "u1", 999),
    ]:
        x = sample(SHAPE, "i8", 2, -limit, limit)
        calls.append(cast(x.astype(dtype), to, x.astype(to)))
    huge = np.resize(np.float32([3e9, -3e9, np.nan]), SHAPE)
    check_calls(*calls, cast(huge, "i4", np.resize([2**31 - 1, -(2**31), 0], SHAPE)))


def test_formats_that_numpy_lacks_survive_a_round_trip():
    def body(source, packed, result, wide, small, back):
        pl.cast(packed, source, mode=RINT)
        pl.cast(result, packed)
        pl.cast(small, wide)
        pl.cast(back, small)

    source, wide = sample((2, 64), BF16, 0, -6, 6), np.resize(np.float32([1, -1.125, 0.5, 12, 1.0625]), (2, 32))
    packed, small = blank((2, 32), "u1", shape=[2, 64], dtype=pl.DT_FP4E2M1), blank((2, 32), "u1", dtype=pl.DT_HF8)
    results = run_tiles(body, source, packed, blank((2, 64), BF16), wide, small, blank((2, 32), "f4"))
    nibbles = source.astype(ml_dtypes.float4_e2m1fn)
    assert_same(results[1], nibbles.view("u1")[:, ::2] | nibbles.view("u1")[:, 1::2] << 4)
    assert_same(results[2], nibbles.astype(BF16))
    assert_same(results[5], np.where(wide == 1.0625, 1.125, wide))


def test_quantisation_scales_each_row():
    x, scale, offset = (
        sample((8, 96), "f4", 0, -90, 90),
        sample((8, 1), "f4", 1, 0.5, 3),
        sample((8, 1), "f4", 2, 0, 99),
    )
    small, wide = sample((8, 96), "i1"), sample((8, 96), "i2")
    printed = np.resize(np.float32([-16, -15.75, 17.75, 48, 80]), (8, 32))  # the manual's example from a device

    def asymmetric(out, src, scale, offset):
        pl.quant(out, src, scale, mode=pl.QuantMode.ASYM, offset=offset)

    check_calls(
        Call(np.rint(x * scale).clip(-128, 127)[WINDOW], pl.quant, blank(x.shape, "i1"), Operand(x, VALID), scale),
        Call(np.rint(x * scale + offset).clip(0, 255), asymmetric, blank(x.shape, "u1"), x, scale, offset),
        Call(
            np.resize([-64, -63, 71, 127, 127], (8, 32)),
            pl.quant,
            blank((8, 32), "i1"),
            printed,
            np.full((8, 1), 4, "f4"),
        ),
        *[
            Call(((q - offset) * scale)[WINDOW], pl.dequant, blank(q.shape, "f4", VALID), q, scale, offset)
            for q in (small, wide)
        ],
    )
