"""The plumbing that the tests of data movement and the cube share."""

import numpy as np

import pypto_pro.language as pl
from tests.support import DTYPES, Bytes, compile_kernel, launch

_, VEC, MAT, LEFT, RIGHT, ACC, BIAS, SCALING, SCALE_LEFT, SCALE_RIGHT = pl.MemorySpace
Raw = pl.Ptr[pl.DT_UINT8]


def run(body, *operands, blocks=1):
    """Call `body` in a kernel, with a tensor for each of up to six arrays, and update the arrays."""
    arrays = [getattr(operand, "array", operand) for operand in operands]
    raw = [array.reshape(-1).view(np.uint8) for array in arrays]
    launch(_kernel(body, operands), *raw, *[None] * (6 - len(raw)), blocks=blocks)


def build(body, *operands):
    """The same without a launch, or a C++ compiler."""
    return compile_kernel(_kernel(body, operands))


def whole_numbers(shape, dtype, limit=4):
    """So small that every order of summation gives the same result."""
    return np.random.default_rng(shape).integers(-limit, limit + 1, shape).astype(dtype)


def exact_product(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


def tile(shape, dtype, memory=VEC, valid=None, layout=None, compact=None):
    made = pl.make_tile(pl.TileType(shape=shape, dtype=dtype, target_memory=memory, layout=layout, compact=compact))
    if valid:
        pl.set_validshape(made, valid)
    return made


def loaded(tensor, shape, memory=MAT, layout=None, order=None):
    """A tile of `shape` with all of a matrix in its top left corner."""
    valid = [tensor.shape[1], tensor.shape[0]] if order else [tensor.shape[0], tensor.shape[1]]
    made = tile(shape, tensor.dtype, memory, valid, layout)
    pl.load(made, tensor, [0, 0], order=order)
    return made


def moved(source, memory, compact=1, layout=None):
    made = tile(source.shape, source.dtype, memory, [source.valid_shape[0], source.valid_shape[1]], layout, compact)
    pl.move(made, source)
    return made


def operands(a, b, side=64):
    """Left, Right and Acc tiles for `a @ b`."""
    sums = pl.DT_INT32 if a.dtype == pl.DT_INT8 else pl.DT_FP32
    acc = tile([side, side], sums, ACC, [a.shape[0], b.shape[1]], compact=1)
    return acc, moved(loaded(a, [side, side]), LEFT), moved(loaded(b, [side, side]), RIGHT)


def product(a, b, phase=None):
    acc, left, right = operands(a, b)
    pl.matmul(acc, left, right, phase=phase)
    return acc


def _kernel(body, operands):
    types = [(o.array.shape, o.dtype) if isinstance(o, Bytes) else (o.shape, DTYPES[o.dtype]) for o in operands]

    @pl.jit
    def kernel(p0: Raw, p1: Raw, p2: Raw, p3: Raw, p4: Raw, p5: Raw):
        pairs = zip([p0, p1, p2, p3, p4, p5], types, strict=False)
        body(*[pl.make_tensor(pointer, type[0], dtype=type[1]) for pointer, type in pairs])

    return kernel
