"""What the compiler refuses in transfers, moves and matmuls, and what it locks."""

import runpy

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro._errors import ParserSyntaxError
from tests.cube import ACC, LEFT, RIGHT, SCALE_LEFT, SCALE_RIGHT, build
from tests.support import error_of, underlined, warnings_of

SCRIPT = """
from pypto_pro.core.dtypes import *
from tests.cube import *

AT, RELU = [0, 0, 0], pl.ReluPreMode.NormalRelu

def t(memory, dtype=F16, shape=(64, 64), layout=None):
    return tile(shape, dtype, memory, layout=layout)

def cube(x, dtype):
    return pl.make_tensor(x, [64, 64, 64], dtype=dtype)

def body(x):
    sums, scales, left, right = t(ACC, F32), t(SCALING, I64, [1, 64]), t(LEFT), t(RIGHT)
    {}
"""
MISTAKES = [
    ("pl.load(left, cube(x, F16), AT)", "only Vec and Mat"),
    ("pl.load(t(MAT), cube(x, F32), AT)", "dtype mismatch"),
    ("pl.load(t(VEC), cube(x, F16), AT, order=[2, 1])", "each row of this ND tile"),
    ("pl.load(t(MAT, layout=pl.ZN), cube(x, F16), AT)", "each column of this ZN tile"),
    ("pl.load(t(VEC, layout=pl.NZ), cube(x, F16), AT)", "cannot change the layout"),
    ("pl.load(t(MAT, E8M0, layout=pl.ZZ), cube(x, E8M0), AT)", "last axis of 2"),
    ("pl.load(pl.make_tile(pl.TileType([8, 8], I64, pad=pl.TilePad.max)), cube(x, I64), AT)", "pad 64-bit elements"),
    ("pl.move(t(VEC, F16, [8, 64], pl.ZN), t(VEC, F16, [8, 64]))", "from ND to ZN, the rows"),
    ("pl.load(pl.make_tile(pl.TileType([64, 64], F16, MAT, fractal=1024)), cube(x, F16), AT)", "has fractal=1024"),
    ("pl.store(cube(x, F32), t(ACC, F32, [16, 4096]), AT)", "at most 4095 columns"),
    ("pl.store(cube(x, F16), t(MAT), AT)", "only Vec and Acc"),
    ("pl.store(cube(x, F32), sums, AT, order=[2, 1])", "order must be ascending"),
    ("pl.store(cube(x, I64), t(VEC, I64), AT, atomic=pl.AtomicType.AtomicAdd)", "no atomic add of INT64"),
    ("pl.store(cube(x, F16), t(VEC), AT, relu_pre_mode=RELU)", "applies only to an Acc tile"),
    ("pl.store(cube(x, I8), sums, AT)", "FP32 into INT8 without a scale"),
    ("pl.store(cube(x, U8), sums, AT)", "FP32 into UINT8 without a scale"),
    ("pl.store(cube(x, I64), sums, AT, scale=2.0)", "FP32 into INT64 with a scale"),
    ("pl.move(t(VEC, F32), sums, scale=scales)", "FP32 into FP32 with a scale"),
    ("pl.store(cube(x, I8), sums, AT, scale='2')", "scale must be"),
    ("pl.store(cube(x, I8), sums, AT, scale=x)", "scale Tensor is not supported"),
    ("pl.store(cube(x, I8), sums, AT, scale=x[0])", "scale runtime scalar dtype fp16"),
    ("pl.store(cube(x, I8), sums, AT, scale=t(VEC, I64))", "MemorySpace.Scaling"),
    ("pl.TileType([64, 1], I64, SCALING)", "row == 1"),
    ("pl.store(cube(x, I8), sums, AT, scale=t(SCALING, I64, [1, 24]))", "multiple of 16"),
    ("pl.store(cube(x, I8), sums, AT, scale=t(SCALING, F32, [1, 64]))", "npu_trans_quant_param"),
    ("pl.store(cube(x, I8), sums, AT, scale=scales, relu_pre_mode=RELU)", "together with relu_pre_mode"),
    ("pl.store(cube(x, I8), sums, AT, scale=scales, phase=pl.STPhase.Final)", "combined with phase"),
    ("pl.move(t(MAT, I32, [16, 16]), t(ACC, I32), [16, 16])", "to Mat as INT32"),
    ("pl.move(t(VEC, I64), t(VEC, I64))", "cannot move INT64"),
    ("pl.move(t(VEC, BOOL), t(VEC, BOOL))", "cannot move BOOL"),
    ("pl.move(t(VEC), t(MAT))", "from Mat to Vec"),
    ("pl.move(t(RIGHT, shape=[32, 64]), t(MAT, shape=[64, 32]))", "cannot copy"),
    ("pl.move(t(LEFT, F32), t(MAT))", "cannot turn"),
    ("pl.move(t(LEFT, I16), t(MAT, I16))", "cannot move INT16"),
    ("pl.move(t(LEFT, shape=[16, 16]), t(MAT), [8, 0])", "inside a box"),
    ("pl.move(t(LEFT, shape=[16, 16]), t(MAT), [0, 64])", "the offset must be in"),
    ("pl.move(t(VEC), t(VEC, layout=pl.NZ))", "from NZ in Vec to ND"),
    ("pl.move(t(BIAS, F32, [1, 64]), t(MAT, I8, [1, 64]))", "Bias tile of FP32"),
    ("pl.move(t(VEC), sums, acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)", "only supports single-mode"),
    ("pl.move(t(MAT), sums, phase=pl.STPhase.Final)", "can have a phase"),
    ("pl.insert(left, t(MAT), [0, 0])", "unsupported data path"),
    ("pl.insert(t(VEC, shape=[16, 64]), t(VEC), [0, 0])", "in a smaller tile, of shape [16, 64]"),
    ("pl.insert(t(VEC, F16, [64, 16], pl.NZ), t(VEC, layout=pl.NZ), [0, 0])", "in a smaller tile, of shape [64, 16]"),
    ("pl.matmul(sums, right, right)", "needs a Left tile"),
    ("pl.matmul(sums, left, t(RIGHT, BF16))", "FP16 cannot be multiplied by BF16"),
    ("pl.matmul(sums, t(LEFT, I8), t(RIGHT, I8))", "summed in INT32"),
    ("pl.matmul(sums, left, right, t(BIAS, F16, [1, 64]))", "summed in FP32"),
    ("pl.matmul(sums, left, right, bias_tile=t(BIAS, F32, [1, 64]))", "unexpected keyword argument"),
    ("pl.gemv(sums, left, right)", "cannot take"),
    ("pl.gemm(sums, t(MAT), t(MAT), l0a=left, l0b=right, m=20)", "only a part of acc"),
    ("pl.gemm(sums, t(MAT), t(MAT), l0a=left, l0b=right, splitk=32)", "l0a must have 32 along k"),
    ("pl.gemm(sums, t(MAT), t(MAT), l0a=left, l0b=right, n=65)", "n must be in"),
    ("pl.gemm(sums, t(MAT), t(MAT), l0a=t(LEFT, shape=[128, 64]), l0b=right, m=64)", "does not fit into its Mat tile"),
]


