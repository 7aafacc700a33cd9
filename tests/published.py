"""Checks that a rebuilt kernel of benchmarks/published computes what numpy does."""

import ml_dtypes
import numpy as np

import pypto_pro.language as pl
from tests.support import NUMPY

TOLERANCES = {pl.DT_FP32: 1e-5, pl.DT_FP16: 2**-10, pl.DT_BF16: 2**-7}


def check(program):
    generator = np.random.default_rng(0)
    values = [first_values(operand, generator) for operand in program.operands]
    arrays = [stored(array) for array in values]
    inputs = [
        array.astype(np.float64) for array, operand in zip(values, program.operands, strict=True) if operand.is_input
    ]

    program.launch(arrays)

    if program.expected is not None:
        tolerance = TOLERANCES[program.operands[-1].dtype]
        expected = np.reshape(program.expected(*inputs), arrays[-1].shape)
        assert np.isfinite(expected).all() and expected.any()
        np.testing.assert_allclose(arrays[-1].astype(np.float64), expected, rtol=tolerance, atol=1e-5)


def first_values(operand, generator):
    shape, dtype = operand.shape, NUMPY.get(operand.dtype)
    if operand.dtype == pl.DT_FP4E2M1:
        shape, dtype = (shape[0], 2 * shape[1]), ml_dtypes.float4_e2m1fn
    if operand.values is not None:
        return operand.values
    if operand.sample is None:
        return np.zeros(shape, dtype)
    return operand.sample(generator, shape).astype(dtype)


def stored(array):
    if array.dtype == ml_dtypes.float4_e2m1fn:
        codes = array.view(np.uint8)
        return codes[:, ::2] | codes[:, 1::2] << 4
    return array.copy()
