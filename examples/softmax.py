"""Softmax along the rows of a matrix, as a vector function. The cores take rows in turn."""

import torch
import torch_npu  # noqa: F401

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

LANES = 64  # a register holds 64 FP32 values
MAX_COLUMNS = 8192


@pl.vector_function
def softmax_row(row, out, count):
    every = vf.create_mask(dtype=pl.DT_FP32)

    # Each lane keeps a maximum of its own. MERGING leaves the lanes past the end of the row as they were.
    peaks = vf.full(float("-inf"), every)
    for start in pl.range(0, count, LANES):
        lanes = vf.update_mask(count - start, dtype=pl.DT_FP32)
        peaks = vf.max(peaks, vf.load_align(row, start), lanes, mode=pl.MergeMode.MERGING)
    peak = vf.full(vf.reduce_max(peaks, every), every)

    sums = vf.full(0.0, every)
    for start in pl.range(0, count, LANES):
        lanes = vf.update_mask(count - start, dtype=pl.DT_FP32)
        powers = vf.exp_sub(vf.load_align(row, start), peak, lanes)  # 0 past the end of the row
        sums = vf.add(sums, powers, every)
        vf.store_align(out, powers, lanes, start)
    total = vf.full(vf.reduce_sum(sums, every), every)

    vf.mem_bar()  # the loads below must see the stores above
    for start in pl.range(0, count, LANES):
        lanes = vf.update_mask(count - start, dtype=pl.DT_FP32)
        vf.store_align(out, vf.div(vf.load_align(out, start), total, lanes), lanes, start)


@pl.jit
def softmax_kernel(
    x: pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32],
    out: pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32],
):
    # Two tiles of each, so that one row is loaded or stored while another is computed.
    row_type = pl.TileType(shape=[1, MAX_COLUMNS], dtype=pl.DT_FP32)
    x_tiles = pl.make_tile_group(type=row_type, depth=2)
    out_tiles = pl.make_tile_group(type=row_type, depth=2)

    with pl.section_vector():
        rows, columns = x.shape
        pl.set_validshape(x_tiles, [1, columns])
        pl.set_validshape(out_tiles, [1, columns])
        for row in pl.range(pl.get_block_idx(), rows, pl.get_block_num()):
            x_tile, out_tile = x_tiles.next(), out_tiles.next()
            pl.load(x_tile, x, [row, 0])
            softmax_row(x_tile, out_tile, columns)
            pl.store(out, out_tile, [row, 0])


def softmax(x):
    if x.shape[1] > MAX_COLUMNS:
        raise ValueError(f"a row must fit in one tile of {MAX_COLUMNS} elements")
    out = torch.empty_like(x)
    softmax_kernel[None, 8](x, out)
    return out


def main():
    torch.manual_seed(0)
    for shape in [(37, 1000), (3, 5), (9, MAX_COLUMNS)]:
        x = 10 * torch.randn(shape, device="npu:0")
        torch.testing.assert_close(softmax(x), torch.softmax(x, dim=1))
    print("softmax matches torch")


if __name__ == "__main__":
    main()