@pytest.fixture
def compile_line(tmp_path):
    def compile_line(line):
        script = tmp_path / "kernel.py"
        script.write_text(SCRIPT.format(line))
        return build(runpy.run_path(str(script))["body"], np.zeros(1, np.float16))

    return compile_line


@pytest.mark.parametrize(("line", "phrase"), MISTAKES, ids=[phrase for _, phrase in MISTAKES])
def test_what_the_device_cannot_do_is_refused(compile_line, line, phrase):
    with pytest.raises(ParserSyntaxError) as caught:
        compile_line(line)

    assert phrase in caught.value.message
    assert caught.value.span.text.strip() == line


@pytest.mark.parametrize(
    ("line", "call"),
    [
        ("pl.matmul_bias(sums, left, right, t(BIAS, F32, [1, 64]))", "TMATMUL_BIAS("),
        ("pl.store_fp(cube(x, I8), sums, scales, AT)", "TSTORE_FP("),
        ("pl.move_fp(t(VEC, I8), sums, scales)", "TMOV_FP<"),
        ("pl.insert(t(VEC, F16, [16, 64], pl.NZ), t(VEC, layout=pl.NZ), [0, 0])", "TINSERT("),
    ],
)
def test_rarer_spellings_reach_their_pto_call(compile_line, line, call):
    assert call in compile_line(line).source.text


