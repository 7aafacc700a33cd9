"""Softmax along the rows of an FP32 matrix. A tile holds ROWS whole rows, and the cores take tiles in turn."""

import torch
import torch_npu  # noqa: F401

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

MAX_COLUMNS = 8192
Matrix = pl.Tensor[[pl.Dim("rows"), pl.Dim("columns", max=MAX_COLUMNS)], pl.DT_FP32]


@pl.vector_function
def softmax_row(src, dst, columns):
    peak, total = vf.full(float("-inf")), vf.full(0.0)
    for at in vf.lanes(columns):
        peak = vf.max(peak, vf.load_as(src, at))
    peak = vf.amax(peak)

    for at in vf.lanes(columns):
        power = vf.exp_sub(vf.load_as(src, at), peak)
        total += power
        vf.store_as(dst, power, at)
    scale = 1.0 / vf.sum(total)

    for at in vf.lanes(columns):
        vf.store_as(dst, vf.load_as(dst, at) * scale, at)


@pl.jit
def softmax_kernel(x: Matrix, out: Matrix, ROWS: pl.constexpr = 1, WIDTH: pl.constexpr = 8192, DEPTH: pl.constexpr = 2):
    assert x.shape[1] <= WIDTH, "a row must fit in one tile"
    with pl.section_vector():
        for turn in pl.share((x.shape[0] + ROWS - 1) // ROWS):
            top, bottom = turn * ROWS, (turn + 1) * ROWS
            for src, dst in pl.stream(x[top:bottom, :], out=out[top:bottom, :], size=[ROWS, WIDTH], depth=DEPTH):
                rows, columns = src.valid_shape
                with pl.vector_scope():
                    for row in pl.range(rows):
                        softmax_row(src + row * WIDTH, dst + row * WIDTH, columns)


def softmax(x):
    out = torch.empty_like(x)
    if x.shape[1] <= 1024:
        softmax_kernel[None, 8](x, out, ROWS=8, WIDTH=1024)
    else:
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
