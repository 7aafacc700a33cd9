"""Loads of FP16 from global memory, back to back, with nothing to wait for."""

from functools import partial

import numpy as np

import pypto_pro.language as pl
from benchmarks.published.kernels.program import Operand, Pipe, Program, order_pipes

UB, L1 = pl.MemorySpace.Vec, pl.MemorySpace.Mat
CORES = {UB: 64, L1: 32}
SIDE = 12288


def loads(memory, shape, tile_shape, walk, cores, reads, small, hint=None):
    """`walk` calls `load` for each tile of one core. All of them go to one buffer.

    To show that each element is read `reads` times, a small program in UB adds each tile to a
    second tensor. Nothing can be stored from L1, but the walks are the same.
    """
    height, width = tile_shape
    echoes = small and memory == UB

    def load(tile, x, total, row, column):
        if shape[1] % width:
            pl.set_validshape(tile, [height, pl.min(width, shape[1] - column)])
        pl.load(tile, x, [row, column], l2_cache_mode=hint)  # pypto: ignore[race]
        if echoes:
            order_pipes(Pipe.MTE2, Pipe.MTE3)
            pl.store(total, tile, [row, column], atomic=pl.AtomicType.AtomicAdd)
            order_pipes(Pipe.MTE3, Pipe.MTE2)

    def run(x, total):
        tile_type = pl.TileType(shape=tile_shape, dtype=pl.DT_FP16, target_memory=memory)
        walk(load, pl.make_tile(tile_type, addr=0), x, total)

    def body(x, total=None):
        if memory == UB:
            with pl.section_vector():
                run(x, total)
        else:
            with pl.section_cube():
                run(x, total)

    x = Operand(shape, pl.DT_FP16, lambda generator, shape: generator.integers(1, 100, shape))
    if echoes:
        return Program(body, [x, Operand(shape, pl.DT_FP16)], partial(np.multiply, reads), cores)
    return Program(body, [x], None, cores)


def own_rows(memory, tile_shape, *, short_by=0, passes=1, slices=1, small):
    """Each core reads its share of the rows: each slice of the columns `passes` times, then the next."""
    height, width = tile_shape
    cores = 2 if small else CORES[memory]
    rows, columns = (4 * height, 4 * width) if small else (SIDE, SIDE)
    share, slice_width = rows // cores, columns // slices

    def walk(load, *operands):
        top = pl.get_block_idx() * share
        for left in pl.range(0, columns, slice_width):
            for _ in pl.range(passes):
                for row in pl.range(top, top + share, height):
                    for column in pl.range(left, left + slice_width, width):
                        load(*operands, row, column)

    return loads(memory, (rows, columns - short_by), tile_shape, walk, cores, passes, small)


def shared_rows(memory, tile_shape, *, is_staggered, small):
    """Every core reads the whole tensor. The measured program, beside the account, turns L2 off for it."""
    height, width = tile_shape
    cores = 2 if small else CORES[memory]
    rows, columns = (3 * height, 2 * width) if small else (8192, 512)
    bands = rows // height

    def walk(load, *operands):
        first = pl.get_block_idx() if is_staggered else 0
        for band in pl.range(first, first + bands):
            for column in pl.range(0, columns, width):
                load(*operands, band % bands * height, column)

    return loads(memory, (rows, columns), tile_shape, walk, cores, cores, small, pl.TLoadL2Hint.NotAllocKeep)


BUILDERS = {
    "load-ub-1x64": partial(own_rows, UB, (1, 64)),
    "load-ub-64x64": partial(own_rows, UB, (64, 64)),
    "load-ub-64x1024": partial(own_rows, UB, (64, 1024)),
    "load-ub-misaligned": partial(own_rows, UB, (64, 1024), short_by=1),
    "load-l1-64x64": partial(own_rows, L1, (64, 64)),
    "load-l1-64x256": partial(own_rows, L1, (64, 256)),
    "load-l1-misaligned": partial(own_rows, L1, (64, 256), short_by=1),
    "load-ub-4-passes": partial(own_rows, UB, (64, 1024), passes=4),
    "load-ub-4-slices": partial(own_rows, UB, (64, 1024), passes=4, slices=4),
    "load-l1-4-passes": partial(own_rows, L1, (64, 1024), passes=4),
    "load-l1-4-slices": partial(own_rows, L1, (64, 1024), passes=4, slices=4),
    "load-ub-shared-same-order": partial(shared_rows, UB, (128, 64), is_staggered=False),
    "load-ub-shared-staggered": partial(shared_rows, UB, (128, 64), is_staggered=True),
    "load-l1-shared-same-order": partial(shared_rows, L1, (256, 64), is_staggered=False),
    "load-l1-shared-staggered": partial(shared_rows, L1, (256, 64), is_staggered=True),
}