def test_a_matmul_underlines_the_operand_at_fault(compile_line):
    assert underlined(error_of(compile_line, "pl.matmul_acc(sums, sums, left, scales)")) == "scales"


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        ("pl.insert(t(MAT), t(VEC), [0, 0])", "unboxed-source"),
        ("pl.load(t(VEC), cube(x, F16), AT, order=[0, 1])", "ignored-stride"),
        ("pl.load(t(MAT, E2M1), cube(x, E2M1), AT)", "packed-stride"),
    ],
)
def test_what_is_legal_and_probably_garbles_data_gets_a_warning(compile_line, line, kind):
    assert [found.kind for found in warnings_of(compile_line, line)] == [kind]


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        ("pl.matmul(t(ACC, F32, [32, 64]), left, right)", "m 64, but the Acc tile has only 32 rows"),
        ("pl.matmul(t(ACC, F32, [64, 32]), left, right)", "n 64, but the Acc tile has only 32 columns"),
        ("pl.matmul(sums, left, t(RIGHT, shape=[32, 64]))", "k 64, but the Right tile has only 32 rows"),
        ("pl.matmul(sums, left, right, t(BIAS, F32, [1, 32]))", "n 64, but the Bias tile has only 32 columns"),
        ("pl.gemv(sums, t(LEFT, shape=[1, 32]), right)", "k 64, but the Left tile has only 32 columns"),
    ],
)
def test_a_matmul_warns_of_a_tile_that_is_too_small(compile_line, line, phrase):
    (found,) = warnings_of(compile_line, line)

    assert (found.kind, phrase in found.message) == ("small-operand", True)


@pytest.mark.parametrize(
    "line",
    [
        "alias = left; pl.set_validshape(alias, [32, 64]); pl.matmul(t(ACC, F32, [32, 64]), left, right)",
        "pl.matmul(t(ACC, F32, [32, 64]), pl.make_tile(pl.TileType([64, 64], F16, LEFT, [32, 64])), right)",
        "pl.matmul(t(ACC, F32, [128, 128]), left, t(RIGHT, shape=[128, 64]))",
    ],
)
def test_a_matmul_may_have_narrowed_operands_and_room_to_spare(compile_line, line):
    assert warnings_of(compile_line, line) == []


@pytest.mark.parametrize(("phase", "locks"), [("None", 3), ("pl.AccPhase.Unspecified", 3), ("pl.AccPhase.Final", 2)])
def test_a_phase_takes_the_place_of_the_accumulators_lock(compile_line, phase, locks):
    assert compile_line(f"pl.matmul(sums, left, right, phase={phase})").source.text.count("get_buf(PIPE_M,") == locks


def test_every_slot_of_mx_scales_must_lie_at_its_operands_address_over_16():
    def slot(shape, dtype, memory, addresses):
        return pl.make_tile_group(type=pl.TileType(shape, dtype, memory), addrs=addresses).next()

    def body(memory):
        for _ in pl.range(2):
            a, b = slot([64, 64], pl.DT_FP8E5M2, LEFT, [0, 0x1000]), slot([64, 64], pl.DT_FP8E5M2, RIGHT, [0])
            scale_a = slot([64, 2], pl.DT_FP8E8M0, SCALE_LEFT, [0, 0x80])
            scale_b = slot([2, 64], pl.DT_FP8E8M0, SCALE_RIGHT, [0])
            pl.matmul_mx(slot([64, 64], pl.DT_FP32, ACC, [0]), a, b, scale_a, scale_b)

    found = error_of(build, body, np.zeros(1, np.uint8))

    assert (found.kind, "0x100" in found.help) == ("bad-tile", True)
