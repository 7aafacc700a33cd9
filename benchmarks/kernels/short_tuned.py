"""LayerNorm in the short forms, with a pass for the mean and one for the variance, over several rows at once.

Each row's sums wait for their own last addition, so the rows fill one another's waits. They also share the loads of the
weights.
"""

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

ROWS, WIDTH = 3, 4096
Matrix = pl.Tensor[[pl.Dim("rows"), pl.Dim("columns", max=WIDTH)], pl.DT_BF16]
Row = pl.Tensor[[pl.Dim("columns", max=WIDTH)], pl.DT_BF16]


@pl.vector_function
def normalise(src, weights, biases, dst, columns, eps):
    rows = range(ROWS)
    totals = [vf.full(0.0) for _ in rows]
    for at in vf.lanes(columns):
        totals = [totals[n] + vf.load_as(src, n * WIDTH + at, pl.DT_FP32) for n in rows]
    means = [vf.sum(total) / columns for total in totals]

    squares = [vf.full(0.0) for _ in rows]
    for at in vf.lanes(columns):
        centred = [vf.load_as(src, n * WIDTH + at, pl.DT_FP32) - means[n] for n in rows]
        squares = [vf.mul_add_dst_acc(squares[n], centred[n], centred[n]) for n in rows]
    scales = [vf.rsqrt(vf.sum(square) / columns + eps) for square in squares]

    for at in vf.lanes(columns):
        gain, shift = vf.load_as(weights, at, pl.DT_FP32), vf.load_as(biases, at, pl.DT_FP32)
        for n in rows:
            value = (vf.load_as(src, n * WIDTH + at, pl.DT_FP32) - means[n]) * scales[n]
            value = vf.mul_dst_add(gain, shift)
            vf.store_as(dst, value, n * WIDTH + at)


@pl.jit
def layer_norm(x: Matrix, weight: Row, bias: Row, out: Matrix, eps: pl.DT_FP32):
    with pl.section_vector():
        for weights, biases in pl.stream(weight, bias, size=WIDTH, depth=1):
            for turn in pl.share((x.shape[0] + ROWS - 1) // ROWS):
                top, bottom = turn * ROWS, (turn + 1) * ROWS
                for src, dst in pl.stream(x[top:bottom, :], out=out[top:bottom, :], size=[ROWS, WIDTH], depth=4):
                    normalise(src, weights, biases, dst, x.shape[1], eps)
