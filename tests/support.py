"""The plumbing that tests share."""

import os
import runpy
import textwrap
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro._errors import PyptoProError
from pypto_pro.runtime import report

NUMPY = {
    pl.DT_BOOL: np.bool_,
    **{getattr(pl, f"DT_INT{bits}"): getattr(np, f"int{bits}") for bits in (8, 16, 32, 64)},
    **{getattr(pl, f"DT_UINT{bits}"): getattr(np, f"uint{bits}") for bits in (8, 16, 32, 64)},
    pl.DT_FP16: np.float16,
    pl.DT_BF16: ml_dtypes.bfloat16,
    pl.DT_FP32: np.float32,
    pl.DT_FP8E4M3FN: ml_dtypes.float8_e4m3fn,
    pl.DT_FP8E5M2: ml_dtypes.float8_e5m2,
    pl.DT_FP8E8M0: ml_dtypes.float8_e8m0fnu,
}
ON_NPU = os.environ.get("PYPTO_PRO_TARGET") == "npu"
cpu_only = pytest.mark.skipif(ON_NPU, reason="needs the CPU target")
DTYPES = {np.dtype(numpy): dtype for dtype, numpy in NUMPY.items()}

_KERNEL = """import pypto_pro.language as pl
{before}
@pl.jit
def kernel(x: pl.Tensor[[4, 64], pl.DT_FP32], out: pl.Tensor[[pl.DYNAMIC], pl.DT_INT64], n: pl.DT_INT64):
    row = pl.TileType(shape=[1, 64], dtype=pl.DT_FP32)
    tile = pl.make_tile(row, addr=0)
    with pl.section_vector():
{body}
"""


@dataclass
class Bytes:
    """A uint8 array that a tile should hold as `dtype`, for the dtypes that numpy lacks."""

    array: np.ndarray
    dtype: pl.DataType


def launch(kernel, *args, blocks=1):
    """Run a kernel on the chosen target's npu device. numpy arguments are copied there, and updated afterwards."""
    import torch

    def to_device(array):
        data = torch.from_numpy(np.ascontiguousarray(array).view(np.uint8)).to("npu:0")
        return data.view(getattr(torch, array.dtype.name))

    placed = [to_device(arg) if isinstance(arg, np.ndarray) else arg for arg in args]
    kernel[None, blocks](*placed)
    torch.npu.synchronize()
    for arg, tensor in zip(args, placed, strict=True):
        if isinstance(arg, np.ndarray):
            arg[...] = tensor.view(torch.uint8).cpu().numpy().view(arg.dtype)


def run_vf(function, *inputs, out=None, args=(), setup=None):
    """Call `function(*input tiles, *output tiles, *args)` once for each row of the inputs, and return the outputs.

    A 1-D array is one row, and a row must be a multiple of 32 bytes. `out` is an array, or a tuple of them, that gives
    each output's shape, dtype and first contents; by default there is one, of zeros, like the first input.
    `setup` is a helper that the kernel calls first, to write CTRL for instance.
    """
    out = np.zeros_like(inputs[0]) if out is None else out
    given = [*inputs, *(out if isinstance(out, tuple) else [out])]
    arrays = [np.ascontiguousarray(getattr(operand, "array", operand)) for operand in given]
    dtypes = [o.dtype if isinstance(o, Bytes) else DTYPES[o.dtype] for o in given]
    memory = np.concatenate([np.atleast_2d(array).view(np.uint8) for array in arrays], axis=1)
    ends = np.cumsum([array.shape[-1] * array.itemsize for array in arrays]).tolist()
    starts = [0, *ends[:-1]]

    kernel = _row_kernel(function, list(zip(dtypes, starts, ends, strict=True)), len(inputs), args, setup)
    launch(kernel, memory, len(memory))

    results = [
        memory[:, a:b].copy().view(x.dtype).reshape(x.shape) for x, a, b in zip(arrays, starts, ends, strict=True)
    ]
    return tuple(results[len(inputs) :]) if isinstance(out, tuple) else results[-1]


def compile_vf(function, *dtypes, args=()):
    """Compile `function(*tiles, *args)`, with a tile of 512 bytes for each dtype. It needs no C++ compiler."""
    operands = [(dtype, 512 * n, 512 * (n + 1)) for n, dtype in enumerate(dtypes)]
    return compile_kernel(_row_kernel(function, operands, 0, args, None))


def compile_kernel(kernel):
    """With every extent that is not fixed left to run time."""
    return kernel.compile_for()


def kernel_from(folder, body, before=""):
    """A kernel with this body, in a file of its own. It has tensors `x` and `out`, a scalar `n` and a tile `tile`."""
    path = folder / f"kernel_{len(list(folder.iterdir()))}.py"
    body = textwrap.indent(textwrap.dedent(body).strip("\n"), " " * 8)
    path.write_text(_KERNEL.format(before=textwrap.dedent(before), body=body), encoding="utf-8")
    return runpy.run_path(str(path))["kernel"]


def error_of(action, *args, **kwargs):
    """The first diagnostic of the error that `action` raises."""
    with pytest.raises(PyptoProError) as caught:
        action(*args, **kwargs)
    return caught.value.diagnostics[0]


def warnings_of(action, *args, **kwargs):
    with report.collect() as found:
        action(*args, **kwargs)
    return list(found)


def underlined(diagnostic):
    span = diagnostic.span
    return span.text[span.column : span.end_column]


def assert_same(actual, expected):
    """Bit for bit, so that -0 differs from 0; but any NaN equals any other."""
    actual = np.asarray(actual)
    expected = np.broadcast_to(np.asarray(expected, actual.dtype), actual.shape)
    bits = f"u{actual.itemsize}"
    with np.errstate(invalid="ignore"):
        wrong = (actual.view(bits) != expected.view(bits)) & ((actual == actual) | (expected == expected))
    assert not wrong.any(), f"at {np.argwhere(wrong)[:4].tolist()}: {actual[wrong][:4]}, not {expected[wrong][:4]}"


def _row_kernel(function, operands, first_output, args, setup):
    pitch = operands[-1][2]

    def make_tile(n, dtype, start, end):
        tile_type = pl.TileType(shape=[1, (end - start) * 8 // dtype.bits], dtype=dtype)
        return pl.make_tile_group(type=tile_type, addrs=start, mutex_ids=[n]).current()

    def make_view(memory, rows, dtype, start, end):
        shape, strides = [rows, (end - start) * 8 // dtype.bits], [pitch * 8 // dtype.bits, 1]
        return pl.make_tensor(memory + start, shape, strides, dtype)

    @pl.jit
    def kernel(memory: pl.Ptr[pl.DT_UINT8], rows: pl.DT_INT64):
        with pl.section_vector():
            if setup:
                setup()
            tiles = [make_tile(n, *operand) for n, operand in enumerate(operands)]
            pairs = zip(tiles, [make_view(memory, rows, *operand) for operand in operands], strict=True)
            for row in pl.range(rows):
                [pl.load(tile, view, [row, 0]) for tile, view in pairs]
                function(*tiles, *args)
                [pl.store(view, tile, [row, 0]) for tile, view in pairs[first_output:]]

    return kernel
