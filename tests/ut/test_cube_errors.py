"""What the compiler refuses in transfers, moves and matmuls, and what it locks."""

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro._errors import ParserSyntaxError
from tests.cube import ACC, BIAS, LEFT, MAT, RIGHT, SCALE_LEFT, SCALE_RIGHT, SCALING, VEC, build, tile
from tests.support import Bytes, error_of, warnings_of

F16, F32, I8, I64, E4M3, E8M0 = pl.DT_FP16, pl.DT_FP32, pl.DT_INT8, pl.DT_INT64, pl.DT_FP8E4M3FN, pl.DT_FP8E8M0
RELU, SPLIT, ADD = pl.ReluPreMode.NormalRelu, pl.AccToVecMode.DualModeSplitM, pl.AtomicType.AtomicAdd
SQUARE = [64, 64]


def T(memory, dtype=F16, shape=SQUARE, **options):
    return pl.TileType(shape, dtype, memory, **options)


def compile_call(operation, *arguments, **options):
    """A TileType stands for a tile, and a dtype for a tensor of [64, 64, 64]."""

    def made(argument, pointer):
        if isinstance(argument, pl.DataType):
            return pl.make_tensor(pointer, [64, 64, 64], dtype=argument)
        return pl.make_tile(argument) if isinstance(argument, tile_type) else argument

    def body(memory):
        operation(*[made(a, memory) for a in arguments], **{name: made(options[name], memory) for name in options})

    tile_type = type(T(VEC))
    return build(body, np.zeros(1, np.uint8))


AT = [0, 0, 0]
SUMS, SCALES = T(ACC, F32), T(SCALING, I64, [1, 64])
OPERANDS = T(LEFT), T(RIGHT)
MISTAKES = [
    (pl.load, [T(LEFT), F16, AT], {}, "only Vec and Mat"),
    (pl.load, [T(MAT), F32, AT], {}, "dtype mismatch"),
    (pl.load, [T(VEC), F16, AT], {"order": [0, 1]}, "stride along it is 64"),
    (pl.load, [T(VEC), F16, AT], {"order": [2, 1]}, "stride along it is 64"),
    (pl.load, [T(MAT, layout=pl.ZN), F16, AT], {}, "each column of this ZN tile"),
    (pl.load, [T(VEC, layout=pl.NZ), F16, AT], {}, "cannot change the layout"),
    (pl.load, [T(MAT, E8M0, layout=pl.ZZ), E8M0, AT], {}, "last axis of 2"),
    (pl.store, [F16, T(MAT), AT], {}, "only Vec and Acc"),
    (pl.store, [F32, SUMS, AT], {"order": [2, 1]}, "order must be ascending"),
    (pl.store, [I64, T(VEC, I64), AT], {"atomic": ADD}, "no atomic add of INT64"),
    (pl.store, [F16, T(VEC), AT], {"relu_pre_mode": RELU}, "applies only to an Acc tile"),
    (pl.store, [I8, SUMS, AT], {}, "FP32 into INT8 without a scale"),
    (pl.store, [pl.DT_UINT8, SUMS, AT], {"scale": 2.0}, "UINT8"),
    (pl.store, [pl.DT_BF16, SUMS, AT], {"scale": 2.0}, "BF16"),
    (pl.store, [F32, SUMS, AT], {"scale": SCALES}, "FP32 into FP32 with this scale"),
    (pl.store, [I8, SUMS, AT], {"scale": "2"}, "scale must be"),
    (pl.store, [I8, SUMS, AT], {"scale": F32}, "scale Tensor is not supported"),
    (pl.store, [I8, SUMS, AT], {"scale": T(VEC, I64)}, "MemorySpace.Scaling"),
    (pl.store, [I8, SUMS, AT], {"scale": T(SCALING, I64, [2, 64])}, "row == 1"),
    (pl.store, [I8, SUMS, AT], {"scale": T(SCALING, I64, [1, 24])}, "multiple of 16"),
    (pl.store, [I8, SUMS, AT], {"scale": T(SCALING, F32, [1, 64])}, "npu_trans_quant_param"),
    (pl.store, [I8, SUMS, AT], {"scale": SCALES, "relu_pre_mode": RELU}, "together with relu_pre_mode"),
    (pl.store, [I8, SUMS, AT], {"scale": SCALES, "phase": pl.STPhase.Final}, "combined with phase"),
    (pl.move, [T(VEC), T(MAT)], {}, "from Mat to Vec"),
    (pl.move, [T(RIGHT, shape=[32, 64]), T(MAT, shape=[64, 32])], {}, "cannot copy"),
    (pl.move, [T(LEFT, F32), T(MAT)], {}, "dtype mismatch"),
    (pl.move, [T(LEFT, pl.DT_INT16), T(MAT, pl.DT_INT16)], {}, "cannot move INT16"),
    (pl.move, [T(LEFT, shape=[16, 16]), T(MAT), [8, 0]], {}, "inside a box"),
    (pl.move, [T(LEFT, shape=[16, 16]), T(MAT), [0, 64]], {}, "must be in"),
    (pl.move, [T(VEC), T(VEC, layout=pl.NZ)], {}, "from NZ in Vec to ND"),
    (pl.move, [T(BIAS, F32, [1, 64]), T(MAT, I8, [1, 64])], {}, "dtype mismatch"),
    (pl.move, [T(VEC), SUMS], {"acc_to_vec_mode": SPLIT}, "only supports single-mode"),
    (pl.move, [T(MAT), SUMS], {"phase": pl.STPhase.Final}, "can have a phase"),
    (pl.insert, [T(LEFT), T(MAT), [0, 0]], {}, "unsupported data path"),
    (pl.matmul, [SUMS, T(RIGHT), T(RIGHT)], {}, "needs a Left tile"),
    (pl.matmul, [SUMS, T(LEFT), T(RIGHT, pl.DT_BF16)], {}, "FP16 cannot be multiplied by BF16"),
    (pl.matmul, [SUMS, T(LEFT, I8), T(RIGHT, I8)], {}, "summed in INT32"),
    (pl.matmul, [SUMS, *OPERANDS, T(BIAS, F16, [1, 64])], {}, "summed in FP32"),
    (pl.matmul, [SUMS, *OPERANDS], {"bias_tile": T(BIAS, F32, [1, 64])}, "unexpected keyword argument"),
    (pl.gemv, [SUMS, *OPERANDS], {}, "cannot take"),
    (pl.gemm, [SUMS, T(MAT), T(MAT)], {"l0a": T(LEFT), "l0b": T(RIGHT), "m": 20}, "only a part of acc"),
    (pl.gemm, [SUMS, T(MAT), T(MAT)], {"l0a": T(LEFT), "l0b": T(RIGHT), "splitk": 32}, "l0a must have 32 along k"),
    (pl.gemm, [SUMS, T(MAT), T(MAT)], {"l0a": T(LEFT), "l0b": T(RIGHT), "n": 65}, "n must be in"),
]


