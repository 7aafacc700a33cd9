"""Kernels that have a mistake if their argument `wrong` is 1, and are their own correct twin if it is 0."""

from tests.support import warnings_of

PROGRAM = """
import pypto_pro.language as pl
from pypto_pro.language import system

Matrix = pl.Tensor[[64, 64], pl.DT_FP32]
V, MTE2, MTE3 = pl.PipeType.V, pl.PipeType.MTE2, pl.PipeType.MTE3
Mode, Space = pl.CrossCoreSyncMode, pl.MemorySpace

def tile(address, mutex, rows=1, space=Space.Vec):
    tile_type = pl.TileType(shape=[rows, 64], dtype=pl.DT_FP32, target_memory=space)
    return pl.make_tile_group(type=tile_type, addrs=address, mutex_ids=[mutex]).current()

def order(first, second):
    system.sync_src(set_pipe=first, wait_pipe=second, event_id=0)
    system.sync_dst(set_pipe=first, wait_pipe=second, event_id=0)

@pl.vector_function
def move_part(src, dst, stored):
    kept = vf.move(vf.load_align(src, 0), vf.update_mask(40, dtype=pl.DT_FP32))
    vf.store_align(dst, kept, vf.update_mask(stored, dtype=pl.DT_FP32))

@pl.jit
def kernel(a: Matrix, out: Matrix, wrong: pl.DT_INT32):
"""


def only_finding(run):
    assert warnings_of(run, 0) == []
    [found] = warnings_of(run, 1)
    return found
