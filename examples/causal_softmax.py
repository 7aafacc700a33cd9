"""Softmax of attention scores, in which a query sees no key that comes after it. The cores take rows in turn."""

import math

import torch
import torch_npu  # noqa: F401

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

WIDTH_STEP = 4096
T = pl.DTypeVar("T", pl.DT_FP32, pl.DT_FP16, pl.DT_BF16)
Matrix = pl.Tensor[[pl.Dim("rows"), pl.Dim("keys")], T]


@pl.jit
def causal_softmax_kernel(x: Matrix, out: Matrix, queries: pl.DT_INT64, WIDTH: pl.constexpr = 4096):
    assert queries <= x.shape[1] <= WIDTH, "each query needs a key, and a row must fit in one tile"
    with pl.section_vector():
        for row in pl.share(x.shape[0]):
            visible = x.shape[1] - queries + row % queries + 1
            for src, dst in pl.stream(x[row, :], out=out[row, :], size=WIDTH):
                pl.expands(dst, 0.0)
                with pl.vector_scope():
                    peak, total = vf.full(float("-inf")), vf.full(0.0)
                    for at in vf.lanes(visible):
                        peak = vf.max(peak, vf.load_as(src, at, pl.DT_FP32))
                    peak = vf.amax(peak)
                    for at in vf.lanes(visible):
                        total += vf.exp_sub(vf.load_as(src, at, pl.DT_FP32), peak)
                    scale = 1.0 / vf.sum(total)
                    for at in vf.lanes(visible):
                        vf.store_as(dst, vf.exp_sub(vf.load_as(src, at, pl.DT_FP32), peak) * scale, at)


def causal_softmax(scores):
    """`scores` is [..., queries, keys]. The last query sees every key, as when earlier keys come from a cache."""
    queries, keys = scores.shape[-2:]
    rows = scores.contiguous().view(-1, keys)
    out = torch.empty_like(rows)
    width = math.ceil(keys / WIDTH_STEP) * WIDTH_STEP  # few variants, since each is compiled
    causal_softmax_kernel(rows, out, queries, WIDTH=width)
    return out.view(scores.shape)


def main():
    torch.manual_seed(0)
    for heads, queries, keys in [(2, 100, 100), (3, 1, 5), (1, 4, 1000)]:
        scores = 10 * torch.randn(heads, queries, keys, device="npu:0")
        hidden = torch.ones(queries, keys, dtype=torch.bool, device="npu:0").triu(keys - queries + 1)
        expected = torch.softmax(scores.masked_fill(hidden, float("-inf")), dim=-1)
        torch.testing.assert_close(causal_softmax(scores), expected)
    print("causal_softmax matches torch")


if __name__ == "__main__":
    main()
