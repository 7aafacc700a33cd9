"""What `profile` and `report --run` share: their flags, and the estimates of a program's launches."""

from __future__ import annotations

import argparse
import contextlib
from collections.abc import Iterator
from typing import Literal

from pypto_pro import timing
from pypto_pro.core.chips import CHIPS, DEFAULT_CHIP
from pypto_pro.runtime.jit import observing
from pypto_pro.tools.profile.kernels import Profiles


def add_flags(command: argparse.ArgumentParser) -> None:
    command.add_argument("--chip", choices=CHIPS, help=f"the chip to estimate for; by default {DEFAULT_CHIP.sku}")
    meaning = "whether L2 is empty at each launch, as by default, or as the same launch would have left it"
    command.add_argument("--l2", choices=("cold", "warm"), help=meaning)


@contextlib.contextmanager
def launches(options: argparse.Namespace, intervals: int) -> Iterator[Profiles]:
    """Each estimate keeps that many `intervals` of its timeline."""
    profiles = Profiles()
    chip = options.chip or DEFAULT_CHIP.sku
    l2: Literal["cold", "warm"] = options.l2 or "cold"
    with (
        observing(profiles.kernels.append),
        # Autograd launches from a thread of its own.
        timing.record(
            chip, l2, timeline=intervals, all_threads=True, on_estimate=profiles.add, on_too_long=profiles.add_too_long
        ),
    ):
        yield profiles
