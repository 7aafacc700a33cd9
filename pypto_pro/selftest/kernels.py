"""The kernels of the probes."""

import itertools

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from pypto_pro.machine import MEMORIES, REGISTER_BYTES

__name__ = "probes"  # kernels inline the functions of any module but our own

Operands = pl.Tensor[[pl.DYNAMIC, 2 * REGISTER_BYTES], pl.DT_UINT8]
Results = pl.Tensor[[pl.DYNAMIC, REGISTER_BYTES], pl.DT_UINT8]
REGISTER = pl.TileType(shape=[1, REGISTER_BYTES], dtype=pl.DT_UINT8)
USABLE_UB, RESERVE = MEMORIES[pl.MemorySpace.Vec].size, 8192


@pl.vector_function
def _apply(trial, first, second, result):
    a = vf.bit_cast(vf.load_align(first, 0), dtype=trial.dtype)
    b = vf.bit_cast(vf.load_align(second, 0), dtype=trial.dtype)
    if trial.operands:
        every = vf.create_mask(dtype=trial.dtype)
        answer = trial.operation(*(a, b)[: len(trial.operands)], every, **trial.options)
    else:
        answer = trial.operation(*trial.constants, **trial.options)
    if trial.gives_mask:
        vf.store_align(result, answer)
    else:
        vf.store_align(result, vf.bit_cast(answer, dtype=pl.DT_UINT8), vf.create_mask(dtype=pl.DT_UINT8))


def _try(trial, start, operands, results):
    first = pl.make_tile(REGISTER)
    second = pl.make_tile(REGISTER)
    result = pl.make_tile(REGISTER)
    pl.system.bar_all()
    [pl.set_ctrl_spr(bit, bit, value) for bit, value in zip((48, 59, 60), trial.ctrl, strict=True)]
    for row in pl.range(start, start + trial.rows):
        pl.load(first, operands, [row, 0])
        pl.load(second, operands, [row, REGISTER_BYTES])
        _apply(trial, first, second, result)
        pl.store(results, result, [row, 0])


def each_trial(trials):
    starts = list(itertools.accumulate((trial.rows for trial in trials[:-1]), initial=0))

    @pl.jit
    def probe(operands: Operands, results: Results):
        with pl.section_vector():
            [_try(trial, start, operands, results) for trial, start in zip(trials, starts, strict=True)]

    return probe


def ctrl_at_entry(_):
    @pl.jit
    def probe(operands: Operands, results: Results):
        with pl.section_vector():
            low, high = pl.get_ctrl_spr(0, 31), pl.get_ctrl_spr(32, 63)
            words = pl.make_tensor(results, [2], dtype=pl.DT_UINT32)
            words[0], words[1] = low, high

    return probe


def saturating_matmul(_):
    """Of the first 16 columns of each operand. Bit 48 is clear for the matmul alone, and not for the store."""

    def square(space):
        return pl.make_tile(pl.TileType(shape=[16, 16], dtype=pl.DT_FP32, target_memory=space))

    @pl.jit
    def probe(operands: Operands, results: Results):
        with pl.section_cube():
            both = pl.make_tensor(operands, [16, 128], dtype=pl.DT_FP32)
            staged_left, staged_right = square(pl.MemorySpace.Mat), square(pl.MemorySpace.Mat)
            left, right = square(pl.MemorySpace.Left), square(pl.MemorySpace.Right)
            product = square(pl.MemorySpace.Acc)
            pl.load(staged_left, both, [0, 0])
            pl.load(staged_right, both, [0, 64])
            pl.move(left, staged_left)
            pl.move(right, staged_right)
            pl.set_ctrl_spr(48, 48, 0)
            pl.matmul(product, left, right)
            pl.system.bar_all()
            pl.set_ctrl_spr(48, 48, 1)
            pl.store(pl.make_tensor(results, [16, 64], dtype=pl.DT_FP32), product, [0, 0])

    return probe


def high_event_ids(_):
    """Each id orders the load and the store of 32 bytes. Nothing else does, since the tile has an address."""

    @pl.jit
    def probe(operands: Operands, results: Results):
        tile = pl.make_tile(pl.TileType(shape=[1, 32], dtype=pl.DT_UINT8), addr=0)
        with pl.section_vector():
            for event in pl.range(8, 16):
                pl.load(tile, operands, [0, (event - 8) * 32])
                pl.system.sync_src(set_pipe=pl.PipeType.MTE2, wait_pipe=pl.PipeType.MTE3, event_id=event)
                pl.system.sync_dst(set_pipe=pl.PipeType.MTE2, wait_pipe=pl.PipeType.MTE3, event_id=event)
                pl.store(results, tile, [0, (event - 8) * 32])
                pl.system.bar_all()

    return probe


@pl.vector_function
def _through_the_reserve(last, result):
    """Hands a register on from each 256 bytes to the next, starting with the last tile that UB has room for."""
    every = vf.create_mask(dtype=pl.DT_UINT8)
    for offset in pl.range(0, RESERVE, REGISTER_BYTES):
        vf.store_align(last, vf.load_align(last, offset), every, offset + REGISTER_BYTES)
        vf.mem_bar()
    vf.store_align(result, vf.load_align(last, RESERVE), every)


def spill_reserve(_):
    @pl.jit
    def probe(operands: Operands, results: Results):
        result = pl.make_tile(REGISTER, addr=0)
        last = pl.make_tile(REGISTER, addr=USABLE_UB - REGISTER_BYTES)
        with pl.section_vector():
            pl.load(last, operands, [0, 0])
            pl.system.bar_all()
            _through_the_reserve(last, result)
            pl.system.bar_all()
            pl.store(results, result, [0, 0])

    return probe
