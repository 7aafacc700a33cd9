import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.st.vf.lane_values import every_value
from tests.st.vf.layouts import WIDTHS, bits_of, noise, put, run_bits
from tests.support import NUMPY, assert_same, launch, run_vf

MERGING, UPPER = pl.MergeMode.MERGING, pl.PackPart.UPPER
STORED_ONLY = [pl.DT_BOOL, pl.DT_FP8E4M3FN, pl.DT_HF8, pl.DT_FP4E2M1]


def every_third(x):
    return np.arange(len(x)) % 3 == 0


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        (pl.DT_BOOL, True),
        (pl.DT_INT8, -128),
        (pl.DT_UINT16, 65535),
        (pl.DT_INT32, -(2**31)),
        (pl.DT_INT64, -(2**40) - 3),
        (pl.DT_UINT64, 2**63 + 5),
        (pl.DT_FP16, -0.0),
        (pl.DT_BF16, 1 / 3),
        (pl.DT_FP32, -np.inf),
    ],
)
def test_full_fills_the_active_lanes_with_a_number(dtype, value):
    @pl.vector_function
    def fill(src, out):
        preg, x = vf.create_mask(pattern=pl.MaskPattern.M3, dtype=dtype), vf.load_align(src)
        x = vf.full(value, preg, mode=MERGING)
        put(out, dtype, vf.full(value, dtype=dtype), vf.full(value, preg, dtype=dtype), x)

    x, v = noise(dtype), np.array(value, NUMPY[dtype]).view(bits_of(dtype))

    assert_same(
        run_bits(fill, dtype, x, registers=3), [np.full_like(x, v), v * every_third(x), np.where(every_third(x), v, x)]
    )


@pytest.mark.parametrize("dtype", [*WIDTHS, *STORED_ONLY])
def test_full_broadcasts_a_lane_and_move_merges(dtype):
    @pl.vector_function
    def copy(a, b, out):
        preg, x, y = vf.create_mask(pattern=pl.MaskPattern.M3, dtype=dtype), vf.load_align(a), vf.load_align(b)
        lowest, highest = vf.full(x), vf.full(x, preg, pos=pl.DuplicatePos.HIGHEST)
        chosen, kept = vf.move_acc(y, x, preg), vf.move(y)
        kept = vf.full(x, preg, mode=MERGING)
        y = vf.move(x, preg)
        put(out, dtype, lowest, highest, kept, chosen, y)

    x, y = noise(dtype), noise(dtype, seed=1)
    active = every_third(x)

    expected = [np.full_like(x, x[0]), x[-1] * active, np.where(active, x[0], y), *[np.where(active, x, y)] * 2]
    assert_same(run_bits(copy, dtype, x, y, registers=5), expected)


@pytest.mark.parametrize(
    ("dtype", "start"),
    [
        (pl.DT_INT8, 127),
        (pl.DT_UINT8, 200),
        (pl.DT_INT16, -5),
        (pl.DT_UINT32, 2**32 - 3),
        (pl.DT_INT64, -7),
        (pl.DT_UINT64, 2**32 - 3),
        (pl.DT_FP16, -2.5),
        (pl.DT_FP32, 100),
    ],
)
def test_arange_counts_up_from_its_start_or_down_to_it(dtype, start):
    @pl.vector_function
    def count(_, out):
        down = vf.arange(start, dtype=dtype, index_order=pl.IndexOrder.DECREASE_ORDER)
        put(out, dtype, vf.arange(start, dtype), down)

    up = (start + np.arange(256 // dtype.size)).astype(NUMPY[dtype]).view(bits_of(dtype))

    assert_same(run_bits(count, dtype, noise(dtype), registers=2), [up, up[::-1]])


def test_full_and_arange_take_run_time_64_bit_numbers():
    @pl.vector_function
    def count(_, out):
        for i in pl.range(2):
            start = (i * 2 - 1) * 2**32 - 2
            put(out + i * 64, pl.DT_INT64, vf.full(start, dtype=pl.DT_INT64), vf.arange(start, pl.DT_INT64))

    out = run_bits(count, pl.DT_INT64, noise(pl.DT_INT64), registers=4).view(np.int64)

    assert_same(out, [start + step * np.arange(32) for start in (-(2**32) - 2, 2**32 - 2) for step in (0, 1)])


def test_a_run_time_number_is_converted_before_the_loop_that_uses_it():
    @pl.vector_function
    def fill(out, number):
        for i in pl.range(2):
            doubled = number * 2
            vf.store_align(out, vf.full(doubled, dtype=pl.DT_FP16), vf.create_mask(dtype=pl.DT_FP16), 128 * i)

    @pl.jit
    def kernel(out: pl.Tensor[[1, 256], pl.DT_FP16], number: pl.DT_INT32):
        with pl.section_vector():
            tile = pl.make_tile(pl.TileType(shape=[1, 256], dtype=pl.DT_FP16))
            fill(tile, number)
            pl.store(out, tile, [0, 0])

    out = np.zeros((1, 256), np.float16)
    launch(kernel, out, -21)

    assert_same(out, -42)


@pytest.mark.parametrize("dtype", [*WIDTHS, pl.DT_HF8])
def test_interleave_and_de_interleave_may_overwrite_their_sources(dtype):
    @pl.vector_function
    def shuffle(src, out):
        a, b = vf.load_align(src), vf.load_align(src, 256 // dtype.size)
        even, odd = vf.de_interleave(a, b)
        b, a = vf.interleave(a, b)
        put(out, dtype, b, a, even, odd)

    x = noise(dtype, 2)

    expected = [*x.reshape(2, -1).T.reshape(2, -1), x[::2], x[1::2]]
    assert_same(run_bits(shuffle, dtype, x, registers=4), expected)


@pytest.mark.parametrize(("narrow", "wide"), [(f"{u}INT{n}", f"{u}INT{2 * n}") for u in ("", "U") for n in (8, 16, 32)])
def test_pack_keeps_the_low_halves_and_unpack_extends(narrow, wide):
    narrow, wide = pl.DataType[narrow], pl.DataType[wide]

    @pl.vector_function
    def resize(src, packed, unpacked):
        x, y = vf.load_align(src), vf.load_align(src, dtype=narrow)
        put(packed, narrow, vf.pack(x, dtype=narrow), vf.pack(x, dtype=narrow, part=UPPER))
        put(unpacked, wide, vf.unpack(y, dtype=wide), vf.unpack(y, dtype=wide, part=UPPER))

    x = np.vstack([every_value(NUMPY[wide]), every_value(NUMPY[narrow]).view(NUMPY[wide])])
    low = x.astype(NUMPY[narrow])
    packed, unpacked = run_vf(resize, x, out=(np.ones_like(np.tile(low, 4)), np.ones_like(np.tile(x, 2))))

    assert_same(packed, np.hstack([low, 0 * low, 0 * low, low]))
    assert_same(unpacked, x.view(low.dtype))


@pytest.mark.parametrize("dtype", [pl.DT_INT8, pl.DT_FP16, pl.DT_FP32])
def test_squeeze_closes_the_gaps_and_unsqueeze_counts_the_lanes_below(dtype):
    @pl.vector_function
    def close(src, out):
        preg = vf.create_mask(pattern=pl.MaskPattern.M3, dtype=dtype)
        put(out, dtype, vf.squeeze(vf.load_align(src), preg), vf.unsqueeze(preg))

    x = noise(dtype)
    active = every_third(x)

    expected = [np.pad(x[active], (0, (~active).sum())), np.cumsum(active) - active]
    assert_same(run_bits(close, dtype, x, registers=2), expected)
