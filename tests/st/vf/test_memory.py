import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from tests.st.vf.layouts import WIDTHS, noise, put, run_bits, untouched
from tests.support import Bytes, assert_same, launch, run_vf

BY_BLOCKS = pl.DataCopyMode.DATA_BLOCK_COPY
M3 = pl.MaskPattern.M3


def merged(dtype, active, values):
    """A register's worth of memory after `values` were written to its start, where `active`."""
    memory = untouched(dtype)
    memory[: len(values)][active] = values[active]
    return memory


@pytest.mark.parametrize(
    "dtype", [*WIDTHS, pl.DT_UINT64, pl.DT_BF16, pl.DT_BOOL, pl.DT_FP8E8M0, pl.DT_HF8, pl.DT_FP4E1M2]
)
def test_every_way_of_addressing_reaches_the_same_elements(dtype):
    n = 256 // dtype.size

    @pl.vector_function
    def copy(src, out):
        preg = vf.create_mask(pattern=M3, dtype=dtype)
        for i in pl.range(2):
            vf.store_align(out, vf.load_align(src, i * n), preg, i * n)
            vf.store_align(out + 2 * n + i * n, vf.load_align(src + i * n), preg)
            vf.store_align(out + 4 * n, vf.load_align(src, n, post_update=True), preg, n, post_update=True)
            at = vf.create_addr_reg(i, n, dtype=dtype)
            vf.store_align(out + 6 * n, vf.load_align(src, at), preg, at)
            vf.store_align(dst=out, src=vf.load_align(src=src, offset=[0, i * n]), mask=preg, offset=[0, (8 + i) * n])

    x = noise(dtype, 2)

    expected = [merged(dtype, np.arange(n) % 3 == 0, row) for row in x.reshape(2, n)]
    assert_same(run_bits(copy, dtype, x, registers=10), expected * 5)


def test_offsets_count_the_elements_of_the_tile_whatever_the_register():
    @pl.vector_function
    def copy(src, out):
        narrow, wide = vf.load_align(src, 16, dtype=pl.DT_UINT8), vf.load_align(src, 32, dtype=pl.DT_INT64)
        words = vf.load_align(src, 48, dtype=pl.DT_INT32, post_update=True)
        words = vf.load_align(src, 0, dtype=pl.DT_INT32, post_update=True)
        put(out, pl.DT_UINT16, narrow, wide, words)

    x = noise(pl.DT_UINT16, 2)

    assert_same(run_bits(copy, pl.DT_UINT16, x, registers=3), [x[n : n + 128] for n in (16, 32, 48)])


def test_a_cursor_starts_again_when_its_expression_changes():
    @pl.vector_function
    def append(at, x):
        vf.store_align(at, x, vf.update_mask(8), 8, post_update=True)

    @pl.vector_function
    def write(src, out):
        for i in pl.range(2):
            row = out + 32 * i
            for j in pl.range(2):
                vf.store_align(row, vf.load_align(src, 64 * j), vf.update_mask(8), 8, post_update=True)
                vf.store_align(out + 32 * i + 16, vf.load_align(src, 64 * j), vf.update_mask(8), 8, post_update=True)
        append(out + 64, vf.load_align(src))
        append(out + 64, vf.load_align(src, 64))

    x = noise(pl.DT_FP32, 2)

    assert_same(run_bits(write, pl.DT_FP32, x, registers=2).ravel()[:80], np.tile([*x[:8], *x[64:72]], 5))


def test_an_address_register_follows_nested_loops():
    @pl.vector_function
    def transpose(src, out):
        for i in pl.range(2):
            outer = vf.create_addr_reg(3 * 64)
            for j in pl.range(3):
                x = vf.load_align(src, vf.create_addr_reg(3 * 64, 64))
                vf.store_align(out, x, vf.create_mask(), vf.create_addr_reg(j, 2 * 64, i, 64))
                vf.store_align(
                    out + 384 + 64 * j, vf.load_align(src, outer), vf.create_mask(), vf.create_addr_reg(i, 192)
                )

    x = noise(pl.DT_FP32, 6)
    rows = x.reshape(6, 64)

    assert_same(run_bits(transpose, pl.DT_FP32, x, registers=12), rows[[0, 3, 1, 4, 2, 5, 0, 0, 0, 3, 3, 3]])


