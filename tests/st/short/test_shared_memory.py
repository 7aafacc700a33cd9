"""Tiles that do not fit side by side share memory when their lifetimes do not meet."""

import itertools
import random

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.analysis.lifetimes import Lifetime
from pypto_pro.analysis.tiles import placed_tiles
from pypto_pro.language import vf
from pypto_pro.passes.transforms.free_space import FreeSpace, Request, share
from tests.support import NUMPY, assert_same, compile_kernel, cpu_only, error_of, kernel_from, launch

WIDE = 25 * 1024
"""FP32 elements. UB holds two such tiles, and not three."""
BIG = pl.TileType([1, WIDE], pl.DT_FP32)
Matrix = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]
PRELUDE = f"BIG = pl.TileType([1, {WIDE}], pl.DT_FP32)"


def numbers(shape):
    return np.random.default_rng(3).integers(-99, 99, shape).astype(np.float32)


def test_short_tiles_can_be_loaded_in_a_full_ub():
    @pl.jit
    def kernel(x: Matrix, y: Matrix):
        large = pl.make_tile(pl.TileType([1, 248 * 256 - 64], pl.DT_FP32))
        first, second = (pl.make_tile(pl.TileType([1, 32], pl.DT_FP32)) for _ in range(2))
        with pl.section_vector():
            pl.load(first, x, [0, 0])
            pl.load(second, x, [1, 0])
            with pl.vector_scope():
                for at in vf.lanes(first):
                    vf.store_as(large, vf.load_as(first, at) + vf.load_as(second, at), at)
            pl.store(y, large, [0, 0], clip=True)

    x, y = numbers((2, 32)), np.zeros((1, 32), np.float32)

    launch(kernel, x, y)

    assert_same(y[0], x[0] + x[1])


def at_the_top_of_ub(dtype, lanes, start, count):
    """Copies `count` elements from element `start` of a tile of 32, which ends where UB does."""

    @pl.jit
    def kernel(x: pl.Tensor[[32], dtype], y: pl.Tensor[[32], lanes]):
        top = pl.make_tile_group(type=pl.TileType([1, 32], dtype), addrs=248 * 1024 - 4 * dtype.bits, mutex_ids=[0])
        with pl.section_vector():
            src = top.current()
            pl.load(src, x, [0])
            for dst in pl.stream(out=y[:count], size=32):
                with pl.vector_scope():
                    for at in vf.lanes(count, lanes):
                        vf.store_as(dst, vf.load_as(src, start + at, lanes), at)

    return kernel


@pytest.mark.parametrize("start", [0, 5])
@pytest.mark.parametrize(
    ("dtype", "lanes"), [(pl.DT_FP32, pl.DT_FP32), (pl.DT_FP16, pl.DT_FP32), (pl.DT_INT64, pl.DT_INT8)]
)
def test_a_tail_can_be_loaded_at_the_very_top_of_ub(dtype, lanes, start):
    x, y = numbers(32).astype(NUMPY[dtype]), np.zeros(32, NUMPY[lanes])

    launch(at_the_top_of_ub(dtype, lanes, start, 32 - start), x, y)

    assert_same(y, np.pad(x[start:], (0, start)))


@cpu_only
def test_the_lanes_from_past_the_top_of_ub_are_undefined():
    problem = error_of(at_the_top_of_ub(pl.DT_FP32, pl.DT_FP32, 8, 25), numbers(32), numbers(32))

    assert problem.kind == "undefined-data" and "outside a tile" in problem.message


@cpu_only
def test_a_tile_does_not_inherit_the_data_of_one_that_shares_its_bytes():
    @pl.jit
    def kernel(x: Matrix, y: Matrix, count: pl.DT_INT64):
        with pl.section_vector():
            for row in pl.range(3):
                tiles = [pl.make_tile(BIG) for _ in range(3)]
                for tile in tiles[:2]:
                    pl.load(tile, x, [row, 0])
                pl.add(tiles[0], tiles[0], tiles[1])
                with pl.vector_scope():
                    for at in vf.lanes(count):
                        vf.store_as(tiles[2], vf.load_as(tiles[0], at), at)
                pl.store(y, tiles[2], [row, 0])

    x, y = numbers((3, WIDE)), np.zeros((3, WIDE), np.float32)

    launch(kernel, x, y, WIDE)
    problem = error_of(kernel, x, y.copy(), WIDE - 1)

    assert_same(y, x + x)
    assert problem.kind == "undefined-data" and "never written" in problem.message