@pytest.mark.parametrize(("operation", "arguments", "options", "phrase"), MISTAKES, ids=[m[3] for m in MISTAKES])
def test_what_the_device_cannot_do_is_refused(operation, arguments, options, phrase):
    with pytest.raises(ParserSyntaxError) as caught:
        compile_call(operation, *arguments, **options)

    assert phrase in caught.value.message


def test_rows_inserted_into_boxes_get_a_warning():
    assert [found.kind for found in warnings_of(compile_call, pl.insert, T(MAT), T(VEC), [0, 0])] == ["unboxed-source"]


def test_rows_of_4_bit_values_need_a_stride_in_values():
    def body(x):
        pl.load(tile(SQUARE, x.dtype, MAT), x, [0, 0])

    (found,) = warnings_of(build, body, Bytes(np.zeros((64, 32), np.uint8), pl.DT_FP4E2M1))

    assert (found.kind, "set_stride" in found.help) == ("packed-stride", True)


@pytest.mark.parametrize(("phase", "locks"), [(None, 3), (pl.AccPhase.Unspecified, 3), (pl.AccPhase.Final, 2)])
def test_a_phase_takes_the_place_of_the_accumulators_lock(phase, locks):
    assert compile_call(pl.matmul, SUMS, *OPERANDS, phase=phase).source.text.count("get_buf(PIPE_M,") == locks


def test_every_slot_of_mx_scales_must_lie_at_its_operands_address_over_16():
    def slots(type, addresses):
        return pl.make_tile_group(type=type, addrs=addresses).next()

    def body(memory):
        for _ in pl.range(2):
            a, scale_a = slots(T(LEFT, E4M3), [0, 0x1000]), slots(T(SCALE_LEFT, E8M0, [64, 2]), [0, 0x80])
            b, scale_b = slots(T(RIGHT, E4M3), [0]), slots(T(SCALE_RIGHT, E8M0, [2, 64]), [0])
            pl.matmul_mx(pl.make_tile(SUMS), a, b, scale_a, scale_b)

    found = error_of(build, body, np.zeros(1, np.uint8))

    assert (found.kind, "0x100" in found.help) == ("bad-tile", True)
