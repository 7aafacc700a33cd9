"""What to change in a kernel, as far as that follows from where its estimated time goes."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from pypto_pro import ir
from pypto_pro.analysis.tiles import Placed, placed_tiles
from pypto_pro.core.machine import Core
from pypto_pro.timing import Cause, Limit, Line, Wait
from pypto_pro.tools.profile.kernels import KernelProfile
from pypto_pro.tools.profile.usage import SATURATED, Usage

_WORTHWHILE = 0.15
"""The least share of a launch's time that is worth a piece of advice."""
_NOTICEABLE = 0.05
"""A shorter wait may be only that of the first or last tile."""
_MOST_LINES = 3
"""That one piece of advice names."""

_REUSES = {
    "MTE2": ("V", "MTE1", "MTE3", "S"),
    "MTE1": ("M",),
    "V": ("MTE3",),
    "M": ("FIX",),
    "FIX": ("V",),
}
"""For a pipe that fills tiles, those that empty them. It waits for these only to use a tile again."""

_VECTOR_REMEDIES = {
    Limit.DEPENDENCE: (
        "V waits on a chain of dependent instructions",
        "keep several accumulators, or work on several rows in one loop",
    ),
    Limit.BANK_CONFLICT: (
        "V waits on bank conflicts in UB",
        "pad the rows, so that the stride is an odd number of 32-byte blocks",
    ),
    Limit.START_UP: (
        "V is starting and draining short vector functions",
        "give each call more data, or fuse tile operations into one vector function",
    ),
    Limit.BARRIER: (
        "V waits at mem_bar",
        "keep the values in registers, or let several rows share one barrier",
    ),
    Limit.UNIT: (
        "V waits for the slow unit that does exp, ln, sqrt and div",
        "work out only once what does not change, such as a reciprocal in place of a division",
    ),
    Limit.LOOP_START: (
        "V is starting short inner loops",
        "unroll the inner loop with a comprehension, or make the longer loop the inner one",
    ),
}
_OPEN_TO_TILE_OPERATIONS = (Limit.BANK_CONFLICT, Limit.START_UP)
"""The other remedies change a loop, and that of a tile operation is the vendor's."""


@dataclass(frozen=True)
class Advice:
    finding: str
    remedy: str
    lines: tuple[Line, ...]
    share: float
    """Of the launch's time, which is the most that the remedy can gain."""

    def __str__(self) -> str:
        return f"{self.finding}: {self.remedy}"


def advise(profile: KernelProfile) -> list[Advice]:
    """The most promising first. There is none for a launch that the chip as a whole cannot do faster."""
    usage = Usage(profile.longest)
    if usage.is_mostly_launch or usage.full_roof:
        return []
    found = [
        *_idle_cores(usage),
        *_imbalance(usage),
        *_short_blocks(usage),
        *_tile_waits(usage, profile.compiled.ir),
        *_slow_transfers(usage),
        *_turns_between_cores(usage),
        *_vector_stalls(usage),
    ]
    return sorted((each for each in found if each.share >= _WORTHWHILE), key=lambda each: -each.share)


def _idle_cores(usage: Usage) -> Iterator[Advice]:
    blocks = usage.estimate.blocks
    if blocks < SATURATED * usage.room:
        nearest_roof = max((roof.share for roof in usage.roofs), default=0)
        gain = 1 - max(blocks / usage.room, nearest_roof)
        yield Advice(f"The chip has cores for {usage.room} blocks", f"launch more than {blocks}", (), gain)


def _imbalance(usage: Usage) -> Iterator[Advice]:
    if usage.balance < SATURATED:
        finding = f"The cores stand idle for {1 - usage.balance:.0%} of the time, until the last block ends"
        yield Advice(finding, "share the work evenly, in smaller pieces", (), 1 - usage.balance)


def _short_blocks(usage: Usage) -> Iterator[Advice]:
    share = usage.changing_blocks
    finding = f"The cores spend {share:.0%} of the time changing from one block to the next"
    yield Advice(finding, f"launch {usage.room} blocks, and let each loop over its share of the work", (), share)


