"""Softmax, LayerNorm and cross-entropy in upstream's style, tuned by hand for one width each.

Their loops make no masks, keep several independent sums, load BF16 a whole register at a time, and fuse what they can.
"""

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

F32, BF16 = pl.DT_FP32, pl.DT_BF16
EVEN, ODD = pl.CastLayout.ZERO, pl.CastLayout.ONE
Floats = pl.Tensor[[pl.DYNAMIC, pl.STATIC], F32]
Halves = pl.Tensor[[pl.DYNAMIC, pl.STATIC], BF16]
PerRow = pl.Tensor[[pl.DYNAMIC], F32]
Targets = pl.Tensor[[pl.DYNAMIC], pl.DT_INT64]


def buffers(shape, dtype, depth):
    return pl.make_tile_group(type=pl.TileType(shape=shape, dtype=dtype), depth=depth)


def round_up(count, multiple):
    return (count + multiple - 1) // multiple * multiple


def load_widened(tile, at, halves):
    """128 BF16 values, as their even and their odd lanes."""
    packed = vf.load_align(tile, at)
    return [vf.astype(packed, halves, dtype=F32, layout=layout) for layout in (EVEN, ODD)]


def store_narrowed(tile, at, even, odd, floats, halves):
    low = vf.astype(even, floats, dtype=BF16, layout=EVEN)
    high = vf.astype(odd, floats, dtype=BF16, layout=ODD)
    vf.store_align(tile, vf.or_(low, high, halves), halves, at)


def total_of(sums, every):
    total = sums[0]
    for each in sums[1:]:
        total = vf.add(total, each, every)
    return vf.full(vf.reduce_sum(total, every), every)


@pl.vector_function
def softmax_rows(src, dst, rows, columns, width):
    """Four rows at a time. Only the last register of a row has a mask, which is made once."""
    every = vf.create_mask(dtype=F32)
    last = (columns - 1) // 64 * 64
    tail = vf.update_mask(columns - last, dtype=F32)
    one, lowest = vf.full(1.0), vf.full(float("-inf"))
    for top in pl.range(0, rows, 4):
        starts = [(top + n) * width for n in range(4)]
        ends = [vf.select(vf.load_align(src, at + last), lowest, tail) for at in starts]
        peaks = ends
        for i in pl.range(0, last, 64):
            peaks = [vf.max(peaks[n], vf.load_align(src, starts[n] + i), every) for n in range(4)]
        peaks = [vf.full(vf.reduce_max(peak, every), every) for peak in peaks]

        ends = [vf.exp_sub(ends[n], peaks[n], every) for n in range(4)]
        sums = ends
        for i in pl.range(0, last, 64):
            powers = [vf.exp_sub(vf.load_align(src, starts[n] + i), peaks[n], every) for n in range(4)]
            sums = [vf.add(sums[n], powers[n], every) for n in range(4)]
            for at, power in zip(starts, powers, strict=True):
                vf.store_align(dst, power, every, at + i)
        scales = [vf.div(one, total_of([each], every), every) for each in sums]

        vf.mem_bar()
        for i in pl.range(0, last, 64):
            for at, scale in zip(starts, scales, strict=True):
                vf.store_align(dst, vf.mul(vf.load_align(dst, at + i), scale, every), every, at + i)
        for at, end, scale in zip(starts, ends, scales, strict=True):
            vf.store_align(dst, vf.mul(end, scale, every), every, at + last)


@pl.jit
def softmax(x: Floats, out: Floats, ROWS: pl.constexpr = 8, DEPTH: pl.constexpr = 2):
    rows, columns = x.shape
    width = round_up(columns, 64)
    sources, results = buffers([ROWS, width], F32, DEPTH), buffers([ROWS, width], F32, DEPTH)
    with pl.section_vector():
        for top in pl.range(pl.get_block_idx() * ROWS, rows, pl.get_block_num() * ROWS):
            count = pl.min(ROWS, rows - top)
            src, dst = sources.next(), results.next()
            pl.set_validshape(src, [count, columns])
            pl.set_validshape(dst, [count, columns])
            pl.load(src, x, [top, 0])
            softmax_rows(src, dst, count, columns, width)
            pl.store(out, dst, [top, 0])


