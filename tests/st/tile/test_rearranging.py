"""Transposition, padding, gathers, sorts and histograms."""

import itertools

import numpy as np
import pytest

import pypto_pro.language as pl
from tests.support import assert_same, launch
from tests.tiles import FLOATS, INTS, NUMBERS, Call, Operand, blank, check_calls, run_tiles, sample

SHAPE, VALID = (8, 96), (5, 71)
WINDOW = np.s_[:5, :71]


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_elements_of_every_dtype_are_moved(dtype):
    a, calls = sample(SHAPE, dtype), []
    for index in {1: ["u2"], 2: ["i2", "u4"], 4: ["i4"], 8: ["u4"]}[dtype.itemsize]:
        idx = sample(SHAPE, index, 1, 0, a.size - 33)
        calls.append(Call(a.flat[idx[WINDOW]], pl.gather, blank(SHAPE, dtype, VALID), a, idx))
    calls.append(Call(a.flat[idx[WINDOW] + 32], pl.gather, blank(SHAPE, dtype, VALID), a, idx, idx, offset=32))

    targets = np.random.default_rng(0).permutation(a.size).reshape(SHAPE).astype("i2" if dtype.itemsize < 4 else "i4")
    scattered = np.zeros_like(a)
    scattered.flat[targets[WINDOW]] = a[WINDOW]
    calls.append(Call(scattered, pl.scatter, blank(SHAPE, dtype), a, Operand(targets, VALID)))

    if dtype.itemsize < 8:
        calls.append(Call(a[WINDOW].T, pl.transpose, blank((96, 32), dtype), Operand(a, VALID)))
        blocks = sample((8, 16), "u4", 2, 0, a.nbytes // 32 - 1)
        gathered = a.reshape(-1, 32 // dtype.itemsize)[blocks].reshape(8, -1)
        calls.append(Call(gathered[WINDOW], pl.gatherb, blank(SHAPE, dtype, VALID), a, blocks * 32))
    check_calls(*calls)


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "i8"])
def test_gathermask_packs_the_chosen_columns(dtype):
    a = sample((3, 64), dtype)
    chosen = [a[:, 0::2], a[:, 1::2], a[:, 0::4], a[:, 1::4], a[:, 2::4], a[:, 3::4], a]
    calls = []
    for mode, columns in enumerate(chosen, 1):
        expected = blank(a.shape, dtype).array
        expected.flat[: columns.size] = columns
        calls.append(Call(expected, pl.gathermask, blank(a.shape, dtype), a, pattern_mode=mode))
    check_calls(*calls)


@pytest.mark.parametrize("dtype", [dtype for dtype in NUMBERS if dtype.itemsize < 8], ids=str)
def test_fillpad_fills_what_is_not_valid_with_the_pad_of_the_destination(dtype):
    a, calls = sample(SHAPE, dtype), []
    low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if dtype in INTS else (-np.inf, np.inf)
    for pad, value, shape in [
        (pl.TilePad.zero, 0, SHAPE),
        (pl.TilePad.min, low, SHAPE),
        (pl.TilePad.max, high, (9, 128)),
    ]:
        expected = np.full(shape, value, dtype)
        expected[WINDOW] = a[WINDOW]
        mode = pl.FillPadMode.NORMAL if shape == SHAPE else pl.FillPadMode.EXPAND
        calls.append(Call(expected, pl.fillpad, blank(shape, dtype, pad=pad), Operand(a, VALID), mode=mode))

    def in_place(tile):
        narrow = pl.reinterpret(tile, shape=SHAPE)
        pl.set_validshape(narrow, VALID)
        pl.fillpad(tile, narrow, mode=pl.FillPadMode.INPLACE)

    check_calls(*calls, Call(calls[1].expected, in_place, Operand(a, None, {"pad": pl.TilePad.min})))


