"""A LayerNorm and a fused cross-entropy as operators, against plain torch."""

# ruff: noqa: F821  (`io` is a name that `datatype` gives)
import pytest
import torch
import torch.nn.functional as functional

import pypto_pro.language as pl
from pypto_pro import torch_ops

WIDTH, F32 = 64, pl.DT_FP32
Bytes, Count = pl.Ptr[pl.DT_UINT8], pl.DT_INT64
Vector, Matrix = pl.Tensor[[pl.DYNAMIC], F32], pl.Tensor[[pl.DYNAMIC, WIDTH], F32]
Labels = pl.Tensor[[pl.DYNAMIC], pl.DT_INT64]


def new_row(dtype=F32):
    return pl.make_tile(pl.TileType([1, WIDTH], dtype))


def load_row(pointer, rows, index, dtype):
    given = new_row(dtype)
    pl.load(given, pl.make_tensor(pointer, [rows, WIDTH], dtype=dtype), [index, 0])
    if dtype == F32:
        return given
    widened = new_row()
    pl.cast(widened, given)
    return widened


def store_row(pointer, rows, index, dtype, row):
    result = row
    if dtype != F32:
        result = new_row(dtype)
        pl.cast(result, row, mode=pl.RoundMode.CAST_RINT)
    pl.store(pl.make_tensor(pointer, [rows, WIDTH], dtype=dtype), result, [index, 0])


def total(row):
    sums = pl.make_tile(pl.TileType([1, 8], F32, valid_shape=[1, 1]))
    pl.sum(sums, row, new_row())
    return sums[0, 0]


def dot(a, b):
    products = new_row()
    pl.mul(products, a, b)
    return total(products)


def normalise(row, eps):
    """In place. Returns a row filled with the inverse of the deviation."""
    inverse = new_row()
    pl.sub(row, row, total(row) / WIDTH)
    pl.expands(inverse, dot(row, row) / WIDTH + eps)
    pl.rsqrt(inverse, inverse)
    pl.mul(row, row, inverse)
    return inverse


@pl.jit(datatype={"x": "io", "y": "io"})
def norm_forward(x: Bytes, weight: pl.Ptr[F32], bias: pl.Ptr[F32], y: Bytes, rows: Count, eps: F32 = 1e-5):
    with pl.section_vector():
        gains, shifts = load_row(weight, 1, 0, F32), load_row(bias, 1, 0, F32)
        for i in pl.range(pl.get_block_idx(), rows, pl.get_block_num()):
            row = load_row(x, rows, i, io)
            normalise(row, eps)
            pl.mul(row, row, gains)
            pl.add(row, row, shifts)
            store_row(y, rows, i, io, row)


@pl.jit(datatype={"x": "io"})
def norm_input_slope(x: Bytes, weight: pl.Ptr[F32], grad_y: Bytes, grad_x: Bytes, rows: Count, eps: F32):
    with pl.section_vector():
        gains = load_row(weight, 1, 0, F32)
        for i in pl.range(pl.get_block_idx(), rows, pl.get_block_num()):
            row, slope = load_row(x, rows, i, io), load_row(grad_y, rows, i, io)
            inverse = normalise(row, eps)
            pl.mul(slope, slope, gains)
            pl.mul(row, row, dot(slope, row) / WIDTH)
            pl.sub(slope, slope, total(slope) / WIDTH)
            pl.sub(slope, slope, row)
            pl.mul(slope, slope, inverse)
            store_row(grad_x, rows, i, io, slope)


@pl.jit(datatype={"x": "io"})
def norm_weight_slope(x: Bytes, grad_y: Bytes, grad_weight: pl.Ptr[F32], rows: Count, eps: F32):
    with pl.section_vector():
        sums = new_row()
        pl.expands(sums, 0.0)
        for i in pl.range(rows):
            row = load_row(x, rows, i, io)
            normalise(row, eps)
            pl.mul(row, row, load_row(grad_y, rows, i, io))
            pl.add(sums, sums, row)
        store_row(grad_weight, 1, 0, F32, sums)