@pl.vector_function
def normalise_row(src, weights, biases, dst, columns, eps):
    floats, halves = vf.create_mask(dtype=F32), vf.create_mask(dtype=BF16)
    sums = [vf.full(0.0) for _ in range(4)]
    for i in pl.range(0, columns, 256):
        values = [*load_widened(src, i, halves), *load_widened(src, i + 128, halves)]
        sums = [vf.add(sums[n], values[n], floats) for n in range(4)]
    mean = vf.muls(total_of(sums, floats), 1 / columns, floats)

    squares = [vf.full(0.0) for _ in range(4)]
    for i in pl.range(0, columns, 256):
        values = [*load_widened(src, i, halves), *load_widened(src, i + 128, halves)]
        centred = [vf.sub(value, mean, floats) for value in values]
        squares = [vf.mul_add_dst_acc(squares[n], centred[n], centred[n], floats) for n in range(4)]
    variance = vf.muls(total_of(squares, floats), 1 / columns, floats)
    scale = vf.div(vf.full(1.0), vf.sqrt(vf.adds(variance, eps, floats), floats), floats)

    for i in pl.range(0, columns, 128):
        even, odd = [vf.mul(vf.sub(value, mean, floats), scale, floats) for value in load_widened(src, i, halves)]
        even = vf.mul_dst_add(vf.load_align(weights, i), vf.load_align(biases, i), floats)
        odd = vf.mul_dst_add(vf.load_align(weights, i + 64), vf.load_align(biases, i + 64), floats)
        store_narrowed(dst, i, even, odd, floats, halves)


@pl.vector_function
def widen_row(src, dst, columns):
    """Into the order in which `normalise_row` wants them."""
    floats, halves = vf.create_mask(dtype=F32), vf.create_mask(dtype=BF16)
    for i in pl.range(0, columns, 128):
        even, odd = load_widened(src, i, halves)
        vf.store_align(dst, even, floats, i)
        vf.store_align(dst, odd, floats, i + 64)


@pl.jit
def layer_norm(
    x: Halves,
    weight: pl.Tensor[[pl.STATIC], BF16],
    bias: pl.Tensor[[pl.STATIC], BF16],
    out: Halves,
    eps: F32,
    DEPTH: pl.constexpr = 2,
):
    rows, columns = x.shape
    assert columns % 256 == 0
    sources, results = buffers([1, columns], BF16, DEPTH), buffers([1, columns], BF16, DEPTH)
    weights, biases = [pl.make_tile(pl.TileType(shape=[1, columns], dtype=F32)) for _ in range(2)]
    with pl.section_vector():
        for tensor, widened in ((weight, weights), (bias, biases)):
            staged = results.next()
            pl.load(staged, tensor, [0])
            widen_row(staged, widened, columns)
        for row in pl.range(pl.get_block_idx(), rows, pl.get_block_num()):
            src, dst = sources.next(), results.next()
            pl.load(src, x, [row, 0])
            normalise_row(src, weights, biases, dst, columns, eps)
            pl.store(out, dst, [row, 0])


PIECE = 16384


@pl.vector_function
def add_piece(piece, state, whole, tails):
    """`state` holds the peak so far in 64 lanes, then 64 sums of exponentials below it."""
    floats, halves = vf.create_mask(dtype=F32), vf.create_mask(dtype=BF16)
    lowest = vf.full(float("-inf"), dtype=BF16)
    ends = [
        vf.select(vf.load_align(piece, whole + 128 * n), lowest, vf.update_mask(tails[n], dtype=BF16)) for n in range(4)
    ]
    peaks = ends
    for i in pl.range(0, whole, 512):
        peaks = [vf.max(peaks[n], vf.load_align(piece, i + 128 * n), halves) for n in range(4)]
    packed = vf.max(vf.max(peaks[0], peaks[1], halves), vf.max(peaks[2], peaks[3], halves), halves)
    even, odd = [vf.astype(packed, halves, dtype=F32, layout=layout) for layout in (EVEN, ODD)]
    before = vf.load_align(state, 0)
    peak = vf.max(before, vf.full(vf.reduce_max(vf.max(even, odd, floats), floats), floats), floats)

    values = [vf.astype(end, halves, dtype=F32, layout=layout) for end in ends for layout in (EVEN, ODD)]
    sums = [vf.exp_sub(value, peak, floats) for value in values]
    for i in pl.range(0, whole, 512):
        values = [value for at in range(0, 512, 128) for value in load_widened(piece, i + at, halves)]
        sums = [vf.add(sums[n], vf.exp_sub(values[n], peak, floats), floats) for n in range(8)]
    total = vf.mul(vf.load_align(state, 64), vf.exp_sub(before, peak, floats), floats)
    for each in sums:
        total = vf.add(total, each, floats)
    vf.mem_bar(mode=pl.MemBarMode.VLD_VST)
    vf.store_align(state, peak, floats, 0)
    vf.store_align(state, total, floats, 64)


