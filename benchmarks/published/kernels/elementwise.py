"""Single vector functions that stream FP32 registers through arithmetic."""

from functools import partial

import numpy as np

import pypto_pro.language as pl
from benchmarks.published.kernels.program import LANES, Operand, given, on_pipe_v
from pypto_pro.language import Vf as vf

K = 0.5  # stands for every scalar operand, since its value takes no time


def one_loop(formula, expected, trips, *, inputs=1, small):
    """Each trip loads a register of each input, and stores `formula` of them."""

    @pl.vector_function
    def unary(x, out):
        mask = vf.create_mask()
        for i in pl.range(trips):
            vf.store_align(out, formula(vf.load_align(x, i * LANES), mask), mask, i * LANES)

    @pl.vector_function
    def binary(x, y, out):
        mask = vf.create_mask()
        for i in pl.range(trips):
            result = formula(vf.load_align(x, i * LANES), vf.load_align(y, i * LANES), mask)
            vf.store_align(out, result, mask, i * LANES)

    shape = (1, trips * LANES)
    operands = [*[given(shape)] * inputs, Operand(shape)]
    return on_pipe_v(unary if inputs == 1 else binary, operands, expected)


def with_scalar(operation, registers, scalar, mask):
    return [operation(register, scalar, mask) for register in registers]


def pairwise(operation, lefts, rights, mask):
    return [operation(left, right, mask) for left, right in zip(lefts, rights, strict=True)]


def horner_step(sums, squares, mask):
    return with_scalar(vf.adds, pairwise(vf.mul, sums, squares, mask), K, mask)


def four_horner_steps(sums, squares, mask):
    sums = horner_step(horner_step(sums, squares, mask), squares, mask)
    return horner_step(horner_step(sums, squares, mask), squares, mask)


