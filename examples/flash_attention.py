"""softmax(q @ k.T / sqrt(d)) @ v, one tile of keys at a time, so that the scores never leave the chip.

The cube core of a block does the two matmuls. Its two vector cores do the softmax, each for half of the queries. The
scores are computed transposed, with a query in each lane, so the softmax needs no reduction across lanes.
"""

import torch
import torch_npu  # noqa: F401

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

LANES = 64  # a register holds 64 FP32 values
QUERIES, KEYS, DIM = 2 * LANES, 128, 128
SCALE = DIM**-0.5
Heads = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC, DIM], pl.DT_FP16]  # head, position, feature

# Each signal says that a tile is full. None has to say that one is free again: the next signal implies it.
SCORES, WEIGHTS, PRODUCT = 0, 1, 2
Space, Pipe = pl.MemorySpace, pl.PipeType


def tile(shape, dtype, memory=Space.Vec, layout=None):
    return pl.make_tile(pl.TileType(shape=shape, dtype=dtype, target_memory=memory, layout=layout))


@pl.vector_function
def softmax_step(scores, weights, peak, total, fade):
    """Turns scores into weights below each query's new peak. `fade` is what that does to the earlier weights."""
    new_peak = old_peak = vf.load_as(peak, 0)
    for at in vf.lanes(KEYS * LANES):
        new_peak = vf.max(new_peak, vf.load_as(scores, at) * SCALE)
    factor = vf.exp_sub(old_peak, new_peak)
    new_total = vf.load_as(total, 0) * factor
    for at in vf.lanes(KEYS * LANES):
        weight = vf.exp_sub(vf.load_as(scores, at) * SCALE, new_peak)
        new_total += weight
        vf.store_as(weights, weight, at)
    vf.store_as(peak, new_peak, 0)
    vf.store_as(total, new_total, 0)
    vf.store_as(fade, factor, 0)


@pl.vector_function
def add_product(sums, product, fade):
    for query in pl.range(LANES):
        factor = vf.load_align(fade, query, dist=pl.LoadDist.BRC_B32)
        for feature in vf.lanes(DIM):
            at = query * DIM + feature
            vf.store_as(sums, vf.load_as(sums, at) * factor + vf.load_as(product, at), at)


@pl.jit
def attention_kernel(q: Heads, k: Heads, v: Heads, out: Heads):
    # The tiles that pass between the cores.
    scores = tile([KEYS, LANES], pl.DT_FP32)
    weights_mat = tile([QUERIES, KEYS], pl.DT_FP16, Space.Mat, pl.ZN)
    product = tile([LANES, DIM], pl.DT_FP32)
    per_head = q.shape[1] // QUERIES
    jobs = q.shape[0] * per_head

    with pl.section_cube():
        q_mat = tile([DIM, QUERIES], pl.DT_FP16, Space.Mat, pl.ZN)
        k_mat, v_mat = tile([KEYS, DIM], pl.DT_FP16, Space.Mat), tile([KEYS, DIM], pl.DT_FP16, Space.Mat)
        left, right = tile([128, 128], pl.DT_FP16, Space.Left), tile([128, 128], pl.DT_FP16, Space.Right)
        acc = tile([128, 128], pl.DT_FP32, Space.Acc)

        for job in pl.share(jobs):
            head = job // per_head
            pl.load(q_mat, q, [head, job % per_head * QUERIES, 0], order=[2, 1])
            for first_key in pl.range(0, k.shape[1], KEYS):
                pl.load(k_mat, k, [head, first_key, 0])
                pl.gemm(acc, k_mat, q_mat, l0a=left, l0b=right)
                pl.move(scores, acc, acc_to_vec_mode=pl.AccToVecMode.DualModeSplitN)
                pl.system.set_cross_core(pipe=Pipe.FIX, event_id=SCORES)

                pl.load(v_mat, v, [head, first_key, 0])
                pl.system.wait_cross_core(pipe=Pipe.MTE1, event_id=WEIGHTS)
                pl.gemm(acc, weights_mat, v_mat, l0a=left, l0b=right)
                pl.move(product, acc, acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)
                pl.system.set_cross_core(pipe=Pipe.FIX, event_id=PRODUCT)

    with pl.section_vector():
        weights, boxed = tile([KEYS, LANES], pl.DT_FP16), tile([KEYS, LANES], pl.DT_FP16, layout=pl.NZ)
        peak, total, fade = tile([1, LANES], pl.DT_FP32), tile([1, LANES], pl.DT_FP32), tile([1, LANES], pl.DT_FP32)
        sums, result = tile([LANES, DIM], pl.DT_FP32), tile([LANES, DIM], pl.DT_FP16)
        half = pl.get_subblock_idx() * LANES

        # Vector cores are numbered through the launch, two to a block.
        for job in pl.range(pl.get_block_idx() // 2, jobs, pl.get_block_num()):
            pl.expands(peak, float("-inf"))
            pl.expands(total, 0.0)
            pl.expands(sums, 0.0)
            for _ in pl.range(0, k.shape[1], KEYS):
                pl.system.wait_cross_core(pipe=Pipe.V, event_id=SCORES)
                softmax_step(scores, weights, peak, total, fade)
                pl.move(boxed, weights)
                pl.insert(weights_mat, boxed, [0, half])  # NZ into ZN: the cube core sees them transposed back
                pl.system.set_cross_core(pipe=Pipe.MTE3, event_id=WEIGHTS)

                pl.system.wait_cross_core(pipe=Pipe.V, event_id=PRODUCT)
                add_product(sums, product, fade)
            pl.expand_div(sums, sums, pl.reinterpret(total, shape=[LANES, 1], layout=pl.DN))
            pl.cast(result, sums, mode=pl.RoundMode.CAST_RINT)
            pl.store(out, result, [job // per_head, job % per_head * QUERIES + half, 0])


def attention(q, k, v, blocks=4):
    if q.shape[1] % QUERIES or k.shape[1] % KEYS:
        raise ValueError(f"the queries must come in multiples of {QUERIES}, and the keys of {KEYS}")
    out = torch.empty_like(q)
    attention_kernel[None, blocks](q, k, v, out)
    return out


def main():
    torch.manual_seed(0)
    q = torch.randn(3, 256, DIM, dtype=torch.float16, device="npu:0")
    k = torch.randn(3, 384, DIM, dtype=torch.float16, device="npu:0")
    v = torch.randn_like(k)

    out = attention(q, k, v)

    expected = torch.nn.functional.scaled_dot_product_attention(*(x.cpu().float() for x in (q, k, v)))
    torch.testing.assert_close(out.cpu().float(), expected, rtol=1e-3, atol=2e-4)
    print("flash attention matches torch")


if __name__ == "__main__":
    main()
