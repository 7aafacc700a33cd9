"""The grid of a SIMT kernel, and the barrier between its blocks.

The barrier counts arrivals in one word of global memory, which the launch supplies. The word's top bits count the
blocks that have ended, so a block that waits for one of those is told. The last to end sets the word back to 0.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from pypto_pro import ir
from pypto_pro.core.dtypes import I64
from pypto_pro.ops.simt import threads
from pypto_pro.schema import Form, InOut, simt_op
from pypto_pro.staging import scalars
from pypto_pro.staging.builder import builder
from pypto_pro.staging.scalars import Number, Scalar
from pypto_pro.staging.values import Pointer

_ENDED = 1 << 46
"""What a block adds when it ends."""


@simt_op(Form("atomicAdd({counter}, {value})", (I64,)), syncs_blocks=True)
def _count(counter: InOut[Pointer], value: Number) -> Scalar: ...


def barrier() -> None:
    current = builder()
    assert current.grid
    current.grid.has_barrier = True
    counter, blocks = Pointer(current.grid.counter), _block_count()
    threads.syncthreads()
    with _only_if(scalars.binary("eq", threads.linear_thread_idx(), 0)):
        ticket = _count(counter, 1) & (_ENDED - 1)
        goal = Scalar(current.save(((ticket // blocks + 1) * blocks).expr))
        with current.into([]) as poll:
            word = Scalar(current.save(_count(counter, 0).expr))
            with _only_if(scalars.binary("ge", word & (_ENDED - 1), goal)):
                current.block.append(ir.Jump("break", current.span))
            message = "this block waits for the grid, but another has ended; every block must call sync equally often"
            with _only_if(scalars.binary("ge", word, _ENDED)):
                scalars.check_at_run_time(False, "unbalanced-flag", message, [])
                current.block.append(ir.Jump("break", current.span))
        current.block.append(ir.Loop(poll, current.span))
    threads.syncthreads()


def leave() -> None:
    """For one thread to run, after all of the block's have ended."""
    current = builder()
    assert current.grid
    counter = Pointer(current.grid.counter)
    word = Scalar(current.save(_count(counter, _ENDED).expr)) + _ENDED
    with _only_if(scalars.binary("eq", word // _ENDED, _block_count())):
        _count(counter, 0 - word)


def _block_count() -> Scalar:
    return scalars.convert(threads.block_count(), I64)


@contextmanager
def _only_if(condition: Number) -> Iterator[None]:
    current = builder()
    with current.into([]) as body:
        yield
    current.block.append(ir.If(scalars.as_expr(condition), body, [], current.span))
