"""`record`, which has the model of the chip record each launch, and replays it for its time."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from backend_cce.source import KernelSource
from pypto_pro._errors import InternalError, error
from pypto_pro.analysis.slow_paths import SOFTWARE_LOOP
from pypto_pro.core.chips import CHIPS, DEFAULT_CHIP, Chip, presented_chip
from pypto_pro.core.diagnostics import calling_line, listing
from pypto_pro.core.machine import Core
from pypto_pro.runtime.observing import observer
from pypto_pro.timing import interface
from pypto_pro.timing.estimate import Estimate
from pypto_pro.timing.reading import Reader

MOST_STEPS = 30_000_000
"""Instructions of a launch, counting a vector function as one. Each takes 24 bytes of the host's memory."""
_MOST_INTERVALS = 10_000_000


@contextlib.contextmanager
def record(
    chip: str | Chip = DEFAULT_CHIP.sku,
    l2: Literal["cold", "warm"] = "cold",
    *,
    timeline: int = 20_000,
    compute_products: bool = True,
    all_threads: bool = False,
    on_estimate: Callable[[Estimate], None] | None = None,
    on_too_long: Callable[[KernelSource], None] | None = None,
) -> Iterator[list[Estimate]]:
    """Gives a list that gains an estimate as each launch in the block ends, unless the launch raises.

    Inside the block, the CPU target has the cores of `chip`. With a "cold" `l2` each launch finds L2 empty; with
    a "warm" one, as the same launch would have left it. `timeline` is how many intervals an estimate keeps.

    Without `compute_products`, fast mode skips the arithmetic of the cube, which leaves wrong results.
    `all_threads` takes in the launches of other threads too. Of nested blocks, only the innermost records.
    `on_estimate` is given each estimate, and the list then stays empty.
    `on_too_long` is given the variant of each launch that is too long to estimate, which otherwise raises.
    """
    if l2 not in ("cold", "warm"):
        raise error("bad-option", calling_line(), f'l2 must be "cold" or "warm", not {l2!r}')
    if type(timeline) is not int or not 0 <= timeline <= _MOST_INTERVALS:
        raise error("bad-option", calling_line(), f"timeline must be 0 to {_MOST_INTERVALS}, not {timeline!r}")
    estimates: list[Estimate] = []
    deliver = on_estimate or estimates.append
    recorder = _Recorder(_chip_named(chip), l2, timeline, compute_products, deliver, on_too_long or _refuse)
    with presented_chip.set(recorder.chip, all_threads=all_threads), observer.set(recorder, all_threads=all_threads):
        yield estimates


def why_too_long() -> str:
    return f"too long to estimate: it issues over {MOST_STEPS:,} instructions"


def _refuse(source: KernelSource) -> None:
    message = f"the launch of {source.python_name} ran, but is {why_too_long()}"
    raise error("too-large", calling_line(), message, "estimate a part of the work, and scale the result")


def _chip_named(name: str | Chip) -> Chip:
    if isinstance(name, str) and name in CHIPS:
        return CHIPS[name]
    for chip in CHIPS.values():
        if name in (chip, chip.sku, chip.device_name):
            return chip
    raise error("bad-option", calling_line(), f"there is no chip {name!r}", f"write {listing(CHIPS)}")


@dataclass(frozen=True)
class _Recorder:
    chip: Chip
    l2: str
    timeline: int
    compute_products: bool
    deliver: Callable[[Estimate], None]
    on_too_long: Callable[[KernelSource], None]

    @contextlib.contextmanager
    def listen(self, model: ctypes.CDLL, source: KernelSource, blocks: int) -> Iterator[int]:
        settings = interface.Settings(
            blocks=blocks,
            has_cube=Core.CUBE in source.cores,
            has_vector=Core.VECTOR in source.cores,
            has_software_loops=any(what == SOFTWARE_LOOP for what, _ in source.slow_paths),
            cube_cores=self.chip.cube_cores,
            vector_cores=self.chip.vector_cores,
            memory_bytes_per_cycle=self.chip.memory_bytes_per_cycle,
            l2_bytes=self.chip.l2_bytes,
            is_warm=self.l2 == "warm",
            most_intervals=self.timeline,
            most_steps=MOST_STEPS,
        )
        estimator = interface.Estimator(model, settings)
        try:
            yield estimator.listener()
        except BaseException:
            estimator.close()  # the traceback would keep the whole recording
            raise
        result = estimator.replay()
        if result.state == interface.DONE:
            self.deliver(Reader(estimator, result, source).estimate(self.chip, self.l2))
        elif result.state == interface.TOO_LONG:
            self.on_too_long(source)
        else:
            raise InternalError("the replay of a launch that ended did not end")
