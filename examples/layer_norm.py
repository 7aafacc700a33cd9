"""Layer normalisation of FP32 rows, as a vector function. The cores take rows in turn."""

import torch
import torch_npu  # noqa: F401

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

LANES = 64  # a register holds 64 FP32 values
MAX_COLUMNS = 4096
Matrix = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]
Vector = pl.Tensor[[pl.DYNAMIC], pl.DT_FP32]


@pl.vector_function
def normalise_row(row, weights, biases, out, count, reciprocal_count, eps):
    every = vf.create_mask(dtype=pl.DT_FP32)

    # Each lane keeps a sum of its own. MERGING leaves the lanes past the end of the row as they were.
    sums = vf.full(0.0, every)
    for start in pl.range(0, count, LANES):
        lanes = vf.update_mask(count - start, dtype=pl.DT_FP32)
        sums = vf.add(sums, vf.load_align(row, start), lanes, mode=pl.MergeMode.MERGING)
    mean = vf.muls(vf.full(vf.reduce_sum(sums, every), every), reciprocal_count, every)

    # A second pass, since the mean of the squares less the square of the mean would cancel.
    squares = vf.full(0.0, every)
    for start in pl.range(0, count, LANES):
        lanes = vf.update_mask(count - start, dtype=pl.DT_FP32)
        centred = vf.sub(vf.load_align(row, start), mean, lanes)  # 0 past the end of the row
        squares = vf.add(squares, vf.mul(centred, centred, every), every)
    variance = vf.muls(vf.full(vf.reduce_sum(squares, every), every), reciprocal_count, every)
    deviation = vf.sqrt(vf.adds(variance, eps, every), every)

    for start in pl.range(0, count, LANES):
        lanes = vf.update_mask(count - start, dtype=pl.DT_FP32)
        normalised = vf.div(vf.sub(vf.load_align(row, start), mean, lanes), deviation, lanes)
        scaled = vf.mul(normalised, vf.load_align(weights, start), lanes)
        vf.store_align(out, vf.add(scaled, vf.load_align(biases, start), lanes), lanes, start)


@pl.jit
def layer_norm_kernel(
    x: Matrix, weight: Vector, bias: Vector, out: Matrix, reciprocal_columns: pl.DT_FP32, eps: pl.DT_FP32
):
    row_type = pl.TileType(shape=[1, MAX_COLUMNS], dtype=pl.DT_FP32)
    x_tiles = pl.make_tile_group(type=row_type, depth=2)
    out_tiles = pl.make_tile_group(type=row_type, depth=2)
    weights, biases = pl.make_tile(row_type), pl.make_tile(row_type)

    with pl.section_vector():
        rows, columns = x.shape
        pl.set_validshape(x_tiles, [1, columns])
        pl.set_validshape(out_tiles, [1, columns])
        pl.set_validshape(weights, [1, columns])
        pl.set_validshape(biases, [1, columns])
        pl.load(weights, weight, [0])
        pl.load(biases, bias, [0])
        for row in pl.range(pl.get_block_idx(), rows, pl.get_block_num()):
            x_tile, out_tile = x_tiles.next(), out_tiles.next()
            pl.load(x_tile, x, [row, 0])
            normalise_row(x_tile, weights, biases, out_tile, columns, reciprocal_columns, eps)
            pl.store(out, out_tile, [row, 0])


def layer_norm(x, weight, bias, eps=1e-5):
    columns = x.shape[1]
    if columns > MAX_COLUMNS:
        raise ValueError(f"a row must fit in one tile of {MAX_COLUMNS} elements")
    out = torch.empty_like(x)
    layer_norm_kernel[None, 8](x, weight, bias, out, 1 / columns, eps)
    return out


def main():
    torch.manual_seed(0)
    for rows, columns in [(37, 1000), (3, 5), (9, MAX_COLUMNS)]:
        x = 3 + torch.randn(rows, columns, device="npu:0")
        weight, bias = torch.randn(2, columns, device="npu:0")
        expected = torch.nn.functional.layer_norm(x, [columns], weight, bias)
        torch.testing.assert_close(layer_norm(x, weight, bias), expected)
    print("layer_norm matches torch")


if __name__ == "__main__":
    main()
