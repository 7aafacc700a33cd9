"""What the tests of estimates share."""

import numpy as np

import pypto_pro.language as pl
from pypto_pro import timing

Pipe = pl.PipeType
Matrix = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]


def estimate_of(kernel, *arguments, blocks=1, chip="950PR_9589", **options):
    with timing.record(chip, **options) as launches:
        kernel[None, blocks](*arguments)
    (launch,) = launches
    return launch


def tiles(shape, dtype=pl.DT_FP32, memory=pl.MemorySpace.Vec, depth=1):
    tile_type = pl.TileType(shape=shape, dtype=dtype, target_memory=memory)
    return pl.make_tile_group(type=tile_type, depth=depth)


def order(first, second):
    pl.system.sync_src(first, second, 0)
    pl.system.sync_dst(first, second, 0)


def on_pipe_v(work, *numbers, shape=(1, 8192)):
    """The estimate of a kernel whose pipe V does only `work(source, target, n)`, for each n of `numbers`."""
    rows, columns = shape

    @pl.jit
    def kernel(x: Matrix, n: pl.DT_INT32):
        with pl.section_vector():
            tile_type = pl.TileType(shape=[rows, columns], dtype=pl.DT_FP32)
            source = pl.make_tile(tile_type, addr=0)
            target = pl.make_tile(tile_type, addr=4 * rows * columns)
            pl.load(source, x, [0, 0])
            order(Pipe.MTE2, Pipe.V)
            work(source, target, n)

    return [estimate_of(kernel, np.ones(shape, np.float32), n) for n in numbers]


def scaling(chunk, depth):
    """A kernel that doubles a matrix of `chunk` columns. The blocks take rows in turn."""

    @pl.jit
    def scale(x: Matrix, out: Matrix):
        with pl.section_vector():
            group = tiles([1, chunk], depth=depth)
            for row in pl.range(pl.get_block_idx(), x.shape[0], pl.get_block_num()):
                tile = group.next()
                pl.load(tile, x, [row, 0])
                pl.mul(tile, tile, 2.0)
                pl.store(out, tile, [row, 0])

    return scale