def count_rows(x):
    return x.numel() // WIDTH


def norm_backward(x, weight, grad_y, eps):
    dtypes = {"x": {torch.float32: F32, torch.bfloat16: pl.DT_BF16}[x.dtype]}
    grad_x, grad_weight = torch.empty_like(x), torch.empty_like(weight)
    norm_input_slope[None, 4, dtypes](x, weight, grad_y, grad_x, count_rows(x), eps)
    norm_weight_slope[None, 1, dtypes](x, grad_y, grad_weight, count_rows(x), eps)
    return {"grad_x": grad_x, "grad_weight": grad_weight, "grad_bias": grad_y.reshape(-1, WIDTH).float().sum(0)}


layer_norm = torch_ops.register(
    "layers::layer_norm",
    norm_forward,
    outputs={"y": "x"},
    computed={"rows": count_rows},
    blocks=4,
    zeroed=False,
    backward=norm_backward,
)


@pl.jit
def entropy_forward(logits: Matrix, labels: Labels, loss: Vector, log_sum: Vector):
    with pl.section_vector():
        for i in pl.range(logits.shape[0]):
            row = load_row(logits, logits.shape[0], i, F32)
            pl.exp(row, row)
            pl.expands(row, total(row))
            pl.log(row, row)
            log_sum[i] = row[0, 0]
            loss[i] = row[0, 0] - logits[i, labels[i]]


@pl.jit
def entropy_backward(
    logits: Matrix, labels: Labels, log_sum: Vector, grad_loss: Vector, grad_log_sum: Vector, grad_logits: Matrix
):
    with pl.section_vector():
        for i in pl.range(logits.shape[0]):
            row = load_row(logits, logits.shape[0], i, F32)
            pl.sub(row, row, log_sum[i])
            pl.exp(row, row)
            pl.mul(row, row, grad_loss[i] + grad_log_sum[i])
            row[0, labels[i]] -= grad_loss[i]
            pl.store(grad_logits, row, [i, 0])


cross_entropy = torch_ops.register(
    "layers::cross_entropy",
    entropy_forward,
    outputs={"loss": "labels", "log_sum": "labels"},
    backward=entropy_backward,
)


def ours(x, weight, bias, labels):
    hidden = layer_norm(x.transpose(0, 1), weight, bias)
    loss, log_sum = cross_entropy(hidden.float().flatten(0, 1), labels)
    return loss.sum() + 0.1 * log_sum.square().sum()


def torchs(x, weight, bias, labels):
    hidden = functional.layer_norm(x.transpose(0, 1).float(), [WIDTH], weight, bias).to(x.dtype)
    logits = hidden.float().flatten(0, 1)
    return functional.cross_entropy(logits, labels, reduction="sum") + 0.1 * logits.logsumexp(1).square().sum()


def loss_and_gradients(model, device, batch, dtype):
    generator = torch.Generator().manual_seed(0)
    x, weight, bias = (torch.randn(shape, generator=generator) for shape in ([3, batch, WIDTH], [WIDTH], [WIDTH]))
    labels = torch.randint(WIDTH, [3 * batch], generator=generator)
    inputs = [each.to(device).requires_grad_() for each in (x.to(dtype), weight, bias)]
    loss = model(*inputs, labels.to(device))
    return [each.cpu() for each in (loss, *torch.autograd.grad(loss, inputs))]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("is_compiled", [False, True])
def test_the_loss_and_its_gradients_are_those_of_torch(device, dtype, is_compiled):
    model = torch.compile(ours, backend="aot_eager", fullgraph=True, dynamic=True) if is_compiled else ours

    for batch in (2, 5, 0):
        got, expected = loss_and_gradients(model, device, batch, dtype), loss_and_gradients(torchs, "cpu", batch, dtype)

        torch.testing.assert_close(got, expected)