def test_a_mat_tile_is_filled_whole_and_padded_with_zeros_outside_its_valid_rows_and_boxes():
    def tile(space, dtype=pl.DT_FP16):
        return pl.make_tile(pl.TileType(shape=[32, 32], dtype=dtype, target_memory=space))

    @pl.jit
    def kernel(identity: pl.Tensor[[32, 32], pl.DT_FP16], out: pl.Tensor[[32, 32], pl.DT_FP32]):
        with pl.section_cube():
            filled, ones = tile(pl.MemorySpace.Mat), tile(pl.MemorySpace.Mat)
            left, right, acc = (
                tile(pl.MemorySpace.Left),
                tile(pl.MemorySpace.Right),
                tile(pl.MemorySpace.Acc, pl.DT_FP32),
            )
            pl.set_validshape(filled, [20, 9])
            pl.expands(filled, 3)
            pl.system.bar_mte2()
            pl.fillpad(filled, filled)
            pl.set_validshape(filled, [32, 32])
            pl.load(ones, identity, [0, 0])
            pl.move(left, filled)
            pl.move(right, ones)
            pl.matmul(acc, left, right)
            pl.store(out, acc, [0, 0])

    out = np.ones((32, 32), "f4")
    launch(kernel, np.eye(32, dtype="f2"), out)
    assert_same(out, np.pad(np.full((20, 16), 3), [(0, 12), (0, 16)]))


def test_reshape_makes_a_tile_name_the_bytes_of_another():
    def copy_reshaped(out, view, source):
        pl.reshape(view, source, [4, 16])
        pl.add(out, view, 0)

    a = sample((8, 8), "i4")
    check_calls(Call(a.reshape(4, 16), copy_reshaped, blank((4, 16), "i4"), blank((4, 16), "i4"), a))


@pytest.mark.parametrize("dtype", ["i2", "u4", "f2", "f4"])
def test_the_comparing_gather_lists_positions_and_their_size_in_bytes(dtype):
    def body(src, keys, greater, equal, greater_sizes, equal_sizes):
        pl.gather(greater, src, keys, greater_sizes, keys, cmp_mode=4, offset=10)
        pl.gather(equal, src, keys, equal_sizes, keys, cmp_mode=0, offset=10)

    a, keys = sample((3, 128), "i2", 0, 0, 20).astype(dtype), sample((1, 16), "u2", 1, 5, 15)
    results = run_tiles(body, a, keys, *[blank(shape, "u4") for shape in [a.shape, a.shape, (1, 8), (1, 8)]])
    for positions, sizes, reference in zip(results[2:4], results[4:], (np.greater, np.equal), strict=True):
        for row in range(3):
            expected = np.flatnonzero(reference(a[row], keys[0, row])) + 10 + 128 * row
            assert sizes[0, row] == 4 * len(expected)
            assert_same(positions[row, : len(expected)], expected)


def records(values, indices, run):
    """Each run of a row in descending order, as the tile's elements."""
    order = np.argsort(-values.reshape(-1, run), axis=1, kind="stable") + np.arange(0, values.size, run)[:, None]
    bits, indices = values.view(f"u{values.itemsize}").astype("u4"), np.broadcast_to(indices, values.shape)
    return np.stack([bits.flat[order], indices.flat[order]], axis=-1).reshape(len(values), -1).view(values.dtype)


