"""Order and data between cores."""

from __future__ import annotations

from collections.abc import Sequence

from pypto_pro.core.diagnostics import Diagnostic
from pypto_pro.core.dtypes import I32
from pypto_pro.core.enums import CacheLine, CrossCoreSyncMode, DcciDst, MemorySpace, PipeType, SyncAllMode, SyncCoreType
from pypto_pro.core.machine import CROSS_CORE_IDS, Core
from pypto_pro.ops.elements import offset_of
from pypto_pro.ops.sync import SYSTEM, check_id, check_one_pipe
from pypto_pro.schema import Code, Form, Handle, InOut, Operand, kernel_op, macro
from pypto_pro.staging.builder import builder, fail, site, span_of
from pypto_pro.staging.scalars import Integer, require_32_bits
from pypto_pro.staging.values import Pointer, Tensor, Tile, describe

__all__ = ["dcci", "set_cross_core", "sync_all", "wait_cross_core"]

SIGNAL, AWAIT = f"{SYSTEM}._signal", f"{SYSTEM}._await"
_WITHIN_BLOCK = (CrossCoreSyncMode.INTRA_BLOCK, CrossCoreSyncMode.UNICAST_BLOCK)
_FFTS_MODES = {CrossCoreSyncMode.INTER_BLOCK: 0, CrossCoreSyncMode.INTER_SUBBLOCK: 1}
_ONLY = {SyncCoreType.AIV_ONLY: Core.VECTOR, SyncCoreType.AIC_ONLY: Core.CUBE}


@macro(prefix=SYSTEM)
def set_cross_core(
    pipe: PipeType, event_id: Integer, sync_mode: CrossCoreSyncMode = CrossCoreSyncMode.INTRA_BLOCK
) -> None:
    """Signal other cores once the earlier work of `pipe` is done. Signals are counted; ids run from 0 to 15.

    | `sync_mode` | Joins |
    |---|---|
    | INTRA_BLOCK | the cube core and both vector cores of its block |
    | UNICAST_BLOCK | the cube core and one vector core; on the cube side, `id + 16` means vector core 1 |
    | INTER_SUBBLOCK | the two vector cores of a block, in a kernel that also has a cube section |
    | INTER_BLOCK | all cores of this kind |

    The last two cannot be sent on pipe S. `sync_all` uses ids 11 to 14, so none of those may be pending across it.
    """
    if sync_mode in _FFTS_MODES and pipe is PipeType.S:  # asc-devkit, CrossCoreSetFlag(ISASI).md
        help = "signal on the pipe that did the work, such as MTE3"
        fail("device-limit", f"pipe S cannot signal in mode {sync_mode.name}", help, at="pipe")
    for id in _ids(pipe, event_id, sync_mode):
        _signal(pipe, id, sync_mode=sync_mode)


@macro(prefix=SYSTEM)
def wait_cross_core(
    pipe: PipeType, event_id: Integer, sync_mode: CrossCoreSyncMode = CrossCoreSyncMode.INTRA_BLOCK
) -> None:
    """Hold the later work of `pipe`, and of no other pipe, until that signal has come from every core it joins."""
    for id in _ids(pipe, event_id, sync_mode):
        _await(pipe, id, sync_mode=sync_mode)


@macro(prefix=SYSTEM)
def sync_all(
    workspaces: Sequence[Tensor | Tile | Integer] | None = None,
    *,
    core_type: SyncCoreType = SyncCoreType.MIX,
    mode: SyncAllMode = SyncAllMode.HARD,
) -> None:
    """Finish all earlier work, and wait until every core of `core_type` in the launch has done the same.

    The SOFT mode counts in global memory. Its `workspaces` are a zeroed INT32 tensor and, optionally, how many cores
    take part. Tiles among them are accepted, but PTO no longer needs any.
    """
    if core_type is SyncCoreType.MIX:
        help = "give core_type=pl.SyncCoreType.AIV_ONLY or AIC_ONLY"
        _needs_both_cores("sync_all with core_type=MIX joins cube and vector cores", help)
    if mode is SyncAllMode.HARD:
        if workspaces:
            fail("bad-call", "only mode=pl.SyncAllMode.SOFT takes workspaces", at="workspaces")
        _sync_all(None, 0, core_type=core_type)
        return
    counters = [entry for entry in workspaces or () if isinstance(entry, Tensor)]
    if len(counters) != 1 or counters[0].dtype is not I32:
        fail("bad-call", "the SOFT mode needs one INT32 tensor among its workspaces", at="workspaces")
    count = next((entry for entry in workspaces or () if not isinstance(entry, Tensor | Tile)), 0)
    require_32_bits("the number of cores", count, at="workspaces")
    _sync_all(counters[0].pointer, count, core_type=core_type)


