"""The kernels of the probes."""

import itertools
from dataclasses import make_dataclass

import pypto_pro.language as pl
from pypto_pro.core.machine import MEMORIES, REGISTER_BYTES, SIMT_UB_BYTES
from pypto_pro.language import Vf as vf

__name__ = "probes"  # kernels inline the functions of any module but our own

Operands = pl.Tensor[[pl.DYNAMIC, 2 * REGISTER_BYTES], pl.DT_UINT8]
Results = pl.Tensor[[pl.DYNAMIC, REGISTER_BYTES], pl.DT_UINT8]
REGISTER = pl.TileType(shape=[1, REGISTER_BYTES], dtype=pl.DT_UINT8)
USABLE_UB, RESERVE = MEMORIES[pl.MemorySpace.Vec].size, 8192
WORDS = REGISTER_BYTES // 4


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


def scalar_overflow(_):
    @pl.jit
    def probe(operands: Operands, results: Results):
        with pl.section_vector():
            numbers = pl.make_tensor(operands, [2], dtype=pl.DT_INT64)
            answers = pl.make_tensor(results, [2], dtype=pl.DT_INT64)
            for i in pl.range(2):
                number = numbers[i]
                answers[i] = 1 if number + 1 > number else 0

    return probe


def printing(_):
    @pl.jit
    def probe(operands: Operands, results: Results):
        tile = pl.make_tile(REGISTER)
        with pl.section_vector():
            words = pl.make_tensor(operands, [2], dtype=pl.DT_UINT32)
            pl.printf("pypto-pro prints %u, %x, %d and %f\n", words[1], words[1], -(2**40) - words[0], 2.5)
            pl.load(tile, operands, [0, 0])
            pl.store(results, tile, [0, 0])

    return probe


Tiling = make_dataclass("Tiling", [("for_cube", "int[16]"), ("for_vector", "int[16]")])


def tiling_object(_):
    @pl.jit
    def probe(operands: Operands, results: Results, tiling: Tiling):
        halves = pl.make_tensor(results, [2, 16], dtype=pl.DT_INT64)
        with pl.section_cube():
            for i in pl.range(16):
                halves[0, i] = tiling.for_cube[i]
        with pl.section_vector():
            if pl.get_subblock_idx() == 0:
                for i in pl.range(16):
                    halves[1, i] = tiling.for_vector[i]

    return probe


def simt_library(trials):
    def apply(operation, row, numbers, answers):
        thread = pl.simt.thread_idx().x
        answers[row, thread] = operation(numbers[row, thread])

    @pl.vector_function(mode="simt", max_threads=WORDS)
    def apply_each(numbers, answers):
        [apply(trial.operation, row, numbers, answers) for row, trial in enumerate(trials)]

    @pl.jit
    def probe(operands: Operands, results: Results):
        with pl.section_vector():
            numbers = pl.make_tensor(operands, [len(trials), 2 * WORDS], dtype=pl.DT_FP32)
            answers = pl.make_tensor(results, [len(trials), WORDS], dtype=pl.DT_FP32)
            apply_each[WORDS](numbers, answers)

    return probe


@pl.vector_function(mode="simt", max_threads=WORDS)
def _copy_words(source, target):
    thread = pl.simt.thread_idx().x
    target[0, thread] = source[0, thread]


def simt_high_tiles(_):
    """The threads read global memory, so their cache is in use beside the tile."""

    @pl.jit
    def probe(operands: Operands, results: Results):
        last = pl.make_tile(pl.TileType(shape=[1, WORDS], dtype=pl.DT_UINT32), addr=SIMT_UB_BYTES - REGISTER_BYTES)
        with pl.section_vector():
            _copy_words[WORDS](pl.make_tensor(operands, [1, WORDS], dtype=pl.DT_UINT32), last)
            pl.system.bar_all()
            pl.store(pl.make_tensor(results, [1, WORDS], dtype=pl.DT_UINT32), last, [0, 0])

    return probe


def _hand_over(operands, results, core_type):
    """The last vector core is slow to pass the first operand on, in the place of the second, to core 0."""
    tile = pl.make_tile(REGISTER)
    last = pl.get_block_num() * pl.get_subblock_num() - 1
    if pl.get_block_idx() == last:
        for _ in pl.range(1000):
            pl.load(tile, operands, [0, 0])
        pl.store(operands, tile, [0, REGISTER_BYTES])
    pl.system.sync_all(core_type=core_type)
    if pl.get_block_idx() == 0:
        pl.load(tile, operands, [0, REGISTER_BYTES])
        pl.store(results, tile, [0, 0])


def vector_sync_all(_):
    @pl.jit
    def probe(operands: Operands, results: Results):
        with pl.section_vector():
            _hand_over(operands, results, pl.SyncCoreType.AIV_ONLY)

    return probe


def mixed_sync_all(_):
    @pl.jit
    def probe(operands: Operands, results: Results):
        with pl.section_cube():
            pl.system.sync_all()
        with pl.section_vector():
            _hand_over(operands, results, pl.SyncCoreType.MIX)

    return probe