def gelu_polynomial(registers, copies=1, *, small):
    @pl.vector_function
    def gelu(x, out):
        mask = vf.create_mask()
        for i in pl.range(registers // copies):
            offsets = [(i * copies + copy) * LANES for copy in range(copies)]
            xs = [vf.load_align(x, offset) for offset in offsets]
            halves = with_scalar(vf.muls, xs, K, mask)
            clamped = with_scalar(vf.muls, xs, K, mask)
            clamped = with_scalar(vf.mins, clamped, K, mask)
            clamped = with_scalar(vf.maxs, clamped, -K, mask)
            squares = pairwise(vf.mul, clamped, clamped, mask)
            above = with_scalar(vf.adds, with_scalar(vf.muls, squares, K, mask), K, mask)
            above = pairwise(vf.mul, four_horner_steps(above, squares, mask), clamped, mask)
            below = four_horner_steps(with_scalar(vf.adds, squares, K, mask), squares, mask)
            ratios = with_scalar(vf.adds, pairwise(vf.div, above, below, mask), K, mask)
            results = pairwise(vf.mul, ratios, halves, mask)
            [vf.store_align(out, results[copy], mask, offsets[copy]) for copy in range(copies)]

    def expected(x):
        clamped = np.clip(x * K, -K, K)
        above = np.polyval([K] * 6, clamped**2) * clamped
        below = np.polyval([1] + [K] * 5, clamped**2)
        return (above / below + K) * x * K

    # Copies in sequence would be the instruction stream of the plain loop, whose time differs.
    assumes = "The unrolled copies alternate, instruction by instruction." if copies > 1 else ""
    shape = (1, registers * LANES)
    return on_pipe_v(gelu, [given(shape), Operand(shape)], expected, assumes=assumes)


def gelu_by_exp(x, mask):
    size = vf.abs(x, mask)
    scaled_size = vf.muls(size, K, mask)
    product = vf.mul(x, vf.exp(vf.muls(x, K, mask), mask), mask)
    above = vf.mul(vf.sub(x, size, mask), product, mask)
    below = vf.adds(vf.exp(scaled_size, mask), K, mask)
    return vf.div(above, below, mask)


def expected_gelu_by_exp(x):
    return (x - abs(x)) * x * np.exp(K * x) / (np.exp(K * abs(x)) + K)


def fan_out(x, mask):
    a, b, c, d = [vf.adds(x, scalar, mask) for scalar in (1.0, 2.0, 3.0, 4.0)]
    return vf.add(vf.add(a, b, mask), vf.add(c, d, mask), mask)


def two_branches(x, y, mask):
    a = vf.adds(x, 1.0, mask)
    b = vf.adds(x, 2.0, mask)
    return vf.add(vf.add(a, y, mask), vf.add(b, y, mask), mask)


def silu(x, mask):
    below = vf.adds(vf.exp(vf.muls(x, -K, mask), mask), K, mask)
    above = vf.adds(vf.muls(x, K, mask), K, mask)
    return vf.mul(x, vf.div(above, below, mask), mask)


def expected_silu(x):
    return x * (K * x + K) / (np.exp(-K * x) + K)


# A kernel's loops are never unrolled, so a long chain is written out by nested helpers.
def add_scalar(x, mask):
    return vf.adds(x, K, mask)


def four_times(step, x, mask):
    return step(step(step(step(x, mask), mask), mask), mask)


def sixteen_times(step, x, mask):
    x = four_times(step, four_times(step, x, mask), mask)
    return four_times(step, four_times(step, x, mask), mask)


def sixty_four_times(step, x, mask):
    x = sixteen_times(step, sixteen_times(step, x, mask), mask)
    return sixteen_times(step, sixteen_times(step, x, mask), mask)


def five_hundred_and_twelve_times(step, x, mask):
    x = sixty_four_times(step, sixty_four_times(step, x, mask), mask)
    x = sixty_four_times(step, sixty_four_times(step, x, mask), mask)
    x = sixty_four_times(step, sixty_four_times(step, x, mask), mask)
    return sixty_four_times(step, sixty_four_times(step, x, mask), mask)


def add_chain(*, small):
    def expected(x):
        return x + 512 * K

    return one_loop(partial(five_hundred_and_twelve_times, add_scalar), expected, 16, small=small)


def exp_chain(*, small):
    if not small:
        return one_loop(partial(five_hundred_and_twelve_times, vf.exp), None, 16, small=small)

    def twice(x, mask):  # a few more would overflow
        return vf.exp(vf.exp(x, mask), mask)

    return one_loop(twice, lambda x: np.exp(np.exp(x)), 16, small=small)


def register_reuse(*, small):
    length = 64 * LANES

    @pl.vector_function
    def twice_over(x, out):
        mask = vf.create_mask()
        for i in pl.range(64):
            value = four_times(add_scalar, vf.load_align(x, i * LANES), mask)
            vf.store_align(out, value, mask, i * LANES)
            value = four_times(add_scalar, vf.load_align(x, length + i * LANES), mask)
            vf.store_align(out, value, mask, length + i * LANES)

    return on_pipe_v(twice_over, [given((2, length)), Operand((2, length))], lambda x: x + 4 * K)


def loops_in_a_row(loops, trips, times, *, small):
    """Each loop reads what the last stored. There are 512 additions in all."""

    def one_pass(buffers, index, mask):
        if index > 0:
            vf.mem_bar()
        for i in pl.range(trips):
            value = times(add_scalar, vf.load_align(buffers[index], i * LANES), mask)
            vf.store_align(buffers[index + 1], value, mask, i * LANES)

    @pl.vector_function
    def passes(x, even, odd, out):
        mask = vf.create_mask()
        buffers = [x, *[(even, odd)[index % 2] for index in range(loops - 1)], out]
        [one_pass(buffers, index, mask) for index in range(loops)]

    shape = (1, trips * LANES)
    return on_pipe_v(passes, [given(shape), *[Operand(shape)] * 3], lambda x: x + 512 * K)


def memory_barriers(count, *, small):
    @pl.vector_function
    def round_trip(x, scratch, out):
        mask = vf.create_mask()
        value = vf.load_align(x, 0)
        [vf.mem_bar(mode=pl.MemBarMode.VLD_VST) for _ in range(count)]
        [vf.store_align(scratch, value, mask, index * LANES) for index in range(8)]
        [vf.mem_bar(mode=pl.MemBarMode.VST_VLD) for _ in range(count)]
        a, b, c, d, e, f, g, h = [vf.load_align(scratch, index * LANES) for index in range(8)]
        total = vf.add(vf.add(vf.add(a, b, mask), c, mask), d, mask)
        total = vf.add(vf.add(vf.add(vf.add(total, e, mask), f, mask), g, mask), h, mask)
        vf.store_align(out, total, mask, 0)

    operands = [given((1, LANES)), Operand((8, LANES)), Operand((1, LANES))]
    return on_pipe_v(round_trip, operands, lambda x: 8 * x)


def axpy(copies, interleaved=False, *, small):
    count, registers = 19500, 305
    unrolled_trips = registers // copies

    def side_by_side(x, y, out, offsets):
        each = range(len(offsets))
        masks = [vf.update_mask(count - offset) for offset in offsets]
        xs = [vf.load_align(x, offset) for offset in offsets]
        ys = [vf.load_align(y, offset) for offset in offsets]
        products = [vf.muls(xs[n], K, masks[n]) for n in each]
        sums = [vf.add(products[n], ys[n], masks[n]) for n in each]
        [vf.store_align(out, sums[n], masks[n], offsets[n]) for n in each]

    @pl.vector_function
    def scale_and_add(x, y, out):
        for i in pl.range(unrolled_trips):
            offsets = [(i * copies + copy) * LANES for copy in range(copies)]
            if interleaved:
                side_by_side(x, y, out, offsets)
            else:
                [side_by_side(x, y, out, [offset]) for offset in offsets]
        [side_by_side(x, y, out, [i * LANES]) for i in range(unrolled_trips * copies, registers)]

    def expected(x, y):
        return np.where(np.arange(registers * LANES) < count, K * x + y, 0)

    assumes = "One call stands for the steady state."
    if copies > 1:
        assumes += " The copies alternate." if interleaved else " The copies are in sequence."
    shape = (1, registers * LANES)
    operands = [given(shape), given(shape), Operand(shape)]
    return on_pipe_v(scale_and_add, operands, expected, assumes=assumes)


BUILDERS = {
    **{f"vf-gelu-poly-{trips}": partial(gelu_polynomial, trips) for trips in (16, 64, 96)},
    **{f"vf-gelu-poly-96-u{copies}": partial(gelu_polynomial, 96, copies) for copies in (2, 4, 8)},
    "vf-gelu-exp-16": partial(one_loop, gelu_by_exp, expected_gelu_by_exp, 16),
    "vf-fan-out-64": partial(one_loop, fan_out, lambda x: 4 * x + 10, 64),
    "vf-two-branches-64": partial(one_loop, two_branches, lambda x, y: 2 * (x + y) + 3, 64, inputs=2),
    "vf-register-reuse-64": register_reuse,
    "vf-adds-chain-16x512": add_chain,
    "vf-exp-chain-16x512": exp_chain,
    "vf-adds-8-loops": partial(loops_in_a_row, 8, 64, sixty_four_times),
    "vf-adds-128-loops": partial(loops_in_a_row, 128, 128, four_times),
    **{f"vf-silu-{trips}": partial(one_loop, silu, expected_silu, trips) for trips in (16, 64, 96)},
    **{f"vf-membar-{count}": partial(memory_barriers, count) for count in (1, 8)},
    "vf-axpy": partial(axpy, 1),
    "vf-axpy-u4": partial(axpy, 4, interleaved=True),
    "vf-axpy-pragma4": partial(axpy, 4),
}