@macro(prefix=SYSTEM)
def dcci(
    target: Tensor | Tile,
    offset: Integer | Sequence[Integer] | None = None,
    *,
    cache_line: CacheLine = CacheLine.ENTIRE_DATA_CACHE,
    dst: DcciDst = DcciDst.AUTO,
) -> None:
    """Write back and drop the scalar unit's cache: all of it, or the line at `offset` in a tensor or Vec tile."""
    if isinstance(target, Tile) and target.space is not MemorySpace.Vec:
        fail("wrong-place", f"the scalar unit never caches {describe(target)}", at="target")
    position = offset_of(target, offset) if isinstance(offset, Sequence) else offset
    position = 0 if position is None else position
    if dst is DcciDst.AUTO:
        dst = DcciDst.CACHELINE_UB if isinstance(target, Tile) else DcciDst.CACHELINE_OUT
    if isinstance(target, Tile):
        _clean_tile(target, position, cache_line=cache_line, lines=dst)
    else:
        _clean(target.pointer + position, cache_line=cache_line, lines=dst)


def _ids(pipe: PipeType, event_id: Integer, mode: CrossCoreSyncMode) -> list[Integer]:
    """The cube core has a set of ids for each of its two vector cores."""
    on_cube = builder().core is Core.CUBE
    check_one_pipe("pipe", pipe)
    check_id("event_id", event_id, CROSS_CORE_IDS * (2 if on_cube and mode is CrossCoreSyncMode.UNICAST_BLOCK else 1))
    what = f"{site().name} in mode {mode.name}"
    if mode in _WITHIN_BLOCK:
        _needs_both_cores(f"{what} joins cube and vector cores", "give the kernel a cube and a vector section")
    elif mode is CrossCoreSyncMode.INTER_SUBBLOCK and not on_cube:
        help = "add `with pl.section_cube(): pass`, or use mode INTER_BLOCK"
        _needs_both_cores(f"{what} joins the two vector cores beside a cube core", help)
    return [event_id, event_id + CROSS_CORE_IDS] if on_cube and mode is CrossCoreSyncMode.INTRA_BLOCK else [event_id]


def _needs_both_cores(what: str, help: str) -> None:
    message = f"{what}, but this kernel runs on {builder().core.value} cores only"
    builder().left_to_other_core.append(Diagnostic("wrong-place", span_of(), message, help))


def _signal_through_ffts(code: Code, pipe: Operand, event_id: Operand, sync_mode: Operand) -> None:
    code.include("<pto/npu/a5/custom/TSyncCVID.hpp>")
    code(f"ffts_cross_core_sync({pipe}, getFFTSMsg({_FFTS_MODES[sync_mode.value]}, {event_id}))")


def _joins_blocks(sync_mode: CrossCoreSyncMode) -> bool:
    return sync_mode is CrossCoreSyncMode.INTER_BLOCK


@kernel_op(
    Form("set_intra_block({pipe}, {event_id})", sync_mode=_WITHIN_BLOCK),
    Form(_signal_through_ffts),
    prefix=SYSTEM,
    pipe=lambda pipe: pipe,
)
def _signal(pipe: PipeType, event_id: Integer, *, sync_mode: CrossCoreSyncMode) -> None: ...


@kernel_op(
    Form("wait_intra_block({pipe}, {event_id})", sync_mode=_WITHIN_BLOCK),
    Form("wait_flag_dev({pipe}, {event_id})"),
    prefix=SYSTEM,
    pipe=lambda pipe: pipe,
    syncs_blocks=_joins_blocks,
)
def _await(pipe: PipeType, event_id: Integer, *, sync_mode: CrossCoreSyncMode) -> None: ...


def _count_in_memory(code: Code, counters: Operand, count: Operand, core_type: Operand) -> None:
    window = code.name("counters")  # PTO takes only its address
    code(
        f"pypto::Window<int32_t> {window}({counters}, pypto::WindowShape(1, 1), pypto::WindowStride(1, 1, 1, 1, 1))",
        f"SYNCALL<SyncAllMode::Soft, {core_type}>({window}, {count:int32})",
    )


@kernel_op(
    Form("SYNCALL<{core_type}>()"),
    Form(_count_in_memory),
    prefix=SYSTEM,
    core=lambda core_type: _ONLY.get(core_type),
    syncs_blocks=True,
)
def _sync_all(counters: InOut[Pointer] | None, count: Integer, *, core_type: SyncCoreType) -> None: ...


@kernel_op(Form("dcci((__gm__ void*){address:()}, {cache_line}, {lines})"), prefix=SYSTEM)
def _clean(address: Handle[Pointer], *, cache_line: CacheLine, lines: DcciDst) -> None: ...


@kernel_op(
    Form("dcci((__ubuf__ void*)({tile:()}.data() + {offset:()}), {cache_line}, {lines})"),
    prefix=SYSTEM,
    core=Core.VECTOR,
)
def _clean_tile(tile: Handle[Tile], offset: Integer, *, cache_line: CacheLine, lines: DcciDst) -> None: ...
