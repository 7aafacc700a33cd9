"""A chain of four stages that computes `(x @ w + offset) @ w + x @ w`, a block of 32 rows at a time."""

import pypto_pro.language as pl

N, HALF = 32, 16
Space = pl.MemorySpace
Inputs = pl.Tensor[[pl.DYNAMIC, N], pl.DT_FP16]
Outputs = pl.Tensor[[pl.DYNAMIC, N], pl.DT_FP32]
SUMS = pl.TileType([HALF, N], pl.DT_FP32)
IN_L1 = pl.TileType([N, N], pl.DT_FP16, Space.Mat)


def multiply(source, cube, results):
    left, acc = cube.left.next(), cube.acc.next()
    pl.move(left, source)
    pl.matmul(acc, left, cube.right)
    pl.move(results.next(), acc, acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)


@pl.pipeline.stage
def project(x, row, cube, scores):
    tile = pl.make_tile(IN_L1)
    pl.load(tile, x, [row, 0])
    multiply(tile, cube, scores)


@pl.pipeline.stage
def shift(task, scores, kept, shifted):
    score = scores.next()
    pl.move(kept, score)
    wide, narrow = pl.make_tile(SUMS), pl.make_tile(pl.TileType([HALF, N], pl.DT_FP16))
    boxed = pl.make_tile(pl.TileType([HALF, N], pl.DT_FP16, layout=pl.NZ))
    pl.add(wide, score, task.offset)
    pl.cast(narrow, wide)
    pl.move(boxed, narrow)
    pl.insert(shifted.next(), boxed, [HALF * pl.get_subblock_idx(), 0])


@pl.pipeline.stage
def project_again(shifted, cube, products):
    multiply(shifted.next(), cube, products)


@pl.pipeline.stage
def finish(out, task, products, kept):
    """It uses `products` on two pipes."""
    product, row = products.next(), task.row + HALF * pl.get_subblock_idx()
    pl.add(product, product, kept)
    pl.set_validshape(product, [max(0, min(HALF, out.shape[0] - row)), N])
    pl.store(out, product, [row, 0])
    pl.set_validshape(product, [HALF, N])


def chain(config, *, scores_at=None, products_at=None, depths=(2, 2, 2), kept_depth=4):
    """Its kernel runs `rounds` times through `steps` blocks. The offset of a block is its round."""

    @pl.jit(pipeline=config)
    def kernel(x: Inputs, w: Inputs, out: Outputs, rounds: pl.DT_INT64, steps: pl.DT_INT64):
        first, middle, second = depths
        scores = pl.make_tile_group(
            type=SUMS, addrs=scores_at, mutex_ids="auto", fwd_ids=(0, 1, 2)[:first], bwd_ids=(2, 0, 1)[:first]
        )
        shifted = pl.make_tile_group(type=IN_L1, fwd_ids=(6, 7, 8, 9)[:middle], bwd_ids=(6, 7, 8, 9)[:middle])
        products = pl.make_tile_group(
            type=SUMS, addrs=products_at, mutex_ids="auto", fwd_ids=(3, 4, 5)[:second], bwd_ids=(3, 4, 5)[:second]
        )
        with pl.section_cube():
            cube = pl.make_tuple(
                left=pl.make_tile_group(type=pl.TileType([N, N], pl.DT_FP16, Space.Left), depth=2),
                right=pl.make_tile(pl.TileType([N, N], pl.DT_FP16, Space.Right)),
                acc=pl.make_tile_group(type=pl.TileType([N, N], pl.DT_FP32, Space.Acc), depth=2),
            )
            weights = pl.make_tile(IN_L1)
            pl.load(weights, w, [0, 0])
            pl.move(cube.right, weights)
        keep = pl.make_tile_group(type=SUMS, depth=kept_depth)
        task = pl.struct("Task", row=-N, offset=0.0)
        for round in pl.range(rounds):
            task.offset = round
            for _ in pl.range(steps):
                task.row += N
                kept = keep.next()
                with pl.section_cube():
                    project(x, task.row, cube, scores)
                with pl.section_vector():
                    shift(task, scores, kept, shifted)
                with pl.section_cube():
                    project_again(shifted, cube, products)
                with pl.section_vector():
                    finish(out, task, products, kept)

    return kernel