@pl.vector_function
def start_row(state):
    floats = vf.create_mask(dtype=F32)
    vf.store_align(state, vf.full(-3e38), floats, 0)
    vf.store_align(state, vf.full(0.0), floats, 64)


@pl.vector_function
def finish_row(state, chosen, loss, log_sum):
    floats = vf.create_mask(dtype=F32)
    result = vf.add(vf.load_align(state, 0), vf.ln(total_of([vf.load_align(state, 64)], floats), floats), floats)
    logit = vf.astype(vf.load_align(chosen, 0, dist=pl.LoadDist.BRC_B16), floats, dtype=F32)
    vf.store_align(log_sum, result, floats)
    vf.store_align(loss, vf.sub(result, logit, floats), floats)


@pl.jit
def cross_entropy_forward(logits: Halves, targets: Targets, losses: PerRow, log_sums: PerRow, DEPTH: pl.constexpr = 2):
    rows, classes = logits.shape
    pieces = buffers([1, PIECE + 512], BF16, DEPTH)
    small = buffers([1, 16], BF16, DEPTH), buffers([1, 64], F32, DEPTH), buffers([1, 64], F32, DEPTH)
    state = pl.make_tile(pl.TileType(shape=[1, 128], dtype=F32))
    with pl.section_vector():
        for group in small:
            pl.set_validshape(group, [1, 1])
        for row in pl.range(pl.get_block_idx(), rows, pl.get_block_num()):
            start_row(state)
            for start in pl.range(0, classes, PIECE):
                count, piece = pl.min(PIECE, classes - start), pieces.next()
                pl.set_validshape(piece, [1, count])
                pl.load(piece, logits, [row, start])
                tails = [pl.max(count % 512 - at, 0) for at in range(0, 512, 128)]
                add_piece(piece, state, count - count % 512, tails)
            chosen, loss, log_sum = [group.next() for group in small]
            pl.load(chosen, logits, [row, targets[row]])
            finish_row(state, chosen, loss, log_sum)
            pl.store(losses, loss, [row])
            pl.store(log_sums, log_sum, [row])


@pl.vector_function
def gradient_piece(src, dst, count, log_sum, scale):
    floats, halves = vf.create_mask(dtype=F32), vf.create_mask(dtype=BF16)
    shift = vf.full(log_sum)
    for i in pl.range(0, count, 128):
        even, odd = [vf.muls(vf.exp_sub(x, shift, floats), scale, floats) for x in load_widened(src, i, halves)]
        store_narrowed(dst, i, even, odd, floats, halves)


@pl.vector_function
def gradient_of_target(src, dst, target, log_sum, scale):
    floats = vf.create_mask(dtype=F32)
    logit = vf.astype(vf.load_align(src, target, dist=pl.LoadDist.BRC_B16), floats, dtype=F32)
    gradient = vf.muls(vf.adds(vf.exp_sub(logit, vf.full(log_sum), floats), -1.0, floats), scale, floats)
    vf.store_align(dst, vf.astype(gradient, floats, dtype=BF16), floats, target, dist=pl.StoreDist.FIRST_ELEMENT)


@pl.jit
def cross_entropy_backward(
    logits: Halves, targets: Targets, log_sums: PerRow, grad_losses: PerRow, grads: Halves, DEPTH: pl.constexpr = 2
):
    rows, classes = logits.shape
    sources, results = buffers([1, PIECE], BF16, DEPTH), buffers([1, PIECE], BF16, DEPTH)
    with pl.section_vector():
        for row in pl.range(pl.get_block_idx(), rows, pl.get_block_num()):
            target, log_sum, scale = targets[row], log_sums[row], grad_losses[row]
            for start in pl.range(0, classes, PIECE):
                count, src, dst = pl.min(PIECE, classes - start), sources.next(), results.next()
                pl.set_validshape(src, [1, count])
                pl.set_validshape(dst, [1, count])
                pl.load(src, logits, [row, start])
                gradient_piece(src, dst, count, log_sum, scale)
                if start <= target < start + count:
                    gradient_of_target(src, dst, target - start, log_sum, scale)
                pl.store(grads, dst, [row, start])
