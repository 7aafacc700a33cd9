"""Layer normalisation of rows in three dtypes, computed in FP32. The cores take rows in turn."""

import math

import torch
import torch_npu  # noqa: F401

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

WIDTH_STEP = 4096
T = pl.DTypeVar("T", pl.DT_FP32, pl.DT_FP16, pl.DT_BF16)
Matrix = pl.Tensor[[pl.Dim("rows"), pl.Dim("columns")], T]
Row = pl.Tensor[[pl.Dim("columns")], T]


@pl.jit
def layer_norm_kernel(x: Matrix, weight: Row, bias: Row, out: Matrix, eps: pl.DT_FP32, WIDTH: pl.constexpr = 4096):
    assert x.shape[1] <= WIDTH, "a row must fit in one tile"
    with pl.section_vector():
        gains, shifts = [pl.make_tile(pl.TileType([1, WIDTH], pl.DT_FP32)) for _ in range(2)]
        widen = pl.move if T == pl.DT_FP32 else pl.cast
        for weights, biases in pl.stream(weight, bias, size=WIDTH, depth=1):
            widen(gains, weights)
            widen(shifts, biases)

        for row in pl.share(x.shape[0]):
            for src, dst in pl.stream(x[row, :], out=out[row, :], size=WIDTH, depth=4 if WIDTH <= 4096 else 2):
                with pl.vector_scope():
                    # One pass gives both sums. They are taken about the mean of the first register, so a large mean
                    # cancels nothing. If that register is unlike the rest, the variance loses up to log2(columns / 64)
                    # bits.
                    guess = vf.sum(vf.load_as(src, 0, pl.DT_FP32), vf.update_mask(x.shape[1])) / pl.min(x.shape[1], 64)
                    total, squares = vf.full(0.0), vf.full(0.0)
                    for at in vf.lanes(src):
                        centred = vf.load_as(src, at, pl.DT_FP32) - guess
                        total, squares = total + centred, squares + centred * centred
                    miss = vf.sum(total) / x.shape[1]
                    mean, scale = guess + miss, vf.rsqrt(vf.sum(squares) / x.shape[1] - miss * miss + eps)

                    for at in vf.lanes(src):
                        value, gain, shift = [vf.load_as(tile, at, pl.DT_FP32) for tile in (src, gains, shifts)]
                        vf.store_as(dst, (value - mean) * scale * gain + shift, at)


def layer_norm(x, weight, bias, eps=1e-5):
    out = torch.empty_like(x)
    width = max(1, math.ceil(x.shape[1] / WIDTH_STEP)) * WIDTH_STEP  # few variants, since each is compiled
    layer_norm_kernel(x, weight, bias, out, eps, WIDTH=width)
    return out


def main():
    torch.manual_seed(0)
    for rows, columns in [(37, 1000), (3, 5), (9, 4096)]:
        x = 3 + torch.randn(rows, columns, device="npu:0")
        weight, bias = torch.randn(2, columns, device="npu:0")
        expected = torch.nn.functional.layer_norm(x, [columns], weight, bias)
        torch.testing.assert_close(layer_norm(x, weight, bias), expected)
    print("layer_norm matches torch")


if __name__ == "__main__":
    main()
