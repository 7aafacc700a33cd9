"""A pipelined kernel equals its serial form, or is refused.

The kernel interprets a small program, so that one build serves many random ones. Each of the five parts of the vector
cores' iteration has two actions: an opcode, and two operands that may move on from iteration to iteration.
"""

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro._errors import PyptoProError
from pypto_pro.language import Vf as vf
from tests.support import cpu_only

pytestmark = cpu_only
PARTS, ACTIONS, SLOTS, PROGRAMS = 5, 2, 4, 400
SUBTLE_SEEDS = [1411, 2753, 3723]  # an element of a tile that a register loads; sums on top of plain stores
NOTHING, FILL, LOAD, STORE, ADD_TO_MEMORY, AXPY, IN_REGISTERS, ELEMENT, NARROW, USE_SHAPE = range(10)
ROW = pl.TileType([1, 64], pl.DT_FP32)
ADD = pl.AtomicType.AtomicAdd


@pl.vector_function
def triple_and_add(dst, src):
    every = vf.create_mask()
    tripled = vf.muls(vf.load_align(dst, 0), 3.0, every)
    vf.store_align(dst, vf.add(tripled, vf.load_align(src, 0), every), every)


def act(program, memory, tiles, narrowed, part, i):
    for action in pl.range(ACTIONS):
        opcode = program[part, action, 0]
        a = (program[part, action, 1] + program[part, action, 2] * i) % SLOTS
        b = (program[part, action, 3] + program[part, action, 4] * i) % SLOTS
        unique = 1.0 + (i * PARTS + part) * ACTIONS + action
        if opcode == FILL:
            pl.expands(tiles[a], unique)
        if opcode == LOAD:
            pl.load(tiles[a], memory, [b, 0])
        if opcode == STORE:
            pl.store(memory, tiles[a], [b, 0])
        if opcode == ADD_TO_MEMORY:
            pl.store(memory, tiles[a], [b, 0], atomic=ADD)
        if opcode == AXPY:
            pl.axpy(tiles[a], tiles[b], 2.0)
        if opcode == IN_REGISTERS:
            triple_and_add(tiles[a], tiles[b])
        if opcode == ELEMENT:
            tiles[a][0, b] = tiles[b][0, a] + unique
        if opcode == NARROW:
            pl.set_validshape(narrowed[a], [1, 8 + 8 * b])
        if opcode == USE_SHAPE:
            pl.add(narrowed[a], narrowed[a], unique)
        pl.system.bar_all()


@pl.pipeline.stage
def run(*args):
    if args and pl.get_subblock_idx() == 0:
        act(*args)


def own(*args):
    with pl.section_vector():
        if pl.get_subblock_idx() == 0:
            act(*args)


def interpreter(preload):
    @pl.jit(pipeline=pl.pipeline.PipelineConfig(preload))
    def kernel(program: pl.Tensor[[PARTS, ACTIONS, 5], pl.DT_INT64], memory: pl.Tensor[[12, 64], pl.DT_FP32]):
        tiles = [pl.make_tile(ROW) for _ in range(SLOTS)]
        narrowed = [pl.make_tile(ROW) for _ in range(SLOTS)]
        state = program, memory, tiles, narrowed
        with pl.section_vector():
            [pl.expands(tile, -1.0 - n) for n, tile in enumerate(tiles + narrowed)]
        for i in pl.range(5):
            own(*state, 0, i)
            with pl.section_cube():
                run()
            with pl.section_vector():
                run(*state, 1, i)
            own(*state, 2, i)
            with pl.section_cube():
                run()
            with pl.section_vector():
                run(*state, 3, i)
            own(*state, 4, i)
        with pl.section_vector():
            if pl.get_subblock_idx() == 0:
                [pl.store(memory, tile, [SLOTS + n, 0]) for n, tile in enumerate(tiles + narrowed)]

    return kernel


def random_program(seed):
    """A few actions, of a few kinds, so that they often meet and often do not."""
    rng = np.random.default_rng(seed)
    program = np.zeros((PARTS * ACTIONS, 5), np.int64)
    opcodes = rng.choice(np.arange(FILL, USE_SHAPE + 1), 3)
    for action in rng.choice(len(program), rng.integers(2, 6), replace=False):
        program[action] = rng.choice(opcodes), *rng.integers(0, [SLOTS, 2, SLOTS, 2])
    return program.reshape(PARTS, ACTIONS, 5)


def result_of(kernel, program):
    memory = np.arange(12 * 64, dtype=np.float32).reshape(12, 64)
    kernel(program, memory)
    return memory


@pytest.fixture(scope="module")
def serial():
    return interpreter(0)


@pytest.mark.parametrize("preload", [1, 2])
def test_a_pipelined_kernel_equals_its_serial_form_or_is_refused(serial, preload):
    pipelined, accepted = interpreter(preload), 0
    for seed in [*range(PROGRAMS), *SUBTLE_SEEDS]:
        program = random_program(seed)
        expected = result_of(serial, program)
        try:
            result = result_of(pipelined, program)
        except PyptoProError as error:
            assert {finding.kind for finding in error.diagnostics} == {"reordered-access"}, f"seed {seed}"
            continue
        np.testing.assert_array_equal(result, expected, f"seed {seed}")
        accepted += 1

    assert PROGRAMS / 4 < accepted < PROGRAMS * 3 / 4
