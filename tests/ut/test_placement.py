"""Tiles without addresses."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pypto_pro.language as pl
from pypto_pro.analysis.tiles import placed_tiles
from tests.support import compile_kernel, error_of

KIB = 1024
Space = pl.MemorySpace


def row(size):
    return pl.TileType(shape=[1, size], dtype=pl.DT_UINT8)


def use(*tiles):
    [pl.set_validshape(tile, [1, 1]) for tile in tiles]


def tiles_of(kernel, half=-1):
    return {tile.name: tile for tile in placed_tiles(compile_kernel(kernel).ir.functions[half])}


def vector_kernel(body):
    @pl.jit
    def kernel(n: pl.DT_INT64):
        with pl.section_vector():
            body()

    return kernel


@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 200), st.none() | st.integers(0, 2000)), min_size=1, max_size=8))
def test_automatic_tiles_overlap_nothing(blocks):
    requests = [(32 * size, None if start is None else 32 * start) for size, start in blocks]

    def body():
        use(*[pl.make_tile(row(size), addr=start) for size, start in requests])

    tiles = list(tiles_of(vector_kernel(body)).values())

    assert [tile.end - tile.start for tile in tiles] == [size for size, _ in requests]
    for (a, (_, pin_a)), (b, (_, pin_b)) in itertools.combinations(zip(tiles, requests, strict=True), 2):
        assert a.end <= b.start or b.end <= a.start or None not in (pin_a, pin_b)
    assert all(pin in (None, tile.start) for tile, (_, pin) in zip(tiles, requests, strict=True))


def test_gaps_between_pinned_tiles_are_filled_to_the_last_byte():
    def body():
        small = pl.make_tile(row(8 * KIB))
        large = pl.make_tile(row(200 * KIB))
        pl.make_tile(row(32), addr=200 * KIB, size=40 * KIB)
        use(small, large)

    tiles = tiles_of(vector_kernel(body))

    assert (tiles["large"].start, tiles["small"].start) == (0, 240 * KIB)


def test_an_unused_tile_takes_no_room():
    def body():
        pl.make_tile_group(type=row(200 * KIB), depth=3)
        wanted = pl.make_tile(row(248 * KIB))
        use(wanted)

    assert list(tiles_of(vector_kernel(body))) == ["wanted"]


def test_ids_are_automatic_only_where_the_address_is():
    def body():
        mine = pl.make_tile_group(type=row(32), mutex_ids=[0, 1])
        pair = pl.make_tile_group(type=row(32), depth=2)
        single = pl.make_tile_group(type=row(32))
        lone = pl.make_tile(row(32))
        bare = pl.make_tile_group(type=row(32), mutex_ids=[])
        pinned = pl.make_tile(row(32), addr=0)
        use(mine, pair, single, lone, bare, pinned)

    ids = {name: tile.mutex_ids for name, tile in tiles_of(vector_kernel(body)).items()}

    assert (ids.pop("bare"), ids.pop("pinned"), ids["mine_0"], ids["mine_1"]) == ((), (), (0,), (1,))
    assert len(ids) == len(set(ids.values())) == 6 and all(len(held) == 1 for held in ids.values())


@pytest.mark.parametrize(
    ("space", "pinned_at", "expected"), [(Space.Mat, 32, 544), (Space.Left, 0, 512), (Space.Right, 512, 1024)]
)
def test_each_memory_is_placed_on_its_own(space, pinned_at, expected):
    @pl.jit
    def kernel(n: pl.DT_INT64):
        with pl.section_cube():
            pl.make_tile(pl.TileType([16, 16], pl.DT_FP16, space), addr=pinned_at)
            free = pl.make_tile(pl.TileType([32, 32], pl.DT_FP16, space))
            acc = pl.make_tile(pl.TileType([32, 32], pl.DT_FP32, Space.Acc))
            use(free, acc)

    tiles = tiles_of(kernel)

    assert (tiles["free"].start, tiles["acc"].start) == (expected, 0)


def test_addresses_are_aligned_and_a_single_row_of_the_cube_gets_whole_boxes():
    @pl.jit
    def kernel(n: pl.DT_INT64):
        with pl.section_cube():
            pl.make_tile(pl.TileType([16, 16], pl.DT_FP16, Space.Left), addr=0, size=520)
            left = pl.make_tile(pl.TileType([16, 16], pl.DT_FP16, Space.Left))
            acc = pl.make_tile_group(type=pl.TileType([1, 16], pl.DT_FP32, Space.Acc), depth=2)
            use(left, acc)

    tiles = tiles_of(kernel)

    assert (tiles["left"].start, tiles["acc_1"].start) == (1024, 1024)


def test_both_halves_agree_on_a_shared_tile_and_avoid_each_other():
    @pl.jit
    def kernel(n: pl.DT_INT64):
        with pl.section_cube():
            pl.make_tile(row(64), addr=0)
        with pl.section_vector():
            tile = pl.make_tile(row(256))
            use(tile)
        tile = pl.make_tile(row(128))
        use(tile)

    cube, vector = ([(t.start, t.end) for t in tiles_of(kernel, half).values()] for half in (0, 1))

    assert (cube, vector) == ([(320, 448)], [(64, 320), (320, 448)])


def test_the_error_for_a_full_memory_shows_the_map():
    def body():
        pinned = pl.make_tile(row(KIB), addr=100 * KIB)
        slots = pl.make_tile_group(type=row(80 * KIB), depth=3)
        rest = pl.make_tile(row(32))
        use(pinned, slots, rest)

    found = error_of(compile_kernel, vector_kernel(body))

    assert found.kind == "memory-overflow" and "slots_2 needs 81920 bytes" in found.message
    assert f"need {KIB + 3 * 80 * KIB + 32} bytes in all" in found.message
    assert [note.message for note in found.notes] == [
        "slots_0 takes 0x0 to 0x14000 (81920 bytes)",
        "pinned takes 0x19000 to 0x19400 (1024 bytes)",
        "slots_1 takes 0x19400 to 0x2d400 (81920 bytes)",
        "rest needs 32 bytes too",
    ]


def scaled_matmul(*, left_at=None, scale_at=None, scale_depth=2, obstacle_at=4064):
    def group(shape, dtype, space, addrs=None, depth=2):
        return pl.make_tile_group(type=pl.TileType(shape, dtype, space), addrs=addrs, depth=depth)

    @pl.jit
    def kernel(n: pl.DT_INT64):
        with pl.section_cube():
            pl.make_tile(pl.TileType([16, 2], pl.DT_FP8E8M0, Space.ScaleLeft), addr=obstacle_at)
            left = group([32, 64], pl.DT_FP8E4M3FN, Space.Left, left_at)
            right = group([64, 32], pl.DT_FP8E4M3FN, Space.Right)
            left_scales = group([32, 2], pl.DT_FP8E8M0, Space.ScaleLeft, scale_at, scale_depth)
            right_scales = group([2, 32], pl.DT_FP8E8M0, Space.ScaleRight)
            acc = pl.make_tile(pl.TileType([32, 32], pl.DT_FP32, Space.Acc))
            for _ in pl.range(n):
                pl.matmul_mx(acc, left.next(), right.next(), left_scales.next(), right_scales.next())

    return kernel


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0, 2048]),
        ({"left_at": [8192, 512]}, [8192, 512]),
        ({"scale_at": [256, 1024]}, [4096, 16384]),
        ({"obstacle_at": 32}, [1024, 3072]),
    ],
)
def test_mx_scales_lie_at_a_sixteenth_of_their_data(options, expected):
    starts = {}
    for tile in tiles_of(scaled_matmul(**options)).values():
        starts.setdefault(tile.space, []).append(tile.start)

    assert (starts[Space.Left], starts[Space.ScaleLeft]) == (expected, [start >> 4 for start in expected])
    assert (starts[Space.Right], starts[Space.ScaleRight]) == ([0, 2048], [0, 128])


@pytest.mark.parametrize(
    ("options", "phrase"),
    [({"scale_depth": 1}, "needs one scale tile"), ({"left_at": 0, "obstacle_at": 128}, "must lie at 0x80")],
)
def test_mx_scales_that_cannot_follow_their_data_are_refused(options, phrase):
    assert phrase in error_of(compile_kernel, scaled_matmul(**options)).message


def test_tiles_keep_clear_of_the_scratch_of_init_output():
    @pl.jit
    def kernel(out: pl.Tensor[[64], pl.DT_FP32]):
        with pl.section_vector():
            mine = pl.make_tile(row(16 * KIB))
            use(mine)
            pl.init_output(out, size=64)

    mine = tiles_of(kernel)["mine"]

    assert mine.start == 8 * KIB and mine.mutex_ids != (0,)


@pl.vector_function(mode="simt", max_threads=32)
def clear(tile):
    tile[0, pl.simt.linear_thread_idx()] = 0


def test_threads_leave_tiles_216_kib():
    def body(spare):
        large, small = pl.make_tile(row(215 * KIB)), pl.make_tile(row(spare))
        use(large)
        clear[32](small)

    def fitting():
        body(KIB)

    def overflowing():
        body(KIB + 32)

    assert max(tile.end for tile in tiles_of(vector_kernel(fitting)).values()) == 216 * KIB
    found = error_of(compile_kernel, vector_kernel(overflowing))
    assert "216 KiB" in found.message and "takes 0x0 to 0x35c00" in found.notes[-1].message


def test_tiles_have_their_names_when_a_tuple_or_a_helper_makes_them():
    def fresh():
        return pl.make_tile(row(KIB))

    def body():
        first, pair = pl.make_tile(row(KIB)), pl.make_tile_group(type=row(KIB), depth=2)
        second, third = fresh(), fresh()
        [use(tile) for tile in (first, pair[0], pair[1], second, third)]

    assert set(tiles_of(vector_kernel(body))) == {"first", "pair_0", "pair_1", "second", "third"}
