"""Times the CPU target and its peers on the same inputs, and prints the figures and their targets as Markdown.

Each time is the least of its repeats, on one thread unless its row says otherwise, and the two sides of a ratio take
turns. A wrong result ends the run with status 1; a missed target does not. These times say nothing about a device's.
"""

from __future__ import annotations

import argparse
import math
import sys
from collections.abc import Iterator, Sequence

from benchmarks import estimates, growth, latency, machine, memory, throughput
from benchmarks.table import HEADER, Row
from benchmarks.workloads import WORKLOADS, WrongResult

_OF_EACH_WORKLOAD = {
    "torch": throughput.over_torch,
    "checked": throughput.checked_over_fast,
    "triton": throughput.triton_over_fast,
    "pallas": throughput.pallas_over_checked,
    "threads": throughput.two_threads,
    "size": throughput.ten_times,
    "memory": memory.peak,
}
_OF_A_SMALL_KERNEL = {
    "text": latency.to_text,
    "first-call": latency.first_call,
    "launch": latency.warm_launch,
    "growth": growth.ten_times,
    "build": latency.first_build,
}
_GROUPS = [*_OF_EACH_WORKLOAD, "estimate", *_OF_A_SMALL_KERNEL]


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    print(machine.describe(), HEADER, sep="\n\n", flush=True)
    try:
        for row in _rows(options):
            print(row, flush=True)
    except WrongResult as wrong:
        print(f"error: {wrong}", file=sys.stderr)
        return 1
    return 0


def _rows(options: argparse.Namespace) -> Iterator[Row]:
    workloads = [WORKLOADS[name].scaled(options.scale) for name in options.work]
    for group in options.rows:
        if group in options.skip:
            continue
        if group in _OF_A_SMALL_KERNEL:
            yield from _OF_A_SMALL_KERNEL[group](options.seconds)
        elif group == "estimate":
            yield from estimates.over_checked(workloads, options.seconds)
        else:
            for workload in workloads:
                yield from _OF_EACH_WORKLOAD[group](workload, options.seconds)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    every = "any of %(choices)s; by default all"
    add("-w", "--work", nargs="+", choices=WORKLOADS, default=[*WORKLOADS], metavar="NAME", help=every)
    add("-r", "--rows", nargs="+", choices=_GROUPS, default=_GROUPS, metavar="GROUP", help=every)
    add("--skip", nargs="+", choices=_GROUPS, default=[], metavar="GROUP", help="pallas and build are the slow ones")
    add("-s", "--seconds", type=_seconds, default=2, help="for how long a row is repeated; by default 2")
    add("--scale", type=int, choices=range(1, 11), default=1, metavar="N", help="N times the rows or heads, up to 10")
    return parser


def _seconds(text: str) -> float:
    try:
        if 0 <= float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of seconds")
