"""A builder for each point that is rebuilt, and a reason for each that is not.

A builder follows the account of what was measured, instruction for instruction, and is never tuned
to an estimate. With `small=True` it makes the same code for less data, to be checked.
"""

from collections.abc import Callable

from benchmarks.published.kernels import (
    banks,
    broadcasts,
    elementwise,
    matmul,
    reductions,
    simt,
    softmax,
    streaming,
    tile_operations,
    transfers,
)
from benchmarks.published.kernels.program import Program

_MODULES = (elementwise, reductions, broadcasts, banks, tile_operations, transfers, streaming, softmax, matmul, simt)
BUILDERS: dict[str, Callable[..., Program]] = {
    name: builder for module in _MODULES for name, builder in module.BUILDERS.items()
}

_REASONS = {
    "`pl.recip` has no high-precision form.": [
        f"tile-recip-precise-fp32-1x{columns}" for columns in (64, 192, 320, 640)
    ],
    "`pl.mrgsort2` copies its result after the merge, so it is not that one instruction.": ["tile-merge-2x10"],
    "The account names the optimisation, but not the instructions.": [
        *[f"kernel-rms-quant-{step}" for step in ("naive", "gamma-once", "64-cores", "vf", "double", "multi-row")],
        *[f"kernel-attention-v{version}" for version in (0, 1, 2, 3, 4, 5, 8)],
        *[f"kernel-xent-forward-{shape}" for shape in ("8192x32000", "2048x32000", "1002x157184", "391x157184")],
        "cube-1024-preload",
        "cube-1024-l1-halves",
    ],
    "The source contradicts itself on whether the operands have 4 bits or 8.": [
        f"cube-mxfp4-{shape}"
        for shape in ("2048x2048x2048", "2048x4096x4096", "4096x1024x8192", "2048x8192x8192", "2040x8192x8100")
    ],
}
LEFT_OUT: dict[str, str] = {name: reason for reason, names in _REASONS.items() for name in names}
