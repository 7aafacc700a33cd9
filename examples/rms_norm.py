"""RMS normalisation of FP16 rows, computed in FP32 with tile operations. The cores take 8 rows at a time in turn."""

import torch
import torch_npu  # noqa: F401

import pypto_pro.language as pl

ROWS = 8
MAX_COLUMNS = 1024
COLUMNS = pl.Dim("columns", max=MAX_COLUMNS)
Matrix = pl.Tensor[[pl.Dim("rows"), COLUMNS], pl.DT_FP16]


@pl.jit
def rms_norm_kernel(x: Matrix, weight: pl.Tensor[[COLUMNS], pl.DT_FP32], out: Matrix, eps: pl.DT_FP32):
    floats = pl.TileType(shape=[ROWS, MAX_COLUMNS], dtype=pl.DT_FP32)
    values, squares, scratch = pl.make_tile(floats), pl.make_tile(floats), pl.make_tile(floats)
    weights = pl.make_tile(pl.TileType(shape=[1, MAX_COLUMNS], dtype=pl.DT_FP32))

    # One value for each row. Reductions and broadcasts take it as a column, and arithmetic as a row.
    column = pl.make_tile(pl.TileType(shape=[ROWS, 1], dtype=pl.DT_FP32, layout=pl.DN))
    scales = pl.reinterpret(column, shape=[1, ROWS], layout=pl.ND)

    with pl.section_vector():
        rows, columns = x.shape
        pl.load(weights, weight, [0], clip=True)

        for turn in pl.share((rows + ROWS - 1) // ROWS):
            top, bottom = turn * ROWS, (turn + 1) * ROWS
            count = pl.min(ROWS, rows - top)
            pl.set_validshape(values, [count, columns])
            pl.set_validshape(squares, [count, columns])
            pl.set_validshape(column, [count, 1])
            pl.set_validshape(scales, [1, count])

            for src, dst in pl.stream(x[top:bottom, :], out=out[top:bottom, :], size=[ROWS, MAX_COLUMNS]):
                pl.cast(values, src)
                pl.mul(squares, values, values)
                pl.sum(column, squares, scratch, dim=0)  # dim names the axis that is kept, unlike in torch
                pl.div(scales, scales, columns)
                pl.add(scales, scales, eps)
                pl.rsqrt(scales, scales)
                pl.expand_mul(values, values, column, dim=0)
                pl.expand_mul(values, values, weights, dim=1)
                pl.cast(dst, values, mode=pl.RoundMode.CAST_RINT)  # ties to even, as in torch


def rms_norm(x, weight, eps=1e-6):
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
