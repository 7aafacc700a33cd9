"""Launches that pause before each instruction, on the CPU target."""

import signal

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from pypto_pro.runtime.stepping import each_instruction
from tests.support import cpu_only

pytestmark = cpu_only

Rows = pl.Tensor[[pl.DYNAMIC, 128], pl.DT_FP32]
X = np.linspace(-3, 3, 256, dtype=np.float32).reshape(2, 128)


@pl.vector_function
def exp_in_place(tile):
    lanes = vf.create_mask(dtype=pl.DT_FP32)
    for start in pl.range(0, 128, 64):
        vf.store_align(tile, vf.exp(vf.load_align(tile, start), lanes), lanes, start)


@pl.jit
def exp_rows(x: Rows, out: Rows):
    with pl.section_vector():
        tile = pl.make_tile_group(type=pl.TileType(shape=[1, 128], dtype=pl.DT_FP32), depth=1).next()
        pl.printf("block %d\n", pl.get_block_idx())
        pl.load(tile, x, [pl.get_block_idx(), 0])
        exp_in_place(tile)
        pl.store(out, tile, [pl.get_block_idx(), 0])


def tile_in(memory, shape, dtype=pl.DT_FP16):
    return pl.make_tile_group(type=pl.TileType(shape=shape, dtype=dtype, target_memory=memory), depth=1).next()


@pl.jit
def product(
    a: pl.Tensor[[16, 128], pl.DT_FP16], b: pl.Tensor[[64, 32], pl.DT_FP16], c: pl.Tensor[[16, 32], pl.DT_FP32]
):
    with pl.section_cube():
        a_mat, b_mat = tile_in(pl.MemorySpace.Mat, [16, 64]), tile_in(pl.MemorySpace.Mat, [64, 32])
        left, right = tile_in(pl.MemorySpace.Left, [16, 64]), tile_in(pl.MemorySpace.Right, [64, 32])
        acc = tile_in(pl.MemorySpace.Acc, [16, 32], pl.DT_FP32)
        pl.load(a_mat, a, [0, 64])
        pl.load(b_mat, b, [0, 0])
        pl.move(left, a_mat)
        pl.move(right, b_mat)
        pl.matmul(acc, left, right)
        pl.store(c, acc, [0, 0])


def instructions_of(kernel, *args):
    heard = []
    with each_instruction(lambda pause: heard.append(pause.instruction)):
        kernel(*args)
    return heard


@pytest.mark.parametrize("mode", ["fast", "checked"])
def test_a_launch_that_paused_gives_the_same_bits_and_output(monkeypatch, capsys, mode):
    monkeypatch.setenv("PYPTO_PRO_MODE", mode)
    plain, stepped = np.zeros_like(X), np.zeros_like(X)
    exp_rows[2](X, plain)
    capsys.readouterr()

    heard = instructions_of(exp_rows[2], X, stepped)

    assert stepped.tobytes() == plain.tobytes()
    np.testing.assert_allclose(stepped, np.exp(X), rtol=1e-6)
    assert capsys.readouterr().out == "block 0\nblock 1\n"
    exps = [each for each in heard if each.opcode == "vexp"]
    assert [(each.block, each.pipe, each.type) for each in exps] == [(0, "V", "F32")] * 2 + [(1, "V", "F32")] * 2
    assert b"".join(each.operands[1].contents for each in exps) == X.tobytes()
    assert "vf.exp(" in exps[0].span.text


def test_transfers_and_products_report_their_sizes():
    a, b = np.ones((16, 128), np.float16), np.ones((64, 32), np.float16)

    heard = [each for each in instructions_of(product, a, b, np.zeros((16, 32), np.float32)) if each.size]

    assert [(each.opcode, each.pipe, each.size) for each in heard] == [
        ("TLOAD", "MTE2", 16 * 64 * 2),
        ("TLOAD", "MTE2", 64 * 32 * 2),
        ("TMOV", "MTE1", 16 * 64 * 2),
        ("TMOV", "MTE1", 64 * 32 * 2),
        ("TMATMUL", "M", 16 * 32 * 4),
        ("TSTORE", "FIX", 16 * 32 * 4),
    ]
    load, matmul = heard[0], heard[4]
    assert [each.space for each in load.operands] == ["L1", "Global"]
    assert (load.operands[1].name, load.operands[1].value) == ("a", a[0, 64:].ctypes.data)
    assert [load.numbers[name] for name in ("rows", "row_bytes", "stride")] == [16, 128, 256]
    assert [matmul.type, *(matmul.numbers[name] for name in "mkn")] == ["F16", 16, 64, 32]


def test_a_pause_shows_memory_and_what_was_printed_so_far(capsys):
    seen = []

    def visit(pause):
        if pause.instruction.opcode in ("TLOAD", "vf_begin"):
            seen.append((*pause.read("UB", 0, 512), capsys.readouterr().out))
            with pytest.raises(ValueError, match="bytes -1 to 2 of UB"):
                pause.read("UB", -1, 4)

    with each_instruction(visit):
        exp_rows[1](X, np.zeros_like(X))

    (_, undefined_before, printed), (loaded, undefined_after, _) = seen
    assert all(undefined_before)
    assert printed == "block 0\n"
    assert loaded == X[0].tobytes()
    assert not any(undefined_after)


def test_ctrl_c_can_be_caught_during_a_pause():
    out = np.zeros_like(X)

    def visit(_):
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)

    with each_instruction(visit):
        exp_rows[2](X, out)

    np.testing.assert_allclose(out, np.exp(X), rtol=1e-6)


@pytest.mark.parametrize("opcode", ["vexp", "vf_end", "TSTORE"])
def test_an_exception_abandons_the_launch_and_the_next_one_runs(opcode):
    out = np.zeros_like(X)

    def visit(pause):
        if (pause.instruction.opcode, pause.instruction.block) == (opcode, 1):
            raise TimeoutError

    with each_instruction(visit), pytest.raises(TimeoutError):
        exp_rows[2](X, out)

    assert out[0].all()
    assert not out[1].any()
    assert instructions_of(exp_rows[2], X, out)
    np.testing.assert_allclose(out, np.exp(X), rtol=1e-6)
