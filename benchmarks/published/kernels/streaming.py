"""Kernels that stream a large tensor through the vector cores.

Mutexes order the pipes, where the measured programs have flags to the same effect.
"""

from functools import partial

import numpy as np

import pypto_pro.language as pl
from benchmarks.published.kernels.program import LANES, Operand, Pipe, Program, given, order_pipes, vector_tiles
from pypto_pro.language import Vf as vf

SIDE = 8192
CORES = 64
CUBIC, SLOPE = 0.044715, -1.595769


def gelu(x, mask):
    y = vf.mul(vf.mul(x, x, mask), x, mask)
    y = vf.add(x, vf.muls(y, CUBIC, mask), mask)
    y = vf.exp(vf.muls(y, SLOPE, mask), mask)
    return vf.div(x, vf.adds(y, 1.0, mask), mask)


def expected_gelu(x):
    return x / (1 + np.exp(np.minimum(SLOPE * (x + CUBIC * x**3), 700)))


def bell(y, mask):
    y = vf.adds(y, 1.0, mask)
    y = vf.muls(vf.mul(y, y, mask), -0.5, mask)
    return vf.exp(vf.adds(y, 1.0, mask), mask)


def gelu_and_bell(x, mask):
    return bell(gelu(x, mask), mask)


def apply_at(formula, source, target, count, offset):
    mask = vf.update_mask(count - offset)
    values = vf.load_align(source, offset)
    vf.store_align(target, formula(values, mask), mask, offset)


def apply(formula, source, target, count, copies=1):
    registers = count // LANES
    trips = registers // copies
    for i in pl.range(trips):
        [apply_at(formula, source, target, count, (i * copies + copy) * LANES) for copy in range(copies)]
    [apply_at(formula, source, target, count, i * LANES) for i in range(trips * copies, registers)]


@pl.vector_function
def half_lanes(x, out):
    mask = vf.create_mask(pattern=pl.MaskPattern.VL32)
    for i in pl.range(256):
        vf.store_align(out, gelu_and_bell(vf.load_align(x, i * 32), mask), mask, i * 32)


@pl.vector_function
def one_loop(x, out):
    apply(gelu_and_bell, x, out, 8192)


@pl.vector_function
def two_loops(x, out, copies):
    # The measured program has no barrier between them, and counts on the loops' length.
    apply(gelu, x, out, 8192, copies)
    apply(bell, out, out, 8192, copies)  # pypto: ignore[missing-mem-bar]


def thirteen_operations(function, *arguments, assumes="", small):
    rows, cores = (12, 4) if small else (SIDE, CORES)
    share, width = rows // (cores // 2), SIDE // 2

    def body(x, out):
        with pl.section_vector():
            x_tiles = vector_tiles([2, width], pl.DT_FP32, 2)
            out_tiles = vector_tiles([2, width], pl.DT_FP32, 2)
            top, left = pl.get_block_idx() // 2 * share, pl.get_block_idx() % 2 * width
            for row in pl.range(top, top + share, 2):
                x_tile, out_tile = x_tiles.next(), out_tiles.next()
                pl.load(x_tile, x, [row, left])
                function(x_tile, out_tile, *arguments)
                pl.store(out, out_tile, [row, left])

    def expected(x):
        return np.exp(1 - (expected_gelu(x) + 1) ** 2 / 2)

    return Program(body, [given((rows, SIDE)), Operand((rows, SIDE))], expected, cores, assumes)


