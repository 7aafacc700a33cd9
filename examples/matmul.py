"""c = a @ b on the cube cores, for any shape. Data goes from tensors to Mat, to Left and Right, and out of Acc."""

import torch
import torch_npu  # noqa: F401

import pypto_pro.language as pl

M, K, N = pl.Dim("m"), pl.Dim("k"), pl.Dim("n")


def buffers(shape, dtype, memory, depth):
    # The cube takes a partly valid tile as packed to its valid shape, and compact=1 makes the moves agree.
    return pl.make_tile_group(type=pl.TileType(shape, dtype, memory, compact=1), depth=depth)


def next_tile(group, rows, columns):
    tile = group.next()
    pl.set_validshape(tile, [rows, columns])
    return tile


@pl.jit
def matmul_kernel(
    a: pl.Tensor[[M, K], pl.DT_FP16],
    b: pl.Tensor[[K, N], pl.DT_FP16],
    c: pl.Tensor[[M, N], pl.DT_FP16],
    TILE_M: pl.constexpr = 128,
    TILE_K: pl.constexpr = 64,
    TILE_N: pl.constexpr = 256,
    DEPTH: pl.constexpr = 2,
):
    with pl.section_cube():
        a_mats = buffers([TILE_M, TILE_K], pl.DT_FP16, pl.MemorySpace.Mat, DEPTH)
        b_mats = buffers([TILE_K, TILE_N], pl.DT_FP16, pl.MemorySpace.Mat, DEPTH)
        # Mat has room for more buffers, but these small memories seldom do.
        inner_depth = min(DEPTH, 2)
        lefts = buffers([TILE_M, TILE_K], pl.DT_FP16, pl.MemorySpace.Left, inner_depth)
        rights = buffers([TILE_K, TILE_N], pl.DT_FP16, pl.MemorySpace.Right, inner_depth)
        accs = buffers([TILE_M, TILE_N], pl.DT_FP32, pl.MemorySpace.Acc, inner_depth)

        # The blocks take the tiles of c in turn.
        down = (c.shape[0] + TILE_M - 1) // TILE_M
        across = (c.shape[1] + TILE_N - 1) // TILE_N
        for job in pl.share(down * across):
            row = job // across * TILE_M
            column = job % across * TILE_N
            m = pl.min(TILE_M, c.shape[0] - row)
            n = pl.min(TILE_N, c.shape[1] - column)
            acc = next_tile(accs, m, n)

            for start in pl.range(0, a.shape[1], TILE_K):
                k = pl.min(TILE_K, a.shape[1] - start)
                a_mat, b_mat = next_tile(a_mats, m, k), next_tile(b_mats, k, n)
                left, right = next_tile(lefts, m, k), next_tile(rights, k, n)
                pl.load(a_mat, a, [row, start])
                pl.load(b_mat, b, [start, column])
                pl.move(left, a_mat)
                pl.move(right, b_mat)
                if start == 0:
                    pl.matmul(acc, left, right)
                else:
                    pl.matmul_acc(acc, acc, left, right)

            pl.store(c, acc, [row, column])  # the FP32 sums become FP16 on the way out


def matmul(a, b, blocks=8):
    c = torch.empty(a.shape[0], b.shape[1], dtype=torch.float16, device=a.device)
    matmul_kernel[None, blocks](a, b, c)
    return c


def main():
    torch.manual_seed(0)
    a = torch.randn(500, 333, dtype=torch.float16, device="npu:0")
    b = torch.randn(333, 700, dtype=torch.float16, device="npu:0")

    c = matmul(a, b)

    torch.testing.assert_close(c.cpu(), (a.cpu().float() @ b.cpu().float()).half(), rtol=1e-3, atol=1e-4)
    print("matmul matches torch")


if __name__ == "__main__":
    main()