@cpu_only
def test_a_tile_inherits_no_data_on_a_path_that_goes_round_its_first_write():
    @pl.jit
    def kernel(x: Matrix, y: Matrix, path: pl.DT_INT64):
        with pl.section_vector():
            first, doubled, result = [pl.make_tile(BIG) for _ in range(3)]
            pl.load(first, x, [0, 0])
            pl.add(doubled, first, first)
            if path == 0:
                pl.store(y, first, [1, 0])
            elif path == 1:
                pl.add(result, doubled, doubled)
            elif path == 2:
                pl.move(result, doubled)
            pl.store(y, result, [0, 0])

    x, y = numbers((1, WIDE)), np.zeros((2, WIDE), np.float32)

    for path, factor in (1, 4), (2, 2):
        launch(kernel, x, y, path)
        assert_same(y[0], factor * x[0])
    for path in 0, 3:
        problem = error_of(kernel, x, y, path)
        assert problem.kind == "undefined-data" and "pl.store(y, result" in problem.span.text


@pytest.mark.parametrize("width", [1, 63, 64, 65, 3 * 12288 + 1])
def test_streams_that_follow_one_another_in_a_loop_share_their_buffers(width):
    @pl.jit
    def kernel(x: Matrix, y: Matrix, z: Matrix):
        with pl.section_vector():
            for row in pl.share(x.shape[0]):
                for src, dst in pl.stream(x[row, :], out=y[row, :], size=12288):
                    pl.add(dst, src, src)
                for src, dst in pl.stream(x[row, :], out=z[row, :], size=9000, depth=3):
                    pl.mul(dst, src, src)

    x = numbers((5, width))
    y, z = np.zeros_like(x), np.zeros_like(x)

    launch(kernel, x, y, z, blocks=2)

    assert_same(y, 2 * x)
    assert_same(z, x * x)


def test_a_tile_that_a_loop_carries_keeps_its_bytes_while_the_others_take_turns():
    @pl.jit
    def kernel(x: Matrix, y: Matrix):
        with pl.section_vector():
            total, first, second = (pl.make_tile(BIG) for _ in range(3))
            pl.expands(total, 0)
            for row in pl.range(0, x.shape[0], 2):
                pl.load(first, x, [row, 0])
                pl.add(total, total, first)
                pl.load(second, x, [row + 1, 0])
                pl.sub(total, total, second)
            pl.store(y, total, [0, 0])

    x, y = numbers((6, WIDE)), np.zeros((1, WIDE), np.float32)

    launch(kernel, x, y)

    assert_same(y, x[::2].sum(0) - x[1::2].sum(0))


def stage(x, y, row, size, before):
    """Adds a row to the tile before, if there is one, and stores the sum."""
    tile = pl.make_tile(pl.TileType([1, size], pl.DT_FP32))
    pl.load(tile, x, [row, 0])
    if before is not None:
        pl.add(tile[:, :64], tile[:, :64], before[:, :64])
    pl.store(y, tile, [row, 0])
    return tile


@pytest.mark.parametrize("seed", range(3))
def test_a_chain_of_tiles_of_random_sizes_keeps_its_data(seed):
    sizes = (np.random.default_rng(seed).integers(100, 250, 6) * 64).tolist()

    @pl.jit
    def kernel(x: Matrix, y: Matrix):
        with pl.section_vector():
            for row in pl.range(0, x.shape[0], 6):
                a = stage(x, y, row, sizes[0], None)
                b = stage(x, y, row + 1, sizes[1], a)
                c = stage(x, y, row + 2, sizes[2], b)
                d = stage(x, y, row + 3, sizes[3], a)
                stage(x, y, row + 4, sizes[4], c)
                stage(x, y, row + 5, sizes[5] + 12800, d)

    x = numbers((12, 29000))
    y, expected = np.zeros_like(x), np.zeros_like(x)
    for row in range(12):
        size, before = sizes[row % 6] + 12800 * (row % 6 == 5), [None, 1, 1, 3, 2, 2][row % 6]
        expected[row, :size] = x[row, :size]
        expected[row, :64] += expected[row - before, :64] if before else 0

    launch(kernel, x, y)

    assert_same(y, expected)


