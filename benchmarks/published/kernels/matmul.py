"""Matrix products, some with an activation on the vector cores."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

import pypto_pro.language as pl
from benchmarks.published.kernels.program import Operand, Pipe, Program
from benchmarks.published.kernels.streaming import apply, expected_gelu, gelu
from pypto_pro.language import Vf as vf

Memory = pl.MemorySpace
FULL, FREE = 0, 1  # the signals between a cube core and its vector cores
SCALE_GROUP = 32  # the values along k that share an MX scale


@dataclass(frozen=True)
class Activation:
    formula: Callable
    expected: Callable
    through_ub: bool


@dataclass(frozen=True)
class Plan:
    """The cores take jobs in turn. A job is a rectangle of the result, made block by block."""

    m: int = 8192
    n: int = 8192
    k: int = 8192
    cores: int = 32
    job: tuple[int, int] = (2048, 1024)
    block: tuple[int, int, int] = (256, 256, 64)
    """m, n and k of one product."""
    load_k: int = 256
    scale_k: int = 0
    """How much of k one load of MX scales covers, or 0 if there are none."""
    l1_depth: int = 2
    l0_depth: int = 2
    unit_flag: bool = False
    b_is_transposed: bool = True
    dtype: pl.DataType = pl.DT_FP16
    result_dtype: pl.DataType = pl.DT_FP16
    activation: Activation | None = None
    repeats: int = 1
    assumes: str = ""

    def shrunk(self):
        rows, columns, _ = self.block
        k = 2 * max(self.load_k, self.scale_k)
        job = (2 * rows, columns) if self.activation else (rows, 2 * columns)
        return replace(self, m=2 * rows, n=2 * columns, k=k, job=job, cores=min(self.cores, 2))


def tiles(shape, dtype, memory, depth, layout=None, addresses=None):
    tile_type = pl.TileType(shape=shape, dtype=dtype, target_memory=memory, layout=layout)
    return pl.make_tile_group(type=tile_type, depth=depth, addrs=addresses, mutex_ids="auto")


def for_each_block(plan, core, action, *arguments):
    height, width = plan.job
    across = plan.n // width
    for job in pl.range(core, plan.m // height * across, plan.cores):
        top, left = job // across * height, job % across * width
        for row in pl.range(top, top + height, plan.block[0]):
            for column in pl.range(left, left + width, plan.block[1]):
                action(plan, row, column, *arguments)


def slot_addresses(plan, side):
    """In L0A or L0B, whose blocks have `side` rows or columns."""
    size = side * plan.block[2] * plan.dtype.bits // 8
    return [slot * size for slot in range(plan.l0_depth)]


def cube_buffers(plan):
    m, n, k = plan.block
    b_layout = pl.ZN if plan.b_is_transposed else pl.NZ
    return pl.make_tuple(
        a=tiles([m, plan.load_k], plan.dtype, Memory.Mat, plan.l1_depth),
        b=tiles([plan.load_k, n], plan.dtype, Memory.Mat, plan.l1_depth, b_layout),
        left=tiles([m, k], plan.dtype, Memory.Left, plan.l0_depth, addresses=slot_addresses(plan, m)),
        right=tiles([k, n], plan.dtype, Memory.Right, plan.l0_depth, addresses=slot_addresses(plan, n)),
        acc=tiles([m, n], pl.DT_FP32, Memory.Acc, 1).next(),
    )


def scale_buffers(plan):
    m, n, k = plan.block
    loaded, used = plan.scale_k // SCALE_GROUP, k // SCALE_GROUP
    # A scale's address is a sixteenth of its operand's.
    left_addresses = [address // 16 for address in slot_addresses(plan, m)]
    right_addresses = [address // 16 for address in slot_addresses(plan, n)]
    return pl.make_tuple(
        a=tiles([m, loaded], pl.DT_FP8E8M0, Memory.Mat, 2, pl.ZZ),
        b=tiles([loaded, n], pl.DT_FP8E8M0, Memory.Mat, 2, pl.NN),
        left=tiles([m, used], pl.DT_FP8E8M0, Memory.ScaleLeft, 2, addresses=left_addresses),
        right=tiles([used, n], pl.DT_FP8E8M0, Memory.ScaleRight, 2, addresses=right_addresses),
    )


def load_operands(plan, row, column, start, inputs, buffers, scales):
    index = start // 2 if plan.dtype.bits == 4 else start
    pl.load(buffers.a.next(), inputs[0], [row, index])
    if plan.b_is_transposed:
        pl.load(buffers.b.next(), inputs[1], [column, index], order=[1, 0])
    else:
        pl.load(buffers.b.next(), inputs[1], [index, column])
    if plan.scale_k and start % plan.scale_k == 0:
        pair = start // (2 * SCALE_GROUP)
        pl.load(scales.a.next(), inputs[2], [row, pair, 0], order=[0, 1])
        pl.load(scales.b.next(), inputs[3], [column, pair, 0], order=[1, 0])


def multiply(plan, position, buffers, scales):
    """Add the product of the block that starts at `position` along k."""
    acc, left, right = buffers.acc, buffers.left.next(), buffers.right.next()
    pl.move(left, buffers.a.current(), [0, position % plan.load_k])
    pl.move(right, buffers.b.current(), [position % plan.load_k, 0])
    if plan.scale_k:
        left_scale, right_scale = scales.left.next(), scales.right.next()
        group = position % plan.scale_k // SCALE_GROUP
        pl.move(left_scale, scales.a.current(), [0, group])
        pl.move(right_scale, scales.b.current(), [group, 0])
        if position == 0:
            pl.matmul_mx(acc, left, right, left_scale, right_scale)
        else:
            pl.matmul_mx_acc(acc, acc, left, right, left_scale, right_scale)
    else:
        phase = pl.AccPhase.Partial if plan.unit_flag else None
        if position == 0:
            pl.matmul(acc, left, right, phase=phase)
        elif plan.unit_flag and position == plan.k - plan.block[2]:
            pl.matmul_acc(acc, acc, left, right, phase=pl.AccPhase.Final)
        else:
            pl.matmul_acc(acc, acc, left, right, phase=phase)


def make_block(plan, row, column, inputs, out, buffers, scales, half):
    for start in pl.range(0, plan.k, plan.load_k):
        load_operands(plan, row, column, start, inputs, buffers, scales)
        for position in pl.range(start, start + plan.load_k, plan.block[2]):
            multiply(plan, position, buffers, scales)

    phase = pl.STPhase.Final if plan.unit_flag else None
    if plan.activation is None:
        pl.store(out, buffers.acc, [row, column], phase=phase)
    else:
        pl.system.wait_cross_core(Pipe.FIX, FREE)
        if plan.activation.through_ub:
            pl.move(half, buffers.acc, acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM, phase=phase)
        else:
            pl.store(out, buffers.acc, [row, column], phase=phase)
        pl.system.set_cross_core(Pipe.FIX, FULL)


@pl.vector_function
def activate(half, formula, count):
    apply(formula, half, half, count)


def finish_block(plan, row, column, out, half):
    """Each vector core takes half of the block's rows."""
    corner = [row + pl.get_subblock_idx() * half.shape[0], column]
    if plan.activation.through_ub:
        pl.system.wait_cross_core(Pipe.V, FULL)
    else:
        pl.system.wait_cross_core(Pipe.MTE2, FULL)
        pl.load(half, out, corner)
    activate(half, plan.activation.formula, half.shape[0] * half.shape[1])
    pl.store(out, half, corner)
    pl.system.set_cross_core(Pipe.MTE3, FREE)


