"""x @ weight.T + bias on the cube cores, for any shape. The blocks take strips of the result's columns in turn."""

import torch
import torch_npu  # noqa: F401

import pypto_pro.language as pl

M, K, N = 128, 64, 256  # the tiles' sizes
Space = pl.MemorySpace
T = pl.DTypeVar("T", pl.DT_FP16, pl.DT_BF16)
ROWS, INPUTS, OUTPUTS = pl.Dim("rows"), pl.Dim("inputs"), pl.Dim("outputs")
Input, Output = pl.Tensor[[ROWS, INPUTS], T], pl.Tensor[[ROWS, OUTPUTS], T]


def double_buffer(shape, memory):
    return pl.make_tile_group(type=pl.TileType(shape, T, memory), depth=2)


@pl.jit
def linear_kernel(x: Input, weight: pl.Tensor[[OUTPUTS, INPUTS], T], bias: pl.Tensor[[OUTPUTS], T], out: Output):
    with pl.section_cube():
        x_tiles, weight_tiles = double_buffer([M, K], Space.Mat), double_buffer([N, K], Space.Mat)
        lefts, rights = double_buffer([M, K], Space.Left), double_buffer([K, N], Space.Right)
        loaded_bias = pl.make_tile(pl.TileType([1, N], T, Space.Mat, layout=pl.ND))
        biases = pl.make_tile(pl.TileType([1, N], pl.DT_FP32, Space.Bias))
        acc = pl.make_tile(pl.TileType([M, N], pl.DT_FP32, Space.Acc))

        for strip in pl.share((out.shape[1] + N - 1) // N):
            pl.load(loaded_bias, bias, [strip * N], clip=True)
            pl.move(biases, loaded_bias)
            for row in pl.range(0, x.shape[0], M):
                for start in pl.range(0, x.shape[1], K):
                    # Zeros past the edges add nothing to the sums, so every product is of whole tiles.
                    a, b = x_tiles.next(), weight_tiles.next()
                    pl.load(a, x, [row, start], clip=True, fill=0)
                    pl.load(b, weight, [strip * N, start], clip=True, fill=0)
                    pl.gemm(acc, a, b, l0a=lefts, l0b=rights, trans_b=True, init=start == 0, bias=biases)
                pl.store(out, acc, [row, strip * N], clip=True)


def linear(x, weight, bias):
    out = x.new_empty(len(x), len(weight))
    linear_kernel(x, weight, bias, out)
    return out


def main():
    torch.manual_seed(0)
    shapes = (200, 333), (700, 333), (700,)
    x, weight, bias = (torch.randn(shape, dtype=torch.float16, device="npu:0") for shape in shapes)
    expected = torch.nn.functional.linear(x.float(), weight.float(), bias.float()).half()
    torch.testing.assert_close(linear(x, weight, bias), expected, rtol=1e-3, atol=1e-4)
    print("linear matches torch")


if __name__ == "__main__":
    main()