def _tile_waits(usage: Usage, kernel: ir.Kernel) -> Iterator[Advice]:
    """While one pipe is full, the others must wait for it, however many tiles there are."""
    if usage.slack < 1 - SATURATED:
        return
    waits: dict[tuple[str, str], list[Wait]] = defaultdict(list)
    for wait in usage.estimate.waits:
        if wait.cause in (Cause.MUTEX, Cause.FLAG) and wait.other_pipe in _REUSES.get(wait.pipe, ()):
            waits[wait.pipe, wait.core.value].append(wait)
    for (pipe, _), repeated in waits.items():
        share = usage.share(sum(wait.cycles for wait in repeated))
        if share < _NOTICEABLE:
            continue
        longest = repeated[0]
        slots = _slots_of_group(kernel, longest)
        if slots:
            subject = _group_name(slots[0])
            remedy = f"give it depth={len(slots) + 1}"
            if len(slots) > 1:
                remedy += ", or make the tiles larger"
        else:
            subject, remedy = "a tile", "take turns between two tiles, with a flag for each"
        finding = f"{pipe} waits {share:.0%} of the time for {longest.other_pipe} to finish with {subject}"
        # Another tile gains nothing unless the other pipe waits for this one in turn.
        starved = sum(
            wait.cycles
            for wait in usage.estimate.waits
            if (wait.core, wait.pipe, wait.other_pipe) == (longest.core, longest.other_pipe, pipe)
        )
        # It would also hide the start-up of their transfers.
        starting = sum(usage.pipes.get(each, 0) * (1 - usage.efficiency(each)) for each in (pipe, longest.other_pipe))
        yield Advice(finding, remedy, (longest.line,), min(share + starting, usage.slack, usage.share(starved)))


def _slow_transfers(usage: Usage) -> Iterator[Advice]:
    pipe = usage.full_pipe
    if pipe and usage.efficiency(pipe) < SATURATED:
        finding = f"{pipe} is busy, but moves data at {usage.efficiency(pipe):.0%} of a core's bandwidth"
        remedy = "move larger tiles, with rows of at least 512 bytes, or keep more of them on their way"
        yield Advice(finding, remedy, (), usage.slack)


def _turns_between_cores(usage: Usage) -> Iterator[Advice]:
    if usage.full_pipe:
        return
    cycles: dict[Core, Counter[Line]] = defaultdict(Counter)
    for wait in usage.estimate.waits:
        if wait.cause is Cause.CROSS_CORE:
            cycles[wait.core][wait.line] += wait.cycles
    if len(cycles) == len(Core):
        longest = [waits.most_common(1)[0] for waits in cycles.values()]
        finding = "The cube core and the vector cores take turns, each waiting for the other"
        remedy = "let one run ahead, with jit(pipeline=...) or a second buffer between them"
        share = usage.share(min(own for _, own in longest))
        yield Advice(finding, remedy, tuple(line for line, _ in longest), share)


def _slots_of_group(kernel: ir.Kernel, wait: Wait) -> list[Placed]:
    """The tiles that take turns with the one that is waited for. There are none if its id is not just theirs."""
    if wait.cause is not Cause.MUTEX:
        return []
    tiles = [tile for function in kernel.functions if function.core is wait.core for tile in placed_tiles(function)]
    groups = {(tile.span, _group_name(tile)) for tile in tiles if wait.id in (tile.mutex_ids or ())}
    if len(groups) != 1:
        return []
    return [tile for tile in tiles if (tile.span, _group_name(tile)) in groups]


def _group_name(tile: Placed) -> str:
    return re.sub(r"(_\d+)+$", "", tile.name)


def _vector_stalls(usage: Usage) -> Iterator[Advice]:
    """V's own delays cost nothing while another pipe is full."""
    if usage.full_pipe not in (None, "V"):
        return
    cycles: dict[Limit, Counter[Line]] = defaultdict(Counter)
    for function in usage.estimate.vector_functions:
        for stall in function.stalls:
            if function.name == "vector function" or stall.limit in _OPEN_TO_TILE_OPERATIONS:
                cycles[stall.limit][stall.line] += stall.cycles
    for limit, (finding, remedy) in _VECTOR_REMEDIES.items():
        total = cycles[limit].total()
        share = usage.share(total)
        lines = [line for line, own in cycles[limit].most_common(_MOST_LINES) if own >= _WORTHWHILE * total]
        yield Advice(f"For {share:.0%} of the time, {finding}", remedy, tuple(lines), share)
