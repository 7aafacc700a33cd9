"""RMS normalisation of FP16 rows, computed in FP32 with tile operations. The cores take 8 rows at a time in turn."""

import torch
import torch_npu  # noqa: F401

import pypto_pro.language as pl

ROWS = 8
MAX_COLUMNS = 1024


@pl.jit
def rms_norm_kernel(
    x: pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP16],
    weight: pl.Tensor[[pl.DYNAMIC], pl.DT_FP32],
    out: pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP16],
    eps: pl.DT_FP32,
):
    # The compiler places these tiles and gives them mutexes. Two of each lets transfers overlap the arithmetic.
    halves = pl.TileType(shape=[ROWS, MAX_COLUMNS], dtype=pl.DT_FP16)
    floats = pl.TileType(shape=[ROWS, MAX_COLUMNS], dtype=pl.DT_FP32)
    x_tiles = pl.make_tile_group(type=halves, depth=2)
    out_tiles = pl.make_tile_group(type=halves, depth=2)
    values, squares, scratch = pl.make_tile(floats), pl.make_tile(floats), pl.make_tile(floats)
    weights = pl.make_tile(pl.TileType(shape=[1, MAX_COLUMNS], dtype=pl.DT_FP32))

    # One value for each row. Reductions and broadcasts take it as a column, and arithmetic as a row.
    column = pl.make_tile(pl.TileType(shape=[ROWS, 1], dtype=pl.DT_FP32, layout=pl.DN))
    scales = pl.reinterpret(column, shape=[1, ROWS], layout=pl.ND)

    with pl.section_vector():
        rows, columns = x.shape
        pl.set_validshape(weights, [1, columns])
        pl.load(weights, weight, [0])

        for first in pl.range(pl.get_block_idx() * ROWS, rows, pl.get_block_num() * ROWS):
            count = pl.min(ROWS, rows - first)
            x_tile, out_tile = x_tiles.next(), out_tiles.next()
            pl.set_validshape(x_tile, [count, columns])
            pl.set_validshape(values, [count, columns])
            pl.set_validshape(squares, [count, columns])
            pl.set_validshape(out_tile, [count, columns])
            pl.set_validshape(column, [count, 1])
            pl.set_validshape(scales, [1, count])

            pl.load(x_tile, x, [first, 0])
            pl.cast(values, x_tile)
            pl.mul(squares, values, values)
            pl.sum(column, squares, scratch, dim=0)  # dim names the axis that is kept, unlike in torch
            pl.div(scales, scales, columns)
            pl.add(scales, scales, eps)
            pl.rsqrt(scales, scales)
            pl.expand_mul(values, values, column, dim=0)
            pl.expand_mul(values, values, weights, dim=1)
            pl.cast(out_tile, values, mode=pl.RoundMode.CAST_RINT)  # ties to even, as in torch
            pl.store(out, out_tile, [first, 0])


def rms_norm(x, weight, eps=1e-6):
    if x.shape[1] > MAX_COLUMNS:
        raise ValueError(f"a row must fit in one tile of {MAX_COLUMNS} elements")
    out = torch.empty_like(x)
    rms_norm_kernel[None, 4](x, weight, out, eps)
    return out


def main():
    torch.manual_seed(0)
    for shape in [(101, 1000), (3, 5), (16, MAX_COLUMNS)]:
        x = torch.randn(shape, dtype=torch.float16, device="npu:0")
        weight = torch.randn(shape[1], device="npu:0")
        expected = torch.nn.functional.rms_norm(x.float(), weight.shape, weight, 1e-6).half()
        torch.testing.assert_close(rms_norm(x, weight), expected)
    print("rms_norm matches torch")


if __name__ == "__main__":
    main()
