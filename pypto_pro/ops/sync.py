"""Order among the pipes of one core. These are spelt `pl.system.<name>`."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from pypto_pro.core.enums import MemDsb, PipeType
from pypto_pro.core.machine import EVENT_IDS, MUTEX_IDS, PIPES, Core
from pypto_pro.schema import Code, Form, Operand, kernel_op, macro
from pypto_pro.staging.builder import builder, fail
from pypto_pro.staging.scalars import Integer, known, require_32_bits, require_range, widen

__all__ = [
    "bar_all",
    "bar_fix",
    "bar_m",
    "bar_mte1",
    "bar_mte2",
    "bar_mte3",
    "dsb",
    "icache_preload",
    "mutex_lock",
    "mutex_unlock",
    "nop",
    "sync_dst",
    "sync_src",
]

SYSTEM = "pl.system"
_LONGEST_PRELOAD = {Core.CUBE: 15, Core.VECTOR: 7}


def check_id(name: str, value: Integer, count: int) -> None:
    if isinstance(constant := known(value), int) and not 0 <= constant < count:
        fail("out-of-range", f"{name} must be in [0, {count - 1}], got {constant}", at=name)


def check_one_pipe(name: str, pipe: PipeType) -> None:
    if pipe is PipeType.ALL:
        fail("bad-call", f"{name} must be one pipe, not ALL", "pl.system.bar_all() orders all pipes", at=name)


def _cores_with(*pipes: PipeType) -> list[Core]:
    return [core for core in Core if all(pipe in PIPES[core] for pipe in pipes)]


def _check_flag(set_pipe: PipeType, wait_pipe: PipeType, event_id: Integer) -> None:
    check_one_pipe("set_pipe", set_pipe)
    check_one_pipe("wait_pipe", wait_pipe)
    if set_pipe is wait_pipe:
        help = "pl.system.bar_mte2() and its like order the work of one pipe"
        fail("wrong-place", f"a flag joins two pipes, but both are {set_pipe.name}", help, at="wait_pipe")
    if not _cores_with(set_pipe, wait_pipe):
        help = "signal between cores with pl.system.set_cross_core"
        fail("wrong-place", f"no core has both pipe {set_pipe.name} and pipe {wait_pipe.name}", help, at="wait_pipe")
    check_id("event_id", event_id, EVENT_IDS)
    require_32_bits("event_id", event_id, at="event_id")


def _flag_core(set_pipe: PipeType, wait_pipe: PipeType) -> Core | None:
    cores = _cores_with(set_pipe, wait_pipe)
    return cores[0] if len(cores) == 1 else None


def _flag(instruction: str) -> Form:
    def write(code: Code, set_pipe: Operand, wait_pipe: Operand, event_id: Operand) -> None:
        event = f"(event_t){event_id:()}" if event_id.value is None else f"EVENT_ID{event_id.value:d}"
        code(f"{instruction}({set_pipe}, {wait_pipe}, {event})")

    return Form(write)


@kernel_op(_flag("set_flag"), prefix=SYSTEM, check=_check_flag, core=_flag_core)
def sync_src(set_pipe: PipeType, wait_pipe: PipeType, event_id: Integer) -> None:
    """Raise a flag once the earlier work of `set_pipe` is done. Event ids run from 0 to 7 for each pair of pipes."""


@kernel_op(_flag("wait_flag"), prefix=SYSTEM, check=_check_flag, core=_flag_core)
def sync_dst(set_pipe: PipeType, wait_pipe: PipeType, event_id: Integer) -> None:
    """Hold the later work of `wait_pipe` until that flag is raised, and lower it."""


@kernel_op(Form("pipe_barrier({pipe})"), prefix=SYSTEM, pipe=lambda pipe: pipe)
def _barrier(pipe: PipeType) -> None: ...


def _barrier_for(pipe: PipeType) -> Callable[[], None]:
    def barrier() -> None:
        _barrier(pipe)

    whose = "every pipe" if pipe is PipeType.ALL else f"pipe {pipe.name}"
    barrier.__name__ = f"bar_{pipe.name.lower()}"
    barrier.__doc__ = f"Finish the earlier work of {whose} before its later work starts."
    return macro(prefix=SYSTEM)(barrier)


bar_all = _barrier_for(PipeType.ALL)
bar_m = _barrier_for(PipeType.M)
bar_mte1 = _barrier_for(PipeType.MTE1)
bar_mte2 = _barrier_for(PipeType.MTE2)
bar_mte3 = _barrier_for(PipeType.MTE3)
bar_fix = _barrier_for(PipeType.FIX)


@kernel_op(Form("dsb({scope})"), prefix=SYSTEM, pipe=PipeType.S, scope=list(MemDsb))
def dsb(*, scope: MemDsb | None = None) -> None:
    """Finish the scalar unit's earlier accesses to these memories before its later ones.

    It waits for no other pipe or core, and does not write back the cache, as `dcci` does.
    """


def check_cycles(n: int) -> None:
    check_id("n", n, 2**31)


@kernel_op(Form("pypto::nop<{n}>()"), prefix=SYSTEM, check=check_cycles, pipe=PipeType.S)
def nop(n: int) -> None:
    """Let the scalar unit idle for about `n` cycles. It orders nothing."""


def _check_preload(prefetch_len: Integer) -> None:
    require_range("prefetch_len", widen(prefetch_len), 0, _LONGEST_PRELOAD[builder().core], at="prefetch_len")


@kernel_op(Form("pypto::icache_preload({prefetch_len})"), prefix=SYSTEM, check=_check_preload, pipe=PipeType.S)
def icache_preload(prefetch_len: Integer) -> None:
    """Fetch the code that follows into the instruction cache, in units of 2 KiB.

    A cube core takes up to 15, and a vector core up to 7. It orders nothing, and changes no estimate.
    """


def _check_mutex(pipe: PipeType, mutex_id: Integer, mode: int) -> None:
    check_one_pipe("pipe", pipe)
    check_id("mutex_id", mutex_id, MUTEX_IDS)
    check_id("mode", mode, 2)


@kernel_op(Form("get_buf({pipe}, {mutex_id}, {mode})"), prefix=SYSTEM, check=_check_mutex, pipe=lambda pipe: pipe)
def _lock(pipe: PipeType, mutex_id: Integer, mode: int) -> None: ...


@kernel_op(Form("rls_buf({pipe}, {mutex_id}, {mode})"), prefix=SYSTEM, check=_check_mutex, pipe=lambda pipe: pipe)
def _unlock(pipe: PipeType, mutex_id: Integer, mode: int) -> None: ...


BARRIER = f"{SYSTEM}._barrier"
LOCK, UNLOCK = f"{SYSTEM}._lock", f"{SYSTEM}._unlock"


@macro(prefix=SYSTEM)
def mutex_lock(
    pipe: PipeType, mutex_id: Integer, mode: int = 0, max_mutex_id: int = 2, mutex_ids: Sequence[int] | None = None
) -> None:
    """Hold the later work of `pipe` until every earlier holder of the mutex, 0 to 31, has released it.

    The last two parameters tell upstream which values a run-time id can take. Here any id works without them.
    """
    _lock(pipe, mutex_id, mode)


@macro(prefix=SYSTEM)
def mutex_unlock(
    pipe: PipeType, mutex_id: Integer, mode: int = 0, max_mutex_id: int = 2, mutex_ids: Sequence[int] | None = None
) -> None:
    """Release the mutex once the earlier work of `pipe` is done."""
    _unlock(pipe, mutex_id, mode)
