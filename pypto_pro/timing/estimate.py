"""What the estimator says of one launch. Times are in cycles of the core clock unless named otherwise."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import InitVar, dataclass, field, fields
from enum import Enum
from typing import TYPE_CHECKING, Any, NamedTuple

from backend_cce.source import KernelSource
from pypto_pro.core.chips import Chip
from pypto_pro.core.machine import Core

PIPES = ("S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX")


@dataclass(frozen=True, order=True)
class Line:
    """A line of Python. Inside a helper or a vector function it is their line, not the call's."""

    file: str
    number: int
    text: str


@dataclass(frozen=True)
class CoreTime:
    """One core of the chip, over all the blocks that it ran."""

    kind: Core
    index: int
    """Among the cores of its kind. In a mixed kernel, cube core i works with vector cores 2i and 2i + 1."""
    busy: Mapping[str, int]
    """Cycles by pipe, for each of `PIPES`. Waiting for another pipe does not count."""

    @property
    def name(self) -> str:
        return f"{self.kind.value} {self.index}"


@dataclass(frozen=True)
class BlockTime:
    """When a block ran, counted from the start of the launch."""

    start: int
    end: int


class Interval(NamedTuple):
    """A time in which a pipe worked on one instruction. Those of one pipe never overlap."""

    core: str
    """As `CoreTime.name`."""
    pipe: str
    start: int
    end: int
    line: Line
    name: str
    """The vendor's name, such as "TLOAD"; or "vector function", "SIMT" or "scalar"."""
    block: int


class Cause(Enum):
    """What a pipe can wait for."""

    MUTEX = "mutex"
    FLAG = "flag"
    CROSS_CORE = "cross-core signal"
    BARRIER = "barrier"
    UNIT_FLAG = "unit flag"
    FULL_QUEUE = "full queue"
    """The scalar unit cannot hand `other_pipe` any more instructions."""


@dataclass(frozen=True)
class Wait:
    """The cycles for which `pipe` stood idle at `line`, until `other_pipe` came to `other_line`."""

    core: Core
    pipe: str
    line: Line
    cause: Cause
    id: int
    """Of the mutex, flag or signal; otherwise 0."""
    other_pipe: str
    other_line: Line
    cycles: int
    count: int
    """How often it had to wait."""


class Limit(Enum):
    """What holds up a vector instruction."""

    START_UP = "start-up and drain"
    DEPENDENCE = "dependence chain"
    PORT = "execution ports"
    UNIT = "execution unit"
    """One that takes several cycles for each instruction, such as that of exp, ln, sqrt and div."""
    LOAD_STORE = "loads and stores"
    BANK_CONFLICT = "bank conflict"
    BARRIER = "mem_bar"
    LOOP_START = "short inner loop"
    DISPATCH = "dispatch"


@dataclass(frozen=True)
class Stall:
    """A part of a vector function's critical path."""

    line: Line
    limit: Limit
    cycles: int


@dataclass(frozen=True)
class VectorFunction:
    """All calls from one line of a vector function, or of a tile operation, which is one too."""

    line: Line
    name: str
    """As `Interval.name`."""
    calls: int
    cycles: int
    stalls: tuple[Stall, ...]
    """They add up to `cycles`, but for rounding. The longest comes first."""

    @property
    def limits(self) -> dict[Limit, int]:
        """Cycles by limit, the longest first."""
        totals: dict[Limit, int] = {}
        for stall in self.stalls:
            totals[stall.limit] = totals.get(stall.limit, 0) + stall.cycles
        return dict(sorted(totals.items(), key=lambda item: -item[1]))

    @property
    def bound(self) -> Limit:
        """What costs it most."""
        return next(iter(self.limits))


@dataclass(frozen=True)
class NotModelled:
    """Something whose time is unpublished, so that the estimate is probably too low."""

    what: str
    """Such as "SIMT", "register spills" or "software loop"."""
    line: Line


@dataclass(frozen=True)
class Roofline:
    """The work of the whole launch, and the most that the whole chip does in a cycle."""

    cube_flops: int
    """2 m k n for each product."""
    vector_flops: int
    """One for each lane, masked or not, of an arithmetic instruction; two for a multiply-add."""
    memory_bytes: int
    """To and from memory: the misses and write-backs of L2."""
    l2_bytes: int
    """Between the cores and L2, in whole 128-byte sectors."""
    peak_cube_flops: float
    """For this launch's mix of element types."""
    peak_vector_flops: float
    """Likewise, with both ports doing what this launch's instructions do."""
    peak_memory_bytes: float
    peak_l2_bytes: float
    peak_core_load_bytes: float
    """What one core loads from global memory in a cycle, when nothing holds it up."""
    peak_core_store_bytes: float
    """Likewise, for a store from UB."""


@dataclass(frozen=True, repr=False)
class Estimate:
    """An estimate of one launch, from its start on the device to its report. The host's time is extra.

    `busy`, `lines`, `waits` and `vector_functions` describe the busiest core. A mixed kernel has two: the
    busiest cube core and the busiest vector core. A pipe or line that both have gets the larger time.

    The fields from `busy` to `timeline` become Python objects when they are first read, since making them all would
    take longer than a small launch does.
    """

    kernel: str
    line: Line
    """The kernel's `def`."""
    source: KernelSource = field(compare=False)
    """The variant that was launched."""
    blocks: int
    chip: Chip
    l2: str
    cycles: int
    launch_cycles: int
    """The part of `cycles` that an empty kernel of one block takes too."""
    busy: Mapping[str, int] = field(init=False)
    """As `CoreTime.busy`."""
    lines: Mapping[Line, int] = field(init=False)
    """Busy cycles by line, the most first. Pipes work at once, so these can add up to more than `cycles`."""
    bytes: Mapping[str, int] = field(init=False)
    """What all cores moved, by path, such as "GM->UB" and "L1->L0A"."""
    not_modelled: tuple[NotModelled, ...] = field(init=False)
    roofline: Roofline = field(init=False)
    cores: tuple[CoreTime, ...] = field(init=False)
    block_times: tuple[BlockTime, ...] = field(init=False)
    waits: tuple[Wait, ...] = field(init=False)
    """The longest first."""
    vector_functions: tuple[VectorFunction, ...] = field(init=False)
    """The longest first."""
    timeline: tuple[Interval, ...] = field(init=False)
    """Each core's earliest intervals. The cores of block 0 get half of the room."""
    omitted_intervals: int
    """How many more there were."""
    read: InitVar[Callable[[str], Any]]
    """Gives one of those fields, by its name."""

    def __post_init__(self, read: Callable[[str], Any]) -> None:
        vars(self)["_read"] = read

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name not in self.__dataclass_fields__ or name == "read":
                raise AttributeError(f"'Estimate' object has no attribute {name!r}", name=name, obj=self)
            return vars(self).setdefault(name, self._read(name))

    def __getstate__(self) -> dict[str, Any]:
        """A copy has all its fields, and none of the replay's tables."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @property
    def microseconds(self) -> float:
        return self.cycles / self.chip.clock_mhz

    def __repr__(self) -> str:
        text = f"{self.kernel}[{self.blocks}] on {self.chip.sku}: an estimated {self.microseconds:.1f} us"
        if self.not_modelled:
            text += ", without " + ", ".join(sorted({each.what for each in self.not_modelled}))
        return f"<{text}>"