def to_nz(stride, *, small):
    height, width, strip = 144, 128, 16
    grid, share = (2, 256) if small else (8, 1024)
    side = grid * share

    @pl.vector_function
    def rearrange(x, out, rows):
        mask = vf.create_mask(dtype=pl.DT_FP16)
        by_blocks = pl.DataCopyMode.DATA_BLOCK_COPY
        for row in pl.range(rows):
            values = vf.load_align(x, row * width)
            vf.store_align(out + row * strip, values, mask, data_copy_mode=by_blocks, block_stride=stride)

    def body(x, out):
        with pl.section_vector():
            x_tiles = vector_tiles([height, width], pl.DT_FP16, 2)
            out_tiles = vector_tiles([width // strip, stride * strip], pl.DT_FP16, 2)
            top, left = pl.get_block_idx() // grid * share, pl.get_block_idx() % grid * share
            for row in pl.range(top, top + share, height):
                rows = pl.min(height, top + share - row)
                for column in pl.range(left, left + share, width):
                    x_tile, out_tile = x_tiles.next(), out_tiles.next()
                    pl.set_validshape(x_tile, [rows, width])
                    pl.set_validshape(out_tile, [width // strip, rows * strip])
                    pl.load(x_tile, x, [row, column])
                    rearrange(x_tile, out_tile, rows)
                    pl.store(out, out_tile, [column // strip, row * strip])

    def expected(x):
        return x.reshape(side, -1, strip).transpose(1, 0, 2)

    operands = [given((side, side), pl.DT_FP16), Operand((side // strip, side * strip), pl.DT_FP16)]
    assumes = "Each core has 1024 rows, so its last tile has 16, not the 128 that are stated."
    return Program(body, operands, expected, grid * grid, assumes)


def add_by_tiles(cores, chunk, depth=1, *, hint=None, assumes="", small):
    share = 2 * chunk + 1024 if small else SIDE * SIDE // cores
    cores = min(cores, 2) if small else cores

    def body(x, y, out):
        with pl.section_vector():
            groups = [vector_tiles([1, chunk], pl.DT_FP16, depth) for _ in range(3)]
            core = pl.get_block_idx()
            for start in pl.range(0, share, chunk):
                x_tile, y_tile, out_tile = [group.next() for group in groups]
                if share % chunk:
                    count = pl.min(chunk, share - start)
                    [pl.set_validshape(tile, [1, count]) for tile in (x_tile, y_tile, out_tile)]
                pl.load(x_tile, x, [core, start], l2_cache_mode=hint)
                pl.load(y_tile, y, [core, start], l2_cache_mode=hint)
                pl.add(out_tile, x_tile, y_tile)
                pl.store(out, out_tile, [core, start])

    addend = given((cores, share), pl.DT_FP16)
    return Program(body, [addend, addend, Operand(addend.shape, pl.DT_FP16)], np.add, cores, assumes)


add_double_buffered = partial(
    add_by_tiles, CORES, 21120, 2, assumes="Chunks of 21120: six of 21760 exceed our 248 KiB of UB."
)


def add_by_scalars(*, small):
    chunk, repeats = 4096, 256
    length = 2 * chunk if small else SIDE * SIDE // repeats

    def body(x, y, out):
        with pl.section_vector():
            # With addresses they have no mutexes, which each element would take.
            tile_type = pl.TileType(shape=[1, chunk], dtype=pl.DT_FP16)
            x_tile, y_tile, out_tile = [pl.make_tile(tile_type, addr=2 * chunk * n) for n in range(3)]
            for start in pl.range(0, length, chunk):
                pl.load(x_tile, x, [0, start])
                pl.load(y_tile, y, [0, start])
                order_pipes(Pipe.MTE2, Pipe.S)
                for i in pl.range(chunk):
                    out_tile[0, i] = x_tile[0, i] + y_tile[0, i]
                order_pipes(Pipe.S, Pipe.MTE3)
                pl.store(out, out_tile, [0, start])
                order_pipes(Pipe.S, Pipe.MTE2)
                order_pipes(Pipe.MTE3, Pipe.S)

    addend = given((1, length), pl.DT_FP16)
    operands = [addend, addend, Operand(addend.shape, pl.DT_FP16)]
    return Program(body, operands, np.add, assumes=f"1/{repeats} of the chunks are run.", repeats=repeats)


def scale_rows(rows, columns, *, small):
    chunk, cores = 8192, CORES
    if small:
        rows, cores = 3, 2

    def body(x):
        with pl.section_vector():
            tiles = vector_tiles([1, chunk], pl.DT_FP32, 2)
            for row in pl.range(pl.get_block_idx(), rows, cores):
                for start in pl.range(0, columns, chunk):
                    tile = tiles.next()
                    pl.set_validshape(tile, [1, pl.min(chunk, columns - start)])
                    pl.load(tile, x, [row, start])
                    pl.mul(tile, tile, 0.5)
                    pl.store(x, tile, [row, start])

    assumes = "Two tiles of 8192 elements, each scaled in place. The cores take rows in turn."
    is_large = 4 * rows * columns > 1e9
    return Program(body, [given((rows, columns))], lambda x: x / 2, cores, assumes, is_large)


BUILDERS = {
    "kernel-gelu13-half-lanes": partial(thirteen_operations, half_lanes),
    "kernel-gelu13-one-loop": partial(thirteen_operations, one_loop),
    "kernel-gelu13-two-loops": partial(thirteen_operations, two_loops, 1),
    "kernel-gelu13-two-loops-u6": partial(thirteen_operations, two_loops, 6, assumes="The copies are in sequence."),
    **{f"kernel-nd2nz-{stride}": partial(to_nz, stride) for stride in (144, 145)},
    "kernel-add-scalar": add_by_scalars,
    "kernel-add-1core": partial(add_by_tiles, 1, 4096),
    "kernel-add-4096": partial(add_by_tiles, CORES, 4096),
    "kernel-add-21760": partial(add_by_tiles, CORES, 21760),
    "kernel-add-21760-double": add_double_buffered,
    "kernel-add-21760-bypass": partial(add_double_buffered, hint=pl.TLoadL2Hint.NotAllocKeep),
    **{
        f"kernel-xent-backward-{rows}x{columns}": partial(scale_rows, rows, columns)
        for rows, columns in [(8192, 32000), (2048, 32000), (1002, 157184), (391, 157184)]
    },
}
