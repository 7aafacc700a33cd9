"""Triton's interpreter, with one program for each of our tiles, writing to an output made beforehand."""

import os

os.environ["TRITON_INTERPRET"] = "1"  # read when a kernel is defined, which Triton's own are on import

import torch
import triton
import triton.language as tl

from benchmarks.kernels import COLUMNS, DIM, KEYS, QUERIES, ROWS, TILE_K, TILE_M, TILE_N


def offsets(row, column, stride, height, width):
    """Plain Python, since the interpreter is slow to enter a `triton.jit` function."""
    return (row + tl.arange(0, height))[:, None] * stride + (column + tl.arange(0, width))[None, :]


@triton.jit
def softmax_kernel(x, out):
    at = offsets(tl.program_id(0) * ROWS, 0, COLUMNS, ROWS, COLUMNS)
    tile = tl.load(x + at)
    powers = tl.exp(tile - tl.max(tile, 1, keep_dims=True))
    tl.store(out + at, powers / tl.sum(powers, 1, keep_dims=True))


@triton.jit
def exp_sub_kernel(a, b, out):
    at = offsets(tl.program_id(0) * ROWS, 0, COLUMNS, ROWS, COLUMNS)
    tl.store(out + at, tl.exp(tl.load(a + at) - tl.load(b + at)))


@triton.jit
def matmul_kernel(a, b, out, depth: tl.constexpr, width: tl.constexpr):
    row, column = tl.program_id(0) * TILE_M, tl.program_id(1) * TILE_N
    left = a + offsets(row, 0, depth, TILE_M, TILE_K)
    right = b + offsets(0, column, width, TILE_K, TILE_N)
    sums = tl.zeros((TILE_M, TILE_N), tl.float32)
    for _ in range(0, depth, TILE_K):
        sums = tl.dot(tl.load(left), tl.load(right), sums)
        left += TILE_K
        right += TILE_K * width
    tl.store(out + offsets(row, column, width, TILE_M, TILE_N), sums.to(tl.float16))


@triton.jit
def attention_kernel(q, k, v, out, length: tl.constexpr):
    head = tl.program_id(0) * length
    queries_at = offsets(head + tl.program_id(1) * QUERIES, 0, DIM, QUERIES, DIM)
    keys_at = offsets(head, 0, DIM, KEYS, DIM)
    queries = tl.load(q + queries_at)
    peak = tl.full((QUERIES, 1), float("-inf"), tl.float32)
    total, sums = tl.zeros((QUERIES, 1), tl.float32), tl.zeros((QUERIES, DIM), tl.float32)
    for _ in range(0, length, KEYS):
        scores = tl.dot(queries, tl.trans(tl.load(k + keys_at))) * DIM**-0.5
        new_peak = tl.maximum(peak, tl.max(scores, 1, keep_dims=True))
        weights, fade = tl.exp(scores - new_peak), tl.exp(peak - new_peak)
        total = total * fade + tl.sum(weights, 1, keep_dims=True)
        sums = tl.dot(weights.to(tl.float16), tl.load(v + keys_at), sums * fade)
        peak = new_peak
        keys_at += KEYS * DIM
    tl.store(out + queries_at, (sums / total).to(tl.float16))


def launch(kernel, grid, *inputs, **sizes):
    out = torch.full_like(inputs[0], torch.nan)

    def call():
        kernel[grid](*inputs, out, **sizes)
        return out

    return call


def softmax(x):
    return launch(softmax_kernel, (len(x) // ROWS,), x)


def exp_sub(a, b):
    return launch(exp_sub_kernel, (len(a) // ROWS,), a, b)


def matmul(a, b):
    depth, width = b.shape
    return launch(matmul_kernel, (len(a) // TILE_M, width // TILE_N), a, b, depth=depth, width=width)


def attention(q, k, v):
    heads, length, _ = q.shape
    return launch(attention_kernel, (heads, length // QUERIES), q, k, v, length=length)
