"""Pallas's TPU interpret mode with race detection, with one step of the grid for each of our tiles.

Tracing, compiling and copying the inputs to JAX are not timed. JAX allocates the output, and keeps its own threads,
on which the interpreter's callbacks run.
"""

import jax
import jax.numpy as jnp
from jax.experimental import pallas as pl
from jax.experimental.pallas import tpu

from benchmarks.kernels import COLUMNS, DIM, KEYS, QUERIES, ROWS, TILE_K, TILE_M, TILE_N

jax.config.update("jax_platforms", "cpu")

ROW_TILE = pl.BlockSpec((ROWS, COLUMNS), lambda i: (i, 0))


def softmax_kernel(x, out):
    tile = x[...]
    powers = jnp.exp(tile - tile.max(1, keepdims=True))
    out[...] = powers / powers.sum(1, keepdims=True)


def exp_sub_kernel(a, b, out):
    out[...] = jnp.exp(a[...] - b[...])


def dot(a, b):
    return jnp.dot(a, b, preferred_element_type=jnp.float32)


def matmul_kernel(a, b, out, sums):
    @pl.when(pl.program_id(2) == 0)
    def start():
        sums[...] = jnp.zeros_like(sums)

    sums[...] += dot(a[...], b[...])

    @pl.when(pl.program_id(2) == pl.num_programs(2) - 1)
    def finish():
        out[...] = sums[...].astype(out.dtype)


def attention_kernel(q, k, v, out, peak, total, sums):
    @pl.when(pl.program_id(2) == 0)
    def start():
        peak[...] = jnp.full_like(peak, -jnp.inf)
        total[...] = jnp.zeros_like(total)
        sums[...] = jnp.zeros_like(sums)

    scores = dot(q[...], k[...].T) * DIM**-0.5
    old_peak = peak[...]
    new_peak = jnp.maximum(old_peak, scores.max(1, keepdims=True))
    weights, fade = jnp.exp(scores - new_peak), jnp.exp(old_peak - new_peak)
    peak[...] = new_peak
    total[...] = total[...] * fade + weights.sum(1, keepdims=True)
    sums[...] = sums[...] * fade + dot(weights.astype(v.dtype), v[...])

    @pl.when(pl.program_id(2) == pl.num_programs(2) - 1)
    def finish():
        out[...] = (sums[...] / total[...]).astype(out.dtype)


def launch(kernel, grid, inputs, in_specs, out_spec, scratch=()):
    arrays = [jnp.asarray(tensor.numpy()) for tensor in inputs]
    call = pl.pallas_call(
        kernel,
        jax.ShapeDtypeStruct(arrays[0].shape, arrays[0].dtype),
        grid=grid,
        in_specs=in_specs,
        out_specs=out_spec,
        scratch_shapes=[tpu.VMEM(shape, jnp.float32) for shape in scratch],
        interpret=tpu.InterpretParams(detect_races=True),
    )
    compiled = jax.jit(call)
    return lambda: compiled(*arrays).block_until_ready()


def softmax(x):
    return launch(softmax_kernel, (len(x) // ROWS,), [x], [ROW_TILE], ROW_TILE)


def exp_sub(a, b):
    return launch(exp_sub_kernel, (len(a) // ROWS,), [a, b], [ROW_TILE, ROW_TILE], ROW_TILE)


def matmul(a, b):
    grid = len(a) // TILE_M, b.shape[1] // TILE_N, len(b) // TILE_K
    left = pl.BlockSpec((TILE_M, TILE_K), lambda i, j, k: (i, k))
    right = pl.BlockSpec((TILE_K, TILE_N), lambda i, j, k: (k, j))
    out = pl.BlockSpec((TILE_M, TILE_N), lambda i, j, k: (i, j))
    return launch(matmul_kernel, grid, [a, b], [left, right], out, [(TILE_M, TILE_N)])


def attention(q, k, v):
    grid = len(q), q.shape[1] // QUERIES, k.shape[1] // KEYS
    queries = pl.BlockSpec((None, QUERIES, DIM), lambda head, i, j: (head, i, 0))
    keys = pl.BlockSpec((None, KEYS, DIM), lambda head, i, j: (head, j, 0))
    scratch = [(QUERIES, 1), (QUERIES, 1), (QUERIES, DIM)]
    return launch(attention_kernel, grid, [q, k, v], [queries, keys, keys], queries, scratch)
