"""Runs SIMT functions on numpy arrays."""

import numpy as np

import pypto_pro.language as pl
from tests.support import DTYPES, launch


def run_threads(function, threads, *arrays, args=(), blocks=1):
    """Launch `function(*tensors, *args)`. The arrays, which may have any shapes and dtypes, are updated in place."""
    starts = np.cumsum([0, *(-(-array.nbytes // 64) * 64 for array in arrays)]).tolist()
    memory = np.zeros(starts[-1], np.uint8)
    places = list(zip(arrays, starts, strict=False))
    for array, start in places:
        memory[start : start + array.nbytes] = array.reshape(-1).view(np.uint8)
    views = [(start, array.shape, DTYPES[array.dtype]) for array, start in places]

    @pl.jit
    def kernel(memory: pl.Ptr[pl.DT_UINT8]):
        with pl.section_vector():
            tensors = [pl.make_tensor(memory + start, shape, dtype=dtype) for start, shape, dtype in views]
            function[threads](*tensors, *args)

    launch(kernel, memory, blocks=blocks)
    for array, start in places:
        array[...] = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)


def apply(calls):
    """Each call is (function, result's numpy dtype, *operands). Thread i takes element i of operands of one length."""
    outs = [np.zeros(len(call[2]), call[1]) for call in calls]
    operands = list({id(operand): operand for call in calls for operand in call[2:]}.values())
    position = {id(operand): len(outs) + n for n, operand in enumerate(operands)}
    plan = [(n, call[0], [position[id(operand)] for operand in call[2:]]) for n, call in enumerate(calls)]

    @pl.simt.function
    def store(out, i, value):
        out[i] = value

    @pl.simt.function(max_threads=2048)
    def each(*tensors):
        i = pl.simt.thread_idx().x
        [store(tensors[n], i, function(*[tensors[k][i] for k in given])) for n, function, given in plan]

    run_threads(each, len(outs[0]), *outs, *operands)
    return outs
