"""GELU, exact or in its tanh form, in three dtypes. The cores take rows in turn, and stream each in pieces."""

import torch
import torch_npu  # noqa: F401

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

PIECE = 8192
T = pl.DTypeVar("T", pl.DT_FP32, pl.DT_FP16, pl.DT_BF16)
Matrix = pl.Tensor[[pl.Dim("rows"), pl.Dim("columns")], T]


@pl.jit
def gelu_kernel(x: Matrix, out: Matrix, APPROXIMATE: pl.constexpr = "none"):
    with pl.section_vector():
        for row in pl.share(x.shape[0]):
            for src, dst in pl.stream(x[row, :], out=out[row, :], size=PIECE):
                with pl.vector_scope():
                    for at in vf.lanes(src):
                        vf.store_as(dst, vf.gelu(vf.load_as(src, at, pl.DT_FP32), APPROXIMATE), at)


def gelu(x, approximate="none"):
    rows = x.contiguous().view(-1, x.shape[-1])
    out = torch.empty_like(rows)
    gelu_kernel(rows, out, APPROXIMATE=approximate)
    return out.view(x.shape)


def main():
    torch.manual_seed(0)
    for approximate in ("none", "tanh"):
        for shape in [(37, 1000), (3, 5), (2, PIECE + 1)]:
            x = 3 * torch.randn(shape, device="npu:0")
            torch.testing.assert_close(gelu(x, approximate), torch.nn.functional.gelu(x, approximate=approximate))
    print("gelu matches torch")


if __name__ == "__main__":
    main()