def kernel_body(plan, *tensors):
    inputs, out = tensors[:-1], tensors[-1]
    half = None
    if plan.activation is not None:
        half = pl.make_tile(pl.TileType(shape=[plan.block[0] // 2, plan.block[1]], dtype=pl.DT_FP32))

    with pl.section_cube():
        if plan.dtype.bits == 4:
            pl.set_stride(inputs[0], [plan.k, 1])
            pl.set_stride(inputs[1], [1, plan.k])
        scales = scale_buffers(plan) if plan.scale_k else None
        buffers = cube_buffers(plan)
        for_each_block(plan, pl.get_block_idx(), make_block, inputs, out, buffers, scales, half)
        if plan.activation is not None:
            pl.system.wait_cross_core(Pipe.FIX, FREE)

    if plan.activation is not None:
        with pl.section_vector():
            pl.system.set_cross_core(Pipe.MTE3, FREE)
            for_each_block(plan, pl.get_block_idx() // 2, finish_block, out, half)


def whole_numbers(generator, shape):
    """So small that every order of summation gives the same result."""
    return generator.integers(-2, 3, shape)


def powers_of_two(generator, shape):
    return 2.0 ** generator.integers(-1, 2, shape)


def matmul(plan, *, small):
    if small:
        plan = plan.shrunk()
    stored_k = plan.k // 2 if plan.dtype.bits == 4 else plan.k
    b_shape = (plan.n, stored_k) if plan.b_is_transposed else (stored_k, plan.n)
    operands = [Operand(shape, plan.dtype, whole_numbers) for shape in [(plan.m, stored_k), b_shape]]
    if plan.scale_k:
        pairs = plan.k // (2 * SCALE_GROUP)
        operands += [Operand((rows, pairs, 2), pl.DT_FP8E8M0, powers_of_two) for rows in (plan.m, plan.n)]
    operands.append(Operand((plan.m, plan.n), plan.result_dtype))

    def expected(a, b, a_scales=None, b_scales=None):
        if plan.scale_k:
            a = a * a_scales.reshape(plan.m, -1).repeat(SCALE_GROUP, axis=1)
            b = b * b_scales.reshape(plan.n, -1).repeat(SCALE_GROUP, axis=1)
        product = a @ (b.T if plan.b_is_transposed else b)
        return plan.activation.expected(product) if plan.activation else product

    is_large = plan.m * plan.n * plan.k > 4096**3
    body = partial(kernel_body, plan)
    return Program(body, operands, expected, plan.cores, plan.assumes, is_large, plan.repeats)


def one_core(side, repeats):
    rows = 8192 // repeats
    assumes = f"{ALONE.assumes} 1/{repeats} of the rows are run."
    shape = {"m": rows, "job": (rows, 8192), "block": (side, side, 64)}
    return replace(ALONE, **shape, cores=1, repeats=repeats, assumes=assumes)


def mx_fp8(side):
    return Plan(
        m=side,
        n=side,
        k=side,
        job=(side // 4, side // 8),
        block=(128, 256, 128),
        load_k=512,
        scale_k=512,
        dtype=pl.DT_FP8E5M2,
        result_dtype=pl.DT_BF16,
        assumes="One accumulator, and no unit flag. Scales are loaded with their data.",
    )


def with_gelu(through_ub):
    activation = Activation(gelu, expected_gelu, through_ub)
    assumes = "GELU is the first eight operations of gelu13."
    return replace(BY_HAND, result_dtype=pl.DT_FP32, activation=activation, assumes=assumes)


def with_relu(through_ub):
    return replace(UNEVEN, activation=Activation(vf.relu, partial(np.maximum, 0), through_ub))


ALONE = Plan(load_k=64, l1_depth=1, assumes="One buffer in L1 and two in L0, for each operand.")
BY_HAND = Plan(unit_flag=True)
UNEVEN = Plan(
    cores=28,
    job=(1024, 1024),
    unit_flag=True,
    result_dtype=pl.DT_FP32,
    assumes="B, the loads and the buffers are as in cube-8192-hand.",
)
SMALL = Plan(
    m=1024,
    n=4096,
    k=2048,
    job=(256, 256),
    b_is_transposed=False,
    dtype=pl.DT_BF16,
    result_dtype=pl.DT_BF16,
    assumes="B is stored [K, N], the result is BF16, and the cores take blocks in turn.",
)
PLANS = {
    "cube-8192-1core-64": one_core(64, repeats=32),
    "cube-8192-1core-256": one_core(256, repeats=8),
    "cube-8192-2x16": replace(ALONE, job=(4096, 512)),
    "cube-8192-4x8": ALONE,
    "cube-8192-4x8-packed": Plan(load_k=128, assumes="Two blocks to a load."),
    "cube-8192-4x8-k256": Plan(),
    "cube-8192-k256-unit-flag": replace(BY_HAND, job=(1024, 1024)),
    "cube-8192-hand": BY_HAND,
    "cube-8192-hand-2rounds": replace(BY_HAND, job=(1024, 1024)),
    "cube-8192-mxfp4": Plan(
        block=(256, 256, 256), load_k=512, scale_k=2048, dtype=pl.DT_FP4E2M1, result_dtype=pl.DT_BF16
    ),
    "cube-8192-28cores-only": UNEVEN,
    "cube-8192-28cores-relu-gm": with_relu(through_ub=False),
    "cube-8192-28cores-relu-ub": with_relu(through_ub=True),
    "kernel-matmul-gelu-gm": with_gelu(through_ub=False),
    "kernel-matmul-gelu-ub": with_gelu(through_ub=True),
    "cube-1024-single": replace(SMALL, block=(256, 256, 128), load_k=512, l1_depth=1, l0_depth=1),
    "cube-1024-double": SMALL,
    **{f"cube-mxfp8-{side}": mx_fp8(side) for side in (2048, 4096, 6144, 8192)},
}
BUILDERS = {name: partial(matmul, plan) for name, plan in PLANS.items()}