def values_with_ties(shape, dtype, seed=0):
    return (sample(shape, "i2", seed, -40, 40) / 4).astype(dtype)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_sort32_orders_each_run_and_keeps_ties_in_place(dtype):
    a, wide = values_with_ties((3, 96), dtype), 96 * 8 // dtype.itemsize
    own = np.arange(3 * 96, dtype="u4").reshape(3, 96) * 3
    check_calls(
        Call(records(a, own, 32), pl.sort32, blank((3, wide), dtype), a, own),
        Call(records(a, own[:1], 32), pl.sort32, blank((3, wide), dtype), a, own[:1]),
    )


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_sort32_puts_a_short_last_run_ahead_of_its_padding(dtype):
    def body(dst, src, idx, tmp):
        pl.sort32(dst, src, idx, tmp)
        pl.expands(tmp, 0)

    a, idx, each = values_with_ties((1, 64), dtype), np.arange(64, dtype="u4")[None], 8 // dtype.itemsize
    a[0, 35] = -np.inf
    result = run_tiles(body, blank((1, 64 * each), dtype), Operand(a, (1, 45)), idx, a)[0]
    assert_same(result[:, : 32 * each], records(a[:, :32], idx[:, :32], 32))
    assert_same(result[:, 32 * each : 45 * each], records(a[:, 32:45], idx[:, 32:45], 13))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_two_rounds_of_merging_sort_512_elements(dtype):
    each = 8 // dtype.itemsize

    def sort(dst, src, idx, half_way):
        pl.sort32(dst, src, idx)
        pl.mrgsort(half_way, dst, block_len=32 * each)
        pl.mrgsort(dst, half_way, block_len=128 * each)

    a, idx = values_with_ties((1, 512), dtype), np.arange(512, dtype="u4")[None]
    check_calls(Call(records(a, idx, 512), sort, blank((1, 512 * each), dtype), a, idx, blank((1, 512 * each), dtype)))


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_mrgsort2_merges_two_to_four_lists_in_the_manuals_order_of_operands(dtype):
    def merge(dst, tmp, src0, src1, *more):
        pl.mrgsort2(src0, src1, dst, tmp, *more)

    def merge_until_one_ends(dst, tmp, src0, src1):
        pl.mrgsort2(src0, src1, dst, tmp, exhausted=True)

    a, idx, each = values_with_ties((1, 96), dtype), np.arange(96, dtype="u4")[None], 8 // dtype.itemsize
    ends = [0, 32, 40, 64, 96]
    lists = [records(a[:, i:j], idx[:, i:j], j - i) for i, j in itertools.pairwise(ends)]
    whole, calls = blank((1, 96 * each), dtype), []
    for count in (2, 3, 4):
        expected = records(a[:, : ends[count]], idx[:, : ends[count]], ends[count])[:, : 36 * each]
        calls.append(Call(expected, merge, blank((1, 96 * each), dtype, (1, 36 * each)), whole, *lists[:count]))
    high, low = (records(np.arange(n, n + 8).astype(dtype)[None], idx[:, :8], 8) for n in (10, 0))
    check_calls(*calls, Call(high, merge_until_one_ends, whole, whole, low, high))


def test_a_histogram_is_cumulative_and_may_filter_by_the_higher_bytes():
    def cumulative(rows):
        return np.array([np.bincount(row, minlength=256).cumsum() for row in rows])

    short, long = sample((3, 320), "u2", 0, 0, 1023), sample((3, 320), "u4", 1, 0x01020200, 0x010203FF)
    long[:, ::3] = sample((3, 107), "u4", 2)
    tops, prefix, bins = (
        np.resize(np.uint8([1, 3, 0]), (32, 1)),
        np.repeat(np.uint8([[1], [2], [3]]), 320, 1),
        blank((3, 256), "u4"),
    )
    a, b = short[:, :300], long[:, :300]
    check_calls(
        Call(cumulative(a >> 8), pl.histogram, bins, Operand(short, (3, 300)), tops, is_msb=True),
        Call(
            cumulative(r[r >> 8 == t] & 255 for r, t in zip(a, tops, strict=False)),
            pl.histogram,
            bins,
            Operand(short, (3, 300)),
            tops,
            is_msb=False,
        ),
        Call(cumulative(b >> 24), pl.histogram, bins, Operand(long, (3, 300)), prefix, is_msb=True),
        Call(
            cumulative(r[r >> 8 == 0x010203] & 255 for r in b),
            pl.histogram,
            bins,
            Operand(long, (3, 300)),
            prefix,
            is_msb=False,
        ),
    )