@pytest.mark.parametrize("dtype", WIDTHS[:3])
def test_load_distributions_spread_memory_over_the_lanes(dtype):
    x = noise(dtype, 3)
    n, block = 256 // dtype.size, 32 // dtype.size
    y = x[block:]
    expected = {
        "BRC": np.full(n, y[0]),
        "BLK": np.tile(y[:block], 8),
        "UNPK": np.stack([y[: n // 2], 0 * y[: n // 2]], 1).ravel(),
        "UNPK4": y.view(np.uint8)[:64].astype(np.uint32).view(x.dtype),
        **({"US": y[: n // 2].repeat(2), "DS": y[: 2 * n : 2]} if dtype.size < 4 else {}),
        **({"E2B": y[:8].repeat(block)} if dtype.size > 1 else {}),
    }
    dists = [pl.LoadDist[name] for name in expected]
    dists += [pl.LoadDist.__members__.get(f"{name}_B{dtype.bits}", pl.LoadDist[name]) for name in expected]

    @pl.vector_function
    def spread(src, out):
        even, odd = vf.load_align(src, block)
        put(out, dtype, even, odd, *[vf.load_align(src, block, dist=dist) for dist in dists])

    out = run_bits(spread, dtype, x, registers=2 + len(dists))
    assert_same(out, [y[: 2 * n : 2], y[1 : 2 * n : 2], *expected.values(), *expected.values()])


@pytest.mark.parametrize("dtype", WIDTHS[:3])
def test_first_element_and_interleaved_stores(dtype):
    n = 256 // dtype.size

    @pl.vector_function
    def write(src, out):
        a, b = vf.load_align(src), vf.load_align(src, n)
        vf.store_align(out, a, vf.update_mask(0, dtype=dtype), 3, dist=pl.StoreDist.FIRST_ELEMENT)
        vf.store_align(out + n, a, b, vf.create_mask(dtype=dtype), dist=pl.StoreDist.INTLV)

    x = noise(dtype, 2)

    expected = [merged(dtype, np.arange(n) == 3, np.full(n, x[0])), *x.reshape(2, n).T.reshape(2, n)]
    assert_same(run_bits(write, dtype, x, registers=3), expected)


@pytest.mark.parametrize(
    ("dist", "register", "lanes", "stored"),
    [
        ("PACK", pl.DT_UINT8, pl.DT_UINT16, pl.DT_UINT8),
        ("PACK_B16", pl.DT_UINT16, pl.DT_UINT16, pl.DT_UINT8),
        ("PACK_B32", pl.DT_FP16, pl.DT_FP32, pl.DT_FP16),
        ("PACK", pl.DT_INT32, pl.DT_INT32, pl.DT_INT16),
        ("PACK", pl.DT_INT64, pl.DT_INT64, pl.DT_INT32),
        ("PACK4", pl.DT_INT8, pl.DT_INT32, pl.DT_INT8),
    ],
)
def test_packing_stores_keep_the_low_part_of_each_active_lane(dist, register, lanes, stored):
    @pl.vector_function
    def write(src, out):
        x, preg = vf.load_align(src, dtype=register), vf.create_mask(pattern=M3, dtype=lanes)
        vf.store_align(out, x, preg, 256 // stored.size, dist=pl.StoreDist[dist])

    x = noise(stored)
    low = x[:: lanes.size // stored.size]

    expected = [untouched(stored), merged(stored, np.arange(len(low)) % 3 == 0, low)]
    assert_same(run_bits(write, stored, x, registers=2), expected)


@pytest.mark.parametrize("dtype", WIDTHS)
def test_blocks_are_loaded_and_stored_a_stride_apart(dtype):
    block = 32 // dtype.size

    @pl.vector_function
    def copy(src, out):
        preg, every = vf.update_mask(2 * block + 1, dtype=dtype), vf.create_mask(dtype=dtype)
        put(out, dtype, vf.load_align(src, preg, data_copy_mode=BY_BLOCKS, block_stride=3))
        vf.store_align(out + 8 * block, vf.load_align(src), preg, data_copy_mode=BY_BLOCKS, block_stride=2)
        for i in pl.range(2):
            x = vf.load_align(src, every, data_copy_mode=BY_BLOCKS, block_stride=1, repeat_stride=8, post_update=True)
            vf.store_align(out + 16 * block, x, every, 2 + i // 2, 1, data_copy_mode=BY_BLOCKS, post_update=True)

    x = noise(dtype, 2)
    blocks = x.reshape(16, block)
    loaded, stored = np.zeros_like(blocks[:8]), untouched(dtype).reshape(8, block)
    loaded[:3], stored[[0, 2]], stored[4, 0] = blocks[[0, 3, 6]], blocks[:2], blocks[2, 0]

    expected = [loaded.ravel(), stored.ravel(), *blocks.reshape(2, 8, block).swapaxes(0, 1).reshape(2, -1)]
    assert_same(run_bits(copy, dtype, x, registers=4), expected)


@pytest.mark.parametrize("dtype", [*WIDTHS, pl.DT_BF16, pl.DT_FP8E5M2])
def test_unaligned_loads_start_at_any_element(dtype):
    n = 256 // dtype.size

    @pl.vector_function
    def copy(src, out):
        once, run = vf.load_unalign_init(), vf.load_unalign_init()
        vf.load_unalign_pre(once, src + 1)
        put(out, dtype, vf.load_unalign(once, src + 1), vf.load(src + 2))
        vf.load_unalign_pre(run, src + 3)
        for i in pl.range(2):
            put(out + (2 + 2 * i) * n, dtype, vf.load_unalign(run, src + 3, n), vf.load(src + 5, 7))

    x = noise(dtype, 3)

    assert_same(run_bits(copy, dtype, x, registers=6), [x[at : at + n] for at in (1, 2, 3, 5, 3 + n, 12)])


@pytest.mark.parametrize("dtype", [*WIDTHS, pl.DT_FP8E5M2])
def test_unaligned_stores_write_only_their_lanes(dtype):
    n = 256 // dtype.size

    @pl.vector_function
    def write(src, out):
        x, run = vf.load_align(src), vf.unalign_reg_for_store()
        for i in pl.range(3):
            vf.store_unalign(out + 1, x, run, 5 + i, post_update=True)
        vf.store_unalign_post(out + 1, run, 0, post_update=True)
        vf.store(out + n + 3, x)
        vf.store(out + n + 3, x, 2, post_update=True)
        for i in pl.range(1):
            at = vf.create_addr_reg(i, n, dtype=dtype)
            vf.store_unalign(out + 3 * n + 1, x, run, at, post_update=True)
            vf.store_unalign_post(out + 3 * n + 1, run, at)

    x, expected = noise(dtype), untouched(dtype, 5)
    expected[1:19], expected[n + 3 : 2 * n + 5] = np.r_[x[:5], x[:6], x[:7]], np.r_[x, x[:2]]
    expected[3 * n + 1 : 4 * n + 1] = x

    assert_same(run_bits(write, dtype, x, registers=5).ravel(), expected)


@pytest.mark.parametrize("dtype", [pl.DT_UINT16, pl.DT_UINT32])
def test_an_unaligned_store_of_a_mask_writes_one_bit_for_each_lane(dtype):
    @pl.vector_function
    def write(_, out):
        run = vf.unalign_reg_for_store()
        for i in pl.range(3):
            vf.store_unalign(out, vf.update_mask(9 + i, dtype=dtype), run)
        vf.store_unalign_post(out, run)

    bits = np.packbits(np.arange(256 // dtype.size) < [[9], [10], [11]], bitorder="little").view(f"u{dtype.size}")

    assert_same(run_bits(write, dtype, noise(dtype))[0], merged(dtype, slice(None), bits))


@pytest.mark.parametrize("old_spelling", [False, True])
def test_squeezed_stores_filter_a_tile_and_count_its_bytes(old_spelling):
    append = vf.store_unalign if old_spelling else vf.squeeze_store_unalign
    finish = vf.store_unalign_post if old_spelling else vf.squeeze_store_unalign_post

    @pl.vector_function
    def positives(src, dst):
        run = vf.unalign_reg_for_store()
        vf.clear_spr()
        for i in pl.range(3):
            x = vf.load_align(src, [i, 0])
            append(dst, vf.squeeze(x, vf.gt(x, 0.0, vf.create_mask())), run)
        finish(dst, run)

    @pl.jit
    def kernel(x: pl.Tensor[[3, 64], pl.DT_FP32], y: pl.Tensor[[3, 64], pl.DT_FP32], n: pl.Tensor[[1, 1], pl.DT_INT64]):
        with pl.section_vector():
            src, dst = [pl.make_tile(pl.TileType(shape=[3, 64], dtype=pl.DT_FP32)) for _ in range(2)]
            pl.load(src, x, [0, 0])
            pl.load(dst, y, [0, 0])
            positives(src, dst)
            pl.store(y, dst, [0, 0])
            n[0, 0] = pl.get_spr()

    x = np.random.default_rng(0).standard_normal((3, 64), np.float32)
    y, size = np.zeros_like(x), np.zeros((1, 1), np.int64)
    launch(kernel, x, y, size)

    assert size == x[x > 0].nbytes
    assert_same(y.ravel(), np.pad(x[x > 0], (0, (x <= 0).sum())))


def test_mem_bar_orders_a_store_before_a_load():
    @pl.vector_function
    def shift(src, out):
        put(out, pl.DT_FP32, vf.load_align(src), vf.full(0.0))
        vf.mem_bar()
        put(out + 128, pl.DT_FP32, vf.load_align(out, 8))

    x = noise(pl.DT_FP32)

    assert_same(run_bits(shift, pl.DT_FP32, x, registers=3)[2], np.pad(x[8:], (0, 8)))


@pytest.mark.parametrize(
    ("dtype", "index"),
    [
        (pl.DT_INT8, pl.DT_UINT16),
        (pl.DT_FP8E4M3FN, pl.DT_UINT16),
        (pl.DT_BF16, pl.DT_UINT16),
        (pl.DT_FP16, pl.DT_UINT32),
        (pl.DT_FP32, pl.DT_INT32),
        (pl.DT_INT64, pl.DT_UINT32),
        (pl.DT_UINT64, pl.DT_UINT64),
    ],
)
def test_gather_and_scatter_follow_their_indices(dtype, index):
    lanes = max(dtype, index, key=lambda d: d.size)
    scatters = (dtype, index) != (pl.DT_FP16, pl.DT_UINT32)

    @pl.vector_function
    def permute(src, indices, gathered, scattered):
        at, preg = vf.load_align(indices), vf.create_mask(pattern=M3, dtype=lanes)
        put(gathered, pl.DT_UINT8, vf.gather(src, at, preg))
        if scatters:
            vf.scatter(scattered, vf.load_align(src), at, preg)

    x, n = noise(dtype, 2), 256 // lanes.size
    at = np.resize(np.random.default_rng(1).permutation(len(x)), 256 // index.size).astype(f"u{index.size}")
    tiles = [Bytes(a.view(np.uint8), d) for a, d in ((x, dtype), (at, index), (untouched(dtype, 2), dtype))]
    gathered, scattered = run_vf(permute, *tiles[:2], out=(np.ones(256, np.uint8), tiles[2]))

    assert_same(gathered.view(f"u{lanes.size}"), x[at[:n]] * (np.arange(n) % 3 == 0))
    expected = untouched(dtype, 2)
    if scatters:
        expected[at[:n:3]] = x[:: lanes.size // dtype.size][:n:3]
    assert_same(scattered.view(x.dtype), expected)


@pytest.mark.parametrize("dtype", WIDTHS[:3])
def test_gather_takes_lanes_of_a_register_or_blocks_of_a_tile(dtype):
    @pl.vector_function
    def permute(src, offsets, out):
        lanes = vf.gather(
            vf.load_align(src), vf.load_align(src, 256 // dtype.size, dtype=pl.DataType[f"UINT{dtype.bits}"])
        )
        every = vf.create_mask(dtype=dtype)
        blocks = vf.gather(src, vf.load_align(offsets), every, data_copy_mode=pl.DataCopyMode.DATA_BLOCK_LOAD)
        put(out, dtype, lanes, blocks)

    x, order = noise(dtype, 2), [15, 0, 3, 3, 8, 1, 14, 2]
    data, index = x.reshape(2, -1)

    out = run_bits(permute, dtype, x, np.resize(np.int32(order) * 32, 64), registers=2)
    assert_same(out, [data[index.astype(np.int64) % len(data)], x.reshape(16, -1)[order].ravel()])