def test_the_cube_shares_its_memories_too():
    def square(x, y):
        mat = pl.make_tile(pl.TileType([160, 160], pl.DT_FP16, pl.MemorySpace.Mat))
        left = pl.make_tile(pl.TileType([160, 160], pl.DT_FP16, pl.MemorySpace.Left))
        right = pl.make_tile(pl.TileType([160, 160], pl.DT_FP16, pl.MemorySpace.Right))
        acc = pl.make_tile(pl.TileType([160, 160], pl.DT_FP32, pl.MemorySpace.Acc))
        pl.load(mat, x, [0, 0])
        pl.move(left, mat)
        pl.move(right, mat)
        pl.matmul(acc, left, right)
        pl.store(y, acc, [0, 0])

    @pl.jit
    def kernel(x: pl.Tensor[[3, 160, 160], pl.DT_FP16], y: pl.Tensor[[3, 160, 160], pl.DT_FP32]):
        with pl.section_cube():
            [square(x[i, :, :], y[i, :, :]) for i in range(3)]

    x, y = numbers((3, 160, 160)), np.zeros((3, 160, 160), np.float32)

    launch(kernel, x.astype(np.float16), y)

    assert_same(y, x @ x)


def test_tiles_that_fit_share_nothing(tmp_path):
    body = "a, b = pl.make_tile(BIG), pl.make_tile(BIG)\na[0, 0] = 1\nb[0, 0] = 1"

    (function,) = compile_kernel(kernel_from(tmp_path, body, PRELUDE)).ir.functions

    assert not any(a.overlaps(b) for a, b in itertools.combinations(placed_tiles(function), 2))


@pytest.mark.parametrize(
    "use_of_a",
    [
        "a[0, i] = 1; out[0] = a[0, 0]",
        "pl.add(a, a, 1)",
        "pl.expands(a[:, :8], 1); out[0] = a[0, 9]",
        "pl.set_validshape(a, [1, i]); pl.expands(a, 1); out[0] = a[0, 9]",
        "if i == 0: pl.expands(a, 1)\n    out[0] = a[0, 0]",
    ],
)
def test_contents_that_may_outlive_an_iteration_are_not_given_away(tmp_path, use_of_a):
    body = f"""
a, b, c = pl.make_tile(BIG), pl.make_tile(BIG), pl.make_tile(BIG)
for i in pl.range(n):
    {use_of_a}
    pl.expands(b, 2)
    pl.add(c, b, b)
"""
    compile_kernel(kernel_from(tmp_path, body.replace(use_of_a, "pl.expands(a, 1); out[0] = a[0, 0]"), PRELUDE))

    assert error_of(compile_kernel, kernel_from(tmp_path, body, PRELUDE)).kind == "memory-overflow"


def test_the_slot_before_the_cursor_outlives_an_iteration(tmp_path):
    body = """
pair, other = pl.make_tile_group(type=BIG, depth=2), pl.make_tile(BIG)
for i in pl.range(n):
    new = pair.next()
    pl.expands(new, 1)
    pl.add(new, new, OPERAND)
    pl.expands(other, 2)
"""
    compile_kernel(kernel_from(tmp_path, body.replace("OPERAND", "new"), PRELUDE))

    kernel = kernel_from(tmp_path, body.replace("OPERAND", "pair.previous()"), PRELUDE)
    assert error_of(compile_kernel, kernel).kind == "memory-overflow"


@pytest.mark.parametrize(("auto_mutex", "ids"), [(False, None), (True, [5])])
def test_tiles_that_the_compiler_cannot_order_share_nothing(auto_mutex, ids):
    @pl.jit(auto_mutex=auto_mutex)
    def kernel(n: pl.DT_INT64):
        with pl.section_vector():
            [pl.expands(pl.make_tile_group(type=BIG, mutex_ids=ids).next(), 1) for _ in range(3)]

    assert error_of(compile_kernel, kernel).kind == "memory-overflow"


def test_random_requests_never_meet_in_both_space_and_time():
    source, solved = random.Random(4), 0
    for _ in range(500):
        starts = [source.randrange(1, 30) for _ in range(10)]
        requests = [Request(source.randrange(1, 300), Lifetime(at, at + source.randrange(8))) for at in starts]
        free = FreeSpace(1024, 32)
        free.take(512, 40)

        addresses = share(dict(enumerate(requests)), free) or {}

        solved += bool(addresses)
        cells = [
            (block, time)
            for key, start in addresses.items()
            for block in range(start // 32, (start + requests[key].size + 31) // 32)
            for time in range(requests[key].lifetime.first, requests[key].lifetime.last + 1)
        ]
        assert len(cells) == len(set(cells)) and all(start % 32 == 0 for start in addresses.values())
        assert {block for block, _ in cells} <= set(range(32)) - {16, 17}
    assert solved > 250
