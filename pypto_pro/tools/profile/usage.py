"""How much of the chip an estimated launch uses, and so what bounds it."""

from __future__ import annotations

import heapq
from dataclasses import dataclass

from pypto_pro.core.machine import Core
from pypto_pro.runtime.cores import blocks_at_once
from pypto_pro.timing import Estimate

PIPE_JOBS = {
    "S": "the scalar unit",
    "V": "the vector unit",
    "M": "the cube",
    "MTE1": "moves out of L1",
    "MTE2": "loads",
    "MTE3": "stores",
    "FIX": "moves out of L0C",
}
SATURATED = 0.8
"""The estimates cannot tell smaller gaps apart, so whatever is this busy counts as full."""
_GLOBAL_PATHS = {"MTE2": ("GM->UB", "GM->L1"), "MTE3": ("UB->GM",)}


@dataclass(frozen=True)
class Roof:
    """What the whole chip could do, and the share of it that the launch does."""

    name: str
    share: float
    peak: float
    unit: str

    @property
    def is_bandwidth(self) -> bool:
        return self.unit == "TB/s"

    def __str__(self) -> str:
        return f"{self.name} {self.share:.0%} of {self.peak:.3g} {self.unit}"


class Usage:
    """Shares are of the time after the launch's fixed cost."""

    def __init__(self, estimate: Estimate):
        self.estimate = estimate
        self.work_cycles = max(estimate.cycles - estimate.launch_cycles, 1)
        busiest_first = sorted(estimate.busy.items(), key=lambda item: -item[1])
        self.pipes = {pipe: self.share(cycles) for pipe, cycles in busiest_first if cycles}
        self.roofs = self._roofs()
        chip = estimate.chip
        self.room = blocks_at_once(estimate.source.cores, {Core.CUBE: chip.cube_cores, Core.VECTOR: chip.vector_cores})
        """How many blocks the chip runs at once."""
        self.block_cycles = [block.end - block.start for block in estimate.block_times]

    def share(self, cycles: float) -> float:
        return min(cycles / self.work_cycles, 1)

    @property
    def is_mostly_launch(self) -> bool:
        return self.estimate.launch_cycles >= self.work_cycles

    @property
    def full_roof(self) -> Roof | None:
        """A bandwidth is also full if it is so while a full pipe of transfers is using it."""
        pipe = self.full_pipe
        in_use = self.pipes[pipe] if pipe and pipe in _GLOBAL_PATHS else 1
        for roof in self.roofs:
            if roof.share >= SATURATED * (in_use if roof.is_bandwidth else 1):
                return roof
        return None

    @property
    def full_pipe(self) -> str | None:
        return next((pipe for pipe, share in self.pipes.items() if share >= SATURATED), None)

    def efficiency(self, pipe: str) -> float:
        """A transfer keeps its pipe busy while it starts up, too. This is the part that goes to moving data."""
        moved = sum(self.estimate.bytes.get(path, 0) for path in _GLOBAL_PATHS.get(pipe, ()))
        busy = sum(core.busy[pipe] for core in self.estimate.cores)
        roofline = self.estimate.roofline
        peak = roofline.peak_core_load_bytes if pipe == "MTE2" else roofline.peak_core_store_bytes
        return min(moved / (busy * peak), 1) if moved and busy else 1

    @property
    def slack(self) -> float:
        """The share of the time that would go if the pipes overlapped perfectly."""
        needed = [share * self.efficiency(pipe) for pipe, share in self.pipes.items()]
        return 1 - max([*needed, *(roof.share for roof in self.roofs)], default=0)

    @property
    def balance(self) -> float:
        """The mean time until a core in use ends its last block, as a share of the longest."""
        spans = self._core_spans
        return sum(spans) / (len(spans) * max(spans)) if max(spans) else 1

    @property
    def changing_blocks(self) -> float:
        """The share of the time that a core spends between one block and the next."""
        spans = self._core_spans
        return self.share((sum(spans) - sum(self.block_cycles)) / len(spans))

    @property
    def _core_spans(self) -> list[int]:
        """A core that comes free takes the next block, so the latest blocks to end are each core's last."""
        blocks = self.estimate.block_times
        last_ends = heapq.nlargest(self.room, (block.end for block in blocks))
        return [end - blocks[0].start for end in last_ends]

    def bound(self) -> str:
        if self.is_mostly_launch:
            fixed = self.estimate.launch_cycles / self.estimate.chip.clock_mhz
            return f"the launch itself, which takes {fixed:.1f} us with no work"
        roof, pipe = self.full_roof, self.full_pipe
        if roof and roof.is_bandwidth:
            return f"the bandwidth of {roof.name}"
        if pipe and self.efficiency(pipe) < SATURATED:
            return f"{pipe} ({PIPE_JOBS[pipe]}), at {self.efficiency(pipe):.0%} of a core's bandwidth"
        if pipe:
            return f"{pipe} ({PIPE_JOBS[pipe]})"
        return f"waiting: no pipe is busy for more than {max(self.pipes.values(), default=0):.0%} of the time"

    def _roofs(self) -> list[Roof]:
        work = self.estimate.roofline
        tera_per_second = self.estimate.chip.clock_mhz / 1e6
        roofs = [
            Roof(name, self.share(done / peak), peak * tera_per_second, unit)
            for name, done, peak, unit in (
                ("memory", work.memory_bytes, work.peak_memory_bytes, "TB/s"),
                ("L2", work.l2_bytes, work.peak_l2_bytes, "TB/s"),
                ("cube", work.cube_flops, work.peak_cube_flops, "TFLOP/s"),
                ("vector", work.vector_flops, work.peak_vector_flops, "TFLOP/s"),
            )
            if done and peak
        ]
        return sorted(roofs, key=lambda roof: -roof.share)
